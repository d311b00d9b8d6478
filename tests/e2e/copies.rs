//! A new sandbox starts as a copy of another, and nobody in it can tell.

use crate::support::{COVEY, TestEnv};

/// Fails unless the sandbox is just what a checkout would have made.
const PRISTINE: &str = r#"git diff-files --quiet; rm .git/index; git reset -q
    test -z "$(git status --porcelain --ignored)$(find . -path ./.git -prune -o -type d -empty -print)"
    test -z "$(find . -type f -links +1)""#;

fn project() -> TestEnv {
    let env = TestEnv::with_files(&[("a/edited", "e\n"), ("b/c/gone", "g\n"), ("d/pipe", "p\n"), ("e/moved", "m\n")]);
    env.sh("seq 100000 > large; echo > tool; chmod +x tool; touch empty; ln -s large link
        git add -A; git commit -qm more");
    env
}

/// Has each file that git writes to a sandbox recorded as `written`.
fn watch_checkouts(env: &TestEnv) {
    let git = env.sh("command -v git");
    let git = git.trim();
    let list = format!(r#"case "$*" in *checkout-index*) {git} ls-files >> "$SYNC/written";; esac"#);
    env.install("git", &format!("{list}\nexec {git} \"$@\""));
}

fn times_written(env: &TestEnv, path: &str) -> usize {
    env.recorded("written").iter().filter(|written| *written == path).count()
}

#[test]
fn git_writes_a_file_once_however_many_sandboxes_start() {
    // With no check of the base the agents come first, and no checker is copied from them.
    for (flags, checkouts) in [("--runs 6", 1), ("--runs 6 --no-preflight", 2)] {
        let env = project();
        watch_checkouts(&env);
        let agent = format!("{PRISTINE}; record ready; await go; touch $N.txt");

        let swarm = env.swarm_of(&agent).words(flags).check("test -x tool").spawn();
        env.wait_for("ready", 6);
        env.release("go");
        swarm.exits(0);

        let written = ["large", "tool", "empty", "b/c/gone"].map(|path| times_written(&env, path));
        assert_eq!(written, [checkouts; 4], "{flags}");
    }
}

#[test]
fn what_was_done_in_the_original_does_not_reach_a_copy() {
    let env = project();
    let damage = r#"[ ! -e 1.txt ] || exit 0
        cp -p a/edited "$TMPDIR/old"; echo E > a/edited; touch -r "$TMPDIR/old" a/edited
        rm -r b d/pipe; mkfifo d/pipe; mv e f; ln -s f e; chmod -x tool; echo more >> large; touch litter"#;

    let run = env.swarm(&[&format!("{PRISTINE}; touch 1.txt")]).check(damage).succeeds();

    run.assert_verdicts(&["accepted"]);
}

#[test]
fn a_copy_is_brought_to_its_own_commit() {
    for change in ["git rm -rq b a/edited; echo file > b; echo new > e/moved", "echo 'e/* eol=crlf' > .gitattributes"] {
        let env = project();
        env.swarm(&["touch first.txt"]).check("true").succeeds();
        std::fs::remove_dir_all(&env.sandboxes()[0]).unwrap();
        env.sh(&format!("{change}; git add -A; git commit -qm changed; rm e/moved; git checkout e/moved"));

        let agent = format!(r#"{PRISTINE}; cp e/moved "$SYNC/moved"; touch second.txt"#);
        env.swarm(&[&agent]).words("--no-preflight").succeeds();

        assert_eq!(env.read(env.scratch("sync/moved")), env.read("e/moved"));
    }
}

#[test]
fn a_filter_that_writes_where_it_runs_is_run_in_each_sandbox() {
    let env = TestEnv::with_files(&[(".gitattributes", "root filter=root\n"), ("root", "ROOT\n")]);
    env.sh("git config filter.root.clean 'echo ROOT'; git config filter.root.smudge 'pwd -P'");

    let is_here = r#"test "$(cat root)" = "$(pwd -P)""#;
    let run = env.swarm(&[&format!("{is_here}; touch a.txt")]).check(is_here).succeeds();

    run.assert_verdicts(&["accepted"]);
}

#[test]
#[ignore = "needs xfsprogs, and root to mount an image"]
fn on_xfs_nine_sandboxes_of_small_files_take_the_space_of_under_two() {
    let env = project();
    env.sh("mkdir many; head -c 12000000 /dev/urandom | split -b 20000 - many/; git add -A; git commit -qm many");
    watch_checkouts(&env);
    let script = r#"truncate -s 400M ../image; mkfs.xfs -q ../image; mkdir "$COVEY_HOME"
        mount -o loop ../image "$COVEY_HOME"; chmod 700 "$COVEY_HOME"
        used() { sync -f "$COVEY_HOME"; record used $(df -B 1 --output=used "$COVEY_HOME" | tail -n 1); }
        used; "$@"; used"#;
    let agent = format!(
        r#"{PRISTINE}; record ready; until [ $(wc -l < "$SYNC/ready") = 8 ]; do sleep 0.01; done
        echo $COVEY_SWARM_CHILD_ID > many/aa"#
    );

    let on_xfs = env.command("unshare").words("--mount sh -ec").arg(script).arg("sh").arg(COVEY);
    on_xfs.words("swarm start --runs 8 --validate true -- sh -ec").arg(agent).exits(0);

    let used: Vec<u64> = env.recorded("used").iter().map(|bytes| bytes.parse().unwrap()).collect();
    assert!(used[1] - used[0] < 2 * 12_000_000, "{used:?}");
    assert_eq!(times_written(&env, "many/ab"), 1);
}
