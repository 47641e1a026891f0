//! The two kinds of error. A [`Problem`] is a mistake in the user's files, and says where it is. A
//! [`Failure`] ends a command, and decides its exit code.

mod failure;
mod problem;

use std::error::Error;

pub use failure::{Failure, FailureKind};
pub use problem::{Place, Problem, Problems};

/// Returns the innermost cause of a library's error. The outer ones only say that a request failed.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}
