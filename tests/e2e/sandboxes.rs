//! What a child finds around it, and what it cannot pass on to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use crate::support::{FIRST, Run, SECOND, TestEnv, assert_contains};

#[test]
fn a_child_gets_the_documented_environment() {
    let env = TestEnv::new();
    let agent = r#"
        test "$(pwd -P)" = "$(git rev-parse --show-toplevel)"
        test -d "$TMPDIR"; test -f "$COVEY_SWARM_HISTORY_PATH"
        test "$(cat "$COVEY_SWARM_SPEC_PATH")" = "$(cat program.md)"
        env > "$SYNC/env-$N"; echo $N > $N.txt
        record ready; await go
    "#;
    let swarm = env
        .swarm(&[agent, agent])
        .env("COVEY_TOKEN", "not-for-children")
        .env("COVEY_STORAGE_URL", "")
        .env("AWKWARD", "a 'b' \"c\" $(touch x)")
        .spawn();
    env.wait_for("ready", 2);
    env.release("go");
    let run: Run = swarm.exits(0).data();

    let dumps = [env.recorded("env-1"), env.recorded("env-2")];
    let [first, second]: [BTreeMap<_, _>; 2] =
        dumps.each_ref().map(|dump| dump.iter().filter_map(|line| line.split_once('=')).collect());
    for (vars, id, index) in [(&first, FIRST, "1"), (&second, SECOND, "2")] {
        assert_eq!(vars["COVEY_SWARM_RUN_ID"], run.id);
        assert_eq!(vars["COVEY_SWARM_CHILD_ID"], id);
        assert_eq!((vars["COVEY_SWARM_WAVE"], vars["COVEY_SWARM_INDEX"]), ("1", index));
        assert_eq!(vars["AWKWARD"], "a 'b' \"c\" $(touch x)");
        for name in ["RUN_ID", "CHILD_ID", "SPEC_PATH", "METADATA_PATH", "RESULT_PATH"] {
            let [old, new] = ["LEMONCROW", "COVEY"].map(|p| vars[&*format!("{p}_SWARM_{name}")]);
            assert_eq!(old, new, "{name}");
        }
        for prefix in ["COVEY", "LEMONCROW", "CLAUDE"] {
            assert_eq!(vars[&*format!("{prefix}_WORKSPACE_ROOT")], vars["PWD"], "{prefix}");
        }
        assert_eq!(vars["LEMONCROW_ROOT"], vars["COVEY_HOME"]);
        assert_ne!(Path::new(vars["COVEY_HOME"]), env.home());
        assert!(!Path::new(vars["PWD"]).starts_with(env.repo()));
        assert!(!vars.contains_key("COVEY_TOKEN") && !vars.contains_key("COVEY_STORAGE_URL"));
        assert_contains(&env.read(vars["COVEY_SWARM_RESULT_PATH"]), "accepted");
    }
    for name in ["PWD", "COVEY_HOME", "TMPDIR", "COVEY_PORT", "COVEY_SWARM_METADATA_PATH"] {
        assert_ne!(first[name], second[name], "{name} is shared");
    }
}

#[test]
fn a_two_megabyte_spec_reaches_the_agent_whole() {
    let env = TestEnv::new();
    let spec: String = (0..140_000).map(|n| format!("Do step {n:06}.\n")).collect();
    env.write("large.md", &spec);

    let agent = r#"cat "$COVEY_SWARM_SPEC_PATH" > "$SYNC/spec"; touch a.txt"#;
    env.swarm(&[agent]).arg("large.md").succeeds();

    assert!(env.read(env.scratch("sync/spec")) == spec, "the agent's copy differs");
}

#[test]
fn each_agent_has_its_own_stash_and_git_config() {
    let env = TestEnv::new();
    let before = env.checkout();
    let agent = r#"
        git config user.name "Agent $N"; echo "work $N" > $N.txt; git stash -qu
        record stashed; await go
        test "$(git stash list | wc -l)" -eq 1
        git stash pop -q; git config user.name >> $N.txt
    "#;

    let swarm = env.swarm(&[agent, agent]).spawn();
    env.wait_for("stashed", 2);
    env.release("go");

    let run: Run = swarm.exits(0).data();
    assert_eq!(env.show(&run.head, "1.txt"), "work 1\nAgent 1\n");
    assert_eq!(env.show(&run.head, "2.txt"), "work 2\nAgent 2\n");
    assert_eq!(env.checkout(), before);
}

