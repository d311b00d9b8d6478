//! The part of a turn that concerns jobs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use covey_actors::executor::{Execution, JOB_ID, Orphan, SEAT};
use covey_actors::home::Home;
use covey_pipelines::ids::{EnvId, JobId, StepId, WorkerId};
use covey_pipelines::job::JobRun;
use covey_pipelines::run::Input;
use covey_process::keeper::Record;
use covey_process::{Environment, files};
use covey_queue::{RunningStep, Seat, Ticket};

use super::turn::{Scene, Turn};
use super::{Mode, Shared};
use crate::Result;
use crate::desk::Transaction;
use crate::settings::Storage;
use crate::travel::Outgoing;

#[derive(Default)]
pub(super) struct JobBooks {
    /// The jobs that this worker has claimed.
    runs: HashMap<JobId, JobRun>,
    /// The environment of the last claim, since a batch shares one.
    last_env: Option<(EnvId, Arc<Environment>)>,
}

pub(super) fn record(home: &Home, ticket: &Ticket) -> Record {
    Record { path: home.records().join(&ticket.record), serial: ticket.serial }
}

pub(crate) fn orphan(home: &Home, ticket: &Ticket, boot: &Option<String>) -> Orphan {
    // A record's name begins with its worker's. Another machine's is out of sight, so likewise proves nothing.
    let is_foreign = !home.has(&WorkerId::new(&ticket.record));
    Orphan { record: record(home, ticket), rebooted: is_foreign || ticket.boot != *boot, harvest: None }
}

/// Records the outcome of a claimed job that no worker is attending to, unless it is still running.
pub(crate) fn settle_orphan(store: &Transaction, home: &Home, storage: &Storage, step: &RunningStep) -> Result<()> {
    let (Some(job), Some(ticket)) = (step.run.job(), &step.ticket) else { return Ok(()) };
    if let Some(outcome) = orphan(home, ticket, &covey_process::boot_id()).settle()?
        && let Some(mut run) = store.job(job)?
    {
        let tries = run.step(step.step).map_or(0, |step| step.tries);
        if store.is_shared() {
            Outgoing::new(storage.job_log(home, job, run.work.attempts())).send_in(store, home, &run.id, tries)?;
        }
        store.advance(&mut run, crate::now(), [Input::Ended { step: step.step, tries, outcome }])?;
    }
    Ok(())
}

impl JobBooks {
    fn run(&mut self, scene: &Scene, id: JobId) -> Result<Option<&mut JobRun>> {
        Ok(match self.runs.entry(id) {
            Entry::Occupied(known) => Some(known.into_mut()),
            Entry::Vacant(unknown) => scene.store.job(id)?.map(|run| unknown.insert(run)),
        })
    }

    pub fn tries(&mut self, scene: &Scene, id: JobId, step: StepId) -> Result<u32> {
        Ok(self.run(scene, id)?.and_then(|run| run.step(step)).map_or(0, |step| step.tries))
    }

    /// That of the attempt that this worker is running.
    pub fn log(&self, shared: &Shared, id: JobId) -> Option<PathBuf> {
        Some(shared.settings.storage.job_log(&shared.home, id, self.runs.get(&id)?.work.attempts()))
    }

    /// Returns how many of the jobs it has ended.
    pub fn feed(&mut self, scene: &Scene, mut inputs: HashMap<JobId, Vec<Input>>) -> Result<u64> {
        inputs.keys().try_for_each(|id| self.run(scene, *id).map(drop))?;
        let (mut runs, inputs): (Vec<_>, Vec<_>) =
            inputs.drain().filter_map(|(id, inputs)| Some(((id, self.runs.remove(&id)?), inputs))).unzip();
        let changes = scene.store.advance_all(scene.now, runs.iter_mut().map(|(_, run)| run).zip(inputs).collect())?;
        let ended = runs.iter().zip(changes).filter(|((_, run), new)| !new.is_empty() && !run.state.is_open()).count();
        // Once it is out of this worker's hands, others may change it.
        self.runs.extend(runs.into_iter().filter(|(_, run)| run.work.running_since.is_some()));
        Ok(ended as u64)
    }

    /// Adopts the jobs of dead workers, and cancels or lets go of its own, as the mode says.
    pub fn attend(&mut self, scene: &Scene, running: &[RunningStep], turn: &mut Turn) -> Result<()> {
        let (shared, store) = (scene.shared, scene.store);
        for step in running {
            let Some(job) = step.run.job() else { continue };
            match scene.stop() {
                Some(stop) if scene.is_mine(step) => turn.jobs_ended += self.feed(scene, [(job, vec![stop])].into())?,
                _ if scene.is_mine(step) && scene.mode == Mode::Leaving => {
                    settle_orphan(store, &shared.home, &shared.settings.storage, step)?
                }
                _ if scene.mode == Mode::Working && !scene.is_mine(step) && !turn.peers.contains(&step.worker) => {
                    store.hand_over_jobs(&step.worker, &shared.worker)?;
                    self.runs.remove(&job);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The command of a job that has just been claimed.
    pub fn execution(
        &mut self,
        scene: &Scene,
        run: JobRun,
        env: Option<EnvId>,
        seat: Seat,
        record: Record,
    ) -> Result<Execution> {
        let shared = scene.shared;
        let (id, plan, attempt) =
            (run.id.job().expect("it was claimed as a job"), run.work.plan.clone(), run.work.attempts());
        self.runs.insert(id, run);
        let own = [(JOB_ID, id.to_string()), ("COVEY_JOB_ATTEMPT", attempt.to_string()), (SEAT, seat.0.to_string())];
        let mut cwd = PathBuf::from(&plan.cwd);
        if plan.any_folder && !cwd.is_dir() {
            cwd = shared.home.work();
            files::create_dir(&cwd)?;
        }
        let env = self.environment(scene, env)?.and_then(|env| match plan.secrets.iter().find(|it| !env.has(it)) {
            Some(lost) => Err(format!("its secret {lost} is not in this store; `covey job retry {id}` takes yours")),
            None => Ok(env),
        });
        Ok(Execution {
            command: plan.command.clone(),
            cwd,
            env,
            variables: plan.env.clone().into_iter().chain(own.map(|(name, value)| (name.to_owned(), value))).collect(),
            secrets: plan.secrets.clone(),
            input: None,
            log: shared.settings.storage.job_log(&shared.home, id, attempt),
            log_cap: shared.settings.log_cap(),
            timeout: plan.timeout,
            record,
            sync_start: shared.boot.is_none(),
            harvest: None,
        })
    }

    pub fn forget_environment(&mut self) {
        self.last_env = None;
    }

    /// The inner error fails the job, and the outer one the turn.
    fn environment(&mut self, scene: &Scene, id: Option<EnvId>) -> Result<Result<Arc<Environment>, String>> {
        let Some(id) = id else { return Ok(Err("it has no environment".into())) };
        if let Some((_, env)) = self.last_env.as_ref().filter(|(last, _)| *last == id) {
            return Ok(Ok(env.clone()));
        }
        match scene.store.environment(&id, &scene.shared.env) {
            Ok(env) => Ok(Ok(self.last_env.insert((id, Arc::new(env))).1.clone())),
            Err(error) if error.store.is_some() => Err(error),
            Err(error) => Ok(Err(format!("its environment cannot be read: {error}"))),
        }
    }
}
