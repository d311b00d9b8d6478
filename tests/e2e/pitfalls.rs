//! Ordinary setups in which a check could pass or fail for the wrong reason, or an edit could be lost.

use crate::support::{TestEnv, assert_contains};

#[test]
fn apply_keeps_edits_that_git_status_hides() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let env = TestEnv::with_files(&[("a.txt", "1\n2\n3\n4\n5\n")]);
        env.sh(&format!("git update-index {flag} a.txt; echo mine >> a.txt"));
        env.swarm(&["printf 'one\\n2\\n3\\n4\\n5\\n' > a.txt"]).succeeds();

        env.covey("swarm apply").exits(0);

        assert_eq!(env.read("a.txt"), "one\n2\n3\n4\n5\nmine\n");
    }
}

#[test]
fn an_editable_python_install_is_outranked_by_the_sandbox() {
    let env = TestEnv::with_files(&[("src/a.py", ""), ("lib/b/__init__.py", "")]);
    let (site, repo) = (env.scratch("venv/lib/python3.12/site-packages"), env.repo().display().to_string());
    env.write(site.join("__editable__.a.pth"), format!("{repo}/src\n"));
    env.write(site.join("__editable___b_finder.py"), format!("MAPPING = {{'b': '{repo}/lib/b'}}\n"));

    let check = r#"[ "$PYTHONPATH" = "$PWD/lib:$PWD/src" ]"#;
    let run = env.swarm(&["touch c.txt"]).check(check).env("VIRTUAL_ENV", env.scratch("venv")).succeeds();

    assert_contains(&run.notes.join("\n"), "PYTHONPATH");
}

#[test]
fn a_cache_that_one_agent_damaged_fails_no_later_patch_and_is_dropped() {
    let env = TestEnv::with_files(&[(".gitignore", "node_modules\n")]);
    let setup = "[ -d node_modules ] || { mkdir node_modules; echo good > node_modules/dep; }";
    let swarm = |agent| env.swarm(&[agent]).setup(setup).check("grep -q good node_modules/dep");
    swarm("echo bad > node_modules/dep").fails().assert_verdicts(&["no_change"]);

    swarm("touch a.txt").succeeds();

    swarm("grep -q good node_modules/dep; touch b.txt").succeeds();
}

#[test]
fn a_home_inside_the_project_stays_out_of_git_and_is_refused_below_node_modules() {
    let env = TestEnv::with_files(&[(".gitignore", "node_modules\n")]);
    let start = || env.swarm(&["touch a.txt"]).env("COVEY_HOME", ".covey");

    assert_eq!(env.landed(&start().succeeds()), ["a.txt"]);
    assert_eq!(env.sh("git status --porcelain"), "");

    env.write("node_modules/dep/index.js", "");
    start().refused(2, &["node_modules", "outside"]);
}

#[test]
fn a_home_around_the_project_hides_none_of_its_untracked_files() {
    let env = TestEnv::new();
    env.write("new.txt", "mine\n");

    env.swarm(&["cp new.txt copy.txt"]).env("COVEY_HOME", env.scratch("")).succeeds();
}

#[test]
fn an_absolute_path_protects_the_file_that_it_names() {
    let env = TestEnv::new();

    let run = env.swarm(&["echo x >> notes.txt"]).arg("--protect").arg(env.repo().join("notes.txt")).fails();

    run.assert_verdicts(&["protected"]);
}

#[test]
fn editing_the_scripts_that_npm_runs_is_flagged() {
    let env = TestEnv::with_files(&[("package.json", "{}\n")]);
    env.install("npm", "true");

    let run = env.swarm(&["echo >> package.json"]).check("npm test").succeeds();

    assert_contains(&run.attempt(1).flags.join("\n"), "package.json");
}

#[test]
fn work_that_git_ignores_is_named() {
    let env = TestEnv::with_files(&[(".gitignore", "lib/\n")]);

    let run = env.swarm(&["mkdir -p src/lib; touch src/lib/x.js"]).fails();

    assert_contains(run.attempt(1).reason(), "src/lib/x.js");
}

