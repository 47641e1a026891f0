//! Decides which hooks run, and carries out their `helm.sh/hook-delete-policy`.
//!
//! Helm deletes pre-install hooks before it applies the release. We delete all hooks at the end, once the
//! release is recorded. Until then a finished hook is the only proof that it need not run again.

use std::{cmp::Reverse, sync::Arc};

use serde_json::Value;

use super::format::Content;
use crate::{
    engine::{
        Change, Context, Verb, WaitMode,
        apply::{
            Written, hooks, namespace_of,
            write::{find_live, locate},
        },
        edit,
    },
    error::{Failure, FailureKind},
    object::{
        Fields, Object, Stage,
        adoption::adopter,
        readiness::{self, Readiness},
        release::{
            Release, Treatment,
            hook::{self, DeletePolicy},
        },
    },
};

/// How far an earlier run got with a release.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    /// No run is known to have finished the release's hooks.
    Unfinished,
    Same,
    /// A run installed the release with this other content.
    Different(&'a Content),
}

/// Sets the treatment of each hook of the release.
pub async fn choose(
    context: &Context,
    objects: &mut [Object],
    release: &Arc<Release>,
    earlier: Earlier<'_>,
) -> Result<(), Failure> {
    let stages = Vec::from_iter(objects.iter().map(|object| (object.id(), object.stage)));
    for object in objects.iter_mut().filter(|it| it.belongs_to(release) && it.stage != Stage::Main) {
        let value = &object.value;
        let has_run = match earlier {
            Earlier::Unfinished => continue,
            Earlier::Same => true,
            // Accounts and other settings are created again, because another hook may need them.
            Earlier::Different(content) => {
                let is_same = |old: &Value| (old.kind(), old.name()) == (value.kind(), value.name());
                hook::is_awaited(value) && !hook::runs_at_upgrade(value) && content.hooks.iter().any(is_same)
            }
        };
        let is_deletable = hook::has_policy(value, DeletePolicy::Succeeded);
        // A chart may define the object again for a later stage. To apply the hook again would undo that.
        let id = object.id();
        let is_replaced = !hook::is_awaited(value)
            && stages.iter().any(|(other, stage)| *other == id && *stage > object.stage);
        let is_done = has_run
            && (is_deletable || is_replaced)
            && if find_live(context, object).await?.is_some() { is_replaced } else { is_deletable };
        let treatment = if is_done {
            Treatment::AlreadyRan
        } else if has_run {
            Treatment::Apply
        } else if hook::is_awaited(value) && hook::has_policy(value, DeletePolicy::BeforeCreation) {
            Treatment::RunAgain
        } else {
            continue;
        };
        object.member.iter_mut().for_each(|member| member.treatment = treatment.clone());
    }
    let others = release.chart.iter().flat_map(|chart| &chart.other_hooks).map(|hook| &hook.value);
    let skipped = others.filter(|it| hook::runs_at_upgrade(it) && hook::is_awaited(it));
    let skipped: Vec<_> = skipped.map(|it| format!("{} {}", it.kind(), it.name())).collect();
    if matches!(earlier, Earlier::Different(_)) && !skipped.is_empty() {
        context.progress.warn(format_args!(
            "{release} has changed, but hooks that are only for upgrades are not run: {}; \
             use `helm upgrade` if it needs them",
            skipped.join(", ")
        ));
    }
    Ok(())
}

/// Waits for the last Jobs and Pods among the hooks, if a delete policy depends on how they end. Returns false
/// if that has to be left to a later run.
pub async fn await_last_hooks(
    context: &Context,
    objects: &[Object],
    written: &mut Written,
) -> Result<bool, Failure> {
    let has_policy = |object: &Object| {
        [DeletePolicy::Succeeded, DeletePolicy::Failed].iter().any(|it| hook::has_policy(&object.value, *it))
    };
    let mut last = Written::default();
    for object in written_hooks(objects).filter(|it| it.stage > Stage::Main && hook::is_awaited(&it.value)) {
        let at = locate(context, object).await?;
        last.objects.extend(at.filter(|at| context.is_plan() || written.objects.contains(at)));
    }
    if last.objects.is_empty() || !written_hooks(objects).any(has_policy) {
        return Ok(true);
    }
    if context.wait_mode == WaitMode::NoWait {
        return Ok(false);
    }
    if !context.is_plan() {
        written.objects.retain(|at| !last.objects.contains(at));
        hooks::complete(context, &mut last).await?;
    }
    Ok(true)
}

