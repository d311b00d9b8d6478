//! Different repositories that have one path, and so one id, on machines that share a store.

use std::path::Path;

use covey_git::Location;
use covey_pipelines::ids::ProjectId;
use covey_process::files;
use covey_queue::{Store, Writer};

use super::Service;
use crate::Result;
use crate::travel::Errand;

impl Service {
    /// Gives the repository around `folder` an id of its own, if a different one was in the store first with its
    /// path. Unless the errand is reading, it takes an id that is free. A home asks once for each repository.
    pub(super) fn tell_apart(&self, folder: &Path, errand: Errand) -> Result<()> {
        let Some(tag) = self.storage()?.tag() else { return Ok(()) };
        let is_the_users = |location: &Location| !location.repository.starts_with(self.home.root());
        let Some(location) = Location::discover(folder).filter(is_the_users) else { return Ok(()) };
        let note = || self.home.project(&location.project()).join(format!("known-to-{tag}"));
        if note().exists() {
            return Ok(());
        }
        let id = location.project();
        if errand == Errand::Reading && self.reader()?.read(|store| store.marks_of(&id))?.is_empty() {
            return Ok(());
        }
        let marks = location.marks(&self.env)?;
        let Some(mark) = marks.first() else { return Ok(()) };
        let first = match errand {
            Errand::Reading => self.reader()?.read(|store| store.marks_of(&id))?,
            _ => self.desk()?.write(|store| Ok(store.claim_project(&id, &marks)?))?,
        };
        if !first.iter().any(|mark| marks.contains(mark)) {
            self.remember_checkout(&location.checkout)?;
            location.set_apart(mark)?;
        }
        files::create_dir(&self.home.project(&location.project()))?;
        Ok(files::write(&note(), "")?)
    }

    /// The caller's project, for looking at its runs.
    pub(super) fn project_here(&self) -> Result<ProjectId> {
        self.tell_apart(&self.cwd, Errand::Reading).map(|()| Location::project_around(&self.cwd))
    }

    /// The repositories of this home, to claim their ids in a store to which their runs are copied.
    pub(super) fn claims(&self, source: &mut Store) -> Result<impl Fn(&Writer) -> Result<()> + use<>> {
        // One that git cannot read claims nothing.
        let marked = |location: Location| (location.project(), location.marks(&self.env).unwrap_or_default());
        let all = Vec::from_iter(self.known_repositories(source)?.into_iter().map(marked));
        Ok(move |copy: &Writer| all.iter().try_for_each(|(id, marks)| Ok(copy.claim_project(id, marks).map(drop)?)))
    }
}
