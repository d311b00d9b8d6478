//! Cron schedules: when they are due, and what the daemon makes of that.

use serde::Deserialize;

use super::support::{Job, JobEnv, now, seconds};
use crate::support::{Cmd, assert_contains, wait_until};

const EVERY_SECOND: &str = "* * * * * *";

#[derive(Debug, Deserialize)]
struct Schedule {
    name: String,
    cron: String,
    tz: String,
    paused: bool,
    next: Option<String>,
    last_job: Option<String>,
}

impl JobEnv {
    fn schedule(&self, name: &str, cron: &str, script: &str) -> Cmd {
        let add = self.covey("schedule add").arg(name).arg("--cron").arg(cron).arg("--shell").arg(script);
        add.arg("--env").arg(format!("SYNC={}", self.scratch("sync").display()))
    }

    /// A schedule that records each of its firings under its name.
    fn ticking(&self, name: &str) -> Cmd {
        self.schedule(name, EVERY_SECOND, &format!("record {name}"))
    }

    #[track_caller]
    fn schedules(&self) -> Vec<Schedule> {
        self.covey("schedule list").data()
    }

    #[track_caller]
    fn next(&self, name: &str, from: &str, count: usize) -> Vec<String> {
        self.covey(&format!("schedule next {name} --from {from} -n {count}")).data()
    }

    #[track_caller]
    fn fired_by(&self, name: &str) -> Vec<Job> {
        self.jobs("--limit 500").into_iter().filter(|job| job.schedule.as_deref() == Some(name)).collect()
    }
}

#[test]
fn a_schedule_is_listed_until_it_is_removed() {
    let env = JobEnv::new();

    env.schedule("yearly", "0 9 1 1 *", "true").words("--tz Asia/Kolkata").exits(0);

    let [row] = env.schedules().try_into().unwrap();
    assert_eq!([row.name, row.cron, row.tz], ["yearly", "0 9 1 1 *", "Asia/Kolkata"]);
    assert_eq!((row.paused, row.last_job), (false, None));
    let upcoming: Vec<String> = env.covey("schedule next yearly").data();
    assert_eq!(seconds(row.next.as_deref()), seconds(Some(&upcoming[0])));
    assert!(seconds(Some(&upcoming[0])) > now(), "{upcoming:?}");
    env.covey("schedule remove yearly").exits(0);
    assert_eq!(env.schedules().len(), 0);
}

#[test]
fn bad_schedules_are_refused_and_unknown_ones_are_not_found() {
    let env = JobEnv::new();
    env.schedule("taken", "0 0 * * *", "true").exits(0);

    env.schedule("taken", "5 5 * * *", "true").refused(2, &["taken"]);
    for cron in ["often", "61 * * * *", "* * *", "0 0 30 2 *"] {
        env.schedule("new", cron, "true").refused(2, &[cron]);
    }
    env.ticking("new").words("--tz Mars/Olympus").refused(2, &["Mars/Olympus"]);
    env.covey("schedule add new --cron").arg(EVERY_SECOND).refused(2, &[]);
    for words in ["-- no-such-program", "-- ./no-such-program", "--env PATH=/nowhere -- true"] {
        assert_contains(
            &env.covey("schedule add new --cron @daily").words(words).exits(2).stderr,
            "no executable program",
        );
    }
    for verb in ["next", "pause", "resume", "remove"] {
        env.covey("schedule").arg(verb).arg("absent").refused(3, &["absent"]);
    }

    let [row] = env.schedules().try_into().unwrap();
    assert_eq!(row.cron, "0 0 * * *");
}

#[test]
fn next_gives_times_strictly_after_the_one_given_with_the_zones_offset() {
    let env = JobEnv::new();
    env.schedule("weekdays", "0 9 * * 1-5", "true").words("--tz Asia/Kolkata").exits(0);
    env.schedule("seconds", "15,45 * * * * *", "true").words("--tz Asia/Tokyo").exits(0);

    let from_thursday = env.next("weekdays", "2030-01-03T03:30:00Z", 2);
    let within_a_minute = env.next("seconds", "2030-01-01T00:00:15Z", 2);

    assert_eq!(from_thursday, ["2030-01-04T09:00:00+05:30", "2030-01-07T09:00:00+05:30"]);
    assert_eq!(within_a_minute, ["2030-01-01T09:00:45+09:00", "2030-01-01T09:01:15+09:00"]);
}

#[test]
fn daily_jobs_fire_once_a_day_across_both_clock_changes() {
    let env = JobEnv::new();
    for (name, cron) in [("one", "30 1 * * *"), ("two", "30 2 * * *")] {
        env.schedule(name, cron, "true").words("--tz America/New_York").exits(0);
    }
    let (spring, autumn) = ("2030-03-09T00:00:00-05:00", "2030-11-02T00:00:00-04:00");

    for (name, from, expected) in [
        ("one", spring, ["03-09T01:30:00-05:00", "03-10T01:30:00-05:00", "03-11T01:30:00-04:00"]),
        // That day has no 02:30.
        ("two", spring, ["03-09T02:30:00-05:00", "03-10T03:", "03-11T02:30:00-04:00"]),
        ("one", autumn, ["11-02T01:30:00-04:00", "11-03T01:30:00-04:00", "11-04T01:30:00-05:00"]),
        ("two", autumn, ["11-02T02:30:00-04:00", "11-03T02:30:00-05:00", "11-04T02:30:00-05:00"]),
        // Between that day's first 01:30 and its second.
        ("one", "2030-11-03T01:10:00-05:00", ["11-04T01:30", "11-05T01:30", "11-06T01:30"]),
    ] {
        let times = env.next(name, from, 3);
        let right = times.len() == 3 && times.iter().zip(expected).all(|(time, day)| time[5..].starts_with(day));
        assert!(right, "{name} from {from}: {times:?}, not {expected:?}");
    }
}

