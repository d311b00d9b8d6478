//! The part of a turn that concerns jobs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use covey_actors::executor::{Execution, JOB_ID, Orphan, SEAT};
use covey_actors::home::Home;
use covey_pipelines::ids::{EnvId, JobId, StepId};
use covey_pipelines::job::JobRun;
use covey_pipelines::run::Input;
use covey_process::Environment;
use covey_process::keeper::Record;
use covey_queue::{RunningStep, Seat, Ticket};

use super::turn::{Scene, Turn};
use super::{Mode, Shared};
use crate::Result;
use crate::desk::Transaction;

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
    Orphan { record: record(home, ticket), rebooted: ticket.boot != *boot, harvest: None }
}

/// Records the outcome of a claimed job that no worker is attending to, unless it is still running.
pub(crate) fn settle_orphan(store: &Transaction, home: &Home, step: &RunningStep) -> Result<()> {
    let (Some(job), Some(ticket)) = (step.run.job(), &step.ticket) else { return Ok(()) };
    if let Some(outcome) = orphan(home, ticket, &covey_process::boot_id()).settle()?
        && let Some(mut run) = store.job(job)?
    {
        let tries = run.step(step.step).map_or(0, |step| step.tries);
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

    pub fn feed(&mut self, scene: &Scene, id: JobId, input: Input) -> Result<()> {
        let Some(run) = self.run(scene, id)? else { return Ok(()) };
        let has_changed = !scene.store.advance(run, scene.now, [input])?.is_empty();
        scene.shared.jobs_ended.fetch_add(u64::from(has_changed && !run.state.is_open()), Ordering::Relaxed);
        // Once it is out of this worker's hands, others may change it.
        if run.work.running_since.is_none() {
            self.runs.remove(&id);
        }
        Ok(())
    }

    /// Adopts the jobs of dead workers, and cancels or lets go of its own, as the mode says.
    pub fn attend(&mut self, scene: &Scene, running: &[RunningStep], turn: &Turn) -> Result<()> {
        let (shared, store) = (scene.shared, scene.store);
        for step in running {
            let Some(job) = step.run.job() else { continue };
            match scene.stop() {
                Some(stop) if scene.is_mine(step) => self.feed(scene, job, stop)?,
                _ if scene.is_mine(step) && scene.mode == Mode::Leaving => settle_orphan(store, &shared.home, step)?,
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
        shared: &Shared,
        run: JobRun,
        env: Option<EnvId>,
        seat: Seat,
        record: Record,
    ) -> Execution {
        let (id, plan, attempt) =
            (run.id.job().expect("it was claimed as a job"), run.work.plan.clone(), run.work.attempts());
        self.runs.insert(id, run);
        let own = [(JOB_ID, id.to_string()), ("COVEY_JOB_ATTEMPT", attempt.to_string()), (SEAT, seat.0.to_string())];
        Execution {
            command: plan.command.clone(),
            cwd: plan.cwd.clone().into(),
            env: self.environment(&shared.home, env),
            variables: plan.env.clone().into_iter().chain(own.map(|(name, value)| (name.to_owned(), value))).collect(),
            secrets: plan.secrets.clone(),
            input: None,
            log: shared.home.job_log(id, attempt),
            log_cap: shared.settings.log_cap(),
            timeout: plan.timeout,
            record,
            sync_start: shared.boot.is_none(),
            harvest: None,
        }
    }

    pub fn forget_environment(&mut self) {
        self.last_env = None;
    }

    fn environment(&mut self, home: &Home, id: Option<EnvId>) -> Result<Arc<Environment>, String> {
        let id = id.ok_or("it has no environment")?;
        match &self.last_env {
            Some((last, env)) if *last == id => Ok(env.clone()),
            _ => {
                let env = Environment::load(&home.environment(&id));
                let env = env.map_err(|error| format!("its environment cannot be read: {error}"))?;
                Ok(self.last_env.insert((id, Arc::new(env))).1.clone())
            }
        }
    }
}
