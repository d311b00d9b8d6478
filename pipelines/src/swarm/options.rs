//! A swarm's options, written once for flags, variables, `[swarm]` tables and pipeline steps.

use std::path::PathBuf;

use crate::swarm::plan::Reducer;
use crate::units::Span;
use serde::{Deserialize, Deserializer, Serialize};

pub const DEFAULT_SPEC: &str = "program.md";
pub const DEFAULT_RUNS: u32 = 3;
pub const DEFAULT_MAX_WAVES: u32 = 20;
pub const DEFAULT_TIMEOUT: Span = Span::seconds(2 * 3600);
pub const DEFAULT_VALIDATE_TIMEOUT: Span = Span::seconds(3600);

#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SwarmOptions {
    /// The task, as a text file inside the project [default: program.md at its root]
    pub spec: Option<PathBuf>,

    /// An agent: claude, codex, copilot, opencode, gemini, lemoncode, ollama-claude, or your own profile.
    /// Repeated, attempts take them in turn
    #[arg(long, value_name = "NAME[:MODEL]", help_heading = "Agents", conflicts_with = "command")]
    #[serde(deserialize_with = "list", skip_serializing_if = "Option::is_none")]
    pub runner: Option<Vec<String>>,
    /// The model for runners that name none
    #[arg(long, value_name = "MODEL", help_heading = "Agents")]
    pub runner_model: Option<String>,
    /// End an attempt's agent after this long [default: 2h]
    #[arg(long, value_name = "DURATION", help_heading = "Agents")]
    pub timeout: Option<Span>,

    /// Attempts in each wave [default: 3]
    #[arg(long, value_name = "N", help_heading = "Waves")]
    pub runs: Option<u32>,
    /// Agents at work at once [default: --runs]
    #[arg(long, value_name = "N", help_heading = "Waves")]
    pub parallel: Option<u32>,
    /// Start each wave from the last one's result, until a wave accepts nothing
    #[arg(long, help_heading = "Waves")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub continuous: bool,
    /// The most waves to run. Above 1 it implies --continuous [default: 20]
    #[arg(long, value_name = "N", help_heading = "Waves")]
    pub max_waves: Option<u32>,
    /// End after this many waves in a row have accepted nothing [default: 1]
    #[arg(long, value_name = "N", help_heading = "Waves")]
    pub patience: Option<u32>,
    /// Start from this commit [default: HEAD with your uncommitted changes]
    #[arg(long, value_name = "REV", help_heading = "Waves")]
    pub base: Option<String>,
    /// `merge` lands every patch that stacks, `best` only the top-ranked one [default: merge]
    #[arg(long, value_name = "merge|best", help_heading = "Waves")]
    pub reducer: Option<Reducer>,

    /// A shell command that must pass for a patch to land. Repeatable
    #[arg(long, value_name = "CMD", help_heading = "Checks")]
    #[serde(deserialize_with = "list", skip_serializing_if = "Option::is_none")]
    pub validate: Option<Vec<String>>,
    /// End a check or the setup after this long [default: 1h]
    #[arg(long, value_name = "DURATION", help_heading = "Checks")]
    pub validate_timeout: Option<Span>,
    /// Do not try the setup and the checks on the base first
    #[arg(long, help_heading = "Checks")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_preflight: bool,
    /// Reject patches that touch these paths, in .gitignore syntax. Repeatable
    #[arg(long, value_name = "GLOB", help_heading = "Checks")]
    #[serde(deserialize_with = "list", skip_serializing_if = "Option::is_none")]
    pub protect: Option<Vec<String>>,
    /// Reject patches that touch any other path. Repeatable
    #[arg(long, value_name = "GLOB", help_heading = "Checks")]
    #[serde(deserialize_with = "list", skip_serializing_if = "Option::is_none")]
    pub search_space: Option<Vec<String>>,

    /// A shell command that prepares a sandbox for an agent or for the checks
    #[arg(long, value_name = "CMD", help_heading = "Sandboxes")]
    pub setup: Option<String>,
    /// Untracked files to copy into every sandbox and keep out of every patch. Repeatable
    #[arg(long, value_name = "GLOB", help_heading = "Sandboxes")]
    #[serde(deserialize_with = "list", skip_serializing_if = "Option::is_none")]
    pub carry: Option<Vec<String>>,
    /// Untracked paths that a sandbox keeps between uses. Repeatable [default: ignored target, node_modules
    /// and .venv folders]
    #[arg(long, value_name = "GLOB", help_heading = "Sandboxes")]
    #[serde(deserialize_with = "list", skip_serializing_if = "Option::is_none")]
    pub cache: Option<Vec<String>>,

    /// For a step of a pipeline: the spec is the one in this commit, not the one in the user's files.
    #[arg(skip)]
    #[serde(skip)]
    pub spec_commit: Option<crate::ids::CommitId>,

    /// Any program to run as the agent, in place of --runner
    #[arg(last = true)]
    pub command: Option<Vec<String>>,
}

fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    crate::text::one_or_many(deserializer).map(Some)
}
