//! Three-way merges, by git itself, so that merge drivers and rename detection apply.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use bstr::ByteSlice;
use covey_pipelines::ids::{CommitId, TreeId};
use covey_pipelines::swarm::tasks::{Merge, MergeResult, StackTask};
use git2::Oid;

use crate::command::fields;
use crate::store::{Change, Store, Unsaved};
use crate::{Error, Project, Result};

pub(crate) struct Merged {
    pub tree: Oid,
    /// With any, `tree` holds conflict markers.
    pub conflicts: Vec<String>,
}

impl Project {
    /// `work_tree` is only read, for its `.gitattributes` and any driver that they name.
    pub(crate) fn merge(&self, store: &Store, work_tree: &Path, ours: &CommitId, theirs: &CommitId) -> Result<Merged> {
        let call = self.tool(store, work_tree, "merge-tree --write-tree -z --name-only --no-messages")?;
        let output = call.arg(ours.as_str()).arg(theirs.as_str()).answer()?;
        let mut fields = fields(&output.stdout).map(|field| field.to_string());
        // An unknown commit exits with 1 like a conflict, but prints no tree.
        let Some(tree) = fields.next() else {
            let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
            return Err(Error::Command { subcommand: "merge-tree".into(), message });
        };
        let mut conflicts: Vec<String> = fields.collect();
        // A conflict over a renamed folder names no file.
        conflicts.extend((conflicts.is_empty() && !output.status.success()).then(|| "a renamed folder".into()));
        Ok(Merged { tree: store.oid(&tree)?, conflicts })
    }

    /// Lays each pick on those before it that merged, as one commit each. `work_tree` holds the base.
    /// Without one, the answer is `None` if some patches are close enough to need a real merge.
    pub fn stack(&self, task: &StackTask, work_tree: Option<&Path>) -> Result<Option<Vec<Merge>>> {
        let store = self.store()?;
        let base_tree = store.tree_of(&task.base)?;
        let (mut top, mut top_tree) = (task.base.clone(), base_tree);
        let (mut stacked, mut footprint, mut merges) = (HashMap::new(), Footprint::default(), Vec::new());
        let mut unsaved = Unsaved::default();
        for pick in &task.picks {
            let parent = store.parent_of(&pick.commit)?.unwrap_or(task.base.clone());
            let changes = store.diff(Some(store.tree_of(&parent)?), store.oid(pick.tree.as_str())?)?;
            let mut landed_since = Footprint::default();
            if parent != task.base {
                landed_since.add(store.diff(Some(store.tree_of(&parent)?), base_tree)?);
            }
            let result = if top == parent {
                MergeResult::Merged { commit: pick.commit.clone(), tree: pick.tree.clone() }
            } else if let Some(twin) = stacked.get(&pick.tree) {
                MergeResult::Duplicate { of: Some(*twin) }
            } else {
                let Merged { tree, conflicts } = match work_tree {
                    _ if footprint.is_clear_of(&changes) && landed_since.is_clear_of(&changes) => {
                        let edits = changes.iter().map(|it| (it.path.clone(), it.new)).collect();
                        Merged { tree: store.edit(top_tree, &edits)?, conflicts: Vec::new() }
                    }
                    Some(work_tree) => {
                        store.save(&mut unsaved)?;
                        self.merge(&store, work_tree, &top, &pick.commit)?
                    }
                    None => return Ok(None),
                };
                match tree {
                    _ if !conflicts.is_empty() => MergeResult::Conflict { files: conflicts },
                    _ if tree == top_tree => MergeResult::Duplicate { of: None },
                    _ => MergeResult::Merged {
                        commit: store.draft(tree, Some(&top), &store.message_of(&pick.commit)?, &mut unsaved)?,
                        tree: TreeId::new(tree.to_string()),
                    },
                }
            };
            if let MergeResult::Merged { commit, tree } = &result {
                (top, top_tree) = (commit.clone(), store.oid(tree.as_str())?);
                stacked.insert(&pick.tree, pick.child);
                footprint.add(changes);
            }
            merges.push(Merge { child: pick.child, result });
        }
        store.save(&mut unsaved).map(|()| Some(merges))
    }
}

/// The paths that a stack has changed.
#[derive(Default)]
struct Footprint {
    paths: BTreeSet<Vec<u8>>,
    deletes: bool,
}

impl Footprint {
    fn add(&mut self, changes: Vec<Change>) {
        self.deletes |= changes.iter().any(|change| change.new.is_none());
        self.paths.extend(changes.into_iter().map(|change| change.path.into()));
    }

    /// Whether git could only take both sides as they are: no path is shared, none is a folder of
    /// another, and nothing is deleted, so nothing is renamed.
    fn is_clear_of(&self, changes: &[Change]) -> bool {
        let overlaps = |path: &[u8]| {
            let folder = [path, b"/"].concat();
            path.find_iter("/").chain([path.len()]).any(|end| self.paths.contains(&path[..end]))
                || self.paths.range(folder.clone()..).next().is_some_and(|next| next.starts_with(&folder))
        };
        !self.deletes && changes.iter().all(|change| change.new.is_some() && !overlaps(&change.path))
    }
}
