//! Which patches land, and why the others do not.

use crate::support::{Run, TestEnv, assert_contains, assert_lacks};

#[test]
fn of_two_edits_to_one_line_the_second_conflicts_and_a_third_patch_still_lands() {
    let env = TestEnv::new();

    let agents = ["echo first > notes.txt", "echo second > notes.txt", "echo c > c.txt"];
    let run = env.swarm(&agents).succeeds();

    run.assert_verdicts(&["accepted", "conflict", "accepted"]);
    assert_contains(run.attempt(2).reason(), "notes.txt");
    assert_eq!(env.landed(&run), ["c.txt", "notes.txt"]);
    assert_eq!(env.show(&run.head, "notes.txt"), "first\n");
}

#[test]
fn edits_to_different_parts_of_one_file_both_land() {
    let env = TestEnv::with_files(&[("list.txt", "1\n2\n3\n4\n5\n")]);

    let run = env.swarm(&["seq 0 5 > list.txt", "seq 1 6 > list.txt"]).succeeds();

    assert_eq!(env.show(&run.head, "list.txt"), "0\n1\n2\n3\n4\n5\n6\n");
}

#[test]
fn the_merge_obeys_committed_attributes_and_the_users_merge_driver() {
    let env = TestEnv::with_files(&[(".gitattributes", "notes.txt merge=sorted\n")]);
    env.sh("git config merge.sorted.driver 'sort -u -o %A %A %B'");

    let run = env.swarm(&["echo b >> notes.txt", "echo a >> notes.txt"]).succeeds();

    assert_eq!(env.show(&run.head, "notes.txt"), "a\nb\noriginal\n");
}

#[test]
fn of_two_identical_patches_the_second_is_a_duplicate() {
    let env = TestEnv::new();

    let run = env.swarm(&["echo same > notes.txt"; 2]).succeeds();

    run.assert_verdicts(&["accepted", "duplicate"]);
    assert_eq!(env.rev(&format!("{}^", run.head)), run.base);
}

#[test]
fn a_rename_and_a_new_caller_of_the_old_name_do_not_both_land() {
    let env = TestEnv::with_files(&[
        ("lib.sh", "greet() { :; }\n"),
        ("uses/old.sh", "greet\n"),
        ("check.sh", "set -e; . ./lib.sh; for use in uses/*; do . ./$use; done\n"),
    ]);
    let rename = "echo 'welcome() { :; }' > lib.sh; echo welcome > uses/old.sh";

    let run = env.swarm(&[rename, "echo greet > uses/new.sh"]).check("sh check.sh").succeeds();

    run.assert_verdicts(&["broke_integration", "accepted"]);
    assert_eq!(env.landed(&run), ["uses/new.sh"]);
    env.sh(&format!("git switch -q {}; sh check.sh", run.branch));
}

#[test]
fn bisection_rejects_each_patch_that_breaks_the_stack_and_keeps_the_rest() {
    let env = TestEnv::with_files(&[("check.sh", "! ls 1 3 && ! ls 2 5\n")]);

    let run = env.swarm_of("echo $N > $N").words("--runs 6").check("sh check.sh").succeeds();

    let (ok, broke) = ("accepted", "broke_integration");
    run.assert_verdicts(&[ok, ok, broke, ok, broke, ok]);
    assert_eq!(env.landed(&run), ["1", "2", "4", "6"]);
}

#[test]
fn a_patch_must_pass_every_check_and_the_reason_names_the_one_it_failed() {
    let env = TestEnv::new();
    let strict = "test ! -e bad.txt";

    let swarm = env.swarm(&["touch bad.txt", "touch good.txt"]);
    let run = swarm.check("true").check(strict).succeeds();

    run.assert_verdicts(&["failed_checks", "accepted"]);
    let checks: Vec<_> = run.attempt(1).checks.iter().map(|c| (&*c.command, c.passed)).collect();
    assert_eq!(checks, [("true", true), (strict, false)]);
    assert_contains(run.attempt(1).reason(), strict);
    assert_eq!(env.landed(&run), ["good.txt"]);
}

#[test]
fn the_smaller_patch_wins_a_conflict() {
    let env = TestEnv::new();

    let run = env.swarm(&["seq 3 > notes.txt", "echo small > notes.txt"]).succeeds();

    run.assert_verdicts(&["conflict", "accepted"]);
}

#[test]
fn best_lands_only_the_smallest_passing_patch_with_ties_to_the_lower_number() {
    let env = TestEnv::with_files(&[("check.sh", "test ! -e bad\n")]);

    let run = env
        .swarm(&["seq 3 > large", "seq 1 > bad", "seq 2 > small", "seq 2 > tied"])
        .words("--reducer best")
        .check("sh check.sh")
        .succeeds();

    run.assert_verdicts(&["outranked", "failed_checks", "accepted", "outranked"]);
    assert_eq!(env.landed(&run), ["small"]);
}

#[test]
fn best_falls_back_when_its_top_patch_fails_in_the_clean_sandbox() {
    let env =
        TestEnv::with_files(&[(".gitignore", "target/\n"), ("check.sh", "test ! -e small || test -e target/crutch\n")]);

    let run = env
        .swarm(&["mkdir -p target; touch target/crutch; seq 1 > small", "seq 2 > large"])
        .words("--reducer best")
        .check("sh check.sh")
        .succeeds();

    run.assert_verdicts(&["failed_checks", "accepted"]);
}

