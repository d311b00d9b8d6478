//! A swarm: a graph of steps that grows one wave at a time. This file is its state.

mod bisect;
mod decide;
pub mod globs;
pub mod options;
pub mod plan;
pub mod policy;
pub mod prompt;
pub mod report;
pub mod tasks;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use self::plan::SwarmPlan;
use self::tasks::{AttemptResult, AttemptTask, CheckReport, Merge, MergeResult, Patch, Subject};
use crate::event::{Entry, Event};
use crate::ids::{ChildId, CommitId, StepId, TreeId};
use crate::run::{Decision, Ending, Kind, Run, RunKind, Step};
use crate::step::{Outcome, Task};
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
        Outranked = "outranked",
        Failed = "failed",
        TimedOut = "timed_out",
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Swarm {
    pub plan: Arc<SwarmPlan>,
    /// The head of the result branch, or the base until something lands.
    pub head: CommitId,
    pub preflight: Option<CheckReport>,
    pub waves: Vec<Wave>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wave {
    pub number: u32,
    pub base: CommitId,
    pub attempts: Vec<Attempt>,
    pub ended: bool,
    /// The stack under test. Rejecting one of its patches discards it.
    stack: Option<Vec<Merge>>,
    /// Results from the checker sandbox. They go by tree, so they outlive a restacking.
    checked: HashMap<TreeId, CheckReport>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub task: AttemptTask,
    pub step: StepId,
    pub check_step: Option<StepId>,
    pub result: Option<Box<AttemptResult>>,
    pub took: Option<Duration>,
    pub checks: Option<CheckReport>,
    /// The failure of the stack that it was rejected for.
    pub broke: Option<CheckReport>,
    pub judgement: Option<(Verdict, String)>,
    continued: bool,
}

impl Attempt {
    pub fn id(&self) -> ChildId {
        self.task.child
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.judgement.as_ref().map(|(verdict, _)| *verdict)
    }

    pub fn patch(&self) -> Option<&Patch> {
        self.result.as_ref()?.patch.as_ref()
    }
}

/// A patch that merged, with the stack up to and including it.
#[derive(Clone, Copy)]
struct Layer<'a> {
    child: ChildId,
    commit: &'a CommitId,
    tree: &'a TreeId,
}

impl Wave {
    pub fn accepted(&self) -> usize {
        self.attempts.iter().filter(|attempt| attempt.verdict() == Some(Verdict::Accepted)).count()
    }

    fn layers(&self) -> Vec<Layer<'_>> {
        let merges = self.stack.iter().flatten();
        merges
            .filter_map(|merge| match &merge.result {
                MergeResult::Merged { commit, tree } => Some(Layer { child: merge.child, commit, tree }),
                _ => None,
            })
            .collect()
    }
}

impl Kind for Swarm {
    type Plan = SwarmPlan;
    const KIND: RunKind = RunKind::Swarm;
    const KEEPS_WAITING_STEPS: bool = true;

    fn new(plan: Arc<SwarmPlan>) -> Self {
        Self { head: plan.base.clone(), plan, preflight: None, waves: Vec::new() }
    }

    fn apply(&mut self, entry: &Entry, step: Option<&Step>) {
        match (&entry.event, step) {
            // The user may have installed what was missing, so a resume looks again.
            (Event::RunStarted, _) => drop(self.preflight.take_if(|report| report.obstacle().is_some())),
            (Event::StepQueued { step, task }, _) => self.on_queued(*step, task),
            (Event::StepEnded { outcome, .. }, Some(step)) => {
                self.on_ended(&step.task, outcome, entry.at.since(step.started_at.unwrap_or(entry.at)));
            }
            (Event::WaveStarted { wave, base }, _) => {
                let (base, checked) = (base.clone(), HashMap::new());
                self.waves.push(Wave { number: *wave, base, attempts: Vec::new(), ended: false, stack: None, checked });
            }
            (Event::Judged { child, verdict, reason }, _) => self.on_judged(*child, *verdict, reason),
            (Event::WaveEnded { .. }, _) => {
                let wave = self.current_wave();
                (wave.ended, wave.stack, wave.checked) = (true, None, HashMap::new());
            }
            _ => {}
        }
    }

