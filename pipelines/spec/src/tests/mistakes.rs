use covey_pipelines::swarm::options::SwarmOptions;
use serde_json::{Value, json};

use super::*;

#[track_caller]
fn assert_only(text: &str, expected: &str) {
    let found = mistakes(text);
    assert!(found.len() == 1 && found[0].contains(expected), "expected {expected}, found {found:#?}");
}

#[test]
fn a_mistake_shows_its_line() {
    let found = attempt("steps:\r\n  build: {run: x}\r\n  bench: {run: x, needs: [biuld]}\r\n", &[]).unwrap_err();
    let expected = [
        "ci.yaml:3:27: step `bench` needs unknown step `biuld`",
        "  3 |   bench: {run: x, needs: [biuld]}",
        "    |                           ^",
        "hint: did you mean `build`?",
    ];
    assert_eq!(found[0].to_string(), expected.join("\n"));
}

#[test]
fn all_are_found_at_once() {
    let found = mistakes("nam: x\nsteps:\n a: {run: x, timeout: soon}\n b: {run: x, needs: c}\n d: {run: x, needs: d}");
    assert_eq!(found.iter().map(|it| &it[..1]).collect::<String>(), "1345");
}

#[test]
fn in_a_file() {
    for (text, expected) in [
        ("", "has no steps"),
        ("steps: {}", "1: the pipeline has no steps"),
        ("- a", "must be a map"),
        ("steps: [a]", "`steps` must be a map"),
        ("steps:\n a: {run: x}\n a: {run: y}", "3: duplicate step `a` | the first is on line 2"),
        ("steps: {a: {run: x}}\n---\nsteps: {}", "2: the file holds several YAML documents"),
        ("steps: {a b: {run: x}}", "`a b` is not a valid name"),
        ("steps:\n \0", "2: the file holds a NUL"),
        ("steps: {a: {run: x}", "not valid YAML"),
        ("steps: &s {a: *s}", "inside its own anchor"),
        ("steps:\n a:\n  run:\n\n\n b: {run: x}", "3: `run` is empty"),
        ("params: {p: ~}\nsteps: {a: {run: x}}", "1: param `p` is required | pass --param p=VALUE"),
        ("env: {V: '${{ steps.a.state }}'}\nsteps: {a: {run: x}}", "`env` cannot read step `a`"),
        ("steps: {a: {run: x, needs: c}, b: {run: x, needs: a}, c: {run: x, needs: b}}", "cycle: a -> c -> b -> a"),
        ("params: {p: ..}\nsteps: {a: {run: x, cwd: 'a/${{ params.p }}'}}", "2: `cwd` cannot be absolute or hold `..`"),
    ] {
        assert_only(text, expected);
    }
}

#[test]
fn in_a_step() {
    let others = "steps:
      w: {run: 'echo \"version=1\" >> \"$COVEY_OUTPUT\"'}
      d: {run: x, outputs: [sha]}
      m: {run: x, matrix: {n: [1]}}
      s: {swarm: {}}
      p: {pipeline: deploy.yaml, params: {to: x}}
      far: {run: x}
      all: {run: x, needs: [w, d, m, s, p]}
      it: ";
    for (step, expected) in [
        ("run: x, retrys: 1", "unknown key `retrys` | did you mean `retries`?"),
        ("", "has nothing to do"),
        ("run: x, swarm: {}", "has both `run` and `swarm`"),
        ("run: x, run: y", "duplicate key `run`"),
        ("run: x, allow_failure: true, allow-failure: true", "duplicate key `allow_failure`"),
        ("run: \"a\\0\"", "NUL"),
        ("run: 'echo ${{ params.tag }}'", "add `env: {TAG: \"${{ params.tag }}\"}` and use \"$TAG\""),
        ("run: x, retries: 1001", "from 0 to 1000"),
        ("run: x, backoff: 1s", "no effect without `retries`"),
        ("run: x, timeout: 10", "`10` is not a duration"),
        ("run: x, lock: a b", "is not a name"),
        ("run: x, env: {1A: x}", "not a valid variable name"),
        ("run: x, inputs: [ok, '[a']", "`[a` is not a valid path pattern"),
        ("run: x, artifacts: /tmp", "cannot be absolute"),
        ("run: x, cwd: ../a", "cannot be absolute or hold `..`"),
        ("run: x, matrix: {n: [1, 1]}", "duplicate value `1`"),
        ("run: x, matrix: {n: []}", "has no values"),
        ("run: x, matrix: {shard: 1}, cwd: '${{ matrix.shart }}'", "did you mean `shard`?"),
        ("run: x, env: {V: '${{ always() }}'}", "only in `if`"),
        ("run: x, env: {V: '${{ 1'}", "expected `}}`"),
        ("run: x, if: '${{ 1 }} == 1'", "one expression"),
        ("run: x, if: params.p", "unknown param `p`"),
        ("run: x, if: steps.far.state", "reads step `far` but does not need it | add `far` to its `needs`"),
        ("run: x, if: steps.it.state", "reads itself"),
        ("run: x, if: steps.m.state", "has a matrix"),
        ("run: x, if: steps.w.state == 'faild'", "did you mean `failed`?"),
        ("run: x, if: steps.w.outputs.verison", "did you mean `version`?"),
        ("run: x, if: steps.d.outputs.tag", "no output `tag` | choose from: sha"),
        ("run: x, if: steps.s.outputs.comit", "did you mean `commit`?"),
        ("run: x, if: steps.p.outputs.uri", "did you mean `url`?"),
        ("bench: {run: x}, cwd: a", "`cwd` has no effect on a `bench` step"),
        ("bench: {}", "has no `run`"),
        ("bench: {run: x, threshold: 5}", "is not a percentage"),
        ("swarm: {reducer: worst}", "one of merge, best"),
        ("swarm: {protect: '[a'}", "not a valid path pattern"),
        ("swarm: {setup: '${{ 1 }}'}", "cannot be used in `setup`"),
        ("pipeline: 1, timeout: 1s", "no effect on a `pipeline` step"),
        ("pipeline: gone.yaml", "cannot read `gone.yaml`: no such file"),
        ("pipeline: ci.yaml", "cycle: ci.yaml -> ci.yaml"),
        ("pipeline: deploy.yaml", "param `to` of deploy.yaml is required"),
        ("pipeline: deploy.yaml, params: {to: x, mood: y}", "did you mean `mode`?"),
    ] {
        assert_only(&format!("{others}{{needs: all, {step}}}"), expected);
    }
    assert!(mistakes("steps:\n a:\n  run: x\n  if: !failure()")[0].contains("as a tag"));
}

