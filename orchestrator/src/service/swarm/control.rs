//! Starting, stopping and resuming swarms.

use std::sync::Arc;

use covey_actors::sandbox::{Pool, PoolKind};
use covey_git::Project;
use covey_pipelines::ids::{ProjectId, RunId};
use covey_pipelines::run::{Input, RunState};
use covey_pipelines::swarm::SwarmRun;
use covey_pipelines::swarm::report::SwarmReport;
use covey_pipelines::swarm::tasks::Ran;
use covey_process::files;
use covey_queue::WorkerKind;

use super::planning::Planned;
use super::{load, no_such_run};
use crate::desk::Transaction;
use crate::engine::{Duty, Host, Lifetime, swarm_context};
use crate::service::{Pace, Service};
use crate::settings::{Settings, SwarmOptions};
use crate::{Error, Notify, Result, StopSignal};

/// A swarm that this process has taken, and that goes on when it is driven.
pub struct Hosted {
    service: Service,
    settings: Settings,
    host: Host,
    project: ProjectId,
    /// As it was when taken.
    pub run: SwarmRun,
    /// How many events are from before this process took it.
    pub earlier_events: u32,
}

/// A swarm that is left to the workers.
pub struct Detached {
    pub run: SwarmRun,
    /// Why it is not going to start, if it is not.
    pub waiting_on: Option<String>,
}

pub struct Finished {
    pub report: SwarmReport,
    pub signal: Option<StopSignal>,
}

pub struct Stopped {
    pub report: SwarmReport,
    /// Whether it had ended before it was asked to.
    pub was_over: bool,
    pub sandboxes_removed: usize,
}

/// Eight characters that are hard to mistake for one another, and never read as a number.
fn new_run_id() -> RunId {
    const LETTERS: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
    let pick = |position| LETTERS[fastrand::usize(..if position == 0 { 23 } else { LETTERS.len() })] as char;
    RunId::new((0..8).map(pick).collect::<String>())
}

impl Service {
    fn swarm_settings(&self, flags: &SwarmOptions) -> Result<Settings> {
        Settings::load(&self.home, Some(&self.location()?.checkout), &self.env, flags)
    }

    /// Plans a swarm and writes its files. It exists once it is in the store.
    fn prepare(&self, flags: &SwarmOptions, settings: &Settings) -> Result<(SwarmRun, Project)> {
        let Planned { plan, spec, project } = self.plan(flags, settings)?;
        let run = SwarmRun::new(new_run_id(), crate::now(), Arc::new(plan));
        let (files, plan) = (self.home.run(&run.id), &run.work.plan);
        files::create_dir(files.root())?;
        files::write_durably(&files.spec(), spec)?;
        let ignore_all = self.home.root().join(".gitignore");
        if self.home.root().starts_with(&plan.checkout) && !ignore_all.exists() {
            files::write(&ignore_all, "*\n")?;
        }
        if plan.base != plan.origin {
            project.keep(&run.id, "base", &plan.base)?;
        }
        Ok((run, project))
    }

    pub fn start(&self, flags: &SwarmOptions, notify: Notify) -> Result<Hosted> {
        self.start_with(flags, self.swarm_settings(flags)?, notify)
    }

    pub(crate) fn start_with(&self, flags: &SwarmOptions, settings: Settings, notify: Notify) -> Result<Hosted> {
        let (run, project) = self.prepare(flags, &settings)?;
        let id = project.location.project();
        self.host(settings, project, Input::Start, notify, |store| {
            Ok(store.insert_swarm(&run, &id).map(|()| run.clone())?)
        })
    }

    pub fn start_detached(&self, flags: &SwarmOptions) -> Result<Detached> {
        let settings = self.swarm_settings(flags)?;
        let (run, project) = self.prepare(flags, &settings)?;
        let id = project.location.project();
        self.detach(&settings, &project, |store| Ok(store.insert_swarm(&run, &id).map(|()| run.clone())?))
    }

    /// Takes over a stopped, interrupted or halted run. One that is finished is left as it is.
    pub fn resume(&self, run: Option<&str>, notify: Notify) -> Result<Hosted> {
        let (run, settings) = self.resumable(run)?;
        self.take_over(&run, settings, Input::Start, notify)
    }

    pub fn resume_detached(&self, run: Option<&str>) -> Result<Detached> {
        let (run, settings) = self.resumable(run)?;
        self.detach(&settings, &self.project_of(&run)?, |store| {
            let mut run = self.unattended(store, &run.id)?;
            store.advance(&mut run, crate::now(), [Input::Start])?;
            Ok(run)
        })
    }

    fn resumable(&self, run: Option<&str>) -> Result<(SwarmRun, Settings)> {
        let (run, settings) = (self.load(run)?, self.settings()?);
        if run.has_work_left() {
            let profiles = settings.profiles();
            run.work.plan.runners.iter().try_for_each(|runner| self.require_profile(runner, &profiles))?;
        }
        Ok((run, settings))
    }

    /// A swarm that nobody is running.
    fn unattended(&self, store: &Transaction, id: &RunId) -> Result<SwarmRun> {
        if store.swarm(id)?.is_some_and(|row| row.summary.state.is_open() && self.has_live_owner(&row)) {
            let hint =
                format!("follow it with `covey swarm status {id} --watch`, or end it with `covey swarm stop {id}`");
            return Err(Error::bad_input(format!("run {id} is still running"), hint));
        }
        store.load(id)?.ok_or_else(|| no_such_run(id.as_str()))
    }

