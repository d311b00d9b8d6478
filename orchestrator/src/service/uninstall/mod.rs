//! Takes covey out of the user's system. Their results and covey's data stay unless they say otherwise.

mod data;
mod projects;

use std::path::PathBuf;

use covey_pipelines::ids::WorkerId;
use covey_pipelines::text::list;
use covey_pipelines::word_enum;
use covey_queue::Reader;
use serde::Serialize;

use super::Service;
use super::agents::connectors::{Agent, Installation, Scope};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct UninstallOptions {
    /// Say what would go, and remove nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also delete result branches whose commits no branch or tag of yours holds
    #[arg(long)]
    pub unmerged_branches: bool,
    /// Also delete covey's home, with its runs, logs, memory and settings, and benchmark history under refs/covey
    #[arg(long)]
    pub data: bool,
}

word_enum! {
    pub enum Kind {
        Service = "service",
        Daemon = "daemon",
        Connector = "connector",
        Ref = "ref",
        Branch = "branch",
        File = "file",
        Project = "project",
        Data = "data",
    }
}

#[derive(Serialize)]
pub struct Item {
    pub kind: Kind,
    pub name: String,
    /// The checkout that it is in.
    pub project: Option<PathBuf>,
    /// Why it stays, or what would bring it back.
    pub note: Option<String>,
}

#[derive(Serialize)]
pub struct Uninstalled {
    pub dry_run: bool,
    pub removed: Vec<Item>,
    pub kept: Vec<Item>,
    /// What could not be removed. The rest was, and another `uninstall` tries these again.
    pub failed: Vec<Item>,
    /// It is left to whatever installed it.
    pub executable: PathBuf,
}

struct Removal<'a> {
    service: &'a Service,
    covey: &'a Installation,
    options: UninstallOptions,
    done: Uninstalled,
}

impl Item {
    fn new(kind: Kind, name: impl ToString) -> Self {
        Self { kind, name: name.to_string(), project: None, note: None }
    }

    fn noting(self, note: impl ToString) -> Self {
        Self { note: Some(note.to_string()), ..self }
    }
}

impl Service {
    pub fn uninstall(&self, covey: &Installation, options: UninstallOptions) -> Result<Uninstalled> {
        // All that can refuse comes before the first removal.
        let mut store = self.reader()?;
        let has_daemon = store.read(|store| self.require_rest(store))?;
        let (projects, runs) = self.known_projects(&mut store)?;
        drop(store);
        if options.data {
            self.own_files()?;
        }
        let (removed, kept, failed, executable) = (Vec::new(), Vec::new(), Vec::new(), covey.executable.clone());
        let done = Uninstalled { dry_run: options.dry_run, removed, kept, failed, executable };
        let mut removal = Removal { service: self, covey, options, done };
        if let Some(unit) = self.background_unit() {
            removal.remove(Item::new(Kind::Service, unit.display()), || self.uninstall_background().map(drop));
        }
        if has_daemon {
            removal.remove(Item::new(Kind::Daemon, "the running daemon"), || self.stop_all_daemons().map(drop));
        }
        removal.connectors(self, None);
        projects.into_iter().for_each(|project| removal.project(project, &runs));
        removal.data();
        Ok(removal.done)
    }

    /// Refuses while work is under way, whose refs and files are in use. Says whether the daemon is running.
    fn require_rest(&self, store: &Reader) -> Result<bool> {
        let (daemon, mut workers) = (self.live_daemon(store)?, self.live_workers(store)?);
        // The other machines of a shared store go on.
        workers.retain(|worker| self.home.has(&worker.id));
        let is_at_work = |id: &WorkerId| workers.iter().any(|worker| worker.id == *id);
        // A job goes on under its keeper when its worker has left.
        let jobs =
            store.running_steps()?.into_iter().filter(|step| step.queue.is_some() && self.home.has(&step.worker));
        let owned = store.open_runs()?.into_iter().filter(|row| row.owner.as_ref().is_some_and(is_at_work));
        let runs: Vec<String> =
            jobs.map(|step| step.run).chain(owned.map(|row| row.head.id)).map(|id| id.to_string()).collect();
        let busy = |message: String, hint: &str| Err(Error::new(ErrorKind::Failed, message).hint(hint));
        if !runs.is_empty() {
            let hint =
                "end it with `covey swarm stop`, `pipeline cancel` or `job cancel`, or wait for a worker to finish it";
            return busy(format!("work is under way: {}", list(&runs)), hint);
        }
        match workers.iter().find(|worker| daemon.as_ref().is_none_or(|daemon| daemon.id != worker.id)) {
            Some(worker) => busy(format!("a worker is running, as pid {}", worker.profile.pid), "end it with Ctrl-C"),
            None => Ok(daemon.is_some() || !self.api_servers()?.is_empty()),
        }
    }
}

impl Removal<'_> {
    /// A failure is noted, and stops nothing else.
    fn remove(&mut self, item: Item, act: impl FnOnce() -> Result<()>) {
        match if self.options.dry_run { Ok(()) } else { act() } {
            Ok(()) => self.done.removed.push(item),
            Err(error) => self.done.failed.push(item.noting(error)),
        }
    }

    /// Those of a project, as `service` sees them from within it, or else the global ones.
    fn connectors(&mut self, service: &Service, project: Option<&PathBuf>) {
        let (covey, scope) = (self.covey, if project.is_some() { Scope::Project } else { Scope::Global });
        let item =
            |name: &dyn ToString| Item { project: project.cloned(), ..Item::new(Kind::Connector, name.to_string()) };
        for agent in Agent::ALL.iter().copied() {
            match service.has_connector(covey, agent, scope) {
                Ok(true) => self.remove(item(&agent), || service.remove_connector(covey, agent, scope)),
                Ok(false) => {}
                Err(error) => self.done.failed.push(item(&agent).noting(error)),
            }
        }
    }
}
