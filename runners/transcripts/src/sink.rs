//! Where an adapter puts what it reads.

use std::sync::LazyLock;

use covey_conversation::usage::{Request, Tokens};
use covey_conversation::{Host, Key, Kind, Message, Origin, Passage, Role, Tool};
use covey_pipelines::units::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{Loose, spell_out};

/// Tools that run a command or edit a file, as any host names them, in lower case.
const SHELLS: &[&str] = &["bash", "shell", "shell_command", "exec", "exec_command", "run_shell_command", "powershell"];
const EDITORS: &[&str] = &["write", "edit", "multiedit", "notebookedit", "write_file", "replace", "create"];
const PATCH_HEADERS: &[&str] = &["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
/// How hosts begin what they say in the user's name.
const INJECTED: &[&str] = &[
    "<environment_context>",
    "<user_instructions>",
    "<session_context>",
    "<system-reminder>",
    "<local-command-",
    "<task-notification>",
    "<turn_aborted>",
    "# AGENTS.md instructions",
    "[Request interrupted",
];

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("it is valid"));

/// What earlier records have said that later ones need. It is part of the checkpoint.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    pub origin: Origin,
    pub provider: Option<String>,
    pub model: Option<String>,
    /// Milliseconds: the time of the latest record that had one.
    pub at: i64,
    pub began: Option<Timestamp>,
    /// Sums up the records so far that have no id.
    pub chain: Key,
    /// The adapter's own.
    pub notes: serde_json::Map<String, Value>,
}

pub struct Sink {
    pub context: Context,
    host: Host,
    /// The key of the current record, from which its messages get theirs.
    record: Key,
    /// Its time, if all its copies have the same.
    record_at: Option<Timestamp>,
    passages: Vec<Passage>,
}

impl Sink {
    pub(crate) fn new(host: Host, context: Context) -> Self {
        Self { context, host, record: Key::default(), record_at: None, passages: Vec::new() }
    }

    pub(crate) fn take(&mut self) -> Vec<Passage> {
        std::mem::take(&mut self.passages)
    }

    pub fn time(&mut self, at: &Value) {
        self.context.at = at.time().map_or(self.context.at, |at| at.0);
    }

    /// For a header that a fork writes anew. Unlike the file's own time, it outlasts a copy.
    pub fn begin(&mut self) {
        self.context.began = Some(Timestamp(self.context.at));
    }

    /// Starts a record that `identity` tells from all others of this host, in any file.
    pub fn record(&mut self, identity: &[&str]) {
        (self.record, self.record_at) = (self.key(identity), None);
    }

    /// Starts a record whose copies keep both its id and its time.
    pub fn dated_record(&mut self, id: &Value, at: &Value) {
        (self.record, self.record_at) = (self.key(&[id.text(), &at.to_string()]), at.time());
    }

    /// Starts a record that has no id. What came before it tells it from a real repeat.
    pub fn anonymous_record(&mut self, family: &str, content: &Value) {
        // Any dependency can switch serde_json to keeping the fields' order, and keys must outlast that.
        let mut content = content.clone();
        content.sort_all_objects();
        self.context.chain = self.context.chain.and(family).and(content.to_string());
        (self.record, self.record_at) = (self.context.chain, None);
    }

    pub fn key(&self, identity: &[&str]) -> Key {
        identity.iter().fold(Key::of(&[self.host.as_str().as_bytes()]), Key::and)
    }

    pub fn record_key(&self) -> Key {
        self.record
    }

    fn passage(&mut self) -> &mut Passage {
        if self.passages.last().is_none_or(|last| last.origin != self.context.origin) {
            let Context { origin, began, .. } = &self.context;
            self.passages.push(Passage { origin: origin.clone(), began: *began, ..Passage::default() });
        }
        self.passages.last_mut().expect("there is one now")
    }

