//! What swarms and pipelines share: being run in this process or left to workers, and being stopped.

mod finding;
mod follower;

use covey_pipelines::ids::RunId;
use covey_pipelines::run::{Input, Kind, Run, RunKind};
use covey_queue::{Reader, RunRow, RunningStep, Stored, WorkerKind};

pub(super) use self::finding::{load, no_such_run};
pub use self::follower::Follower;
use super::machines::unserved;
use super::{Pace, Service};
use crate::desk::{Desk, Transaction};
use crate::engine::{Context, Duty, Host, Hosting, Lifetime, Terms, losses};
use crate::settings::Settings;
use crate::travel::{Errand, is_of_another_home};
use crate::{Error, Notify, Result, StopSignal};

/// A run that this process has taken, and that goes on when it is driven.
pub struct Hosted<K> {
    host: Host,
    /// As it was when taken.
    pub run: Run<K>,
    /// How many events are from before this process took it.
    pub earlier_events: u32,
}

/// A run that is left to the workers.
pub struct Detached<K> {
    pub run: Run<K>,
    /// Why it is not going to start, if it is not.
    pub waiting_on: Option<String>,
    /// What did not travel with it.
    pub note: Option<String>,
}

/// Eight characters that are hard to mistake for one another, and never read as a number.
pub(super) fn new_run_id() -> RunId {
    const LETTERS: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
    let pick = |position| LETTERS[fastrand::usize(..if position == 0 { 23 } else { LETTERS.len() })] as char;
    RunId::new((0..8).map(pick).collect::<String>())
}

impl Service {
    /// Whether it has not ended, and its owner or the worker of one of its steps is alive.
    fn is_attended(&self, store: &Reader, row: &RunRow) -> Result<bool> {
        let is_at_work = |step: &RunningStep| step.run == row.head.id && self.is_alive(&step.worker);
        Ok(row.head.state.is_open() && (self.has_live_owner(row) || store.running_steps()?.iter().any(is_at_work)))
    }

    /// A run that nobody is running.
    pub(super) fn unattended<K: Stored>(&self, store: &Transaction, id: &RunId) -> Result<Run<K>> {
        if store.named_run(id)?.map_or(Ok(false), |row| self.is_attended(store, &row))? {
            let hint = format!("follow it with `covey {} status {id} --watch`", K::KIND);
            return Err(Error::bad_input(format!("run {id} is still running"), hint));
        }
        store.load(id)?.ok_or_else(|| no_such_run(id.as_str()))
    }

    /// For whoever takes up a run that nobody is running. The rest of it must not go without what its beginning had:
    /// its files, its secrets and the variables that it was `given`.
    pub(super) fn require_what_it_had<K: Kind>(
        &self,
        run: &Run<K>,
        secrets: &[String],
        given: &[String],
    ) -> Result<()> {
        let is_shared = self.storage()?.is_shared();
        if is_shared && is_of_another_home(&self.home, &run.id, run.work.source()) {
            let message = format!("run {} is from before `storage migrate`, and its files stayed in that home", run.id);
            return Err(Error::bad_input(message, "run this command there, or start a new run"));
        }
        self.require_secrets(&run.id, secrets)?;
        let is_there = |name: &String| self.given.contains(name) || !is_shared && self.env.has(name);
        let lacking: Vec<_> = given.iter().filter(|name| !is_there(name)).cloned().collect();
        if lacking.is_empty() {
            return Ok(());
        }
        Err(Error::bad_input(
            format!("run {} was given {}, and such values are not kept", run.id, lacking.join(", ")),
            format!("add --env {}=VALUE", lacking.join("=VALUE --env ")),
        ))
    }

    /// Makes the run that `find` gives this process's, and tells it `first`. It must then be equipped.
    pub(super) fn host<K: Hosting>(
        &self,
        settings: &Settings,
        slots: u32,
        first: Input,
        notify: Notify,
        find: impl FnOnce(&Transaction) -> Result<Run<K>>,
    ) -> Result<Hosted<K>> {
        let kind = if K::KIND == RunKind::Swarm { WorkerKind::Swarm } else { WorkerKind::Pipeline };
        let duty = Duty { kind, slots, queues: Vec::new(), labels: Vec::new(), lifetime: Lifetime::OfItsRun };
        let host = Host::open(&self.home, &self.env, settings, duty, notify)?;
        let (run, earlier_events) = host.enrol(|store| {
            let mut run = find(store)?;
            let earlier_events = run.last_seq();
            let lost = losses(&run, store.running_steps()?.iter(), &self.home.machine());
            store.advance(&mut run, crate::now(), lost)?;
            store.hand_over(&run.id, host.id())?;
            store.set_environment(&run.id, None)?;
            store.lend_to_run(self.enclosing_seat(), &run.id)?;
            store.advance(&mut run, crate::now(), [first])?;
            Ok((run, earlier_events))
        })?;
        Ok(Hosted { host, run, earlier_events })
    }

