use super::Team;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::{Output, TestEnv, assert_contains, assert_lacks};

fn assert_hides(password: &str, output: &Output) {
    assert_lacks(&format!("{}{}", output.text(), output.stderr), password);
}

#[test]
fn a_store_that_cannot_be_reached_is_never_replaced_by_a_file() {
    let env = TestEnv::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    env.write_config(&format!("storage.url = 'postgres://me:{PASSWORD}@{closed}/covey'"));
    for command in ["job list", "job add --shell true", "worker run", "daemon start", "runs list", "gc"] {
        assert_hides(PASSWORD, &env.covey(command).refused(5, &["cannot reach", &closed.to_string()]));
    }
    // Reading goes on while other settings are broken, but not on a store that was not meant.
    env.write_config(&format!("storage.url = 'postgres://me:{PASSWORD}@{closed}/covey'\n[broken"));
    assert_hides(PASSWORD, &env.covey("job list").refused(4, &["config.toml"]));
    assert!(!env.home().join("covey.db").exists());
}

#[test]
fn a_url_that_cannot_be_used_is_refused_without_its_password() {
    let env = TestEnv::new();
    for url in ["mysql://me:PASSWORD@db/covey", "postgres://me:1/PASSWORD@db/covey", "host=db password=PASSWORD"] {
        let listing = env.covey("job list").env("COVEY_STORAGE_URL", url.replace("PASSWORD", PASSWORD));
        assert_hides(PASSWORD, &listing.refused(4, &["COVEY_STORAGE_URL"]));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn reading_creates_nothing_and_a_wrong_login_or_a_newer_format_is_named() {
    let team = Team::new();
    let (env, schemas) = (&team.env, "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'covey%'");
    assert!(env.jobs("").is_empty());
    assert_eq!(team.postgres.sql(schemas), "");

    let wrong = env.covey("job list").env("COVEY_STORAGE_URL", team.postgres.url().replace(PASSWORD, "mistyped"));
    assert_hides("mistyped", &wrong.refused(5, &["denies access", "USER:PASSWORD@"]));
    let at = |words, url: String| env.covey(words).env("COVEY_STORAGE_URL", url);
    at("job list", team.postgres.url().replace(&format!(":{PASSWORD}"), "")).refused(5, &["USER:PASSWORD@"]);
    at("job list", team.postgres.url() + "_absent").refused(5, &["postgres_absent", "createdb"]);
    assert_contains(&at("status", team.postgres.url() + "_absent").exits(5).text(), "createdb");

    let worker = team.worker("a", "");
    team.postgres.sql("UPDATE covey.format SET version = version + 1; NOTIFY covey");
    assert_contains(&worker.exits(5).stderr, "newer covey");
    env.covey("job list").refused(5, &["newer covey"]);
    env.adding("", "true").refused(5, &["newer covey"]);
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn the_servers_certificate_is_checked() {
    let (env, postgres) = (TestEnv::without_repository(), Postgres::start());
    let listing = |host: &str, options: &str| {
        env.covey("job list").env("COVEY_STORAGE_URL", postgres.url().replace("127.0.0.1", host) + options)
    };
    listing("127.0.0.1", "?sslmode=require").refused(5, &["TLS"]);

    let data = postgres.path("data").display().to_string();
    env.sh(&format!(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=db -addext subjectAltName=IP:127.0.0.1 \
             -addext basicConstraints=critical,CA:false -keyout {data}/server.key -out {data}/server.crt
         chown --reference={data} {data}/server.key; echo 'ssl = on' >> {data}/postgresql.conf
         echo 'hostssl all all all md5' > {data}/pg_hba.conf"
    ));
    postgres.restart();
    let trusted = format!("?sslrootcert={data}/server.crt");
    listing("127.0.0.1", &trusted).exits(0);
    listing("localhost", &trusted).refused(5, &["certificate"]);
    listing("127.0.0.1", "?sslmode=require").refused(5, &["certificate"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_socket_is_reached_and_of_several_hosts_the_one_that_can_be_written_to() {
    let (env, postgres) = (TestEnv::without_repository(), Postgres::start());
    let standby = Postgres::start_with("default_transaction_read_only = on");
    let data = postgres.path("data").display().to_string();
    env.sh(&format!(
        "echo \"unix_socket_directories = '{data}'\" >> {data}/postgresql.auto.conf
         echo 'local all all md5' >> {data}/pg_hba.conf"
    ));
    postgres.restart();
    let (port, closed) = (postgres.port, std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    for (queue, place) in [
        ("socket", format!("/postgres?host={data}&port={port}&sslmode=require")),
        ("several", format!("{closed},127.0.0.1:{},127.0.0.1:{port}/postgres", standby.port)),
    ] {
        let url = format!("postgres://covey:{PASSWORD}@{place}");
        env.covey("queue pause").arg(queue).env("COVEY_STORAGE_URL", url).exits(0);
        assert_contains(&env.covey("queue list").env("COVEY_STORAGE_URL", postgres.url()).exits(0).text(), queue);
    }
}
