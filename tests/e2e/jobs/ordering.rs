//! Which job starts when: priorities, needs and delays.

use super::support::{JobEnv, assert_not_before, now, seconds};
use crate::support::assert_contains;

#[test]
fn higher_priority_runs_first_and_then_the_oldest_whatever_the_queue() {
    let env = JobEnv::new();
    for (flags, name) in [
        ("", "d"),
        ("--priority 2 --queue other", "b"),
        ("--queue other", "e"),
        ("--priority 10", "a"),
        ("--priority 2", "c"),
        ("", "f"),
    ] {
        env.add(flags, &format!("record ran {name}"));
    }

    env.work();

    assert_eq!(env.recorded("ran"), ["a", "b", "c", "d", "e", "f"]);
}

#[test]
fn an_urgent_job_overtakes_those_that_already_wait_for_a_busy_worker() {
    let env = JobEnv::new();
    let ids = env.batch("", "record started; await go\nrecord ran a\nrecord ran b\n").ids();
    let _worker = env.worker("--slots 1");
    env.wait_for("started", 1);

    env.add("--priority 1", "record ran urgent");
    env.release("go");

    env.wait(&ids[2]);
    assert_eq!(env.recorded("ran"), ["urgent", "a", "b"]);
}

#[test]
fn quick_jobs_with_slow_ones_among_them_start_in_exact_order_on_one_slot() {
    let env = JobEnv::new();
    let line = |n| format!("echo {n} >> \"$SYNC/ran\"{}\n", if n % 70 == 40 { "; sleep 0.2" } else { "" });
    env.batch("", (0..300).map(line).collect::<String>()).exits(0);

    env.work();

    assert_eq!(env.recorded("ran"), (0..300).map(|n| n.to_string()).collect::<Vec<_>>());
}

#[test]
fn a_job_waits_for_all_of_its_needs_and_names_the_one_that_is_open() {
    let env = JobEnv::new();
    let _worker = env.worker("--slots 2");
    let (slow, quick) = (env.hold(""), env.add("", "true"));
    let id = env.add(&format!("--priority 9 --needs {quick} --needs {slow}"), "true");

    env.wait(&quick);
    env.pass_a_probe();
    env.assert_waiting_on(&id, &[&format!("job {slow}")]);

    env.finish_held(&slow);
    assert_eq!(env.wait(&id).state, "succeeded");
}

#[test]
fn a_need_that_does_not_succeed_skips_all_that_depend_on_it() {
    let env = JobEnv::new();
    let (bad, good) = (env.add("", "false"), env.add("", "true"));
    let child = env.add(&format!("--needs {good} --needs {bad}"), "record ran");
    let grandchild = env.add(&format!("--needs {child}"), "record ran");

    env.work();

    assert_eq!(env.states([&good, &child, &grandchild]), ["succeeded", "skipped", "skipped"]);
    assert_contains(&env.job(&child).reason.unwrap(), &bad);
    assert_eq!((env.job(&child).attempts, env.recorded("ran").len()), (0, 0));
}

#[test]
fn a_need_that_has_already_ended_decides_at_once() {
    let env = JobEnv::new();
    let needs = ["true", "false"].map(|script| env.add("", script));
    env.work();

    let [after_good, after_bad] = needs.map(|need| env.add(&format!("--needs {need}"), "true"));
    env.work();

    assert_eq!(env.states([&after_good, &after_bad]), ["succeeded", "skipped"]);
}

#[test]
fn a_need_with_retries_left_skips_nothing() {
    let env = JobEnv::new();
    let flaky = env.add("--retries 1 --backoff 1ms", "record ran need; test $COVEY_JOB_ATTEMPT = 2");
    env.add(&format!("--needs {flaky}"), "record ran dependent");

    env.work();

    assert_eq!(env.recorded("ran"), ["need", "need", "dependent"]);
}

#[test]
fn an_idle_worker_starts_a_delayed_job_once_it_is_due() {
    let env = JobEnv::new();
    let _worker = env.worker("");
    let before = now();
    let at = env.sh("date -u -d '0.6 seconds' +%FT%T.%3NZ");

    let (timed, delayed) = (env.add(&format!("--at {at}"), "true"), env.add("--in 400ms", "true"));

    assert_not_before(env.wait(&delayed).started_at.as_deref(), before + 0.4);
    assert_not_before(env.wait(&timed).started_at.as_deref(), seconds(Some(&at)));
}

#[test]
fn a_job_that_is_not_due_says_so_and_holds_up_neither_others_nor_until_idle() {
    let env = JobEnv::new();
    let later = env.add("--in 1h --priority 9", "true");
    let overdue = env.add("--at 2001-01-01T00:00:00Z", "true");

    env.work();

    assert_eq!(env.job(&overdue).state, "succeeded");
    let _worker = env.worker("");
    env.assert_waiting_on(&later, &["due"]);
}
