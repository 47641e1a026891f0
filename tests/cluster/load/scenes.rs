//! Clusters and bundles that put a run under load. The tests use them small, and the benchmark at full size.

use std::{collections::BTreeSet, fs};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{API_URL, Cmd, Folder, Lab, eventually, folder, open_crd, proxy::Proxy};

/// Sends a `POST` or a merge `PATCH` for each path and body, many at once. The audit log leaves them out.
pub fn send_all(lab: &Lab, method: &str, requests: impl IntoIterator<Item = (String, Value)>) {
    let format = if method == "PATCH" { "merge-patch+json" } else { "json" };
    let (token, roots) = (fs::read_to_string(lab.file("system.token")).unwrap(), lab.file("ca.crt"));
    let section = |(path, body): (String, Value)| {
        format!(
            "url {API_URL}{path}\nrequest {method}\ndata-binary {}\ncacert {roots}\noauth2-bearer {token}\n\
             header \"Content-Type: application/{format}\"\nfail\nno-progress-meter\noutput /dev/null\n",
            Value::from(body.to_string())
        )
    };
    for sections in Vec::from_iter(requests.into_iter().map(section)).chunks(1000) {
        let curl =
            Cmd::new("curl").args(["--parallel", "--parallel-max", "32", "--fail-early", "--config", "-"]);
        curl.stdin(sections.join("next\n")).run().success();
    }
}

pub fn create_namespace(lab: &Lab, name: &str) {
    lab.api("POST", "/api/v1/namespaces", Some(&json!({"metadata": {"name": name}})));
}

/// A bundle of these steps, beside the file `objects.json`.
pub fn bundle(steps: impl Into<Value>, objects: impl IntoIterator<Item = Value>) -> Folder {
    let settings = json!({"apiVersion": "cluster-init/v1", "name": "load", "steps": steps.into()});
    let objects: String = objects.into_iter().map(|object| format!("{object}\n")).collect();
    folder(&[("cluster-init.yaml", &settings.to_string()), ("objects.json", &objects)])
}

pub fn apply_step(namespace: &str) -> Value {
    json!({"name": namespace, "namespace": namespace, "apply": ["objects.json"]})
}

/// Each has the label `load`, whose value is its number.
pub fn config_maps(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| {
        let metadata = json!({"name": format!("c{n}"), "labels": {"load": n.to_string()}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"colour": "blue"}})
    })
}

/// Steps that each apply ConfigMaps to a namespace of their own, named `PREFIX-N`.
pub fn many_steps(prefix: &str, steps: usize, objects_each: usize, are_independent: bool) -> Folder {
    let step = |n| {
        let mut step = apply_step(&format!("{prefix}-{n}"));
        if are_independent {
            step["needs"] = json!([]);
        }
        step
    };
    bundle(Vec::from_iter((0..steps).map(step)), config_maps(objects_each))
}

/// Bundles that apply, patch and remove the same ConfigMaps.
pub fn apply_patch_remove(namespace: &str, count: usize) -> [Folder; 3] {
    let target = json!({"kind": "ConfigMap", "namespace": namespace, "selector": "load"});
    let patch = json!({"target": target, "merge": {"data": {"colour": "red"}}});
    [
        bundle([apply_step(namespace)], config_maps(count)),
        bundle([json!({"name": "patch", "patch": [patch]})], []),
        bundle([json!({"name": "remove", "remove": [target]})], []),
    ]
}

/// Creates the namespace and a ServiceAccount `user` in it, and returns that account's kubeconfig.
pub fn account_in(lab: &Lab, namespace: &str) -> String {
    create_namespace(lab, namespace);
    let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
    lab.api("POST", &accounts, Some(&json!({"metadata": {"name": "user"}})));
    let answer = lab.api("POST", &format!("{accounts}/user/token"), Some(&json!({})));
    lab.kubeconfig_for(API_URL, answer["status"]["token"].as_str().unwrap())
}

