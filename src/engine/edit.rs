//! Edits, creates and deletes single live objects. It skips objects that a GitOps controller has adopted.

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{Change, Context, Verb, bulk, targets::Matches};
use crate::{
    cluster::{ApiError, Cause, Cluster, Edited, MANAGER, ObjectRef, Resource, WriteOptions},
    error::{Failure, FailureKind},
    object::{Fields, ObjectId, Pattern, adoption::adopter, kinds, ownership},
    retry::Retryable,
};

const DRY_RUNS_AT_ONCE: usize = 16;
/// Deleting an object of one of these groups and kinds deletes data that no manifest brings back.
const HOLD_DATA: [(&str, &str); 4] = [
    ("", "Namespace"),
    ("", "PersistentVolume"),
    ("", "PersistentVolumeClaim"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
];

/// The result of an edit.
pub enum Edit {
    /// The edit succeeded. `before` equals `after` if there was nothing to change.
    Made(Edited),
    /// The named controller has adopted the object, so it was not edited. The value is the live object.
    Adopted(&'static str, Value),
    Gone,
    /// The dry run failed, and the plan has a line that says so. This happens only in a plan.
    DryRunFailed,
}

/// Lets `change` edit the object, and writes the difference without losing a concurrent write.
pub async fn edit(
    context: &Context,
    at: &ObjectRef,
    write_options: WriteOptions<'_>,
    mut change: impl FnMut(&mut Value) -> Result<(), String>,
) -> Result<Edit, Failure> {
    let Some(recorder) = &context.recorder else {
        return send(&context.cluster, at, write_options, change).await.map_err(|error| error.about(at));
    };
    let (earlier, mut latest) = (recorder.edited(&at.id()), None);
    let on_top_of_earlier = |live: &mut Value| {
        if let Some(earlier) = &earlier {
            *live = earlier.clone();
        }
        change(live).inspect(|()| latest = Some(live.clone()))
    };
    let cluster = context.cluster.giving_up_on(ApiError::is_webhook_down);
    let line = match send(&cluster, at, WriteOptions { dry_run: true, ..write_options }, on_top_of_earlier)
        .await
    {
        Ok(Edit::Made(edited)) => {
            if recorder.verb_in_step(&at.id()) != Some(Verb::Refused) {
                recorder.replace(Change::between(at.id(), Some(edited.before.clone()), edited.after.clone()));
            }
            latest.into_iter().for_each(|latest| recorder.keep_edited(at.id(), latest));
            return Ok(Edit::Made(edited));
        }
        Ok(other) => return Ok(other),
        Err(error) if error.is_webhook_down() => Change::new(at.id(), Verb::Change).unchecked(error.message),
        Err(error) if error.failure().kind == FailureKind::Refused => {
            Change::new(at.id(), Verb::Refused).note(error.message)
        }
        Err(error) => return Err(error.about(at)),
    };
    recorder.replace(line);
    Ok(Edit::DryRunFailed)
}

async fn send(
    cluster: &Cluster,
    at: &ObjectRef,
    write_options: WriteOptions<'_>,
    mut change: impl FnMut(&mut Value) -> Result<(), String>,
) -> Result<Edit, ApiError> {
    let (mut controller, mut changes_status) = (None, false);
    let unless_adopted = |live: &mut Value| {
        controller = adopter(live);
        let status = live["status"].clone();
        if controller.is_none() {
            change(live)?;
        }
        changes_status = live["status"] != status;
        Ok(())
    };
    let edited = cluster.edit(at, write_options, unless_adopted).await?;
    Ok(match (edited, controller) {
        (None, _) => Edit::Gone,
        (Some(edited), Some(controller)) => Edit::Adopted(controller, edited.before),
        (Some(edited), None) if changes_status && edited.after["status"] == edited.before["status"] => {
            let why = "the server ignores a change to `status`, which is for its controller to write";
            return Err(ApiError::new(Cause::Invalid, why));
        }
        (Some(edited), None) => Edit::Made(edited),
    })
}

/// Edits each object, and returns those that the step must wait for. `change` must be safe to repeat.
pub async fn edit_all(
    context: &Context,
    objects: Matches,
    change: impl Fn(&mut Value) -> Result<(), String>,
) -> Result<Vec<ObjectRef>, Failure> {
    let history = &context.history;
    let unless_it_holds = |live: &mut Value| {
        let before = live.clone();
        let changed = change(live);
        // After a later step's edit, this one may not even apply to the object any more.
        let holds = || match changed {
            Ok(()) => history.explains(&before, live.clone()),
            Err(_) => history.is_edited_later(&before),
        };
        if context.resumed && holds() {
            *live = before;
            return Ok(());
        }
        changed
    };
    let edit = async |context: &Context, (at, live): (ObjectRef, Value)| {
        let is_awaited = match history.may_write(&Pattern::of_object(&at.id())) {
            true => match edit_and_count(context, &at, &unless_it_holds).await? {
                Edit::Made(_) => true,
                Edit::Adopted(..) => awaits_adopted(context),
                Edit::Gone | Edit::DryRunFailed => false,
            },
            false => history.waits_again && (adopter(&live).is_none() || awaits_adopted(context)),
        };
        Ok(is_awaited.then_some(at))
    };
    Ok(bulk::for_each(context, objects, edit).await?.into_iter().flatten().collect())
}

/// Like [`edit_all`], for a change that must happen once, such as a restart. A resumed step has made it.
pub async fn edit_all_once(
    context: &Context,
    mut objects: Matches,
    change: impl Fn(&mut Value) -> Result<(), String>,
) -> Result<Vec<ObjectRef>, Failure> {
    if !context.resumed {
        return edit_all(context, objects, change).await;
    }
    objects.retain(|(_, live)| adopter(live).is_none() || awaits_adopted(context));
    Ok(objects.into_iter().map(|(at, _)| at).collect())
}

/// Later steps did not wait for a background step, so Git may have adopted an object that has never been ready.
fn awaits_adopted(context: &Context) -> bool {
    context.is_background && (!context.resumed || context.history.waits_again)
}

/// Edits the object. If it does not exist, applies `change` to `empty` and creates the result.
pub async fn edit_or_create(
    context: &Context,
    at: &ObjectRef,
    empty: Value,
    change: impl Fn(&mut Value) -> Result<(), String>,
) -> Result<(), Failure> {
    while matches!(edit_and_count(context, at, &change).await?, Edit::Gone) {
        let mut new = empty.clone();
        change(&mut new).map_err(Failure::refused)?;
        context.perform(Change::between(at.id(), None, new.clone()), create(context, at, &new)).await?;
        // A run repeats the loop, because someone else may have created the object first.
        if context.is_plan() {
            break;
        }
    }
    Ok(())
}

async fn edit_and_count(
    context: &Context,
    at: &ObjectRef,
    change: impl Fn(&mut Value) -> Result<(), String>,
) -> Result<Edit, Failure> {
    let edit = edit(context, at, WriteOptions::OURS, change).await?;
    match edit {
        Edit::Made(_) => context.progress.count(|counts| counts.applied += 1),
        Edit::Adopted(controller, _) => skip_adopted(context, at, controller),
        Edit::Gone | Edit::DryRunFailed => return Ok(edit),
    }
    context.progress.count(|counts| counts.objects += 1);
    Ok(edit)
}

/// Creates the object unless it exists. A run first waits until its kind is served. `note` is for the plan.
pub async fn create_if_missing(context: &Context, object: &Value, note: &str) -> Result<(), Failure> {
    let cluster = &context.cluster;
    if let Some(resource) = cluster.find_resource(object.api_version(), object.kind()).await?
        && cluster.get(&resource.of(object)).await?.is_some()
    {
        return Ok(());
    }
    let write = async {
        let resource = cluster.resource(object.api_version(), object.kind()).await?;
        create(context, &resource.of(object), object).await
    };
    context.perform(Change::between(ObjectId::of(object), None, object.clone()).note(note), write).await
}

async fn create(context: &Context, at: &ObjectRef, object: &Value) -> Result<(), Failure> {
    match context.cluster.create(at, object, WriteOptions::OURS).await {
        Err(error) if error.cause != Cause::AlreadyExists => Err(error.about(at)),
        _ => Ok(()),
    }
}

/// Deletes the objects, and returns those that are now terminating. It does not wait until they are gone.
/// `is_named` says whether the bundle names an object, as opposed to matching it with a selector.
pub async fn delete_all(
    context: &Context,
    objects: Matches,
    is_named: impl Fn(&ObjectRef) -> bool,
) -> Result<Matches, Failure> {
    let (mut going, mut to_delete) = (Vec::new(), Vec::new());
    for (at, live) in objects.into_iter().filter(|(at, _)| context.own_pod != Some(at.id())) {
        if let Some(controller) = adopter(&live) {
            skip_adopted(context, &at, controller);
        } else if live.is_terminating() {
            context.record(Change::new(at.id(), Verb::Wait).note("until it has gone"));
            going.push((at, live));
        } else if context.resumed && !is_deleted_again(context, &at.id(), &live, is_named(&at)) {
            context.record(
                Change::new(at.id(), Verb::Unchanged).note("it came after an earlier run's deletions"),
            );
        } else {
            to_delete.push((at, live));
        }
    }
    // The order in which the bundle names these may matter, and a refusal must stop those after it.
    let goes_alone = |(at, _): &(ObjectRef, Value)| {
        let (group, kind) = (at.resource.group(), &*at.resource.kind);
        is_named(at) && (kinds::may_be_custom(group, kind) || HOLD_DATA.contains(&(group, kind)))
    };
    for together in to_delete.chunk_by(|one, other| !goes_alone(one) && !goes_alone(other)) {
        delete_each(context, together.iter().map(|(at, live)| (at, live.uid())), None).await?;
    }
    going.append(&mut to_delete);
    Ok(going)
}

/// Whether a resumed step deletes an object that has appeared since its deletions. If a later step may
/// have meant the object to be there, deleting it would lose data, so it stays.
fn is_deleted_again(context: &Context, id: &ObjectId, live: &Value, is_named: bool) -> bool {
    let history = &context.history;
    let has_controller =
        live.list_at("/metadata/ownerReferences").iter().any(|owner| owner["controller"] == true);
    if history.is_created_later(id) || has_controller || !history.may_write(&Pattern::of_object(id)) {
        return false;
    }
    // An earlier step has applied it again, even if that step has left the bundle since.
    if ownership::appliers(live).any(|manager| manager == MANAGER)
        || context.bundle_defines(id)
        || context.bundle_defines(&ObjectId { namespace: None, ..id.clone() })
    {
        return true;
    }
    if history.scope.is_some() {
        return false;
    }
    let holds_data = HOLD_DATA.contains(&(id.group.as_str(), id.kind.as_str()));
    let is_safe = !holds_data && (is_named || !history.has_later_step_written);
    if !is_safe {
        context.progress.warn(format_args!("{id} appeared after this step's deletions, and is kept in case it is in use; `--step {}` deletes it", context.step));
    }
    is_safe
}

/// Deletes the objects with these UIDs, even if they are adopted. Neighbours of one kind go together, and
/// otherwise the order is kept, so that a webhook can go before its Service. `note` is shown in the plan.
pub async fn delete_each<'a>(
    context: &Context,
    objects: impl IntoIterator<Item = (&'a ObjectRef, &'a str)>,
    note: Option<&str>,
) -> Result<(), Failure> {
    if context.is_plan() {
        let cluster = &dry_run_cluster(context);
        let tried = stream::iter(objects).map(async |(at, uid)| (at, cluster.try_delete(at, uid).await));
        for (at, answer) in tried.buffered(DRY_RUNS_AT_ONCE).collect::<Vec<_>>().await {
            let line = Change { note: note.map(Into::into), ..Change::new(at.id(), Verb::Delete) };
            context.record(match answer {
                Ok(()) => line,
                Err(error) => line.after_failed_dry_run(error)?,
            });
        }
        return Ok(());
    }
    let delete = async |context: &Context, &(at, uid): &(&ObjectRef, &str)| {
        context.cluster.delete(at, uid).await.map_err(|error| error.about(at))?;
        context.progress.count(|counts| counts.deleted += 1);
        context.progress.note(format!("deleted {at}"));
        Ok(())
    };
    for of_one_kind in Vec::from_iter(objects).chunk_by(|(one, _), (other, _)| one.resource == other.resource)
    {
        if of_one_kind.iter().any(|(at, _)| **at == Resource::DAEMON_SET.named("kube-system", "kube-proxy")) {
            context.cluster.leave_service_ip().await?;
        }
        bulk::for_each(context, of_one_kind, &delete).await?;
    }
    Ok(())
}

/// Returns a client for a plan's dry runs. It retries only outages, because a plan reports other errors
/// instead of waiting for them to clear.
pub fn dry_run_cluster(context: &Context) -> Cluster {
    context.cluster.giving_up_on(|error| !error.is_outage())
}

/// Reports that an object is skipped because `controller` manages it now.
pub fn skip_adopted(context: &Context, at: &ObjectRef, controller: &str) {
    context.record(Change::adopted(at.id(), controller));
    if !context.is_plan() {
        context.progress.count(|counts| counts.adopted += 1);
        context.progress.warn(format!("{at} is left as it is: {controller} has adopted it"));
    }
}
