//! Jobs: adding and listing them, and what they need of each other.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use covey_pipelines::ids::{EnvId, JobId, Name, StepId};
use covey_pipelines::job::plan::JobPlan;
use covey_pipelines::job::{Job, JobRun};
use covey_pipelines::run::{Input, Kind};
use covey_pipelines::step::{StepState, Task};
use covey_pipelines::units::Timestamp;
use rusqlite::params;

use crate::columns::{Json, Word};
use crate::{Error, Reader, Result, Seat, Window, Writer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Added {
    pub id: JobId,
    /// Whether its key found it there already.
    pub existed: bool,
}

#[derive(Clone, Copy, Default)]
pub struct JobFilter<'a> {
    pub queue: Option<&'a Name>,
    /// Empty means any.
    pub states: &'a [StepState],
}

impl Reader<'_> {
    pub fn job(&self, id: JobId) -> Result<Option<JobRun>> {
        self.load(&id.run())
    }

    pub fn job_state(&self, id: JobId) -> Result<Option<StepState>> {
        let sql = "SELECT state FROM runs WHERE number = ?1 AND queue IS NOT NULL";
        self.one(sql, [id.0], |row| Ok(row.get::<_, Word<_>>(0)?.0))
    }

    /// Newest first. A page costs the same however many jobs there are.
    pub fn job_ids(&self, filter: JobFilter, window: Window) -> Result<Vec<JobId>> {
        let sql = "SELECT number FROM runs INDEXED BY jobs_by_state
                   WHERE queue = ?1 AND state = ?2 AND number < ?3 AND created_at >= ?4 AND created_at < ?5
                   ORDER BY number DESC";
        let (mut ids, (after, before)) = (Vec::new(), window.times());
        for (queue, counts) in self.counts()?.iter().filter(|(queue, _)| filter.queue.is_none_or(|only| only == *queue))
        {
            let is_wanted =
                |state: &&StepState| counts[state] > 0 && (filter.states.is_empty() || filter.states.contains(state));
            for state in counts.keys().filter(is_wanted) {
                let values = params![queue.as_str(), state.as_str(), window.past.unwrap_or(i64::MAX), after, before];
                ids.extend(self.first(window.limit, sql, values, |row| row.get(0).map(JobId))?);
            }
        }
        ids.sort_unstable_by_key(|id| std::cmp::Reverse(*id));
        ids.truncate(window.limit as usize);
        Ok(ids)
    }

    /// The jobs that this one needs and that have not succeeded. One that is gone has no state.
    pub fn unmet_needs(&self, id: JobId) -> Result<Vec<(JobId, Option<StepState>)>> {
        let sql = "SELECT needed, state FROM needs LEFT JOIN runs ON number = needed WHERE run = ?1 ORDER BY needed";
        self.all(sql, [id.0], |row| Ok((JobId(row.get(0)?), row.get::<_, Option<Word<_>>>(1)?.map(|state| state.0))))
    }

    /// The first of those that is not going to succeed.
    pub fn failed_need(&self, id: JobId) -> Result<Option<(JobId, Option<StepState>)>> {
        Ok(self.unmet_needs(id)?.into_iter().find(|(_, state)| !state.is_some_and(StepState::is_open)))
    }

    /// Whether a job is `other`, or is waiting for it through any chain of needs.
    pub fn depends_on(&self, id: JobId, other: JobId) -> Result<bool> {
        let sql = "WITH RECURSIVE chain (run) AS (VALUES (?1) UNION SELECT needed FROM needs JOIN chain USING (run))
                   SELECT 1 FROM chain WHERE run = ?2";
        Ok(self.one(sql, [id.0, other.0], |_| Ok(()))?.is_some())
    }

    fn dependents(&self, id: JobId) -> Result<Vec<JobId>> {
        self.all("SELECT run FROM needs WHERE needed = ?1 ORDER BY run", [id.0], |row| row.get(0).map(JobId))
    }

    /// The first jobs past `past` that ended before `before`.
    pub fn expired_jobs(&self, before: Timestamp, past: JobId, limit: u32) -> Result<Vec<JobId>> {
        let sql = "SELECT number FROM runs WHERE number > ?1 AND queue IS NOT NULL
                   AND state NOT IN ('queued', 'running') AND updated_at < ?2 ORDER BY number";
        self.first(limit, sql, [past.0, before.0], |row| row.get(0).map(JobId))
    }
}

