//! Processes: the keeper that runs them, their capped logs, and how covey processes find each other.

pub mod beacon;
pub mod browser;
pub mod confine;
pub mod detach;
pub mod encodings;
pub mod files;
pub mod inline;
pub mod keeper;
pub mod layout;
pub mod log;
pub mod python;
pub mod secrets;
pub mod sightings;
pub mod signals;

mod environment;
mod hashing;
mod platform;

pub use environment::{Environment, UMASK};
pub use hashing::Hashing;
pub use platform::{boot_id, leave_a_core_free, own_executable, shares_blocks, wake_promptly, write_out_file_system};

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}
