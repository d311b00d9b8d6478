//! The queue on PostgreSQL, with its default settings, beside graphile-worker. `GRAPHILE_WORKER` names the folder
//! in which that is installed.

#[path = "../../e2e/support/postgres.rs"]
#[allow(dead_code, reason = "the end-to-end tests use the rest")]
mod postgres;
mod worker;

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use covey_queue::{SCHEMA, Subscription};

use self::postgres::Postgres;
use self::worker::{Worker, add, connect};
use crate::harness::{Scratch, heading, median, ratio, run, shown, time};
use crate::peers::Background;

pub const SECTIONS: &[(&str, fn())] =
    &[("postgres-throughput", throughput), ("postgres-latency", latency), ("postgres-workers", workers)];

const JOBS: usize = 20_000;
const MILLION: usize = 1_000_000;
/// The most that a real worker claims beyond its slots, when its jobs are this short.
const AHEAD: u32 = 96;

fn graphile(postgres: &Postgres, arguments: &str) -> Option<Duration> {
    std::env::var_os("GRAPHILE_WORKER")?;
    postgres.sql("DROP SCHEMA IF EXISTS graphile_worker CASCADE");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/bench/shared_store/graphile.mjs");
    let printed = run(Command::new("node").arg(script).arg(postgres.url()).args(arguments.split(' ')));
    let samples = String::from_utf8(printed).unwrap();
    Some(median(samples.lines().map(|line| Duration::from_secs_f64(line.parse::<f64>().unwrap() / 1e3))))
}

fn fill(postgres: &Postgres, jobs: usize) {
    add(&mut connect(&postgres.url()), jobs);
    postgres.sql("VACUUM ANALYZE");
}

fn throughput() {
    let postgres = Postgres::start_with("");
    let covey = |at_a_time| {
        fill(&postgres, JOBS);
        let mut worker = Worker::enrol(&postgres.url(), at_a_time);
        time(|| while worker.take_turn() > 0 {})
    };
    let rate = |took: Duration| format!("{:.0}", JOBS as f64 / took.as_secs_f64());
    heading(&["Slots", "covey claims at a time", "covey, jobs/s", "graphile-worker", "its jobs/s", "covey's lead"]);
    for (slots, ahead, mode) in
        [(1, AHEAD, "defaults"), (24, AHEAD, "defaults"), (24, 0, "defaults"), (24, AHEAD, "batched")]
    {
        let rounds =
            [(); 3].map(|()| (covey(slots + ahead), graphile(&postgres, &format!("throughput {JOBS} {slots} {mode}"))));
        let ours = median(rounds.map(|round| round.0));
        let theirs = rounds[0].1.map(|_| median(rounds.iter().filter_map(|round| round.1)));
        let theirs =
            theirs.map_or("not installed | ".into(), |theirs| format!("{} | {}", rate(theirs), ratio(theirs, ours)));
        println!("| {slots} | {} | {} | {mode} | {theirs} |", slots + ahead, rate(ours));
    }

    fill(&postgres, JOBS);
    let scratch = Scratch::new();
    let mut real = scratch.line(crate::harness::COVEY, &scratch.path(""), "worker run --until-idle");
    println!(
        "\nThe real worker, running `true`: {} jobs/s",
        rate(time(|| drop(run(real.env("COVEY_STORAGE_URL", postgres.url())))))
    );
}

const SAMPLES: usize = 100;

fn latency_of_covey(postgres: &Postgres) -> Duration {
    let (mut submitter, mut worker) = (connect(&postgres.url()), Worker::enrol(&postgres.url(), 1));
    let ((ring, rings), (start, starts)) = (mpsc::channel(), mpsc::channel());
    let _news = Subscription::new(postgres.url().parse().unwrap(), &SCHEMA, move || _ = ring.send(()));
    std::thread::spawn(move || {
        for () in rings {
            while worker.take_turn() > 0 {
                start.send(Instant::now()).unwrap();
            }
        }
    });
    median((0..SAMPLES).map(|_| {
        std::thread::sleep(Duration::from_millis(20));
        let began = Instant::now();
        add(&mut submitter, 1);
        starts.recv().unwrap() - began
    }))
}

