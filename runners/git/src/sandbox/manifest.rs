//! covey's own index of a sandbox: the commit that it holds, and a stamp for each file.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use covey_pipelines::ids::CommitId;
use covey_process::files::{self, AtPath};
use git2::Oid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::{Change, GITLINK, Item};

/// Starts each state file. A file with any other start is discarded, at the cost of one checkout.
const MAGIC: &[u8] = b"covey sandbox 1\n";

/// What `lstat` said of a file. No program can set `changed`, so no edit can keep a stamp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    #[serde(with = "postcard::fixint::le")]
    pub changed: i64,
    #[serde(with = "postcard::fixint::le")]
    pub modified: i64,
    pub inode: u64,
    pub size: u64,
}

impl Stamp {
    // The fields' types differ between platforms.
    #[allow(clippy::unnecessary_cast)]
    pub fn of(stat: &rustix::fs::Stat) -> Self {
        let nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos);
        Self {
            changed: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            modified: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
        }
    }
}

impl Serialize for Item {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.mode, bstr::BStr::new(self.id.as_bytes())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mode, id) = <(u32, &[u8])>::deserialize(deserializer)?;
        Ok(Item { mode, id: Oid::from_bytes(id).map_err(serde::de::Error::custom)? })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Where its path lies in the manifest's `paths`.
    path: Range<u32>,
    pub item: Item,
    /// `None` until the file is written. For a submodule it only says whether it is filled.
    pub stamp: Option<Stamp>,
}

impl Entry {
    pub fn is_filled_submodule(&self) -> bool {
        self.item.mode == GITLINK && self.stamp.is_some()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// `None` for a sandbox of which nothing is known.
    pub commit: Option<CommitId>,
    pub conversions: String,
    /// All paths end to end, so that loading allocates twice and not once for each file.
    paths: bstr::BString,
    /// Sorted by path.
    pub entries: Vec<Entry>,
}

impl Manifest {
    pub fn path(&self, entry: &Entry) -> &[u8] {
        &self.paths[entry.path.start as usize..entry.path.end as usize]
    }

    /// The position of `path`, looked for `within` these positions.
    pub fn find(&self, within: Range<usize>, path: &[u8]) -> Option<usize> {
        let found = self.entries[within.clone()].binary_search_by(|entry| self.path(entry).cmp(path));
        Some(within.start + found.ok()?)
    }

    pub fn get(&self, path: &[u8]) -> Option<&Entry> {
        Some(&self.entries[self.find(0..self.entries.len(), path)?])
    }

    /// The positions, `within` these, of the paths that start with `prefix`.
    pub fn under(&self, within: Range<usize>, prefix: &[u8]) -> Range<usize> {
        let entries = &self.entries[within.clone()];
        let start = entries.partition_point(|entry| self.path(entry) < prefix);
        let length = entries[start..].partition_point(|entry| self.path(entry).starts_with(prefix));
        within.start + start..within.start + start + length
    }

    /// Moves the entries to another commit. Files that must be written again lose their stamps.
    pub fn apply(&mut self, changes: &[Change]) {
        if changes.is_empty() {
            return;
        }
        let old = std::mem::take(self);
        self.entries.reserve_exact(old.entries.len() + changes.len());
        self.paths.reserve(old.paths.len());
        let mut kept = old.entries.iter().peekable();
        for change in changes {
            while let Some(entry) = kept.next_if(|entry| old.path(entry) <= &change.path[..]) {
                if old.path(entry) != change.path {
                    self.push(old.path(entry), entry.item, entry.stamp);
                }
            }
            if let Some(item) = change.new {
                self.push(&change.path, item, None);
            }
        }
        kept.for_each(|entry| self.push(old.path(entry), entry.item, entry.stamp));
        // Other attributes can turn the same blob into other bytes.
        for folder in changes.iter().filter_map(|change| change.path.strip_suffix(b".gitattributes")) {
            let affected = self.under(0..self.entries.len(), folder);
            self.entries[affected].iter_mut().for_each(|entry| entry.stamp = None);
        }
    }

    fn push(&mut self, path: &[u8], item: Item, stamp: Option<Stamp>) {
        let start = self.paths.len() as u32;
        self.paths.extend_from_slice(path);
        self.entries.push(Entry { path: start..self.paths.len() as u32, item, stamp });
    }
}

/// `None` if the file is missing or damaged.
pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(std::fs::read(path).ok()?.strip_prefix(MAGIC)?).ok()
}

/// Saves stamps, and returns once the file system's clock has passed the newest of them. Otherwise an
/// edit within the same tick could leave a file's stamp as it was.
pub(super) fn save(path: &Path, state: &impl Serialize, stamps: impl Iterator<Item = Stamp>) -> Result<()> {
    let bytes = postcard::to_extend(state, MAGIC.to_vec()).map_err(std::io::Error::other)?;
    // A new file, since ext4 flushes one that is rewritten. Cut short by a crash, it does not load.
    files::remove(path)?;
    let mut file = files::create(path)?;
    std::io::Write::write_all(&mut file, &bytes).at(path)?;
    let newest = stamps.map(|stamp| stamp.changed).max().unwrap_or(i64::MIN);
    // The coarsest clocks tick every two seconds. A longer gap means that the clock was set back.
    for round in 0..2500 {
        let now = Stamp::of(&rustix::fs::fstat(&file).at(path)?).changed;
        if now > newest || newest - now > 2_000_000_000 {
            break;
        }
        std::thread::sleep(Duration::from_millis(round.min(1)));
        file.set_modified(std::time::SystemTime::now()).at(path)?;
    }
    Ok(())
}
