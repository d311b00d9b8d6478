//! covey's own index of a sandbox: the commit that it holds, and a stamp for each file.

use std::collections::VecDeque;
use std::io::{BufWriter, Write};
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
    fn path_in<'a>(&self, paths: &'a [u8]) -> &'a [u8] {
        &paths[self.path.start as usize..self.path.end as usize]
    }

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
        entry.path_in(&self.paths)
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
        // The entries leave a ring at its front and return at its back, so that no second list is needed.
        let (mut ring, old_paths) =
            (VecDeque::from(std::mem::take(&mut self.entries)), std::mem::take(&mut self.paths));
        ring.reserve_exact(changes.len());
        self.paths.reserve(old_paths.len());
        let mut changes_left = changes.iter().peekable();
        for _ in 0..ring.len() {
            let entry = ring.pop_front().expect("they were counted");
            let (path, mut is_changed) = (entry.path_in(&old_paths), false);
            while let Some(change) = changes_left.next_if(|change| &change.path[..] <= path) {
                ring.extend(change.new.map(|item| self.entry(&change.path, item, None)));
                is_changed = change.path == path;
            }
            if !is_changed {
                ring.push_back(self.entry(path, entry.item, entry.stamp));
            }
        }
        ring.extend(changes_left.filter_map(|change| Some(self.entry(&change.path, change.new?, None))));
        self.entries = ring.into();
        // Other attributes can turn the same blob into other bytes.
        for folder in changes.iter().filter_map(|change| change.path.strip_suffix(b".gitattributes")) {
            let affected = self.under(0..self.entries.len(), folder);
            self.entries[affected].iter_mut().for_each(|entry| entry.stamp = None);
        }
    }

    fn entry(&mut self, path: &[u8], item: Item, stamp: Option<Stamp>) -> Entry {
        let start = self.paths.len() as u32;
        self.paths.extend_from_slice(path);
        Entry { path: start..self.paths.len() as u32, item, stamp }
    }
}

/// `None` if the file is missing or damaged.
pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(std::fs::read(path).ok()?.strip_prefix(MAGIC)?).ok()
}

/// Saves stamps, and returns once the file system's clock has passed the newest of them. Otherwise an
/// edit within the same tick could leave a file's stamp as it was.
pub(super) fn save(path: &Path, state: &impl Serialize, stamps: impl Iterator<Item = Stamp>) -> Result<()> {
    // A new file, since ext4 flushes one that is rewritten. Cut short by a crash, it does not load.
    files::remove(path)?;
    let file = files::create(path)?;
    let mut writer = BufWriter::with_capacity(1 << 16, &file);
    writer.write_all(MAGIC).at(path)?;
    let written = postcard::to_io(state, &mut writer).map(drop).map_err(std::io::Error::other);
    // postcard drops the cause of a failed write, which flushing meets again.
    writer.flush().and(written).at(path)?;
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn changes_leave_the_entries_sorted_and_only_the_untouched_ones_stamped() {
        let (mut rng, mut manifest) = (fastrand::Rng::with_seed(3), Manifest::default());
        let mut expected = BTreeMap::<bstr::BString, (u32, bool)>::new();
        for round in 0..500 {
            let item = Item { mode: round, id: Oid::from_bytes(&[0; 20]).unwrap() };
            let drawn = (0..rng.usize(..12)).map(|_| (rng.u8(..30).to_string().into(), rng.bool().then_some(item)));
            let changes = BTreeMap::from_iter(drawn).into_iter().map(|(path, new)| Change { path, old: None, new });
            let changes = Vec::from_iter(changes);
            manifest.entries.iter_mut().for_each(|entry| entry.stamp = Some(Stamp::default()));
            expected.values_mut().for_each(|(_, is_stamped)| *is_stamped = true);
            for change in &changes {
                expected.remove(&change.path);
                expected.extend(change.new.map(|item| (change.path.clone(), (item.mode, false))));
            }

            manifest.apply(&changes);

            let found =
                manifest.entries.iter().map(|it| (manifest.path(it).into(), (it.item.mode, it.stamp.is_some())));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected.clone()));
        }
    }
}
