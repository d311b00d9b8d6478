//! Writes checked files out as one graph. It stops at the first limit that is passed.

mod resolve;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use covey_pipelines::pipeline::expression::{Expression, Template};
use covey_pipelines::pipeline::graph::{Action, Graph, Node, NodeId};

use self::resolve::{Scope, join, outline, size};
use crate::limits::{EDGES, GRAPH_BYTES, MIB, NODES, VALUE_BYTES};
use crate::mistake::{Mistakes, Place};
use crate::model::{Assignment, Axis, Call, File, Step, Written};
use crate::read::{PATH_HINT, stays_inside, too_long};

type Values = BTreeMap<String, Template>;

pub fn expand(file: &File, params: BTreeMap<String, String>, mistakes: &mut Mistakes) -> Option<Graph> {
    let nodes = Vec::with_capacity(file.steps.len());
    let mut expander = Expander { mistakes, nodes, secrets: BTreeSet::new(), edges: 0, bytes: 0 };
    let values = params.iter().map(|(name, value)| (name.clone(), Expression::Text(value.clone()))).collect();
    expander.file(file, &Frame { params: values, ..Frame::default() })?;
    let secrets = expander.secrets.into_iter().collect();
    Some(Graph { name: file.name.clone(), params, secrets, nodes: expander.nodes })
}

/// What a file gets from the step that runs it.
#[derive(Default)]
struct Frame {
    prefix: String,
    within: Option<NodeId>,
    params: Values,
    env: Values,
    cwd: Option<Template>,
}

struct Expander<'a> {
    mistakes: &'a mut Mistakes,
    nodes: Vec<Node>,
    secrets: BTreeSet<String>,
    edges: usize,
    bytes: usize,
}

