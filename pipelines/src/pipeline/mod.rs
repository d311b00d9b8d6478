//! A pipeline: a fixed graph of steps. An event costs only the nodes that it makes ready.

pub mod expression;
pub mod graph;
mod handover;
pub mod outputs;
pub mod plan;
pub mod report;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use self::expression::{Expression, Facts, is_true};
use self::graph::{Action, Node, NodeId};
use self::outputs::Outputs;
use self::plan::{NodeTask, PipelinePlan, Produce};
use crate::event::{Entry, Event};
use crate::gate::report::GateReport;
use crate::ids::{CommitId, RunId, StepId};
use crate::run::{self, Decision, Ending, Kind, Run, RunKind, RunState, Step};
use crate::source::Source;
use crate::step::{Ended, Outcome, StepState, Task};
use crate::text::list;

pub type PipelineRun = Run<Pipeline>;

#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    pub plan: Arc<PipelinePlan>,
    pub nodes: Vec<NodeState>,
    /// How many nodes are not done.
    pub remaining: usize,
    /// Nodes whose needs are done, and that are neither done nor on the queue.
    ready: BTreeSet<NodeId>,
    shortcuts: Vec<Option<NodeId>>,
    /// Nodes that were on the queue when a resume gave one of their needs another go.
    overtaken: BTreeSet<NodeId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeState {
    pub state: StepState,
    /// How many times its command was started, over retries and resumes.
    pub attempts: u32,
    pub ended: Option<Ended>,
    pub reason: Option<String>,
    pub produce: Produce,
    is_done: bool,
    /// While it is on the queue.
    step: Option<StepId>,
    /// Whether something before it failed.
    follows_a_failure: bool,
    unmet: u32,
    dependents: Vec<NodeId>,
    /// How many nodes the longest path from it to the end has.
    height: i32,
}

/// The pipeline as one node sees it.
pub struct View<'a>(&'a Pipeline, NodeId);

