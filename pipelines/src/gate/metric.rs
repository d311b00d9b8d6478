//! Where a number comes from, which way is better, and how much worse it may get.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::ParseError;
use crate::{serde_as_text, word_enum};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricRule {
    pub source: Metric,
    /// `None` leaves it to the source: `min`, but for a tool's throughputs.
    pub direction: Option<Direction>,
    pub threshold: Percent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    /// Wall time.
    Time,
    /// User and system time.
    Cpu,
    /// Peak resident memory.
    Memory,
    /// The last number printed.
    Stdout,
    /// The number at a dotted path in the JSON that was printed.
    Json(String),
    /// The first group of the pattern's last match, or the whole match.
    Regex(String),
    /// Every benchmark in a tool's report, which is in a file or else on stdout.
    Report(Tool, Option<String>),
}

word_enum! {
    pub enum Tool {
        Hyperfine = "hyperfine",
        Criterion = "criterion",
        GoogleBenchmark = "google-benchmark",
        PytestBenchmark = "pytest-benchmark",
        Go = "go",
    }
}

word_enum! {
    pub enum Direction {
        Min = "min",
        Max = "max",
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Metric::Time => f.write_str("time"),
            Metric::Cpu => f.write_str("cpu"),
            Metric::Memory => f.write_str("memory"),
            Metric::Stdout => f.write_str("stdout"),
            Metric::Json(path) => write!(f, "json:{path}"),
            Metric::Regex(pattern) => write!(f, "regex:{pattern}"),
            Metric::Report(tool, None) => tool.fmt(f),
            Metric::Report(tool, Some(file)) => write!(f, "{tool}:{file}"),
        }
    }
}

impl FromStr for Metric {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (kind, rest) = text.split_once(':').map_or((text, None), |(kind, rest)| (kind, Some(rest)));
        let unknown = || {
            let expected = "a metric: time, cpu, memory, stdout, json:KEY.PATH, regex:PATTERN, or hyperfine, criterion, \
                            google-benchmark, pytest-benchmark or go, each with an optional :FILE";
            ParseError::new(text, expected)
        };
        match (kind.trim().to_lowercase().as_str(), rest) {
            (_, Some("")) => Err(unknown()),
            ("time", None) => Ok(Metric::Time),
            ("cpu", None) => Ok(Metric::Cpu),
            ("memory", None) => Ok(Metric::Memory),
            ("stdout", None) => Ok(Metric::Stdout),
            ("json", Some(path)) => Ok(Metric::Json(path.to_owned())),
            ("regex", Some(pattern)) => match regex_automata::meta::Regex::new(pattern) {
                Ok(_) => Ok(Metric::Regex(pattern.to_owned())),
                Err(_) => Err(ParseError::new(pattern, "a valid regular expression")),
            },
            (tool, file) => Ok(Metric::Report(tool.parse().map_err(|_| unknown())?, file.map(str::to_owned))),
        }
    }
}

serde_as_text!(Metric);

/// A share of the baseline, written as `5%` and held as 0.05.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percent(pub f64);

impl Percent {
    pub const DEFAULT_THRESHOLD: Percent = Percent(0.05);
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", (self.0 * 1e8).round() / 1e6)
    }
}

impl FromStr for Percent {
    type Err = ParseError;

    /// The sign is required, since `0.5` could mean half or half a percent.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
        let number = number.filter(|number| (0.0..=10_000.0).contains(number));
        number
            .map(|number| Self(number / 100.0))
            .ok_or_else(|| ParseError::new(text, "a percentage such as 5% or 0.5%"))
    }
}

serde_as_text!(Percent);
