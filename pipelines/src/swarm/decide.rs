//! A swarm's decisions: what an outcome means, and what to do when no step is left.

use super::bisect::{self, Finding};
use super::plan::Reducer;
use super::tasks::{AttemptResult, AttemptTask, CheckTask, LandTask, Merge, MergeResult, Pick, StackTask, Subject};
use super::{Attempt, Swarm, Verdict, Wave, policy};
use crate::event::Event;
use crate::ids::ChildId;
use crate::run::{Decision, Ending, RunState};
use crate::step::{Exit, Outcome, Task};
use crate::text::{count, headline, list};

fn judge(child: ChildId, verdict: Verdict, reason: impl Into<String>) -> Decision {
    Decision::Record(Event::Judged { child, verdict, reason: reason.into() })
}

/// Ends the run on something that the user can put right before they resume it.
fn halt(reason: String) -> Decision {
    Decision::Record(Event::RunEnded(Ending { state: RunState::Failed, reason, resumable: true }))
}

impl Swarm {
    pub(super) fn after_step(&self, task: &Task, outcome: &Outcome) -> Vec<Decision> {
        let decision = match (task, outcome) {
            (Task::Attempt(task), Outcome::Attempted(result)) => self.screen(task.child, result),
            (Task::Attempt(AttemptTask { child, .. }), Outcome::Fault(why))
            | (Task::Check(CheckTask { subject: Subject::Attempt(child), .. }), Outcome::Fault(why)) => {
                Some(judge(*child, Verdict::Failed, why))
            }
            (_, Outcome::Fault(why)) => Some(halt(why.clone())),
            (Task::Check(task), Outcome::Checked(report)) => match task.subject {
                Subject::Base => report.obstacle().map(|ran| halt(format!("on the base, {ran}"))),
                Subject::Attempt(child) => {
                    report.failure().map(|ran| judge(child, Verdict::FailedChecks, ran.to_string()))
                }
                Subject::Stack { .. } => None,
            },
            (Task::Land(_), Outcome::Landed) => return self.waves.last().map_or(Vec::new(), |wave| self.close(wave)),
            _ => None,
        };
        decision.into_iter().collect()
    }

    /// Rejects an attempt that needs no check to be rejected, and sends the others to be checked.
    fn screen(&self, child: ChildId, result: &AttemptResult) -> Option<Decision> {
        let reject = |verdict, reason: String| Some(judge(child, verdict, reason));
        match (result.exit, &result.mishap, &result.receipt.error) {
            (_, Some(mishap), _) => return reject(Verdict::Failed, mishap.clone()),
            (Exit::Cancelled, ..) => return reject(Verdict::Cancelled, "the run was stopped".into()),
            (Exit::TimedOut, ..) => {
                return reject(Verdict::TimedOut, format!("the agent was still working after {}", self.plan.timeout));
            }
            (_, _, Some(error)) => {
                return reject(Verdict::Failed, format!("the agent reported: {}", headline(&error.message, 200)));
            }
            (Exit::SUCCESS, ..) => {}
            (exit, ..) => {
                let words = result.last_words.as_ref().map_or(String::new(), |words| format!(": {words}"));
                return reject(Verdict::Failed, format!("the agent {exit}{words}"));
            }
        }
        let Some(patch) = &result.patch else {
            let reason = policy::submodule_note(result).unwrap_or_else(|| match &result.ignored[..] {
                [] => "the agent changed no file".into(),
                files => format!("the agent wrote only files that git ignores, such as {}", list(files)),
            });
            return reject(Verdict::NoChange, reason);
        };
        if let Some(reason) = policy::trespass(&self.plan, patch) {
            return reject(Verdict::Protected, reason);
        }
        let check = CheckTask { commit: patch.commit.clone(), subject: Subject::Attempt(child) };
        (!self.plan.validate.is_empty()).then_some(Decision::Queue(Task::Check(check)))
    }

    /// A new attempt for each cancelled one, on top of the files that it left.
    pub(super) fn continue_cancelled(&self) -> Vec<Decision> {
        let Some(wave) = self.waves.last().filter(|wave| !wave.ended) else { return Vec::new() };
        let cancelled = wave.attempts.iter().filter(|it| it.verdict() == Some(Verdict::Cancelled) && !it.continued);
        let continue_as = |(earlier, number): (&Attempt, u32)| {
            Decision::Queue(Task::Attempt(AttemptTask {
                child: ChildId { wave: wave.number, number },
                index: earlier.task.index,
                base: wave.base.clone(),
                continues: Some(earlier.id()),
                from: earlier.patch().map(|patch| patch.commit.clone()),
            }))
        };
        cancelled.zip(wave.attempts.len() as u32 + 1..).map(continue_as).collect()
    }

    pub(super) fn next_move(&self) -> Vec<Decision> {
        if self.plan.preflight && self.preflight.is_none() {
            let check = CheckTask { commit: self.plan.base.clone(), subject: Subject::Base };
            return vec![Decision::Queue(Task::Check(check))];
        }
        match self.waves.last() {
            Some(wave) if !wave.ended => vec![self.integrate(wave)],
            _ => self.start_wave(),
        }
    }

