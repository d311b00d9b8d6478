//! A job that is added again and again.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::plan::JobPlan;
use crate::ids::{EnvId, JobId, Name};
use crate::units::Timestamp;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub name: Name,
    pub cron: String,
    /// An IANA name. `None` is the daemon's own zone, where that has no name.
    pub zone: Option<String>,
    /// Whether it fires even while its last job has not ended.
    pub overlap: bool,
    pub paused: bool,
    /// `None` while it is paused, or if it never fires again.
    pub next_at: Option<Timestamp>,
    pub last_job: Option<JobId>,
    pub plan: Arc<JobPlan>,
    pub env: EnvId,
}
