//! Models and agents as summarisers, well-behaved or not.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::graph::chat;
use super::support::{PRICES, User, buckets, column, lines};
use crate::agents::mock::{self, Mock, Reply, refuse, say};
use crate::support::{assert_contains, assert_lacks, wait_until};

fn with_model(count: usize, model: &Mock, settings: &str) -> User {
    let endpoint = format!("[endpoints.mock]\nurl = '{}'\nretries = 0\n", model.url);
    User::chatting(count, &format!("summariser = 'api:mock/m'\n{settings}\n{endpoint}"))
}

/// The instructions and the text of each request.
fn asked(model: &Mock) -> Vec<[String; 2]> {
    let texts = |it: &mock::Request| [0, 1].map(|n| it.body["messages"][n]["content"].as_str().unwrap().to_owned());
    model.requests().iter().map(texts).collect()
}

#[test]
fn a_model_writes_the_summaries_and_secrets_neither_reach_it_nor_stay_in_its_answers() {
    let model =
        Mock::playing([say("<think>Fix: musing</think>\nDecision: keep DB_PASSWORD=correcthorse out of the logs")]);
    let user = with_model(20, &model, "sensitive = 'request 3 '");
    user.ask("memory sensitive add request.5");
    user.ask("memory compact --dry-run");
    assert!(model.requests().is_empty());

    let done = user.ask("memory compact");

    assert_eq!(
        (column(&user.summaries(), "summariser"), &done["promoted"]["added"]),
        (vec!["api:mock/m"; 5], &json!(1))
    );
    assert_lacks(&user.summaries().to_string(), "correcthorse");
    assert_lacks(&user.summaries().to_string(), "musing");
    assert_contains(&asked(&model).concat().concat(), "request 4");
    assert_lacks(&asked(&model).concat().concat(), "request 5");
    user.assert_covered("s");
    user.ask("memory compact --redo --summariser builtin");
    assert_eq!(column(&user.summaries(), "summariser"), ["builtin"; 5]);
    user.assert_covered("s");
}

#[test]
fn a_model_that_is_neither_registered_nor_served_is_refused_before_anything_is_sent_or_discarded() {
    let model = Mock::new(|request, _| match request.path.ends_with("/models") {
        true => Reply::Raw("200 OK", json!({"data": [{"id": "m"}, {"id": "new"}]}).to_string()),
        false => say("Said: fine"),
    });
    let user = User::chatting(8, &format!("[endpoints.mock]\nurl = '{}'\nmodels = ['m']\n", model.url));
    user.ask("memory compact");

    user.covey("memory compact --redo --summariser api:mock/typo").refused(2, &["no such model", "covey model add"]);

    assert_eq!((model.requests().len(), column(&user.summaries(), "summariser")), (1, vec!["builtin"]));
    user.ask("memory compact --redo --summariser api:mock/new");
    assert_eq!(column(&user.summaries(), "summariser"), ["api:mock/new"]);
}

#[test]
fn every_answer_of_a_model_is_in_the_usage_of_its_project() {
    let model = Mock::playing([say(&"word ".repeat(200)), say("Said: fine")]);
    let user = User::chatting(8, &format!("{PRICES}[endpoints.mock]\nurl = '{}'\nlocal = false\n", model.url));
    let mut other = user.session("other");
    other.cwd = user.scratch("tmp");
    user.keep(&other, &chat(&other, 8));
    user.import();

    user.ask("memory compact --all --max-concurrency 1 --summariser api:mock/priced");

    let usage = user.ask("usage --by host");
    assert_eq!((column(&usage["groups"], "key"), buckets(&usage["total"])), (vec!["summariser"], [1800, 1200, 0, 300]));
    assert_eq!((&usage["total"]["cost_usd"], &usage["total"]["basis"]), (&json!(0.009), &json!("estimated")));
    let costs = ["project show", "project show tmp"].map(|words| user.ask(words)["usage"]["cost_usd"].as_f64());
    assert!(matches!(costs, [Some(0.006), Some(0.003)] | [Some(0.003), Some(0.006)]), "{costs:?}");
    assert_eq!(user.ask("usage explain s")["cost_usd"].as_f64(), costs[0]);
}

