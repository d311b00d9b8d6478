//! `if` and `matrix`.

use super::support::PipelineEnv;

#[test]
fn failure_and_always_see_a_failure_further_up() {
    let env = PipelineEnv::new();
    env.steps(
        r#"
        broken: {run: exit 1}
        fine: {run: exit 0}
        between: {needs: [broken], run: exit 0}
        rescue: {needs: [between], if: failure(), run: exit 0}
        unneeded: {needs: [fine], if: failure(), run: exit 0}
        implied: {needs: [broken], if: "'a' == 'a'", run: exit 0}
        notify:
          needs: [broken, between]
          if: always()
          env: {STATES: "${{ steps.broken.state }} ${{ steps.between.state }}"}
          run: record states "$STATES""#,
    );

    let run = env.run("").pipeline_fails();

    run.assert_steps("succeeded", &["fine", "rescue", "notify"]);
    run.assert_steps("skipped", &["between", "unneeded", "implied"]);
    assert_eq!(env.recorded("states"), ["failed skipped"]);
}

#[test]
fn conditions_compare_and_combine_text() {
    let conditions = [
        ("params.mode == 'fast'", true),
        ("params.mode != 'fast'", false),
        ("params.empty", false),
        ("!params.empty", true),
        ("steps.probe.outputs.changed", false),
        ("steps.probe.outputs.count", true),
        ("params.mode || params.empty && params.empty", true),
        ("(params.mode || params.empty) && params.empty", false),
        ("success() && steps.probe.state == 'succeeded'", true),
    ];
    let mut file =
        "params: {mode: fast, empty: ''}\nsteps:\n  probe: {run: output changed false; output count 0}\n".to_owned();
    for (index, (condition, _)) in conditions.iter().enumerate() {
        file += &format!("  s{index}: {{needs: [probe], if: \"{condition}\", run: exit 0}}\n");
    }

    let run = PipelineEnv::new().file(&file).run("").pipeline_succeeds();

    for (index, (condition, holds)) in conditions.into_iter().enumerate() {
        assert_eq!(run.step(&format!("s{index}")).state, if holds { "succeeded" } else { "skipped" }, "{condition}");
    }
}

#[test]
fn a_matrix_runs_every_combination_before_what_needs_it() {
    let env = PipelineEnv::new();
    env.steps(
        r#"
        test:
          matrix: {python: [3.10, 3.9], os: [linux, mac]}
          env: {CASE: "${{ matrix.os }}-${{ matrix.python }}"}
          run: record ran "$CASE"
        after: {needs: [test], run: cp "$SYNC/ran" "$SYNC/seen"}"#,
    );

    env.run("").pipeline_succeeds();

    assert_eq!(env.sorted("seen"), ["linux-3.10", "linux-3.9", "mac-3.10", "mac-3.9"]);
}

#[test]
fn each_step_of_a_matrix_has_its_own_name_condition_and_outcome() {
    let env = PipelineEnv::new();
    env.steps(
        r#"
        test:
          matrix: {shard: [1, 2, 3]}
          if: matrix.shard != '3'
          env: {SHARD: "${{ matrix.shard }}"}
          run: echo "$COVEY_STEP_NAME"; test $SHARD = 1
        after: {needs: [test], run: exit 0}"#,
    );

    let run = env.run("").pipeline_fails();

    run.assert_steps("failed", &["test[shard=2]"]);
    run.assert_steps("skipped", &["test[shard=3]", "after"]);
    assert_eq!(env.log("test[shard=1]"), "test[shard=1]\n");
}

#[test]
fn a_step_that_is_skipped_for_a_failed_need_does_not_blame_its_condition() {
    let env = PipelineEnv::new();
    env.steps(
        r#"
        build: {run: exit 1}
        deploy: {needs: [build], if: "steps.build.outputs.target != 'none'", run: "true"}"#,
    );

    let run = env.run("").pipeline_fails();

    assert_eq!(run.step("deploy").reason.as_deref(), Some("it needs build, which ended as failed"));
}
