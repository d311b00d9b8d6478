//! The supervisor: starts every other actor, restarts one that fails, and gives up after a budget.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use covey_actors::assignment::Assignment;
use covey_actors::executor::{Executor, ExecutorMessage};
use covey_actors::faults::transition;
use covey_actors::sandbox::SandboxActor;
use covey_actors::step_actor::{StepActor, StepMessage};
use covey_actors::updater::{Rota, Updater};
use covey_pipelines::step::Outcome;
use covey_queue::WorkerKind;
use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, RpcReplyPort, SpawnErr, SupervisionEvent};
use tokio::task::JoinSet;

use super::coordinator::{Coordinator, CoordinatorMessage};
use super::restarts::Restarts;
use super::roster::{Claim, Work};
use super::trip::Trip;
use super::worker::{Worker, WorkerMessage};
use super::{Tree, gave_up, lock};
use crate::Error;
use crate::settings::background_environment;

pub(super) struct Supervisor;

pub(super) enum SupervisorMessage {
    Start(Role, Restarts),
}

#[derive(Clone)]
pub(super) enum Role {
    Coordinator,
    Worker,
    Sandboxes,
    Updater,
    Step(Arc<Claim>),
}

impl Role {
    fn name(&self) -> &'static str {
        match self {
            Role::Coordinator => "coordinator",
            Role::Worker => "worker",
            Role::Sandboxes => "sandbox actor",
            Role::Updater => "updater",
            Role::Step(claim) => match &claim.work {
                Work::Swarm { task, .. } => StepActor::name(task),
                Work::Command(_) | Work::Orphan(_) => "executor",
            },
        }
    }
}

pub(super) struct Supervision {
    tree: Arc<Tree>,
    me: ActorRef<SupervisorMessage>,
    children: HashMap<ActorId, (Role, Restarts)>,
    /// Outcomes on their way to the coordinator.
    reports: JoinSet<()>,
}

impl Actor for Supervisor {
    type Msg = SupervisorMessage;
    type State = Supervision;
    type Arguments = Arc<Tree>;

