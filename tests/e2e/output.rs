//! The rules that every command follows: JSON, pipes, pages, time filters and help.

use serde_json::{Value, json};

use crate::support::{TestEnv, assert_contains, assert_lacks};

const READERS: [&str; 6] = ["swarm list", "swarm status", "swarm logs", "swarm diff", "runs list", "runs events"];

fn with_runs(count: usize) -> TestEnv {
    let env = TestEnv::new();
    for _ in 0..count {
        env.swarm(&["echo working; echo a > a.txt"]).succeeds();
    }
    env
}

#[test]
fn json_is_one_object_with_the_same_fields_on_every_command() {
    let env = with_runs(1);

    for command in READERS.into_iter().chain(["swarm apply", "swarm resume", "gc"]) {
        let envelope = env.covey(command).json().exits(0).envelope();

        assert_eq!(envelope["ok"], true, "{command}");
        assert_contains(envelope["command"].as_str().unwrap(), command.rsplit(' ').next().unwrap());
        assert!(envelope["meta"].is_object() && !envelope["data"].is_null(), "{envelope:#}");
    }
}

#[test]
fn a_failed_runs_report_goes_to_stdout_with_null_for_what_is_unknown() {
    let env = TestEnv::new();

    let run: Value = env.swarm(&["true"]).exits(1).data();

    assert_eq!(run.get("cost_usd"), Some(&Value::Null));
    for field in ["commit", "summary", "tokens", "cost_usd", "fitness"] {
        assert_eq!(run["waves"][0]["attempts"][0].get(field), Some(&Value::Null), "{field}");
    }
}

#[test]
fn a_refusal_for_people_is_plain_text_on_stderr() {
    let env = TestEnv::new();

    let output = env.covey("swarm start absent.md -- true").exits(2);

    assert_eq!(output.text(), "");
    assert_contains(&output.stderr, "absent.md");
    assert_lacks(&output.stderr, "\"ok\"");
}

#[test]
fn a_pipe_gets_no_escapes_not_even_those_in_an_agents_summary() {
    let env = TestEnv::new();
    let agent = r#"touch a.txt
        printf %s '{"summary": "\u001b[2Jwiped"}' > "$COVEY_SWARM_METADATA_PATH""#;

    let start = env.covey("swarm start --runs 1").script(agent).exits(0);

    assert_contains(&start.stderr, "wave-01-run-01");
    for output in READERS.map(|command| env.covey(command).exits(0)).iter().chain([&start]) {
        let printed = output.text() + &output.stderr;
        assert!(!printed.contains(['\x1b', '\r']), "{output}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let env = with_runs(1);

    for command in READERS {
        for reader in [env.covey(command), env.covey(command).json()] {
            assert_eq!(reader.closed_stdout().exits(0).stderr, "", "{command}");
        }
    }
    env.swarm(&["touch a.txt"]).closed_stdout().exits(0);
    assert_eq!(env.status().state, "succeeded");
}

#[test]
fn reading_commands_see_an_absent_store_as_empty_and_create_nothing() {
    let env = TestEnv::new();

    for command in READERS {
        if command.ends_with("list") {
            let envelope = env.covey(command).json().exits(0).envelope();
            let page = json!({"limit": 50, "returned": 0, "has_more": false, "next_cursor": null});
            assert_eq!((&envelope["data"], &envelope["pagination"]), (&json!([]), &page));
        } else {
            env.covey(command).refused(3, &[]);
        }
    }
    env.covey("gc --dry-run").exits(0);

    assert!(!env.home().exists());
}

#[test]
fn help_never_acts() {
    let env = TestEnv::new();
    let writers = ["swarm start", "swarm apply", "swarm stop", "swarm resume", "gc", "demo"];

    for command in READERS.into_iter().chain(writers) {
        let help = env.covey(command).arg("--help").exits(0).text();
        assert_contains(&help, &format!("covey {command}"));
    }
    env.swarm(&["touch a.txt"]).arg("--help").exits(0);

    assert!(!env.home().exists());
    assert_eq!(env.starts().len(), 0);
}

#[test]
fn cursors_walk_every_list_once_in_order() {
    let env = with_runs(3);

    for list in ["swarm list", "runs list", "runs events"] {
        let whole: Vec<Value> = env.covey(list).words("--limit 500").data();
        assert!(whole.len() > 2, "{list} needs a second page");
        let mut cursor = String::new();
        let mut pages = whole.chunks(2).peekable();
        while let Some(rows) = pages.next() {
            let page = env.covey(list).words("--limit 2 --json").words(&cursor).exits(0).envelope();

            let (at, more) = (&page["pagination"], pages.peek().is_some());
            assert_eq!(page["data"], json!(rows), "{list}");
            assert_eq!(
                json!([at["limit"], at["returned"], at["has_more"], at["next_cursor"].is_string()]),
                json!([2, rows.len(), more, more]),
                "{list}"
            );
            cursor = format!("--cursor={}", at["next_cursor"].as_str().unwrap_or_default());
        }
    }
}

#[test]
fn a_bad_limit_or_time_or_a_cursor_from_another_list_is_refused() {
    let env = with_runs(2);
    let page = env.covey("swarm list --limit 1 --json").exits(0).envelope();
    let cursor = format!("--cursor={}", page["pagination"]["next_cursor"].as_str().unwrap());

    for list in ["runs list", "runs events"] {
        env.covey(list).arg(&cursor).refused(2, &["cursor"]);
    }
    for (flags, name) in [
        ("--cursor nonsense", "cursor"),
        ("--limit 0", "limit"),
        ("--limit 501", "limit"),
        ("--after whenever", "whenever"),
        ("--between 2020-01-01T00:00:00Z", "between"),
    ] {
        env.covey("swarm list").words(flags).refused(2, &[name]);
    }
}

#[test]
fn time_filters_select_runs() {
    let env = with_runs(1);
    let (past, future) = ("2001-01-01T00:00:00Z", "2201-01-01T00:00:00Z");

    for (filter, count) in [
        (format!("--after {past}"), 1),
        (format!("--after {future}"), 0),
        (format!("--before {past}"), 0),
        (format!("--before {future}"), 1),
        (format!("--between {past}..{future}"), 1),
        (format!("--between {past}..2002-01-01T00:00:00Z"), 0),
        ("--recency 6h".to_owned(), 1),
        ("--recency 1ms".to_owned(), 0),
    ] {
        for list in ["swarm list", "runs list"] {
            let rows: Vec<Value> = env.covey(list).words(&filter).data();
            assert_eq!(rows.len(), count, "{list} {filter}");
        }
    }
}

#[test]
fn after_includes_its_moment_and_before_excludes_it() {
    let env = with_runs(1);
    let events = |filter: &str| env.covey("runs events").words(filter).data::<Vec<Value>>();
    let all = events("");
    let last = all.last().unwrap();
    let at = last["at"].as_str().unwrap();

    let (before, after) = (events(&format!("--before {at}")), events(&format!("--after {at}")));

    assert_eq!(after.last(), Some(last));
    assert_eq!([before, after].concat(), all);
}