    /// Its steps pick up where they were, so a fault costs nothing to try again.
    fn retry(&self, step: &Step, outcome: &Outcome, _luck: f64) -> Option<Duration> {
        (matches!(outcome, Outcome::Fault(_)) && step.failures + 1 < TRIES).then_some(Duration::ZERO)
    }

    fn react(&self, task: &Task, outcome: &Outcome) -> Vec<Decision> {
        self.after_step(task, outcome)
    }

    fn due(&self) -> Vec<Decision> {
        self.continue_cancelled()
    }

    fn ending(&self) -> Option<Ending> {
        self.after_last_wave()
    }

    fn next(&self) -> Vec<Decision> {
        self.next_move()
    }
}

impl Swarm {
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.waves.iter().flat_map(|wave| &wave.attempts)
    }

    pub fn attempt(&self, child: ChildId) -> Option<&Attempt> {
        self.waves.get(child.wave.checked_sub(1)? as usize)?.attempts.get(child.number.checked_sub(1)? as usize)
    }

    fn attempt_mut(&mut self, child: ChildId) -> &mut Attempt {
        &mut self.waves[child.wave as usize - 1].attempts[child.number as usize - 1]
    }

    fn current_wave(&mut self) -> &mut Wave {
        self.waves.last_mut().expect("a wave starts before its steps")
    }

    fn on_queued(&mut self, step: StepId, task: &Task) {
        match task {
            Task::Attempt(task) => {
                if let Some(earlier) = task.continues {
                    self.attempt_mut(earlier).continued = true;
                }
                self.current_wave().attempts.push(Attempt {
                    task: task.clone(),
                    step,
                    check_step: None,
                    result: None,
                    took: None,
                    checks: None,
                    broke: None,
                    judgement: None,
                    continued: false,
                });
            }
            Task::Check(task) => {
                if let Subject::Attempt(child) = task.subject {
                    self.attempt_mut(child).check_step = Some(step);
                }
            }
            _ => {}
        }
    }

    fn on_ended(&mut self, task: &Task, outcome: &Outcome, took: Duration) {
        match (task, outcome) {
            (Task::Attempt(task), Outcome::Attempted(result)) => {
                let attempt = self.attempt_mut(task.child);
                (attempt.result, attempt.took) = (Some(result.clone()), Some(took));
            }
            (Task::Check(task), Outcome::Checked(report)) => match task.subject {
                Subject::Base => self.preflight = Some(report.clone()),
                Subject::Attempt(child) => self.attempt_mut(child).checks = Some(report.clone()),
                Subject::Stack { .. } => {
                    let wave = self.current_wave();
                    let layer = wave.layers().into_iter().find(|layer| *layer.commit == task.commit);
                    let tree = layer.map(|layer| layer.tree.clone());
                    wave.checked.extend(tree.map(|tree| (tree, report.clone())));
                }
            },
            (Task::Stack(_), Outcome::Stacked(merges)) => self.current_wave().stack = Some(merges.clone()),
            (Task::Land(task), Outcome::Landed) => self.head = task.to.clone(),
            _ => {}
        }
    }

    fn on_judged(&mut self, child: ChildId, verdict: Verdict, reason: &str) {
        let wave = self.current_wave();
        let layer = wave.layers().into_iter().find(|layer| layer.child == child);
        let broke = layer.and_then(|layer| wave.checked.get(layer.tree)).filter(|_| verdict != Verdict::Accepted);
        let broke = broke.cloned();
        wave.stack = None;
        let attempt = self.attempt_mut(child);
        (attempt.judgement, attempt.broke) = (Some((verdict, reason.to_owned())), broke);
    }
}
