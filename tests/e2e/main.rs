//! End-to-end tests: the real binary, real git, and shell scripts in place of agents.

mod support;

mod apply;
mod branch;
mod capture;
mod cleanup;
mod config;
mod demo;
mod faults;
mod input;
mod inspecting;
mod merging;
mod output;
mod processes;
mod project;
mod recovery;
mod runners;
mod sandboxes;
mod waves;
