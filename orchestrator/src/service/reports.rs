//! Lists and reports. They read the store directly, start no process and create nothing.

use covey_git::Location;
use covey_pipelines::event::Entry;
use covey_pipelines::ids::{ProjectId, RunId};
use covey_pipelines::run::{RunKind, RunState};
use covey_pipelines::swarm::report::{SwarmReport, SwarmSummary};
use covey_pipelines::units::Timestamp;
use covey_queue::{RunFilter, RunRow, Store};
use serde::Serialize;

use super::{ListOptions, Page, Service};
use crate::Result;

/// A run of any kind.
#[derive(Serialize)]
pub struct RunListing {
    pub id: RunId,
    pub kind: RunKind,
    pub state: RunState,
    pub title: String,
    pub project: ProjectId,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Service {
    /// This project's swarms, newest first. With `all`, or outside a repository, every project's.
    pub fn swarms(&self, all: bool, options: &ListOptions) -> Result<Page<SwarmSummary>> {
        let project = Location::discover(&self.cwd).filter(|_| !all).map(|location| location.project());
        self.list_runs(("swarms", &project), RunFilter { project: project.as_ref() }, options, |row| row.summary)
    }

    pub fn runs(&self, options: &ListOptions) -> Result<Page<RunListing>> {
        self.list_runs("runs", RunFilter::default(), options, |RunRow { kind, project, summary, .. }| RunListing {
            id: summary.id,
            kind,
            state: summary.state,
            title: summary.spec,
            project,
            created_at: summary.created_at,
            updated_at: summary.updated_at,
        })
    }

    fn list_runs<T>(
        &self,
        list: impl std::hash::Hash,
        filter: RunFilter,
        options: &ListOptions,
        shape: impl Fn(RunRow) -> T,
    ) -> Result<Page<T>> {
        let mut store = self.reader()?;
        options.page(list, |window| {
            let rows = store.read(|store| store.runs(filter, window))?;
            rows.into_iter().map(|row| Ok((row.position, shape(self.with_liveness(&mut store, row)?)))).collect()
        })
    }

    /// Marks a run that has lost its coordinator.
    pub(super) fn with_liveness(&self, store: &mut Store, row: RunRow) -> Result<RunRow> {
        if !row.summary.state.is_open() || self.has_live_owner(&row) {
            return Ok(row);
        }
        // Its owner may have finished it, or another have taken it, since the row was read.
        let Some(mut again) = store.read(|store| store.run_row(&row.summary.id))? else { return Ok(row) };
        if again.summary.state.is_open() && again.owner == row.owner {
            again.summary.mark_interrupted();
        }
        Ok(again)
    }

    pub fn status(&self, run: Option<&str>) -> Result<SwarmReport> {
        let mut watch = self.watch(run)?;
        watch.refresh()?;
        Ok(watch.report())
    }

    /// A run's ledger, oldest first.
    pub fn events(&self, run: Option<&str>, options: &ListOptions) -> Result<Page<Entry>> {
        let mut store = self.reader()?;
        let id = self.find(&mut store, run)?.summary.id;
        options.page(("events", &id), |window| {
            let entries = store.read(|store| store.events(&id, window))?;
            Ok(entries.into_iter().map(|entry| (entry.seq.into(), entry)).collect())
        })
    }
}
