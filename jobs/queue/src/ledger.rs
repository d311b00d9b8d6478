//! Each run's ledger, and the rows that are derived from it.

use covey_pipelines::event::{Entry, Event};
use covey_pipelines::ids::{RunId, WorkerId};
use covey_pipelines::run::{Input, Run};
use covey_pipelines::swarm::report::SwarmSummary;
use covey_pipelines::units::Timestamp;
use rusqlite::params;

use crate::columns::Json;
use crate::{Reader, Result, Window, Writer};

impl Reader<'_> {
    /// A run's state, by replaying its ledger.
    pub fn load(&self, id: &RunId) -> Result<Option<Run>> {
        let mut run = self.load_unstarted(id)?;
        run.iter_mut().try_for_each(|run| self.catch_up(run).map(drop))?;
        Ok(run)
    }

    /// A run as it was before its first event.
    pub fn load_unstarted(&self, id: &RunId) -> Result<Option<Run>> {
        self.one("SELECT created_at, plan FROM runs WHERE id = ?1", [id.as_str()], |row| {
            Ok(Run::new(id.clone(), Timestamp(row.get(0)?), row.get::<_, Json<_>>(1)?.0))
        })
    }

    /// Applies and returns the events that were recorded since `run` was loaded.
    pub fn catch_up(&self, run: &mut Run) -> Result<Vec<Entry>> {
        let entries = self.events(&run.id, Window { past: Some(run.last_seq().into()), ..Window::first(u32::MAX) })?;
        entries.iter().for_each(|entry| run.apply(entry));
        Ok(entries)
    }

    /// Oldest first.
    pub fn events(&self, id: &RunId, window: Window) -> Result<Vec<Entry>> {
        let sql = "SELECT seq, at, body FROM events
                   WHERE run = (SELECT number FROM runs WHERE id = ?1) AND seq > ?2 AND at >= ?3 AND at < ?4
                   ORDER BY seq LIMIT ?5";
        let (after, before) = window.times();
        self.all(sql, params![id.as_str(), window.past.unwrap_or(0), after, before, window.limit], |row| {
            Ok(Entry { seq: row.get(0)?, at: Timestamp(row.get(1)?), event: row.get::<_, Json<_>>(2)?.0 })
        })
    }
}

impl Writer<'_> {
    /// The one way in which a run changes: advances it, and records the events with their effects on
    /// the queue. Any process may call it. If the transaction fails, `run` must be loaded again.
    pub fn advance(
        &self,
        run: &mut Run,
        now: Timestamp,
        worker: &WorkerId,
        inputs: impl IntoIterator<Item = Input>,
    ) -> Result<Vec<Entry>> {
        self.catch_up(run)?;
        let entries: Vec<Entry> = inputs.into_iter().flat_map(|input| run.advance(now, input)).collect();
        if entries.is_empty() {
            return Ok(entries);
        }
        let sql = "UPDATE runs SET state = ?2, updated_at = ?3, summary = ?4 WHERE id = ?1 RETURNING number";
        let values = params![run.id.as_str(), run.state.as_str(), now.0, Json(SwarmSummary::of(run))];
        let number: i64 = self.one(sql, values, |row| row.get(0))?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        for entry in &entries {
            let sql = "INSERT INTO events (run, seq, at, body) VALUES (?1, ?2, ?3, ?4)";
            self.run(sql, params![number, entry.seq, entry.at.0, Json(&entry.event)])?;
            self.project(number, worker, &entry.event)?;
        }
        Ok(entries)
    }

    fn project(&self, run: i64, worker: &WorkerId, event: &Event) -> Result<usize> {
        const ASSIGN: &str = "UPDATE steps SET worker = ?3 WHERE run = ?1 AND step = ?2";
        match event {
            Event::StepQueued { step, task } => self.run(
                "INSERT INTO steps (run, step, lane) VALUES (?1, ?2, ?3)",
                params![run, step.0, task.lane().as_str()],
            ),
            Event::StepStarted { step } => self.run(ASSIGN, params![run, step.0, worker.as_str()]),
            Event::StepRequeued { step, .. } => self.run(ASSIGN, params![run, step.0, None::<&str>]),
            Event::StepEnded { step, .. } => {
                self.run("DELETE FROM steps WHERE run = ?1 AND step = ?2", params![run, step.0])
            }
            _ => Ok(0),
        }
    }
}
