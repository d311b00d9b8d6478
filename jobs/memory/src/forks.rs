//! Giving a conversation back the history that a fork of it brought in first.

use std::collections::{BTreeMap, HashSet};

use covey_conversation::{ConversationNumber, Key, Kind, Message, Passage, Role};
use covey_pipelines::units::Timestamp;
use covey_sql::params;

use crate::{Result, Writer};

/// A message that was stored already, with the id that it would have got.
pub(crate) type Repeat<'a> = (&'a (Key, Message), i64);

/// A fork begins after all that it copies. `shared` has the times at which another conversation has each message.
/// One with a time of its own on each side proves nothing alone: both may have gone on in the same way.
fn is_their_author(began: Timestamp, shared: &[(Repeat, Timestamp)]) -> bool {
    shared.iter().all(|(_, stored)| *stored > began)
        || shared.iter().any(|(((_, own), _), stored)| *stored > began && *stored == own.at)
}

impl Writer<'_> {
    /// Moves the repeats that forks hold, and their requests, to `original`. Returns their new ids and their texts.
    /// A fork that has summaries keeps the messages for which they stand.
    pub(crate) fn reclaim(
        &self,
        original: ConversationNumber,
        passage: &Passage,
        mut repeats: Vec<Repeat>,
    ) -> Result<Vec<(i64, String)>> {
        let Some(began) = passage.began.filter(|_| !repeats.is_empty()) else { return Ok(Vec::new()) };
        let mut seen = HashSet::new();
        repeats.retain(|((key, _), _)| seen.insert(*key));
        let sql = "SELECT CAST(?2 AS BIGINT), conversation, at FROM messages/*+ , ROWS */ WHERE key = ?1";
        let keys = repeats.iter().zip(0_i64..).map(|(((key, _), _), place)| (key.0, place));
        let mut held = BTreeMap::<i64, Vec<_>>::new();
        for (place, holder, at) in
            self.sql.all_for(sql, keys, |row| Ok((row.get::<usize>(0)?, row.get(1)?, row.get(2)?)))?
        {
            held.entry(holder).or_default().push((repeats[place], Timestamp(at)));
        }
        held.retain(|holder, shared| *holder != original.0 && is_their_author(began, shared));

        let mut moved = Vec::new();
        for (fork, shared) in held {
            let sql = "SELECT id FROM summaries WHERE conversation = ?1
                       UNION ALL SELECT number FROM conversations WHERE number = ?2 AND forked_from = ?1";
            if self.value::<i64>(sql, [fork, original.0])?.is_none() {
                let shared = Vec::from_iter(shared.into_iter().map(|(repeat, _)| repeat));
                moved.extend(self.move_history(fork, original, passage, &shared)?);
            }
        }
        moved.sort();
        Ok(moved)
    }

    /// The times go too, since some forks repeat their history under new ones.
    fn move_history(
        &self,
        fork: i64,
        ConversationNumber(original): ConversationNumber,
        passage: &Passage,
        shared: &[Repeat],
    ) -> Result<Vec<(i64, String)>> {
        let sql = "UPDATE messages SET id = ?2, conversation = ?3, at = ?4 /*+ FROM ROWS */ WHERE key = ?1";
        self.sql.run_for(sql, shared.iter().map(|((key, it), id)| (key.0, *id, original, it.at.0)))?;
        let sql = "UPDATE requests SET conversation = ?2, at = ?3, attempt = NULL, share = NULL /*+ FROM ROWS */
                   WHERE key = ?1 AND conversation = ?4";
        // Of several accounts of one request, the first gives its time.
        let mut seen = HashSet::new();
        let requests = passage.requests.iter().filter(|it| seen.insert(it.key));
        self.sql.run_for(sql, requests.map(|it| (it.key.0, original, it.at.0, fork)))?;
        let sql = "UPDATE conversations SET settled = false, forked_from = ?2, message_count = message_count - ?3,
                       opening = (SELECT min(id) FROM messages WHERE conversation = ?1 AND role = ?4 AND kind = ?5),
                       started_at = coalesce((SELECT min(at) FROM messages WHERE conversation = ?1), started_at)
                   WHERE number = ?1";
        self.change(sql, params![fork, original, shared.len() as i64, Role::User.as_str(), Kind::Text.as_str()])?;
        let sql = "SELECT id, text FROM messages/*+ , ROWS */ WHERE id = ?1";
        self.sql.all_for(sql, shared.iter().map(|(_, id)| [*id]), |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
