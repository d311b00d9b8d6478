//! Which jobs and pipeline steps start next: the highest priority first, then the oldest, within every limit.
//!
//! A claim reads only the heads of the queues. A job that finds its lock held is parked on that lock,
//! and is not looked at again until the lock is free, so waiting jobs cost nothing.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use covey_pipelines::ids::{EnvId, JobId, Name, RunId, StepId, WorkerId};
use covey_pipelines::job::JobRun;
use covey_pipelines::job::queue::Queue;
use covey_pipelines::pipeline::PipelineRun;
use covey_pipelines::units::Timestamp;
use covey_sql::{Json, Row, params};

use crate::lines::{LineName, ready};
use crate::{Result, RunningStep, Seat, Ticket, Writer};

/// How many awaited steps of one lender are looked at for one that can start.
const AWAITED_TRIED: u32 = 256;
/// Steps that another worker is looking at may be left by it, and then nobody rings.
const LOOK_AGAIN: Duration = Duration::from_millis(10);
/// A claim steps over the dead rows of earlier ones, and autovacuum comes only once a minute. Whoever claims a job
/// whose id is a multiple of this sees to it sooner.
const JOBS_BETWEEN_VACUUMS: i64 = 100_000;

pub struct Appetite<'a> {
    pub worker: &'a WorkerId,
    /// The queues to take jobs from. Empty means all, and `None` that it takes no jobs.
    pub queues: Option<&'a [Name]>,
    /// Its own pipelines whose steps may start. They must be current.
    pub pipelines: Vec<&'a mut PipelineRun>,
    /// The worker's. With `None` it takes steps whatever they require.
    pub labels: Option<&'a [Name]>,
    pub slots: u32,
    /// How many more to claim before a slot is free for them. Never one that a limit or lock applies to.
    pub ahead: u32,
    /// Locks that a swarm waits for. Otherwise a queue of jobs would pass one along and never let go of it.
    pub spoken_for: &'a [Name],
}

pub struct Claim {
    pub of: Claimed,
    pub step: StepId,
    pub seat: Seat,
    pub ticket: Ticket,
    /// It runs in the slot of a step that waits for it.
    pub borrowed: bool,
}

pub enum Claimed {
    Job(Box<JobRun>, Option<EnvId>),
    Pipeline(RunId),
}

#[derive(Default)]
pub struct Claims {
    /// In the order in which they are to start.
    pub steps: Vec<Claim>,
    /// Whether the worker could take more, were there more to take.
    pub has_room: bool,
    /// How many of the worker's steps are waiting for one that runs in their place.
    pub slots_lent: u32,
    /// When a delay, a backoff or a rate limit next runs out.
    pub wake_at: Option<Timestamp>,
}

struct Candidate {
    run: i64,
    step: StepId,
    queue: String,
    priority: i32,
    locks: Vec<Name>,
    lender: Option<Seat>,
    line: LineName,
}

fn candidate(row: &Row) -> covey_sql::Result<Candidate> {
    Ok(Candidate {
        run: row.get(0)?,
        step: StepId(row.get(1)?),
        queue: row.get(2)?,
        priority: row.get(3)?,
        locks: row.get::<Option<Json<_>>>(4)?.map_or(Vec::new(), |locks| locks.0),
        lender: row.get::<Option<i64>>(5)?.map(Seat),
        line: LineName(row.get(6)?),
    })
}

/// A running step's share of the limits.
struct Share {
    queue: Option<Name>,
    locks: Vec<Name>,
    lender: Option<Seat>,
    is_mine: bool,
}

/// Where steps wait.
enum Source<'a> {
    Jobs(Queue),
    Pipeline(&'a mut PipelineRun),
}

/// The ready steps of one source that require the same labels, and are parked on one lock or on none.
struct Line {
    queue: String,
    name: LineName,
    head: VecDeque<Candidate>,
}

struct Claimer<'a, T> {
    store: &'a Writer<'a>,
    now: Timestamp,
    worker: &'a WorkerId,
    labels: Option<&'a [Name]>,
    slots: u32,
    ticket: T,
    sources: HashMap<String, Source<'a>>,
    running: HashMap<Seat, Share>,
    claims: Claims,
    /// The jobs that are claimed but for the store, which takes many as cheaply as one.
    picked: Vec<Pick>,
}

struct Pick {
    job: JobId,
    step: StepId,
    ticket: Ticket,
    borrowed: bool,
}

