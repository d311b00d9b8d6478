//! Follows a run through its ledger. The process that hosts a run watches it the same way as any other.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use covey_agents::ReceiptFormat;
use covey_pipelines::event::Entry;
use covey_pipelines::ids::{ChildId, StepId};
use covey_pipelines::run::RunState;
use covey_pipelines::step::StepState;
use covey_pipelines::swarm::SwarmRun;
use covey_pipelines::swarm::plan::Runner;
use covey_pipelines::swarm::report::SwarmReport;
use covey_pipelines::swarm::{Attempt, Verdict};
use covey_process::log;
use covey_queue::Store;

use super::no_such_run;
use crate::Result;
use crate::service::Service;
use crate::service::logs::LogSource;

/// Enough for the last few lines of an agent's JSON.
const ACTIVITY_READ: u64 = 32 * 1024;

pub struct Watch {
    pub(super) service: Service,
    store: Store,
    run: SwarmRun,
    interrupted: bool,
    formats: OnceCell<BTreeMap<String, ReceiptFormat>>,
}

pub struct AttemptProgress {
    pub id: ChildId,
    pub verdict: Option<Verdict>,
    pub phase: &'static str,
    pub elapsed: Option<Duration>,
    /// What it is doing, or why its verdict fell.
    pub activity: String,
    pub cost_usd: Option<f64>,
}

impl Service {
    /// Starts before the run's first event.
    pub fn watch(&self, run: Option<&str>) -> Result<Watch> {
        let mut store = self.reader()?;
        let id = self.find(&mut store, run)?.summary.id;
        let run = store.read(|store| store.load_unstarted(&id))?.ok_or_else(|| no_such_run(id.as_str()))?;
        Ok(Watch { service: self.clone(), store, run, interrupted: false, formats: OnceCell::new() })
    }
}

impl Watch {
    /// Catches up, and returns what is new.
    pub fn refresh(&mut self) -> Result<Vec<Entry>> {
        let row =
            self.store.read(|store| store.swarm(&self.run.id))?.ok_or_else(|| no_such_run(self.run.id.as_str()))?;
        self.interrupted = self.service.with_liveness(&mut self.store, row)?.state == RunState::Interrupted;
        Ok(self.store.read(|store| store.catch_up(&mut self.run))?)
    }

    pub fn run(&self) -> &SwarmRun {
        &self.run
    }

    /// Whether more events can come without someone resuming the run.
    pub fn is_live(&self) -> bool {
        self.run.state.is_open() && !self.interrupted
    }

    /// Agents go on under their keepers when their coordinator dies.
    pub fn has_agents_at_work(&self) -> bool {
        let files = self.service.home.run(&self.run.id);
        self.run
            .work
            .attempts()
            .any(|attempt| attempt.result.is_none() && files.attempt(attempt.id()).record.is_running())
    }

    pub fn report(&self) -> SwarmReport {
        let mut report = SwarmReport::of(&self.run);
        if self.interrupted && self.run.state.is_open() {
            report.summary.mark_interrupted();
        }
        report
    }

    /// The attempts of the latest wave.
    pub fn progress(&self) -> Vec<AttemptProgress> {
        let attempts = self.run.work.waves.last().into_iter().flat_map(|wave| &wave.attempts);
        attempts.map(|attempt| self.progress_of(attempt)).collect()
    }

    fn progress_of(&self, attempt: &Attempt) -> AttemptProgress {
        let state = |step: StepId| self.run.step(step).map(|step| step.state);
        let record = || self.service.home.run(&self.run.id).attempt(attempt.id()).record;
        let has_started = || record().path.exists();
        let (phase, is_active) = match (attempt.verdict(), state(attempt.step), attempt.check_step.and_then(state)) {
            (Some(verdict), ..) => (verdict.as_str(), false),
            (_, Some(StepState::Queued), _) => ("queued", false),
            (_, Some(StepState::Running), _) => match (has_started(), self.interrupted && !record().is_running()) {
                (true, false) => ("working", true),
                (true, true) => ("done", false),
                (false, _) => ("preparing", true),
            },
            (.., Some(StepState::Queued)) => ("waiting", false),
            (.., Some(StepState::Running)) => ("checking", true),
            _ => ("ready", false),
        };
        let receipt = attempt.result.as_ref().map(|result| &result.receipt);
        let started = self.run.step(attempt.step).and_then(|step| step.started_at);
        let activity = match &attempt.judgement {
            Some((_, reason)) => Some(reason.clone()),
            None if is_active => self.attempt_logs(attempt).iter().rev().find_map(latest_activity),
            None => receipt.and_then(|receipt| receipt.summary.clone()),
        };
        AttemptProgress {
            id: attempt.id(),
            verdict: attempt.verdict(),
            phase,
            elapsed: attempt.took.or(started.map(|started| crate::now().since(started))),
            activity: activity.unwrap_or_default(),
            cost_usd: receipt.and_then(|receipt| receipt.cost_usd),
        }
    }

    pub(super) fn format_of(&self, attempt: &Attempt) -> ReceiptFormat {
        let Runner::Profile { name, .. } = self.run.work.plan.runner(attempt.task.index) else {
            return ReceiptFormat::None;
        };
        let formats = self.formats.get_or_init(|| {
            // Looking at a run must work even while the settings are broken.
            let profiles = self.service.settings().unwrap_or_default().profiles();
            profiles.into_iter().map(|(name, profile)| (name, profile.receipt)).collect()
        });
        formats.get(name).copied().unwrap_or_default()
    }
}

fn latest_activity(source: &LogSource) -> Option<String> {
    log::tail(&source.path, ACTIVITY_READ).ok()?.lines().rev().find_map(|line| source.format.activity(line))
}
