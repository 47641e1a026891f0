//! Ends the process when the main thread is blocked and so cannot see its deadline or a signal.
//!
//! The main thread blocks on an input that never ends, such as a pipe whose writer has stalled, and on a
//! standard error that nobody reads. A run that is ended here is resumed like one that crashed.

use std::{
    path::PathBuf,
    process,
    sync::{Arc, OnceLock, mpsc},
    thread,
    time::Duration,
};

use tokio::time::{Instant, sleep, sleep_until};

use super::output;
use crate::{error::Failure, run::Signals};

/// From a signal to the exit. A run that is not blocked has saved its progress and ended by then.
const AFTER_SIGNAL: Duration = Duration::from_millis(1900);
/// How long the last message may take to be written.
const LAST_MESSAGE: Duration = Duration::from_millis(50);

/// Ends the process at `deadline`, unless the returned value has been dropped by then.
pub fn exit_at(deadline: Instant, message: &'static str) -> Result<impl Sized, Failure> {
    let (armed, dropped) = mpsc::channel::<()>();
    let watch = move || {
        if dropped.recv_timeout(deadline - Instant::now()) == Err(mpsc::RecvTimeoutError::Timeout) {
            exit(Failure::timed_out(message), None);
        }
    };
    thread::Builder::new().spawn(watch).map_err(cannot_start)?;
    Ok(armed)
}

/// Ends a run at `deadline`, or soon after SIGINT or SIGTERM. Once the run has ended and only its result is
/// left to print, set the returned exit code, so that the process still exits with it.
pub fn watch_run(deadline: Instant, termination_log: Option<PathBuf>) -> Result<Arc<OnceLock<u8>>, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    let mut signals = {
        let _entered = runtime.enter();
        Signals::listen().map_err(cannot_start)?
    };
    let signalled = async move {
        let failure = signals.next().await;
        sleep(AFTER_SIGNAL).await;
        failure
    };
    let exit_code = Arc::new(OnceLock::<u8>::new());
    let known_code = Arc::clone(&exit_code);
    let watch = async move {
        let failure = tokio::select! {
            failure = signalled => failure,
            () = sleep_until(deadline) => Failure::timed_out("the run's --timeout ran out while it was blocked on an input or on standard error"),
        };
        match known_code.get() {
            Some(code) => process::exit((*code).into()),
            None => exit(failure, termination_log),
        }
    };
    thread::Builder::new().spawn(move || runtime.block_on(watch)).map_err(cannot_start)?;
    Ok(exit_code)
}

fn cannot_start(error: std::io::Error) -> Failure {
    Failure::internal(format!("cannot watch the deadline: {error}"))
}

/// The message is written on another thread, because standard error may be what blocks.
fn exit(failure: Failure, termination_log: Option<PathBuf>) -> ! {
    let (code, (written, done)) = (failure.kind.exit_code(), mpsc::channel());
    let _ = thread::Builder::new().spawn(move || {
        let _ = termination_log.map(|path| std::fs::write(path, &failure.message));
        output::failure(&failure);
        written.send(())
    });
    let _ = done.recv_timeout(LAST_MESSAGE);
    process::exit(code.into())
}
