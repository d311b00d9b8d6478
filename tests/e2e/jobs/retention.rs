//! Finished jobs age out, by `gc` and by the built-in job.

use serde_json::Value;

use super::support::JobEnv;
use crate::support::wait_until;

const KEEP_NOTHING: &str = "[gc]\nkeep_jobs = \"1ms\"\n";
/// What the old job prints. Its command does not hold it.
const OUTPUT: &str = "output-42";

fn with_an_old_job() -> (JobEnv, String) {
    let env = JobEnv::new();
    let id = env.add("", "echo output-$((6 * 7))");
    env.work();
    assert_ne!(env.files_holding(OUTPUT).len(), 0);
    (env, id)
}

#[track_caller]
fn jobs_removed(env: &JobEnv, flags: &str) -> Value {
    env.covey("gc").words(flags).env("COVEY_GC_KEEP_JOBS", "1ms").data::<Value>()["jobs_removed"].take()
}

#[track_caller]
fn assert_gone(env: &JobEnv, id: &str) {
    env.covey("job show").arg(id).refused(3, &[]);
    assert_eq!(env.files_holding(OUTPUT).len(), 0);
}

#[test]
fn by_default_and_in_a_dry_run_a_recent_job_is_kept() {
    let (env, id) = with_an_old_job();

    assert_eq!(env.covey("gc").data::<Value>()["jobs_removed"], 0);
    assert_eq!(jobs_removed(&env, "--dry-run"), 1);

    assert_eq!(env.log(&id).trim(), OUTPUT);
}

#[test]
fn an_expired_job_goes_with_its_log_and_its_id_is_not_used_again() {
    let (env, id) = with_an_old_job();

    assert_eq!(jobs_removed(&env, ""), 1);

    assert_gone(&env, &id);
    assert_eq!(env.queue("default").counts["succeeded"], 0);
    assert!(env.add("", "true").parse::<u64>().unwrap() > id.parse().unwrap());
}

#[test]
fn open_jobs_are_kept_and_still_run_though_a_need_has_expired() {
    let (env, old) = with_an_old_job();
    let _worker = env.worker("--slots 1");
    let (running, queued) = (env.hold(""), env.add(&format!("--needs {old}"), "true"));

    jobs_removed(&env, "--all");

    env.finish_held(&running);
    assert_eq!(env.wait(&queued).state, "succeeded");
}

#[test]
fn gc_runs_as_a_job_and_trims_the_pool_of_sandboxes_too() {
    let env = JobEnv::with_repository();
    env.swarm(&["touch a.txt"]).succeeds();
    let old = env.add("", "true");
    env.work();
    env.write_config(&format!("{KEEP_NOTHING}[pool]\nidle_age = \"1ms\"\n"));
    assert!(env.sandboxes()[0].exists());

    let gc = env.covey("job add --kind gc").id();
    env.work();

    assert_eq!(env.job(&gc).state, "succeeded");
    assert_gone(&env, &old);
    assert!(!env.sandboxes()[0].exists());
}

#[test]
fn a_worker_or_a_daemon_queues_gc_by_itself_again_and_again() {
    for host in ["worker run", "daemon run"] {
        let (env, id) = with_an_old_job();
        env.write_config(KEEP_NOTHING);
        let finished = || env.ids("--queue housekeeping --state succeeded").into_iter().next();

        let running = env.covey(host).env("COVEY_GC_INTERVAL", "200ms").spawn();

        wait_until("the old job to go", || !env.ids("").contains(&id));
        let first = finished();
        wait_until("another gc", || finished().is_some_and(|latest| Some(latest) != first));
        running.crash();
        assert_gone(&env, &id);
    }
}

#[test]
fn a_new_store_gets_no_gc_job_before_the_first_interval() {
    let (env, id) = with_an_old_job();

    env.work();

    assert_eq!(env.ids(""), [id]);
}
