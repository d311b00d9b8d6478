//! `bench history`.

use super::support::{PipelineEnv, Series, assert_near};
use crate::support::{Cmd, assert_contains};

#[track_caller]
fn only_series(history: Cmd) -> Series {
    let [series] = history.data::<Vec<Series>>().try_into().expect("exactly one series");
    series
}

#[test]
fn twenty_commits_that_each_pass_are_flagged_together() {
    let env = PipelineEnv::with_files(&[("bench.sh", "echo 100")]);
    let mut commits = Vec::new();
    for number in 1..=20 {
        commits.push(env.commit_benchmark(&format!("echo {}", 100.0 * 1.01_f64.powi(number))));
        env.compare("--name parse").gate_says("pass");
        if number == 2 {
            assert!(!only_series(env.covey("bench history")).drift);
        }
    }

    let series = only_series(env.covey("bench history parse"));

    assert_eq!((&*series.name, &*series.metric, series.drift), ("parse", "stdout", true));
    assert_eq!(series.commits(), commits);
    assert_near(series.total, 1.01_f64.powi(20));
    assert_near(series.points[9].ratio, 1.01);
    assert_near(series.points[9].level, 1.01_f64.powi(10));
    assert_contains(&env.covey("bench history parse").exits(0).text(), "drift");
    env.covey("bench history absent").refused(3, &["absent"]);
}

#[test]
fn only_commits_are_recorded_and_each_counts_once() {
    let env = PipelineEnv::with_benchmarks("echo 100", "echo 102");
    env.write("bench.sh", "echo 103");
    env.compare("").gate_says("pass");
    assert_eq!(env.covey("bench history").data::<Vec<Series>>(), []);

    env.sh("git checkout -q bench.sh; touch untracked");
    for _ in 0..2 {
        env.compare("").gate_says("pass");
    }

    let series = only_series(env.covey("bench history"));
    assert_eq!(series.commits(), [env.rev("HEAD")]);
    assert_near(series.total, 1.02);
}

#[test]
fn a_ref_carries_the_history_between_machines_of_different_speeds() {
    const REF: &str = "refs/covey/history";
    let env = PipelineEnv::with_files(&[("bench.sh", "echo $((100 * SLOWNESS))")]);
    for (slowness, cost) in [("1", 104), ("3", 108)] {
        env.commit_benchmark(&format!("echo $(({cost} * SLOWNESS))"));
        let clone = format!("runner-{slowness}");
        env.sh(&format!("git clone -q . ../{clone}; git -C ../{clone} fetch -q origin '+refs/covey/*:refs/covey/*'"));

        let compare = env.compare("--history-ref").arg(REF).dir(env.scratch(&clone)).env("SLOWNESS", slowness);
        compare.env("COVEY_HOME", env.scratch(&format!("{clone}-home"))).gate_says("pass");

        env.sh(&format!("git -C ../{clone} push -q origin {REF}"));
    }

    let series = only_series(env.covey("bench history --history-ref").arg(REF));

    assert_eq!(series.commits(), [env.rev("HEAD~1"), env.rev("HEAD")]);
    assert_near(series.total, 1.08);
    assert!(series.drift);
}
