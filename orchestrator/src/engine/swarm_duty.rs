//! The part of a turn that concerns swarms.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use covey_actors::assignment::SwarmContext;
use covey_actors::home::{Home, Stage};
use covey_git::{Location, Project};
use covey_pipelines::event::{Entry, Event};
use covey_pipelines::ids::{MachineId, Name, RunId, StepId, WorkerId};
use covey_pipelines::run::{RunKind, RunState};
use covey_pipelines::step::{Exit, Lane, Outcome, Task};
use covey_pipelines::swarm::backlog::TaskId;
use covey_pipelines::swarm::plan::{Shared, SwarmPlan};
use covey_pipelines::swarm::report::AttemptReport;
use covey_pipelines::swarm::tasks::AttemptResult;
use covey_pipelines::swarm::{Swarm, SwarmRun, prompt};
use covey_process::{Environment, files};
use covey_queue::{RunRow, RunningStep, Seat, WorkerRow};

use super::owned::{Context, Hosting};
use super::placement::{Terms, share};
use super::roster::Work;
use super::slots;
use super::trip::{Goods, Trip};
use super::turn::{Scene, Turn};
use crate::Result;
use crate::settings::Settings;
use crate::travel::{Courier, Site, shared_copies};

/// After this long, agents that were left to other workers are anyone's.
const PATIENCE: Duration = Duration::from_secs(2);

/// A swarm's context. That of a shipped run is made when its project has come to this machine.
pub(crate) struct SwarmKit {
    site: Option<Arc<Site>>,
    build: Box<dyn Fn(Arc<Project>) -> SwarmContext + Send + Sync>,
    built: OnceLock<Arc<SwarmContext>>,
}

impl SwarmKit {
    /// For a step that has arrived.
    pub fn context(&self) -> Arc<SwarmContext> {
        let project = || self.site.as_ref().and_then(|site| site.arrived()).expect("a step starts after its trip");
        self.built.get_or_init(|| Arc::new((self.build)(project()))).clone()
    }
}

/// It must have a project or a site.
pub(crate) fn swarm_context(
    home: &Home,
    run: &SwarmRun,
    (project, site): (Option<Arc<Project>>, Option<Site>),
    env: Environment,
    settings: &Settings,
) -> Context {
    let (id, plan, files) = (run.id.clone(), run.work.plan.clone(), home.run(&run.id));
    let (profiles, prices, log_cap) = (settings.profiles(), settings.prices(), settings.log_cap());
    let redactor = Arc::new(settings.memory.redactor_in(home, &settings.storage).map_err(|error| error.message));
    let copies = site.as_ref().map(|_| shared_copies(&files));
    let build = move |project: Arc<Project>| {
        let (Location { checkout, repository }, mut plan) = (project.location.clone(), plan.clone());
        if project.location.is_a_stand_in() {
            plan = Arc::new(SwarmPlan { checkout, repository, ..SwarmPlan::clone(&plan) });
        }
        if let Some(copies) = copies.as_ref().filter(|_| !plan.shared.is_empty()) {
            let links = plan.shared.iter().flat_map(|it| &it.links).map(|(link, _)| (link.clone(), copies.join(link)));
            let shared = vec![Shared { folder: copies.clone(), links: links.collect() }];
            plan = Arc::new(SwarmPlan { shared, ..SwarmPlan::clone(&plan) });
        }
        let (id, files, env, profiles, prices) =
            (id.clone(), files.clone(), env.clone(), profiles.clone(), prices.clone());
        SwarmContext { id, plan, files, project, env, profiles, prices, log_cap, redactor: redactor.clone() }
    };
    let built = project.map_or_else(OnceLock::new, |project| Arc::new(build(project)).into());
    Context::Swarm(Arc::new(SwarmKit { site: site.map(Arc::new), build: Box::new(build), built }))
}

impl Hosting for Swarm {
    fn context(
        home: &Home,
        run: &SwarmRun,
        env: Environment,
        settings: &Settings,
        site: Option<Site>,
    ) -> Result<Context> {
        let plan = &run.work.plan;
        let location = Location { checkout: plan.checkout.clone(), repository: plan.repository.clone() };
        let project = site.is_none().then(|| Project::open(location, &home.projects(), &env)).transpose()?;
        Ok(swarm_context(home, run, (project.map(Arc::new), site), env, settings))
    }

    fn requires(&self) -> &[Name] {
        &self.plan.requires
    }

    fn carried(&self) -> Vec<String> {
        self.plan.secrets.clone()
    }

    fn has_work_for(run: &SwarmRun, labels: &[Name]) -> bool {
        run.state == RunState::Running || run.work.plan.requires.iter().all(|label| labels.contains(label))
    }