#[test]
fn an_agents_push_does_not_reach_the_users_remote() {
    let env = TestEnv::new();
    env.sh(r#"git init -q --bare ../remote; git remote add origin "$PWD/../remote""#);

    env.swarm(&["git push origin HEAD:refs/heads/pushed || true; touch a.txt"]).succeeds();

    assert_eq!(env.sh("git ls-remote origin"), "");
}

/// `check` runs `lib/selftest` by way of the variable `name`.
fn assert_check_tests_the_sandbox(name: &str, value: fn(&TestEnv) -> String, check: &str) {
    let env = TestEnv::with_files(&[("lib/selftest", "#!/bin/sh\n")]);
    env.sh("chmod +x lib/selftest; git commit -qam executable");
    let mut patches =
        [("echo 'exit 1' >> lib/selftest", "failed_checks"), ("echo 'exit 0' >> lib/selftest", "accepted")];

    for _ in 0..2 {
        let swarm = env.swarm(&patches.map(|(agent, _)| agent)).words("--parallel 1");
        let run = swarm.check(check).env(name, value(&env)).succeeds();

        run.assert_verdicts(&patches.map(|(_, verdict)| verdict));
        patches.reverse();
    }
}

fn lib(env: &TestEnv) -> String {
    env.repo().join("lib").display().to_string()
}

#[test]
fn a_path_entry_in_the_checkout_is_repointed_into_the_sandbox() {
    assert_check_tests_the_sandbox("PATH", |e| format!("{}:{}", lib(e), e.search_path()), "selftest");
}

#[test]
fn pythonpath_in_the_checkout_is_repointed_and_its_other_entries_are_kept() {
    let check = r#"test "${PYTHONPATH%:*}" = /elsewhere && "${PYTHONPATH#*:}/selftest""#;
    assert_check_tests_the_sandbox("PYTHONPATH", |e| format!("/elsewhere:{}", lib(e)), check);
}

#[test]
fn a_virtual_env_in_the_checkout_is_repointed_into_the_sandbox() {
    assert_check_tests_the_sandbox("VIRTUAL_ENV", lib, r#""$VIRTUAL_ENV/selftest""#);
}

#[test]
fn a_build_that_trusts_file_times_never_tests_stale_code() {
    let build = r#"mkdir -p "$CARGO_TARGET_DIR"; built=$CARGO_TARGET_DIR/built
        [ "$built" -nt lib/selftest ] || cp lib/selftest "$built"; sh "$built""#;
    let target = |env: &TestEnv| env.scratch("shared-target").display().to_string();
    assert_check_tests_the_sandbox("CARGO_TARGET_DIR", target, build);
}

#[test]
fn an_exported_cargo_target_dir_becomes_one_for_each_sandbox() {
    let env = TestEnv::new();
    let shared = env.scratch("shared-target");
    let report = r#"record targets "$PWD:$CARGO_TARGET_DIR""#;
    let agent = format!("{report}; await go; touch $N.txt");

    let swarm = env.swarm(&[&agent, &agent]).check(report).env("CARGO_TARGET_DIR", &shared).spawn();
    env.wait_for("starts", 2);
    env.release("go");
    swarm.exits(0);

    let lines = env.recorded("targets");
    let pairs: BTreeSet<_> = lines.iter().map(|line| line.split_once(':').unwrap()).collect();
    let targets: BTreeSet<_> = pairs.iter().map(|(_, target)| Path::new(target)).collect();
    assert!(pairs.len() >= 3, "two agents and a checker: {pairs:?}");
    assert_eq!(targets.len(), pairs.len(), "{pairs:?}");
    assert!(!targets.contains(&*shared), "{pairs:?}");
}

#[test]
fn a_patch_that_passes_only_thanks_to_an_ignored_file_is_rejected() {
    for crutch in ["conf/pass.local", "target/pass"] {
        let env = TestEnv::with_files(&[(".gitignore", "*.local\ntarget/\n")]);
        let agent = format!("mkdir conf target; touch {crutch} feature.txt");

        let run = env.swarm(&[&agent]).check(&format!("test -e {crutch}")).fails();

        run.assert_verdicts(&["failed_checks"]);
    }
}

/// Runs `first`, then `second` in the same sandbox, and returns what `second` printed.
fn reuse_sandbox(env: &TestEnv, flags: &str, first: &str, second: &str) -> String {
    env.swarm(&[&format!("{first}\ntouch first.txt")]).words(flags).succeeds();
    env.swarm(&[&format!("{second}\ntouch second.txt")]).words(flags).succeeds();
    let sandboxes = env.sandboxes();
    assert_eq!(sandboxes[0], sandboxes[1], "the sandbox was not reused");
    String::from_utf8(env.log_of(FIRST)).unwrap()
}

#[test]
fn the_next_user_of_a_sandbox_finds_nothing_of_the_last() {
    let env = TestEnv::with_files(&[(".gitignore", "*.local\n")]);
    let litter = "git config user.name Litterer; git branch litter
        echo stashed > notes.txt; git stash -q; echo edited > notes.txt
        mkdir deep; touch pass.local deep/pass.local; git init -q nested.local";
    let look = "ls -A; cat notes.txt; git config user.name
        git branch --list litter; git stash list; git status --porcelain";

    let seen = reuse_sandbox(&env, "", litter, look);

    assert_eq!(seen, ".git\n.gitignore\nnotes.txt\nprogram.md\noriginal\nTest User\n");
}

#[test]
fn whatever_became_of_a_git_directory_the_next_user_finds_a_new_one() {
    let look = r#"(cd .git; find . | LC_ALL=C sort; find . -type l -o -type f -links +1 -o ! -perm -u=rw; cat HEAD)
        ls -A "$TMPDIR""#;
    let new = ". ./HEAD ./config ./index ./info ./objects ./objects/info ./objects/info/alternates \
               ./packed-refs ./refs ref: refs/heads/covey-sandbox";
    for litter in [
        r#"git commit -q --allow-empty -m litter; mkdir .git/hooks; touch .git/info/attributes "$TMPDIR/.litter""#,
        // Of the same length.
        "echo 'ref: refs/heads/covey-sandbax' > .git/HEAD",
        r#"ln .git/HEAD ../HEAD; mv .git/config "$SYNC"; ln -s "$SYNC/config" .git"#,
        "rm .git/HEAD; mkdir .git/HEAD; rmdir .git/refs; touch .git/refs; chmod 400 .git/config; chmod 500 .git/info",
        r#"rm -r .git; ln -s "$SYNC/outside" .git"#,
        r#"rm -r .git/objects "$TMPDIR"; ln -s "$SYNC/outside" .git/objects; ln -s "$SYNC/outside" "$TMPDIR""#,
    ] {
        let litter = format!(r#"mkdir "$SYNC/outside"; touch "$SYNC/outside/kept"; {litter}"#);
        let seen = reuse_sandbox(&TestEnv::new(), "", &litter, &format!(r#"{look}; ls "$SYNC/outside""#));
        assert_eq!(Vec::from_iter(seen.split_whitespace()).join(" "), format!("{new} kept"), "{litter}");
    }
}

fn caches_kept_with(flags: &str) -> String {
    let env = TestEnv::with_files(&[(".gitignore", "target/\nnode_modules/\n.venv/\nbuild/\n"), ("web/index.js", "")]);
    let each = "for d in .venv build target web/node_modules; do";
    let fill = format!("{each} mkdir $d; touch $d/warm; done");
    let look = format!("{each} if [ -e $d/warm ]; then echo $d; fi; done");
    reuse_sandbox(&env, flags, &fill, &look)
}

#[test]
fn the_usual_build_folders_stay_warm_between_runs() {
    assert_eq!(caches_kept_with(""), ".venv\ntarget\nweb/node_modules\n");
}

#[test]
fn cache_replaces_the_default_folders() {
    assert_eq!(caches_kept_with("--cache build/"), "build\n");
}

#[test]
fn a_damaged_sandbox_is_rebuilt() {
    let env = TestEnv::new();
    let agent = ["cp notes.txt seen.txt"];
    env.swarm(&agent).succeeds();
    fs::remove_dir_all(&env.sandboxes()[0]).unwrap();

    let run = env.swarm(&agent).succeeds();

    assert_eq!(env.landed(&run), ["seen.txt"]);
}

#[test]
fn the_head_was_checked_as_exactly_that_tree_where_no_agent_worked() {
    let env = TestEnv::new();
    let check = r#"record checked "$(git add -A && git write-tree) $PWD""#;

    let run = env.swarm(&["echo a > a.txt", "echo b > b.txt"]).check(check).succeeds();

    let tree = env.rev(&format!("{}^{{tree}}", run.head));
    let checked = env.recorded("checked");
    let mut places = checked.iter().filter_map(|line| line.strip_prefix(&format!("{tree} ")));
    assert!(places.any(|place| !env.sandboxes().contains(&PathBuf::from(place))), "{checked:#?}");
}

#[test]
fn eight_checks_at_once_each_have_ten_ports_of_their_own() {
    let env = TestEnv::new();
    let swarm = env
        .swarm_of("echo $N > $N.txt")
        .words("--runs 8 --no-preflight")
        .check("record ports $COVEY_PORT; await go")
        .env("COVEY_CHECKS_SLOTS", "8")
        .spawn();

    let mut ports: Vec<u16> = env.wait_for("ports", 8).iter().map(|p| p.parse().unwrap()).collect();
    ports.sort_unstable();
    assert!(ports.windows(2).all(|pair| pair[1] - pair[0] >= 10), "{ports:?}");
    // A shell cannot listen, so the test does it for the waiting checks.
    for port in ports {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
    }
    env.release("go");
    swarm.exits(0).data::<Run>().assert_verdicts(&["accepted"; 8]);
}
