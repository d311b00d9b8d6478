//! Pipelines and benchmark gates.

pub mod support;

mod baselines;
mod checking;
mod ci;
mod conditions;
mod examples;
mod faults;
mod gates;
mod history;
mod kinds;
mod recovery;
mod reuse;
mod running;
mod sampling;
mod secret_outputs;
mod submitting;
mod values;
