//! Input past a limit is refused in little memory, and input below the limits is taken.

use std::{
    fs,
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
};

use flate2::{Compression, write::GzEncoder};

use crate::{
    reading::{config_map, one_step},
    support::*,
};

const MIB: usize = 1 << 20;

/// Runs `check` with 256 MB for its data, so that a refusal which needs more is a crash.
#[track_caller]
fn refused(bundle: &str, expected: &str) {
    // macOS has no such limit.
    let script = if cfg!(target_os = "linux") { r#"ulimit -d 250000 && exec "$@""# } else { r#"exec "$@""# };
    let limited = ["-c", script, "sh", &binary(), "check", bundle];
    Cmd::new("sh").args(limited).run().exits(2).stderr_has(expected);
}

fn with_value(value: &str) -> Folder {
    folder(&[("a.yaml", &format!("{}value: {value}\n", config_map("a")))])
}

fn sparse(path: String, bytes: usize) {
    fs::File::create(path).unwrap().set_len(bytes as u64).unwrap();
}

#[test]
fn a_source_is_at_most_64_mib() {
    let bundle = one_step("apply: [huge.yaml]", &[]);
    sparse(bundle.join("huge.yaml"), 10_000 * MIB);
    refused(bundle.path(), "larger than the limit of 64 MiB");

    let together = folder(&[]);
    (0..9).for_each(|number| sparse(together.join(&format!("{number}.yaml")), 8 * MIB));
    refused(together.path(), "larger than the limit of 64 MiB");
    refused("/dev/zero", "larger than the limit of 64 MiB");
}

#[test]
fn a_source_has_at_most_50_000_objects() {
    let documents = |count| (0..count).map(|n| config_map(&format!("c{n}")) + "---\n").collect::<String>();
    refused(folder(&[("a.yaml", &documents(50_001))]).path(), "more than the limit of 50000 objects");
    let items = format!("{{apiVersion: v1, kind: ConfigMapList, items: [{}]}}", "{},".repeat(50_001));
    refused(folder(&[("a.yaml", &items)]).path(), "more than the limit of 50000 objects");
    let aliased = format!(
        "{{kind: List, a: &a [{}], items: [{}]}}",
        "{kind: A},".repeat(300),
        "{kind: List, items: *a},".repeat(200)
    );
    // The padding buys the memory for the aliases.
    let aliased = aliased + &" ".repeat(MIB / 8);
    refused(folder(&[("a.yaml", &aliased)]).path(), "more than the limit of 50000 objects");
    let most = folder(&[("a.yaml", &documents(50_000))]);
    cluster_init(&["check", most.path()]).run().success().stdout_has("50000 objects");
}

#[test]
fn a_source_of_millions_of_tiny_values_is_never_built() {
    let file = format!("{}value: [{}]\n", config_map("a"), "{a: 1},".repeat(340_000));
    let bundle = folder(&[("a.yaml", &file), ("b.yaml", &file)]);
    refused(bundle.path(), "more than the limit of 2000000 keys and values");
}

#[test]
fn what_comes_before_the_place_of_a_refusal_is_not_built() {
    let value = format!("[{}{}{}]", "{a},".repeat(400_000), "[".repeat(200), "]".repeat(200));
    refused(with_value(&value).path(), "deeper than the limit of 128 levels");
}

#[test]
fn lines_and_commas_are_counted_before_anything_is_parsed() {
    for (unit, what) in [("\n", "lines"), ("#\r", "lines"), ("---\r\n", "lines"), ("1,", "commas")] {
        for file in ["a.yaml", "cluster-init.yaml"] {
            let bundle = folder(&[(file, &unit.repeat(4_000_001))]);
            refused(bundle.path(), &format!("more than the limit of 4000000 {what}"));
        }
    }
}

#[test]
fn nesting_is_at_most_128_deep() {
    let json = format!(r#"{{"kind": {}"#, "[".repeat(5 * MIB));
    let bundles = [
        with_value(&"[".repeat(MIB)),
        with_value(&format!("\n{}", "- ".repeat(MIB))),
        folder(&[("a.json", &json)]),
    ];
    for bundle in bundles {
        refused(bundle.path(), "deeper than the limit of 128 levels");
    }
}

#[test]
fn aliases_cannot_expand_without_bound() {
    let levels = (1..30).map(|level| format!("\n- &a{level} [{}]", format!("*a{},", level - 1).repeat(9)));
    let bomb = format!("\n- &a0 {{a: b}}{}", levels.collect::<String>());
    // The allowance grows with the file, so a large one reaches the most that is ever allowed.
    let padded = format!("{bomb}\n# {}", "x".repeat(MIB));
    let long_string = format!("[&a {}, {}]", "x".repeat(MIB), "*a,".repeat(10_000));
    for value in [&bomb, &padded, &long_string] {
        refused(with_value(value).path(), "aliases expand past the limit");
    }
    refused(folder(&[("cluster-init.yaml", &padded)]).path(), "aliases expand past the limit");

    let file = format!("{}value: [&a {}, {}]", config_map("a"), "x".repeat(MIB), "*a,".repeat(70));
    refused(folder(&[("a.yaml", &file), ("b.yaml", &file)]).path(), "aliases expand past the limit");
}

#[test]
fn a_symlink_loop_is_named() {
    for (target, expected) in [("..", "is a symlink loop"), ("link", "too many levels of symbolic links")] {
        let bundle = folder(&[("more/a.yaml", &config_map("a"))]);
        symlink(target, bundle.join("more/link")).unwrap();
        refused(bundle.path(), expected);
    }
}

#[test]
fn a_directory_behind_many_symlinks_is_read_once() {
    let bundle = folder(&[("30/a.yaml", &config_map("a"))]);
    for level in 0..30 {
        fs::create_dir(bundle.join(&level.to_string())).unwrap();
        for link in ["left", "right"] {
            symlink(format!("../{}", level + 1), bundle.join(&format!("{level}/{link}"))).unwrap();
        }
    }
    cluster_init(&["check", bundle.path()]).run().success().stdout_has("1 object");
}

#[test]
fn a_pack_unpacks_to_at_most_128_mib() {
    let index = r#"{"formatVersion": 1, "texts": ["a", "b", "c"], "digests": {}, "sources": {}}"#;
    let blank = vec![b' '; 60 * MIB];
    let entries = [("index.json", index.as_bytes()), ("record.json", b"{}")];
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, bytes) in
        entries.into_iter().chain(["files/0", "files/1", "files/2"].map(|name| (name, &blank[..])))
    {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, bytes).unwrap();
    }
    let mut pack = tempfile::NamedTempFile::new().unwrap();
    pack.write_all(&archive.into_inner().unwrap().finish().unwrap()).unwrap();
    refused(pack.path().to_str().unwrap(), "larger than the limit of 128 MiB");
}

