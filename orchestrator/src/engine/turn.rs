//! One turn of the coordinator: a transaction that records what happened and claims what may start.

use std::collections::HashMap;
use std::sync::Arc;

use covey_actors::assignment::SwarmContext;
use covey_pipelines::event::Event;
use covey_pipelines::ids::{RunId, StepId, WorkerId};
use covey_pipelines::run::{Input, Run};
use covey_pipelines::step::{Lane, Task};
use covey_pipelines::swarm::prompt;
use covey_pipelines::swarm::report::AttemptReport;
use covey_pipelines::swarm::tasks::{CheckTask, Subject};
use covey_process::{beacon, files};
use covey_queue::{RunningStep, Writer};

use super::{Shared, lock};
use crate::{Error, ErrorKind, Result};

/// One try of one step.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ClaimKey {
    pub run: RunId,
    pub step: StepId,
    pub tries: u32,
}

/// A claimed step, with all that its actor needs to know of the run.
pub(super) struct Claim {
    pub key: ClaimKey,
    pub task: Task,
    pub swarm: Arc<SwarmContext>,
    pub history: Arc<str>,
    /// For the check of an attempt, that attempt's step.
    pub author: Option<StepId>,
}

pub(super) struct Assigned {
    pub claim: Arc<Claim>,
    pub cancelled: bool,
}

#[derive(Default)]
pub(super) struct Turn {
    pub assigned: Vec<Assigned>,
    /// The workers whose steps hold a limit that this one is waiting on.
    pub waiting_for: Vec<WorkerId>,
    pub all_ended: bool,
    to_ring: Vec<WorkerId>,
}

/// The coordinator's memory. All of it can be read from the store again.
#[derive(Default)]
pub(super) struct Books {
    runs: HashMap<RunId, Run>,
    claims: HashMap<ClaimKey, Arc<Claim>>,
}

impl Books {
    pub fn take_turn(&mut self, shared: &Shared, inputs: Vec<(RunId, Input)>) -> Result<Turn> {
        let swarms = lock(&shared.swarms).clone();
        let turn = lock(&shared.store).write(|store| {
            let mut turn = Turn::default();
            let frees_a_share = inputs.iter().any(|(_, input)| matches!(input, Input::Ended { .. }));
            for id in swarms.keys() {
                let inputs = inputs.iter().filter(|(run, _)| run == id).map(|(_, input)| input.clone());
                self.advance(shared, store, id, inputs)?;
            }
            for id in swarms.keys() {
                turn.waiting_for.extend(self.claim(shared, store, id)?);
            }
            store.set_blocked(&shared.worker, !turn.waiting_for.is_empty())?;
            if frees_a_share {
                let others = store.workers()?.into_iter().filter(|row| row.blocked && row.id != shared.worker);
                turn.to_ring = others.map(|row| row.id).collect();
            }
            turn.assigned = self.assigned(store.running_steps()?, shared, &swarms);
            turn.all_ended = swarms.keys().all(|id| !self.runs[id].state.is_open());
            if turn.all_ended {
                store.remove_worker(&shared.worker)?;
            }
            Result::<_>::Ok(turn)
        })?;
        turn.to_ring.iter().for_each(|worker| beacon::ring(&shared.home.beacon(worker), b""));
        Ok(turn)
    }

    fn advance(
        &mut self,
        shared: &Shared,
        store: &Writer,
        id: &RunId,
        inputs: impl Iterator<Item = Input>,
    ) -> Result<()> {
        if !self.runs.contains_key(id) {
            let run =
                store.load(id)?.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("run {id} was deleted")))?;
            self.runs.insert(id.clone(), run);
        }
        let run = self.runs.get_mut(id).expect("loaded above");
        for entry in store.advance(run, crate::now(), &shared.worker, inputs)? {
            if let Event::Judged { child, .. } = entry.event
                && let Some(attempt) = run.swarm.attempt(child)
            {
                // A courtesy to the child's scripts. The ledger is the record, so a failure changes nothing.
                let path = shared.home.run(id).attempt(child).result;
                let report = serde_json::to_vec_pretty(&AttemptReport::of(&run.swarm, attempt)).unwrap_or_default();
                let _ = files::remove(&path).and_then(|()| files::write(&path, report));
            }
        }
        Ok(())
    }

    /// Claims a swarm's waiting steps as far as their limits allow. Returns the workers in the way.
    fn claim(&mut self, shared: &Shared, store: &Writer, id: &RunId) -> Result<Vec<WorkerId>> {
        let run = &self.runs[id];
        if !run.accepts_claims() {
            return Ok(Vec::new());
        }
        let (running, mut claimed, mut in_the_way) = (store.running_steps()?, Vec::new(), Vec::new());
        for &lane in Lane::ALL {
            let (limit, is_shared) = match lane {
                Lane::Agents => (run.swarm.plan.parallel, false),
                Lane::Checks => (shared.check_slots, true),
                Lane::Merges => (1, false),
            };
            let counts = |step: &&RunningStep| match is_shared {
                true => step.worker == shared.worker || beacon::is_alive(&shared.home.beacon(&step.worker)),
                false => step.run == *id,
            };
            let holders: Vec<_> = running.iter().filter(|step| step.lane == lane).filter(counts).collect();
            let room = limit.saturating_sub(holders.len() as u32);
            let mut waiting = store.waiting_steps(id, lane, room + 1)?;
            if waiting.len() > room as usize {
                waiting.pop();
                in_the_way.extend(holders.iter().map(|step| step.worker.clone()).filter(|it| *it != shared.worker));
            }
            claimed.extend(waiting);
        }
        self.advance(shared, store, id, claimed.into_iter().map(|step| Input::Claimed { step }))?;
        Ok(in_the_way)
    }

    fn assigned(
        &mut self,
        running: Vec<RunningStep>,
        shared: &Shared,
        swarms: &HashMap<RunId, Arc<SwarmContext>>,
    ) -> Vec<Assigned> {
        let (mut known, mut assigned) = (std::mem::take(&mut self.claims), Vec::new());
        let mut histories: HashMap<&RunId, Arc<str>> = HashMap::new();
        for mine in running.iter().filter(|step| step.worker == shared.worker) {
            let run = &self.runs[&mine.run];
            let step = run.step(mine.step).expect("the queue is derived from the ledger");
            let key = ClaimKey { run: mine.run.clone(), step: mine.step, tries: step.tries };
            let claim = known.remove(&key).unwrap_or_else(|| {
                let history = histories.entry(&mine.run);
                let history = history.or_insert_with(|| prompt::history(&run.swarm).into()).clone();
                let author = match step.task {
                    Task::Check(CheckTask { subject: Subject::Attempt(child), .. }) => run.swarm.attempt(child),
                    _ => None,
                };
                let (task, swarm) = (step.task.clone(), swarms[&mine.run].clone());
                Arc::new(Claim { key: key.clone(), task, swarm, history, author: author.map(|attempt| attempt.step) })
            });
            self.claims.insert(key, claim.clone());
            assigned.push(Assigned { claim, cancelled: run.stopping.is_some() });
        }
        assigned
    }
}
