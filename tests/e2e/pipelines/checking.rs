//! Reading a file: its mistakes, its limits, its graph and its schema.

use serde_json::Value;

use super::support::PipelineEnv;
use crate::support::assert_contains;

#[track_caller]
fn assert_refused(env: &PipelineEnv, names: &[&str]) {
    env.covey("pipeline check ci.yaml").refused(2, names);
}

#[test]
fn every_mistake_is_listed_with_its_place_and_its_line_before_anything_runs() {
    let env = PipelineEnv::new();
    env.file(
        "
        steps:
          build:
            run: record ran
            retrys: 2
          test:
            needs: [biuld]
            run: record ran
            timeout: soon",
    );
    let parts = ["ci.yaml:4:5: ", "retrys: 2", "retries", "ci.yaml:6:13: ", "needs: [biuld]", "build", "ci.yaml:8:"];

    assert_refused(&env, &parts);
    let text = env.run("").exits(2).stderr;

    parts.iter().for_each(|part| assert_contains(&text, part));
    assert_eq!((env.recorded("ran").len(), env.listed().len()), (0, 0));
}

#[test]
fn each_kind_of_mistake_is_named() {
    let env = PipelineEnv::new();
    let mistakes: &[(&str, &[&str])] = &[
        ("build: {run: make}", &["build"]),
        ("one: {needs: [two], run: x}\n  two: {needs: [one], run: x}", &["cycle", "one", "two"]),
        ("b: {needs: [build], env: {V: '${{ steps.build.outputs.verison }}'}, run: x}", &["verison", "version"]),
        ("b: {env: {V: '${{ steps.build.outputs.version }}'}, run: x}", &["needs"]),
        ("b: {needs: [build], run: 'echo ${{ steps.build.outputs.version }}'}", &["env"]),
        ("b: {env: {V: '${{ params.absent }}'}, run: x}", &["absent"]),
        ("b: {env: {V: '${{ matrix.absent }}'}, run: x}", &["absent"]),
        ("b: {if: 'success() &&', run: x}", &[]),
        ("b: {needs: [build]}", &["run"]),
        ("b: {run: x, pipeline: other.yaml}", &[]),
        ("b: {pipeline: absent.yaml}", &["absent.yaml"]),
        ("b: {bench: {run: x, threshold: 5}}", &["5%"]),
        ("b: {swarm: {runz: 2}}", &["runs"]),
    ];
    for (step, names) in mistakes {
        env.steps(&format!("\n  build: {{run: make, outputs: [version]}}\n  {step}"));

        assert_refused(&env, &[&["ci.yaml:"], *names].concat());
    }
}

#[test]
fn a_file_that_is_not_a_pipeline_is_refused() {
    let env = PipelineEnv::new();
    assert_refused(&env, &["ci.yaml"]);
    for bytes in [&b""[..], b"- a\n", b"steps: {a: [\n", b"steps:\n\ta: {run: x}\n", b"name: \xff\n"] {
        env.write("ci.yaml", bytes);

        assert_refused(&env, &["ci.yaml"]);
    }
}

#[test]
fn a_file_past_a_limit_is_refused_with_the_limit() {
    let env = PipelineEnv::new();
    let aliases = (1..10).map(|n| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(", ")));
    let axis = format!("{:?}", (0..11).collect::<Vec<_>>());
    let files = [
        (format!("# {}\nsteps: {{a: {{run: x}}}}", "x".repeat(8 << 20)), "8 MiB"),
        (format!("steps: {}{}", "[".repeat(100), "]".repeat(100)), "64"),
        (
            format!("x-0: &a0 x\n{}steps: {{a: {{run: x, needs: *a9}}}}", aliases.collect::<String>()),
            "1000000 YAML nodes",
        ),
        (format!("steps: {{a: {{run: x, matrix: {{a: {axis}, b: {axis}, c: {axis}}}}}}}"), "1000 combinations"),
        ("steps: {again: {pipeline: ci.yaml}}".to_owned(), "ci.yaml"),
    ];
    for (file, limit) in files {
        env.write("ci.yaml", file);

        assert_refused(&env, &[limit]);
    }
}

#[test]
fn crlf_a_byte_order_mark_comments_and_anchors_change_nothing() {
    let saved = "\u{feff}# Our checks.
---
name: checks # shown in lists
x-script: &script |
  echo $WHO
  echo done
.defaults: &defaults
  env: {WHO: me}
steps:
  a:
    <<: *defaults
    run: *script
";
    let env = PipelineEnv::new();
    env.write("ci.yaml", saved.replace('\n', "\r\n"));

    assert_eq!(env.covey("pipeline check ci.yaml").data::<Value>()["name"], "checks");
    assert!(!env.home().exists());
    env.run("").pipeline_succeeds();
    assert_eq!(env.log("a"), "me\ndone\n");
}

#[test]
fn the_graph_is_drawn_as_text_or_mermaid() {
    let env = PipelineEnv::new();
    env.steps("\n  build: {run: x}\n  lint: {run: x}\n  ship: {needs: [build, lint], run: x}");

    let [text, mermaid] =
        ["", "--format mermaid"].map(|flags| env.covey("pipeline graph ci.yaml").words(flags).exits(0).text());

    for name in ["build", "lint", "ship"] {
        assert_contains(&text, name);
        assert_contains(&mermaid, name);
    }
    assert!(mermaid.starts_with("flowchart") || mermaid.starts_with("graph"), "{mermaid}");
    assert_eq!(mermaid.matches("-->").count(), 2, "{mermaid}");
}

#[test]
fn the_schema_is_printed_bare_or_as_data() {
    let env = PipelineEnv::new();

    let bare = env.covey("pipeline schema").exits(0).envelope();

    assert_contains(bare["$schema"].as_str().unwrap(), "json-schema.org");
    assert!(bare["properties"]["steps"].is_object());
    assert_eq!(env.covey("pipeline schema").data::<Value>(), bare);
}

#[test]
fn a_no_break_space_is_named() {
    let env = PipelineEnv::new();
    env.write("ci.yaml", "name:\u{a0}ci\nsteps: {a: {run: x}}");

    assert_refused(&env, &["no-break space"]);
}
