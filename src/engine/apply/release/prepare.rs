//! Adjusts the objects of each release to what the cluster already has of it.

use std::sync::Arc;

use serde_json::Value;

use super::{
    crds, differences,
    format::{self, Content},
    hook_policy::{self, Earlier},
    keep, record,
};
use crate::{
    engine::{
        Context,
        apply::{existing, write::find_live},
    },
    error::Failure,
    object::{
        Fields, Object,
        adoption::adopter,
        release::{
            Release, Treatment,
            history::{self, History},
        },
    },
};

/// Keeps generated values, and decides which objects are written. It only reads from the cluster.
/// `replaces_addons` is true if the step deletes a default add-on to make room for these objects.
pub async fn prepare(
    context: &Context,
    objects: &mut [Object],
    replaces_addons: bool,
) -> Result<(), Failure> {
    for release in Object::releases(objects) {
        let history = record::history(context, &release).await?;
        let sample = sample(context, objects, &release).await?;
        if let Some(latest) = history.adopted() {
            let is_missing = replaces_addons && sample.is_none();
            if history.has_only_failed() || is_missing {
                return Err(Failure::refused(format!(
                    "{release} belongs to {}, but is not installed; remove it with `helm uninstall`",
                    history::author(latest)
                )));
            }
            if is_interrupted(&history, latest) {
                return Err(Failure::refused(format!(
                    "{release} belongs to {}, but is not installed (its status is {}); if nothing is still \
                     working on it, remove it with `helm uninstall`",
                    history::author(latest),
                    history::status(latest)
                )));
            }
            leave(context, objects, &release, latest);
            continue;
        }
        if !context.resumed {
            Box::pin(differences::warn_of_takeovers(context, objects, &release, replaces_addons)).await?;
            Box::pin(differences::warn_of_lookups(context, objects, &release)).await?;
        }
        let mut prepared = Box::pin(adjust(context, objects, &release, &history)).await?;
        // A record would describe objects that we no longer write.
        if sample.as_ref().and_then(adopter).is_some() {
            prepared.storage_namespace = None;
        }
        Object::replace_release(objects, &release, prepared);
    }
    Ok(())
}

/// Whether an install or uninstall has not ended, so that the record says nothing about which objects exist.
fn is_interrupted(history: &History, latest: &Value) -> bool {
    let has_succeeded =
        |record: &Value| [history::DEPLOYED, history::SUPERSEDED].contains(&history::status(record));
    matches!(history::status(latest), "pending-install" | "uninstalling")
        || !history.records().iter().any(has_succeeded)
}

/// Reads one object of the release from the cluster, a workload if there is one.
async fn sample(
    context: &Context,
    objects: &[Object],
    release: &Arc<Release>,
) -> Result<Option<Value>, Failure> {
    let owned = objects.iter().filter(|it| it.is_owned_by(release));
    let is_workload = |object: &Object| matches!(object.kind(), "DaemonSet" | "Deployment" | "StatefulSet");
    match owned.min_by_key(|object| !is_workload(object)).filter(|_| release.storage_namespace.is_some()) {
        Some(object) => Ok(find_live(context, object).await?.map(|(_, live)| live)),
        None => Ok(None),
    }
}

fn leave(context: &Context, objects: &mut [Object], release: &Arc<Release>, latest: &Value) {
    let (author, revision, status) =
        (history::author(latest), history::revision(latest), history::status(latest));
    context.progress.warn(format_args!(
        "{release} is left as it is: {author} has adopted it (revision {revision}, {status}), so change it there"
    ));
    let members = objects.iter_mut().filter(|it| it.belongs_to(release)).filter_map(|it| it.member.as_mut());
    members.for_each(|member| member.treatment = Treatment::LeaveTo(author.into()));
    Object::replace_release(objects, release, Release { storage_namespace: None, ..Release::clone(release) });
}

async fn adjust(
    context: &Context,
    objects: &mut [Object],
    release: &Arc<Release>,
    history: &History,
) -> Result<Release, Failure> {
    let mut prepared = Release { digest: format::digest(release, objects), ..Release::clone(release) };
    if prepared.chart.is_none() && prepared.storage_namespace.take().is_some() {
        context.progress.warn(format_args!(
            "{release} is not recorded, and values that it generated replace those in the cluster, because an \
             older cluster-init made this pack; pack the bundle again"
        ));
    }
    let is_recorded = prepared.storage_namespace.is_some();
    let latest = history.ours();
    let recorded = record::read(context, latest).await?.map(|payload| Content::of_payload(&payload));
    let is_unchanged =
        latest.is_some_and(|it| it.annotation(history::DIGEST) == Some(prepared.digest.as_str()));

    if let Some(chart) = &mut prepared.chart {
        if chart.reads_revision && latest.is_some() && !is_unchanged {
            context.progress.warn(format_args!(
                "{release} gets a new revision, but its chart sees a first install in `.Release`; if that \
                 matters, change the release with `helm upgrade`"
            ));
        }
        let unchanged = recorded.as_ref().filter(|_| is_unchanged);
        keep::generated_values(context, objects, release, chart, unchanged).await?;
    }
    let own_crds = is_recorded.then(|| latest.map(format::own_crds).unwrap_or_default());
    crds::leave_to_others(context, objects, release, own_crds.as_deref()).await?;
    // A step whose namespace was deleted applies everything again, and that includes its hooks.
    let is_resumed = context.resumed && existing::lost_namespace(context, objects).await?.is_none();
    let earlier = match recorded.as_ref().filter(|_| latest.is_some_and(format::have_hooks_ended)) {
        _ if is_resumed => Earlier::Same,
        Some(_) if is_unchanged => Earlier::Same,
        Some(content) => Earlier::Different(content),
        None => Earlier::Unfinished,
    };
    hook_policy::choose(context, objects, release, earlier).await?;
    Ok(prepared)
}
