//! How each event changes a swarm. Nothing is decided here.

use super::errand::Request;
use super::fitness::{MeasureTask, Measurement, Purpose};
use super::tasks::{AttemptResult, AttemptTask, Subject};
use super::{Attempt, Swarm, Verdict, Wave};
use crate::event::{Entry, Event};
use crate::ids::{ChildId, StepId};
use crate::run::Step;
use crate::step::{Outcome, StepState, Task};
use crate::units::Timestamp;

impl Swarm {
    pub(super) fn fold(&mut self, entry: &Entry, step: Option<&Step>) {
        self.errands.fold(&entry.event, step.map(|step| &step.task), !self.plan.tasks.is_empty());
        match (&entry.event, step) {
            (Event::RunStarted, _) => {
                // The user may have installed what was missing, so a resume looks again.
                self.preflight.take_if(|report| report.obstacle().is_some());
                self.knowledge.probe.take_if(|probe| probe.failure.is_some());
                self.budget.start(entry.at);
            }
            (Event::Asked { request: Request::Limits { max_cost, deadline } }, _) => {
                self.budget.change(*max_cost, *deadline);
            }
            (Event::Asked { request: Request::Retry(retry) }, _) if retry.max_cost.is_some() => {
                self.budget.change(retry.max_cost, None);
            }
            (Event::StepQueued { step, task }, _) => self.on_queued(*step, task),
            (Event::StepStarted { .. }, Some(Step { task: Task::Attempt(task), .. })) => {
                self.attempt_mut(task.child).state = StepState::Running;
            }
            (Event::StepRequeued { outcome, not_before, .. }, Some(step)) => {
                self.on_requeued(step, outcome, entry.at, *not_before)
            }
            (Event::StepEnded { outcome, .. }, Some(step)) => self.on_ended(step, outcome, entry.at),
            (Event::WaveStarted { wave, base, task }, _) => {
                let (number, base, task) = (*wave, base.clone(), *task);
                self.waves.push(Wave {
                    number,
                    base,
                    task,
                    attempts: Vec::new(),
                    judge: None,
                    ended: false,
                    is_racing: false,
                });
                self.open.insert(number);
                task.into_iter().for_each(|task| self.backlog.begin(task, number));
            }
            (Event::Reserved { child, usd, allowance_usd }, _) => {
                self.attempt_mut(*child).spend.held = Some((*usd, *allowance_usd));
            }
            (Event::Judged { child, verdict, reason }, _) => self.on_judged(*child, *verdict, reason),
            (Event::WaveEnded { wave }, _) => {
                self.wave_mut(*wave).ended = true;
                self.open.remove(wave);
                // With a deadline and no patience, an agent that cannot work would be started without pause.
                if let Some(waves) =
                    self.failing_since().count().checked_sub(2).filter(|_| self.budget.deadline.is_some())
                {
                    let until = Some(entry.at.plus(super::throttle::doubled(1, waves as u32)));
                    self.throttles.iter_mut().for_each(|throttle| throttle.until = throttle.until.max(until));
                }
                self.backlog.end(&self.waves[*wave as usize - 1], &self.head, self.budget.is_late());
            }
            (Event::TaskGivenUp { task, reason }, _) => self.backlog.give_up(*task, reason),
            (Event::LimitReached { limit }, _) => self.budget.reached = Some(*limit),
            (Event::ClockSetBack { by }, _) => {
                self.budget.deadline = self.budget.deadline.map(|time| time.minus(*by));
                self.throttles.iter_mut().for_each(|throttle| throttle.set_back(*by));
            }
            _ => {}
        }
    }

    fn wave_mut(&mut self, number: u32) -> &mut Wave {
        &mut self.waves[number as usize - 1]
    }

    fn attempt_mut(&mut self, child: ChildId) -> &mut Attempt {
        let wave = self.wave_mut(child.wave);
        match child.number.checked_sub(1) {
            Some(position) => &mut wave.attempts[position as usize],
            None => wave.judge.as_mut().expect("a judge is queued before anything is said of it"),
        }
    }

    fn on_queued(&mut self, step: StepId, task: &Task) {
        self.train.is_busy |= super::integrate::is_of_the_train(task);
        match task {
            Task::Attempt(task) if task.child.is_judge() => {
                let (wave, attempt) = (self.wave_mut(task.child.wave), Attempt::new(task.clone(), step));
                // One that takes over from a judge that was cut short takes its place too.
                let spend = wave.judge.take().map(|earlier| earlier.spend).unwrap_or_default();
                wave.judge = Some(Attempt { spend, ..attempt });
            }
            Task::Attempt(task) => {
                task.continues.into_iter().for_each(|earlier| self.attempt_mut(earlier).continued = true);
                self.wave_mut(task.child.wave).attempts.push(Attempt::new(task.clone(), step));
                self.attempt_count += 1;
            }
            Task::Check(task) => {
                if let Subject::Attempt(child) = task.subject {
                    self.attempt_mut(child).check_step = Some(step);
                }
            }
            Task::Measure(task) if task.purpose == Purpose::Race => {
                self.wave_mut(task.entrants[0].child.wave).is_racing = true
            }
            _ => {}
        }
    }

