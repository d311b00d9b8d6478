//! Turns what an agent left in a sandbox into a commit.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use covey_pipelines::ids::CommitId;
use covey_pipelines::swarm::tasks::Patch;
use git2::Oid;
use serde::{Deserialize, Serialize};

use super::Sandbox;
use super::cache::{CacheRules, is_bytecode};
use super::manifest::{self, Manifest, Stamp};
use super::secrets::{Search, Secrets};
use super::survey::survey;
use crate::command::as_path;
use crate::store::{Edits, GITLINK, Store};
use crate::user::is_named_like_a_secret;
use crate::{Error, Result};

pub struct Captured {
    pub patch: Option<Patch>,
    pub submodule_edits: Vec<String>,
    /// Carried files that were changed, and copies of secret ones.
    pub withheld: Vec<String>,
    /// The patch's new files that are named like secrets, and hold none that is known.
    pub named_like_secrets: Vec<String>,
    /// A few of the new files that ignore rules keep out of the patch.
    pub ignored: Vec<String>,
}

/// How a sandbox differs from its manifest.
#[derive(Default, Serialize, Deserialize)]
struct Difference {
    /// Every path that was touched, with its stamp unless it is gone.
    touched: BTreeMap<BString, Option<Stamp>>,
    /// The contents of those that belong in a commit.
    edits: Edits,
    in_submodules: Vec<BString>,
    ignored: Vec<String>,
    holds_cache: bool,
    /// All that a reset would have to put right, whoever did it.
    disturbed: Vec<BString>,
    /// New files that `carry` matches.
    #[serde(skip)]
    lent: Vec<String>,
}

impl Sandbox {
    /// Notes what `setup` changed, so that none of it is taken for the agent's work.
    pub fn mark_baseline(&self) -> Result<()> {
        let (store, manifest) = (self.project.store()?, self.manifest()?);
        let baseline = self.difference(&store, &manifest, &Difference::default())?;
        manifest::save(&self.state_file("baseline"), &baseline, baseline.touched.values().flatten().copied())?;
        self.submodules(&manifest)?.iter().try_for_each(|(.., submodule)| submodule.mark_baseline())
    }

    /// Commits the files as they are now on `base`. Whatever became of `.git` makes no difference.
    pub fn capture(&self, base: &CommitId, message: &str, secrets: &Secrets) -> Result<Captured> {
        let store = self.project.store()?;
        let (tree, mut difference) = self.work(&store)?;
        self.note_caches(difference.holds_cache)?;
        manifest::save(&self.state_file("disturbed"), &difference.disturbed, std::iter::empty())?;
        let (search, base_tree) = (Search::new(self, &store, base, secrets), store.tree_of(base)?);
        let mut withheld = self.edited_carried();
        // A commit may have taken a carried file's place.
        withheld.retain(|path| !difference.edits.contains_key(path.as_bytes().as_bstr()));
        withheld.append(&mut difference.lent);
        let mut named_like_secrets = Vec::new();
        for (path, item) in difference.edits.iter_mut() {
            let (Some(new), is_named) = (*item, is_named_like_a_secret(&path.to_str_lossy())) else { continue };
            if (is_named || !secrets.files.is_empty()) && store.find(base_tree, path)?.is_none() {
                if search.is_a_copy(path, new)? {
                    *item = None;
                    withheld.push(path.to_string());
                } else if is_named {
                    named_like_secrets.push(path.to_string());
                }
            }
        }
        withheld.sort();
        let tree = store.edit(tree, &difference.edits)?;
        let mut patch = store.patch(tree, base, message)?;
        if let Some(patch) = patch.as_mut().filter(|_| !secrets.values.is_empty()) {
            patch.leaks = search.leaks(&store.diff(Some(base_tree), tree)?)?;
        }
        Ok(Captured {
            patch,
            withheld,
            named_like_secrets,
            submodule_edits: difference.in_submodules.iter().map(BString::to_string).collect(),
            ignored: difference.ignored,
        })
    }