    fn lost(_: &SwarmRun, step: &RunningStep) -> Outcome {
        let why = "its machine stopped answering".to_owned();
        match step.lane {
            // It is charged for, and not paid for a second time.
            Lane::Agents => Outcome::Attempted(Box::new(AttemptResult::mishap(Exit::Interrupted, why))),
            _ => Outcome::Fault(why),
        }
    }

    fn recorded(home: &Home, run: &SwarmRun, entry: &Entry) {
        if let Event::Judged { child, .. } = entry.event
            && let Some(attempt) = run.work.attempt(child)
        {
            // A courtesy to the child's scripts. The ledger is the record, so a failure changes nothing.
            let path = home.run(&run.id).attempt(&attempt.task).result;
            let report = serde_json::to_vec_pretty(&AttemptReport::of(&run.work, attempt)).unwrap_or_default();
            let _ = files::remove(&path).and_then(|()| files::write(&path, report));
        }
    }
}

/// `histories` keeps them for the length of a turn, in which a whole wave may start.
pub(super) fn work(
    run: &SwarmRun,
    swarm: Arc<SwarmKit>,
    step: &RunningStep,
    histories: &mut HashMap<(RunId, Option<TaskId>), Arc<str>>,
) -> Work {
    let history = |task| {
        histories.entry((run.id.clone(), task)).or_insert_with(|| prompt::history(&run.work, task).into()).clone()
    };
    let (mut task, briefing) =
        run.work.brief(&run.step(step.step).expect("the queue follows from the ledger").task, history);
    if let (Task::Measure(task), Some(_)) = (&mut task, &swarm.site) {
        // They may be from another machine.
        task.known.clear();
    }
    Work::Swarm { task, swarm, briefing }
}

pub(super) fn trip(
    home: &Home,
    courier: &Arc<Courier>,
    swarm: &SwarmKit,
    run: &SwarmRun,
    step: StepId,
    task: &Task,
) -> Arc<Trip> {
    let (files, mut last_logs) = (home.run(&run.id), Vec::new());
    let log = |stage| files.log(step, stage);
    let logs = match task {
        Task::Attempt(task) => vec![log(Stage::Setup), files.attempt(task).log, files.attempt(task).stderr_log],
        Task::Check(task) => {
            (1..=run.work.plan.checks(&task.tasks).len()).map(Stage::Check).chain([Stage::Setup]).map(log).collect()
        }
        Task::Measure(task) => {
            let sides = || 0..=task.entrants.len();
            last_logs.extend(sides().flat_map(|side| [Stage::Sample(side), Stage::SampleErrors(side)]).map(log));
            sides().map(Stage::Build).map(log).collect()
        }
        _ => Vec::new(),
    };
    let goods = swarm.site.clone().map(|site| Goods {
        site,
        commits: task.commits().into_iter().cloned().collect(),
        artifacts: Vec::new(),
        branches: Vec::new(),
        node: None,
        agent_record: if let Task::Attempt(task) = task { Some(files.attempt(task).record.path) } else { None },
        landing: if let Task::Land(task) = task { Some((run.id.branch(), task.to.clone())) } else { None },
    });
    Trip::new(courier, logs, last_logs, goods)
}

/// What the living swarms of the home are waiting for.
#[derive(Default)]
pub(super) struct Demands {
    pub locks: Vec<Name>,
    /// Whether a measurement has its locks free, and waits only for checks to end. Its owner's machine makes room.
    wants_quiet: bool,
}

pub(super) fn demands(scene: &Scene, open: &[RunRow], running: &[RunningStep], turn: &Turn) -> Result<Demands> {
    let is_alive =
        |row: &&RunRow| row.owner.as_ref().is_some_and(|it| *it == scene.shared.worker || turn.peers.contains(it));
    let mut demands = Demands::default();
    for row in open.iter().filter(|row| row.kind == RunKind::Swarm).filter(is_alive) {
        for lane in [Lane::Checks, Lane::Measures] {
            for (_, locks) in scene.store.waiting_steps(&row.head.id, lane, 1)? {
                let is_held = running.iter().any(|step| step.locks.iter().any(|lock| locks.contains(lock)));
                let is_here = row.owner.as_ref().is_some_and(|owner| owner.is_on(&scene.shared.machine));
                demands.wants_quiet |= lane == Lane::Measures && !is_held && is_here;
                demands.locks.extend(locks);
            }
        }
    }
    Ok(demands)
}

