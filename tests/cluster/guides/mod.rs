//! The guides in `docs/`, followed as a reader would follow them.
//!
//! Every file that a guide shows is written, and every command is run and must succeed, unless the test names it
//! with `skip` or `fails`. A test adds what the guide says in prose: what the reader has at the start, and edits.

mod air_gap;
mod cilium_and_flux;
mod eks;
mod failed_run;
mod fleets;
mod kind;
mod page;
mod reader;

use std::fs;

use serde_json::json;

use self::reader::Reader;
use crate::support::*;

/// A chart's template that shows the values that it was given, in the ConfigMap `values`.
const SHOWS_VALUES: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values}\ndata: {json: {{ toJson .Values | quote }} }";

/// Stands in for a chart on the internet, as `oci://HOST/charts/NAME`.
fn publish_chart(lab: &Lab, registry: &Registry, name: &str, version: &str, template: &str) {
    let about = json!({"apiVersion": "v2", "name": name, "version": version});
    let chart = folder(&[("chart/Chart.yaml", &about.to_string()), ("chart/templates/all.yaml", template)]);
    let helm = || lab.registry_client("helm", registry).current_dir(chart.path());
    helm().args(["package", "chart"]).run().success();
    helm().args(["push", &format!("{name}-{version}.tgz"), &registry.reference("charts")]).run().success();
}

/// Puts another project's manifest where cluster-init looks before it downloads one.
fn cache_upstream(reader: &Reader, name: &str) {
    let sum = Cmd::new("sha256sum").arg(upstream(name)).run().success().stdout;
    reader.home.write(&format!("cache/{sum:.64}"), fs::read(upstream(name)).unwrap());
    reader.export([("CLUSTER_INIT_CACHE_DIR", reader.home.join("cache"))]);
}

/// A DaemonSet that only sleeps, and needs no pod network. It mounts the nodes' CNI folder if `is_cni`.
fn agent(name: &str, is_cni: bool) -> String {
    let labels = json!({"app": name});
    let mut pod = json!({
        "hostNetwork": true,
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "main", "image": "lab.test/busybox:1", "command": ["pause"]}],
    });
    if is_cni {
        pod["volumes"] = json!([{"name": "cni", "hostPath": {"path": "/etc/cni/net.d"}}]);
        pod["containers"][0]["volumeMounts"] = json!([{"name": "cni", "mountPath": "/net.d"}]);
    }
    let agent = json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "kube-system"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    });
    format!("{agent:#}")
}

fn has_agent(lab: &Lab, name: &str) -> bool {
    lab.try_get(&format!("-n kube-system daemonset/{name}")).is_some()
}

/// `status --wait` returns once the report is written, which is before the Job has ended.
fn wait_for_the_job(lab: &Lab) -> FinishedJob {
    let name = lab.kubectl(&["get", "jobs", "-A", "-o", "jsonpath={.items[*].metadata.name}"]);
    lab.wait_for_job("kube-system", &name).success()
}
