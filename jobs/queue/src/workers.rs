//! The processes that run steps. Whether one is alive is not stored: its beacon tells.

use covey_pipelines::ids::WorkerId;
use rusqlite::params;

use crate::{Reader, Result, Writer};

pub struct WorkerRow {
    pub id: WorkerId,
    /// It waits for a share of a limit, so wants to hear when another worker's step ends.
    pub blocked: bool,
}

impl Reader<'_> {
    pub fn workers(&self) -> Result<Vec<WorkerRow>> {
        self.all("SELECT id, blocked FROM workers", [], |row| {
            Ok(WorkerRow { id: WorkerId::new(row.get::<_, String>(0)?), blocked: row.get(1)? })
        })
    }
}

impl Writer<'_> {
    pub fn register_worker(&self, id: &WorkerId) -> Result<()> {
        self.run("INSERT OR IGNORE INTO workers (id) VALUES (?1)", [id.as_str()]).map(drop)
    }

    pub fn set_blocked(&self, id: &WorkerId, blocked: bool) -> Result<()> {
        self.run("UPDATE workers SET blocked = ?2 WHERE id = ?1 AND blocked != ?2", params![id.as_str(), blocked])
            .map(drop)
    }

    pub fn remove_worker(&self, id: &WorkerId) -> Result<()> {
        self.run("DELETE FROM workers WHERE id = ?1", [id.as_str()]).map(drop)
    }
}
