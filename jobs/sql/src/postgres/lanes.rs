//! How many write alongside each other, and how the others wait.

use std::time::{Duration, Instant};

use super::LOCK_SPACE;

/// More than the server has cores for would only step over the rows that the others have locked, and this is the
/// setting by which it is told of its cores.
const LANES: &str = "greatest(8, current_setting('max_worker_processes')::int)";
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Takes any free lane, or else waits for one. Its value is whether it had to wait.
pub(super) fn take_one() -> String {
    format!(
        "CASE WHEN EXISTS (SELECT FROM generate_series(1, {LANES}) AS lane
                           WHERE pg_try_advisory_xact_lock({LOCK_SPACE}, lane)) THEN false
              ELSE pg_advisory_xact_lock({LOCK_SPACE}, pg_backend_pid() % {LANES} + 1)::text IS NOT NULL END"
    )
}

/// A statement that waits holds a snapshot, and every claim steps over the rows that have died since the oldest one.
/// So a writer that keeps finding the lanes full does most of its waiting here.
#[derive(Default)]
pub(super) struct Pace {
    pause: Duration,
    last_let_in: Option<Instant>,
}

impl Pace {
    pub fn time_to_wait(&self, now: Instant) -> Duration {
        self.last_let_in.map_or(Duration::ZERO, |last| (last + self.pause).saturating_duration_since(now))
    }

    pub fn note_entry(&mut self, now: Instant, were_full: bool) {
        let longer = (self.pause * 3 / 2 + Duration::from_millis(1)).min(LONGEST_PAUSE);
        *self = Self { pause: if were_full { longer } else { self.pause / 2 }, last_let_in: Some(now) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_writer_that_found_the_lanes_full_pauses_and_not_for_long() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        pace.note_entry(now, false);
        assert_eq!(pace.time_to_wait(now), Duration::ZERO);
        (0..100).for_each(|_| pace.note_entry(now, true));
        assert_eq!(pace.time_to_wait(now), LONGEST_PAUSE);
        assert_eq!(pace.time_to_wait(now + LONGEST_PAUSE), Duration::ZERO);
        (0..10).for_each(|_| pace.note_entry(now, false));
        assert!(pace.time_to_wait(now) < Duration::from_millis(1));
    }
}