    fn start_wave(&self) -> Vec<Decision> {
        let wave = self.waves.len() as u32 + 1;
        let attempts = (1..=self.plan.runs).map(|index| {
            let (child, base) = (ChildId { wave, number: index }, self.head.clone());
            Decision::Queue(Task::Attempt(AttemptTask { child, index, base, continues: None, from: None }))
        });
        [Decision::Record(Event::WaveStarted { wave, base: self.head.clone() })].into_iter().chain(attempts).collect()
    }

    /// How the run ends, if its last wave is over and no other should follow.
    pub(super) fn after_last_wave(&self) -> Option<Ending> {
        let last = self.waves.last().filter(|wave| wave.ended)?;
        let empty = self.waves.iter().rev().take_while(|wave| wave.accepted() == 0).count();
        let reason = if empty >= self.plan.patience as usize {
            match empty {
                1 if last.number > 1 => format!("it ended when wave {} accepted nothing more", last.number),
                1 => "the wave accepted nothing".to_owned(),
                _ => format!("{} in a row accepted nothing", count(empty, "wave")),
            }
        } else if !self.plan.is_continuous() {
            "the wave finished".to_owned()
        } else if last.number >= self.plan.max_waves {
            format!("reached the limit of {}", count(self.waves.len(), "wave"))
        } else {
            return None;
        };
        let state = if empty < self.waves.len() { RunState::Succeeded } else { RunState::Failed };
        Some(Ending { state, reason, resumable: false })
    }

    /// The next move towards landing a wave whose attempts are all screened and checked.
    fn integrate(&self, wave: &Wave) -> Decision {
        if wave.stack.is_none() {
            let picks = self.picks(wave);
            return match picks.is_empty() {
                true => Decision::Record(Event::WaveEnded { wave: wave.number }),
                false => Decision::Queue(Task::Stack(StackTask { base: wave.base.clone(), picks })),
            };
        }
        let layers = wave.layers();
        let failure = |layer: usize| wave.checked.get(layers[layer].tree).map(|report| report.failure());
        let passes = |layer| failure(layer).map(|ran| ran.is_none()).or(self.plan.validate.is_empty().then_some(true));
        match bisect::examine(&(0..layers.len()).map(passes).collect::<Vec<_>>()) {
            Finding::Sound => {
                let from = (self.head != self.plan.base).then(|| self.head.clone());
                let top = layers.last().expect("the first pick always merges");
                Decision::Queue(Task::Land(LandTask { from, to: top.commit.clone() }))
            }
            Finding::Probe(layer) => {
                let subject = Subject::Stack { wave: wave.number };
                Decision::Queue(Task::Check(CheckTask { commit: layers[layer].commit.clone(), subject }))
            }
            Finding::Culprit(layer) => {
                let (child, ran) = (layers[layer].child, failure(layer).flatten().expect("a culprit has failed"));
                let below: Vec<String> = layers[..layer].iter().map(|layer| layer.child.to_string()).collect();
                match below.is_empty() {
                    true => judge(child, Verdict::FailedChecks, format!("in a clean sandbox, {ran}")),
                    false => {
                        let reason = format!("passes alone, but on top of {}, {ran}", list(&below));
                        judge(child, Verdict::BrokeIntegration, reason)
                    }
                }
            }
        }
    }

    fn picks(&self, wave: &Wave) -> Vec<Pick> {
        let undecided = wave.attempts.iter().filter(|attempt| attempt.judgement.is_none());
        let mut ranked: Vec<_> = undecided.filter_map(|attempt| Some((attempt.id(), attempt.patch()?))).collect();
        ranked.sort_by_cached_key(|(child, patch)| policy::rank(&self.plan, *child, patch));
        if self.plan.reducer == Reducer::Best {
            ranked.truncate(1);
        }
        let picks = ranked.into_iter();
        picks.map(|(child, patch)| Pick { child, commit: patch.commit.clone(), tree: patch.tree.clone() }).collect()
    }

    /// Verdicts for a wave whose stack has landed. They wait until now because a patch that
    /// conflicts with a rejected one deserves another go, and `accepted` must mean landed.
    fn close(&self, wave: &Wave) -> Vec<Decision> {
        let stack = wave.stack.as_deref().unwrap_or_default();
        let stacked = stack.iter().map(|Merge { child, result }| match result {
            MergeResult::Merged { commit, .. } => {
                judge(*child, Verdict::Accepted, format!("landed as {}", commit.short()))
            }
            MergeResult::Conflict { files } => {
                judge(*child, Verdict::Conflict, format!("conflicts with a higher-ranked patch in {}", list(files)))
            }
            MergeResult::Duplicate { of: Some(twin) } => {
                judge(*child, Verdict::Duplicate, format!("the same patch as {twin}"))
            }
            MergeResult::Duplicate { of: None } => {
                judge(*child, Verdict::Duplicate, "higher-ranked patches already make this change")
            }
        });
        let left_out = |it: &&Attempt| it.judgement.is_none() && stack.iter().all(|merge| merge.child != it.id());
        let outranked = wave.attempts.iter().filter(left_out).map(|attempt| {
            judge(
                attempt.id(),
                Verdict::Outranked,
                format!("only the best patch lands, and that was {}", stack[0].child),
            )
        });
        stacked.chain(outranked).chain([Decision::Record(Event::WaveEnded { wave: wave.number })]).collect()
    }
}
