//! Brings a sandbox to a commit, touching only what differs.

use std::fs::File;
use std::path::Path;

use bstr::BString;
use covey_pipelines::ids::CommitId;
use covey_process::files::{self, AtPath, if_present};

use super::Sandbox;
use super::cache::CacheRules;
use super::manifest::{self, Stamp};
use super::survey::survey;
use crate::command::as_path;
use crate::store::GITLINK;
use crate::{Result, gitdir, index};

#[derive(Clone, Copy, PartialEq)]
enum Untracked {
    Remove,
    Keep,
}

impl Sandbox {
    /// Leaves the commit's files, the caches, the carried files and a new `.git`, and nothing else.
    /// If nothing has run here since a capture, only the folders in which that found changes are read.
    pub fn reset(&self, commit: &CommitId) -> Result<()> {
        let disturbed = manifest::load(&self.state_file("disturbed")).filter(|_| self.just_captured);
        files::remove(&self.state_file("disturbed"))?;
        let synced = match self.tree.exists() {
            true => self.sync(commit, Untracked::Remove, disturbed),
            false => self.fill(|missing| self.sync(commit, Untracked::Remove, missing)),
        };
        synced.or_else(|_| {
            // Whatever is wrong with the old sandbox, a new one does not have it.
            files::remove(&self.tree)?;
            files::remove(&self.state_file("manifest"))?;
            self.sync(commit, Untracked::Remove, None)
        })?;
        self.local.links.iter().try_for_each(|(path, source)| self.link(path, source))?;
        self.local.carried.iter().try_for_each(|path| self.carry(Path::new(path)))
    }

    /// Puts the tracked files back as committed, and leaves all others.
    pub fn restore(&self, commit: &CommitId) -> Result<()> {
        self.sync(commit, Untracked::Keep, None)
    }

    fn sync(&self, commit: &CommitId, untracked: Untracked, disturbed: Option<Vec<BString>>) -> Result<()> {
        let (project, store) = (&self.project, self.project.store()?);
        let mut manifest = self.known_files().unwrap_or_default();
        let mut outdated = manifest.commit.as_ref() != Some(commit);
        let tree = store.tree_of(commit)?;
        let old_tree = manifest.commit.as_ref().map(|old| store.tree_of(old)).transpose()?;
        let changes = store.diff(old_tree, tree)?;
        manifest.apply(&changes);
        // A change to `.gitignore` or `.gitattributes` reaches beyond its own path.
        let is_local = |path: &BString| !path.ends_with(b".gitignore") && !path.ends_with(b".gitattributes");
        let suspects = disturbed.filter(|_| changes.iter().all(|change| is_local(&change.path))).map(|mut suspects| {
            suspects.extend(changes.iter().map(|change| change.path.clone()));
            suspects.sort_unstable();
            suspects
        });
        drop(changes);
        (manifest.commit, manifest.conversions) = (Some(commit.clone()), project.conversions.clone());
        for position in 0..manifest.entries.len() {
            let entry = &manifest.entries[position];
            if entry.item.mode == GITLINK {
                let filled = self.submodule(manifest.path(entry), entry)?.map(|_| Stamp::default());
                outdated |= std::mem::replace(&mut manifest.entries[position].stamp, filled) != filled;
            }
        }

        if !self.tree.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            files::remove(&self.tree)?;
            std::fs::create_dir(&self.tree).at(&self.tree)?;
        }
        let found =
            survey(&self.tree, &manifest, CacheRules { sandbox: self, store: &store, tree }, suspects.as_deref())?;
        self.note_caches(found.holds_cache && untracked == Untracked::Remove)?;
        for path in found.litter.iter().filter(|_| untracked == Untracked::Remove) {
            files::remove(&self.tree.join(as_path(path)))?;
        }
        let stale = found.stale.iter().map(|(position, _)| &manifest.entries[*position]);
        self.work_tree(&store).write(stale.map(|entry| (manifest.path(entry), entry.item)))?;
        for (position, _) in &found.stale {
            let entry = &manifest.entries[*position];
            if entry.item.mode != GITLINK {
                let path = self.tree.join(as_path(manifest.path(entry)));
                manifest.entries[*position].stamp = Some(Stamp::of(&rustix::fs::lstat(&path).at(&path)?));
            }
        }
        if outdated || !found.stale.is_empty() {
            let written = found.stale.iter().filter_map(|(position, _)| manifest.entries[*position].stamp);
            manifest::save(&self.state_file("manifest"), &manifest, written)?;
        }

        if untracked == Untracked::Remove {
            files::remove(&self.state_file("baseline"))?;
            gitdir::renew_private(project, &self.tree, commit)?;
            let entries = manifest.entries.iter().map(|entry| (manifest.path(entry), entry.item, entry.stamp));
            let path = self.tree.join(".git/index");
            File::create_new(&path).and_then(|file| index::write(&file, project.format, entries)).at(&path)?;
        }
        for (_, entry, submodule) in self.submodules(&manifest)? {
            submodule.sync(&CommitId::new(entry.item.id.to_string()), untracked, None)?;
        }
        Ok(())
    }

    /// Makes way for a file of the user's, and says whether it may go there: not if the commit has taken its
    /// place, and never through a committed link, which could lead out of the sandbox.
    fn make_way(&self, path: &Path) -> Result<bool> {
        let is_free =
            |part: &Path| self.tree.join(part).symlink_metadata().map_or(true, |it| it.is_dir() && part != path);
        let (target, is_free) = (self.tree.join(path), path.ancestors().all(is_free));
        is_free.then(|| std::fs::create_dir_all(target.parent().expect("inside the tree")).at(&target)).transpose()?;
        Ok(is_free)
    }

    fn link(&self, path: &str, source: &Path) -> Result<()> {
        if self.make_way(Path::new(path))? {
            std::os::unix::fs::symlink(source, self.tree.join(path)).at(source)?;
            // A rule such as `data/` does not match a link.
            let exclude = self.tree.join(".git/info/exclude");
            let rules = if_present(std::fs::read(&exclude))?.unwrap_or_default();
            std::fs::write(&exclude, [&rules, format!("\n/{path}\n").as_bytes()].concat()).at(&exclude)?;
        }
        Ok(())
    }

    /// Copies in a file of the user's, unless it is gone.
    fn carry(&self, path: &Path) -> Result<()> {
        let (source, target) = (self.project.location.checkout.join(path), self.tree.join(path));
        let Some(found) = if_present(source.symlink_metadata()).at(&source)? else { return Ok(()) };
        if !self.make_way(path)? {
            return Ok(());
        }
        // A link to a file is copied as that file, so that a child cannot write through it.
        if source.is_file() {
            std::fs::copy(&source, &target).at(&source)?;
        } else if found.is_symlink() {
            std::os::unix::fs::symlink(source.read_link()?, &target).at(&target)?;
        }
        Ok(())
    }
}
