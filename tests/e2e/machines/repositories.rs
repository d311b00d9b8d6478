//! Projects whose files are not all in their own commits.

use serde_json::Value;

use super::{Fleet, submit};
use crate::pipelines::support::Pipeline;
use crate::support::{Run, assert_contains, files_under};

/// `vendor/lib` has tags, and a submodule of its own. The commit before `HEAD` has it at an older commit.
pub const SUBMODULES: &str = "
    for name in inner library; do
        git init -q ../$name; echo $name-1 > ../$name/name; git -C ../$name add -A; git -C ../$name commit -qm one
    done
    git -C ../library submodule -q add ../inner deep; git -C ../library commit -qm deep
    git submodule -q add ../library vendor/lib; git submodule -q update --init --recursive; git commit -qm vendor
    (cd vendor/lib; echo library-2 > name; git commit -qam two; git tag -a v2 -m two; git tag -a v1 -m one HEAD~1); git commit -qam newer
    rm -rf ../inner ../library";

pub const READ_SUBMODULES: &str = "
    now: {run: echo now $(cat vendor/lib/name vendor/lib/deep/name 2> /dev/null).}
    before: {commit: HEAD~1, run: echo before $(cat vendor/lib/name vendor/lib/deep/name 2> /dev/null).}";

/// Leaves `vendor/lib` as a shallow clone has it: without its older commit, and without its own submodule.
pub const LOSE_SUBMODULES: &str = "
    mv .git/modules/vendor/lib ../library.git; git config -f ../library.git/config --unset core.worktree; rm -rf vendor/lib
    git clone -q --depth 1 --no-tags file://$PWD/../library.git vendor/lib";

/// `model.bin` is in LFS, and the commit before `HEAD` has an older one.
pub const LARGE_FILES: &str = "
    git lfs install --local; git lfs track '*.bin'
    echo old > model.bin; git add -A; git commit -qm old
    { echo new; head -c 300000 /dev/urandom; } > model.bin; git commit -qam new";

/// Runs it on a machine that has neither the submitter's files nor git settings.
fn run_elsewhere(fleet: &Fleet, id: &str) -> Pipeline {
    fleet.without_the_submitter(|| {
        let _worker = fleet.worker("a");
        fleet.ended::<Pipeline>("pipeline", id).in_state("succeeded")
    })
}

