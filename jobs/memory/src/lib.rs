//! The store of conversations, usage and memory. All of its SQL is here.
//!
//! It is a file or a schema of its own, so that a bulk import never holds the lock that the queue needs.

mod attempts;
mod compaction;
mod conversations;
mod entries;
mod forks;
mod index;
mod intake;
mod messages;
mod moving;
mod projects;
mod requests;
mod secrets;
mod sources;
mod stats;
mod store;
mod summaries;
mod sums;
mod turn;

pub use attempts::Traced;
pub use compaction::{NewSummary, Unpromoted};
pub use covey_queue::{Links, Window};
pub use covey_sql::{Address, Error, Result, Server};
pub use entries::{Having, Kept};
pub use intake::{Intake, Placement};
pub use messages::{MessageFilter, Order};
pub use projects::{ProjectClone, ProjectRow};
pub use secrets::Exposed;
pub use stats::Stats;
pub use store::{Memory, Place, Reader, SCHEMA, Writer};
pub use summaries::SummaryFilter;
