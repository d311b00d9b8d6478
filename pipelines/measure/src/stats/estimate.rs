//! The best single value for the change, and its standard error.

use super::betting::{self, Game, Round};
use super::{ROUNDING, bisect};

const SHUFFLES: usize = 400;
/// Beyond this, the bias of stopping is too small to be worth the shuffles.
const MOST_SHUFFLED: usize = 2_000;
/// No bet is won sooner, so these first pairs are taken whatever they show.
const ALWAYS_TAKEN: usize = 8;

pub struct Estimate {
    pub change: f64,
    pub error: f64,
}

/// Huber's estimate, which is a mean with outliers pulled in. `step` is as in [`Game::add`].
pub fn estimate(game: &Game, step: f64) -> Estimate {
    let reach = betting::reach(&game.rounds).max(step).max(ROUNDING);
    let changes = || game.rounds.iter().map(|round| round.change);
    let residual = |change: f64, centre: f64| (change - centre).clamp(-reach, reach);
    let (least, most) = (changes().fold(f64::MAX, f64::min), changes().fold(f64::MIN, f64::max));
    let centre = bisect(least, most, |centre| changes().map(|change| residual(change, centre)).sum::<f64>() > 0.0);

    let count = game.rounds.len() as f64;
    let unclipped = changes().filter(|change| (change - centre).abs() <= reach).count().max(1) as f64 / count;
    let influence = |change| residual(change, centre) / unclipped;
    let variance = changes().map(|change| influence(change).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    Estimate { change: centre + stopping_correction(game, reach, influence), error: (variance / count).sqrt() }
}

/// Sampling tends to stop on a lucky streak, which flatters a pass by enough to hide a slow drift from the
/// history. The first pairs have no such bias. Averaging them over the orders of the same pairs that would
/// have stopped no sooner keeps that, and sheds their noise (Rao-Blackwell).
fn stopping_correction(game: &Game, reach: f64, influence: impl Fn(f64) -> f64) -> f64 {
    let count = game.rounds.len();
    let Some(win) = game.win.filter(|win| win.rounds == count && (ALWAYS_TAKEN..=MOST_SHUFFLED).contains(&count))
    else {
        return 0.0;
    };
    let mut rounds: Vec<Round> = game.rounds.iter().map(|&round| Round { reach, ..round }).collect();
    let mut gambler = game.gambler(win.side, game.limit);
    let goal = rounds.iter().fold(1.0, |_, &round| gambler.play(round)) / win.overshoot;

    let mut random = fastrand::Rng::with_seed(0);
    let (mut sum_of_all, mut sum_of_kept, mut kept) = (0.0, 0.0, 0);
    for _ in 0..SHUFFLES {
        random.shuffle(&mut rounds);
        let start = rounds[..ALWAYS_TAKEN].iter().map(|round| influence(round.change)).sum::<f64>();
        sum_of_all += start;
        let mut gambler = game.gambler(win.side, game.limit);
        if rounds[..count - 1].iter().all(|&round| gambler.play(round) < goal) {
            sum_of_kept += start;
            kept += 1;
        }
    }
    if kept < 10 {
        return 0.0;
    }
    (sum_of_kept / f64::from(kept) - sum_of_all / SHUFFLES as f64) / ALWAYS_TAKEN as f64
}
