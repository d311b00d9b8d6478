//! The user's secrets reach agents and steps, and neither commits nor reports.

use crate::pipelines::support::PipelineEnv;
use crate::support::{TestEnv, assert_contains, assert_lacks};

const PASSWORD: &str = "envfilepass991";

fn with_dotenv() -> TestEnv {
    let env = TestEnv::with_files(&[("compose.yml", "key: dev-key-123\n")]);
    env.write(".env", format!("DB_PASSWORD={PASSWORD}\nPG_PASSWORD=postgres\nAPP_KEY=dev-key-123\nHOST=localhost\n"));
    env
}

#[test]
fn copies_of_a_secret_file_and_edits_to_it_are_left_out_and_named() {
    let env = with_dotenv();
    let agent = "cp .env saved; sed -i.bak s/DB_/MY_/ .env; cp .env .env.local; echo 1 > f";

    let run = env.swarm(&[agent, "echo B=2 >> .env"]).succeeds();

    assert_eq!(env.landed(&run), ["f"]);
    run.assert_verdicts(&["accepted", "no_change"]);
    assert_contains(run.attempt(2).reason(), "are in no patch: .env");
    let shown = env.covey("swarm status --json").exits(0).text();
    assert_contains(&shown, "are in no patch: .env, .env.bak, .env.local");
}

#[test]
fn a_new_file_that_carry_matches_is_named_and_what_the_setup_did_is_not() {
    let env = with_dotenv();

    let swarm = env.swarm(&["echo 1 > .env.new; echo 1 > f"]).words("--carry .env*");
    let run = swarm.setup("echo A=1 >> .env; echo 1 > .env.built").succeeds();

    assert_eq!(env.landed(&run), ["f"]);
    assert_contains(&env.covey("swarm status --json").exits(0).text(), "are in no patch: .env.new\"");
}

#[test]
fn a_patch_that_adds_a_secret_is_refused_but_templates_and_fixtures_land() {
    let env = with_dotenv();
    let agents = [
        "grep DB_ .env >> notes.txt",
        "cp .env .env.example",
        "echo $DEPLOY_TOKEN > deploy.sh",
        "grep -v DB_ .env > .env.sample; echo fixture > test.pem; echo true postgres localhost > a",
    ];

    let run = env.swarm(&agents).env("DEPLOY_TOKEN", "exported-4711").succeeds();

    run.assert_verdicts(&["protected", "protected", "protected", "accepted"]);
    assert_eq!(run.attempt(1).reason(), "adds the value of DB_PASSWORD to notes.txt");
    assert_eq!(run.attempt(3).reason(), "adds the value of DEPLOY_TOKEN to deploy.sh");
    assert_eq!(env.landed(&run), [".env.sample", "a", "test.pem"]);
    assert_contains(&env.covey("swarm status --json").exits(0).text(), "new files are named like secrets: test.pem");
}

#[test]
fn an_ignored_file_that_no_sandbox_gets_is_known_too() {
    let env = TestEnv::with_files(&[(".gitignore", ".env\n"), (".npmrc", "fund=false\n")]);
    env.write(".env", "DATABASE_URL=postgres://app:Zq8%40vLm2x@db/app\nSORT_KEY=created_at\n");
    let copy = format!("test ! -e .env && tee notes < {}", env.repo().join(".env").display());
    let harmless = "mkdir web; cp .npmrc web; echo created_at > query";

    let run = env.swarm(&[&copy, "echo Zq8@vLm2x > f", "echo 1 > f-Zq8@vLm2x.txt", harmless]).succeeds();

    let reasons = [1, 2, 3].map(|number| run.attempt(number).reason().to_owned());
    assert_eq!(reasons, ["notes", "f", "f-***.txt"].map(|file| format!("adds the value of DATABASE_URL to {file}")));
    assert_eq!(env.log_of("wave-01-run-01"), b"DATABASE_URL=postgres://app:***@db/app\nSORT_KEY=created_at\n");
    assert_eq!(env.landed(&run), ["query", "web/.npmrc"]);
}

