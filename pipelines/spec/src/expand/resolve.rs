//! Puts values and nodes in place of names. What is put in is never parsed.

use covey_pipelines::pipeline::expression::Expression;
use covey_pipelines::pipeline::graph::NodeId;

use super::{Expander, Values};
use crate::limits::EXPRESSION_DEPTH;
use crate::mistake::Place;
use crate::model::{File, Written};
use crate::term::Term;

/// What names mean at one place. Linking has made sure that each is here.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub file: &'a File,
    pub params: &'a Values,
    pub matrix: &'a [(&'a str, &'a str)],
    pub made: &'a [Vec<NodeId>],
}

impl Expander<'_> {
    pub(super) fn resolve(&mut self, written: &Written, scope: Scope) -> Option<Expression> {
        let expression = self.term(&written.term, scope, written.place)?;
        // A param can be an expression too. The one level more is the `Join` or `success() &&` around it.
        if height(&expression) > EXPRESSION_DEPTH + 1 {
            let message = format!("with its params, this expression goes past the depth limit of {EXPRESSION_DEPTH}");
            return self.stop(scope, written.place, message);
        }
        Some(expression)
    }

    fn term(&mut self, term: &Term, scope: Scope, place: Place) -> Option<Expression> {
        let node = |step: &str| scope.made[scope.file.index[step]][0];
        let mut inner = |term: &Term| self.term(term, scope, place);
        let leaf = match term {
            Term::Not(term) => return Some(Expression::Not(inner(term)?.into())),
            Term::And(left, right) => return Some(Expression::And(inner(left)?.into(), inner(right)?.into())),
            Term::Or(left, right) => return Some(Expression::Or(inner(left)?.into(), inner(right)?.into())),
            Term::Equal(left, right) => return Some(Expression::Equal(inner(left)?.into(), inner(right)?.into())),
            Term::Join(parts) => return parts.iter().map(inner).collect::<Option<_>>().map(join),
            Term::Text(text) => Expression::Text(text.clone()),
            Term::Param(name) => scope.params[name].clone(),
            Term::Matrix(key) => Expression::Text(scope.matrix.iter().find(|pair| pair.0 == key)?.1.to_owned()),
            Term::Output { step, key } => Expression::Output(node(step), key.clone()),
            Term::State(step) => Expression::State(node(step)),
            Term::Success => Expression::Success,
            Term::Failure => Expression::Failure,
            Term::Always => Expression::Always,
        };
        self.charge(size(&leaf), scope, place).map(|()| leaf)
    }
}

/// The parts end to end, as plain text if they all are.
pub fn join(parts: Vec<Expression>) -> Expression {
    let mut joined = Vec::new();
    let flat = parts.into_iter().flat_map(|part| if let Expression::Join(parts) = part { parts } else { vec![part] });
    for part in flat {
        match (joined.last_mut(), part) {
            (Some(Expression::Text(text)), Expression::Text(more)) => text.push_str(&more),
            (_, part) => joined.push(part),
        }
    }
    if joined.len() == 1 { joined.remove(0) } else { Expression::Join(joined) }
}

/// Its text, with `…` for what is known only when the pipeline runs.
pub fn outline(template: &Expression) -> String {
    match template {
        Expression::Text(text) => text.clone(),
        Expression::Join(parts) => parts.iter().map(outline).collect(),
        _ => "…".into(),
    }
}

fn children(expression: &Expression) -> impl Iterator<Item = &Expression> {
    let (pair, parts): ([Option<&Expression>; 2], &[Expression]) = match expression {
        Expression::Not(inner) => ([Some(inner), None], &[]),
        Expression::And(a, b) | Expression::Or(a, b) | Expression::Equal(a, b) => ([Some(a), Some(b)], &[]),
        Expression::Join(parts) => ([None, None], parts),
        _ => ([None, None], &[]),
    };
    pair.into_iter().flatten().chain(parts)
}

/// About how many bytes it takes.
pub fn size(expression: &Expression) -> usize {
    size_of::<Expression>()
        + match expression {
            Expression::Text(text) | Expression::Output(_, text) => text.len(),
            other => children(other).map(size).sum(),
        }
}

fn height(expression: &Expression) -> usize {
    children(expression).map(|child| height(child) + 1).max().unwrap_or(0)
}
