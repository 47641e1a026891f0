//! Passes the ownership of our fields to a GitOps controller.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{
    actions::lookup::find_all,
    cluster::{Cause, ObjectRef},
    engine::{Change, Context, Halt, Verb, managed_fields},
    error::{Failure, FailureKind},
    object::{
        ObjectId,
        adoption::adopter,
        kept::tells_flux_to_merge,
        ownership::{self, GitOpsManagers},
    },
};

const AT_ONCE: usize = 32;

/// Hands over each of `objects` that exists and that the controller has not adopted yet.
///
/// Secrets are not handed over. A Secret in Git rarely holds the values, so a sync would delete them. Nor
/// are the objects that the bundle shares with Git.
pub async fn everything(
    context: &Context,
    objects: &[(String, ObjectId)],
    managers: GitOpsManagers<'_>,
) -> Result<(), Halt> {
    let objects: Vec<_> =
        objects.iter().filter(|(_, id)| !(id.group.is_empty() && id.kind == "Secret")).collect();
    let mut found = find_all(&context.cluster, objects.iter().copied()).await?;
    // Something other than the bundle's manifest, such as a `patch` step, may have told Flux to merge.
    let merges = |live: &Value| managers == ownership::FLUX && tells_flux_to_merge(live);
    let merging: BTreeSet<_> = found.iter().filter(|(_, live)| merges(live)).map(|(at, _)| at.id()).collect();
    let is_kept = |id: &ObjectId| context.kept.contains(id, managers) || merging.contains(id);
    found.retain(|(at, _)| !is_kept(&at.id()));

    let line = |id| {
        Change::new(id, Verb::HandOver).note(format!("field ownership passes to {}", managers.controller))
    };
    if let Some(recorder) = &context.recorder {
        // A run would own the objects that the plan applies, even those that do not exist yet.
        let not_ours: BTreeSet<_> = (found.iter())
            .filter(|(_, live)| ownership::handed_over_to(live).is_some() || adopter(live).is_some())
            .map(|(at, _)| at.id())
            .collect();
        let (existing, written) =
            (BTreeSet::from_iter(found.iter().map(|(at, _)| at.id())), recorder.written());
        for id in recorder.applied(objects.iter().map(|(_, id)| id)) {
            // An object that an earlier run applied is shown as unchanged even if it has gone since.
            let will_exist = written.contains(&id) || existing.contains(&id);
            if will_exist && !not_ours.contains(&id) && !is_kept(&id) {
                context.record(line(id));
            }
        }
    }
    let due = found
        .into_iter()
        .filter(|(at, _)| !context.recorder.as_ref().is_some_and(|plan| plan.deletes(&at.id())))
        .filter(|(_, live)| adopter(live).is_none() && ownership::hand_over(live, managers).is_some());
    let passes = stream::iter(due)
        .map(async |(at, live)| context.perform(line(at.id()), pass(context, &at, live, managers)).await);
    Ok(passes.buffer_unordered(AT_ONCE).try_collect().await?)
}

async fn pass(
    context: &Context,
    at: &ObjectRef,
    live: Value,
    managers: GitOpsManagers<'_>,
) -> Result<(), Failure> {
    match managed_fields::rewrite(&context.cluster, at, live, |live| ownership::hand_over(live, managers))
        .await
    {
        Ok(_) => Ok(()),
        // The controller can still adopt the object, so we warn and continue with the hand-off.
        Err(error) if matches!(error.cause, Cause::Rejected | Cause::Invalid | Cause::Denied) => {
            context
                .progress
                .warn(format!("{at} was not handed over, so fields dropped from Git will stay: {error}"));
            Ok(())
        }
        Err(error) => {
            Err(Failure { kind: FailureKind::TimedOut, ..error.about(format_args!("handing over {at}")) })
        }
    }
}