#[test]
fn one_key_of_a_list_or_the_password_of_a_connection_is_refused_and_masked() {
    let env = TestEnv::with_files(&[(".gitignore", ".env\n")]);
    env.write(".env", "OLD_KEYS=[\"j1Cc65Lf10OqSz9\",\"j2Dd56Mg29PrTa0\"]\nSQL=\"Server=db;Password=Gk2Jj8Hh4Ff;\"\n");
    let scripts =
        ["echo ${API_KEYS#*,} | tee f", "echo j2Dd56 Mg29PrTa0 | tr -d ' ' | tee f", "echo Gk2Jj8Hh4Ff | tee f"];

    let run = env.swarm(&scripts).env("API_KEYS", "k1Aa83Jd92LmQx7,k2Bb74Ke01NpRy8").fails();

    for (number, name) in (1..).zip(["API_KEYS", "OLD_KEYS", "SQL"]) {
        assert_eq!(run.attempt(number).reason(), format!("adds the value of {name} to f"));
        assert_eq!(env.log_of(&format!("wave-01-run-0{number}")), b"***\n");
    }
}

#[test]
fn a_key_that_is_committed_can_be_moved() {
    let body = ["a1B2".repeat(16), "c3D4".repeat(16), "e5F6Zw==".into()].join("\n");
    let key = format!("-----BEGIN {0}-----\n{body}\n-----END {0}-----\n", "PRIVATE KEY");
    let env = TestEnv::with_files(&[("test.pem", &key)]);

    let run = env.swarm(&["mkdir fixtures; mv test.pem fixtures"]).succeeds();

    assert_eq!(env.blob(&run.head, "fixtures/test.pem"), key.as_bytes());
}

#[test]
fn no_line_of_a_private_key_is_in_a_log() {
    let env = TestEnv::new();
    let lines = ["a1B2".repeat(16), "c3D4".repeat(16), "e5F6Zw==".into()];
    let key = format!("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", "PRIVATE KEY", lines.join("\n"));
    env.write("deploy.pem", &key);
    env.write(".env", format!("SIGNING_KEY=\"{}\"\n", key.replace('\n', "\\n")));

    env.swarm(&["cat deploy.pem .env; echo 1 > f"]).succeeds();

    let log = String::from_utf8(env.log_of("wave-01-run-01")).unwrap();
    assert_contains(&log, "SIGNING_KEY=");
    lines.iter().for_each(|line| assert_lacks(&log, line));
}

