//! Machines that have a repository at one path.

use serde_json::{Value, json};

use super::{Fleet, submit};
use crate::pipelines::support::Pipeline;
use crate::support::{assert_contains, assert_lacks};

/// Puts what a script makes in the place of the submitter's repository, as another machine would have it.
fn replace_repository(fleet: &Fleet, script: &str) {
    fleet.sh(&format!("cd ..; test -d first || cp -a repo first; rm -rf repo; {script}"));
}

const ANOTHER: &str = "git init -q repo; cd repo; cp ../first/ci.yaml .; git add -A; git commit -qm another";

fn listed(fleet: &Fleet, machine: &str) -> Vec<String> {
    let runs: Vec<Value> = fleet.on(machine, "pipeline list").dir(fleet.repo()).data();
    runs.iter().map(|run| run["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_clone_at_the_same_path_is_the_same_project_and_another_repository_is_not() {
    let fleet = Fleet::new(&[]);
    fleet.steps("\n  only: {run: git log -1 --format=%s}").sh("git add -A; git commit -qm first");
    let first = submit(&fleet);
    replace_repository(&fleet, "git clone -q first repo");
    assert_eq!(listed(&fleet, "a"), [first.as_str()]);

    replace_repository(&fleet, ANOTHER);
    fleet.on("b", "pipeline cancel").dir(fleet.repo()).refused(3, &["this project has no pipelines yet"]);
    let second = fleet.on("b", "pipeline submit ci.yaml").dir(fleet.repo()).data::<Pipeline>().id;
    assert_eq!(listed(&fleet, "b"), [second.as_str()]);

    replace_repository(&fleet, "cp -a first repo");
    assert_eq!(listed(&fleet, "a"), [first.as_str()]);
    fleet.on("c", "worker run --until-idle").exits(0);
    for (id, subject) in [(first, "first\n"), (second, "another\n")] {
        assert_eq!(fleet.on("c", "pipeline logs --step only").arg(id).exits(0).text(), subject);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn runs_that_were_migrated_stay_their_own_repositorys_even_after_an_uninstall() {
    let fleet = Fleet::new(&[]);
    fleet.write_config("");
    fleet.steps("\n  only: {run: 'true'}").covey("pipeline run ci.yaml").exits(0);
    fleet.covey("storage migrate --to").arg(fleet.database.url()).exits(0);
    assert_eq!(listed(&fleet, "a").len(), 1);
    replace_repository(&fleet, ANOTHER);
    assert_eq!(listed(&fleet, "b").len(), 0);

    assert_contains(&fleet.sh("ls .git"), "covey-project-");
    fleet.on("b", "uninstall").dir(fleet.scratch("tmp")).exits(0);
    assert_lacks(&fleet.sh("ls .git"), "covey-project-");
    assert_eq!(listed(&fleet, "b").len(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn notes_and_conversations_stay_their_own_repositorys() {
    let fleet = Fleet::new(&[]);
    let transcript = |word: &str| {
        let message = json!({"role": "user", "content": word});
        let line = json!({"type": "user", "sessionId": word, "uuid": word, "cwd": fleet.repo(), "message": message,
            "timestamp": "2026-01-01T00:00:00Z"});
        fleet.write(fleet.scratch(&format!("{word}.jsonl")), format!("{line}\n"));
        fleet.scratch(&format!("{word}.jsonl"))
    };
    let found = |machine| fleet.on(machine, "memory grep word").dir(fleet.repo()).exits(0).text();
    fleet.steps("\n  only: {run: 'true'}");
    fleet.on("a", "memory store firstword").dir(fleet.repo()).exits(0);
    assert_contains(&found("a"), "firstword");
    replace_repository(&fleet, ANOTHER);
    fleet.on("b", "import --host claude").arg(transcript("secondword")).exits(0);
    assert_contains(&found("b"), "secondword");
    assert_lacks(&found("b"), "firstword");
    replace_repository(&fleet, ANOTHER);
    assert_lacks(&found("c"), "firstword");
}
