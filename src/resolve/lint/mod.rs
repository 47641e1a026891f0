//! Finds the mistakes in objects that can be detected without a cluster.

pub mod argocd_hooks;
pub mod ciphertext;
pub mod errors;
pub mod fargate;
pub mod flux_instance;
pub(super) mod removals;
pub(super) mod secret_values;
mod secrets;
pub mod warnings;
