//! Showing a run's work, and bringing it into the user's files.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use covey_git::user::Applied;
use covey_git::{Location, Project};
use covey_pipelines::ids::{ChildId, CommitId, RunId};
use covey_pipelines::pipeline::plan::Artifact;
use covey_pipelines::swarm::SwarmRun;
use covey_pipelines::swarm::Verdict;
use serde::{Deserialize, Serialize};

use super::{Watch, attempt_of};
use crate::service::Service;
use crate::service::paging::{Page, PageOptions};
use crate::travel::Errand;
use crate::{Error, ErrorKind, Result};

pub struct Diff {
    project: Arc<Project>,
    from: CommitId,
    to: CommitId,
}

#[derive(Serialize)]
pub struct ApplyReport {
    pub id: RunId,
    /// Whether any file changed.
    pub applied: bool,
    pub files: Vec<String>,
    pub conflicts: Vec<String>,
    pub warning: Option<String>,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct AttemptArtifact {
    pub attempt: ChildId,
    #[serde(flatten)]
    pub file: Artifact,
}

/// What landed, or one attempt's own patch. The ends are equal if that is nothing.
fn range(run: &SwarmRun, child: Option<ChildId>) -> Result<(CommitId, CommitId)> {
    let Some(child) = child else { return Ok((run.work.plan.base.clone(), run.work.head.clone())) };
    let attempt = attempt_of(run, child)?;
    if attempt.result.is_none() && attempt.state.is_open() {
        let hint = format!("wait for it, or have its work captured now with `covey swarm stop {}`", run.id);
        return Err(Error::not_found(format!("{child} has not been captured yet"), hint));
    }
    Ok((attempt.task.base.clone(), attempt.patch().map_or(&attempt.task.base, |patch| &patch.commit).clone()))
}

impl Watch {
    /// With `output`, all of them are written there, whatever the page: one attempt's as they are, and
    /// otherwise in a folder for each.
    pub fn artifacts(
        &self,
        child: Option<ChildId>,
        output: Option<&Path>,
        options: &PageOptions,
    ) -> Result<Page<AttemptArtifact>> {
        let (run, service, mut rows) = (self.run(), &self.service, Vec::new());
        child.map(|child| attempt_of(run, child)).transpose()?;
        for attempt in run.work.attempts().filter(|attempt| child.is_none_or(|child| child == attempt.id())) {
            let own = if child.is_some() { String::new() } else { attempt.id().to_string() };
            for file in attempt.artifacts() {
                output
                    .map(|folder| service.restore_artifact(&service.cwd.join(folder).join(&own), &file))
                    .transpose()?;
                rows.push(AttemptArtifact { attempt: attempt.id(), file });
            }
        }
        options.slice(&format!("artifacts of {} {child:?}", run.id), rows)
    }

    pub(crate) fn open_artifact(&self, sha256: &str) -> Result<std::fs::File> {
        let all: Vec<Artifact> = self.run().work.attempts().flat_map(|attempt| attempt.artifacts()).collect();
        self.open_among(all.iter(), sha256)
    }
}

impl Service {
    pub fn diff(&self, run: Option<&str>, child: Option<ChildId>) -> Result<Diff> {
        let run: SwarmRun = self.load(run)?;
        let (from, to) = range(&run, child)?;
        let project = match self.moved_project(&run)? {
            Some(project) => Arc::new(project),
            None => self.project_with(&run, [&from, &to])?,
        };
        Ok(Diff { project, from, to })
    }

    /// The caller's repository, if the run began in it and it has been moved or copied since.
    pub(super) fn moved_project(&self, run: &SwarmRun) -> Result<Option<Project>> {
        let plan = &run.work.plan;
        let here = self.location().ok().filter(|here| here.repository != plan.repository && plan.source.is_none());
        let Some(here) = here else { return Ok(None) };
        let former = Location { checkout: plan.checkout.clone(), repository: plan.repository.clone() };
        Ok(self.open_project(here)?.after_a_move(&run.id, &former.project())?)
    }

    /// Merges the work into the files of the caller's checkout: all of it, or on a conflict none.
    pub fn apply(&self, run: Option<&str>, child: Option<ChildId>) -> Result<ApplyReport> {
        let (run, location): (SwarmRun, _) = (self.load(run)?, self.location()?);
        let (plan, site) = (&run.work.plan, self.site_of(&run, Errand::Reading)?);
        let moved = self.moved_project(&run)?;
        let is_its_own = moved.is_some() || location.repository == plan.repository;
        let project = moved.map_or_else(|| self.open_project(location.clone()), Ok)?;
        // What was shipped fits any clone that has the commit that it started from.
        if !if site.is_some() { project.has_commit(&plan.origin)? } else { is_its_own } {
            let fetch = if site.is_some() {
                format!(", or from a clone that has {}", plan.origin.short())
            } else {
                String::new()
            };
            let message = format!("run {} belongs to another repository", run.id);
            return Err(Error::bad_input(message, format!("apply it from {}{fetch}", plan.checkout.display())));
        }
        let (from, to) = range(&run, child)?;
        if from == to {
            let message =
                child.map_or(format!("run {} landed nothing", run.id), |child| format!("{child} changed no file"));
            let hint = "`covey swarm status` shows the attempts, and --child-id applies one that did not land";
            return Err(Error::new(ErrorKind::Failed, message).hint(hint));
        }
        let unchecked =
            child.and_then(|child| run.work.attempt(child)).filter(|it| it.verdict() != Some(Verdict::Accepted));
        let warning = unchecked.map(|attempt| match &attempt.judgement {
            Some((verdict, reason)) => format!("{} was not accepted ({verdict}: {reason})", attempt.id()),
            None => format!("{} has no verdict yet", attempt.id()),
        });
        site.map(|site| site.in_clone(location).receive([&from, &to])).transpose()?;
        let head = super::planning::head_of(&project)?;
        let (files, conflicts) = match project.apply(&head, &from, &to, self.home.root())? {
            Applied::Changed(files) => (files, Vec::new()),
            Applied::Conflicts(files) => (Vec::new(), files),
        };
        Ok(ApplyReport { id: run.id, applied: !files.is_empty(), files, conflicts, warning })
    }
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct Patch {
    patch: String,
    files: Vec<String>,
}

impl Diff {
    pub fn patch(&self) -> Result<Patch> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes)?;
        Ok(Patch { patch: String::from_utf8_lossy(&bytes).into_owned(), files: self.files()? })
    }

    pub fn files(&self) -> Result<Vec<String>> {
        Ok(if self.is_empty() { Vec::new() } else { self.project.changed_files(&self.from, &self.to)? })
    }

    pub fn is_empty(&self) -> bool {
        self.from == self.to
    }

    pub fn write_to(&self, out: &mut dyn Write) -> Result<()> {
        if !self.is_empty() {
            self.project.write_patch(&self.from, &self.to, out)?;
        }
        Ok(())
    }
}
