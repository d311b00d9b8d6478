//! `covey demo` needs nothing and shows everything.

use crate::support::{TestEnv, assert_contains, files_under};

#[test]
fn the_demo_shows_stacking_a_conflict_a_failed_check_and_a_broken_integration() {
    let env = TestEnv::without_repository();
    env.sh(r#"rm "$HOME/.gitconfig""#);

    let run = env.covey("demo").succeeds();

    assert!(run.waves.len() >= 3, "{run:#?}");
    assert_contains(&run.notes.join("\n"), "already fail");
    for verdict in ["conflict", "failed_checks", "broke_integration"] {
        assert!(run.attempts().any(|attempt| attempt.verdict() == verdict), "{verdict}: {run:#?}");
    }
    let stacks = run
        .waves
        .iter()
        .any(|wave| wave.attempts.iter().filter(|attempt| attempt.verdict() == "accepted").count() >= 2);
    assert!(stacks, "{run:#?}");
    assert_eq!(files_under(&env.repo()).len(), 0, "the demo wrote where it was started");
}

#[test]
fn the_demo_says_that_its_agents_are_scripted_and_can_be_repeated_inside_a_project() {
    let env = TestEnv::with_files(&[("covey.toml", "[swarm]\nvalidate = \"false\"\n")]);
    let before = env.checkout();

    for _ in 0..2 {
        let output = env.covey("demo").exits(0);
        assert_contains(&(output.text() + &output.stderr).to_lowercase(), "scripted");
    }

    assert_eq!(env.checkout(), before);
    assert_eq!(env.refs_under("refs"), "refs/heads/main");
}
