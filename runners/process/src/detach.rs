//! Starting covey itself as a process that outlives its caller.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Environment, files, platform};

/// The name of the daemon's process, by which a keeper knows to leave it running.
pub const DAEMON_NAME: &std::ffi::CStr = c"covey-daemon";
/// A log that has grown past this is started afresh.
const LARGEST_LOG: u64 = 10 << 20;

/// Returns once the new process has printed a line, and says whether it did so before it exited.
/// It must call [`leave_the_caller`] first of all.
pub fn start(args: &[OsString], env: &Environment, log: &Path) -> io::Result<bool> {
    if files::open(log)?.metadata()?.len() > LARGEST_LOG {
        files::create(log)?;
    }
    let mut command = Command::new(platform::own_executable()?);
    command.arg0("covey").args(args).env_clear().envs(env.iter()).current_dir("/");
    let log = std::fs::OpenOptions::new().append(true).open(log)?;
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?;
    let is_up = BufReader::new(child.stdout.take().expect("piped")).read_line(&mut String::new())? > 0;
    // In case the caller lives longer, and would otherwise keep a zombie.
    std::thread::spawn(move || child.wait());
    Ok(is_up)
}

/// Lets go of the caller's terminal, pipes and locks. Nothing may have been opened yet.
pub fn leave_the_caller(name: &std::ffi::CStr) -> io::Result<()> {
    nix::unistd::setsid()?;
    platform::set_name(name)?;
    let open = files::children(Path::new("/dev/fd"))?;
    for fd in open.iter().filter_map(|path| path.file_name()?.to_str()?.parse::<i32>().ok()).filter(|fd| *fd > 2) {
        // One of them was the listing's own, which is closed already.
        let _ = nix::unistd::close(fd);
    }
    Ok(())
}

/// For a process that only watches: SIGINT and SIGTERM end it at once, with the exit code of a shell.
pub fn exit_on_signals() -> io::Result<()> {
    let always = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true));
    let register =
        |signal| signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, always.clone()).map(drop);
    signal_hook::consts::TERM_SIGNALS.iter().copied().try_for_each(register)
}

/// Tells two builds of covey apart, even of one version.
pub fn build_id(version: &str) -> io::Result<String> {
    let executable = platform::own_executable()?.metadata()?;
    let modified = executable.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    Ok(format!("{version}+{:x}.{:x}", executable.len(), modified.as_millis()))
}
