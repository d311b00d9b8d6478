//! Stopping, killing and resuming: no work is lost, and none is done twice.

use nix::sys::signal::Signal;

use crate::support::{Background, FIRST, Run, SECOND, TestEnv, assert_contains, wait_until};

/// Starts one agent, and returns once it has done half of its work and waits for `go`.
fn start_and_pause(env: &TestEnv) -> Background {
    let agent = "echo half > a.txt; echo before; record keeper $PPID; record agent $$
        await go; echo rest >> a.txt; echo after";
    let swarm = env.swarm(&[agent]).spawn();
    env.wait_for("agent", 1);
    swarm
}

#[track_caller]
fn assert_stopped_with_work_kept(env: &TestEnv, run: &Run) {
    assert_eq!(run.state, "stopped");
    run.assert_verdicts(&["cancelled"]);
    assert_eq!(run.head, run.base);
    assert_contains(&env.diff_of(FIRST), "+half");
    assert!(!env.process("agent").is_alive());
}

#[test]
fn a_signal_stops_the_run_and_keeps_the_work() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let env = TestEnv::new();
        let swarm = start_and_pause(&env);

        swarm.signal(signal);

        assert_stopped_with_work_kept(&env, &swarm.exits(code).data());
    }
}

#[test]
fn stop_from_another_process_returns_once_the_run_has_settled() {
    let env = TestEnv::new();
    let swarm = start_and_pause(&env);

    env.covey("swarm stop").exits(0);

    assert_stopped_with_work_kept(&env, &env.status());
    assert_eq!(swarm.exits(1).data::<Run>().state, "stopped");
}

#[test]
fn stop_settles_a_run_whose_coordinator_was_killed() {
    let env = TestEnv::new();
    start_and_pause(&env).crash();

    env.covey("swarm stop").exits(0);

    assert_stopped_with_work_kept(&env, &env.status());
}

#[test]
fn a_stopped_run_starts_no_waiting_attempt() {
    let env = TestEnv::new();
    let swarm = env.swarm_of("hang agent").words("--runs 3 --parallel 1 --continuous").spawn();
    env.wait_for("agent", 1);

    swarm.signal(Signal::SIGINT);

    swarm.exits(130);
    assert_eq!(env.starts().len(), 1);
}

#[test]
fn resume_continues_each_cancelled_attempt_on_top_of_its_files() {
    let env = TestEnv::new();
    let agent = "if [ -e $N.txt ]; then echo rest >> $N.txt
        else echo half > $N.txt; hang agents; fi";
    let swarm = env.swarm(&[agent, agent]).spawn();
    env.wait_for("agents", 2);
    swarm.signal(Signal::SIGINT);
    swarm.exits(130);

    let run = env.covey("swarm resume").succeeds();

    run.assert_verdicts(&["cancelled", "cancelled", "accepted", "accepted"]);
    assert_eq!(env.starts(), [FIRST, SECOND, "wave-01-run-03", "wave-01-run-04"]);
    for file in ["1.txt", "2.txt"] {
        assert_eq!(env.show(&run.branch, file), "half\nrest\n");
    }
}

#[test]
fn a_run_stopped_during_its_checks_resumes_without_running_the_agent_again() {
    let env = TestEnv::new();
    let swarm = env.swarm(&["echo a > a.txt"]).check("record checking; await go");
    let swarm = swarm.arg("--no-preflight").spawn();
    env.wait_for("checking", 1);
    swarm.signal(Signal::SIGINT);
    swarm.exits(130);
    env.release("go");

    let run = env.covey("swarm resume").succeeds();

    assert_eq!(env.landed(&run), ["a.txt"]);
    assert_eq!(env.starts(), [FIRST]);
}

#[test]
fn resume_of_a_finished_run_reports_it_and_starts_nothing() {
    let env = TestEnv::new();
    let landed = env.swarm(&["touch a.txt"]).succeeds();
    let empty = env.swarm(&["true"]).fails();

    assert_eq!(env.covey("swarm resume").arg(&landed.id).succeeds(), landed);
    assert_eq!(env.covey("swarm resume").fails(), empty);
    assert_eq!(env.starts().len(), 2);
}

