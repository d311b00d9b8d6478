//! One metric's pairs: puts them on a common scale, and turns the evidence into a verdict and a report.

use covey_pipelines::gate::SAMPLE_LIMITS;
use covey_pipelines::gate::metric::{Direction, Percent};
use covey_pipelines::gate::report::{GateVerdict, MetricReport};

use super::betting::{Game, Side};
use super::estimate::{Estimate, estimate};
use super::repeats::{Repeats, share};
use super::{BETTING_ERROR, REPEATS_ERROR, ROUNDING, median, next_review};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scale {
    LogRatio,
    /// Differences over this size of the baseline, once a value is zero or negative.
    Share(f64),
    /// Plain differences, while the baseline has only been zero. No share of zero is allowed.
    Difference,
}

impl Scale {
    fn change(self, baseline: f64, candidate: f64) -> f64 {
        let change = match self {
            Scale::LogRatio => candidate.ln() - baseline.ln(),
            Scale::Share(size) => (candidate - baseline) / size,
            Scale::Difference => candidate - baseline,
        };
        // So that sums and squares stay finite.
        change.clamp(-1e100, 1e100)
    }

    /// The change that one tick makes, the same whichever side is which.
    fn step(self, (baseline, candidate): (f64, f64), tick: f64) -> f64 {
        let least = baseline.min(candidate);
        self.change(least, least + tick)
    }

    fn of_share(self, share: f64) -> f64 {
        match self {
            Scale::LogRatio => (1.0 + share).max(1e-30).ln(),
            Scale::Share(_) => share,
            Scale::Difference => 0.0,
        }
    }

    fn ratio(self, change: f64) -> Option<f64> {
        match self {
            Scale::LogRatio => Some(change.exp()).filter(|ratio| ratio.is_finite()),
            Scale::Share(_) => Some(1.0 + change),
            Scale::Difference => None,
        }
    }
}

#[derive(Debug)]
pub struct Paired {
    /// 1 if more is worse, and -1 if less is.
    sign: f64,
    threshold: f64,
    /// How many metrics share the error rate.
    metrics: f64,
    max_samples: u32,
    pairs: Vec<(f64, f64)>,
    /// The resolution as it was known at each pair.
    ticks: Vec<f64>,
    scale: Scale,
    review_at: usize,
    repeats: Repeats,
    game: Game,
}

impl Paired {
    pub fn new(direction: Direction, Percent(threshold): Percent, metrics: usize, max_samples: u32) -> Self {
        let sign = if direction == Direction::Min { 1.0 } else { -1.0 };
        let (metrics, scale) = (metrics.max(1) as f64, Scale::LogRatio);
        let game = Game::new(sign * scale.of_share(sign * threshold), metrics / BETTING_ERROR, max_samples);
        let (pairs, ticks, repeats) = Default::default();
        Self { sign, threshold, metrics, max_samples, pairs, ticks, scale, review_at: 0, repeats, game }
    }

    pub fn add(&mut self, baseline: f64, candidate: f64) {
        self.repeats.add(baseline, candidate);
        self.pairs.push((baseline, candidate));
        self.ticks.push(self.repeats.tick());
        let rescale = match self.scale {
            Scale::LogRatio => baseline <= 0.0 || candidate <= 0.0,
            Scale::Share(_) => self.game.win.is_none() && self.pairs.len() >= self.review_at,
            Scale::Difference => baseline != 0.0,
        };
        if rescale {
            self.use_differences();
        }
        for index in self.game.rounds.len()..self.pairs.len() {
            let pair = self.pairs[index];
            self.game.add(self.sign * self.scale.change(pair.0, pair.1), self.scale.step(pair, self.ticks[index]));
        }
    }

    /// Starts the game again, with the baseline's size as it is now known.
    fn use_differences(&mut self) {
        let sizes = || self.pairs.iter().map(|pair| pair.0.abs());
        let mean = sizes().map(|size| size / self.pairs.len() as f64).sum();
        self.scale =
            [median(sizes()), mean].into_iter().find(|&size| size > 0.0).map_or(Scale::Difference, Scale::Share);
        let limit = self.sign * self.scale.of_share(self.sign * self.threshold);
        self.game = Game::new(limit, self.metrics / BETTING_ERROR, self.max_samples);
        self.review_at = next_review(self.pairs.len());
    }

    fn exact(&self) -> Option<(f64, f64)> {
        self.repeats.proven(self.sign * self.threshold, self.metrics / REPEATS_ERROR)
    }

    pub fn verdict(&self) -> GateVerdict {
        let is_worse = match self.exact() {
            Some(pair) => Some(match share(pair) {
                Some(share) => self.sign * share > self.threshold * (1.0 + ROUNDING),
                None => self.sign * (pair.1 - pair.0) > 0.0,
            }),
            None => self.game.win.map(|win| win.side == Side::Above),
        };
        match is_worse {
            Some(true) => GateVerdict::Regression,
            Some(false) => GateVerdict::Pass,
            None => GateVerdict::Inconclusive,
        }
    }

    /// Fills in the report's numbers.
    pub fn describe(&self, report: &mut MetricReport) {
        report.baseline = Some(median(self.pairs.iter().map(|pair| pair.0)));
        report.candidate = Some(median(self.pairs.iter().map(|pair| pair.1)));
        if let Some(pair) = self.exact() {
            let quotient = Some(pair.1 / pair.0).filter(|ratio| pair.0 > 0.0 && ratio.is_finite());
            let ratio = quotient.or(share(pair).map(|share| 1.0 + share));
            (report.ratio, report.low, report.high) = (ratio, ratio, ratio);
            report.log_error = ratio.filter(|&ratio| ratio > 0.0).map(|_| 0.0);
            return;
        }

        let step = median(self.pairs.iter().map(|&pair| self.scale.step(pair, self.repeats.tick())));
        let estimate = estimate(&self.game, step);
        let (best, worst) = (self.game.bound(Side::Above), self.game.bound(Side::Below));
        let change = estimate.change.max(best.unwrap_or(f64::MIN)).min(worst.unwrap_or(f64::MAX));
        let ratio = |change: f64| self.scale.ratio(self.sign * change);
        let ends = (best.and_then(ratio), worst.and_then(ratio));
        (report.low, report.high) = if self.sign > 0.0 { ends } else { (ends.1, ends.0) };
        report.ratio = ratio(change);
        let log_error =
            |ratio: f64| if self.scale == Scale::LogRatio { estimate.error } else { estimate.error / ratio };
        report.log_error = report.ratio.filter(|&ratio| ratio > 0.0 && self.pairs.len() > 1).map(log_error);

        if report.verdict == GateVerdict::Inconclusive {
            // Had every pair been worse by this much, the interval would just have cleared the limit.
            let detectable = best.and_then(|best| ratio(change + self.game.limit - best));
            report.detectable = detectable.map(|ratio| self.sign * (ratio - 1.0));
            report.samples_needed = Some(self.pairs_needed(&estimate));
        }
    }

    fn pairs_needed(&self, estimate: &Estimate) -> u32 {
        let count = self.pairs.len() as f64;
        let repeats = self.repeats.pairs_needed(self.sign * self.threshold, self.metrics / REPEATS_ERROR);
        let needed = repeats.filter(|_| count > 1.0).map(|needed| needed as f64).unwrap_or_else(|| {
            let deviation = (estimate.error * count.sqrt()).max(ROUNDING);
            self.game.pairs_needed((estimate.change - self.game.limit).abs() / deviation).max(count * 1.2)
        });
        needed.min(f64::from(*SAMPLE_LIMITS.end())).max(count + 1.0).ceil() as u32
    }
}
