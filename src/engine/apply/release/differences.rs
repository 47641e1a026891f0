//! Warns where `helm install` would have acted otherwise, because of what the cluster already has.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use serde_json::Value;

use crate::{
    cluster::ApiError,
    engine::{
        Context,
        apply::{existing::ExistingObjects, namespace_of},
    },
    object::{
        Fields, Object,
        release::{Release, owner_of},
    },
};

/// Helm refuses an object that exists outside the release. We take it over, as Flux does, and say so. A step
/// that replaces an add-on is meant to take over objects that have no release.
pub async fn warn_of_takeovers(
    context: &Context,
    objects: &[Object],
    release: &Arc<Release>,
    replaces_addons: bool,
) -> Result<(), ApiError> {
    let members = Vec::from_iter(objects.iter().filter(|it| it.is_owned_by(release)));
    let existing = ExistingObjects::new(context, &members);
    let found = try_join_all(members.iter().map(async |&object| {
        if !existing.is_served(object).await? {
            return Ok::<_, ApiError>(None);
        }
        let (at, live) = existing.find(&context.cluster, object).await?;
        let live = live.filter(|live| live.adopter.is_none() && !live.value.is_terminating());
        Ok(live.map(|live| (owner_of(&live.value), at)))
    }));
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for (owner, at) in found.await?.into_iter().flatten() {
        by_owner.entry(owner).or_default().push(at);
    }
    for (owner, taken) in by_owner {
        let consequence = match owner {
            Some(owner) if owner == (release.namespace.as_str(), release.name.as_str()) => continue,
            Some((namespace, name)) => format!(
                "from the Helm release {namespace}/{name}, which Helm would refuse; if they are one release, \
                 set `releaseName`"
            ),
            None if replaces_addons || release.storage_namespace.is_none() => continue,
            None => "from outside any release, which Helm would refuse; `helm uninstall` deletes what is taken over".into(),
        };
        let others = if taken.len() > 1 { format!(" and {} more", taken.len() - 1) } else { String::new() };
        context.progress.warn(format_args!("{release} takes over {}{others} {consequence}", taken[0]));
    }
    Ok(())
}

/// A `lookup` found nothing when the chart was rendered. That is wrong if the object exists, unless it is one
/// of the release's own, whose generated values are kept in another way.
pub async fn warn_of_lookups(
    context: &Context,
    objects: &[Object],
    release: &Arc<Release>,
) -> Result<(), ApiError> {
    if let Some(cause) = release.chart.as_ref().and_then(|chart| chart.unchecked_lookups.as_ref()) {
        context.progress.warn(format_args!(
            "`lookup` finds nothing here, and what the chart of {release} looks for is not known, because \
             {cause}; give the chart what it needs in `values`"
        ));
    }
    for call in release.chart.iter().flat_map(|chart| &chart.lookups) {
        let [api_version, kind, namespace, name] =
            [0, 1, 2, 3].map(|at| call[at].as_str().unwrap_or_default());
        let is_own = |it: &Object| {
            it.belongs_to(release)
                && (it.kind(), it.name()) == (kind, name)
                && ["", namespace_of(context, it)].contains(&namespace)
        };
        if objects.iter().any(is_own) {
            continue;
        }
        match look_up(context, api_version, kind, namespace, name).await {
            Ok(Some(found)) => context.progress.warn(format_args!(
                "{release} was rendered as if {kind} {}{} did not exist, because `lookup` finds nothing here; \
                 give the chart what it looks for in `values`",
                found.namespace().map(|it| format!("{it}/")).unwrap_or_default(),
                found.name()
            )),
            Err(error) if error.is_outage() => return Err(error),
            // Helm would not have found it either.
            Ok(None) | Err(_) => {}
        }
    }
    Ok(())
}

/// As in Helm, an empty namespace or name stands for all.
async fn look_up(
    context: &Context,
    api_version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Result<Option<Value>, ApiError> {
    let cluster = context.cluster.giving_up_on(|error| !error.is_outage());
    let Some(resource) = cluster.find_resource(api_version, kind).await? else { return Ok(None) };
    let query = if namespace.is_empty() { resource.everywhere() } else { resource.within(namespace) };
    let query = if name.is_empty() { query } else { query.named(name) };
    Ok(cluster.list(&query.metadata_only()).await?.into_iter().next())
}
