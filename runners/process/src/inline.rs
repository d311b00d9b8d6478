//! Runs a command as a plain child, for a covey that is itself under a keeper.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::Environment;

/// Returns its exit code as a shell would give it. It shares this process's stdout and stderr.
pub fn run_script(script: &str, cwd: &Path, env: &Environment, stdin: Stdio) -> io::Result<i32> {
    let mut shell = Command::new("/bin/sh");
    shell.args([OsStr::new("-ec"), script.as_ref()]).current_dir(cwd).env_clear().envs(env.iter()).stdin(stdin);
    let status = shell
        .status()
        .map_err(|error| io::Error::new(error.kind(), format!("cannot run in {}: {error}", cwd.display())))?;
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}