    pub(in crate::service) fn take_over(
        &self,
        run: &SwarmRun,
        settings: Settings,
        first: Input,
        notify: Notify,
    ) -> Result<Hosted> {
        self.host(settings, self.project_of(run)?, first, notify, |store| self.unattended(store, &run.id))
    }

    /// Makes the swarm that `find` gives this process's, and tells it `first`.
    fn host(
        &self,
        settings: Settings,
        project: Project,
        first: Input,
        notify: Notify,
        find: impl FnOnce(&Transaction) -> Result<SwarmRun>,
    ) -> Result<Hosted> {
        let duty = Duty { kind: WorkerKind::Swarm, slots: 0, queues: Vec::new(), lifetime: Lifetime::OfItsSwarm };
        let host = Host::open(&self.home, &self.env, &settings, duty, notify)?;
        let (run, earlier_events) = host.enrol(|store| {
            let mut run = find(store)?;
            let earlier_events = run.last_seq();
            store.hand_over(&run.id, host.id())?;
            store.set_environment(&run.id, None)?;
            store.advance(&mut run, crate::now(), [first])?;
            Ok((run, earlier_events))
        })?;
        // After the run is stored, so that no pin is ever left that `gc` does not know of.
        project.pin(&run.id, &run.work.plan.origin, &run.work.plan.base)?;
        let id = project.location.project();
        host.equip(swarm_context(&self.home, &run, project, self.env.clone(), &settings));
        Ok(Hosted { service: self.clone(), settings, host, project: id, run, earlier_events })
    }

    /// Leaves the swarm that `find` gives to the workers, with the caller's environment.
    fn detach(
        &self,
        settings: &Settings,
        project: &Project,
        find: impl FnOnce(&Transaction) -> Result<SwarmRun>,
    ) -> Result<Detached> {
        let mut desk = self.desk()?;
        let run = desk.announce(|store| {
            let run = find(store)?;
            if run.state.is_open() {
                project.pin(&run.id, &run.work.plan.origin, &run.work.plan.base)?;
                store.disown(&run.id)?;
                store.set_environment(&run.id, Some(&store.save_environment(&self.env)?))?;
            }
            Ok(run)
        })?;
        let waiting_on = if run.state.is_open() { self.see_to_a_worker(&mut desk, settings, &[None])? } else { None };
        Ok(Detached { run, waiting_on })
    }

    /// Cancels a run's steps, and returns once their work is captured.
    pub fn stop(&self, run: Option<&str>, cleanup: bool, notify: Notify) -> Result<Stopped> {
        let mut reader = self.reader()?;
        let row = self.find(&mut reader, run)?;
        let (id, was_over) = (&row.summary.id, !row.summary.state.is_open());
        let stop = || Input::Stop { reason: "stopped by `covey swarm stop`".into() };
        let (mut run, mut pace) = (load(&mut reader, id)?, Pace::default());
        if !was_over {
            self.desk()?.announce(|store| Ok(store.advance(&mut run, crate::now(), [stop()])?))?;
        }
        while reader
            .read(|store| store.swarm(id))?
            .is_some_and(|row| row.summary.state.is_open() && self.has_live_owner(&row))
        {
            pace.pause();
        }
        let run = load(&mut reader, id)?;
        let report = match run.state.is_open() {
            true => self.take_over(&run, self.settings()?, stop(), notify)?.settle()?.report,
            false => SwarmReport::of(&run),
        };
        let mut sandboxes_removed = 0;
        for pool in self.pools(&row.project).iter().filter(|_| cleanup) {
            for slot in pool.slots()?.iter().filter(|slot| slot.last_holder().is_some_and(|holder| holder.run == *id)) {
                sandboxes_removed += usize::from(slot.remove_if_idle()?);
            }
        }
        Ok(Stopped { report, was_over, sandboxes_removed })
    }

    pub(in crate::service) fn pools(&self, project: &ProjectId) -> [Pool; 2] {
        [PoolKind::Agents, PoolKind::Checkers].map(|kind| Pool { project: self.home.project(project), kind })
    }
}

impl Hosted {
    /// Runs the swarm to its end, or until it is stopped.
    pub fn drive(self) -> Result<Finished> {
        let (run, signal) = self.drive_to_end()?;
        match run.work.preflight.as_ref().and_then(|report| report.obstacle()) {
            Some(ran) if run.state == RunState::Failed => Err(cannot_check(ran)),
            _ => Ok(Finished { report: SwarmReport::of(&run), signal }),
        }
    }

    /// For a run that was taken only to be stopped.
    pub(in crate::service) fn settle(self) -> Result<Finished> {
        self.drive_to_end().map(|(run, signal)| Finished { report: SwarmReport::of(&run), signal })
    }

    fn drive_to_end(mut self) -> Result<(SwarmRun, Option<StopSignal>)> {
        let (signal, id) = (self.host.drive()?, &self.run.id);
        let run = self.host.read(|store| store.load(id)?.ok_or_else(|| no_such_run(id.as_str())))?;
        for pool in self.service.pools(&self.project) {
            // Housekeeping must not hide the result. What fails here, `gc` reports.
            for slot in pool.surplus(self.settings.pool_limits()).unwrap_or_default() {
                let _ = slot.remove_if_idle();
            }
        }
        Ok((run, signal))
    }
}

fn cannot_check(ran: &Ran) -> Error {
    let output = if ran.output.trim().is_empty() { String::new() } else { format!(":\n{}", ran.output.trim_end()) };
    let hint = "correct the --setup or --validate command. A sandbox has none of your ignored files, so a .venv or \
                node_modules must be made by --setup. --no-preflight skips this trial";
    Error::bad_input(format!("no agent was started, because on the base {ran}{output}"), hint)
}
