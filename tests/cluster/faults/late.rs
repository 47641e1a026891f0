//! Parts of a new cluster that are not there yet, or not gone yet.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use base64::prelude::*;
use serde_json::json;

use crate::{
    run::{Scene, TWO_STEPS},
    support::*,
};

/// Starts a run, and lets `mend` clear the fault once the run has said that it met it.
fn finishes_after(scene: &Scene, run: Cmd, symptom: &str, mend: impl FnOnce()) {
    let mut running = run.spawn();
    running.wait_for_stderr(symptom);
    assert!(!scene.has("b"));
    mend();
    running.wait().success();
    scene.ended("Succeeded", "0");
    assert!(scene.has("b"));
}

#[test]
#[ignore = "needs a lab"]
fn a_webhook_that_is_not_up_yet() {
    let scene = Scene::new(TWO_STEPS);
    let is_up = Arc::new(AtomicBool::new(false));
    let up = is_up.clone();
    let webhook = scene.lab.tls_proxy(move |request| {
        if !up.load(Ordering::SeqCst) {
            return proxy::Action::Reset;
        }
        let mut review: serde_json::Value = serde_json::from_slice(&request.body).unwrap();
        review["response"] = json!({"uid": review["request"]["uid"], "allowed": true});
        let answer = http::Response::builder().header("content-type", "application/json");
        proxy::Action::Answer(answer.body(review.to_string()).unwrap())
    });
    let ca = std::fs::read(scene.lab.file("ca.crt")).unwrap();
    let configurations = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    let configuration = json!({"metadata": {"name": scene.namespace}, "webhooks": [{
        "name": "late.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": webhook.url, "caBundle": BASE64_STANDARD.encode(ca)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    }]});
    scene.lab.api("POST", configurations, Some(&configuration));
    let (dry_run, probe) =
        (format!("{}?dryRun=All", scene.config_maps()), json!({"metadata": {"name": "probe"}}));
    eventually("the webhook to take effect", || scene.lab.api("POST", &dry_run, Some(&probe))["code"] == 500);

    finishes_after(&scene, scene.run(&[]), "late.example.com", || is_up.store(true, Ordering::SeqCst));
    scene.lab.api("DELETE", &format!("{configurations}/{}", scene.namespace), None);
}

#[test]
#[ignore = "needs a lab"]
fn a_dead_api_service_is_in_nobodys_way() {
    let scene = Scene::new(
        "steps: [{name: first, apply: [a.yaml]}, {name: seen, waitFor: [{kind: ConfigMap, namespace: NS, name: a}]}]",
    );
    let (services, group) =
        ("/apis/apiregistration.k8s.io/v1/apiservices", format!("{}.example.com", scene.namespace));
    let spec = json!({
        "group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": scene.namespace, "name": "missing"},
    });
    scene.lab.api(
        "POST",
        services,
        Some(&json!({"metadata": {"name": format!("v1.{group}")}, "spec": spec})),
    );
    eventually("it to be dead", || {
        scene.lab.api("GET", &format!("{services}/v1.{group}"), None)["status"]["conditions"][0]["status"]
            == "False"
    });
    let outcome = scene.run(&["--timeout", "1m"]).run();
    scene.lab.api("DELETE", &format!("{services}/v1.{group}"), None);
    outcome.success();
}

#[test]
#[ignore = "needs a lab"]
fn a_crd_that_an_operator_creates_later() {
    let scene = Scene::new(TWO_STEPS);
    scene
        .write("a.yaml", "{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: a, namespace: NS}}");
    let crd = open_crd(&format!("{}.example.com/v1", scene.namespace), "Widget", "widgets", "Namespaced");
    finishes_after(&scene, scene.run(&[]), "Widget", || scene.lab.define(&crd));
}

#[test]
#[ignore = "needs a lab"]
fn a_namespace_that_is_still_terminating() {
    let scene = Scene::new(TWO_STEPS);
    let old = format!("/api/v1/namespaces/{}-old", scene.namespace);
    let namespace =
        json!({"metadata": {"name": format!("{}-old", scene.namespace), "finalizers": ["example.com/hold"]}});
    scene.lab.api("POST", "/api/v1/namespaces", Some(&namespace));
    let old_uid = scene.lab.api("DELETE", &old, None)["metadata"]["uid"].take();
    scene.write(
        "a.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: NS-old}}\n---\n\
         {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: NS-old}}",
    );
    let mark = scene.lab.audit_mark();
    let running = scene.run(&[]).spawn();
    eventually("the run to meet it", || {
        scene.lab.requests_since(mark).iter().any(|request| request.resource == "namespaces")
    });
    scene.lab.api("PATCH", &old, Some(&json!({"metadata": {"finalizers": null}})));
    running.wait().success();
    assert_ne!(scene.lab.api("GET", &old, None)["metadata"]["uid"], old_uid);
    assert_eq!(scene.lab.api("GET", &format!("{old}/configmaps/a"), None)["kind"], "ConfigMap");
}

#[test]
#[ignore = "needs a lab"]
fn rights_that_arrive_late() {
    let scene = Scene::new(TWO_STEPS);
    let run = scene.run(&["--kubeconfig", &scene.service_account()]);
    finishes_after(&scene, run, "forbidden", || scene.grant_admin());
}
