//! The architecture's rules, checked against the source.

use std::{fs, path::Path};

use crate::support::project_path;

/// From the top. A module imports only from the rows below its own; the last row's may use each other.
const ROWS: &[&[&str]] = &[
    &["cli"],
    &["run"],
    &["resolve"],
    &["actions"],
    &["engine"],
    &["addons", "report"],
    &["cluster", "secrets", "sources"],
    &["registry"],
    &["aws", "bundle"],
    &["dns", "roots"],
    &["object", "yaml", "retry", "redact", "error"],
];

/// The source files under `path`, with their text up to the tests.
pub fn sources(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") || is_for_tests_only(path) {
        return Vec::new();
    }
    let text = fs::read_to_string(path).unwrap();
    vec![(path.display().to_string(), text.split("#[cfg(test)]\nmod tests {").next().unwrap().into())]
}

fn is_for_tests_only(file: &Path) -> bool {
    let declaration = format!("#[cfg(test)]\nmod {};", file.file_stem().unwrap().display());
    let parents = [file.with_file_name("mod.rs"), file.parent().unwrap().with_extension("rs")];
    parents.iter().any(|parent| fs::read_to_string(parent).is_ok_and(|text| text.contains(&declaration)))
}

fn sources_of(module: &str) -> Vec<(String, String)> {
    let found = sources(Path::new(&project_path(&format!("src/{module}"))));
    assert!(!found.is_empty(), "there is no module {module}");
    found
}

/// The first name of each path that starts at `crate::`, braces or not.
fn imports(text: &str) -> Vec<String> {
    let first_name = |path: &str| -> String {
        path.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let mut names = Vec::new();
    for rest in text.split("crate::").skip(1) {
        let Some(list) = rest.strip_prefix('{') else {
            names.push(first_name(rest));
            continue;
        };
        names.push(first_name(list));
        let mut depth = 0;
        for (index, c) in list.char_indices() {
            match c {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => names.push(first_name(&list[index + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn imports_are_found_however_they_are_written() {
    assert_eq!(imports("use crate::{a::{b, c}, d,\n};\nlet x = crate::e::f();"), ["a", "d", "e"]);
}

#[test]
fn every_module_has_a_row() {
    for entry in fs::read_dir(project_path("src")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(
            ROWS.concat().contains(&name.as_str()) || ["lib.rs", "main.rs"].contains(&name.as_str()),
            "{name}"
        );
    }
}

#[test]
fn a_module_imports_only_from_the_rows_below_its_own() {
    for (index, row) in ROWS.iter().enumerate() {
        let below = ROWS[(index + 1).min(ROWS.len() - 1)..].concat();
        for module in *row {
            for (file, text) in sources_of(module) {
                for name in imports(&text) {
                    assert!(name == *module || below.contains(&name.as_str()), "{file} imports {name}");
                }
            }
        }
    }
}

#[test]
fn each_outside_system_has_one_caller() {
    for (marks, callers) in [
        (&["kube::", "hyper::"][..], &["cluster"][..]),
        (&["aws_config::", "aws_sdk_"], &["aws", "secrets"]),
        (&["process::Command"], &["cli", "cluster", "sources", "registry"]),
        (&["println!", "stdout()", "stderr()"], &["cli"]),
        (
            &["std::fs", "tokio::fs", "std::net::Tcp"],
            &["cli", "resolve", "cluster", "aws", "secrets", "sources", "registry", "dns"],
        ),
        (&["env::var"], &["cli", "cluster", "aws", "secrets", "registry", "roots"]),
    ] {
        for module in ROWS.concat().iter().filter(|module| !callers.contains(module)) {
            for (file, text) in sources_of(module) {
                assert!(!marks.iter().any(|mark| text.contains(mark)), "{file} uses one of {marks:?}");
            }
        }
    }
}

/// A static binary that loads the host's NSS modules can crash, and glibc loads them for each of these calls.
#[test]
fn only_our_resolver_looks_up_names() {
    for (file, text) in ROWS.concat().into_iter().filter(|module| *module != "dns").flat_map(sources_of) {
        let builds_reqwest = text.contains("reqwest") && text.contains("Client::builder()");
        assert!(!builds_reqwest || text.contains(".dns_resolver("), "{file} must give reqwest our resolver");
        for call in ["home_dir(", "lookup_host(", "to_socket_addrs(", "HttpConnector::new()", "reqwest::get("]
        {
            assert!(!text.contains(call), "{file} calls {call}");
        }
    }
}
