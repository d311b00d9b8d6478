//! What only a store that machines share must do.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex, RwLock};
use std::time::Duration;

use covey_pipelines::ids::{EnvId, JobId, MachineId, WorkerId};
use covey_pipelines::job::JobRun;
use covey_pipelines::run::Input;
use covey_pipelines::step::StepState;
use covey_pipelines::units::Timestamp;
use covey_queue::Opening::{Reads, Writes};
use covey_queue::{Appetite, Claimed, Error, Result, Ticket, Writer};

use crate::Backend;
use crate::bench::{Bench, exited, in_queue, locking, name, needing, plan};
use crate::postgres::Postgres;

const NOW: Timestamp = Timestamp(1_000_000);

fn claim(store: &Writer, machine: &MachineId, slots: u32) -> Result<Vec<JobRun>> {
    let worker = &WorkerId::new(format!("{machine}.worker"));
    let appetite =
        Appetite { worker, queues: Some(&[]), pipelines: Vec::new(), labels: None, slots, ahead: 0, spoken_for: &[] };
    let ticket = || Ticket { record: worker.to_string(), serial: 1, boot: None };
    let jobs = store.claim(NOW, appetite, &store.running_steps()?, ticket)?.steps.into_iter();
    Ok(jobs.filter_map(|claim| if let Claimed::Job(run, _) = claim.of { Some(*run) } else { None }).collect())
}

