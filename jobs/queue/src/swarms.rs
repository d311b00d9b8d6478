//! Swarms: finding them, and who runs them.

use covey_pipelines::ids::{EnvId, ProjectId, RunId, WorkerId};
use covey_pipelines::swarm::SwarmRun;
use covey_pipelines::swarm::report::SwarmSummary;
use covey_pipelines::units::Timestamp;
use rusqlite::{Row, params};

use crate::columns::Json;
use crate::{Reader, Result, Window, Writer};

const SELECT: &str = "SELECT number, project, owner, env, summary FROM runs";

pub struct SwarmRow {
    /// Its place in lists: later runs have higher ones.
    pub position: i64,
    pub project: ProjectId,
    pub owner: Option<WorkerId>,
    /// Present if it is detached: any worker may then take it when it has no living owner.
    pub env: Option<EnvId>,
    pub summary: SwarmSummary,
}

fn swarm_row(row: &Row) -> rusqlite::Result<SwarmRow> {
    Ok(SwarmRow {
        position: row.get(0)?,
        project: ProjectId::new(row.get::<_, String>(1)?),
        owner: row.get::<_, Option<String>>(2)?.map(WorkerId::new),
        env: row.get::<_, Option<String>>(3)?.map(EnvId::new),
        summary: row.get::<_, Json<_>>(4)?.0,
    })
}

impl Reader<'_> {
    /// Newest first.
    pub fn swarms(&self, project: Option<&ProjectId>, window: Window) -> Result<Vec<SwarmRow>> {
        let scope = match project {
            Some(_) => "INDEXED BY swarms_by_project WHERE project = ?1",
            None => "INDEXED BY swarms_by_number WHERE ?1 IS NULL",
        };
        let sql = format!(
            "{SELECT} {scope} AND id IS NOT NULL AND number < ?2 AND created_at >= ?3 AND created_at < ?4 ORDER BY number DESC"
        );
        let (project, (after, before)) = (project.map(ProjectId::as_str), window.times());
        self.first(window.limit, &sql, params![project, window.past.unwrap_or(i64::MAX), after, before], swarm_row)
    }

    /// The first few swarms whose ids start with `prefix`.
    pub fn swarms_starting(&self, prefix: &str) -> Result<Vec<SwarmRow>> {
        self.first(6, &format!("{SELECT} WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id"), [prefix], swarm_row)
    }

    pub fn swarm(&self, id: &RunId) -> Result<Option<SwarmRow>> {
        self.one(&format!("{SELECT} WHERE id = ?1"), [id.as_str()], swarm_row)
    }

    /// Those that have not ended, oldest first.
    pub fn open_swarms(&self) -> Result<Vec<SwarmRow>> {
        let sql = format!("{SELECT} INDEXED BY swarms_open WHERE id IS NOT NULL AND state IN ('queued', 'running')");
        self.all(&sql, [], swarm_row)
    }

    /// Those that have not ended, or that have not changed since `idle_since`.
    pub fn swarms_to_tidy(&self, idle_since: Timestamp) -> Result<Vec<SwarmRow>> {
        let sql = format!(
            "{SELECT} INDEXED BY swarms_by_number WHERE id IS NOT NULL AND (state IN ('queued', 'running') OR updated_at < ?1)"
        );
        self.all(&sql, [idle_since.0], swarm_row)
    }
}

impl Writer<'_> {
    pub fn insert_swarm(&self, run: &SwarmRun, project: &ProjectId) -> Result<()> {
        let sql = "INSERT INTO runs (id, project, state, created_at, updated_at, summary, plan) VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6)";
        let (summary, plan) = (Json(SwarmSummary::of(run)), Json(&run.work.plan));
        self.run(sql, params![run.id.as_str(), project.as_str(), run.state.as_str(), run.created_at.0, summary, plan])
            .map(drop)
    }

    /// Gives a swarm, and the steps of it that were running, to a worker.
    pub fn hand_over(&self, id: &RunId, owner: &WorkerId) -> Result<()> {
        let values = params![self.number(id)?, owner.as_str()];
        self.run("UPDATE steps SET worker = ?2 WHERE run = ?1 AND worker IS NOT NULL", values)?;
        self.run("UPDATE runs SET owner = ?2 WHERE number = ?1", values).map(drop)
    }

    /// Leaves a swarm without an owner.
    pub fn disown(&self, id: &RunId) -> Result<()> {
        self.run("UPDATE runs SET owner = NULL WHERE id = ?1", [id.as_str()]).map(drop)
    }
}
