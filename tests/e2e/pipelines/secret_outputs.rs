//! A secret in an output reaches later steps as it was written, and is stored nowhere.

use std::path::PathBuf;

use super::support::PipelineEnv;
use crate::support::{assert_contains, assert_lacks};

const OLD: &str = "zq81kfjw72Hd0x";
const NEW: &str = "zq99rotated7Lm";

/// `writer` runs a script that sets the output `v`, `between` another, and `reader` writes that output to `got`.
fn relay(writer: &str, between: &str) -> PipelineEnv {
    let env = PipelineEnv::with_files(&[("writer.sh", writer), ("between.sh", between)]);
    env.steps(
        r#"
        writer: {run: . ./writer.sh}
        between: {needs: [writer], run: . ./between.sh}
        reader:
          needs: [writer, between]
          env: {V: "${{ steps.writer.outputs.v }}"}
          run: 'printf %s "$V" | tee got; echo "$V" > "$SYNC/got"'"#,
    );
    env
}

#[track_caller]
fn assert_hidden(env: &PipelineEnv, secret: &str) {
    assert_lacks(&env.covey("pipeline status --json").run().text(), secret);
    let mut holders = env.files_holding(secret);
    // A sandbox has the project's files.
    holders.retain(|path| !path.iter().any(|part| part == "tree"));
    assert_eq!(holders, Vec::<PathBuf>::new());
}

