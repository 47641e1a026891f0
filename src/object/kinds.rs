//! Lists the kinds that every supported cluster serves, so that their scope and plural need no discovery.

use serde_json::Value;

/// A kind with its API group. The name alone is not enough, because a CRD may define a `Job` or a `Service`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupKind(pub &'static str, pub &'static str);

pub const CLAIM: GroupKind = GroupKind("", "PersistentVolumeClaim");
pub const CRD: GroupKind = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition");
pub const DAEMON_SET: GroupKind = GroupKind("apps", "DaemonSet");
pub const NAMESPACE: GroupKind = GroupKind("", "Namespace");
pub const POD: GroupKind = GroupKind("", "Pod");
pub const STATEFUL_SET: GroupKind = GroupKind("apps", "StatefulSet");

impl GroupKind {
    /// Whether an object, or an owner reference, is of this kind.
    pub fn is(self, object: &Value) -> bool {
        object["kind"] == self.1 && group_of(object["apiVersion"].as_str().unwrap_or_default()) == self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuiltIn {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

type Kinds = &'static [(&'static str, &'static str)];

/// Each entry has an API version, its namespaced kinds and its cluster-scoped kinds.
const SERVED: &[(&str, Kinds, Kinds)] = &[
    (
        "v1",
        &[
            ("ConfigMap", "configmaps"),
            ("Endpoints", "endpoints"),
            ("Event", "events"),
            ("LimitRange", "limitranges"),
            ("PersistentVolumeClaim", "persistentvolumeclaims"),
            ("Pod", "pods"),
            ("PodTemplate", "podtemplates"),
            ("ReplicationController", "replicationcontrollers"),
            ("ResourceQuota", "resourcequotas"),
            ("Secret", "secrets"),
            ("Service", "services"),
            ("ServiceAccount", "serviceaccounts"),
        ],
        &[("Namespace", "namespaces"), ("Node", "nodes"), ("PersistentVolume", "persistentvolumes")],
    ),
    (
        "apps/v1",
        &[
            ("DaemonSet", "daemonsets"),
            ("Deployment", "deployments"),
            ("ReplicaSet", "replicasets"),
            ("StatefulSet", "statefulsets"),
        ],
        &[],
    ),
    (
        "admissionregistration.k8s.io/v1",
        &[],
        &[
            ("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
            ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
            ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
            ("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
        ],
    ),
    ("apiextensions.k8s.io/v1", &[], &[("CustomResourceDefinition", "customresourcedefinitions")]),
    ("apiregistration.k8s.io/v1", &[], &[("APIService", "apiservices")]),
    ("autoscaling/v2", &[("HorizontalPodAutoscaler", "horizontalpodautoscalers")], &[]),
    ("batch/v1", &[("CronJob", "cronjobs"), ("Job", "jobs")], &[]),
    ("certificates.k8s.io/v1", &[], &[("CertificateSigningRequest", "certificatesigningrequests")]),
    ("coordination.k8s.io/v1", &[("Lease", "leases")], &[]),
    ("discovery.k8s.io/v1", &[("EndpointSlice", "endpointslices")], &[]),
    (
        "flowcontrol.apiserver.k8s.io/v1",
        &[],
        &[("FlowSchema", "flowschemas"), ("PriorityLevelConfiguration", "prioritylevelconfigurations")],
    ),
    (
        "networking.k8s.io/v1",
        &[("Ingress", "ingresses"), ("NetworkPolicy", "networkpolicies")],
        &[("IngressClass", "ingressclasses")],
    ),
    ("node.k8s.io/v1", &[], &[("RuntimeClass", "runtimeclasses")]),
    ("policy/v1", &[("PodDisruptionBudget", "poddisruptionbudgets")], &[]),
    (
        "rbac.authorization.k8s.io/v1",
        &[("Role", "roles"), ("RoleBinding", "rolebindings")],
        &[("ClusterRole", "clusterroles"), ("ClusterRoleBinding", "clusterrolebindings")],
    ),
    ("scheduling.k8s.io/v1", &[], &[("PriorityClass", "priorityclasses")]),
    (
        "storage.k8s.io/v1",
        &[],
        &[("CSIDriver", "csidrivers"), ("CSINode", "csinodes"), ("StorageClass", "storageclasses")],
    ),
];

pub fn all() -> impl Iterator<Item = BuiltIn> {
    SERVED.iter().flat_map(|&(api_version, namespaced, cluster_wide)| {
        let kinds = namespaced.iter().map(|kind| (kind, true));
        let kinds = kinds.chain(cluster_wide.iter().map(|kind| (kind, false)));
        kinds.map(move |(&(kind, plural), namespaced)| BuiltIn { api_version, kind, plural, namespaced })
    })
}

/// Finds a built-in kind by its group, ignoring the version.
pub fn find(group: &str, kind: &str) -> Option<BuiltIn> {
    all().find(|known| known.kind == kind && group_of(known.api_version) == group)
}

/// Whether a CRD may define this kind. The group of a CRD always has a dot.
pub fn may_be_custom(group: &str, kind: &str) -> bool {
    group.contains('.') && find(group, kind).is_none()
}

/// Whether `crd` is the CRD that defines the kind of `object`.
pub fn is_definition_of(crd: &Value, object: &Value) -> bool {
    let group = group_of(object["apiVersion"].as_str().unwrap_or_default());
    CRD.is(crd) && crd["spec"]["group"] == group && crd["spec"]["names"]["kind"] == object["kind"]
}

/// Returns the group of an `apiVersion`, which is empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

/// Whether `kind` is `Secret`, give or take two typing mistakes.
pub fn resembles_secret(kind: &str) -> bool {
    (4..=8).contains(&kind.len()) && strsim::osa_distance(&kind.to_ascii_lowercase(), "secret") <= 2
}
