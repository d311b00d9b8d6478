//! Steps that are another pipeline, a swarm or a gate.

use super::support::{PipelineEnv, assert_near};

fn nested() -> PipelineEnv {
    let env = PipelineEnv::new();
    env.write_yaml(
        "parts/deploy.yaml",
        r#"
        params: {to: null}
        outputs: {url: "${{ steps.inner.outputs.url }}"}
        steps:
          inner: {pipeline: leaf.yaml, params: {to: "${{ params.to }}"}}"#,
    );
    env.write_yaml(
        "parts/leaf.yaml",
        r#"
        params: {to: null}
        outputs: {url: "${{ steps.push.outputs.url }}"}
        steps:
          push: {env: {TO: "${{ params.to }}"}, run: test -z "$BROKEN"; output url "site/$TO"}"#,
    );
    env.steps(
        r#"
        pick: {run: output target staging}
        deploy: {needs: [pick], pipeline: parts/deploy.yaml, params: {to: "${{ steps.pick.outputs.target }}"}}
        tell: {needs: [deploy], env: {URL: "${{ steps.deploy.outputs.url }}"}, run: echo "$URL"}"#,
    );
    env
}

#[test]
fn another_file_takes_params_gives_outputs_and_holds_no_slot() {
    let env = nested();

    let run = env.run("--slots 1").pipeline_succeeds();

    run.assert_steps("succeeded", &["pick", "deploy", "deploy/inner", "deploy/inner/push", "tell"]);
    assert_eq!(env.log("tell"), "site/staging\n");
}

#[test]
fn a_failure_in_another_file_fails_the_step_that_includes_it() {
    let run = nested().run("").env("BROKEN", "1").pipeline_fails();

    run.assert_steps("failed", &["deploy", "deploy/inner", "deploy/inner/push"]);
    run.assert_steps("skipped", &["tell"]);
}

fn swarm_checked_by(check: &str) -> PipelineEnv {
    let env = PipelineEnv::with_files(&[]);
    env.steps(&format!(
        r#"
        fix:
          swarm: {{runs: 1, command: [sh, -c, echo fixed > notes.txt], validate: [{check}]}}
        look: {{needs: [fix], commit: "${{{{ steps.fix.outputs.commit }}}}", run: cat notes.txt}}"#
    ));
    env
}

#[test]
fn a_later_step_works_on_the_commit_that_a_swarm_landed() {
    let env = swarm_checked_by("grep fixed notes.txt");

    let run = env.run("--slots 1").pipeline_succeeds();

    let outputs = &run.step("fix").outputs;
    assert_eq!(env.log("look"), "fixed\n");
    assert_eq!(env.read("notes.txt"), "original\n");
    assert_eq!(env.rev(&outputs["branch"]), outputs["commit"]);
    assert_eq!((&env.status().id, &*outputs["accepted"]), (&outputs["run"], "1"));
}

#[test]
fn a_swarm_that_lands_nothing_fails_its_step() {
    let run = swarm_checked_by("grep absent notes.txt").run("").pipeline_fails();

    run.assert_steps("failed", &["fix"]);
    run.assert_steps("skipped", &["look"]);
}

#[test]
fn a_gate_fails_its_step_on_a_regression_here_and_on_workers() {
    let env = PipelineEnv::with_benchmarks("echo 100", "echo 120");
    env.steps(
        r#"
        tight: {bench: {run: sh bench.sh, baseline: auto, metric: stdout, threshold: 5%}}
        loose: {bench: {run: sh bench.sh, metrics: [{metric: stdout, direction: min, threshold: 30%}]}}
        after: {needs: [loose], if: steps.loose.outputs.verdict == 'pass', run: exit 0}"#,
    );
    env.sh("git add ci.yaml && git commit -q --amend --no-edit");

    for run in [env.run("--slots 1").pipeline_fails(), env.submit_and_work().in_state("failed")] {
        run.assert_steps("succeeded", &["loose", "after"]);
        let gate = run.step("tight").gate.as_ref().unwrap();
        assert_eq!([&gate.verdict, &run.step("tight").outputs["verdict"]], ["regression"; 2]);
        assert_near(gate.metrics[0].ratio, 1.2);
    }
}
