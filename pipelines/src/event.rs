//! The ledger's vocabulary.
//!
//! Decisions are recorded beside the facts that caused them, and replay only applies what was
//! recorded. A run therefore reads the same after the rules for deciding have changed.

use serde::{Deserialize, Serialize};

use crate::ids::{ChildId, CommitId, StepId};
use crate::pipeline::graph::NodeId;
use crate::pipeline::outputs::Outputs;
use crate::run::Ending;
use crate::step::{Outcome, StepState, Task};
use crate::swarm::Verdict;
use crate::swarm::backlog::TaskId;
use crate::swarm::budget::Limit;
use crate::swarm::errand::Request;
use crate::units::{Span, Timestamp, Usd};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The run was begun, resumed or retried.
    RunStarted,
    StopRequested {
        reason: String,
    },
    /// A stop that leaves the run failed, until the user has put something right and resumed it.
    Halted {
        reason: String,
    },
    Asked {
        request: Request,
    },
    RunEnded(Ending),
    StepQueued {
        step: StepId,
        task: Task,
    },
    StepStarted {
        step: StepId,
    },
    /// A try ended, and the step goes back on the queue.
    StepRequeued {
        step: StepId,
        outcome: Outcome,
        not_before: Option<Timestamp>,
    },
    StepEnded {
        step: StepId,
        outcome: Outcome,
    },
    /// A node of a pipeline ended without a command being run for it.
    Settled {
        node: NodeId,
        state: StepState,
        reason: Option<String>,
        outputs: Outputs,
    },
    WaveStarted {
        wave: u32,
        base: CommitId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        task: Option<TaskId>,
    },
    /// Money is set aside for an agent that has just been started.
    Reserved {
        child: ChildId,
        /// What it is charged if it never says what it cost.
        usd: f64,
        /// What it may spend.
        allowance_usd: f64,
    },
    Judged {
        child: ChildId,
        verdict: Verdict,
        reason: String,
    },
    WaveEnded {
        wave: u32,
    },
    TaskGivenUp {
        task: TaskId,
        reason: String,
    },
    /// A limit of the run leaves no room for another agent.
    LimitReached {
        limit: Limit,
    },
    /// The run's deadline and its waits go back with it.
    ClockSetBack {
        by: Span,
    },
}

impl Event {
    pub fn step(&self) -> Option<StepId> {
        match self {
            Event::StepQueued { step, .. }
            | Event::StepStarted { step }
            | Event::StepRequeued { step, .. }
            | Event::StepEnded { step, .. } => Some(*step),
            _ => None,
        }
    }
}

/// An event at its place in a run's ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "LedgerEntry")]
pub struct Entry {
    /// From 1, without gaps.
    pub seq: u32,
    pub at: Timestamp,
    #[serde(flatten)]
    #[schemars(with = "AnyEvent")]
    pub event: Event,
}

/// Its other fields depend on `type`, and may change.
#[derive(schemars::JsonSchema)]
pub struct AnyEvent {
    pub r#type: String,
}

/// One line for people.
impl std::fmt::Display for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Event::RunStarted => write!(f, "run started"),
            Event::StopRequested { reason } | Event::Halted { reason } => write!(f, "stopping: {reason}"),
            Event::Asked { request } => write!(f, "asked to {request}"),
            Event::RunEnded(ending) => write!(f, "run {}: {}", ending.state, ending.reason),
            Event::StepQueued { step, task } => match task {
                Task::Attempt(task) => write!(f, "step {step} queued: attempt {}", task.child),
                Task::Check(task) => write!(f, "step {step} queued: check {} at {}", task.subject, task.commit.short()),
                Task::Stack(task) => {
                    write!(f, "step {step} queued: stack {}", crate::text::count(task.picks.len(), "patch"))
                }
                Task::Measure(task) => write!(f, "step {step} queued: {task}"),
                Task::Inspect => write!(f, "step {step} queued: look for changes to the checkout"),
                Task::Job => write!(f, "step {step} queued"),
                Task::Node(task) => write!(f, "step {step} queued: node {}", task.node.0),
                Task::Land(task) => write!(f, "step {step} queued: land {}", task.to.short()),
            },
            Event::StepStarted { step } => write!(f, "step {step} started"),
            Event::StepRequeued { step, outcome: Outcome::Exited(ended), .. } => {
                write!(f, "step {step} requeued: it {}", ended.exit)
            }
            Event::StepRequeued { step, outcome: Outcome::Fault(why), .. } => write!(f, "step {step} requeued: {why}"),
            Event::StepRequeued { step, outcome: Outcome::Attempted(_), .. } => {
                write!(f, "step {step} requeued: its agent met a limit")
            }
            Event::StepRequeued { step, .. } => write!(f, "step {step} requeued"),
            Event::StepEnded { step, outcome: Outcome::Fault(why) } => write!(f, "step {step} failed: {why}"),
            Event::StepEnded { step, outcome: Outcome::Exited(ended) } => write!(f, "step {step} {}", ended.exit),
            Event::StepEnded { step, outcome: Outcome::Dropped { state, reason } } => {
                write!(f, "step {step} {state}: {reason}")
            }
            Event::StepEnded { step, outcome } => write!(f, "step {step} {}", outcome.state()),
            Event::Settled { node, state, reason: Some(reason), .. } => write!(f, "node {} {state}: {reason}", node.0),
            Event::Settled { node, state, .. } => write!(f, "node {} {state}", node.0),
            Event::WaveStarted { wave, base, .. } => write!(f, "wave {wave} started from {}", base.short()),
            Event::Judged { child, verdict, reason } => write!(f, "{child} {verdict}: {reason}"),
            Event::WaveEnded { wave } => write!(f, "wave {wave} ended"),
            Event::Reserved { child, usd, .. } => write!(f, "{child} reserves {}", Usd(*usd)),
            Event::TaskGivenUp { task, reason } => write!(f, "task {} given up: {reason}", task.0 + 1),
            Event::LimitReached { limit } => write!(f, "reached the {limit} limit"),
            Event::ClockSetBack { by } => write!(f, "the clock was set back by {by}"),
        }
    }
}
