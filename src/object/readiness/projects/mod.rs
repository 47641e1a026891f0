//! The readiness rules for the kinds of well-known projects. Each follows the project's own API types.
//!
//! To add a kind, add a rule to one of the lists and a row to `tests.rs`. If its project is new, also name
//! that in `docs/readiness.md`.

mod clusters;
mod networking;
mod security;
mod workloads;

pub use workloads::unfinished_operator;

use serde_json::Value;

use super::rule::Rule;

/// The first rule that is for this object.
pub fn find(live: &Value) -> Option<&'static Rule> {
    let lists = [clusters::RULES, networking::RULES, security::RULES, workloads::RULES];
    lists.into_iter().flatten().find(|rule| rule.is_for(live))
}

#[cfg(test)]
mod tests;
