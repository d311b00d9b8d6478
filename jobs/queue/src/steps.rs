//! The queue of steps.

use covey_pipelines::ids::{RunId, StepId, WorkerId};
use covey_pipelines::step::Lane;
use rusqlite::params;

use crate::columns::Word;
use crate::{Reader, Result};

pub struct RunningStep {
    pub run: RunId,
    pub step: StepId,
    pub lane: Lane,
    pub worker: WorkerId,
}

impl Reader<'_> {
    /// Every step that some worker has claimed, whether or not that worker still lives.
    pub fn running_steps(&self) -> Result<Vec<RunningStep>> {
        let sql = "SELECT runs.id, step, lane, worker FROM steps INDEXED BY steps_running
                   JOIN runs ON runs.number = steps.run WHERE worker IS NOT NULL";
        self.all(sql, [], |row| {
            Ok(RunningStep {
                run: RunId::new(row.get::<_, String>(0)?),
                step: StepId(row.get(1)?),
                lane: row.get::<_, Word<_>>(2)?.0,
                worker: WorkerId::new(row.get::<_, String>(3)?),
            })
        })
    }

    /// The first steps of a run that wait in a lane.
    pub fn waiting_steps(&self, run: &RunId, lane: Lane, limit: u32) -> Result<Vec<StepId>> {
        let sql = "SELECT step FROM steps
                   WHERE run = (SELECT number FROM runs WHERE id = ?1) AND lane = ?2 AND worker IS NULL
                   ORDER BY step LIMIT ?3";
        self.all(sql, params![run.as_str(), lane.as_str(), limit], |row| row.get(0).map(StepId))
    }
}
