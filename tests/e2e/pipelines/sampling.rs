//! How samples are taken, and who waits for them.

use std::collections::BTreeSet;

use super::support::{ERRATIC, PipelineEnv};

#[test]
fn both_sides_are_built_first_in_sandboxes_and_run_in_the_callers_subfolder() {
    let env = PipelineEnv::with_files(&[("sub/bench.sh", "record events sample; cat built"), ("sub/source", "100")]);
    env.write("sub/source", "150");
    let before = env.checkout();

    let command = env.compare("--baseline HEAD --build").arg("record events build; cp source built");
    command.dir(env.repo().join("sub")).gate_says("regression");

    let events = env.recorded("events");
    assert_eq!(events[..2], ["build"; 2]);
    assert!(events[2..].iter().all(|event| event == "sample"), "{events:?}");
    assert_eq!(env.checkout(), before);
}

#[test]
fn after_a_warm_up_each_pair_shares_a_fresh_seed_in_a_random_order() {
    let note = |side| format!(r#"record seeds "$COVEY_SAMPLE_SEED"; record sides "{side}$COVEY_BENCH_SIDE""#);
    let env = PipelineEnv::with_benchmarks(&format!("{}; echo 100", note("a")), &format!("{}; {ERRATIC}", note("b")));

    env.compare("--max-samples 30").gate_says("inconclusive");

    let seeds = env.recorded("seeds");
    assert_eq!(seeds.len(), 2 * 31);
    assert!(seeds.chunks(2).all(|pair| pair[0] == pair[1]), "{seeds:?}");
    assert_eq!(seeds.iter().collect::<BTreeSet<_>>().len(), 31);
    let orders: BTreeSet<_> = env.recorded("sides").chunks(2).map(<[String]>::concat).collect();
    assert_eq!(Vec::from_iter(orders), ["ab", "ba"]);
}

#[test]
fn drift_of_the_machine_cancels_out() {
    let slowing = r#"record samples; echo $((1000 + 10 * $(wc -l < "$SYNC/samples")))"#;

    PipelineEnv::with_benchmarks(slowing, slowing).compare("").gate_says("pass");
}

#[test]
fn jobs_go_on_during_a_measurement_and_another_measurement_waits() {
    let script = r#"record samples "$WHO"; await go; echo 100"#;
    let env = PipelineEnv::with_benchmarks(script, script);
    let first = env.compare("").env("WHO", "first").spawn();
    env.wait_for("samples", 1);
    let second = env.compare("").env("WHO", "second").spawn();

    env.covey("job add -- record go").exits(0);
    env.covey("worker run --until-idle").exits(0);

    first.exits(0);
    second.exits(0);
    assert!(env.recorded("samples").is_sorted(), "{:?}", env.recorded("samples"));
}

#[test]
fn no_step_of_its_own_pipeline_runs_while_a_gate_samples() {
    let script = r#"test ! -e "$SYNC/busy" && echo 100"#;
    let env = PipelineEnv::with_benchmarks(script, script);
    env.steps(
        r#"
        speed: {bench: {build: await started, run: sh bench.sh, baseline: HEAD~1, metric: stdout}}
        load:
          matrix: {n: [1, 2, 3, 4, 5]}
          lock: load
          run: mkdir "$SYNC/busy"; record started; sleep 0.1; rmdir "$SYNC/busy""#,
    );

    env.run("--slots 4").pipeline_succeeds();
}

#[test]
fn a_comparison_inside_a_job_or_a_step_does_not_wait_for_it() {
    let env = PipelineEnv::with_benchmarks("echo 100", "echo 100");
    let compare = "covey bench compare --metric stdout -- sh bench.sh && record compared";

    env.covey("job add --lock db --shell").arg(compare).exits(0);
    env.covey("worker run --until-idle --slots 1").exits(0);
    env.steps(&format!("\n  a: {{run: {compare}}}")).run("--slots 1").pipeline_succeeds();

    assert_eq!(env.recorded("compared").len(), 2);
}