impl Writer<'_> {
    /// `running` are the steps that hold a share of the limits. `ticket` gives each claim its ticket.
    pub fn claim(
        &self,
        now: Timestamp,
        appetite: Appetite,
        running: &[RunningStep],
        ticket: impl FnMut() -> Ticket,
    ) -> Result<Claims> {
        let mut next_due = self.next_due()?;
        if next_due.is_some_and(|due| due <= now) {
            self.run("UPDATE steps SET due_at = NULL WHERE due_at <= ?1", [now.0])?;
            next_due = self.next_due()?;
        }
        let queues = appetite.queues.map(|only| self.served_queues(only)).transpose()?.into_iter().flatten();
        let mut sources: HashMap<_, _> = queues.map(|queue| (queue.name.to_string(), Source::Jobs(queue))).collect();
        for run in appetite.pipelines.into_iter().filter(|run| run.accepts_claims()) {
            sources.insert(format!("#{}", self.number(&run.id)?), Source::Pipeline(run));
        }
        let share = |step: &RunningStep| {
            // The steps of swarms have no ticket, and take no slot.
            let is_mine = step.worker == *appetite.worker && step.ticket.is_some();
            (step.seat, Share { queue: step.queue.clone(), locks: step.locks.clone(), lender: step.lender, is_mine })
        };
        let mut claimer = Claimer {
            store: self,
            now,
            worker: appetite.worker,
            labels: appetite.labels,
            slots: appetite.slots,
            ticket,
            sources,
            running: running.iter().filter(|step| step.ticket.is_some() || !step.locks.is_empty()).map(share).collect(),
            claims: Claims { wake_at: next_due, ..Claims::default() },
            picked: Vec::new(),
        };
        claimer.claim_awaited()?;
        claimer.claim_in_order(appetite.ahead, appetite.spoken_for)?;
        claimer.start_picked()?;
        Ok(claimer.claims)
    }
}