/// Returns the kubeconfig of an admin whose priority level has few seats, and rejects requests beyond them.
pub fn throttled_admin(lab: &Lab, name: &str) -> String {
    let kubeconfig = account_in(lab, name);
    lab.apply(&format!(
        "---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: {name}}},
 roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}},
 subjects: [{{kind: ServiceAccount, name: user, namespace: {name}}}]}}
---
{{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {{name: {name}}},
 spec: {{type: Limited, limited: {{nominalConcurrencyShares: 2, borrowingLimitPercent: 0, limitResponse: {{type: Reject}}}}}}}}
---
{{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {{name: {name}}},
 spec: {{matchingPrecedence: 50, priorityLevelConfiguration: {{name: {name}}}, rules: [{{
   subjects: [{{kind: ServiceAccount, serviceAccount: {{name: user, namespace: {name}}}}}],
   resourceRules: [{{verbs: ['*'], apiGroups: ['*'], resources: ['*'], clusterScope: true, namespaces: ['*']}}]}}]}}}}"
    ));
    eventually("the priority level to be in use", || {
        let schema =
            lab.api("GET", &format!("/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/{name}"), None);
        schema["status"]["conditions"][0]["status"] == "False"
    });
    kubeconfig
}

/// Many custom kinds, and a bundle that applies one object of each. The objects exist already.
pub struct ManyKinds {
    pub bundle: Folder,
    count: usize,
}

impl ManyKinds {
    pub fn install(lab: &Lab, count: usize) -> Self {
        let definition = |n| {
            let definition =
                open_crd("load.test/v1", &format!("Kind{n}"), &format!("kind{n}s"), "Namespaced");
            ("/apis/apiextensions.k8s.io/v1/customresourcedefinitions".into(), definition)
        };
        let discover = || lab.api("GET", "/apis/load.test/v1", None);
        // The wait below meets this plain-text answer only on a busy machine, so it is tried here every time.
        assert_eq!(discover()["code"], 404);
        send_all(lab, "POST", (0..count).map(definition));
        eventually("all kinds to be served", || {
            discover()["resources"].as_array().map(Vec::len) == Some(count)
        });
        let object = |n| json!({"apiVersion": "load.test/v1", "kind": format!("Kind{n}"), "metadata": {"name": "one"}});
        create_namespace(lab, "kinds");
        send_all(
            lab,
            "POST",
            (0..count).map(|n| (format!("/apis/load.test/v1/namespaces/kinds/kind{n}s"), object(n))),
        );
        Self { bundle: bundle([apply_step("kinds")], (0..count).map(object)), count }
    }

    pub fn await_watches(&self, proxy: &Proxy) {
        eventually("a watch of each kind", || {
            let watches =
                proxy.requests().into_iter().filter(|it| it.is_watch() && it.uri.contains("load.test"));
            let paths: BTreeSet<_> = watches.map(|it| it.uri.split('?').next().map(String::from)).collect();
            paths.len() == self.count
        });
    }

    /// Sets the status of each object's condition `Ready`.
    pub fn set_ready(&self, lab: &Lab, status: &str) {
        let path = |n| format!("/apis/load.test/v1/namespaces/kinds/kind{n}s/one");
        send_all(lab, "PATCH", (0..self.count).map(|n| (path(n), json!({"status": ready(status)}))));
    }
}

fn ready(status: &str) -> Value {
    let now = Timestamp::now().strftime("%FT%TZ").to_string();
    json!({"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": now}]})
}

/// Registers nodes that have no kubelet. They are never `Ready`, because the pods of a node that was ready are
/// marked unready when its heartbeat is missed. They have the condition `Registered` instead.
pub fn register_nodes(lab: &Lab, count: usize) {
    let image =
        |n| json!({"names": [format!("lab.test/image-{n}@sha256:{n:064}")], "sizeBytes": 100_000_000});
    let node = |n| {
        let status = json!({
            "conditions": [{"type": "Ready", "status": "Unknown"}, {"type": "Registered", "status": "True"}],
            "allocatable": {"pods": "250", "cpu": "4", "memory": "8Gi"},
            "images": Vec::from_iter((0..10).map(image)),
        });
        ("/api/v1/nodes".into(), json!({"metadata": {"name": format!("n{n}")}, "status": status}))
    };
    send_all(lab, "POST", (0..count).map(node));
}

