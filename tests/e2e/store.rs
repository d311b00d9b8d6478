//! The store's file.

use std::os::unix::fs::PermissionsExt;

use crate::support::TestEnv;

#[test]
fn a_store_from_a_newer_covey_is_refused_untouched() {
    let env = TestEnv::new();
    env.swarm(&["touch a.txt"]).succeeds();
    let path = env.home().join("covey.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(&path).unwrap();

    env.covey("swarm list").refused(5, &["newer covey"]);
    env.swarm(&["touch b.txt"]).refused(5, &["newer covey"]);

    assert_eq!(std::fs::read(&path).unwrap(), before);
    assert_eq!(env.starts().len(), 1);
}

#[test]
fn the_home_and_its_files_are_private() {
    let env = TestEnv::new();
    let run = env.swarm(&["echo hello; touch a.txt"]).succeeds();

    let mode = |path: &str| env.home().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode("covey.db")), (0o700, 0o600));
    assert_eq!(mode(&format!("runs/{}/wave-01-run-01/agent.log", run.id)), 0o600);
}