    async fn pre_start(&self, me: ActorRef<Self::Msg>, tree: Arc<Tree>) -> Result<Supervision, ActorProcessingErr> {
        tree.supervisor.set(me.clone());
        let updates = tree.shared.duty.kind == WorkerKind::Daemon && tree.shared.settings.update.auto;
        for role in
            [Role::Sandboxes, Role::Worker, Role::Coordinator].into_iter().chain(updates.then_some(Role::Updater))
        {
            tree.supervisor.tell(SupervisorMessage::Start(role, Restarts::default()));
        }
        Ok(Supervision { tree, me, children: HashMap::new(), reports: JoinSet::new() })
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut Supervision,
    ) -> Result<(), ActorProcessingErr> {
        let SupervisorMessage::Start(role, restarts) = message;
        transition("supervisor");
        while state.reports.try_join_next().is_some() {}
        if let Role::Step(claim) = &role
            && let Some(trip) = claim.trip.clone().filter(|trip| trip.begin())
        {
            state.reports.spawn(escort(state.tree.clone(), claim.clone(), trip));
            return Ok(());
        }
        match state.start(&role).await {
            Ok(child) => drop(state.children.insert(child.get_id(), (role, restarts))),
            Err(error) => state.failed(role, restarts, error.into()),
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Self::Msg>,
        event: SupervisionEvent,
        state: &mut Supervision,
    ) -> Result<(), ActorProcessingErr> {
        match event {
            SupervisionEvent::ActorTerminated(child, ..) => drop(state.children.remove(&child.get_id())),
            SupervisionEvent::ActorFailed(child, error) => {
                if let Some((role, restarts)) = state.children.remove(&child.get_id()) {
                    state.failed(role, restarts, error);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Supervision {
    async fn spawn<A: Actor>(&self, actor: A, arguments: A::Arguments) -> Result<ActorRef<A::Msg>, SpawnErr> {
        Ok(Actor::spawn_linked(None, actor, arguments, self.me.get_cell()).await?.0)
    }

    async fn start(&mut self, role: &Role) -> Result<ActorCell, SpawnErr> {
        match role {
            Role::Coordinator => Ok(self.spawn(Coordinator, self.tree.clone()).await?.get_cell()),
            Role::Worker => Ok(self.spawn(Worker, self.tree.clone()).await?.get_cell()),
            Role::Sandboxes => {
                let actor = self.spawn(SandboxActor, ()).await?;
                self.tree.facilities.sandboxes.set(actor.clone());
                Ok(actor.get_cell())
            }
            Role::Updater => {
                let shared = &self.tree.shared;
                let rota = Rota {
                    facilities: self.tree.facilities.clone(),
                    env: background_environment(&shared.env),
                    interval: shared.settings.update.interval.0,
                    warn: shared.notify.clone(),
                };
                Ok(self.spawn(Updater, rota).await?.get_cell())
            }
            Role::Step(claim) => self.start_step(claim).await,
        }
    }

    async fn start_step(&mut self, claim: &Arc<Claim>) -> Result<ActorCell, SpawnErr> {
        let (facilities, cancel) = (self.tree.facilities.clone(), claim.cancel.clone());
        match &claim.work {
            Work::Swarm { task, swarm, briefing } => {
                let job = Assignment {
                    facilities,
                    swarm: swarm.context(),
                    step: claim.key.step,
                    briefing: briefing.clone(),
                    given_at: (SystemTime::now(), Instant::now()),
                    cancel,
                };
                self.delegate(claim, StepActor, job, |reply| StepMessage::CarryOut(task.clone(), reply)).await
            }
            Work::Command(job) => {
                self.delegate(claim, Executor, (facilities, cancel), |reply| ExecutorMessage::Run(job.clone(), reply))
                    .await
            }
            Work::Orphan(orphan) => {
                self.delegate(claim, Executor, (facilities, cancel), |reply| {
                    ExecutorMessage::Attend(orphan.clone(), reply)
                })
                .await
            }
        }
    }

    /// Starts an actor for one step, and passes its answer on. If it fails instead, there is no answer.
    async fn delegate<A: Actor>(
        &mut self,
        claim: &Arc<Claim>,
        actor: A,
        arguments: A::Arguments,
        request: impl FnOnce(RpcReplyPort<Outcome>) -> A::Msg,
    ) -> Result<ActorCell, SpawnErr> {
        let actor = self.spawn(actor, arguments).await?;
        let (reply, answer) = ractor::concurrency::oneshot();
        let _ = actor.cast(request(reply.into()));
        let (tree, claim, cell) = (self.tree.clone(), claim.clone(), actor.get_cell());
        self.reports.spawn(async move {
            if let Ok(outcome) = answer.await {
                actor.stop(None);
                report(tree, claim, outcome).await;
            }
        });
        Ok(cell)
    }

    fn failed(&mut self, role: Role, mut restarts: Restarts, error: ActorProcessingErr) {
        if let Some(backoff) = restarts.after_failure() {
            (self.tree.shared.notify)(&format!("the {} failed ({error}); restarting it", role.name()));
            self.me.send_after(backoff, move || SupervisorMessage::Start(role, restarts));
            return;
        }
        let bug = gave_up(role.name(), &error.to_string());
        match role {
            Role::Step(claim) => {
                drop(self.reports.spawn(report(self.tree.clone(), claim, Outcome::Fault(bug.message))))
            }
            // A store that keeps failing is not a bug, and says so itself.
            _ => drop(self.tree.finished.send(Err(error.downcast::<Error>().map_or(bug, |error| *error)))),
        }
    }
}

/// Has a step started when what it needs has come to this machine.
async fn escort(tree: Arc<Tree>, claim: Arc<Claim>, trip: Arc<Trip>) {
    if let Err(error) = trip.arrive().await {
        return report(tree, claim, Outcome::Fault(error.message)).await;
    }
    tree.supervisor.tell(SupervisorMessage::Start(Role::Step(claim.clone()), Restarts::default()));
    trip.send_logs_as_they_grow(&claim.key).await;
}

/// Returns once the outcome is on disk, however often the coordinator fails first.
async fn report(tree: Arc<Tree>, claim: Arc<Claim>, outcome: Outcome) {
    lock(&tree.roster).release(&claim);
    tree.worker.tell(WorkerMessage::Dispatch);
    let outcome = match &claim.trip {
        Some(trip) => trip.end(&claim.key, outcome, &tree.shared.notify).await,
        None => outcome,
    };
    tree.coordinator.ask(|reply| CoordinatorMessage::Ended(claim.key.clone(), outcome.clone(), reply)).await;
}
