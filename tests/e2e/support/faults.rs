use std::thread;

/// Far more points than a run has: reaching it means that the fault never stops firing.
const MAX_POINTS: usize = 5000;
/// A run spends much of its time waiting, so a sweep tries several points at once.
const LANES: usize = 3;

/// Injects `action` at each point of `failpoint` in turn, until `survive` says that it did not fire.
///
/// `survive` is given the value for `FAILPOINTS`.
pub fn sweep(failpoint: &str, action: &str, survive: impl Fn(&str) -> bool + Sync) {
    let survive = &survive;
    let fires_at = |point: usize| {
        let failpoints = format!("{failpoint}={point}*off->1*{action}");
        // As the name of a thread, it heads the message of any failed assertion.
        let named = thread::Builder::new().name(failpoints.clone());
        let survived = thread::scope(|scope| named.spawn_scoped(scope, || survive(&failpoints)).unwrap().join());
        survived.expect("the run did not survive the fault")
    };
    assert!(fires_at(0), "{failpoint} never fires");
    thread::scope(|scope| {
        for lane in 1..=LANES {
            scope.spawn(move || {
                let endless = (lane..MAX_POINTS).step_by(LANES).all(fires_at);
                assert!(!endless, "{failpoint} always fires");
            });
        }
    });
}
