//! `job cancel`.

use super::support::JobEnv;

#[track_caller]
fn assert_cancel_ends(env: &JobEnv, id: &str) {
    assert_eq!(env.covey("job cancel").arg(id).ids(), [id]);

    let job = env.job(id);
    assert_eq!((&*job.state, job.outcomes()), ("cancelled", vec!["cancelled"]));
    assert!(!env.process("job").is_alive());
    assert!(env.log(id).starts_with("before\n"));
}

#[test]
fn cancelled_jobs_never_start_and_their_dependents_are_skipped() {
    let env = JobEnv::new();
    let ids = env.batch("", "record ran a\nrecord ran b\nrecord ran c\n").ids();
    let dependent = env.add(&format!("--needs {}", ids[0]), "record ran dependent");

    assert_eq!(env.covey("job cancel").arg(&ids[0]).arg(&ids[1]).ids(), ids[..2]);

    assert_eq!(env.states([&ids[0], &ids[1], &dependent]), ["cancelled", "cancelled", "skipped"]);
    env.work();
    assert_eq!(env.recorded("ran"), ["c"]);
}

#[test]
fn cancel_returns_once_a_running_job_has_ended_and_it_is_not_retried() {
    let env = JobEnv::new();
    let _worker = env.worker("--slots 1");
    let id = env.hold("--retries 3 --backoff 1ms");

    assert_cancel_ends(&env, &id);

    env.pass_a_probe();
    assert_eq!(env.recorded("job").len(), 1);
}

#[test]
fn cancel_ends_a_job_whose_worker_is_dead() {
    let env = JobEnv::new();
    let worker = env.worker("");
    let id = env.hold("");
    worker.crash();

    assert_cancel_ends(&env, &id);
}

#[test]
fn a_job_that_waits_right_behind_a_running_one_can_be_cancelled() {
    let env = JobEnv::new();
    let ids = env.batch("", "record started; await go\nrecord ran a\nrecord ran b\n").ids();
    let _worker = env.worker("--slots 1");
    env.wait_for("started", 1);

    env.covey("job cancel").arg(&ids[1]).exits(0);
    env.release("go");

    env.wait(&ids[2]);
    assert_eq!(env.states([&ids[0], &ids[1]]), ["succeeded", "cancelled"]);
    assert_eq!(env.recorded("ran"), ["b"]);
}

#[test]
fn cancelling_a_finished_job_changes_nothing() {
    let env = JobEnv::new();
    let ids = env.batch("", "true\nfalse\n").ids();
    env.work();
    let before = env.jobs("");

    env.covey("job cancel").words(&ids.join(" ")).exits(0);

    assert_eq!(env.jobs(""), before);
}

#[test]
fn a_cancelled_job_can_be_retried() {
    let env = JobEnv::new();
    let _worker = env.worker("");
    let id = env.hold("");
    assert_cancel_ends(&env, &id);
    env.release("go");

    env.covey("job retry").arg(&id).exits(0);

    assert_eq!(env.wait(&id).outcomes(), ["cancelled", "succeeded"]);
}
