//! The queue: trivial shell jobs on two slots, with their submission and its durability included.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::harness::{COVEY, Scratch, data, heading, median, memory_of, ratio, run, shown, time, time_settled};
use crate::peers::{self, Background, Pueue, is_installed, until};

const JOBS: usize = 3000;
/// pueue takes too long over all of them, and is slower for each job the more it has.
const PUEUE_JOBS: usize = 100;
const MILLION: usize = 1_000_000;
const ROUNDS: usize = 5;

fn covey(user: &Scratch, line: &str) -> Command {
    let mut command = user.line(COVEY, &user.path(""), line);
    command.env("COVEY_DAEMON_AUTOSTART", "false");
    command
}

/// Writes `count` lines to the file `jobs`, with each line's number for `N`.
fn write_batch(user: &Scratch, line: &str, count: usize) -> Vec<String> {
    let lines: Vec<String> = (0..count).map(|number| line.replace('N', &number.to_string())).collect();
    fs::write(user.path("jobs"), lines.join("\n") + "\n").unwrap();
    lines
}

fn succeeded(user: &Scratch) -> u64 {
    data(&mut covey(user, "queue list --json"))[0]["counts"]["succeeded"].as_u64().unwrap()
}

pub fn throughput() {
    for line in ["true N", "echo job N"] {
        let scratch = Scratch::new();
        let lines = write_batch(&scratch, line, JOBS);
        let piped = |program: &str, words: &[&str]| {
            let mut command = scratch.command(program, &scratch.path(""));
            run(command.args(words).stdin(File::open(scratch.path("jobs")).unwrap()).stdout(Stdio::null()));
        };
        let own = || {
            let user = Scratch::new();
            let took = time_settled(|| {
                run(covey(&user, "job add --batch").arg(scratch.path("jobs")));
                run(&mut covey(&user, "worker run --slots 2 --until-idle"));
            });
            assert_eq!(succeeded(&user), JOBS as u64);
            // Removed later, since ext4 is slow to create files just after many were deleted.
            (took, user)
        };
        let xargs = || time_settled(|| piped("xargs", &["-P2", "-d", "\n", "-n1", "sh", "-c"]));
        let rounds: Vec<_> = (0..ROUNDS).map(|_| (own(), xargs())).collect();
        let covey = median(rounds.iter().map(|((took, _), _)| *took));

        heading(&[&format!("{JOBS} jobs of `{line}`"), "Time", "Jobs a second", "covey's speed over it"]);
        let row = |name: &str, jobs: usize, took: Option<Duration>| match took {
            Some(took) => {
                let (rate, scaled) = (jobs as f64 / took.as_secs_f64(), took.mul_f64(JOBS as f64 / jobs as f64));
                println!("| {name} | {} | {rate:.0} | {} |", shown(took), ratio(scaled, covey));
            }
            None => println!("| {name} | not installed | | |"),
        };
        row("covey", JOBS, Some(covey));
        row("`xargs -P2 sh -c`", JOBS, Some(median(rounds.iter().map(|(_, xargs)| *xargs))));
        row(
            "GNU parallel",
            JOBS,
            is_installed("parallel").then(|| time_settled(|| piped("parallel", &["--will-cite", "-j2"]))),
        );
        row("task-spooler", JOBS, is_installed("tsp").then(|| time_settled(|| peers::task_spooler(&lines))));
        let pueue = is_installed("pueued").then(Pueue::start);
        row(
            &format!("pueue, {PUEUE_JOBS} jobs"),
            PUEUE_JOBS,
            pueue.map(|it| time_settled(|| it.run_all(&lines[..PUEUE_JOBS]))),
        );
        println!();
    }
}

pub fn batch() {
    let scratch = Scratch::new();
    heading(&["Adding a batch", "`sqlite3` import", "covey", "Times as long"]);
    for jobs in [100_000, MILLION] {
        write_batch(&scratch, "echo job N", jobs);
        let round = |_| {
            let user = Scratch::new();
            let mut import = scratch.command("sqlite3", &scratch.path(""));
            import.arg(user.path("plain.db")).args(["CREATE TABLE jobs (line)", ".import jobs jobs"]);
            let own = time_settled(|| drop(run(covey(&user, "job add --batch").arg(scratch.path("jobs")))));
            (time_settled(|| drop(run(&mut import))), own)
        };
        let (import, own): (Vec<_>, Vec<_>) = (0..if jobs == MILLION { 1 } else { ROUNDS }).map(round).unzip();
        let (import, own) = (median(import), median(own));
        println!("| {jobs} lines | {} | {} | {} |", shown(import), shown(own), ratio(own, import));
    }
}

