//! Classifies errors as temporary or permanent, and retries the temporary ones with backoff.

pub mod duration;

use std::{fmt::Display, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep_until};

use crate::error::Failure;

/// How long a denied request is retried. New roles and policies take a moment to reach every server.
pub const GRACE: Duration = Duration::from_secs(30);

/// Says whether an error is worth retrying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    Transient,
    /// The server said how long to wait before the next attempt.
    RetryAfter(Duration),
    /// Access was denied. The request is retried for [`GRACE`], and then the error is final.
    Denied,
    Permanent,
}

pub trait Retryable: Display {
    fn class(&self) -> ErrorClass;

    /// Returns the failure to report when retrying has ended with this error.
    fn failure(&self) -> Failure {
        match self.class() {
            ErrorClass::Transient | ErrorClass::RetryAfter(_) => Failure::timed_out(self.to_string()),
            ErrorClass::Denied | ErrorClass::Permanent => Failure::refused(self.to_string()),
        }
    }
}

/// Produces pauses that double up to a maximum, with jitter.
pub struct Backoff(backon::ExponentialBackoff);

impl Backoff {
    const LONGEST: Duration = Duration::from_secs(4);

    pub fn new() -> Self {
        Self::between(Duration::from_millis(25), Self::LONGEST)
    }

    pub fn between(first: Duration, longest: Duration) -> Self {
        let builder = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest);
        Self(builder.with_jitter().without_max_times().build())
    }

    pub fn next_pause(&mut self) -> Duration {
        self.0.next().unwrap_or(Self::LONGEST)
    }

    /// Sleeps for the next pause, but not past `deadline`. Returns whether any time is left.
    pub async fn pause_before(&mut self, deadline: Instant) -> bool {
        sleep_until(deadline.min(Instant::now() + self.next_pause())).await;
        Instant::now() < deadline
    }
}

/// Repeats `attempt` until it succeeds, fails permanently or reaches `deadline`, and returns the last result.
/// A running attempt is never cancelled, so each attempt needs its own timeout.
pub async fn until<T, E: Retryable>(
    deadline: Instant,
    mut attempt: impl AsyncFnMut() -> Result<T, E>,
    mut before_retry: impl FnMut(&E),
) -> Result<T, E> {
    let mut backoff = Backoff::new();
    let mut first_denial = None;
    loop {
        let error = match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let now = Instant::now();
        // A restarted server also denies requests briefly, so any other error resets the grace period.
        first_denial.take_if(|_| error.class() != ErrorClass::Denied);
        let (retry_after, give_up) = match error.class() {
            ErrorClass::Permanent => return Err(error),
            ErrorClass::Transient => (Duration::ZERO, deadline),
            ErrorClass::RetryAfter(pause) => (pause, deadline),
            ErrorClass::Denied => (Duration::ZERO, deadline.min(*first_denial.get_or_insert(now) + GRACE)),
        };
        if now >= give_up {
            return Err(error);
        }
        before_retry(&error);
        sleep_until(give_up.min(now + retry_after + backoff.next_pause())).await;
        if Instant::now() >= deadline {
            return Err(error);
        }
    }
}

/// Returns a `before_retry` for [`until`] that logs an error unless it is the same as the one before.
pub fn log_new_errors<E: Display>() -> impl FnMut(&E) {
    let mut last = String::new();
    move |error| {
        if std::mem::replace(&mut last, error.to_string()) != last {
            tracing::warn!("{last}; trying again");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("{0:?}")]
    struct Fault(ErrorClass);

    impl Retryable for Fault {
        fn class(&self) -> ErrorClass {
            self.0
        }
    }

    /// Retries for up to 30 minutes. Returns the time of each attempt, and whether one succeeded.
    async fn attempts(class: ErrorClass, clears_after: Duration) -> (Vec<Duration>, bool) {
        let (start, mut times) = (Instant::now(), Vec::new());
        let attempt = async || {
            times.push(start.elapsed());
            if start.elapsed() >= clears_after { Ok(()) } else { Err(Fault(class)) }
        };
        let worked = until(start + Duration::from_secs(1800), attempt, |_| {}).await.is_ok();
        (times, worked)
    }

    fn pauses(times: &[Duration]) -> Vec<Duration> {
        times.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn what_clears_after_ten_minutes_is_noticed_within_seconds() {
        let (times, worked) = attempts(ErrorClass::Transient, Duration::from_secs(600)).await;
        let pauses = pauses(&times);
        assert!(worked && pauses.len() < 170, "{}", pauses.len());
        assert!(pauses[0] <= Duration::from_millis(51));
        assert!(pauses.iter().all(|pause| *pause <= Backoff::LONGEST * 2));
        assert!(pauses[20..].iter().any(|pause| *pause != pauses[20]), "no jitter");
    }

    #[tokio::test(start_paused = true)]
    async fn each_class_of_error_ends_when_it_should() {
        let never = Duration::MAX;
        assert_eq!(attempts(ErrorClass::Permanent, never).await, (vec![Duration::ZERO], false));
        assert_eq!(attempts(ErrorClass::Denied, never).await.0.last(), Some(&GRACE));
        assert!(attempts(ErrorClass::Denied, GRACE / 2).await.1);

        let start = Instant::now();
        assert!(!attempts(ErrorClass::Transient, never).await.1);
        assert_eq!(start.elapsed(), Duration::from_secs(1800));
    }

    #[tokio::test(start_paused = true)]
    async fn a_denial_after_an_outage_gets_a_new_grace() {
        let start = Instant::now();
        let attempt = async || match start.elapsed().as_secs() {
            0..5 | 100..120 => Err(Fault(ErrorClass::Denied)),
            5..100 => Err(Fault(ErrorClass::Transient)),
            _ => Ok(()),
        };
        assert!(until(start + Duration::from_secs(1800), attempt, |_| {}).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn the_pause_that_the_server_asks_for_is_kept() {
        let asked = Duration::from_secs(7);
        let (times, _) = attempts(ErrorClass::RetryAfter(asked), Duration::from_secs(60)).await;
        assert!(pauses(&times).iter().all(|pause| *pause >= asked));
    }
}
