//! Finds out which distribution a cluster runs, and what provides its network apart from the listed objects.

use serde_json::{Value, json};

use super::{
    NAMESPACE,
    distributions::{Distribution, rancher},
    roles,
};
use crate::{
    bundle::Addon,
    cluster::{ApiError, Cause, Cluster, Query, Resource},
    error::Failure,
    object::{Fields, ObjectId},
};

#[derive(Default)]
pub struct Platform {
    pub(super) distribution: Option<Distribution>,
    /// Each node has only the fields that we use, because a cluster may have thousands.
    pub nodes: Vec<Value>,
    /// Every DaemonSet, and the Deployments of `kube-system`.
    pub workloads: Vec<Value>,
    /// A static pod of kube-proxy, which the kubelet starts from a file on its node.
    static_proxy: Option<ObjectId>,
    /// Whether our role may not read some of the above.
    pub is_incomplete: bool,
}

/// A default add-on that is part of the nodes or of the distribution, so that no step can delete it.
pub struct BuiltIn {
    /// False if the distribution has it by default, but the cluster does not show whether it is turned off.
    pub is_certain: bool,
    /// What runs, and how to turn it off.
    pub message: String,
}

impl Platform {
    pub async fn read(cluster: &Cluster) -> Result<Self, Failure> {
        let cluster = &cluster.giving_up_on(|error| error.cause == Cause::Denied);
        let proxies = Resource::POD.within(NAMESPACE).labels("component=kube-proxy").metadata_only();
        let (version, is_auto_mode, nodes, daemon_sets, deployments, proxies) = tokio::join!(
            cluster.version(),
            is_auto_mode(cluster),
            list_if_allowed(cluster, Resource::NODE.everywhere(), essentials_of_node),
            list_if_allowed(cluster, roles::workloads_of(Addon::Cni), |workload| workload),
            list_if_allowed(cluster, roles::workloads_of(Addon::Coredns), |workload| workload),
            list_if_allowed(cluster, proxies, |pod| pod),
        );
        let lists = [nodes?, daemon_sets?, deployments?, proxies?];
        let is_incomplete = lists.iter().any(Option::is_none);
        let [nodes, daemon_sets, deployments, proxies] = lists.map(Option::unwrap_or_default);
        let distribution = (is_auto_mode.then_some(Distribution::EksAutoMode))
            .or_else(|| nodes.iter().find_map(Distribution::of_node))
            .or_else(|| Distribution::of_version(&version.ok()?));
        let is_static = |pod: &&Value| pod.annotation("kubernetes.io/config.mirror").is_some();
        Ok(Self {
            distribution,
            nodes,
            workloads: daemon_sets.into_iter().chain(deployments).collect(),
            static_proxy: proxies.iter().find(is_static).map(ObjectId::of),
            is_incomplete,
        })
    }

    /// Returns the part of this add-on that no step can delete, if there is one. `has_run_before` says that
    /// an earlier run installed a replacement, whose files may still be on the nodes.
    pub fn built_in(&self, addon: Addon, has_run_before: bool) -> Option<BuiltIn> {
        let is_certain = match (self.distribution, addon) {
            // These nodes answer DNS queries themselves, but nodes of other kinds may still need a server.
            (Some(Distribution::EksAutoMode), _) => addon != Addon::Coredns,
            (_, Addon::Coredns) => return None,
            (Some(Distribution::Gke), _) => true,
            (Some(distribution @ (Distribution::K3s | Distribution::Rke2)), _) => {
                match rancher::is_enabled(distribution, addon, &self.nodes) {
                    Some(false) => return None,
                    known => known.is_some(),
                }
            }
            (Some(Distribution::Aks), Addon::Cni) => {
                let is_azure_cni =
                    |node: &Value| node.label("kubernetes.azure.com/podnetwork-type").is_some();
                let has_own = !has_run_before && self.node_with_unknown_cni().is_some();
                (has_own || self.nodes.iter().any(is_azure_cni)).then_some(true)?
            }
            (_, Addon::KubeProxy) => {
                let message = format!(
                    "kube-proxy runs as the static {}, which no step can delete; remove its manifest from \
                     every node",
                    self.static_proxy.as_ref()?
                );
                return Some(BuiltIn { is_certain: true, message });
            }
            (_, Addon::Cni) => return None,
        };
        let distribution = self.distribution?;
        let brings = if is_certain { "brings" } else { "may bring" };
        let remedy = distribution.remedy(addon);
        let message = format!("{distribution} {brings} its own {addon}, which no step can delete; {remedy}");
        Some(BuiltIn { is_certain, message })
    }

    /// Returns a node that has a CNI configuration, although no DaemonSet installs one. A node without a
    /// configuration is never Ready.
    pub fn node_with_unknown_cni(&self) -> Option<&str> {
        let is_ready = |node: &Value| node.condition("Ready").is_some_and(|ready| ready["status"] == "True");
        let node = self.nodes.iter().find(|node| is_ready(node) && !roles::is_fargate(node))?;
        (!self.workloads.iter().any(|workload| roles::plays(workload, Addon::Cni))).then(|| node.name())
    }

    /// Whether the nodes may get this add-on's service without any workload in the cluster.
    pub fn needs_no_workload(&self, addon: Addon) -> bool {
        let is_all_fargate = !self.nodes.is_empty() && self.nodes.iter().all(roles::is_fargate);
        match addon {
            Addon::Coredns if self.distribution == Some(Distribution::Gke) => true,
            Addon::Cni | Addon::KubeProxy if is_all_fargate => true,
            _ => self.built_in(addon, false).is_some(),
        }
    }
}

/// Auto Mode starts with no nodes. So if EKS cannot be asked, we look for the NodeClasses that only it uses.
async fn is_auto_mode(cluster: &Cluster) -> bool {
    if let Some(eks) = cluster.eks()
        && let Some(settings) = eks.settings().await
    {
        return settings.is_auto_mode;
    }
    let Ok(Some(classes)) = cluster.find_resource("eks.amazonaws.com/v1", "NodeClass").await else {
        return false;
    };
    cluster.list(&classes.everywhere().metadata_only()).await.is_ok_and(|classes| !classes.is_empty())
}

/// Returns `None` if our role may not list these objects.
async fn list_if_allowed(
    cluster: &Cluster,
    query: Query,
    reduce: fn(Value) -> Value,
) -> Result<Option<Vec<Value>>, ApiError> {
    match cluster.list_trimmed(&query, |item| Some(reduce(item))).await {
        Err(error) if error.cause == Cause::Denied => Ok(None),
        items => items.map(Some),
    }
}

/// Keeps only the fields of a node that the rules for add-ons read.
pub fn essentials_of_node(node: Value) -> Value {
    let arguments = rancher::NODE_ARGS.map(|key| (key.to_owned(), json!(node.annotation(key))));
    let info = &node["status"]["nodeInfo"];
    json!({
        "metadata": {
            "name": node.name(),
            "labels": node["metadata"]["labels"],
            "annotations": serde_json::Map::from_iter(arguments),
        },
        "spec": {"taints": node["spec"]["taints"]},
        "status": {
            "conditions": [node.condition("Ready")],
            "nodeInfo": {"kubeletVersion": info["kubeletVersion"], "osImage": info["osImage"]},
        },
    })
}
