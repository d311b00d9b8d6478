//! Signals, cancelling, crashes and `resume`.

use nix::sys::signal::Signal;

use super::support::{Pipeline, PipelineEnv};
use crate::support::{Background, wait_until};

const HELD: &str = r#"
    first: {run: record ran first; output word kept}
    held: {needs: [first], run: record ran held; record held $$; await go}
    last:
      needs: [first, held]
      env: {WORD: "${{ steps.first.outputs.word }}"}
      run: record ran "last $WORD""#;

/// Starts `command`, and returns once the middle step of [`HELD`] runs.
fn hold(env: &PipelineEnv, command: &str) -> Background {
    let process = env.steps(HELD).covey(command).spawn();
    env.wait_for("held", 1);
    env.wait_for_step("held", "running");
    process
}

#[track_caller]
fn assert_stopped(env: &PipelineEnv) {
    env.process("held").wait_for_end();
    env.latest().in_state("stopped").assert_steps("cancelled", &["held", "last"]);
}

#[test]
fn a_signal_stops_the_run_and_resume_finishes_it() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let env = PipelineEnv::new();
        let run = hold(&env, "pipeline run ci.yaml");

        run.signal(signal);
        run.exits(code);

        assert_stopped(&env);
        env.release("go");
        env.covey("pipeline resume").pipeline_succeeds();
        assert_eq!(env.recorded("ran"), ["first", "held", "held", "last kept"]);
    }
}

#[test]
fn cancel_stops_a_run_in_another_process() {
    let env = PipelineEnv::new();
    let run = hold(&env, "pipeline run ci.yaml");

    env.covey("pipeline cancel").data::<Pipeline>().in_state("stopped");

    run.exits(1);
    assert_stopped(&env);
}

#[test]
fn a_submission_that_is_cancelled_before_it_starts_never_runs() {
    let env = PipelineEnv::with_files(&[]);
    env.steps(HELD).submit("").exits(0);

    env.covey("pipeline cancel").exits(0);

    env.work().in_state("stopped").assert_steps("cancelled", &["first", "held", "last"]);
    assert_eq!(env.recorded("ran").len(), 0);
}

#[test]
fn resume_adopts_a_step_that_outlived_a_crash() {
    let env = PipelineEnv::new();
    hold(&env, "pipeline run ci.yaml").crash();
    env.work().in_state("interrupted");

    let resumed = env.covey("pipeline resume").spawn();
    wait_until("the run to be resumed", || env.latest().state == "running");
    env.release("go");

    resumed.exits(0);
    assert_eq!(env.recorded("ran"), ["first", "held", "last kept"]);
}

#[test]
fn a_new_worker_finishes_the_run_of_one_that_was_killed() {
    let env = PipelineEnv::with_files(&[]);
    env.steps(HELD).submit("").exits(0);
    hold(&env, "worker run").crash();

    env.release("go");

    env.work().in_state("succeeded");
    assert_eq!(env.recorded("ran"), ["first", "held", "last kept"]);
}

#[test]
fn resume_repeats_only_what_did_not_succeed_from_the_file_as_it_was() {
    let env = PipelineEnv::new();
    env.steps(
        "
        first: {run: record ran first}
        broken: {needs: [first], run: record ran broken; test -e fixed}
        last: {needs: [broken], run: record ran last}",
    );
    let failed = env.run("").pipeline_fails();
    env.write("fixed", "");
    env.steps("\n  other: {run: record ran other}");

    let resumed = env.covey("pipeline resume").arg(&failed.id).pipeline_succeeds();

    assert_eq!(resumed.id, failed.id);
    assert_eq!(env.recorded("ran"), ["first", "broken", "broken", "last"]);
}
