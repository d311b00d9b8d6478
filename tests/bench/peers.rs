//! Other job queues, each in a scratch home and at its defaults but for two slots.

use std::process::{Child, Command, Stdio};

use crate::harness::{Scratch, run};

pub fn is_installed(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(program).is_file())
}

/// A process of the benchmark's own, which ends with it.
pub struct Background(pub Child);

impl Background {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn until(mut condition: impl FnMut() -> bool) {
    assert!((0..3000).any(|_| condition() || (std::thread::sleep(std::time::Duration::from_millis(10)), false).1));
}

pub struct Pueue {
    pub daemon: Background,
    scratch: Scratch,
}

impl Pueue {
    pub fn start() -> Self {
        let scratch = Scratch::new();
        let pueue = Self { daemon: Background::spawn(&mut scratch.command("pueued", &scratch.path(""))), scratch };
        until(|| pueue.client("parallel 2").output().unwrap().status.success());
        pueue
    }

    pub fn client(&self, line: &str) -> Command {
        self.scratch.line("pueue", &self.scratch.path(""), line)
    }

    pub fn run_all(&self, lines: &[String]) {
        lines.iter().for_each(|line| drop(run(self.client("add --").arg(line))));
        run(&mut self.client("wait --quiet"));
    }
}

pub fn task_spooler(lines: &[String]) {
    let scratch = Scratch::new();
    let tsp = |words: &[&str]| {
        let mut command = scratch.command("tsp", &scratch.path(""));
        command.env("TS_SOCKET", scratch.path("socket")).env("TMPDIR", scratch.path("")).env("TS_SLOTS", "2");
        // Each client stays behind to run its job, and would hold a pipe open.
        assert!(command.args(words).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
    };
    lines.iter().for_each(|line| tsp(&["sh", "-c", line]));
    tsp(&["-w"]);
    tsp(&["-K"]);
}
