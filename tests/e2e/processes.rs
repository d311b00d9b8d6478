//! Steps end when they should, leave nothing running, and keep their output.

use crate::support::{COVEY, Cmd, FIRST, SECOND, TestEnv, assert_contains, files_under};

#[test]
fn an_agent_past_its_timeout_is_asked_to_stop_then_killed_and_its_work_is_kept() {
    let env = TestEnv::new();
    let polite = "trap 'echo saved > a.txt; exit 0' TERM; hang polite & wait";
    let stubborn = "trap '' TERM; echo partial > b.txt; hang stubborn";

    let run = env.swarm(&[polite, stubborn]).words("--timeout 3s").fails();

    run.assert_verdicts(&["timed_out"; 2]);
    assert!(run.attempts().all(|attempt| attempt.commit.is_some()), "{run:#?}");
    assert_contains(&env.diff_of(FIRST), "+saved");
    assert_contains(&env.diff_of(SECOND), "+partial");
    assert!(!env.process("polite").is_alive() && !env.process("stubborn").is_alive());
}

#[test]
fn a_check_past_its_timeout_fails_the_patch_and_is_ended() {
    let env = TestEnv::new();

    let swarm = env.swarm(&["touch slow.txt"]).words("--validate-timeout 2s --no-preflight");
    let run = swarm.check("hang check").fails();

    run.assert_verdicts(&["failed_checks"]);
    assert!(!env.process("check").is_alive());
}

#[test]
fn a_process_that_left_the_session_ends_with_its_step() {
    let env = TestEnv::new();
    // Where there is no `setsid`, `timeout` at least leaves the process group.
    let escape =
        |name| format!("($(command -v setsid || echo timeout 999) hang {name} >/dev/null 2>&1 &); await {name}");

    env.swarm(&[&format!("{}; touch a.txt", escape("agent"))]).check(&escape("check")).succeeds();

    assert!(!env.process("agent").is_alive() && !env.process("check").is_alive());
}

#[test]
fn a_background_process_that_holds_the_output_does_not_hold_up_the_step() {
    let env = TestEnv::new();

    env.swarm(&["touch a.txt; hang holder & await holder; echo done"]).succeeds();

    assert_eq!(env.log_of(FIRST), b"done\n");
    assert!(!env.process("holder").is_alive());
}

#[test]
fn a_step_that_reads_stdin_gets_end_of_file() {
    let env = TestEnv::new();

    let run = env.swarm(&["cat > stdin.txt"]).setup("cat").check("cat").succeeds();

    assert_eq!(env.show(&run.head, "stdin.txt"), "");
}

#[test]
fn the_log_keeps_bytes_that_are_not_utf8() {
    let env = TestEnv::new();

    env.swarm(&[r"printf 'caf\351 \377\000\r\n'; touch a.txt"]).succeeds();

    assert_eq!(env.log_of(FIRST), b"caf\xe9 \xff\x00\r\n");
}

#[test]
fn the_arguments_of_a_command_arrive_byte_for_byte() {
    let env = TestEnv::new();
    let awkward = "two words, 'quotes', \"more\",\n$(touch x) {prompt}";

    let start = env.covey("swarm start --json --runs 1 -- sh -c");
    let run = start.arg(r#"printf %s "$0" > arg.txt"#).arg(awkward).succeeds();

    assert_eq!(env.landed(&run), ["arg.txt"]);
    assert_eq!(env.show(&run.head, "arg.txt"), awkward);
}

#[test]
fn a_flood_is_cut_in_the_middle_even_after_the_coordinator_is_killed() {
    const CAP: u64 = 1 << 20;
    let env = TestEnv::new();
    env.write_config("[logs]\nmax_size = \"1MB\"\n");
    let flood = "yes | head -c 10000000";
    let agent = format!(
        "echo first; {flood}; record flooded; await go
        {flood}; record flooded; await end; echo last; touch a.txt"
    );
    let swarm = env.swarm(&[&agent]).spawn();
    env.wait_for("flooded", 1);

    swarm.crash();
    env.release("go");

    env.wait_for("flooded", 2);
    let files = files_under(&env.home().join("runs"));
    let on_disk: u64 = files.iter().filter_map(|file| file.metadata().ok()).map(|m| m.len()).sum();
    assert!(on_disk < 2 * CAP, "the run holds {on_disk} bytes");
    env.release("end");
    env.covey("swarm resume").succeeds();
    let log = String::from_utf8(env.log_of(FIRST)).unwrap();
    assert!(log.len() as u64 <= CAP + 200, "the log holds {} bytes", log.len());
    assert!(log.starts_with("first\ny\n") && log.ends_with("y\nlast\n"));
    assert_eq!(log.matches("bytes cut").count(), 1);
}

#[test]
fn a_log_of_500_megabytes_is_written_and_tailed_without_being_held_in_memory() {
    let env = TestEnv::new();
    let in_250_megabytes = |words: &str| -> Cmd {
        env.command("sh").arg("-c").arg(r#"ulimit -d 250000; exec "$0" "$@""#).arg(COVEY).words(words)
    };
    let agent = "yes $(seq 100) | head -c 500000000; echo; echo last; touch a.txt";

    let start = in_250_megabytes("swarm start --runs 1").env("COVEY_LOGS_MAX_SIZE", "1GB");
    start.script(agent).succeeds();

    let tail = in_250_megabytes("swarm logs -n 1 --child-id").arg(FIRST).exits(0);
    assert_eq!(tail.text(), "last\n");
}
