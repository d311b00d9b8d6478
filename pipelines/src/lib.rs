//! Pure logic. Nothing here does I/O, reads a clock or awaits.

pub mod event;
pub mod explain;
pub mod gate;
pub mod host;
pub mod ids;
pub mod job;
pub mod pipeline;
pub mod price;
pub mod receipt;
pub mod run;
pub mod source;
pub mod step;
pub mod swarm;
pub mod text;
pub mod units;

mod macros;

#[doc(hidden)]
pub use macros::from_text;
/// For the macros, in crates that use it in no other way.
#[doc(hidden)]
pub use schemars;
