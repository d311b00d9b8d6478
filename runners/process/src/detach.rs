//! Starting covey itself as a process that outlives its caller.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Environment, files, platform};

/// The name of the daemon's process, by which a keeper knows to leave it running.
pub const DAEMON_NAME: &std::ffi::CStr = c"covey-daemon";
/// A log that has grown past this is started afresh.
const LARGEST_LOG: u64 = 10 << 20;

/// Returns once the new process has printed a line, and says whether it did so before it exited.
/// It must call [`leave_the_caller`] first of all.
pub fn start(executable: &Path, args: &[OsString], env: &Environment, log: &Path) -> io::Result<bool> {
    prepare_log(log)?;
    let mut command = Command::new(executable);
    command.arg0("covey").args(args).env_clear().envs(env.iter()).current_dir("/");
    let log = std::fs::OpenOptions::new().append(true).open(log)?;
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?;
    let is_up = BufReader::new(child.stdout.take().expect("piped")).read_line(&mut String::new())? > 0;
    // In case the caller lives longer, and would otherwise keep a zombie.
    std::thread::spawn(move || child.wait());
    Ok(is_up)
}

/// Makes sure that a log to append to exists, is private and has room.
pub fn prepare_log(log: &Path) -> io::Result<()> {
    if files::open(log)?.metadata()?.len() > LARGEST_LOG {
        files::create(log)?;
    }
    Ok(())
}

/// The path that this process was started from, which holds another build after an update. If nothing is
/// there any more, this build.
pub fn installed_executable() -> io::Result<PathBuf> {
    let started = std::env::current_exe()?;
    // Linux marks the name of a file that has been replaced.
    let replaced = started.as_os_str().as_bytes().strip_suffix(b" (deleted)").map(OsStr::from_bytes);
    let path = replaced.map_or(started.as_path(), Path::new);
    if path.exists() { Ok(path.into()) } else { platform::own_executable() }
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

/// Tells two builds of covey apart, even of one version.
pub fn build_id(version: &str) -> io::Result<String> {
    Ok(format!("{version}{}", stamp(&platform::own_executable()?)?))
}

/// Whether a process with this [`build_id`] runs what the file now holds.
pub fn is_build_of(build: &str, executable: &Path) -> io::Result<bool> {
    Ok(build.ends_with(&stamp(executable)?))
}

fn stamp(executable: &Path) -> io::Result<String> {
    let file = executable.metadata()?;
    let modified = file.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    Ok(format!("+{:x}.{:x}", file.len(), modified.as_millis()))
}
