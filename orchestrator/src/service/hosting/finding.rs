//! Finding swarms and pipelines, in the states that users see.

use covey_pipelines::ids::RunId;
use covey_pipelines::run::{Run, RunHead, RunKind, RunState};
use covey_queue::{RunRow, Store, Stored, Window, WorkerRow};
use serde::de::DeserializeOwned;

use crate::service::Service;
use crate::service::paging::{ListOptions, Page};
use crate::{Error, Result};

pub(in crate::service) fn no_such_run(name: &str) -> Error {
    Error::not_found(format!("there is no run `{name}`"), "`covey runs list` shows the runs")
}

pub(in crate::service) fn load<K: Stored>(store: &mut Store, id: &RunId) -> Result<Run<K>> {
    store.read(|store| store.load(id))?.ok_or_else(|| no_such_run(id.as_str()))
}

impl Service {
    pub(in crate::service) fn has_live_owner(&self, row: &RunRow) -> bool {
        row.owner.as_ref().is_some_and(|owner| self.is_alive(owner))
    }

    /// The run that a prefix names, or without one this project's latest. With no `kind`, a swarm or a pipeline.
    pub(in crate::service) fn find(
        &self,
        store: &mut Store,
        kind: Option<RunKind>,
        prefix: Option<&str>,
    ) -> Result<RunRow> {
        let Some(prefix) = prefix else {
            let (project, mut latest) = (self.project_here()?, Vec::new());
            for kind in kind.map_or(vec![RunKind::Swarm, RunKind::Pipeline], |kind| vec![kind]) {
                latest.extend(store.read(|store| store.named_runs(kind, Some(&project), Window::first(1)))?);
            }
            let message = format!("this project has no {} yet", kind.map_or("runs".into(), |kind| format!("{kind}s")));
            let hint =
                "start one here, or name a run from `covey runs list`, as you must once its repository has moved";
            let none = || Error::not_found(message, hint);
            return latest.into_iter().max_by_key(|row| row.position).ok_or_else(none);
        };
        // A swarm's branch is as good as its id.
        let id = prefix.trim().trim_start_matches("covey/").to_lowercase();
        let mut found = if id.is_empty() { Vec::new() } else { store.read(|store| store.runs_starting(kind, &id))? };
        if found.len() > 1 {
            let ids: Vec<&str> = found.iter().map(|row| row.head.id.as_str()).collect();
            return Err(Error::bad_input(
                format!("`{prefix}` fits several runs: {}", ids.join(", ")),
                "give more of the id",
            ));
        }
        found.pop().ok_or_else(|| no_such_run(prefix))
    }

    pub(in crate::service) fn load<K: Stored>(&self, prefix: Option<&str>) -> Result<Run<K>> {
        let mut store = self.reader()?;
        let id = self.find(&mut store, Some(K::KIND), prefix)?.head.id;
        load(&mut store, &id)
    }

    /// The state of a run that has not ended depends on whether anyone is running it.
    pub(in crate::service) fn with_liveness(&self, store: &mut Store, row: RunRow) -> Result<RunRow> {
        if !row.head.state.is_open() || self.has_live_owner(&row) {
            return Ok(row);
        }
        // Its owner may have finished it, or another have taken it, since the row was read.
        let Some(mut again) = store.read(|store| store.named_run(&row.head.id))? else { return Ok(row) };
        match &again.owner {
            _ if !again.head.state.is_open() => {}
            None => again.head.state = RunState::Queued,
            // Its steps may be going on elsewhere, and one of those workers is about to own it.
            _ if again.env.is_some() && self.has_helpers(store, &again)? => {}
            owner if *owner == row.owner => {
                again.head.mark_interrupted();
                if again.env.is_some() {
                    again.head.stop_reason =
                        Some("its worker is gone, and the next daemon or worker goes on with it".into());
                }
            }
            Some(_) => {}
        }
        Ok(again)
    }

    fn has_helpers(&self, store: &mut Store, row: &RunRow) -> Result<bool> {
        let is_shared = self.courier_for_reading().is_some();
        let is_helper = |worker: &WorkerRow| worker.serves(None) && row.owner.as_ref() != Some(&worker.id);
        Ok(is_shared && store.read(|store| self.live_workers(store))?.iter().any(is_helper))
    }

    /// This project's runs of a kind, newest first, or with `all` every project's.
    pub(in crate::service) fn list<S: DeserializeOwned>(
        &self,
        kind: RunKind,
        all: bool,
        options: &ListOptions,
        head: fn(&mut S) -> &mut RunHead,
    ) -> Result<Page<S>> {
        let (project, mut store) = ((!all).then(|| self.project_here()).transpose()?, self.reader()?);
        options.page((kind, &project), |window| {
            let rows = store.read(|store| store.named_runs(kind, project.as_ref(), window))?;
            let summarize = |row| {
                let row = self.with_liveness(&mut store, row)?;
                let mut summary: S = row.summary()?;
                *head(&mut summary) = row.head;
                Ok((row.position, summary))
            };
            rows.into_iter().map(summarize).collect()
        })
    }
}
