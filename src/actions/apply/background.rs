//! Ends an `apply` step that has `wait: background`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    actions::lookup::find_all,
    cluster::{ObjectRef, Resource},
    engine::{self, Context, Halt, Outcome, apply, wait},
    error::Failure,
    object::{Fields, Object, ObjectId, Stage, adoption::adopter},
};

/// Warns of each webhook that the steps which run meanwhile may bypass.
pub fn warn_of_optional_webhooks(context: &Context, objects: &[Object]) {
    for object in objects.iter().filter(|object| has_optional_webhook(&object.value)) {
        context.progress.warn(format_args!(
            "{} has `failurePolicy: Ignore`, so what later steps create may bypass it until this step is ready; \
             if that matters, remove `wait: background`",
            object.id()
        ));
    }
}

/// Waits until the step's objects are ready. `awaited` are those that it wrote.
pub async fn finish(
    context: &Context,
    objects: &[Object],
    mut awaited: Vec<ObjectRef>,
) -> Result<Outcome, Halt> {
    if context.is_plan() {
        return engine::finish(context, &awaited).await;
    }
    // Git may take the objects before this step is ready. A later run does not write them, but it must still
    // wait for them, or it would succeed where the first run timed out.
    let adopted = match context.history.scope {
        None => adopted(context, objects, &awaited).await?,
        Some(_) => Vec::new(),
    };
    // Later steps start once the CRDs are established. Until then they could not use them, and a hand-over
    // would conflict with the API server's own writes, which takes seconds for a large CRD.
    let crds: Vec<_> = awaited.extract_if(.., |at| at.resource == Resource::CRD).collect();
    awaited.extend(adopted.iter().cloned());
    wait::ready(context, &crds).await?;
    let outcome = engine::finish(context, &awaited).await?;
    // The report counts each object once, as ready or as adopted.
    context.progress.count(|counts| counts.ready = counts.ready.saturating_sub(adopted.len()));
    Ok(outcome)
}

/// Whether the API server skips one of the object's webhooks while its pods are not ready.
fn has_optional_webhook(object: &Value) -> bool {
    matches!(object.built_in_kind(), "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration")
        && object.list_at("/webhooks").iter().any(|webhook| webhook["failurePolicy"] == "Ignore")
}

/// The objects that were not written because Argo CD or Flux has adopted them, and that can be unready.
async fn adopted(
    context: &Context,
    objects: &[Object],
    written: &[ObjectRef],
) -> Result<Vec<ObjectRef>, Failure> {
    let written: BTreeSet<_> = written.iter().collect();
    let mut others = Vec::<(String, ObjectId)>::new();
    for object in objects.iter().filter(|object| object.stage == Stage::Main) {
        if !context.readiness.is_ready_once_applied(object.group(), object.kind())
            && let Some(at) = apply::locate(context, object).await?.filter(|at| !written.contains(at))
        {
            others.push((object.api_version().into(), at.id()));
        }
    }
    let found = find_all(&context.cluster, others.iter()).await?;
    Ok(found.into_iter().filter(|(_, live)| adopter(live).is_some()).map(|(at, _)| at).collect())
}
