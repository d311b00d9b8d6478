//! What reading commands cost on a full store, and how much memory a coordinator takes.

use std::process::Stdio;
use std::time::Duration;

use crate::harness::{COVEY, Scratch, heading, median, memory_of, ratio, run, shown, time};
use crate::repository;
use crate::waves::{AGENT, ATTEMPTS, CHECK};

const PAST_RUNS: usize = 1000;

pub fn reads() {
    let scratch = Scratch::new();
    let repository = repository::generate(&scratch, 25);
    for past in 1..=PAST_RUNS {
        // `status` replays the latest run, so that one is of a real size.
        let size = if past == PAST_RUNS { "--runs 8 --max-waves 3" } else { "--runs 1" };
        let mut start = scratch.line(COVEY, &repository, &format!("swarm start --json {size}"));
        run(start.args(["--validate", CHECK, "--", "sh", "-c", AGENT]));
    }
    let lines = ["swarm list", "swarm list --json", "swarm status", "swarm status --json"];
    let mut commands = vec![scratch.command("/bin/true", &repository)];
    commands.extend(lines.map(|line| scratch.line(COVEY, &repository, line)));
    let mut samples = vec![Vec::new(); commands.len()];
    for _ in 0..300 {
        for (command, samples) in commands.iter_mut().zip(&mut samples) {
            samples.push(time(|| {
                assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success())
            }));
        }
    }
    let medians: Vec<Duration> = samples.into_iter().map(median).collect();
    heading(&[&format!("With {PAST_RUNS} past runs"), "Time", "Starts of `true`"]);
    for (line, took) in ["true"].into_iter().chain(lines).zip(&medians) {
        println!("| `{line}` | {} | {} |", shown(*took), ratio(*took, medians[0]));
    }
}

pub fn memory() {
    heading(&[&format!("{ATTEMPTS} attempts, 3 waves"), "The coordinator's peak memory"]);
    for (work, files, noise) in [
        ("200 files, quiet agents", 200, "true"),
        ("200 files, each agent prints 500 MB", 200, "yes | head -c 500000000"),
        ("20000 files, quiet agents", 20_000, "true"),
    ] {
        let scratch = Scratch::new();
        let repository = repository::generate(&scratch, files);
        let mut start = scratch.line(COVEY, &repository, &format!("swarm start --runs {ATTEMPTS} --max-waves 3"));
        start.args(["--validate", CHECK, "--", "sh", "-c", &format!("{noise}; {AGENT}")]);
        let mut covey = start.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // The kernel keeps the peak, and forgets it when the process ends.
        let mut peak = 0.0;
        while let Some(so_far) = memory_of(covey.id(), "VmHWM") {
            peak = so_far;
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(covey.wait().unwrap().success());
        println!("| {work} | {peak:.0} MB |");
    }
}
