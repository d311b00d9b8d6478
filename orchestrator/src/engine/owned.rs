//! The part of a turn that swarms and pipelines share: which of them this worker runs steps of.
//!
//! A run's owner is the worker that answers for it. Unless the run is spread, that one runs all its steps.

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use covey_actors::home::Home;
use covey_pipelines::event::Entry;
use covey_pipelines::ids::{EnvId, MachineId, Name, RunId};
use covey_pipelines::run::{Input, Run, RunState};
use covey_pipelines::step::Outcome;
use covey_process::Environment;
use covey_queue::{RunRow, RunningStep, Stored};

use super::lock;
use super::pipeline_duty::PipelineContext;
use super::placement::Terms;
use super::swarm_duty::SwarmKit;
use super::turn::{Scene, Turn};
use crate::Result;
use crate::settings::{Settings, SwarmOptions};
use crate::travel::Site;

/// What a worker needs, beside the store, to run the steps of one run.
#[derive(Clone)]
pub(crate) enum Context {
    Swarm(Arc<SwarmKit>),
    Pipeline(Arc<PipelineContext>),
}

/// A kind of run whose steps need a context.
pub(crate) trait Hosting: Stored {
    /// `site` is for a run that was shipped.
    fn context(
        home: &Home,
        run: &Run<Self>,
        env: Environment,
        settings: &Settings,
        site: Option<Site>,
    ) -> Result<Context>;

    /// The labels that all its steps require.
    fn requires(&self) -> &[Name] {
        &[]
    }

    /// Each set of labels that some step requires.
    fn requirements(&self) -> BTreeSet<&[Name]> {
        [self.requires()].into()
    }

    /// The submitter's variables that go along to other machines.
    fn carried(&self) -> Vec<String>;

    /// Whether a worker with these labels may yet get a step of it.
    fn has_work_for(run: &Run<Self>, labels: &[Name]) -> bool;

    /// The outcome of a step whose machine has stopped answering.
    fn lost(run: &Run<Self>, step: &RunningStep) -> Outcome;

    /// Called for each event that its worker records.
    fn recorded(_home: &Home, _run: &Run<Self>, _entry: &Entry) {}
}

/// What a detached run is to this worker. It follows from the plan, so never changes.
#[derive(Clone, Copy)]
struct Part {
    is_spread: bool,
    can_own: bool,
    /// Its repository is on this machine.
    is_at_home: bool,
}

/// The runs of one kind that this worker attends to and that have not ended.
pub(super) struct Owned<K> {
    pub runs: HashMap<RunId, Run<K>>,
    parts: HashMap<RunId, Part>,
    /// What each detached run was equipped with. A resume brings another.
    envs: HashMap<RunId, EnvId>,
    /// Whether a spread run has changed in this turn, which may let another worker start a step.
    has_news: bool,
}

impl<K> Default for Owned<K> {
    fn default() -> Self {
        Self { runs: HashMap::new(), parts: HashMap::new(), envs: HashMap::new(), has_news: false }
    }
}

/// Ends those of a run's steps that are on other machines than `here`, among steps that no worker attends to.
pub(crate) fn losses<'a, K: Hosting>(
    run: &Run<K>,
    unattended: impl Iterator<Item = &'a RunningStep>,
    here: &MachineId,
) -> Vec<Input> {
    let lost = unattended.filter(|step| step.run == run.id && !step.worker.is_on(here));
    let end = |step: &RunningStep| {
        Some(Input::Ended { step: step.step, tries: run.step(step.step)?.tries, outcome: K::lost(run, step) })
    };
    lost.filter_map(end).collect()
}

impl<K: Hosting> Owned<K> {
    pub fn tries(&self, step: &RunningStep) -> Option<u32> {
        Some(self.runs.get(&step.run)?.step(step.step)?.tries)
    }

    /// Whether other workers may run its steps too.
    pub fn is_spread(&self, id: &RunId) -> bool {
        self.parts.get(id).is_some_and(|part| part.is_spread)
    }

    /// Each run, and whether it is spread.
    pub fn each_mut(&mut self) -> impl Iterator<Item = (&mut Run<K>, bool)> {
        self.runs.iter_mut().map(|(id, run)| (run, self.parts.get(id).is_some_and(|part| part.is_spread)))
    }

    /// Whether no run is left that this worker should stay for.
    pub fn is_idle(&self, labels: &[Name]) -> bool {
        self.runs.values().all(|run| self.is_spread(&run.id) && !K::has_work_for(run, labels))
    }

