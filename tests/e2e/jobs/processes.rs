//! Jobs end when they should, leave nothing running, and keep their output.

use super::support::JobEnv;
use crate::support::{COVEY, Cmd, assert_contains, files_under};

#[test]
fn a_job_past_its_timeout_is_asked_to_stop_and_then_killed() {
    let env = JobEnv::new();
    let polite = env.add("--timeout 1s", "trap 'echo saved; exit 0' TERM; hang polite & wait");
    let stubborn = env.add("--timeout 1s", "trap '' TERM; hang stubborn");

    env.covey("worker run --until-idle --slots 2").exits(0);

    assert_eq!(env.states([&polite, &stubborn]), ["timed_out"; 2]);
    assert_contains(&env.log(&polite), "saved");
    assert!(!env.process("polite").is_alive() && !env.process("stubborn").is_alive());
}

#[test]
fn a_timeout_is_enforced_with_no_worker_alive() {
    let env = JobEnv::new();
    let worker = env.worker("");
    let id = env.add("--timeout 1s", "hang job");
    let job = env.process("job");

    worker.crash();

    job.wait_for_end();
    env.work();
    assert_eq!(env.job(&id).outcomes(), ["timed_out"]);
}

#[test]
fn what_a_job_leaves_running_ends_with_it_and_does_not_hold_it_up() {
    let env = JobEnv::new();
    let _worker = env.worker("");

    let id =
        env.add("", "hang holder & (setsid hang escaped >/dev/null 2>&1 &); await holder; await escaped; echo done");

    assert_eq!(env.wait(&id).state, "succeeded");
    assert_eq!(env.log(&id), "done\n");
    assert!(!env.process("holder").is_alive() && !env.process("escaped").is_alive());
}

#[test]
fn a_job_that_reads_stdin_gets_end_of_file() {
    let env = JobEnv::new();
    let id = env.add("", "wc -c");

    env.work();

    assert_eq!(env.log(&id).trim(), "0");
}

#[test]
fn the_log_keeps_both_streams_and_bytes_that_are_not_utf8() {
    let env = JobEnv::new();
    let id = env.add("", r"printf 'caf\351 '; printf '\377\000\r\n' >&2");

    env.work();

    assert_eq!(env.covey("job logs").arg(id).exits(0).stdout, b"caf\xe9 \xff\x00\r\n");
}

#[test]
fn a_program_that_is_not_found_fails_with_127_and_the_log_names_it() {
    let env = JobEnv::new();
    let ids = [env.covey("job add --json -- no-such-program").id(), env.add("", "no-such-program now")];

    env.work();

    for id in ids {
        let job = env.job(&id);
        assert_eq!((&*job.state, job.exit_code), ("failed", Some(127)));
        assert_contains(&env.log(&id), "no-such-program");
    }
}

#[test]
fn a_shell_command_that_looks_plain_still_means_what_it_does_in_a_shell() {
    let env = JobEnv::new();
    env.sh("echo 'echo sourced' > plain.sh; chmod +x plain.sh");
    let cases = [
        ("exit 7", 7, ""),
        ("cd /", 0, ""),
        ("V=set printenv V", 0, "set\n"),
        (". ./plain.sh", 0, "sourced\n"),
        ("./plain.sh", 0, "sourced\n"),
    ];
    let ids = cases.map(|(script, ..)| env.add("", script));

    env.work();

    for (id, (script, code, log)) in ids.iter().zip(cases) {
        assert_eq!((env.job(id).exit_code, &*env.log(id)), (Some(code), log), "{script}");
    }
}

#[test]
fn a_job_whose_folder_has_gone_fails_and_the_next_one_runs() {
    let env = JobEnv::new();
    env.sh("mkdir gone");
    let (homeless, next) = (env.add("--cwd gone", "true"), env.add("", "true"));
    env.sh("rmdir gone");

    env.work();

    assert_eq!(env.states([&homeless, &next]), ["failed", "succeeded"]);
}

#[test]
fn killing_its_keeper_interrupts_a_job_and_the_worker_goes_on() {
    let env = JobEnv::new();
    let _worker = env.worker("--slots 1");
    let id = env.hold("");

    env.process("keeper").kill();

    assert_eq!(env.wait(&id).state, "interrupted");
    env.process("job").wait_for_end();
    env.pass_a_probe();
    assert_eq!(env.recorded("job").len(), 1);
}

#[test]
fn a_flood_is_cut_in_the_middle_even_after_the_worker_is_killed() {
    const CAP: u64 = 1_000_000;
    let env = JobEnv::new();
    let flood = "yes | head -c 10000000; record flooded";
    let id = env.add("", &format!("echo first; {flood}; await go; {flood}; await end; echo last"));
    let worker = env.covey("worker run").env("COVEY_LOGS_MAX_SIZE", "1MB").spawn();
    env.wait_for("flooded", 1);

    worker.crash();
    env.release("go");

    env.wait_for("flooded", 2);
    let files = files_under(&env.home()).into_iter().filter(|file| !file.to_string_lossy().contains("covey.db"));
    let on_disk: u64 = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    assert!(on_disk < 2 * CAP, "the home holds {on_disk} bytes besides the store");
    env.release("end");
    env.work();
    let log = env.log(&id);
    assert!(log.len() as u64 <= CAP + 200, "the log holds {} bytes", log.len());
    assert!(log.starts_with("first\ny\n") && log.ends_with("y\nlast\n"));
    assert_eq!(log.matches("bytes cut").count(), 1);
}

#[test]
fn a_log_of_500_megabytes_is_written_and_tailed_without_being_held_in_memory() {
    let env = JobEnv::new();
    let in_250_megabytes = |words: &str| -> Cmd {
        env.command("sh").arg("-c").arg(r#"ulimit -d 250000; exec "$0" "$@""#).arg(COVEY).words(words)
    };
    let id = env.add("", "yes $(seq 100) | head -c 500000000; echo; echo last");

    in_250_megabytes("worker run --until-idle").env("COVEY_LOGS_MAX_SIZE", "1GB").exits(0);

    assert_eq!(in_250_megabytes("job logs -n 1").arg(id).exits(0).text(), "last\n");
}

#[test]
fn a_job_has_its_submitters_umask_and_none_of_the_workers_ignored_signals() {
    let env = JobEnv::new();
    let script = "umask 027; COVEY_DAEMON_AUTOSTART=false covey job add --shell 'umask; kill -HUP $$; echo ignored'";
    let id = env.sh(script).trim().to_owned();

    env.sh("umask 077; trap '' HUP; covey worker run --until-idle");

    assert_eq!(env.log(&id), "0027\n");
}
