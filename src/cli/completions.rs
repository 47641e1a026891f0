//! `cluster-init completions` prints a completion script for a shell.

use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use super::{Error, new, output};

const EXAMPLES: &str = "\
Examples:
  eval \"$(cluster-init completions bash)\"
  cluster-init completions zsh > \"${fpath[1]}/_cluster-init\"
  cluster-init completions fish > ~/.config/fish/completions/cluster-init.fish";

/// Print a shell's completions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub fn execute(args: Args, command: clap::Command) -> Result<(), Error> {
    let templates = PossibleValuesParser::new(new::template_names());
    let mut command = command.mut_subcommand("new", |new| {
        new.mut_args(|arg| if arg.get_id() == "template" { arg.value_parser(templates.clone()) } else { arg })
    });
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, env!("CARGO_PKG_NAME"), &mut script);
    // In the bash script, clap_complete 4.6 encodes the hyphen in `cluster-init` in two different ways.
    // Without this replacement, no subcommand would be completed.
    let script = String::from_utf8_lossy(&script).replace("cluster__subcmd__init", "cluster__init");
    Ok(output::print(&script)?)
}
