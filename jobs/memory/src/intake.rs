//! Adding what an import has read. What is there already is not added again.

use std::collections::HashMap;
use std::path::Path;

use covey_conversation::usage::{Meter, Row};
use covey_conversation::{ConversationId, ConversationNumber, Host, Key, MeterNumber, Passage, RowId};
use covey_pipelines::ids::ProjectId;
use covey_sql::{Json, params};

use crate::{Reader, Result, Writer, index};

/// The project that a folder belongs to.
#[derive(Clone)]
pub struct Placement {
    pub project: ProjectId,
    /// Where the user has the project, if the folder tells.
    pub path: Option<String>,
    pub in_sandbox: bool,
}

pub struct Intake<'a> {
    store: &'a Writer<'a>,
    meters: HashMap<Meter, MeterNumber>,
    /// Held back to the end, since other statements in between would have the index write many small segments.
    unindexed: Vec<(i64, String)>,
    last_message: i64,
}

impl Reader<'_> {
    /// The conversation that has this message.
    pub fn holder_of(&self, message: Key) -> Result<Option<ConversationNumber>> {
        Ok(self.value("SELECT conversation FROM messages WHERE key = ?1", [message.0])?.map(ConversationNumber))
    }
}

impl Writer<'_> {
    pub fn take_in<T>(&self, add: impl FnOnce(&mut Intake) -> Result<T>) -> Result<T> {
        let last_message = self.value("SELECT id FROM messages ORDER BY id DESC", [])?.unwrap_or(0);
        let mut intake = Intake { store: self, meters: HashMap::new(), unindexed: Vec::new(), last_message };
        let value = add(&mut intake)?;
        self.index(index::Index::Messages, intake.unindexed)?;
        Ok(value)
    }
}

impl Intake<'_> {
    /// `terms` has those of each message. Returns how many messages were new.
    pub fn add(
        &mut self,
        (host, source): (Host, &Path),
        placement: &Placement,
        passage: &Passage,
        terms: Vec<String>,
    ) -> Result<u64> {
        let source = &*String::from_utf8_lossy(&self.store.source_name(source)).into_owned();
        let times = passage.messages.iter().map(|(_, it)| it.at).chain(passage.requests.iter().map(|it| it.at));
        let Some((number, project)) =
            self.conversation((host, source), placement, passage, times.min().map(|it| it.0))?
        else {
            return Ok(0);
        };
        // Each is offered an id here, so that one statement can add them all and tell which were new.
        let offers = || passage.messages.iter().zip(self.last_message + 1..);
        let sql = "INSERT INTO messages (id, key, conversation, at, role, kind, model, tool, text)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (key) DO NOTHING /*+ RETURNING id */";
        let rows = offers().map(|((key, it), id)| {
            let (role, kind, tool) = (it.role.as_str(), it.kind.as_str(), it.tool.as_ref().map(Json));
            (id, key.0, number.0, it.at.0, role, kind, &it.model, tool, &it.text)
        });
        let mut taken = self.store.sql.insert(sql, rows)?;
        taken.sort_unstable();
        let repeats = offers().filter(|(_, id)| taken.binary_search(id).is_err()).collect();
        // The stored text may have been purged of more than this one.
        let mut reclaimed = self.store.reclaim(number, passage, repeats)?.into_iter().peekable();
        let (mut gained, mut opening, mut span, mut copied) = (0_u64, None, None::<(i64, i64)>, None);
        for (((key, message), id), terms) in offers().zip(terms) {
            let at = message.at.0;
            let terms = match reclaimed.next_if(|(moved, _)| *moved == id) {
                Some((_, text)) => Some(index::terms_of(&text, &project)),
                None => taken.binary_search(&id).is_ok().then(|| terms + &index::project_term(&project)),
            };
            match terms {
                Some(terms) => {
                    gained += 1;
                    opening = opening.or(message.is_request().then_some(id));
                    span = Some(span.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
                    self.unindexed.push((id, terms));
                }
                None if gained == 0 => copied = Some(*key),
                None => {}
            }
        }
        self.last_message = self.unindexed.last().map_or(self.last_message, |(id, _)| *id);
        let forked_from = copied.map(|key| self.store.holder_of(key)).transpose()?.flatten().filter(|it| *it != number);
        let sql = "UPDATE conversations SET settled = false, source = ?2, title = coalesce(?3, title),
                       started_at = CASE message_count WHEN 0 THEN coalesce(?4, started_at) ELSE started_at END,
                       updated_at = CASE WHEN ?5 > updated_at THEN ?5 ELSE updated_at END, opening = coalesce(opening, ?6),
                       forked_from = CASE message_count WHEN 0 THEN coalesce(?7, forked_from) ELSE forked_from END,
                       message_count = message_count + ?8
                   WHERE number = ?1";
        let ((first, last), forked_from) = (span.unzip(), forked_from.map(|it| it.0));
        self.store.change(sql, params![number.0, source, passage.title, first, last, opening, forked_from, gained])?;

        let mut rows = Vec::with_capacity(passage.requests.len());
        for request in &passage.requests {
            let meter = Meter::new(host.as_str(), request.provider.as_deref(), request.model.as_deref());
            let row = Row {
                id: RowId(0),
                at: request.at,
                conversation: Some(number),
                attempt: None,
                meter: self.meter(meter)?,
                tokens: Some(request.tokens),
                unsplit_tokens: None,
                cost_usd: request.cost_usd,
                share_usd: None,
                requests: 1,
            };
            rows.push((request.key, row));
        }
        self.store.put_rows(rows)?;
        Ok(taken.len() as u64)
    }

    /// Finds the passage's conversation. A new one is made only for a passage that has a time, and so content.
    fn conversation(
        &self,
        (host, source): (Host, &str),
        placement: &Placement,
        Passage { origin, .. }: &Passage,
        start: Option<i64>,
    ) -> Result<Option<(ConversationNumber, ProjectId)>> {
        let id = ConversationId::of(host, &origin.session).0;
        let known = self.store.sql.one("SELECT number, project FROM conversations WHERE id = ?1", [&id], |row| {
            Ok((ConversationNumber(row.get(0)?), ProjectId::new(row.get::<String>(1)?)))
        })?;
        if known.is_some() {
            return Ok(known);
        }
        let Some(start) = start else { return Ok(None) };
        let Placement { project, path, in_sandbox } = placement;
        self.store.name_project(project, path.as_deref())?;
        let sql = "INSERT INTO conversations
                       (id, host, session, parent_session, project, cwd, in_sandbox, source, started_at, updated_at)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9) /*+ RETURNING number */";
        let host = host.as_str();
        let values =
            params![id, host, origin.session, origin.parent, project.as_str(), origin.cwd, in_sandbox, source, start];
        Ok(Some((ConversationNumber(self.store.add(sql, values)?), project.clone())))
    }

    fn meter(&mut self, meter: Meter) -> Result<MeterNumber> {
        if let Some(number) = self.meters.get(&meter) {
            return Ok(*number);
        }
        let number = self.store.meter(&meter)?;
        self.meters.insert(meter, number);
        Ok(number)
    }
}
