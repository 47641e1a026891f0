//! Ends a run early on a signal or at its deadline. After one signal the run still saves its report. After a
//! second signal it exits at once.

use std::{future::pending, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::Signals;
use crate::error::Failure;

/// A run may pass its deadline by this much: half to diagnose the steps, half to save the report.
pub const OVERTIME: Duration = Duration::from_secs(4);
/// The time allowed for cleanup after the first signal. The process must exit within two seconds.
const DRAIN: Duration = Duration::from_millis(1800);

pub struct Stop {
    signals: watch::Receiver<Vec<(Failure, Instant)>>,
    deadline: Instant,
}

impl Stop {
    /// Installs the signal handlers. After this call, SIGINT and SIGTERM no longer kill the process.
    pub fn listen(deadline: Instant) -> Result<Self, Failure> {
        let mut received =
            Signals::listen().map_err(|error| Failure::internal(format!("no signal handler: {error}")))?;
        let (sender, signals) = watch::channel(Vec::new());
        tokio::task::spawn_local(async move {
            loop {
                let failure = tokio::select! {
                    failure = received.next() => failure,
                    () = sender.closed() => return,
                };
                sender.send_modify(|signals| signals.push((failure, Instant::now())));
            }
        });
        Ok(Self { signals, deadline })
    }

    /// Runs `work`, and cancels it at the first signal or shortly after the deadline.
    pub async fn guard<T, E: From<Failure>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        self.race(work).await?
    }

    /// Works like [`Self::guard`], but keeps the error for a signal or timeout apart from the
    /// result of `work`.
    pub async fn race<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            (failure, _) = self.signal(0) => Err(failure),
            done = work => Ok(done),
            () = sleep_until(self.deadline + OVERTIME / 2) => Err(out_of_time()),
        }
    }

    /// Runs cleanup, such as saving the report or releasing the Lease. The cleanup may continue briefly after
    /// the first signal or the deadline.
    pub async fn drain<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let drained = async {
            let (failure, received) = self.signal(0).await;
            sleep_until(received + DRAIN).await;
            failure
        };
        tokio::select! {
            biased;
            (failure, _) = self.signal(1) => Err(failure),
            done = work => Ok(done),
            failure = drained => Err(failure),
            () = sleep_until(self.deadline + OVERTIME) => Err(out_of_time()),
        }
    }

    async fn signal(&self, index: usize) -> (Failure, Instant) {
        let _ = self.signals.clone().wait_for(|signals| signals.len() > index).await;
        let received = self.signals.borrow().get(index).cloned();
        match received {
            Some(received) => received,
            None => pending().await,
        }
    }
}

fn out_of_time() -> Failure {
    Failure::timed_out("the run's --timeout ran out")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::FailureKind;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Returns when `race` and `drain` cancel work that never ends, and with which exit codes.
    async fn cut_after(signal_count: usize) -> [(Duration, u8); 2] {
        let start = Instant::now();
        let signal = (Failure::new(FailureKind::Terminated, ""), start);
        let (_sender, signals) = watch::channel(vec![signal; signal_count]);
        let stop = Stop { signals, deadline: start + HOUR };
        let cut = |ended: Result<(), Failure>| (start.elapsed(), ended.unwrap_err().kind.exit_code());
        [cut(stop.race(pending()).await), cut(stop.drain(pending()).await)]
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_signal_drains_and_the_second_aborts() {
        assert_eq!(cut_after(0).await, [(HOUR + OVERTIME / 2, 4), (HOUR + OVERTIME, 4)]);
        assert_eq!(cut_after(1).await, [(Duration::ZERO, 143), (DRAIN, 143)]);
        assert_eq!(cut_after(2).await, [(Duration::ZERO, 143), (Duration::ZERO, 143)]);
    }
}
