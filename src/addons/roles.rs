//! Recognises a CNI, a Service proxy or a DNS server by what it does, whoever installed it under which name.

use serde_json::Value;

use super::NAMESPACE;
use crate::{
    bundle::Addon,
    cluster::{Query, Resource},
    object::{
        Fields,
        scheduling::{self, COMPUTE_TYPE},
    },
};

/// Plug-ins that write CNI configuration, but only to add to another CNI. They are found by these words in
/// a DaemonSet's name or images, because their manifests look like those of a whole CNI.
const CHAINED: [&str; 13] = [
    "multus",
    "istio",
    "linkerd",
    "kuma",
    "consul",
    "kmesh",
    "whereabouts",
    "spiderpool",
    "sriov",
    "macvtap",
    "ovs-cni",
    "cni-plugins",
    "cni-genie",
];

/// Returns a query for the workloads that may do this add-on's job.
pub fn workloads_of(addon: Addon) -> Query {
    match addon {
        Addon::Cni | Addon::KubeProxy => Resource::DAEMON_SET.everywhere(),
        Addon::Coredns => Resource::DEPLOYMENT.within(NAMESPACE),
    }
}

/// Whether this workload does the add-on's job, so that a second one would compete with it.
pub fn plays(workload: &Value, addon: Addon) -> bool {
    let labels = &workload["spec"]["template"]["metadata"]["labels"];
    match (addon, workload.group(), workload.kind()) {
        (Addon::Cni, "apps", "DaemonSet") => {
            // A CNI has to start before there is a pod network, so it always runs on the node's own.
            pod_spec(workload)["hostNetwork"] == true && writes_cni_config(workload) && !is_chained(workload)
        }
        (Addon::KubeProxy, "apps", "DaemonSet") => {
            labels["k8s-app"] == "kube-proxy"
                || images(workload).any(|image| is_image_of(image, "kube-proxy"))
        }
        (Addon::Coredns, "apps", "Deployment") => {
            labels["k8s-app"] == "kube-dns" && workload.int_at("/spec/replicas") != Some(0)
        }
        _ => false,
    }
}

/// Whether this DaemonSet adds a plug-in to another CNI, as those of Multus and Istio do.
pub fn is_chained(daemon_set: &Value) -> bool {
    // Init containers do not count, because a whole CNI may use one to install other plug-ins.
    let images = pod_spec(daemon_set).list_at("/containers").iter().filter_map(|it| it.text_at("/image"));
    let paths = images.map(|image| image.split_once('/').map_or(image, |(_, path)| path));
    let mut names =
        paths.chain([daemon_set.name()]).map(|name| format!("-{}-", name.replace(['/', ':', '@'], "-")));
    names.any(|name| CHAINED.iter().any(|word| name.contains(&format!("-{word}-"))))
        || variable(daemon_set, "CHAINED_CNI_PLUGIN").is_some()
}

/// Whether the pods can write to the directory from which the container runtime reads its CNI configuration.
fn writes_cni_config(daemon_set: &Value) -> bool {
    pod_spec(daemon_set).list_at("/volumes").iter().any(|volume| {
        let path = volume.text_at("/hostPath/path").unwrap_or_default().trim_end_matches('/');
        // MicroK8s calls the directory `cni-network`. Weave mounts all of `/etc` as `cni-conf`.
        let is_config = ["/net.d", "/etc/cni", "/cni-network"].iter().any(|end| path.ends_with(end))
            || (path == "/etc" && volume.text_at("/name").is_some_and(|name| name.contains("cni")));
        let mounts = containers(daemon_set).flat_map(|container| container.list_at("/volumeMounts"));
        let mut mounts = mounts.filter(|mount| mount["name"] == volume["name"]).peekable();
        is_config && (mounts.peek().is_none() || mounts.any(|mount| mount["readOnly"] != true))
    })
}

/// Whether this object is Cilium's configuration, and tells it to add to another CNI.
pub fn configures_chaining(object: &Value) -> bool {
    object.text_at("/data/cni-chaining-mode").is_some_and(|mode| !["none", "portmap"].contains(&mode))
}

/// Whether this object is kube-proxy, or tells a CNI to do kube-proxy's job.
pub fn provides_service_proxy(object: &Value) -> bool {
    let arguments = || {
        let lists = containers(object).flat_map(|it| [it.list_at("/command"), it.list_at("/args")]);
        lists.flatten().filter_map(Value::as_str)
    };
    let cilium = matches!(object.text_at("/data/kube-proxy-replacement"), Some("true" | "strict"));
    let calico = object.text_at("/spec/calicoNetwork/linuxDataplane") == Some("BPF")
        || object["spec"]["bpfEnabled"] == true
        || variable(object, "FELIX_BPFENABLED").is_some_and(|variable| variable["value"] == "true");
    let antrea =
        object.text_at("/data/antrea-agent.conf").is_some_and(|text| text.contains("proxyAll: true"));
    let kube_router = arguments().any(|it| ["--run-service-proxy", "--run-service-proxy=true"].contains(&it));
    let ovn = images(object).any(|image| image.contains("ovn-kube") || image.contains("kube-ovn"));
    plays(object, Addon::KubeProxy) || cilium || calico || antrea || kube_router || ovn
}

