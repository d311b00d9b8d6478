//! The validator actor: runs `setup` and the checks on one commit.

use covey_pipelines::swarm::tasks::{CheckReport, CheckTask, Subject};

use crate::assignment::{Assignment, Load, StepError, blocking};
use crate::home::Stage;
use crate::sandbox::PoolKind;
use crate::workbench::Workbench;

pub(crate) const ACTOR: &str = "validator";
const MOST_KEEPERS_AHEAD: u32 = 8;

pub(crate) async fn check(job: &Assignment, task: &CheckTask) -> Result<CheckReport, StepError> {
    if task.subject != Subject::Base {
        return check_in_a_sandbox(job, task).await;
    }
    // The agents come next, and one checkout leaves a core idle.
    let (keepers, count) = (job.facilities.keepers.clone(), job.swarm.plan.parallel.min(MOST_KEEPERS_AHEAD));
    tokio::join!(check_in_a_sandbox(job, task), blocking(move || keepers.get_ready(count as usize))).0
}

async fn check_in_a_sandbox(job: &Assignment, task: &CheckTask) -> Result<CheckReport, StepError> {
    // An attempt is screened where its build is warm. What lands is checked where no agent has been.
    let pool = if matches!(task.subject, Subject::Attempt(_)) { PoolKind::Agents } else { PoolKind::Checkers };
    let mut bench = Workbench::lease(job, ACTOR, pool, job.briefing.author).await?;
    let report = run_checks(job, &mut bench, task).await;
    let has_failed = report.as_ref().is_ok_and(|report| report.failure().is_some());
    if !(has_failed && pool == PoolKind::Agents && bench.sandbox.has_had_caches()) {
        return bench.release().and(report);
    }
    // Agents can write to caches, so the failure may not be this patch's doing.
    let mut clean = Workbench::lease(job, ACTOR, PoolKind::Checkers, None).await?;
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
        report.setup = Some(match task.subject {
            // Patches often break a build, and that must not cost a sandbox its caches.
            Subject::Attempt(_) => bench.shell(Stage::Setup, setup).await?,
            _ => bench.set_up(Stage::Setup, setup, &task.commit).await?,
        });
    }
    for (stage, command) in (1..).map(Stage::Check).zip(plan.checks(&task.tasks)) {
        // The base may fail its checks, and a later one could still turn out to be missing.
        let settled = if task.subject == Subject::Base { report.obstacle() } else { report.failure() };
        if settled.is_some() {
            break;
        }
        if report.setup.is_some() || !report.checks.is_empty() {
            let commit = task.commit.clone();
            bench
                .once(&format!("restore-{stage}"), Load::Heavy, move |sandbox, _| Ok(sandbox.restore(&commit)?))
                .await?;
        }
        report.checks.push(bench.shell(stage, command).await?);
    }
    if matches!(task.subject, Subject::Attempt(_)) {
        report.artifacts = bench.keep_outputs().await?;
    }
    Ok(report)
}