fn latency() {
    let postgres = Postgres::start_with("");
    // In turns, since the time of a sync drifts.
    let rounds =
        [(); 9].map(|()| (latency_of_covey(&postgres), graphile(&postgres, &format!("latency {SAMPLES} 1 defaults"))));
    let ours = median(rounds.map(|round| round.0));
    heading(&["From a connected submitter to the start", "Median", "Against covey"]);
    println!("| covey | {} | |", shown(ours));
    if let Some(theirs) = rounds[0].1.map(|_| median(rounds.iter().filter_map(|round| round.1))) {
        println!("| graphile-worker | {} | {} |", shown(theirs), ratio(theirs, ours));
    }

    let scratch = Scratch::new();
    let covey = |line| {
        let mut command = scratch.line(crate::harness::COVEY, &scratch.path(""), line);
        command.env("COVEY_STORAGE_URL", postgres.url()).env("COVEY_DAEMON_AUTOSTART", "false");
        command
    };
    let _worker = Background::spawn(&mut covey("worker run"));
    let whole = median((0..50).map(|_| time(|| drop(run(&mut covey("job add --wait -- true"))))));
    println!("\n`covey job add --wait -- true`, from its start to its exit: {}", shown(whole));
}

fn workers() {
    const COUNTS: [usize; 5] = [2, 4, 10, 30, 100];
    let postgres = Postgres::start_with("max_connections = 150");
    fill(&postgres, MILLION);
    // A database is copied only while nobody is connected to it.
    postgres.sql("CHECKPOINT");
    postgres.restart();
    let rounds = [(); 3].map(|()| COUNTS.map(|count| times_of_workers(&postgres, count)));
    let rates: [[f64; 2]; COUNTS.len()] = std::array::from_fn(|count| {
        let rate = |part: usize, jobs| jobs as f64 / median(rounds.map(|round| round[count][part])).as_secs_f64();
        [rate(0, MILLION), rate(1, MILLION / 5)]
    });
    heading(&["Workers", "Jobs/s, the whole million", "Of the best", "Jobs/s, its first fifth", "Of the best"]);
    for (count, own) in COUNTS.into_iter().zip(rates) {
        let best = |part: usize| rates.iter().map(|rate| rate[part]).fold(0.0, f64::max);
        let cells = [0, 1].map(|part| format!("{:.0} | {:.2}", own[part], own[part] / best(part)));
        println!("| {count} | {} |", cells.join(" | "));
    }
}

/// For the million and for its first fifth. Each count works through a copy of its own.
fn times_of_workers(postgres: &Postgres, count: usize) -> [Duration; 2] {
    postgres.sql("DROP DATABASE IF EXISTS copy WITH (FORCE)");
    postgres.sql("CREATE DATABASE copy TEMPLATE postgres STRATEGY FILE_COPY");
    let (url, claimed, first_fifth) = (postgres.url() + "?dbname=copy", AtomicUsize::new(0), OnceLock::new());
    let mut workers: Vec<Worker> = (0..count).map(|_| Worker::enrol(&url, 24 + AHEAD)).collect();
    let began = Instant::now();
    std::thread::scope(|threads| {
        for worker in &mut workers {
            threads.spawn(|| {
                while let more @ 1.. = worker.take_turn() {
                    if claimed.fetch_add(more, Ordering::Relaxed) >= MILLION / 5 {
                        first_fifth.get_or_init(|| began.elapsed());
                    }
                }
            });
        }
    });
    assert_eq!(claimed.load(Ordering::Relaxed), MILLION);
    [began.elapsed(), *first_fifth.get().unwrap()]
}
