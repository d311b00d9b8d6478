use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::wait_until;

/// A descendant of a command that the test started.
pub struct Process(Pid);

impl Process {
    pub fn new(pid: i32) -> Self {
        assert!(pid > 1, "{pid} is not a process of this test");
        Self(Pid::from_raw(pid))
    }

    /// A zombie counts as ended: a container's first process may never reap orphans.
    pub fn is_alive(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap_or_default();
        let zombie = stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z'));
        !zombie && kill(self.0, None).is_ok()
    }

    /// `kill -9`, for a process that the test is keeping waiting, so that its pid is still its own.
    #[track_caller]
    pub fn kill(&self) {
        if self.is_alive() {
            // It may be dying with its parent already.
            let _ = kill(self.0, Signal::SIGKILL);
        }
        self.wait_for_end();
    }

    #[track_caller]
    pub fn wait_for_end(&self) {
        wait_until(&format!("process {} to end", self.0), || !self.is_alive());
    }
}
