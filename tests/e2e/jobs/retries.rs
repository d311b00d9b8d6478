//! `--retries` and `job retry`.

use serde_json::{Value, json};

use super::support::{Job, JobEnv, assert_not_before, seconds};
use crate::support::wait_until;

#[track_caller]
fn assert_pauses_of_at_least(job: &Job, pauses: &[f64]) {
    assert_eq!(job.history.len(), pauses.len() + 1, "{job:#?}");
    for (pair, pause) in job.history.windows(2).zip(pauses) {
        assert_not_before(pair[1].started_at.as_deref(), seconds(pair[0].ended_at.as_deref()) + pause);
    }
}

#[test]
fn a_job_is_retried_until_it_succeeds_and_each_attempt_keeps_its_log_and_outcome() {
    let env = JobEnv::new();
    let id = env.add("--retries 5 --backoff 1ms", "echo try $COVEY_JOB_ATTEMPT; exit $((3 - COVEY_JOB_ATTEMPT))");

    env.work();

    let job = env.job(&id);
    assert_eq!((&*job.state, job.attempts, job.exit_code), ("succeeded", 3, Some(0)));
    let history: Vec<_> = job.history.iter().map(|row| (row.number, &*row.state, row.exit_code)).collect();
    assert_eq!(history, [(1, "failed", Some(2)), (2, "failed", Some(1)), (3, "succeeded", Some(0))]);
    assert_eq!(env.log(&id), "try 3\n");
    let first: Value = env.covey("job logs --attempt 1").arg(&id).data();
    assert_eq!(first, json!({"id": id, "attempt": 1, "text": "try 1\n"}));
    env.covey("job logs --attempt 4").arg(&id).refused(3, &[]);
}

#[test]
fn the_backoff_starts_at_a_second_unless_given_and_doubles_until_the_retries_are_spent() {
    let env = JobEnv::new();
    let (given, by_default) = (env.add("--retries 3 --backoff 150ms", "false"), env.add("--retries 1", "false"));

    env.work();

    assert_eq!(env.states([&given, &by_default]), ["failed"; 2]);
    assert_pauses_of_at_least(&env.job(&given), &[0.15, 0.3, 0.6]);
    assert_pauses_of_at_least(&env.job(&by_default), &[1.0]);
}

#[test]
fn a_job_that_is_backing_off_says_so_and_holds_neither_its_slot_nor_its_lock() {
    let env = JobEnv::new();
    let _worker = env.worker("--slots 1");
    let id = env.add("--retries 1 --backoff 1h --lock db", "false");

    env.adding("--wait --lock db", "true").exits(0);

    wait_until("the first attempt to fail", || env.job(&id).outcomes() == ["failed"]);
    env.assert_waiting_on(&id, &["due"]);
}

#[test]
fn retries_cover_a_timeout() {
    let env = JobEnv::new();
    let id = env.add("--retries 2 --backoff 1ms --timeout 100ms", "hang job");

    env.work();

    assert_eq!(env.job(&id).outcomes(), ["timed_out"; 3]);
}

#[test]
fn retries_cover_a_power_cut() {
    let env = JobEnv::new();
    let worker = env.worker("");
    let id = env.hold("--retries 1 --backoff 1ms");
    env.cut_the_power(worker);
    env.release("go");

    env.work();

    assert_eq!(env.job(&id).outcomes(), ["interrupted", "succeeded"]);
}

#[test]
fn retry_keeps_the_id_adds_to_the_history_and_revives_what_was_skipped() {
    let env = JobEnv::new();
    let id = env.add("", "test $COVEY_JOB_ATTEMPT = 2");
    let child = env.add(&format!("--needs {id}"), "record ran child");
    let grandchild = env.add(&format!("--needs {child}"), "record ran grandchild");
    let doomed = env.add(&format!("--needs {id} --needs {}", env.add("", "false")), "record ran doomed");
    env.work();

    assert!(env.covey("job retry").arg(&id).ids().contains(&id));
    assert_eq!(env.states([&id, &child, &grandchild]), ["queued"; 3]);
    env.work();

    assert_eq!(env.job(&id).outcomes(), ["failed", "succeeded"]);
    assert_eq!(env.recorded("ran"), ["child", "grandchild"]);
    assert_eq!(env.job(&doomed).state, "skipped");
}

#[test]
fn retry_uses_its_callers_environment_and_the_jobs_own_variables_that_are_not_secret() {
    let env = JobEnv::new();
    let script = r#"record saw "$WHO $OWN ${API_TOKEN-unset}"; false"#;
    let id = env.adding("--env OWN=kept --env API_TOKEN=0123456789", script).env("WHO", "submitter").id();
    env.work();

    env.covey("job retry").arg(&id).refused(2, &["API_TOKEN"]);
    env.covey("job retry").arg(&id).env("WHO", "retrier").env("OWN", "overridden").env("API_TOKEN", "new").exits(0);
    env.work();

    assert_eq!(env.recorded("saw"), ["submitter kept 0123456789", "retrier kept new"]);
}

#[test]
fn retry_refuses_a_job_that_is_queued_running_or_has_succeeded() {
    let env = JobEnv::new();
    let _worker = env.worker("--slots 1");
    let done = env.adding("--wait", "true").id();
    let (running, queued) = (env.hold(""), env.add("", "true"));

    for (id, state) in [(&done, "succeeded"), (&running, "running"), (&queued, "queued")] {
        env.covey("job retry").arg(id).refused(2, &[id, state]);
    }

    env.finish_held(&running);
    assert_eq!([env.wait(&done).attempts, env.wait(&queued).attempts], [1, 1]);
}

#[test]
fn retry_failed_takes_the_failed_the_timed_out_and_the_interrupted() {
    let env = JobEnv::new();
    let worker = env.worker("");
    let interrupted = env.hold("");
    env.cut_the_power(worker);
    let (failed, timed_out) = (env.add("", "false"), env.add("--timeout 100ms", "hang slow"));
    let (succeeded, cancelled) = (env.add("", "true"), env.add("", "true"));
    env.covey("job cancel").arg(&cancelled).exits(0);
    env.work();

    let mut ids = env.covey("job retry --failed").ids();

    ids.sort_by_key(|id| id.parse::<u64>().unwrap());
    assert_eq!(ids, [&*interrupted, &failed, &timed_out]);
    assert_eq!(env.states([&interrupted, &failed, &timed_out]), ["queued"; 3]);
    assert_eq!(env.states([&succeeded, &cancelled]), ["succeeded", "cancelled"]);
}
