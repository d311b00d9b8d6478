//! Starts a new sandbox as a copy of another, which spares git inflating every file once more. Where the file
//! system can, the two share their blocks.
//!
//! The other may be in use. Only files that keep their stamps are copied, and the reset does the rest.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use bstr::BString;
use covey_process::files::{self, AtPath};
use rustix::fs::{FileType, Mode, OFlags, fstat, openat};

use super::Sandbox;
use super::manifest::{self, Manifest, Stamp};
use crate::Result;
use crate::command::as_path;
use crate::store::Item;

/// Up to this size, reading and writing a file is quicker than having the kernel copy it.
const SMALL: u64 = 64 << 10;

impl Sandbox {
    /// Makes the tree. `finish` gets the paths that a copy lacks, or `None` if nothing was copied.
    pub(super) fn fill(&self, finish: impl FnOnce(Option<Vec<BString>>) -> Result<()>) -> Result<()> {
        if self.project.settings.has_own_filters() {
            return finish(None);
        }
        // Of many that start at once with nothing to copy, one is checked out and the others wait to copy it.
        let mut is_unwritten = self.project.first_checkout.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((source, manifest)) = self.sibling()? else {
            *is_unwritten = true;
            return finish(None);
        };
        std::fs::create_dir(&self.tree).at(&self.tree)?;
        let shares = covey_process::shares_blocks(&self.tree);
        if std::mem::take(&mut *is_unwritten) && shares {
            // Only blocks that are on disk can be shared, and the kernel would wait for each file's in turn.
            covey_process::write_out_file_system(&source).at(&self.tree)?;
        }
        drop(is_unwritten);
        finish(Some(self.copy_tree(&source, manifest, shares)?))
    }

    fn copy_tree(&self, source: &File, mut manifest: Manifest, shares: bool) -> Result<Vec<BString>> {
        let (target, mut missing, mut folder) = (File::open(&self.tree).at(&self.tree)?, Vec::new(), PathBuf::new());
        for position in 0..manifest.entries.len() {
            let entry = &manifest.entries[position];
            let path = as_path(manifest.path(entry));
            if let Some(parent) = path.parent().filter(|parent| parent.as_os_str() != folder.as_os_str()) {
                parent.clone_into(&mut folder);
                std::fs::create_dir_all(self.tree.join(parent)).at(&self.tree)?;
            }
            let stamp = entry.stamp.and_then(|stamp| copy(source, &target, path, entry.item, stamp, shares).ok()?);
            missing.extend(stamp.is_none().then(|| BString::from(manifest.path(entry))));
            manifest.entries[position].stamp = stamp;
        }
        manifest::save(&self.state_file("manifest"), &manifest, manifest.entries.iter().filter_map(|it| it.stamp))?;
        Ok(missing)
    }

    /// The tree and manifest of the sandbox that changed last, in the first pool that has one.
    fn sibling(&self) -> Result<Option<(File, Manifest)>> {
        let mut dirs = Vec::<PathBuf>::new();
        for pool in &self.copies_from {
            let mut slots = files::children(pool)?;
            slots.sort_by_cached_key(|slot| std::cmp::Reverse(slot.metadata().and_then(|it| it.modified()).ok()));
            dirs.extend(slots);
        }
        Ok(dirs.iter().find_map(|dir| {
            let sibling = Self::new(self.project.clone(), dir, self.local.clone(), self.lock.clone());
            let tree = rustix::fs::open(&sibling.tree, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
            Some((tree.into(), sibling.known_files()?))
        }))
    }
}

/// Returns the copy's stamp, if the original is a plain file that had `stamp` from start to end.
fn copy(from: &File, to: &File, path: &Path, item: Item, stamp: Stamp, shares: bool) -> io::Result<Option<Stamp>> {
    if FileType::from_raw_mode(item.mode as _) != FileType::RegularFile {
        return Ok(None);
    }
    // A child may have put a named pipe in its place.
    let reading = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let original = File::from(openat(from, path, reading, Mode::empty())?);
    let is_intact = || fstat(&original).map(|stat| Stamp::of(&stat) == stamp);
    if !is_intact()? {
        return Ok(None);
    }
    let mode = Mode::from_raw_mode(if item.mode & 0o100 == 0 { 0o666 } else { 0o777 });
    let mut copy =
        File::from(openat(to, path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC, mode)?);
    if stamp.size < SMALL && !shares {
        let mut contents = vec![0; stamp.size as usize];
        (&original).read_exact(&mut contents)?;
        copy.write_all(&contents)?;
    } else {
        io::copy(&mut (&original).take(stamp.size), &mut copy)?;
    }
    Ok(is_intact()?.then_some(Stamp::of(&fstat(&copy)?)))
}
