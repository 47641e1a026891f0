//! Receives the two signals that end a run.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Failure, FailureKind};

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    /// Installs the handlers. After this call, SIGINT and SIGTERM no longer kill the process.
    pub fn listen() -> io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    /// Waits for a signal, and returns the failure that it ends a run with.
    pub async fn next(&mut self) -> Failure {
        tokio::select! {
            _ = self.interrupt.recv() => Failure::new(FailureKind::Interrupted, "interrupted by SIGINT"),
            _ = self.terminate.recv() => Failure::new(FailureKind::Terminated, "interrupted by SIGTERM"),
        }
    }
}
