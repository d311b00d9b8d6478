//! What is going on, and which work waits for something that only the user can do.

use covey_pipelines::ids::{Name, RunId};
use covey_pipelines::run::{RunKind, RunState};
use covey_pipelines::step::StepState;
use covey_pipelines::text::{count, list};
use covey_pipelines::units::Timestamp;
use covey_queue::{Counts, Store, WorkerKind, WorkerProfile};
use serde::{Deserialize, Serialize};

use super::{Check, Part};
use crate::Result;
use crate::engine::Terms;
use crate::service::machines::unserved;
use crate::service::queues::{self, QueueReport};
use crate::service::{Service, shell_word};

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct Activity {
    /// This home's, or `None` if it is not running.
    pub daemon: Option<WorkerProfile>,
    /// Those that take jobs, the daemon too.
    pub workers: usize,
    /// Of all queues together.
    pub jobs: Counts,
    pub queues: Vec<QueueReport>,
    /// The swarms and pipelines of all projects that have not ended, oldest first.
    pub runs: Vec<OpenRun>,
    pub next_schedule_at: Option<Timestamp>,
    /// Jobs and detached runs that no worker is there for.
    pub stranded: u64,
    #[serde(skip)]
    is_daemon_outdated: bool,
    /// The pid of a daemon that only serves the API.
    #[serde(skip)]
    api_server: Option<u32>,
    /// On any machine.
    #[serde(skip)]
    has_a_daemon: bool,
    /// The queues with a job whose labels none of their workers has, each with why it waits.
    #[serde(skip)]
    lacking_labels: Vec<(Name, String)>,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct OpenRun {
    pub id: RunId,
    pub kind: RunKind,
    pub state: RunState,
    pub detached: bool,
    pub created_at: Timestamp,
}

pub(super) fn sum<'a>(queues: impl IntoIterator<Item = &'a Counts>) -> Counts {
    let mut all: Counts = StepState::ALL.iter().map(|state| (*state, 0)).collect();
    queues.into_iter().flatten().for_each(|(state, jobs)| *all.entry(*state).or_default() += jobs);
    all
}

impl Service {
    pub(super) fn activity(&self, store: &mut Store) -> Result<Activity> {
        let (daemon, workers, queues, rows, next_schedule_at) = store.read(|store| {
            let (daemon, workers) = (self.live_daemon(store)?, self.live_workers(store)?);
            Result::<_>::Ok((daemon, workers, queues::reports(store)?, store.open_runs()?, store.next_firing()?))
        })?;
        let mut runs = Vec::new();
        for row in rows {
            let row = self.with_liveness(store, row)?;
            let (detached, head) = (row.env.is_some(), row.head);
            let run = OpenRun { id: head.id, kind: row.kind, state: head.state, detached, created_at: head.created_at };
            runs.extend((run.state.is_open() || run.state == RunState::Interrupted).then_some(run));
        }
        let is_served = |queue| workers.iter().any(|worker| worker.serves(queue));
        let open_queues = queues.iter().filter(|it| !it.queue.paused && it.counts[&StepState::Queued] > 0);
        let (served, deserted): (Vec<_>, Vec<_>) = open_queues.partition(|it| is_served(Some(&it.queue.name)));
        let mut lacking_labels = Vec::new();
        // A machine's housekeeping may well wait while that is off.
        for queue in served.iter().map(|it| &it.queue.name).filter(|name| **name != Name::housekeeping()) {
            let requirements = store.read(|store| store.requirements_in(queue))?;
            let why = requirements.iter().find_map(|labels| unserved(&workers, Some(queue), Terms::of(labels, None)));
            lacking_labels.extend(why.map(|why| (queue.clone(), why)));
        }
        let ownerless = runs.iter().filter(|run| run.detached && run.state != RunState::Running && !is_served(None));
        Ok(Activity {
            lacking_labels,
            stranded: deserted.iter().map(|it| it.counts[&StepState::Queued]).sum::<u64>() + ownerless.count() as u64,
            is_daemon_outdated: daemon.as_ref().is_some_and(|daemon| self.is_outdated(daemon).unwrap_or(true)),
            api_server: self.api_servers()?.first().map(|server| server.pid),
            has_a_daemon: workers.iter().any(|worker| worker.profile.kind == WorkerKind::Daemon),
            daemon: daemon.map(|daemon| daemon.profile),
            workers: workers.iter().filter(|worker| worker.profile.kind.takes_jobs()).count(),
            jobs: sum(queues.iter().map(|queue| &queue.counts)),
            queues,
            runs,
            next_schedule_at,
        })
    }
}

