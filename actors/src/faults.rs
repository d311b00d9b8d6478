//! The points at which tests kill covey or panic an actor. A release build has none.

/// Marks a transition of `actor`: a place where it is about to act, or has just acted.
pub fn transition(actor: &str) {
    if fail::has_failpoints() {
        fail::eval("crash", |_| nix::sys::signal::raise(nix::sys::signal::SIGKILL));
        fail::eval(&format!("panic-{actor}"), drop);
    }
}

/// Awaits a keeper's run, with one transition while the request is on its way and one after.
pub(crate) async fn launch<T>(actor: &str, running: impl Future<Output = T>) -> T {
    let mut running = std::pin::pin!(running);
    let ended = tokio::select! {
        biased;
        ended = &mut running => ended,
        () = async { transition(actor) } => running.await,
    };
    transition(actor);
    ended
}
