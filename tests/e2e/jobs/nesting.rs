//! A job that waits for another lends it what it holds.

use super::support::JobEnv;
use crate::support::assert_contains;

/// Runs `script` holding the only slot, its queue's only slot and a lock, and gives the order of events.
#[track_caller]
fn run_holding_everything(env: &JobEnv, script: &str) -> Vec<String> {
    env.covey("queue set default --slots 1").exits(0);
    let outer = env.add("--lock db", &format!("{script} && record ran outer"));
    env.add("--lock db", "record ran stranger");

    env.work();

    assert_eq!(env.job(&outer).state, "succeeded", "{}", env.log(&outer));
    env.recorded("ran")
}

#[test]
fn a_job_that_adds_and_waits_lends_its_slots_and_locks_to_that_job_only() {
    let ran = run_holding_everything(&JobEnv::new(), "covey job add --wait --lock db -- record ran inner");

    assert_eq!(ran, ["inner", "outer", "stranger"]);
}

#[test]
fn a_job_that_waits_for_an_id_lends_its_slots_and_locks_to_that_job_only() {
    let ran = run_holding_everything(&JobEnv::new(), "covey job wait $(covey job add --lock db -- record ran inner)");

    assert_eq!(ran, ["inner", "outer", "stranger"]);
}

#[test]
fn what_was_lent_can_be_lent_again() {
    let env = JobEnv::new();
    env.install("middle", "covey job add --wait --lock db -- record ran inner && record ran middle");

    let ran = run_holding_everything(&env, "covey job add --wait -- middle");

    assert_eq!(ran, ["inner", "middle", "outer", "stranger"]);
}

#[test]
fn jobs_that_borrow_one_lock_still_take_turns() {
    let env = JobEnv::new();
    env.write("inner.txt", "mkdir inside && sleep 0.05 && rmdir inside\n".repeat(3));
    let outer = env.add("--lock db", "covey job add --wait --lock db --batch inner.txt");

    env.covey("worker run --until-idle --slots 4").exits(0);

    assert_eq!(env.queue("default").counts["succeeded"], 4, "{}", env.log(&outer));
}

#[test]
fn a_wait_that_would_include_the_waiting_job_is_refused() {
    let env = JobEnv::new();
    let ids = env.batch("", "covey job wait\ncovey job wait $COVEY_JOB_ID\n").ids();

    env.work();

    for id in ids {
        assert_eq!(env.job(&id).exit_code, Some(2));
        assert_contains(&env.log(&id), "hint");
    }
}

#[test]
fn waiting_for_a_job_that_needs_the_waiter_is_refused() {
    let env = JobEnv::new();
    let outer = env.add("", r#"covey job add --needs "$COVEY_JOB_ID" --wait -- true"#);

    env.work();

    assert_eq!(env.job(&outer).exit_code, Some(2), "{}", env.log(&outer));
}

#[test]
fn a_daemon_that_a_job_starts_outlives_that_job() {
    let env = JobEnv::new();
    let id = env.add("", "covey daemon start");

    env.work();

    assert_eq!(env.wait(&id).state, "succeeded");
    env.pass_a_probe();
    assert!(env.daemon().running);
}

#[test]
fn a_job_that_follows_anothers_log_lends_it_its_slot() {
    let env = JobEnv::new();
    let outer = env.add("", r#"covey job logs -f "$(covey job add -- echo inner)""#);

    env.work();

    crate::support::assert_contains(&env.log(&outer), "inner\n");
}
