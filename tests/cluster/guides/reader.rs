//! Someone who follows a guide from top to bottom, in one shell and with the real tools.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::symlink;

use super::page::{self, Step};
use crate::support::*;

/// Each command has a process of its own. So its directory and variables are saved for the next, as a shell
/// would keep them. The shell's own variables are in upper case, and those of the guides are not.
/// The developer's own settings for the tools are left out.
const SHELL: &str = r#"
exec 2>&1
unset ${!XDG_@} ${!SOPS_@} ${!DOCKER_@} ${!HELM_@} ${!TF_@} SSL_CERT_FILE
source ~/state
save() {
  export -p
  for name in $(compgen -v | grep '^[a-z]'); do declare -p $name; done
  printf 'cd %q\n' "$PWD"
}
trap 'save > ~/state' EXIT
set -euo pipefail
"#;

pub struct Reader<'a> {
    lab: &'a Lab,
    /// The directory in which the reader starts.
    pub work: Folder,
    pub home: Folder,
    steps: VecDeque<Step>,
}

impl<'a> Reader<'a> {
    /// `own_values` are the guide's example values, each with what this reader writes in its place.
    pub fn of(guide: &str, lab: &'a Lab, own_values: &[(&str, &str)]) -> Self {
        let mut markdown = fs::read_to_string(project_path(&format!("docs/{guide}"))).unwrap();
        for (example, own) in own_values {
            assert!(markdown.contains(example), "{guide} does not have {example}");
            markdown = markdown.replace(example, own);
        }
        let (work, home) = (folder(&[]), folder(&[]));
        home.write("state", format!("PATH=~/bin:$PATH; cd {}\n", work.path()));
        fs::create_dir(home.join("bin")).unwrap();
        let reader = Self { lab, work, home, steps: page::steps(&markdown).into() };
        reader.install("cluster-init", &binary());
        // These two would reach out of the lab, to the developer's own container engine.
        reader.install("docker", "/bin/false");
        reader.install("kind", "/bin/false");
        reader
    }

    pub fn install(&self, name: &str, program: &str) {
        symlink(program, self.home.join(&format!("bin/{name}"))).unwrap();
    }

    pub fn export(&self, vars: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) {
        let words =
            Vec::from_iter(vars.into_iter().map(|(name, value)| format!("{name}='{}'", value.as_ref())));
        self.shell(&format!("export {}", words.join(" "))).success();
    }

    /// Runs a command of the test's own in the reader's shell. Both of its streams are in `stdout`.
    #[track_caller]
    pub fn shell(&self, command: &str) -> Outcome {
        let bash = self.lab.command("bash").env("HOME", self.home.path());
        bash.args(["-c", &format!("{SHELL}{command}")]).run()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.work.read(path);
        assert!(text.contains(from), "{path} does not have {from}");
        self.work.write(path, text.replace(from, to));
    }

    /// Follows the guide up to the next command that starts with `start`, and stops before it.
    #[track_caller]
    pub fn follow_to(&mut self, start: &str) {
        let is_it = |step: &Step| matches!(step, Step::Run { command, .. } if command.starts_with(start));
        let Some(before) = self.steps.iter().position(is_it) else {
            panic!("no further command is `{start}`")
        };
        for _ in 0..before {
            self.take_step(0);
        }
    }

    /// Follows the guide through that command, and returns what it printed.
    #[track_caller]
    pub fn follow_through(&mut self, start: &str) -> Outcome {
        self.follow_to(start);
        self.take_step(0).unwrap()
    }

    /// Follows the guide through that command, which must exit with `code`.
    #[track_caller]
    pub fn fails(&mut self, start: &str, code: i32) -> Outcome {
        self.follow_to(start);
        self.take_step(code).unwrap()
    }

    /// Follows the guide up to that command, and leaves it out.
    #[track_caller]
    pub fn skip(&mut self, start: &str, reason: &str) {
        self.follow_to(start);
        self.steps.pop_front();
        println!("skipped `{start}`: {reason}");
    }

    #[track_caller]
    fn take_step(&mut self, code: i32) -> Option<Outcome> {
        match self.steps.pop_front().unwrap() {
            Step::Write { path, text } => {
                let directory = self.shell("pwd").success().stdout;
                let below = directory.trim().strip_prefix(self.work.path()).unwrap();
                self.work.write(&format!("{below}/{path}"), text);
                None
            }
            Step::Run { command, shown } => {
                let outcome = self.shell(&command).exits(code);
                print!("$ {command}\n{}", outcome.stdout);
                if let Some(shown) = shown {
                    let real = &outcome.stdout;
                    assert!(
                        page::is_as_shown(real, &shown),
                        "`{command}`\n--- is shown with\n{shown}--- but printed\n{real}"
                    );
                }
                Some(outcome)
            }
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.steps.is_empty(), "the test left out {:#?}", self.steps);
    }
}
