//! A pipeline as it was started, and what its steps hand back.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::graph::{Action, Graph, NodeId, SWARM_OUTPUTS};
use super::outputs::Outputs;
use crate::gate::report::GateReport;
use crate::ids::{CommitId, Name, RunId};
use crate::macros::is_default;
use crate::source::Source;
use crate::swarm::globs::Globs;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PipelinePlan {
    /// As the user named it.
    pub file: String,
    /// Where it was started.
    pub folder: PathBuf,
    /// For a submitted run. Without one, steps work in `folder` itself.
    pub snapshot: Option<Snapshot>,
    /// The secrets whose values were in its params, and that a resume must be given again.
    pub secrets: Vec<String>,
    /// The names of its `--env`, whose values are not kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub given: Vec<String>,
    pub has_artifacts: bool,
    pub graph: Graph,
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<Source>,
}

impl PipelinePlan {
    /// For a gate with a `history_ref`, that ref and the comparison for it. One of uncommitted changes is for none.
    pub fn comparison<'a>(&'a self, node: NodeId, produce: &'a Produce) -> Option<(&'a str, &'a GateReport)> {
        let Action::Bench { plan, .. } = &self.graph.nodes[node.0 as usize].action else { return None };
        let report = produce.gate.as_ref().filter(|report| !report.metrics.is_empty())?;
        let is_of_edits = self.snapshot.as_ref().is_some_and(|it| it.has_edits && it.commit == report.candidate);
        plan.history_ref.as_deref().filter(|_| !is_of_edits).map(|name| (name, report))
    }
}

/// A working tree as a commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub commit: CommitId,
    /// The `HEAD` that it is, or that it is on top of.
    pub origin: CommitId,
    /// Whether it differs from `origin` by more than untracked files.
    pub has_edits: bool,
    /// Untracked files that are copied into each sandbox.
    pub carried: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeTask {
    pub node: NodeId,
    pub priority: i32,
    pub locks: Vec<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires: Vec<Name>,
}

/// What a step leaves beside its exit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Produce {
    /// With each secret's name in place of its value.
    pub outputs: Outputs,
    pub artifacts: Vec<Artifact>,
    pub reused: bool,
    pub gate: Option<GateReport>,
    /// Fails the step, whatever its command exited with.
    pub failure: Option<String>,
}

impl Produce {
    /// For a `swarm` step that landed anything: its branch, and that one's head.
    pub fn branch(&self) -> Option<(String, CommitId)> {
        let [_, commit, branch, accepted] = SWARM_OUTPUTS.map(|name| self.outputs.get(name));
        accepted.filter(|count| *count != "0")?;
        Some((branch?.clone(), CommitId::new(commit?)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Artifact {
    /// Relative to the pipeline's folder.
    pub path: String,
    pub size: u64,
    pub sha256: String,
    pub kind: FileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    File,
    Executable,
    /// Its content is its target.
    Link,
}

/// All that covey needs to know to carry out a step in a process of its own, with its expressions evaluated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub run: RunId,
    pub node: NodeId,
    pub attempt: u32,
    pub action: Action,
    pub folder: PathBuf,
    /// Relative to `folder`.
    pub cwd: PathBuf,
    pub snapshot: Option<Snapshot>,
    /// A revision to work at, in place of the snapshot or the folder.
    pub commit: Option<String>,
    /// The names of the variables that the file sets.
    pub declared: Vec<String>,
    pub secrets: Vec<String>,
    pub compared: BTreeSet<String>,
    pub inputs: Globs,
    pub artifacts: Globs,
    /// The artifacts of all that it needs.
    pub given: Vec<Artifact>,
}
