//! `covey config`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Cmd, TestEnv, assert_contains, assert_lacks};

fn get(env: &TestEnv, key: &str) -> Value {
    env.covey("config get").arg(key).data::<Value>()["value"].take()
}

fn set(env: &TestEnv, key: &str, value: &str) -> Cmd {
    env.covey("config set").arg(key).arg(value)
}

fn saved(env: &TestEnv) -> String {
    env.read(env.home().join("config.toml"))
}

#[test]
fn each_value_is_shown_with_the_layer_that_it_comes_from() {
    let env = TestEnv::with_files(&[("covey.toml", "[swarm]\nruns = 5\ntimeout = \"9m\"\n")]);
    env.write_config("[swarm]\nruns = 4\n[pool]\nmax_idle = 2\n[prices.\"gpt-5.1\"]\ninput = 1.5\noutput = 6\n");

    let all: Vec<Value> = env.covey("config show").env("COVEY_SWARM_TIMEOUT", "1m").data();

    for (key, value, source, origin) in [
        ("swarm.runs", json!(5), "project", "covey.toml"),
        ("swarm.timeout", json!("1m"), "variable", "COVEY_SWARM_TIMEOUT"),
        ("pool.max_idle", json!(2), "user", "config.toml"),
        ("prices.\"gpt-5.1\".input", json!(1.5), "user", "config.toml"),
        ("swarm.parallel", json!(5), "default", ""),
        ("swarm.continuous", json!(false), "default", ""),
        ("swarm.judge", json!(null), "default", ""),
        ("gc.keep_runs", json!("90d"), "default", ""),
    ] {
        let shown = all.iter().find(|it| it["key"] == key).unwrap_or_else(|| panic!("{key} is not shown"));
        assert_eq!((&shown["value"], &shown["source"]), (&value, &json!(source)), "{key}");
        assert!(shown["origin"].as_str().unwrap_or_default().ends_with(origin), "{shown}");
    }
    assert_eq!(env.covey("config get gc.interval").exits(0).text(), "1d\n");
    assert_eq!(get(&env, "pool"), json!({"max_idle": 2, "idle_age": "7d"}));
}

#[test]
fn every_default_can_be_set_as_it_is_shown_and_every_key_is_in_the_manual() {
    let env = TestEnv::without_repository();
    let defaults: Vec<Value> = env.covey("config show").data();
    assert!(!env.home().exists());
    let manual =
        include_str!("../../../docs/configuration.md").to_owned() + include_str!("../../../docs/compaction.md");

    for setting in &defaults {
        let (key, value) = (setting["key"].as_str().unwrap(), &setting["value"]);
        let is_listed = [key, key.trim_start_matches("memory.")].iter().any(|it| manual.contains(&format!("`{it}`")));
        assert!(key.starts_with("swarm.") || is_listed, "docs/configuration.md does not list `{key}`");
        if !value.is_null() {
            set(&env, key, &value.as_str().map_or(value.to_string(), Into::into)).exits(0);
            assert_eq!(&get(&env, key), value, "{key}");
        }
    }
}

#[test]
fn a_change_keeps_comments_and_line_endings_and_leaves_a_private_backup() {
    let env = TestEnv::without_repository();
    let before = "\u{feff}# mine\r\n[daemon]\r\n# a laptop\r\nslots = 2 # not more\r\n";
    env.write_config(before);

    set(&env, "daemon.slots", "3").exits(0);

    assert_eq!(saved(&env), before.replace("= 2", "= 3"));
    let backup = env.home().join("config.toml.bak");
    assert_eq!((env.read(&backup), backup.metadata().unwrap().permissions().mode() & 0o777), (before.into(), 0o600));
    env.covey("config unset daemon.slots").exits(0);
    assert_eq!(saved(&env), "\u{feff}# mine\r\n[daemon]\r\n# a laptop\r\n");
    assert_eq!(env.covey("config unset daemon.slots").data::<Value>()["changed"], false);

    env.write_config("# only this\n");
    set(&env, "daemon.slots", "3").exits(0);
    assert_eq!(saved(&env), "# only this\n\n[daemon]\nslots = 3\n");
}

