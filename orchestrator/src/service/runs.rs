//! Runs of every kind, and their ledgers.

use covey_pipelines::event::Entry;
use covey_pipelines::ids::{ProjectId, RunId};
use covey_pipelines::pipeline::report::PipelineSummary;
use covey_pipelines::run::{RunHead, RunKind};
use covey_pipelines::swarm::report::SwarmSummary;
use covey_pipelines::units::Timestamp;
use covey_queue::AnyRun;
use serde::Serialize;

use super::Service;
use super::paging::{ListOptions, Page};
use crate::Result;

#[derive(Serialize)]
pub struct RunListing {
    pub id: RunId,
    pub kind: RunKind,
    /// As its kind of run spells it.
    pub state: &'static str,
    pub title: String,
    pub project: Option<ProjectId>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Service {
    /// Newest first.
    pub fn runs(&self, options: &ListOptions) -> Result<Page<RunListing>> {
        let mut store = self.reader()?;
        options.page("runs", |window| {
            let mut rows = Vec::new();
            for (position, run) in store.read(|store| store.runs(window))? {
                let listing = match run {
                    AnyRun::Job(run) => RunListing {
                        kind: RunKind::Job,
                        state: run.work.state.as_str(),
                        title: run.work.plan.label.clone().unwrap_or_else(|| run.work.plan.command.to_string()),
                        project: None,
                        id: run.id,
                        created_at: run.created_at,
                        updated_at: run.updated_at,
                    },
                    AnyRun::Named(row) => {
                        let row = self.with_liveness(&mut store, row)?;
                        let title = match row.kind {
                            RunKind::Swarm => row.summary::<SwarmSummary>()?.spec,
                            _ => row.summary::<PipelineSummary>()?.name,
                        };
                        let RunHead { id, state, created_at, updated_at, .. } = row.head;
                        RunListing {
                            id,
                            kind: row.kind,
                            state: state.as_str(),
                            title,
                            project: Some(row.project),
                            created_at,
                            updated_at,
                        }
                    }
                };
                rows.push((position, listing));
            }
            Ok(rows)
        })
    }

    /// The ledger of any run, oldest first.
    pub fn events(&self, run: Option<&str>, options: &ListOptions) -> Result<Page<Entry>> {
        let mut store = self.reader()?;
        let id = match run.and_then(|run| run.parse().ok()) {
            Some(job) => store.read(|store| super::job::load(store, job))?.id,
            None => self.find(&mut store, None, run)?.head.id,
        };
        options.page(("events", &id), |window| {
            let entries = store.read(|store| store.events(&id, window))?;
            Ok(entries.into_iter().map(|entry| (entry.seq.into(), entry)).collect())
        })
    }
}
