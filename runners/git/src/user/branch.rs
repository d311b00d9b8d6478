//! covey's refs in the user's repository: a pin on each run's base, and its result branch.

use bstr::ByteSlice;
use covey_pipelines::ids::{CommitId, ProjectId, RunId};
use covey_pipelines::swarm::tasks::LandTask;

use crate::command::Call;
use crate::{Error, Project, Result};

impl Project {
    /// A call on the repository itself, whose writes survive a power cut.
    pub(crate) fn in_repository(&self, line: &str) -> Call {
        let repository = &self.location.repository;
        self.git.call(repository, &format!("-c core.fsync=all {line}")).env("GIT_DIR", repository)
    }

    /// Keeps the user's `gc` away from the objects that a run's commits build on.
    pub fn pin(&self, run: &RunId, origin: &CommitId, base: &CommitId) -> Result<()> {
        if self.location.is_a_stand_in() {
            return Ok(());
        }
        self.with_objects(base, Some(origin), self.in_repository("update-ref").arg(pin_name(run)).arg(base.as_str()))
    }

    /// If the run's pin shows that this is its repository at another path, this with the objects of that `former` self.
    pub fn after_a_move(mut self, run: &RunId, former: &ProjectId) -> Result<Option<Self>> {
        self.dir.set_file_name(former.as_str());
        Ok(self.resolve(&pin_name(run))?.map(|_| self))
    }

    pub(crate) fn unpin(&self, run: &RunId) -> Result<()> {
        self.in_repository("update-ref -d").arg(pin_name(run)).run().map(drop)
    }

    /// Whether a branch named `covey` rules out every `covey/<run>`.
    pub fn has_branch_in_the_way(&self) -> bool {
        self.resolve("refs/heads/covey").is_ok_and(|commit| commit.is_some())
    }

    /// Advances a branch of covey's, with every object that it needs beyond `origin`. Doing so twice is harmless.
    pub fn land(&self, branch: String, origin: &CommitId, task: &LandTask) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let format = "--format=%(refname) %(objectname) %(worktreepath)";
        let listing = self.in_repository("for-each-ref").arg(format).arg(&name).run()?;
        let listing = listing.to_str_lossy();
        let found = listing.lines().find_map(|line| line.strip_prefix(&name)?.strip_prefix(' ')?.split_once(' '));
        let current = match found {
            None => None,
            Some((commit, _)) if commit == task.to.as_str() => return self.release_packs(&task.to),
            Some((_, place)) if !place.is_empty() => {
                return Err(Error::BranchCheckedOut { branch, place: place.into() });
            }
            Some((commit, _)) if task.from.as_ref().is_some_and(|from| from.as_str() == commit) => task.from.as_ref(),
            Some(_) => return Err(Error::BranchMoved { branch }),
        };
        // The git of a covey that was killed may still hold the ref's lock, and a sync can take seconds.
        let update = self.in_repository("-c core.filesRefLockTimeout=5000 update-ref -m");
        let update = update.arg("covey: land checked work").arg(&name).arg(task.to.as_str());
        self.with_objects(&task.to, current.or(Some(origin)), update.arg(current.map_or("", CommitId::as_str)))
            .map_err(|error| Error::BranchUnwritable { branch, why: error.to_string() })
    }
}

fn pin_name(run: &RunId) -> String {
    format!("refs/covey/{run}/base")
}
