//! The settings of a release, in the same form whether they come from Flux or from Argo CD.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values;
use crate::{
    error::{Place, Problem},
    object::Object,
    sources::{
        directory::Directory,
        helm::{
            fetched::FetchedChart,
            keys::{Helm, Switches, is_exact},
        },
        source::skipped_offline,
    },
};

/// Packs store this type, so its format must stay compatible.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub chart: ChartAddress,
    pub release_name: String,
    pub namespace: String,
    /// Where the release is recorded, if that is not `namespace`.
    pub storage_namespace: Option<String>,
    pub values: Value,
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    pub switches: Switches,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_from_argocd: bool,
    /// The Secrets that gave values, each with only the key that was read, so that a pack can mask them too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Value>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ChartAddress {
    pub chart: String,
    pub repo: Option<String>,
    pub version: Option<String>,
    pub plain_http: bool,
}

impl ChartAddress {
    /// Returns the address of a chart in a repository, which may be an OCI registry.
    pub fn in_repository(url: &str, name: &str) -> Self {
        match url.starts_with("oci://") {
            true => Self { chart: format!("{}/{name}", url.trim_end_matches('/')), ..Self::default() },
            false => Self { chart: name.into(), repo: Some(url.into()), ..Self::default() },
        }
    }

    /// Returns `keys` with this address in place of their own.
    pub fn in_keys(&self, keys: &Helm) -> Helm {
        let Self { chart, repo, version, plain_http } = self.clone();
        Helm { from: None, chart, repo, version, plain_http, ..keys.clone() }
    }
}

/// What is needed to read the settings of a release, besides the object that describes it.
pub struct Surroundings<'a> {
    pub directory: &'a Directory,
    /// The keys beside `from`.
    pub keys: &'a Helm,
    /// The values that are given beside `from`, merged into one.
    pub overrides: Value,
    pub step_namespace: Option<&'a str>,
    pub vars: &'a BTreeMap<String, String>,
    /// Every object that was found, including the release's own.
    pub objects: &'a [Object],
}

impl Surroundings<'_> {
    /// Combines what Git says about the chart with the keys beside `from`, which win. `in_git` is the chart's
    /// address, or the reason why it has none, and `name` is its name in a repository.
    pub fn address(
        &self,
        in_git: Result<ChartAddress, Problem>,
        name: Option<&str>,
        version: Option<&str>,
        place: &Place,
    ) -> Result<ChartAddress, Problem> {
        let Helm { chart, repo, plain_http, .. } = self.keys;
        let mut address = match (repo, name) {
            _ if !chart.is_empty() => {
                ChartAddress { chart: chart.clone(), repo: repo.clone(), ..ChartAddress::default() }
            }
            (Some(repo), Some(name)) => ChartAddress::in_repository(repo, name),
            (Some(_), None) => {
                return Err(Problem::new("`repo` needs a `chart`, since Git gives this chart by its URL"));
            }
            (None, _) => in_git?,
        };
        address.plain_http |= plain_http;
        if let Some(version) = &self.keys.version {
            if let (true, Some((untagged, _))) = (chart.is_empty(), address.chart.split_once("@sha256:")) {
                address.chart = untagged.into();
            }
            address.version = Some(version.clone());
        } else if !address.in_keys(self.keys).is_local() && !address.chart.contains("@sha256:") {
            let version = version.unwrap_or("*").trim_start_matches(['=', ' ']);
            if !is_exact(version) {
                return Err(Problem::at(
                    place,
                    format!("the chart's version `{version}` is not an exact one"),
                )
                .hint("pin it in Git, or give the `version` to start with beside `from`"));
            }
            address.version = Some(version.into());
        }
        Ok(address)
    }

    /// Fetches the chart, for a release that names values files within it.
    pub async fn chart(&self, address: &ChartAddress) -> Result<FetchedChart, Problem> {
        let helm = address.in_keys(self.keys);
        if self.directory.is_offline && !helm.is_local() {
            return Err(skipped_offline());
        }
        FetchedChart::fetch(&helm, &self.directory.root).await
    }
}

/// Reads a values file that is part of the chart. Returns `None` if the chart has no such file.
pub fn values_in_chart(chart: &FetchedChart, name: &str) -> Result<Option<Value>, Problem> {
    let content = chart.file(name.trim_start_matches("./"));
    content
        .map(|bytes| values::parse(&format!("the chart's {name}"), &String::from_utf8_lossy(bytes)))
        .transpose()
}

/// Returns the string at a JSON pointer, unless it is empty, which Flux and Argo CD take as unset.
pub fn given<'a>(object: &'a Value, pointer: &str) -> Option<&'a str> {
    object.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}
