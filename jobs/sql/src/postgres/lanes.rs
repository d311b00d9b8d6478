//! How many write alongside each other, and how the others wait.

use super::LOCK_SPACE;

/// More than the server has cores for would only step over the rows that the others have locked, and this is the
/// setting by which it is told of its cores.
const LANES: &str = "greatest(8, current_setting('max_worker_processes')::int)";

/// The statements that follow `BEGIN`, after which the transaction holds a lane. Writers get one in the order of asking.
///
/// A query that waits holds a snapshot, and every claim steps over the rows that have died since the oldest one. `LOCK`
/// waits without one, so all but the first in line wait there. Its mode holds up no read or write of the table.
pub(super) fn take_one() -> [String; 4] {
    [
        "LOCK TABLE format IN SHARE UPDATE EXCLUSIVE MODE".into(),
        format!(
            "SELECT FROM (SELECT generate_series(1, {}) AS try, {LANES} AS lanes) AS tries
             WHERE CASE WHEN pg_try_advisory_lock({LOCK_SPACE}, (try - 1) % lanes + 1) THEN true
                        WHEN try % lanes = 0 THEN pg_sleep(0.001) IS NULL END
             LIMIT 1",
            i32::MAX
        ),
        // This lets the next in line look for a lane. Meanwhile the session holds this one.
        "COMMIT AND CHAIN".into(),
        format!(
            "SELECT EXISTS (SELECT FROM generate_series(1, {LANES}) AS lane
                            WHERE pg_try_advisory_xact_lock({LOCK_SPACE}, lane)), pg_advisory_unlock_all()"
        ),
    ]
}
