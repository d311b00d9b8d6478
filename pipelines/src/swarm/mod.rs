//! A swarm: a graph of steps that grows one wave at a time.
//!
//! `fold` turns events into this state. The decisions are in `schedule` (which waves start and when the run
//! ends), `screen` (what an outcome means), `integrate` (what lands) and the files that they call.

pub mod backlog;
mod bisect;
pub mod budget;
pub mod errand;
pub mod fitness;
mod fold;
pub mod globs;
mod integrate;
pub mod league;
pub mod opinions;
pub mod options;
pub mod plan;
pub mod policy;
pub mod prompt;
pub mod report;
mod schedule;
mod screen;
pub mod standings;
pub mod tasks;
mod throttle;
mod wave;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use self::backlog::Backlog;
use self::budget::Budget;
use self::errand::Errands;
use self::fitness::Knowledge;
use self::integrate::Train;
use self::plan::SwarmPlan;
use self::tasks::CheckReport;
use self::throttle::Throttle;
pub use self::wave::{Attempt, Wave};
use crate::event::{Entry, Event};
use crate::ids::{ChildId, CommitId, RunId};
use crate::run::{Decision, Ending, Kind, Run, RunKind, Step};
use crate::source::Source;
use crate::step::{Outcome, Task};
use crate::units::Timestamp;
use crate::word_enum;

/// How often a step may end in a fault before the swarm is told.
const TRIES: u32 = 3;

pub type SwarmRun = Run<Swarm>;

word_enum! {
    pub enum Verdict {
        Accepted = "accepted",
        NoChange = "no_change",
        Duplicate = "duplicate",
        Conflict = "conflict",
        FailedChecks = "failed_checks",
        BrokeIntegration = "broke_integration",
        Protected = "protected",
        NoImprovement = "no_improvement",
        Outranked = "outranked",
        Failed = "failed",
        TimedOut = "timed_out",
        Cancelled = "cancelled",
        /// Only where runners are compared, and nothing lands.
        Passed = "passed",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Swarm {
    pub plan: Arc<SwarmPlan>,
    /// The head of the result branch, or the base until something lands.
    pub head: CommitId,
    pub preflight: Option<CheckReport>,
    pub waves: Vec<Wave>,
    pub budget: Budget,
    pub errands: Errands,
    pub knowledge: Knowledge,
    /// The paths of the user's checkout that were found changed.
    pub checkout_changes: Vec<String>,
    /// The numbers of the waves that have not ended. Only tasks and retries make them several.
    open: BTreeSet<u32>,
    backlog: Backlog,
    train: Train,
    /// One for each runner.
    throttles: Vec<Throttle>,
    /// Whether an agent or a check has run since the checkout was last looked at.
    is_uninspected: bool,
    attempt_count: usize,
    accepted_count: usize,
}

fn judge(child: ChildId, verdict: Verdict, reason: impl Into<String>) -> Decision {
    Decision::Record(Event::Judged { child, verdict, reason: reason.into() })
}

impl Kind for Swarm {
    type Plan = SwarmPlan;
    const KIND: RunKind = RunKind::Swarm;
    const KEEPS_WAITING_STEPS: bool = true;

    fn new(plan: Arc<SwarmPlan>) -> Self {
        Self {
            head: plan.base.clone(),
            preflight: None,
            waves: Vec::new(),
            budget: Budget::new(&plan),
            errands: Errands::default(),
            knowledge: Knowledge::default(),
            checkout_changes: Vec::new(),
            open: BTreeSet::new(),
            backlog: Backlog::new(&plan),
            train: Train::default(),
            throttles: plan.all_runners().map(|_| Throttle::new(plan.parallel)).collect(),
            is_uninspected: false,
            attempt_count: 0,
            accepted_count: 0,
            plan,
        }
    }

    fn source(&self) -> Option<&Source> {
        self.plan.source.as_ref()
    }

    fn branches(&self, run: &RunId) -> Vec<(String, CommitId)> {
        Vec::from_iter((self.head != self.plan.base).then(|| (run.branch(), self.head.clone())))
    }

    /// One that was shipped goes by several clocks, whose differences would look like steps.
    fn follows_the_clock(&self) -> bool {
        let is_timed = self.budget.deadline.is_some() || self.throttles.iter().any(|it| it.until.is_some());
        is_timed && self.source().is_none_or(|source| source.shipment.is_none())
    }

    fn apply(&mut self, entry: &Entry, step: Option<&Step>) {
        self.fold(entry, step);
    }

    /// Its steps pick up where they were, so a fault costs nothing to try again.
    fn retry(&self, step: &Step, outcome: &Outcome, luck: f64) -> Option<Duration> {
        let rounds = match &step.task {
            Task::Attempt(task) => self.attempt(task.child)?.task.round,
            _ => 0,
        };
        match outcome {
            Outcome::Attempted(result) => throttle::wait(result.refusal()?, rounds, luck),
            Outcome::Fault(_) => (step.failures.saturating_sub(rounds) + 1 < TRIES).then_some(Duration::ZERO),
            _ => None,
        }
    }

    fn react(&self, task: &Task, outcome: &Outcome) -> Vec<Decision> {
        self.after_step(task, outcome)
    }

    fn due(&self, now: Timestamp) -> Vec<Decision> {
        self.what_is_due(now)
    }

    fn ending(&self) -> Option<Ending> {
        self.how_it_ends()
    }

    fn next(&self) -> Vec<Decision> {
        self.when_idle()
    }
}

impl Swarm {
    /// Judges are not among them.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.waves.iter().flat_map(|wave| &wave.attempts)
    }

    pub fn attempt(&self, child: ChildId) -> Option<&Attempt> {
        let wave = self.waves.get(child.wave.checked_sub(1)? as usize)?;
        child.number.checked_sub(1).map_or(wave.judge.as_ref(), |position| wave.attempts.get(position as usize))
    }

    pub fn open_waves(&self) -> impl Iterator<Item = &Wave> {
        self.open.iter().map(|number| self.wave(*number))
    }

    /// The attempts and judges whose agents are at work or waiting to start.
    pub fn unfinished(&self) -> impl Iterator<Item = &Attempt> {
        self.open_waves().flat_map(Wave::agents).filter(|attempt| attempt.state.is_open())
    }

    fn wave(&self, number: u32) -> &Wave {
        &self.waves[number as usize - 1]
    }
}
