//! Starting, stopping and resuming swarms.

use std::sync::Arc;

use covey_actors::sandbox::{Pool, PoolKind};
use covey_git::{Location, Project};
use covey_pipelines::ids::ProjectId;
use covey_pipelines::run::{Input, RunState};
use covey_pipelines::swarm::backlog::TaskId;
use covey_pipelines::swarm::errand::Request;
use covey_pipelines::swarm::league::LeagueReport;
use covey_pipelines::swarm::plan::SwarmPlan;
use covey_pipelines::swarm::policy::PROJECT_CONFIG;
use covey_pipelines::swarm::report::SwarmReport;
use covey_pipelines::swarm::tasks::Ran;
use covey_pipelines::swarm::{Swarm, SwarmRun};
use covey_pipelines::text::{count, list};
use covey_pipelines::units::{Span, Usd};
use covey_process::files;

use super::planning::Planned;
use crate::desk::Transaction;
use crate::engine::swarm_context;
use crate::service::Service;
use crate::service::hosting::{Detached, Hosted, new_run_id};
use crate::service::webhooks::WebhookArg;
use crate::settings::{Settings, SwarmOptions};
use crate::travel::{Errand, Site};
use crate::{Error, ErrorKind, Notify, Result, StopSignal};

pub struct Finished {
    pub report: SwarmReport,
    /// If it compares runners on a suite.
    pub league: Option<LeagueReport>,
    pub signal: Option<StopSignal>,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Limits {
    /// A new cap on the whole run's cost, what it has spent included
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<Usd>,
    /// A new deadline, this long from now
    #[arg(long, value_name = "DURATION")]
    pub max_time: Option<Span>,
}

/// A run that exists, and what it is to be told.
pub struct Sequel {
    pub(super) run: SwarmRun,
    pub(super) settings: Settings,
    pub(super) first: Input,
}

impl Sequel {
    /// Whether it is for the process that is running the run already.
    pub fn is_attended(&self) -> bool {
        self.run.state.is_open() && matches!(self.first, Input::Ask(Request::Retry(_) | Request::Export(_)))
    }
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Stopped {
    #[serde(flatten)]
    pub report: SwarmReport,
    /// Whether it had ended before it was asked to.
    pub was_over: bool,
    pub sandboxes_removed: usize,
}

fn project_id(run: &SwarmRun) -> ProjectId {
    let SwarmPlan { checkout, repository, source, .. } = &*run.work.plan;
    let shipped = source.as_ref().and_then(|source| Some(source.shipment.as_ref()?.project.clone()));
    shipped.unwrap_or_else(|| Location { checkout: checkout.clone(), repository: repository.clone() }.project())
}

/// Stores a new swarm.
fn insert(store: &Transaction, run: SwarmRun) -> Result<SwarmRun> {
    Ok(store.insert_run(&run, &run.work.plan, &project_id(&run), None).map(|()| run)?)
}

fn pin(project: &Project, run: &SwarmRun) -> Result<()> {
    Ok(project.pin(&run.id, &run.work.plan.origin, &run.work.plan.base)?)
}

impl Service {
    pub(super) fn swarm_settings(&self, flags: &SwarmOptions) -> Result<Settings> {
        let checkout = self.location()?.checkout;
        let Some(commit) = flags.spec_commit.as_ref().filter(|_| !checkout.join(PROJECT_CONFIG).exists()) else {
            return Settings::load(&self.home, Some(&checkout), &self.env, flags);
        };
        // A server's work tree is empty, and a swarm's checks must not go missing with its settings.
        let (folder, project) = (tempfile::tempdir()?, self.open_project(self.location()?)?);
        let committed = project.read_file(commit, PROJECT_CONFIG.as_ref())?;
        files::write(&folder.path().join(PROJECT_CONFIG), committed.unwrap_or_default())?;
        Settings::load(&self.home, Some(folder.path()), &self.env, flags)
    }

