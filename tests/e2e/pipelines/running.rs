//! `pipeline run`: order, failures, limits and logs.

use serde_json::{Value, json};

use super::support::PipelineEnv;
use crate::support::assert_contains;

#[test]
fn steps_follow_their_needs_in_the_current_folder_with_no_repository() {
    let env = PipelineEnv::new();
    env.write("sub/keep", "");
    env.steps(
        "
        last: {needs: [first], cwd: sub, run: cp ../made copied}
        first: {run: echo $COVEY_PIPELINE_RUN_ID $COVEY_STEP_NAME > made}",
    );

    let run = env.run("").pipeline_succeeds();

    assert_eq!(env.read("sub/copied"), format!("{} first\n", run.id));
    assert_eq!((&*run.name, &run.commit), ("ci", &None));
    let step = run.step("last");
    assert_eq!((step.exit_code, step.attempts, step.reused), (Some(0), 1, false));
    assert!(step.duration_ms.is_some() && step.gate.is_none());
    assert_eq!(env.latest(), run);
    assert_eq!(env.listed()[0]["id"], run.id);
    assert_eq!(env.covey("runs list").data::<Value>()[0]["kind"], "pipeline");
}

#[test]
fn a_script_stops_at_its_first_failure_which_skips_only_its_dependents() {
    let env = PipelineEnv::new();
    env.steps(
        "
        broken:
          run: |
            sh -c 'exit 7'
            record ran rest
        child: {needs: [broken], run: record ran child}
        grandchild: {needs: [child], run: record ran grandchild}
        other: {run: record ran other}",
    );

    let run = env.run("--slots 1").pipeline_fails();

    run.assert_steps("skipped", &["child", "grandchild"]);
    assert_eq!(run.step("broken").exit_code, Some(7));
    assert_eq!(env.recorded("ran"), ["other"]);
}

#[test]
fn an_allowed_failure_shows_as_failed_and_counts_as_success() {
    let env = PipelineEnv::new();
    env.steps(
        "
        lint: {run: exit 1, allow_failure: true}
        next: {needs: [lint], run: exit 0}
        rescue: {needs: [lint], if: failure(), run: exit 0}",
    );

    let run = env.run("").pipeline_succeeds();

    run.assert_steps("failed", &["lint"]);
    run.assert_steps("succeeded", &["next"]);
    assert!(run.step("lint").allow_failure);
}

#[test]
fn the_longest_remaining_path_starts_first() {
    let env = PipelineEnv::new();
    env.steps(
        "
        alone: {run: record ran alone}
        head: {run: record ran head}
        middle: {needs: [head], run: exit 0}
        tail: {needs: [middle], run: exit 0}
        single: {run: record ran single}",
    );

    env.run("--slots 1").pipeline_succeeds();

    assert_eq!(env.recorded("ran")[0], "head");
}

#[test]
fn independent_steps_run_at_once() {
    let env = PipelineEnv::new();
    env.steps(
        "
        a: {run: record a; await b}
        b: {run: record b; await a}",
    );

    env.run("--slots 2").pipeline_succeeds();
}

#[test]
fn one_slot_or_a_shared_lock_makes_steps_take_turns() {
    for (flags, lock) in [("--slots 1", ""), ("--slots 4", ", lock: db"), ("--slots 4", ", locks: [db, disk]")] {
        let step = format!("\n  a: {{matrix: {{n: [1, 2, 3]}}, run: mkdir in && sleep 0.05 && rmdir in{lock}}}");

        assert_eq!(PipelineEnv::new().steps(&step).run(flags).pipeline_succeeds().steps.len(), 3);
    }
}

#[test]
fn a_step_waits_for_a_lock_that_a_job_holds() {
    let env = PipelineEnv::new();
    env.covey("job add --lock db").script("record held; await go; record ran job").exits(0);
    let worker = env.covey("worker run --until-idle").spawn();
    env.wait_for("held", 1);
    env.steps(
        "
        locked: {lock: db, run: record ran step}
        free: {run: record go}",
    );

    env.run("--slots 2").pipeline_succeeds();

    assert_eq!(env.recorded("ran"), ["job", "step"]);
    worker.exits(0);
}

