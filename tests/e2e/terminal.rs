//! What a terminal shows.

use crate::support::{TestEnv, assert_contains, assert_lacks};

const COLOUR: &str = "\x1b[32m";

#[test]
fn an_attempt_has_a_live_line_and_the_run_ends_with_verdicts_and_the_next_command() {
    let env = TestEnv::new();
    let start = env.covey("swarm start --runs 1").check("true").script("echo thinking hard; await seen; touch a.txt");

    let drawn = start.on_a_terminal(|drawn| {
        let is_live =
            |line: &str| ["wave-01-run-01", "working", "thinking hard"].iter().all(|part| line.contains(part));
        if drawn.lines().any(is_live) {
            env.release("seen");
        }
    });

    for part in ["VERDICT", &format!("{COLOUR}accepted"), "landed as", "covey swarm apply"] {
        assert_contains(&drawn, part);
    }
}

#[test]
fn no_color_is_obeyed_and_an_agents_escapes_stay_text() {
    let env = TestEnv::new();
    env.swarm(&[r"printf '\033]0;title\007\n' | tee a.txt"]).succeeds();

    for command in ["swarm status", "swarm logs", "swarm diff"] {
        assert_lacks(&env.covey(command).env("NO_COLOR", "1").on_a_terminal(|_| {}), "\x1b");
    }
    assert_contains(&env.covey("swarm logs").on_a_terminal(|_| {}), "␛]0;title␇");
}
