//! Parses the command line and runs the chosen command. Each command has its own module, and `output` writes
//! to the terminal.

mod bundle;
mod check;
mod completions;
mod connect;
mod environment;
mod error;
mod flags;
mod images;
mod job;
mod lambda;
mod new;
mod open_files;
mod output;
mod pack;
mod plan;
mod push;
mod registry;
mod render;
mod restore;
mod run;
mod runtime_api;
mod schema;
mod start;
mod status;
mod watchdog;

use std::{io::Write, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use self::error::Error;
use crate::{
    error::{Failure, FailureKind},
    redact,
};

const EXAMPLES: &str = "\
Examples:
  cluster-init new argocd platform     Start from a template
  cluster-init check platform          Find every mistake, with no cluster
  cluster-init plan platform           See what would change
  cluster-init run platform            Do it from here, or else from inside:
  cluster-init job platform --image IMAGE | kubectl apply -f -
  cluster-init status --wait           Follow it to its end

Exit codes: 0 done, 1 a fault of ours, 2 bad usage or bundle, 3 refused, 4 timed out.";

/// User data for Kubernetes clusters: one run from a bare cluster to GitOps.
#[derive(Parser)]
#[command(name = "cluster-init", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: output::LogFlags,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Plan(plan::Args),
    Status(status::Args),
    Restore(restore::Args),
    Check(check::Args),
    Render(render::Args),
    Images(images::Args),
    Pack(pack::Args),
    Push(push::Args),
    Job(job::Args),
    New(new::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl Command {
    async fn execute(self) -> Result<(), Error> {
        match self {
            Self::Run(args) => run::execute(args).await,
            Self::Plan(args) => plan::execute(args).await,
            Self::Status(args) => status::execute(args).await,
            Self::Restore(args) => restore::execute(args).await,
            Self::Check(args) => check::execute(args).await,
            Self::Render(args) => render::execute(args).await,
            Self::Images(args) => images::execute(args).await,
            Self::Pack(args) => pack::execute(args).await,
            Self::Push(args) => push::execute(args).await,
            Self::Job(args) => job::execute(args).await,
            Self::New(args) => new::execute(args),
            Self::Schema(args) => schema::execute(args),
            Self::Completions(args) => completions::execute(args, Cli::command()),
        }
    }
}

pub fn main() -> ExitCode {
    open_files::raise_limit();
    // The result is ignored, because this call fails only if a crypto provider is already installed.
    #[expect(
        deprecated,
        reason = "ring is much smaller than aws-lc, and lacks only post-quantum key exchange"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let ended = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let ended = tokio::task::LocalSet::new().block_on(&runtime, start());
            // Do not wait for background threads, because a DNS lookup that hangs would delay the exit.
            runtime.shutdown_background();
            ended
        }
        Err(error) => Err(Failure::internal(format!("cannot start: {error}")).into()),
    };
    ExitCode::from(match ended {
        Ok(()) => 0,
        Err(Error::Exit(code)) => code,
        Err(Error::Failure(failure)) => {
            output::failure(&failure);
            failure.kind.exit_code()
        }
        Err(Error::Problems(problems)) => {
            output::problems(&problems);
            Failure::from(problems).kind.exit_code()
        }
    })
}

async fn start() -> Result<(), Error> {
    if lambda::is_runtime() {
        runtime_api::replace_host_name().await?;
        return lambda::serve().await;
    }
    let cli = Cli::try_parse().map_err(explain_usage)?;
    output::start_logging(&cli.logging);
    cli.command.execute().await
}

/// Prints a usage error, or the help or version text, which clap also returns as errors. The text is redacted
/// because clap quotes the bad argument, which may be a secret typed by mistake.
fn explain_usage(error: clap::Error) -> Error {
    let text = error.to_string();
    let masked = redact::text(&text);
    let _ = if masked == text { error.print() } else { std::io::stderr().write_all(masked.as_bytes()) };
    Error::Exit(if error.use_stderr() { FailureKind::Usage.exit_code() } else { 0 })
}
