//! The keeper's own process: requests on stdin, replies on stdout, until its worker is gone.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use covey_pipelines::step::Exit;
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGTERM};

use super::ports::PortBlock;
use super::record::OpenRecord;
use super::watch::{Alarms, Output, watch};
use super::{Launch, MARK, Reply, frame};
use crate::beacon::Beacon;
use crate::files::{self, AtPath};
use crate::log::LogWriter;
use crate::platform;

/// Runs as a keeper until stdin closes.
pub fn serve(beacon: &Path) -> io::Result<()> {
    leave_the_worker()?;
    let mut keeper = Server::new(beacon)?;
    let served = keeper.serve();
    files::remove(beacon).and(served)
}

/// So that no terminal, pipe or lock of the worker's caller is held by a step that outlives it.
fn leave_the_worker() -> io::Result<()> {
    nix::unistd::setsid()?;
    platform::adopt_orphans()?;
    let open = files::children(Path::new("/dev/fd"))?;
    for fd in open.iter().filter_map(|path| path.file_name()?.to_str()?.parse::<i32>().ok()).filter(|fd| *fd > 2) {
        // One of them was the listing's own, which is closed already.
        let _ = nix::unistd::close(fd);
    }
    Ok(())
}

struct Server {
    name: PathBuf,
    alarms: Alarms,
    idle: Arc<AtomicBool>,
    ports: Option<PortBlock>,
}

impl Server {
    fn new(beacon: &Path) -> io::Result<Self> {
        let (signals, sender) = UnixStream::pair()?;
        signals.set_nonblocking(true)?;
        let (idle, terminated) = (Arc::new(AtomicBool::new(true)), Arc::new(AtomicBool::new(false)));
        signal_hook::flag::register_conditional_shutdown(SIGTERM, 0, idle.clone())?;
        signal_hook::flag::register(SIGTERM, terminated.clone())?;
        signal_hook::low_level::pipe::register(SIGTERM, sender.try_clone()?)?;
        signal_hook::low_level::pipe::register(SIGCHLD, sender)?;
        let alarms = Alarms { signals, terminated, beacon: Beacon::open(beacon)? };
        Ok(Self { name: beacon.to_owned(), alarms, idle, ports: None })
    }

    fn serve(&mut self) -> io::Result<()> {
        let (mut requests, mut replies) = (io::stdin().lock(), io::stdout().lock());
        let mut length = [0; 4];
        while !self.alarms.terminated.load(Ordering::SeqCst) && requests.read_exact(&mut length).is_ok() {
            let mut request = vec![0; u32::from_le_bytes(length) as usize];
            requests.read_exact(&mut request)?;
            let launch: Launch = postcard::from_bytes(&request).map_err(io::Error::other)?;
            self.idle.store(false, Ordering::SeqCst);
            let reply = self.execute(&launch).unwrap_or_else(|error| Reply::Refused(error.to_string()));
            self.idle.store(true, Ordering::SeqCst);
            replies.write_all(&frame(&reply)?)?;
            replies.flush()?;
        }
        Ok(())
    }

    fn execute(&mut self, launch: &Launch) -> io::Result<Reply> {
        // All that can fail without the command's doing comes before the start is recorded.
        let (mut command, mut outputs) = self.prepare(launch)?;
        let Some(record) = OpenRecord::claim(&launch.record, &self.name, launch.sync_start)? else {
            return Ok(Reply::Taken);
        };
        let spawned = command.spawn();
        // It holds the pipes' other ends.
        drop(command);
        let exit = match spawned {
            Ok(child) => watch(Pid::from_raw(child.id() as i32), launch, outputs, &self.alarms),
            Err(error) => explain_failed_start(launch, &error, outputs.last_mut().expect("stdout has a log")),
        };
        // On a full disk the reply still carries the exit.
        let _ = record.finish(exit);
        Ok(Reply::Ended(exit))
    }

    fn prepare(&mut self, launch: &Launch) -> io::Result<(Command, Vec<Output>)> {
        let mut command = Command::new(&launch.program);
        command.args(&launch.args).current_dir(&launch.cwd).process_group(0);
        command.env_clear().envs(launch.env.iter()).env(MARK, &self.name);
        if launch.ports {
            let block = self.ports.take().map_or_else(PortBlock::claim, Ok)?;
            command.env("COVEY_PORT", self.ports.insert(block).first.to_string());
        }
        command.stdin(match &launch.stdin {
            Some(path) => File::open(path).at(path)?.into(),
            None => Stdio::null(),
        });
        let mut outputs = Vec::new();
        let mut pipe_to = |log: &PathBuf| {
            let (reader, writer) = io::pipe()?;
            outputs.push(Output::new(reader, LogWriter::new(log.clone(), launch.log_cap))?);
            io::Result::Ok(writer)
        };
        let stdout = pipe_to(&launch.log)?;
        let stderr = launch.stderr_log.as_ref().map_or_else(|| stdout.try_clone(), pipe_to)?;
        command.stdout(stdout).stderr(stderr);
        Ok((command, outputs))
    }
}

/// Fails the way a shell would.
fn explain_failed_start(launch: &Launch, error: &io::Error, output: &mut Output) -> Exit {
    let message = match Path::new(&launch.cwd).is_dir() {
        true => format!("covey: cannot start {}: {error}\n", launch.program.display()),
        false => format!("covey: the folder {} does not exist\n", launch.cwd.display()),
    };
    output.record(message.as_bytes());
    if error.kind() == io::ErrorKind::NotFound { Exit::NOT_FOUND } else { Exit::NOT_EXECUTABLE }
}