#[test]
fn a_value_is_read_as_its_key_needs_it() {
    let env = TestEnv::without_repository();
    for (key, typed, value) in [
        ("swarm.validate", "make test", json!("make test")),
        ("swarm.validate", "true", json!("true")),
        ("swarm.validate", r#"["a", "b"]"#, json!(["a", "b"])),
        ("swarm.base", "1234567", json!("1234567")),
        ("swarm.base", "2027-01-02", json!("2027-01-02")),
        ("swarm.setup", "echo \"a\"\n[x]", json!("echo \"a\"\n[x]")),
        ("daemon.autostart", "False", json!(false)),
        ("prices.\"m-1.5\"", "{ input = 1, output = 2.5 }", json!({"input": 1, "output": 2.5})),
        ("prices.\"m-1.5\".cache_read", "0.1", json!(0.1)),
    ] {
        set(&env, key, typed).exits(0);
        assert_eq!(get(&env, key), value, "{key}");
    }
}

#[test]
fn a_refused_change_exits_4_with_the_way_on_and_writes_nothing() {
    let env = TestEnv::new();
    for (key, value, named) in [
        ("swarm.runz", "1", "did you mean `swarm.runs`"),
        ("swram.runs", "1", "did you mean `swarm.runs`"),
        ("swarm.max-waves", "1", "did you mean `swarm.max_waves`"),
        ("autostart", "false", "did you mean `daemon.autostart`"),
        ("endpoints.x.timeuot", "1m", "did you mean `endpoints.x.timeout`"),
        ("swarm.runs.more", "1", "no keys of its own"),
        ("swarm", "1", "is a section"),
        ("swarm.runs=1", "1", "not a key"),
        ("swarm.runs", "many", "expected a whole number"),
        ("swarm.runs", "0", "from 1 to 1000"),
        ("swarm.runs", "-1", "-1"),
        ("slots", "4", ".slots`"),
        ("swarm.validate", "[make, make test]", "not a whole TOML list"),
        ("swarm.validate", r#"["make""#, "not a whole TOML list"),
        ("update.git", "http://127.0.0.1/covey.git", "https"),
        ("update.public_key", "-----BEGIN PUBLIC KEY-----", "update.public_key"),
        ("gc.interval", "soon", "a duration"),
        ("swarm.timeout", "45", "give it a unit"),
        ("storage.lease", "4.5", "give it a unit"),
        ("endpoints.x.timeout", "0", "a duration above zero"),
        ("swarm.mode", "3", "one of edit"),
        ("logs.max_size", "1.5", "expected a size"),
        ("logs.max_size", "10", "1KB or more"),
        ("memory.sensitive", "(", "not a regular expression"),
        ("prices.m.input", "1", "set the whole table"),
    ] {
        set(&env, key, value).refused(4, &[named]);
    }
    env.covey("config get swarm.runz").refused(4, &["did you mean `swarm.runs`"]);
    env.covey("config unset swarm.runz").refused(4, &["did you mean `swarm.runs`"]);
    set(&env, "daemon.slots", "1").arg("--project").refused(4, &["covey.toml", "not a project setting"]);
    assert!(!env.home().exists() && !env.repo().join("covey.toml").exists());

    for (broken, cause) in [
        ("[daemon\n", "unclosed table"),
        ("[daemon]\nslotz = 1\n", "slotz"),
        ("[daemon]\nslots = \"1\"\n", "a whole number"),
        ("[daemon]\rslots = 1\r", "line endings"),
        ("[daemon]\nslots\u{a0}= 1\n", "no-break spaces"),
    ] {
        env.write_config(broken);
        set(&env, "swarm.runs", "2").refused(4, &["config.toml:", cause]);
        assert_eq!(saved(&env), broken);
    }
}

#[test]
fn a_file_with_several_mistakes_is_mended_one_at_a_time_as_its_hints_say() {
    let env = TestEnv::with_files(&[("covey.toml", "[swarm]\nruns = 2\n[daemon]\nslots = 1\n")]);
    env.write_config("[daemon]\nautostrat = false\n[pool]\nmax_idle = \"few\"\n");

    env.covey("config show").refused(4, &["`daemon.autostart`?", "`covey config unset daemon.autostrat`"]);
    env.covey("config unset daemon.autostrat").exits(0);
    set(&env, "pool.max_idle", "2").exits(0);
    env.covey("config show").refused(4, &["covey.toml", "`covey config unset daemon --project`"]);
    env.covey("config unset daemon --project").exits(0);

    assert_eq!((get(&env, "pool.max_idle"), env.read("covey.toml")), (json!(2), "[swarm]\nruns = 2\n".into()));
    assert_eq!(env.sh("git status --porcelain"), "M covey.toml");
}

#[test]
fn unsetting_the_last_key_that_a_project_may_not_hold_mends_its_file() {
    let env = TestEnv::with_files(&[("covey.toml", "[daemon]\nslots = 9\n")]);
    env.covey("config unset daemon.slots --project").exits(0);
    env.covey("config get swarm.runs").exits(0);
}

#[test]
fn a_change_that_a_higher_layer_hides_says_so() {
    let env = TestEnv::new();
    set(&env, "swarm.runs", "2").arg("--project").exits(0);

    assert_contains(&set(&env, "swarm.runs", "7").exits(0).text(), "still 2, since");
}

#[test]
fn changes_made_at_once_are_all_kept() {
    let env = TestEnv::without_repository();
    let setting = |number| set(&env, &format!("prices.m{number}"), "{ input = 1, output = 1 }").spawn();

    (0..8).map(setting).collect::<Vec<_>>().into_iter().for_each(|change| _ = change.exits(0));

    assert_eq!(get(&env, "prices").as_object().unwrap().len(), 8);
}

#[test]
fn secrets_are_saved_and_never_shown() {
    let env = TestEnv::without_repository();
    let runner = r#"{ command = ["a", "--api-key", "hunter2"], env = { MY_TOKEN = "hunter2", DB_PASS = "hunter2", MODE = "fast" } }"#;
    let mut shown = String::new();
    for (key, value) in [
        ("runners.mine", runner),
        ("swarm.setup", "psql postgres://me:hunter2/#@x@db/app"),
        ("swarm.fitness_cmd", "psql 'host=db password = hunter2'"),
        ("memory.sensitive", "hunter2"),
        ("update.git", "https://hunter2@127.0.0.1/covey.git"),
    ] {
        shown += &set(&env, key, value).json().exits(0).text();
        shown += &env.covey("config get").arg(key).exits(0).text();
    }
    shown += &set(&env, "swarm.runs", "https://me:hunter2@db").exits(4).stderr;
    shown += &(env.covey("config show").exits(0).text() + &env.covey("config show --json").exits(0).text());

    assert_lacks(&shown, "hunter2");
    assert_contains(&shown, "postgres://me:***@db/app");
    assert_eq!((get(&env, "runners.mine.env.MODE"), saved(&env).matches("hunter2").count()), (json!("fast"), 7));
}

#[test]
fn unset_leaves_the_comments_above_a_key_or_a_table_in_their_place() {
    let env = TestEnv::without_repository();
    let kept = ["[swarm]\n# checks\n", "runs = 2\n\n# prices\n", "\n[daemon]\nslots = 1\n"];
    let gone = ["validate = [\n  'a',\n]\n", "[prices.mine]\ninput = 1\noutput = 2\n"];
    env.write_config(&[kept[0], gone[0], kept[1], gone[1], kept[2]].concat());

    env.covey("config unset swarm.validate").exits(0);
    env.covey("config unset prices.mine").exits(0);

    assert_eq!(saved(&env), kept.concat());
}

#[test]
fn a_misspelled_runner_is_refused_and_one_that_is_yet_to_be_defined_is_not() {
    let env = TestEnv::without_repository();
    for (key, value) in
        [("swarm.runner", "cluade"), ("swarm.runner", r#"["codex", "claud:opus"]"#), ("memory.summariser", "claud")]
    {
        set(&env, key, value).refused(4, &["did you mean `claude`"]);
    }
    set(&env, "swarm.runner", "Claude:opus").exits(0);
    set(&env, "swarm.runner", "my-own").exits(0);
    set(&env, "runners.claude2.command", r#"["true"]"#).exits(0);
    set(&env, "swarm.runner", "claude2").exits(0);
}

#[test]
fn a_misspelled_variable_is_refused_and_those_of_children_and_scripts_are_not() {
    let env = TestEnv::without_repository();
    for (name, meant) in [("COVEY_SWARM_MAXCOST", "COVEY_SWARM_MAX_COST"), ("COVEY_DEAMON_SLOTS", "COVEY_DAEMON_SLOTS")]
    {
        env.covey("config show").env(name, "5").refused(4, &[name, meant]);
    }
    let others = ["COVEY_SWARM_TASK", "COVEY_SWARM_WAVE", "COVEY_SWARM_RUN_ID", "COVEY_JOB_ID", "COVEY_HTTP_PORT"];
    others.iter().fold(env.covey("config show"), |show, name| show.env(name, "5")).exits(0);
}

#[test]
fn a_check_of_several_lines_that_was_saved_with_crlf_still_rejects() {
    let env = TestEnv::with_files(&[("covey.toml", "[swarm]\r\nvalidate = '''\r\ntrue\r\ntest ! -e bad\r\n'''\r\n")]);

    let swarm = env.covey("swarm start --runs 1 -- touch bad").exits(1);

    assert_contains(&swarm.stderr, "failed_checks");
    assert_contains(&swarm.stderr, "check  true ↵ test ! -e bad");
}
