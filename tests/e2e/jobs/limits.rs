//! Pauses, slots, rates and named locks, across workers.

use super::support::{Added, JobEnv, assert_not_before, now};
use crate::support::{Background, assert_contains, wait_until};

/// Fails if another of its kind is running.
const EXCLUSIVE: &str = "mkdir inside && sleep 0.02 && rmdir inside\n";

#[test]
fn a_paused_queue_lets_its_running_job_end_and_starts_no_other_until_resumed() {
    let env = JobEnv::new();
    let _worker = env.worker("--slots 1");
    let running = env.hold("");
    let behind = env.add("", "true");

    env.covey("queue pause").exits(0);

    assert_contains(&env.adding("", "true").data::<Added>().waiting_on.unwrap(), "paused");
    env.finish_held(&running);
    env.pass_a_probe();
    env.assert_waiting_on(&behind, &["paused"]);
    env.covey("queue resume").exits(0);
    assert_eq!(env.wait(&behind).state, "succeeded");
}

#[test]
fn pause_and_resume_mean_the_queue_named_or_the_default_or_all() {
    let env = JobEnv::new();
    env.add("", "true");
    env.add("--queue other", "true");

    for (command, paused) in [
        ("pause other", [false, true]),
        ("pause", [true, true]),
        ("resume", [false, true]),
        ("pause --all", [true, true]),
        ("resume other", [true, false]),
        ("resume --all", [false, false]),
    ] {
        env.covey("queue").words(command).exits(0);
        assert_eq!(["default", "other"].map(|name| env.queue(name).paused), paused, "{command}");
    }
}

#[test]
fn until_idle_does_not_wait_for_a_paused_queue() {
    let env = JobEnv::new();
    env.covey("queue pause later").exits(0);
    let (paused, free) = (env.add("--queue later", "true"), env.add("", "true"));

    env.work();

    assert_eq!(env.states([&paused, &free]), ["queued", "succeeded"]);
}

#[test]
fn set_changes_only_the_limit_named_and_refuses_nonsense() {
    let env = JobEnv::new();

    for (flags, slots, rate) in [
        ("--slots 3", Some(3), None),
        ("--rate 10/m", Some(3), Some("10/m")),
        ("--slots none", None, Some("10/m")),
        ("--slots 1 --rate none", Some(1), None),
    ] {
        env.covey("queue set builds").words(flags).exits(0);
        let queue = env.queue("builds");
        assert_eq!((queue.slots, queue.rate.as_deref()), (slots, rate), "{flags}");
    }
    for flags in ["", "--slots many", "--rate 10", "--rate 10/fortnight"] {
        env.covey("queue set builds").words(flags).refused(2, &[]);
    }
}

#[test]
fn a_worker_runs_as_many_jobs_at_once_as_it_has_slots() {
    let env = JobEnv::new();
    let ids = env.batch("", "record started; await go\n".repeat(4)).ids();

    let _worker = env.worker("--slots 3");

    env.wait_for("started", 3);
    env.assert_waiting_on(&ids[3], &["slot"]);
    env.release("go");
    assert_eq!(env.wait(&ids[3]).state, "succeeded");
}

/// Fills a limit with two jobs, and asserts that the third waits on `reason` until the limit is lifted.
fn check_queue_limit(limit: &str, reason: &str, lift: &str) {
    let env = JobEnv::new();
    env.covey("queue set default").words(limit).exits(0);
    let _workers = [env.worker("--slots 3"), env.worker("--slots 3")];

    let ids = env.batch("", "hang started\n".repeat(3)).ids();

    env.wait_for("started", 2);
    env.pass_a_probe();
    env.assert_waiting_on(&ids[2], &[reason]);
    env.covey("queue set default").words(lift).exits(0);
    env.wait_for("started", 3);
}

#[test]
fn a_queues_slots_hold_across_workers_until_raised() {
    check_queue_limit("--slots 2", "slot", "--slots 3");
}

#[test]
fn a_queues_rate_holds_across_workers_until_lifted() {
    check_queue_limit("--rate 2/h", "rate", "--rate none");
}

#[test]
fn a_rate_admits_more_jobs_as_its_window_slides() {
    let env = JobEnv::new();
    env.covey("queue set default --rate 2/s").exits(0);
    let _worker = env.worker("--slots 4");
    let start = now();

    let ids = env.batch("--wait", "true\n".repeat(5)).ids();

    for (id, delay) in ids.iter().zip([0.0, 0.0, 1.0, 1.0, 2.0]) {
        assert_not_before(env.job(id).started_at.as_deref(), start + delay);
    }
}

#[test]
fn a_rate_is_remembered_from_one_worker_to_the_next() {
    let env = JobEnv::new();
    env.covey("queue set default --rate 1/h").exits(0);
    env.add("", "true");
    env.work();
    let id = env.add("", "true");

    let _worker = env.worker("");

    env.pass_a_probe();
    env.assert_waiting_on(&id, &["rate"]);
}

#[test]
fn a_job_names_the_lock_it_waits_for_and_holds_up_no_job_with_another() {
    let env = JobEnv::new();
    let _worker = env.worker("--slots 2");
    let holder = env.hold("--lock database");

    let id = env.add("--queue other --lock database", "true");

    env.adding("--wait --queue other --lock gpu", "true").exits(0);
    env.assert_waiting_on(&id, &["lock", "database", &holder]);
    env.finish_held(&holder);
    assert_eq!(env.wait(&id).state, "succeeded");
}

#[test]
fn jobs_that_name_two_locks_in_opposite_orders_take_turns() {
    let env = JobEnv::new();
    for locks in ["--lock a --lock b", "--lock b --lock a"] {
        env.batch(locks, EXCLUSIVE.repeat(5)).exits(0);
    }

    let workers = [(); 2].map(|()| env.covey("worker run --until-idle --slots 3").spawn());

    for worker in workers {
        worker.exits(0);
    }
    assert_eq!(env.queue("default").counts["succeeded"], 10);
}

/// Three workers share a limit of one, by a lock and then by a queue's slots.
/// `lose` is given the worker that holds it and the job's id, and must see that job to its end.
fn check_sharing(lose: fn(&JobEnv, Background, &str)) {
    for limit in ["--lock db", "--queue narrow"] {
        let env = JobEnv::new();
        env.covey("queue set narrow --slots 1").exits(0);
        let holder = env.worker("--slots 2");
        let held = env.hold(limit);
        let _others = [env.worker("--slots 2"), env.worker("--slots 2")];
        let ids = env.batch(limit, EXCLUSIVE.repeat(6)).ids();

        lose(&env, holder, &held);

        env.covey("job wait").words(&ids.join(" ")).exits(0);
    }
}

#[test]
fn a_limit_holds_while_the_job_of_a_killed_worker_still_runs() {
    check_sharing(|env, holder, held| {
        holder.crash();
        wait_until("the job to be adopted", || env.workers().iter().any(|worker| worker.running == [held]));
        env.pass_a_probe();
        assert_eq!(env.ids("--state queued").len(), 6);
        env.finish_held(held);
    });
}

#[test]
fn the_share_of_a_job_that_died_with_its_worker_comes_back() {
    check_sharing(|env, holder, held| {
        env.cut_the_power(holder);
        assert_eq!(env.wait(held).state, "interrupted");
    });
}
