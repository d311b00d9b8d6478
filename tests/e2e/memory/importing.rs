//! Importing again, and files in every state.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use covey_pipelines::units::Timestamp;
use serde_json::{Value, json};

use super::support::{User, append, buckets, column, lines};
use crate::support::{assert_contains, files_under, wait_until};

#[test]
fn a_file_that_grew_was_rewritten_shortened_or_moved_adds_no_copies_and_loses_nothing() {
    let user = User::new();
    let session = user.session("s");
    let [first, second, third, fourth] = ["yes", "yes", "three", "four"].map(|text| session.user(text));
    let path = user.keep(&session, &[first.clone(), second.clone()]);
    assert_eq!((user.import(), user.ask("import")["files_read"].clone()), (2, json!(0)));

    append(&path, lines(std::slice::from_ref(&third)));
    assert_eq!(user.import(), 1);
    user.keep(&session, std::slice::from_ref(&second));
    assert_eq!(user.import(), 0);
    user.keep(&session, &[fourth, third, first]);
    assert_eq!(user.import(), 1);
    fs::rename(&path, path.with_file_name("moved.jsonl")).unwrap();
    assert_eq!(user.import(), 0);

    assert_eq!(user.texts("s"), ["yes", "yes", "three", "four"]);
}

#[test]
fn a_grown_file_is_read_only_from_its_checkpoint() {
    let user = User::new();
    let session = user.session("s");
    let path = user.keep(&session, &[session.user("one")]);
    append(&path, "{damaged\n[1]\n{\"type\":\"new-kind-of-record\"}\n");
    assert_eq!(user.ask("import")["skipped_lines"], 2);

    append(&path, lines(&[session.user("two")]));
    let again = user.ask("import");

    assert_eq!((&again["messages_added"], &again["skipped_lines"]), (&json!(1), &json!(0)));
}

#[test]
fn a_fork_keeps_only_what_is_its_own_and_is_billed_only_for_that() {
    let user = User::new();
    let (original, fork) = (user.session("original"), user.session("then-a-fork"));
    let mut history = vec![original.user("begin"), original.reply("r1", "m", [1, 2, 3, 4])];
    user.keep(&original, &history);
    history.iter_mut().for_each(|record| record["sessionId"] = fork.name.as_str().into());
    history.extend([fork.user("diverge"), fork.reply("r2", "m", [10, 20, 30, 40])]);
    user.keep(&fork, &history);

    assert_eq!(user.import(), 4);

    assert_eq!(user.texts("then-a-fork"), ["diverge", "reply r2"]);
    assert_eq!(
        user.ask("conversations show then-a-fork")["forked_from"],
        user.ask("conversations show original")["id"]
    );
    assert_eq!(buckets(&user.ask("usage")["total"]), [11, 22, 33, 44]);
}

#[test]
fn an_original_that_is_imported_after_its_fork_takes_back_their_history() {
    let user = User::new();
    let (original, mut fork) = (user.session("original"), user.session("fork"));
    fork.cwd = user.scratch("tmp");
    let path = user.keep(&original, &[]);
    let modified = || Timestamp::from(path.metadata().unwrap().modified().unwrap());
    let replied = Timestamp(modified().0 + 1);
    let mut history = vec![original.user("begin"), original.reply("r1", "m", [1, 2, 3, 4])];
    history[1]["timestamp"] = json!(replied);
    wait_until("the file system's clock has moved on", || {
        append(&path, "\n");
        modified() > replied
    });
    append(&path, lines(&history) + &lines(&[original.user("go on")]));
    for record in &mut history {
        (record["sessionId"], record["cwd"]) = (json!(fork.name), json!(fork.cwd));
    }
    history.extend([fork.user("diverge"), fork.reply("r2", "m", [10, 20, 30, 40])]);
    user.ask(&format!("import {}", user.keep(&fork, &history).display()));

    assert_eq!(user.import(), 1);

    assert_eq!(user.texts("original"), ["begin", "reply r1", "go on"]);
    assert_eq!(user.texts("fork"), ["diverge", "reply r2"]);
    let [original, fork] = ["original", "fork"].map(|name| user.ask(&format!("conversations show {name}")));
    assert_eq!([&original["forked_from"], &fork["forked_from"]], [&json!(null), &original["id"]]);
    assert_eq!([&fork["title"], &fork["message_count"]], [&json!("diverge"), &json!(2)]);
    assert_eq!([&original, &fork].map(|it| buckets(&it["usage"])), [[1, 2, 3, 4], [10, 20, 30, 40]]);
    assert_eq!(buckets(&user.ask("usage")["total"]), [11, 22, 33, 44]);
    assert_eq!(user.find("search", "begin").len(), 1);
}

