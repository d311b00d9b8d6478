//! The engine that hosts runs, and the service that every interface calls.
//! Nothing here prints or reads the process's environment.

pub mod dashboard;
pub mod demo;
pub mod envelope;
pub mod http;
pub mod mcp;
pub mod remote;
pub mod service;
pub mod settings;

mod cron;
mod desk;
mod engine;
mod error;
mod history_ref;
mod liveness;
mod parameters;
mod travel;

pub use covey_process::Environment;
pub use covey_process::detach::{DAEMON_NAME, leave_the_caller};
pub use covey_process::keeper::{SUBCOMMAND as KEEPER_SUBCOMMAND, serve as serve_as_keeper};
pub use covey_process::signals::{HeldSignals, StopSignal, exit_on_signals};
pub use engine::Notify;
pub use error::{Error, ErrorKind, Result};

pub fn now() -> covey_pipelines::units::Timestamp {
    std::time::SystemTime::now().into()
}
