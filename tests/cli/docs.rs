//! The manual agrees with the program.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{bundles::problems, support::*};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(project_path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain([project_path("README.md").into()]);
    pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn bundles_in(page: &str) -> impl Iterator<Item = &str> {
    let blocks = page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    blocks.filter(|block| {
        block
            .lines()
            .find(|line| !line.starts_with('#'))
            .is_some_and(|first| first.starts_with("apiVersion: cluster-init/"))
    })
}

#[test]
fn every_bundle_in_the_docs_has_no_mistakes() {
    // A page shows `cluster-init.yaml`, and not the files beside it.
    let is_expected = |problem: &String| {
        [
            "has no value, and step",
            "offline, so",
            "no such file or directory",
            "there is no values file",
            "there is no encrypted file",
        ]
        .iter()
        .any(|text| problem.contains(text))
    };
    let (mut count, mut wrong) = (0, Vec::new());
    for page in pages() {
        for text in bundles_in(&fs::read_to_string(&page).unwrap()) {
            let found = problems(&folder(&[("cluster-init.yaml", text)]), &["--offline"]).into_iter();
            wrong.extend(found.filter(|it| !is_expected(it)).map(|it| format!("{}: {it}", page.display())));
            count += 1;
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(count >= 5, "only {count} bundles were found");
}

#[test]
fn every_key_of_the_schema_is_in_the_docs() {
    let manual: String = pages().iter().map(|page| fs::read_to_string(page).unwrap()).collect();
    let schema = cluster_init(&["schema"]).run().success().json();
    let types = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys = types.filter_map(|it| it["properties"].as_object()).flat_map(|properties| properties.keys());
    let is_named = |key: &str| manual.contains(&format!("{key}`")) || manual.contains(&format!("{key}:"));
    let absent: Vec<_> = keys.filter(|key| !is_named(key)).collect();
    assert!(absent.is_empty(), "no page names {absent:?}");
}

/// Tells whether a page has a heading to which GitHub gives this anchor.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();
    let mut headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    headings.any(|(_, heading)| {
        let dashed = heading.to_lowercase().replace(' ', "-");
        dashed.replace(|c: char| !c.is_alphanumeric() && c != '-', "") == anchor
    })
}

#[test]
fn every_link_within_the_project_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !file.exists() || !(anchor.is_empty() || has_anchor(&file, anchor)) {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
