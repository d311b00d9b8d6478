//! What a wave costs when the agents and the check cost nothing.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::harness::{COVEY, Scratch, data, heading, median, ratio, shown, time_settled};
use crate::{repository, worktrees};

pub const ATTEMPTS: usize = 8;
pub const AGENT: &str = r#"echo "$COVEY_SWARM_CHILD_ID" > "$COVEY_SWARM_CHILD_ID.txt""#;
pub const CHECK: &str = "test -f program.md";

fn covey(user: &Scratch, repository: &Path, waves: usize) -> Duration {
    let mut command =
        user.line(COVEY, repository, &format!("swarm start --json --runs {ATTEMPTS} --max-waves {waves}"));
    command.args(["--validate", CHECK, "--", "sh", "-c", AGENT]);
    time_settled(|| assert_eq!(data(&mut command)["accepted_count"], ATTEMPTS * waves))
}

fn baseline(user: &Scratch, repository: &Path, waves: usize) -> Duration {
    time_settled(|| assert_eq!(worktrees::swarm(user, repository, waves, || ()), ATTEMPTS * waves))
}

pub fn compare(files: usize, rounds: usize) {
    let scratch = Scratch::new();
    let repository = repository::generate(&scratch, files);
    let samples: Vec<[Duration; 6]> = (0..rounds)
        .map(|_| {
            let (first, second) = (Scratch::new(), Scratch::new());
            [
                baseline(&scratch, &repository, 1),
                covey(&first, &repository, 1),
                baseline(&scratch, &repository, 3),
                covey(&second, &repository, 3),
                covey(&second, &repository, 1),
                covey(&second, &repository, 3),
            ]
        })
        .collect();
    let [plain_one, cold_one, plain_three, cold_three, warm_one, warm_three] =
        std::array::from_fn(|column| median(samples.iter().map(|round| round[column])));

    heading(&[&format!("{ATTEMPTS} attempts on {files} files"), "Fresh worktrees", "covey", "Faster by"]);
    let further = |three: Duration, one: Duration| three.saturating_sub(one) / 2;
    for (work, plain, covey) in [
        ("The first wave ever", plain_one, cold_one),
        ("The first three waves", plain_three, cold_three),
        ("A later run of one wave", plain_one, warm_one),
        ("Each further wave", further(plain_three, plain_one), further(warm_three, warm_one)),
    ] {
        println!("| {work} | {} | {} | {} |", shown(plain), shown(covey), ratio(plain, covey));
    }
}

/// By the free space that goes, since files may share their blocks. `TMPDIR` chooses the file system.
pub fn disk() {
    let user = Scratch::new();
    let repository = repository::generate(&user, 20_000);
    let free = || {
        nix::unistd::sync();
        covey_process::files::free_space(&repository).unwrap() as f64 / 1e6
    };
    let before = free();
    covey(&user, &repository, 1);
    let (between, mut least) = (free(), 0.0);
    worktrees::swarm(&user, &repository, 1, || least = free());
    let (own, plain) = (before - between, between - least);
    heading(&["Disk space", "Fresh worktrees", "covey", "Share"]);
    println!("| {ATTEMPTS} attempts on 20000 files | {plain:.0} MB | {own:.0} MB | {:.2} |", own / plain);
}

/// Single runs, on repositories that are large in other ways.
pub fn on_large_repositories() {
    let wave = format!("A wave of {ATTEMPTS} on");
    heading(&[&wave, "Fresh worktrees", "covey's first", "Faster by", "A later run", "Faster by"]);
    let row = |name: &str, generate: fn(&Scratch) -> PathBuf| {
        let user = Scratch::new();
        let repository = generate(&user);
        let plain = baseline(&user, &repository, 1);
        let times = [covey(&user, &repository, 1), covey(&user, &repository, 1)];
        let [first, later] = times.map(|time| format!("{} | {}", shown(time), ratio(plain, time)));
        println!("| {name} | {} | {first} | {later} |", shown(plain));
    };
    row("100,000 commits and 5,000 tags", repository::with_deep_history);
    row("Four binaries of 50 MB", repository::with_large_binaries);
    row("200,000 files", |user| repository::generate(user, 200_000));
}