impl Pipeline {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.plan.graph.nodes[id.0 as usize]
    }

    pub fn state_of(&self, id: NodeId) -> &NodeState {
        &self.nodes[id.0 as usize]
    }

    /// The nodes that users see as steps.
    pub fn shown(&self) -> impl Iterator<Item = NodeId> {
        self.ids().filter(|id| self.node(*id).action != Action::Enter)
    }

    pub fn view(&self, id: NodeId) -> View<'_> {
        View(self, id)
    }

    fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    fn has_failed(&self, id: NodeId) -> bool {
        self.state_of(id).state.is_failure() && !self.node(id).allow_failure
    }

    fn counts_as_success(&self, id: NodeId) -> bool {
        let state = self.state_of(id).state;
        state == StepState::Succeeded || (state.is_failure() && self.node(id).allow_failure)
    }

    /// The `Enter` node of the `pipeline` step that a node is one of the steps of.
    fn parent(&self, id: NodeId) -> Option<NodeId> {
        match self.node(id) {
            Node { action: Action::Leave { .. }, within: Some(enter), .. } => self.node(*enter).within,
            node => node.within,
        }
    }

    fn failed_among(&self, ids: impl Iterator<Item = NodeId>, parent: Option<NodeId>) -> Vec<&str> {
        ids.filter(|id| self.parent(*id) == parent && self.has_failed(*id))
            .map(|id| self.node(id).name.as_str())
            .collect()
    }

    /// Everything that did not succeed waits its turn again.
    fn reopen(&mut self) {
        self.ready.clear();
        self.remaining = 0;
        for id in self.ids() {
            let unmet = self.node(id).needs.iter().filter(|need| !self.state_of(**need).is_done).count() as u32;
            let is_decided_anew = unmet > 0 && self.node(id).action == Action::Enter;
            let is_kept = self.state_of(id).is_done && self.counts_as_success(id) && !is_decided_anew;
            self.overtaken.extend((unmet > 0 && self.state_of(id).step.is_some()).then_some(id));
            let node = &mut self.nodes[id.0 as usize];
            (node.is_done, node.unmet, node.follows_a_failure) = (is_kept, unmet, false);
            if !is_kept && node.step.is_none() {
                (node.state, node.reason, node.ended, node.produce) =
                    (StepState::Queued, None, None, Produce::default());
                self.ready.extend((unmet == 0).then_some(id));
            }
            self.remaining += usize::from(!is_kept);
        }
    }

    fn finish(&mut self, id: NodeId) {
        let follows_a_failure = match self.node(id) {
            Node { action: Action::Leave { .. }, within: Some(enter), .. } => self.state_of(*enter).follows_a_failure,
            _ => self.view(id).needs_failed(),
        };
        self.ready.remove(&id);
        self.remaining -= 1;
        let node = &mut self.nodes[id.0 as usize];
        (node.is_done, node.follows_a_failure) = (true, follows_a_failure);
        for dependent in node.dependents.clone() {
            let next = &mut self.nodes[dependent.0 as usize];
            next.unmet = next.unmet.saturating_sub(1);
            self.ready.extend((next.unmet == 0 && !next.is_done && next.step.is_none()).then_some(dependent));
        }
    }

    fn decide(&self, id: NodeId) -> Decision {
        let (node, view) = (self.node(id), self.view(id));
        let settle = |state, reason: Option<String>, outputs| {
            Decision::Record(Event::Settled { node: id, state, reason, outputs })
        };
        let refuse = |state, reason: String| settle(state, Some(reason), Outputs::new());
        if let Some(enter) = node.within.map(|enter| self.state_of(enter)).filter(|it| it.state != StepState::Succeeded)
        {
            return settle(StepState::Skipped, enter.reason.clone(), Outputs::new());
        }
        let condition = node.condition.as_ref().unwrap_or(&Expression::Success);
        if !is_true(&condition.evaluate(&view)) {
            let unmet = node.needs.iter().find(|need| !self.counts_as_success(**need) && condition.requires_success());
            let why = unmet.map(|need| {
                format!("it needs {}, which ended as {}", self.node(*need).name, self.state_of(*need).state)
            });
            return refuse(StepState::Skipped, why.unwrap_or_else(|| "its `if` is false".into()));
        }
        let failed = self.failed_among(node.needs.iter().copied(), node.within);
        let missing = node.templates().find_map(|it| it.missing_output(&view));
        match (&node.action, missing) {
            (Action::Enter, _) => settle(StepState::Succeeded, None, Outputs::new()),
            (Action::Leave { .. }, _) if !failed.is_empty() => {
                refuse(StepState::Failed, format!("{} failed", list(&failed)))
            }
            (_, Some((source, key))) => refuse(
                StepState::Failed,
                format!("it uses the output `{key}`, which {} did not write", self.node(source).name),
            ),
            (Action::Leave { outputs }, None) => settle(
                StepState::Succeeded,
                None,
                outputs.iter().map(|(key, value)| (key.clone(), value.evaluate(&view))).collect(),
            ),
            _ => Decision::Queue(Task::Node(NodeTask {
                node: id,
                priority: self.state_of(id).height,
                locks: node.locks.clone(),
                requires: node.requires.clone(),
            })),
        }
    }
}

impl NodeState {
    fn note(&mut self, outcome: &Outcome) {
        (self.ended, self.produce) = match outcome {
            Outcome::Withdrawn => return self.attempts -= 1,
            Outcome::Dropped { state: StepState::Cancelled, .. } => return self.state = StepState::Queued,
            Outcome::Exited(ended) => (Some(*ended), Produce::default()),
            Outcome::Produced(ended, produce) => (Some(*ended), (**produce).clone()),
            _ => (None, Produce::default()),
        };
        let by_exit = self
            .ended
            .filter(|ended| ended.exit.state() != StepState::Succeeded)
            .map(|ended| format!("it {}", ended.exit));
        self.reason = match outcome {
            Outcome::Fault(why) => Some(why.clone()),
            _ if self.ended.is_some_and(|ended| ended.exit.code().is_none()) => by_exit,
            _ => self.produce.failure.clone().or(by_exit),
        };
    }
}

impl Facts for View<'_> {
    fn output(&self, node: NodeId, key: &str) -> Option<&str> {
        self.0.state_of(node).produce.outputs.get(key).map(String::as_str)
    }

    fn state(&self, node: NodeId) -> StepState {
        self.0.state_of(node).state
    }

    fn needs_succeeded(&self) -> bool {
        self.0.node(self.1).needs.iter().all(|need| self.0.counts_as_success(*need))
    }

    /// What failed before a `pipeline` step is no failure to the steps within it.
    fn needs_failed(&self) -> bool {
        let node = self.0.node(self.1);
        let mut needs = node.needs.iter().filter(|need| Some(**need) != node.within);
        needs.any(|need| self.0.has_failed(*need) || self.0.state_of(*need).follows_a_failure)
    }
}

impl Kind for Pipeline {
    type Plan = PipelinePlan;
    const KIND: RunKind = RunKind::Pipeline;
    const KEEPS_WAITING_STEPS: bool = true;

