//! The file that stands for one execution. Its keeper holds a lock on it from start to end.
//!
//! Creating a file costs as much as a tenth of a trivial job, so a file is used again once its outcome
//! is in the store. Each use has a higher serial number, and what is there under a lower one is void.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use covey_pipelines::step::{Ended, Exit};
use covey_pipelines::units::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::MARK;
use crate::files::{self, AtPath};
use crate::{beacon, platform};

/// A worker of one build may read what the keeper of another wrote.
const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub path: PathBuf,
    pub serial: u64,
}

/// The first line.
#[derive(Serialize, Deserialize)]
struct Start {
    version: u32,
    serial: u64,
    /// The keeper's beacon, which takes cancellations. `None` forbids the start.
    keeper: Option<PathBuf>,
    at: i64,
}

/// The second line.
#[derive(Serialize, Deserialize)]
struct End {
    serial: u64,
    exit: Exit,
    at: i64,
}

enum Progress {
    Unstarted,
    Forbidden,
    Started { keeper: PathBuf, at: Timestamp },
    Ended(Ended),
}

/// Where an execution stands once no keeper can start it any more.
pub enum Standing {
    NeverStarted,
    Running,
    Ended(Ended),
}

pub(super) struct OpenRecord {
    file: File,
    start: Start,
    length: u64,
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn write_line(file: &File, offset: u64, line: &impl Serialize) -> io::Result<u64> {
    let line = serde_json::to_string(line)? + "\n";
    file.write_all_at(line.as_bytes(), offset).map(|()| line.len() as u64)
}

impl Record {
    /// A record whose file is used once.
    pub fn once(path: PathBuf) -> Self {
        Self { path, serial: 1 }
    }

    pub fn is_running(&self) -> bool {
        File::open(&self.path).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// Records the start by `keeper`, or without one forbids it, unless either has been done.
    pub(super) fn claim(&self, keeper: Option<&Path>) -> io::Result<Option<OpenRecord>> {
        let file = files::open(&self.path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            other => other.at(&self.path)?,
        }
        if !matches!(self.progress_in(&file)?, Progress::Unstarted) {
            return Ok(None);
        }
        let start = Start { version: VERSION, serial: self.serial, keeper: keeper.map(Into::into), at: now().0 };
        let length = write_line(&file, 0, &start).at(&self.path)?;
        Ok(Some(OpenRecord { file, start, length }))
    }

    fn progress(&self) -> io::Result<Progress> {
        let file = files::if_present(File::open(&self.path)).at(&self.path)?;
        file.map_or(Ok(Progress::Unstarted), |file| self.progress_in(&file))
    }

    fn progress_in(&self, mut file: &File) -> io::Result<Progress> {
        let mut bytes = [0; 8192];
        let length = file.read(&mut bytes).at(&self.path)?;
        let mut lines = bytes[..length].split(|byte| *byte == b'\n');
        let start = match lines.next().map(serde_json::from_slice::<Start>) {
            _ if length == 0 => return Ok(Progress::Unstarted),
            Some(Ok(start)) => start,
            // Only a power cut leaves a start that cannot be read.
            _ => return Ok(Progress::Ended(Ended { exit: Exit::Interrupted, started_at: None, ended_at: None })),
        };
        if start.version > VERSION {
            return Err(io::Error::other("a newer covey started this process; use that one")).at(&self.path);
        }
        if start.serial < self.serial {
            return Ok(Progress::Unstarted);
        }
        let end = lines.next().and_then(|line| serde_json::from_slice::<End>(line).ok());
        Ok(match (end.filter(|end| end.serial == self.serial), &start.keeper) {
            (Some(end), _) => Progress::Ended(ended(&start, &end)),
            (None, Some(keeper)) if start.serial == self.serial => {
                Progress::Started { keeper: keeper.clone(), at: Timestamp(start.at) }
            }
            (None, _) => Progress::Forbidden,
        })
    }

    /// What a keeper takes as the order to cancel this execution, and no later one.
    pub(super) fn cancellation(&self) -> Vec<u8> {
        [format!("{} ", self.serial).as_bytes(), self.path.as_os_str().as_bytes()].concat()
    }

    /// Asks its keeper to end it, if it is running.
    pub fn cancel(&self) {
        if let Ok(Progress::Started { keeper, .. }) = self.progress() {
            beacon::ring(&keeper, &self.cancellation());
        }
    }

    /// Rules out a start from now on, even by a keeper that has the request and has not got to it.
    /// Does not wait for a running command.
    pub fn fence(&self) -> io::Result<Standing> {
        if self.claim(None)?.is_some() {
            return Ok(Standing::NeverStarted);
        }
        match self.progress()? {
            Progress::Forbidden => Ok(Standing::NeverStarted),
            Progress::Unstarted => Ok(Standing::Running),
            _ if self.is_running() => Ok(Standing::Running),
            _ => Ok(self.outcome()?.map_or(Standing::NeverStarted, Standing::Ended)),
        }
    }

    /// For a record that no keeper holds. If its keeper died, this ends what that left running.
    fn outcome(&self) -> io::Result<Option<Ended>> {
        Ok(match self.progress()? {
            Progress::Unstarted | Progress::Forbidden => None,
            Progress::Ended(ended) => Some(ended),
            Progress::Started { keeper, at } => {
                platform::end_strays(&[MARK.as_bytes(), b"=", keeper.as_os_str().as_bytes()].concat());
                Some(Ended { exit: Exit::Interrupted, started_at: Some(at), ended_at: None })
            }
        })
    }

    /// Waits for an execution that some keeper may have. `None` if it has not been started.
    pub async fn adopt(&self, cancel: &CancellationToken) -> io::Result<Option<Ended>> {
        let record = self.clone();
        let outcome = spawn_blocking(move || {
            files::if_present(File::open(&record.path).and_then(|file| file.lock_shared())).at(&record.path)?;
            match record.progress()? {
                // It was started between the wait and the look.
                Progress::Started { .. } if record.is_running() => Ok(None),
                _ => record.outcome(),
            }
        });
        let pass_on_cancellation = async {
            cancel.cancelled().await;
            loop {
                // Repeated, since the keeper may not have written its name yet.
                self.cancel();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            outcome = outcome => outcome?,
            never = pass_on_cancellation => never,
        }
    }
}

fn ended(start: &Start, end: &End) -> Ended {
    Ended { exit: end.exit, started_at: Some(Timestamp(start.at)), ended_at: Some(Timestamp(end.at)) }
}

impl OpenRecord {
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_all()
    }

    pub fn finish(self, exit: Exit) -> Ended {
        let end = End { serial: self.start.serial, exit, at: now().0 };
        // On a full disk the reply still carries the outcome.
        let _ = write_line(&self.file, self.length, &end);
        ended(&self.start, &end)
    }
}