fn end(store: &Writer, jobs: &mut [JobRun]) -> Result<()> {
    let ending = |run: &JobRun| [Input::Ended { step: run.steps().last().unwrap().0, tries: 1, outcome: exited(0) }];
    store
        .advance_all(NOW, jobs.iter_mut().map(|run| (ending(run), run)).map(|(end, run)| (run, end)).collect())
        .map(drop)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn machines_claim_and_end_plain_jobs_at_the_same_time_and_each_once() {
    let postgres = Postgres::start();
    let mut bench = Bench::new(&postgres);
    let added = bench.add_all((0..2000).map(|_| plan()));
    let (all_inside, ran) = (Barrier::new(8), Mutex::new(Vec::<JobId>::new()));
    std::thread::scope(|threads| {
        for number in 0..8 {
            let (postgres, all_inside, ran) = (&postgres, &all_inside, &ran);
            threads.spawn(move || {
                let (mut store, machine) = (postgres.connect(), MachineId::new(format!("m{number}")));
                // None commits before all have claimed, which a lock or a wait for a row would not allow.
                let first = |store: &Writer| claim(store, &machine, 7).inspect(|_| _ = all_inside.wait());
                let mut held = store.write_alongside(&machine, Reads, first).unwrap();
                assert_eq!(held.len(), 7);
                while !held.is_empty() {
                    ran.lock().unwrap().extend(held.iter().map(|run| run.id.job().unwrap()));
                    let next = |store: &Writer| end(store, &mut held).and_then(|()| claim(store, &machine, 7));
                    held = store.write_alongside(&machine, Writes, next).unwrap();
                }
            });
        }
    });
    let mut ran = ran.into_inner().unwrap();
    ran.sort();
    assert_eq!(ran, added);
    let counts = bench.read(|store| store.counts()).remove(&name("default")).unwrap();
    assert_eq!((counts[&StepState::Succeeded], counts.values().sum::<u64>()), (2000, 2000));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_concerns_another_worker_is_refused_alongside_it() {
    let (postgres, machine) = (Postgres::start(), MachineId::new("m"));
    let mut bench = Bench::new(&postgres);
    bench.set("narrow", |queue| queue.slots = 1.try_into().ok());
    for plan in [locking(&["gpu"]), in_queue("narrow")] {
        let [id] = bench.add([plan]);
        let claimed = bench.store.write_alongside(&machine, Reads, |store| claim(store, &machine, 1));
        assert!(matches!(claimed, Err(Error::NotAlone)));
        assert_eq!(bench.claim("alone", 1), [id]);
        bench.end(id, 0);
    }
    let [needed] = bench.add([plan()]);
    bench.add([needing(&[needed])]);
    let mut held = bench.store.write_alongside(&machine, Reads, |store| claim(store, &machine, 1)).unwrap();
    assert!(matches!(
        bench.store.write_alongside(&machine, Writes, |store| end(store, &mut held)),
        Err(Error::NotAlone)
    ));
    assert_eq!(bench.states([needed]), [StepState::Running]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_with_a_step_counts_as_alive_until_its_machines_lease_has_run_out() {
    let (postgres, machine, worker) = (Postgres::start(), MachineId::new("m"), WorkerId::new("m.worker"));
    let mut bench = Bench::new(&postgres);
    let is_alive = |bench: &mut Bench| bench.read(|store| store.under_lease([&worker])).contains(&worker);
    bench.write(|store, _| store.renew_lease(&machine, "host", Duration::from_secs(3600)));
    assert!(!is_alive(&mut bench), "it has neither enrolled nor claimed");
    bench.add([plan()]);
    bench.write(|store, _| claim(store, &machine, 1));
    bench.write(|store, _| store.renew_lease(&machine, "host", Duration::ZERO));
    assert!(is_alive(&mut bench), "a shorter lease does not replace a longer one");
    postgres.sql("UPDATE covey.machines SET lease_until = lease_until - 3600001");
    assert!(!is_alive(&mut bench));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_statement_that_is_not_waited_for_still_fails_its_transaction() {
    let postgres = Postgres::start();
    let mut bench = Bench::new(&postgres);
    postgres.sql("ALTER TABLE covey.counts ADD CHECK (jobs < 2)");
    let env = crate::bench::env();
    let two = |store: &Writer| store.add_jobs(NOW, [plan(), plan()].map(|plan| (plan.into(), &env)));
    assert!(bench.store.write(two).is_err());
    assert_eq!(postgres.sql("SELECT count(*) FROM covey.runs"), "0");
    bench.add([plan()]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn questions_that_are_asked_ahead_are_answered_as_if_in_their_place() {
    let (postgres, machine) = (Postgres::start(), MachineId::new("m"));
    let mut bench = Bench::new(&postgres);
    let turn = |store: &Writer| {
        let before = store.running_steps()?.len();
        Result::<_>::Ok((before, claim(store, &machine, 9)?.len(), store.running_steps()?.len()))
    };
    assert_eq!(bench.store.write_alongside(&machine, Reads, turn).unwrap(), (0, 0, 0));
    for (running, opening) in [Reads, Writes, Reads].into_iter().enumerate() {
        bench.add([plan()]);
        assert_eq!(bench.store.write_alongside(&machine, opening, turn).unwrap(), (running, 1, running + 1));
    }
    // The job that this turn locks on a guess is free again after it.
    let [id] = bench.add([plan()]);
    bench.store.write_alongside(&machine, Reads, |store| store.workers()).unwrap();
    assert_eq!(bench.claim("other", 1), [id]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn more_machines_than_may_write_at_once_all_get_their_turn() {
    let postgres = Postgres::start();
    let mut bench = Bench::new(&postgres);
    let added = bench.add_all((0..40).map(|_| plan()));
    let mut stores: Vec<_> = added.iter().map(|_| postgres.connect()).collect();
    let (inside, gate, ran) = (AtomicUsize::new(0), RwLock::new(()), Mutex::new(Vec::new()));
    std::thread::scope(|threads| {
        let closed = gate.write().unwrap();
        for (number, store) in stores.iter_mut().enumerate() {
            let (machine, inside, gate, ran) = (MachineId::new(format!("m{number}")), &inside, &gate, &ran);
            threads.spawn(move || {
                let turn = |store: &Writer| {
                    inside.fetch_add(1, Ordering::SeqCst);
                    drop(gate.read().unwrap());
                    claim(store, &machine, 1)
                };
                let claimed = store.write_alongside(&machine, Reads, turn).unwrap();
                ran.lock().unwrap().extend(claimed.iter().map(|run| run.id.job().unwrap()));
            });
        }
        // The first in line sleeps between its looks for a lane.
        let in_line = "SELECT count(*) FROM pg_stat_activity WHERE wait_event IN ('relation', 'PgSleep')";
        let waiting = || postgres.sql(in_line).parse::<usize>().unwrap();
        while inside.load(Ordering::SeqCst) + waiting() < added.len() {}
        assert_eq!(inside.load(Ordering::SeqCst), 8);
        drop(closed);
    });
    let mut ran = ran.into_inner().unwrap();
    ran.sort();
    assert_eq!(ran, added);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_reads_few_rows_though_the_statistics_are_of_empty_tables() {
    const JOBS: usize = 2000;
    let (postgres, machine) = (Postgres::start_with("autovacuum = off"), MachineId::new("m"));
    let mut bench = Bench::new(&postgres);
    postgres.sql("VACUUM ANALYZE");
    let (plan, env) = (Arc::new(plan()), EnvId::nothing());
    bench.write(|store, now| store.add_jobs(now, std::iter::repeat_n((plan.clone(), &env), JOBS)));
    let mut held = Vec::new();
    for _ in 0..=JOBS / 20 {
        let next = |store: &Writer| end(store, &mut held).and_then(|()| claim(store, &machine, 20));
        held = bench.store.write_alongside(&machine, Writes, next).unwrap();
    }

    // A connection reports its counts as it ends.
    let others = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    postgres.sql(&format!("SELECT pg_terminate_backend(pid, 60000) {others}"));
    let read = postgres.sql(
        "SELECT (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes) + (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)",
    );
    assert!((JOBS..20 * JOBS).contains(&read.parse().unwrap()), "{read} rows were read");
}
