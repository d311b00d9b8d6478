//! The coordinator: this process's one writer. It persists, and only then has the worker act.

use std::collections::HashSet;
use std::sync::Arc;

use covey_actors::assignment::blocking;
use covey_actors::faults::transition;
use covey_pipelines::ids::{RunId, WorkerId};
use covey_pipelines::run::Input;
use covey_process::beacon;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tokio::task::JoinSet;

use super::Tree;
use super::turn::Books;
use super::worker::WorkerMessage;

pub(super) struct Coordinator;

pub(super) enum CoordinatorMessage {
    /// Answered once the input is on disk.
    Feed(RunId, Input, RpcReplyPort<()>),
    /// Something may have changed: another process wrote, or died.
    Wake,
    /// Sent to itself, behind all that has piled up, so that one commit serves it all.
    Turn,
}

/// Returns once the input is on disk, however often the coordinator fails first.
pub(super) async fn feed(tree: &Tree, run: &RunId, input: Input) {
    tree.coordinator.ask(|reply| CoordinatorMessage::Feed(run.clone(), input.clone(), reply)).await;
}

pub(super) struct Coordination {
    tree: Arc<Tree>,
    books: Books,
    inputs: Vec<(RunId, Input)>,
    replies: Vec<RpcReplyPort<()>>,
    turn_is_due: bool,
    watched: HashSet<WorkerId>,
    watchers: JoinSet<()>,
}

impl Actor for Coordinator {
    type Msg = CoordinatorMessage;
    type State = Coordination;
    type Arguments = Arc<Tree>;

    async fn pre_start(&self, me: ActorRef<Self::Msg>, tree: Arc<Tree>) -> Result<Coordination, ActorProcessingErr> {
        tree.coordinator.set(me);
        tree.coordinator.tell(CoordinatorMessage::Turn);
        Ok(Coordination {
            tree,
            books: Books::default(),
            inputs: Vec::new(),
            replies: Vec::new(),
            turn_is_due: true,
            watched: HashSet::new(),
            watchers: JoinSet::new(),
        })
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut Coordination,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            CoordinatorMessage::Turn => return Ok(state.take_turn().await?),
            CoordinatorMessage::Feed(run, input, reply) => {
                state.inputs.push((run, input));
                state.replies.push(reply);
            }
            CoordinatorMessage::Wake => {}
        }
        if !std::mem::replace(&mut state.turn_is_due, true) {
            state.tree.coordinator.tell(CoordinatorMessage::Turn);
        }
        Ok(())
    }
}

impl Coordination {
    async fn take_turn(&mut self) -> crate::Result<()> {
        self.turn_is_due = false;
        let (shared, inputs) = (self.tree.shared.clone(), std::mem::take(&mut self.inputs));
        let mut books = std::mem::take(&mut self.books);
        transition("coordinator");
        let (books, turn) = blocking(move || books.take_turn(&shared, inputs).map(|turn| (books, turn))).await?;
        transition("coordinator");
        self.books = books;
        self.replies.drain(..).for_each(|reply| drop(reply.send(())));
        self.tree.worker.tell(WorkerMessage::Assigned(turn.assigned));
        turn.waiting_for.into_iter().for_each(|worker| self.wake_on_death_of(worker));
        if turn.all_ended {
            let _ = self.tree.finished.send(Ok(()));
        }
        Ok(())
    }

    /// A worker that is killed rings nobody, and its share of a limit must still come back.
    fn wake_on_death_of(&mut self, worker: WorkerId) {
        let (path, tree) = (self.tree.shared.home.beacon(&worker), self.tree.clone());
        if self.watched.insert(worker) {
            self.watchers.spawn(async move {
                let _ = beacon::closed(&path).await;
                tree.coordinator.tell(CoordinatorMessage::Wake);
            });
        }
    }
}
