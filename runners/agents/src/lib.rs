//! How to launch a coding agent's CLI, and how to read what it prints.
//!
//! This crate starts no process and reads neither the environment nor the user's home.

mod bounded;
mod formats;
mod metadata;
mod profile;
mod template;

pub use formats::ReceiptFormat;
pub use metadata::read_metadata;
pub use profile::{Invocation, Launch, Profile, ProfileError, builtin_profiles};
