//! The merger actor: stacks patches, lands a checked stack on the result branch, and watches the checkout.

use covey_git::sandbox::Sandbox;
use covey_pipelines::swarm::tasks::{LandTask, Merge, StackTask};
use covey_process::files::AtPath;

use crate::assignment::{Assignment, Load, StepError, SwarmContext};
use crate::faults::transition;
use crate::sandbox::PoolKind;
use crate::workbench::Workbench;

pub(crate) const ACTOR: &str = "merger";

pub(crate) async fn stack(job: &Assignment, task: StackTask) -> Result<Vec<Merge>, StepError> {
    if let Some(merges) = merge(job, &task, None).await? {
        return Ok(merges);
    }
    // Git reads `.gitattributes` and runs merge drivers in a work tree.
    let mut bench = Workbench::lease(job, ACTOR, PoolKind::Checkers, None).await?;
    let merges = match bench.reset(&task.base).await {
        Ok(()) => merge(job, &task, Some(bench.sandbox.clone())).await,
        Err(error) => Err(error),
    };
    bench.release()?;
    Ok(merges?.expect("with a work tree every merge has an answer"))
}

async fn merge(job: &Assignment, task: &StackTask, sandbox: Option<Sandbox>) -> Result<Option<Vec<Merge>>, StepError> {
    let (task, step) = (task.clone(), job.step);
    work(job, move |swarm| {
        let merges = swarm.project.stack(&task, sandbox.as_ref().map(Sandbox::tree))?;
        let top = merges.iter().flatten().rev().find_map(Merge::commit);
        top.map(|top| swarm.project.keep(&swarm.id, &format!("stack-{step}"), top)).transpose()?;
        Ok(merges)
    })
    .await
}

pub(crate) async fn land(job: &Assignment, task: LandTask) -> Result<(), StepError> {
    // The repository may be on another machine, so the branch is left to whoever brought the commits here.
    if job.swarm.plan.is_shipped() {
        return Ok(());
    }
    work(job, move |swarm| Ok(swarm.project.land(swarm.id.branch(), &swarm.plan.origin, &task)?)).await
}

pub(crate) async fn inspect(job: &Assignment) -> Result<Vec<String>, StepError> {
    if job.swarm.project.location.is_a_stand_in() {
        return Ok(Vec::new());
    }
    let home = job.facilities.home.clone();
    work(job, move |swarm| {
        let path = swarm.files.checkout_stamps();
        let earlier = serde_json::from_slice(&std::fs::read(&path).at(&path)?).at(&path)?;
        Ok(swarm.project.stamp_checkout(home.root(), &swarm.plan.carried)?.changes_since(&earlier))
    })
    .await
}

async fn work<T: Send + 'static>(
    job: &Assignment,
    work: impl FnOnce(&SwarmContext) -> Result<T, StepError> + Send + 'static,
) -> Result<T, StepError> {
    transition(ACTOR);
    // A swarm merges one thing at a time, and all its landings wait for that.
    let result = job.blocking(Load::Light, work).await;
    transition(ACTOR);
    result
}
