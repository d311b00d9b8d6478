//! A swarm's settings, resolved and fixed when it starts.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::globs::Globs;
use crate::ids::CommitId;
use crate::job::command::JobCommand;
use crate::units::Span;
use crate::word_enum;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SwarmPlan {
    /// The work tree that the run was started from.
    pub checkout: PathBuf,
    /// The repository's common git directory, which outlives any one work tree.
    pub repository: PathBuf,
    /// The user's commit under `base`. The two differ if there were uncommitted changes.
    pub origin: CommitId,
    pub base: CommitId,
    /// The spec's path within the project.
    pub spec: String,
    pub runs: u32,
    pub parallel: u32,
    pub max_waves: u32,
    pub patience: u32,
    pub preflight: bool,
    /// Attempts take these in turn. Never empty.
    pub runners: Vec<Runner>,
    pub validate: Vec<String>,
    pub setup: Option<String>,
    /// The secrets that its commands name in place of their values.
    pub secrets: Vec<String>,
    /// Untracked files that are copied from `checkout` into each sandbox.
    pub carried: Vec<String>,
    pub carry: Globs,
    /// Folders of the project that an editable Python install points at.
    pub python_paths: Vec<PathBuf>,
    /// `None` means the default: ignored build folders.
    pub cache: Option<Globs>,
    pub protect: Globs,
    pub search_space: Globs,
    pub timeout: Span,
    pub validate_timeout: Span,
    pub reducer: Reducer,
    /// What the user was told at the start.
    pub notes: Vec<String>,
}

impl SwarmPlan {
    /// The runner of the attempt with this `COVEY_SWARM_INDEX`.
    pub fn runner(&self, index: u32) -> &Runner {
        &self.runners[(index as usize - 1) % self.runners.len()]
    }

    pub fn is_continuous(&self) -> bool {
        self.max_waves > 1
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    /// Only the name is stored, since a profile's environment may hold keys.
    Profile {
        name: String,
        model: Option<String>,
    },
    Command {
        argv: Vec<String>,
    },
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Runner::Profile { name, model: Some(model) } => write!(f, "{name}:{model}"),
            Runner::Profile { name, model: None } => f.write_str(name),
            Runner::Command { argv } => {
                f.write_str(&crate::text::headline(&JobCommand::Argv(argv.clone()).to_string(), 60))
            }
        }
    }
}

word_enum! {
    pub enum Reducer {
        /// Land every patch that stacks and passes.
        Merge = "merge",
        /// Land only the top-ranked patch that passes.
        Best = "best",
    }
}