    fn manifest(&self) -> Result<Manifest> {
        manifest::load(&self.state_file("manifest")).ok_or(Error::ManifestLost)
    }

    /// The tree that was checked out, and what has been done to it since the baseline.
    fn work(&self, store: &Store) -> Result<(Oid, Difference)> {
        let manifest = self.manifest()?;
        let baseline = self.state_file("baseline");
        let baseline = match baseline.exists() {
            true => manifest::load(&baseline).ok_or(Error::ManifestLost)?,
            false => Difference::default(),
        };
        let mut difference = self.difference(store, &manifest, &baseline)?;
        for (path, _, submodule) in self.submodules(&manifest)? {
            if !difference.edits.contains_key(path.as_bstr()) {
                let (_, inner) = submodule.work(&submodule.project.store()?)?;
                let edited = inner.edits.into_keys().chain(inner.in_submodules);
                difference.in_submodules.extend(edited.map(|file| [path, b"/", &file].concat().into()));
            }
        }
        Ok((store.tree_of(manifest.commit.as_ref().ok_or(Error::ManifestLost)?)?, difference))
    }

    fn difference(&self, store: &Store, manifest: &Manifest, baseline: &Difference) -> Result<Difference> {
        let tree = store.tree_of(manifest.commit.as_ref().ok_or(Error::ManifestLost)?)?;
        let found = survey(&self.tree, manifest, CacheRules { sandbox: self, store, tree }, None)?;
        let tracked = found.stale.iter().map(|(at, stamp)| (manifest.path(&manifest.entries[*at]).into(), *stamp));
        let disturbed = tracked.clone().map(|(path, _)| path).chain(found.litter).collect();
        let is_local = |path| self.is_put_in(path) || self.local.outputs.matches(path, false) || is_bytecode(path);
        let untracked = found.untracked.iter().filter(|(path, _)| !is_local(as_path(path))).cloned();
        let mut touched: BTreeMap<BString, _> =
            tracked.chain(untracked.map(|(path, stamp)| (path, Some(stamp)))).collect();
        touched.retain(|path, stamp| baseline.touched.get(path) != Some(stamp));

        let work_tree = self.work_tree(store);
        let new: Vec<&BString> = touched.keys().filter(|path| manifest.get(path).is_none()).collect();
        let mut ignored = work_tree.ignored(&new)?;
        if !ignored.is_empty() {
            let force_added = work_tree.listed_in(&self.tree.join(".git/index"))?;
            ignored.retain(|path| !force_added.contains(path));
        }

        let (mut edits, mut to_read, mut in_submodules) = (Edits::new(), Edits::new(), Vec::new());
        let mut lent = Vec::new();
        let before = |path: &[u8]| manifest.get(path).map(|entry| entry.item);
        for (path, stamp) in touched.iter().filter(|(path, _)| !ignored.contains(*path)) {
            if before(path).is_none() && self.is_lent(as_path(path)) {
                lent.push(path.to_string());
            } else if path.find_iter("/").any(|end| before(&path[..end]).is_some_and(|item| item.mode == GITLINK)) {
                in_submodules.push(path.clone());
            } else if stamp.is_some() {
                to_read.insert(path.clone(), before(path).filter(|item| item.mode != GITLINK));
            } else {
                edits.insert(path.clone(), None);
            }
        }
        edits.extend(work_tree.read(&to_read)?);
        // A file can be touched and still be as it was, say after `git stash` and `git stash pop`.
        edits.retain(|path, now| *now != before(path) && baseline.edits.get(path) != Some(now));
        let ignored = touched.keys().filter(|path| ignored.contains(*path)).take(5).map(BString::to_string).collect();
        Ok(Difference { touched, edits, in_submodules, ignored, holds_cache: found.holds_cache, disturbed, lent })
    }
}
