//! The state machine of a run: the life of its steps, retries, stopping and resuming.
//! What the steps are, and what their outcomes mean, is up to the kind of run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::{Entry, Event};
use crate::ids::{ChildId, CommitId, RunId, StepId};
use crate::step::{Outcome, StepState, Task};
use crate::swarm::plan::SwarmPlan;
use crate::swarm::{Swarm, Verdict};
use crate::units::Timestamp;
use crate::word_enum;

/// How often a step may end in a fault before its run is told.
const MAX_FAULTS: u32 = 3;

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
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub state: RunState,
    pub reason: String,
    /// Whether work is left that `resume` would pick up.
    pub resumable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub task: Task,
    pub state: StepState,
    /// How many times it was started. An outcome counts only if it names the latest.
    pub tries: u32,
    faults: u32,
    pub started_at: Option<Timestamp>,
}

/// What the outside world tells a run.
#[derive(Clone, Debug)]
pub enum Input {
    Start,
    Stop { reason: String },
    Claimed { step: StepId },
    Ended { step: StepId, tries: u32, outcome: Outcome },
}

/// What a kind of run wants to happen next.
#[derive(Debug)]
pub(crate) enum Decision {
    Queue(Task),
    StartWave { wave: u32, base: CommitId },
    Judge { child: ChildId, verdict: Verdict, reason: String },
    EndWave { wave: u32 },
    End(Ending),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: RunId,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub state: RunState,
    pub ending: Option<Ending>,
    /// The reason for a stop that is waiting for running steps to settle.
    pub stopping: Option<String>,
    pub swarm: Swarm,
    steps: Vec<Step>,
    queued: usize,
    running: usize,
    last_seq: u32,
}

impl Run {
    pub fn new(id: RunId, created_at: Timestamp, plan: Arc<SwarmPlan>) -> Self {
        Self {
            id,
            created_at,
            updated_at: created_at,
            state: RunState::Queued,
            ending: None,
            stopping: None,
            swarm: Swarm::new(plan),
            steps: Vec::new(),
            queued: 0,
            running: 0,
            last_seq: 0,
        }
    }

    pub fn kind(&self) -> RunKind {
        RunKind::Swarm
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
        let mut turn = Turn { run: self, now, entries: Vec::new() };
        match input {
            Input::Start => turn.start(),
            Input::Stop { reason } => turn.stop(reason),
            Input::Claimed { step } => turn.claim(step),
            Input::Ended { step, tries, outcome } => turn.end_step(step, tries, outcome),
        }
        turn.settle();
        turn.entries
    }

    /// Folds one recorded event into the state. Recovery is this, over the whole ledger.
    pub fn apply(&mut self, entry: &Entry) {
        self.last_seq = entry.seq;
        self.updated_at = entry.at;
        match &entry.event {
            Event::RunStarted => {
                (self.state, self.ending, self.stopping) = (RunState::Running, None, None);
                self.swarm.on_start();
            }
            Event::StopRequested { reason } => self.stopping = Some(reason.clone()),
            Event::RunEnded(ending) => {
                (self.state, self.ending, self.stopping) = (ending.state, Some(ending.clone()), None);
            }
            Event::StepQueued { step, task } => {
                self.swarm.on_queued(*step, task);
                let task = task.clone();
                self.steps.push(Step { task, state: StepState::Queued, tries: 0, faults: 0, started_at: None });
                self.queued += 1;
            }
            Event::StepStarted { step } => {
                let step = self.move_step(*step, StepState::Running);
                step.tries += 1;
                step.started_at = Some(entry.at);
            }
            Event::StepRequeued { step, outcome } => {
                self.move_step(*step, StepState::Queued).faults += u32::from(matches!(outcome, Outcome::Fault(_)));
            }
            Event::StepEnded { step, outcome } => {
                self.move_step(*step, outcome.state());
                let step = &self.steps[step.0 as usize - 1];
                let took = entry.at.since(step.started_at.unwrap_or(entry.at));
                self.swarm.on_ended(&step.task, outcome, took);
            }
            Event::WaveStarted { wave, base } => self.swarm.on_wave_started(*wave, base),
            Event::Judged { child, verdict, reason } => self.swarm.on_judged(*child, *verdict, reason),
            Event::WaveEnded { .. } => self.swarm.on_wave_ended(),
        }
    }

