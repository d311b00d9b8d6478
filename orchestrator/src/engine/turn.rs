//! One turn of the coordinator: a transaction that records what happened and claims what may start.
//!
//! A turn acts on what the store and the mode say now, not on what has changed, so a turn that is lost
//! or taken twice does no harm.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use covey_actors::executor::Orphan;
use covey_pipelines::ids::{MachineId, RunId, StepId, WorkerId};
use covey_pipelines::job::command::Builtin;
use covey_pipelines::pipeline::Pipeline;
use covey_pipelines::run::Input;
use covey_pipelines::step::Outcome;
use covey_pipelines::swarm::Swarm;
use covey_pipelines::units::Timestamp;
use covey_process::beacon;
use covey_queue::{Measurer, Opening, RunRow, RunningStep, WorkerProfile, WorkerRow};

use super::job_duty::JobBooks;
use super::owned::{Context, Owned};
use super::roster::{ClaimKey, Work};
use super::scheduler::Housekeeping;
use super::trip::Trip;
use super::{Lifetime, Mode, Shared, Tree, lock, pipeline_duty, scheduler, slots, swarm_duty};
use crate::Result;
use crate::desk::Transaction;
use crate::error::StoreTrouble;
use crate::liveness::living;

/// A turn that finds that it must be alone is taken again, so for this long afterwards they begin so.
const STAYS_ALONE: Duration = Duration::from_millis(250);
/// No machine announces the end of a plain job, so a worker that waits for the last one looks this often.
const LOOK_FOR_THE_END: Duration = Duration::from_millis(100);

/// The coordinator's memory. All of it can be read from the store again.
#[derive(Default)]
pub(super) struct Books {
    swarms: Owned<Swarm>,
    pipelines: Owned<Pipeline>,
    jobs: JobBooks,
    idle_since: Option<Instant>,
    has_swept: bool,
    last_turn_at: Option<Timestamp>,
    housekeeping: Housekeeping,
    /// When a turn last did what cannot be done alongside other machines.
    was_alone_at: Option<Instant>,
}

/// What the coordinator is to do once the turn has committed.
#[derive(Default)]
pub(super) struct Turn {
    pub is_finished: bool,
    pub wake_at: Option<Timestamp>,
    /// The other living workers.
    pub peers: HashSet<WorkerId>,
    /// Those of them that have joined the store, and this one.
    pub(super) workers: Vec<WorkerRow>,
    /// The living processes that hold the quiet lock or wait for it.
    pub(super) measurers: Vec<Measurer>,
    pub(super) new_claims: Vec<NewClaim>,
    /// Whether it could start more, so wants to hear when another worker's step ends.
    pub(super) wants_news: bool,
    /// Whether it has ended or added anything, which may let another worker start more.
    pub(super) has_news: bool,
    /// How many of its jobs are waiting for another, which runs in their slots.
    pub(super) slots_lent: u32,
    pub(super) jobs_ended: u64,
}

pub(super) struct NewClaim {
    pub key: ClaimKey,
    pub work: Work,
    pub is_urgent: bool,
}

/// What every part of a turn works with.
pub(super) struct Scene<'a> {
    pub shared: &'a Shared,
    pub store: &'a Transaction<'a>,
    pub now: Timestamp,
    pub mode: Mode,
}

impl Turn {
    pub fn wake_by(&mut self, time: Option<Timestamp>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }
}

impl Scene<'_> {
    pub fn is_mine(&self, step: &RunningStep) -> bool {
        step.worker == self.shared.worker
    }

    pub fn takes_jobs(&self) -> bool {
        self.shared.duty.kind.takes_jobs()
    }

    /// Whether it takes on work that belongs to no queue: detached swarms, submitted pipelines and housekeeping.
    pub fn takes_anything(&self) -> bool {
        self.takes_jobs() && self.shared.duty.queues.is_empty() && self.mode == Mode::Working
    }

    pub fn stop(&self) -> Option<Input> {
        let Mode::Cancelling(signal) = self.mode else { return None };
        Some(Input::Stop { reason: signal.as_a_reason() })
    }
}

