//! The result branch: what it holds, and what happens when the user is in its way.

use crate::support::{FIRST, Run, SECOND, TestEnv, assert_contains, wait_until};

#[test]
fn each_accepted_attempt_is_one_commit_with_trailers_in_rank_order() {
    let env = TestEnv::new();
    let two_commits = "for n in 1 2; do echo $n >> a.txt; git add -A; git commit -qm $n; done";

    let run = env.swarm(&[two_commits, "echo b > b.txt"]).succeeds();

    assert_eq!(run.branch, format!("covey/{}", run.id));
    assert_eq!(run.base, env.rev("HEAD"));
    let range = format!("{}..{}", run.base, run.branch);
    assert_eq!(env.sh(&format!("git rev-list --count {range}")), "2");
    for (commit, child, file) in [("~1", SECOND, "b.txt"), ("~0", FIRST, "a.txt")] {
        let commit = format!("{}{commit}", run.branch);
        let trailers = env.sh(&format!("git log -1 --format='%(trailers)' {commit}"));
        assert_contains(&trailers, &format!("Covey-Run: {}", run.id));
        assert_contains(&trailers, &format!("Covey-Attempt: {child}"));
        assert_eq!(env.changed(&format!("{commit}^"), &commit), [file]);
    }
}

#[test]
fn a_run_that_lands_nothing_fails_and_leaves_only_the_pin_on_its_base() {
    let env = TestEnv::new();
    env.write("draft.txt", "uncommitted\n");

    let run = env.swarm(&["touch bad.txt"]).check("test ! -e bad.txt").fails();

    assert_eq!(run.head, run.base);
    assert_eq!(run.branch, format!("covey/{}", run.id));
    assert_eq!(env.refs_under("refs/heads"), "refs/heads/main");
    assert_contains(&env.sh("git for-each-ref refs/covey"), &run.base);
}

#[test]
fn a_branch_that_cannot_be_written_fails_the_run_and_resume_lands_the_work() {
    let env = TestEnv::new();
    env.sh("git branch covey");

    let run = env.swarm(&["echo a > a.txt"]).check("true").fails();

    run.assert_verdicts(&["undecided"]);
    assert_contains(run.stop_reason.as_ref().unwrap(), &run.branch);
    assert_eq!(run.head, run.base);
    assert_eq!(env.rev("refs/heads/covey"), run.base);
    assert_contains(&env.diff_of(FIRST), "+a");

    env.sh("git branch -D covey");
    let run = env.covey("swarm resume").succeeds();

    run.assert_verdicts(&["accepted"]);
    assert_eq!(env.landed(&run), ["a.txt"]);
    assert_eq!(env.starts(), [FIRST]);
}

/// Runs `interfere` between two landings and `undo` before resuming, with `$BRANCH` set, and
/// `$LANDED` as its first head.
fn assert_landing_waits_for_the_user(interfere: &str, undo: &str) {
    let env = TestEnv::new();
    let waves: [&[&str]; 2] = [&["echo a > a.txt"], &["echo b > b.txt; record second; await go"]];
    let swarm = env.waves(&waves).words("--max-waves 2").spawn();
    env.wait_for("second", 1);
    let Run { branch, head: landed, .. } = env.status();
    let as_user = |script| env.sh(&format!("BRANCH={branch} LANDED={landed}; {script}"));
    as_user(interfere);
    let theirs = (env.rev(&branch), env.checkout());

    env.release("go");

    let run: Run = swarm.exits(1).data();
    assert_eq!((&*run.state, &run.head), ("failed", &landed));
    run.assert_verdicts(&["accepted", "undecided"]);
    assert_contains(run.stop_reason.as_ref().unwrap(), &branch);
    assert_eq!((env.rev(&branch), env.checkout()), theirs);
    assert_contains(&env.diff_of("wave-02-run-01"), "+b");

    as_user(undo);
    let run = env.covey("swarm resume").succeeds();

    assert_eq!(env.landed(&run), ["a.txt", "b.txt"]);
    assert_eq!(env.starts(), [FIRST, "wave-02-run-01"]);
}

#[test]
fn a_checked_out_branch_is_not_advanced() {
    assert_landing_waits_for_the_user("git switch -q $BRANCH", "git switch -q main");
}

#[test]
fn a_branch_checked_out_in_another_worktree_is_not_advanced() {
    assert_landing_waits_for_the_user("git worktree add -q ../review $BRANCH", "git worktree remove ../review");
}

#[test]
fn a_branch_that_the_user_moved_is_not_overwritten() {
    assert_landing_waits_for_the_user(
        "git branch -f $BRANCH $(git commit-tree -p $LANDED -m mine $LANDED^{tree})",
        "git branch -f $BRANCH $LANDED",
    );
}

#[test]
fn a_landing_waits_for_the_git_of_a_killed_covey_and_clears_up_after_it() {
    let env = TestEnv::new();
    env.sh("cd .git/objects/pack; echo covey > a.keep; echo mine > b.keep; touch -t 202001010000 a.keep b.keep");
    let swarm = env.swarm(&["echo a > a.txt; record run $COVEY_SWARM_RUN_ID; await go"]).spawn();
    let lock = format!(".git/refs/heads/covey/{}.lock", env.wait_for("run", 1)[0]);
    env.write(&lock, "");

    env.release("go");
    wait_until("the landing", || env.covey("runs events").run().text().contains("land "));
    env.sh(&format!("sleep 1; rm {lock}"));

    assert_eq!(env.landed(&swarm.exits(0).data()), ["a.txt"]);
    assert_eq!(env.sh("find .git -name '*.keep'"), ".git/objects/pack/b.keep");
}

/// In a shallow clone that has an unreachable object, with a limit of two packs.
fn packs_after_ten_landings(settings: &[&str]) -> usize {
    let env = TestEnv::new();
    env.sh("git commit -q --allow-empty -m second; git clone -q --depth 1 file://$PWD ../shallow");
    env.sh("rm -rf .git; mv ../shallow/.git .; git config maintenance.auto true; git config gc.autoPackLimit 2");
    settings.iter().for_each(|setting| drop(env.sh(&format!("git config {setting}"))));
    let (unreachable, shallow) = (env.sh("echo mine | git hash-object -w --stdin"), env.read(".git/shallow"));

    let run = env.swarm_of(r#"git log -p; echo new > "$COVEY_SWARM_CHILD_ID.txt""#).words("--runs 2 --max-waves 10");

    assert_eq!(env.landed(&run.succeeds()).len(), 20);
    assert_eq!(env.sh(&format!("git fsck --no-dangling; git cat-file blob {unreachable}")), "mine");
    assert_eq!(env.read(".git/shallow"), shallow);
    env.sh("ls .git/objects/pack/*.pack").lines().count()
}

#[test]
fn landings_merge_their_packs_and_drop_nothing() {
    assert!(packs_after_ten_landings(&[]) <= 4);
}

#[test]
fn packs_are_left_alone_if_the_user_has_turned_housekeeping_off() {
    for setting in ["gc.auto 0", "gc.autoPackLimit 0", "maintenance.auto off"] {
        assert_eq!(packs_after_ten_landings(&[setting]), 11, "{setting}");
    }
}
