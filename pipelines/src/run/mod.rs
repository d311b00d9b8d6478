//! The state machine of a run: the life of its steps, retries, stopping and resuming.
//! What the steps are, and what their outcomes mean, is up to its [`Kind`].

mod turn;

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::event::{Entry, Event};
use crate::gate::report::GateReport;
use crate::ids::{CommitId, RunId, StepId};
use crate::source::Source;
use crate::step::{Outcome, StepState, Task};
use crate::swarm::errand::Request;
use crate::units::{Span, Timestamp};
use crate::word_enum;

word_enum! {
    pub enum RunState {
        Queued = "queued",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Stopped = "stopped",
        /// Never stored: a run reads so when it is unfinished and has no coordinator.
        Interrupted = "interrupted",
    }
}

impl RunState {
    pub fn is_open(self) -> bool {
        matches!(self, RunState::Queued | RunState::Running)
    }
}

word_enum! {
    pub enum RunKind {
        Swarm = "swarm",
        Job = "job",
        Pipeline = "pipeline",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub state: RunState,
    pub reason: String,
    /// Whether work is left that starting it again would pick up.
    pub resumable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub task: Task,
    pub state: StepState,
    /// How many times it was claimed. An outcome counts only if it names the latest.
    pub tries: u32,
    /// How many of its tries failed and were followed by another.
    pub failures: u32,
    pub started_at: Option<Timestamp>,
}

/// What the reports of swarms and of pipelines begin with.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RunHead {
    pub id: RunId,
    pub state: RunState,
    pub stop_reason: Option<String>,
    pub resumable: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl RunHead {
    /// For a run that is stored as unfinished but has no coordinator.
    pub fn mark_interrupted(&mut self) {
        (self.state, self.resumable) = (RunState::Interrupted, true);
        self.stop_reason = Some("its coordinator died".into());
    }
}

/// The wait before a command's next attempt, if it is to have one. It doubles from `first` up to an
/// hour, and `luck` adds up to a quarter.
pub(crate) fn backoff(
    step: &Step,
    outcome: &Outcome,
    retries: u32,
    first: Option<Span>,
    luck: f64,
) -> Option<Duration> {
    let first = first.map_or(Duration::from_secs(1), |first| first.0);
    let wait = first.saturating_mul(2_u32.saturating_pow(step.failures)).min(Duration::from_secs(3600).max(first));
    (outcome.state().is_failure() && step.failures < retries).then(|| wait.mul_f64(1.0 + luck / 4.0))
}

/// What the outside world tells a run.
#[derive(Clone, Debug)]
pub enum Input {
    /// Begin, resume or retry.
    Start,
    Stop {
        reason: String,
    },
    /// It cannot go on until the user has put something right.
    Halt {
        reason: String,
    },
    /// The user wants more of a swarm, whether or not it has ended.
    Ask(Request),
    /// Time has passed.
    Tick,
    /// What it needs did not succeed.
    Skip {
        reason: String,
    },
    Claimed {
        step: StepId,
    },
    Ended {
        step: StepId,
        tries: u32,
        outcome: Outcome,
    },
}

/// What a kind of run wants to happen next.
#[derive(Debug)]
pub enum Decision {
    Queue(Task),
    Record(Event),
}

/// What sets one kind of run apart.
pub trait Kind: Sized {
    type Plan: Serialize + DeserializeOwned;
    const KIND: RunKind;
    /// Whether steps that have not started stay queued through a stop, for a resume to find.
    const KEEPS_WAITING_STEPS: bool;

    fn new(plan: Arc<Self::Plan>) -> Self;

    /// A step that is queued from the run's creation, with no event to say so.
    fn first_step(&self) -> Option<Task> {
        None
    }

    /// Where it came from, if its store is one that machines share.
    fn source(&self) -> Option<&Source> {
        None
    }

    /// The result branches that it has made so far, with their heads.
    fn branches(&self, _run: &RunId) -> Vec<(String, CommitId)> {
        Vec::new()
    }

    /// The comparisons that its gates have made, each with the ref that is to keep it.
    fn comparisons(&self) -> Vec<(&str, &GateReport)> {
        Vec::new()
    }

    /// Whether it holds times that must go back when the clock does.
    fn follows_the_clock(&self) -> bool {
        false
    }

    /// Folds an event into its state. `step` is the one that the event is about.
    fn apply(&mut self, entry: &Entry, step: Option<&Step>);

    /// How long to wait before trying a step again, or `None` to let `outcome` stand.
    /// `luck` is evenly spread from 0 to 1.
    fn retry(&self, step: &Step, outcome: &Outcome, luck: f64) -> Option<Duration>;

    /// What follows from a step's outcome, which is already applied.
    fn react(&self, _task: &Task, _outcome: &Outcome) -> Vec<Decision> {
        Vec::new()
    }

    /// What can be done now, whatever else is running. Asked until it is nothing, unless the run is stopping.
    fn due(&self, _now: Timestamp) -> Vec<Decision> {
        Vec::new()
    }

    /// How the run ends, if its steps have ended and nothing is left to do.
    fn ending(&self) -> Option<Ending>;

    /// What to do when its steps have ended and it has no ending. Never empty.
    fn next(&self) -> Vec<Decision>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run<K> {
    pub id: RunId,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub state: RunState,
    pub ending: Option<Ending>,
    /// The reason for a stop that is waiting for running steps to settle.
    pub stopping: Option<String>,
    /// Whether that stop leaves it failed.
    is_halting: bool,
    /// The latest time that it knows of: that of its last event, or of its worker's last look since.
    pub seen_at: Timestamp,
    pub work: K,
    steps: Vec<Step>,
    queued: usize,
    running: usize,
    last_seq: u32,
}

impl<K: Kind> Run<K> {
    pub fn new(id: RunId, created_at: Timestamp, plan: Arc<K::Plan>) -> Self {
        let mut run = Self {
            id,
            created_at,
            updated_at: created_at,
            state: RunState::Queued,
            ending: None,
            stopping: None,
            is_halting: false,
            seen_at: created_at,
            work: K::new(plan),
            steps: Vec::new(),
            queued: 0,
            running: 0,
            last_seq: 0,
        };
        if let Some(task) = run.work.first_step() {
            run.state = RunState::Running;
            run.add_step(task);
        }
        run
    }

    pub fn head(&self) -> RunHead {
        RunHead {
            id: self.id.clone(),
            state: self.state,
            stop_reason: self.ending.as_ref().map(|ending| ending.reason.clone()),
            resumable: self.ending.as_ref().is_some_and(|ending| ending.resumable),
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }

    pub fn last_seq(&self) -> u32 {
        self.last_seq
    }

    pub fn step(&self, id: StepId) -> Option<&Step> {
        self.steps.get(id.0.checked_sub(1)? as usize)
    }

    pub fn steps(&self) -> impl Iterator<Item = (StepId, &Step)> {
        (1..).map(StepId).zip(&self.steps)
    }

    pub fn has_work_left(&self) -> bool {
        self.ending.as_ref().is_none_or(|ending| ending.resumable)
    }

    /// Whether queued steps may start now.
    pub fn accepts_claims(&self) -> bool {
        self.state == RunState::Running && self.stopping.is_none()
    }

    /// The transition function. Returns what to append to the ledger, already applied to `self`.
    /// An input that comes late or twice changes nothing.
    pub fn advance(&mut self, now: Timestamp, input: Input) -> Vec<Entry> {
        turn::take(self, input, now)
    }

    /// Folds one recorded event into the state. Recovery is this, over the whole ledger.
    pub fn apply(&mut self, entry: &Entry) {
        self.last_seq = entry.seq;
        (self.updated_at, self.seen_at) = (entry.at, entry.at);
        match &entry.event {
            Event::RunStarted => (self.state, self.ending, self.stopping) = (RunState::Running, None, None),
            Event::StopRequested { reason } | Event::Halted { reason } => {
                (self.stopping, self.is_halting) = (Some(reason.clone()), matches!(entry.event, Event::Halted { .. }));
            }
            Event::RunEnded(ending) => {
                (self.state, self.ending, self.stopping) = (ending.state, Some(ending.clone()), None);
            }
            Event::StepQueued { task, .. } => self.add_step(task.clone()),
            Event::StepStarted { step } => {
                let step = self.move_step(*step, StepState::Running);
                step.tries += 1;
                step.started_at = Some(entry.at);
            }
            Event::StepRequeued { step, outcome, .. } => {
                self.move_step(*step, StepState::Queued).failures += u32::from(*outcome != Outcome::Withdrawn);
            }
            Event::StepEnded { step, outcome } => _ = self.move_step(*step, outcome.state()),
            _ => {}
        }
        let step = entry.event.step().map(|step| &self.steps[step.0 as usize - 1]);
        self.work.apply(entry, step);
    }

    fn add_step(&mut self, task: Task) {
        self.steps.push(Step { task, state: StepState::Queued, tries: 0, failures: 0, started_at: None });
        self.queued += 1;
    }

    fn move_step(&mut self, id: StepId, to: StepState) -> &mut Step {
        let step = &mut self.steps[id.0 as usize - 1];
        for (count, state) in [(&mut self.queued, StepState::Queued), (&mut self.running, StepState::Running)] {
            *count = *count + usize::from(to == state) - usize::from(step.state == state);
        }
        step.state = to;
        step
    }
}