/// Whether this object is a Service for DNS, or the cluster's DNS server.
pub fn provides_dns(object: &Value) -> bool {
    let is_service = object.group().is_empty() && object.kind() == "Service";
    (is_service && object.list_at("/spec/ports").iter().any(|port| port["port"] == 53))
        || plays(object, Addon::Coredns)
}

/// Whether two workloads may have pods on one node. Without `other`, it stands for any Linux node. A
/// DaemonSet that selects none of the cluster's nodes has been parked, and meets nothing.
pub fn may_share_nodes(workload: &Value, other: Option<&Value>, nodes: &[Value]) -> bool {
    let spec = pod_spec(workload);
    let mut labels = spec["nodeSelector"].as_object().into_iter().flatten();
    let are_apart =
        labels.any(|(key, value)| match other.and_then(|it| pod_spec(it)["nodeSelector"].get(key)) {
            Some(wanted) => wanted != value,
            None => key.ends_with("kubernetes.io/os") && value != "linux",
        });
    let mut nodes = nodes.iter().filter(|node| !is_fargate(node)).peekable();
    !are_apart && (nodes.peek().is_none() || nodes.any(|node| scheduling::selects(spec, node)))
}

pub fn is_fargate(node: &Value) -> bool {
    node.label(COMPUTE_TYPE) == Some("fargate")
}

/// Returns a warning if this DaemonSet wants a pod on a Fargate node, where that pod can never start.
pub fn fargate_warning(object: &Value, nodes: &[Value]) -> Option<String> {
    let is_host =
        |node: &&Value| scheduling::future_host(pod_spec(object), std::slice::from_ref(node)).is_some();
    let is_daemon_set = object.group() == "apps" && object.kind() == "DaemonSet";
    let node = nodes.iter().filter(|node| is_daemon_set && is_fargate(node)).find(is_host)?;
    Some(format!(
        "DaemonSet {}/{} wants a pod on the Fargate node {}, which runs no DaemonSets, so it will never be \
         ready; give it a required node affinity of `{COMPUTE_TYPE} NotIn [fargate]`",
        object.namespace().unwrap_or("default"),
        object.name(),
        node.name()
    ))
}

fn pod_spec(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}

fn containers(workload: &Value) -> impl Iterator<Item = &Value> {
    pod_spec(workload).list_at("/initContainers").iter().chain(pod_spec(workload).list_at("/containers"))
}

fn images(workload: &Value) -> impl Iterator<Item = &str> {
    containers(workload).filter_map(|container| container.text_at("/image"))
}

fn is_image_of(image: &str, program: &str) -> bool {
    image.rsplit('/').next().and_then(|name| name.split([':', '@']).next()) == Some(program)
}

fn variable<'a>(workload: &'a Value, name: &str) -> Option<&'a Value> {
    containers(workload).flat_map(|container| container.list_at("/env")).find(|it| it["name"] == name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn daemon_set(change: &Value) -> Value {
        let mut pod = json!({
            "hostNetwork": true,
            "containers": [{"image": "example.com/net:1", "volumeMounts": [{"name": "cni-conf"}]}],
            "volumes": [{"name": "cni-conf", "hostPath": {"path": "/etc/cni/net.d/"}}],
        });
        json_patch::merge(&mut pod, change);
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "spec": {"template": {"spec": pod}}})
    }

    #[test]
    fn a_cni_writes_the_configuration_from_the_network_of_the_node() {
        let mounting = |path: &str| json!({"volumes": [{"name": "cni-conf", "hostPath": {"path": path}}]});
        let running = |image: &str| json!({"containers": [{"image": image}]});
        for (change, expected) in [
            (json!({}), true),
            (mounting("/var/lib/rancher/k3s/agent/etc/cni/net.d"), true),
            (mounting("/etc"), true),
            (running("istio.example.com/flannel:1"), true),
            (running("example.com/acme-consulting/flannel:1"), true),
            (json!({"initContainers": [{"image": "rancher/hardened-cni-plugins:1"}]}), true),
            (mounting("/opt/cni/bin"), false),
            (json!({"hostNetwork": null}), false),
            (json!({"containers": [{"volumeMounts": [{"name": "cni-conf", "readOnly": true}]}]}), false),
            (json!({"containers": [{"env": [{"name": "CHAINED_CNI_PLUGIN"}]}]}), false),
            (running("ghcr.io/k8snetworkplumbingwg/multus-cni:v4"), false),
            (running("docker.io/istio/install-cni:1"), false),
        ] {
            assert_eq!(plays(&daemon_set(&change), Addon::Cni), expected, "{change}");
        }
    }

    #[test]
    fn workloads_on_different_nodes_do_not_meet() {
        let on = |selector: Value| daemon_set(&json!({"nodeSelector": selector}));
        let nodes = [json!({"metadata": {"labels": {"pool": "a"}}})];
        let pool_b = on(json!({"pool": "b"}));
        for (selector, other, nodes, expected) in [
            (json!({}), Some(&pool_b), &nodes[..], true),
            (json!({"pool": "a"}), None, &nodes, true),
            (json!({"pool": "a"}), Some(&pool_b), &nodes, false),
            (json!({"parked": "true"}), None, &nodes, false),
            (json!({"pool": "c"}), None, &[], true),
            (json!({"kubernetes.io/os": "windows"}), None, &[], false),
        ] {
            assert_eq!(may_share_nodes(&on(selector.clone()), other, nodes), expected, "{selector}");
        }
    }
}
