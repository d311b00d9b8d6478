//! One walk over a sandbox that finds every difference from its manifest.

use std::ffi::CStr;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use bstr::BString;
use covey_process::files::AtPath;
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, chmodat, openat, statat};

use super::cache::CacheRules;
use super::manifest::{Manifest, Stamp};
use crate::Result;
use crate::command::as_path;
use crate::store::GITLINK;

#[derive(Default)]
pub(super) struct Survey {
    /// Positions in the manifest, in order, with the stamp of the file that is there now, if one is.
    pub stale: Vec<(usize, Option<Stamp>)>,
    /// Files and links that the manifest does not have, outside the caches.
    pub untracked: Vec<(BString, Stamp)>,
    /// The topmost paths to remove so that only tracked files and caches are left.
    pub litter: Vec<BString>,
    pub holds_cache: bool,
}

/// With `suspects`, which are sorted, tracked folders that hold none of them are taken to be unchanged.
pub(super) fn survey(
    root: &Path,
    manifest: &Manifest,
    caches: CacheRules,
    suspects: Option<&[BString]>,
) -> Result<Survey> {
    let seen = vec![false; manifest.entries.len()];
    let mut walker = Walker { root, manifest, caches, suspects, seen, path: Vec::new(), found: Survey::default() };
    // If the root has become a link or a file, every file is gone.
    let stat = covey_process::files::if_present(rustix::fs::lstat(root).map_err(Into::into)).at(root)?;
    if let Some(stat) = stat.filter(|stat| kind(stat) == FileType::Directory) {
        let name = std::ffi::CString::new(root.as_os_str().as_encoded_bytes()).map_err(std::io::Error::other)?;
        walker.found.holds_cache = walker.folder(enter(CWD, &name, &stat).at(root)?, 0..manifest.entries.len())?;
    }
    let Walker { mut found, seen, .. } = walker;
    found.stale.extend(seen.iter().enumerate().filter(|(_, seen)| !**seen).map(|(position, _)| (position, None)));
    found.stale.sort_unstable_by_key(|(position, _)| *position);
    Ok(found)
}

struct Walker<'a> {
    root: &'a Path,
    manifest: &'a Manifest,
    caches: CacheRules<'a>,
    suspects: Option<&'a [BString]>,
    seen: Vec<bool>,
    /// The path being looked at. A folder's ends with `/` while the walk is inside it.
    path: Vec<u8>,
    found: Survey,
}

impl Walker<'_> {
    /// `tracked` are the manifest's positions under the folder. Returns whether it holds a cache.
    fn folder(&mut self, folder: OwnedFd, tracked: Range<usize>) -> Result<bool> {
        let (prefix, mut holds_cache) = (self.path.len(), false);
        let mut listing = Dir::new(folder).at(self.root)?;
        while let Some(entry) = listing.read() {
            let entry = entry.at(self.root)?;
            let name = entry.file_name();
            self.path.truncate(prefix);
            self.path.extend_from_slice(name.to_bytes());
            match name.to_bytes() {
                b"." | b".." => {}
                b".git" if prefix == 0 => {}
                // A repository that a child made: its files count, and its git directory does not.
                b".git" => self.found.litter.push(self.path[..].into()),
                _ => holds_cache |= self.entry(listing.fd().at(self.root)?, name, tracked.clone())?,
            }
        }
        self.path.truncate(prefix);
        Ok(holds_cache)
    }

    fn entry(&mut self, folder: BorrowedFd, name: &CStr, tracked: Range<usize>) -> Result<bool> {
        let stat = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map_err(|error| self.failure(error))?;
        let position = self.manifest.find(tracked.clone(), &self.path);
        match (kind(&stat), position) {
            (FileType::Directory, _) => return self.subfolder(folder, name, &stat, position, tracked),
            (FileType::RegularFile | FileType::Symlink, Some(position)) => {
                self.seen[position] = true;
                if self.manifest.entries[position].stamp != Some(Stamp::of(&stat)) {
                    self.found.stale.push((position, Some(readable(folder, name, &stat))));
                }
            }
            (FileType::RegularFile | FileType::Symlink, None) => {
                if self.caches.covers(&self.path, false)? {
                    return Ok(true);
                }
                self.found.untracked.push((self.path[..].into(), readable(folder, name, &stat)));
                self.found.litter.push(self.path[..].into());
            }
            _ => self.found.litter.push(self.path[..].into()),
        }
        Ok(false)
    }

    fn subfolder(
        &mut self,
        parent: BorrowedFd,
        name: &CStr,
        stat: &Stat,
        position: Option<usize>,
        tracked: Range<usize>,
    ) -> Result<bool> {
        let submodule = position.filter(|position| self.manifest.entries[*position].item.mode == GITLINK);
        if let Some(position) = submodule {
            self.seen[position] = true;
            if self.manifest.entries[position].is_filled_submodule() {
                return Ok(false);
            }
        }
        let length = self.path.len();
        self.path.push(b'/');
        let tracked = self.manifest.under(tracked, &self.path);
        if !tracked.is_empty() && !self.holds_a_suspect() {
            self.seen[tracked].fill(true);
            return Ok(false);
        }
        let is_untracked = tracked.is_empty() && submodule.is_none();
        if is_untracked && position.is_none() && self.caches.covers(&self.path[..length], true)? {
            return Ok(true);
        }
        let litter_before = self.found.litter.len();
        let holds_cache = self.folder(enter(parent, name, stat).map_err(|error| self.failure(error))?, tracked)?;
        if is_untracked && !holds_cache {
            self.found.litter.truncate(litter_before);
            self.found.litter.push(self.path[..length].into());
        }
        Ok(holds_cache)
    }

    fn holds_a_suspect(&self) -> bool {
        self.suspects.is_none_or(|suspects| {
            let next = suspects.partition_point(|suspect| **suspect < self.path);
            suspects.get(next).is_some_and(|suspect| suspect.starts_with(&self.path))
        })
    }

    fn failure(&self, error: rustix::io::Errno) -> std::io::Error {
        Err::<(), _>(error).at(&self.root.join(as_path(&self.path))).unwrap_err()
    }
}

fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// Opens a folder, first giving back any permission that a child took from its owner.
fn enter(parent: BorrowedFd, name: &CStr, stat: &Stat) -> rustix::io::Result<OwnedFd> {
    let mode = Mode::from_raw_mode(stat.st_mode);
    if !mode.contains(Mode::RWXU) {
        chmodat(parent, name, mode | Mode::RWXU, AtFlags::empty())?;
    }
    openat(parent, name, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// The stamp of a file that git is about to read, which git must be able to do.
fn readable(folder: BorrowedFd, name: &CStr, stat: &Stat) -> Stamp {
    let mode = Mode::from_raw_mode(stat.st_mode);
    if kind(stat) == FileType::RegularFile && !mode.contains(Mode::RUSR) {
        // If this fails so does git, with a message that names the file.
        let _ = chmodat(folder, name, mode | Mode::RUSR, AtFlags::empty());
    }
    Stamp::of(stat)
}
