//! `swarm export`.

use serde::Deserialize;
use serde_json::Value;

use crate::support::{FIRST, SECOND, TestEnv, assert_contains};

#[derive(Deserialize)]
struct Export {
    branches: Vec<String>,
    refused: Vec<Value>,
}

#[test]
fn each_task_gets_a_rechecked_branch_without_uncommitted_changes_or_other_tasks() {
    let env = TestEnv::with_tasks(&[("fix login", "validate: test -e a", "touch a"), ("tidy", "", "touch b")]);
    env.write("draft.txt", "mine\n");
    env.sh("git remote add upstream ../elsewhere");
    let run = env.backlog().words("--runs 1").check("record checked \"$(ls | xargs)\"").succeeds();
    let (checkout, status) = (env.checkout(), env.status());

    let export: Export = env.covey("swarm export").data();

    assert_eq!(export.branches, ["fix-login", "tidy"].map(|name| format!("{}-{name}", run.branch)));
    assert!(env.recorded("checked").contains(&"b notes.txt program.md tasks".into()));
    assert_eq!((env.checkout(), env.status()), (checkout, status));
    let again = env.covey("swarm export --task tidy").exits(0).text();
    assert_contains(&again, &format!("git push -u upstream {}", export.branches[1]));
    std::fs::remove_dir_all(env.home()).unwrap();
    for (branch, file) in export.branches.iter().zip(["a", "b"]) {
        assert_eq!((env.changed("main", branch), env.rev(&format!("{branch}~"))), (vec![file.into()], env.rev("main")));
    }
}

#[test]
fn a_branch_goes_on_top_of_onto_and_may_be_an_attempt_that_lost() {
    let env = TestEnv::new();
    env.swarm(&["echo 1 > a", "echo 2 > a"]).succeeds();
    env.sh("touch newer; git add -A; git commit -qm newer");

    let export: Export = env.covey("swarm export --onto main --child-id").arg(SECOND).data();

    assert_eq!(
        (env.show(&export.branches[0], "a"), env.changed("main", &export.branches[0])),
        ("2\n".into(), vec!["a".into()])
    );
}

#[test]
fn a_patch_that_does_not_stand_alone_is_refused_with_the_reason_and_the_rest_are_made() {
    let env = TestEnv::with_tasks(&[
        ("base", "", "echo 1 > library"),
        ("calls", "needs: base\nvalidate: test -e library", "touch caller"),
        ("edits", "needs: base", "echo 2 >> library"),
        ("on-draft", "", "echo more >> draft.txt"),
    ]);
    env.write("draft.txt", "mine\n");
    let run = env.backlog().words("--runs 1").succeeds();

    let export: Export = env.covey("swarm export --json").exits(1).data();

    assert_eq!(export.branches, [format!("{}-base", run.branch)]);
    let reason = |id: &str| export.refused.iter().find(|it| it["id"] == id).unwrap()["reason"].to_string();
    assert_contains(&reason("calls"), "`test -e library` exited with 1; it needs base");
    assert_contains(&reason("edits"), "conflicts");
    assert_contains(&reason("on-draft"), "draft.txt");
    assert_eq!(env.refs_under("refs/heads/covey/").lines().count(), 2);
    env.covey("swarm export --task calls --task edits --onto").arg(&export.branches[0]).exits(0);
}

#[test]
fn a_branch_that_the_user_has_built_on_is_left_alone() {
    let env = TestEnv::new();
    env.swarm(&["touch a", "echo >> program.md"]).succeeds();
    let branch = env.covey("swarm export").data::<Export>().branches.remove(0);
    env.sh(&format!("git switch -q {branch}; git commit -q --allow-empty -m mine; git switch -q main"));
    let mine = env.rev(&branch);

    let output = env.covey("swarm export --child-id").arg(FIRST).arg("--child-id").arg(SECOND).exits(1);

    assert_contains(&output.text(), "exists and differs");
    assert_contains(&output.text(), "protected");
    assert_eq!(env.rev(&branch), mine);
    env.covey("swarm export --task nothing").refused(3, &["nothing"]);
    env.covey("swarm export --onto nowhere").refused(2, &["nowhere"]);
}

#[test]
fn its_checks_get_the_variables_that_the_run_was_given() {
    let env = TestEnv::new();
    env.swarm(&["touch a"]).words("--env TARGET=staging").check("test \"$TARGET\" = staging").succeeds();

    env.covey("swarm export").refused(2, &["--env TARGET=VALUE"]);

    assert_eq!(env.covey("swarm export --env TARGET=staging").data::<Export>().branches.len(), 1);
}
