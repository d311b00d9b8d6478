//! The service: everything that a user can ask of covey, for any interface to call.

mod control;
mod gc;
mod logs;
mod paging;
mod patches;
mod planning;
mod reports;
mod runner_choice;
mod watch;

use std::path::{Path, PathBuf};

pub use control::{Finished, Hosted, Stopped};
use covey_actors::home::Home;
use covey_git::{Location, Project};
use covey_pipelines::ids::RunId;
use covey_pipelines::run::Run;
use covey_process::{Environment, beacon};
use covey_queue::{RunFilter, RunRow, Store, Window};
pub use gc::{Collected, GcOptions};
pub use logs::{LogFollower, LogSource};
pub use paging::{ListOptions, Page, Pagination};
pub use patches::{ApplyReport, Diff};
pub use reports::RunListing;
pub use watch::{AttemptProgress, Watch};

use crate::settings::{Settings, SwarmOptions};
use crate::{Error, Result};

/// covey as seen by one caller: from their folder, with their environment.
#[derive(Clone)]
pub struct Service {
    home: Home,
    cwd: PathBuf,
    env: Environment,
}

impl Service {
    /// `home` may be relative to `cwd`, and need not exist.
    pub fn new(home: &Path, cwd: PathBuf, env: Environment) -> Self {
        Self { home: Home::new(cwd.join(home)), cwd, env }
    }

    pub fn home(&self) -> &Path {
        self.home.root()
    }

    fn location(&self) -> Result<Location> {
        Location::discover(&self.cwd).ok_or_else(|| {
            let message = format!("{} is not in a git repository", self.cwd.display());
            Error::bad_input(message, "change to your project's folder, or run `git init` and commit its files")
        })
    }

    /// The settings that do not depend on a project.
    fn settings(&self) -> Result<Settings> {
        Settings::load(&self.home, None, &self.env, &SwarmOptions::default())
    }

    fn reader(&self) -> Result<Store> {
        Ok(Store::open_read_only(&self.home.store())?)
    }

    fn open_project(&self, location: Location) -> Result<Project> {
        Ok(Project::open(location, &self.home.projects(), &self.env)?)
    }

    /// The project of a run, wherever the caller is.
    fn project_of(&self, run: &Run) -> Result<Project> {
        let plan = &run.swarm.plan;
        self.open_project(Location { checkout: plan.checkout.clone(), repository: plan.repository.clone() })
    }

    fn has_live_owner(&self, row: &RunRow) -> bool {
        row.owner.as_ref().is_some_and(|owner| beacon::is_alive(&self.home.beacon(owner)))
    }

    /// The run that a prefix names, or without one this project's latest.
    fn find(&self, store: &mut Store, prefix: Option<&str>) -> Result<RunRow> {
        let Some(prefix) = prefix else {
            let Some(project) = Location::discover(&self.cwd).map(|location| location.project()) else {
                let message = "no run is named, and this folder is not in a git repository";
                return Err(Error::not_found(message, "name a run from `covey runs list`"));
            };
            let latest = store.read(|store| store.runs(RunFilter { project: Some(&project) }, Window::first(1)))?.pop();
            return latest
                .ok_or_else(|| Error::not_found("this project has no runs yet", "start one with `covey swarm start`"));
        };
        // The branch's name is as good as the id.
        let id = prefix.trim().trim_start_matches("covey/").to_lowercase();
        let mut found = if id.is_empty() { Vec::new() } else { store.read(|store| store.runs_starting(&id))? };
        if found.len() > 1 {
            let ids: Vec<&str> = found.iter().map(|row| row.summary.id.as_str()).collect();
            return Err(Error::bad_input(
                format!("`{prefix}` fits several runs: {}", ids.join(", ")),
                "give more of the id",
            ));
        }
        found.pop().ok_or_else(|| no_such_run(prefix))
    }

    fn load(&self, prefix: Option<&str>) -> Result<Run> {
        let mut store = self.reader()?;
        let id = self.find(&mut store, prefix)?.summary.id;
        load(&mut store, &id)
    }
}

fn load(store: &mut Store, id: &RunId) -> Result<Run> {
    store.read(|store| store.load(id))?.ok_or_else(|| no_such_run(id.as_str()))
}

fn no_such_run(name: &str) -> Error {
    Error::not_found(format!("there is no run `{name}`"), "`covey runs list` shows the runs")
}

fn attempt_of(run: &Run, child: covey_pipelines::ids::ChildId) -> Result<&covey_pipelines::swarm::Attempt> {
    run.swarm.attempt(child).ok_or_else(|| {
        let hint = format!("`covey swarm status {}` shows its attempts", run.id);
        Error::not_found(format!("run {} has no attempt {child}", run.id), hint)
    })
}
