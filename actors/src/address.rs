//! The way to reach an actor that may be restarted at any moment.

use ractor::rpc::CallResult;
use ractor::{ActorRef, Message, RpcReplyPort};
use tokio::sync::watch;

pub struct Address<M>(watch::Sender<Option<ActorRef<M>>>);

impl<M: Message> Address<M> {
    pub fn set(&self, actor: ActorRef<M>) {
        self.0.send_replace(Some(actor));
    }

    /// Lost if the actor is down, so only for news that an actor asks for again when it starts.
    pub fn tell(&self, message: M) {
        if let Some(actor) = &*self.0.borrow() {
            let _ = actor.cast(message);
        }
    }

    /// Asks until some life of the actor answers, so the request must be safe to repeat.
    pub async fn ask<T: Send + 'static>(&self, request: impl Fn(RpcReplyPort<T>) -> M) -> T {
        let mut lives = self.0.subscribe();
        loop {
            let actor = lives.borrow_and_update().clone();
            if let Some(actor) = actor
                && let Ok(CallResult::Success(answer)) = actor.call(&request, None).await
            {
                return answer;
            }
            let _ = lives.changed().await;
        }
    }
}

impl<M> Default for Address<M> {
    fn default() -> Self {
        Self(watch::Sender::new(None))
    }
}

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
