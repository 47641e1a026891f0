//! Finds the defaults of a chart's subcharts, which Helm records with those of the chart itself.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    archive::{self, ChartFiles},
    fetched::CHART_FILE,
    rendering::merged,
};
use crate::{object::Fields, yaml::Text};

const VALUES_FILE: &str = "values.yaml";

/// Returns the defaults of each subchart that the user's `values` leave enabled, under its name or alias. What
/// the chart's own `values.yaml` sets for a subchart is included.
pub fn defaults(files: &ChartFiles, values: &Value) -> Map<String, Value> {
    let (chart, own) = (Chart::of(files, 0), read(files, VALUES_FILE));
    let values = merged(vec![own.clone(), values.clone()]);
    let enabled = chart.enabled(&values, &values["tags"]);
    // Helm adds them while it imports values, which it does only for a chart that declares a dependency.
    if enabled.iter().all(|(_, _, is_declared)| !is_declared) {
        return Map::new();
    }
    chart.below(&own, &values, &values["tags"])
}

struct Chart {
    metadata: Value,
    defaults: Value,
    subcharts: Vec<Chart>,
}

impl Chart {
    fn of(files: &ChartFiles, depth: usize) -> Self {
        let mut found = BTreeMap::<&str, ChartFiles>::new();
        for (name, content) in files.iter().filter(|_| depth < archive::DEEPEST) {
            let Some(path) = name.strip_prefix("charts/").filter(|it| !it.starts_with(['_', '.'])) else {
                continue;
            };
            match path.split_once('/') {
                Some((folder, name)) => found.entry(folder).or_default().push((name.into(), content.clone())),
                None => found.extend(archive::unpack(content).ok().map(|files| (path, files))),
            }
        }
        // A chart of `apiVersion: v1` lists its dependencies in a file of their own.
        let metadata = merged(vec![read(files, CHART_FILE), read(files, "requirements.yaml")]);
        let subcharts = found.values().map(|files| Self::of(files, depth + 1)).collect();
        Self { metadata, defaults: read(files, VALUES_FILE), subcharts }
    }

    /// Returns the defaults of the enabled subcharts. `defaults` are this chart's, with what its parents set
    /// for it, and `values` are those with the user's over them.
    fn below(&self, defaults: &Value, values: &Value, tags: &Value) -> Map<String, Value> {
        let entry = |(key, subchart, _): (&str, &Self, bool)| {
            let seen = |parent: &Value| {
                let global = merged(vec![parent["global"].clone()]);
                merged(vec![subchart.defaults.clone(), parent[key].clone(), json!({"global": global})])
            };
            let defaults = seen(defaults);
            let below = subchart.below(&defaults, &seen(values), tags);
            (key.to_owned(), merged(vec![defaults, below.into()]))
        };
        self.enabled(values, tags).into_iter().map(entry).collect()
    }

    /// Returns each enabled subchart with the key of its values, and whether it is declared as a dependency.
    fn enabled(&self, values: &Value, tags: &Value) -> Vec<(&str, &Self, bool)> {
        let dependencies = self.metadata.list_at("/dependencies");
        let mut enabled = Vec::new();
        for dependency in dependencies {
            let named = self.subcharts.iter().filter(|it| it.metadata["name"] == dependency["name"]);
            let subchart = named.min_by_key(|it| it.metadata["version"] != dependency["version"]);
            let key =
                dependency.text_at("/alias").filter(|it| !it.is_empty()).or(dependency.text_at("/name"));
            let (Some(subchart), Some(key)) = (subchart, key) else { continue };
            if is_enabled(dependency, &merged(vec![json!({key: subchart.defaults}), values.clone()]), tags) {
                enabled.push((key, subchart, true));
            }
        }
        let is_undeclared =
            |it: &&Self| dependencies.iter().all(|other| other["name"] != it.metadata["name"]);
        let undeclared = self.subcharts.iter().filter(is_undeclared);
        enabled.extend(undeclared.filter_map(|it| Some((it.metadata.text_at("/name")?, it, false))));
        enabled
    }
}

/// The first path of `condition` that leads to a boolean decides. Otherwise one true tag beats any false ones.
fn is_enabled(dependency: &Value, values: &Value, tags: &Value) -> bool {
    let mut paths = dependency.text_at("/condition").unwrap_or_default().trim().split(',');
    let condition = paths.find_map(|path| path.split('.').fold(values, |at, key| &at[key]).as_bool());
    let tagged = dependency.list_at("/tags").iter().filter_map(|tag| tags[tag.as_str()?].as_bool()).max();
    condition.or(tagged).unwrap_or(true)
}

/// Helm has rendered the chart by now, so a file that cannot be read is one that it ignores.
fn read(files: &ChartFiles, name: &str) -> Value {
    let text = files.iter().find(|(found, _)| found == name).and_then(|(_, it)| Text::decode(name, it).ok());
    merged(text.and_then(|text| text.values().ok()).unwrap_or_default())
}
