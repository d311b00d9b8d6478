//! The keeper's own process: requests on stdin, replies on stdout, until its worker is gone.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use covey_pipelines::step::Exit;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::stat::{Mode, umask};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::lease::Term;
use super::ports::PortBlock;
use super::watch::{Alarms, Output, watch};
use super::{Launch, MARK, Reply, Usage, frame};
use crate::beacon::Beacon;
use crate::files::{self, AtPath};
use crate::log::LogWriter;
use crate::secrets::Masker;
use crate::{UMASK, platform, sightings};

/// Runs as a keeper until stdin closes.
pub fn serve(beacon: &Path) -> io::Result<()> {
    crate::detach::leave_the_caller(c"covey-keeper")?;
    platform::adopt_orphans()?;
    let mut keeper = Server::new(beacon)?;
    let served = keeper.serve();
    files::remove(beacon).and(served)
}

struct Server {
    name: PathBuf,
    alarms: Alarms,
    idle: Arc<AtomicBool>,
    ports: Option<PortBlock>,
    umask: Mode,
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
        // A signal that is handled here is at its default in a child, even if the worker ignored it.
        for signal in [SIGHUP, SIGINT, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::default())?;
        }
        let own_umask = umask(Mode::from_bits_truncate(0o077));
        umask(own_umask);
        let alarms = Alarms { signals, terminated, beacon: Beacon::open(beacon)? };
        Ok(Self { name: beacon.to_owned(), alarms, idle, ports: None, umask: own_umask })
    }

    fn serve(&mut self) -> io::Result<()> {
        let (mut requests, mut replies) = (io::stdin().lock(), io::stdout().lock());
        let mut length = [0; 4];
        while !self.alarms.terminated.load(Ordering::SeqCst) && requests.read_exact(&mut length).is_ok() {
            let mut request = vec![0; u32::from_le_bytes(length) as usize];
            requests.read_exact(&mut request)?;
            let (launch, term, hidden): (Launch, _, _) = postcard::from_bytes(&request).map_err(io::Error::other)?;
            self.idle.store(false, Ordering::SeqCst);
            let reply = self.execute(&launch, term, hidden).unwrap_or_else(|error| Reply::Refused(error.to_string()));
            self.idle.store(true, Ordering::SeqCst);
            replies.write_all(&frame(&reply)?)?;
            replies.flush()?;
        }
        Ok(())
    }

    fn execute(&mut self, launch: &Launch, term: Option<Term>, hidden: Option<&str>) -> io::Result<Reply> {
        // All that can fail without the command's doing comes before the start is recorded.
        let port = launch.ports.then(|| self.first_port()).transpose()?;
        let (streams, mut outputs) = Streams::open(launch, hidden)?;
        let Some(record) = launch.record.claim(Some(&self.name))? else { return Ok(Reply::Taken) };
        // Its own worker's word counts here: one that was frozen may be starting what has since run elsewhere.
        if term.as_ref().is_some_and(|term| term.left().is_zero()) {
            return Ok(Reply::Ended(record.finish(Exit::Interrupted), Usage::default()));
        }
        if launch.sync_start {
            record.sync().at(&launch.record.path)?;
        }
        let spawn = |mut command: Command| {
            command.args(&launch.args).current_dir(&launch.cwd).process_group(0);
            command.env_clear().envs(launch.env.iter()).env_remove(UMASK).env(MARK, &self.name);
            command.envs(port.map(|port| ("COVEY_PORT", port.to_string())));
            if launch.weighs {
                // This makes it a fork. A child that shares the keeper's memory until `exec` inherits its peak.
                command.gid(nix::unistd::getegid().as_raw());
            }
            launch.confinement.iter().try_for_each(|it| it.apply(&mut command, launch.cwd.as_ref()))?;
            streams.attach(&mut command)?.spawn()
        };
        let mask =
            launch.env.text(UMASK).and_then(|mask| Mode::from_bits(nix::libc::mode_t::from_str_radix(mask, 8).ok()?));
        umask(mask.unwrap_or(self.umask));
        let (before, began) = (children_so_far()?, Instant::now());
        let spawned = spawn(Command::new(&launch.program)).or_else(|error| {
            // As `execvp` does: a script without `#!` is the shell's.
            let mut shell = Command::new("/bin/sh");
            shell.arg(&launch.program);
            if error.raw_os_error() == Some(nix::libc::ENOEXEC) { spawn(shell) } else { Err(error) }
        });
        umask(self.umask);
        drop(streams);
        let exit = match spawned {
            Ok(child) => watch(Pid::from_raw(child.id() as i32), launch, term, &mut outputs, &self.alarms),
            Err(error) => explain_failed_start(launch, &error, outputs.last_mut().expect("stdout has a log")),
        };
        let (wall, after) = (began.elapsed(), children_so_far().unwrap_or(before));
        outputs.into_iter().for_each(Output::finish);
        // The end must be recorded even on a full disk, and the reader nearly always has the same secrets.
        let _ = launch.report.as_ref().map(|file| sightings::note(file, launch));
        Ok(Reply::Ended(record.finish(exit), Usage { wall, cpu: after.0 - before.0, peak_bytes: after.1 }))
    }

    fn first_port(&mut self) -> io::Result<u16> {
        let block = self.ports.take().map_or_else(PortBlock::claim, Ok)?;
        Ok(self.ports.insert(block).first)
    }
}