/// Claims a swarm's waiting steps as far as their limits allow.
pub(super) fn claim(
    scene: &Scene,
    run: &mut SwarmRun,
    is_spread: bool,
    open: &[RunRow],
    turn: &mut Turn,
) -> Result<()> {
    let (running, admission) = (slots::holders(scene, turn)?, run.work.admit(scene.now));
    turn.wake_by(admission.wake_at);
    let (shared, plan, mut claimed) = (scene.shared, run.work.plan.clone(), admission.steps);
    let terms = Terms::of(&plan.requires, plan.source.as_ref());
    let is_able = !is_spread || terms.suit(&shared.worker, &shared.profile);
    if is_spread && !claimed.is_empty() {
        claimed.truncate(if is_able { agents_to_start(scene, run, terms, claimed.len(), &running, turn) } else { 0 });
    }
    // Merges are limited within the swarm, and the rest across the machine.
    if !running.iter().any(|step| step.lane == Lane::Merges && step.run == run.id) {
        let next = scene.store.waiting_steps(&run.id, Lane::Merges, 1)?.into_iter().map(|(step, _)| step);
        let home = |step| home_for(run, step, &turn.workers).filter(|_| is_spread);
        claimed.extend(next.filter(|step| home(*step).map_or(is_able, |home| *home == shared.machine)));
    }
    let in_lane =
        |lane| running.iter().filter(|step| step.lane == lane && step.worker.is_on(&shared.machine)).count() as u32;
    let is_quiet = turn.measurers.iter().any(|measurer| measurer.is_in_line) || in_lane(Lane::Measures) > 0;
    let checks = match is_quiet || demands(scene, open, &running, turn)?.wants_quiet {
        true => 0,
        false => scene.shared.settings.check_slots().saturating_sub(in_lane(Lane::Checks)),
    };
    let mut held = held_against(scene, run, &running)?;
    let mut lanes = [(Lane::Measures, u32::from(!is_quiet && in_lane(Lane::Checks) == 0)), (Lane::Checks, checks)];
    if lanes[0].1 > 0 && is_spread && !scene.store.waiting_steps(&run.id, Lane::Measures, 1)?.is_empty() {
        lanes[1].1 = 0;
    }
    for (lane, mut room) in lanes.into_iter().filter(|_| is_able) {
        for (step, locks) in scene.store.waiting_steps(&run.id, lane, room + 1)? {
            if room == 0 || locks.iter().any(|lock| held.contains(lock)) {
                turn.wants_news = true;
                break;
            }
            held.extend(locks);
            claimed.push(step);
            room -= 1;
        }
    }
    Ok(scene.store.claim_steps(run, &claimed, scene.now, &scene.shared.worker, None)?)
}

/// Agents take no slot, so without this the first worker to hear of a wave would start all of it.
fn agents_to_start(
    scene: &Scene,
    run: &SwarmRun,
    terms: Terms,
    waiting: usize,
    running: &[RunningStep],
    turn: &mut Turn,
) -> usize {
    let load = |id: &WorkerId| running.iter().filter(|step| step.lane == Lane::Agents && step.worker == *id).count();
    let crew = turn.workers.iter().filter(|worker| worker.serves(None) && terms.suit(&worker.id, &worker.profile));
    let own = share(waiting, load(&scene.shared.worker), &crew.map(|worker| load(&worker.id)).collect::<Vec<_>>());
    let anyones_at = run.updated_at.plus(PATIENCE);
    if own >= waiting || scene.now >= anyones_at {
        return waiting;
    }
    turn.wake_by(Some(anyones_at));
    // The shares of the others change with what this one takes.
    turn.has_news |= own > 0;
    own
}

/// The machine of the user's repository, for a step that is about that, if a worker is there to take it.
fn home_for<'a>(run: &'a SwarmRun, step: StepId, workers: &[WorkerRow]) -> Option<&'a MachineId> {
    let source = run.work.plan.source.as_ref().filter(|source| source.shipment.is_some())?;
    let is_served = workers.iter().any(|worker| worker.serves(None) && worker.id.is_on(&source.machine));
    (is_served && matches!(run.step(step)?.task, Task::Land(_) | Task::Inspect)).then_some(&source.machine)
}

/// The locks that are held, but not by a step that waits for this run.
fn held_against(scene: &Scene, run: &SwarmRun, running: &[RunningStep]) -> Result<Vec<Name>> {
    if run.work.plan.locks.is_empty() {
        return Ok(Vec::new());
    }
    let lender_of = |seat: &Seat| running.iter().find(|step| step.seat == *seat)?.lender;
    let ancestors: Vec<Seat> =
        std::iter::successors(scene.store.lender_of(&run.id)?, lender_of).take(running.len()).collect();
    Ok(running.iter().filter(|step| !ancestors.contains(&step.seat)).flat_map(|step| step.locks.clone()).collect())
}
