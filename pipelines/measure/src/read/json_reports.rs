//! The JSON reports of hyperfine, Google Benchmark and pytest-benchmark.

use std::collections::HashSet;

use serde_json::Value;

use super::json::{documents, number};
use super::text::quoted;
use super::{Reading, SECONDS, seconds};

/// From every report in the text, as a script may run several programs.
fn entries(text: &str, list: &str) -> Vec<Value> {
    let take = |mut document: Value| Some(std::mem::take(document.get_mut(list)?.as_array_mut()?));
    documents(text).into_iter().filter_map(take).flatten().collect()
}

pub fn hyperfine(text: &str) -> Vec<Reading> {
    let read = |entry: &Value| {
        // With --ignore-failure, a command that crashes at once would look fast.
        let crash = entry["exit_codes"].as_array().and_then(|codes| codes.iter().find(|&code| code != 0));
        let value = crash.map_or_else(|| number(&entry["median"]), |code| Err(format!("the exit code {code}")));
        Some(Reading::of(entry["command"].as_str()?, SECONDS, value))
    };
    entries(text, "results").iter().filter_map(read).collect()
}

pub fn pytest_benchmark(text: &str) -> Vec<Reading> {
    let read = |entry: &Value| {
        let name = entry["name"].as_str()?;
        let key = entry["fullname"].as_str().unwrap_or(name).to_owned();
        Some(Reading { key, ..Reading::of(name, SECONDS, number(&entry["stats"]["median"])) })
    };
    entries(text, "benchmarks").iter().filter_map(read).collect()
}

pub fn google_benchmark(text: &str) -> Vec<Reading> {
    fn name(entry: &Value) -> Option<&str> {
        entry["run_name"].as_str().or(entry["name"].as_str())
    }
    let entries = entries(text, "benchmarks");
    let is_median = |entry: &&Value| entry["aggregate_name"] == "median";
    let with_median: HashSet<&str> = entries.iter().filter(is_median).filter_map(name).collect();
    let read = |entry: &Value| {
        let name = name(entry)?;
        if entry["error_occurred"] == true {
            let message = quoted(entry["error_message"].as_str().unwrap_or_default());
            return Some(Reading::of(name, SECONDS, Err(format!("the error {message}"))));
        }
        let wanted = if with_median.contains(name) { is_median(&entry) } else { entry["run_type"] != "aggregate" };
        (wanted && entry["skipped"] != true).then(|| {
            let unit = entry["time_unit"].as_str().unwrap_or("ns");
            let convert = |time| seconds(time, unit).ok_or_else(|| format!("the unit {}", quoted(unit)));
            Reading::of(name, SECONDS, number(&entry["real_time"]).and_then(convert))
        })
    };
    entries.iter().filter_map(read).collect()
}
