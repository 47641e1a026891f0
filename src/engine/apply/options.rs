//! Defines the options and the result of an apply, and chooses each object's field manager and namespace.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{
    cluster::{MANAGER, ObjectRef},
    engine::{Context, Halt},
    error::Place,
    object::{
        Fields, Object, Stage,
        kinds::{self, GroupKind},
    },
};

/// Deleting an object of these kinds destroys data that a manifest cannot restore.
const NEVER_RECREATED: &[GroupKind] = &[
    kinds::CRD,
    kinds::NAMESPACE,
    kinds::CLAIM,
    GroupKind("", "PersistentVolume"),
    GroupKind("snapshot.storage.k8s.io", "VolumeSnapshot"),
    GroupKind("snapshot.storage.k8s.io", "VolumeSnapshotContent"),
];

#[derive(Clone, Copy, Default)]
pub struct ApplyOptions<'a> {
    /// Whether to delete and recreate an object when an immutable field differs.
    pub recreate: bool,
    /// The field manager to use instead of the one from [`manager_of`].
    pub manager: Option<&'a str>,
}

impl<'a> ApplyOptions<'a> {
    pub(super) fn manager(self, object: &Object) -> &'a str {
        self.manager.unwrap_or(manager_of(object))
    }

    /// Checks that the object may be recreated. Hooks may be, as in Helm. The error is advice for the user.
    pub(super) fn allow_recreating(self, object: &Object) -> Result<(), &'static str> {
        if NEVER_RECREATED.iter().any(|kind| kind.is(&object.value)) {
            Err("this kind is never recreated, since its data would go with it")
        } else if self.recreate || object.stage != Stage::Main {
            Ok(())
        } else {
            Err("`recreate: true` on the step would delete and create it")
        }
    }
}

#[derive(Default)]
pub struct Written {
    /// The applied objects that the step must wait for. Adopted objects are not included.
    pub objects: Vec<ObjectRef>,
    /// The reason why some objects could not be applied yet. It is set only under `--no-wait`.
    pub pending: Option<String>,
}

impl Written {
    /// Returns the objects to wait for, or `Halt::Pending` if some could not be applied yet.
    pub fn complete(self) -> Result<Vec<ObjectRef>, Halt> {
        self.pending.map_or(Ok(self.objects), |reason| Err(Halt::Pending(reason)))
    }
}

/// Returns the object's field manager: `helm` for a chart's objects, and otherwise `cluster-init`.
pub fn manager_of(object: &Object) -> &'static str {
    if object.from_helm { "helm" } else { MANAGER }
}

pub fn namespace_of<'a>(context: &'a Context, object: &'a Object) -> &'a str {
    object.namespace().or(context.namespace.as_deref()).unwrap_or("default")
}

/// Returns a Namespace object for the step's namespace and for that of each of its Helm releases, unless the
/// step defines one. The caller must create them and not apply them, because an apply would remove the labels
/// that another step set.
pub(super) fn implied_namespaces(context: &Context, objects: &[Object]) -> Vec<Object> {
    let releases = Object::releases(objects);
    let of_releases =
        releases.iter().map(|release| release.namespace.as_str()).filter(|name| *name != "default");
    let names: BTreeSet<_> = of_releases.chain(context.namespace.as_deref()).collect();
    let is_defined =
        |name: &str| objects.iter().any(|object| object.name() == name && kinds::NAMESPACE.is(&object.value));
    let namespace = |name: &str| {
        let mut value = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        // Helm's `--create-namespace` sets this label, and some NetworkPolicies and webhooks select by it.
        if releases.iter().any(|release| release.namespace == name) {
            value["metadata"]["labels"] = json!({"name": name});
        }
        Object::new(value, Place::file(format!("the namespace of step {}", context.step)))
    };
    names.into_iter().filter(|name| !context.resumed && !is_defined(name)).map(namespace).collect()
}
