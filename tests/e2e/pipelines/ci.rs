//! Logs and reports for CI systems.

use super::support::{ERRATIC, PipelineEnv};
use crate::support::{assert_contains, assert_lacks};

const MIXED: &str = "
    fine: {run: echo one; record fine; await broken; echo two}
    broken: {run: await fine; echo the cause; record broken; exit 3}
    after: {needs: [broken], run: exit 0}";

#[test]
fn each_steps_log_is_one_plain_group_on_stderr() {
    let output = PipelineEnv::new().steps(MIXED).run("--slots 2").exits(1);

    let (before, _) = output.stderr.split_once("\none\ntwo\n").expect(&output.stderr);
    assert_contains(before.lines().last().unwrap(), "fine");
    assert_contains(&output.stderr, "the cause");
    assert_lacks(&(output.text() + &output.stderr), "\x1b");
}

#[test]
fn github_gets_groups_annotations_and_an_appended_summary() {
    let env = PipelineEnv::new();
    env.write("summary.md", "earlier\n");

    let command = env.steps(MIXED).run("--slots 2 --markdown own.md").env("GITHUB_ACTIONS", "true");
    let log = command.env("GITHUB_STEP_SUMMARY", env.repo().join("summary.md")).exits(1).stderr;

    assert_contains(&log, "::group::fine\n");
    assert_eq!(log.matches("::group::").count(), log.matches("::endgroup::").count());
    assert_contains(&log, "::error title=broken::");
    assert_eq!(log.matches("::error").count(), 1);
    let summary = env.read("summary.md");
    assert!(summary.starts_with("earlier\n"), "{summary}");
    assert_contains(&summary, &env.read("own.md"));
}

#[test]
fn a_steps_own_workflow_commands_are_disarmed() {
    let env = PipelineEnv::new();

    let log = env.steps("\n  a: {run: 'echo ::notice::mine'}").run("").env("GITHUB_ACTIONS", "true").exits(0).stderr;

    let (before, after) = log.split_once("\n::notice::mine\n").expect(&log);
    let token = before.lines().rev().find_map(|line| line.strip_prefix("::stop-commands::")).expect(&log);
    assert_contains(after, &format!("::{token}::\n"));
}

#[test]
fn gitlab_gets_sections() {
    let log = PipelineEnv::new().steps(MIXED).run("--slots 2").env("GITLAB_CI", "true").exits(1).stderr;

    assert_contains(&log, "section_start:");
    assert_eq!(log.matches("section_start:").count(), log.matches("section_end:").count());
}

#[test]
fn junit_has_a_case_for_each_step_and_markdown_a_row() {
    let env = PipelineEnv::new();
    env.steps(MIXED).run("--slots 2").exits(1);

    env.covey("pipeline status --junit junit.xml --markdown summary.md").run();

    let (junit, markdown) = (env.read("junit.xml"), env.read("summary.md"));
    assert_eq!(["<testcase ", "<failure", "<skipped"].map(|tag| junit.matches(tag).count()), [3, 1, 1], "{junit}");
    assert_contains(junit.split_once("<failure").unwrap().1, "the cause");
    for (name, state) in [("fine", "succeeded"), ("broken", "failed"), ("after", "skipped")] {
        let is_row = |line: &str| line.starts_with('|') && line.contains(name) && line.contains(state);
        assert!(markdown.lines().any(is_row), "{markdown}");
    }
}

#[test]
fn reports_keep_names_and_logs_as_text() {
    let env = PipelineEnv::new();
    env.steps(
        r#"
        a:
          matrix: {tag: ["<b>x|y"]}
          run: printf '<script> & ]]> \033[31m \000 \377\n'; exit 1"#,
    );

    env.run("--junit junit.xml --markdown summary.md").exits(1);

    let junit = env.read("junit.xml");
    assert_contains(&junit, "&lt;script");
    for markup in ["<b>", "<script>", "]]>", "\x1b", "\0"] {
        assert_lacks(&junit, markup);
    }
    let markdown = env.read("summary.md");
    assert_lacks(markdown.lines().find(|line| line.starts_with('|') && line.contains("tag")).unwrap(), "x|y");
    assert_lacks(&markdown, "\x1b");
}

#[test]
fn an_inconclusive_gate_is_a_warning_with_its_metrics_in_the_summary() {
    let env = PipelineEnv::with_benchmarks("echo 100", ERRATIC);
    env.steps("\n  speed: {bench: {run: sh bench.sh, baseline: HEAD~1, metric: stdout, max_samples: 10}}");

    let log = env.run("--markdown summary.md").env("GITHUB_ACTIONS", "true").exits(0).stderr;

    assert_contains(&log, "::warning");
    for part in ["stdout", "inconclusive"] {
        assert_contains(&env.read("summary.md"), part);
    }
}

#[test]
fn a_comparison_writes_its_own_reports() {
    let env = PipelineEnv::with_benchmarks("echo 100", "echo 120");

    env.compare("--junit junit.xml --markdown summary.md").exits(1);

    assert_contains(&env.read("junit.xml"), "<failure");
    assert_contains(&env.read("summary.md"), "regression");
}
