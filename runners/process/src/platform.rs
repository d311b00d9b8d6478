//! All that differs between Linux, where a keeper sees every descendant, and other systems, where it
//! has only the process group.

pub(crate) use imp::{
    STEADY_CLOCK, adopt_orphans, end_strays, has_only_daemons_left, heeds_hangups, readers_gone, set_name, signal_tree,
};
pub use imp::{boot_id, leave_a_core_free, own_executable, shares_blocks, wake_promptly, write_out_file_system};

/// The bytes in one unit of `ru_maxrss`.
pub(crate) const RSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

#[cfg(target_os = "linux")]
mod imp {
    use std::collections::HashMap;
    use std::fs::File;
    use std::io;
    use std::path::{Path, PathBuf};

    use nix::libc;
    use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
    use nix::sys::signal::Signal;
    use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};
    use tokio::io::Interest;
    use tokio::net::unix::pipe::Sender;

    use crate::detach::DAEMON_NAME;

    /// Still this build after an update has replaced the file.
    pub fn own_executable() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    /// A process started through `/proc/self/exe` is otherwise listed as `exe`.
    pub fn set_name(name: &std::ffi::CStr) -> io::Result<()> {
        Ok(nix::sys::prctl::set_name(name)?)
    }

    pub const STEADY_CLOCK: nix::time::ClockId = nix::time::ClockId::CLOCK_BOOTTIME;

    /// Changes whenever the machine starts, and so whenever unsynced writes may have been lost.
    pub fn boot_id() -> Option<String> {
        Some(std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().to_owned())
    }

    /// Not under `nohup`.
    pub fn heeds_hangups() -> bool {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        ignored.is_some_and(|mask| mask & 1 << (Signal::SIGHUP as u32 - 1) == 0)
    }

    /// Keeps this thread, and those that it starts, off one of its cores. With only one it fails.
    pub fn leave_a_core_free() -> io::Result<()> {
        let this_thread = nix::unistd::Pid::from_raw(0);
        let mut cores = sched_getaffinity(this_thread)?;
        let first = (0..CpuSet::count()).find(|core| cores.is_set(*core) == Ok(true));
        cores.unset(first.unwrap_or_default())?;
        Ok(sched_setaffinity(this_thread, &cores)?)
    }

    /// Lets this thread run as soon as it wakes, for no greater share of a core: since Linux 6.12 a shorter time
    /// slice goes first. What it starts is scheduled as before.
    #[allow(unsafe_code)]
    pub fn wake_promptly() -> io::Result<()> {
        const SHORTEST_SLICE_NANOS: u64 = 100_000;
        let nice = rustix::process::getpriority_process(None)?;
        // SAFETY: it takes no pointer.
        let policy = unsafe { libc::syscall(libc::SYS_sched_getscheduler, 0) };
        // The reset would take a raised priority from its children, and another policy is the user's choice.
        if nice < 0 || policy != libc::SCHED_OTHER as libc::c_long {
            return Ok(());
        }
        let request = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: libc::SCHED_OTHER as u32,
            sched_flags: libc::SCHED_FLAG_RESET_ON_FORK as u64,
            sched_nice: nice,
            sched_priority: 0,
            sched_runtime: SHORTEST_SLICE_NANOS,
            sched_deadline: 0,
            sched_period: 0,
        };
        // SAFETY: the request outlives the call, and has the size that it states.
        let result = unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const request, 0) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Whether a file that the kernel copies within this folder's file system takes no more space.
    pub fn shares_blocks(folder: &Path) -> bool {
        tempfile::tempfile_in(folder).is_ok_and(|empty| rustix::fs::ioctl_ficlone(&empty, &empty).is_ok())
    }

    pub fn write_out_file_system(of: &File) -> io::Result<()> {
        Ok(rustix::fs::syncfs(of)?)
    }

    pub fn adopt_orphans() -> io::Result<()> {
        Ok(nix::sys::prctl::set_child_subreaper(true)?)
    }

    pub async fn readers_gone(pipe: File, _path: &Path) -> io::Result<()> {
        Sender::from_file(pipe)?.ready(Interest::ERROR).await.map(drop)
    }

    /// Each descendant of this process with its parent. covey's daemon, if a step has started it, is left
    /// out with all that is under it: it serves the whole home.
    fn descendants() -> Vec<(i32, i32)> {
        let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
        for pid in processes() {
            children.entry(parent(pid).unwrap_or(0)).or_default().push(pid);
        }
        let is_daemon = |pid: &i32| {
            std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name.trim_ascii() == DAEMON_NAME.to_bytes())
        };
        let (mut found, mut parents) = (Vec::new(), vec![std::process::id() as i32]);
        while let Some(parent) = parents.pop() {
            for pid in children.remove(&parent).into_iter().flatten().filter(|pid| !is_daemon(pid)) {
                found.push((pid, parent));
                parents.push(pid);
            }
        }
        found
    }

    /// Asked when this process is known to have children.
    pub fn has_only_daemons_left() -> bool {
        // Twice, since one pass can miss a process that forks and exits under it.
        descendants().is_empty() && descendants().is_empty()
    }

    pub fn signal_tree(_group: nix::unistd::Pid, signal: Signal) {
        let keeper = std::process::id() as i32;
        for (pid, known) in descendants() {
            signal_if(pid, signal, || parent(pid).is_some_and(|now| now == known || now == keeper));
        }
    }

    /// Kills what a dead keeper left running, which is known by the `NAME=value` in its environment.
    pub fn end_strays(mark: &[u8]) {
        let marked = |pid: i32| {
            let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| entry == mark)
        };
        // A stray may fork while it is being killed, so look again until none is left.
        for _ in 0..500 {
            let strays: Vec<i32> = processes().filter(|pid| marked(*pid)).collect();
            if strays.is_empty() {
                return;
            }
            strays.iter().for_each(|&pid| signal_if(pid, Signal::SIGKILL, || marked(pid)));
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// The descriptor pins the process, so a pid that is reused after `still_ours` is never hit.
    fn signal_if(pid: i32, signal: Signal, still_ours: impl Fn() -> bool) {
        let process = Pid::from_raw(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        if let (Some(process), Some(signal)) = (process, rustix::process::Signal::from_named_raw(signal as i32))
            && still_ours()
        {
            let _ = pidfd_send_signal(process, signal);
        }
    }

    fn processes() -> impl Iterator<Item = i32> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    }

    fn parent(pid: i32) -> Option<i32> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name, in parentheses, may hold any byte. The state and the parent follow it.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        std::str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    use std::io;
    use std::path::{Path, PathBuf};

    pub fn own_executable() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub fn set_name(_name: &std::ffi::CStr) -> io::Result<()> {
        Ok(())
    }

    pub const STEADY_CLOCK: nix::time::ClockId = nix::time::ClockId::CLOCK_MONOTONIC;

    pub fn boot_id() -> Option<String> {
        None
    }

    /// Nothing here tells of `nohup`, whose choice must stand.
    pub fn heeds_hangups() -> bool {
        false
    }

    pub fn leave_a_core_free() -> io::Result<()> {
        Ok(())
    }

    pub fn wake_promptly() -> io::Result<()> {
        Ok(())
    }

    pub fn shares_blocks(_folder: &Path) -> bool {
        false
    }

    pub fn write_out_file_system(_of: &std::fs::File) -> io::Result<()> {
        Ok(())
    }

    pub fn adopt_orphans() -> io::Result<()> {
        Ok(())
    }

    pub async fn readers_gone(_pipe: std::fs::File, path: &Path) -> io::Result<()> {
        while crate::beacon::is_alive(path) {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
        Ok(())
    }

    pub fn signal_tree(group: nix::unistd::Pid, signal: nix::sys::signal::Signal) {
        let _ = nix::sys::signal::killpg(group, signal);
    }

    pub fn has_only_daemons_left() -> bool {
        false
    }

    /// Nothing here proves whose a process is, so none is signalled.
    pub fn end_strays(_mark: &[u8]) {}
}
