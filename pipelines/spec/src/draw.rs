//! A graph for people to look at.

use covey_pipelines::pipeline::graph::{Action, Graph, Node, NodeId};

/// A line for each step, after those that it needs: `test (run) needs build`.
pub fn graph_text(graph: &Graph) -> String {
    let node = |id: &NodeId| &graph.nodes[id.0 as usize];
    let mut text = String::new();
    for step in &graph.nodes {
        // A `pipeline` step's own needs are on its hidden first node.
        let (kind, enter) = match step.action {
            Action::Enter => continue,
            Action::Run(_) => ("run", None),
            Action::Bench { .. } => ("bench", None),
            Action::Swarm(_) => ("swarm", None),
            Action::Leave { .. } => ("pipeline", step.within.as_ref().map(node)),
        };
        text += &format!("{} ({kind})", step.name);
        let needs = enter.into_iter().flat_map(|enter| &enter.needs).chain(&step.needs).map(node);
        for (position, need) in needs.filter(|need| !matches!(need.action, Action::Enter)).enumerate() {
            text += if position == 0 { " needs " } else { ", " };
            text += &need.name;
        }
        text.push('\n');
    }
    text
}

/// A Mermaid flowchart. The start of a `pipeline` step is a rounded node, which keeps the arrows few.
pub fn graph_mermaid(graph: &Graph) -> String {
    let mut text = String::from("flowchart TD\n");
    for (id, Node { name, action, needs, .. }) in graph.nodes.iter().enumerate() {
        text += &match action {
            Action::Enter => format!("  n{id}([\"{}\"])\n", label(name)),
            _ => format!("  n{id}[\"{}\"]\n", label(name)),
        };
        text.extend(needs.iter().map(|need| format!("  n{} --> n{id}\n", need.0)));
    }
    text
}

/// Labels can hold HTML and Markdown, so all but the plainest characters become entities.
fn label(name: &str) -> String {
    let mut label = String::with_capacity(name.len());
    for c in name.chars() {
        match c.is_alphanumeric() || "-/=,".contains(c) {
            true => label.push(c),
            false => label += &format!("#{};", c as u32),
        }
    }
    label
}