    fn move_step(&mut self, id: StepId, to: StepState) -> &mut Step {
        let step = &mut self.steps[id.0 as usize - 1];
        self.queued = self.queued + usize::from(to == StepState::Queued) - usize::from(step.state == StepState::Queued);
        self.running =
            self.running + usize::from(to == StepState::Running) - usize::from(step.state == StepState::Running);
        step.state = to;
        step
    }
}

/// One call of `advance`, collecting the events that it records.
struct Turn<'a> {
    run: &'a mut Run,
    now: Timestamp,
    entries: Vec<Entry>,
}

impl Turn<'_> {
    fn record(&mut self, event: Event) {
        let entry = Entry { seq: self.run.last_seq + 1, at: self.now, event };
        self.run.apply(&entry);
        self.entries.push(entry);
    }

    fn carry_out(&mut self, decisions: Vec<Decision>) {
        for decision in decisions {
            self.record(match decision {
                Decision::Queue(task) => Event::StepQueued { step: StepId(self.run.steps.len() as u32 + 1), task },
                Decision::StartWave { wave, base } => Event::WaveStarted { wave, base },
                Decision::Judge { child, verdict, reason } => Event::Judged { child, verdict, reason },
                Decision::EndWave { wave } => Event::WaveEnded { wave },
                Decision::End(ending) => Event::RunEnded(ending),
            });
        }
    }

    fn start(&mut self) {
        if self.run.has_work_left() {
            self.record(Event::RunStarted);
            self.carry_out(self.run.swarm.continuations());
        }
    }

    fn stop(&mut self, reason: String) {
        if self.run.state.is_open() && self.run.stopping.is_none() {
            self.record(Event::StopRequested { reason });
        }
    }

    fn claim(&mut self, id: StepId) {
        if self.run.accepts_claims() && self.run.step(id).is_some_and(|step| step.state == StepState::Queued) {
            self.record(Event::StepStarted { step: id });
        }
    }

    fn end_step(&mut self, id: StepId, tries: u32, outcome: Outcome) {
        let Some(step) = self.run.step(id).filter(|step| step.state == StepState::Running && step.tries == tries)
        else {
            return;
        };
        let again = match outcome {
            Outcome::Withdrawn => true,
            Outcome::Fault(_) => step.faults + 1 < MAX_FAULTS,
            _ => false,
        };
        if again {
            return self.record(Event::StepRequeued { step: id, outcome });
        }
        let (task, cancelled) = (step.task.clone(), outcome.state() == StepState::Cancelled);
        self.record(Event::StepEnded { step: id, outcome: outcome.clone() });
        self.carry_out(self.run.swarm.react(&task, &outcome));
        // A cancellation from before a crash can be heard of only after the resume.
        if cancelled && self.run.stopping.is_none() {
            self.carry_out(self.run.swarm.continuations());
        }
    }

    /// With no step in flight, a run must stop, end or queue more.
    fn settle(&mut self) {
        while self.run.state.is_open() && self.run.running == 0 {
            if let Some(reason) = self.run.stopping.clone() {
                let finished = (self.run.queued == 0).then(|| self.run.swarm.ending()).flatten();
                let stopped = Ending { state: RunState::Stopped, reason, resumable: true };
                self.record(Event::RunEnded(finished.unwrap_or(stopped)));
            } else if self.run.state == RunState::Running && self.run.queued == 0 {
                self.carry_out(self.run.swarm.next());
            } else {
                break;
            }
        }
    }
}
