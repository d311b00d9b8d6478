//! Scratch users, timing and tables.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const COVEY: &str = env!("CARGO_BIN_EXE_covey");

/// A folder that serves as `HOME`, holds `COVEY_HOME`, and is removed when dropped.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("covey-bench-").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>, cwd: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(cwd).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.0.path()).env("COVEY_HOME", self.path("covey")).env("GIT_CONFIG_NOSYSTEM", "1");
        command.stdin(Stdio::null());
        command
    }

    /// `line` is split at spaces.
    pub fn line(&self, program: &str, cwd: &Path, line: &str) -> Command {
        let mut command = self.command(program, cwd);
        command.args(line.split_whitespace());
        command
    }
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The `data` of a covey command's JSON.
#[track_caller]
pub fn data(command: &mut Command) -> serde_json::Value {
    serde_json::from_slice::<serde_json::Value>(&run(command)).unwrap()["data"].take()
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The same, after the disk has caught up, so that nobody pays for the writes of whoever went before.
pub fn time_settled(work: impl FnOnce()) -> Duration {
    nix::unistd::sync();
    time(work)
}

pub fn median(samples: impl IntoIterator<Item = Duration>) -> Duration {
    let mut samples: Vec<Duration> = samples.into_iter().collect();
    samples.sort();
    samples[samples.len() / 2]
}

pub fn shown(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 0.01.. => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{:.2} ms", seconds * 1e3),
    }
}

pub fn ratio(of: Duration, to: Duration) -> String {
    format!("{:.2}x", of.div_duration_f64(to))
}

pub fn heading(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// A line of `/proc/PID/status`, such as `VmHWM`, in megabytes.
pub fn memory_of(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? * 1024.0 / 1e6)
}