/// A cluster with a default CNI, nodes and pods, and a bundle that replaces the CNI. Nothing runs.
pub struct CniSwap {
    pub bundle: Folder,
    nodes: usize,
}

impl CniSwap {
    /// The pods are `p0` and so on. Each has about 8 kB of JSON, and an owner that would recreate it.
    pub fn prepare(lab: &Lab, nodes: usize, pods: usize) -> Self {
        lab.apply(&cni("aws-node", json!({"none": "none"})).to_string());
        register_nodes(lab, nodes);
        let owner = json!({"metadata": {"name": "owner"}});
        let owner = lab.api("POST", "/api/v1/namespaces/default/configmaps", Some(&owner));
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"], "controller": true});
        let env =
            Vec::from_iter((0..15).map(|n| json!({"name": format!("SETTING_{n}"), "value": "some-value"})));
        let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}});
        let containers = ["app", "sidecar"].map(|name| {
            json!({"name": name, "image": "lab.test/app:1", "env": env, "readinessProbe": probe, "livenessProbe": probe})
        });
        let pod = |n| {
            let spec = json!({"nodeName": format!("n{}", n % nodes), "tolerations": [{"operator": "Exists"}], "containers": containers});
            let pod =
                json!({"metadata": {"name": format!("p{n}"), "ownerReferences": [owner]}, "spec": spec});
            ("/api/v1/namespaces/default/pods".into(), pod)
        };
        eventually("the default account", || {
            lab.api("GET", "/api/v1/namespaces/default/serviceaccounts/default", None)["kind"] != "Status"
        });
        send_all(lab, "POST", (0..pods).map(pod));
        let step = json!({"name": "network", "replaces": ["cni"], "apply": ["objects.json"]});
        Self { bundle: bundle([step], [cni("new-cni", Value::Null)]), nodes }
    }

    /// Marks the first pods as started long ago, so that they are on the old network.
    pub fn start_pods(&self, lab: &Lab, count: usize) {
        let status = json!({"status": {"phase": "Running", "startTime": "2020-01-01T00:00:00Z"}});
        let path = |n| format!("/api/v1/namespaces/default/pods/p{n}/status");
        send_all(lab, "PATCH", (0..count).map(|n| (path(n), status.clone())));
    }

    /// Makes the new CNI's pods ready one by one, and calls `after_each` with the node of each.
    pub fn roll_out(&self, lab: &Lab, mut after_each: impl FnMut(&str)) {
        const PODS: &str = "/api/v1/namespaces/kube-system/pods";
        let mut agents = Vec::new();
        eventually("an agent on each node", || {
            let list = lab.api("GET", &format!("{PODS}?labelSelector=app%3Dnew-cni"), None);
            agents = list["items"].as_array().unwrap().clone();
            agents.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count() == self.nodes
        });
        for pod in agents {
            let (name, node) =
                (pod["metadata"]["name"].as_str().unwrap(), pod["spec"]["nodeName"].as_str().unwrap());
            let mut status = ready("True");
            status["phase"] = "Running".into();
            send_all(lab, "PATCH", [(format!("{PODS}/{name}/status"), json!({"status": status}))]);
            after_each(node);
        }
    }
}

fn cni(name: &str, node_selector: Value) -> Value {
    let spec = json!({
        "nodeSelector": node_selector,
        "hostNetwork": true,
        "tolerations": [{"operator": "Exists"}],
        "volumes": [{"name": "cni", "hostPath": {"path": "/etc/cni/net.d"}}],
        "containers": [{"name": "agent", "image": "lab.test/agent:1"}],
    });
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "kube-system"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    })
}
