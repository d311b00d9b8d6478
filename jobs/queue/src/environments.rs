//! Who uses each submitter's environment. The environments themselves are files.

use covey_pipelines::ids::{EnvId, RunId};
use rusqlite::params;

use crate::{Reader, Result, Writer};

impl Reader<'_> {
    pub fn environment_of(&self, run: &RunId) -> Result<Option<EnvId>> {
        let env = self.one("SELECT env FROM runs WHERE number = ?1", [self.number(run)?], |row| {
            row.get::<_, Option<String>>(0)
        })?;
        Ok(env.flatten().map(EnvId::new))
    }

    pub fn is_in_use(&self, env: &EnvId) -> Result<bool> {
        Ok(self.one("SELECT users > 0 FROM environments WHERE id = ?1", [env.as_str()], |row| row.get(0))?
            == Some(true))
    }
}

impl Writer<'_> {
    pub(crate) fn add_users(&self, env: &EnvId, users: i64) -> Result<()> {
        let sql = "INSERT INTO environments (id, users) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET users = users + ?2";
        self.run(sql, params![env.as_str(), users]).map(drop)
    }

    /// The run uses `env` until it ends.
    pub fn set_environment(&self, run: &RunId, env: Option<&EnvId>) -> Result<()> {
        let sql = "UPDATE runs SET env = ?2 WHERE number = ?1 AND env IS NOT ?2";
        match (self.run(sql, params![self.number(run)?, env.map(EnvId::as_str)])?, env) {
            (1, Some(env)) => self.add_users(env, 1),
            _ => Ok(()),
        }
    }

    /// Forgets the environments that have lost their last user. Their files go once this has committed.
    pub fn release_environments(&self) -> Result<Vec<EnvId>> {
        self.all("DELETE FROM environments WHERE users = 0 RETURNING id", [], |row| {
            row.get::<_, String>(0).map(EnvId::new)
        })
    }
}
