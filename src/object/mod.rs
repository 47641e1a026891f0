//! Represents Kubernetes objects as JSON, and holds all the logic about them that needs no I/O.

pub mod adoption;
pub mod application;
pub mod children;
mod desired;
pub mod encoded;
pub mod environment;
mod fields;
pub mod filled;
mod id;
pub mod images;
pub mod kept;
pub mod kinds;
pub mod nulls;
pub mod order;
pub mod ownership;
pub mod patch;
mod pattern;
pub mod pods;
pub mod readiness;
pub mod release;
pub mod scheduling;
pub mod stale;
mod target;

pub use desired::{Object, Stage};
pub use fields::Fields;
pub use id::ObjectId;
pub use pattern::{Pattern, Patterns};
pub use target::Target;
