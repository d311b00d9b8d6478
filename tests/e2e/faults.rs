//! A crash or a panic at every point of a run, injected through `FAILPOINTS`.

use serde_json::Value;

use crate::support::{self, Cmd, Run, TestEnv};

fn project() -> TestEnv {
    TestEnv::with_files(&[("check.sh", "test ! -e left || test ! -e right\n")])
}

/// Two waves, with a conflict and a bisection in the first.
fn swarm(env: &TestEnv, failpoints: &str) -> Cmd {
    let first = ["echo a > notes.txt; echo a > left", "seq 2 > notes.txt", "seq 4 > right"];
    let swarm = env.waves(&[&first, &["echo b >> left"]]).words("--max-waves 2");
    swarm.check("sh check.sh").env("FAILPOINTS", failpoints)
}

#[track_caller]
fn assert_same_as_a_clean_run(env: &TestEnv, run: &Run) {
    assert_eq!(run.state, "succeeded", "{run:#?}");
    let first = ["accepted", "conflict", "broke_integration"];
    run.assert_verdicts(&[first, ["accepted", "no_change", "no_change"]].concat());
    assert_eq!(env.landed(run), ["left", "notes.txt"]);
    assert_eq!(env.show(&run.head, "left"), "a\nb\n");
    assert_eq!(env.show(&run.head, "notes.txt"), "a\n");
    assert_eq!(env.rev(&format!("{}~2", run.head)), run.base, "one commit for each patch");
    let ids: Vec<_> = run.attempts().map(|attempt| attempt.id.as_str()).collect();
    assert_eq!(env.starts(), ids, "each attempt starts exactly once");
}

fn sweep(failpoint: &str, action: &str, survive: fn(&TestEnv, Cmd) -> bool) {
    support::sweep(failpoint, action, |failpoints| {
        let env = project();
        survive(&env, swarm(&env, failpoints))
    });
}

#[test]
fn a_crash_at_any_point_is_resumed_to_the_same_result() {
    sweep("crash", "return", |env, swarm| {
        let output = swarm.run();
        let crashed = output.crashed();
        if !crashed {
            assert_same_as_a_clean_run(env, &output.exited(0).data());
        } else if env.covey("swarm list").data::<Vec<Value>>().is_empty() {
            assert_eq!(env.starts().len(), 0, "an agent started for a run that was not stored");
        } else {
            assert_same_as_a_clean_run(env, &env.covey("swarm resume").data());
        }
        crashed
    });
}

fn sweep_panics(actor: &str) {
    sweep(&format!("panic-{actor}"), "panic", |env, swarm| {
        let output = swarm.exits(0);
        assert_same_as_a_clean_run(env, &output.data());
        output.stderr.contains("restarting")
    });
}

#[test]
fn a_panic_anywhere_in_the_supervisor_is_survived() {
    sweep_panics("supervisor");
}

#[test]
fn a_panic_anywhere_in_the_coordinator_is_survived() {
    sweep_panics("coordinator");
}

#[test]
fn a_panic_anywhere_in_the_worker_is_survived() {
    sweep_panics("worker");
}

#[test]
fn a_panic_anywhere_in_the_sandbox_actor_is_survived() {
    sweep_panics("sandbox");
}

#[test]
fn a_panic_anywhere_in_the_runner_is_survived() {
    sweep_panics("runner");
}

#[test]
fn a_panic_anywhere_in_the_validator_is_survived() {
    sweep_panics("validator");
}

#[test]
fn a_panic_anywhere_in_the_merger_is_survived() {
    sweep_panics("merger");
}

#[test]
fn a_runner_that_always_panics_fails_the_run_rather_than_hanging_it() {
    let env = project();

    let run = swarm(&env, "panic-runner=panic").fails();

    assert_eq!(run.head, run.base);
}

#[test]
fn a_coordinator_that_always_panics_is_reported_as_a_bug() {
    let env = project();
    swarm(&env, "panic-coordinator=panic").exits(70);
}
