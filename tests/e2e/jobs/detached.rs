//! `swarm start --detach`, and which swarms a worker may take.

use super::support::JobEnv;
use crate::support::{Cmd, FIRST, Run, SECOND, assert_contains, wait_until};

/// Two agents, one after the other. The first has done half of its work when it waits for `go`.
fn swarm(env: &JobEnv) -> Cmd {
    let first = "echo half > a.txt; record agent $$; await go; echo rest >> a.txt";
    env.swarm(&[first, "echo $WHO > b.txt"]).words("--parallel 1").env("WHO", "submitter")
}

#[track_caller]
fn detach(env: &JobEnv) -> Run {
    let run: Run = swarm(env).arg("--detach").data();
    assert!(matches!(&*run.state, "queued" | "running"), "{run:#?}");
    env.wait_for("agent", 1);
    run
}

#[track_caller]
fn assert_finishes_with_each_attempt_started_once(env: &JobEnv) {
    env.release("go");
    wait_until("the swarm to end", || matches!(&*env.status().state, "succeeded" | "failed" | "stopped"));

    let run = env.status();
    run.assert_verdicts(&["accepted"; 2]);
    assert_eq!(["a.txt", "b.txt"].map(|file| env.show(&run.branch, file)), ["half\nrest\n", "submitter\n"]);
    assert_eq!(env.starts(), [FIRST, SECOND]);
}

#[test]
fn a_detached_swarm_is_run_by_a_daemon_started_on_demand() {
    let env = JobEnv::with_repository();

    let run = detach(&env);

    assert_eq!(env.daemon().on_demand, Some(true));
    assert!(env.workers()[0].running.contains(&run.id), "{:#?}", env.workers());
    assert_finishes_with_each_attempt_started_once(&env);
}

#[test]
fn a_detached_swarm_gets_its_submitters_environment_and_not_the_daemons() {
    let env = JobEnv::with_repository();
    env.covey("daemon start").env("WHO", "daemon").exits(0);

    detach(&env);

    assert_finishes_with_each_attempt_started_once(&env);
}

#[test]
fn a_new_daemon_or_a_worker_resumes_the_swarm_of_a_killed_daemon() {
    for successor in ["daemon run", "worker run"] {
        let env = JobEnv::with_repository();
        detach(&env);
        env.daemon().process().kill();

        let _successor = env.covey(successor).spawn();

        assert_finishes_with_each_attempt_started_once(&env);
    }
}

#[test]
fn restarting_the_daemon_interrupts_no_agent() {
    let env = JobEnv::with_repository();
    detach(&env);

    env.covey("daemon restart").exits(0);

    assert_finishes_with_each_attempt_started_once(&env);
}

#[test]
fn stopping_a_detached_swarm_keeps_its_work_and_leaves_the_daemon_running() {
    let env = JobEnv::with_repository();
    detach(&env);
    let daemon = env.daemon();

    env.covey("swarm stop").exits(0);

    assert_eq!(env.status().state, "stopped");
    assert!(!env.process("agent").is_alive());
    assert_contains(&env.diff_of(FIRST), "+half");
    env.pass_a_probe();
    assert_eq!(env.daemon(), daemon);
    assert_eq!(env.starts(), [FIRST]);
}

#[test]
fn a_foreground_swarm_is_listed_but_serves_no_jobs() {
    let env = JobEnv::with_repository();
    let foreground = swarm(&env).spawn();
    env.wait_for("agent", 1);

    let id = env.add("", "true");

    let [row] = env.workers().try_into().unwrap();
    assert_eq!((&*row.kind, row.pid, row.running), ("swarm", foreground.pid(), vec![env.status().id]));
    assert_finishes_with_each_attempt_started_once(&env);
    foreground.exits(0);
    env.assert_waiting_on(&id, &["no worker"]);
}

#[test]
fn nobody_takes_an_interrupted_foreground_swarm_unasked() {
    let env = JobEnv::with_repository();
    let foreground = swarm(&env).spawn();
    env.wait_for("agent", 1);
    foreground.crash();
    env.release("go");

    env.work();
    env.covey("daemon start").exits(0);
    env.pass_a_probe();

    assert_eq!(env.status().state, "interrupted");
    assert_eq!(env.starts(), [FIRST]);
}
