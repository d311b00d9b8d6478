//! Which commits a comparison takes.

use serde_json::Value;

use super::support::PipelineEnv;

#[test]
fn auto_is_the_merge_base_with_the_target_branch() {
    let env = PipelineEnv::with_benchmarks("echo 100", "echo 100");
    let fork = env.rev("main");
    env.sh("git checkout -qb release");
    let release = env.commit_benchmark("echo 101");
    env.sh("git checkout -q main");
    env.commit_benchmark("echo 1");
    env.sh("git checkout -qb topic release");
    env.commit_benchmark("echo 102");
    env.commit_benchmark("echo 103");

    assert_eq!(env.compare("").gate_says("pass").baseline, fork);
    for variable in ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"] {
        assert_eq!(env.compare("").env(variable, "release").gate_says("pass").baseline, release);
    }
}

#[test]
fn uncommitted_changes_are_compared_with_head_unless_a_candidate_is_named() {
    let env = PipelineEnv::with_benchmarks("echo 100", "echo 50");
    env.write("bench.sh", "echo 75");

    assert_eq!(env.compare("").gate_says("regression").baseline, env.rev("HEAD"));
    assert_eq!(env.compare("--candidate HEAD").gate_says("pass").baseline, env.rev("HEAD~1"));
}

#[test]
fn a_first_commit_has_no_baseline() {
    PipelineEnv::with_files(&[("bench.sh", "echo 100")]).compare("").refused(2, &["baseline"]);
}

#[test]
fn in_a_shallow_clone_the_hint_gives_the_fetch_that_fixes_it() {
    for (branch, target) in [("main", ""), ("topic", "main")] {
        let env = PipelineEnv::with_benchmarks("echo 100", "echo 100");
        env.sh("git checkout -qb topic");
        env.commit_benchmark("echo 101");
        env.commit_benchmark("echo 102");
        env.sh(&format!(r#"git clone -q --depth 1 --branch {branch} "file://$PWD" ../clone"#));
        let compare = || env.compare("").dir(env.scratch("clone")).env("GITHUB_BASE_REF", target);

        let refusal = compare().refused(2, &["git fetch"]).stderr;
        let refusal: Value = serde_json::from_str(&refusal[refusal.rfind("\n{").unwrap_or(0)..]).unwrap();
        let hint = refusal["error"]["hint"].as_str().unwrap();
        let fetch = hint[hint.find("git fetch").unwrap()..].split(['`', '\n']).next().unwrap();
        env.sh(&format!("cd ../clone; {fetch}"));

        assert_eq!(compare().gate_says("pass").baseline, env.rev(if target.is_empty() { "main~1" } else { "main" }));
    }
}
