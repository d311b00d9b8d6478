//! Starting, stopping and resuming swarms.

use std::sync::Arc;

use covey_actors::assignment::SwarmContext;
use covey_actors::sandbox::{Pool, PoolKind};
use covey_git::Project;
use covey_pipelines::ids::{ProjectId, RunId, WorkerId};
use covey_pipelines::run::{Input, Run, RunState};
use covey_pipelines::swarm::report::SwarmReport;
use covey_pipelines::swarm::tasks::Ran;
use covey_process::{beacon, files};
use covey_queue::Store;

use super::planning::Planned;
use super::{Service, load, no_such_run};
use crate::engine::Host;
use crate::settings::{Settings, SwarmOptions};
use crate::{Error, Notify, Result, StopSignal};

/// A swarm that this process has taken, and that goes on when it is driven.
pub struct Hosted {
    service: Service,
    settings: Settings,
    host: Host,
    project: ProjectId,
    /// As it was when taken.
    pub run: Run,
    /// How many events are from before this process took it.
    pub earlier_events: u32,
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
    pub fn start(&self, flags: &SwarmOptions, notify: Notify) -> Result<Hosted> {
        let settings = Settings::load(&self.home, Some(&self.location()?.checkout), &self.env, flags)?;
        self.start_with(flags, settings, notify)
    }

    pub(crate) fn start_with(&self, flags: &SwarmOptions, settings: Settings, notify: Notify) -> Result<Hosted> {
        let Planned { plan, spec, project } = self.plan(flags, &settings)?;
        let host = Host::open(&self.home, &settings, notify)?;
        let run = Run::new(new_run_id(), crate::now(), Arc::new(plan));
        let (files, plan, project_id) = (self.home.run(&run.id), &run.swarm.plan, project.location.project());
        files::create_dir(files.root())?;
        files::write_durably(&files.spec(), spec)?;
        if plan.base != plan.origin {
            project.keep(&run.id, "base", &plan.base)?;
        }
        self.host(host, settings, project, &run, Input::Start, |store, worker| {
            store.insert_run(&run, &project_id, worker)?;
            Ok(run.clone())
        })
    }

    /// Takes over a stopped, interrupted or halted run. One that is finished is left as it is.
    pub fn resume(&self, run: Option<&str>, notify: Notify) -> Result<Hosted> {
        let (run, settings) = (self.load(run)?, self.settings()?);
        if run.has_work_left() {
            let profiles = settings.profiles();
            run.swarm.plan.runners.iter().try_for_each(|runner| self.require_profile(runner, &profiles))?;
        }
        self.take_over(&run, settings, Input::Start, notify)
    }

    pub(super) fn take_over(&self, run: &Run, settings: Settings, first: Input, notify: Notify) -> Result<Hosted> {
        let (project, id) = (self.project_of(run)?, &run.id);
        let host = Host::open(&self.home, &settings, notify)?;
        self.host(host, settings, project, run, first, |store, worker| {
            let row = store.run_row(id)?.ok_or_else(|| no_such_run(id.as_str()))?;
            if row.summary.state.is_open() && self.has_live_owner(&row) {
                let hint =
                    format!("follow it with `covey swarm status {id} --watch`, or end it with `covey swarm stop {id}`");
                return Err(Error::bad_input(format!("run {id} is still running"), hint));
            }
            store.hand_over(id, worker)?;
            store.load(id)?.ok_or_else(|| no_such_run(id.as_str()))
        })
    }

    fn host(
        &self,
        host: Host,
        settings: Settings,
        project: Project,
        run: &Run,
        first: Input,
        claim: impl FnOnce(&covey_queue::Writer, &WorkerId) -> Result<Run>,
    ) -> Result<Hosted> {
        let project = Arc::new(project);
        let context = SwarmContext {
            id: run.id.clone(),
            plan: run.swarm.plan.clone(),
            files: self.home.run(&run.id),
            project: project.clone(),
            env: self.env.clone(),
            profiles: settings.profiles(),
            log_cap: settings.log_cap(),
        };
        let earlier_events = run.last_seq();
        let run = host.take(context, first, claim)?;
        // After the run is stored, so that no pin is ever left that `gc` does not know of.
        project.pin(&run.id, &run.swarm.plan.origin, &run.swarm.plan.base)?;
        Ok(Hosted { service: self.clone(), settings, host, project: project.location.project(), run, earlier_events })
    }

    /// Cancels a run's steps, and returns once their work is captured.
    pub fn stop(&self, run: Option<&str>, cleanup: bool, notify: Notify) -> Result<Stopped> {
        let mut reader = self.reader()?;
        let row = self.find(&mut reader, run)?;
        let (id, was_over) = (&row.summary.id, !row.summary.state.is_open());
        let stop = || Input::Stop { reason: "stopped by `covey swarm stop`".into() };
        if let Some(owner) = row.owner.as_ref().filter(|_| !was_over && self.has_live_owner(&row)) {
            let mut run = load(&mut reader, id)?;
            Store::open(&self.home.store())?.write(|store| store.advance(&mut run, crate::now(), owner, [stop()]))?;
            let path = self.home.beacon(owner);
            beacon::ring(&path, b"");
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(beacon::closed(&path))?;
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

    pub(super) fn pools(&self, project: &ProjectId) -> [Pool; 2] {
        [PoolKind::Agents, PoolKind::Checkers].map(|kind| Pool { project: self.home.project(project), kind })
    }
}

impl Hosted {
    /// Runs the swarm to its end, or until it is stopped.
    pub fn drive(self) -> Result<Finished> {
        let (run, signal) = self.drive_to_end()?;
        if let Some(ran) =
            run.swarm.preflight.as_ref().and_then(|report| report.obstacle()).filter(|_| run.state == RunState::Failed)
        {
            return Err(cannot_check(ran));
        }
        Ok(Finished { report: SwarmReport::of(&run), signal })
    }

    /// For a run that was taken only to be stopped.
    pub(super) fn settle(self) -> Result<Finished> {
        self.drive_to_end().map(|(run, signal)| Finished { report: SwarmReport::of(&run), signal })
    }

    fn drive_to_end(mut self) -> Result<(Run, Option<StopSignal>)> {
        let signal = self.host.drive()?;
        let run = self.host.load(&self.run.id)?.ok_or_else(|| no_such_run(self.run.id.as_str()))?;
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
    let hint = "correct the --setup or --validate command; sandboxes hold no ignored files but those from --carry or --setup, \
                and --no-preflight skips this trial";
    Error::bad_input(format!("no agent was started, because on the base {ran}{output}"), hint)
}
