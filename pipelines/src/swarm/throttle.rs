//! How a swarm gives way to one runner's provider: half as many agents after a rate limit, and one more
//! after each that gets through.

use std::time::Duration;

use super::tasks::AttemptResult;
use crate::receipt::{AgentError, AgentErrorKind};
use crate::units::{Span, Timestamp};

const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// With the doubling waits, about an hour and a half.
const RATE_LIMIT_ROUNDS: u32 = 15;
/// With no reset named, a little over a week.
const PLAN_LIMIT_ROUNDS: u32 = 700;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Throttle {
    /// How many of its agents may be at work.
    pub limit: u32,
    /// None starts before this.
    pub until: Option<Timestamp>,
    most: u32,
    slowed_at: Option<Timestamp>,
}

/// The least wait before an agent that was turned away starts again, if it is to.
pub(super) fn wait(error: &AgentError, rounds: u32, luck: f64) -> Option<Duration> {
    let first = match error.kind {
        AgentErrorKind::RateLimited if rounds < RATE_LIMIT_ROUNDS => 1,
        AgentErrorKind::PlanLimit if rounds < PLAN_LIMIT_ROUNDS => {
            if error.retry_at.is_some() {
                1
            } else {
                60
            }
        }
        _ => return None,
    };
    Some(doubled(first, rounds).mul_f64(1.0 + luck / 4.0))
}

pub(super) fn doubled(seconds: u64, times: u32) -> Duration {
    Duration::from_secs(seconds).saturating_mul(2_u32.saturating_pow(times)).min(LONGEST_BACKOFF)
}

impl Throttle {
    pub fn new(parallel: u32) -> Self {
        Self { limit: parallel, until: None, most: parallel, slowed_at: None }
    }

    /// What an agent meets that started before the last slowing says nothing about the new pace.
    fn is_news(&self, started_at: Option<Timestamp>) -> bool {
        started_at > self.slowed_at
    }

    pub fn slow_down(
        &mut self,
        result: &AttemptResult,
        started_at: Option<Timestamp>,
        now: Timestamp,
        until: Option<Timestamp>,
    ) {
        self.until = self.until.max(until);
        if self.is_news(started_at) && result.refusal().is_some_and(|error| error.kind == AgentErrorKind::RateLimited) {
            (self.limit, self.slowed_at) = ((self.limit / 2).max(1), Some(now));
        }
    }

    pub fn set_back(&mut self, by: Span) {
        [self.until, self.slowed_at] = [self.until, self.slowed_at].map(|time| Some(time?.minus(by)));
    }

    pub fn speed_up(&mut self, started_at: Option<Timestamp>) {
        self.limit = self.most.min(self.limit + u32::from(self.is_news(started_at)));
    }
}
