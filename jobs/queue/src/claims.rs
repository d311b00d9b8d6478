//! Which jobs start next: the highest priority first, then the oldest, within every limit.
//!
//! A claim reads only the heads of the queues. A job that finds its lock held is parked on that lock,
//! and is not looked at again until the lock is free, so waiting jobs cost nothing.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};

use covey_pipelines::ids::{EnvId, JobId, Name, StepId, WorkerId};
use covey_pipelines::job::JobRun;
use covey_pipelines::job::queue::Queue;
use covey_pipelines::units::Timestamp;
use rusqlite::{Row, params};

use crate::columns::{Json, Word};
use crate::{Error, Reader, Result, RunningStep, Ticket, Writer};

/// The same words as in the index `steps_ready`, or SQLite would not use it.
macro_rules! ready {
    () => {
        "queue IS NOT NULL AND worker IS NULL AND due_at IS NULL AND has_needs = 0"
    };
}

/// How many awaited jobs of one lender are looked at for one that can start.
const AWAITED_TRIED: u32 = 256;

pub struct Appetite<'a> {
    pub worker: &'a WorkerId,
    /// Empty means all.
    pub queues: &'a [Name],
    pub slots: u32,
    /// How many more to claim before a slot is free for them. Never a job that a limit or lock applies to.
    pub ahead: u32,
}

pub struct ClaimedJob {
    pub run: JobRun,
    pub step: StepId,
    pub env: Option<EnvId>,
    pub ticket: Ticket,
    /// It runs in the slot of a job that waits for it.
    pub borrowed: bool,
}

#[derive(Default)]
pub struct Claims {
    /// In the order in which they are to start.
    pub jobs: Vec<ClaimedJob>,
    /// Whether the worker could take more, were there more to take.
    pub has_room: bool,
    /// How many of the worker's jobs are waiting for one that runs in their place.
    pub slots_lent: u32,
    /// When a delay, a backoff or a rate limit next runs out.
    pub wake_at: Option<Timestamp>,
}

struct Candidate {
    id: JobId,
    step: StepId,
    queue: Name,
    priority: i32,
    locks: Vec<Name>,
    lender: Option<JobId>,
}

fn candidate(row: &Row) -> rusqlite::Result<Candidate> {
    Ok(Candidate {
        id: JobId(row.get(0)?),
        step: StepId(row.get(1)?),
        queue: row.get::<_, Word<_>>(2)?.0,
        priority: row.get(3)?,
        locks: row.get::<_, Option<Json<_>>>(4)?.map_or(Vec::new(), |locks| locks.0),
        lender: row.get::<_, Option<i64>>(5)?.map(JobId),
    })
}

/// A running job's share of the limits.
struct Share {
    queue: Name,
    locks: Vec<Name>,
    lender: Option<JobId>,
    is_mine: bool,
}

/// The ready jobs of one queue that are parked on one lock, or on none.
struct Line {
    queue: Name,
    parked_on: String,
    head: VecDeque<Candidate>,
}

struct Claimer<'a, T> {
    store: &'a Writer<'a>,
    now: Timestamp,
    appetite: &'a Appetite<'a>,
    ticket: T,
    queues: HashMap<Name, Queue>,
    running: HashMap<JobId, Share>,
    claims: Claims,
}

impl Writer<'_> {
    /// `running` is the store's running steps. `ticket` gives each claimed job its ticket.
    pub fn claim_jobs(
        &self,
        now: Timestamp,
        appetite: &Appetite,
        running: &[RunningStep],
        ticket: impl FnMut() -> Ticket,
    ) -> Result<Claims> {
        self.run("UPDATE steps SET due_at = NULL WHERE due_at <= ?1", [now.0])?;
        let next_due = self.one("SELECT min(due_at) FROM steps WHERE due_at IS NOT NULL", [], |row| row.get(0))?;
        let share = |step: &RunningStep| {
            let is_mine = step.worker == *appetite.worker;
            Some((
                step.run.job()?,
                Share { queue: step.queue.clone()?, locks: step.locks.clone(), lender: step.lender, is_mine },
            ))
        };
        let mut claimer = Claimer {
            store: self,
            now,
            appetite,
            ticket,
            queues: self.served_queues(appetite.queues)?.into_iter().map(|queue| (queue.name.clone(), queue)).collect(),
            running: running.iter().filter_map(share).collect(),
            claims: Claims { wake_at: next_due.flatten().map(Timestamp), ..Claims::default() },
        };
        claimer.claim_awaited()?;
        claimer.claim_in_order()?;
        Ok(claimer.claims)
    }
}