#[test]
fn a_schedule_makes_jobs_with_its_options_and_only_path_home_and_its_own_variables() {
    let env = JobEnv::new();
    let add = env.schedule("report", EVERY_SECOND, r#"record saw "$HOME $OWN ${INHERITED-unset}""#);
    add.words("--queue reports --label daily --env OWN=kept").env("INHERITED", "not-for-keeping").exits(0);

    env.covey("daemon start").env("HOME", env.scratch("tmp")).exits(0);

    assert_eq!(env.wait_for("saw", 1)[0], format!("{} kept unset", env.scratch("user").display()));
    let job = env.job(&env.schedules().remove(0).last_job.unwrap());
    assert_eq!(
        (&*job.queue, job.label.as_deref(), job.schedule.as_deref()),
        ("reports", Some("daily"), Some("report"))
    );
    env.covey("daemon stop").exits(0);
    assert_eq!(env.files_holding("not-for-keeping").len(), 0);
}

#[test]
fn a_schedule_starts_a_daemon_and_keeps_it_up_until_it_is_paused() {
    let env = JobEnv::new();

    env.ticking("clock").autostart().env("COVEY_DAEMON_IDLE_TIMEOUT", "100ms").exits(0);

    let daemon = env.running_daemon();
    env.wait_for("clock", 2);
    assert_eq!(env.daemon(), daemon);
    env.covey("schedule pause clock").exits(0);
    daemon.process().wait_for_end();
}

#[test]
fn a_worker_fires_no_schedule() {
    let env = JobEnv::new();
    env.ticking("clock").exits(0);
    let _worker = env.worker("");

    env.adding("--wait --in 1200ms", "true").exits(0);

    assert_eq!(env.fired_by("clock"), []);
}

#[test]
fn a_schedule_does_not_overlap_itself_unless_told_to() {
    let env = JobEnv::new();
    env.schedule("alone", EVERY_SECOND, "record alone; await go").exits(0);
    env.schedule("crowd", EVERY_SECOND, "record crowd; await go").arg("--overlap").exits(0);

    env.covey("daemon start").env("COVEY_DAEMON_SLOTS", "16").exits(0);

    env.wait_for("crowd", 3);
    assert_eq!(env.fired_by("alone").len(), 1);
    env.release("go");
    env.wait_for("alone", 2);
}

#[test]
fn a_paused_schedule_stays_paused_over_a_restart_and_a_removed_one_fires_no_more() {
    let env = JobEnv::new();
    env.covey("daemon start").exits(0);
    for name in ["clock", "paused", "removed"] {
        env.ticking(name).exits(0);
    }
    env.covey("schedule pause paused").exits(0);
    env.covey("schedule remove removed").exits(0);
    let fired = || ["paused", "removed"].map(|name| env.fired_by(name).len());
    let before = fired();

    env.covey("daemon restart").exits(0);

    env.wait_for("clock", env.fired_by("clock").len() + 2);
    assert_eq!(fired(), before);
    assert!(env.schedules().iter().all(|row| row.paused == (row.name == "paused")), "{:#?}", env.schedules());
    env.covey("schedule resume paused").exits(0);
    env.wait_for("paused", before[0] + 1);
}

#[test]
fn times_missed_while_no_daemon_ran_fire_once() {
    let env = JobEnv::new();
    let due = [2, 3, 4].map(|ahead| now() as u64 + ahead);
    let cron = format!("{} * * * * *", due.map(|time| (time % 60).to_string()).join(","));
    env.schedule("missed", &cron, "record missed").arg("--overlap").exits(0);
    let last = due[2] as f64;
    wait_until("the due times to pass", || now() > last);

    env.covey("daemon start").exits(0);

    env.wait_for("missed", 1);
    wait_until("the schedule to catch up", || seconds(env.schedules()[0].next.as_deref()) > last);
    env.covey("daemon restart").exits(0);
    env.pass_a_probe();
    assert_eq!(env.fired_by("missed").len(), 1);
}

#[test]
fn a_scheduled_import_reads_the_folders_and_redacts_the_patterns_that_its_owner_set() {
    let env = JobEnv::new();
    let said = r#"{"type": "user", "uuid": "u", "sessionId": "s", "timestamp": "2026-01-01T00:00:00Z", "cwd": "/p",
        "message": {"role": "user", "content": "ticket ACME-1234"}}"#;
    env.write(env.scratch("moved/projects/p/s.jsonl"), said.replace('\n', "") + "\n");
    let add = env.covey("schedule add import --kind import --cron").arg(EVERY_SECOND);
    add.env("CLAUDE_CONFIG_DIR", env.scratch("moved")).env("COVEY_MEMORY_SENSITIVE", "ACME-[0-9]+").exits(0);

    env.covey("daemon start").exits(0);

    wait_until("the import", || env.covey("memory grep ticket --all").exits(0).text().contains("[REDACTED]"));
    env.covey("schedule remove import").exits(0);
    env.covey("daemon stop").exits(0);
}