#[test]
fn repeats_without_ids_are_kept_and_not_copied() {
    let user = User::new();
    let record = json!({"type": "user", "sessionId": "s", "message": {"content": "yes"}});
    user.keep(&user.session("s"), &[record.clone(), record.clone()]);
    assert_eq!(user.import(), 2);
    user.save(".claude/projects/q/copy.jsonl", lines(&[record.clone(), record.clone(), record]));
    assert_eq!(user.import(), 1);
}

#[test]
fn a_half_written_last_line_waits_and_a_whole_one_needs_no_newline() {
    let user = User::new();
    let session = user.session("s");
    let (path, line) = (user.keep(&session, &[session.user("one")]), session.user("two").to_string());
    append(&path, &line[..40]);
    let early = user.ask("import");
    assert_eq!((&early["messages_added"], &early["skipped_lines"]), (&json!(1), &json!(0)));

    append(&path, &line[40..]);
    assert_eq!(user.import(), 1);
    append(&path, format!("\n{}\n", session.user("three")));
    assert_eq!(user.import(), 1);
    assert_eq!(user.texts("s"), ["one", "two", "three"]);
}

#[test]
fn crlf_a_byte_order_mark_and_blank_lines_change_nothing() {
    let user = User::new();
    let session = user.session("s");
    let plain = lines(&[session.user("one\ntwo"), session.reply("r", "m", [1, 2, 3, 4])]);
    let saved = user.save("saved.jsonl", format!("\u{feff}{}", plain.replace('\n', "\r\n\r\n  \r\n")));

    let imported: Value = user.covey("import").arg(saved).data();

    assert_eq!((&imported["messages_added"], &imported["skipped_lines"]), (&json!(2), &json!(0)));
    assert_eq!(user.texts("s"), ["one\ntwo", "reply r"]);
    user.save(".claude/projects/p/s.jsonl", plain);
    assert_eq!(user.import(), 0);
}

#[test]
fn half_a_surrogate_pair_a_nul_and_bytes_that_are_not_utf8_lose_no_message() {
    let user = User::new();
    let session = user.session("s");
    let path = user.keep(&session, &[]);
    for odd in [br"\ud83d".as_slice(), br"\u0000", b"\0", b"\xff"] {
        let line = lines(&[session.user("before ODD after")]);
        let (start, end) = line.split_once("ODD").unwrap();
        append(&path, [start.as_bytes(), odd, end.as_bytes()].concat());
    }

    assert_eq!(user.import(), 4);

    assert_eq!(user.texts("s"), ['\u{fffd}', '\0', '\0', '\u{fffd}'].map(|odd| format!("before {odd} after")));
    assert_eq!(user.find("search", "after").len(), 4);
}

#[test]
fn a_tool_result_of_50_mb_is_kept_to_its_last_word() {
    let user = User::new();
    let session = user.session("s");
    let (result, after) = (lines(&[session.result("c", "HUGE needle", false)]), lines(&[session.user("after")]));
    user.save(".claude/projects/p/s.jsonl", result.replace("HUGE", &"x".repeat(50_000_000)) + &after);

    assert_eq!(user.import(), 2);

    let found = user.covey("memory grep needle --json").exits(0);
    assert!(found.stdout.len() < 2000, "results are bounded");
    assert_contains(&found.text(), "xxx needle");
}

