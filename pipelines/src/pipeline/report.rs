//! A pipeline as users and their scripts see it. The field names are a promise.

use serde::{Deserialize, Serialize};

use super::PipelineRun;
use super::graph::NodeId;
use super::outputs::Outputs;
use crate::gate::report::GateReport;
use crate::ids::CommitId;
use crate::job::command::{conceal, reveal};
use crate::run::{RunHead, RunState};
use crate::step::StepState;

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PipelineSummary {
    #[serde(flatten)]
    pub run: RunHead,
    pub name: String,
    pub file: String,
    /// The snapshot of a submitted run.
    pub commit: Option<CommitId>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct PipelineReport {
    #[serde(flatten)]
    pub summary: PipelineSummary,
    pub steps: Vec<StepReport>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct StepReport {
    #[serde(skip)]
    pub node: NodeId,
    pub name: String,
    pub state: StepState,
    pub exit_code: Option<i32>,
    pub outputs: Outputs,
    pub attempts: u32,
    pub reused: bool,
    pub allow_failure: bool,
    pub reason: Option<String>,
    pub duration_ms: Option<u64>,
    pub artifacts: Vec<String>,
    pub gate: Option<GateReport>,
}

impl PipelineSummary {
    pub fn of(run: &PipelineRun) -> Self {
        let plan = &run.work.plan;
        let commit = plan.snapshot.as_ref().map(|snapshot| snapshot.commit.clone());
        Self { run: run.head(), name: plan.graph.name.clone(), file: plan.file.clone(), commit }
    }
}

impl PipelineReport {
    pub fn of(run: &PipelineRun) -> Self {
        Self {
            summary: PipelineSummary::of(run),
            steps: run.work.shown().map(|node| StepReport::of(run, node)).collect(),
        }
    }
}

/// A secret that a step has made is stored as it is. `secrets` can name it, as an output or a step's variable.
fn shown_outputs(run: &PipelineRun, id: NodeId) -> Outputs {
    let (node, mut outputs) = (run.work.node(id), run.work.state_of(id).produce.outputs.clone());
    let value_of = |name| outputs.get(name).cloned().or_else(|| Some(node.env.get(name)?.evaluate(&run.work.view(id))));
    let made = Vec::from_iter(run.work.plan.graph.secrets.iter().filter_map(value_of).filter(|it| !it.is_empty()));
    for output in outputs.values_mut() {
        made.iter().for_each(|secret| _ = conceal(output, "", secret));
        *output = reveal(output, |_| "***".into());
    }
    outputs
}

impl StepReport {
    pub fn of(run: &PipelineRun, id: NodeId) -> Self {
        let (node, now) = (run.work.node(id), run.work.state_of(id));
        let ended = now.ended.filter(|_| !now.state.is_open());
        let is_cut_off = now.state == StepState::Queued && run.state == RunState::Stopped;
        Self {
            node: id,
            name: node.name.clone(),
            state: if is_cut_off { StepState::Cancelled } else { now.state },
            exit_code: ended.and_then(|ended| ended.exit.code()),
            outputs: shown_outputs(run, id),
            attempts: now.attempts,
            reused: now.produce.reused,
            allow_failure: node.allow_failure,
            reason: now.reason.clone().filter(|_| now.state != StepState::Running),
            duration_ms: ended.and_then(|ended| Some(ended.ended_at?.since(ended.started_at?).as_millis() as u64)),
            artifacts: now.produce.artifacts.iter().map(|artifact| artifact.path.clone()).collect(),
            gate: now.produce.gate.clone(),
        }
    }
}
