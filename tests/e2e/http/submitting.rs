//! `pipeline submit --server`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::support::Site;
use crate::pipelines::support::{Pipeline, PipelineEnv};
use crate::support::{assert_contains, assert_lacks, files_under};

#[test]
fn the_working_tree_runs_on_the_server_and_its_results_come_back() {
    let site = Site::with(PipelineEnv::with_files(&[("app/data.txt", "committed\n")]), "");
    site.client.write("app/data.txt", "edited\n");
    site.client.write("app/parts/check.yaml", "steps:\n  check: {run: echo the check has failed; exit 3}\n");
    site.client.write_yaml(
        "app/ci.yaml",
        r#"
        params: {word: none}
        steps:
          build:
            env: {WORD: "${{ params.word }}"}
            run: mkdir out; cat data.txt | tee out/copy; echo "$WORD" > out/run; chmod +x out/run; ln -s copy out/link
            artifacts: [out/**]
          inner: {needs: [build], pipeline: parts/check.yaml}
        "#,
    );
    let flags = "--wait --param word=hello --junit ../../junit.xml --markdown ../../report.md --artifacts ../../got";
    let output = site.submit(flags).dir(site.client.repo().join("app")).exits(1);
    assert_contains(&output.stderr, "==> build <==\nedited\n  build succeeded");
    assert_contains(&output.text(), "failed");
    assert_contains(&site.client.read("../junit.xml"), "the check has failed");
    assert_contains(&site.client.read("../report.md"), "inner/check");
    assert_eq!(site.client.sh("cd ../got/out; test -x run; cat run link; readlink link"), "hello\nedited\ncopy");
    assert!(!site.client.home().join("covey.db").exists() && !site.client.repo().join("app/out").exists());
    assert!(files_under(&site.client.scratch("tmp")).is_empty());
}

#[test]
fn the_submitters_environment_stays_with_them_but_for_env() {
    let site = Site::new();
    site.client.write(".env", "PASSWORD=from-a-file");
    site.client.file(
        r#"
        params: {login: none}
        steps:
          show:
            env: {LOGIN: "${{ params.login }}"}
            run: env; cat .env || true; record got "$DEPLOY_TOKEN $LOGIN"
        "#,
    );
    let submit = site.submit("--wait --env DEPLOY_TOKEN --env PLAIN=given --param login=me:hunter2hunter2");
    let submit = submit.env("DEPLOY_TOKEN", "sent-on-purpose").env("DB_PASSWORD", "hunter2hunter2");
    let log = submit.env("PRIVATE", "stays-here").exits(0).stderr;
    assert_contains(&log, "PLAIN=given");
    assert_contains(&log, "does not get .env");
    assert_eq!(site.client.recorded("got"), ["sent-on-purpose me:hunter2hunter2"]);
    for hidden in ["stays-here", "from-a-file", "sent-on-purpose", "hunter2", "the-operators-own", &site.token] {
        assert!(!log.contains(hidden) && site.server.files_holding(hidden).is_empty(), "{hidden}");
    }
    site.submit("--env UNSET").refused(2, &["UNSET"]);
}

#[test]
fn one_key_is_one_run_within_a_repository() {
    let site = Site::new();
    site.client.steps("\n  count: {run: record ran}");
    let [first, second] = [(); 2].map(|()| site.submit("--wait --json --key build-7").spawn());
    let [first, second] = [first, second].map(|submission| submission.exits(0).data::<Value>()["id"].take());
    assert_eq!((&first, site.client.recorded("ran").len()), (&second, 1));
    assert_contains(&site.submit("--key build-7").exits(0).stderr, "nothing was submitted");

    let other = PipelineEnv::with_files(&[]);
    other.steps("\n  fail: {run: exit 1}");
    site.submit("--wait --key build-7").dir(other.repo()).exits(1);
    assert_eq!(site.remote("pipeline list").data::<Vec<Value>>().len(), 1);
    assert_eq!(site.remote("pipeline list --all").data::<Vec<Value>>().len(), 2);
    assert_eq!(site.remote("pipeline status").data::<Value>()["id"], first);
}

#[test]
fn a_signal_cancels_the_run_but_only_ends_a_watch() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143), (Signal::SIGHUP, 129)] {
        let site = Site::new();
        site.client.steps("\n  slow: {run: echo begun; hang step}");
        let submission = site.submit("--wait --junit ../junit.xml").spawn();
        let step = site.client.process("step");
        let watch = site.remote("pipeline status --watch").spawn();
        crate::support::wait_until("the log", || watch.printed().contains("begun"));
        watch.signal(signal);
        watch.exits(code);
        assert_eq!(site.remote("pipeline status").data::<Pipeline>().state, "running");

        submission.signal(signal);
        submission.exits(code);
        assert!(!step.is_alive());
        let run: Value = site.remote("pipeline status").data();
        assert_eq!([&run["state"], &run["stop_reason"]], ["stopped", &format!("stopped by {signal}")]);
        assert_contains(&site.client.read("../junit.xml"), "cancelled");
        assert!(files_under(&site.client.scratch("tmp")).is_empty());
    }
}

#[test]
fn mistakes_are_found_before_anything_is_sent_and_again_by_the_server() {
    let site = Site::new();
    site.client.steps("\n  test: {needs: [biuld], run: make}");
    site.submit("").refused(2, &["ci.yaml:2", "biuld"]);
    site.client.steps("\n  old: {commit: v9, run: make}");
    site.submit("").refused(2, &["step old", "v9"]);
    site.remote("pipeline run ci.yaml").refused(2, &["--server"]);
    assert_eq!(site.wire.sent(), 0);

    site.client.steps("\n  test: {run: 'true'}");
    site.submit("--wait").exits(0);
    let (name, head) = (site.server.sh("ls $COVEY_HOME/received"), site.client.rev("HEAD"));
    for (steps, commit, folder, cause) in [
        ("{a: {needs: [b], run: x}}", &head, "", "`b`"),
        ("{a: {pipeline: /etc/passwd}}", &head, "", "not sent"),
        ("{a: {run: x}}", &"1".repeat(40), "", "does not have"),
        ("{a: {run: x}}", &head, "../..", "not within"),
    ] {
        let files = json!({"ci.yaml": format!("steps: {steps}")});
        let body = json!({"file": "ci.yaml", "files": files, "commit": commit, "folder": folder});
        let (status, refusal) = site.post(&format!("/repositories/{name}/pipelines"), body);
        assert_eq!(status, 400, "{refusal}");
        assert_contains(&refusal.to_string(), cause);
    }
}

#[test]
fn a_swarm_step_has_the_commits_spec_and_settings() {
    let site = Site::with(PipelineEnv::with_files(&[("covey.toml", "[swarm]\nvalidate = [\"test ! -e bad\"]\n")]), "");
    site.client.file(
        r#"
        steps:
          fix:
            swarm:
              runs: 2
              command: [sh, -c, 'if [ $COVEY_SWARM_INDEX = 1 ]; then touch bad; else cp "$COVEY_SWARM_SPEC_PATH" good; fi']
          after: {needs: [fix], commit: "${{ steps.fix.outputs.commit }}", run: cat good && test ! -e bad}
        "#,
    );
    assert_contains(&site.submit("--wait").exits(0).stderr, "Improve the project.");
    let patch = site.remote("swarm diff").exits(0).text();
    assert_contains(&patch, "+++ b/good");
    assert_lacks(&patch, "bad");
}

#[test]
fn no_artifact_is_written_through_another() {
    let site = Site::new();
    let outside = site.client.scratch("user");
    site.client.steps(&format!(
        "\n  link: {{run: ln -s {} out, artifacts: [out]}}\n  file: {{run: mkdir out; touch out/x, artifacts: [out/x]}}",
        outside.display()
    ));
    site.submit("--wait").exits(0);
    site.remote("pipeline artifacts --output ../got").refused(2, &["out/x"]);
    site.remote("pipeline artifacts --output ../got --step file").exits(0);
    assert!(site.client.scratch("got/out/x").exists() && !outside.join("x").exists());
}
