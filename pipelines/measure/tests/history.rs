use covey_measure::history::{Series, plot, series};
use covey_pipelines::gate::report::GateReport;
use serde_json::json;

/// Reports in the order given, handed over backwards.
fn chain(direction: &str, links: &[(u32, u32, Option<f64>)]) -> Series {
    let report = |(index, &(baseline, candidate, ratio)): (usize, &(u32, u32, Option<f64>))| -> GateReport {
        let metric = json!({"name": "time", "verdict": "pass", "direction": direction, "threshold": "5%",
            "ratio": ratio, "log_error": 0.0, "samples": 3});
        let report = json!({"name": "speed", "verdict": "pass", "at": format!("2026-01-01T00:00:{index:02}Z"),
            "baseline": format!("{baseline:040}"), "candidate": format!("{candidate:040}"), "metrics": [metric]});
        serde_json::from_value(report).unwrap()
    };
    series(&links.iter().enumerate().rev().map(report).collect::<Vec<_>>()).remove(0)
}

#[test]
fn twenty_small_steps_are_drift() {
    let links: Vec<_> = (0..20).map(|commit| (commit, commit + 1, Some(1.01))).collect();
    let found = chain("min", &links);
    assert!(found.drift && (found.total.unwrap() - 1.01_f64.powi(20)).abs() < 1e-9);
    assert!(!chain("max", &links).drift && !chain("min", &links[..4]).drift);

    for width in [0, 30, 80] {
        let plot = plot(&found, width);
        println!("{plot}");
        assert!(plot.starts_with("+22.0% ┤") && plot.lines().all(|line| line.chars().count() <= width.max(16)));
    }
}

#[test]
fn branches_and_repeats_do_not_count() {
    let links = [(0, 1, 9.0), (0, 7, 5.0), (7, 8, 5.0), (0, 1, 2.0), (1, 9, 7.0), (1, 2, 3.0), (2, 2, 1.5)];
    let found = chain("min", &links.map(|(baseline, candidate, ratio)| (baseline, candidate, Some(ratio))));
    assert_eq!((found.total, found.gaps, found.points.len()), (Some(6.0), 0, 6));
    assert_eq!(found.points.iter().filter(|point| !point.branch).count(), 2);
    assert!(found.points.iter().any(|point| point.level == Some(25.0)));
}

#[test]
fn gaps_are_marked() {
    let found = chain("min", &[(0, 1, Some(2.0)), (5, 6, Some(3.0)), (6, 7, None), (7, 8, Some(2.0))]);
    assert_eq!(found.total, Some(12.0));
    assert_eq!(found.points.iter().map(|point| point.gap).collect::<Vec<_>>(), [false, true, true, false]);
}

#[test]
fn a_comparison_made_both_ways_counts_once() {
    assert_eq!(chain("min", &[(1, 0, Some(0.5)), (0, 1, Some(2.0))]).total, Some(2.0));
}