#[test]
fn a_file_that_cannot_be_read_is_named_while_the_rest_go_on() {
    let user = User::new();
    let session = user.session("s");
    user.keep(&session, &[session.user("fine")]);
    let broken = user.save(".codex/sessions/rollout.jsonl.zst", "not zstd");

    let output = user.covey("import --json").exits(1);

    let imported: Value = output.data();
    assert_eq!(imported["messages_added"], 1);
    assert_eq!(column(&imported["failed"], "path"), [broken.to_str().unwrap()]);
    assert_contains(&output.stderr, "rollout.jsonl.zst");
    assert_contains(&user.covey("usage").exits(1).stderr, "rollout.jsonl.zst");
}

#[test]
fn a_pipe_or_a_device_is_named_as_the_cause() {
    let refusal = User::new().covey("import /dev/null").exits(1);
    assert_contains(&(refusal.text() + &refusal.stderr), "save it as a file");
}

#[test]
fn a_wrong_path_or_host_is_explained() {
    let user = User::new();
    user.covey("import nowhere").refused(2, &["nowhere"]);
    user.covey("import --host vim").refused(2, &["codex"]);
    assert_contains(&user.covey("import notes.txt").exits(1).stderr, "--host");
}

#[test]
fn reading_and_dry_runs_create_nothing_and_an_import_keeps_its_files_private() {
    let user = User::new();
    for words in [
        "import",
        "usage",
        "usage rows",
        "conversations list",
        "memory search a",
        "memory grep a",
        "project list",
        "project show",
        "memory sensitive list",
        "memory sensitive purge",
    ] {
        user.covey(words).exits(0);
    }
    let session = user.session("s");
    let record = session.user("one");
    user.keep(&session, &[record.clone(), record]);
    assert_eq!(user.ask("import --dry-run")["messages_added"], 1);
    assert!(!user.home().exists());

    assert_eq!(user.import(), 1);

    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&user.home()), 0o700);
    assert!(files_under(&user.home()).iter().all(|file| mode(file) == 0o600));
    assert_eq!(user.ask("import --dry-run")["messages_added"], 0);
}

#[test]
fn a_terminal_gets_a_bar_by_bytes() {
    let user = User::new();
    let session = user.session("s");
    let path = user.keep(&session, &[session.user("one")]);

    let drawn = user.covey("import").on_a_terminal(|_| ());

    assert_contains(&drawn, &format!("of {} B", path.metadata().unwrap().len()));
    assert_contains(&drawn, "Imported 1 message of 1 conversation.");
}

#[test]
fn import_is_a_built_in_job_that_a_schedule_can_repeat() {
    let user = User::new();
    let session = user.session("s");
    user.keep(&session, &[session.user("one")]);

    for words in
        ["job add --kind import", "schedule add hourly --cron @hourly --kind import", "worker run --until-idle"]
    {
        user.covey(words).env("COVEY_DAEMON_AUTOSTART", "false").exits(0);
    }

    assert_eq!(user.texts("s"), ["one"]);
    assert_contains(&user.covey("schedule list").exits(0).text(), "covey import");
}

#[test]
fn an_older_store_is_read_as_it_is_until_something_is_written() {
    let user = User::having_said(&["one"]);
    let store = user.home().join("memory.db");
    let undo = "DROP TABLE links; DROP TABLE summarising; PRAGMA user_version = 1";
    rusqlite::Connection::open(&store).unwrap().execute_batch(undo).unwrap();
    let before = fs::read(&store).unwrap();

    assert_eq!((user.find("search", "one"), &user.ask("project show")["messages"]), (vec!["one".into()], &json!(1)));

    assert!(fs::read(&store).unwrap() == before);
    user.ask("memory store two");
    assert_eq!(user.find("search", "one"), ["one"]);
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let user = User::having_said(&["one"]);
    let store = user.home().join("memory.db");
    rusqlite::Connection::open(&store).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&store).unwrap();

    for words in ["import", "memory search one", "memory sensitive add x"] {
        user.covey(words).refused(5, &["newer covey"]);
    }

    assert!(fs::read(&store).unwrap() == before);
}

