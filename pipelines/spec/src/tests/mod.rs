mod graphs;
mod mistakes;

use covey_pipelines::pipeline::graph::Graph;

use crate::{Mistake, Source, compile};

const DEPLOY: &str = "
params: {to: null, mode: fast}
secrets: [DEPLOY_KEY]
env: {TO: '${{ params.to }}'}
outputs: {url: '${{ steps.push.outputs.url }}'}
steps:
  push: {run: ./push.sh, cwd: sub}
";

fn source(text: &str) -> Source {
    Source { path: "ci.yaml".into(), text: text.into() }
}

/// Besides `deploy.yaml`, the file named `N` has N levels.
fn load(_: &str, path: &str) -> Result<Source, String> {
    let text = match (path, path.parse::<u32>()) {
        ("deploy.yaml", _) => DEPLOY.into(),
        ("ci.yaml", _) => String::new(),
        (_, Ok(1)) => "steps: {a: {run: x}}".into(),
        (_, Ok(level)) => format!("steps: {{a: {{pipeline: {}}}}}", level - 1),
        _ => return Err("no such file".into()),
    };
    Ok(Source { path: path.into(), text })
}

fn attempt(text: &str, params: &[(&str, &str)]) -> Result<Graph, Vec<Mistake>> {
    compile(source(text), &params.iter().map(|&(name, value)| (name.into(), value.into())).collect(), &mut load)
}

fn graph(text: &str) -> Graph {
    attempt(text, &[]).unwrap()
}

/// A line for each: `LINE: message | hint`.
fn mistakes(text: &str) -> Vec<String> {
    let show = |it: Mistake| format!("{}: {} | {}", it.line.unwrap_or(0), it.message, it.hint.unwrap_or_default());
    attempt(text, &[]).err().into_iter().flatten().map(show).collect()
}
