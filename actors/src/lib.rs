//! The actors that carry out steps. Each owns one resource and calls plain functions.
//!
//! Any of them can be killed at any line and started again on the same step: what they have done is on
//! disk, and they pick up from there. A restart after a panic and a resume after a crash are one path.

pub mod address;
pub mod artifacts;
pub mod assignment;
pub mod executor;
pub mod faults;
pub mod harvest;
pub mod home;
pub mod memory;
pub mod room;
pub mod sample;
pub mod sandbox;
pub mod secrets;
pub mod step_actor;
pub mod updater;
pub mod visit;

mod child_env;
mod measurer;
mod merger;
mod runner;
mod validator;
mod workbench;

pub use workbench::guarded_folders;
