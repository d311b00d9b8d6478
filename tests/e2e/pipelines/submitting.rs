//! `pipeline submit`: snapshots, sandboxes, workers and schedules.

use nix::sys::signal::Signal;
use serde_json::Value;

use super::support::{Pipeline, PipelineEnv};
use crate::support::{assert_contains, wait_until};

#[test]
fn steps_see_the_working_tree_as_it_was_submitted_and_leave_the_checkout_alone() {
    let env = PipelineEnv::with_files(&[(".gitignore", "ignored\n"), ("sub/tracked", "committed\n")]);
    env.sh("cd sub; echo edited > tracked; echo new > untracked; touch ignored");
    env.write("sub/ci.yaml", "steps: {look: {run: cat tracked untracked; test ! -e ignored; touch made}}");

    let queued: Pipeline = env.submit("").dir(env.repo().join("sub")).data();
    env.sh("echo later > sub/tracked; rm sub/ci.yaml");
    let before = env.checkout();
    let run = env.work().in_state("succeeded");

    assert_eq!(queued.in_state("queued").id, run.id);
    assert!(run.commit.is_some());
    assert_eq!(env.log("look"), "edited\nnew\n");
    assert_eq!(env.checkout(), before);
}

#[test]
fn a_step_gets_the_artifacts_of_all_that_it_needs_and_nothing_else() {
    let env = PipelineEnv::with_files(&[]);
    env.steps(
        "
        first: {artifacts: [out/**], run: mkdir out; touch 'out/a b' out/stale litter; rm out/stale notes.txt}
        stranger: {artifacts: [out/**], run: mkdir out; touch out/stranger; record stranger}
        second: {needs: [first], artifacts: [out/c], run: await stranger; touch out/c}
        third: {needs: [second], run: ls out; test ! -e litter; cat notes.txt}",
    );

    env.submit_and_work().in_state("succeeded");

    assert_eq!(env.log("third"), "a b\nc\noriginal\n");
}

#[test]
fn artifacts_pass_through_steps_that_make_none_and_the_last_at_a_path_wins() {
    let env = PipelineEnv::with_files(&[]);
    env.steps(
        "
        one: {artifacts: [same], run: echo 1 > same}
        two: {needs: [one], artifacts: [same], run: echo 2 > same}
        three: {needs: [two], artifacts: [same], run: echo 3 > same}
        again: {needs: [three], artifacts: [same], run: echo 3 > same}
        aside: {artifacts: [other], run: echo other > other}
        left: {needs: [again], run: test ! -e other}
        right: {needs: [aside], run: test ! -e same}
        join: {needs: [left, right], run: exit 0}
        last: {needs: [join], run: cat same other}",
    );

    env.submit_and_work().in_state("succeeded");

    assert_contains(&env.log("last"), "different files at same");
    assert!(env.log("last").ends_with("\n3\nother\n"), "{}", env.log("last"));
}

#[test]
fn the_same_key_is_the_same_run() {
    let env = PipelineEnv::with_files(&[]);
    env.steps("\n  a: {run: record ran}");

    let [first, again, other] = ["a", "a", "b"].map(|key| env.submit("--key").arg(key).data::<Pipeline>().id);
    env.work();

    assert!(first == again && first != other);
    crate::support::assert_contains(&env.submit("--key a").exits(0).stderr, "nothing was submitted");
    assert_eq!(env.recorded("ran").len(), 2);
}

#[test]
fn waiting_starts_the_daemon_and_exits_by_the_outcome() {
    let env = PipelineEnv::with_files(&[]);
    env.steps("\n  a: {run: exit $CODE}");

    let command = env.submit("--wait --junit junit.xml").env_remove("COVEY_DAEMON_AUTOSTART");
    let run = command.env("CODE", "9").pipeline_fails();

    assert_eq!(run.step("a").exit_code, Some(9));
    assert_contains(&env.read("junit.xml"), "<failure");
}

#[test]
fn a_submission_needs_a_repository_and_its_reports_need_waiting() {
    let steps = "\n  a: {run: exit 0}";
    PipelineEnv::new().steps(steps).submit("").refused(2, &["git"]);
    for flag in ["--junit", "--markdown"] {
        PipelineEnv::with_files(&[]).steps(steps).submit(flag).arg("report").refused(2, &["--wait"]);
    }
}

#[test]
fn a_schedule_submits_its_pipeline_with_its_params() {
    let env = PipelineEnv::with_files(&[]);
    env.file("params: {who: null}\nsteps: {greet: {env: {WHO: '${{ params.who }}'}, run: echo $WHO}}");
    env.covey("schedule add often --pipeline ci.yaml --param who=cron --cron").arg("* * * * * *").exits(0);

    env.covey("daemon start").exits(0);
    wait_until("the job to succeed", || {
        !env.covey("job list --state succeeded --queue default").data::<Vec<Value>>().is_empty()
    });
    env.covey("schedule remove often").exits(0);
    env.covey("job wait").exits(0);

    assert!(env.latest().in_state("succeeded").commit.is_some());
    assert_eq!(env.log("greet"), "cron\n");
}

#[test]
fn gc_removes_an_old_run_with_its_ref_and_keeps_one_that_waits() {
    let env = PipelineEnv::with_files(&[]);
    env.steps("\n  a: {run: echo done}");
    let old = env.submit("").data::<Pipeline>().id;
    env.work();
    let waiting = env.submit("").data::<Pipeline>().id;
    env.write_config("[gc]\nkeep_runs = \"1ms\"\n");

    crate::support::wait_until("the old run to go", || {
        env.covey("gc").exits(0);
        !env.home().join("runs").join(&old).exists()
    });

    env.covey("pipeline status").arg(&old).exits(3);
    assert_eq!(env.refs_under(&format!("refs/covey/{old}")), "");
    env.covey("pipeline status").arg(&waiting).exits(0);
}

#[test]
fn an_edit_in_a_submodule_is_said_to_be_left_out() {
    let env = PipelineEnv::with_files(&[("ci.yaml", "steps: {look: {run: cat lib/notes}}")]);
    env.sh("git init -q ../lib; cd ../lib; echo old > notes; git add -A; git commit -qm lib");
    env.sh("git submodule -q add ../lib lib; git commit -qm lib; echo new > lib/notes");

    assert_contains(&env.covey("pipeline submit ci.yaml").exits(0).stderr, "is left out: lib");
}

#[test]
fn a_signal_cancels_the_run_that_is_waited_for_but_no_hangup_under_nohup() {
    let env = PipelineEnv::with_files(&[]);
    env.steps("\n  slow: {run: record began; await go}");
    let _worker = env.covey("worker run").spawn();

    for (round, (signal, code)) in (1..).zip([(Signal::SIGINT, 130), (Signal::SIGTERM, 143), (Signal::SIGHUP, 129)]) {
        let waiting = env.submit("--wait --json").spawn();
        env.wait_for("began", round);
        waiting.signal(signal);
        let run: Value = waiting.exits(code).data();
        assert_eq!([&run["state"], &run["stop_reason"]], ["stopped", &format!("stopped by {signal}")]);
    }

    let waiting = env.command("nohup").words("covey pipeline submit ci.yaml --wait").spawn();
    env.wait_for("began", 4);
    waiting.signal(Signal::SIGHUP);
    env.release("go");
    waiting.exits(0);
}

#[test]
fn a_hangup_gives_its_exit_code_though_the_result_cannot_be_printed() {
    let env = PipelineEnv::with_files(&[]);
    env.steps("\n  slow: {run: record began; await go}");
    let _worker = env.covey("worker run").spawn();
    let waiting =
        env.command("sh").arg("-c").arg("exec covey pipeline submit ci.yaml --wait --json > /dev/full").spawn();
    env.wait_for("began", 1);

    waiting.signal(Signal::SIGHUP);

    waiting.exits(129);
}

#[test]
fn a_run_whose_folder_has_moved_is_resumed_once_its_old_path_leads_there() {
    let env = PipelineEnv::with_files(&[]);
    env.steps("\n  late: {run: test -e ready}");
    let (id, moved) = (env.run("--json").exits(1).data::<Pipeline>().id, env.scratch("moved"));
    env.write("ready", "");
    std::fs::rename(env.repo(), &moved).unwrap();
    let resume = || env.covey("pipeline resume").arg(&id).dir(&moved);

    assert_contains(&resume().exits(3).stderr, &format!("ln -s NEW_PATH {}", env.repo().display()));

    std::os::unix::fs::symlink(&moved, env.repo()).unwrap();
    resume().exits(0);
}
