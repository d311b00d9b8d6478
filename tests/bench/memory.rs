//! Conversations, usage and memory, beside a plain import, ccusage and ripgrep where those are installed.

mod compaction;
pub mod transcripts;

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::harness::{COVEY, Scratch, data, heading, median, memory_of, ratio, run, shown, time, time_settled};
use crate::peers::{Background, is_installed, until};

pub const SECTIONS: &[(&str, fn())] = &[
    ("conversations-100mb", || compare(200, 3)),
    ("conversations-1gb", || compare(2000, 1)),
    ("conversations-one-file", one_file),
    ("compaction-100mb", || compaction::built_in(200, 3)),
    ("compaction-1gb", || compaction::built_in(2000, 1)),
    ("compaction-slow-model", compaction::slow_model),
    ("compaction-survival", compaction::survival),
];

/// The least that an import can do: it removes no copies, redacts nothing, counts no usage and cannot resume.
const PLAIN_IMPORT: &str = r#"
import glob, json, sqlite3
def text(content):
    if isinstance(content, str): return content
    return "\n".join(str(part.get("text") or part.get("content") or part.get("input")) for part in content)
with sqlite3.connect("plain.db") as db:
    db.execute("create virtual table messages using fts5(content)")
    for path in glob.glob(".claude/projects/*/*.jsonl"):
        db.executemany("insert into messages values (?)", ((text(json.loads(line)["message"]["content"]),) for line in open(path)))
"#;

fn line(user: &Scratch, program: &str, line: &str) -> Command {
    user.line(program, &user.path(""), line)
}

fn row(work: &str, own: Duration, peer: &str, theirs: Option<Duration>) {
    let theirs =
        theirs.map_or("not installed | ".into(), |theirs| format!("{} | {}", shown(theirs), ratio(theirs, own)));
    println!("| {work} | {} | {peer} | {theirs} |", shown(own));
}

/// In turns, so that both meet the same load. `before` is not timed.
fn race(user: &Scratch, work: &str, own: &str, (peer, theirs): (&str, &str), mut before: impl FnMut()) {
    let once = |program, words| time(|| drop(run(&mut line(user, program, words))));
    let sample = |_| {
        before();
        (once(COVEY, own), is_installed(peer).then(|| once(peer, theirs)))
    };
    let (own, theirs): (Vec<_>, Vec<_>) = (0..9).map(sample).unzip();
    row(work, median(own), peer, theirs.into_iter().collect::<Option<Vec<_>>>().map(median));
}

/// Its time, and its peak memory in megabytes.
fn first_import(user: &Scratch) -> (Duration, f64) {
    let _ = std::fs::remove_dir_all(user.path("covey"));
    let mut peak = 0.0;
    let took = time_settled(|| {
        let mut import = line(user, COVEY, "import").stdout(Stdio::null()).spawn().unwrap();
        while let Some(so_far) = memory_of(import.id(), "VmHWM") {
            peak = so_far;
            std::thread::sleep(Duration::from_millis(5));
        }
        assert!(import.wait().unwrap().success());
    });
    (took, peak)
}

fn compare(conversations: usize, rounds: usize) {
    let user = Scratch::new();
    let mut author = transcripts::Author::new(user.path(".claude/projects"));
    (0..conversations).for_each(|session| author.add(session, 100));
    let plain = || {
        let took = time_settled(|| drop(run(line(&user, "python3", "-c").arg(PLAIN_IMPORT))));
        std::fs::remove_file(user.path("plain.db")).unwrap();
        took
    };
    let (own, theirs): (Vec<_>, Vec<_>) = (0..rounds).map(|_| (first_import(&user), plain())).unzip();

    heading(&["Work", "covey", "Peer", "Its time", "covey is faster by"]);
    row("First import", median(own.iter().map(|import| import.0)), "plain import", Some(median(theirs)));
    let ccusage = ("ccusage", "daily --json --offline");
    race(&user, "`usage`, nothing new", "usage --by day --json", ccusage, || ());
    race(&user, "`usage`, one new turn", "usage --by day --json", ccusage, || author.add(0, 1));
    for (name, rank) in [("rare", 20_000), ("middling", 500), ("common", 0)] {
        let word = &author.words[rank];
        let ripgrep = format!("--count-matches --fixed-strings {word} .claude");
        race(
            &user,
            &format!("`memory search`, a {name} word"),
            &format!("memory search --all {word}"),
            ("rg", &ripgrep),
            || (),
        );
    }
    assert_eq!(data(&mut line(&user, COVEY, "usage --json"))["total"]["total_tokens"], author.tokens);
    let store = user.path("covey/memory.db").metadata().unwrap().len();
    println!(
        "\n{} MB of transcripts, {} MB stored, peak memory {:.0} MB.",
        author.bytes / 1_000_000,
        store / 1_000_000,
        own[0].1
    );
}

fn one_file() {
    let user = Scratch::new();
    let mut author = transcripts::Author::new(user.path(".claude/projects"));
    author.add(0, 200_000);
    let (took, peak) = first_import(&user);
    println!("One file of {} MB: {}, peak memory {peak:.0} MB.\n", author.bytes / 1_000_000, shown(took));

    let _daemon = Background::spawn(&mut line(&user, COVEY, "daemon run"));
    until(|| data(&mut line(&user, COVEY, "daemon status --json"))["running"] == true);
    let latency = |name: &str| {
        let job = |_| {
            std::thread::sleep(Duration::from_millis(30));
            time(|| drop(run(&mut line(&user, COVEY, "job add --wait -- true"))))
        };
        let mut samples: Vec<Duration> = (0..100).map(job).collect();
        samples.sort();
        println!("| {name} | {} | {} |", shown(samples[50]), shown(samples[95]));
    };
    heading(&["`job add --wait -- true`", "Median", "95th percentile"]);
    latency("Idle");
    std::fs::remove_file(user.path("covey/memory.db")).unwrap();
    let mut import = Background::spawn(&mut line(&user, COVEY, "import"));
    latency("During an import");
    assert!(import.0.try_wait().unwrap().is_none(), "the import ended before the last sample");
}