pub fn million() {
    let users = [Scratch::new(), Scratch::new(), Scratch::new()];
    let [_, waiting, finished] = &users;
    // In the same queue, behind the jobs that are timed.
    write_batch(waiting, "true N", MILLION);
    run(&mut covey(waiting, "job add --priority -1 --batch jobs"));
    // Skipping ends a job, with a ledger of its own, much sooner than running it would.
    write_batch(finished, "true N", MILLION);
    for line in ["job add --shell true", "job add --needs 1 --batch jobs", "job cancel 1"] {
        run(&mut covey(finished, line));
    }
    users.iter().for_each(|user| drop(write_batch(user, "true N", JOBS)));

    let run_jobs = |user: &Scratch| {
        let mut worker = None;
        let took = time_settled(|| {
            let ids = data(&mut covey(user, "job add --json --batch jobs"))["ids"].take();
            worker = Some(Background::spawn(&mut covey(user, "worker run --slots 2")));
            // The worker goes on to the waiting million, so the last job is what is waited for.
            run(covey(user, "job add --wait --shell true --needs").arg(ids[JOBS - 1].as_str().unwrap()));
        });
        drop(worker);
        took
    };
    let list = |line: &'static str| move |user: &Scratch| time(|| drop(run(&mut covey(user, line))));
    heading(&["Work", "Empty store", "A million waiting", "A million finished"]);
    let row = |work: &str, rounds: usize, measure: &dyn Fn(&Scratch) -> Duration| {
        let samples: Vec<[Duration; 3]> = (0..rounds).map(|_| users.each_ref().map(measure)).collect();
        let [empty, waiting, finished] = std::array::from_fn(|user| median(samples.iter().map(|round| round[user])));
        let beside = |took| format!("{} ({})", shown(took), ratio(took, empty));
        println!("| {work} | {} | {} | {} |", shown(empty), beside(waiting), beside(finished));
    };
    row(&format!("{JOBS} jobs"), ROUNDS, &run_jobs);
    for line in ["job list", "job list --state succeeded", "queue list"] {
        row(&format!("`{line}`"), 200, &list(line));
    }
}

pub fn latency() {
    let user = Scratch::new();
    let (pipe, pueue) = (user.path("started"), is_installed("pueued").then(Pueue::start));
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let daemon = Background::spawn(&mut covey(&user, "daemon run"));
    until(|| data(&mut covey(&user, "daemon status --json"))["running"] == true);
    let job = format!("echo > {}", pipe.display());
    let start = |mut add: Command| {
        // An uneven pause, so that a peer's polling is met at every phase.
        std::thread::sleep(Duration::from_millis(fastrand::u64(100..400)));
        let mut client = None;
        let took = time(|| {
            client = Some(Background::spawn(add.arg(&job)));
            fs::read(&pipe).unwrap();
        });
        assert!(client.unwrap().0.wait().unwrap().success());
        took
    };
    let (own, theirs): (Vec<_>, Vec<_>) = (0..25)
        .map(|_| (start(covey(&user, "job add --shell")), pueue.as_ref().map(|it| start(it.client("add --")))))
        .unzip();

    heading(&["An idle daemon", "From `add` to the start", "Memory", "CPU in 10 s"]);
    let cpu = |pid: u32| {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let nanos = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
        };
        Duration::from_nanos(threads.filter_map(nanos).sum())
    };
    let row = |name: &str, pid: u32, samples: Vec<Duration>| {
        // Past the time for which spare threads are kept, since a thread's CPU time goes with it.
        std::thread::sleep(Duration::from_secs(11));
        let before = cpu(pid);
        std::thread::sleep(Duration::from_secs(10));
        let (used, memory) = (cpu(pid).saturating_sub(before), memory_of(pid, "VmRSS").unwrap());
        println!("| {name} | {} | {memory:.0} MB | {} |", shown(median(samples)), shown(used));
    };
    row("covey", daemon.0.id(), own);
    pueue.iter().for_each(|pueue| row("pueue", pueue.daemon.0.id(), theirs.iter().flatten().copied().collect()));
}