    fn on_requeued(&mut self, step: &Step, outcome: &Outcome, at: Timestamp, not_before: Option<Timestamp>) {
        let Task::Attempt(task) = &step.task else { return };
        let attempt = self.attempt_mut(task.child);
        attempt.state = StepState::Queued;
        match outcome {
            Outcome::Attempted(result) => {
                (attempt.task.round, attempt.result) = (attempt.task.round + 1, Some(result.clone()));
                attempt.task.from =
                    result.patch.as_ref().map(|patch| patch.commit.clone()).or(attempt.task.from.take());
                self.account_for(task, step, Some(result), at);
                let until = result.refusal().and_then(|error| error.retry_at).max(not_before);
                self.throttles[self.plan.runner_position(task)].slow_down(result, step.started_at, at, until);
            }
            Outcome::Withdrawn => attempt.spend.held = None,
            // The next try adopts its agent, so the reservation stands.
            _ => {}
        }
    }

    fn account_for(&mut self, task: &AttemptTask, step: &Step, result: Option<&AttemptResult>, at: Timestamp) {
        let mut spend = std::mem::take(&mut self.attempt_mut(task.child).spend);
        self.budget.charge(&mut spend, result);
        let attempt = self.attempt_mut(task.child);
        attempt.spend = spend;
        attempt.took = Some(attempt.took.unwrap_or_default() + at.since(step.started_at.unwrap_or(at)));
    }

    fn on_ended(&mut self, step: &Step, outcome: &Outcome, at: Timestamp) {
        self.train.is_busy &= !super::integrate::is_of_the_train(&step.task);
        self.is_uninspected |=
            self.plan.is_exposed && matches!(step.task, Task::Attempt(_) | Task::Check(_) | Task::Measure(_));
        match (&step.task, outcome) {
            (Task::Attempt(task), _) => {
                self.attempt_mut(task.child).state = outcome.state();
                match outcome {
                    Outcome::Attempted(result) => {
                        self.account_for(task, step, Some(result), at);
                        self.attempt_mut(task.child).result = Some(result.clone());
                        if result.refusal().is_none() {
                            self.throttles[self.plan.runner_position(task)].speed_up(step.started_at);
                        }
                    }
                    Outcome::Fault(_) => self.account_for(task, step, None, at),
                    _ => {}
                }
            }
            (Task::Check(task), Outcome::Checked(report)) => match task.subject {
                Subject::Base => self.preflight = Some(report.clone()),
                Subject::Attempt(child) => self.attempt_mut(child).checks = Some(report.clone()),
                Subject::Stack { .. } => self.note_check(&task.commit, report),
                Subject::Export(_) => {}
            },
            (Task::Measure(task), _) => {
                if task.purpose == Purpose::Race {
                    self.wave_mut(task.entrants[0].child.wave).is_racing = false;
                }
                if let Outcome::Measured(measurement) = outcome {
                    self.on_measured(task, measurement);
                }
            }
            (Task::Stack(_), Outcome::Stacked(merges)) => self.train.stack = Some(merges.clone()),
            (Task::Land(task), Outcome::Landed) => {
                self.note_landing(&task.to);
                self.head = task.to.clone();
            }
            (Task::Inspect, _) => {
                self.is_uninspected = false;
                if let Outcome::Inspected(paths) = outcome {
                    self.checkout_changes.extend(paths.iter().cloned());
                    self.checkout_changes.sort();
                    self.checkout_changes.dedup();
                }
            }
            _ => {}
        }
    }

    fn on_measured(&mut self, task: &MeasureTask, measurement: &Measurement) {
        self.knowledge.learn(task, measurement);
        for (entrant, score) in task.entrants.iter().zip(&measurement.scores) {
            match task.purpose {
                Purpose::Race => self.attempt_mut(entrant.child).raced = Some(score.clone()),
                _ => {
                    self.note_trial(&entrant.commit, score);
                    self.attempt_mut(entrant.child).tried = Some(score.clone());
                }
            }
        }
    }

    fn on_judged(&mut self, child: ChildId, verdict: Verdict, reason: &str) {
        let broke = self.unstack(child, verdict);
        let attempt = self.attempt_mut(child);
        (attempt.judgement, attempt.broke) = (Some((verdict, reason.to_owned())), broke);
        if verdict == Verdict::Accepted {
            let (task, score) = (attempt.task.task, attempt.tried.clone());
            self.accepted_count += 1;
            task.into_iter().for_each(|task| self.backlog.land(task, child));
            self.knowledge.gains.extend(score.map(|score| (child, score)));
        }
    }
}
