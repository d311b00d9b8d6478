//! The JSON file that any child may write about its own work.

use std::io::ErrorKind;
use std::path::Path;

use covey_pipelines::receipt::Receipt;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::bounded::{self, Few, MAX_TEXT};
use crate::formats::total;

const MAX_CLAIM: usize = 500;
/// Larger integers do not survive most JSON readers.
const MAX_COUNT: f64 = (1u64 << 53) as f64;

/// Each field is parsed on its own, so that a bad one spoils no other.
#[derive(Deserialize)]
struct Metadata {
    summary: Option<Box<RawValue>>,
    token_count: Option<Box<RawValue>>,
    cost_usd: Option<Box<RawValue>>,
    validation_results: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Check {
    command: Option<String>,
    name: Option<String>,
    passed: bool,
}

/// Overlays what a child wrote to `COVEY_SWARM_METADATA_PATH` on `receipt`. An absent file is
/// fine; whatever else cannot be used becomes a note.
pub fn read_metadata(path: &Path, receipt: &mut Receipt) {
    let parsed = match bounded::read_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return,
        Err(error) => Err(error.to_string()),
        Ok(json) if !json.trim_start().starts_with('{') => Err("it is not a JSON object".into()),
        Ok(json) => serde_json::from_str(&json).map_err(|error| format!("broken JSON: {error}")),
    };
    match parsed {
        Ok(metadata) => overlay(metadata, receipt),
        Err(cause) => receipt.notes.push(format!("ignored the metadata file: {cause}")),
    }
}

fn overlay(metadata: Metadata, receipt: &mut Receipt) {
    let mut ignore = |field: &str, expected: &str| {
        receipt.notes.push(format!("ignored `{field}` in the metadata file: expected {expected}"));
    };
    if let Some(raw) = metadata.summary {
        match parse::<String>(&raw).map(|summary| bounded::text(&summary, MAX_TEXT)) {
            Some(summary) => receipt.summary = summary.or(receipt.summary.take()),
            None => ignore("summary", "a string"),
        }
    }
    if let Some(raw) = metadata.token_count {
        match parse::<f64>(&raw).filter(|n| (0.0..=MAX_COUNT).contains(n) && n.fract() == 0.0) {
            Some(count) => {
                receipt.tokens = Some(count as u64);
                // Buckets that add up to another number would contradict the count.
                receipt.usage = receipt.usage.filter(|usage| total(usage) == count as u64);
            }
            None => ignore("token_count", "a whole number, zero or more"),
        }
    }
    if let Some(raw) = metadata.cost_usd {
        match parse::<f64>(&raw).filter(|cost| *cost >= 0.0) {
            Some(cost) => receipt.cost_usd = Some(cost.abs()),
            None => ignore("cost_usd", "a number, zero or more"),
        }
    }
    if let Some(raw) = metadata.validation_results {
        match parse::<Few<&RawValue>>(&raw).filter(|results| results.keys.is_empty()) {
            Some(results) => {
                receipt.claims = results.items.into_iter().filter_map(claim).collect();
                if results.left_out > 0 {
                    receipt.claims.push(format!("and {} more", results.left_out));
                }
            }
            None => ignore("validation_results", "an array"),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

fn claim(raw: &RawValue) -> Option<String> {
    let check = || {
        let check = parse::<Check>(raw)?;
        let outcome = if check.passed { "passed" } else { "failed" };
        let name = bounded::clip(&check.command.or(check.name)?, MAX_CLAIM - ": passed".len());
        Some(format!("{name}: {outcome}"))
    };
    let verbatim = || raw.get().lines().map(str::trim).collect();
    bounded::text(&parse(raw).or_else(check).unwrap_or_else(verbatim), MAX_CLAIM)
}