#[test]
fn a_retry_starts_with_no_outputs_and_retries_run_out() {
    let env = PipelineEnv::new();
    env.steps(
        "
        flaky:
          retries: 3
          backoff: 1ms
          run: if mkdir tried; then output stale 1; exit 1; else output fresh 2; fi
        hopeless: {retries: 2, backoff: 1ms, run: record ran; exit 1}",
    );

    let run = env.run("").pipeline_fails();

    run.assert_steps("succeeded", &["flaky"]);
    assert_eq!(json!(run.step("flaky").outputs), json!({"fresh": "2"}));
    assert_eq!([run.step("flaky").attempts, run.step("hopeless").attempts, env.recorded("ran").len()], [2, 3, 3]);
}

#[test]
fn a_step_that_outlasts_its_timeout_has_failed() {
    let env = PipelineEnv::new();
    env.steps(
        "
        slow: {timeout: 100ms, run: await never}
        rescue: {needs: [slow], if: failure(), run: exit 0}",
    );

    let run = env.run("").pipeline_fails();

    run.assert_steps("timed_out", &["slow"]);
    run.assert_steps("succeeded", &["rescue"]);
}

#[test]
fn logs_come_bare_for_one_step_and_under_headers_for_all() {
    let env = PipelineEnv::new();
    env.steps("\n  a: {run: seq 3}\n  b: {needs: [a], run: echo four >&2}").run("").pipeline_succeeds();

    assert_eq!(env.log("a"), "1\n2\n3\n");
    assert_eq!(env.covey("pipeline logs --step a -n 1").exits(0).text(), "3\n");
    let all = env.covey("pipeline logs").exits(0).text();
    assert_contains(&all, "==> a <==\n1\n2\n3\n");
    assert_contains(&all, "==> b <==\nfour\n");
    let rows: Value = env.covey("pipeline logs").data();
    assert_eq!(rows, json!([{"step": "a", "text": "1\n2\n3\n"}, {"step": "b", "text": "four\n"}]));
    env.covey("pipeline logs --step absent").refused(3, &["absent"]);
}

#[test]
fn following_a_log_and_watching_the_status_end_with_the_run() {
    let env = PipelineEnv::new();
    let run = env.steps("\n  a: {run: echo before; record started; await go; echo after}").run("").spawn();
    env.wait_for("started", 1);
    let follower = env.covey("pipeline logs --step a -f").spawn();
    let watcher = env.covey("pipeline status --watch").spawn();

    env.release("go");

    assert_eq!(follower.exits(0).text(), "before\nafter\n");
    assert_contains(&watcher.exits(0).text(), "succeeded");
    run.exits(0);
}

#[test]
fn reading_an_absent_store_finds_nothing_and_creates_nothing() {
    let env = PipelineEnv::new();

    assert_eq!(env.listed().len(), 0);
    for command in ["status", "logs", "artifacts"] {
        env.covey("pipeline").arg(command).refused(3, &[]);
    }
    assert!(!env.home().exists());
}

#[test]
fn a_missing_cwd_is_the_steps_reason() {
    let env = PipelineEnv::new();

    let output = env.steps("\n  a: {cwd: absent, run: 'true'}").run("").exits(1);

    assert_contains(&output.text(), "its `cwd` absent is not a folder");
}

#[test]
fn steps_have_the_niceness_that_covey_was_started_with() {
    let env = PipelineEnv::new();
    env.steps("\n  a: {run: nice > got}");

    let expected = env.sh("nice -n 3 nice");
    env.sh(&format!("nice -n 3 '{}' pipeline run ci.yaml", env!("CARGO_BIN_EXE_covey")));

    assert_eq!(env.read("got").trim(), expected.trim());
}