#[test]
fn a_value_of_a_file_is_hidden_whether_the_pipeline_is_run_or_submitted() {
    let env = relay(r#". ./.env; output v "db/$API_TOKEN""#, "");
    env.write(".env", format!("API_TOKEN={OLD}\nAPI_TOKEN={NEW}\n"));

    assert_eq!(env.submit_and_work().in_state("succeeded").step("writer").outputs["v"], "db/***");
    assert_eq!(env.recorded("got"), [format!("db/{NEW}")]);
    assert_eq!(env.run("").pipeline_succeeds().step("writer").outputs["v"], "db/***");
    assert_eq!(env.read("got"), format!("db/{NEW}"));
    assert_hidden(&env, NEW);
}

#[test]
fn an_encoded_secret_is_hidden_and_arrives_encoded() {
    let (password, in_a_url, in_base64) = ("zq92p@ss/word", "zq92p%40ss%2Fword", "bWU6enE5MnBAc3Mvd29yZA==");
    let address = format!("postgres://me:{in_a_url}@db/app");
    for (is_in_a_file, name, value) in
        [(true, "DB_PASSWORD", password), (false, "DB_PASSWORD", password), (false, "DATABASE_URL", &address)]
    {
        let written = format!("mysql://you:{in_a_url}@db Basic {in_base64}");
        let env = relay(&format!("output v '{written}'"), "");
        let run = if is_in_a_file {
            env.write(".env", format!("{name}='{value}'\n"));
            env.run("")
        } else {
            env.run("").env(name, value)
        };

        run.pipeline_succeeds();

        assert_eq!(env.read("got"), written);
        assert_hidden(&env, in_a_url);
        assert_hidden(&env, &in_base64[6..18]);
    }
}

#[test]
fn a_resume_with_another_value_of_a_variable_encodes_that_one_or_refuses() {
    let env = relay(r#"output v "$(printf %s "$API_TOKEN" | base64)""#, "test ! -e stop");
    env.write("stop", "");
    env.run("").env("API_TOKEN", "first-token-1").exits(1);
    env.sh("rm stop");

    let longer = env.covey("pipeline resume").env("API_TOKEN", "second-token-1").exits(1);
    assert_contains(&longer.text(), "needs the secret API_TOKEN as an earlier step read it");

    env.covey("pipeline resume").env("API_TOKEN", "other-token-1").exits(0);
    assert_eq!(env.read("got"), env.sh("printf other-token-1 | base64").trim());
}

#[test]
fn a_step_that_replaces_a_key_passes_on_the_old_one() {
    let replace = format!("echo API_TOKEN={NEW} > .env");
    for (first, second) in [(replace.as_str(), ""), ("", &replace), ("", "rm .env")] {
        let env = relay(&format!(r#". ./.env; output v "$API_TOKEN"; {first}"#), second);
        env.write(".env", format!("API_TOKEN={OLD}\n"));

        env.run("").pipeline_succeeds();

        assert_eq!(env.read("got"), OLD);
        assert_hidden(&env, OLD);
    }
}

#[test]
fn a_resume_gives_the_same_value_of_a_file_or_none() {
    let env = relay(r#". ./.env; output v "$API_TOKEN""#, "test ! -e stop");
    env.write(".env", format!("ADMIN_TOKEN={OLD}\nAPI_TOKEN={OLD}\n"));
    env.write("stop", "");
    env.run("").exits(1);
    env.sh("rm stop");

    env.write(".env", format!("ADMIN_TOKEN={NEW}\nAPI_TOKEN={NEW}\n"));
    assert_contains(&env.covey("pipeline resume").exits(1).text(), "put it back there or in .env.old");

    env.write(".env", format!("ADMIN_TOKEN={NEW}\nAPI_TOKEN={OLD}\n"));
    env.covey("pipeline resume").exits(0);
    assert_eq!(env.read("got"), OLD);
    assert_hidden(&env, OLD);
}

#[test]
fn a_file_that_goes_while_covey_is_down_leaks_nothing() {
    let env = relay(r#". ./.env; record begun; await go; output v "$API_TOKEN""#, "");
    env.write(".env", format!("API_TOKEN={OLD}\n"));
    let first = env.run("").spawn();
    env.wait_for("begun", 1);
    first.crash();
    env.sh("rm .env");
    env.release("go");

    env.covey("pipeline resume").exits(0);

    assert_eq!(env.read("got"), OLD);
    assert_hidden(&env, OLD);
}

#[test]
fn a_file_that_a_step_makes_is_known_from_its_end() {
    let writer = format!(r#"echo API_TOKEN={OLD} > .env; echo B_TOKEN={NEW} >> .env; output v {OLD}"#);
    let env = relay(&writer, "cat .env");

    env.run("").pipeline_succeeds();

    assert_eq!(env.read("got"), OLD);
    [OLD, NEW].into_iter().for_each(|secret| assert_hidden(&env, secret));
}

#[test]
fn a_steps_own_variable_that_is_named_like_a_secret_is_passed_on() {
    let env = PipelineEnv::new();
    env.steps(
        r#"
        writer: {env: {CACHE_KEY: build-2027-abc}, run: 'output v "$CACHE_KEY"'}
        reader: {needs: [writer], env: {V: "${{ steps.writer.outputs.v }}"}, run: 'printf %s "$V" > got'}"#,
    );

    env.run("").pipeline_succeeds();

    assert_eq!(env.read("got"), "build-2027-abc");
}

#[test]
fn an_output_that_happens_to_be_a_secret_is_compared_as_it_was_written() {
    let env = PipelineEnv::with_files(&[("notes", "")]);
    env.write(".env", format!("DB_PASSWORD=appdb_dev1\nAPI_TOKEN={OLD}\n"));
    env.file(
        r#"
        params: {given: null}
        steps:
          w: {run: '. ./.env; output db postgres; output name appdb_dev1; output token "$API_TOKEN"'}
          exported: {needs: [w], if: "steps.w.outputs.db == 'postgres'", run: record equal exported}
          filed: {needs: [w], if: "steps.w.outputs.name == 'appdb_dev1'", run: record equal filed}
          given: {needs: [w], if: "steps.w.outputs.token == params.given", run: record equal given}
          other: {needs: [w], if: "steps.w.outputs.db != 'postgres'", run: record equal other}"#,
    );
    let flags = format!("--param given={OLD}");

    env.run(&flags).env("POSTGRES_PASSWORD", "postgres").exits(0);
    env.submit(&flags).env("POSTGRES_PASSWORD", "postgres").exits(0);
    env.work().in_state("succeeded");

    assert_eq!(env.sorted("equal"), ["exported", "exported", "filed", "filed", "given", "given"]);
    assert_hidden(&env, OLD);
}

#[test]
fn a_secret_that_a_step_makes_is_not_shown_if_the_file_names_it() {
    let env = PipelineEnv::new();
    env.file(
        r#"
        secrets: [SESSION]
        steps:
          login: {run: 'output SESSION "s$$"; output user me'}
          use:
            needs: [login]
            env: {SESSION: "${{ steps.login.outputs.SESSION }}"}
            run: output header "Bearer $SESSION""#,
    );

    let run = env.run("").pipeline_succeeds();

    assert_eq!([&run.step("login").outputs["SESSION"], &run.step("login").outputs["user"]], ["***", "me"]);
    assert_eq!(run.step("use").outputs["header"], "Bearer ***");
}
