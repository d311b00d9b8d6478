//! The points at which tests kill covey or panic an actor. A release build has none.

/// Marks a transition of `actor`: a place where it is about to act, or has just acted.
pub fn transition(actor: &str) {
    if fail::has_failpoints() {
        fail::eval("crash", |_| nix::sys::signal::raise(nix::sys::signal::SIGKILL));
        fail::eval(&format!("panic-{actor}"), drop);
    }
}