#[test]
fn more_steps_than_the_report_can_hold_are_refused() {
    let check = |count: usize| {
        let step = |n| format!("- {{name: s{n}, waitFor: [{{kind: Node, name: a}}]}}\n");
        let file =
            format!("apiVersion: cluster-init/v1\nsteps:\n{}", (0..count).map(step).collect::<String>());
        cluster_init(&["check", folder(&[("cluster-init.yaml", &file)]).path()]).run()
    };
    check(2000).success();
    check(2001).exits(2).stderr_has("the report can hold 2000");
}

#[test]
fn a_low_limit_on_open_files_is_raised_as_far_as_allowed() {
    // This stand-in for Kustomize inherits the limit, and tells it.
    let programs = folder(&[("kustomize", "#!/bin/sh\necho \"files: $(ulimit -n)!\" >&2; exit 1\n")]);
    fs::set_permissions(programs.join("kustomize"), fs::Permissions::from_mode(0o755)).unwrap();
    let bundle = folder(&[("kustomization.yaml", "resources: []")]);
    for (limit, expected) in [("-Sn 256", "files: 1024!"), ("-n 300 && ulimit -Sn 256", "files: 300!")] {
        let script = format!(r#"ulimit {limit} && exec "$@""#);
        let check = Cmd::new("/bin/sh").args(["-c", &script, "sh", &binary(), "check", bundle.path()]);
        check.env("PATH", programs.path()).run().exits(2).stderr_has(expected);
    }
}
