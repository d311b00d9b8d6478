//! Pipelines: steps that each start one real program, on two slots, with every transition recorded.

use std::fs;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::harness::{COVEY, Scratch, heading, median, ratio, shown, time_settled};
use crate::peers::is_installed;

const STEPS: usize = 2000;
const SLOTS: usize = 2;
const ROUNDS: usize = 5;

/// A folder in which each tool's file says to make `out/0`, `out/1` and so on.
struct Project {
    scratch: Scratch,
    steps: usize,
}

impl Project {
    /// `need` gives the step that a step of covey's file needs.
    fn new(steps: usize, need: fn(usize) -> Option<usize>) -> Self {
        let scratch = Scratch::new();
        let write = |file: &str, head: &str, line: &dyn Fn(usize) -> String| {
            fs::write(scratch.path(file), head.to_owned() + &(0..steps).map(line).collect::<String>()).unwrap();
        };
        let needs = |n| need(n).map(|need| format!(", needs: [s{need}]")).unwrap_or_default();
        write("steps.yaml", "steps:\n", &|n| format!("  s{n}: {{run: touch out/{n}{}}}\n", needs(n)));
        write("build.ninja", "rule touch\n  command = touch $out\n", &|n| format!("build out/{n}: touch\n"));
        let all = (0..steps).map(|n| format!("s{n}")).collect::<Vec<_>>().join(", ");
        let head = format!("version: '3'\ntasks:\n  default: {{deps: [{all}]}}\n");
        write("Taskfile.yml", &head, &|n| format!("  s{n}: {{cmds: [touch out/{n}]}}\n"));
        fs::create_dir(scratch.path("out")).unwrap();
        Self { scratch, steps }
    }

    fn run(&self, program: &str, line: &str) {
        let mut command: Command = self.scratch.line(program, &self.scratch.path(""), line);
        assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(), "{command:?}");
    }

    fn covey(&self) {
        self.run(COVEY, &format!("pipeline run steps.yaml --slots {SLOTS}"));
    }

    fn ninja(&self) {
        self.run("ninja", &format!("-j{SLOTS}"));
    }

    fn task(&self) {
        self.run("task", &format!("--concurrency {SLOTS}"));
    }

    fn spawn_only(&self) {
        // Given a bare name and a PATH of its own, `Command` would take the slower way of forking.
        let path = std::env::var_os("PATH").unwrap();
        let touch = std::env::split_paths(&path).map(|folder| folder.join("touch")).find(|file| file.is_file());
        let touch = touch.as_ref().unwrap().to_str().unwrap();
        thread::scope(|scope| {
            for slot in 0..SLOTS {
                scope.spawn(move || {
                    (slot..self.steps).step_by(SLOTS).for_each(|n| self.run(touch, &format!("out/{n}")))
                });
            }
        });
    }

    /// The project comes back to be removed later, since ext4 is slow to create files just after many were deleted.
    fn timed(self, tool: Tool) -> (Duration, Self) {
        let took = time_settled(|| tool(&self));
        assert_eq!(fs::read_dir(self.scratch.path("out")).unwrap().count(), self.steps);
        (took, self)
    }
}

type Tool = fn(&Project);

pub fn steps() {
    let tools: [(&str, Option<Tool>); 4] = [
        ("covey", Some(Project::covey)),
        ("ninja", is_installed("ninja").then_some(Project::ninja)),
        ("go-task", is_installed("task").then_some(Project::task)),
        ("Only starting the programs", Some(Project::spawn_only)),
    ];
    let round = |_| tools.map(|(_, tool)| tool.map(|tool| Project::new(STEPS, |_| None).timed(tool)));
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let took = |tool: usize| median(rounds.iter().flat_map(|round| &round[tool]).map(|(took, _)| *took));

    heading(&[&format!("{STEPS} steps of `touch out/N`"), "Time", "covey's speed over it"]);
    for (index, (name, tool)) in tools.iter().enumerate() {
        match tool {
            Some(_) => println!("| {name} | {} | {} |", shown(took(index)), ratio(took(index), took(0))),
            None => println!("| {name} | not installed | |"),
        }
    }
}

pub fn scaling() {
    let sizes = [STEPS, 10 * STEPS];
    heading(&["Cost of a step", &format!("Among {}", sizes[0]), &format!("Among {}", sizes[1]), "Times as long"]);
    let row = |shape: &str, need: fn(usize) -> Option<usize>| {
        let round = |_| sizes.map(|steps| Project::new(steps, need).timed(Project::covey));
        let rounds: Vec<_> = (0..3).map(round).collect();
        let [few, many] = [0, 1].map(|size| median(rounds.iter().map(|round| round[size].0)) / sizes[size] as u32);
        println!("| {shape} | {} | {} | {} |", shown(few), shown(many), ratio(many, few));
        rounds
    };
    let _kept = [row("A chain", |n| n.checked_sub(1)), row("A fan", |n| (n > 0).then_some(0))];
}