impl Books {
    /// `outcomes` are for the caller to clear, once this has succeeded.
    pub fn take_turn(&mut self, tree: &Tree, outcomes: &mut Vec<(ClaimKey, Outcome)>) -> Result<Turn> {
        let is_entangled = self.was_alone_at.is_some_and(|at| at.elapsed() < STAYS_ALONE)
            || !self.swarms.runs.is_empty()
            || !self.pipelines.runs.is_empty()
            || *lock(&tree.shared.mode) != Mode::Working;
        let alongside = tree.shared.tenure.as_ref().filter(|_| !is_entangled).map(|tenure| &tenure.machine);
        match self.transact(tree, outcomes, alongside) {
            Err(error) if error.store == Some(StoreTrouble::NotAlone) => {
                *self = Self { idle_since: self.idle_since, ..Self::default() };
                self.transact(tree, outcomes, None)
            }
            other => other,
        }
    }

    fn transact(
        &mut self,
        tree: &Tree,
        outcomes: &mut Vec<(ClaimKey, Outcome)>,
        alongside: Option<&MachineId>,
    ) -> Result<Turn> {
        let shared = &*tree.shared;
        let alongside =
            alongside.map(|machine| (machine, if outcomes.is_empty() { Opening::Reads } else { Opening::Writes }));
        let (mut turn, mine, listeners, renewal) = lock(&shared.desk).write_as(alongside, |store| {
            let workers = store.workers()?;
            let own_row = workers.iter().find(|row| row.id == shared.worker);
            match own_row {
                Some(row) if row.told_to_leave => *lock(&shared.mode) = Mode::Leaving,
                Some(_) => {}
                // It was cut off for longer than its lease.
                None => store.register_worker(&shared.worker, &shared.profile)?,
            }
            let scene = Scene { shared, store, now: crate::now(), mode: *lock(&shared.mode) };
            let lookahead = {
                let mut roster = lock(&tree.roster);
                outcomes.extend(
                    roster.take_back(scene.mode != Mode::Working).into_iter().map(|key| (key, Outcome::Withdrawn)),
                );
                if outcomes.iter().any(|(_, outcome)| *outcome == Outcome::Withdrawn) { 0 } else { roster.lookahead() }
            };
            let mut turn = Turn { has_news: !outcomes.is_empty(), ..Turn::default() };
            self.record(&scene, outcomes, &mut turn)?;
            // The clock may also have been set back while no worker was there to see it.
            if self.last_turn_at.replace(scene.now).is_none_or(|last| last > scene.now) {
                scheduler::forget_the_future(&scene)?;
                self.housekeeping = Housekeeping::default();
            }
            let due_tenure = shared.tenure.as_ref().filter(|tenure| tenure.renewal_in().is_zero());
            due_tenure.map(|tenure| tenure.allow_for_an_outage(store)).transpose()?;
            if due_tenure.is_some() && scene.takes_jobs() && scene.mode == Mode::Working {
                store.retire_lapsed_machines()?;
            }

            let (running, open) = (store.running_steps()?, store.open_runs()?);
            self.count_heads(&scene, &workers, &running, &open, &mut turn)?;
            // A foreground swarm is remembered by the command that waits for it.
            if self.swarms.attend(&scene, &open, &running, &mut turn)? && scene.takes_jobs() {
                scheduler::add_chore(&scene, Builtin::Promote)?;
            }
            self.pipelines.attend(&scene, &open, &running, &mut turn)?;
            if scene.mode == Mode::Working {
                self.swarms
                    .each_mut()
                    .try_for_each(|(run, is_spread)| swarm_duty::claim(&scene, run, is_spread, &open, &mut turn))?;
            }
            if scene.takes_jobs() {
                scheduler::fire(&scene, &mut self.housekeeping, &mut turn)?;
                self.jobs.attend(&scene, &running, &mut turn)?;
            }
            let mut mine = self.take_stock(&scene, tree, &mut turn)?;
            if shared.duty.slots > 0 {
                slots::fill(&scene, &mut self.jobs, &mut self.pipelines, &open, lookahead, &mut turn)?;
            }
            for NewClaim { key, .. } in &turn.new_claims {
                mine.entry((key.run.clone(), key.step)).or_insert(Held { tries: key.tries, stopping: false });
            }
            turn.is_finished = self.is_finished(&scene, mine.is_empty(), &mut turn)?;
            let draining = scene.mode != Mode::Working;
            if turn.is_finished {
                store.remove_worker(&shared.worker)?;
            } else if own_row.is_none_or(|row| (row.wants_news, row.draining) != (turn.wants_news, draining)) {
                store.update_worker(&shared.worker, turn.wants_news, draining)?;
            }
            let mut listeners = workers;
            listeners.retain(|row| turn.has_news && row.wants_news && row.id != shared.worker);
            // What could be done alongside the others lets none of them start more.
            if store.had_to_be_alone() || draining {
                self.was_alone_at = Some(Instant::now());
                listeners.first().map(|_| store.announce()).transpose()?;
            }
            let renewal = due_tenure.map(|tenure| tenure.renew(store)).transpose()?;
            Ok((turn, mine, listeners, renewal))
        })?;

        shared.jobs_ended.fetch_add(turn.jobs_ended, Ordering::Relaxed);
        for row in listeners.iter().filter(|_| shared.tenure.is_none()) {
            beacon::ring(&shared.home.beacon(&row.id), b"");
        }
        lock(&shared.contexts)
            .retain(|id, _| self.swarms.runs.contains_key(id) || self.pipelines.runs.contains_key(id));
        lock(&tree.roster)
            .retain(|key| mine.get(&(key.run.clone(), key.step)).is_some_and(|step| step.tries == key.tries));
        shared.tenure.as_ref().zip(renewal).map(|(tenure, asked_at)| tenure.confirm(asked_at)).transpose()?;
        let mut roster = lock(&tree.roster);
        roster.set_slots(shared.duty.slots + turn.slots_lent);
        for NewClaim { key, work, is_urgent } in turn.new_claims.drain(..) {
            let trip = self.trip(shared, &key, &work);
            roster.add(key, work, trip, is_urgent);
        }
        for ((run, step), _) in mine.iter().filter(|(_, step)| step.stopping) {
            roster.get(run, *step).inspect(|claim| claim.cancel.cancel());
        }
        Ok(turn)
    }

