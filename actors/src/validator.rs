//! The validator actor: runs `setup` and the checks on one commit.

use covey_pipelines::ids::StepId;
use covey_pipelines::step::Outcome;
use covey_pipelines::swarm::tasks::{CheckReport, CheckTask, Subject};
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

use crate::assignment::{Assignment, StepError};
use crate::home::Stage;
use crate::sandbox::PoolKind;
use crate::workbench::Workbench;

pub struct Validator;

pub enum ValidatorMessage {
    /// `author` is the step that made the commit, if an agent did.
    Check { task: CheckTask, author: Option<StepId>, reply: RpcReplyPort<Outcome> },
}

impl Actor for Validator {
    type Msg = ValidatorMessage;
    type State = Assignment;
    type Arguments = Assignment;

    async fn pre_start(&self, _: ActorRef<Self::Msg>, job: Assignment) -> Result<Assignment, ActorProcessingErr> {
        Ok(job)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        job: &mut Assignment,
    ) -> Result<(), ActorProcessingErr> {
        let ValidatorMessage::Check { task, author, reply } = message;
        let _ = reply.send(check(job, &task, author).await.map_or_else(Outcome::from, Outcome::Checked));
        Ok(())
    }
}

async fn check(job: &Assignment, task: &CheckTask, author: Option<StepId>) -> Result<CheckReport, StepError> {
    // An attempt is screened where its build is warm. What lands is checked where no agent has been.
    let pool = if matches!(task.subject, Subject::Attempt(_)) { PoolKind::Agents } else { PoolKind::Checkers };
    let mut bench = Workbench::lease(job, "validator", pool, author).await?;
    let report = run_checks(job, &mut bench, task).await;
    let has_failed = report.as_ref().is_ok_and(|report| report.failure().is_some());
    if !(has_failed && pool == PoolKind::Agents && bench.sandbox.has_had_caches()) {
        return bench.release().and(report);
    }
    // Agents can write to caches, so the failure may not be this patch's doing.
    let mut clean = Workbench::lease(job, "validator", PoolKind::Checkers, None).await?;
    let report = run_checks(job, &mut clean, task).await;
    clean.release()?;
    match report.as_ref().is_ok_and(|report| report.failure().is_none()) {
        true => bench.discard().await.and(report),
        false => bench.release().and(report),
    }
}

async fn run_checks(job: &Assignment, bench: &mut Workbench<'_>, task: &CheckTask) -> Result<CheckReport, StepError> {
    let (plan, mut report) = (&job.swarm.plan, CheckReport::default());
    bench.reset(&task.commit).await?;
    if let Some(setup) = &plan.setup {
        report.setup = Some(bench.shell(Stage::Setup, setup).await?);
    }
    for (stage, command) in (1..).map(Stage::Check).zip(&plan.validate) {
        // The base may fail its checks, and a later one could still turn out to be missing.
        let settled = if task.subject == Subject::Base { report.obstacle() } else { report.failure() };
        if settled.is_some() {
            break;
        }
        if report.setup.is_some() || !report.checks.is_empty() {
            let commit = task.commit.clone();
            bench.once(&format!("restore-{stage}"), move |sandbox, _| Ok(sandbox.restore(&commit)?)).await?;
        }
        report.checks.push(bench.shell(stage, command).await?);
    }
    Ok(report)
}