impl<T: FnMut() -> Ticket> Claimer<'_, T> {
    /// Each job that waits for others lets one of them run in its place.
    fn claim_awaited(&mut self) -> Result<()> {
        let lenders =
            self.store.all("SELECT DISTINCT lender FROM steps WHERE lender IS NOT NULL", [], |row| row.get(0))?;
        for lender in lenders.into_iter().map(JobId) {
            self.claims.has_room = true;
            // A worker with no slots is draining, and serves only its own jobs.
            let may_lend = self.running.get(&lender).is_some_and(|share| share.is_mine || self.appetite.slots > 0);
            if !may_lend || self.is_lending(lender) {
                continue;
            }
            let chain = std::iter::successors(Some(lender), |job| self.running.get(job)?.lender);
            let ancestors: Vec<JobId> = chain.take(self.running.len()).collect();
            let sql = concat!(
                "SELECT run, step, queue, priority, locks, lender FROM steps INDEXED BY steps_awaited WHERE lender = ?1 AND ",
                ready!(),
                " ORDER BY priority DESC, run"
            );
            for job in self.store.first(AWAITED_TRIED, sql, [lender.0], candidate)? {
                if self.held_lock(&job, &ancestors).is_none() && self.has_room_in(&job.queue, &ancestors)? {
                    self.claim(job, true)?;
                    break;
                }
            }
        }
        Ok(())
    }

    fn claim_in_order(&mut self) -> Result<()> {
        let mine: Vec<&JobId> = self.running.iter().filter(|(_, share)| share.is_mine).map(|(id, _)| id).collect();
        let lenders: HashSet<JobId> = self.running.values().filter_map(|share| share.lender).collect();
        self.claims.slots_lent = mine.iter().filter(|id| lenders.contains(id)).count() as u32;
        let in_use = mine.len() as u32 - self.claims.slots_lent;
        let ahead = if lenders.is_empty() { self.appetite.ahead } else { 0 };
        let (free, most) =
            (self.appetite.slots.saturating_sub(in_use), (self.appetite.slots + ahead).saturating_sub(in_use));
        let (mut lines, mut taken) = (if most > 0 { self.lines()? } else { Vec::new() }, 0);
        while taken < most {
            let mut open = Vec::new();
            for mut line in lines {
                let holds = |share: &Share| share.locks.iter().any(|lock| lock.as_str() == line.parked_on);
                let is_held = !line.parked_on.is_empty() && self.running.values().any(holds);
                if !is_held && self.has_room_in(&line.queue, &[])? && self.refill(&mut line, most - taken)? {
                    open.push(line);
                }
            }
            lines = open;
            let best = lines.iter_mut().max_by_key(|line| (line.head[0].priority, Reverse(line.head[0].id)));
            let Some(job) = best.and_then(|line| line.head.pop_front()) else { break };
            if let Some(lock) = self.held_lock(&job, &[]) {
                self.store.run("UPDATE steps SET parked_on = ?2 WHERE run = ?1", params![job.id.0, lock.as_str()])?;
                continue;
            }
            let queue = &self.queues[&job.queue];
            if taken >= free && (queue.slots.is_some() || queue.rate.is_some() || !job.locks.is_empty()) {
                break;
            }
            self.claim(job, false)?;
            taken += 1;
        }
        self.claims.has_room |= taken < free;
        Ok(())
    }

    fn lines(&self) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        for queue in self.queues.keys() {
            let sql = concat!("SELECT min(parked_on) FROM steps WHERE queue = ?1 AND parked_on > ?2 AND ", ready!());
            let mut parked_on = Some(String::new());
            while let Some(lock) = parked_on {
                parked_on = self.store.one(sql, [queue.as_str(), &lock], |row| row.get(0))?.flatten();
                lines.push(Line { queue: queue.clone(), parked_on: lock, head: VecDeque::new() });
            }
        }
        Ok(lines)
    }

    /// Says whether the line has a job.
    fn refill(&self, line: &mut Line, wanted: u32) -> Result<bool> {
        if line.head.is_empty() {
            let sql = concat!(
                "SELECT run, step, queue, priority, locks, lender FROM steps WHERE queue = ?1 AND parked_on = ?2 AND ",
                ready!(),
                " ORDER BY priority DESC, run"
            );
            line.head = self.store.first(wanted, sql, [line.queue.as_str(), &line.parked_on], candidate)?.into();
        }
        Ok(!line.head.is_empty())
    }

    fn is_lending(&self, job: JobId) -> bool {
        self.running.values().any(|share| share.lender == Some(job))
    }

    fn held_lock<'j>(&self, job: &'j Candidate, ancestors: &[JobId]) -> Option<&'j Name> {
        let is_held =
            |lock: &&Name| self.running.iter().any(|(id, share)| share.locks.contains(lock) && !ancestors.contains(id));
        job.locks.iter().find(is_held)
    }

    fn has_room_in(&mut self, name: &Name, ancestors: &[JobId]) -> Result<bool> {
        let Some(queue) = self.queues.get(name) else { return Ok(false) };
        if let Some(slots) = queue.slots {
            let holders: Vec<&JobId> =
                self.running.iter().filter(|(_, share)| share.queue == *name).map(|(id, _)| id).collect();
            if holders.len() >= slots.get() as usize && !holders.iter().any(|holder| ancestors.contains(holder)) {
                return Ok(false);
            }
        }
        let opens_at = self.store.rate_opens_at(queue, self.now)?;
        self.claims.wake_at = self.claims.wake_at.into_iter().chain(opens_at).min();
        Ok(opens_at.is_none())
    }

    fn claim(&mut self, job: Candidate, borrowed: bool) -> Result<()> {
        let mut run = self.store.job(job.id)?.ok_or(Error::NoSuchJob(job.id))?;
        let ticket = (self.ticket)();
        self.store.claim_steps(&mut run, &[job.step], self.now, self.appetite.worker, Some(&ticket))?;
        self.store.count_start(&self.queues[&job.queue], self.now)?;
        let env = self.store.environment_of(&run.id)?;
        self.running.insert(job.id, Share { queue: job.queue, locks: job.locks, lender: job.lender, is_mine: true });
        self.claims.jobs.push(ClaimedJob { run, step: job.step, env, ticket, borrowed });
        Ok(())
    }
}

