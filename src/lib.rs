//! User data for Kubernetes clusters. The interface is the command line; nothing here is an API.

mod actions;
mod addons;
mod aws;
mod bundle;
mod cli;
mod cluster;
mod dns;
mod engine;
mod error;
mod object;
mod redact;
mod registry;
mod report;
mod resolve;
mod retry;
mod roots;
mod run;
mod secrets;
mod sources;
mod yaml;

#[doc(hidden)]
pub use cli::main;