/// The CPU time and the peak memory of every process that this one has waited for.
fn children_so_far() -> io::Result<(Duration, u64)> {
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let cpu = Duration::from_micros((used.user_time() + used.system_time()).num_microseconds() as u64);
    Ok((cpu, used.max_rss() as u64 * platform::RSS_UNIT))
}

/// The command's ends of its standard streams.
struct Streams {
    stdin: Option<File>,
    stdout: PipeWriter,
    stderr: Option<PipeWriter>,
}

impl Streams {
    fn open(launch: &Launch, hidden: Option<&str>) -> io::Result<(Self, Vec<Output>)> {
        let (mut outputs, mut known) = (Vec::new(), std::borrow::Cow::Borrowed(&launch.env));
        if let Some(secret) = hidden {
            known.to_mut().set("COVEY_KEEPERS_SECRET", secret);
        }
        let mut pipe_to = |log: &PathBuf| {
            let (reader, writer) = io::pipe()?;
            let masker = Masker::new(&known, &launch.secrets).and(&launch.masked);
            outputs.push(Output::new(reader, masker, LogWriter::new(log.clone(), launch.log_cap))?);
            io::Result::Ok(writer)
        };
        let streams = Self {
            stdin: launch.stdin.as_ref().map(|path| File::open(path).at(path)).transpose()?,
            stdout: pipe_to(&launch.log)?,
            stderr: launch.stderr_log.as_ref().map(pipe_to).transpose()?,
        };
        Ok((streams, outputs))
    }

    fn attach<'a>(&self, command: &'a mut Command) -> io::Result<&'a mut Command> {
        let stdin = self.stdin.as_ref().map(File::try_clone).transpose()?.map_or(Stdio::null(), Stdio::from);
        let stderr = self.stderr.as_ref().unwrap_or(&self.stdout);
        Ok(command.stdin(stdin).stdout(self.stdout.try_clone()?).stderr(stderr.try_clone()?))
    }
}

/// Fails the way a shell would.
fn explain_failed_start(launch: &Launch, error: &io::Error, output: &mut Output) -> Exit {
    let program = launch.program.to_string_lossy();
    let message = match Path::new(&launch.cwd).is_dir() {
        true if error.kind() == io::ErrorKind::NotFound && launch.args.is_empty() && program.contains(' ') => {
            format!("covey: cannot start {program}: {error}\ncovey: no shell splits it, so leave out its quotes\n")
        }
        true => format!("covey: cannot start {program}: {error}\n"),
        false => format!("covey: the folder {} does not exist\n", launch.cwd.display()),
    };
    output.record(message.as_bytes());
    if error.kind() == io::ErrorKind::NotFound { Exit::NOT_FOUND } else { Exit::NOT_EXECUTABLE }
}
