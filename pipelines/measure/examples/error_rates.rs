//! Prints the tables of `docs/measurement.md`.

#[path = "../tests/simulation/mod.rs"]
mod simulation;

use simulation::{COARSE, EVERYTHING, JITTER, Machine, Noise, QUIET, SPIKES, drift, fixed_size, rates};

const GATES: u64 = 10_000;

fn main() {
    println!("| Noise | True change | Metrics | `pass` | `regression` | Mean pairs | One-sample gate fails |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let cases: [(&str, Noise, usize, &[f64]); 6] = [
        ("2% jitter", QUIET, 1, &[1.0, 1.05]),
        ("8% jitter", JITTER, 1, &[1.0, 1.05, 1.06]),
        ("8% jitter, spikes", SPIKES, 1, &[0.8, 1.0, 1.05, 1.1, 1.2, 2.0]),
        ("8% jitter, spikes, bursts, drift", EVERYTHING, 1, &[1.0, 1.05, 1.2]),
        ("8% jitter, coarse timer", COARSE, 1, &[1.0, 1.05, 1.2]),
        ("8% jitter, spikes", SPIKES, 20, &[1.0, 1.05]),
    ];
    for (name, noise, metrics, ratios) in cases {
        for &ratio in ratios {
            let found = rates(noise, ratio, metrics, if metrics > 1 { GATES / 5 } else { GATES });
            let [pass, regression, naive] =
                [found.pass, found.regression, one_sample(noise, ratio, metrics)].map(percent);
            println!(
                "| {name} | {} | {metrics} | {pass} | {regression} | {:.0} | {naive} |",
                change(ratio),
                found.pairs
            );
        }
    }

    let power = rates(SPIKES, 1.0, 1, GATES).pass;
    println!("\nFixed size that passes unchanged code as often: {} pairs", fixed_size(SPIKES, 1.0, power, GATES));
    println!("Fixed size that only catches +20% in 95% of gates: {} pairs", fixed_size(SPIKES, 1.2, 0.95, GATES));

    println!("\n| Noise | Each of 20 commits | True total | Mean total | Flagged |\n|---|--:|--:|--:|--:|");
    let middling = Noise { jitter: 0.04, ..SPIKES };
    for (name, noise) in [("2% jitter", QUIET), ("4% jitter, spikes", middling), ("8% jitter, spikes", SPIKES)] {
        for ratio in [1.0, 1.01_f64] {
            let (flagged, total) = drift(noise, ratio, 500);
            let [each, truth, total] = [ratio, ratio.powi(20), total].map(change);
            println!("| {name} | {each} | {truth} | {total} | {} |", percent(flagged));
        }
    }
}

/// How often a gate that compares one run of each side with the threshold fails.
fn one_sample(noise: Noise, ratio: f64, metrics: usize) -> f64 {
    let fails = |&seed: &u64| {
        let mut machine = Machine::new(noise, seed);
        (0..metrics).map(|_| machine.pair(ratio)).any(|[baseline, candidate]| candidate > 1.05 * baseline)
    };
    (0..GATES).filter(fails).count() as f64 / GATES as f64
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn change(ratio: f64) -> String {
    format!("{:+.1}%", (ratio - 1.0) * 100.0)
}
