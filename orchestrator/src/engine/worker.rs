//! The worker: makes the steps in flight match those that the store says are this process's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use covey_actors::faults::transition;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio_util::sync::CancellationToken;

use super::coordinator::CoordinatorMessage;
use super::restarts::Restarts;
use super::supervisor::{Role, SupervisorMessage};
use super::turn::{Assigned, ClaimKey};
use super::{Tree, lock};

pub(super) struct Worker;

pub(super) enum WorkerMessage {
    /// All of them, every time, so that a lost message costs nothing.
    Assigned(Vec<Assigned>),
}

/// The steps that have been started. It outlives the worker, so that its restart starts none twice.
#[derive(Default)]
pub(super) struct Roster(Mutex<HashMap<ClaimKey, CancellationToken>>);

impl Actor for Worker {
    type Msg = WorkerMessage;
    type State = Arc<Tree>;
    type Arguments = Arc<Tree>;

    async fn pre_start(&self, me: ActorRef<Self::Msg>, tree: Arc<Tree>) -> Result<Arc<Tree>, ActorProcessingErr> {
        tree.worker.set(me);
        tree.coordinator.tell(CoordinatorMessage::Wake);
        Ok(tree)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        tree: &mut Arc<Tree>,
    ) -> Result<(), ActorProcessingErr> {
        let WorkerMessage::Assigned(assigned) = message;
        transition("worker");
        let mut roster = lock(&tree.roster.0);
        for Assigned { claim, cancelled } in &assigned {
            let is_new = !roster.contains_key(&claim.key);
            let cancel = roster.entry(claim.key.clone()).or_default();
            if *cancelled {
                cancel.cancel();
            }
            if is_new {
                tree.supervisor
                    .tell(SupervisorMessage::Start(Role::Step(claim.clone(), cancel.clone()), Restarts::default()));
            }
        }
        if roster.len() > assigned.len() {
            let current: std::collections::HashSet<_> = assigned.iter().map(|it| &it.claim.key).collect();
            roster.retain(|key, _| current.contains(key));
        }
        Ok(())
    }
}
