//! What confinement, wide waves and backlogs cost.

use std::path::Path;
use std::time::{Duration, SystemTime};

use covey_pipelines::units::Timestamp;
use serde_json::Value;

use crate::harness::{COVEY, Scratch, data, heading, median, ratio, run, shown, time};
use crate::repository;
use crate::waves::{AGENT, CHECK};

pub const SECTIONS: &[(&str, fn())] = &[("confinement", confinement), ("wide-waves", wide_waves), ("backlog", backlog)];

/// The times of a run's waves after its first, by its ledger. That leaves out the look at the checkout that
/// follows an unconfined wave, which would flatter confinement.
fn warm_waves(user: &Scratch, repository: &Path, flags: &str) -> Vec<Duration> {
    let mut swarm = user.line(COVEY, repository, &format!("swarm start --json {flags}"));
    nix::unistd::sync();
    let report = data(swarm.args(["--validate", CHECK, "--", "sh", "-c", AGENT]));
    assert_eq!(report["confined"], !flags.contains("--no-confine"));
    let (mut marks, mut cursor) = (Vec::<Timestamp>::new(), Some(String::new()));
    while let Some(from) = cursor {
        let page: Value = serde_json::from_slice(&run(&mut user.line(
            COVEY,
            repository,
            &format!("runs events --json --limit 500 {from}"),
        )))
        .unwrap();
        let is_mark = |event: &&Value| event["type"] == "wave_started" || event["type"] == "wave_ended";
        marks.extend(
            page["data"]
                .as_array()
                .unwrap()
                .iter()
                .filter(is_mark)
                .map(|event| event["at"].as_str().unwrap().parse::<Timestamp>().unwrap()),
        );
        cursor = page["pagination"]["next_cursor"].as_str().map(|cursor| format!("--cursor {cursor}"));
    }
    marks.chunks(2).skip(1).map(|wave| wave[1].since(wave[0])).collect()
}

/// The median warm wave under each set of flags, taken in turns.
fn side_by_side(files: usize, rounds: usize, flags: [&str; 2]) -> [Duration; 2] {
    let user = Scratch::new();
    let (repository, mut waves) = (repository::generate(&user, files), [Vec::new(), Vec::new()]);
    for side in (0..2).cycle().take(2 * rounds) {
        waves[side].extend(warm_waves(&user, &repository, flags[side]));
    }
    waves.map(median)
}

fn confinement() {
    heading(&["A warm wave of 8", "Unconfined", "Confined", "Ratio"]);
    for files in [200, 20_000] {
        let [free, confined] =
            side_by_side(files, 6, ["--runs 8 --max-waves 5 --no-confine", "--runs 8 --max-waves 5"]);
        println!("| {files} files | {} | {} | {} |", shown(free), shown(confined), ratio(confined, free));
    }
}

fn wide_waves() {
    heading(&["Time an attempt, on 2,000 files", "Wave of 10", "Wave of 100", "Ratio"]);
    for (name, parallel) in [("All at once", ""), ("`--parallel 10`", "--parallel 10")] {
        let flags = [10, 100].map(|runs| format!("--runs {runs} --max-waves 3 {parallel}"));
        let [narrow, wide] = side_by_side(2000, 2, [&flags[0], &flags[1]]);
        println!("| {name} | {} | {} | {} |", shown(narrow / 10), shown(wide / 100), ratio(wide / 10, narrow));
    }
}

fn backlog() {
    let mut random = fastrand::Rng::with_seed(1);
    let whole = ["50 tasks, 8 at once", "With no overhead", "Agents busy", "covey", "Agents busy"];
    heading(&[&whole[..], &["While tasks wait", "Until 8 work", "After the last agent"]].concat());
    let seconds = Vec::from_iter((0..50).map(|_| 2.0 + 8.0 * random.f64()));
    work_off("From 2 to 10 s", &seconds);
    let lengths = (0..50).map(|task| if task % 10 == 0 { 10.0 } else { 1.0 + 2.0 * random.f64() });
    work_off("From 1 to 3 s, and every tenth 10 s", &Vec::from_iter(lengths));
    work_off("From 20 to 100 s", &Vec::from_iter(seconds.iter().map(|length| 10.0 * length)));
}

fn work_off(name: &str, lengths: &[f64]) {
    const PARALLEL: usize = 8;
    let user = Scratch::new();
    let repository = repository::generate(&user, 2000);
    std::fs::create_dir(user.path("tasks")).unwrap();
    let mark = |task: usize| user.path(&format!("{task}.started"));
    for (task, seconds) in lengths.iter().enumerate() {
        let script = format!(": > '{}'; sleep {seconds:.3}; touch {task}.txt", mark(task).display());
        let text = format!("---\nvalidate: test -e {task}.txt\n---\n{script}\n");
        std::fs::write(user.path(&format!("tasks/{task:02}.md")), text).unwrap();
    }
    let mut swarm =
        user.line(COVEY, &repository, &format!("swarm start --json --runs 1 --parallel {PARALLEL} --tasks ../tasks"));
    swarm.args(["--validate", CHECK, "--", "sh", "-c", r#". "$COVEY_SWARM_SPEC_PATH""#]);
    nix::unistd::sync();
    let begun = SystemTime::now();
    let took = time(|| assert_eq!(data(&mut swarm)["accepted_count"], lengths.len()));

    let start = |task| mark(task).metadata().unwrap().modified().unwrap().duration_since(begun).unwrap().as_secs_f64();
    let mut spans =
        Vec::from_iter(lengths.iter().enumerate().map(|(task, length)| (start(task), start(task) + length)));
    spans.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (last_start, last_end) = (spans[spans.len() - 1].0, spans.iter().map(|span| span.1).fold(0.0, f64::max));
    let while_waiting = spans.iter().map(|(start, end)| end.min(last_start) - start).sum::<f64>() / last_start;

    // The same tasks in the same order, with nothing between them.
    let mut places = [0.0_f64; PARALLEL];
    lengths.iter().for_each(|length| *places.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap() += length);
    let (ideal, work) = (Duration::from_secs_f64(places.into_iter().fold(0.0, f64::max)), lengths.iter().sum::<f64>());
    let share = |agents: f64| format!("{:.1}%", 100.0 * agents / PARALLEL as f64);
    let [ideal, own] = [ideal, took].map(|wall| format!("{} | {}", shown(wall), share(work / wall.as_secs_f64())));
    let [start_up, tail] =
        [spans[PARALLEL - 1].0, took.as_secs_f64() - last_end].map(|it| shown(Duration::from_secs_f64(it)));
    println!("| {name} | {ideal} | {own} | {} | {start_up} | {tail} |", share(while_waiting));
}
