//! Finds the container images in objects, and rewrites them for a mirror.

mod find;
mod mirrors;
mod name;

pub use find::{Found, in_object, in_patch};
pub use mirrors::{Mirrors, canonical, check_from, check_to};
pub use name::{DOCKER_HUB, ImageName, LONGEST_TAG, is_tag};
