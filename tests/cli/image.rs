//! `image/`, as far as it can be tried with no container engine.

use std::{fs, path::Path};

use crate::{
    lambda::{AARCH64, PT_INTERP, PT_LOAD, X86_64, elf},
    layers::sources,
    support::{Cmd, Folder, folder, project_path},
};

fn build(files: &Folder, binary: &str) -> Cmd {
    let roots = files.write("roots.crt", "");
    Cmd::new(&project_path("image/build")).args([
        "--binary",
        binary,
        "--ca-roots",
        &roots,
        &files.join("image.tar"),
    ])
}

#[test]
fn docker_is_sent_all_that_cargo_needs() {
    let context = folder(&[]);
    let rules = fs::read_to_string(project_path("image/Dockerfile.dockerignore")).unwrap();
    let sent = rules.lines().filter_map(|rule| rule.strip_prefix('!'));
    let archive = context.join("context.tar");
    Cmd::new("tar").args(["-cf", &archive]).args(sent).current_dir(&project_path("")).run().success();
    Cmd::new("tar").args(["-xf", &archive]).current_dir(context.path()).run().success();
    assert_eq!(targets_but_tests(context.path()), targets_but_tests(&project_path("")));

    let included = included_by(context.path());
    assert!(included.contains(&context.join("bootstrap-bundles")), "{included:?}");
    for path in included.iter().chain(&["Cargo.lock", "scripts/build"].map(|name| context.join(name))) {
        assert!(fs::exists(path).unwrap(), "the build reads {path}, which Docker is not sent");
    }
    let dangling = Cmd::new("find").args(["-L", context.path(), "-type", "l"]).run().success().stdout;
    assert_eq!(dangling, "", "these link to something that Docker is not sent");
}

/// The paths that the compiler reads besides the modules, not counting those of the unit tests.
fn included_by(project: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for (file, text) in sources(&Path::new(project).join("src")) {
        for mark in ["include!(", "include_str!(", "include_bytes!(", "include_dir!(", "#[path ="] {
            for literal in text.split(mark).skip(1).filter_map(|rest| rest.split('"').nth(1)) {
                let path = Path::new(&file).with_file_name(literal.replace("$CARGO_MANIFEST_DIR", project));
                paths.push(path.display().to_string());
            }
        }
    }
    paths
}

/// Cargo builds nothing while a target that `Cargo.toml` names, even a benchmark, is absent.
fn targets_but_tests(project: &str) -> Vec<String> {
    let cargo = Cmd::new(env!("CARGO")).args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata = cargo.current_dir(project).run().success().json();
    let targets = metadata["packages"][0]["targets"].as_array().unwrap().iter();
    targets.filter(|it| it["kind"][0] != "test").map(|it| it["name"].to_string()).collect()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU tools")]
fn the_image_has_its_binarys_architecture() {
    let files = folder(&[]);
    for (machine, architecture) in [(X86_64, "amd64"), (AARCH64, "arm64")] {
        build(&files, &files.write("binary", elf(machine, PT_LOAD, b"code"))).run().success();
        let config = Cmd::new("tar").args(["-xOf", &files.join("image.tar"), "config.json"]).run().success();
        assert_eq!(config.json()["architecture"], architecture);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU tools")]
fn a_binary_that_could_not_start_in_the_image_is_refused() {
    let files = folder(&[]);
    build(&files, "/bin/bash").run().exits(2).stderr_has("needs shared libraries");
    for machine in [X86_64, AARCH64] {
        let dynamic = files.write("binary", elf(machine, PT_INTERP, b"/lib/loader\0"));
        build(&files, &dynamic).run().exits(2).stderr_has("needs shared libraries");
    }
    build(&files, &project_path("README.md")).run().exits(2).stderr_has("not a Linux program");
}
