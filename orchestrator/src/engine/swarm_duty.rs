//! The part of a turn that concerns swarms.

use std::collections::HashMap;
use std::sync::Arc;

use covey_actors::assignment::SwarmContext;
use covey_actors::home::Home;
use covey_git::{Location, Project};
use covey_pipelines::event::{Entry, Event};
use covey_pipelines::ids::RunId;
use covey_pipelines::step::{Lane, Task};
use covey_pipelines::swarm::report::AttemptReport;
use covey_pipelines::swarm::tasks::{CheckTask, Subject};
use covey_pipelines::swarm::{Swarm, SwarmRun, prompt};
use covey_process::{Environment, files};
use covey_queue::RunningStep;

use super::owned::{Context, Hosting};
use super::roster::Work;
use super::turn::{Scene, Turn};
use crate::Result;
use crate::settings::Settings;

pub(crate) fn swarm_context(
    home: &Home,
    run: &SwarmRun,
    project: Project,
    env: Environment,
    settings: &Settings,
) -> Context {
    Context::Swarm(Arc::new(SwarmContext {
        id: run.id.clone(),
        plan: run.work.plan.clone(),
        files: home.run(&run.id),
        project: Arc::new(project),
        env,
        profiles: settings.profiles(),
        log_cap: settings.log_cap(),
    }))
}

impl Hosting for Swarm {
    fn context(home: &Home, run: &SwarmRun, env: Environment, settings: &Settings) -> Result<Context> {
        let plan = &run.work.plan;
        let location = Location { checkout: plan.checkout.clone(), repository: plan.repository.clone() };
        Ok(swarm_context(home, run, Project::open(location, &home.projects(), &env)?, env, settings))
    }

    fn recorded(home: &Home, run: &SwarmRun, entry: &Entry) {
        if let Event::Judged { child, .. } = entry.event
            && let Some(attempt) = run.work.attempt(child)
        {
            // A courtesy to the child's scripts. The ledger is the record, so a failure changes nothing.
            let path = home.run(&run.id).attempt(child).result;
            let report = serde_json::to_vec_pretty(&AttemptReport::of(&run.work, attempt)).unwrap_or_default();
            let _ = files::remove(&path).and_then(|()| files::write(&path, report));
        }
    }
}

/// `histories` keeps each swarm's for the length of a turn, in which a whole wave may start.
pub(super) fn work(
    run: &SwarmRun,
    swarm: Arc<SwarmContext>,
    step: &RunningStep,
    histories: &mut HashMap<RunId, Arc<str>>,
) -> Work {
    let task = run.step(step.step).expect("the queue follows from the ledger").task.clone();
    let author = match task {
        Task::Check(CheckTask { subject: Subject::Attempt(child), .. }) => run.work.attempt(child).map(|it| it.step),
        _ => None,
    };
    let history = histories.entry(run.id.clone()).or_insert_with(|| prompt::history(&run.work).into()).clone();
    Work::Swarm { task, swarm, history, author }
}

/// Claims a swarm's waiting steps as far as their limits allow.
pub(super) fn claim(scene: &Scene, run: &mut SwarmRun, turn: &mut Turn) -> Result<()> {
    let (running, mut claimed) = (scene.store.running_steps()?, Vec::new());
    let is_quiet = turn.measurers.iter().any(|measurer| measurer.is_in_line);
    let checks = if is_quiet { 0 } else { scene.shared.settings.check_slots() };
    for (lane, limit) in [(Lane::Agents, run.work.plan.parallel), (Lane::Checks, checks), (Lane::Merges, 1)] {
        // Checks are limited across the home, and the rest within the swarm.
        let counts = |step: &&RunningStep| match lane {
            Lane::Checks => scene.is_mine(step) || turn.peers.contains(&step.worker),
            _ => step.run == run.id,
        };
        let room = limit.saturating_sub(running.iter().filter(|step| step.lane == lane).filter(counts).count() as u32);
        let mut waiting = scene.store.waiting_steps(&run.id, lane, room + 1)?;
        turn.wants_news |= lane == Lane::Checks && waiting.len() > room as usize;
        waiting.truncate(room as usize);
        claimed.extend(waiting);
    }
    Ok(scene.store.claim_steps(run, &claimed, scene.now, &scene.shared.worker, None)?)
}
