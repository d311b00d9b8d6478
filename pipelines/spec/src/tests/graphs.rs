use covey_pipelines::pipeline::expression::Expression;
use covey_pipelines::pipeline::graph::Action;
use serde_json::{Value, json};

use super::*;
use crate::{check, graph_mermaid, graph_text};

fn nodes(text: &str) -> Value {
    json!(graph(text).nodes)
}

#[test]
fn scalars_stay_as_typed() {
    for typed in ["3.10", "no", "007", "1e3", "true", "null", "~", "0x1F", ""] {
        let nodes = nodes(&format!("steps:\n  a:\n    env:\n      V: {typed}\n    run: true\n"));
        assert_eq!(nodes, json!([{"name": "a", "action": {"run": "true"}, "env": {"V": {"text": typed}}}]));
    }
}

#[test]
fn files_as_people_save_them_give_one_graph() {
    let clean = "steps:\n  a:\n    retries: 1\n    run: |\n      one\n      two\n";
    assert_eq!(graph(clean).nodes[0].action, Action::Run("one\ntwo\n".into()));
    for text in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("# note\n---\n{clean}\n\n# end\n"),
        clean.trim_end().to_owned(),
        "x-a: &a {retries: 1, run: no}\n.b: &b \"one\\ntwo\\n\"\nsteps: {a: {run: *b, <<: [*a]}}".to_owned(),
    ] {
        assert_eq!(graph(&text), graph(clean), "{text}");
    }
}

#[test]
fn conditions() {
    let (state, text) = (json!({"state": 0}), |text: &str| json!({"text": text}));
    let guarded = |inner: Value| json!({"and": ["success", inner]});
    for (written, expected) in [
        ("success()", Value::Null),
        ("${{ always() }}", json!("always")),
        ("false", guarded(text("false"))),
        ("steps.a.state != 'failed'", guarded(json!({"not": {"equal": [state, text("failed")]}}))),
        ("failure() || 1.5 && 'it''s }}'", json!({"or": ["failure", {"and": [text("1.5"), text("it's }}")]}]})),
        ("${{ !(steps.a.outputs.k) }}", guarded(json!({"not": {"output": [0, "k"]}}))),
    ] {
        let nodes = nodes(&format!("steps:\n a: {{run: x}}\n b:\n  run: x\n  needs: a\n  if: {written}"));
        assert_eq!(nodes[1]["condition"], expected, "{written}");
    }
}

#[test]
fn params_are_never_parsed() {
    let text = "params: {p: }\nsteps: {a: {run: x, env: {V: 'a ${{ params.p }}!'}}}";
    let graph = attempt(text, &[("p", "${{ params.p }} $(x)")]).unwrap();
    assert_eq!(graph.nodes[0].env["V"], Expression::Text("a ${{ params.p }} $(x)!".into()));
    assert_eq!(check(source(text), &Default::default(), &mut load).unwrap().params["p"], "<p>");
    assert_eq!(attempt(text, &[("q", "1")]).unwrap_err().len(), 2);
}

#[test]
fn matrices_and_order() {
    let graph = graph("steps: {z: {run: x, needs: t}, t: {run: x, matrix: {s: [1, 2], o: [b, a]}}, u: {swarm: {}}}");
    let names = ["t[s=1,o=b]", "t[s=1,o=a]", "t[s=2,o=b]", "t[s=2,o=a]"];
    let expected = format!("{} (run)\nz (run) needs {}\nu (swarm)\n", names.join(" (run)\n"), names.join(", "));
    assert_eq!((graph.name.as_str(), graph_text(&graph)), ("ci", expected));
}

#[test]
fn another_file_is_inlined() {
    let graph = graph(
        "steps:
          a: {run: x}
          d: {pipeline: deploy.yaml, needs: a, cwd: top, env: {E: e}, params: {to: '${{ steps.a.outputs.k }}'}}
          z: {run: x, needs: d, commit: '${{ steps.d.outputs.url }}'}",
    );
    let expected = json!([
        {"name": "d/", "action": "enter", "needs": [0]},
        {"name": "d/push", "action": {"run": "./push.sh"}, "needs": [1], "within": 1, "cwd": {"text": "top/sub"},
         "env": {"E": {"text": "e"}, "TO": {"output": [0, "k"]}}},
        {"name": "d", "action": {"leave": {"outputs": {"url": {"output": [2, "url"]}}}}, "needs": [1, 2], "within": 1,
         "condition": "always"},
        {"name": "z", "action": {"run": "x"}, "needs": [3], "commit": {"output": [3, "url"]}},
    ]);
    assert_eq!(json!(graph.nodes[1..]), expected);
    assert_eq!(graph.secrets, ["DEPLOY_KEY"]);
    assert_eq!(graph_text(&graph), "a (run)\nd/push (run)\nd (pipeline) needs a, d/push\nz (run) needs d\n");
}

#[test]
fn bench_and_swarm_steps() {
    let nodes = nodes(
        "steps:
          b:
            matrix: {n: 1}
            bench: {run: x, baseline: auto, threshold: 2%, max-samples: 9, metrics: [cpu, {metric: stdout, direction: max}]}
          s:
            swarm: {spec: p.md, runs: 2, runner: claude, validate: [true], no-preflight: true, base: 007}",
    );
    let (bench, swarm) = (&nodes[0]["action"]["bench"], &nodes[1]["action"]["swarm"]);
    let metrics = json!([
        {"source": "cpu", "direction": null, "threshold": "2%"},
        {"source": "stdout", "direction": "max", "threshold": "2%"},
    ]);
    assert_eq!(bench["plan"]["metrics"], metrics);
    assert_eq!(
        json!([bench["plan"]["name"], bench["plan"]["max_samples"], bench["baseline"]]),
        json!(["b[n=1]", 9, null])
    );
    let found = ["spec", "runs", "runner", "validate", "no_preflight", "base"].map(|key| &swarm[key]);
    assert_eq!(json!(found), json!(["p.md", 2, ["claude"], ["true"], true, "007"]));
}

#[test]
fn names_stay_text_in_mermaid() {
    let graph = graph("steps: {end: {run: x}, t: {run: x, needs: end, matrix: {v: '\"<b>'}}}");
    let expected = "flowchart TD\n  n0[\"end\"]\n  n1[\"t#91;v=#34;#60;b#62;#93;\"]\n  n0 --> n1\n";
    assert_eq!(graph_mermaid(&graph), expected);
}

#[test]
fn long_chains_can_read_from_any_distance() {
    for distance in [1, 2, 10_000, 20_000] {
        let step = |n: usize| {
            let (need, read) = (n - 1, n.saturating_sub(distance));
            format!(" s{n}:\n  run: x\n  needs: s{need}\n  env:\n   V: ${{{{ steps.s{read}.outputs.v }}}}\n")
        };
        let text = format!("steps:\n s0: {{run: x}}\n{}", (1..20_000).map(step).collect::<String>());
        assert_eq!(graph(&text).nodes.len(), 20_000);
        let cycle = mistakes(&text.replacen("{run: x}", "{run: x, needs: s19999}", 1));
        assert!(cycle.len() == 1 && cycle[0].contains("… -> s1 -> s0"), "{cycle:?}");
    }
}
