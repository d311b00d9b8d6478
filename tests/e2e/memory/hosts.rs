//! Each host's format, usual folder and own variable.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::support::{User, buckets, column, lines};
use crate::support::files_under;

const AT: &str = "2026-03-01T10:00:00.000Z";
const KINDS: [&str; 5] = ["text", "thinking", "text", "tool_call", "tool_result"];

/// Where a host keeps its home, the variable that moves it, and what that variable is set to within the new place.
struct Habitat(&'static str, &'static str, &'static str, &'static str);

/// Every host's session `s` says the same: `make test` fails with 2, in one request of these tokens.
fn check(Habitat(host, usual, variable, within): Habitat, write: impl Fn(&User, &Path)) {
    for way in ["usual", "variable", "path"] {
        let user = User::new();
        let elsewhere = user.scratch("elsewhere");
        let home = if way == "usual" { user.scratch("user").join(usual) } else { elsewhere.join(within) };
        write(&user, &home);
        let snapshot =
            || files_under(&home).into_iter().map(|file| (fs::read(&file).unwrap(), file)).collect::<Vec<_>>();
        let before = snapshot();

        let imported: Value = match way {
            "usual" => user.covey("import"),
            "variable" => user.covey("import").env(variable, &elsewhere),
            _ => user.covey("import").arg(&elsewhere),
        }
        .data();

        assert_eq!((&imported["conversations"], &imported["skipped_lines"]), (&json!(1), &json!(0)), "{way}");
        assert_eq!(column(&user.ask("conversations list"), "host"), [host], "{way}");
        assert_eq!(column(&user.messages("s"), "kind"), KINDS);
        assert_eq!(user.texts("s")[..3], ["mend it", "ponder", "testing"]);
        let ran = &user.ask("conversations brief s")["commands"][0];
        assert_eq!((&ran["command"], &ran["exit_code"]), (&json!("make test"), &json!(2)));
        let usage = user.ask("usage --no-import");
        assert_eq!((buckets(&usage["total"]), column(&usage["groups"], "key")), ([100, 20, 0, 7], vec!["m"]));
        assert!(snapshot() == before, "the host's files are left as they were");
    }
}

#[test]
fn claude_code() {
    check(Habitat("claude", ".claude", "CLAUDE_CONFIG_DIR", ""), |user, home| {
        let session = user.session("s");
        let (mut partial, mut whole) =
            (session.reply("r", "m", [100, 20, 0, 1]), session.reply("r", "m", [100, 20, 0, 7]));
        partial["message"]["content"] = json!([{"type": "thinking", "thinking": "ponder"}]);
        whole["message"]["content"][0]["text"] = "testing".into();
        let (call, result) =
            (session.call("c", "Bash", json!({"command": "make test"})), session.result("c", "Exit code 2\nno", true));
        let noise = json!({"type": "queue-operation", "sessionId": "s", "content": "mend it"});
        user.write(
            home.join("projects/p/s.jsonl"),
            lines(&[noise, session.user("mend it"), partial, whole, call, result]),
        );
    });
}

#[test]
fn a_subagent_of_claude_code_is_a_conversation_with_a_parent() {
    let user = User::new();
    let session = user.session("s");
    user.keep(&session, &[session.reply("r1", "m", [1, 0, 0, 1]), session.reply("error", "<synthetic>", [0; 4])]);
    let mut reply = session.reply("r2", "m", [2, 0, 0, 2]);
    reply["agentId"] = "a".into();
    user.save(".claude/projects/p/s/subagents/agent-a.jsonl", lines(&[reply]));

    let usage = user.ask("usage");

    assert_eq!((buckets(&usage["total"]), column(&usage["groups"], "key")), ([3, 0, 0, 3], vec!["m"]));
    assert_eq!(user.ask("conversations show s/a")["parent"], user.ask("conversations show s")["id"]);
}

fn rollout(records: &[(&str, Value)]) -> String {
    lines(
        &records
            .iter()
            .map(|(kind, payload)| json!({"timestamp": AT, "type": kind, "payload": payload}))
            .collect::<Vec<_>>(),
    )
}

