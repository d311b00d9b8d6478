//! Starting, stopping and resuming swarms.

use std::sync::Arc;

use covey_actors::sandbox::{Pool, PoolKind};
use covey_git::{Location, Project};
use covey_pipelines::ids::ProjectId;
use covey_pipelines::run::{Input, RunState};
use covey_pipelines::swarm::report::SwarmReport;
use covey_pipelines::swarm::tasks::Ran;
use covey_pipelines::swarm::{Swarm, SwarmRun};
use covey_process::files;

use super::planning::Planned;
use crate::desk::Transaction;
use crate::engine::swarm_context;
use crate::service::Service;
use crate::service::hosting::{Detached, Hosted, new_run_id};
use crate::settings::{Settings, SwarmOptions};
use crate::{Error, Notify, Result, StopSignal};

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

fn project_id(run: &SwarmRun) -> ProjectId {
    Location { checkout: run.work.plan.checkout.clone(), repository: run.work.plan.repository.clone() }.project()
}

/// Stores a new swarm.
fn insert(store: &Transaction, run: SwarmRun) -> Result<SwarmRun> {
    Ok(store.insert_run(&run, &run.work.plan, &project_id(&run), None).map(|()| run)?)
}

fn pin(project: &Project, run: &SwarmRun) -> Result<()> {
    Ok(project.pin(&run.id, &run.work.plan.origin, &run.work.plan.base)?)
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
        self.hide_home_from(&plan.checkout)?;
        if plan.base != plan.origin {
            project.keep(&run.id, "base", &plan.base)?;
        }
        Ok((run, project))
    }

    pub fn start(&self, flags: &SwarmOptions, notify: Notify) -> Result<Hosted<Swarm>> {
        self.start_with(flags, &self.swarm_settings(flags)?, notify)
    }

    pub(crate) fn start_with(
        &self,
        flags: &SwarmOptions,
        settings: &Settings,
        notify: Notify,
    ) -> Result<Hosted<Swarm>> {
        let (run, project) = self.prepare(flags, settings)?;
        self.host_swarm(settings, project, notify, |store| insert(store, run))
    }

    pub fn start_detached(&self, flags: &SwarmOptions) -> Result<Detached<Swarm>> {
        let settings = self.swarm_settings(flags)?;
        let (run, project) = self.prepare(flags, &settings)?;
        self.detach(&settings, |store| pin(&project, &run).and_then(|()| insert(store, run)))
    }

    /// Takes over a stopped, interrupted or halted run. One that is finished is left as it is.
    pub fn resume(&self, run: Option<&str>, notify: Notify) -> Result<Hosted<Swarm>> {
        let (run, settings) = self.resumable(run)?;
        self.host_swarm(&settings, self.project_of(&run)?, notify, |store| self.unattended(store, &run.id))
    }

    pub fn resume_detached(&self, run: Option<&str>) -> Result<Detached<Swarm>> {
        let (run, settings) = self.resumable(run)?;
        pin(&self.project_of(&run)?, &run)?;
        self.detach(&settings, |store| {
            let mut run = self.unattended(store, &run.id)?;
            store.advance(&mut run, crate::now(), [Input::Start])?;
            Ok(run)
        })
    }

    fn resumable(&self, run: Option<&str>) -> Result<(SwarmRun, Settings)> {
        let (run, settings): (SwarmRun, _) = (self.load(run)?, self.settings()?);
        if run.has_work_left() {
            let profiles = settings.profiles();
            run.work.plan.runners.iter().try_for_each(|runner| self.require_profile(runner, &profiles))?;
            self.require_secrets(&run.id, &run.work.plan.secrets)?;
        }
        Ok((run, settings))
    }

    fn host_swarm(
        &self,
        settings: &Settings,
        project: Project,
        notify: Notify,
        find: impl FnOnce(&Transaction) -> Result<SwarmRun>,
    ) -> Result<Hosted<Swarm>> {
        let hosted = self.host(settings, 0, Input::Start, notify, find)?;
        // After the run is stored, so that no pin is left that `gc` does not know of.
        pin(&project, &hosted.run)?;
        let context = swarm_context(&self.home, &hosted.run, project, self.env.clone(), settings);
        Ok(hosted.equip(context))
    }

    /// Runs a swarm to its end, or until it is stopped.
    pub fn finish(&self, hosted: Hosted<Swarm>) -> Result<Finished> {
        let (run, signal) = hosted.drive()?;
        let limits = self.settings().unwrap_or_default().pool_limits();
        for pool in self.pools(&project_id(&run)) {
            // Housekeeping must not hide the result. What fails here, `gc` reports.
            for slot in pool.surplus(limits).unwrap_or_default() {
                let _ = slot.remove_if_idle();
            }
        }
        match run.work.preflight.as_ref().and_then(|report| report.obstacle()) {
            Some(ran) if run.state == RunState::Failed => Err(cannot_check(ran)),
            _ => Ok(Finished { report: SwarmReport::of(&run), signal }),
        }
    }

    /// Cancels a run's steps, and returns once their work is captured.
    pub fn stop(&self, run: Option<&str>, cleanup: bool, notify: Notify) -> Result<Stopped> {
        let run: SwarmRun = self.load(run)?;
        let was_over = !run.state.is_open();
        let (run, mut sandboxes_removed) = (self.stop_run(run, "stopped by `covey swarm stop`", notify)?, 0);
        for pool in self.pools(&project_id(&run)).iter().filter(|_| cleanup) {
            for slot in
                pool.slots()?.iter().filter(|slot| slot.last_holder().is_some_and(|holder| holder.run == run.id))
            {
                sandboxes_removed += usize::from(slot.remove_if_idle()?);
            }
        }
        Ok(Stopped { report: SwarmReport::of(&run), was_over, sandboxes_removed })
    }

    pub(in crate::service) fn pools(&self, project: &ProjectId) -> [Pool; 2] {
        [PoolKind::Agents, PoolKind::Checkers].map(|kind| Pool { project: self.home.project(project), kind })
    }
}

fn cannot_check(ran: &Ran) -> Error {
    let output = if ran.output.trim().is_empty() { String::new() } else { format!(":\n{}", ran.output.trim_end()) };
    let hint = "correct the --setup or --validate command. A sandbox has none of your ignored files, so a .venv or \
                node_modules must be made by --setup. --no-preflight skips this trial";
    Error::bad_input(format!("no agent was started, because on the base {ran}{output}"), hint)
}
