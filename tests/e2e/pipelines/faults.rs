//! Crashes and panics at every point of a run.

use super::support::PipelineEnv;
use crate::support::sweep;

/// A retry, an output, an artifact and a step that is skipped.
const STEPS: &str = r#"
    flaky:
      retries: 1
      backoff: 1ms
      artifacts: [made]
      run: record ran flaky; if mkdir "$SYNC/tried"; then exit 1; fi; output word kept; echo file > made
    unneeded: {needs: [flaky], if: failure(), run: record ran unneeded}
    last:
      needs: [flaky]
      env: {WORD: "${{ steps.flaky.outputs.word }}"}
      run: record ran "$WORD $(cat made)""#;

#[track_caller]
fn assert_same_as_a_clean_run(env: &PipelineEnv) {
    env.latest().in_state("succeeded").assert_steps("succeeded", &["flaky", "last"]);
    assert_eq!(env.recorded("ran"), ["flaky", "flaky", "kept file"]);
}

#[test]
fn after_a_crash_at_any_point_resume_reaches_the_same_result() {
    sweep("crash", "return", |failpoints| {
        let env = PipelineEnv::new();
        let crashed = env.steps(STEPS).run("").env("FAILPOINTS", failpoints).run().crashed();
        if crashed && env.listed().is_empty() {
            env.run("").exits(0);
        } else if crashed && env.latest().state != "succeeded" {
            env.covey("pipeline resume").exits(0);
        }
        assert_same_as_a_clean_run(&env);
        crashed
    });
}

#[test]
fn after_a_crash_at_any_point_the_next_worker_reaches_the_same_result() {
    sweep("crash", "return", |failpoints| {
        let env = PipelineEnv::with_files(&[]);
        env.steps(STEPS).submit("").exits(0);
        let crashed = env.covey("worker run --until-idle").env("FAILPOINTS", failpoints).run().crashed();
        if crashed {
            env.work();
        }
        assert_same_as_a_clean_run(&env);
        crashed
    });
}

fn sweep_panics(actor: &str) {
    sweep(&format!("panic-{actor}"), "panic", |failpoints| {
        let env = PipelineEnv::new();
        let output = env.steps(STEPS).run("").env("FAILPOINTS", failpoints).exits(0);
        assert_same_as_a_clean_run(&env);
        output.stderr.contains("restarting")
    });
}

#[test]
fn a_panic_anywhere_in_the_executor_is_survived() {
    sweep_panics("executor");
}

#[test]
fn a_panic_anywhere_in_the_coordinator_is_survived() {
    sweep_panics("coordinator");
}
