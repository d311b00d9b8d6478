//! A commit, with the measures by which patches are ranked.

use std::collections::HashSet;

use covey_pipelines::ids::{CommitId, TreeId};
use covey_pipelines::swarm::policy::loses_tests;
use covey_pipelines::swarm::tasks::Patch;
use git2::Oid;

use super::{GITLINK, Item, Store};
use crate::Result;

/// Larger files count as changed without their lines being counted.
const LARGEST_DIFFED: usize = 2 << 20;

impl Store<'_> {
    /// Commits `tree` on `base` and measures the change. `None` if there is none.
    pub fn patch(&self, tree: Oid, base: &CommitId, message: &str) -> Result<Option<Patch>> {
        let changes = self.diff(Some(self.tree_of(base)?), tree)?;
        if changes.is_empty() {
            return Ok(None);
        }
        let mut patch = Patch {
            commit: self.commit(tree, Some(base), message)?,
            tree: TreeId::new(tree.to_string()),
            files: changes.iter().map(|change| change.path.to_string()).collect(),
            lines_added: 0,
            lines_removed: 0,
            tests_lost: Vec::new(),
            leaks: Vec::new(),
        };
        let added: HashSet<Oid> =
            changes.iter().filter(|it| it.old.is_none()).filter_map(|it| Some(it.new?.id)).collect();
        for (change, path) in changes.iter().zip(&patch.files) {
            let (Some(old), Some(new)) = (self.small_contents(change.old)?, self.small_contents(change.new)?) else {
                continue;
            };
            let (_, more, fewer) = git2::Patch::from_buffers(&old, None, &new, None, None)?.line_stats()?;
            patch.lines_added += more as u64;
            patch.lines_removed += fewer as u64;
            let renamed = change.new.is_none() && change.old.is_some_and(|old| added.contains(&old.id));
            if change.old.is_some() && !renamed && loses_tests(path, &old, change.new.map(|_| &new[..])) {
                patch.tests_lost.push(path.clone());
            }
        }
        Ok(Some(patch))
    }

    /// A missing file reads as empty, and a large one as `None`.
    fn small_contents(&self, item: Option<Item>) -> Result<Option<Vec<u8>>> {
        match item {
            None => Ok(Some(Vec::new())),
            Some(item) if item.mode == GITLINK || self.size_of(item.id)? > LARGEST_DIFFED => Ok(None),
            Some(item) => Ok(Some(self.blob(item.id)?.content().to_vec())),
        }
    }
}
