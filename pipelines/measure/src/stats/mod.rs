//! The statistics of one metric.

mod betting;
mod estimate;
mod paired;
mod repeats;

pub use paired::Paired;

/// Nothing is decided on fewer.
pub const FEWEST_PAIRS: usize = 3;

/// The 1% chance of each wrong verdict, split between the two ways to reach one.
const BETTING_ERROR: f64 = 0.008;
const REPEATS_ERROR: f64 = 0.002;

/// Relative differences below this are the rounding of floats.
const ROUNDING: f64 = 1e-9;

/// Zero if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let count = values.len();
    if count == 0 {
        return 0.0;
    }
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 { upper } else { below.iter().copied().fold(f64::MIN, f64::max).midpoint(upper) }
}

/// Narrows down where `holds` stops holding, and returns the last place where it does.
fn bisect(mut inside: f64, mut outside: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..36 {
        let middle = inside.midpoint(outside);
        if holds(middle) { inside = middle } else { outside = middle }
    }
    inside
}

/// When next to redo work that reads every pair. The gaps grow, so its cost a pair stays constant.
fn next_review(pairs: usize) -> usize {
    pairs + 1 + pairs / 8
}
