//! The syntax that the actions, sources and secrets of `cluster-init.yaml` share.

mod addon;
mod mistake;
pub mod names;
pub mod one_of;
mod patch;
pub mod shape;
mod step;
pub mod target;
mod wait;

pub use addon::Addon;
pub use mistake::{Mistake, check_each, nest, suggest};
pub use one_of::OneOf;
pub use patch::{PatchEntry, check_pointer};
pub use step::StepHead;
pub use wait::StepWait;

pub use crate::yaml::is_within;

pub const FILE_NAME: &str = "cluster-init.yaml";
