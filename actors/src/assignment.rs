//! What an actor is given along with a step.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use covey_agents::Profile;
use covey_conversation::redact::Redactor;
use covey_git::Project;
use covey_pipelines::ids::{RunId, StepId};
use covey_pipelines::price::Prices;
use covey_pipelines::step::Outcome;
use covey_pipelines::swarm::plan::SwarmPlan;
use covey_pipelines::swarm::tasks::Briefing;
use covey_process::Environment;
use covey_process::keeper::Keepers;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::address::Address;
use crate::home::{Home, RunFiles};
use crate::room::Room;
use crate::sandbox::SandboxMessage;

/// What all the steps of one process share.
pub struct Facilities {
    pub home: Home,
    pub room: Room,
    pub keepers: Keepers,
    pub sandboxes: Address<SandboxMessage>,
    /// A thread for each core. More checkouts and captures at once would only cost memory.
    pub disk: Handle,
}

/// What all the steps of one swarm share.
pub struct SwarmContext {
    pub id: RunId,
    pub plan: Arc<SwarmPlan>,
    pub files: RunFiles,
    pub project: Arc<Project>,
    /// The environment of whoever started or resumed the run.
    pub env: Environment,
    pub profiles: BTreeMap<String, Profile>,
    pub prices: Prices,
    pub log_cap: u64,
    /// With the user's own patterns, or why they could not be read.
    pub redactor: Arc<Result<Redactor, String>>,
}

#[derive(Clone)]
pub struct Assignment {
    pub facilities: Arc<Facilities>,
    pub swarm: Arc<SwarmContext>,
    pub step: StepId,
    pub briefing: Briefing,
    /// When it was given, by the clock and by a timer, which nobody can set back.
    pub given_at: (SystemTime, Instant),
    pub cancel: CancellationToken,
}

/// Why a step could not be carried out. It is a fault of covey's surroundings, not of the work.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("the step was stopped")]
    Withdrawn,
    #[error("{0}")]
    Other(String),
    #[error(transparent)]
    Git(#[from] covey_git::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<StepError> for Outcome {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Withdrawn => Outcome::Withdrawn,
            other => Outcome::Fault(other.to_string()),
        }
    }
}

impl Assignment {
    /// Until the run's deadline, if it has one.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        let now = SystemTime::now().max(self.given_at.0 + self.given_at.1.elapsed());
        Some(self.briefing.deadline?.since(now.into()))
    }

    /// Runs blocking work off the async threads.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        load: Load,
        work: impl FnOnce(&SwarmContext) -> Result<T, StepError> + Send + 'static,
    ) -> Result<T, StepError> {
        let swarm = self.swarm.clone();
        let threads = match load {
            Load::Heavy => self.facilities.disk.clone(),
            Load::Light => Handle::current(),
        };
        joined(threads.spawn_blocking(move || work(&swarm))).await
    }
}

pub(crate) enum Load {
    /// It grows with the project, so it waits its turn for a core.
    Heavy,
    /// It does not wait behind other steps' checkouts.
    Light,
}

/// Like `spawn_blocking`, but a panic in `work` is the calling actor's, so its supervisor sees it.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work)).await
}

async fn joined<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and this task with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