pub async fn delete_succeeded(
    context: &Context,
    objects: &[Object],
    written: &mut Written,
) -> Result<(), Failure> {
    for object in deletable(context, objects) {
        if !hook::has_policy(&object.value, DeletePolicy::Succeeded) {
            continue;
        }
        let found = find_live(context, object).await?;
        if found.as_ref().is_some_and(|(_, live)| adopter(live).is_some()) {
            continue;
        }
        // In a plan the hook may not exist yet, so its deletion has no dry run.
        context.record(Change::new(object.id(), Verb::Delete).note("a Helm hook, once it has succeeded"));
        if let Some((at, live)) = found.filter(|_| !context.is_plan()) {
            edit::delete_each(context, [(&at, live.uid())], None).await?;
            let no_longer_awaited = written.objects.extract_if(.., |other| *other == at).count();
            context.progress.count(|counts| counts.ready += no_longer_awaited);
        }
    }
    Ok(())
}

/// Deletes the hooks that Helm deletes when an install fails. After a timeout they all stay, because a hook may
/// still be running, and the next run waits for it.
pub async fn clean_up_after(context: &Context, objects: &[Object], failure: &Failure) {
    if failure.kind != FailureKind::Refused || context.is_plan() {
        return;
    }
    for object in deletable(context, objects) {
        if let Err(error) = Box::pin(delete_if_ended(context, object)).await {
            context.progress.warn(format_args!("a Helm hook was not deleted: {error}"));
        }
    }
}

async fn delete_if_ended(context: &Context, object: &Object) -> Result<(), Failure> {
    let Some((at, live)) = find_live(context, object).await? else { return Ok(()) };
    let policy = match readiness::compute(&live) {
        _ if adopter(&live).is_some() => return Ok(()),
        _ if !hook::is_awaited(&live) => DeletePolicy::Succeeded,
        Readiness::Failed(_) => DeletePolicy::Failed,
        Readiness::Ready if live["status"]["phase"] != "Running" => DeletePolicy::Succeeded,
        Readiness::Ready | Readiness::Waiting(_) => return Ok(()),
    };
    if hook::has_policy(&object.value, policy) {
        // A resumed step would take the missing hook for one that has succeeded.
        context.progress.unapplied();
        edit::delete_each(context, [(&at, live.uid())], None).await?;
    }
    Ok(())
}

fn written_hooks(objects: &[Object]) -> impl Iterator<Item = &Object> {
    objects.iter().filter(|object| object.stage != Stage::Main && object.is_to_be_written())
}

/// Returns the hooks that the step's other objects can do without, in the order of deletion.
fn deletable<'a>(context: &Context, objects: &'a [Object]) -> Vec<&'a Object> {
    // A chart may define an object both as a hook and as a template, so that its hooks can use it too.
    let is_needed = |hook: &Object| {
        objects.iter().filter(|object| object.stage == Stage::Main).any(|object| {
            object.id() == hook.id()
                || (hook.kind() == "Namespace" && namespace_of(context, object) == hook.name())
        })
    };
    let mut hooks: Vec<_> = written_hooks(objects).filter(|hook| !is_needed(hook)).collect();
    hooks.sort_by_key(|it| Reverse((hook::is_awaited(&it.value), it.stage)));
    let mut seen = std::collections::HashSet::new();
    hooks.retain(|hook| seen.insert(hook.id()));
    hooks
}
