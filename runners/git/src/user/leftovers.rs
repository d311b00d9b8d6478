//! Finds and deletes the refs that covey has left in the user's repository.

use std::collections::{BTreeSet, HashSet};

use bstr::ByteSlice;
use covey_pipelines::ids::{CommitId, RunId};

use crate::{Project, Result};

pub struct Leftover {
    /// From `refs/`.
    pub name: String,
    pub commit: CommitId,
    pub trace: Trace,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trace {
    Pin,
    /// Of none of the runs that were named, so another home may need it.
    ForeignPin,
    /// Any other ref under `refs/covey`.
    Data,
    /// A result branch whose commits are all on a branch or a tag of the user's.
    Merged,
    Unmerged,
    CheckedOut,
}

impl Project {
    /// A branch `covey/…` is a result only if it is named after one of `runs`, or after the run that made its tip.
    pub fn leftovers(&self, runs: &BTreeSet<RunId>) -> Result<Vec<Leftover>> {
        let format = "--format=%(refname) %(objectname) %(if)%(worktreepath)%(then)here%(end) \
                      %(trailers:key=Covey-Run,valueonly,unfold,separator=%x20)";
        let listing =
            self.in_repository("for-each-ref").arg(format).arg("refs/covey").arg("refs/heads/covey/").run()?;
        let unmerged =
            self.in_repository("rev-list --branches=covey/* --not --exclude=covey/* --branches --tags").run()?;
        let (listing, unmerged) = (listing.to_str_lossy(), unmerged.to_str_lossy());
        let unmerged: HashSet<&str> = unmerged.lines().collect();
        let leftover = |line: &str| {
            let [name, commit, place, made_by @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else { return None };
            let run = name.strip_prefix("refs/heads/covey/").and_then(|rest| rest.split('-').next());
            let trace = match run {
                None => match name.split('/').collect::<Vec<_>>()[2..] {
                    [run, "base"] if runs.contains(&RunId::new(run)) => Trace::Pin,
                    [_, "base"] => Trace::ForeignPin,
                    _ => Trace::Data,
                },
                Some(run) if !made_by.contains(&run) && !runs.contains(&RunId::new(run)) || run.is_empty() => {
                    return None;
                }
                Some(_) if !place.is_empty() => Trace::CheckedOut,
                Some(_) if unmerged.contains(commit) => Trace::Unmerged,
                Some(_) => Trace::Merged,
            };
            Some(Leftover { name: name.to_string(), commit: CommitId::new(*commit), trace })
        };
        Ok(listing.lines().filter_map(leftover).collect())
    }

    /// Fails if the ref has moved since it was found.
    pub fn delete(&self, leftover: &Leftover) -> Result<()> {
        self.in_repository("update-ref --no-deref -d").arg(&leftover.name).arg(leftover.commit.as_str()).run().map(drop)
    }
}