    /// For a step that has just been claimed, if the store is shared.
    fn trip(&self, shared: &Shared, key: &ClaimKey, work: &Work) -> Option<Arc<Trip>> {
        let (home, courier) = (&shared.home, shared.courier.as_ref()?);
        if let Some(job) = key.run.job() {
            return Some(Trip::new(courier, vec![self.jobs.log(shared, job)?], Vec::new(), None));
        }
        Some(match (work, lock(&shared.contexts).get(&key.run)?) {
            (Work::Swarm { task, swarm, .. }, _) => {
                swarm_duty::trip(home, courier, swarm, &self.swarms.runs[&key.run], key.step, task)
            }
            (_, Context::Pipeline(context)) => {
                pipeline_duty::trip(home, courier, &self.pipelines.runs[&key.run], context, key.step)
            }
            (_, Context::Swarm(_)) => unreachable!("a swarm's steps are no commands"),
        })
    }

    fn record(&mut self, scene: &Scene, outcomes: &[(ClaimKey, Outcome)], turn: &mut Turn) -> Result<()> {
        let (mut by_job, mut by_run) = (HashMap::<_, Vec<Input>>::new(), HashMap::<_, Vec<Input>>::new());
        for (ClaimKey { run, step, tries }, outcome) in outcomes.iter().cloned() {
            let input = Input::Ended { step, tries, outcome };
            match run.job() {
                Some(job) => by_job.entry(job).or_default().push(input),
                None => by_run.entry(run).or_default().push(input),
            }
        }
        turn.jobs_ended += self.jobs.feed(scene, by_job)?;
        for (run, inputs) in by_run {
            let context = lock(&scene.shared.contexts).get(&run).cloned();
            match context {
                Some(Context::Swarm(_)) => self.swarms.feed(scene, &run, inputs)?,
                Some(Context::Pipeline(_)) => self.pipelines.feed(scene, &run, inputs)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Finds the other processes that live, and clears up after those that do not.
    fn count_heads(
        &mut self,
        scene: &Scene,
        workers: &[WorkerRow],
        running: &[RunningStep],
        open: &[RunRow],
        turn: &mut Turn,
    ) -> Result<()> {
        // A measurer holds back no job.
        let (home, mut measurers) =
            (&scene.shared.home, if open.is_empty() { Vec::new() } else { scene.store.measurers()? });
        measurers.retain(|measurer| home.has(&measurer.id));
        let owners = open.iter().filter_map(|row| row.owner.as_ref()).chain(running.iter().map(|step| &step.worker));
        let named = workers.iter().map(|row| &row.id).chain(measurers.iter().map(|it| &it.id)).chain(owners);
        let peers = living(home, scene.store, named.filter(|id| **id != scene.shared.worker))?;
        for measurer in measurers {
            if peers.contains(&measurer.id) {
                turn.measurers.push(measurer)
            } else {
                scene.store.remove_measurer(&measurer.id)?
            }
        }
        for dead in workers.iter().filter(|row| row.id != scene.shared.worker && !peers.contains(&row.id)) {
            scene.store.remove_worker(&dead.id)?;
            covey_process::files::remove(&scene.shared.home.beacon(&dead.id))?;
            self.has_swept = false;
        }
        if scene.takes_jobs() && !std::mem::replace(&mut self.has_swept, true) {
            scene.store.sweep_environments()?;
        }
        turn.workers =
            workers.iter().filter(|row| row.id == scene.shared.worker || peers.contains(&row.id)).cloned().collect();
        turn.peers = peers;
        Ok(())
    }

    /// The steps that are this worker's. Any that the roster has not heard of,
    /// because it was handed over or claimed in an earlier life, becomes a new claim.
    fn take_stock(&mut self, scene: &Scene, tree: &Tree, turn: &mut Turn) -> Result<HashMap<(RunId, StepId), Held>> {
        let fresh: HashSet<ClaimKey> = turn.new_claims.iter().map(|claim| claim.key.clone()).collect();
        let (mut mine, mut histories) = (HashMap::new(), HashMap::new());
        for step in scene.store.running_steps()?.into_iter().filter(|step| scene.is_mine(step)) {
            let tries = match step.run.job() {
                Some(job) => Some(self.jobs.tries(scene, job, step.step)?),
                None => self.swarms.tries(&step).or_else(|| self.pipelines.tries(&step)),
            };
            // A run that this worker could not take on keeps its steps for whoever resumes it.
            let Some(tries) = tries else { continue };
            let is_known = lock(&tree.roster).get(&step.run, step.step).is_some_and(|claim| claim.key.tries == tries);
            let key = ClaimKey { run: step.run.clone(), step: step.step, tries };
            if !is_known && !fresh.contains(&key) {
                let (home, context) = (&scene.shared.home, lock(&scene.shared.contexts).get(&step.run).cloned());
                let orphan = step.ticket.as_ref().map(|ticket| super::orphan(home, ticket, &scene.shared.boot));
                let work = match (context, orphan) {
                    (Some(Context::Swarm(swarm)), _) => {
                        swarm_duty::work(&self.swarms.runs[&step.run], swarm, &step, &mut histories)
                    }
                    (Some(Context::Pipeline(context)), Some(orphan)) => {
                        let harvest =
                            pipeline_duty::harvest(home, &self.pipelines.runs[&step.run], &context, step.step);
                        Work::Orphan(Orphan { harvest: Some(harvest), ..orphan })
                    }
                    (_, orphan) => Work::Orphan(orphan.expect("a command is claimed with a ticket")),
                };
                turn.new_claims.push(NewClaim { key, work, is_urgent: true });
            }
            let is_spread = self.swarms.is_spread(&step.run) || self.pipelines.is_spread(&step.run);
            let stopping = step.stopping || (is_spread && scene.stop().is_some());
            mine.insert((step.run, step.step), Held { tries, stopping });
        }
        Ok(mine)
    }

    fn is_finished(&mut self, scene: &Scene, holds_nothing: bool, turn: &mut Turn) -> Result<bool> {
        let owns_nothing = self.swarms.runs.is_empty() && self.pipelines.runs.is_empty();
        let WorkerProfile { queues, labels, .. } = &scene.shared.profile;
        let has_no_run = || self.swarms.is_idle(labels) && self.pipelines.is_idle(labels);
        let is_idle = || Result::<_>::Ok(holds_nothing && has_no_run() && !scene.store.has_jobs_due(queues, labels)?);
        match (scene.mode, scene.shared.duty.lifetime) {
            (Mode::Leaving, _) => Ok(true),
            (_, Lifetime::OfItsRun) => Ok(owns_nothing),
            (Mode::Draining | Mode::Cancelling(_), _) => Ok(holds_nothing),
            (Mode::Working, Lifetime::UntilTold) => Ok(false),
            (Mode::Working, Lifetime::UntilIdle) => {
                turn.wake_by((scene.store.is_shared() && holds_nothing).then(|| scene.now.plus(LOOK_FOR_THE_END)));
                is_idle()
            }
            (Mode::Working, Lifetime::OnDemand(patience)) => {
                if !is_idle()? || scene.store.has_delayed_jobs()? || scene.store.next_firing()?.is_some() {
                    self.idle_since = None;
                    return Ok(false);
                }
                let left = patience.saturating_sub(self.idle_since.get_or_insert_with(Instant::now).elapsed());
                turn.wake_by(Some(scene.now.plus(left + Duration::from_millis(1))));
                Ok(left.is_zero())
            }
        }
    }
}

struct Held {
    tries: u32,
    stopping: bool,
}