#[test]
fn an_agent_costs_what_its_receipt_says_and_without_one_is_unknown() {
    let user = User::with_summariser(8, "echo Said: fine", "");
    let usage = json!({"claude-haiku-4-5": {"inputTokens": 70, "outputTokens": 5}});
    let result = json!({"type": "result", "result": "Said: paid", "total_cost_usd": 0.25, "modelUsage": usage});
    user.install("claude", &format!("echo '{result}'"));

    user.ask("memory compact");
    user.covey("memory compact --redo --summariser claude").env("PATH", user.search_path_without_agents()).exits(0);

    let rows = user.ask("usage rows");
    assert_eq!((column(&rows, "basis"), &rows[0]["cost_usd"]), (vec!["reported", "unknown"], &json!(0.25)));
    assert_eq!((column(&rows, "model"), buckets(&rows[0])), (vec!["claude-haiku-4-5", "null"], [70, 0, 0, 5]));
    assert_eq!(column(&user.summaries(), "preview"), ["Said: paid"]);
}

#[test]
fn too_long_an_answer_is_asked_for_again_and_then_replaced() {
    let model = Mock::playing([say(&"word ".repeat(200))]);
    let user = with_model(8, &model, "");
    let before = user.context("s")["tokens"].as_u64();

    let done = user.ask("memory compact");

    assert_contains(&asked(&model)[0][0], "at most 35 tokens");
    assert_contains(&asked(&model)[1][0], "at most 20 tokens");
    assert_eq!((&done["fell_back"], column(&user.summaries(), "summariser")), (&json!(1), vec!["builtin"]));
    assert!(user.context("s")["tokens"].as_u64() < before);
    user.assert_covered("s");
}

#[test]
fn nothing_an_error_or_a_hang_fails_and_changes_nothing() {
    let models = [say(" "), refuse("500 Oops", "it broke"), Reply::Silence].map(|reply| Mock::playing([reply]));
    let patience = |reason: &str| if reason == "no answer" { "timeout = '200ms'" } else { "" };
    let cases = [("no summary", "true"), ("it broke", "echo it broke >&2; exit 3"), ("no answer", "hang summariser")];
    for (model, (reason, script)) in models.iter().zip(cases) {
        for user in [with_model(12, model, patience(reason)), User::with_summariser(12, script, patience(reason))] {
            let before = user.context("s");

            let done: Value = user.covey("memory compact --json").exits(1).data();

            assert_contains(done["failed"][0]["error"].as_str().unwrap(), reason);
            assert_eq!((user.context("s"), user.summaries()), (before, json!([])));
            user.assert_covered("s");
        }
    }
}

#[test]
fn one_failing_project_is_reported_and_the_rest_go_on() {
    let user = User::with_summariser(24, "! grep -q 'bad request 4' || exit 1; echo Said: fine", "");
    let mut session = user.session("bad");
    session.cwd = user.scratch("elsewhere");
    user.keep(&session, &chat(&session, 24));
    user.import();

    let done: Value = user.covey("memory compact --all --json").exits(1).data();

    assert_eq!(column(&done["failed"], "path"), [session.cwd.to_str().unwrap()]);
    assert_eq!([&user.context("s")["raw_messages"], &user.context("bad")["raw_messages"]], [4, 20]);
    user.assert_covered("bad");
}

