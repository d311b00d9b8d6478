//! Gates on a noisy machine: real comparisons of a CPU loop, beside bursts of load.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, hint, thread};

use serde_json::Value;

use crate::harness::{COVEY, Scratch, heading, median, run, time};

const SAMPLE: Duration = Duration::from_millis(5);
const VERDICTS: [&str; 4] = ["pass", "inconclusive", "regression", "failed"];

fn write_loop(user: &Scratch, turns: u64) {
    fs::write(user.path("repository/loop.awk"), format!("BEGIN {{ for (i = 0; i < {turns}; i++) sum += i }}\n"))
        .unwrap();
}

/// How many turns of the loop take [`SAMPLE`] on this machine.
fn calibrate(user: &Scratch) -> u64 {
    const TRIAL: u64 = 1_000_000;
    write_loop(user, TRIAL);
    let took =
        median((0..5).map(|_| time(|| drop(run(&mut user.line("awk", &user.path("repository"), "-f loop.awk"))))));
    (TRIAL as f64 * SAMPLE.div_duration_f64(took)) as u64
}

/// Spins and rests by turns, for uneven times.
fn hog(stop: &AtomicBool) {
    while !stop.load(Ordering::Relaxed) {
        let end = Instant::now() + Duration::from_millis(fastrand::u64(5..100));
        while Instant::now() < end {
            hint::spin_loop();
        }
        thread::sleep(Duration::from_millis(fastrand::u64(5..200)));
    }
}

pub fn gates() {
    // Not scoped, so that a failed comparison ends the benchmark instead of waiting for the hog.
    static STOP: AtomicBool = AtomicBool::new(false);
    let user = Scratch::new();
    let repository = user.path("repository");
    fs::create_dir(&repository).unwrap();
    let git = |line: &str| run(&mut user.line("git", &repository, line));
    git("init -q -b main");
    let turns = calibrate(&user);
    for (tag, turns) in [("base", turns), ("same", turns), ("slower", turns * 6 / 5)] {
        write_loop(&user, turns);
        git("add -A");
        git(&format!("-c user.name=bench -c user.email=bench@example.invalid commit -q --allow-empty -m {tag}"));
        git(&format!("tag {tag}"));
    }

    let hog = thread::spawn(|| hog(&STOP));
    heading(&[&["Candidate", "Runs"][..], &VERDICTS, &["Mean pairs"]].concat());
    for (name, tag, runs) in [("Unchanged", "same", 100), ("20% more work", "slower", 20)] {
        let line = format!("bench compare --json --baseline base --candidate {tag} -- awk -f loop.awk");
        let compare = |_| {
            // A regression exits 1.
            let output = user.line(COVEY, &repository, &line).output().unwrap();
            let envelope = serde_json::from_slice::<Value>(&output.stdout);
            envelope.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))["data"].take()
        };
        let reports: Vec<Value> = (0..runs).map(compare).collect();
        let counts =
            VERDICTS.map(|verdict| reports.iter().filter(|report| report["verdict"] == verdict).count().to_string());
        let pairs: f64 = reports.iter().filter_map(|report| report["metrics"][0]["samples"].as_f64()).sum();
        println!("| {name} | {runs} | {} | {:.1} |", counts.join(" | "), pairs / f64::from(runs));
    }
    STOP.store(true, Ordering::Relaxed);
    hog.join().unwrap();
}