    fn new(plan: Arc<PipelinePlan>) -> Self {
        let waiting = NodeState {
            state: StepState::Queued,
            attempts: 0,
            ended: None,
            reason: None,
            produce: Produce::default(),
            is_done: false,
            step: None,
            follows_a_failure: false,
            unmet: 0,
            dependents: Vec::new(),
            height: 1,
        };
        let mut nodes = vec![waiting; plan.graph.nodes.len()];
        for (position, node) in plan.graph.nodes.iter().enumerate().rev() {
            let height =
                nodes[position].height + i32::from(!matches!(node.action, Action::Enter | Action::Leave { .. }));
            for need in &node.needs {
                let need = &mut nodes[need.0 as usize];
                need.dependents.push(NodeId(position as u32));
                need.height = need.height.max(height);
            }
        }
        Self {
            remaining: nodes.len(),
            nodes,
            shortcuts: handover::shortcuts(&plan.graph),
            plan,
            ready: BTreeSet::new(),
            overtaken: BTreeSet::new(),
        }
    }

    fn source(&self) -> Option<&Source> {
        self.plan.source.as_ref()
    }

    fn branches(&self, _: &RunId) -> Vec<(String, CommitId)> {
        let swarms = self.ids().filter(|id| matches!(self.node(*id).action, Action::Swarm(_)));
        swarms.filter_map(|id| self.state_of(id).produce.branch()).collect()
    }

    fn comparisons(&self) -> Vec<(&str, &GateReport)> {
        self.ids().filter_map(|id| self.plan.comparison(id, &self.state_of(id).produce)).collect()
    }

    fn apply(&mut self, entry: &Entry, step: Option<&Step>) {
        let (id, step) = match (&entry.event, step) {
            (Event::RunStarted, _) => return self.reopen(),
            (Event::Settled { node: id, state, reason, outputs }, _) => {
                let node = &mut self.nodes[id.0 as usize];
                (node.state, node.reason, node.produce.outputs) = (*state, reason.clone(), outputs.clone());
                return self.finish(*id);
            }
            (_, Some(step @ Step { task: Task::Node(task), .. })) => (task.node, step),
            _ => return,
        };
        let node = &mut self.nodes[id.0 as usize];
        (node.state, node.step) = (step.state, entry.event.step().filter(|_| step.state.is_open()));
        if node.step.is_none() {
            self.overtaken.remove(&id);
        }
        match &entry.event {
            Event::StepQueued { .. } => drop(self.ready.remove(&id)),
            Event::StepStarted { .. } => node.attempts += 1,
            Event::StepRequeued { outcome, .. } => node.note(outcome),
            Event::StepEnded { outcome, .. } => {
                node.note(outcome);
                // A step that is cancelled has yet to run.
                match step.state {
                    StepState::Cancelled => self.ready.extend((node.unmet == 0).then_some(id)),
                    _ => self.finish(id),
                }
            }
            _ => {}
        }
    }

    fn retry(&self, step: &Step, outcome: &Outcome, luck: f64) -> Option<Duration> {
        let Task::Node(task) = &step.task else { return None };
        let node = self.node(task.node);
        run::backoff(step, outcome, node.retries, node.backoff, luck)
    }

    fn due(&self, _now: crate::units::Timestamp) -> Vec<Decision> {
        if self.overtaken.is_empty() {
            return self.ready.iter().map(|id| self.decide(*id)).collect();
        }
        // A roll-back must not run beside the deployment that is tried again. So one that waits is decided anew,
        // and one that runs ends first.
        let reason = "a step that it needs runs again";
        let outcome = || Outcome::Dropped { state: StepState::Cancelled, reason: reason.into() };
        let waiting = self.overtaken.iter().map(|id| self.state_of(*id)).filter(|node| node.state == StepState::Queued);
        waiting
            .filter_map(|node| Some(Decision::Record(Event::StepEnded { step: node.step?, outcome: outcome() })))
            .collect()
    }

    fn ending(&self) -> Option<Ending> {
        let failed = (self.remaining == 0).then(|| self.failed_among(self.ids(), None))?;
        Some(match failed.is_empty() {
            true => Ending { state: RunState::Succeeded, reason: "every step has ended".into(), resumable: false },
            false => Ending { state: RunState::Failed, reason: format!("{} failed", list(&failed)), resumable: true },
        })
    }

    fn next(&self) -> Vec<Decision> {
        unreachable!("in a graph without cycles, a node is ready until all are done")
    }
}
