//! Finds the system that will put an object back after we change or delete it, and says how to stop it.

use serde_json::Value;

use super::{
    ADDONS, Inventory, Platform,
    distributions::{self, Distribution},
};
use crate::{
    bundle::Addon,
    cluster::Cluster,
    object::{Fields, ObjectId, ownership, release},
};

const TALOS_NAMES: [&str; 3] = ["kube-flannel", "kube-proxy", "coredns"];

/// What a step does to an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Patch,
    Delete,
}

/// A system that keeps writing an object, as the object's own marks show.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Manager<'a> {
    Eks,
    /// k3s or RKE2 applies the manifest of this name.
    RancherManifest(&'a str),
    /// RKE2 installs the chart of this name.
    Rke2Chart(&'a str),
    /// k0s applies the stack of this name.
    K0sStack(&'a str),
    Talos,
    /// The add-on manager, which GKE and AKS use. It always recreates an object, and may also undo changes.
    KubeAddons {
        undoes_changes: bool,
    },
}

impl<'a> Manager<'a> {
    fn of(live: &'a Value) -> Option<Self> {
        // Pods and the like inherit their owner's labels.
        if live.kind() == "Node" || !live.list_at("/metadata/ownerReferences").is_empty() {
            return None;
        }
        let is_rancher = (live.annotation("objectset.rio.cattle.io/owner-gvk"))
            .is_some_and(|owner| owner.starts_with("k3s.cattle.io/"));
        let is_talos = ownership::has_manager(live, "talos")
            || live.annotation("config.k8s.io/owning-inventory").is_some_and(|it| it.starts_with("talos-"));
        let manifest = live.annotation("objectset.rio.cattle.io/owner-name").filter(|_| is_rancher);
        let chart = live.annotation(release::NAME_ANNOTATION).filter(|release| release.starts_with("rke2-"));
        let mode = live.label("addonmanager.kubernetes.io/mode");
        (ownership::has_manager(live, "eks").then_some(Self::Eks))
            .or(manifest.map(Self::RancherManifest))
            .or(chart.map(Self::Rke2Chart))
            .or(live.label("k0s.k0sproject.io/stack").map(Self::K0sStack))
            .or(is_talos.then_some(Self::Talos))
            .or(mode.map(|mode| Self::KubeAddons { undoes_changes: mode == "Reconcile" }))
    }

    fn distribution(self) -> Option<Distribution> {
        match self {
            Self::RancherManifest(name) if name.starts_with("rke2-") => Some(Distribution::Rke2),
            Self::RancherManifest(_) => Some(Distribution::K3s),
            Self::Rke2Chart(_) => Some(Distribution::Rke2),
            Self::K0sStack(_) => Some(Distribution::K0s),
            Self::Talos => Some(Distribution::Talos),
            Self::Eks | Self::KubeAddons { .. } => None,
        }
    }
}

/// Whether a distribution installed this object and keeps writing it.
pub fn is_managed(live: &Value) -> bool {
    Manager::of(live).is_some()
}

/// Says how to stop the distribution from installing this workload again, if one installed it.
pub fn how_to_turn_off(platform: &Platform, addon: Addon, workload: &Value) -> Option<String> {
    let distribution = distribution_of(platform, workload)?;
    Some(format!("{distribution} installs it, so {}; then delete it if it stays", distribution.remedy(addon)))
}

/// Older Talos releases leave no mark on their objects, so there the nodes decide.
fn distribution_of(platform: &Platform, live: &Value) -> Option<Distribution> {
    match Manager::of(live) {
        Some(Manager::KubeAddons { .. }) => platform.distribution,
        Some(manager) => manager.distribution(),
        None => platform
            .distribution
            .filter(|it| *it == Distribution::Talos && TALOS_NAMES.contains(&live.name())),
    }
}

/// Returns a warning if another system may bring this default add-on back.
pub async fn addon_warning(cluster: &Cluster, platform: &Platform, inventory: &Inventory) -> Option<String> {
    let addon = inventory.addon();
    let originals = || inventory.originals().map(|found| &found.live);
    let is_marked = originals().any(|live| Manager::of(live) == Some(Manager::Eks));
    // EKS is asked even if the objects are missing, because it may be about to create them.
    if let Some((manages, remedy)) = eks_manages(cluster, Some(addon), is_marked).await {
        return Some(format!("{manages} {addon} and may bring it back; {remedy}"));
    }
    if let Some(distribution) = originals().find_map(|live| distribution_of(platform, live)) {
        let (when, remedy) = (distribution.rewrites(), distribution.remedy(addon));
        return Some(format!("{distribution} will bring {addon} back {when}; {remedy}"));
    }
    if originals().any(|live| matches!(Manager::of(live), Some(Manager::KubeAddons { .. }))) {
        return Some(format!("the add-on manager may bring {addon} back; disable the add-on there"));
    }
    let is_foreign = |live: &&Value| !inventory.saved.was_replacement(&ObjectId::of(live));
    let release =
        originals().filter(is_foreign).find_map(|live| live.annotation(release::NAME_ANNOTATION))?;
    Some(format!("an upgrade of the Helm release `{release}` would bring {addon} back; stop upgrading it"))
}

/// Returns one warning for each system that may undo what a step does to these objects.
pub async fn target_warnings(cluster: &Cluster, objects: &[&Value], touch: Touch) -> Vec<String> {
    let (mut seen, mut warnings) = (Vec::new(), Vec::new());
    for &live in objects {
        let Some(manager) = Manager::of(live) else { continue };
        let id = ObjectId::of(live);
        let addon = ADDONS.into_iter().find(|addon| distributions::is_part_of(&id, *addon));
        if !seen.contains(&(manager, addon)) {
            seen.push((manager, addon));
            warnings.extend(target_warning(cluster, &id, manager, addon, touch).await);
        }
    }
    warnings
}

async fn target_warning(
    cluster: &Cluster,
    id: &ObjectId,
    manager: Manager<'_>,
    addon: Option<Addon>,
    touch: Touch,
) -> Option<String> {
    let undo = match touch {
        Touch::Patch => "may undo the patch",
        Touch::Delete => "may bring it back",
    };
    let remedy = match (manager, touch) {
        (Manager::Eks, _) => {
            let (manages, remedy) = eks_manages(cluster, addon, true).await?;
            return Some(format!("{manages} {id} and {undo}; {remedy}"));
        }
        (Manager::KubeAddons { undoes_changes: false }, Touch::Patch) => return None,
        (Manager::KubeAddons { .. }, _) => {
            return Some(format!(
                "the add-on manager, which GKE and AKS run, manages {id} and {undo} within minutes; change or \
                 disable the add-on in the cluster's settings"
            ));
        }
        (Manager::Rke2Chart(name), Touch::Patch) => format!("set values in a HelmChartConfig named {name}"),
        (Manager::Rke2Chart(name) | Manager::RancherManifest(name), _) => {
            format!("start every server with `--disable={name}`, which also deletes that component")
        }
        (Manager::K0sStack(name), _) => match addon {
            Some(addon) => Distribution::K0s.remedy(addon).into(),
            None => format!("change k0s.yaml, or turn the stack `{name}` off with `--disable-components`"),
        },
        (Manager::Talos, _) => {
            addon.map_or("change the machine configuration", |it| Distribution::Talos.remedy(it)).into()
        }
    };
    let distribution = manager.distribution()?;
    Some(format!("{distribution} manages {id} and {undo} {}; {remedy}", distribution.rewrites()))
}

/// If EKS manages this add-on, returns words that say so and the remedy. Without `addon`, the object belongs
/// to an add-on whose name we do not know. `is_marked` decides if EKS cannot be asked.
async fn eks_manages(
    cluster: &Cluster,
    addon: Option<Addon>,
    is_marked: bool,
) -> Option<(&'static str, String)> {
    let name = addon.map(distributions::eks::addon_name);
    let release = |choices: &str| {
        format!(
            "release it with `aws eks delete-addon --cluster-name {} --addon-name {} --preserve`{choices}",
            cluster.eks().map_or("CLUSTER", |eks| eks.name()),
            name.unwrap_or("NAME")
        )
    };
    let managed = match cluster.eks() {
        Some(eks) => eks.addons().await,
        None => None,
    };
    match (managed, name) {
        (Some(managed), Some(name)) => {
            managed.iter().any(|it| it == name).then(|| ("EKS manages", release("")))
        }
        (Some([]), None) => None,
        (Some(managed), None) => {
            Some(("EKS seems to manage", release(&format!(", where NAME is one of {}", managed.join(", ")))))
        }
        (None, _) => is_marked.then(|| ("EKS seems to manage", release(""))),
    }
}
