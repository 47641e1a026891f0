//! The record of how a pack was made. Later releases read it, so its format must stay compatible.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{assumptions::Assumption, vars::Vars};
use crate::{
    error::{Problem, Problems},
    sources::Files,
};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PackRecord {
    /// The vars that were given when the pack was made. They override the defaults.
    pub vars: BTreeMap<String, String>,
    /// The vars that were used to choose or render the sources. Their values cannot change any more.
    pub frozen_vars: BTreeMap<String, String>,
    /// Maps a source's digest to the placeholders (`scope.name`) that its files mention.
    pub mentions: BTreeMap<String, BTreeSet<String>>,
    /// The `--mirror` flags that were given when the pack was made.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mirrors: BTreeMap<String, String>,
    /// What the charts were told about the cluster. It is empty in a pack from an earlier version, which
    /// therefore gets no warning if the cluster differs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<Assumption>,
}

impl PackRecord {
    /// Reads the pack's record. If the bundle is a directory, the record is empty.
    pub fn of(files: &Files) -> Result<Self, Problem> {
        let read = files.record().map_or_else(|| Ok(Self::default()), Self::deserialize);
        read.map_err(|error| Problem::new(format!("the pack's record is damaged: {error}")))
    }

    pub fn changed_vars(&self, vars: &Vars) -> Problems {
        let changed = self.frozen_vars.iter().filter(|(name, value)| vars.value(name) != Some(value));
        let problems = changed.map(|(name, _)| {
            Problem::new(format!("the var `{name}` cannot change: this pack's sources were frozen with it"))
                .hint("pack the bundle's directory again, with the new value")
        });
        Problems(problems.collect())
    }
}
