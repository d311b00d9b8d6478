//! The coordinator: this process's one writer. It persists, and only then has the worker act.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use covey_actors::assignment::blocking;
use covey_actors::faults::transition;
use covey_pipelines::ids::WorkerId;
use covey_pipelines::step::Outcome;
use covey_process::beacon;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tokio_util::task::AbortOnDropHandle;

use super::roster::ClaimKey;
use super::turn::Books;
use super::worker::WorkerMessage;
use super::{Tree, lock};

/// Timers do not count a suspend or a change of the clock, so none is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub(super) struct Coordinator;

pub(super) enum CoordinatorMessage {
    /// Answered once the outcome is on disk.
    Ended(ClaimKey, Outcome, RpcReplyPort<()>),
    /// Something may have changed: another process wrote or died, a signal came, or a time was reached.
    Wake,
    /// Sent to itself, behind all that has piled up, so that one commit serves it all.
    Turn,
}

pub(super) struct Coordination {
    tree: Arc<Tree>,
    books: Books,
    outcomes: Vec<(ClaimKey, Outcome)>,
    replies: Vec<RpcReplyPort<()>>,
    turn_is_due: bool,
    is_finished: bool,
    alarm: Option<AbortOnDropHandle<()>>,
    watchers: HashMap<WorkerId, AbortOnDropHandle<()>>,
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
            outcomes: Vec::new(),
            replies: Vec::new(),
            turn_is_due: true,
            is_finished: false,
            alarm: None,
            watchers: HashMap::new(),
        })
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut Coordination,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            _ if state.is_finished => return Ok(()),
            CoordinatorMessage::Turn => return Ok(state.take_turn().await?),
            CoordinatorMessage::Ended(key, outcome, reply) => {
                state.outcomes.push((key, outcome));
                state.replies.push(reply);
                // The alarm for the waiting jobs bounds how long this can be put off.
                if lock(&state.tree.roster).is_well_stocked() {
                    return Ok(());
                }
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
        let (tree, outcomes) = (self.tree.clone(), std::mem::take(&mut self.outcomes));
        let mut books = std::mem::take(&mut self.books);
        transition("coordinator");
        let (books, turn) = blocking(move || books.take_turn(&tree, outcomes).map(|turn| (books, turn))).await?;
        transition("coordinator");
        self.books = books;
        self.replies.drain(..).for_each(|reply| drop(reply.send(())));
        if turn.is_finished {
            self.is_finished = true;
            let _ = self.tree.finished.send(Ok(()));
            return Ok(());
        }
        self.tree.worker.tell(WorkerMessage::Dispatch);

        let until_due = turn.wake_at.map(|time| time.since(crate::now()).min(LONGEST_SLEEP));
        let sleep = until_due.into_iter().chain(lock(&self.tree.roster).overdue_in()).min();
        self.alarm = sleep.map(|sleep| self.wake_after(tokio::time::sleep(sleep)));
        // A worker that is killed rings nobody, and its steps and its shares must still be taken up.
        self.watchers.retain(|worker, _| turn.peers.contains(worker));
        for worker in turn.peers {
            if !self.watchers.contains_key(&worker) {
                let path = self.tree.shared.home.beacon(&worker);
                self.watchers.insert(worker, self.wake_after(async move { beacon::closed(&path).await }));
            }
        }
        Ok(())
    }

    fn wake_after(&self, event: impl Future + Send + 'static) -> AbortOnDropHandle<()> {
        let tree = self.tree.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            event.await;
            tree.coordinator.tell(CoordinatorMessage::Wake);
        }))
    }
}
