//! Tells a metric that repeats exactly from a coarse one that ties by accident.

use super::{FEWEST_PAIRS, ROUNDING};

/// The least evidence that one repeat gives. Unchanged code gives the same unequal pair at most one time in
/// four, and equal whole numbers are taken for counts.
const USUAL_ODDS: f64 = 3.5;
/// The same for equal fractions such as 0.01, which look like a timer's: 20 pairs for one metric.
const TIMER_ODDS: f64 = 1.37;

#[derive(Debug, Default)]
pub struct Repeats {
    first: Option<(f64, f64)>,
    pairs: usize,
    broken: bool,
    /// The greatest common divisor of the values, and whether any two differ.
    divisor: f64,
    varies: bool,
}

impl Repeats {
    pub fn add(&mut self, baseline: f64, candidate: f64) {
        let first = *self.first.get_or_insert((baseline, candidate));
        self.pairs += 1;
        self.broken |= match (share(first), share((baseline, candidate))) {
            (Some(first), Some(this)) => (first - this).abs() > ROUNDING * (1.0 + first.abs()),
            (None, None) => first.1 != candidate,
            _ => true,
        };
        for value in [baseline, candidate] {
            self.varies |= (value - first.0).abs() > ROUNDING * value.abs();
            self.divisor = common_divisor(self.divisor, value.abs());
        }
    }

    /// The coarsest resolution that the values could have been measured at.
    pub fn tick(&self) -> f64 {
        if self.varies { self.divisor } else { last_place(self.divisor) }
    }

    /// The first pair, if all have had its ratio.
    pub fn pair(&self) -> Option<(f64, f64)> {
        self.first.filter(|_| !self.broken)
    }

    /// How many repeats make chance `goal` times less likely than an exact metric. `limit` is the threshold
    /// as a signed share of the baseline.
    pub fn pairs_needed(&self, limit: f64, goal: f64) -> Option<usize> {
        let (baseline, candidate) = self.pair()?;
        let tick = self.tick();
        let ticks = if tick > 0.0 { (candidate - baseline - limit * baseline.abs()).abs() / tick } else { 0.0 };
        // Noise that reaches a value so many ticks from the limit hits every nearer one at least as often.
        let odds = 2.0 * ticks + 1.0;
        let like_a_timer = baseline == candidate && tick > 0.0 && tick < 1.0 && baseline.abs() < 20.0 * tick;
        let odds =
            if like_a_timer { odds.min(1.0 / (1.0 - ticks.min(0.9))).max(TIMER_ODDS) } else { odds.max(USUAL_ODDS) };
        Some(((goal.ln() / odds.ln()).ceil() as usize).max(FEWEST_PAIRS))
    }

    /// The pair that repeats, once that is no accident.
    pub fn proven(&self, limit: f64, goal: f64) -> Option<(f64, f64)> {
        self.pair().filter(|_| self.pairs_needed(limit, goal).is_some_and(|needed| self.pairs >= needed))
    }
}

/// The difference as a share of the baseline's size, which a change from zero does not have.
pub fn share((baseline, candidate): (f64, f64)) -> Option<f64> {
    if baseline == candidate {
        Some(0.0)
    } else {
        Some((candidate - baseline) / baseline.abs()).filter(|x| x.is_finite())
    }
}

/// Euclid's algorithm, blind to rounding. Values on no common grid give next to nothing.
fn common_divisor(a: f64, b: f64) -> f64 {
    let (mut large, mut small) = (a.max(b), a.min(b));
    let noise = large * ROUNDING;
    if small > 0.0 && small <= noise {
        return small;
    }
    while small > noise {
        let rest = large % small;
        (large, small) = (small, rest.min(small - rest));
    }
    // Dividing afresh keeps the remainders' errors from building up over many values.
    if large > 0.0 { a.max(b) / (a.max(b) / large).round() } else { 0.0 }
}

/// The place of the last digit that is not zero: 0.01 for 1.25, and 100 for 300.
fn last_place(value: f64) -> f64 {
    if value == 0.0 {
        return 0.0;
    }
    let top = value.log10().ceil() as i32;
    let mut places = (0..10).map(|digit| 10_f64.powi(top - digit));
    places.find(|place| (value - (value / place).round() * place).abs() <= ROUNDING * value).unwrap_or(ROUNDING * value)
}