fn said(role: &str, text: &str) -> (&'static str, Value) {
    ("response_item", json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
}

fn running_total(input: u64, output: u64) -> (&'static str, Value) {
    (
        "event_msg",
        json!({"type": "token_count", "info": {"total_token_usage": {"input_tokens": input, "output_tokens": output}}}),
    )
}

#[test]
fn codex() {
    check(Habitat("codex", ".codex", "CODEX_HOME", ""), |user, home| {
        let usage =
            json!({"input_tokens": 120, "cached_input_tokens": 20, "output_tokens": 7, "reasoning_output_tokens": 3});
        let call = json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": r#"{"command":["bash","-lc","make test"]}"#});
        let text = rollout(&[
            ("session_meta", json!({"id": "s", "cwd": user.repo()})),
            said("developer", "built-in instructions"),
            said("user", "mend it"),
            ("response_item", json!({"type": "reasoning", "id": "r", "summary": [{"text": "ponder"}]})),
            said("assistant", "testing"),
            ("response_item", call),
            ("token_usage_record", json!({"response_id": "r", "model": "m", "usage": usage})),
            (
                "response_item",
                json!({"type": "function_call_output", "call_id": "c", "output": "Exit code: 2\nOutput:\nno"}),
            ),
            running_total(120, 7),
        ]);
        user.write(home.join("sessions/2026/03/01/rollout-s.jsonl"), &text);
        user.write(home.join("archived_sessions/rollout-s.jsonl.zst"), zstd::encode_all(text.as_bytes(), 0).unwrap());
    });
}

#[test]
fn an_older_codex_has_running_totals_which_its_forks_replay() {
    let user = User::new();
    let history =
        [("session_meta", json!({"id": "s"})), said("user", "yes"), running_total(10, 1), running_total(10, 1)];
    let path = user.save(".codex/sessions/1.jsonl", rollout(&history));
    user.import();
    super::support::append(&path, rollout(&[said("user", "yes"), running_total(30, 3)]));
    let fork = rollout(&[("session_meta", json!({"id": "t", "forked_from_id": "s"}))]) + &rollout(&history);
    user.save(
        ".codex/sessions/2.jsonl",
        (fork + &rollout(&[said("user", "no"), running_total(110, 11)])).replace("T10", "T11"),
    );

    assert_eq!(buckets(&user.ask("usage")["total"]), [130, 0, 0, 13]);
    assert_eq!([user.texts("s"), user.texts("t")].concat(), ["yes", "yes", "no"]);
}

#[test]
fn forks_of_codex_give_the_same_in_any_order_of_import() {
    let mut history = Vec::new();
    let files = [("s", None), ("t", Some("s")), ("u", Some("t"))].map(|(id, original)| {
        history.insert(0, ("session_meta", json!({"id": id, "forked_from_id": original})));
        history.push(said("user", id));
        history.push(running_total(10 * history.len() as u64, 1));
        (id, rollout(&history).replace("T10", &format!("T1{}", history.len())))
    });
    let imported = |order: [usize; 3]| {
        let user = User::new();
        for (id, text) in order.map(|place| &files[place]) {
            user.save(&format!(".codex/sessions/{id}.jsonl"), text);
            user.import();
        }
        ["s", "t", "u"].map(|id| {
            let shown = user.ask(&format!("conversations show {id}"));
            (
                user.texts(id),
                ["forked_from", "started_at", "message_count", "usage"].map(|field| shown.get(field).unwrap().clone()),
            )
        })
    };

    let in_order = imported([0, 1, 2]);

    assert_eq!(in_order.each_ref().map(|(texts, _)| texts.concat()), ["s", "t", "u"]);
    for order in [[2, 1, 0], [2, 0, 1], [1, 2, 0]] {
        assert_eq!(imported(order), in_order, "{order:?}");
    }
}

#[test]
fn a_fork_of_codex_that_goes_on_as_its_original_did_takes_nothing_from_it() {
    let user = User::new();
    let start = rollout(&[("session_meta", json!({"id": "s"})), said("user", "begin")]);
    let (fork, retry) =
        (("session_meta", json!({"id": "t", "forked_from_id": "s"})), rollout(&[said("user", "retry")]));
    user.save(".codex/sessions/1.jsonl", start.clone() + &retry.replace("T10", "T12"));
    user.import();

    user.save(".codex/sessions/2.jsonl", (rollout(&[fork]) + &start + &retry).replace("T10", "T11"));
    user.import();

    assert_eq!(user.texts("s"), ["begin", "retry"]);
}

fn gemini_chat() -> [Value; 4] {
    let mut reply = json!({
        "id": "2", "timestamp": AT, "type": "gemini", "model": "m", "content": "testing", "thoughts": [{"subject": "ponder"}],
        "tokens": {"input": 120, "cached": 20, "output": 4, "thoughts": 3},
    });
    let early = reply.clone();
    reply["toolCalls"] = json!([{
        "id": "c", "name": "run_shell_command", "args": {"command": "make test"}, "status": "success",
        "result": [{"functionResponse": {"response": {"output": "Output: no\nExit Code: 2"}}}],
    }]);
    let request = json!({"id": "1", "timestamp": AT, "type": "user", "content": [{"text": "mend it"}]});
    [json!({"sessionId": "s", "projectHash": "h"}), request, early, reply]
}

#[test]
fn gemini_cli_in_lines_and_as_one_document() {
    let [mut document, request, _, reply] = gemini_chat();
    document["messages"] = json!([request, reply]);
    for (name, text) in [("session-1.jsonl", lines(&gemini_chat())), ("session-1.json", format!("{document:#}"))] {
        check(Habitat("gemini", ".gemini", "GEMINI_CLI_HOME", ".gemini"), |user, home| {
            user.write(home.join("tmp/p/.project_root"), user.repo().to_str().unwrap());
            user.write(home.join("tmp/p/chats").join(name), &text);
        });
    }
}

#[test]
fn copilot_cli_with_a_record_for_each_request_or_with_running_totals() {
    let usage = json!({"model": "m", "apiCallId": "r", "inputTokens": 120, "cacheReadTokens": 20, "outputTokens": 7});
    let shutdown = ("session.shutdown", json!({"modelMetrics": {"m": {"usage": usage}}}));
    for first in [("session.usage_record", json!({"usage": usage})), shutdown.clone()] {
        check(Habitat("copilot", ".copilot", "COPILOT_HOME", ""), |user, home| {
            let call = json!({"toolCallId": "c", "name": "bash", "arguments": {"command": "make test"}});
            let events = [
                ("session.start", json!({"sessionId": "s", "context": {"cwd": user.repo()}})),
                ("user.message", json!({"content": "mend it"})),
                ("assistant.message", json!({"reasoningText": "ponder", "content": "testing", "toolRequests": [call]})),
                (
                    "tool.execution_complete",
                    json!({"toolCallId": "c", "shellExecution": {"exitCode": 2}, "result": {"content": "no"}}),
                ),
                first.clone(),
                shutdown.clone(),
            ];
            let events = (0..)
                .zip(events)
                .map(|(n, (kind, data))| json!({"id": format!("e{n}"), "timestamp": AT, "type": kind, "data": data}));
            user.write(home.join("session-state/s/events.jsonl"), lines(&events.collect::<Vec<_>>()));
        });
    }
}

fn database(path: &Path, schema: &str) -> Connection {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let store = Connection::open(path).unwrap();
    store.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {schema}")).unwrap();
    store
}

fn opencode_store(user: &User, home: &Path) -> Connection {
    let schema = "CREATE TABLE session (id, parent_id, directory, title, time_created, time_updated);
        CREATE TABLE message (id, session_id, time_created, time_updated, data);
        CREATE TABLE part (id, message_id, session_id, time_updated, data);";
    let store = database(&home.join("opencode.db"), schema);
    let tokens = json!({"input": 100, "output": 4, "reasoning": 3, "cache": {"read": 20, "write": 0}});
    let state =
        json!({"status": "completed", "input": {"command": "make test"}, "output": "no", "metadata": {"exit": 2}});
    let messages = [
        json!({"role": "user"}),
        json!({"role": "assistant", "modelID": "m", "cost": 0.5, "tokens": tokens, "time": {"completed": 9}}),
    ];
    let parts = [
        (0, json!({"type": "text", "text": "mend it"})),
        (1, json!({"type": "reasoning", "text": "ponder"})),
        (1, json!({"type": "text", "text": "testing"})),
        (1, json!({"type": "tool", "tool": "bash", "callID": "c", "state": state})),
    ];
    // `t` is a fork: the same messages under new ids.
    for session in ["s", "t"] {
        store
            .execute(
                "INSERT INTO session VALUES (?1, NULL, ?2, 'A title', 1, 1)",
                params![session, user.repo().to_str()],
            )
            .unwrap();
        for (n, data) in (0..).zip(&messages) {
            store
                .execute("INSERT INTO message VALUES (?1 || ?2, ?1, ?2, 1, ?3)", params![session, n, data.to_string()])
                .unwrap();
        }
        for (n, (message, data)) in (0..).zip(&parts) {
            store
                .execute(
                    "INSERT INTO part VALUES (?2, ?1 || ?3, ?1, 1, ?4)",
                    params![session, n, message, data.to_string()],
                )
                .unwrap();
        }
    }
    store
}

#[test]
fn opencode() {
    check(Habitat("opencode", ".local/share/opencode", "XDG_DATA_HOME", "opencode"), |user, home| {
        drop(opencode_store(user, home))
    });
}

#[test]
fn opencode_is_read_while_it_runs() {
    let user = User::new();
    let store = opencode_store(&user, &user.scratch("data"));
    let import = || user.covey("import").env("OPENCODE_DB", user.scratch("data/opencode.db")).data::<Value>();
    assert_eq!(import()["messages_added"], 5);

    store.execute(r#"INSERT INTO part VALUES (9, 's1', 's', 2, '{"type":"text","text":"later"}')"#, []).unwrap();

    assert_eq!(import()["messages_added"], 1);
    let shown = user.ask("conversations show s");
    assert_eq!(
        [&shown["title"], &shown["usage"]["basis"], &shown["usage"]["cost_usd"]],
        [&json!("A title"), &json!("reported"), &json!(0.5)]
    );
}

fn pi_entries(user: &User) -> Vec<Value> {
    let blocks = json!([
        {"type": "thinking", "thinking": "ponder"}, {"type": "text", "text": "testing"},
        {"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": "make test"}},
    ]);
    let messages = [
        json!({"role": "user", "content": "mend it"}),
        json!({"role": "assistant", "model": "m", "content": blocks, "usage": {"input": 100, "cacheRead": 20, "output": 7}}),
        json!({"role": "toolResult", "toolCallId": "c", "isError": true, "content": [{"type": "text", "text": "no\n\nCommand exited with code 2"}]}),
    ];
    let entries = (0..)
        .zip(messages)
        .map(|(n, message)| json!({"type": "message", "id": format!("e{n}"), "timestamp": AT, "message": message}));
    [json!({"type": "session", "version": 3, "id": "s", "timestamp": AT, "cwd": user.repo()})]
        .into_iter()
        .chain(entries)
        .collect()
}

#[test]
fn pi() {
    check(Habitat("pi", ".pi/agent", "PI_CODING_AGENT_DIR", ""), |user, home| {
        user.write(home.join("sessions/--p--/2026_s.jsonl"), lines(&pi_entries(user)));
    });
}

#[test]
fn openclaw_in_its_database() {
    check(Habitat("openclaw", ".openclaw", "OPENCLAW_STATE_DIR", ""), |user, home| {
        let schema = "CREATE TABLE transcript_events (session_id, seq, event_json, created_at, event_zstd)";
        let store = database(&home.join("agents/main/agent/openclaw-agent.sqlite"), schema);
        for (seq, entry) in (0..).zip(pi_entries(user)) {
            let packed = (seq == 2).then(|| zstd::encode_all(entry.to_string().as_bytes(), 0).unwrap());
            let plain = packed.is_none().then(|| entry.to_string());
            store
                .execute("INSERT INTO transcript_events VALUES ('s', ?1, ?2, 1, ?3)", params![seq, plain, packed])
                .unwrap();
        }
    });
}

#[test]
fn openclaw_in_files_beside_a_database_of_other_things() {
    check(Habitat("openclaw", ".openclaw", "OPENCLAW_HOME", ".openclaw"), |user, home| {
        database(&home.join("agents/main/agent/openclaw-agent.sqlite"), "CREATE TABLE auth (key)");
        user.write(home.join("agents/main/sessions/s.jsonl.reset.2026-03-01T11-00-00Z"), lines(&pi_entries(user)));
    });
}

#[test]
fn host_narrows_an_import() {
    let user = User::new();
    user.save(".pi/agent/sessions/p/s.jsonl", lines(&pi_entries(&user)));
    assert_eq!(user.ask("import --host claude")["messages_added"], 0);
    assert_eq!(user.ask("import --host pi")["messages_added"], 5);
}
