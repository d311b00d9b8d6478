//! Criterion's text, in its own format and in `bencher`'s.

use super::text::number;
use super::{Reading, SECONDS, seconds};

pub fn read(text: &str) -> Vec<Reading> {
    let mut readings = Vec::new();
    let mut previous = "";
    let mut test = None;
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        // The result may come lines after the name, if the benchmark or Criterion prints in between.
        if let Some((name, _)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ...")) {
            test = Some(name.trim());
        }
        if let Some((name, time)) = estimate(line) {
            // A long name has the line before to itself.
            readings.push(Reading::new(if name.is_empty() { previous } else { name }, SECONDS, time));
        } else if let Some(time) = bencher(line) {
            readings.extend(test.take().map(|name| Reading::new(name, SECONDS, time)));
        }
        previous = line;
    }
    readings
}

/// `NAME time: [1.0 ns 1.1 ns 1.2 ns]`. The change since an earlier run looks alike, but is in percent.
fn estimate(line: &str) -> Option<(&str, f64)> {
    let (name, rest) = line.rsplit_once("time:")?;
    let (interval, _) = rest.trim_start().strip_prefix('[')?.split_once(']')?;
    let [_, _, value, unit, _, _] = interval.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    Some((name.trim(), seconds(number(value)?, unit)?))
}

/// `bench: 1,234 ns/iter (+/- 5)`
fn bencher(line: &str) -> Option<f64> {
    let mut words = line.rsplit_once("bench:")?.1.split_whitespace();
    seconds(number(words.next()?)?, words.next()?.strip_suffix("/iter")?)
}
