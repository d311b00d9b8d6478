//! Swarms.

mod control;
mod export;
mod flags;
mod league;
pub(super) mod lending;
mod logs;
mod patches;
mod planning;
mod retry;
mod runner_choice;
mod sharing;
mod specs;
mod watch;

use std::path::Path;
use std::sync::Arc;

pub use control::{Finished, Limits, Sequel, Stopped};
use covey_git::{Location, Project};
use covey_pipelines::ids::{ChildId, CommitId};
use covey_pipelines::run::RunKind;
use covey_pipelines::swarm::report::SwarmSummary;
use covey_pipelines::swarm::{Attempt, SwarmRun};
pub use export::{ExportOptions, ExportReport};
pub(super) use flags::with_defaults;
pub use league::{Estimate, LeagueOptions};
pub use patches::{ApplyReport, AttemptArtifact, Diff, Patch};
pub(super) use planning::head_of;
pub use retry::RetryOptions;
pub use watch::{AttemptProgress, Watch};

use super::paging::{ListOptions, Page};
use super::{Service, shell_word};
use crate::travel::Errand;
use crate::{Error, ErrorKind, Result};

impl Service {
    /// This project's swarms, newest first. With `all`, or outside a repository, every project's.
    pub fn swarms(&self, all: bool, options: &ListOptions) -> Result<Page<SwarmSummary>> {
        self.list(RunKind::Swarm, all || self.location().is_err(), options, |summary: &mut SwarmSummary| {
            &mut summary.run
        })
    }

    /// The project of a run with these commits of it, on any machine.
    fn project_with<'a>(
        &self,
        run: &SwarmRun,
        commits: impl IntoIterator<Item = &'a CommitId>,
    ) -> Result<Arc<Project>> {
        match self.site_of(run, Errand::Reading)? {
            Some(site) => site.receive(commits),
            None => self.project_of(run).map(Arc::new),
        }
    }

    /// Keeps a commit that is for a step to work on, where every worker finds it.
    fn keep_for_a_step(&self, run: &SwarmRun, project: &Project, purpose: &str, commit: &CommitId) -> Result<()> {
        project.keep(&run.id, &format!("{purpose}-{commit}"), commit)?;
        self.site_of(run, Errand::Writing)?.map_or(Ok(()), |site| site.send(&run.work.plan.base, &[commit]))
    }

    /// For what names the user's revisions or makes branches. A stand-in has none of theirs.
    fn require_own_repository(&self, run: &SwarmRun, project: &Project, what: &str) -> Result<()> {
        let Some(source) = run.work.plan.source.as_ref().filter(|_| project.location.is_a_stand_in()) else {
            return Ok(());
        };
        let (checkout, machine) = (run.work.plan.checkout.display(), &source.machine);
        Err(Error::bad_input(
            format!("{what} needs the repository that run {} was started in", run.id),
            format!("run this command on the machine {machine}, which must have {checkout}"),
        ))
    }

    /// The project of a run that is on this machine, wherever the caller is.
    pub(super) fn project_of(&self, run: &SwarmRun) -> Result<Project> {
        let plan = &run.work.plan;
        let project =
            self.open_project(Location { checkout: plan.checkout.clone(), repository: plan.repository.clone() });
        let project = project.map_err(|error| match error.kind {
            ErrorKind::NotFound => error.hint(self.way_to_a_moved_repository(run)),
            _ => error,
        })?;
        if !project.has_commit(&plan.origin)? {
            let (path, commit) = (plan.checkout.display(), plan.origin.short());
            let message = format!("the repository in {path} lacks {commit}, from which run {} started", run.id);
            return Err(Error::not_found(message, "put the run's own repository at that path, or fetch that commit"));
        }
        Ok(project)
    }

    /// A run's plan, its sandboxes and its workers all know the repository by its path.
    fn way_to_a_moved_repository(&self, run: &SwarmRun) -> String {
        let root = |git: &Path| shell_word(git.parent().filter(|_| git.ends_with(".git")).unwrap_or(git));
        let moved = self.moved_project(run).ok().flatten();
        let (new, old) =
            (moved.map_or("NEW_PATH".into(), |it| root(&it.location.repository)), &run.work.plan.repository);
        format!(
            "if it has moved, link its old path to it with `ln -s {new} {}`, and try again; what landed is on its branch {}",
            root(old),
            run.id.branch()
        )
    }
}

fn attempt_of(run: &SwarmRun, child: ChildId) -> Result<&Attempt> {
    run.work.attempt(child).ok_or_else(|| {
        let hint = format!("`covey swarm status {}` shows its attempts", run.id);
        Error::not_found(format!("run {} has no attempt {child}", run.id), hint)
    })
}