impl<T: FnMut() -> Ticket> Claimer<'_, T> {
    /// Each step that waits for others lets one of them run in its place.
    fn claim_awaited(&mut self) -> Result<()> {
        let next_lender = |store: &Writer, past: i64| {
            store.one("SELECT min(lender) FROM steps WHERE lender > ?1", [past], |row| row.get(0))
        };
        let mut past = 0;
        while let Some(lender) = next_lender(self.store, past)?.flatten().map(Seat) {
            (past, self.claims.has_room) = (lender.0, true);
            // The slot of another worker's step is of no use here.
            let has_a_slot = |share: &Share| share.is_mine || self.slots_in_use().0 < self.slots;
            if !self.running.get(&lender).is_some_and(has_a_slot)
                || self.running.values().any(|it| it.lender == Some(lender))
            {
                continue;
            }
            let chain = std::iter::successors(Some(lender), |seat| self.running.get(seat)?.lender);
            let ancestors: Vec<Seat> = chain.take(self.running.len()).collect();
            self.start_picked()?;
            let sql = concat!(
                "SELECT run, step, queue, priority, locks, lender, parked_on FROM steps INDEXED BY steps_awaited WHERE lender = ?1 AND ",
                ready!(),
                " ORDER BY priority DESC, run, step"
            );
            for step in self.store.first(AWAITED_TRIED, sql, [lender.0], candidate)? {
                if step.line.suits(self.labels)
                    && self.held_lock(&step, &ancestors).is_none()
                    && self.has_room_in(&step.queue, &ancestors)?
                {
                    self.claim(step, true)?;
                    break;
                }
            }
        }
        Ok(())
    }

    /// How many of the worker's slots are in use, and how many more are lent.
    fn slots_in_use(&self) -> (u32, u32) {
        let lenders: HashSet<Seat> = self.running.values().filter_map(|share| share.lender).collect();
        let mine = || self.running.iter().filter(|(_, share)| share.is_mine);
        let lent = mine().filter(|(seat, _)| lenders.contains(seat)).count() as u32;
        (mine().count() as u32 - lent, lent)
    }

    fn claim_in_order(&mut self, ahead: u32, spoken_for: &[Name]) -> Result<()> {
        let (in_use, lent) = self.slots_in_use();
        let ahead = if lent == 0 { ahead } else { 0 };
        let (free, most) = (self.slots.saturating_sub(in_use), (self.slots + ahead).saturating_sub(in_use));
        let (mut lines, mut taken) = (if most > 0 { self.lines()? } else { Vec::new() }, 0);
        while taken < most {
            let mut open = Vec::new();
            for mut line in lines {
                let mut held = self.running.values().flat_map(|share| &share.locks).chain(spoken_for);
                let is_held = !line.name.lock().is_empty() && held.any(|lock| lock.as_str() == line.name.lock());
                if !is_held && self.has_room_in(&line.queue, &[])? && self.refill(&mut line, most - taken)? {
                    open.push(line);
                }
            }
            lines = open;
            // Among jobs a pipeline has priority 0. Its steps' own priorities only order them.
            let rank = |step: &Candidate| {
                (if step.queue.starts_with('#') { 0 } else { step.priority }, Reverse(step.run), step.priority)
            };
            let best = lines.iter_mut().max_by_key(|line| (rank(&line.head[0]), Reverse(line.head[0].step)));
            let Some(step) = best.and_then(|line| line.head.pop_front()) else { break };
            if let Some(lock) = self.held_lock(&step, &[]).or(step.locks.iter().find(|lock| spoken_for.contains(lock)))
            {
                self.store.run(
                    "UPDATE steps SET parked_on = ?3 WHERE run = ?1 AND step = ?2",
                    params![step.run, step.step.0, step.line.parked_on(lock).0],
                )?;
                continue;
            }
            if taken >= free && (self.is_limited(&step.queue) || !step.locks.is_empty()) {
                break;
            }
            self.claim(step, false)?;
            taken += 1;
        }
        self.claims.has_room |= taken < free;
        self.claims.slots_lent = self.slots_in_use().1;
        Ok(())
    }

    fn lines(&self) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        for queue in self.sources.keys() {
            let names = self.store.lines_of(queue, self.labels)?.into_iter();
            lines.extend(names.map(|name| Line { queue: queue.clone(), name, head: VecDeque::new() }));
        }
        Ok(lines)
    }

    /// Says whether the line has a step.
    fn refill(&mut self, line: &mut Line, wanted: u32) -> Result<bool> {
        if !line.head.is_empty() {
            return Ok(true);
        }
        macro_rules! in_line {
            () => {
                concat!(
                    "SELECT run, step, queue, priority, locks, lender, parked_on FROM steps WHERE queue = ?1 AND parked_on = ?2 AND ",
                    ready!(),
                    " ORDER BY priority DESC, run, step"
                )
            };
        }
        self.start_picked()?;
        let (store, which) = (self.store, [&line.queue, &line.name.0]);
        line.head = store.first(wanted, concat!(in_line!(), "/*+ FOR UPDATE SKIP LOCKED */"), which, candidate)?.into();
        if !line.head.is_empty() && self.is_limited(&line.queue) {
            store.be_alone()?;
        }
        if line.head.is_empty() && store.horizon.is_some() && store.one(in_line!(), which, |_| Ok(()))?.is_some() {
            self.wake_by(Some(self.now.plus(LOOK_AGAIN)));
        }
        Ok(!line.head.is_empty())
    }

    fn is_limited(&self, source: &str) -> bool {
        matches!(&self.sources[source], Source::Jobs(queue) if queue.slots.is_some() || queue.rate.is_some())
    }

    fn wake_by(&mut self, time: Option<Timestamp>) {
        self.claims.wake_at = self.claims.wake_at.into_iter().chain(time).min();
    }

    fn held_lock<'s>(&self, step: &'s Candidate, ancestors: &[Seat]) -> Option<&'s Name> {
        let is_held = |lock: &&Name| {
            self.running.iter().any(|(seat, share)| share.locks.contains(lock) && !ancestors.contains(seat))
        };
        step.locks.iter().find(is_held)
    }

    fn has_room_in(&mut self, source: &str, ancestors: &[Seat]) -> Result<bool> {
        let queue = match self.sources.get(source) {
            Some(Source::Jobs(queue)) => queue,
            other => return Ok(other.is_some()),
        };
        if let Some(slots) = queue.slots {
            let holders = || self.running.iter().filter(|(_, share)| share.queue.as_ref() == Some(&queue.name));
            if holders().count() >= slots.get() as usize && !holders().any(|(seat, _)| ancestors.contains(seat)) {
                return Ok(false);
            }
        }
        let opens_at = self.store.rate_opens_at(queue, self.now)?;
        self.wake_by(opens_at);
        Ok(opens_at.is_none())
    }

    fn claim(&mut self, Candidate { run, step, queue, locks, lender, .. }: Candidate, borrowed: bool) -> Result<()> {
        let (store, ticket, seat) = (self.store, (self.ticket)(), Seat::of(run, step));
        if lender.is_some() {
            store.be_alone()?;
        }
        if queue.starts_with('#') {
            self.start_picked()?;
        }
        let queue = match self.sources.get_mut(&queue).expect("it had room") {
            Source::Jobs(queue) => {
                store.count_start(queue, self.now)?;
                self.picked.push(Pick { job: JobId(run), step, ticket, borrowed });
                Some(queue.name.clone())
            }
            Source::Pipeline(pipeline) => {
                store.claim_steps(pipeline, &[step], self.now, self.worker, Some(&ticket))?;
                self.claims.steps.push(Claim {
                    of: Claimed::Pipeline(pipeline.id.clone()),
                    step,
                    seat,
                    ticket,
                    borrowed,
                });
                None
            }
        };
        self.running.insert(seat, Share { queue, locks, lender, is_mine: true });
        Ok(())
    }

    fn start_picked(&mut self) -> Result<()> {
        if self.picked.is_empty() {
            return Ok(());
        }
        let mut jobs = self.store.jobs(&self.picked.iter().map(|pick| pick.job).collect::<Vec<_>>())?;
        let claims = jobs.iter_mut().zip(&self.picked);
        let claims = claims.map(|((job, _), pick)| (job, std::slice::from_ref(&pick.step), Some(&pick.ticket)));
        self.store.claim_all(self.now, self.worker, claims.collect())?;
        if self.picked.iter().any(|pick| pick.job.0 % JOBS_BETWEEN_VACUUMS == 0) {
            self.store.sql.start_vacuum("steps");
        }
        for ((run, env), Pick { job, step, ticket, borrowed }) in jobs.into_iter().zip(self.picked.drain(..)) {
            let (of, seat) = (Claimed::Job(Box::new(run), env), Seat::of(job.0, step));
            self.claims.steps.push(Claim { of, step, seat, ticket, borrowed });
        }
        Ok(())
    }
}
