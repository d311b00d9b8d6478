//! What a checkout of some commits needs beside the objects that the clone has of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use covey_pipelines::ids::CommitId;
use covey_process::files::if_present;

use super::large::{self, LargeFile};
use crate::command::as_path;
use crate::store::GITLINK;
use crate::{Project, Result};

/// Each covers the submodules too, at any depth.
#[derive(Default)]
pub struct Contents {
    pub submodules: Vec<Submodule>,
    pub large: Vec<LargeFile>,
    /// The filters other than LFS that files pass through. Each is a program of this machine.
    pub filters: BTreeSet<String>,
}

pub struct Submodule {
    /// From the root of the outermost project.
    pub path: String,
    pub project: Arc<Project>,
    /// Never empty.
    pub commits: Vec<CommitId>,
}

impl Project {
    /// A partial clone first fetches what it lacks of them. A submodule counts if a sandbox here would have it.
    pub fn contents(&self, commits: &[CommitId]) -> Result<Contents> {
        self.complete(commits)?;
        self.survey(None, commits, None)
    }

    /// Only what they add to `base`.
    pub fn contents_beyond(&self, base: &CommitId, commits: &[CommitId]) -> Result<Contents> {
        self.survey(Some(base), commits, None)
    }

    /// Whether any commit of its history could be checked out from its objects alone. `contents` is of some of them.
    pub fn is_self_contained(&self, contents: &Contents) -> bool {
        contents.submodules.is_empty() && contents.large.is_empty() && !self.is_partial() && self.large().is_empty()
    }

    /// `own` is this project, if it is a submodule.
    fn survey(&self, base: Option<&CommitId>, commits: &[CommitId], own: Option<&Arc<Project>>) -> Result<Contents> {
        let (store, mut found) = (self.store()?, Contents::default());
        let mut links = BTreeMap::<PathBuf, BTreeSet<_>>::new();
        let attributes = if_present(std::fs::read(self.location.repository.join("info/attributes")))?;
        let mut filters: BTreeSet<String> = filters_in(&attributes.unwrap_or_default()).collect();
        let mut before = base.map(|base| store.tree_of(base)).transpose()?;
        for commit in commits {
            let tree = store.tree_of(commit)?;
            let changes = store.diff(before.replace(tree), tree)?.into_iter();
            let (gitlinks, files): (Vec<_>, Vec<_>) =
                changes.filter_map(|it| Some((it.path, it.new?))).partition(|(_, item)| item.mode == GITLINK);
            for (path, item) in gitlinks {
                links.entry(as_path(&path).to_owned()).or_default().insert(item.id);
            }
            for (_, item) in files.iter().filter(|(path, _)| as_path(path).ends_with(".gitattributes")) {
                filters.extend(filters_in(store.blob(item.id)?.content()));
            }
            // The attributes of `base` have not been read.
            if self.settings.has_filter(large::FILTER) && (base.is_some() || filters.contains(large::FILTER)) {
                for (path, item) in files {
                    let Some(id) = large::pointed_at(&store, item)? else { continue };
                    let (file, submodule, commit) = (self.large().path(&id), own.cloned(), commit.clone());
                    found.large.push(LargeFile { id, file, submodule, commit, path, item });
                }
            }
        }
        filters.retain(|name| name != large::FILTER && self.settings.has_filter(name));
        found.filters = filters;
        for (path, ids) in links {
            self.add_submodule(&path, ids, &mut found)?;
        }
        Ok(found)
    }

    fn add_submodule(&self, path: &Path, ids: BTreeSet<git2::Oid>, found: &mut Contents) -> Result<()> {
        let Some(project) = self.submodule(path)? else { return Ok(()) };
        let mut commits = Vec::new();
        for commit in ids.iter().map(|id| CommitId::new(id.to_string())) {
            commits.extend(project.can_fill(&commit)?.then_some(commit));
        }
        if commits.is_empty() {
            return Ok(());
        }
        project.complete(&commits)?;
        let Contents { submodules, large, filters } = project.survey(None, &commits, Some(&project))?;
        found.submodules.push(Submodule { path: project.within.to_string_lossy().into_owned(), project, commits });
        found.submodules.extend(submodules);
        found.large.extend(large);
        found.filters.extend(filters);
        Ok(())
    }

    /// Whether sandboxes get this submodule at that commit.
    pub(crate) fn can_fill(&self, commit: &CommitId) -> Result<bool> {
        Ok(!self.location.hides(&self.within, commit) && self.has_commit(commit)?)
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.settings.promisor().is_some()
    }

    /// Fetches the trees that a partial clone lacks of these commits, and then the files, as git would on demand.
    fn complete(&self, commits: &[CommitId]) -> Result<()> {
        let Some(remote) = self.settings.promisor() else { return Ok(()) };
        let commits: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        for _ in ["trees", "files"] {
            let listing =
                self.tool(&self.store()?, &self.dir, "rev-list --objects --no-walk --missing=print --stdin")?;
            let listing = listing.input(commits.clone().into()).run()?;
            let missing = bstr::concat(listing.lines_with_terminator().filter_map(|line| line.strip_prefix(b"?")));
            if missing.is_empty() {
                break;
            }
            let fetch = "-c fetch.negotiationAlgorithm=noop fetch --quiet --no-tags --no-write-fetch-head --no-auto-gc \
                         --recurse-submodules=no --filter=blob:none --stdin --end-of-options";
            self.git.call(&self.location.checkout, fetch).arg(&remote).input(missing).run()?;
        }
        Ok(())
    }
}

fn filters_in(attributes: &[u8]) -> impl Iterator<Item = String> {
    let rules = attributes.lines().filter(|line| !line.trim_ascii_start().starts_with(b"#"));
    let names =
        rules.flat_map(|rule| rule.fields_with(char::is_whitespace)).filter_map(|it| it.strip_prefix(b"filter="));
    names.map(|name| name.to_str_lossy().into_owned())
}