pub(super) fn unverified() -> Vec<Check> {
    [Part::Daemon, Part::Queues, Part::Runs].map(|part| part.unverified("only the store can tell")).into()
}

impl Activity {
    pub(super) fn checks(&self) -> Vec<Check> {
        [vec![self.check_daemon()], self.check_queues(), self.check_runs()].concat()
    }

    fn check_daemon(&self) -> Check {
        let absent = self.api_server.map_or("not running".into(), |pid| format!("only serving the API, as pid {pid}"));
        let stopped = |but: &str| Part::Daemon.degraded(format!("it is {absent}, {but}"), "covey daemon start");
        match &self.daemon {
            Some(daemon) if self.is_daemon_outdated => Part::Daemon
                .degraded(format!("it runs another build of covey, as pid {}", daemon.pid), "covey daemon restart"),
            Some(daemon) => Part::Daemon.healthy(format!(
                "running as pid {}, with {}",
                daemon.pid,
                count(daemon.slots as usize, "slot")
            )),
            None if self.stranded > 0 => {
                stopped(&format!("and no worker is there for {}", count(self.stranded as usize, "queued run")))
            }
            None if self.workers == 0 && self.jobs[&StepState::Running] > 0 => {
                stopped("so no outcome of a running job is recorded")
            }
            None if self.next_schedule_at.is_some() && !self.has_a_daemon => stopped("so no schedule fires"),
            None => Part::Daemon.healthy(format!("{absent}, and nothing waits for it")),
        }
    }

    fn check_queues(&self) -> Vec<Check> {
        let held_up = |report: &QueueReport| {
            let (name, queued) = (&report.queue.name, report.counts[&StepState::Queued] as usize);
            let message = format!("`{name}` is paused, with {} queued", count(queued, "job"));
            let fix = format!("covey queue resume {}", shell_word(name.as_str()));
            (report.queue.paused && queued > 0).then(|| Part::Queues.degraded(message, fix))
        };
        let [running, queued] = [StepState::Running, StepState::Queued].map(|state| self.jobs[&state] as usize);
        let summary = format!("{} running and {queued} queued", count(running, "job"));
        let lacking = self.lacking_labels.iter().map(|(name, why)| {
            let fix = format!("covey job list --state queued --queue {}", shell_word(name.as_str()));
            Part::Queues.degraded(format!("a job waits in `{name}`: {why}"), fix)
        });
        or_healthy(self.queues.iter().filter_map(held_up).chain(lacking).collect(), Part::Queues, summary)
    }

    fn check_runs(&self) -> Vec<Check> {
        // A detached one is the workers' to go on with.
        let interrupted = self.runs.iter().filter(|run| run.state == RunState::Interrupted && !run.detached);
        let finding = |OpenRun { kind, id, .. }: &OpenRun| {
            Part::Runs.degraded(format!("the {kind} {id} was interrupted"), format!("covey {kind} resume {id}"))
        };
        let open: Vec<String> = self.runs.iter().map(|run| format!("{} {} {}", run.kind, run.id, run.state)).collect();
        let summary = if open.is_empty() { "no swarm or pipeline is under way".into() } else { list(&open) };
        or_healthy(interrupted.map(finding).collect(), Part::Runs, summary)
    }
}

pub(super) fn or_healthy(findings: Vec<Check>, part: Part, summary: String) -> Vec<Check> {
    if findings.is_empty() { vec![part.healthy(summary)] } else { findings }
}