    /// Hosts a run that is in the store and that nobody is running.
    pub(super) fn take_over<K: Hosting>(
        &self,
        run: &Run<K>,
        slots: u32,
        first: Input,
        notify: Notify,
    ) -> Result<Hosted<K>> {
        let settings = self.settings()?;
        let context = K::context(&self.home, run, self.env.clone(), &settings, self.site_of(run, Errand::Working)?)?;
        Ok(self.host(&settings, slots, first, notify, |store| self.unattended(store, &run.id))?.equip(context))
    }

    /// Leaves the run that `find` gives to the workers, with the caller's environment.
    pub(super) fn detach<K: Hosting>(
        &self,
        settings: &Settings,
        find: impl FnOnce(&Transaction) -> Result<Run<K>>,
    ) -> Result<Detached<K>> {
        let mut desk = self.desk()?;
        let run = desk.announce(|store| {
            let run = find(store)?;
            if run.state.is_open() {
                store.disown(&run.id)?;
                let carried = [run.work.carried(), self.given.clone()].concat();
                store.set_environment(&run.id, Some(&store.save_environment(&self.env, &carried)?))?;
            }
            Ok(run)
        })?;
        let waiting_on = if run.state.is_open() { self.see_to_its_workers(&mut desk, settings, &run)? } else { None };
        Ok(Detached { run, waiting_on, note: None })
    }

    /// Returns why some step of a detached run is not going to start, if one is not.
    fn see_to_its_workers<K: Hosting>(
        &self,
        desk: &mut Desk,
        settings: &Settings,
        run: &Run<K>,
    ) -> Result<Option<String>> {
        let (no_worker, source) = (self.see_to_a_worker(desk, settings, &[None])?, run.work.source());
        let lacking = |desk: &mut Desk, labels| {
            Result::<_>::Ok(unserved(&desk.read(|store| self.live_workers(store))?, None, Terms::of(labels, source)))
        };
        if Terms::of(&[], source).machine.is_some() {
            self.see_to_a_worker_here(desk, settings)?;
        }
        let terms = run.work.requirements().into_iter().filter(|labels| !labels.is_empty() || source.is_some());
        let reasons = terms.filter_map(|labels| lacking(desk, labels).transpose()).collect::<Result<Vec<_>>>()?;
        Ok(if reasons.is_empty() { no_worker } else { Some(reasons.join("; ")) })
    }

    /// Cancels a run's steps, and returns the run once they have settled.
    pub(super) fn stop_run<K: Hosting>(&self, mut run: Run<K>, reason: &str, notify: Notify) -> Result<Run<K>> {
        let (stop, id) = (|| Input::Stop { reason: reason.to_owned() }, run.id.clone());
        let (mut reader, mut pace) = (self.reader()?, Pace::default());
        if run.state.is_open() {
            self.desk()?.announce(|store| Ok(store.advance(&mut run, crate::now(), [stop()])?))?;
        }
        while reader.read(|store| store.named_run(&id)?.map_or(Ok(false), |row| self.is_attended(store, &row)))? {
            pace.pause();
        }
        reader.read(|store| store.catch_up(&mut run))?;
        let run = if run.state.is_open() { self.take_over(&run, 1, stop(), notify.clone())?.drive()?.0 } else { run };
        self.deliver(&run).unwrap_or_else(|error| notify(&error.message));
        Ok(run)
    }
}

impl<K: Stored> Hosted<K> {
    pub(super) fn equip(self, context: Context) -> Self {
        self.host.equip(&self.run.id, context);
        self
    }

    /// Runs it to its end, or until it is stopped.
    pub fn drive(mut self) -> Result<(Run<K>, Option<StopSignal>)> {
        let signal = self.host.drive()?;
        self.host.read(|store| Ok(store.catch_up(&mut self.run)?))?;
        Ok((self.run, signal))
    }
}