impl Reader<'_> {
    /// Those of `only`, or with none of all queues, that are not paused.
    fn served_queues(&self, only: &[Name]) -> Result<Vec<Queue>> {
        let is_served = |queue: &Queue| !queue.paused && (only.is_empty() || only.contains(&queue.name));
        Ok(self.queues()?.into_iter().filter(is_served).collect())
    }

    /// Whether a job in a queue that is not paused is waiting for its time.
    pub fn has_delayed_jobs(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM steps JOIN queues ON name = queue WHERE due_at IS NOT NULL AND NOT paused";
        Ok(self.one(sql, [], |_| Ok(()))?.is_some())
    }

    /// Whether a job in these queues, or with none in any, is running, is due, or has a retry pending.
    pub fn has_jobs_due(&self, only: &[Name]) -> Result<bool> {
        let is_running = |(queue, counts): (&Name, &crate::Counts)| {
            (only.is_empty() || only.contains(queue)) && counts[&covey_pipelines::step::StepState::Running] > 0
        };
        let sql = concat!(
            "SELECT EXISTS (SELECT 1 FROM steps WHERE queue = ?1 AND ",
            ready!(),
            ") OR EXISTS (SELECT 1 FROM steps WHERE queue = ?1 AND due_at IS NOT NULL AND is_retry = 1)"
        );
        let mut any = self.counts()?.iter().any(is_running);
        for queue in self.served_queues(only)? {
            any = any || self.one(sql, [queue.name.as_str()], |row| row.get(0))? == Some(true);
        }
        Ok(any)
    }
}
