//! Small versions of the simulations in `examples/error_rates.rs`.

mod simulation;

use simulation::{COARSE, EVERYTHING, JITTER, QUIET, SPIKES, drift, fixed_size, rates};

#[test]
fn unchanged_code_usually_passes_and_does_not_regress() {
    for (noise, passes) in [(JITTER, 0.7), (EVERYTHING, 0.4), (COARSE, 0.0)] {
        let found = rates(noise, 1.0, 1, 200);
        assert!(found.regression <= 0.01 && found.pass >= passes, "{found:?}");
    }
}

#[test]
fn a_change_at_the_threshold_is_rarely_decided_either_way() {
    for noise in [EVERYTHING, COARSE] {
        let found = rates(noise, 1.05, 1, 400);
        assert!(found.regression <= 0.01 && found.pass <= 0.01, "{found:?}");
    }
}

#[test]
fn twenty_metrics_share_the_error_rate() {
    assert!(rates(SPIKES, 1.05, 20, 20).regression <= 0.05);
}

#[test]
fn a_slowdown_is_caught_in_half_the_pairs_of_a_fixed_size() {
    let found = rates(SPIKES, 1.2, 1, 200);
    let fixed = fixed_size(SPIKES, 1.0, rates(SPIKES, 1.0, 1, 200).pass, 300);
    assert!(found.regression >= 0.95 && found.pairs <= fixed as f64 / 2.0, "{found:?} against {fixed}");
}

#[test]
fn slow_drift_is_flagged_and_no_change_is_not() {
    assert!(drift(QUIET, 1.01, 10).0 >= 0.9);
    assert!(drift(QUIET, 1.0, 10).0 <= 0.1);
}
