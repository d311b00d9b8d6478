//! Which git objects cross the wire.

use serde_json::Value;

use super::support::{Site, answer};
use crate::machines::repositories::{LARGE_FILES, LOSE_SUBMODULES, READ_SUBMODULES, SUBMODULES};
use crate::pipelines::support::PipelineEnv;
use crate::support::{assert_contains, files_under};

const PIPELINE: &str = "steps:\n  read: {run: cat changed.txt}\n";

/// Commits `files` more on top of `HEAD`, of which one in `folders` share a folder. No two are alike.
fn commit_many(env: &PipelineEnv, files: usize, folders: usize) {
    let mut stream =
        "commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\nfrom refs/heads/main^0\n".to_owned();
    let mut rng = fastrand::Rng::with_seed(1);
    for file in 0..files {
        stream += &format!("M 644 inline src{}/file{file}.txt\ndata 32\n{:032x}\n", file % folders, rng.u128(..));
    }
    env.write("../stream", stream);
    env.sh("git fast-import --quiet < ../stream && git read-tree HEAD");
}

fn commit(env: &PipelineEnv, path: &str, text: &str) {
    env.write(path, text);
    env.sh(&format!("git add {path} && git commit -qm change"));
}

/// A fresh clone of the client's repository, as CI makes one.
fn clone(env: &PipelineEnv, flags: &str) -> std::path::PathBuf {
    env.sh(&format!("rm -rf ../clone \"$COVEY_HOME\"; git clone -q {flags} \"file://$PWD\" ../clone"));
    env.scratch("clone")
}

/// The clones share no commit, and the server has not even the second one's parent.
fn second_upload(folders: usize) {
    let site = Site::with(PipelineEnv::with_files(&[("ci.yaml", PIPELINE), ("changed.txt", "")]), "--api-only");
    commit_many(&site.client, 20_000, folders);
    // Sparse, only to spare the test 40,000 files on disk.
    site.submit("").dir(clone(&site.client, "--depth 1 --sparse")).exits(0);
    let first = site.wire.sent();
    commit(&site.client, "src0/file0.txt", "once");
    commit(&site.client, "src0/file0.txt", "and again");
    site.submit("").dir(clone(&site.client, "--depth 1 --sparse")).exits(0);
    let second = site.wire.sent();
    println!("20,000 files in {folders} folders: first {first} bytes, then {second}");
    assert!(first > 1_000_000 && second < 100_000, "{first}, then {second}");
    let head = site.client.rev("HEAD");
    let script = format!("cd \"$COVEY_HOME\"/received/*; git fsck --connectivity-only; git show {head}:src0/file0.txt");
    assert_eq!(site.server.sh(&script), "and again");
}

#[test]
fn a_second_submission_of_20000_files_with_one_change_uploads_under_100_kb() {
    second_upload(800);
}

#[test]
fn also_if_they_are_all_in_one_folder() {
    second_upload(1);
}

#[test]
fn what_the_server_has_from_any_commit_is_not_sent_again() {
    let site = Site::with(PipelineEnv::with_files(&[("ci.yaml", PIPELINE), ("changed.txt", "one")]), "");
    let mut rng = fastrand::Rng::with_seed(2);
    let large: String = (0..200_000).map(|_| rng.alphanumeric()).collect();
    let submit = |expected: &str| {
        assert_contains(&site.submit("--wait").exits(0).stderr, expected);
        site.wire.sent()
    };
    commit(&site.client, "large", &large);
    assert!(submit("one") > 100_000);
    assert!(submit("one") < 5000);
    site.client.sh("git rm -q large && git commit -qm gone");
    site.client.write("changed.txt", "uncommitted");
    assert!(submit("uncommitted") < 10_000);
    commit(&site.client, "back-again", &large);
    assert!(submit("uncommitted") < 10_000);
}

#[test]
fn a_gates_baseline_goes_along_also_from_a_shallow_clone() {
    let site = Site::with(PipelineEnv::with_benchmarks("echo 50", "echo 100"), "");
    let gate = |more: &str| format!("steps:\n  speed:\n    bench: {{run: sh bench.sh, metric: stdout{more}}}\n");
    commit(&site.client, "ci.yaml", &gate(""));
    let fork = site.client.rev("HEAD");
    site.client.sh("git checkout -qb feature");
    site.client.commit_benchmark("echo 150");
    let tip = site.client.commit_benchmark("echo 200");
    let compared = |flags: &str| {
        let run: Value = site.submit("--wait --json").dir(site.client.scratch("clone")).words(flags).exits(1).data();
        let gate = &run["steps"][0]["gate"];
        assert_eq!((&gate["verdict"], &gate["metrics"][0]["ratio"]), (&"regression".into(), &2.0.into()), "{run}");
        assert_eq!([&gate["baseline"], &gate["candidate"]], [&fork, &tip]);
    };

    // The merge base is not in this clone, and no guess takes its place.
    site.submit("").dir(clone(&site.client, "--depth 1")).refused(2, &["step speed", "shallow"]);
    site.client.sh("cd ../clone && git fetch -q --depth 1 origin main:refs/remotes/origin/main");
    site.client.write("../clone/ci.yaml", gate(", baseline: main"));
    site.client.sh("cd ../clone && git update-index --assume-unchanged ci.yaml");
    compared("");
    clone(&site.client, "--depth 3 --no-single-branch");
    site.client.sh("cd ../clone && git remote set-head origin main");
    compared("");
    assert_eq!(site.remote("bench history").data::<Value>()[0]["name"], "speed");
}

