//! Runner profiles, against stand-ins for the agents' programs.

use crate::support::{Cmd, TestEnv, assert_contains};

const SUCCESS: &str = r#"{"type":"result","subtype":"success","is_error":false,"result":"Added a file","total_cost_usd":0.25,"modelUsage":{"m":{"inputTokens":100,"outputTokens":20}}}"#;
const OUT_OF_TURNS: &str = r#"{"type":"result","subtype":"error_max_turns","is_error":true,"errors":["Ran out of turns"],"total_cost_usd":0.5}"#;

/// Starts a swarm whose `program` records how it was called, edits a file and prints `receipt`.
fn start_with(env: &TestEnv, program: &str, receipt: &str, flags: &str) -> Cmd {
    let script = format!(
        r#"N=$COVEY_SWARM_INDEX; record args-$N "$*"; cat > "$SYNC/stdin-$N"
        echo $N > $N.txt; echo '{receipt}'"#
    );
    env.install(program, &script);
    env.covey("swarm start").words(flags).env("PATH", env.search_path_without_agents())
}

fn args(env: &TestEnv, index: u32) -> String {
    env.recorded(&format!("args-{index}")).join("\n")
}

#[test]
fn a_profile_gets_the_spec_and_the_model_and_its_receipt_is_read() {
    let env = TestEnv::new();

    let flags = "--runs 1 --runner claude --runner-model large";
    let run = start_with(&env, "claude", SUCCESS, flags).succeeds();

    assert_contains(&args(&env, 1), "--model large");
    assert_contains(&env.read(env.scratch("sync/stdin-1")), "Improve the project.");
    let attempt = run.attempt(1);
    assert_eq!(attempt.summary.as_deref(), Some("Added a file"));
    assert_eq!((attempt.tokens, attempt.cost_usd), (Some(120), Some(0.25)));
}

#[test]
fn several_runners_take_turns() {
    let env = TestEnv::new();

    let flags = "--runs 3 --runner claude:small --runner claude:large";
    start_with(&env, "claude", SUCCESS, flags).succeeds();

    for (index, model) in [(1, "small"), (2, "large"), (3, "small")] {
        assert_contains(&args(&env, index), &format!("--model {model}"));
    }
}

#[test]
fn the_runner_and_its_model_can_come_from_the_project_file() {
    let settings = "[swarm]\nrunner = \"claude\"\nrunner_model = \"large\"\n";
    let env = TestEnv::with_files(&[("covey.toml", settings)]);

    start_with(&env, "claude", SUCCESS, "--runs 1").succeeds();

    assert_contains(&args(&env, 1), "--model large");
}

#[test]
fn an_error_in_the_receipt_fails_the_attempt_whatever_the_exit_code() {
    let env = TestEnv::new();

    let run = start_with(&env, "claude", OUT_OF_TURNS, "--runs 1 --runner claude").fails();

    run.assert_verdicts(&["failed"]);
    assert_contains(run.attempt(1).reason(), "turns");
    assert_eq!(run.cost_usd, Some(0.5));
}

#[test]
fn lemoncode_and_ollama_are_called_as_their_makers_document() {
    for (program, runner, parts) in [
        ("lemoncode", "lemoncode:acme/small", ["run ", "-m acme/small"]),
        ("ollama", "ollama-claude:qwen:7b", ["launch claude --model qwen:7b -- ", " -p"]),
    ] {
        let env = TestEnv::new();

        start_with(&env, program, SUCCESS, "--runs 1 --runner").arg(runner).run();

        for part in parts {
            assert_contains(&args(&env, 1), part);
        }
    }
}

#[test]
fn a_users_profile_runs_and_gets_all_of_a_large_spec() {
    let env = TestEnv::new();
    let spec = "A line of the task.\n".repeat(100_000) + "The last line.\n";
    env.write("program.md", &spec);
    env.write_config("[runners.mine]\ncommand = [\"my-agent\", \"{prompt_file}\"]\nenv = { MODE = \"{title}\" }\n");
    env.install("my-agent", r#"cat "$1" > "$SYNC/prompt"; echo "$MODE" > mode.txt"#);

    let run = env.covey("swarm start --runs 1 --runner mine").check("test -n 1").succeeds();

    let prompt = env.read(env.scratch("sync/prompt"));
    assert!(prompt.starts_with(&spec));
    assert_contains(&prompt[spec.len()..], "test -n 1");
    assert_contains(&env.show(&run.head, "mode.txt"), "wave-01-run-01");
}
