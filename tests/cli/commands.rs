//! The command line as a whole: help, the schema and completions.

use crate::{bundles::config_map, support::*};

/// As `--help` lists them.
fn commands() -> Vec<String> {
    let help = cluster_init(&["--help"]).run().success().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(Into::into).collect()
}

#[test]
fn every_command_has_help_with_an_example() {
    assert!(commands().len() >= 11, "{:?}", commands());
    for command in commands() {
        let help = cluster_init(&[&command, "--help"]).run().success();
        help.stdout_has("Examples:").stdout_has(&format!("cluster-init {command}"));
    }
}

#[test]
fn the_version_is_the_crates() {
    let version = cluster_init(&["--version"]).run().success().stdout;
    assert_eq!(version, format!("cluster-init {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn completions_cover_every_command() {
    let commands = commands();
    for shell in ["bash", "zsh", "fish"] {
        let script = cluster_init(&["completions", shell]).run().success().stdout;
        assert!(
            commands.iter().all(|command| script.contains(command)) && script.contains("var-file"),
            "{shell}"
        );
    }
    cluster_init(&["completions", "sh"]).run().exits(2).stderr_has("bash");
}

#[test]
fn bash_completes_commands_flags_and_values() {
    const COMPLETE: &str = r#"
        eval "$(cat)"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        function=$(complete -p cluster-init) && function=${function#*-F }
        "${function%% *}" "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        printf %s "${COMPREPLY[*]}"
    "#;
    let script = cluster_init(&["completions", "bash"]).run().success().stdout;
    for (typed, offered) in [
        ("sta", "status"),
        ("plan bundle --va", "--var --var-file"),
        ("status --log-format j", "json"),
        ("new argo", "argocd argocd-helm argocd-operator"),
    ] {
        let bash = Cmd::new("bash").args(["-c", COMPLETE, "bash", "cluster-init"]).args(typed.split(' '));
        assert_eq!(bash.stdin(&script).run().success().stdout, offered, "{typed}");
    }
}

#[test]
fn the_schema_is_whole_and_describes_the_file() {
    let outcome = cluster_init(&["schema"]).run().success();
    let schema = outcome.json();
    assert_eq!(schema["properties"]["apiVersion"]["const"], "cluster-init/v1");
    assert_eq!(schema["definitions"]["Step"]["required"], serde_json::json!(["name"]));
    for reference in outcome.stdout.split("\"$ref\": \"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(schema.pointer(pointer).is_some(), "{pointer} is not defined");
    }
}

#[test]
fn a_bundle_can_be_named_by_its_file() {
    let bundle =
        crate::bundles::bundle("steps: [{name: a, apply: [a.yaml]}]", &[("a.yaml", &config_map("a", "{}"))]);
    for path in ["cluster-init.yaml", ".", "a.yaml"] {
        cluster_init(&["check", path])
            .current_dir(bundle.path())
            .run()
            .success()
            .stdout_has("1 step, 1 object\n");
    }
}

#[test]
fn a_place_that_cannot_be_used_is_bad_usage() {
    let bundle = folder(&[("a.yaml", &config_map("a", "{}"))]);
    cluster_init(&["check", &bundle.join("absent")]).run().exits(2).stderr_has("absent");
    cluster_init(&["render", bundle.path(), "--step", "manifest"]).run().exits(2).stderr_has("`manifests`?");
    for file in [bundle.join("absent/a.pack"), bundle.path().into(), "-".into()] {
        cluster_init(&["pack", bundle.path(), &file])
            .current_dir(bundle.path())
            .run()
            .exits(2)
            .stderr_has("cannot write");
    }
}
