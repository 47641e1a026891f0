//! Finds out, before any step starts, whether the network will work once all of the steps are done.
//!
//! It asks the cluster only if a step that is due has to do with the network or has a DaemonSet. It never
//! fails a run: without an answer, it gives no warning.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    actions::Step,
    addons::{self, NAMESPACE, Platform, roles},
    bundle::Addon,
    cluster::{Cluster, Resource},
    object::{Fields, ObjectId},
    report::Progress,
};

/// Each warning, with the name of the step that it is about.
pub struct Warnings(Vec<(String, String)>);

impl Warnings {
    pub async fn find(cluster: &Cluster, steps: &[Step], to_run: &BTreeSet<String>) -> Self {
        let (cluster, mut found) = (&cluster.once(), Vec::new());
        let due = || steps.iter().filter(|step| to_run.contains(&step.head.name));
        if due().flat_map(objects).any(|object| object.kind() == "DaemonSet") {
            let fargate = Resource::NODE.everywhere().labels("eks.amazonaws.com/compute-type=fargate");
            let nodes = cluster.list_trimmed(&fargate, |node| Some(addons::essentials_of_node(node))).await;
            let nodes = nodes.unwrap_or_default();
            for step in due() {
                let warnings = objects(step).filter_map(|object| roles::fargate_warning(object, &nodes));
                found.extend(warnings.map(|warning| (step.head.name.clone(), warning)));
            }
        }
        if let Some(step) = due().find(|step| concerns_network(step))
            && let Ok(platform) = Platform::read(cluster).await
        {
            found.extend(second_cni(steps, &platform).map(|warning| (step.head.name.clone(), warning)));
            for (addon, warning) in [(Addon::KubeProxy, NO_PROXY), (Addon::Coredns, NO_DNS)] {
                if !platform.is_incomplete && is_missing(cluster, steps, &platform, addon).await == Some(true)
                {
                    found.push((step.head.name.clone(), warning.into()));
                }
            }
        }
        Self(found)
    }

    /// Gives the warnings about a step that has just started.
    pub fn give(&self, step: &str, progress: &Progress) {
        self.0.iter().filter(|(about, _)| about == step).for_each(|(_, warning)| progress.warn(warning));
    }
}

const NO_PROXY: &str = "neither the cluster nor the bundle has a Service proxy, so no ClusterIP will work, and a \
                        CNI that needs one never makes its nodes Ready; add kube-proxy, or a CNI that is set to \
                        replace it";
const NO_DNS: &str = "neither the cluster nor the bundle has a DNS server, so pods cannot look up Services or \
                      other hosts; add CoreDNS";

fn objects(step: &Step) -> impl Iterator<Item = &Value> {
    step.applied_objects().iter().map(|object| &object.value)
}

fn concerns_network(step: &Step) -> bool {
    step.takes_addon_away() || objects(step).any(|object| roles::plays(object, Addon::Cni))
}

/// A step with `replaces` refuses to run beside another CNI. A plain `apply` step may be a planned
/// migration, so it only gets a warning.
fn second_cni(steps: &[Step], platform: &Platform) -> Option<String> {
    let defined = || steps.iter().flat_map(objects);
    let takes_cni_away = |step: &Step| {
        step.resolved.replaces.contains(&Addon::Cni) || step.removed_addons().contains(&Addon::Cni)
    };
    if steps.iter().any(takes_cni_away) || defined().any(roles::configures_chaining) {
        return None;
    }
    let ours = defined().find(|object| roles::plays(object, Addon::Cni))?;
    let other = platform.workloads.iter().find(|live| {
        roles::plays(live, Addon::Cni)
            && roles::may_share_nodes(live, Some(ours), &platform.nodes)
            && defined().all(|object| ObjectId::of(object) != ObjectId::of(live))
    })?;
    Some(format!(
        "{} is a CNI, and so is {}, which is already there; to run only one, give the step `replaces: [cni]`",
        ObjectId::of(ours),
        ObjectId::of(other)
    ))
}

/// Whether nothing will do this add-on's job after the run. Returns `None` if the cluster does not say.
async fn is_missing(cluster: &Cluster, steps: &[Step], platform: &Platform, addon: Addon) -> Option<bool> {
    let provides =
        if addon == Addon::KubeProxy { roles::provides_service_proxy } else { roles::provides_dns };
    let is_in_bundle = |step: &Step| step.resolved.replaces.contains(&addon) || objects(step).any(provides);
    if steps.iter().any(is_in_bundle) || platform.needs_no_workload(addon) {
        return Some(false);
    }
    let is_removed = steps.iter().any(|step| step.removed_addons().contains(&addon));
    let stays = |live: &Value| !is_removed || !addons::is_part_of(&ObjectId::of(live), addon);
    if platform.workloads.iter().any(|live| provides(live) && stays(live)) {
        return Some(false);
    }
    // The objects that show it are a CNI's settings for the proxy, and a Service for DNS.
    let mut queries = Vec::new();
    if addon == Addon::KubeProxy {
        let cnis = platform.workloads.iter().filter(|live| roles::plays(live, Addon::Cni));
        let namespaces: BTreeSet<_> = cnis.filter_map(Fields::namespace).collect();
        queries.extend(namespaces.into_iter().map(|namespace| Resource::CONFIG_MAP.within(namespace)));
        let felix = cluster.find_resource("crd.projectcalico.org/v1", "FelixConfiguration").await.ok()?;
        queries.extend(felix.map(|resource| resource.everywhere()));
    } else {
        queries.push(Resource::SERVICE.within(NAMESPACE));
    }
    for query in queries {
        if cluster.list(&query).await.ok()?.iter().any(|live| provides(live) && stays(live)) {
            return Some(false);
        }
    }
    Some(true)
}
