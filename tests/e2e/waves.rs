//! How many attempts run, and when a run ends.

use crate::support::{FIRST, Run, SECOND, TestEnv, assert_contains};

const ALWAYS_IMPROVES: &str = "echo $WAVE >> count.txt";

#[test]
fn by_default_there_is_one_wave_of_three_attempts_at_once() {
    let env = TestEnv::new();

    let swarm = env.swarm_of("await go; echo $N > $N.txt").spawn();
    env.wait_for("starts", 3);
    env.release("go");

    let run: Run = swarm.exits(0).data();
    run.assert_verdicts(&["accepted"; 3]);
    assert_eq!(env.starts(), [FIRST, SECOND, "wave-01-run-03"]);
}

#[test]
fn parallel_limits_how_many_agents_run_at_once() {
    let env = TestEnv::new();
    let agent = r#"touch "$SYNC/live-$N"; record counts $(ls "$SYNC" | grep -c ^live-)
        await go; rm "$SYNC/live-$N"; echo $N > $N.txt"#;

    let swarm = env.swarm_of(agent).words("--runs 5 --parallel 2").spawn();
    env.wait_for("counts", 2);
    assert_eq!(env.status().state, "running");
    assert_eq!(env.starts().len(), 2);
    env.release("go");

    swarm.exits(0).data::<Run>().assert_verdicts(&["accepted"; 5]);
    assert_eq!(env.recorded("counts").iter().max().unwrap(), "2");
}

#[test]
fn a_continuous_run_builds_on_what_landed_until_a_wave_accepts_nothing() {
    let env = TestEnv::new();
    let agent = format!("if [ $WAVE -le 2 ]; then {ALWAYS_IMPROVES}; fi");

    let run = env.swarm_of(&agent).words("--runs 1 --continuous").succeeds();

    run.assert_verdicts(&["accepted", "accepted", "no_change"]);
    assert_eq!(run.waves.iter().map(|wave| wave.number).collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!(env.starts(), [FIRST, "wave-02-run-01", "wave-03-run-01"]);
    assert_eq!(env.show(&run.branch, "count.txt"), "1\n2\n");
    assert!(run.stop_reason.is_some());
}

#[test]
fn patience_counts_empty_waves_in_a_row() {
    let env = TestEnv::new();
    let agent = format!("case $WAVE in 2 | 4) {ALWAYS_IMPROVES}; esac");

    let run = env.swarm_of(&agent).words("--runs 1 --continuous --patience 2").succeeds();

    let (empty, landed) = ("no_change", "accepted");
    run.assert_verdicts(&[empty, landed, empty, landed, empty, empty]);
}

#[test]
fn max_waves_implies_continuous_and_ends_a_run_that_still_improves() {
    let env = TestEnv::new();

    let run = env.swarm_of(ALWAYS_IMPROVES).words("--runs 1 --max-waves 3").succeeds();

    assert_eq!(env.show(&run.branch, "count.txt"), "1\n2\n3\n");
}

#[test]
fn a_continuous_run_ends_after_twenty_waves_by_default() {
    let env = TestEnv::new();

    let run = env.swarm_of(ALWAYS_IMPROVES).words("--runs 1 --continuous").succeeds();

    run.assert_verdicts(&["accepted"; 20]);
}

#[test]
fn the_next_wave_is_told_what_was_accepted_and_rejected_and_why() {
    let env = TestEnv::new();
    let summarise = r#"echo '{"summary": "Reword the notes"}' > "$COVEY_SWARM_METADATA_PATH""#;
    let first = [&format!("echo first > notes.txt; {summarise}"), "echo second > notes.txt", "touch bad.txt"];
    let second = [r#"cp "$COVEY_SWARM_HISTORY_PATH" "$SYNC/history""#];

    env.waves(&[&first, &second]).words("--max-waves 2").check("test ! -e bad.txt").succeeds();

    let history = env.recorded("history").join("\n");
    for part in [FIRST, "accepted", "Reword the notes", SECOND, "conflict", "notes.txt"] {
        assert_contains(&history, part);
    }
    assert_contains(&history, "test ! -e bad.txt");
}

#[test]
fn the_limit_on_checks_holds_across_processes() {
    let env = TestEnv::new();
    // The sleep only widens the window in which an overlap would be seen.
    let check = r#"mkdir "$SYNC/busy" || record overlaps; sleep 0.1; rmdir "$SYNC/busy""#;

    let swarms = [(); 2].map(|()| {
        let swarm = env.swarm_of("await go; echo $N > $N.txt").words("--runs 2 --no-preflight");
        swarm.check(check).env("COVEY_CHECKS_SLOTS", "1").spawn()
    });
    env.wait_for("starts", 4);
    env.release("go");

    for swarm in swarms {
        swarm.exits(0).data::<Run>().assert_verdicts(&["accepted"; 2]);
    }
    assert_eq!(env.recorded("overlaps").len(), 0);
}
