//! Homes and databases that releases wrote. `record` adds one, whenever a format changes.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::jobs::support::JobEnv;
use crate::support::postgres::Postgres;
use crate::support::{TestEnv, files_under};

/// A later release may add fields.
fn holds(answer: &Value, recorded: &Value) -> bool {
    match (answer, recorded) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| holds(&answer[name], value)),
        (Value::Array(items), Value::Array(recorded)) => {
            items.len() == recorded.len() && items.iter().zip(recorded).all(|(item, recorded)| holds(item, recorded))
        }
        _ => answer == recorded,
    }
}

fn assert_answers_as_it_did(env: &JobEnv, fixture: &Path) {
    let recorded = env.read(fixture.join("answers.json"));
    let recorded: Vec<Value> = serde_json::Deserializer::from_str(&recorded).into_iter().map(Result::unwrap).collect();
    assert!(recorded.len() > 20);
    for [question, then] in recorded.as_chunks().0 {
        let now = env.covey(question.as_str().unwrap()).json().run().envelope();
        assert!(!then["data"].is_null() && holds(&now["data"], &then["data"]), "{question}: {now}\nwas {then}");
    }
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/e2e/formats").join(name)
}

/// Reading it changes nothing, and working in it loses nothing.
fn assert_opens<T: PartialEq>(env: &JobEnv, fixture: &Path, content: impl Fn() -> T) {
    // Or they would be too old to keep, one day.
    env.write_config("[gc]\nkeep_jobs = '36500d'\nkeep_runs = '36500d'\ninterval = '36500d'");
    let before = content();
    assert_answers_as_it_did(env, fixture);
    assert!(content() == before, "reading changed the store");

    env.covey("queue resume later").exits(0);
    env.work();
    assert_eq!(env.log("3"), "kept\n");
    env.covey("memory store new").exits(0);
    assert_answers_as_it_did(env, fixture);
}

fn assert_home_opens(name: &str) {
    let (env, fixture) = (JobEnv::new(), fixture(name));
    for file in files_under(&fixture) {
        env.write(env.home().join(file.strip_prefix(&fixture).unwrap()), fs::read(&file).unwrap());
    }
    assert_opens(&env, &fixture, || ["covey.db", "memory.db"].map(|store| fs::read(env.home().join(store)).unwrap()));
}

fn assert_database_opens(name: &str) {
    let (postgres, fixture) = (Postgres::start(), fixture(name));
    postgres.sql(&format!("\\i {}", fixture.join("dump.sql").display()));
    let env = JobEnv::around(TestEnv::without_repository().storing_in(&postgres.url()));
    assert_opens(&env, &fixture, || postgres.sql("SELECT count(*) FROM pg_tables WHERE schemaname NOT LIKE 'pg_%'"));
}

#[test]
fn a_home_of_queue_format_1_and_memory_format_1_opens_whole() {
    assert_home_opens("queue-1-memory-1");
}

#[test]
fn a_home_of_queue_format_3_and_memory_format_2_opens_whole() {
    assert_home_opens("queue-3-memory-2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_of_queue_format_2_and_memory_format_1_opens_whole() {
    assert_database_opens("postgres-queue-2-memory-1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_of_queue_format_3_and_memory_format_1_opens_whole() {
    assert_database_opens("postgres-queue-3-memory-1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_store_is_made_in_a_database_that_cannot_hold_all_text() {
    let postgres = Postgres::start();
    postgres.sql("CREATE DATABASE narrow ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    let env = JobEnv::around(TestEnv::without_repository().storing_in(&(postgres.url() + "?dbname=narrow")));
    env.adding("", "true").refused(5, &["--encoding UTF8"]);
}
