//! The durable store: runs, their ledger and the queue of steps. All SQL is here.
//!
//! Its interface speaks in queue operations and takes the time as an argument. Every call blocks.

mod columns;
mod error;
mod ledger;
mod runs;
mod steps;
mod store;
mod workers;

pub use error::{Error, Result};
pub use runs::{RunFilter, RunRow};
pub use steps::RunningStep;
pub use store::{Reader, Store, Window, Writer};
pub use workers::WorkerRow;
