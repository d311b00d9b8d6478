//! A swarm as users and their scripts see it. The field names are a promise.

use serde::{Deserialize, Serialize};

use super::{Attempt, Swarm, SwarmRun, Verdict, policy};
use crate::ids::{ChildId, CommitId};
use crate::receipt::TokenUsage;
use crate::run::RunHead;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SwarmSummary {
    #[serde(flatten)]
    pub run: RunHead,
    pub spec: String,
    pub base: CommitId,
    pub head: CommitId,
    pub branch: String,
    /// The sum of the costs that agents reported.
    pub cost_usd: Option<f64>,
    /// How many agents ran and reported no cost, so are missing from `cost_usd`.
    pub attempts_without_cost: usize,
    pub wave_count: usize,
    pub attempt_count: usize,
    pub accepted_count: usize,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SwarmReport {
    #[serde(flatten)]
    pub summary: SwarmSummary,
    pub waves: Vec<WaveReport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WaveReport {
    pub number: u32,
    pub base: CommitId,
    pub attempts: Vec<AttemptReport>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AttemptReport {
    pub id: ChildId,
    pub runner: String,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    pub commit: Option<CommitId>,
    pub files: Vec<String>,
    pub lines_added: Option<u64>,
    pub lines_removed: Option<u64>,
    pub summary: Option<String>,
    pub tokens: Option<u64>,
    pub usage: Option<TokenUsage>,
    pub cost_usd: Option<f64>,
    pub model: Option<String>,
    pub session_id: Option<String>,
    pub exit_code: Option<i32>,
    pub duration_ms: Option<u64>,
    pub checks: Vec<CheckOutcome>,
    pub fitness: Option<f64>,
    pub flags: Vec<String>,
    pub claims: Vec<String>,
    pub notes: Vec<String>,
    pub continues: Option<ChildId>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckOutcome {
    pub command: String,
    pub passed: bool,
    pub exit_code: Option<i32>,
}

impl SwarmSummary {
    pub fn of(run: &SwarmRun) -> Self {
        let swarm = &run.work;
        let costs = || swarm.attempts().filter_map(|attempt| Some(attempt.result.as_ref()?.receipt.cost_usd));
        let failing = swarm.preflight.as_ref().filter(|report| report.obstacle().is_none());
        let failing = failing.and_then(|report| report.failure());
        let failing = failing.map(|ran| format!("the checks already fail on the base: {ran}"));
        Self {
            run: run.head(),
            spec: swarm.plan.spec.clone(),
            base: swarm.plan.base.clone(),
            head: swarm.head.clone(),
            branch: run.id.branch(),
            cost_usd: costs().flatten().reduce(|sum, cost| sum + cost),
            attempts_without_cost: costs().filter(Option::is_none).count(),
            wave_count: swarm.waves.len(),
            attempt_count: swarm.attempts().count(),
            accepted_count: swarm.waves.iter().map(|wave| wave.accepted()).sum(),
            notes: swarm.plan.notes.iter().cloned().chain(failing).collect(),
        }
    }
}

impl std::ops::Deref for SwarmSummary {
    type Target = RunHead;

    fn deref(&self) -> &RunHead {
        &self.run
    }
}

impl SwarmReport {
    pub fn of(run: &SwarmRun) -> Self {
        let waves = run.work.waves.iter().map(|wave| WaveReport {
            number: wave.number,
            base: wave.base.clone(),
            attempts: wave.attempts.iter().map(|attempt| AttemptReport::of(&run.work, attempt)).collect(),
        });
        Self { summary: SwarmSummary::of(run), waves: waves.collect() }
    }
}

impl AttemptReport {
    pub fn of(swarm: &Swarm, attempt: &Attempt) -> Self {
        let (result, patch) = (attempt.result.as_deref(), attempt.patch());
        let mut receipt = result.map(|result| result.receipt.clone()).unwrap_or_default();
        receipt.notes.extend(result.and_then(policy::submodule_note));
        // A patch that fails alone in the checker sandbox is judged by that result.
        let alone = attempt.broke.as_ref().filter(|_| attempt.verdict() == Some(Verdict::FailedChecks));
        let checks = alone.or(attempt.checks.as_ref()).into_iter().flat_map(|report| &report.checks);
        Self {
            id: attempt.id(),
            runner: swarm.plan.runner(attempt.task.index).to_string(),
            verdict: attempt.verdict(),
            reason: attempt.judgement.as_ref().map(|(_, reason)| reason.clone()),
            commit: patch.map(|patch| patch.commit.clone()),
            files: patch.map(|patch| patch.files.clone()).unwrap_or_default(),
            lines_added: patch.map(|patch| patch.lines_added),
            lines_removed: patch.map(|patch| patch.lines_removed),
            summary: receipt.summary,
            tokens: receipt.tokens,
            usage: receipt.usage,
            cost_usd: receipt.cost_usd,
            model: receipt.model,
            session_id: receipt.session_id,
            exit_code: result.and_then(|result| result.exit.code()),
            duration_ms: attempt.took.map(|took| took.as_millis() as u64),
            checks: checks
                .map(|ran| CheckOutcome {
                    command: ran.command.clone(),
                    passed: ran.passed(),
                    exit_code: ran.exit.code(),
                })
                .collect(),
            fitness: None,
            flags: patch.map(|patch| policy::flags(&swarm.plan, patch)).unwrap_or_default(),
            claims: receipt.claims,
            notes: receipt.notes,
            continues: attempt.task.continues,
        }
    }
}
