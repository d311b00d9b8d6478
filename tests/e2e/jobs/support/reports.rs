//! A typed view of what covey says about jobs, and the times in it.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;

use crate::support::Process;

/// The answer of `job add`. Those of `cancel` and `retry` have only the ids.
#[derive(Debug, Deserialize)]
pub struct Added {
    pub ids: Vec<String>,
    pub existing: Option<Vec<String>>,
    pub waiting_on: Option<String>,
    pub jobs: Option<Vec<Job>>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Job {
    pub id: String,
    pub state: String,
    pub queue: String,
    pub exit_code: Option<i32>,
    pub attempts: usize,
    pub command: String,
    pub label: Option<String>,
    pub priority: i64,
    pub needs: Vec<String>,
    pub locks: Vec<String>,
    pub key: Option<String>,
    pub schedule: Option<String>,
    pub created_at: String,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
    pub reason: Option<String>,
    pub waiting_on: Option<String>,
    pub history: Vec<Attempt>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Attempt {
    pub number: usize,
    pub state: String,
    pub exit_code: Option<i32>,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
}

impl Job {
    /// The state of each attempt.
    pub fn outcomes(&self) -> Vec<&str> {
        self.history.iter().map(|attempt| attempt.state.as_str()).collect()
    }
}

#[derive(Debug, Deserialize)]
pub struct Queue {
    pub name: String,
    pub paused: bool,
    pub slots: Option<usize>,
    pub rate: Option<String>,
    pub counts: BTreeMap<String, usize>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Worker {
    pub id: String,
    pub pid: i32,
    pub kind: String,
    pub slots: Option<usize>,
    pub queues: Vec<String>,
    pub draining: bool,
    pub running: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct Daemon {
    pub running: bool,
    pub pid: Option<i32>,
    pub on_demand: Option<bool>,
    pub build: Option<String>,
    pub slots: Option<usize>,
}

impl Daemon {
    #[track_caller]
    pub fn process(&self) -> Process {
        Process::new(self.pid.expect("no daemon is running"))
    }
}

/// Seconds since 1970.
pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64()
}

/// An RFC 3339 time as seconds since 1970, rounded to a millisecond.
#[track_caller]
pub fn seconds(time: Option<&str>) -> f64 {
    let calendar = rusqlite::Connection::open_in_memory().unwrap();
    calendar.query_row("SELECT unixepoch(?, 'subsec')", [time], |row| row.get(0)).expect("an RFC 3339 time")
}

#[track_caller]
pub fn assert_not_before(time: Option<&str>, earliest: f64) {
    const ROUNDING: f64 = 0.005;
    let early = earliest - seconds(time);
    assert!(early < ROUNDING, "{time:?} is {early:.3} s too early");
}