#[test]
fn a_repository_with_sha256_ids_is_received() {
    let site = Site::with(PipelineEnv::new(), "");
    site.client.write("ci.yaml", PIPELINE);
    site.client.sh("git init -q --object-format=sha256 && git add -A");
    for text in ["first", "second"] {
        commit(&site.client, "changed.txt", text);
        assert_contains(&site.submit("--wait").dir(clone(&site.client, "--depth 1")).exits(0).stderr, text);
    }
}

#[test]
fn a_pack_that_is_damaged_or_lacks_a_file_leaves_nothing_behind() {
    let site = Site::new();
    let head = site.client.rev("HEAD");
    site.client.sh("git rev-parse HEAD HEAD^{tree} | git pack-objects -q --stdout > ../partial");
    for pack in [std::fs::read(site.client.scratch("partial")).unwrap(), b"PACK and then nonsense".to_vec()] {
        let path = format!("/api/v1/repositories/r/packs?tip={head}&cut={head}");
        assert_eq!(answer(site.request(reqwest::Method::POST, &path).body(pack)).0, 400);
        let missing = site.post("/repositories/r/missing", serde_json::json!({"ids": [head]})).1;
        assert_eq!(missing["data"], serde_json::json!({"missing": [head], "latest": null}));
    }
    assert_eq!(
        site.server.sh("cd \"$COVEY_HOME\"/received/r/.git; find objects shallow -type f 2>/dev/null || true"),
        ""
    );
}

#[test]
fn submodules_go_along_and_are_sent_once() {
    let site = Site::with(PipelineEnv::with_files(&[]), "");
    site.client.sh(SUBMODULES);
    site.client.sh("cd vendor/lib; head -c 200000 /dev/urandom > noise; git add noise; git commit -qm noise");
    site.client.steps(
        "
        now: {run: echo now $(cat vendor/lib/name vendor/lib/deep/name) $(wc -c < vendor/lib/noise)}
        before: {commit: HEAD~1, run: echo before $(cat vendor/lib/name)}",
    );
    for sizes in [200_000..250_000, 0..20_000] {
        let log = site.submit("--wait").exits(0).stderr;
        assert!(log.contains("now library-2 inner-1 200000") && log.contains("before library-1"), "{log}");
        let sent = site.wire.sent();
        assert!(sizes.contains(&sent), "{sent}");
    }
}

#[test]
fn a_run_sees_no_submodule_that_only_an_earlier_one_brought() {
    let site = Site::with(PipelineEnv::with_files(&[]), "");
    site.client.sh(SUBMODULES);
    let swarm = "fix: {swarm: {runs: 1, command: [cp, vendor/lib/name, copied]}}";
    site.client.steps(&format!("{READ_SUBMODULES}\n    {swarm}"));
    let log = site.submit("--wait").exits(0).stderr;
    assert!(log.contains("now library-2 inner-1.") && log.contains("before library-1 inner-1."), "{log}");

    site.client.sh(LOSE_SUBMODULES);

    let log = site.submit("--wait").exits(0).stderr;
    assert!(log.contains("now library-2.") && log.contains("before ."), "{log}");
}

#[test]
fn a_partial_clone_fetches_the_files_of_a_commit_that_a_step_names() {
    let site = Site::with(PipelineEnv::with_files(&[("src/changed.txt", "the older")]), "");
    commit(&site.client, "src/changed.txt", "the newer");
    commit(&site.client, "ci.yaml", "steps:\n  read: {commit: HEAD~2, run: cat src/changed.txt}\n");
    site.client.sh("git config uploadpack.allowFilter true");
    assert_contains(&site.submit("--wait").dir(clone(&site.client, "--filter=tree:0")).exits(0).stderr, "the older");
}

#[test]
#[ignore = "needs git-lfs"]
fn files_in_lfs_go_along_and_are_sent_once() {
    let site = Site::with(PipelineEnv::with_files(&[]), "");
    site.client.sh(LARGE_FILES);
    site.client.steps("\n  now: {run: wc -c < model.bin}\n  before: {commit: HEAD~1, run: echo is $(cat model.bin)}");
    for sizes in [300_000..350_000, 0..20_000] {
        let log = site.submit("--wait").exits(0).stderr;
        assert!(log.contains("300004") && log.contains("is old"), "{log}");
        let sent = site.wire.sent();
        assert!(sizes.contains(&sent), "{sent}");
    }
    site.client.sh("echo sound > bad.bin; git add bad.bin; git commit -qm bad");
    site.client.sh("file=$(grep -rlx sound .git/lfs/objects); chmod +w $file; echo stale > $file");
    site.submit("").refused(2, &["SHA-256", "git lfs fsck"]);
}

#[test]
fn gc_removes_a_repository_once_it_has_no_run_no_result_and_no_client() {
    let site = Site::new();
    site.client.steps("\n  only: {run: 'true'}");
    let (server, received) = (&site.server, site.server.home().join("received"));
    let age = || server.sh(&format!("touch -t 200001010000 '{}'/*/.git/covey.lock", received.display()));
    let stays = |flags: &str, keep: &str| {
        server.covey("gc").words(flags).env("COVEY_GC_KEEP_RUNS", keep).exits(0);
        !files_under(&received).is_empty()
    };
    site.submit("--wait").exits(0);
    age();
    assert!(stays("", "1d") && stays("--dry-run", "1ms"));
    assert!(!stays("", "1ms") && files_under(&server.home().join("projects")).is_empty());

    site.submit("--wait").exits(0);
    assert!(stays("", "1ms"));
    site.client.steps("\n  fix: {swarm: {runs: 1, command: [touch, made]}}");
    site.submit("--wait").exits(0);
    age();
    assert!(stays("", "1ms"));
}
