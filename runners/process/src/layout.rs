//! Puts a small folder back as it was laid out. Creating a file or a folder costs many times as much as looking at one.

use std::fs::{self, DirBuilder, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::files::{self, AtPath};

/// Leaves `root` with these folders, given parents first, these files, and nothing else. It follows no link.
/// A folder that it makes gets `mode`.
pub fn restore(root: &Path, mode: u32, folders: &[&str], contents: &[(&str, Vec<u8>)]) -> io::Result<()> {
    let folders: Vec<PathBuf> = [root.into()].into_iter().chain(folders.iter().map(|name| root.join(name))).collect();
    let is_wanted =
        |path: &PathBuf| folders.contains(path) || contents.iter().any(|(name, _)| root.join(name) == *path);
    for folder in &folders {
        if folder.symlink_metadata().is_ok_and(|found| found.is_dir() && owners_rights(&found) == 0o700) {
            files::children(folder)?.iter().filter(|path| !is_wanted(path)).try_for_each(|path| files::remove(path))?;
        } else {
            files::remove(folder)?;
            DirBuilder::new().mode(mode).create(folder).at(folder)?;
        }
    }
    for (name, wanted) in contents {
        let path = root.join(name);
        let is_alike = |it: Metadata| {
            it.is_file() && it.nlink() == 1 && owners_rights(&it) == 0o600 && it.len() == wanted.len() as u64
        };
        if !(path.symlink_metadata().is_ok_and(is_alike) && fs::read(&path).at(&path)? == *wanted) {
            files::remove(&path)?;
            fs::write(&path, wanted).at(&path)?;
        }
    }
    Ok(())
}

fn owners_rights(found: &Metadata) -> u32 {
    found.mode() & 0o700
}