    fn push(&mut self, role: Role, kind: Kind, text: String, tool: Option<Tool>) {
        // Colours wrap the very words that people search for.
        let text = if text.contains('\x1b') { COLOUR.replace_all(&text, "").into_owned() } else { text };
        if tool.is_none() && text.trim().is_empty() {
            return;
        }
        // Not by position, so that a record which is written again with more blocks adds only those.
        let identity = tool.as_ref().map(|tool| &tool.call_id).filter(|id| !id.is_empty()).unwrap_or(&text);
        let key = Key::of(&[&self.record.0, kind.as_str().as_bytes(), identity.as_bytes()]);
        let key = self.record_at.map_or(key, |at| key.dated(at));
        let model = self.context.model.clone().filter(|_| role == Role::Assistant);
        let message = Message { at: Timestamp(self.context.at), role, kind, model, tool, text };
        self.passage().messages.push((key, message));
    }

    pub fn title(&mut self, title: &Value) {
        if let Some(title) = title.string() {
            self.passage().title = Some(title);
        }
    }

    pub fn say(&mut self, role: Role, text: String) {
        let is_injected = role == Role::User && INJECTED.iter().any(|start| text.trim_start().starts_with(start));
        self.push(if is_injected { Role::System } else { role }, Kind::Text, text, None);
    }

    pub fn think(&mut self, text: String) {
        self.push(Role::Assistant, Kind::Thinking, text, None);
    }

    pub fn error(&mut self, text: String) {
        self.push(Role::System, Kind::Error, text, None);
    }

    pub fn call(&mut self, id: &Value, name: &str, input: &Value) {
        let first = |fields: &[&str]| fields.iter().map(|field| &input[field]).find(|value| !value.is_null());
        let lower = name.to_lowercase();
        let command = first(&["command", "cmd"]).filter(|_| SHELLS.contains(&lower.as_str())).and_then(command_line);
        let path = first(&["file_path", "filePath", "path", "notebook_path"]);
        let mut files = Vec::from_iter(path.filter(|_| EDITORS.contains(&lower.as_str())).and_then(Loose::string));
        if lower == "apply_patch" {
            let patch = first(&["input", "patchText"]).unwrap_or(input).text();
            let named = |line: &str| PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header)).map(Into::into);
            files.extend(patch.lines().filter_map(named));
        }
        let mut text = format!("{name}{}", if input.is_object() { "" } else { "\n" });
        spell_out(input, &mut text);
        let tool = Tool { call_id: id.text().into(), name: Some(name.into()), command, files, ..Tool::default() };
        self.push(Role::Assistant, Kind::ToolCall, text, Some(tool));
    }

    pub fn result(&mut self, id: &Value, text: String, outcome: Tool) {
        self.push(Role::Tool, Kind::ToolResult, text, Some(Tool { call_id: id.text().into(), ..outcome }));
    }

    pub fn bill(&mut self, key: Key, tokens: Tokens, cost_usd: Option<f64>) {
        self.bill_for(self.context.model.clone(), key, tokens, cost_usd);
    }

    /// A request with no tokens was not billed. A cost of zero is how agents say that they know no price.
    pub fn bill_for(&mut self, model: Option<String>, key: Key, mut tokens: Tokens, cost_usd: Option<f64>) {
        let cost_usd = cost_usd.filter(|cost| *cost > 0.0);
        if tokens.total() == 0 && cost_usd.is_none() {
            return;
        }
        tokens.hour_writes = tokens.hour_writes.min(tokens.usage.cache_write);
        let Context { provider, at, .. } = &self.context;
        let request = Request { key, at: Timestamp(*at), provider: provider.clone(), model, tokens, cost_usd };
        let requests = &mut self.passage().requests;
        if requests.last().is_none_or(|last| (last.key, last.tokens, last.cost_usd) != (key, tokens, cost_usd)) {
            requests.push(request);
        }
    }
}

/// A string, or an argv without the shell that wraps it.
pub fn command_line(command: &Value) -> Option<String> {
    match command.items() {
        [] => command.string(),
        [_, flag, script] if ["-c", "-lc"].contains(&flag.text()) => script.string(),
        words => Some(words.iter().map(Loose::text).collect::<Vec<_>>().join(" ")),
    }
}
