//! The projects that covey has been in, and what it left in each.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use covey_actors::artifacts::sha256;
use covey_git::user::{Leftover, Trace};
use covey_git::{Location, Project};
use covey_pipelines::ids::{ProjectId, RunId};
use covey_pipelines::pipeline::Pipeline;
use covey_pipelines::run::RunKind;
use covey_pipelines::swarm::Swarm;
use covey_process::files;
use covey_queue::{Store, Window};

use super::{Item, Kind, Removal};
use crate::service::Service;
use crate::service::hosting::load;
use crate::{ErrorKind, Result};

#[derive(Default)]
pub(super) struct Known {
    /// All the work trees of one repository.
    checkouts: BTreeSet<PathBuf>,
    /// Its git directory, which outlives a linked work tree.
    repository: Option<PathBuf>,
    has_runs: bool,
}

impl Service {
    /// Notes a checkout in which covey leaves something, since that may outlast every run there.
    pub(in crate::service) fn remember_checkout(&self, checkout: &Path) -> Result<()> {
        let path = checkout.as_os_str().as_bytes();
        let note = self.home.checkouts().join(&sha256(path)[..16]);
        if note.metadata().is_ok_and(|note| note.len() > 0) {
            return Ok(());
        }
        files::create_dir(&self.home.checkouts())?;
        Ok(files::write(&note, path)?)
    }

    pub(in crate::service) fn known_repositories(&self, store: &mut Store) -> Result<Vec<Location>> {
        let location =
            |mut it: Known| Some(Location { checkout: it.checkouts.pop_first()?, repository: it.repository? });
        Ok(self.known_projects(store)?.0.into_iter().filter_map(location).collect())
    }

    /// The caller's, those that were noted, and those of runs from before covey took notes. Also all the
    /// runs, which a repository that has moved has under another project.
    pub(super) fn known_projects(&self, store: &mut Store) -> Result<(Vec<Known>, BTreeSet<RunId>)> {
        let mut runs = BTreeSet::new();
        let (mut projects, mut checkouts) = (BTreeMap::<ProjectId, Known>::new(), vec![self.cwd.clone()]);
        for note in files::children(&self.home.checkouts())? {
            checkouts.push(std::ffi::OsStr::from_bytes(&std::fs::read(note)?).into());
        }
        for kind in [RunKind::Swarm, RunKind::Pipeline] {
            for row in store.read(|store| store.named_runs(kind, None, Window::first(u32::MAX)))? {
                let known = projects.entry(row.project).or_default();
                if kind == RunKind::Swarm && known.repository.is_none() {
                    let plan = load::<Swarm>(store, &row.head.id)?.work.plan;
                    known.checkouts.insert(plan.checkout.clone());
                    known.repository = Some(plan.repository.clone());
                } else if !known.has_runs {
                    checkouts.push(load::<Pipeline>(store, &row.head.id)?.work.plan.folder.clone());
                }
                known.has_runs = true;
                runs.insert(row.head.id);
            }
        }
        for location in checkouts.iter().filter_map(|folder| Location::discover(folder)) {
            let known = projects.entry(location.project()).or_default();
            known.checkouts.insert(location.checkout);
            known.repository = Some(location.repository);
        }
        Ok((projects.into_values().collect(), runs))
    }
}

impl Removal<'_> {
    pub(super) fn project(&mut self, known: Known, runs: &BTreeSet<RunId>) {
        let (Some(checkout), Some(repository)) = (known.checkouts.first().cloned(), known.repository) else { return };
        for checkout in known.checkouts.iter().filter(|checkout| Location::at(checkout).is_some()) {
            self.connectors(&self.service.at(checkout), Some(checkout));
        }
        let whole = Item::new(Kind::Project, checkout.display());
        let project = self.service.open_project(Location { checkout, repository });
        match project.and_then(|project| self.refs(&project, runs).and(self.own_ids(&project.location))) {
            Ok(()) => {}
            // It may be another machine's.
            Err(error)
                if error.kind == ErrorKind::NotFound && self.service.storage().is_ok_and(|it| it.is_shared()) => {}
            Err(error) if error.kind == ErrorKind::NotFound => {
                self.done.kept.push(whole.noting("it is gone; if it has moved, run `covey uninstall` there"));
            }
            Err(error) => self.done.failed.push(whole.noting(error)),
        }
    }

    /// A later use of the repository gives it the same id again.
    fn own_ids(&mut self, location: &Location) -> Result<()> {
        for link in location.own_ids()? {
            let item = Item { project: Some(location.checkout.clone()), ..Item::new(Kind::File, files::name(&link)) };
            self.remove(item, || Ok(files::remove(&link)?));
        }
        Ok(())
    }

    fn refs(&mut self, project: &Project, runs: &BTreeSet<RunId>) -> Result<()> {
        for leftover in project.leftovers(runs)? {
            let Leftover { name, commit, trace } = &leftover;
            let (kind, name) =
                name.strip_prefix("refs/heads/").map_or((Kind::Ref, &name[..]), |name| (Kind::Branch, name));
            let item = Item { project: Some(project.location.checkout.clone()), ..Item::new(kind, name) };
            let why_it_stays = match trace {
                Trace::ForeignPin => Some("its run is another home's; `git update-ref -d` deletes it"),
                Trace::CheckedOut => Some("it is checked out"),
                Trace::Unmerged if !self.options.unmerged_branches => {
                    Some("it is not merged; --unmerged-branches deletes it")
                }
                Trace::Data if !self.options.data => Some("it holds benchmark history; --data deletes it"),
                Trace::Pin | Trace::Merged | Trace::Unmerged | Trace::Data => None,
            };
            match why_it_stays {
                Some(why) => self.done.kept.push(item.noting(why)),
                None => self.remove(item.noting(format!("was {}", commit.short())), || Ok(project.delete(&leftover)?)),
            }
        }
        Ok(())
    }
}
