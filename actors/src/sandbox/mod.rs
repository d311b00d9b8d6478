//! The sandbox actor. It owns this process's access to the pools, and hands out one lease at a time.

mod pool;

use std::io;

pub use pool::{Holder, Lease, Pool, PoolKind, PoolLimits, Slot};
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

use crate::assignment::blocking;
use crate::faults::transition;

pub struct SandboxActor;

pub enum SandboxMessage {
    /// Answers with the sandbox that `holder` has already, or else gives it one.
    Lease {
        pool: Pool,
        holder: Holder,
        /// The step whose sandbox is preferred, for the build cache that it left.
        after: Option<Holder>,
        reply: RpcReplyPort<io::Result<Lease>>,
    },
}

impl Actor for SandboxActor {
    type Msg = SandboxMessage;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<SandboxMessage>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<SandboxMessage>,
        message: SandboxMessage,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        let SandboxMessage::Lease { pool, holder, after, reply } = message;
        transition("sandbox");
        let lease = blocking(move || pool.lease(&holder, after.as_ref())).await;
        transition("sandbox");
        let _ = reply.send(lease);
        Ok(())
    }
}
