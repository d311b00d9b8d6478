//! The file that stands for one execution. Its keeper holds a lock on it from start to end.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use covey_pipelines::step::Exit;
use serde::{Deserialize, Serialize};

use crate::files::{self, AtPath};

/// A worker of one build may read what the keeper of another wrote.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    version: u32,
    /// The keeper's beacon, which takes cancellations.
    pub keeper: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct End {
    exit: Exit,
}

pub fn is_running(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

pub(super) struct OpenRecord(File);

impl OpenRecord {
    /// Records the start, unless the execution is another keeper's.
    pub fn claim(path: &Path, keeper: &Path, sync: bool) -> io::Result<Option<Self>> {
        let mut record = Self(files::open(path)?);
        match record.0.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            other => other.at(path)?,
        }
        if record.0.metadata()?.len() > 0 {
            return Ok(None);
        }
        record.append(&Start { version: VERSION, keeper: keeper.to_owned() }).at(path)?;
        if sync {
            record.0.sync_all().at(path)?;
        }
        Ok(Some(record))
    }

    pub fn finish(mut self, exit: Exit) -> io::Result<()> {
        self.append(&End { exit })
    }

    fn append(&mut self, line: &impl Serialize) -> io::Result<()> {
        self.0.write_all((serde_json::to_string(line)? + "\n").as_bytes())
    }
}

pub(super) enum Progress {
    Unstarted,
    Started(Start),
    Ended(Exit),
}

pub(super) fn read(path: &Path) -> io::Result<Progress> {
    let bytes = files::if_present(std::fs::read(path)).at(path)?.unwrap_or_default();
    if bytes.is_empty() {
        return Ok(Progress::Unstarted);
    }
    let mut lines = bytes.split(|byte| *byte == b'\n');
    // Only a power cut leaves a start that cannot be read.
    let Some(start) = lines.next().and_then(|line| serde_json::from_slice::<Start>(line).ok()) else {
        return Ok(Progress::Ended(Exit::Interrupted));
    };
    if start.version > VERSION {
        return Err(io::Error::other("a newer covey started this process; use that one")).at(path);
    }
    let end = lines.next().and_then(|line| serde_json::from_slice::<End>(line).ok());
    Ok(end.map_or(Progress::Started(start), |end| Progress::Ended(end.exit)))
}

/// Blocks until no keeper holds the record.
pub(super) fn wait(path: &Path) -> io::Result<()> {
    files::if_present(File::open(path).and_then(|file| file.lock_shared())).map(drop).at(path)
}
