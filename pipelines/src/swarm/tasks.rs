//! What a swarm asks of the actors, and what they answer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{ChildId, CommitId, TreeId};
use crate::receipt::Receipt;
use crate::step::Exit;
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptTask {
    pub child: ChildId,
    pub index: u32,
    pub base: CommitId,
    /// The cancelled attempt that this one takes over from.
    pub continues: Option<ChildId>,
    /// The files to start from, where they are not the base's.
    pub from: Option<CommitId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptResult {
    pub exit: Exit,
    /// Why the attempt failed apart from its agent: `setup` did, or its files could not be captured.
    pub mishap: Option<String>,
    /// `None` if nothing changed.
    pub patch: Option<Patch>,
    pub receipt: Receipt,
    /// Changed paths inside submodules, which a commit of this repository cannot hold.
    pub submodule_edits: Vec<String>,
    /// If there is no patch, some of the ignored files that it wrote.
    pub ignored: Vec<String>,
    /// The last line that the agent printed, if it failed.
    pub last_words: Option<String>,
}

impl AttemptResult {
    pub fn empty(exit: Exit) -> Self {
        Self {
            exit,
            mishap: None,
            patch: None,
            receipt: Receipt::default(),
            submodule_edits: Vec::new(),
            ignored: Vec::new(),
            last_words: None,
        }
    }

    pub fn mishap(exit: Exit, why: String) -> Self {
        Self { mishap: Some(why), ..Self::empty(exit) }
    }
}

/// An attempt's work, as one commit on its base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub commit: CommitId,
    pub tree: TreeId,
    pub files: Vec<String>,
    pub lines_added: u64,
    pub lines_removed: u64,
    /// The files that now hold fewer tests.
    pub tests_lost: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckTask {
    pub commit: CommitId,
    pub subject: Subject,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Base,
    Attempt(ChildId),
    Stack { wave: u32 },
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Base => f.write_str("the base"),
            Subject::Attempt(child) => child.fmt(f),
            Subject::Stack { wave } => write!(f, "the stack of wave {wave}"),
        }
    }
}

/// The commands that ran, in order. Unless the subject is the base, the first failure is the last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckReport {
    pub setup: Option<Ran>,
    pub checks: Vec<Ran>,
}

impl CheckReport {
    pub fn failure(&self) -> Option<&Ran> {
        self.setup.iter().chain(&self.checks).find(|ran| !ran.passed())
    }

    /// A failure that no patch could be expected to fix.
    pub fn obstacle(&self) -> Option<&Ran> {
        let unrunnable = |ran: &&Ran| matches!(ran.exit, Exit::NOT_FOUND | Exit::NOT_EXECUTABLE);
        self.setup.iter().find(|ran| !ran.passed()).or_else(|| self.checks.iter().find(unrunnable))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    pub command: String,
    pub exit: Exit,
    /// The end of its output, if it failed.
    pub output: String,
}

impl Ran {
    pub fn passed(&self) -> bool {
        self.exit == Exit::SUCCESS
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", text::headline(&self.command, 60), self.exit)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackTask {
    pub base: CommitId,
    /// In rank order.
    pub picks: Vec<Pick>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub child: ChildId,
    pub commit: CommitId,
    pub tree: TreeId,
}

/// What became of one pick when it was laid on the picks before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub child: ChildId,
    pub result: MergeResult,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeResult {
    Merged {
        commit: CommitId,
        tree: TreeId,
    },
    Conflict {
        files: Vec<String>,
    },
    /// It adds nothing to the stack. `of` is a pick with the very same tree, if there is one.
    Duplicate {
        of: Option<ChildId>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LandTask {
    /// Where the result branch must stand now. `None` if it must not exist yet.
    pub from: Option<CommitId>,
    pub to: CommitId,
}