impl Expander<'_> {
    /// The nodes that stand for each of its steps: one for each combination of a matrix.
    fn file(&mut self, file: &File, frame: &Frame) -> Option<Vec<Vec<NodeId>>> {
        self.secrets.extend(file.secrets.iter().map(|secret| secret.text.to_string()));
        let mut made = vec![Vec::new(); file.steps.len()];
        let top = Scope { file, params: &frame.params, matrix: &[], made: &[] };
        let env = self.env(frame.env.clone(), &file.env, top)?;
        for &position in &file.order {
            let step = &file.steps[position];
            let needed = file.needs[position].iter().flat_map(|&need| &made[need]);
            let needs: Vec<NodeId> = frame.within.iter().chain(needed).copied().collect();
            let (mut nodes, mut names) = (Vec::new(), HashSet::new());
            for matrix in combinations(&step.matrix) {
                let scope = Scope { matrix: &matrix, made: &made, ..top };
                let name = node_name(&frame.prefix, &step.name.text, &matrix);
                if !matrix.is_empty() && !names.insert(name.clone()) {
                    return self.stop(scope, step.name.place, format!("two combinations are both named `{name}`"));
                }
                let node = Node { name, needs: needs.clone(), within: frame.within, ..step.common.clone() };
                let node = self.fill(Node { env: env.clone(), ..node }, step, frame, scope)?;
                nodes.push(match &step.call {
                    Some(call) => self.call(node, step, call, scope)?,
                    None => self.push(node, step, scope)?,
                });
            }
            made[position] = nodes;
        }
        Some(made)
    }

    /// Adds what differs between the nodes of a step.
    fn fill(&mut self, mut node: Node, step: &Step, frame: &Frame, scope: Scope) -> Option<Node> {
        let inherited = node.env.iter().map(|(name, value)| size_of::<String>() + name.len() + size(value));
        let bytes = inherited.sum::<usize>() + frame.cwd.as_ref().map_or(0, size) + step.bytes + node.name.len();
        self.charge(bytes, scope, step.name.place)?;
        node.env = self.env(node.env, &step.env, scope)?;
        if let Some(condition) = &step.condition {
            node.condition = Some(self.resolve(condition, scope)?).filter(|it| *it != Expression::Success);
        }
        if let Some(commit) = &step.commit {
            node.commit = Some(self.resolve(commit, scope)?);
        }
        if step.call.is_some() || matches!(node.action, Action::Run(_)) {
            node.cwd = frame.cwd.clone();
        }
        if let Some(cwd) = &step.cwd {
            node.cwd = Some(self.cwd(node.cwd, cwd, scope)?);
        }
        if let Action::Bench { plan, baseline } = &mut node.action {
            if plan.name.is_empty() {
                plan.name = node.name.clone();
            }
            if let Some(written) = &step.baseline {
                let is_auto = |it: &Template| matches!(it, Expression::Text(text) if text == "auto");
                *baseline = Some(self.resolve(written, scope)?).filter(|it| !is_auto(it));
            }
        }
        Some(node)
    }

    fn env(&mut self, mut env: Values, variables: &[Assignment], scope: Scope) -> Option<Values> {
        for Assignment { name, value: written } in variables {
            let value = self.resolve(written, scope)?;
            if matches!(&value, Expression::Text(text) if text.len() >= VALUE_BYTES) {
                return self.stop(scope, written.place, too_long(&name.text));
            }
            env.insert(name.text.to_string(), value);
        }
        Some(env)
    }

    fn cwd(&mut self, outer: Option<Template>, written: &Written, scope: Scope) -> Option<Template> {
        let cwd = self.resolve(written, scope)?;
        let path = outline(&cwd);
        if !stays_inside(&path) {
            let message = format!("`cwd` cannot be absolute or hold `..`: `{path}`");
            self.mistakes.about(&scope.file.origin).hinted(written.place, message, PATH_HINT);
        }
        // An empty prefix would make the path absolute.
        Some(match outer.filter(|outer| !outline(outer).is_empty()) {
            Some(outer) => join(vec![outer, Expression::Text("/".into()), cwd]),
            None => cwd,
        })
    }

    /// Adds `Enter`, the other file's nodes, and `Leave`, which stands for the step.
    fn call(&mut self, node: Node, step: &Step, call: &Call, scope: Scope) -> Option<NodeId> {
        let Node { name, needs, condition, within, env, cwd, allow_failure, .. } = node;
        let (file, prefix) = (call.file.as_deref()?, format!("{name}/"));
        let enter = Node { name: prefix.clone(), action: Action::Enter, needs, condition, within, ..Node::default() };
        let enter = self.push(enter, step, scope)?;
        let mut params = self.values(&call.params, scope)?;
        for (name, param) in &file.params {
            let default = param.default.as_deref().unwrap_or_default();
            self.charge(size_of::<Template>() + name.len() + default.len(), scope, step.name.place)?;
            params.entry(name.to_string()).or_insert_with(|| Expression::Text(default.to_owned()));
        }
        let frame = Frame { prefix, within: Some(enter), params, env, cwd };
        let made = self.file(file, &frame)?;
        let outputs = self.values(&file.outputs, Scope { file, params: &frame.params, matrix: &[], made: &made })?;
        // A deeper file counts through its own `Leave`, so that `allow_failure` there holds.
        let needs = std::iter::once(enter).chain(made.into_iter().flatten()).collect();
        let (action, condition) = (Action::Leave { outputs }, Some(Expression::Always));
        let leave = Node { name, action, needs, condition, within: Some(enter), allow_failure, ..Node::default() };
        self.push(leave, step, scope)
    }

    fn values(&mut self, assignments: &[Assignment], scope: Scope) -> Option<Values> {
        assignments.iter().map(|it| Some((it.name.text.to_string(), self.resolve(&it.value, scope)?))).collect()
    }

    fn push(&mut self, mut node: Node, step: &Step, scope: Scope) -> Option<NodeId> {
        self.edges += node.needs.len();
        if self.nodes.len() == NODES {
            return self.stop(scope, step.name.place, format!("the pipeline goes past the limit of {NODES} steps"));
        }
        if self.edges > EDGES {
            return self.stop(scope, step.name.place, format!("the pipeline goes past the limit of {EDGES} needs"));
        }
        node.needs.sort_unstable();
        self.nodes.push(node);
        Some(NodeId(self.nodes.len() as u32 - 1))
    }

    fn charge(&mut self, bytes: usize, scope: Scope, place: Place) -> Option<()> {
        self.bytes += bytes;
        if self.bytes > GRAPH_BYTES {
            return self.stop(
                scope,
                place,
                format!("the pipeline expands past the limit of {} MiB", GRAPH_BYTES / MIB),
            );
        }
        Some(())
    }

    fn stop<T>(&mut self, scope: Scope, place: Place, message: String) -> Option<T> {
        self.mistakes.about(&scope.file.origin).add(place, message);
        None
    }
}

/// The last key changes fastest. With no axes there is one combination, which is empty.
fn combinations(axes: &[Axis]) -> impl Iterator<Item = Vec<(&str, &str)>> {
    let count: usize = axes.iter().map(|axis| axis.values.len()).product();
    (0..count).map(move |number| {
        let mut stride = count;
        let pairs = axes.iter().map(|axis| {
            stride /= axis.values.len();
            (&*axis.key, &*axis.values[number / stride % axis.values.len()])
        });
        pairs.collect()
    })
}

fn node_name(prefix: &str, step: &str, matrix: &[(&str, &str)]) -> String {
    if matrix.is_empty() {
        return [prefix, step].concat();
    }
    let pairs: Vec<String> = matrix.iter().map(|(key, value)| format!("{key}={value}")).collect();
    format!("{prefix}{step}[{}]", pairs.join(",").replace(char::is_control, " "))
}