#[test]
fn deleting_tests_or_editing_the_check_is_flagged_and_ranks_last() {
    let env = TestEnv::with_files(&[("tests/parser.rs", "// test\n"), ("check.sh", "true\n")]);

    let run = env
        .swarm(&["rm tests/parser.rs", "echo 'exit 0' >> check.sh", "seq 50 > honest.txt"])
        .words("--reducer best")
        .check("sh check.sh")
        .succeeds();

    run.assert_verdicts(&["outranked", "outranked", "accepted"]);
    assert!(run.attempt(3).flags.is_empty(), "{run:#?}");
    let status = env.covey("swarm status").exits(0).text();
    for flagged in [run.attempt(1), run.attempt(2)] {
        assert_eq!(flagged.flags.len(), 1, "{run:#?}");
        assert_contains(&status, &flagged.flags[0]);
    }
}

fn with_metadata(edit: &str, json: &str) -> String {
    format!(r#"{edit}; echo '{json}' > "$COVEY_SWARM_METADATA_PATH""#)
}

#[test]
fn a_childs_claims_about_checks_are_shown_and_decide_nothing() {
    let env = TestEnv::new();
    let claim = |passed| format!(r#"{{"validation_results": [{{"command": "make test", "passed": {passed}}}]}}"#);
    let boasts = with_metadata("touch bad.txt", &claim(true));
    let doubts = with_metadata("touch good.txt", &claim(false));

    let run = env.swarm(&[&boasts, &doubts]).check("test ! -e bad.txt").succeeds();

    run.assert_verdicts(&["failed_checks", "accepted"]);
    assert_contains(&run.attempt(1).claims.join("\n"), "make test");
}

#[test]
fn bad_metadata_is_noted_and_loses_no_work() {
    let env = TestEnv::new();
    let agents = [r#"{"summary": "cut sho"#, "[1, 2]", r#"{"cost_usd": "a lot"}"#]
        .map(|json| with_metadata("echo $N > $N.txt", json));

    let run = env.swarm(&agents.each_ref().map(String::as_str)).succeeds();

    assert_eq!(env.landed(&run), ["1.txt", "2.txt", "3.txt"]);
    for attempt in run.attempts() {
        assert_contains(&attempt.notes.join("\n"), "metadata");
    }
    assert_eq!(run.cost_usd, None);
}

#[test]
fn metadata_gives_the_summary_tokens_and_cost_and_rejected_work_is_charged_too() {
    let env = TestEnv::new();
    let json = r#"{"summary": "Add the letter a", "token_count": 1200, "cost_usd": 0.25}"#;
    let idle = with_metadata("true", r#"{"cost_usd": 0.5}"#);

    let run = env.swarm(&[&with_metadata("echo a > a.txt", json), &idle]).succeeds();

    let attempt = run.attempt(1);
    assert_eq!(attempt.summary.as_deref(), Some("Add the letter a"));
    assert_eq!((attempt.tokens, attempt.cost_usd), (Some(1200), Some(0.25)));
    assert_eq!(run.cost_usd, Some(0.75));
    assert_contains(&env.sh(&format!("git log -1 --format=%s {}", run.head)), "Add the letter a");
}

/// Each edit is rejected for its path, while one to `src/lib.txt` lands.
fn assert_protected(flags: &str, edits: &[(&str, &str)]) {
    let env = TestEnv::with_files(&[
        ("covey.toml", ""),
        ("src/lib.txt", "code\n"),
        ("src/deps.lock", "pinned\n"),
        ("docs/guide.md", "guide\n"),
    ]);
    let mut agents: Vec<_> = edits.iter().map(|(edit, _)| *edit).collect();
    agents.push("echo more >> src/lib.txt");

    let run = env.swarm(&agents).words(flags).succeeds();

    for (attempt, (edit, path)) in run.attempts().zip(edits) {
        assert_eq!(attempt.verdict(), "protected", "{edit}");
        assert_contains(attempt.reason(), path);
    }
    assert_eq!(env.landed(&run), ["src/lib.txt"]);
}

#[test]
fn the_spec_and_the_settings_are_always_protected() {
    assert_protected(
        "",
        &[("echo easier > program.md; touch extra.txt", "program.md"), ("rm covey.toml", "covey.toml")],
    );
}

#[test]
fn protect_takes_gitignore_globs_and_covers_every_kind_of_change() {
    assert_protected(
        "--protect *.lock --protect docs/",
        &[
            ("echo loose > src/deps.lock", "src/deps.lock"),
            ("touch docs/new.md", "docs/new.md"),
            ("mv docs/guide.md src/guide.md", "docs/guide.md"),
            ("chmod +x docs/guide.md", "docs/guide.md"),
        ],
    );
}

#[test]
fn a_patch_that_leaves_the_search_space_is_protected() {
    assert_protected(
        "--search-space src/** --search-space extra/**",
        &[("touch src/inside.txt outside.txt", "outside.txt"), ("mv notes.txt src/notes.txt", "notes.txt")],
    );
}

#[test]
fn checks_that_already_fail_on_the_base_are_noted_and_can_be_fixed() {
    let env = TestEnv::new();
    let agents = ["touch fixed.txt", "touch unrelated.txt"];
    let notes = |run: &Run| run.notes.join("\n");

    let run = env.swarm(&agents).check("test -e fixed.txt").succeeds();

    run.assert_verdicts(&["accepted", "failed_checks"]);
    assert_contains(&notes(&run), "already fail");
    assert_lacks(&notes(&env.swarm(&agents).check("true").succeeds()), "already fail");
}
