//! The output of `go test -bench`.

use covey_pipelines::gate::metric::Direction;

use super::{Reading, SECONDS};

struct Row<'a> {
    package: &'a str,
    name: &'a str,
    /// Values and their units.
    measures: Vec<(f64, &'a str)>,
}

pub fn read(text: &str) -> Vec<Reading> {
    let rows = rows(text);
    // The suffix is the machine's CPU count, and would split the history by machine. If suffixes differ, they
    // come from -cpu or are part of the names.
    let shared = rows.first().and_then(|row| suffix(row.name));
    let shared = shared.filter(|&first| rows.iter().all(|row| suffix(row.name) == Some(first))).unwrap_or_default();
    let mut readings = Vec::new();
    for row in &rows {
        let name = row.name.strip_suffix(shared).unwrap_or(row.name);
        for &(value, unit) in &row.measures {
            let other = |shown| Reading::new(format!("{name} {unit}"), Some(shown), value);
            let mut reading = match unit {
                "ns/op" => Reading::new(name, SECONDS, value / 1e9),
                "B/op" => other("B"),
                "allocs/op" => other("allocs"),
                "MB/s" => Reading { direction: Direction::Max, ..other("MB/s") },
                // Nothing says which way a benchmark's own unit is better.
                _ => continue,
            };
            if !row.package.is_empty() {
                reading.key = format!("{}.{}", row.package, reading.name);
            }
            readings.push(reading);
        }
    }
    readings
}

fn rows(text: &str) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let mut package = "";
    // What a benchmark prints comes between its name and its results.
    let mut pending = None;
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let mut rest = &words[..];
        match rest {
            ["pkg:", name] => (package, pending) = (name, None),
            [name, after @ ..] if is_benchmark(name) => (pending, rest) = (Some(*name), after),
            _ => {}
        }
        if let Some((name, measures)) = pending.zip(measures(rest)) {
            rows.push(Row { package, name, measures });
            pending = None;
        }
    }
    rows
}

fn is_benchmark(word: &str) -> bool {
    word.strip_prefix("Benchmark").is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// `1000 12.5 ns/op 8 B/op`
fn measures<'a>(words: &[&'a str]) -> Option<Vec<(f64, &'a str)>> {
    let (iterations, rest) = words.split_first()?;
    iterations.parse::<u64>().ok()?;
    let measures: Vec<_> =
        rest.chunks(2).map(|pair| Some((pair[0].parse().ok()?, *pair.get(1)?))).collect::<Option<_>>()?;
    measures.iter().any(|(_, unit)| unit.contains('/')).then_some(measures)
}

fn suffix(name: &str) -> Option<&str> {
    let suffix = &name[name.rfind('-')?..];
    suffix[1..].parse::<u32>().is_ok().then_some(suffix)
}
