//! Runs a bundle's steps in dependency order while holding the Lease, and handles signals.

mod agenda;
mod background;
mod binding;
mod checks;
mod context_namespace;
mod contexts;
mod driver;
pub mod job_status;
mod jobs;
#[cfg(test)]
mod late_nodes;
mod options;
pub mod plan;
mod preflight;
mod prepare;
mod schedule;
mod session;
mod signals;
mod stop;

pub use binding::{LATEST_JOB, delete_secret, give_up_binding};
pub use jobs::{embedded_secret_name, take_over};
pub use options::Options;
pub use prepare::{Due, Prepared, Unprepared, prepare};
pub use signals::Signals;
pub use stop::{OVERTIME, Stop};

use tokio::sync::watch;

use crate::{cluster::Cluster, error::Failure, report::Report, resolve::Outline};

/// Prepares and executes a run without asking for confirmation. `live` receives every change to the report,
/// and holds the final report when this function returns.
pub async fn run(
    outline: Outline,
    cluster: &Cluster,
    options: &Options,
    live: &watch::Sender<Report>,
) -> Result<(), Failure> {
    let work = async {
        let stop = Stop::listen(options.deadline)?;
        match stop.guard(Box::pin(prepare(outline, async { Ok(cluster.clone()) }, options))).await? {
            Prepared::UpToDate(_, report) => {
                live.send_replace(*report);
                Ok(())
            }
            Prepared::Due(due) => {
                due.warnings().0.iter().for_each(|warning| tracing::warn!("{warning}"));
                Box::pin(due.execute(options, &stop, live)).await
            }
        }
    };
    work.await.inspect_err(|failure| live.send_modify(|report| report.fail(failure)))
}