#[test]
fn resume_of_a_live_run_is_refused_and_leaves_it_alone() {
    let env = TestEnv::new();
    let swarm = start_and_pause(&env);

    env.covey("swarm resume").refused(2, &[]);

    env.release("go");
    swarm.exits(0);
    assert_eq!(env.starts(), [FIRST]);
}

#[track_caller]
fn assert_finished_by_the_first_agent(env: &TestEnv, run: &Run) {
    run.assert_verdicts(&["accepted"]);
    assert_eq!(env.show(&run.branch, "a.txt"), "half\nrest\n");
    assert_eq!(env.log_of(FIRST), b"before\nafter\n");
    assert_eq!(env.starts(), [FIRST]);
}

#[test]
fn an_agent_outlives_its_coordinator_and_resume_adopts_it() {
    let env = TestEnv::new();
    start_and_pause(&env).crash();
    assert_eq!(env.status().state, "interrupted");

    let resumed = env.covey("swarm resume --json").spawn();
    wait_until("the run to be taken over", || env.status().state == "running");
    env.release("go");

    assert_finished_by_the_first_agent(&env, &resumed.exits(0).data());
}

#[test]
fn work_finished_with_no_coordinator_is_landed_by_resume_and_by_nobody_else() {
    let env = TestEnv::new();
    start_and_pause(&env).crash();
    let id = env.status().id;
    env.release("go");
    env.process("keeper").wait_for_end();

    // Another run must neither take the interrupted one nor reuse its sandbox.
    env.covey("swarm start --runs 1").script("touch other.txt").succeeds();
    assert_eq!(env.covey("swarm status").arg(&id).data::<Run>().state, "interrupted");
    let run = env.covey("swarm resume").arg(&id).succeeds();

    assert_eq!(env.landed(&run), ["a.txt"]);
    assert_eq!(env.show(&run.branch, "a.txt"), "half\nrest\n");
    assert_eq!(env.starts(), [FIRST]);
}

#[track_caller]
fn assert_failed_with_work_kept(env: &TestEnv, run: &Run) {
    run.assert_verdicts(&["failed"]);
    assert_contains(&env.diff_of(FIRST), "+half");
    assert_eq!(env.starts(), [FIRST]);
    env.process("agent").wait_for_end();
}

#[test]
fn killing_a_keeper_fails_its_attempt_keeps_the_work_and_ends_what_it_left() {
    let env = TestEnv::new();
    let agent = "echo half > a.txt; record keeper $PPID; hang helper & hang agent";
    let swarm = env.swarm(&[agent]).spawn();
    env.wait_for("agent", 1);
    let helper = env.process("helper");

    env.process("keeper").kill();

    assert_failed_with_work_kept(&env, &swarm.exits(1).data());
    helper.wait_for_end();
}

fn cut_the_power(env: &TestEnv, swarm: Background) {
    swarm.crash();
    env.process("keeper").kill();
    env.process("agent").kill();
}

#[test]
fn after_a_power_cut_the_work_is_captured_and_the_agent_is_not_run_again() {
    let env = TestEnv::new();
    cut_the_power(&env, start_and_pause(&env));

    let run = env.covey("swarm resume").fails();

    assert_failed_with_work_kept(&env, &run);
}

#[test]
fn settling_a_dead_run_spares_a_process_that_looks_like_its_agent() {
    let agent = r#"record sandboxes "$PWD"; record keeper $PPID; record agent $$; exec await go"#;
    for command in ["swarm stop", "gc", "swarm resume"] {
        let env = TestEnv::new();
        let swarm = env.covey("swarm start --runs 1").script(agent).spawn();
        env.wait_for("agent", 1);
        cut_the_power(&env, swarm);
        let bystander = env.command("sh").arg("-c").arg(agent).dir(&env.sandboxes()[0]).spawn();
        env.wait_for("agent", 2);

        // Repeated, since gc rightly waits for the agent's last `sleep` to end.
        wait_until(&format!("`{command}` to settle the run"), || {
            env.covey(command).run();
            env.status().state != "interrupted"
        });

        env.release("go");
        bystander.exits(0);
    }
}
