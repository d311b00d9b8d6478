//! A typed view of what covey says about pipelines and gates.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Pipeline {
    pub id: String,
    pub name: String,
    pub state: String,
    pub commit: Option<String>,
    pub steps: Vec<Step>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Step {
    pub name: String,
    pub state: String,
    pub exit_code: Option<i32>,
    pub outputs: BTreeMap<String, String>,
    pub attempts: usize,
    pub reused: bool,
    pub allow_failure: bool,
    pub reason: Option<String>,
    pub duration_ms: Option<f64>,
    pub artifacts: Vec<String>,
    pub gate: Option<Gate>,
}

impl Pipeline {
    #[track_caller]
    pub fn step(&self, name: &str) -> &Step {
        let Some(step) = self.steps.iter().find(|step| step.name == name) else { panic!("no {name} in {self:#?}") };
        step
    }

    #[track_caller]
    pub fn in_state(self, state: &str) -> Self {
        assert_eq!(self.state, state, "{self:#?}");
        self
    }

    /// Asserts that exactly these steps are in `state`.
    #[track_caller]
    pub fn assert_steps(&self, state: &str, names: &[&str]) {
        let mut found: Vec<_> = self.steps.iter().filter(|step| step.state == state).map(|step| &*step.name).collect();
        let mut expected = names.to_vec();
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "{state} in {self:#?}");
    }
}

impl Step {
    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or_default()
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Artifact {
    pub step: String,
    pub path: String,
    pub size: u64,
    pub sha256: String,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Gate {
    pub name: String,
    pub verdict: String,
    pub reason: Option<String>,
    pub baseline: String,
    pub candidate: String,
    pub metrics: Vec<Metric>,
}

impl Gate {
    pub fn verdicts(&self) -> Vec<&str> {
        self.metrics.iter().map(|metric| metric.verdict.as_str()).collect()
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Metric {
    pub name: String,
    pub verdict: String,
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub samples: usize,
    pub detectable: Option<f64>,
    pub samples_needed: Option<usize>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Series {
    pub name: String,
    pub metric: String,
    pub total: Option<f64>,
    pub drift: bool,
    pub points: Vec<Point>,
}

impl Series {
    pub fn commits(&self) -> Vec<&str> {
        self.points.iter().map(|point| point.commit.as_str()).collect()
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Point {
    pub commit: String,
    pub ratio: Option<f64>,
    pub level: Option<f64>,
    pub verdict: String,
}
