//! `job list`, `show` and `logs`, `queue list`, and jobs as runs.

use serde_json::{Value, json};

use super::support::{JobEnv, UNKNOWN_ID};
use crate::support::assert_contains;

const LISTS: [&str; 4] = ["job list", "queue list", "worker list", "schedule list"];

#[test]
fn the_list_is_newest_first_and_filters_by_state_queue_and_time() {
    let env = JobEnv::new();
    let ids = [("", "true"), ("", "false"), ("--queue other", "false"), ("--queue other --in 1h", "true")]
        .map(|(flags, script)| env.add(flags, script));
    env.work();

    let filters: [(&str, &[usize]); 7] = [
        ("", &[3, 2, 1, 0]),
        ("--state failed", &[2, 1]),
        ("--state queued", &[3]),
        ("--queue other", &[3, 2]),
        ("--queue default --state failed", &[1]),
        ("--recency 6h", &[3, 2, 1, 0]),
        ("--before 2001-01-01T00:00:00Z", &[]),
    ];
    for (filter, rows) in filters {
        assert_eq!(env.ids(filter), rows.iter().map(|&row| &*ids[row]).collect::<Vec<_>>(), "{filter}");
    }
    env.covey("job list --state asleep").refused(2, &["asleep"]);
}

#[test]
fn a_cursor_goes_on_where_the_page_ended_whatever_was_added_since() {
    let env = JobEnv::new();
    let mut ids = env.batch("", "true\n".repeat(60)).ids();
    ids.reverse();
    assert_eq!(env.ids(""), ids[..50]);
    let page = env.covey("job list --limit 45 --json").exits(0).envelope();
    let cursor = format!("--cursor={}", page["pagination"]["next_cursor"].as_str().unwrap());

    env.add("", "true");

    assert_eq!(env.ids(&cursor), ids[45..]);
    let last = env.covey("job list --json").arg(&cursor).exits(0).envelope();
    assert_eq!(last["pagination"], json!({"limit": 50, "returned": 15, "has_more": false, "next_cursor": null}));
    env.covey("runs list").arg(&cursor).refused(2, &["cursor"]);
}

#[test]
fn an_id_is_matched_exactly_and_an_unknown_one_is_not_found() {
    let env = JobEnv::new();
    let ids = env.batch("", "true\n".repeat(12)).ids();

    assert_eq!(env.job(&ids[0]).id, ids[0]);
    for command in ["job show", "job logs", "job wait", "job cancel", "job retry"] {
        env.covey(command).arg(UNKNOWN_ID).refused(3, &[UNKNOWN_ID]);
    }
}

#[test]
fn people_see_the_state_the_label_and_the_queue() {
    let env = JobEnv::new();
    let id = env.add("--queue builds --label nightly", "false");
    env.work();

    for command in ["job list".to_owned(), format!("job show {id}")] {
        let text = env.covey(&command).exits(0).text();
        for part in [&id, "failed", "nightly", "builds"] {
            assert_contains(&text, part);
        }
    }
    assert_contains(&env.covey("queue list").exits(0).text(), "builds");
}

#[test]
fn logs_n_gives_the_last_lines_and_a_job_that_has_not_started_has_none() {
    let env = JobEnv::new();
    let id = env.add("", "seq 3; printf unfinished");
    assert_eq!(env.log(&id), "");

    env.work();

    assert_eq!(env.covey("job logs -n 2").arg(&id).exits(0).text(), "3\nunfinished");
}

#[test]
fn a_queue_counts_its_own_jobs_in_every_state() {
    let env = JobEnv::new();
    let ids = env.batch("", "true\ntrue\ntrue\nfalse\ntrue\n").ids();
    env.covey("job cancel").arg(&ids[4]).exits(0);
    env.add(&format!("--needs {}", ids[3]), "true");
    env.batch("--in 1h", "true\ntrue\n").exits(0);
    env.add("--queue other", "true");
    env.work();
    let _worker = env.worker("");
    env.hold("");

    let expected = json!({"queued": 2, "running": 1, "succeeded": 3, "failed": 1,
        "timed_out": 0, "cancelled": 1, "interrupted": 0, "skipped": 1});
    assert_eq!(json!(env.queue("default").counts), expected);
    assert_eq!(env.queue("other").counts["succeeded"], 1);
}

#[test]
fn a_job_is_a_run_with_a_ledger() {
    let env = JobEnv::with_repository();
    let swarm = env.swarm(&["touch a.txt"]).succeeds();
    let id = env.add("", "false");
    let events = || env.covey("runs events").arg(&id).data::<Vec<Value>>();
    let while_queued = events();

    env.work();

    let runs: Vec<Value> = env.covey("runs list").data();
    let rows: Vec<_> = runs.iter().map(|run| json!([run["id"], run["kind"], run["state"]])).collect();
    assert_eq!(rows, [json!([id, "job", "failed"]), json!([swarm.id, "swarm", "succeeded"])]);
    assert!(events().len() > while_queued.len() && events().starts_with(&while_queued), "{:#?}", events());
    assert_eq!((env.status().id, env.ids("")), (swarm.id, vec![id.clone()]));
}

#[test]
fn reading_commands_see_an_absent_store_as_empty_and_create_nothing() {
    let env = JobEnv::new();

    for list in LISTS {
        let rows: Vec<Value> = env.covey(list).autostart().data();
        assert!(rows.iter().all(|row| row["name"] == "default"), "{list}: {rows:#?}");
    }
    for command in ["job show 1", "job logs 1", "schedule next nightly"] {
        env.covey(command).autostart().refused(3, &[]);
    }

    assert!(!env.daemon().running && !env.home().exists());
}

#[test]
fn help_never_acts() {
    let env = JobEnv::new();

    for command in ["job add", "job retry", "queue pause", "schedule add", "worker run", "daemon run", "daemon start"] {
        assert_contains(&env.covey(command).arg("--help").exits(0).text(), &format!("covey {command}"));
    }

    assert!(!env.home().exists());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let env = JobEnv::new();
    env.adding("", "echo hello").closed_stdout().exits(0);
    env.work();
    let logs = format!("job logs {}", env.ids("")[0]);

    for command in ["job list", "queue list", &logs] {
        assert_eq!(env.covey(command).closed_stdout().exits(0).stderr, "", "{command}");
    }
}