    /// Writes a swarm's files. It exists once it is in the store.
    fn prepare(&self, Planned { mut plan, specs, project }: Planned, is_detached: bool) -> Result<(SwarmRun, Project)> {
        let id = new_run_id();
        let (files, mut paths) = (self.home.run(&id), Vec::new());
        files::create_dir(files.root())?;
        for (task, spec) in (0..).map(TaskId).zip(specs) {
            files::write_durably(paths.push_mut(files.spec((!plan.tasks.is_empty()).then_some(task))), spec)?;
        }
        plan.source = self.source_here(&id, Some(&project.location))?;
        if is_detached {
            self.ship_swarm(&project, &id, &mut plan, paths)?;
        } else if project.location.is_a_stand_in() {
            super::lending::carry_program(&mut plan, &project);
        }
        if !plan.carried.is_empty() {
            let (files, names) = (count(plan.carried.len(), "file"), list(&plan.carried));
            plan.notes.push(format!("{files} copied into each sandbox and never committed: {names}"));
        }
        self.settle_in(&plan.checkout)?;
        if plan.is_exposed {
            let stamps = serde_json::to_vec(&project.stamp_checkout(self.home.root(), &plan.carried)?);
            files::write_durably(&files.checkout_stamps(), stamps.map_err(std::io::Error::from)?)?;
        }
        if plan.base != plan.origin {
            project.keep(&id, "base", &plan.base)?;
        }
        Ok((SwarmRun::new(id, crate::now(), Arc::new(plan)), project))
    }

    pub fn start(&self, flags: &SwarmOptions, notify: Notify) -> Result<Hosted<Swarm>> {
        if flags.require.is_some() {
            return Err(Error::bad_input(
                "--require has no effect on a swarm that runs here",
                "add --detach, or leave it out",
            ));
        }
        self.start_with(flags, &self.swarm_settings(flags)?, notify)
    }

    pub(crate) fn start_with(
        &self,
        flags: &SwarmOptions,
        settings: &Settings,
        notify: Notify,
    ) -> Result<Hosted<Swarm>> {
        self.start_planned(self.plan(flags, settings, None)?, settings, notify)
    }

    pub(super) fn start_planned(&self, planned: Planned, settings: &Settings, notify: Notify) -> Result<Hosted<Swarm>> {
        // A swarm ends by redacting what it has learnt.
        covey_conversation::redact::get_ready();
        let (run, project) = self.prepare(planned, false)?;
        let project = Arc::new(project);
        std::thread::scope(|scope| {
            scope.spawn(|| project.get_ready());
            self.host_swarm(settings, (project.clone(), None), Input::Start, notify, |store| insert(store, run))
        })
    }

    pub fn start_detached(&self, flags: &SwarmOptions, webhook: &WebhookArg) -> Result<Detached<Swarm>> {
        let (settings, webhook) = (self.swarm_settings(flags)?, self.webhook(webhook)?);
        let (run, project) = self.prepare(self.plan(flags, &settings, None)?, true)?;
        self.detach(&settings, |store| {
            let run = pin(&project, &run).and_then(|()| insert(store, run))?;
            self.call_at_its_end(store, &run.id, webhook)?;
            Ok(run)
        })
    }

    /// What takes up a stopped, interrupted or halted run. One that is finished is left as it is, unless a limit
    /// ended it and is raised.
    pub fn resumption(&self, run: Option<&str>, limits: &Limits) -> Result<Sequel> {
        let (run, settings): (SwarmRun, _) = (self.load(run)?, self.settings()?);
        let Limits { max_cost, max_time } = *limits;
        let has_limits = max_cost.is_some() || max_time.is_some();
        if has_limits && !run.has_work_left() && run.work.budget.reached.is_none() {
            return Err(Error::bad_input(
                format!("run {} has finished, and no limit ended it", run.id),
                "start a new run",
            ));
        }
        if run.has_work_left() || has_limits {
            self.require_what_it_had(&run, &run.work.plan.secrets, &run.work.plan.given)?;
            self.require_agents(&run, &settings, max_cost.is_some())?;
        }
        let deadline = max_time.map(|time| crate::now().plus(time.0));
        let first = if has_limits { Input::Ask(Request::Limits { max_cost, deadline }) } else { Input::Start };
        Ok(Sequel { run, settings, first })
    }

    pub(super) fn require_agents(&self, run: &SwarmRun, settings: &Settings, is_capped: bool) -> Result<()> {
        let (plan, profiles) = (&run.work.plan, settings.profiles());
        plan.all_runners().try_for_each(|runner| self.require_profile(runner, &profiles))?;
        is_capped.then(|| self.require_costs(plan.all_runners(), settings)).transpose().map(drop)
    }

