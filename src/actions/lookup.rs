//! Looks up many of a bundle's objects in the cluster, with one request for each kind and namespace.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{
    cluster::{ApiError, Cluster, ObjectRef},
    object::{Fields, ObjectId},
};

const AT_ONCE: usize = 32;

/// Reads the metadata of those objects that exist. One without a namespace is found in any namespace.
pub async fn find_all(
    cluster: &Cluster,
    objects: impl Iterator<Item = &(String, ObjectId)>,
) -> Result<Vec<(ObjectRef, Value)>, ApiError> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for (api_version, id) in objects {
        groups.entry((api_version, &id.kind, &id.namespace)).or_default().insert(id.name.as_str());
    }
    let found = stream::iter(&groups).map(async |((api_version, kind, namespace), names)| {
        find(cluster, api_version, kind, namespace.as_deref(), names).await
    });
    found.buffered(AT_ONCE).try_concat().await
}

async fn find(
    cluster: &Cluster,
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    names: &BTreeSet<&str>,
) -> Result<Vec<(ObjectRef, Value)>, ApiError> {
    let Some(resource) = cluster.find_resource(api_version, kind).await? else { return Ok(Vec::new()) };
    let query = namespace.map_or_else(|| resource.everywhere(), |namespace| resource.within(namespace));
    let query = match names.first() {
        Some(name) if names.len() == 1 => query.named(name),
        _ => query,
    };
    let query = query.metadata_only();
    let all = cluster.list_lazily(&query).await?;
    let wanted = all.filter(|live| live.as_ref().ok().is_none_or(|live| names.contains(live.name())));
    wanted.map(|live| live.map(|live| (resource.of(&live), live))).collect()
}
