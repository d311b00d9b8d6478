use std::collections::BTreeSet;

use super::Team;
use crate::support::{assert_lacks, wait_until};

#[test]
#[ignore = "needs PostgreSQL"]
fn jobs_spread_over_machines_and_limits_hold_across_them() {
    let team = Team::new();
    let env = &team.env;
    let _workers = ["a", "b", "c"].map(|machine| team.worker(machine, "--slots 1"));
    env.batch("", "record started $MACHINE; await go\n".repeat(3)).exits(0);
    assert_eq!(BTreeSet::from_iter(env.wait_for("started", 3)), ["a", "b", "c"].map(String::from).into());
    env.release("go");

    let alone = "mkdir \"$SYNC/held\" && sleep 0.02 && rmdir \"$SYNC/held\"\n".repeat(12);
    env.batch("--lock gpu --wait", &alone).exits(0);
    env.covey("queue set narrow --slots 1").exits(0);
    env.batch("--queue narrow --wait", &alone).exits(0);

    let needed = env.batch("", "record needed\n".repeat(6)).ids();
    let needs: String = needed.iter().map(|id| format!(" --needs {id}")).collect();
    env.adding(&format!("--wait{needs}"), "test $(wc -l < \"$SYNC/needed\") = 6").exits(0);
    assert_eq!(env.queue("default").counts["succeeded"], 3 + 12 + 7);
    assert!(!env.home().join("covey.db").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_what_is_given_leaves_the_submitters_environment() {
    let team = Team::new();
    let env = &team.env;
    let script = "record seen \"$PRIVATE|$PLAIN|$API_TOKEN|$MACHINE\"";
    let adding = env.adding("--env PLAIN=1 --env API_TOKEN=given-on-purpose", script);
    let id = adding.env("PRIVATE", "mine-alone").env("OTHER_TOKEN", "kept-at-home").id();
    let stored = "SELECT plan FROM covey.runs UNION ALL SELECT encode(body, 'escape') FROM covey.environments";
    assert_lacks(&team.postgres.sql(stored), "mine-alone");
    assert_lacks(&team.postgres.sql(stored), "kept-at-home");

    let _worker = team.worker("a", "");
    env.wait(&id);
    assert_eq!(env.recorded("seen"), ["|1|given-on-purpose|a"]);
    assert_lacks(&team.postgres.sql(stored), "given-on-purpose");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_machine_without_the_submitters_folder_uses_its_own_unless_that_was_asked_for() {
    let team = Team::new();
    let (env, folder) = (&team.env, team.env.scratch("only-here"));
    std::fs::create_dir(&folder).unwrap();
    let ids = ["", "--cwd ."].map(|flags| env.adding(flags, "record folder \"$PWD\"").dir(&folder).id());
    std::fs::remove_dir(&folder).unwrap();
    team.at("a", env.covey("worker run --until-idle")).exits(0);
    assert_eq!(env.states([&ids[0], &ids[1]]), ["succeeded", "failed"]);
    assert_eq!(env.recorded("folder"), [env.scratch("a/work").display().to_string()]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_is_cancelled_and_retried_from_another_machine() {
    let team = Team::new();
    let (env, _worker) = (&team.env, team.worker("a", ""));
    let id = env.hold("");
    env.covey("job cancel").arg(&id).exits(0);
    env.process("job").wait_for_end();
    env.release("go");
    env.covey("job retry").arg(&id).exits(0);
    assert_eq!(env.wait(&id).outcomes(), ["cancelled", "succeeded"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_machine_has_its_own_daemon_and_a_schedule_fires_once() {
    let team = Team::new();
    let env = &team.env;
    let _daemons = ["a", "b"].map(|machine| team.enrolled(team.at(machine, env.covey("daemon run"))));
    assert!(!env.daemon().running);
    env.covey("schedule add tick --overlap --cron").arg("* * * * * *").words("-- true").exits(0);
    wait_until("three firings", || env.jobs("").len() >= 3);
    let twice = "SELECT created_at / 1000 FROM covey.runs GROUP BY 1 HAVING count(*) > 1";
    assert_eq!(team.postgres.sql(twice), "");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_vacuums_the_queue_at_every_hundred_thousandth_job() {
    let team = Team::new();
    let (env, _worker) = (&team.env, team.worker("a", ""));
    let vacuums = || team.postgres.sql("SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'steps'");
    env.batch("--wait", "true\n".repeat(20)).exits(0);
    team.postgres.sql("ALTER TABLE covey.runs ALTER number RESTART WITH 99990");

    env.batch("--wait", "true\n".repeat(20)).exits(0);

    wait_until("a vacuum", || vacuums() != "0");
    assert_eq!(vacuums(), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn workers_wait_for_any_lane_and_only_the_first_in_line_holds_a_snapshot() {
    let team = Team::new();
    let (env, postgres) = (&team.env, &team.postgres);
    let _workers = ["a", "b", "c"].map(|machine| team.worker(machine, "--slots 1"));
    let hold = |lanes| {
        let take = format!("pg_advisory_xact_lock(x'636f7665'::int, generate_series({lanes}))");
        postgres.holding(&format!("DO $$ BEGIN PERFORM {take}; END $$"))
    };
    let [mut others, mut last] = ["1, 7", "8, 8"].map(hold);

    env.batch("", "record started $MACHINE; await go\n".repeat(3)).exits(0);
    let waiting =
        "SELECT count(*) FILTER (WHERE backend_xmin IS NULL), count(*) FILTER (WHERE backend_xmin IS NOT NULL)
                   FROM pg_stat_activity WHERE wait_event IN ('relation', 'PgSleep', 'advisory')";
    wait_until("two to wait without a snapshot", || postgres.sql(waiting) == "2|1");

    last.wait().unwrap();
    assert_eq!(BTreeSet::from_iter(env.wait_for("started", 3)), ["a", "b", "c"].map(String::from).into());
    env.release("go");
    others.wait().unwrap();
    let held = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'";
    wait_until("every lane to be free", || postgres.sql(held) == "0");
}
