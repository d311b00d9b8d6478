//! Bad input is refused before anything starts, with the cause and the fix.

use serde_json::Value;

use crate::support::{Cmd, TestEnv, assert_contains};

const AGENT: &str = "touch a.txt";

#[track_caller]
fn assert_nothing_starts(env: &TestEnv, start: Cmd, names: &[&str]) {
    start.env("PATH", env.search_path_without_agents()).refused(2, names);
    assert_eq!(env.starts().len(), 0);
}

#[test]
fn a_folder_that_is_no_repository_is_refused() {
    let env = TestEnv::without_repository();
    env.write("program.md", "Improve.\n");
    assert_nothing_starts(&env, env.swarm(&[AGENT]), &["git init"]);
}

#[test]
fn a_repository_with_no_commit_is_refused() {
    let env = TestEnv::without_repository();
    env.sh("git init -q; echo Improve. > program.md");
    assert_nothing_starts(&env, env.swarm(&[AGENT]), &["commit"]);
}

#[test]
fn a_missing_spec_is_refused() {
    let env = TestEnv::new();
    env.sh("git rm -q program.md; git commit -qm 'no spec'; mkdir folder.md");

    assert_nothing_starts(&env, env.swarm(&[AGENT]), &["program.md"]);
    for spec in ["absent.md", "folder.md"] {
        assert_nothing_starts(&env, env.swarm(&[AGENT]).arg(spec), &[spec]);
    }
}

#[test]
fn a_spec_outside_the_project_is_refused_even_through_a_symlink() {
    let env = TestEnv::new();
    env.sh("echo Improve. > ../far.md; ln -s ../far.md link.md; ln -s .. up");

    for spec in ["../far.md", "link.md", "up/far.md"] {
        assert_nothing_starts(&env, env.swarm(&[AGENT]).arg(spec), &["outside"]);
    }
}

#[test]
fn exactly_one_agent_that_exists_must_be_named() {
    let env = TestEnv::new();
    env.install("claude", "record starts claude");
    let cases: [(Cmd, &[&str]); 4] = [
        (env.covey("swarm start"), &["--runner"]),
        (env.swarm(&[AGENT]).words("--runner claude"), &["--runner"]),
        (env.covey("swarm start --runner cluade"), &["cluade", "claude"]),
        (env.covey("swarm start --runner lemoncode:acme/small"), &["lemoncode", "install"]),
    ];

    for (start, names) in cases {
        assert_nothing_starts(&env, start, names);
    }
}

#[test]
fn a_command_that_is_not_installed_is_refused() {
    let env = TestEnv::new();

    let output = env.covey("swarm start -- no-such-agent").exits(2);

    assert_contains(&output.stderr, "no-such-agent");
}

fn assert_flags_are_refused(cases: &[(&str, &str)]) {
    let env = TestEnv::new();
    for (flags, name) in cases {
        assert_nothing_starts(&env, env.swarm_of(AGENT).words(flags), &[name]);
    }
    assert_eq!(env.covey("swarm list").data::<Vec<Value>>().len(), 0);
    assert_eq!(env.refs_under("refs"), "refs/heads/main");
}

#[test]
fn a_bad_value_is_refused_by_name() {
    assert_flags_are_refused(&[
        ("--runs 0", "runs"),
        ("--runs many", "many"),
        ("--parallel 0", "parallel"),
        ("--max-waves 0", "waves"),
        ("--continuous --patience 0", "patience"),
        ("--timeout soon", "soon"),
        ("--validate true --validate-timeout 5parsecs", "5parsecs"),
        ("--protect src/[z-a]", "src/[z-a]"),
        ("--search-space src/[z-a]", "src/[z-a]"),
        ("--cache src/[z-a]", "src/[z-a]"),
        ("--base no-such-rev", "no-such-rev"),
        ("--reducer fastest", "fastest"),
        ("--no-such-flag", "--no-such-flag"),
    ]);
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    assert_flags_are_refused(&[
        ("--patience 2", "--patience"),
        ("--runner-model large", "--runner-model"),
        ("--validate-timeout 1m", "--validate-timeout"),
        ("--carry *.absent", "*.absent"),
        ("--carry notes.txt", "notes.txt"),
    ]);
}

#[test]
fn every_documented_form_of_duration_is_accepted() {
    let env = TestEnv::new();
    for duration in ["500ms", "90s", "1h30m", "7d", "2w"] {
        env.covey("swarm list --recency").arg(duration).exits(0);
    }
}

#[test]
fn a_setup_that_fails_on_the_base_is_refused_with_its_output() {
    let env = TestEnv::new();

    let output = env.swarm(&[AGENT]).setup("printf 'no %s\\n' compiler; exit 3").refused(2, &[]);

    assert_contains(&output.stderr, "no compiler");
    assert_eq!(env.starts().len(), 0);
}

#[test]
fn a_check_that_is_not_found_on_the_base_is_refused_with_its_output() {
    let env = TestEnv::new();

    // An earlier check that merely fails must not hide it.
    let swarm = env.swarm(&[AGENT]).check("false").check("tool=linter; no-such-$tool");
    let output = swarm.refused(2, &[]);

    assert_contains(&output.stderr, "no-such-linter");
    assert_eq!(env.starts().len(), 0);
}

#[test]
fn no_preflight_lets_the_agent_write_the_check() {
    let env = TestEnv::new();
    let agent = r"printf '#!/bin/sh\n' > check; chmod +x check";

    let run = env.swarm(&[agent]).check("./check").arg("--no-preflight").succeeds();

    assert_eq!(env.landed(&run), ["check"]);
}

#[test]
fn an_unknown_run_or_child_is_not_found() {
    let env = TestEnv::new();
    env.covey("swarm status").refused(3, &[]);
    env.swarm(&[AGENT]).succeeds();

    for command in ["status", "logs", "diff", "apply", "stop", "resume"] {
        env.covey(&format!("swarm {command} no-such-run")).refused(3, &["no-such-run"]);
    }
    env.covey("runs events no-such-run").refused(3, &["no-such-run"]);
    for command in ["logs", "diff", "apply"] {
        let words = format!("swarm {command} --child-id wave-09-run-09");
        env.covey(&words).refused(3, &["wave-09-run-09"]);
    }
}
