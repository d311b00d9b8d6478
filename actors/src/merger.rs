//! The merger actor: stacks patches, and lands a checked stack on the result branch.

use covey_git::sandbox::Sandbox;
use covey_pipelines::step::Outcome;
use covey_pipelines::swarm::tasks::{LandTask, Merge, MergeResult, StackTask};
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

use crate::assignment::{Assignment, StepError};
use crate::faults::transition;
use crate::sandbox::PoolKind;
use crate::workbench::Workbench;

const ACTOR: &str = "merger";

pub struct Merger;

pub enum MergerMessage {
    Stack(StackTask, RpcReplyPort<Outcome>),
    Land(LandTask, RpcReplyPort<Outcome>),
}

impl Actor for Merger {
    type Msg = MergerMessage;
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
        transition(ACTOR);
        let (outcome, reply) = match message {
            MergerMessage::Stack(task, reply) => (stack(job, task).await.map(Outcome::Stacked), reply),
            MergerMessage::Land(task, reply) => (land(job, task).await.map(|()| Outcome::Landed), reply),
        };
        transition(ACTOR);
        let _ = reply.send(outcome.unwrap_or_else(Outcome::from));
        Ok(())
    }
}

async fn stack(job: &Assignment, task: StackTask) -> Result<Vec<Merge>, StepError> {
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
    job.blocking(move |swarm| {
        let merges = swarm.project.stack(&task, sandbox.as_ref().map(Sandbox::tree))?;
        let top = merges.iter().flatten().rev().find_map(|merge| match &merge.result {
            MergeResult::Merged { commit, .. } => Some(commit),
            _ => None,
        });
        top.map(|top| swarm.project.keep(&swarm.id, &format!("stack-{step}"), top)).transpose()?;
        Ok(merges)
    })
    .await
}

async fn land(job: &Assignment, task: LandTask) -> Result<(), StepError> {
    job.blocking(move |swarm| Ok(swarm.project.land(&swarm.id, &swarm.plan.origin, &task)?)).await
}
