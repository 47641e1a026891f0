//! Tests against a real API server, and some against a real node. `scripts/test` runs them.

#[path = "../support/mod.rs"]
pub mod support;

mod actions;
mod addons;
mod apply;
mod argocd;
mod background;
mod capabilities;
mod connect;
mod crash;
mod diagnosis;
mod eks;
mod faults;
mod fleet;
mod flux;
mod guides;
mod helm;
mod job;
mod lambda;
mod load;
mod model;
mod parity;
mod plan;
mod readiness;
mod registry;
mod requests;
mod run;
mod secrets;
mod sops;
mod story;
mod templates;
mod terminal;
