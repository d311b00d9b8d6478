//! The worker's side of a keeper.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use covey_pipelines::step::Ended;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

use super::{Launch, Lease, Reply, SUBCOMMAND, Usage, frame};
use crate::beacon::{self, Beacon};
use crate::{files, platform};

/// A process's idle keepers. They exit when it does.
#[derive(Clone)]
pub struct Keepers {
    beacons: Arc<Path>,
    idle: Arc<Mutex<Vec<Connection>>>,
    lease: Option<Lease>,
    hidden: Option<Arc<str>>,
}

impl Keepers {
    /// `beacons` is an existing folder that every covey process of this home can find.
    pub fn new(beacons: &Path) -> Self {
        Self { beacons: beacons.into(), idle: Arc::default(), lease: None, hidden: None }
    }

    /// Their commands run only as long as the lease does.
    pub fn under(self, lease: Option<Lease>) -> Self {
        Self { lease, ..self }
    }

    /// A secret to mask in every log, though no command's environment has it.
    pub fn hiding(self, secret: Option<&str>) -> Self {
        Self { hidden: secret.map(Into::into), ..self }
    }

    /// A pool of its own on the same terms.
    pub fn fresh(&self) -> Self {
        Self { idle: Arc::default(), ..self.clone() }
    }

    /// Starts keepers until `count` are idle. If one cannot start, the command that needs it will say why.
    pub fn get_ready(&self, count: usize) {
        for _ in self.idle.lock().map_or(count, |idle| idle.len())..count {
            if let (Ok(connection), Ok(mut idle)) = (Connection::start(&self.beacons), self.idle.lock()) {
                idle.push(connection);
            }
        }
    }

    /// One keeper for all the commands of a step, so that they see the same `COVEY_PORT`.
    pub fn lease(&self) -> Keeper {
        Keeper { pool: self.clone(), connection: None }
    }
}

pub struct Keeper {
    pool: Keepers,
    /// Taken while a command runs, so a keeper that is dropped busy never returns to the pool.
    connection: Option<Connection>,
}

impl Keeper {
    /// Runs the command unless its record says that it has been started, and returns how it ended.
    pub async fn run(&mut self, launch: &Launch, cancel: &CancellationToken) -> io::Result<Ended> {
        Ok(self.measure(launch, cancel).await?.0)
    }

    /// The same, with what it used if this keeper ran it.
    pub async fn measure(&mut self, launch: &Launch, cancel: &CancellationToken) -> io::Result<(Ended, Option<Usage>)> {
        for _ in 0..20 {
            let idle = self.connection.take().or_else(|| self.pool.idle.lock().ok()?.pop());
            let mut connection = idle.map_or_else(|| Connection::start(&self.pool.beacons), Ok)?;
            // With no reply the keeper has died, and the record tells how far it got.
            if let Ok(reply) = connection.request(launch, &self.pool, cancel).await {
                self.connection = Some(connection);
                match reply {
                    Reply::Ended(ended, usage) => return Ok((ended, Some(usage))),
                    Reply::Refused(why) => return Err(io::Error::other(why)),
                    Reply::Taken => {}
                }
            }
            if let Some(ended) = launch.record.adopt(cancel).await? {
                return Ok((ended, None));
            }
        }
        Err(io::Error::other("every keeper died before it could start the command"))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Ok(mut idle) = self.pool.idle.lock() {
            // One that was killed while idle would otherwise stay a zombie, with its pipes, until all were needed.
            idle.retain_mut(|other| matches!(other.process.try_wait(), Ok(None)));
            idle.extend(self.connection.take());
        }
    }
}

struct Connection {
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    beacon_path: PathBuf,
    /// Keeps a cancellation that is sent before the keeper has opened its end.
    _beacon: Beacon,
    process: Child,
}

impl Connection {
    fn start(beacons: &Path) -> io::Result<Self> {
        let beacon_path = beacons.join(format!("keeper-{:016x}", fastrand::u64(..)));
        let beacon = Beacon::create(&beacon_path)?;
        let mut command = Command::new(platform::own_executable()?);
        command.arg0("covey").arg(SUBCOMMAND).arg(&beacon_path).env_clear().current_dir("/");
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut process = started.map_err(|error| {
            let _ = files::remove(&beacon_path);
            io::Error::new(error.kind(), format!("cannot start a keeper: {error}"))
        })?;
        let (requests, replies) = (process.stdin.take().expect("piped"), process.stdout.take().expect("piped"));
        Ok(Self { requests, replies: BufReader::new(replies), beacon_path, _beacon: beacon, process })
    }

    async fn request(&mut self, launch: &Launch, pool: &Keepers, cancel: &CancellationToken) -> io::Result<Reply> {
        self.requests
            .write_all(&frame(&(launch, pool.lease.as_ref().map(Lease::term), pool.hidden.as_deref()))?)
            .await?;
        let reply = async {
            let mut reply = vec![0; self.replies.read_u32_le().await? as usize];
            self.replies.read_exact(&mut reply).await?;
            postcard::from_bytes(&reply).map_err(io::Error::other)
        };
        tokio::pin!(reply);
        tokio::select! {
            reply = &mut reply => return reply,
            () = cancel.cancelled() => beacon::ring(&self.beacon_path, &launch.record.cancellation()),
        }
        reply.await
    }
}
