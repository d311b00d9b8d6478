//! What one input does to a run.

use std::time::Duration;

use super::{Decision, Ending, Input, Kind, Run, RunState, Step};
use crate::event::{Entry, Event};
use crate::ids::StepId;
use crate::step::{Outcome, StepState};
use crate::swarm::errand::Request;
use crate::units::{CLOCKS_DIFFER_BY, Span, Timestamp};

pub(super) fn take<K: Kind>(run: &mut Run<K>, input: Input, now: Timestamp) -> Vec<Entry> {
    let mut turn = Turn { run, now, entries: Vec::new() };
    if turn.run.state.is_open() {
        turn.mind_the_clock();
    }
    match input {
        Input::Start => turn.start(),
        Input::Stop { reason } => turn.stop(reason),
        Input::Halt { reason } => turn.halt(reason),
        Input::Ask(request) => turn.ask(request),
        Input::Tick => {}
        Input::Skip { reason } => turn.drop_waiting_steps(StepState::Skipped, &reason),
        Input::Claimed { step } => turn.claim(step),
        Input::Ended { step, tries, outcome } => turn.end_step(step, tries, outcome),
    }
    turn.settle();
    turn.entries
}

/// One call of `advance`, collecting the events that it records.
struct Turn<'a, K> {
    run: &'a mut Run<K>,
    now: Timestamp,
    entries: Vec<Entry>,
}

impl<K: Kind> Turn<'_, K> {
    fn record(&mut self, event: Event) {
        let entry = Entry { seq: self.run.last_seq + 1, at: self.now, event };
        self.run.apply(&entry);
        self.entries.push(entry);
    }

    fn carry_out(&mut self, decisions: Vec<Decision>) {
        for decision in decisions {
            self.record(match decision {
                Decision::Queue(task) => Event::StepQueued { step: StepId(self.run.steps.len() as u32 + 1), task },
                Decision::Record(event) => event,
            });
        }
    }

    fn mind_the_clock(&mut self) {
        let by = self.run.seen_at.since(self.now);
        if by > CLOCKS_DIFFER_BY && self.run.work.follows_the_clock() {
            self.record(Event::ClockSetBack { by: Span(by) });
        }
    }

    fn start(&mut self) {
        if self.run.has_work_left() {
            self.mind_the_clock();
            self.record(Event::RunStarted);
        }
    }

    fn stop(&mut self, reason: String) {
        if self.run.state.is_open() && self.run.stopping.is_none() {
            self.record(Event::StopRequested { reason });
        }
    }

    fn halt(&mut self, reason: String) {
        if self.run.state.is_open() {
            self.record(Event::RunEnded(Ending { state: RunState::Failed, reason, resumable: true }));
        }
    }

    fn ask(&mut self, request: Request) {
        let is_resume = matches!(request, Request::Limits { .. });
        self.mind_the_clock();
        self.record(Event::Asked { request });
        if is_resume || !self.run.state.is_open() {
            self.record(Event::RunStarted);
        }
    }

    fn claim(&mut self, id: StepId) {
        if self.run.accepts_claims() && self.run.step(id).is_some_and(|step| step.state == StepState::Queued) {
            self.record(Event::StepStarted { step: id });
        }
    }

    fn end_step(&mut self, id: StepId, tries: u32, outcome: Outcome) {
        let is_current = |step: &&Step| step.state == StepState::Running && step.tries == tries;
        let Some(step) = self.run.step(id).filter(is_current) else { return };
        let delay = match outcome {
            Outcome::Withdrawn => Some(Duration::ZERO),
            _ => self.run.work.retry(step, &outcome, self.luck()),
        };
        if let Some(delay) = delay {
            let not_before = (!delay.is_zero()).then(|| self.now.plus(delay));
            return self.record(Event::StepRequeued { step: id, outcome, not_before });
        }
        let task = step.task.clone();
        self.record(Event::StepEnded { step: id, outcome: outcome.clone() });
        self.carry_out(self.run.work.react(&task, &outcome));
    }

    /// Differs between runs that fail at the same moment, with no source of randomness.
    fn luck(&self) -> f64 {
        use std::hash::{DefaultHasher, Hash, Hasher};
        let mut hasher = DefaultHasher::new();
        (&self.run.id, self.now.0).hash(&mut hasher);
        f64::from(hasher.finish() as u32) / f64::from(u32::MAX)
    }

    fn drop_waiting_steps(&mut self, state: StepState, reason: &str) {
        let waiting = self.run.steps().filter(|(_, step)| step.state == StepState::Queued);
        for step in waiting.map(|(id, _)| id).collect::<Vec<_>>() {
            self.record(Event::StepEnded { step, outcome: Outcome::Dropped { state, reason: reason.to_owned() } });
        }
    }

    /// With no step in flight, a run must stop, end or queue more.
    fn settle(&mut self) {
        if let Some(reason) = self.run.stopping.clone().filter(|_| !K::KEEPS_WAITING_STEPS) {
            self.drop_waiting_steps(StepState::Cancelled, &reason);
        }
        while let Some(due) =
            self.run.accepts_claims().then(|| self.run.work.due(self.now)).filter(|due| !due.is_empty())
        {
            self.carry_out(due);
        }
        while self.run.state.is_open() && self.run.running == 0 {
            let is_idle = self.run.state == RunState::Running && self.run.queued == 0;
            let state = if self.run.is_halting { RunState::Failed } else { RunState::Stopped };
            let stopped = |reason| Ending { state, reason, resumable: true };
            match is_idle.then(|| self.run.work.ending()).flatten().or(self.run.stopping.clone().map(stopped)) {
                Some(ending) => self.record(Event::RunEnded(ending)),
                None if is_idle => self.carry_out(self.run.work.next()),
                None => break,
            }
        }
    }
}
