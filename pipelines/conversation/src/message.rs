//! The one form that every agent's records are turned into.

use covey_pipelines::ids::{ChildId, MachineId, ProjectId, RunId};
use covey_pipelines::text::shorten;
use covey_pipelines::units::Timestamp;
use covey_pipelines::word_enum;
use serde::{Deserialize, Serialize};

use crate::redact::Redactor;
use crate::usage::Request;
use crate::{ConversationId, ConversationNumber, Key, MessageId};

word_enum! {
    /// The program that held a conversation.
    pub enum Host {
        Claude = "claude",
        Codex = "codex",
        OpenCode = "opencode",
        Gemini = "gemini",
        Copilot = "copilot",
        Pi = "pi",
        OpenClaw = "openclaw",
    }
}

word_enum! {
    pub enum Role {
        User = "user",
        Assistant = "assistant",
        Tool = "tool",
        /// What the host itself put in, even where it did so in the user's name.
        System = "system",
    }
}

word_enum! {
    pub enum Kind {
        Text = "text",
        Thinking = "thinking",
        ToolCall = "tool_call",
        ToolResult = "tool_result",
        Error = "error",
    }
}

/// One block of a turn. A reply that thinks, speaks and calls a tool is three messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Message {
    pub at: Timestamp,
    pub role: Role,
    pub kind: Kind,
    pub model: Option<String>,
    pub tool: Option<Tool>,
    #[serde(skip)]
    pub text: String,
}

/// What a call or its result says, beside its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Tool {
    /// Pairs a result with its call.
    pub call_id: String,
    pub name: Option<String>,
    pub command: Option<String>,
    /// The files that it edits.
    pub files: Vec<String>,
    /// Only if the host recorded one.
    pub exit_code: Option<i32>,
    /// The host marked it as an error.
    pub failed: bool,
}

impl Tool {
    pub fn has_failed(&self) -> bool {
        self.failed || self.exit_code.is_some_and(|code| code != 0)
    }
}

impl Message {
    /// The start of the text, on one line.
    pub fn preview(&self, limit: usize) -> String {
        preview(&self.text, limit)
    }

    /// Says whether anything changed.
    pub fn redact(&mut self, redactor: &Redactor) -> bool {
        self.rewrite(|text| redactor.redact(text))
    }

    /// Hands `change` each of its texts, and says whether it changed any.
    pub fn rewrite(&mut self, change: impl Fn(&mut String) -> bool) -> bool {
        let of_tool = self.tool.iter_mut().flat_map(|tool| tool.command.iter_mut().chain(&mut tool.files));
        of_tool.fold(change(&mut self.text), |changed, text| change(text) | changed)
    }

    /// Who speaks, or what happens.
    pub fn heading(&self) -> String {
        match (self.kind, &self.tool) {
            (Kind::Text, _) => self.role.to_string(),
            (Kind::ToolResult, Some(Tool { exit_code: Some(code), .. })) => format!("result, exit {code}"),
            (Kind::ToolResult, Some(Tool { failed: true, .. })) => "result, failed".into(),
            (Kind::ToolResult, _) => "result".into(),
            (Kind::ToolCall, _) => "tool call".into(),
            (kind, _) => kind.to_string(),
        }
    }

    pub fn is_request(&self) -> bool {
        self.role == Role::User && self.kind == Kind::Text
    }
}

pub(crate) fn preview(text: &str, limit: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    shorten(&spaced.skip(1).take(limit + 1).collect::<String>(), limit)
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct StoredMessage {
    pub id: MessageId,
    pub conversation_id: ConversationId,
    #[serde(flatten)]
    pub message: Message,
}

/// Which conversation some records belong to, as its host tells it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub session: String,
    /// The session that started this one as a subagent.
    pub parent: Option<String>,
    pub cwd: Option<String>,
}

/// A stretch of one conversation, as it was read.
#[derive(Debug, Default)]
pub struct Passage {
    pub origin: Origin,
    /// When the conversation was begun or forked, if that is known.
    pub began: Option<Timestamp>,
    pub title: Option<String>,
    pub messages: Vec<(Key, Message)>,
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Conversation {
    #[serde(skip)]
    pub number: ConversationNumber,
    pub id: ConversationId,
    pub host: Host,
    pub session_id: String,
    /// The host's, or else the start of the first request.
    pub title: Option<String>,
    pub project: ProjectId,
    pub cwd: Option<String>,
    pub source: String,
    /// The one that has `source`, in a store that machines share.
    pub machine: Option<MachineId>,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    pub message_count: u64,
    /// The conversation that started this one as a subagent.
    pub parent: Option<ConversationId>,
    /// The conversation that holds the history which this one began with.
    pub forked_from: Option<ConversationId>,
    pub run: Option<RunId>,
    pub attempt: Option<ChildId>,
}

impl Conversation {
    pub fn title_from(text: &str) -> String {
        preview(text, 80)
    }
}
