//! Finds what a chart asks about the cluster, by reading its templates.
//!
//! A chart that asks nothing is rendered without waiting for the cluster, and a pack warns only about the
//! differences that its charts can notice.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    capabilities::{Capabilities, leading_number, minor_of},
    template::{Token, actions},
};
use crate::object::Fields;

/// Packs store this type, so its format must stay compatible.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Questions {
    /// The APIs that the chart asks for by name.
    pub apis: BTreeSet<String>,
    /// Whether it also asks for APIs whose names it computes.
    pub any_api: bool,
    /// The minor versions of Kubernetes that it compares the cluster's with.
    pub minors: BTreeSet<u64>,
    /// Whether it also uses the version in some other way, such as for an image's tag.
    pub any_version: bool,
}

impl Questions {
    pub fn everything() -> Self {
        Self { any_api: true, any_version: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        !self.asks_for_apis() && !self.asks_for_version()
    }

    pub fn asks_for_apis(&self) -> bool {
        self.any_api || !self.apis.is_empty()
    }

    pub fn asks_for_version(&self) -> bool {
        self.any_version || !self.minors.is_empty()
    }

    pub fn forget_version(&mut self) {
        (self.minors, self.any_version) = (BTreeSet::new(), false);
    }

    /// Whether the chart may render differently for these two versions. Patch levels are not compared.
    pub fn tells_apart(&self, one: &str, other: &str) -> bool {
        let Some((one, other)) = minor_of(one).zip(minor_of(other)) else { return false };
        let is_compared = self.minors.range(one.min(other)..=one.max(other)).next().is_some();
        one != other && (self.any_version || is_compared)
    }

    /// Whether the chart may get a wrong answer from Helm's own list of built-in APIs.
    pub fn may_find_removed_api(&self, served: &BTreeSet<String>) -> bool {
        self.any_api || self.removed_apis(served).next().is_some()
    }

    /// Lists the versions of built-in groups that the chart asks for and that are not served.
    pub fn removed_apis<'a>(&'a self, served: &'a BTreeSet<String>) -> impl Iterator<Item = &'a String> {
        let built_in = Capabilities::built_in(None).apis;
        let is_built_in = move |group: &str| {
            ["extensions", "internal.apiserver.k8s.io", "resource.k8s.io", "storagemigration.k8s.io"]
                .contains(&group)
                || built_in.iter().any(|api| api.split('/').next() == Some(group))
        };
        let is_version =
            move |api: &&String| api.rsplit_once('/').is_some_and(|(group, _)| is_built_in(group));
        self.apis.difference(served).filter(is_version)
    }
}

/// Collects the questions of a chart, one file at a time.
#[derive(Default)]
pub struct Scanner {
    questions: Questions,
    /// Every string that looks like an API. A chart that computes its questions probably asks for these.
    named_apis: BTreeSet<String>,
}

impl Scanner {
    /// `name` is the file's path within its chart or subchart.
    pub fn file(&mut self, name: &str, content: &[u8]) {
        let Ok(text) = str::from_utf8(content) else { return };
        if name.rsplit('/').next() == Some("Chart.yaml") {
            let constraint = text.lines().find_map(|line| line.split_once("kubeVersion:"));
            self.questions.minors.extend(constraint.into_iter().flat_map(|(_, rest)| minors_in(rest)));
        } else if !name.starts_with("crds/") && !name.ends_with(".md") && !name.ends_with(".gotmpl") {
            // Any other file may be a template, because a chart can pass it to `tpl`.
            self.template(text);
        }
    }

    /// A value may be a template too.
    pub fn values(&mut self, values: &Value) {
        values.strings().for_each(|text| self.template(text));
    }

    pub fn finish(mut self) -> Questions {
        if self.questions.any_api {
            self.questions.apis.append(&mut self.named_apis);
        }
        self.questions
    }

    fn template(&mut self, text: &str) {
        for action in actions(text) {
            for (index, token) in action.iter().enumerate() {
                match *token {
                    Token::Literal(text) if is_api(text) => _ = self.named_apis.insert(text.into()),
                    Token::Word(word, _) => self.word(word, action.get(index + 1), &action),
                    Token::Literal(_) | Token::Punctuation => {}
                }
            }
        }
    }

    fn word(&mut self, word: &str, next: Option<&Token>, action: &[Token]) {
        let questions = &mut self.questions;
        if let (true, Some(Token::Literal(api))) = (word.ends_with(".APIVersions.Has"), next) {
            questions.apis.insert((*api).into());
        } else if word.contains(".APIVersions") {
            questions.any_api = true;
        } else if word.contains(".KubeVersion") {
            let is_comparison = action.iter().any(|token| matches!(token, Token::Word("semverCompare", _)));
            let literals = action.iter().filter_map(|token| match token {
                Token::Literal(text) if is_comparison => Some(*text),
                _ => None,
            });
            let minors: Vec<_> = literals.flat_map(minors_in).collect();
            questions.any_version |= minors.is_empty();
            questions.minors.extend(minors);
        } else if word.ends_with(".Capabilities") {
            (questions.any_api, questions.any_version) = (true, true);
        }
    }
}

/// Returns 19 and 30 for `>=1.19.0-0 <v1.30`.
fn minors_in(constraint: &str) -> impl Iterator<Item = u64> {
    let versions = constraint.split(|c: char| !c.is_ascii_digit() && c != '.');
    versions.filter_map(|version| leading_number(version.strip_prefix("1.")?))
}

/// Whether the text has the form `GROUP/VERSION` or `GROUP/VERSION/KIND`.
fn is_api(text: &str) -> bool {
    let parts: Vec<_> = text.split('/').collect();
    let is_plain =
        |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || ".-".contains(c));
    let is_version = |part: &str| part.strip_prefix('v').and_then(leading_number).is_some();
    matches!(parts.as_slice(), [_, version] | [_, version, _] if is_version(version))
        && parts.iter().all(is_plain)
}