    /// With no inputs, it only catches up on what other processes have recorded.
    pub fn feed(&mut self, scene: &Scene, id: &RunId, inputs: impl IntoIterator<Item = Input>) -> Result<()> {
        let is_spread = self.is_spread(id);
        let run = match self.runs.entry(id.clone()) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(unknown) => match scene.store.load(id)? {
                Some(run) => unknown.insert(run),
                None => return Ok(()),
            },
        };
        let entries = scene.store.advance(run, scene.now, inputs)?;
        run.seen_at = scene.now;
        entries.iter().for_each(|entry| K::recorded(&scene.shared.home, run, entry));
        self.has_news |= is_spread && !entries.is_empty();
        Ok(())
    }

    /// Takes on the detached runs that it can help with, and lets go of those that have ended. Says whether it has
    /// ended any.
    pub fn attend(&mut self, scene: &Scene, open: &[RunRow], running: &[RunningStep], turn: &mut Turn) -> Result<bool> {
        let is_detached = |id: &RunId| open.iter().any(|row| row.head.id == *id && row.env.is_some());
        self.parts.retain(|id, _| is_detached(id));
        self.envs.retain(|id, _| is_detached(id));
        let mut attended = Vec::new();
        for row in open.iter().filter(|row| row.kind == K::KIND) {
            if self.attend_to(scene, row, running, turn)? {
                attended.push(&row.head.id);
            }
        }
        let any_has_ended = self.runs.values().any(|run| !run.state.is_open());
        self.runs.retain(|id, run| run.state.is_open() && attended.contains(&id));
        turn.has_news |= std::mem::take(&mut self.has_news);
        turn.wants_news |= self.runs.keys().any(|id| self.is_spread(id));
        Ok(any_has_ended)
    }

    fn attend_to(&mut self, scene: &Scene, row: &RunRow, running: &[RunningStep], turn: &Turn) -> Result<bool> {
        let (shared, id) = (scene.shared, &row.head.id);
        let (is_mine, has_context) =
            (row.owner.as_ref() == Some(&shared.worker), lock(&shared.contexts).contains_key(id));
        let Some(env) = &row.env else {
            let stop_or_tick = [scene.stop().unwrap_or(Input::Tick)];
            return (is_mine && has_context)
                .then(|| self.feed(scene, id, stop_or_tick))
                .transpose()
                .map(|it| it.is_some());
        };
        let is_equipped = has_context && self.envs.get(id).is_none_or(|known| known == env);
        if !is_equipped && !scene.takes_anything() {
            return Ok(false);
        }
        let Some(part) = self.part(scene, id)? else { return Ok(false) };
        let is_unowned = !is_mine && row.owner.as_ref().is_none_or(|owner| !turn.peers.contains(owner));
        let takes_over = is_unowned && part.can_own && scene.takes_anything();
        if !(is_mine || takes_over || (part.is_spread && (part.can_own || part.is_at_home))) {
            return Ok(false);
        }
        match (takes_over, part.is_spread) {
            (true, true) => scene.store.set_owner(id, &shared.worker)?,
            (true, false) => scene.store.hand_over(id, &shared.worker)?,
            (false, _) => {}
        }
        self.feed(scene, id, [])?;
        if !is_equipped && let Err(error) = self.equip(scene, id, env) {
            if error.store.is_some() {
                return Err(error);
            }
            // What is wrong on a helper's machine need not end the run.
            let halt = (is_mine || takes_over).then_some(Input::Halt { reason: error.message });
            return self.feed(scene, id, halt).map(|()| false);
        }
        self.envs.insert(id.clone(), env.clone());
        // A stop that was asked for before a crash still stands.
        let starts = (is_mine || takes_over) && self.runs[id].state == RunState::Queued;
        let mut inputs = Vec::from_iter(starts.then_some(Input::Start));
        if part.is_spread && scene.takes_anything() {
            let is_unattended = |step: &&RunningStep| !scene.is_mine(step) && !turn.peers.contains(&step.worker);
            let unattended = || running.iter().filter(|step| step.run == *id).filter(is_unattended);
            for step in unattended().filter(|step| step.worker.is_on(&shared.machine)) {
                scene.store.hand_over_step(step, &shared.worker)?;
            }
            inputs.extend(losses(&self.runs[id], unattended(), &shared.machine));
        }
        // A worker that is told to cancel its steps leaves a spread run to the others.
        inputs.push(scene.stop().filter(|_| !part.is_spread).unwrap_or(Input::Tick));
        self.feed(scene, id, inputs).map(|()| true)
    }

    fn part(&mut self, scene: &Scene, id: &RunId) -> Result<Option<Part>> {
        if !self.parts.contains_key(id)
            && let Some(Run { work, .. }) = scene.store.load_unstarted::<K>(id)?
        {
            let (shared, source) = (scene.shared, work.source());
            let part = Part {
                is_spread: work.requirements().iter().any(|labels| !labels.is_empty())
                    || source.is_some_and(|source| source.shipment.is_some()),
                can_own: Terms::of(work.requires(), source).suit(&shared.worker, &shared.profile)
                    && !(scene.store.is_shared() && crate::travel::is_of_another_home(&shared.home, id, source)),
                is_at_home: source.is_some_and(|source| source.shipment.is_some() && source.machine == shared.machine),
            };
            self.parts.insert(id.clone(), part);
        }
        Ok(self.parts.get(id).copied())
    }

    fn equip(&self, scene: &Scene, id: &RunId, env: &EnvId) -> Result<()> {
        let (shared, run) = (scene.shared, &self.runs[id]);
        let env = scene.store.environment(env, &shared.env)?;
        let settings = Settings::load(&shared.home, None, &env, &SwarmOptions::default())?;
        let site = shared.courier.as_ref().and_then(|courier| courier.site(id, run.work.source(), &env));
        let context = K::context(&shared.home, run, env, &settings, site)?;
        lock(&shared.contexts).insert(id.clone(), context);
        Ok(())
    }
}
