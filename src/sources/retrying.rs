//! Retries a download or the rendering of a remote source for a limited time.

use std::time::Duration;

use crate::{
    error::Problem,
    retry::{self, ErrorClass, Retryable},
};

/// How long a download or a remote chart is retried.
const RETRY_FOR: Duration = Duration::from_secs(30);

/// One failed attempt to fetch something.
#[derive(Debug, thiserror::Error)]
#[error("{}", problem.message)]
pub struct FetchError {
    pub problem: Problem,
    pub class: ErrorClass,
}

impl From<Problem> for FetchError {
    fn from(problem: Problem) -> Self {
        Self { class: if problem.may_clear { ErrorClass::Transient } else { ErrorClass::Permanent }, problem }
    }
}

impl Retryable for FetchError {
    fn class(&self) -> ErrorClass {
        self.class
    }
}

pub async fn with_retries<T>(attempt: impl AsyncFnMut() -> Result<T, FetchError>) -> Result<T, Problem> {
    let deadline = tokio::time::Instant::now() + RETRY_FOR;
    let result = retry::until(deadline, attempt, retry::log_new_errors()).await;
    result.map_err(|FetchError { problem, class }| Problem {
        may_clear: class != ErrorClass::Permanent,
        ..problem
    })
}
