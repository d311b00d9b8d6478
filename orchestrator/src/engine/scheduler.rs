//! The part of a turn that adds jobs by the clock: the user's schedules, and covey's own housekeeping.

use std::sync::Arc;
use std::time::Duration;

use covey_pipelines::ids::Name;
use covey_pipelines::job::command::{Builtin, JobCommand};
use covey_pipelines::job::plan::JobPlan;
use covey_pipelines::job::schedule::Schedule;
use covey_pipelines::step::StepState;
use covey_pipelines::units::{CLOCKS_DIFFER_BY, Timestamp};
use covey_queue::WorkerKind;

use super::turn::{Scene, Turn};
use crate::Result;
use crate::cron::Calendar;
use crate::settings::background_environment;

/// As in cron, a smaller step back repeats no firing, and a larger one is a clock being put right.
const CORRECTION: Duration = Duration::from_secs(3 * 3600);

#[derive(Default)]
pub(super) struct Housekeeping {
    /// Other workers only ever put it off, so the store need not be asked before then.
    not_before: Option<Timestamp>,
}

pub(super) fn fire(scene: &Scene, housekeeping: &mut Housekeeping, turn: &mut Turn) -> Result<()> {
    if !scene.takes_anything() {
        return Ok(());
    }
    if scene.shared.duty.kind == WorkerKind::Daemon {
        let mut next = scene.store.next_firing()?;
        if next.is_some_and(|next| next <= scene.now) {
            for schedule in scene.store.schedules_due(scene.now)? {
                fire_schedule(scene, schedule)?;
            }
            (next, turn.has_news) = (scene.store.next_firing()?, true);
        }
        turn.wake_by(next);
    }
    if housekeeping.not_before.is_none_or(|time| time <= scene.now) {
        housekeeping.not_before = Some(keep_house(scene)?);
    }
    turn.wake_by(housekeeping.not_before);
    Ok(())
}

/// Waits that were counted from a time which has not come must not last until the clock is there again.
pub(super) fn forget_the_future(scene: &Scene) -> Result<()> {
    let (store, latest) = (scene.store, scene.now.plus(CLOCKS_DIFFER_BY));
    store.end_backoffs_begun_after(latest)?;
    if scene.shared.duty.kind != WorkerKind::Daemon {
        return Ok(());
    }
    for schedule in store.schedules()? {
        let Ok(calendar) = Calendar::new(&schedule.cron, schedule.zone.as_deref()) else { continue };
        if calendar.next(scene.now.plus(CORRECTION)).is_some_and(|next| Some(next) < schedule.next_at) {
            store.put_schedule(&Schedule { next_at: calendar.next(scene.now), ..schedule })?;
        }
    }
    if store.last_housekeeping(&scene.shared.machine)? > latest {
        store.set_last_housekeeping(&scene.shared.machine, scene.now)?;
    }
    Ok(())
}

fn fire_schedule(scene: &Scene, mut schedule: Schedule) -> Result<()> {
    let last_state = schedule.last_job.map(|job| scene.store.job_state(job)).transpose()?.flatten();
    if schedule.overlap || !last_state.is_some_and(StepState::is_open) {
        let added = scene.store.add_jobs(scene.now, [(schedule.plan.clone(), &schedule.env)])?;
        schedule.last_job = added.first().map(|added| added.id);
    }
    // Counted from now, so all the times that were missed have fired as one.
    schedule.next_at = match Calendar::new(&schedule.cron, schedule.zone.as_deref()) {
        Ok(calendar) => calendar.next(scene.now),
        Err(error) => {
            (scene.shared.notify)(&format!("the schedule {} is paused: {error}", schedule.name));
            schedule.paused = true;
            None
        }
    };
    Ok(scene.store.put_schedule(&schedule)?)
}

/// Returns when it is next due.
fn keep_house(scene: &Scene) -> Result<Timestamp> {
    let (store, interval) = (scene.store, scene.shared.settings.gc_interval().0);
    let due_at = store.last_housekeeping(&scene.shared.machine)?.plus(interval);
    if due_at > scene.now {
        return Ok(due_at);
    }
    store.set_last_housekeeping(&scene.shared.machine, scene.now)?;
    let counts = store.counts()?.remove(&Name::housekeeping());
    // Those of other machines say nothing of this one.
    if store.is_shared() || counts.is_none_or(|counts| counts[&StepState::Queued] + counts[&StepState::Running] == 0) {
        add_chore(scene, Builtin::Gc)?;
    }
    Ok(scene.now.plus(interval))
}

pub(super) fn add_chore(scene: &Scene, kind: Builtin) -> Result<()> {
    let plan = JobPlan {
        queue: Name::housekeeping(),
        requires: Vec::from_iter(scene.store.is_shared().then(|| Name::of_machine(&scene.shared.machine))),
        ..JobPlan::new(JobCommand::Builtin(kind), "/".into())
    };
    let env = scene.store.save_environment(&background_environment(&scene.shared.env), &[])?;
    Ok(scene.store.add_jobs(scene.now, [(Arc::new(plan), &env)]).map(drop)?)
}
