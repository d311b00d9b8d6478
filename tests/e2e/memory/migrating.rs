//! `covey storage migrate`.

use std::fs;

use serde_json::{Value, json};

use super::on_postgres::{answers, fill};
use super::support::User;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::{Cmd, assert_contains, assert_lacks, wait_until};

impl User {
    fn migrate(&self, url: &str) -> Cmd {
        self.covey("storage migrate --to").arg(url)
    }

    fn queue(&self, flags: &str, script: &str) -> Cmd {
        self.covey("job add").words(flags).env("COVEY_DAEMON_AUTOSTART", "false").script(script)
    }

    /// With their logs, which are as good as none while they are empty.
    fn store_files(&self) -> [Vec<u8>; 4] {
        ["covey.db", "covey.db-wal", "memory.db", "memory.db-wal"]
            .map(|name| fs::read(self.home().join(name)).unwrap_or_default())
    }

    fn in_sqlite(&self, file: &str, sql: &str) {
        rusqlite::Connection::open(self.home().join(file)).unwrap().execute_batch(sql).unwrap();
    }
}

fn with_a_job_and_a_message() -> User {
    let user = User::having_said(&["hello"]);
    user.queue("", "true").exits(0);
    user
}

fn rows_in(postgres: &Postgres) -> String {
    postgres.sql("SELECT (SELECT count(*) FROM covey.runs) + (SELECT count(*) FROM covey_memory.conversations)")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn everything_reads_the_same_afterwards_and_the_work_goes_on() {
    let (postgres, user) = (Postgres::start(), User::new());
    fill(&user);
    user.write("ci.yaml", "steps: {build: {run: 'echo built | tee out', artifacts: [out]}}");
    user.ask("pipeline run ci.yaml");
    user.swarm(&["echo working; touch a"]).succeeds();
    user.queue("--key once", "echo done").exits(0);
    user.covey("worker run --until-idle").exits(0);
    user.queue("--queue later --env API_TOKEN=0123456789", "record later $API_TOKEN")
        .env("PRIVATE", "stays-at-home")
        .exits(0);
    user.covey("schedule add nightly --cron @daily -- true").env("COVEY_DAEMON_AUTOSTART", "false").exits(0);
    user.import();
    let of_runs = [
        "runs list",
        "queue list",
        "schedule list",
        "swarm status",
        "pipeline status",
        "runs events 3",
        "project list",
    ];
    let all = || (answers(&user, |words| user.covey(words)), of_runs.map(|words| user.ask(words)));
    let (before, files) = (all(), user.store_files());

    let output = user.migrate(&postgres.url()).exits(0);

    assert_contains(&output.text(), "covey config set storage.url");
    assert_lacks(&(output.text() + &output.stderr), PASSWORD);
    assert!(user.store_files() == files);
    user.covey("config set storage.url").arg(postgres.url()).exits(0);
    let after = all();
    before.0.iter().zip(&after.0).for_each(|(before, after)| assert_eq!(before, after));
    assert_eq!(before.1, after.1);
    assert_eq!(user.ask("import")["files_read"], 0);
    assert_eq!(user.queue("--key once", "true").data::<Value>()["ids"], json!(["3"]));
    user.covey("worker run --until-idle").exits(0);
    assert_eq!(user.recorded("later"), ["0123456789"]);
    assert_eq!(
        postgres.sql("SELECT count(*) FROM covey.environments WHERE position('stays-at-home' IN body) > 0"),
        "0"
    );
    assert!(user.store_files() == files);

    let elsewhere = |words: &str| {
        user.covey(words)
            .env("COVEY_HOME", user.scratch("other-home"))
            .env("COVEY_STORAGE_URL", postgres.url())
            .exits(0)
            .text()
    };
    for (words, text) in [("job logs 3", "done"), ("pipeline logs", "built"), ("swarm logs", "working")] {
        assert_contains(&elsewhere(words), text);
    }
    elsewhere("pipeline artifacts --output fetched");
    assert_eq!(user.read("fetched/out"), "built\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_earlier_pipeline_is_resumed_only_in_its_own_home() {
    let (postgres, user) = (Postgres::start(), User::new());
    user.write("ci.yaml", "steps: {look: {run: echo looking; test -e mended}}");
    user.covey("pipeline run ci.yaml").exits(1);
    user.migrate(&postgres.url()).exits(0);
    user.write("mended", "");
    let shared = |words| user.covey(words).env("COVEY_STORAGE_URL", postgres.url());

    shared("pipeline logs").env("COVEY_HOME", user.scratch("other-home")).exits(0);
    shared("pipeline resume").env("COVEY_HOME", user.scratch("other-home")).refused(2, &["stayed in that home"]);
    shared("pipeline resume").exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_earlier_swarm_is_taken_up_only_in_its_own_home() {
    let (postgres, user) = (Postgres::start(), User::new());
    user.swarm(&["touch a"]).succeeds();
    user.migrate(&postgres.url()).exits(0);
    let shared = |words| user.covey(words).env("COVEY_STORAGE_URL", postgres.url());

    for words in ["swarm retry --child-id wave-01-run-01 --message more", "swarm export"] {
        shared(words).env("COVEY_HOME", user.scratch("other-home")).refused(2, &["stayed in that home"]);
    }
    shared("swarm export").exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_number_is_used_twice() {
    let (postgres, user) = (Postgres::start(), with_a_job_and_a_message());
    user.ask("memory store first");
    user.ask("memory forget p1");
    user.migrate(&postgres.url()).exits(0);

    let job: Value = user.queue("", "true").env("COVEY_STORAGE_URL", postgres.url()).data();
    let entry: Value = user.covey("memory store second").env("COVEY_STORAGE_URL", postgres.url()).data();

    assert_eq!((&job["ids"], &entry["id"]), (&json!(["2"]), &json!("p2")));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_kill_at_any_point_leaves_nothing_and_the_next_try_succeeds() {
    let (postgres, user) = (Postgres::start(), with_a_job_and_a_message());
    let files = user.store_files();
    let mut kills = 0;

    while user.migrate(&postgres.url()).env("FAILPOINTS", format!("crash={kills}*off->return")).run().crashed() {
        assert_eq!(rows_in(&postgres), "0");
        kills += 1;
    }

    assert!(kills > 20 && rows_in(&postgres) == "2" && user.store_files() == files, "{kills}");
    user.migrate(&postgres.url()).refused(2, &["not empty"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_does_not_fit_or_arrives_changed_or_comes_late_fails_it_whole() {
    let (postgres, user) = (Postgres::start(), with_a_job_and_a_message());
    for (file, change, undo, named) in [
        ("covey.db", "CREATE TABLE zoo (a)", "DROP TABLE zoo", "covey.zoo"),
        ("memory.db", "ALTER TABLE sums ADD tip INT", "ALTER TABLE sums DROP tip", "`tip`"),
    ] {
        user.in_sqlite(file, change);
        user.migrate(&postgres.url()).refused(5, &[named]);
        user.in_sqlite(file, undo);
    }
    postgres.sql(
        "CREATE FUNCTION garble() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.text := 'jello'; RETURN new; END $$;
         CREATE TRIGGER garble BEFORE INSERT ON covey_memory.messages FOR EACH ROW EXECUTE FUNCTION garble()",
    );
    user.migrate(&postgres.url()).refused(5, &["covey_memory.messages", "reads back differently"]);
    postgres.sql("DROP FUNCTION garble CASCADE");

    let mut holder = postgres.holding("LOCK covey_memory.sums IN EXCLUSIVE MODE");
    let migration = user.migrate(&postgres.url()).spawn();
    wait_until("the copy to be held up", || postgres.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1");
    user.queue("", "true").exits(0);
    drop(holder.stdin.take());
    holder.wait().unwrap();

    assert_contains(&migration.exits(5).stderr, "changed the store");
    assert_eq!(rows_in(&postgres), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_target_with_only_a_note_in_it_is_not_empty() {
    let (postgres, user) = (Postgres::start(), with_a_job_and_a_message());
    // In a repository, it would also leave the clone's row in the queue's schema.
    user.covey("memory store theirs").dir(user.scratch("user")).env("COVEY_STORAGE_URL", postgres.url()).exits(0);

    user.migrate(&postgres.url()).refused(2, &["not empty", "covey_memory."]);

    let wrong = user.migrate(&postgres.url().replace(PASSWORD, "guess-again")).refused(5, &["denies access"]);
    assert_lacks(&wrong.stderr, "guess-again");
    assert_eq!(rows_in(&postgres), "0");
}

#[test]
fn a_bad_url_an_empty_home_and_a_living_worker_are_refused_before_any_connection() {
    let (user, unused) = (User::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("postgres://me:hunter2@{}/covey", unused.local_addr().unwrap());
    for (command, code, named) in [
        (user.migrate(&url.replace("postgres", "mysql")), 2, "postgres://"),
        (user.covey("storage migrate").arg(&url), 2, "--to"),
        (user.migrate(&url), 3, "no store"),
    ] {
        assert_lacks(&command.refused(code, &[named]).stderr, "hunter2");
    }
    assert!(!user.home().exists());
    user.queue("", "record begun; await go").exits(0);
    let worker = user.covey("worker run").spawn();
    user.wait_for("begun", 1);

    user.migrate(&url).refused(5, &["still running", "covey daemon stop"]);
    worker.crash();
    user.migrate(&url).refused(5, &["still running"]);
    user.release("go");
    wait_until("the keeper to end", || user.migrate(&url).run().stderr.contains("not recorded yet"));

    user.covey("worker run --until-idle").exits(0);
    user.write("ci.yaml", "steps: {a: {run: ls}}");
    user.covey("pipeline submit ci.yaml").env("COVEY_DAEMON_AUTOSTART", "false").exits(0);
    wait_until("the worker's keepers to end", || user.migrate(&url).run().stderr.contains("left to the workers"));

    unused.set_nonblocking(true).unwrap();
    assert!(unused.accept().is_err());
}
