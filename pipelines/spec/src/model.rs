//! One file, typed but not yet expanded.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use covey_pipelines::pipeline::graph::Node;

use crate::mistake::{Origin, Place};
use crate::term::Term;

/// A name or another short text, and where it stands.
#[derive(Clone)]
pub struct Word {
    pub text: Rc<str>,
    pub place: Place,
}

pub struct Written {
    pub term: Term,
    pub place: Place,
}

/// An entry of `env`, of a file's `outputs` or of a step's `params`.
pub struct Assignment {
    pub name: Word,
    pub value: Written,
}

pub struct Param {
    pub place: Place,
    /// `None` makes it required.
    pub default: Option<Rc<str>>,
}

pub struct File {
    pub origin: Rc<Origin>,
    pub name: String,
    pub params: BTreeMap<Rc<str>, Param>,
    pub env: Vec<Assignment>,
    pub secrets: Vec<Word>,
    pub outputs: Vec<Assignment>,
    pub steps: Vec<Step>,
    /// Positions in `steps`, by name.
    pub index: HashMap<Rc<str>, usize>,
    /// How many levels of files it makes, itself included.
    pub levels: usize,
    /// For each step, the positions of those it needs, ascending. Set by linking.
    pub needs: Vec<Vec<usize>>,
    /// Positions, each after all that it needs. Set by linking.
    pub order: Vec<usize>,
}

pub struct Step {
    pub name: Word,
    /// What is the same in every node of the step.
    pub common: Node,
    /// About what a copy of `common` takes.
    pub bytes: usize,
    pub needs: Vec<Word>,
    pub condition: Option<Written>,
    pub env: Vec<Assignment>,
    pub matrix: Vec<Axis>,
    pub cwd: Option<Written>,
    pub commit: Option<Written>,
    pub baseline: Option<Written>,
    pub call: Option<Call>,
    pub outputs: Outputs,
}

impl Step {
    pub fn expressions(&self) -> impl Iterator<Item = &Written> {
        let assignments = self.env.iter().chain(self.call.iter().flat_map(|call| &call.params));
        let single = [&self.condition, &self.cwd, &self.commit, &self.baseline];
        single.into_iter().flatten().chain(assignments.map(|assignment| &assignment.value))
    }
}

pub struct Axis {
    pub key: Rc<str>,
    pub values: Vec<Rc<str>>,
}

/// A `pipeline` step.
pub struct Call {
    pub path: Word,
    pub params: Vec<Assignment>,
    /// `None` until it is loaded, or if it cannot be.
    pub file: Option<Rc<File>>,
}

/// What can be known of a step's outputs before it runs.
pub enum Outputs {
    Unknown,
    Exactly(BTreeSet<Rc<str>>),
    /// Those that its script is seen to write.
    Seen(BTreeSet<Rc<str>>),
}
