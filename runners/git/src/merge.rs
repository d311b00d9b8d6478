//! Three-way merges, by git itself, so that merge drivers and rename detection apply.

use std::collections::HashMap;
use std::path::Path;

use covey_pipelines::ids::{CommitId, TreeId};
use covey_pipelines::swarm::tasks::{Merge, MergeResult, StackTask};
use git2::Oid;

use crate::command::fields;
use crate::store::Store;
use crate::{Error, Project, Result};

pub(crate) enum Merged {
    Clean(Oid),
    Conflicts(Vec<String>),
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
        Ok(if output.status.success() { Merged::Clean(store.oid(&tree)?) } else { Merged::Conflicts(fields.collect()) })
    }

    /// Lays each pick on those before it that merged, as one commit each.
    /// `work_tree` must hold the base.
    pub fn stack(&self, task: &StackTask, work_tree: &Path) -> Result<Vec<Merge>> {
        let store = self.store()?;
        let (mut top, mut stacked) = (task.base.clone(), HashMap::new());
        let mut merges = Vec::new();
        for pick in &task.picks {
            let result = if top == task.base {
                Merge::unchanged(pick).result
            } else if let Some(twin) = stacked.get(&pick.tree) {
                MergeResult::Duplicate { of: Some(*twin) }
            } else {
                match self.merge(&store, work_tree, &top, &pick.commit)? {
                    Merged::Conflicts(files) => MergeResult::Conflict { files },
                    Merged::Clean(tree) if tree == store.tree_of(&top)? => MergeResult::Duplicate { of: None },
                    Merged::Clean(tree) => MergeResult::Merged {
                        commit: store.commit(tree, &top, &store.message_of(&pick.commit)?)?,
                        tree: TreeId::new(tree.to_string()),
                    },
                }
            };
            if let MergeResult::Merged { commit, .. } = &result {
                top = commit.clone();
                stacked.insert(&pick.tree, pick.child);
            }
            merges.push(Merge { child: pick.child, result });
        }
        Ok(merges)
    }
}
