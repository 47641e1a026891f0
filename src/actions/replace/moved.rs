//! Keeps the saved list of a replacement's objects true when an object moves to another step.

use futures::future::try_join_all;

use crate::{
    actions::spec::Resolved,
    addons::{ADDONS, Saved, restore},
    bundle::Addon,
    cluster::Cause,
    engine::Context,
    error::Failure,
    object::Object,
};

/// Takes the step's objects out of the replacements that other steps made, so that `restore` does not delete
/// them. A replacing step updates its own list, but it may have left the bundle or lost its `replaces`.
pub async fn release_moved(context: &Context, step: &Resolved) -> Result<(), Failure> {
    if context.is_plan() || !step.objects.iter().any(|object| restore::may_delete(&object.value)) {
        return Ok(());
    }
    let ids = step.objects.iter().map(Object::id).collect();
    let cluster = context.cluster.giving_up_on(|error| error.cause == Cause::Denied);
    let release = async |addon: Addon| match Saved::read(&cluster, addon).await {
        Ok(mut saved) if saved.steps().all(|name| name != context.step) => {
            saved.release(&context.cluster, &ids).await
        }
        // If we may not read the copies, or they are damaged, `restore` cannot use them either.
        _ => Ok(()),
    };
    let others = ADDONS.into_iter().filter(|addon| !step.replaces.contains(addon));
    try_join_all(others.map(release)).await.map(drop)
}