impl Writer<'_> {
    /// Adds jobs in order. One whose key is taken is not added, and answers with the job that has it.
    pub fn add_jobs<'a>(
        &self,
        now: Timestamp,
        jobs: impl IntoIterator<Item = (Arc<JobPlan>, &'a EnvId)>,
    ) -> Result<Vec<Added>> {
        let (mut added, mut doomed) = (Vec::new(), Vec::new());
        let (mut queues, mut environments) = (BTreeMap::<Name, i64>::new(), BTreeMap::<&EnvId, i64>::new());
        for (plan, env) in jobs {
            let find = |key| {
                self.one("SELECT number FROM runs WHERE key = ?1 AND +kind IS NULL", [key], |row| row.get(0).map(JobId))
            };
            if let Some(id) = plan.key.as_ref().map(find).transpose()?.flatten() {
                added.push(Added { id, existed: true });
                continue;
            }
            let mut unmet = Vec::new();
            for &needed in &plan.needs {
                let state = self.job_state(needed)?.ok_or(Error::NoSuchJob(needed))?;
                unmet.extend((state != StepState::Succeeded).then_some((needed, state)));
            }
            let sql = "INSERT INTO runs (queue, key, env, state, created_at, updated_at, plan) VALUES (?1, ?2, ?3, 'queued', ?4, ?4, ?5)";
            let id = JobId(self.insert(sql, params![plan.queue.as_str(), plan.key, env.as_str(), now.0, Json(&plan)])?);
            for (needed, _) in &unmet {
                self.run("INSERT OR IGNORE INTO needs (run, needed) VALUES (?1, ?2)", [id.0, needed.0])?;
            }
            doomed.extend(
                unmet.into_iter().find(|(_, state)| !state.is_open()).map(|(needed, state)| (id, needed, state)),
            );
            *queues.entry(plan.queue.clone()).or_default() += 1;
            *environments.entry(env).or_default() += 1;
            self.enqueue(id.0, StepId(1), &Task::Job, Some(&Job::new(plan)))?;
            added.push(Added { id, existed: false });
        }
        for (queue, jobs) in &queues {
            self.run("INSERT OR IGNORE INTO queues (name) VALUES (?1)", [queue.as_str()])?;
            let sql = "INSERT INTO counts VALUES (?1, 'queued', ?2) ON CONFLICT DO UPDATE SET jobs = jobs + ?2";
            self.run(sql, params![queue.as_str(), jobs])?;
        }
        environments.into_iter().try_for_each(|(env, users)| self.add_users(env, users))?;
        self.skip(doomed.into(), now)?;
        Ok(added)
    }

    /// Frees or skips the jobs that need one that has just ended.
    pub(crate) fn settle_dependents(&self, id: JobId, state: StepState, now: Timestamp) -> Result<()> {
        let dependents = self.dependents(id)?;
        if state != StepState::Succeeded {
            return self.skip(dependents.into_iter().map(|dependent| (dependent, id, state)).collect(), now);
        }
        for dependent in dependents {
            self.run("DELETE FROM needs WHERE run = ?1 AND needed = ?2", [dependent.0, id.0])?;
            let sql = "UPDATE steps SET has_needs = EXISTS (SELECT 1 FROM needs WHERE run = ?1) WHERE run = ?1";
            self.run(sql, [dependent.0])?;
        }
        Ok(())
    }

    /// Each entry is a job, the job that it needs, and how that ended. A loop, since a chain may be long.
    fn skip(&self, mut doomed: VecDeque<(JobId, JobId, StepState)>, now: Timestamp) -> Result<()> {
        while let Some((id, needed, state)) = doomed.pop_front() {
            let Some(mut run) = self.job(id)? else { continue };
            let reason = format!("it needs job {needed}, which ended as {state}");
            if !self.record(&mut run, now, [Input::Skip { reason }])?.is_empty() {
                doomed.extend(self.dependents(id)?.into_iter().map(|dependent| (dependent, id, StepState::Skipped)));
            }
        }
        Ok(())
    }

    /// Queues a job that did not succeed again, and with it the jobs that were skipped on its account
    /// alone. Returns all that it queued, which is none if the job is open or a need of it has failed.
    pub fn retry_job(&self, id: JobId, env: &EnvId, now: Timestamp) -> Result<Vec<JobRun>> {
        let (mut queued, mut candidates) = (Vec::new(), VecDeque::from([id]));
        while let Some(next) = candidates.pop_front() {
            let mut run = self.job(next)?.ok_or(Error::NoSuchJob(next))?;
            let state = run.work.state;
            let is_due = if next == id { !state.is_open() && run.has_work_left() } else { state == StepState::Skipped };
            if is_due && self.failed_need(next)?.is_none() {
                self.record(&mut run, now, [Input::Start])?;
                self.set_environment(&run.id, Some(env))?;
                candidates.extend(self.dependents(next)?);
                queued.push(run);
            }
        }
        Ok(queued)
    }

    /// Lets a job, and all that it needs, use the slots and locks of the running step that waits for it.
    pub fn lend(&self, lender: Seat, awaited: JobId) -> Result<()> {
        let sql =
            "WITH RECURSIVE awaited (run) AS (VALUES (?2) UNION SELECT needed FROM needs JOIN awaited USING (run))
                   UPDATE steps SET lender = ?1 WHERE run IN awaited AND worker IS NULL";
        self.run(sql, [lender.0, awaited.0]).map(drop)
    }
}
