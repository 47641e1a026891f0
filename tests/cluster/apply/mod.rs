//! The apply engine against a real API server.

mod connection;
mod errors;
mod in_the_way;
mod like_kubectl;
mod order;
mod recreate;
mod wake;

use serde_json::{Value, json};

use crate::support::*;

/// A bundle of one step in the namespace `name`. `more` holds further keys of the step, each with its comma.
pub fn one_step(name: &str, more: &str, objects: &[Value]) -> Folder {
    let settings = format!(
        "{{apiVersion: cluster-init/v1, name: {name}, steps: [{{name: main, namespace: {name}, {more} apply: [objects.yaml]}}]}}"
    );
    let manifests: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
    folder(&[("cluster-init.yaml", &settings), ("objects.yaml", &manifests)])
}

pub fn object(api_version: &str, kind: &str, name: &str, more: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), more)
}

pub fn with(mut object: Value, more: Value) -> Value {
    json_patch::merge(&mut object, &more);
    object
}

pub fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"data": data}))
}

pub fn service(name: &str, spec: Value) -> Value {
    object("v1", "Service", name, json!({"spec": with(json!({"ports": [{"port": 80}]}), spec)}))
}

/// With no replicas, so that it is ready with no node.
pub fn deployment(name: &str, app: &str) -> Value {
    let container = json!({"name": "main", "image": "lab.test/busybox:1"});
    let template = json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": {"app": app}}, "template": template});
    object("apps/v1", "Deployment", name, json!({"spec": spec}))
}

/// Of the kind `Widget`, whose plural could not be guessed.
pub fn widget_crd(group: &str) -> Value {
    open_crd(&format!("{group}/v1"), "Widget", "widgetry", "Namespaced")
}

pub fn widget(group: &str, name: &str) -> Value {
    object(&format!("{group}/v1"), "Widget", name, json!({}))
}

/// A fail-closed webhook on all writes in `namespace`.
pub fn webhook(namespace: &str, client: Value) -> Value {
    let hook = json!({
        "name": format!("{namespace}.lab.test"),
        "clientConfig": client,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{
            "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"],
            "operations": ["CREATE", "UPDATE"], "scope": "Namespaced",
        }],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let kind = "ValidatingWebhookConfiguration";
    object("admissionregistration.k8s.io/v1", kind, namespace, json!({"webhooks": [hook]}))
}

pub fn missing_service() -> Value {
    json!({"service": {"namespace": "default", "name": "nobody"}})
}

pub fn report(lab: &Lab) -> Value {
    let map = lab.api("GET", "/api/v1/namespaces/kube-system/configmaps/cluster-init", None);
    serde_json::from_str(map["data"]["report.json"].as_str().unwrap()).unwrap()
}

/// So that a bundle of another name can run.
pub fn forget_report(lab: &Lab) {
    lab.api("DELETE", "/api/v1/namespaces/kube-system/configmaps/cluster-init", None);
}

pub fn create_namespace(lab: &Lab, name: &str) {
    lab.api("POST", "/api/v1/namespaces", Some(&object("v1", "Namespace", name, json!({}))));
}

/// Admission takes a moment to see its new settings.
pub fn await_refusal(lab: &Lab, namespace: &str) {
    let path = format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All");
    eventually("admission to refuse", || {
        lab.api("POST", &path, Some(&config_map("probe", json!({}))))["kind"] == "Status"
    });
}
