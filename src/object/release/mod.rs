//! A Helm release, and the part that each object plays in it.

pub mod generated;
pub mod history;
pub mod hook;
pub mod pieces;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Fields;
use generated::Generated;

/// The annotations that tell Helm which release owns an object.
pub const NAME_ANNOTATION: &str = "meta.helm.sh/release-name";
pub const NAMESPACE_ANNOTATION: &str = "meta.helm.sh/release-namespace";

/// Returns the namespace and name of the release that an object is marked with.
pub fn owner_of(object: &Value) -> Option<(&str, &str)> {
    object.annotation(NAMESPACE_ANNOTATION).zip(object.annotation(NAME_ANNOTATION))
}

/// One installation of a chart.
#[derive(Clone, Default, PartialEq)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    /// The namespace of the release's records, or `None` if no record is to be written.
    pub storage_namespace: Option<String>,
    /// The user's values, merged.
    pub values: Value,
    /// `None` if the release comes from a pack that was made before packs held this.
    pub chart: Option<Chart>,
    /// Whether the settings come from an Argo CD Application.
    pub is_from_argocd: bool,
    /// A checksum of the chart, values and objects. It is empty until the step prepares the release.
    pub digest: String,
}

impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the Helm release {}/{}", self.namespace, self.name)
    }
}

/// What we know of a rendered chart besides the objects that it installs. Packs store this.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Chart {
    /// The content of `Chart.yaml`.
    pub metadata: Value,
    /// The content of `values.yaml`.
    pub defaults: Value,
    /// The defaults of each enabled subchart, which replace that key of `defaults` in the release's record.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub subchart_defaults: Map<String, Value>,
    /// The hooks that an install does not run. Helm runs them later, from the release's record.
    pub other_hooks: Vec<OtherHook>,
    pub generated: Vec<Generated>,
    /// The API version, kind, namespace and name of each `lookup` that the chart called, and that found nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<Value>,
    /// Why the chart may have called `lookup` for more than these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked_lookups: Option<String>,
    /// Whether a template asks if this is an install or an upgrade, or for the revision.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reads_revision: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OtherHook {
    pub template: String,
    pub value: Value,
}

/// Links an object to its release.
#[derive(Clone, PartialEq)]
pub struct Member {
    /// All objects of one release share this allocation.
    pub release: Arc<Release>,
    /// The chart's file that the object came from, such as `app/templates/service.yaml`.
    pub template: String,
    pub treatment: Treatment,
}

impl Member {
    pub fn is_in_crds(&self) -> bool {
        is_in_crds(&self.template)
    }
}

/// What a step does with an object of a release.
#[derive(Clone, PartialEq)]
pub enum Treatment {
    Apply,
    /// The object is a hook's Job or Pod. One that is left from an earlier run is deleted first.
    RunAgain,
    /// The object is a hook that has run, and that its delete policy has removed or a later object has replaced.
    AlreadyRan,
    /// The object is not written, because this tool or controller manages it.
    LeaveTo(String),
}

/// Whether the file is in `CHART/crds/`, or in the `crds/` of a subchart at any depth.
pub fn is_in_crds(template: &str) -> bool {
    template.split('/').skip(1).step_by(2).find(|directory| *directory != "charts") == Some("crds")
}
