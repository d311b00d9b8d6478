//! The list of swarms. It reads the store directly, starts no process and creates nothing.

use covey_git::Location;
use covey_pipelines::run::RunState;
use covey_pipelines::swarm::report::SwarmSummary;
use covey_queue::{Store, SwarmRow};

use crate::Result;
use crate::service::Service;
use crate::service::paging::{ListOptions, Page};

impl Service {
    /// This project's swarms, newest first. With `all`, or outside a repository, every project's.
    pub fn swarms(&self, all: bool, options: &ListOptions) -> Result<Page<SwarmSummary>> {
        let project = Location::discover(&self.cwd).filter(|_| !all).map(|location| location.project());
        let mut store = self.reader()?;
        options.page(("swarms", &project), |window| {
            let rows = store.read(|store| store.swarms(project.as_ref(), window))?;
            rows.into_iter().map(|row| Ok((row.position, self.with_liveness(&mut store, row)?))).collect()
        })
    }

    /// The state of a swarm that has not ended depends on whether anyone is running it.
    pub(in crate::service) fn with_liveness(&self, store: &mut Store, row: SwarmRow) -> Result<SwarmSummary> {
        if !row.summary.state.is_open() || self.has_live_owner(&row) {
            return Ok(row.summary);
        }
        // Its owner may have finished it, or another have taken it, since the row was read.
        let Some(mut again) = store.read(|store| store.swarm(&row.summary.id))? else { return Ok(row.summary) };
        match &again.owner {
            _ if !again.summary.state.is_open() => {}
            None => again.summary.state = RunState::Queued,
            owner if *owner == row.owner => again.summary.mark_interrupted(),
            Some(_) => {}
        }
        Ok(again.summary)
    }
}
