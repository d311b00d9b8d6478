//! Swarms.

mod control;
mod logs;
mod patches;
mod planning;
mod reports;
mod runner_choice;
mod watch;

pub use control::{Detached, Finished, Hosted, Stopped};
use covey_git::{Location, Project};
use covey_pipelines::ids::{ChildId, RunId};
use covey_pipelines::swarm::{Attempt, SwarmRun};
use covey_queue::{Store, SwarmRow, Window};
pub use patches::{ApplyReport, Diff};
pub use watch::{AttemptProgress, Watch};

use super::Service;
use crate::{Error, Result};

impl Service {
    fn location(&self) -> Result<Location> {
        Location::discover(&self.cwd).ok_or_else(|| {
            let message = format!("{} is not in a git repository", self.cwd.display());
            Error::bad_input(message, "change to your project's folder, or run `git init` and commit its files")
        })
    }

    fn open_project(&self, location: Location) -> Result<Project> {
        Ok(Project::open(location, &self.home.projects(), &self.env)?)
    }

    /// The project of a run, wherever the caller is.
    pub(super) fn project_of(&self, run: &SwarmRun) -> Result<Project> {
        let plan = &run.work.plan;
        let project =
            self.open_project(Location { checkout: plan.checkout.clone(), repository: plan.repository.clone() });
        project.map_err(|error| match error.kind {
            crate::ErrorKind::NotFound => {
                error.hint(format!("move it back; what landed is on its branch {}", run.id.branch()))
            }
            _ => error,
        })
    }

    pub(super) fn has_live_owner(&self, row: &SwarmRow) -> bool {
        row.owner.as_ref().is_some_and(|owner| self.is_alive(owner))
    }

    /// The swarm that a prefix names, or without one this project's latest.
    pub(super) fn find(&self, store: &mut Store, prefix: Option<&str>) -> Result<SwarmRow> {
        let Some(prefix) = prefix else {
            let Some(project) = Location::discover(&self.cwd).map(|location| location.project()) else {
                let message = "no run is named, and this folder is not in a git repository";
                return Err(Error::not_found(message, "name a run from `covey runs list`"));
            };
            let latest = store.read(|store| store.swarms(Some(&project), Window::first(1)))?.pop();
            return latest
                .ok_or_else(|| Error::not_found("this project has no runs yet", "start one with `covey swarm start`"));
        };
        // The branch's name is as good as the id.
        let id = prefix.trim().trim_start_matches("covey/").to_lowercase();
        let mut found = if id.is_empty() { Vec::new() } else { store.read(|store| store.swarms_starting(&id))? };
        if found.len() > 1 {
            let ids: Vec<&str> = found.iter().map(|row| row.summary.id.as_str()).collect();
            return Err(Error::bad_input(
                format!("`{prefix}` fits several runs: {}", ids.join(", ")),
                "give more of the id",
            ));
        }
        found.pop().ok_or_else(|| no_such_run(prefix))
    }

    fn load(&self, prefix: Option<&str>) -> Result<SwarmRun> {
        let mut store = self.reader()?;
        let id = self.find(&mut store, prefix)?.summary.id;
        load(&mut store, &id)
    }
}

pub(super) fn load(store: &mut Store, id: &RunId) -> Result<SwarmRun> {
    store.read(|store| store.load(id))?.ok_or_else(|| no_such_run(id.as_str()))
}

fn no_such_run(name: &str) -> Error {
    Error::not_found(format!("there is no run `{name}`"), "`covey swarm list --all` shows the swarms")
}

fn attempt_of(run: &SwarmRun, child: ChildId) -> Result<&Attempt> {
    run.work.attempt(child).ok_or_else(|| {
        let hint = format!("`covey swarm status {}` shows its attempts", run.id);
        Error::not_found(format!("run {} has no attempt {child}", run.id), hint)
    })
}
