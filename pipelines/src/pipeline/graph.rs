//! A pipeline as it runs: checked, with matrices expanded and other files inlined.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::expression::{Expression, Template};
use crate::gate::GatePlan;
use crate::ids::Name;
use crate::macros::is_default;
use crate::swarm::globs::Globs;
use crate::swarm::options::SwarmOptions;
use crate::units::Span;
use crate::word_enum;

/// A position in [`Graph::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NodeId(pub u32);

/// The outputs that covey itself gives a `swarm` step and a `bench` step.
pub const SWARM_OUTPUTS: [&str; 4] = ["run", "commit", "branch", "accepted"];
pub const BENCH_OUTPUTS: [&str; 1] = ["verdict"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub name: String,
    /// With the caller's values. They are already written into every template and condition.
    pub params: BTreeMap<String, String>,
    /// Variables that are secret whatever they are called.
    pub secrets: Vec<String>,
    /// Every node comes after all that it needs, and otherwise in the order of the file.
    pub nodes: Vec<Node>,
}

impl Graph {
    /// Visits all text that can have come from a param.
    pub fn for_each_text(&mut self, visit: &mut impl FnMut(&mut String)) {
        self.params.values_mut().for_each(&mut *visit);
        for node in &mut self.nodes {
            let own: Vec<&mut Expression> = match &mut node.action {
                Action::Bench { baseline, .. } => baseline.iter_mut().collect(),
                Action::Leave { outputs } => outputs.values_mut().collect(),
                _ => Vec::new(),
            };
            let common = node.env.values_mut().chain(&mut node.condition).chain(&mut node.cwd).chain(&mut node.commit);
            common.chain(own).for_each(|expression| expression.for_each_text(visit));
        }
    }

    /// The texts that `==` and `!=` compare with.
    pub fn compared(&self) -> BTreeSet<String> {
        let mut texts = BTreeSet::new();
        for expression in self.nodes.iter().flat_map(|node| node.templates().chain(&node.condition)) {
            expression.add_compared(false, &mut texts);
        }
        texts
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// Unique: `test`, `test[shard=1]`, or within another file's step `deploy/test`.
    pub name: String,
    pub action: Action,
    /// Without repeats.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Vec<NodeId>,
    /// `None` is `success()`. One with no status function is written `success() && …` here.
    #[serde(skip_serializing_if = "is_default")]
    pub condition: Option<Expression>,
    /// The `Enter` node of the `pipeline` step that it is in, which is also among its needs. If that
    /// is skipped then so is this, whatever its condition.
    #[serde(skip_serializing_if = "is_default")]
    pub within: Option<NodeId>,
    /// The file's `env`, then the step's.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, Template>,
    /// Relative to where the pipeline runs.
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<Template>,
    /// Work in a sandbox at this commit, such as a swarm's result.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<Template>,
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Globs,
    #[serde(skip_serializing_if = "is_default")]
    pub artifacts: Globs,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub backoff: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub locks: Vec<Name>,
    /// The labels that a worker must have to run it.
    #[serde(skip_serializing_if = "is_default")]
    pub requires: Vec<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub allow_failure: bool,
}

word_enum! {
    /// A field of a step that names a revision.
    pub enum RevisionField {
        Commit = "commit",
        Candidate = "candidate",
        Baseline = "baseline",
        Base = "base",
    }
}

impl Node {
    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        let own: Vec<&Template> = match &self.action {
            Action::Leave { outputs } => outputs.values().collect(),
            Action::Bench { baseline, .. } => baseline.iter().collect(),
            _ => Vec::new(),
        };
        self.env.values().chain(&self.cwd).chain(&self.commit).chain(own)
    }

    /// Whatever may make it need another commit than the one that was submitted. A gate's candidate is listed after its
    /// `commit`, whose place it takes, and before its baseline, which may follow from it.
    pub fn revisions(&self) -> Vec<(RevisionField, Template)> {
        let text = |revision: &Option<String>| revision.clone().map(Expression::Text);
        let mut all = vec![(RevisionField::Commit, self.commit.clone())];
        match &self.action {
            Action::Bench { plan, baseline } => all.extend([
                (RevisionField::Candidate, text(&plan.candidate)),
                (RevisionField::Baseline, baseline.clone().or(Some(Expression::Text("auto".into())))),
            ]),
            Action::Swarm(options) => all.push((RevisionField::Base, text(&options.base))),
            _ => {}
        }
        all.into_iter().filter_map(|(field, revision)| Some((field, revision?))).collect()
    }

    /// A field that its action does not have is passed over.
    pub fn set_revision(&mut self, field: RevisionField, revision: String) {
        match (field, &mut self.action) {
            (RevisionField::Commit, _) => self.commit = Some(Expression::Text(revision)),
            (RevisionField::Candidate, Action::Bench { plan, .. }) => plan.candidate = Some(revision),
            (RevisionField::Baseline, Action::Bench { baseline, .. }) => *baseline = Some(Expression::Text(revision)),
            (RevisionField::Base, Action::Swarm(options)) => options.base = Some(revision),
            _ => {}
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// A shell script.
    Run(String),
    /// `baseline` takes the place of the plan's, since it may hold expressions.
    Bench {
        plan: Box<GatePlan>,
        baseline: Option<Template>,
    },
    Swarm(Box<SwarmOptions>),
    /// Starts a `pipeline` step. It has that step's needs and condition, runs nothing, and is not shown.
    #[default]
    Enter,
    /// The `pipeline` step itself. It needs every node within it, and fails if one of them did.
    Leave {
        outputs: BTreeMap<String, Template>,
    },
}
