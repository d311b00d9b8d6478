//! Moves files between a work tree and the store, through git, so that every filter applies.
//!
//! Each call gives git a throwaway index of just the paths concerned, so it costs what changed.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use bstr::{BString, ByteSlice};
use covey_process::files::AtPath;
use tempfile::TempPath;

use crate::command::{Call, as_path, fields, joined};
use crate::gitdir::SANDBOX_SETTINGS;
use crate::store::{Edits, Item, Store};
use crate::{Project, Result, index};

/// Git syncs a batch of objects once, but makes and deletes a folder for it.
const FEWEST_BATCHED: usize = 4;

pub(crate) struct WorkTree<'a> {
    pub project: &'a Project,
    pub store: &'a Store<'a>,
    pub root: &'a Path,
    /// A sandbox's lock. `None` for the user's checkout.
    pub lock: Option<&'a File>,
}

impl WorkTree<'_> {
    fn call(&self, line: &str) -> Result<Call> {
        let settings = SANDBOX_SETTINGS.iter().filter(|_| self.lock.is_some());
        let line = settings.map(|setting| format!("-c {setting} ")).collect::<String>() + line;
        self.project.tool(self.store, self.root, &line)
    }

    pub fn index<'e>(&self, entries: impl ExactSizeIterator<Item = (&'e [u8], Item)>) -> Result<TempPath> {
        let file = tempfile::Builder::new().prefix("index-").tempfile_in(&self.project.dir).at(&self.project.dir)?;
        let entries = entries.map(|(path, item)| (path, item, None));
        index::write(file.as_file(), self.project.format, entries).at(file.path())?;
        Ok(file.into_temp_path())
    }

    /// Writes these files, sorted by path, over whatever is in their way.
    pub fn write<'e>(&self, files: impl ExactSizeIterator<Item = (&'e [u8], Item)> + Clone) -> Result<()> {
        // `checkout-index` keeps to the attributes that it first finds on disk, so outdated ones are replaced before.
        let is_outdated = |path: &[u8]| path.ends_with(b".gitattributes") && self.root.join(as_path(path)).exists();
        let attributes: Vec<_> = files.clone().filter(|(path, _)| is_outdated(path)).collect();
        self.check_out(attributes.into_iter())?;
        self.check_out(files)
    }

    fn check_out<'e>(&self, files: impl ExactSizeIterator<Item = (&'e [u8], Item)>) -> Result<()> {
        if files.len() == 0 {
            return Ok(());
        }
        let index = self.index(files)?;
        let mut call = self
            .call("-c checkout.workers=0 -c checkout.thresholdForParallelism=1000 checkout-index --all --force")?
            .env("GIT_INDEX_FILE", &index);
        if let Some(lock) = self.lock {
            // Git holds the lock with us, so that if we are killed nobody enters while it still writes.
            call = call.stdin(lock.try_clone()?);
        }
        call.run().map(drop)
    }

    /// Stores the files that exist at these paths. Each comes with what it was before, on which
    /// git's handling of line endings and modes depends.
    pub fn read(&self, files: &Edits) -> Result<Edits> {
        if files.is_empty() {
            return Ok(Edits::new());
        }
        let known: Vec<_> = files.iter().filter_map(|(path, item)| Some((path.as_bytes(), (*item)?))).collect();
        let index = self.index(known.into_iter())?;
        let method = if files.len() < FEWEST_BATCHED { "fsync" } else { "batch" };
        let call =
            self.call(&format!("-c core.fsyncMethod={method} update-index --add --remove --replace -z --stdin"))?;
        call.env("GIT_INDEX_FILE", &index).input(joined(files.keys())).run()?;
        let mut read: Edits = files.keys().map(|path| (path.clone(), None)).collect();
        let index = git2::Index::open_ext(&index, self.project.format)?;
        read.extend(index.iter().map(|entry| (entry.path.into(), Some(Item { mode: entry.mode, id: entry.id }))));
        Ok(read)
    }

    /// Those of `paths` that the work tree's ignore rules match.
    pub fn ignored(&self, paths: &[&BString]) -> Result<HashSet<BString>> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        // `./` keeps a name that starts with a colon from being read as a pathspec.
        let input = joined(paths.iter().map(|path| [b"./", path.as_bytes()].concat()));
        let output = self.call("check-ignore --no-index -z --stdin")?.input(input).answer()?;
        Ok(fields(&output.stdout).map(|path| path[2..].into()).collect())
    }

    /// The paths in another index file. One that is missing or damaged holds none.
    pub fn listed_in(&self, index: &Path) -> Result<HashSet<BString>> {
        if !index.is_file() {
            return Ok(HashSet::new());
        }
        let listing = self.call("ls-files -z")?.env("GIT_INDEX_FILE", index).run().unwrap_or_default();
        Ok(fields(&listing).map(BString::from).collect())
    }
}
