//! A pipeline: a fixed graph of steps.

pub mod expression;
pub mod graph;
