//! The Secret in which Helm records one revision of a release.

use std::{
    io::{Read, Write},
    sync::Arc,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    object::{
        Fields, Object, Stage, encoded,
        release::{
            Chart, Release, generated,
            history::{self, DEPLOYED},
            hook,
        },
    },
    sources::sha256,
    yaml::{self, Text, limits},
};

/// The names of the objects from `crds/` that this release manages.
const CRDS: &str = "cluster-init/crds";
/// Is `pending` while a hook has still to end, so that its delete policy has not been carried out.
const HOOKS: &str = "cluster-init/hooks";

/// A rollback creates objects in the order of the manifest. Other kinds come last, as in Helm.
const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget \
    ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition \
    ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet \
    Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService \
    MutatingWebhookConfiguration ValidatingWebhookConfiguration";

/// An object and the template that it came from.
type Rendered<'a> = (&'a str, &'a Value);

/// The objects of a revision, as they are to be recorded.
pub struct Rendering<'a> {
    manifest: Vec<Rendered<'a>>,
    hooks: Vec<Rendered<'a>>,
}

impl<'a> Rendering<'a> {
    pub fn of(release: &'a Arc<Release>, objects: &'a [Object]) -> Self {
        let (mut manifest, mut hooks) = (Vec::new(), Vec::new());
        for object in objects.iter().filter(|object| object.belongs_to(release) && !object.is_in_crds()) {
            let rendered = (object.member.as_ref().map_or("", |member| &member.template), &object.value);
            match object.stage {
                Stage::Main => manifest.push(rendered),
                // A hook for both events is among the objects twice.
                Stage::PostInstall(_) if hook::runs_at(&object.value, hook::PRE_INSTALL) => {}
                Stage::PreInstall(_) | Stage::PostInstall(_) => hooks.push(rendered),
            }
        }
        let others = release.chart.iter().flat_map(|chart| &chart.other_hooks);
        hooks.extend(others.map(|hook| (hook.template.as_str(), &hook.value)));
        for list in [&mut manifest, &mut hooks] {
            list.sort_by_key(|(_, it)| {
                KIND_ORDER.split(' ').position(|kind| kind == it.kind()).unwrap_or(usize::MAX)
            });
        }
        Self { manifest, hooks }
    }

    /// The objects, in the same order as those of [`Content`].
    pub fn objects(&self) -> impl Iterator<Item = &'a Value> {
        self.manifest.iter().chain(&self.hooks).map(|(_, object)| *object)
    }

    pub fn manifest(&self) -> String {
        let document =
            |(template, object): &Rendered| format!("---\n# Source: {template}\n{}", yaml::print(object));
        self.manifest.iter().map(document).collect()
    }

    fn hooks(&self) -> Vec<Value> {
        let entry = |(template, object): &Rendered| {
            let events = hook::list(object, hook::EVENTS).into_iter();
            json!({
                "name": object.name(),
                "kind": object.kind(),
                "path": template,
                "manifest": yaml::print(object),
                "events": Vec::from_iter(events.map(|event| event.replace("test-success", "test"))),
                "weight": hook::weight(object),
                "delete_policies": hook::list(object, hook::DELETE_POLICY),
                "output_log_policies": hook::list(object, hook::LOG_POLICY),
            })
        };
        self.hooks.iter().map(entry).collect()
    }
}

/// The objects of a revision, as they were recorded.
pub struct Content {
    pub manifest: Vec<Value>,
    pub hooks: Vec<Value>,
}

impl Content {
    pub fn of_payload(payload: &Value) -> Self {
        let objects = |holder: &Value| {
            Text::new("", holder.text_at("/manifest").unwrap_or_default()).values().unwrap_or_default()
        };
        Self {
            manifest: objects(payload),
            hooks: payload.list_at("/hooks").iter().flat_map(objects).collect(),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.manifest.iter().chain(&self.hooks)
    }
}

/// Returns a checksum of the release that is the same for every rendering of the same chart and values.
pub fn digest(release: &Arc<Release>, objects: &[Object]) -> String {
    let Some(chart) = &release.chart else { return String::new() };
    let mut parts = vec![json!([release.values, chart.metadata, chart.defaults]).to_string()];
    for object in Rendering::of(release, objects).objects() {
        let mut object = object.clone();
        if !chart.generated.is_empty() {
            generated::rewrite(&mut object, |field| {
                chart.generated.iter().any(|it| it.is_in(field)).then(String::new)
            });
        }
        parts.push(sha256(object.to_string().as_bytes()));
    }
    sha256(parts.concat().as_bytes())
}

/// Returns what Helm stores of a revision. `previous` is the payload of the revision before it.
///
/// Unlike Helm's own record, it has no templates or notes. Its manifest holds the objects after the step's
/// `patches`.
pub fn payload(
    release: &Release,
    chart: &Chart,
    rendering: &Rendering,
    revision: u64,
    previous: Option<&Value>,
) -> Value {
    let now = Timestamp::now().to_string();
    let mut defaults = chart.defaults.as_object().cloned().unwrap_or_default();
    defaults.extend(chart.subchart_defaults.clone());
    json!({
        "name": release.name,
        "namespace": release.namespace,
        "version": revision,
        "info": {
            "first_deployed": previous.and_then(|it| it.text_at("/info/first_deployed")).unwrap_or(&now),
            "last_deployed": now,
            "status": DEPLOYED,
            "description": if previous.is_some() { "Upgraded by cluster-init" } else { "Installed by cluster-init" },
        },
        // `helm upgrade --reuse-values` takes the chart's defaults from here, and not from the new chart.
        "chart": {"metadata": chart.metadata, "values": defaults},
        "config": release.values,
        "manifest": rendering.manifest(),
        "hooks": rendering.hooks(),
        // Without this, Helm 4 would upgrade with a client-side apply.
        "apply_method": "ssa",
    })
}

/// Returns the annotations that only we read.
pub fn annotations(release: &Release, own_crds: &[&str], have_hooks_ended: bool) -> Value {
    json!({
        history::DIGEST: release.digest,
        history::RELEASE_NAMESPACE: release.namespace,
        CRDS: own_crds.join(","),
        HOOKS: if have_hooks_ended { "ended" } else { "pending" },
    })
}

pub fn own_crds(record: &Value) -> Vec<&str> {
    record.annotation(CRDS).unwrap_or_default().split(',').collect()
}

pub fn have_hooks_ended(record: &Value) -> bool {
    record.annotation(HOOKS) == Some("ended")
}

pub fn secret_name(release: &str, revision: u64) -> String {
    format!("sh.helm.release.v1.{release}.v{revision}")
}

/// Returns the Secret without its `data`.
pub fn secret(release: &str, namespace: &str, revision: u64, annotations: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": secret_name(release, revision),
            "namespace": namespace,
            "labels": {"owner": "helm", "name": release, "status": DEPLOYED, "version": revision.to_string()},
            "annotations": annotations,
        },
        "type": "helm.sh/release.v1",
    })
}

/// Helm stores gzipped JSON in base64, and a Secret's `data` encodes that once more.
pub fn encode(payload: &Value) -> std::io::Result<String> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(payload.to_string().as_bytes())?;
    Ok(BASE64_STANDARD.encode(BASE64_STANDARD.encode(gzip.finish()?)))
}

pub fn decode(secret: &Value) -> Option<Value> {
    let gzip = BASE64_STANDARD.decode(encoded::text(secret.text_at("/data/release")?)?).ok()?;
    let mut json = Vec::new();
    GzDecoder::new(&gzip[..]).take(limits::SOURCE_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
