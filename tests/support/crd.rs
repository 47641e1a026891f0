//! CRDs for the kinds that tests make up, or whose controllers they play.

use serde_json::{Value, json};

use super::{Lab, eventually};

/// The CRD of a kind that takes any fields, its status among them. `scope` is `Namespaced` or `Cluster`.
pub fn open_crd(api_version: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}

impl Lab {
    /// Creates the CRD unless it exists, and waits until its kind is served.
    pub fn define(&self, crd: &Value) {
        self.api("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", Some(crd));
        self.await_served(crd["metadata"]["name"].as_str().unwrap());
    }

    /// Waits until a client can discover and list the kind of the CRD with this name. `kubectl wait` cannot do
    /// that, because it fails on a CRD that has no conditions yet.
    #[track_caller]
    pub fn await_served(&self, crd: &str) {
        eventually(&format!("{crd} to be served"), || self.try_kubectl(&["get", crd]).code == 0);
    }
}
