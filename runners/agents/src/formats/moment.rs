//! What an event means to someone who is watching, whichever agent printed it.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::bounded;

const MAX_ACTIVITY: usize = 200;

pub enum Moment {
    Said(String),
    Call(Call),
    /// A call went wrong; the agent goes on.
    CallFailed(String),
    Retry(String),
    Warning(String),
    Error(String),
}

pub struct Call {
    pub tool: String,
    pub target: Target,
}

pub enum Target {
    None,
    Path(String),
    Text(String),
}

/// The arguments that say the most about a call, under each agent's names for them.
#[derive(Default, Deserialize)]
struct Arguments {
    command: Option<String>,
    pattern: Option<String>,
    file_path: Option<String>,
    #[serde(rename = "filePath")]
    file_path_camel: Option<String>,
    path: Option<String>,
    url: Option<String>,
    query: Option<String>,
    description: Option<String>,
}

impl Call {
    /// Tools from plugins take arguments of any shape; those are shown by name alone.
    pub fn new(tool: String, arguments: Option<&RawValue>) -> Call {
        let args: Arguments = arguments.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default();
        let target = (args.command.or(args.pattern).map(Target::Text))
            .or(args.file_path.or(args.file_path_camel).or(args.path).map(Target::Path))
            .or(args.url.or(args.query).or(args.description).map(Target::Text));
        Call { tool, target: target.unwrap_or(Target::None) }
    }

    pub fn brief(&self) -> String {
        let text = match &self.target {
            // The sandbox's own path would fill the line.
            Target::Path(path) if path.starts_with('/') => {
                let start = path.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
                format!("{} {}", self.tool, &path[start..])
            }
            _ => self.full(),
        };
        one_line(&text).unwrap_or_default()
    }

    fn full(&self) -> String {
        match &self.target {
            Target::None => self.tool.clone(),
            Target::Path(path) => format!("{} {path}", self.tool),
            Target::Text(text) => format!("{}: {text}", self.tool),
        }
    }
}

impl Moment {
    pub fn brief(&self) -> Option<String> {
        match self {
            Moment::Call(call) => Some(call.brief()).filter(|text| !text.is_empty()),
            _ => one_line(&self.full()?),
        }
    }

    pub fn full(&self) -> Option<String> {
        Some(match self {
            Moment::Said(text) if text.trim().is_empty() => return None,
            Moment::Said(text) => text.trim_end().into(),
            Moment::Call(call) => format!("> {}", call.full()),
            Moment::CallFailed(why) => format!("failed: {}", bounded::clip(why, bounded::MAX_TEXT)),
            Moment::Retry(why) => format!("retrying: {why}"),
            Moment::Warning(text) => format!("warning: {text}"),
            Moment::Error(text) => format!("error: {text}"),
        })
    }
}

/// The first line that is not blank, without what would move the cursor or change its colour.
pub fn one_line(text: &str) -> Option<String> {
    text.lines().find_map(|line| {
        let mut plain = String::new();
        let mut chars = line.trim_start().chars().peekable();
        while let Some(c) = chars.next().filter(|_| plain.len() <= 2 * MAX_ACTIVITY) {
            if c == '\x1b' && chars.next_if_eq(&'[').is_some() {
                chars.find(|end| ('@'..='~').contains(end));
            } else {
                plain.push(if c.is_control() { ' ' } else { c });
            }
        }
        bounded::text(&plain, MAX_ACTIVITY)
    })
}
