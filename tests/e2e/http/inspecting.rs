//! What `--server` does beyond printing: it waits, cancels, resumes and writes files here.

use nix::sys::signal::Signal;
use serde_json::Value;

use super::support::Site;
use crate::pipelines::support::PipelineEnv;
use crate::support::{assert_contains, assert_lacks, wait_until};

#[test]
fn a_time_is_in_the_clients_zone() {
    let site = Site::new();
    site.server.covey("job add --wait -- true").exits(0);
    let soon = site.client.sh("date -u -d '+2 hours' +%FT%R");
    let count = |zone| site.remote("job list").arg("--after").arg(&soon).env("TZ", zone).data::<Vec<Value>>().len();
    assert_eq!([count("UTC"), count("Asia/Tokyo")], [0, 1]);
}

#[test]
fn work_that_is_under_way_is_followed_and_cancelled() {
    let site = Site::new();
    site.server.covey("job add").script("echo begun; hang job").exits(0);
    let (job, logs) = (site.server.process("job"), site.remote("job logs 1 -f").spawn());
    wait_until("the log", || logs.printed() == "begun\n");
    site.remote("job cancel 1 9").refused(3, &["9"]);
    assert_eq!(site.remote("job cancel 1").exits(0).text(), "Cancelled 1 job.\n");
    assert!(!job.is_alive());
    logs.exits(0);

    let swarm = site.server.covey("swarm start --detach --runs 1 --json").script("echo thinking; hang agent");
    let id = swarm.data::<Value>()["id"].as_str().unwrap().to_owned();
    let (agent, watch) = (site.server.process("agent"), site.remote("swarm status --watch").arg(&id).spawn());
    assert_contains(&site.remote("swarm status").arg(&id).exits(0).text(), "thinking");
    wait_until("the watch", || watch.printed().contains("started"));
    assert_contains(&site.remote("swarm stop --cleanup").arg(&id).exits(0).text(), "Removed");
    assert!(!agent.is_alive());
    assert_contains(&watch.exits(0).text(), "stopped");
}

#[test]
fn a_server_that_runs_nothing_is_shown_as_that_and_a_wait_says_what_holds_it_up() {
    let site = Site::with(PipelineEnv::with_files(&[]), "--api-only");
    assert_contains(&site.remote("status").exits(0).text(), "only serving the API");
    site.server.covey("job add -- true").env("COVEY_DAEMON_AUTOSTART", "false").exits(0);
    assert_lacks(&site.remote("status").exits(0).text(), "not running");

    let waiting = site.remote("job wait 1").spawn();
    wait_until("the reason", || waiting.printed().contains("Job 1 has not started: no worker"));
    site.server.covey("worker run --until-idle").exits(0);
    waiting.exits(0);
}

#[test]
fn a_wait_is_for_the_jobs_that_are_open_and_outlasts_the_server() {
    let mut site = Site::new();
    site.server.covey("job add --wait -- false").exits(1);
    site.server.covey("job add").script("await go").exits(0);
    let (waiting, mut sent) = (site.remote("job wait --json").spawn(), 0);
    wait_until("several looks", || {
        sent += site.wire.sent();
        sent > 2000
    });
    site.crash();
    site.start("");
    site.server.release("go");
    let jobs: Vec<Value> = waiting.exits(0).data();
    assert_eq!((jobs.len(), &jobs[0]["id"], &jobs[0]["state"]), (1, &"2".into(), &"succeeded".into()));
}

#[test]
fn a_failed_pipeline_is_resumed_with_the_clients_variables() {
    let site = Site::new();
    site.client
        .steps("\n  once: {run: echo at-first}\n  flaky: {needs: [once], run: echo \"is-$MENDED\"; test \"$MENDED\"}");
    site.submit("--wait").exits(1);
    site.remote("pipeline resume --env SYNC").env("MENDED", "yes").exits(1);

    let resumed =
        site.remote("pipeline resume --env SYNC --env MENDED --junit junit.xml").env("MENDED", "yes").exits(0);

    assert_contains(&resumed.stderr, "is-yes");
    assert_lacks(&resumed.stderr, "at-first");
    assert_contains(&site.client.read("junit.xml"), r#"failures="0""#);
}

#[test]
fn a_resume_that_lacks_the_variables_of_its_submission_is_refused() {
    let site = Site::new();
    site.client.steps("\n  flaky: {run: test \"$TARGET\" != staging}");
    site.submit("--wait --env TARGET=staging").exits(1);

    site.remote("pipeline resume --env SYNC").refused(2, &["was given TARGET", "--env TARGET=VALUE"]);
    site.remote("pipeline resume --env SYNC --env TARGET=live").exits(0);
}

#[test]
fn a_resume_whose_answer_is_lost_is_not_sent_again() {
    let site = Site::new();
    site.client.steps("\n  flaky: {run: 'false'}");
    site.submit("--wait").exits(1);
    site.wire.lose(r#""command":"pipeline resume""#);

    site.remote("pipeline resume --env SYNC").refused(5, &["may have been done"]);

    let run: Value = site.remote("pipeline status --watch").data();
    assert_eq!(run["steps"][0]["attempts"], 2);
}

#[test]
fn a_swarm_is_resumed_on_the_server_and_stopped_by_a_signal() {
    let site = Site::new();
    let agent = "record began; await go; echo new > new.txt";
    let swarm = site.server.covey("swarm start --detach --runs 1 --json").script(agent);
    let id = swarm.data::<Value>()["id"].as_str().unwrap().to_owned();
    site.server.wait_for("began", 1);
    site.remote("swarm stop").arg(&id).exits(0);

    let resume = || site.remote("swarm resume --env SYNC").arg(&id).env("SYNC", site.server.scratch("sync"));
    let resumed = resume().spawn();
    site.server.wait_for("began", 2);
    resumed.signal(Signal::SIGINT);
    assert_contains(&resumed.exits(130).text(), "stopped by SIGINT");

    site.server.release("go");
    assert_eq!(resume().data::<Value>()["state"], "succeeded");
}
