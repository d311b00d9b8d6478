//! A confidence sequence by betting. To refute "the change is `x`", bet on each pair that it falls on one
//! side of `x`. If the noise is symmetric about `x` the game is fair, so the chance that wealth ever grows
//! `goal`-fold is at most `1 / goal` (Ville's inequality), whatever the tails and whenever one stops.

use super::{ROUNDING, bisect, median, next_review};

/// Outcomes are clipped at this many standard deviations, so a spike counts for little.
const CLIP: f64 = 1.5;
/// A normal distribution's standard deviation over its median absolute deviation.
const MAD_TO_DEVIATION: f64 = 1.4826;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Above,
    Below,
}

/// One pair's change, with worse as positive.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub change: f64,
    /// The distance at which the bet is wholly won or lost.
    pub reach: f64,
}

impl Round {
    fn outcome(self, side: Side, of: f64) -> f64 {
        let outcome = ((self.change - of) / self.reach).clamp(-1.0, 1.0);
        if side == Side::Above { outcome } else { -outcome }
    }
}

/// Equal purses, each of which stakes its own fixed share: bold ones win clear cases, timid ones close cases.
#[derive(Clone, Debug)]
pub struct Gambler {
    side: Side,
    of: f64,
    /// The share staked, and the wealth.
    purses: Vec<(f64, f64)>,
}

impl Gambler {
    fn new(side: Side, of: f64, max_samples: u32) -> Self {
        // A smaller stake could not reach the goal within the budget, and would only dilute the others.
        let least = 2.4 / f64::from(max_samples.max(1)).sqrt();
        let stakes = std::iter::successors(Some(0.95), |stake| Some(stake * 0.65).filter(|&next| next >= least));
        Self { side, of, purses: stakes.map(|stake| (stake, 1.0)).collect() }
    }

    /// Returns the wealth, which began as 1.
    pub fn play(&mut self, round: Round) -> f64 {
        let outcome = round.outcome(self.side, self.of);
        let mut total = 0.0;
        for (stake, wealth) in &mut self.purses {
            *wealth *= 1.0 + *stake * outcome;
            total += *wealth;
        }
        total / self.purses.len() as f64
    }
}

/// The first bet against the limit that reached the goal.
#[derive(Clone, Copy, Debug)]
pub struct Win {
    pub side: Side,
    pub rounds: usize,
    /// The wealth over the goal.
    pub overshoot: f64,
}

#[derive(Debug)]
pub struct Game {
    pub rounds: Vec<Round>,
    pub limit: f64,
    pub win: Option<Win>,
    goal: f64,
    max_samples: u32,
    gamblers: [Gambler; 2],
    reach: f64,
    review_at: usize,
}

impl Game {
    pub fn new(limit: f64, goal: f64, max_samples: u32) -> Self {
        let gamblers = [Side::Above, Side::Below].map(|side| Gambler::new(side, limit, max_samples));
        Self { rounds: Vec::new(), limit, win: None, goal, max_samples, gamblers, reach: 0.0, review_at: 2 }
    }

    /// `step` is what one tick of the metric would change. Clipping within it would let a coarse timer's
    /// ties outvote its ticks.
    pub fn add(&mut self, change: f64, step: f64) {
        // The reach comes from earlier pairs only, which keeps the bet fair.
        let round = Round { change, reach: self.reach.max(step).max(ROUNDING) };
        self.rounds.push(round);
        let rounds = self.rounds.len();
        if rounds >= self.review_at {
            self.reach = reach(&self.rounds);
            self.review_at = next_review(rounds);
        }
        if self.win.is_none() {
            self.win = self.gamblers.iter_mut().find_map(|gambler| {
                let overshoot = gambler.play(round) / self.goal;
                (overshoot >= 1.0).then_some(Win { side: gambler.side, rounds, overshoot })
            });
        }
    }

    pub fn gambler(&self, side: Side, of: f64) -> Gambler {
        Gambler::new(side, of, self.max_samples)
    }

    /// The furthest value that the change is shown to be on `side` of. `None` if the pairs are too few.
    pub fn bound(&self, side: Side) -> Option<f64> {
        let shown = |of| {
            let mut gambler = self.gambler(side, of);
            // Giving up when ruined avoids the slow arithmetic of subnormal numbers.
            let wealths = self.rounds.iter().map(|&round| gambler.play(round));
            wealths.take_while(|&wealth| wealth > 1e-200).any(|wealth| wealth >= self.goal)
        };
        let least = self.rounds.iter().map(|round| round.change - round.reach).fold(self.limit, f64::min);
        let most = self.rounds.iter().map(|round| round.change + round.reach).fold(self.limit, f64::max);
        let (easiest, hardest) = if side == Side::Above { (least, most) } else { (most, least) };
        // Searching from the limit makes the interval agree with the verdict.
        if self.win.is_some_and(|win| win.side == side) {
            Some(bisect(self.limit, hardest, shown))
        } else {
            shown(easiest).then(|| bisect(easiest, self.limit, shown))
        }
    }

    /// About how many pairs decide a change that lies `distance` standard deviations from the limit.
    pub fn pairs_needed(&self, distance: f64) -> f64 {
        let evidence = (self.goal * self.gamblers[0].purses.len() as f64).ln();
        evidence / 1.95_f64.ln() + 2.0 * evidence / distance.powi(2)
    }
}

/// Where to clip, by a measure of spread that spikes do not move.
pub fn reach(rounds: &[Round]) -> f64 {
    let centre = median(rounds.iter().map(|round| round.change));
    CLIP * MAD_TO_DEVIATION * median(rounds.iter().map(|round| (round.change - centre).abs()))
}