#[test]
fn an_oversized_message_is_a_leaf_of_its_own_and_is_cut_to_fit() {
    let model = Mock::playing([say("Said: short")]);
    let user = with_model(0, &model, "");
    let session = user.session("s");
    let huge = session.user(&format!("start {} end", "語".repeat(100_000)));
    user.keep(&session, &[chat(&session, 1), vec![huge], chat(&session, 5)].concat());
    user.import();

    assert_eq!(user.ask("memory compact --max-concurrency 1")["leaves"], 3);

    let text = &asked(&model)[1][1];
    assert!(text.len() < 500 && text.contains("start") && text.contains("end"), "{text}");
    user.assert_covered("s");
}

#[test]
fn a_replay_shows_each_summary_the_one_before() {
    let model = Mock::new(|_, number| say(&format!("Said: answer {number}.")));
    let user = with_model(16, &model, "max_concurrency = 8");

    user.ask("memory compact --replay");

    for (number, [_, text]) in asked(&model).iter().enumerate() {
        assert_contains(text, &format!("request {} ", number * 4));
        assert_eq!(text.contains(&format!("answer {}.", number.wrapping_sub(1))), number > 0, "{text}");
    }
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_signal_lets_the_summaries_in_flight_settle_and_begins_no_more() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let user = User::with_summariser(40, "record begun; await go; echo Said: fine", "");
        let compaction = user.covey("memory compact --max-concurrency 3").spawn();
        user.wait_for("begun", 3);
        user.ask("memory store meanwhile");

        compaction.signal(signal);
        wait_until("it drains", || compaction.printed().contains("in flight"));
        user.release("go");

        compaction.exits(code);
        assert_eq!((user.recorded("begun").len(), column(&user.summaries(), "id").len()), (3, 3));
        user.assert_covered("s");
    }
}

#[test]
fn a_second_signal_ends_an_agent_that_hangs() {
    let user = User::with_summariser(8, "hang agent", "");
    let compaction = user.covey("memory compact").spawn();
    let agent = user.process("agent");
    compaction.signal(Signal::SIGINT);
    wait_until("it drains", || compaction.printed().contains("in flight"));

    compaction.signal(Signal::SIGINT);

    compaction.exits(130);
    agent.wait_for_end();
}

#[test]
fn an_agent_works_in_an_empty_folder_and_its_own_transcript_is_not_imported() {
    let script = r#"[ -z "$(ls -A)" ] || exit 1; sed "s|CWD|$PWD|" ~/template > ~/.claude/projects/p/own.jsonl; echo Said: fine"#;
    let user = User::with_summariser(8, script, "");
    let mut own = user.session("own");
    own.cwd = "CWD".into();
    user.save("template", lines(&chat(&own, 2)));

    user.ask("memory compact");

    assert_eq!(column(&user.summaries(), "summariser"), ["fake"]);
    let imported = user.ask("import");
    assert_eq!([&imported["files_read"], &imported["messages_added"]], [1, 0]);
}

#[test]
fn an_agent_is_shown_no_mention_that_would_attach_a_file() {
    let user = User::with_summariser(0, "tee ~/prompt | grep -o 'see [^ ]*file'", "");
    let session = user.session("s");
    user.keep(&session, &[vec![session.user("see @/private/file please")], chat(&session, 6)].concat());
    user.import();

    user.ask("memory compact");

    assert_lacks(&user.read(user.scratch("user/prompt")), "@");
    assert_eq!(column(&user.summaries(), "preview"), ["see @/private/file"]);
}

#[test]
#[cfg(target_os = "linux")]
fn beside_a_worker_a_compaction_leaves_one_core_to_jobs() {
    let user = User::with_summariser(8, "record cores $(nproc); echo Said: fine", "");
    let all: u32 = user.sh("nproc").parse().unwrap();
    user.ask("memory compact");
    let worker = user.covey("worker run").spawn();
    user.covey("job add --wait -- true").env("COVEY_DAEMON_AUTOSTART", "false").exits(0);

    user.ask("memory compact --redo");

    assert_eq!(user.recorded("cores"), [all, (all - 1).max(1)].map(|cores| cores.to_string()));
    worker.crash();
}