#[test]
#[ignore = "needs PostgreSQL"]
fn submodules_travel_at_any_depth_and_at_each_commit_that_a_step_names() {
    let fleet = Fleet::new(&[]);
    fleet.sh(SUBMODULES);
    fleet.steps(
        "
        now: {run: cd vendor/lib && cat name deep/name && git describe && git rev-list --count HEAD}
        before: {commit: HEAD~1, run: cd vendor/lib && cat name && git describe}",
    );
    run_elsewhere(&fleet, &submit(&fleet));
    assert_eq!(fleet.log("now"), "library-2\ninner-1\nv2\n3\n");
    assert_eq!(fleet.log("before"), "library-1\nv1\n");

    // The worker still has the objects, and a sandbox here would not have the files.
    fleet.sh("git -C vendor/lib submodule -q deinit -f deep");
    let swarm = fleet.swarm_of("cat vendor/lib/name > seen.txt; ls vendor/lib/deep >> seen.txt; git -C vendor/lib log");
    let id = swarm.words("--detach --runs 1").check("test -e vendor/lib/name").data::<Run>().id;
    fleet.without_the_submitter(|| {
        let _worker = fleet.worker("a");
        fleet.ended::<Run>("swarm", &id).assert_verdicts(&["accepted"]);
    });
    assert_eq!(fleet.show(&fleet.status().branch, "seen.txt"), "library-2\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_shows_no_commit_of_a_submodule_that_only_an_earlier_run_brought() {
    let fleet = Fleet::new(&[]);
    fleet.sh(SUBMODULES);
    fleet.steps(READ_SUBMODULES);
    run_elsewhere(&fleet, &submit(&fleet));
    assert_eq!(fleet.log("before"), "before library-1 inner-1.\n");

    fleet.sh(LOSE_SUBMODULES);

    run_elsewhere(&fleet, &submit(&fleet));
    assert_eq!([fleet.log("now"), fleet.log("before")], ["now library-2.\n", "before .\n"]);
}

#[test]
#[ignore = "needs PostgreSQL and git-lfs"]
fn files_in_lfs_travel_and_those_that_attempts_make_come_home() {
    let fleet = Fleet::new(&[]);
    fleet.sh(LARGE_FILES);
    let agent = r#"record "wave-$WAVE" "$MACHINE"; await go
        rm model.bin; git checkout -q model.bin; head -1 model.bin | grep -qx new
        { echo made; [ "$WAVE" = 1 ] || cat 1-1.bin 1-2.bin; echo "$N"; } > "$WAVE-$N.bin""#;
    let swarm = fleet.swarm_of(agent).words("--detach --runs 2 --max-waves 2").check("! grep -l oid.sha256 *.bin");
    let id = swarm.setup("await ready").data::<Run>().id;
    let run: Run = fleet.without_the_submitter(|| {
        let _workers = ["a", "b"].map(|machine| fleet.worker(machine));
        fleet.release("ready");
        fleet.wait_for("wave-1", 2);
        fleet.release("go");
        fleet.ended("swarm", &id)
    });
    run.assert_verdicts(&["accepted"; 4]);
    assert_eq!(fleet.sorted("wave-1"), ["a", "b"]);
    assert_contains(&fleet.show(&fleet.status().branch, "2-1.bin"), "oid sha256:");
    fleet.sh(&format!("git switch -q {}; git lfs fsck", run.branch));
    assert_eq!(fleet.read("2-1.bin"), "made\nmade\n1\nmade\n2\n1\n");
}

#[test]
#[ignore = "needs PostgreSQL and git-lfs"]
fn a_file_in_lfs_is_fetched_for_a_baseline_stored_once_and_never_sent_damaged() {
    let fleet = Fleet::new(&[("bench.sh", "head -1 model.bin | grep -qx -e old -e new && echo 100")]);
    fleet.sh(LARGE_FILES);
    // As in a fresh clone, only the remote has the older file.
    fleet.sh(r#"git init -q --bare ../origin; git remote add origin "file://$PWD/../origin"; git push -q origin main
        rm $(grep -rlx old .git/lfs/objects)"#);
    fleet.steps("\n  speed: {bench: {run: . ./bench.sh, metric: stdout}}");
    let (id, stored) = (submit(&fleet), fleet.stored());
    submit(&fleet);
    assert!(stored > 300_000 && fleet.stored() < stored + 5000, "{stored}, then {}", fleet.stored());

    fleet.sh("rm -rf ../origin");
    run_elsewhere(&fleet, &id);
    fleet.sh("echo lost > lost.bin; git add lost.bin; git commit -qm lost; git show HEAD:lost.bin > lost.bin");
    fleet.sh("rm $(grep -rlx lost .git/lfs/objects)");
    assert_contains(&fleet.submit("").exits(0).stderr, "steps get their pointers: lost.bin");

    fleet.sh("echo sound > bad.bin; git add bad.bin; git commit -qm bad");
    fleet.sh("file=$(grep -rlx sound .git/lfs/objects); chmod +w $file; echo stale > $file");
    fleet.submit("").refused(1, &["is damaged", "git lfs fsck"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_partial_clone_sends_its_commits_and_the_files_that_steps_check_out() {
    for filter in ["blob:none", "tree:0"] {
        let fleet = Fleet::new(&[("src/version", "1\n")]);
        fleet.sh("head -c 300000 /dev/urandom > src/gone; git add -A; git commit -qm big; git rm -q src/gone");
        fleet.sh("for n in 2 3 4; do echo $n > src/version; git commit -qam $n; done");
        fleet.sh(&format!(
            "cd ..; mv repo origin; git -C origin config uploadpack.allowFilter true
             git clone -q --filter={filter} file://$PWD/origin repo"
        ));
        let steps = |back| {
            let old = format!("old: {{commit: HEAD~{back}, run: cat src/version}}");
            fleet.steps(&format!("\n  now: {{run: cat src/version; git rev-list --count HEAD}}\n  {old}"));
            submit(&fleet)
        };
        // The second needs the files of a commit that the first has sent without them.
        let ids = [steps(1), steps(2)];
        fleet.sh("rm -rf ../origin");
        assert!(fleet.stored() < 100_000, "{filter}");
        for (id, old) in ids.iter().zip(["3\n", "2\n"]) {
            run_elsewhere(&fleet, id);
            let log = |step| fleet.covey("pipeline logs --step").arg(step).arg(id).exits(0).text();
            assert_eq!([log("now"), log("old")], ["4\n6\n", old], "{filter}");
        }

        // Pruning for one run walks the history of the other.
        let aged = r#"updated_at = 0, summary = summary::jsonb || '{"updated_at": "1970-01-01T00:00:00Z"}'"#;
        fleet.database.sql(&format!("UPDATE covey.runs SET {aged} WHERE id = '{}'", ids[0]));
        assert_eq!(fleet.on("a", "gc").data::<Value>()["runs_removed"], 1);
        assert!(!files_under(&fleet.home_of("a").join("projects")).is_empty());
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_only_an_earlier_step_knows_ties_a_project_with_submodules() {
    let fleet = Fleet::new(&[]);
    fleet.steps(
        r#"
        pick: {run: output commit HEAD~1}
        old: {needs: [pick], commit: "${{ steps.pick.outputs.commit }}", run: cat vendor/lib/name}"#,
    );
    fleet.sh(SUBMODULES);
    assert_contains(
        &fleet.submit("").exits(0).stderr,
        "only on this machine, because an earlier step picks a commit for old",
    );
    fleet.work();
    assert_eq!(fleet.log("old"), "library-1\n");
}