#[test]
fn limits_are_named() {
    let values = |count: usize| json!(Vec::from_iter(0..count));
    let wide = |name: &str, more: &str| format!(" {name}: {{run: x, matrix: {{n: {}}}, {more}}}\n", values(1000));
    let bomb = |seed: &str| {
        let level = |n: usize| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
        format!("x-0: &a0 {seed}\n{}", (1..10).map(level).collect::<String>())
    };
    let condition = |text: String| format!("steps: {{a: {{run: x, if: '{text}'}}}}");
    let long = "x".repeat(100_000);
    for (text, expected) in [
        ("#".repeat(crate::LARGEST_FILE as usize + 1), "limit of 8 MiB"),
        (format!("x-a: {}{}", "[".repeat(64), "]".repeat(64)), "limit of 64 levels"),
        ("[".repeat(100_000), "limit of 64 levels"),
        (bomb("x"), "limit of 1000000 YAML nodes"),
        (bomb(&long), "limit of 64 MiB"),
        (format!("steps: {{a: {{run: x, matrix: {{a: {0}, b: {0}}}}}}}", values(32)), "limit of 1000 combinations"),
        (format!("steps:\n{}", (0..101).map(|n| wide(&format!("s{n}"), "")).collect::<String>()), "100000 steps"),
        (format!("steps:\n{}{}{}", wide("a", ""), wide("b", "needs: a"), wide("c", "needs: a")), "1000000 needs"),
        (format!("env: {{V: {long}}}\nsteps:\n{}", ["a", "b", "c"].map(|it| wide(it, "")).concat()), "256 MiB"),
        ("steps: {a: {pipeline: 8}}".into(), "limit of 8 levels"),
        ("steps: {a: {pipeline: 2}, b: {pipeline: 8}}".into(), "limit of 8 levels"),
        (condition("(".repeat(10_000)), "depth limit of 32"),
        (condition("1 || ".repeat(10_000) + "1"), "depth limit of 32"),
        (format!("steps: {{a: {{run: {long}{long}}}}}"), "limit of 128 KiB"),
    ] {
        assert_only(&text, expected);
    }
    assert_eq!(graph("steps: {a: {pipeline: 7}}").nodes.len(), 15);
}

/// A key that the compiler reads refuses a value that fits no key.
#[test]
fn the_schema_and_the_compiler_agree_on_every_key() {
    let schema = crate::schema();
    let step = &schema["properties"]["steps"]["additionalProperties"];
    let (bench, swarm) = (&step["properties"]["bench"], &step["properties"]["swarm"]);
    let metric = &bench["properties"]["metrics"]["anyOf"][1]["anyOf"][1];
    let keys = |object: &Value| Vec::from_iter(object["properties"].as_object().unwrap().keys().cloned());
    for (object, frame) in [
        (&schema, "{@}"),
        (step, "steps: {a: {@}}"),
        (bench, "steps: {a: {bench: {@}}}"),
        (metric, "steps: {a: {bench: {metrics: [{@}]}}}"),
        (swarm, "steps: {a: {swarm: {@}}}"),
    ] {
        for key in keys(object) {
            let found = mistakes(&frame.replace('@', &format!("{key}: [[[]]]")));
            assert!(found.iter().any(|it| it.contains(&format!("`{key}` must be"))), "{key}: {found:?}");
        }
        assert!(mistakes(&frame.replace('@', "other: 1")).iter().any(|it| it.contains("unknown key `other`")));
    }
    for key in json!(SwarmOptions::default()).as_object().unwrap().keys() {
        assert!(keys(swarm).contains(key), "{key}");
    }
    assert_eq!(swarm["properties"]["max-waves"]["type"], "integer");
}