    pub fn go_on(&self, Sequel { run, settings, first }: Sequel, notify: Notify) -> Result<Hosted<Swarm>> {
        let site = self.site_of(&run, Errand::Working)?;
        let project = site.as_ref().map_or_else(|| self.project_of(&run).map(Arc::new), Site::project)?;
        self.host_swarm(&settings, (project, site), first, notify, |store| self.unattended(store, &run.id))
    }

    /// Leaves it to the workers, or to the process that is running it if it only asks something of the run.
    pub fn go_on_detached(&self, sequel: Sequel) -> Result<Detached<Swarm>> {
        let (is_attended, Sequel { mut run, settings, first }) = (sequel.is_attended(), sequel);
        if is_attended && !self.given.is_empty() {
            let message = format!("run {} is still running, with the environment that it was given", run.id);
            return Err(Error::bad_input(message, "leave out --env, or try again once it has ended"));
        }
        if is_attended {
            self.desk()?.announce(|store| {
                store.catch_up(&mut run)?;
                if !run.accepts_claims() {
                    return Err(
                        Error::new(ErrorKind::Failed, format!("run {} is just ending", run.id)).hint("try again")
                    );
                }
                Ok(store.advance(&mut run, crate::now(), [first])?)
            })?;
            return Ok(Detached { run, waiting_on: None, note: None });
        }
        pin(&*self.project_with(&run, [])?, &run)?;
        self.detach(&settings, |store| {
            let mut run = self.unattended(store, &run.id)?;
            store.advance(&mut run, crate::now(), [first])?;
            Ok(run)
        })
    }

    /// A run of which something can be asked: one that someone is running, or that has ended and the caller can take up.
    pub(super) fn askable(&self, run: Option<&str>) -> Result<SwarmRun> {
        let mut watch = self.follow::<Swarm>(run)?;
        watch.refresh()?;
        let run = watch.run().clone();
        match watch.head() {
            head if matches!(head.state, RunState::Interrupted | RunState::Queued) => Err(Error::bad_input(
                format!("run {} is {}", head.id, head.state),
                format!(
                    "first let it finish with `covey swarm resume {0}`, or end it with `covey swarm stop {0}`",
                    head.id
                ),
            )),
            head if head.state.is_open() => Ok(run),
            _ => self.require_what_it_had(&run, &run.work.plan.secrets, &run.work.plan.given).map(|()| run),
        }
    }

    fn host_swarm(
        &self,
        settings: &Settings,
        (project, site): (Arc<Project>, Option<Site>),
        first: Input,
        notify: Notify,
        find: impl FnOnce(&Transaction) -> Result<SwarmRun>,
    ) -> Result<Hosted<Swarm>> {
        let hosted = self.host(settings, 0, first, notify, find)?;
        // After the run is stored, so that no pin is left that `gc` does not know of.
        pin(&project, &hosted.run)?;
        let context = swarm_context(&self.home, &hosted.run, (Some(project), site), self.env.clone(), settings);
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
        // Nor must this. What it misses, the next swarm or `memory promote` takes up.
        let _ = self.remember_swarms();
        let probe = run.work.knowledge.probe.as_ref().and_then(|probe| probe.failure.as_ref());
        match (run.work.preflight.as_ref().and_then(|report| report.obstacle()), probe) {
            (Some(ran), _) if run.state == RunState::Failed => Err(cannot_check(ran)),
            (_, Some(why)) if run.state == RunState::Failed => Err(Error::bad_input(
                format!("no agent was started, because on the base {why}"),
                "correct --fitness-cmd or --metric: a patch can only be compared with a base that has a score",
            )),
            _ => Ok(Finished {
                report: SwarmReport::of(&run),
                league: run.work.plan.is_a_league().then(|| LeagueReport::of(&run)),
                signal,
            }),
        }
    }

    /// Cancels a run's steps, and returns once their work is captured.
    pub fn stop(
        &self,
        run: Option<&str>,
        cleanup: bool,
        signal: Option<StopSignal>,
        notify: Notify,
    ) -> Result<Stopped> {
        let run: SwarmRun = self.load(run)?;
        let was_over = !run.state.is_open();
        let reason = signal.map_or("stopped by `covey swarm stop`".into(), StopSignal::as_a_reason);
        let (run, mut sandboxes_removed) = (self.stop_run(run, &reason, notify)?, 0);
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
