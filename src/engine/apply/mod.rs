//! Applies a set of objects concurrently, in dependency order. It skips objects that a GitOps controller has
//! adopted.

mod barriers;
mod batch;
mod dependents;
mod existing;
mod hooks;
mod namespaces;
mod options;
mod plan;
mod put;
mod recreate;
pub mod release;
mod results;
mod resume;
mod send;
mod write;

pub use batch::TO_ESTABLISH;
pub use options::{ApplyOptions, Written, manager_of, namespace_of};
pub use plan::plan;
pub use write::{locate, write, write_part};
