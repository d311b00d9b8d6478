//! The table of runs.

use covey_pipelines::ids::{ProjectId, RunId, WorkerId};
use covey_pipelines::run::{Run, RunKind};
use covey_pipelines::swarm::report::SwarmSummary;
use covey_pipelines::units::Timestamp;
use rusqlite::{Row, params};

use crate::columns::{Json, Word};
use crate::{Reader, Result, Window, Writer};

const COLUMNS: &str = "number, kind, project, owner, summary";

pub struct RunRow {
    /// Its place in lists: later runs have higher ones.
    pub position: i64,
    pub kind: RunKind,
    pub project: ProjectId,
    pub owner: Option<WorkerId>,
    pub summary: SwarmSummary,
}

#[derive(Clone, Copy, Default)]
pub struct RunFilter<'a> {
    pub project: Option<&'a ProjectId>,
}

fn run_row(row: &Row) -> rusqlite::Result<RunRow> {
    Ok(RunRow {
        position: row.get(0)?,
        kind: row.get::<_, Word<_>>(1)?.0,
        project: ProjectId::new(row.get::<_, String>(2)?),
        owner: row.get::<_, Option<String>>(3)?.map(WorkerId::new),
        summary: row.get::<_, Json<_>>(4)?.0,
    })
}

impl Reader<'_> {
    /// Newest first.
    pub fn runs(&self, filter: RunFilter, window: Window) -> Result<Vec<RunRow>> {
        let scope = if filter.project.is_some() { "project = ?1" } else { "?1 IS NULL" };
        let sql = format!(
            "SELECT {COLUMNS} FROM runs WHERE {scope} AND number < ?2 AND created_at >= ?3 AND created_at < ?4
             ORDER BY number DESC LIMIT ?5"
        );
        let (project, (after, before)) = (filter.project.map(ProjectId::as_str), window.times());
        self.all(&sql, params![project, window.past.unwrap_or(i64::MAX), after, before, window.limit], run_row)
    }

    /// The first few runs whose ids start with `prefix`.
    pub fn runs_starting(&self, prefix: &str) -> Result<Vec<RunRow>> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 6");
        self.all(&sql, [prefix], run_row)
    }

    pub fn run_row(&self, id: &RunId) -> Result<Option<RunRow>> {
        self.one(&format!("SELECT {COLUMNS} FROM runs WHERE id = ?1"), [id.as_str()], run_row)
    }

    /// Runs that have not ended, or that have not changed since `idle_since`.
    pub fn runs_to_tidy(&self, idle_since: Timestamp) -> Result<Vec<RunRow>> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE state IN ('queued', 'running') OR updated_at < ?1");
        self.all(&sql, [idle_since.0], run_row)
    }
}

impl Writer<'_> {
    pub fn insert_run(&self, run: &Run, project: &ProjectId, owner: &WorkerId) -> Result<()> {
        let sql = "INSERT INTO runs (id, kind, project, state, owner, created_at, updated_at, summary, plan)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7, ?8)";
        let (id, kind, state) = (run.id.as_str(), run.kind().as_str(), run.state.as_str());
        let (summary, plan) = (Json(SwarmSummary::of(run)), Json(&run.swarm.plan));
        self.run(sql, params![id, kind, project.as_str(), state, owner.as_str(), run.created_at.0, summary, plan])
            .map(drop)
    }

    /// Gives a run, and the steps of it that were running, to another worker.
    pub fn hand_over(&self, id: &RunId, owner: &WorkerId) -> Result<()> {
        let names = [id.as_str(), owner.as_str()];
        self.run("UPDATE runs SET owner = ?2 WHERE id = ?1", names)?;
        let sql =
            "UPDATE steps SET worker = ?2 WHERE run = (SELECT number FROM runs WHERE id = ?1) AND worker IS NOT NULL";
        self.run(sql, names).map(drop)
    }

    pub fn delete_run(&self, id: &RunId) -> Result<()> {
        self.run("DELETE FROM events WHERE run = (SELECT number FROM runs WHERE id = ?1)", [id.as_str()])?;
        self.run("DELETE FROM steps WHERE run = (SELECT number FROM runs WHERE id = ?1)", [id.as_str()])?;
        self.run("DELETE FROM runs WHERE id = ?1", [id.as_str()]).map(drop)
    }
}
