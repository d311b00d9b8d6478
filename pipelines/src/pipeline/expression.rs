//! `${{ }}` and `if`, once params and matrix values are written in. Every value is text.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::graph::NodeId;
use crate::step::StepState;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expression {
    Text(String),
    /// `steps.NAME.outputs.KEY`
    Output(NodeId, String),
    /// `steps.NAME.state`
    State(NodeId),
    /// Every need succeeded, or was allowed to fail.
    Success,
    /// A need failed, or was skipped because something before it did.
    Failure,
    Always,
    Not(Box<Expression>),
    And(Box<Expression>, Box<Expression>),
    Or(Box<Expression>, Box<Expression>),
    Equal(Box<Expression>, Box<Expression>),
    /// The parts, end to end.
    Join(Vec<Expression>),
}

/// Text with expressions in it. It has no status function.
pub type Template = Expression;

/// What a step can see of those before it.
pub trait Facts {
    fn output(&self, node: NodeId, key: &str) -> Option<&str>;
    fn state(&self, node: NodeId) -> StepState;
    fn needs_succeeded(&self) -> bool;
    fn needs_failed(&self) -> bool;
}

/// All text is true, but for the empty text and `false`.
pub fn is_true(value: &str) -> bool {
    !value.is_empty() && !value.eq_ignore_ascii_case("false")
}

impl Expression {
    /// An output that was not written is empty.
    pub fn evaluate(&self, facts: &dyn Facts) -> String {
        match self {
            Expression::Text(text) => text.clone(),
            Expression::Output(node, key) => facts.output(*node, key).unwrap_or_default().to_owned(),
            Expression::State(node) => facts.state(*node).to_string(),
            Expression::Success => facts.needs_succeeded().to_string(),
            Expression::Failure => facts.needs_failed().to_string(),
            Expression::Always => true.to_string(),
            Expression::Not(inner) => (!is_true(&inner.evaluate(facts))).to_string(),
            // As in JavaScript these give one of their operands, so `a || 'default'` works.
            Expression::And(left, right) | Expression::Or(left, right) => match left.evaluate(facts) {
                value if is_true(&value) == matches!(self, Expression::Or(..)) => value,
                _ => right.evaluate(facts),
            },
            Expression::Equal(left, right) => (left.evaluate(facts) == right.evaluate(facts)).to_string(),
            Expression::Join(parts) => parts.iter().map(|part| part.evaluate(facts)).collect(),
        }
    }

    pub(super) fn for_each_text(&mut self, visit: &mut impl FnMut(&mut String)) {
        match self {
            Expression::Text(text) => visit(text),
            Expression::Not(inner) => inner.for_each_text(visit),
            Expression::And(left, right) | Expression::Or(left, right) | Expression::Equal(left, right) => {
                [left, right].into_iter().for_each(|side| side.for_each_text(visit));
            }
            Expression::Join(parts) => parts.iter_mut().for_each(|part| part.for_each_text(visit)),
            _ => {}
        }
    }

    /// Adds the texts that it compares with something, or all of them if it `is_compared` itself.
    pub(super) fn add_compared(&self, is_compared: bool, texts: &mut BTreeSet<String>) {
        match self {
            Expression::Text(text) => texts.extend(is_compared.then(|| text.clone())),
            Expression::Not(inner) => inner.add_compared(is_compared, texts),
            Expression::And(left, right) | Expression::Or(left, right) | Expression::Equal(left, right) => {
                let is_compared = is_compared || matches!(self, Expression::Equal(..));
                [left, right].into_iter().for_each(|side| side.add_compared(is_compared, texts));
            }
            Expression::Join(parts) => parts.iter().for_each(|part| part.add_compared(is_compared, texts)),
            _ => {}
        }
    }

    /// Whether it is false as soon as a need has not succeeded.
    pub(super) fn requires_success(&self) -> bool {
        match self {
            Expression::And(left, right) => left.requires_success() || right.requires_success(),
            other => *other == Expression::Success,
        }
    }

    /// An output that it uses as it is, with no `||` to fall back on, and that a step which succeeded
    /// did not write.
    pub fn missing_output(&self, facts: &dyn Facts) -> Option<(NodeId, &str)> {
        match self {
            Expression::Output(node, key) => (facts.state(*node) == StepState::Succeeded
                && facts.output(*node, key).is_none())
            .then_some((*node, key)),
            Expression::Join(parts) => parts.iter().find_map(|part| part.missing_output(facts)),
            _ => None,
        }
    }
}
