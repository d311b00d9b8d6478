//! Named queues: their settings, their counts and their rate limits.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use covey_pipelines::ids::Name;
use covey_pipelines::job::queue::Queue;
use covey_pipelines::step::StepState;
use covey_pipelines::units::Timestamp;
use rusqlite::params;

use crate::columns::Word;
use crate::{Reader, Result, Writer};

/// How many jobs are in each state. Every state is there.
pub type Counts = BTreeMap<StepState, u64>;

impl Reader<'_> {
    /// By name.
    pub fn queues(&self) -> Result<Vec<Queue>> {
        self.all("SELECT name, paused, slots, rate FROM queues ORDER BY name", [], |row| {
            Ok(Queue {
                name: row.get::<_, Word<_>>(0)?.0,
                paused: row.get(1)?,
                slots: row.get::<_, Option<u32>>(2)?.and_then(NonZeroU32::new),
                rate: row.get::<_, Option<Word<_>>>(3)?.map(|rate| rate.0),
            })
        })
    }

    /// For every queue.
    pub fn counts(&self) -> Result<BTreeMap<Name, Counts>> {
        let sql = "SELECT name, state, jobs FROM queues LEFT JOIN counts ON queue = name";
        let mut queues = BTreeMap::new();
        self.all(sql, [], |row| {
            let none = || StepState::ALL.iter().map(|state| (*state, 0)).collect::<Counts>();
            let counts = queues.entry(row.get::<_, Word<Name>>(0)?.0).or_insert_with(none);
            if let Some(Word(state)) = row.get(1)? {
                counts.insert(state, row.get::<_, i64>(2)? as u64);
            }
            Ok(())
        })?;
        Ok(queues)
    }

    /// When the queue's rate next allows a start, if it allows none now.
    pub fn rate_opens_at(&self, queue: &Queue, now: Timestamp) -> Result<Option<Timestamp>> {
        let Some(rate) = queue.rate else { return Ok(None) };
        let sql = "SELECT at FROM starts WHERE queue = ?1 AND ordinal = (SELECT max(ordinal) FROM starts WHERE queue = ?1) - ?2 + 1";
        let oldest = self.one(sql, params![queue.name.as_str(), rate.starts.get()], |row| row.get(0).map(Timestamp))?;
        // A start in the future means that the clock was set back, and must not close the queue for that long.
        Ok(oldest.filter(|oldest| *oldest <= now).map(|oldest| oldest.plus(rate.period.0)).filter(|opens| *opens > now))
    }
}

impl Writer<'_> {
    pub fn put_queue(&self, queue: &Queue) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO queues (name, paused, slots, rate) VALUES (?1, ?2, ?3, ?4)";
        let (slots, rate) = (queue.slots.map(NonZeroU32::get), queue.rate.map(|rate| rate.to_string()));
        self.run(sql, params![queue.name.as_str(), queue.paused, slots, rate]).map(drop)
    }

    pub(crate) fn count_start(&self, queue: &Queue, now: Timestamp) -> Result<()> {
        let Some(rate) = queue.rate else { return Ok(()) };
        let sql =
            "INSERT INTO starts VALUES (?1, (SELECT coalesce(max(ordinal), 0) + 1 FROM starts WHERE queue = ?1), ?2)
                   RETURNING ordinal";
        let ordinal: Option<i64> = self.one(sql, params![queue.name.as_str(), now.0], |row| row.get(0))?;
        let sql = "DELETE FROM starts WHERE queue = ?1 AND ordinal <= ?2 - ?3";
        self.run(sql, params![queue.name.as_str(), ordinal, rate.starts.get()]).map(drop)
    }
}
