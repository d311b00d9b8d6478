//! Every command that can be repeated, through each interface that offers it, in a usual home and one ten times as full.

use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::clients::{self, Mcp};
use crate::harness::{COVEY, Scratch, data, heading, median, ratio, run, shown, time};
use crate::memory::transcripts::Author;
use crate::peers::Background;
use crate::repository;

const COMMANDS: &str = include_str!("every_command.txt");
const SAMPLES: usize = 9;
/// A usual home has this many swarms, pipelines, comparisons and notes, twice as many conversations, and 20 times as
/// many jobs.
const USUAL: usize = 50;
/// Sessions are three hours apart, and the `--since` among the commands is a week before this one.
const LAST_SESSION: usize = 1000;
const AGENT: &str = r#"echo $$ > change; echo '{"cost_usd": 0.5}' > "$COVEY_SWARM_METADATA_PATH""#;

#[derive(Clone, Copy)]
enum Way {
    Cli,
    Http,
    Mcp,
}

struct Home {
    mcp: Mcp,
    http: reqwest::blocking::Client,
    /// The dashboard's server has the API's routes beside its own.
    server: (Background, String),
    names: Vec<(&'static str, String)>,
    samples: usize,
    scratch: Scratch,
}

fn covey(scratch: &Scratch, line: &str) -> Command {
    let mut command = scratch.command(COVEY, &scratch.path("repository"));
    command.args(shlex::split(line).unwrap()).env("COVEY_DAEMON_AUTOSTART", "false");
    command
}

/// Returns a word that is rare in its conversations.
fn fill(scratch: &Scratch, size: usize) -> String {
    let (root, covey) = (repository::generate(scratch, 25), |line: &str| drop(run(&mut covey(scratch, line))));
    // As by default, a commit merges the packs that landings have added once there are fifty. But not in the background.
    for line in ["config --unset gc.auto", "config gc.autoDetach false", "config maintenance.autoDetach false"] {
        run(&mut scratch.line("git", &root, line));
    }
    std::fs::write(root.join("ci.yaml"), "steps: {a: {run: echo a}}\n").unwrap();
    std::fs::write(scratch.path("batch"), "echo done\nfalse\n".repeat(10 * size)).unwrap();
    covey("job add --batch ../batch");
    covey("worker run --until-idle");
    for number in 0..size {
        std::fs::write(root.join("count"), number.to_string()).unwrap();
        ["add -A", "commit -qm next"].iter().for_each(|line| drop(run(&mut scratch.line("git", &root, line))));
        covey("bench compare --baseline HEAD~1 --max-samples 3 -- true");
        covey(&format!("swarm start --runs 1 -- sh -c {}", shlex::try_quote(AGENT).unwrap()));
        covey("pipeline run ci.yaml");
        covey(&format!("memory store 'Lesson {number} was learned'"));
    }
    // The newest conversations are of the same days in both homes, so the larger has a longer past.
    let mut author = Author::new(scratch.path(".claude/projects"));
    (LAST_SESSION - 2 * size..LAST_SESSION).for_each(|session| author.add(session, 100));
    ["import", "memory compact --all", "queue pause held", "schedule add yearly --cron @yearly -- true"]
        .into_iter()
        .for_each(covey);
    author.words.swap_remove(20_000)
}

impl Home {
    fn new(size: usize) -> Self {
        let scratch = Scratch::new();
        let word = fill(&scratch, size);
        let id = |line: &str, place: &str| {
            data(covey(&scratch, line).arg("--json")).pointer(place).and_then(Value::as_str).unwrap().to_owned()
        };
        let names = vec![
            ("{word}", word),
            ("{swarm}", id("swarm list", "/0/id")),
            ("{conversation}", id("conversations list --all", "/0/id")),
            ("{job}", id("job add --queue held --shell true", "/ids/0")),
        ];
        run(&mut covey(&scratch, &format!("job cancel {}", names[3].1)));
        let server = clients::dashboard(&mut covey(&scratch, "dashboard --no-open"));
        Self { mcp: Mcp::start(&mut covey(&scratch, "mcp")), http: clients::http(), server, names, samples: 0, scratch }
    }

    fn sample(&mut self, way: Way, call: &str, before: &str) -> Duration {
        self.samples += 1;
        let filled = |text: &str| {
            let text = text.replace("{n}", &self.samples.to_string());
            self.names.iter().fold(text, |text, (name, value)| text.replace(name, value))
        };
        if !before.is_empty() {
            // Before the first sample there may be nothing to undo.
            covey(&self.scratch, &filled(before)).output().unwrap();
        }
        let call = filled(call);
        let (name, json) = call.split_once(' ').map_or((&*call, None), |(name, json)| (name, Some(json)));
        let arguments = || serde_json::from_str::<Value>(json.unwrap_or("{}")).unwrap();
        match way {
            Way::Cli => time(|| drop(run(&mut covey(&self.scratch, &call)))),
            Way::Mcp => time(|| drop(self.mcp.call(name, &arguments()))),
            Way::Http => time(|| {
                let (origin, token) = self.server.1.split_once("/#token=").unwrap();
                let url = format!("{origin}/api/v1{name}");
                let request = if json.is_some() { self.http.post(url).json(&arguments()) } else { self.http.get(url) };
                let response = request.bearer_auth(token).send().unwrap();
                let (status, body) = (response.status(), response.text().unwrap());
                assert!(status.is_success(), "{call}: {body}");
            }),
        }
    }
}

pub fn compare() {
    let mut homes = [USUAL, 10 * USUAL].map(Home::new);
    nix::unistd::sync();
    heading(&["Command, at the usual size and at ten times", "CLI", "Growth", "HTTP", "Growth", "MCP", "Growth"]);
    for row in COMMANDS.lines().filter(|line| !line.starts_with('#')) {
        let column = |index| row.split('|').nth(index).unwrap_or_default().trim();
        let cells = [Way::Cli, Way::Http, Way::Mcp].map(|way| {
            let call = column(way as usize);
            if call.is_empty() {
                return " | ".to_owned();
            }
            // In turns, so that both sizes meet the same load.
            let round = |_| homes.each_mut().map(|home| home.sample(way, call, column(3)));
            let samples: Vec<_> = (0..SAMPLES).map(round).collect();
            let [usual, large] = [0, 1].map(|size| median(samples.iter().map(|sample| sample[size])));
            format!("{}, {} | {}", shown(usual), shown(large), ratio(large, usual))
        });
        println!("| `{}` | {} |", column(0), cells.join(" | "));
    }
}
