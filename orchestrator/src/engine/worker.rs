//! The worker: has claimed steps started, in order, as slots come free.

use std::sync::Arc;

use covey_actors::faults::transition;
use ractor::{Actor, ActorProcessingErr, ActorRef};

use super::restarts::Restarts;
use super::supervisor::{Role, SupervisorMessage};
use super::{Tree, lock};

pub(super) struct Worker;

pub(super) enum WorkerMessage {
    /// The roster has new claims, or a free slot.
    Dispatch,
}

impl Actor for Worker {
    type Msg = WorkerMessage;
    type State = Arc<Tree>;
    type Arguments = Arc<Tree>;

    async fn pre_start(&self, me: ActorRef<Self::Msg>, tree: Arc<Tree>) -> Result<Arc<Tree>, ActorProcessingErr> {
        tree.worker.set(me);
        tree.worker.tell(WorkerMessage::Dispatch);
        Ok(tree)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        _: Self::Msg,
        tree: &mut Arc<Tree>,
    ) -> Result<(), ActorProcessingErr> {
        transition("worker");
        let mut roster = lock(&tree.roster);
        while let Some(claim) = roster.next_to_start() {
            tree.supervisor.tell(SupervisorMessage::Start(Role::Step(claim), Restarts::default()));
        }
        Ok(())
    }
}
