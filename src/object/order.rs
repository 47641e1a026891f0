//! Decides the order in which objects are applied. Each object joins some groups and waits for other groups.
//! Objects that do not depend on each other are applied concurrently.

use super::{Fields, Object, Stage, kinds};

const WORKLOADS: &[&str] = &[
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Ingress",
    "Job",
    "Pod",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
];

/// These kinds are applied last. Once they exist, API requests may depend on pods that are not running yet.
const GATEKEEPERS: &[(&str, &str)] = &[
    ("admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding"),
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding"),
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
    ("apiregistration.k8s.io", "APIService"),
];

/// A set of objects that other objects wait for. A namespace of `None` means the cluster scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group<'a> {
    Namespace(&'a str),
    /// The CRD that defines this API group and kind.
    Definition(&'a str, &'a str),
    /// ServiceAccounts. Kubernetes deletes a token Secret that is created before its ServiceAccount.
    Accounts(Option<&'a str>),
    Roles(Option<&'a str>),
    /// Services that request a specific IP or node port. They go first so that no other Service takes it.
    FixedServices,
    /// Objects that pods may need, such as ConfigMaps. A pod that starts without them goes into back-off.
    Settings(Option<&'a str>),
    /// If one of these fails, the [`GATEKEEPERS`] are not applied. A webhook with no pods behind it would
    /// block the cluster.
    BuiltIns,
    CustomResources,
}

impl Group<'_> {
    /// Whether the objects that wait for this group must be skipped if one of its members fails.
    pub fn is_essential(self) -> bool {
        matches!(self, Self::Namespace(_) | Self::Definition(..) | Self::BuiltIns)
    }

    /// Whether the waiting objects may proceed while a member is stuck. The member may be waiting for the
    /// pods that those objects create.
    pub fn yields(self) -> bool {
        matches!(self, Self::Settings(_) | Self::CustomResources)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Links<'a> {
    pub joins: Vec<Group<'a>>,
    pub awaits: Vec<Group<'a>>,
}

/// Returns the groups that an object joins and waits for. `namespace` is used if the object has none.
pub fn links<'a>(object: &'a Object, namespace: &'a str) -> Links<'a> {
    use Group::*;
    let (group, kind) = (object.group(), object.kind());
    if GATEKEEPERS.contains(&(group, kind)) {
        return Links { joins: vec![], awaits: vec![BuiltIns, CustomResources] };
    }
    let built_in = kinds::find(group, kind);
    let scope =
        built_in.is_none_or(|known| known.namespaced).then(|| object.namespace().unwrap_or(namespace));
    let text = |pointer| object.text_at(pointer).unwrap_or_default();
    let (mut joins, mut awaits) = match kind {
        _ if built_in.is_none() => (vec![], vec![Settings(scope)]),
        "Namespace" => (vec![Namespace(object.name())], vec![]),
        "CustomResourceDefinition" => {
            (vec![Definition(text("/spec/group"), text("/spec/names/kind"))], vec![])
        }
        "ServiceAccount" => (vec![Settings(scope), Accounts(scope)], vec![]),
        "Secret" if text("/type") == "kubernetes.io/service-account-token" => {
            (vec![Settings(scope)], vec![Accounts(scope)])
        }
        "Role" | "ClusterRole" => (vec![Settings(scope), Roles(scope)], vec![]),
        "RoleBinding" | "ClusterRoleBinding" => (vec![Settings(scope)], vec![Roles(scope), Roles(None)]),
        "Service" if is_fixed(object) => (vec![Settings(scope), FixedServices], vec![]),
        "Service" => (vec![Settings(scope)], vec![FixedServices]),
        _ if WORKLOADS.contains(&kind) => (vec![], vec![Settings(scope), Settings(None)]),
        _ => (vec![Settings(scope)], vec![]),
    };
    joins.push(if built_in.is_some() { BuiltIns } else { CustomResources });
    awaits.extend(scope.map(Namespace));
    Links { joins, awaits }
}

fn is_fixed(service: &Object) -> bool {
    let address = service.text_at("/spec/clusterIP").or(service.text_at("/spec/clusterIPs/0"));
    address.is_some_and(|address| !["", "None"].contains(&address))
        || service.list_at("/spec/ports").iter().any(|port| port["nodePort"].is_number())
}

/// Splits the objects into batches that are applied in sequence. Without Helm hooks there is one batch. With
/// pre-install hooks, Namespaces and CRDs get a batch before the hooks.
pub fn batches<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<Vec<&'a Object>> {
    let mut objects: Vec<_> = objects.into_iter().collect();
    let has_early_hooks = objects.iter().any(|object| object.stage < Stage::Main);
    let turn = |object: &Object| {
        let is_prerequisite = object.stage == Stage::Main
            && ["Namespace", "CustomResourceDefinition"].contains(&object.built_in_kind());
        (!(has_early_hooks && is_prerequisite)).then_some(object.stage)
    };
    objects.sort_by_key(|object| turn(object));
    objects.chunk_by(|one, other| turn(one) == turn(other)).map(<[_]>::to_vec).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::error::Place;

    fn object(api_version: &str, kind: &str, more: Value) -> Object {
        let mut value = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}});
        json_patch::merge(&mut value, &more);
        Object::new(value, Place::default())
    }

    fn follows(later: &Object, earlier: &Object) -> bool {
        links(later, "web").awaits.iter().any(|group| links(earlier, "web").joins.contains(group))
    }

    #[test]
    fn only_real_dependencies_order_objects() {
        let plain = |api_version, kind| object(api_version, kind, json!({}));
        let (namespace, account, map) =
            (plain("v1", "Namespace"), plain("v1", "ServiceAccount"), plain("v1", "ConfigMap"));
        let (service, deployment) = (plain("v1", "Service"), plain("apps/v1", "Deployment"));
        let (widget, class) = (plain("x.test/v1", "Widget"), plain("scheduling.k8s.io/v1", "PriorityClass"));
        let webhook = plain("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
        let token = object("v1", "Secret", json!({"type": "kubernetes.io/service-account-token"}));
        let dns = object("v1", "Service", json!({"spec": {"clusterIP": "10.0.0.10"}}));
        let elsewhere = object("v1", "ConfigMap", json!({"metadata": {"namespace": "other"}}));

        for (later, earlier) in [
            (&map, &namespace),
            (&widget, &namespace),
            (&token, &account),
            (&service, &dns),
            (&deployment, &map),
            (&deployment, &class),
            (&webhook, &deployment),
            (&webhook, &widget),
        ] {
            assert!(follows(later, earlier) && !follows(earlier, later), "{later:?} after {earlier:?}");
        }
        for (one, other) in
            [(&map, &account), (&class, &namespace), (&deployment, &elsewhere), (&widget, &deployment)]
        {
            assert!(!follows(one, other) && !follows(other, one), "{one:?} beside {other:?}");
        }
    }

    #[test]
    fn hooks_go_by_weight_and_after_what_they_live_in() {
        let staged = |kind, stage| Object { stage, ..object("v1", kind, json!({})) };
        let objects = [
            staged("After", Stage::PostInstall(-9)),
            staged("Main", Stage::Main),
            staged("Second", Stage::PreInstall(1)),
            staged("First", Stage::PreInstall(-1)),
            staged("Namespace", Stage::Main),
        ];
        let kinds =
            |batch: &Vec<&Object>| batch.iter().map(|object| object.kind()).collect::<Vec<_>>().join("+");
        assert_eq!(
            batches(&objects).iter().map(kinds).collect::<Vec<_>>(),
            ["Namespace", "First", "Second", "Main", "After"]
        );
        assert_eq!(batches([&objects[1], &objects[4]]).len(), 1);
    }
}