#[test]
fn no_secret_is_in_a_summary_or_a_log() {
    let env = with_dotenv();
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    env.write("../summary.json", format!(r#"{{"summary": "Connected with {PASSWORD} and {token}"}}"#));
    let agent =
        format!("cat .env; cp {} $COVEY_SWARM_METADATA_PATH; echo 1 > f", env.scratch("summary.json").display());

    let waves = env.waves(&[&[&agent, "echo 1 > g"], &["cp $COVEY_SWARM_HISTORY_PATH history", "true"]]);
    let run = waves.words("--max-waves 2").check("head -1 .env; test ! -e g").succeeds();

    let message = env.sh(&format!("git log --format=%B {}", run.head));
    assert_contains(&message, "Connected with *** and [REDACTED]");
    let log = String::from_utf8(env.log_of("wave-01-run-01")).unwrap();
    assert_contains(&log, "DB_PASSWORD=***\nPG_PASSWORD=postgres\n");
    let status = env.covey("swarm status --json").exits(0).text();
    let history = env.show(&run.head, "history");
    assert_contains(&history, "DB_PASSWORD=***");
    [PASSWORD, &token].into_iter().for_each(|secret| assert_lacks(&format!("{status}{history}"), secret));
}

#[test]
fn an_encoded_secret_is_refused_and_masked() {
    let env = with_dotenv();
    let written = [
        "printf %s $API_TOKEN | base64",
        "printf 1%s2 $API_TOKEN | base64",
        "printf 12%s $API_TOKEN | base64 -w 8",
        "printf %s $API_TOKEN | od -An -tx1 | tr -d ' '",
        "echo t0k%2Fen%2B%224711%26x",
        r#"printf %s 't0k/en+\"4711&x'"#,
        // The repository has this one.
        "grep APP_KEY .env | base64",
    ];
    let agents = written.map(|command| format!("{command} | tee out"));

    let run = env.swarm(&agents.each_ref().map(String::as_str)).env("API_TOKEN", "t0k/en+\"4711&x").succeeds();

    for number in 1..written.len() {
        assert_eq!(run.attempt(number).reason(), "adds the value of API_TOKEN to out");
        let log = String::from_utf8(env.log_of(&format!("wave-01-run-0{number}"))).unwrap();
        assert!(log.contains("***") && log.len() < 12, "{log}");
    }
    assert_eq!(env.landed(&run), ["out"]);
}

#[test]
fn a_secret_is_found_at_the_end_of_a_large_file_and_behind_a_filter() {
    let env = with_dotenv();
    env.sh("git config filter.turn.clean 'tr a-z n-za-m'; git config filter.turn.smudge 'tr a-z n-za-m'
        echo '*.turned filter=turn' > .gitattributes; grep DB_ .env > old.turned
        git add .gitattributes old.turned; git commit -qm filter");
    // The value lies across the border between two pieces.
    let large = format!("yes '' | head -c {} > large; grep DB_ .env >> large", (33 << 20) - 16);

    let run = env.swarm(&[&large, "grep DB_ .env > new.turned", "echo more >> old.turned"]).succeeds();

    assert_eq!(run.attempt(1).reason(), "adds the value of DB_PASSWORD to large");
    assert_eq!(run.attempt(2).reason(), "adds the value of DB_PASSWORD to new.turned");
    assert_eq!(env.landed(&run), ["old.turned"]);
}

#[test]
#[ignore = "needs git-lfs"]
fn a_secret_is_found_in_lfs() {
    let env = with_dotenv();
    env.sh(
        "git lfs install --local; git lfs track '*.bin'; echo 1 > old.bin; git add .gita* *.bin; git commit -qm lfs",
    );

    let run = env.swarm(&["cat .env >> old.bin", "echo 2 > new.bin"]).succeeds();

    assert_eq!(run.attempt(1).reason(), "adds the value of DB_PASSWORD to old.bin");
    assert_eq!(env.landed(&run), ["new.bin"]);
}

#[test]
fn the_users_own_patterns_hold_for_what_agents_say() {
    let env = TestEnv::new();
    env.write_config("[memory]\nsensitive = ['ACME-[0-9]{4}']");
    env.covey("memory sensitive add zed-[0-9]+").exits(0);
    env.write("../summary.json", r#"{"summary": "Used ACME-1234 and zed-77", "claims": ["ACME-1234 works"]}"#);
    let agent = format!("cp {} $COVEY_SWARM_METADATA_PATH; echo 1 > f", env.scratch("summary.json").display());
    let message = |head: &str| env.sh(&format!("git log -1 --format=%B {head}"));

    let run = env.swarm(&[&agent, "echo no access for zed-$((7 * 11)); exit 1"]).succeeds();

    assert_contains(&message(&run.head), "Used [REDACTED] and [REDACTED]");
    let ledger = env.covey("runs events --json").exits(0).text();
    assert_contains(&ledger, "no access for [REDACTED]");
    ["ACME-1234", "zed-77"].into_iter().for_each(|secret| assert_lacks(&ledger, secret));

    std::fs::write(env.home().join("memory.db"), "damaged ".repeat(100)).unwrap();
    assert_lacks(&message(&env.swarm(&[&agent]).succeeds().head), "zed-77");
    assert_contains(&env.covey("swarm status --json").exits(0).text(), "your sensitive patterns cannot be read");
}

#[test]
fn steps_and_gates_show_no_value_of_a_secret_file() {
    let env = PipelineEnv::with_benchmarks("echo 100", "cat .env >&2; exit 1");
    env.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    env.file("steps: {show: {run: cat .env}}");

    env.run("").pipeline_succeeds();
    assert_eq!(env.log("show"), "DB_PASSWORD=***\n");
    env.submit_and_work().in_state("succeeded");
    assert_eq!(env.log("show"), "DB_PASSWORD=***\n");
    assert_contains(&env.compare("").json().run().text(), "DB_PASSWORD=***");
}

#[test]
fn an_edit_to_an_untracked_template_lands() {
    let env = TestEnv::new();
    env.write(".env.example", "A=1\n");

    let run = env.swarm(&["echo B=2 >> .env.example"]).succeeds();

    assert_eq!(env.blob(&run.head, ".env.example"), b"A=1\nB=2\n");
}
