//! The part of a turn that concerns jobs.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use covey_actors::executor::{JobLaunch, Orphan};
use covey_actors::home::Home;
use covey_pipelines::ids::{EnvId, JobId, StepId};
use covey_pipelines::job::JobRun;
use covey_pipelines::run::Input;
use covey_process::Environment;
use covey_process::keeper::Record;
use covey_queue::{Appetite, ClaimedJob, RunningStep, Ticket};

use super::Mode;
use super::roster::{ClaimKey, Work};
use super::turn::{NewClaim, Scene, Turn};
use crate::Result;
use crate::desk::Transaction;

#[derive(Default)]
pub(super) struct JobBooks {
    /// The jobs that this worker has claimed.
    runs: HashMap<JobId, JobRun>,
    /// The environment of the last claim, since a batch shares one.
    last_env: Option<(EnvId, Arc<Environment>)>,
}

fn record(home: &Home, ticket: &Ticket) -> Record {
    Record { path: home.records().join(&ticket.record), serial: ticket.serial }
}

pub(crate) fn orphan(home: &Home, ticket: &Ticket, boot: &Option<String>) -> Orphan {
    Orphan { record: record(home, ticket), rebooted: ticket.boot != *boot }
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

    /// Adopts, cancels and claims jobs, as the mode says.
    pub fn attend(
        &mut self,
        scene: &Scene,
        running: &mut [RunningStep],
        lookahead: u32,
        turn: &mut Turn,
    ) -> Result<()> {
        let (shared, store) = (scene.shared, scene.store);
        for step in running.iter_mut() {
            let Some(job) = step.run.job() else { continue };
            if scene.mode == Mode::Working && !scene.is_mine(step) && !turn.peers.contains(&step.worker) {
                store.hand_over_jobs(&step.worker, &shared.worker)?;
                step.worker = shared.worker.clone();
                self.runs.remove(&job);
            }
            match scene.stop() {
                Some(stop) if scene.is_mine(step) => self.feed(scene, job, stop)?,
                _ if scene.is_mine(step) && scene.mode == Mode::Leaving => settle_orphan(store, &shared.home, step)?,
                _ => {}
            }
        }
        // A draining worker still runs what its jobs are waiting for, or they would never end.
        let (slots, ahead) = match scene.mode {
            Mode::Working => (shared.duty.slots, lookahead),
            Mode::Draining if running.iter().any(|step| scene.is_mine(step)) => (0, 0),
            _ => return Ok(()),
        };
        let in_use: HashSet<&str> =
            running.iter().filter_map(|step| Some(step.ticket.as_ref()?.record.as_str())).collect();
        let mut records =
            (0..).map(|number| format!("{}-{number}", shared.worker)).filter(|name| !in_use.contains(name.as_str()));
        let ticket = || Ticket {
            record: records.next().expect("endless"),
            serial: shared.last_serial.fetch_add(1, Ordering::Relaxed) + 1,
            boot: shared.boot.clone(),
        };
        let appetite = Appetite { worker: &shared.worker, queues: &shared.duty.queues, slots, ahead };
        let claims = store.claim_jobs(scene.now, &appetite, running, ticket)?;
        turn.wake_by(claims.wake_at);
        turn.wants_news |= claims.has_room;
        turn.slots_lent = claims.slots_lent;
        turn.new_claims.extend(claims.jobs.into_iter().map(|job| self.new_claim(scene, job)).collect::<Vec<_>>());
        if turn.new_claims.is_empty() {
            self.last_env = None;
        }
        Ok(())
    }

    fn new_claim(&mut self, scene: &Scene, job: ClaimedJob) -> NewClaim {
        let (shared, run) = (scene.shared, job.run);
        let id = run.id.job().expect("it was claimed as a job");
        let launch = JobLaunch {
            id,
            attempt: run.work.attempts(),
            plan: run.work.plan.clone(),
            env: self.environment(&shared.home, job.env),
            record: record(&shared.home, &job.ticket),
            log_cap: shared.settings.log_cap(),
            sync_start: shared.boot.is_none(),
        };
        let key =
            ClaimKey { run: run.id.clone(), step: job.step, tries: run.step(job.step).map_or(0, |step| step.tries) };
        self.runs.insert(id, run);
        NewClaim { key, work: Work::Job(Arc::new(launch)), is_urgent: job.borrowed }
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