#[test]
fn a_merge_in_progress_and_a_branch_in_the_way_are_named_at_the_start() {
    let env = TestEnv::new();
    env.sh("git checkout -qb covey; echo a > notes.txt; git commit -qam a; git checkout -q main
            echo b > notes.txt; git commit -qam b; ! git merge covey");

    let notes = env.swarm(&["true"]).fails().notes.join("\n");

    assert_contains(&notes, "merge is in progress");
    assert_contains(&notes, "git branch -m covey");
}

#[test]
fn each_line_of_a_check_must_pass() {
    let env = TestEnv::new();

    let run = env.swarm(&["touch wanted", "touch other"]).check("test -f wanted\necho done\n").succeeds();

    run.assert_verdicts(&["accepted", "failed_checks"]);
}

#[test]
fn a_pattern_that_would_protect_none_of_its_files_is_refused() {
    let env = TestEnv::with_files(&[("tests/a", ""), ("my docs/a,b", "")]);
    let protecting = |pattern| env.swarm(&["echo x > 'my docs/a,b'"]).arg("--protect").arg(pattern);

    for (pattern, why) in [("tests/**,docs/**", "several"), ("tests *.md", "several"), (r"tests\**", "backslash")] {
        protecting(pattern).refused(2, &[why]);
    }
    for pattern in ["my docs/**", "my docs/a,b", r"*\,b", "{tests,my docs}"] {
        protecting(pattern).fails().assert_verdicts(&["protected"]);
    }
}

#[test]
fn untracked_credentials_reach_the_agents_and_no_commit() {
    let env = TestEnv::new();
    let names = ".git-credentials terraform.tfstate prod.tfvars client_secret_1.json kubeconfig";
    env.sh(&format!("touch {names} service_account.py"));

    let run = env.swarm(&[&format!("ls {names} && touch a.txt")]).succeeds();

    assert_eq!(env.changed("HEAD", &run.head), ["a.txt", "service_account.py"]);
}

#[test]
fn a_batch_whose_lines_are_not_one_command_each_is_refused() {
    let env = TestEnv::new();
    let add = |lines: &str| {
        env.write("batch", lines);
        env.covey("job add --batch batch").env("COVEY_DAEMON_AUTOSTART", "false")
    };
    add("rsync -a \\\n  site/ backup/\n").refused(2, &["line 1", "a job of its own"]);
    add("true\n# next\rfalse\n").refused(2, &["carriage return"]);
    add(r#"[{"shell": "make"}]"#).refused(2, &["JSON array"]);
    add("echo \\\\\n").exits(0);
}

#[test]
fn a_resume_without_an_agents_secret_keeps_it_out_of_the_commit() {
    let env = TestEnv::new();
    let agent = r#"record begun; await go; touch a.txt
        echo "{\"summary\": \"Used $API_TOKEN\"}" > "$COVEY_SWARM_METADATA_PATH""#;
    let first = env.swarm(&[agent]).env("API_TOKEN", "tok-4f9a1c77e2b0").spawn();
    env.wait_for("begun", 1);
    first.crash();
    env.release("go");

    let run = env.covey("swarm resume").succeeds();

    assert_contains(&env.sh(&format!("git log -1 {}", run.head)), "Used ***");
}

#[test]
fn the_patches_of_a_repository_that_has_moved_are_shown_and_applied_in_it() {
    let env = TestEnv::new();
    let run = env.swarm(&["echo landed > a.txt", "echo rejected > b.txt; exit 1"]).succeeds();
    std::fs::rename(env.repo(), env.scratch("moved")).unwrap();
    let there = |words: &str| env.covey(words).arg(&run.id).dir(env.scratch("moved"));

    assert_contains(&there("swarm diff --child-id wave-01-run-02").exits(0).text(), "+rejected");
    there("swarm apply").exits(0);
    there("swarm apply --child-id wave-01-run-02").exits(0);

    assert_eq!(
        [env.read(env.scratch("moved/a.txt")), env.read(env.scratch("moved/b.txt"))],
        ["landed\n", "rejected\n"]
    );
}

#[test]
fn a_run_goes_on_in_a_repository_that_has_moved_once_the_hint_is_followed() {
    let env = TestEnv::new();
    let swarm =
        env.swarm_of("record began; await go; echo $$ >> a.txt").words("--runs 1").check("test -e a.txt").spawn();
    env.wait_for("began", 1);
    env.covey("swarm stop").exits(0);
    let (id, moved) = (swarm.exits(1).data::<crate::support::Run>().id, env.scratch("new place"));
    std::fs::rename(env.repo(), &moved).unwrap();
    let there = |words: &str| env.covey(words).arg(&id).dir(&moved);

    let refusal = there("swarm resume").exits(3).stderr;
    env.command("sh").arg("-c").arg(refusal.split('`').nth(1).unwrap()).dir(&moved).exits(0);

    env.release("go");
    for words in ["swarm resume", "swarm export", "swarm retry --child-id wave-01-run-02 -m more", "swarm apply"] {
        there(words).exits(0);
    }
    assert_eq!(env.read(moved.join("a.txt")).lines().count(), 2);
}

#[test]
fn another_repository_at_a_runs_path_is_named_as_the_cause() {
    let env = TestEnv::new();
    let id = env.swarm(&["echo 1 > f"]).succeeds().id;
    env.sh("rm -rf .git; git init -q; git commit -q --allow-empty -m other");

    for words in ["swarm export", "swarm retry --child-id wave-01-run-01 -m more"] {
        assert_contains(&env.covey(words).arg(&id).exits(3).stderr, &format!("from which run {id} started"));
    }
}
