//! The part of a turn that concerns swarms.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use covey_actors::assignment::SwarmContext;
use covey_actors::home::Home;
use covey_git::{Location, Project};
use covey_pipelines::event::Event;
use covey_pipelines::ids::{EnvId, RunId};
use covey_pipelines::run::{Input, RunState};
use covey_pipelines::step::{Lane, Task};
use covey_pipelines::swarm::report::AttemptReport;
use covey_pipelines::swarm::tasks::{CheckTask, Subject};
use covey_pipelines::swarm::{SwarmRun, prompt};
use covey_process::{Environment, files};
use covey_queue::{RunningStep, SwarmRow};

use super::roster::Work;
use super::turn::{Scene, Turn};
use super::{Mode, lock};
use crate::Result;
use crate::settings::{Settings, SwarmOptions};

/// The swarms that this worker owns and that have not ended.
#[derive(Default)]
pub(super) struct SwarmBooks(HashMap<RunId, SwarmRun>);

pub(crate) fn swarm_context(
    home: &Home,
    run: &SwarmRun,
    project: Project,
    env: Environment,
    settings: &Settings,
) -> SwarmContext {
    SwarmContext {
        id: run.id.clone(),
        plan: run.work.plan.clone(),
        files: home.run(&run.id),
        project: Arc::new(project),
        env,
        profiles: settings.profiles(),
        log_cap: settings.log_cap(),
    }
}

impl SwarmBooks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn tries(&self, step: &RunningStep) -> Option<u32> {
        Some(self.0.get(&step.run)?.step(step.step)?.tries)
    }

    /// With no inputs, it only catches up on what other processes have recorded.
    pub fn feed(&mut self, scene: &Scene, id: &RunId, inputs: impl IntoIterator<Item = Input>) -> Result<()> {
        let run = match self.0.entry(id.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => match scene.store.load(id)? {
                Some(run) => unknown.insert(run),
                None => return Ok(()),
            },
        };
        for entry in scene.store.advance(run, scene.now, inputs)? {
            if let Event::Judged { child, .. } = entry.event
                && let Some(attempt) = run.work.attempt(child)
            {
                // A courtesy to the child's scripts. The ledger is the record, so a failure changes nothing.
                let path = scene.shared.home.run(id).attempt(child).result;
                let report = serde_json::to_vec_pretty(&AttemptReport::of(&run.work, attempt)).unwrap_or_default();
                let _ = files::remove(&path).and_then(|()| files::write(&path, report));
            }
        }
        Ok(())
    }

    /// Takes on detached swarms that nobody runs, and claims the steps of all that it owns.
    pub fn attend(&mut self, scene: &Scene, open: &[SwarmRow], turn: &mut Turn) -> Result<()> {
        let mut owned = Vec::new();
        for row in open {
            let id = &row.summary.id;
            let is_unowned = row.owner.as_ref().is_none_or(|owner| !turn.peers.contains(owner));
            let is_equipped =
                row.owner.as_ref() == Some(&scene.shared.worker) && lock(&scene.shared.swarms).contains_key(id);
            match &row.env {
                _ if is_equipped => self.feed(scene, id, scene.stop())?,
                Some(env) if is_unowned && scene.takes_anything() => self.take(scene, id, env)?,
                _ => continue,
            }
            owned.push(id);
        }
        self.0.retain(|id, run| run.state.is_open() && owned.contains(&id));
        lock(&scene.shared.swarms).retain(|id, _| owned.contains(&id));
        if scene.mode == Mode::Working {
            self.0.values_mut().try_for_each(|run| claim(scene, run, turn))?;
        }
        Ok(())
    }

    fn take(&mut self, scene: &Scene, id: &RunId, env: &EnvId) -> Result<()> {
        let shared = scene.shared;
        scene.store.hand_over(id, &shared.worker)?;
        self.feed(scene, id, [])?;
        let run = &self.0[id];
        let equip = || {
            let (env, plan) = (Environment::load(&shared.home.environment(env))?, &run.work.plan);
            let settings = Settings::load(&shared.home, None, &env, &SwarmOptions::default())?;
            let location = Location { checkout: plan.checkout.clone(), repository: plan.repository.clone() };
            let project = Project::open(location, &shared.home.projects(), &env)?;
            Result::<_>::Ok(swarm_context(&shared.home, run, project, env, &settings))
        };
        // A stop that was asked for before a crash still stands.
        let input = match equip() {
            Ok(context) => {
                lock(&shared.swarms).insert(id.clone(), Arc::new(context));
                (run.state == RunState::Queued).then_some(Input::Start)
            }
            Err(error) => Some(Input::Halt { reason: error.message }),
        };
        self.feed(scene, id, input)
    }

    /// `histories` keeps each swarm's for the length of a turn, in which a whole wave may start.
    pub fn work(&self, scene: &Scene, step: &RunningStep, histories: &mut HashMap<RunId, Arc<str>>) -> Work {
        let run = &self.0[&step.run];
        let task = run.step(step.step).expect("the queue follows from the ledger").task.clone();
        let author = match task {
            Task::Check(CheckTask { subject: Subject::Attempt(child), .. }) => {
                run.work.attempt(child).map(|it| it.step)
            }
            _ => None,
        };
        let history = histories.entry(run.id.clone()).or_insert_with(|| prompt::history(&run.work).into()).clone();
        Work::Swarm { task, swarm: lock(&scene.shared.swarms)[&run.id].clone(), history, author }
    }
}

/// Claims a swarm's waiting steps as far as their limits allow.
fn claim(scene: &Scene, run: &mut SwarmRun, turn: &mut Turn) -> Result<()> {
    let (running, mut claimed) = (scene.store.running_steps()?, Vec::new());
    let limits = [
        (Lane::Agents, run.work.plan.parallel),
        (Lane::Checks, scene.shared.settings.check_slots()),
        (Lane::Merges, 1),
    ];
    for (lane, limit) in limits {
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
