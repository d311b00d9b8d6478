//! `gc` and `stop --cleanup` free space and never lose work.

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Background, FIRST, Run, TestEnv, assert_contains};

#[derive(Debug, Default, PartialEq, Deserialize)]
struct Collected {
    sandboxes_removed: u64,
    runs_removed: u64,
    runs_settled: u64,
    bytes_freed: u64,
}

/// Starts an agent that holds uncommitted work until `go`.
fn start_working(env: &TestEnv) -> Background {
    let swarm = env.swarm(&["echo unsaved > a.txt; record keeper $PPID; await go"]).spawn();
    env.wait_for("keeper", 1);
    swarm
}

/// A finished run that has left three idle agent sandboxes.
fn finished_run(env: &TestEnv) -> Run {
    let swarm = env.swarm_of("await go; echo $N > $N.txt").spawn();
    env.wait_for("starts", 3);
    env.release("go");
    swarm.exits(0).data()
}

fn sandboxes_left(env: &TestEnv) -> usize {
    env.sandboxes().iter().filter(|sandbox| sandbox.exists()).count()
}

#[test]
fn stop_with_cleanup_captures_the_work_before_removing_the_sandbox() {
    let env = TestEnv::new();
    let swarm = start_working(&env);

    env.covey("swarm stop --cleanup").exits(0);

    assert_eq!(sandboxes_left(&env), 0);
    assert_contains(&env.diff_of(FIRST), "+unsaved");
    swarm.exits(1);
}

#[test]
fn gc_captures_the_work_of_a_dead_run_before_removing_its_sandbox() {
    let env = TestEnv::new();
    start_working(&env).crash();
    env.release("go");
    env.process("keeper").wait_for_end();
    env.covey("gc --all --dry-run").exits(0);
    assert_eq!(env.status().state, "interrupted");

    let collected: Collected = env.covey("gc --all").data();

    assert_eq!((collected.runs_settled, collected.runs_removed), (1, 0));
    assert_ne!(env.status().state, "interrupted");
    assert_eq!(sandboxes_left(&env), 0);
    assert_contains(&env.diff_of(FIRST), "+unsaved");
}

#[test]
fn gc_leaves_a_working_agent_alone_with_or_without_its_coordinator() {
    let env = TestEnv::new();
    let assert_left_alone = || {
        let collected: Collected = env.covey("gc --all").env("COVEY_GC_KEEP_RUNS", "1ms").data();
        assert_eq!((collected.runs_settled, collected.runs_removed), (0, 0));
        assert_eq!(env.read(env.sandboxes()[0].join("a.txt")), "unsaved\n");
    };
    let swarm = start_working(&env);

    assert_left_alone();
    swarm.crash();
    assert_left_alone();

    env.release("go");
    assert_eq!(env.landed(&env.covey("swarm resume").succeeds()), ["a.txt"]);
}

#[test]
fn by_default_gc_keeps_recent_runs_and_warm_sandboxes() {
    let env = TestEnv::new();
    let run = finished_run(&env);

    let collected: Collected = env.covey("gc").data();

    assert_eq!(Collected { bytes_freed: 0, ..collected }, Collected::default());
    assert_eq!(sandboxes_left(&env), 3);
    assert_eq!(env.status(), run);
}

#[test]
fn gc_all_removes_every_idle_sandbox_and_keeps_the_runs() {
    let env = TestEnv::new();
    let run = finished_run(&env);

    let collected: Collected = env.covey("gc --all").data();

    assert!(collected.sandboxes_removed >= 3 && collected.bytes_freed > 0, "{collected:?}");
    assert_eq!(sandboxes_left(&env), 0);
    assert_eq!(env.status(), run);
    assert_contains(&env.diff_of(FIRST), "1.txt");
    env.swarm(&["touch again.txt"]).succeeds();
}

#[test]
fn a_dry_run_counts_what_would_go_and_removes_nothing() {
    let env = TestEnv::new();
    let run = finished_run(&env);
    env.write_config("[gc]\nkeep_runs = \"1ms\"\n");

    let planned: Collected = env.covey("gc --all --dry-run").data();

    assert_eq!(sandboxes_left(&env), 3);
    assert_eq!(env.status(), run);
    let done: Collected = env.covey("gc --all").data();
    assert_eq!((planned.sandboxes_removed, planned.runs_removed), (done.sandboxes_removed, 1));
}

#[test]
fn an_expired_run_goes_with_its_files_and_its_pin_but_its_branch_stays() {
    let env = TestEnv::new();
    let run = finished_run(&env);
    let files = env.home().join("runs").join(&run.id);
    assert!(files.exists());

    let collected: Collected = env.covey("gc").env("COVEY_GC_KEEP_RUNS", "1ms").data();

    assert_eq!(collected.runs_removed, 1);
    assert_eq!(env.covey("swarm list").data::<Vec<Value>>().len(), 0);
    assert!(!files.exists());
    assert_eq!(env.refs_under("refs/covey"), "");
    assert_eq!(env.landed(&run), ["1.txt", "2.txt", "3.txt"]);
}

#[test]
fn the_pool_is_trimmed_to_its_size_and_by_idle_age() {
    let env = TestEnv::new();
    finished_run(&env);

    env.covey("gc").env("COVEY_POOL_MAX_IDLE", "2").exits(0);
    // A checker's sandbox may take one of the two places.
    assert!(matches!(sandboxes_left(&env), 1 | 2));

    env.write_config("[pool]\nidle_age = \"1ms\"\n");
    env.covey("gc").exits(0);
    assert_eq!(sandboxes_left(&env), 0);
}
