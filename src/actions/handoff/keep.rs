//! Takes back fields that an earlier run handed over, if the bundle now says that they stay ours.

use std::collections::BTreeMap;

use crate::{
    actions::{lookup::find_all, spec::Resolved},
    engine::{Change, Context, Verb, apply::manager_of, managed_fields},
    error::Failure,
    object::{
        Fields, Object, ObjectId,
        adoption::adopter,
        kept::tells_flux_to_merge,
        ownership::{self, ARGO_CD_MANAGER},
    },
};

/// Call this before the step applies its objects, because an apply would hand the fields over again.
pub async fn keep_fields(context: &Context, step: &Resolved) -> Result<(), Failure> {
    let may_be_kept = |object: &&Object| step.keeps_fields || tells_flux_to_merge(&object.value);
    let objects: BTreeMap<_, _> = step.objects.iter().filter(may_be_kept).map(|it| (it.id(), it)).collect();
    let wanted: Vec<_> =
        objects.iter().map(|(id, object)| (object.api_version().into(), id.clone())).collect();
    for (at, live) in find_all(&context.cluster, wanted.iter()).await? {
        let Some(new_owner) = ownership::handed_over_to(&live).filter(|_| adopter(&live).is_none()) else {
            continue;
        };
        let in_step_namespace = || {
            let is_there = at
                .namespace
                .as_deref()
                .is_none_or(|it| it == context.namespace.as_deref().unwrap_or("default"));
            objects.get(&ObjectId { namespace: None, ..at.id() }).filter(|_| is_there)
        };
        let Some(object) = objects.get(&at.id()).or_else(in_step_namespace) else { continue };
        // Flux's policy means nothing to Argo CD.
        if !step.keeps_fields && new_owner == ARGO_CD_MANAGER {
            continue;
        }
        let manager = manager_of(object);
        let line =
            Change::new(at.id(), Verb::HandOver).note(format!("field ownership returns from {new_owner}"));
        let undo = async {
            let undone = managed_fields::rewrite(&context.cluster, &at, live.clone(), |live| {
                ownership::undo_hand_over(live, manager)
            });
            undone.await.map(drop).map_err(|error| error.about(&at))
        };
        context.perform(line, undo).await?;
    }
    Ok(())
}
