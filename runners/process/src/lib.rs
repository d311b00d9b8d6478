//! Processes: the keeper that runs them, their capped logs, and how covey processes find each other.

pub mod beacon;
pub mod files;
pub mod keeper;
pub mod log;

mod environment;
mod platform;

pub use environment::Environment;
pub use platform::own_executable;