#[test]
fn secrets_as_people_type_them_are_removed_and_code_about_secrets_is_not() {
    let secrets = [
        r#"DB_PASSWORD="zq9 horse zq9""#,
        r#"{"password": "zq9 horse zq9"}"#,
        "DB_PASSWORD=Xk2(zq9;fjzq9",
        "DB_PASS=pw15zq9secret",
        "api_key=9f8e7d6czq9b4a39",
        "client_secret: abcdefghzq9",
        "X-API-Key: 9f8e7d6czq9b4a39",
        "mysql --password=zq9pw",
        "User Id=sa;Password=zq9pw;",
        r#"curl -d "{\"password\": \"abczq9defg\"}""#,
        "https://example.com/?access_token=pw22zq9def123456&page=2",
        "//example.com/:_authToken=pw23zq9def-1234-5678",
        "curl -s -u admin:zq9pw https://example.com",
    ];
    let code =
        ["password: String,", "api_key=api_key,", "secret = sha256(key)", "docker run -u 1000:1000", "auth_token: u32"];

    let texts = User::having_said(&[&secrets[..], &code].concat()).texts("s");

    assert_eq!(texts.iter().filter(|text| text.contains("zq9")).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(texts[secrets.len()..], code);
}

#[test]
fn coloured_output_slash_commands_and_attached_files_are_found_by_their_words() {
    let user = User::new();
    let session = user.session("s");
    let mut attached = session.record("attachment", Value::Null);
    attached["attachment"] = json!({"type": "file", "content": {"type": "text", "file": {"content": "zebra stripes"}}});
    let command =
        "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>12</command-args>";
    user.keep(
        &session,
        &[session.user(command), session.result("c", "\x1b[31merror\x1b[0m: \x1b[1mmismatched types", true), attached],
    );

    user.import();

    assert_eq!(user.texts("s"), ["/fix 12", "error: mismatched types", "zebra stripes"]);
    assert_eq!(user.find("search", "mismatched").len(), 1);
}

#[test]
fn a_folder_keeps_its_conversations_when_it_becomes_a_repository() {
    let user = User::new();
    user.sh("rm -rf .git");
    let session = user.session("s");
    user.keep(&session, &[session.user("needle")]);
    user.import();

    user.sh("git init -q");

    assert_eq!(user.find("search", "needle"), ["needle"]);
}

#[test]
fn a_damaged_line_names_its_file_and_utf16_is_named_as_the_cause() {
    let user = User::new();
    let session = user.session("s");
    append(&user.keep(&session, &[session.user("fine")]), "garbage\n");
    let wide = format!("\u{feff}{}", lines(&[session.user("wide")]));
    user.save(".claude/projects/p/wide.jsonl", wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    let output = user.covey("import").exits(1);

    assert_contains(&output.text(), "p/s.jsonl");
    assert_contains(&output.stderr, "UTF-16");
}

#[test]
fn a_note_is_stored_and_forgotten_while_an_import_is_under_way() {
    let user = User::new();
    let session = user.session("s");
    user.keep(&session, &[session.user("hello")]);
    let import = user.covey("import").env("FAILPOINTS", "crash=1*off->pause").spawn();
    wait_until("its first commit", || user.ask("memory grep hello --all")["episodic"] != json!([]));

    assert_eq!(user.ask("memory store note")["id"], "p1");
    user.ask("memory forget p1");

    import.crash();
}
