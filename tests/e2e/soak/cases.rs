//! What the soak meets only by chance, made to happen.

use serde_json::Value;

use super::machine::Machine;
use crate::jobs::support::{Job, now, seconds};
use crate::overnight::report;
use crate::support::{Background, Run, wait_until};

const YEAR: i64 = 365 * 24 * 3600;

fn wait_for_the_notice(covey: &Background) {
    wait_until("the full disk to be noticed", || covey.printed().contains("is full"));
}

#[test]
#[ignore = "needs user namespaces and libfaketime"]
fn a_worker_and_its_queue_outlast_a_full_disk() {
    let Some(machine) = Machine::enter() else { return };
    let add = |script| machine.covey("job add --shell").arg(script).exits(0);
    add("record started; await go");
    (0..5).for_each(|_| drop(add("echo said")));
    let worker = machine.covey("worker run --until-idle --slots 1").spawn();
    machine.wait_for("started", 1);

    machine.fill_disk(0);
    machine.release("go");
    wait_for_the_notice(&worker);
    machine.free_disk();

    worker.exits(0);
    let jobs: Vec<Job> = machine.covey("job list").data();
    assert_eq!(Vec::from_iter(jobs.iter().flat_map(Job::outcomes)), ["succeeded"; 6]);
    assert_eq!(machine.covey("job logs 2").exits(0).text(), "said\n");
}

#[test]
#[ignore = "needs user namespaces and libfaketime"]
fn work_that_an_agent_ends_on_a_full_disk_lands_once_there_is_room() {
    let Some(machine) = Machine::enter() else { return };
    let swarm = machine.covey("swarm start --runs 1").script("echo paid > work.txt; record started; await go").spawn();
    machine.wait_for("started", 1);

    machine.fill_disk(0);
    machine.release("go");
    wait_for_the_notice(&swarm);
    machine.free_disk();

    swarm.exits(0);
    let run: Run = machine.covey("swarm status").data();
    assert_eq!((machine.landed(&run), machine.recorded("started").len()), (vec!["work.txt".into()], 1));
}

#[test]
#[ignore = "needs user namespaces and libfaketime"]
fn a_clock_that_was_far_ahead_holds_up_no_retry_and_no_schedule() {
    let Some(machine) = Machine::enter() else { return };
    machine.set_clock(YEAR);
    machine.covey("schedule add nightly --cron @daily -- true").exits(0);
    machine.covey("job add --retries 1 --backoff 1h --shell").arg("test $COVEY_JOB_ATTEMPT = 2").exits(0);
    let _daemon = machine.covey("daemon run").spawn();
    wait_until("a failure", || machine.covey("job show 1").data::<Job>().outcomes() == ["failed"]);

    machine.set_clock(0);
    machine.covey("job add --wait -- true").exits(0);

    machine.covey("job wait 1").exits(0);
    let schedules: Value = machine.covey("schedule list").data();
    assert!(seconds(schedules[0]["next"].as_str()) < now() + 25.0 * 3600.0, "{schedules}");
}

#[test]
#[ignore = "needs user namespaces and libfaketime"]
fn a_clock_that_is_set_back_lengthens_neither_a_wait_for_a_provider_nor_a_swarms_time() {
    let Some(machine) = Machine::enter() else { return };
    let limited = report(r#"{"error": {"kind": "rate_limited", "message": "slow down"}}"#);
    let agent = format!("record tries; if [ -e $SYNC/go ]; then touch done; exit; fi; {limited}");
    let status = || machine.covey("swarm status").data::<Value>();
    machine.set_clock(YEAR);
    let swarm = machine.covey("swarm start --runs 1 --max-time 1h").script(&agent).spawn();
    machine.wait_for("tries", 1);
    wait_until("the limit", || status()["waves"][0]["attempts"][0]["limits_met"].as_u64() > Some(0));

    machine.set_clock(0);
    machine.release("go");

    swarm.exits(0);
    let left = seconds(status()["deadline"].as_str()) - now();
    assert!((3000.0..3660.0).contains(&left), "{left}");
}

#[test]
#[ignore = "needs user namespaces and libfaketime"]
fn a_step_that_is_under_way_keeps_its_deadline_when_the_clock_is_set_back() {
    let Some(machine) = Machine::enter() else { return };
    machine.set_clock(YEAR);
    let start = machine.covey("swarm start --json --runs 1 --max-time 3s --no-preflight --setup");
    let swarm = start.arg("record began; await go").script("hang agent").spawn();
    machine.wait_for("began", 1);

    machine.set_clock(0);
    machine.release("go");

    swarm.exits(1).data::<Run>().assert_verdicts(&["timed_out"]);
}
