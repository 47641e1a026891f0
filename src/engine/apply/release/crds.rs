//! Decides which objects of a chart's `crds/` are ours to write.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    cluster::{ObjectRef, WriteOptions},
    engine::{
        Change, Context, Verb,
        apply::{existing::ExistingObjects, options::manager_of, send::send},
        edit,
    },
    error::Failure,
    object::{
        Fields, Object, ownership,
        release::{Release, Treatment, owner_of},
    },
};

/// Marks each CRD that exists and that someone else manages, so that it is not overwritten. `own` names those
/// that the release's record lists as its own. It is `None` for a release that has no record.
pub async fn leave_to_others(
    context: &Context,
    objects: &mut [Object],
    release: &Arc<Release>,
    own: Option<&[&str]>,
) -> Result<(), Failure> {
    let is_crd = |object: &Object| object.belongs_to(release) && object.is_in_crds();
    let crds: Vec<_> = objects.iter().filter(|object| is_crd(object)).collect();
    let existing = ExistingObjects::new(context, &crds);
    let mut managers = Vec::new();
    for &crd in &crds {
        let mut manager = None;
        if existing.is_served(crd).await?
            && let (at, Some(live)) = existing.find(&context.cluster, crd).await?
            && live.adopter.is_none()
        {
            let is_shared = context.bundle.iter().filter(|(_, id)| *id == crd.id()).count() > 1;
            let may_update = !is_shared && own.is_none_or(|own| own.contains(&crd.name()));
            manager = Box::pin(other_manager(context, &at, crd, release, may_update)).await?;
        }
        managers.push(manager);
    }
    drop(existing);
    for (crd, manager) in objects.iter_mut().filter(|object| is_crd(object)).zip(managers) {
        if let Some((member, manager)) = crd.member.as_mut().zip(manager) {
            member.treatment = Treatment::LeaveTo(manager);
        }
    }
    Ok(())
}

async fn other_manager(
    context: &Context,
    at: &ObjectRef,
    crd: &Object,
    release: &Release,
    may_update: bool,
) -> Result<Option<String>, Failure> {
    let live = context.cluster.get(at).await.map_err(|error| error.about(at))?;
    let Some(live) = live.filter(|live| !live.is_terminating()) else { return Ok(None) };
    let named = named_manager(&live, release);
    if named.is_none() && may_update {
        return Ok(None);
    }
    let options = WriteOptions { manager: manager_of(crd), ..WriteOptions::DRY_RUN };
    let differs = match send(&edit::dry_run_cluster(context), at, crd, Some(&live), options).await {
        Ok(after) => Change::between(at.id(), Some(live), after).verb != Verb::Unchanged,
        Err(error) if error.is_outage() => return Err(error.about(at)),
        Err(_) => true,
    };
    // Every chart applies `crds/` under the same manager. An equal CRD may be from an interrupted run of ours.
    let manager = named.or_else(|| differs.then(|| "another chart".into()));
    if let Some(manager) = manager.as_ref().filter(|_| differs) {
        context.progress.warn(format_args!(
            "{at} differs from the copy in `crds/` of {release}, and is left to {manager}; \
             to overwrite it, apply it as a manifest"
        ));
    }
    Ok(manager)
}

fn named_manager(live: &Value, release: &Release) -> Option<String> {
    if let Some((namespace, name)) = owner_of(live)
        && (namespace, name) != (release.namespace.as_str(), release.name.as_str())
    {
        return Some(format!("the Helm release {namespace}/{name}"));
    }
    let handed_over_to = ownership::handed_over_to(live);
    let mut writers = ownership::entries(live).filter(|entry| entry.owns(&["spec", "versions"]));
    let other = writers.find(|entry| !entry.is_apply_of("helm") && Some(entry.manager()) != handed_over_to);
    other.map(|entry| entry.manager().into())
}
