//! Settings: where they come from, which wins, and how a bad one is reported.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{Cmd, TestEnv, assert_contains, files_under};

const AGENT: &str = "echo $N > $N.txt";

#[test]
fn flags_beat_variables_which_beat_the_project_file_which_beats_the_home_file() {
    let env = TestEnv::new();
    let runs = |start: Cmd| start.succeeds().attempts().count();
    let with_variable = || env.swarm_of(AGENT).env("COVEY_SWARM_RUNS", "4");

    env.write_config("[swarm]\nruns = 1\n");
    assert_eq!(runs(env.swarm_of(AGENT)), 1);
    env.write("covey.toml", "[swarm]\nruns = 2\n");
    assert_eq!(runs(env.swarm_of(AGENT)), 2);
    assert_eq!(runs(with_variable()), 4);
    assert_eq!(runs(with_variable().words("--runs 1")), 1);
}

#[test]
fn a_whole_swarm_can_be_described_in_the_project_file() {
    let settings = r#"
        [swarm]
        spec = "task.md"
        command = ["sh", "-e", "agent.sh"]
        runs = 4
        parallel = 1
        continuous = true
        max_waves = 3
        patience = 5
        base = "HEAD"
        reducer = "merge"
        no_preflight = true
        setup = "touch prepared"
        validate = ["test -e src/good || exit 127", "true"]
        carry = ["*.local"]
        cache = ["build/"]
        protect = ["src/frozen"]
        search_space = ["src/**"]
        timeout = "1h30m"
        validate_timeout = "90s"
    "#;
    let agent = r#"
        test -e prepared; test -e db.local; test ! -e draft.txt; mkdir -p src build
        case $COVEY_SWARM_WAVE.$COVEY_SWARM_INDEX in
            1.1) cat "$COVEY_SWARM_SPEC_PATH" > src/good; touch build/out ;;
            1.2) touch src/unfinished ;;
            1.3) touch src/good src/frozen ;;
            1.4) touch src/good outside ;;
        esac
    "#;
    let env = TestEnv::with_files(&[
        ("covey.toml", settings),
        ("agent.sh", agent),
        ("task.md", "The task.\n"),
        (".gitignore", "*.local\nbuild/\n"),
    ]);
    env.sh("touch db.local draft.txt");

    let run = env.covey("swarm start").succeeds();

    let first = ["accepted", "failed_checks", "protected", "protected"];
    run.assert_verdicts(&[first, ["no_change"; 4], ["no_change"; 4]].concat());
    assert_eq!(env.landed(&run), ["src/good"]);
    assert_eq!(env.show(&run.head, "src/good"), "The task.\n");
}

#[test]
fn a_list_key_takes_one_string_and_a_flag_replaces_it() {
    let env = TestEnv::with_files(&[("covey.toml", "[swarm]\nvalidate = \"test -e 2.txt\"\n")]);

    env.swarm(&[AGENT; 2]).succeeds().assert_verdicts(&["failed_checks", "accepted"]);
    let run = env.swarm(&[AGENT; 2]).check("test -e 1.txt").succeeds();
    run.assert_verdicts(&["accepted", "failed_checks"]);
}

#[test]
fn a_command_on_the_command_line_overrides_a_runner_in_the_file() {
    let env = TestEnv::with_files(&[("covey.toml", "[swarm]\nrunner = \"lemoncode\"\n")]);

    let run = env.swarm(&[AGENT]).env("PATH", env.search_path_without_agents()).succeeds();

    assert_eq!(env.landed(&run), ["1.txt"]);
}

#[test]
fn files_saved_on_windows_are_read() {
    let env = TestEnv::with_files(&[("covey.toml", "\u{feff}[swarm]\r\nruns = 2\r\n")]);
    env.write_config("\u{feff}[swarm]\r\nreducer = \"best\"\r\n");

    env.swarm_of(AGENT).succeeds().assert_verdicts(&["accepted", "outranked"]);
}

#[test]
fn a_bad_settings_file_is_refused_naming_the_file_and_the_key() {
    let cases = [
        ("[swarm\nruns = 1\n", ""),
        ("[swarm]\nrunz = 1\n", "runz"),
        ("[swram]\nruns = 1\n", "swram"),
        ("[swarm]\nmax_waves = \"many\"\n", "max_waves"),
        ("[swarm]\nvalidate = 7\n", "validate"),
    ];
    for file in ["covey.toml", "config.toml"] {
        let env = TestEnv::new();
        let folder = if file == "covey.toml" { env.repo() } else { env.home() };
        for (toml, key) in cases {
            env.write(folder.join(file), toml);
            env.swarm(&[AGENT]).refused(4, &[file, key]);
        }
        assert_eq!(env.starts().len(), 0);
    }
}

#[test]
fn a_project_file_cannot_define_runners_or_storage() {
    let env = TestEnv::new();
    for (toml, key) in [("[runners.mine]\ncommand = [\"true\"]\n", "runners"), ("[storage]\nurl = \"\"\n", "storage")] {
        env.write("covey.toml", toml);
        env.swarm(&[AGENT]).refused(4, &["covey.toml", key]);
    }
}

#[test]
fn a_bad_variable_is_refused_by_name() {
    let env = TestEnv::new();
    env.swarm_of(AGENT).env("COVEY_SWARM_RUNS", "many").refused(4, &["COVEY_SWARM_RUNS"]);
}

#[test]
fn the_home_flag_beats_the_variable_and_the_home_is_private() {
    let env = TestEnv::new();
    let other = env.scratch("other home");

    let run = env.swarm(&[AGENT]).arg("--home").arg(&other).succeeds();

    assert!(other.join("runs").join(&run.id).is_dir());
    assert_eq!(fs::metadata(&other).unwrap().permissions().mode() & 0o777, 0o700);
    assert!(!env.home().exists());
    let listed: Value = env.covey("swarm list --home").arg(&other).data();
    assert_eq!(listed[0]["id"], run.id);
}

#[test]
fn a_relative_home_is_relative_to_where_covey_started() {
    let env = TestEnv::new();

    let run = env.swarm(&[AGENT]).check("true").env("COVEY_HOME", "../covey-home").succeeds();

    assert_eq!(env.status().id, run.id);
}

#[test]
fn with_no_home_given_state_goes_to_the_users_data_folder() {
    let env = TestEnv::new();

    let run = env.swarm(&[AGENT]).env_remove("COVEY_HOME").succeeds();

    let files = format!("{:#?}", files_under(&env.scratch("user")));
    assert_contains(&files, &format!("covey/runs/{}/", run.id));
}
