//! Runs an `apply` step that has `replaces`. It validates the replacement, saves the originals (the objects
//! of the default add-on), deletes those that conflict, and only then installs the replacement.

mod conflicts;
mod dry_run;
mod hooks;
mod kinds;
mod moved;
mod network;
mod preview;
mod review;
mod swap;
mod warnings;

pub use moved::release_moved;
pub use warnings::warn_of_managers;

use super::spec::Resolved;
use crate::{
    addons::managers,
    bundle::Addon,
    engine::{
        self, Context, Halt, Outcome, WaitMode,
        apply::{Written, release},
        edit, targets,
    },
    error::Failure,
    object::Target,
};
use hooks::Parts;
use swap::Swap;

const UNTOUCHED: &str = "nothing was replaced";

/// Every part is safe to repeat. A step that runs again therefore also displaces a default that has come back.
pub async fn run(context: &Context, step: &Resolved) -> Result<Outcome, Halt> {
    let mut swap = Swap::replacing(context, step).await?;
    if context.is_plan() {
        return preview::record(context, &swap).await;
    }
    let untouched = |failure: Failure| failure.remark(UNTOUCHED);
    refuse_conflicts(context, &swap).await.map_err(untouched)?;
    swap.leave_service_ip(context).await?;
    if let Some(reason) = validate(context, step, &mut swap).await.map_err(untouched)? {
        return Err(Halt::Pending(format!("{reason}; {UNTOUCHED}")));
    }
    let moves_pods = swap.cni().is_some() && context.wait_mode == WaitMode::UntilReady;
    let parts = Parts::of(&swap.objects, swap.displaces_any(), moves_pods);
    let mut written = install(context, &mut swap, &parts).await?;
    swap.delete_leftovers(context).await?;
    match (swap.cni().filter(|_| written.pending.is_none()), context.wait_mode) {
        (Some(cni), WaitMode::UntilReady) => {
            if parts.late.is_empty() {
                context.progress.applied();
            }
            network::switch(context, cni, &swap).await?;
        }
        (Some(cni), WaitMode::UntilApplied) if cni.saved.has_pods_to_move(&[]) => {
            context.progress.warn("with `wait: false`, running pods stay on the old network; restart them");
        }
        _ => {}
    }
    if !parts.late.is_empty() {
        written.objects.extend(swap.write(context, &parts.late, false).await?.objects);
    }
    release::complete(context, &swap.objects, &mut written).await?;
    let outcome = engine::finish(context, &written.complete()?).await?;
    if context.wait_mode == WaitMode::UntilReady {
        confirm(context, step).await?;
    }
    Ok(outcome)
}

/// Saves and deletes default add-ons, for `remove`. `targets` names what else the step deletes.
pub async fn remove(context: &Context, addons: &[Addon], targets: &[&Target]) -> Result<(), Failure> {
    if addons.is_empty() {
        return Ok(());
    }
    let mut swap = Swap::removing(context, addons).await?;
    let mut conflicts = conflicts::find(context, &swap).await?;
    for target in targets {
        if !conflicts.is_empty() {
            let going = targets::find_if_served(context, target).await?.unwrap_or_default();
            conflicts.retain(|conflict| going.iter().all(|(at, _)| at.id() != conflict.id));
        }
    }
    for conflict in &conflicts {
        let refusal = async { Err(review::refusal(conflict).remark("nothing was removed")) };
        context.perform(conflict.clone(), refusal).await?;
    }
    if conflicts.is_empty() {
        swap.leave_service_ip(context).await?;
        announce(context, &swap).await;
        swap.save(context).await?;
        swap.clear_the_way(context).await?;
        swap.delete_leftovers(context).await?;
    }
    Ok(())
}

async fn refuse_conflicts(context: &Context, swap: &Swap) -> Result<(), Failure> {
    let refusals: Vec<_> = conflicts::find(context, swap).await?.iter().map(review::refusal).collect();
    refusals.iter().skip(1).for_each(|refusal| context.progress.error(refusal));
    Failure::most_severe(&refusals).map_or(Ok(()), Err)
}

async fn announce(context: &Context, swap: &Swap) {
    warnings::give(context, swap).await;
    swap.adopted().for_each(|(found, controller)| edit::skip_adopted(context, &found.at, controller));
}

/// Fails if a default add-on has appeared while the step was waiting. The step would otherwise be recorded as
/// done, and no later run would look again.
async fn confirm(context: &Context, step: &Resolved) -> Result<(), Failure> {
    let swap = Swap::replacing(context, step).await?;
    refuse_conflicts(context, &swap).await?;
    let Some(found) = swap.came_back() else { return Ok(()) };
    let mut failure = Failure::timed_out(format!(
        "the default {} came back while the step was waiting; the next run replaces it again",
        found.at
    ));
    for inventory in &swap.inventories {
        if let Some(warning) = managers::addon_warning(&context.cluster, &swap.platform, inventory).await {
            failure = failure.remark(warning);
        }
    }
    Err(failure)
}

/// Fails unless the replacement can be applied. Under `--no-wait`, may return a reason to postpone the step.
async fn validate(context: &Context, step: &Resolved, swap: &mut Swap) -> Result<Option<String>, Failure> {
    while swap.displaces_any() {
        if let Some(reason) = review::validate(context, swap).await? {
            return Ok(Some(reason));
        }
        if let Some(hook) = hooks::first_early(&swap.objects).filter(|_| context.must_postpone()) {
            let hook = hook.id();
            return Ok(Some(format!("the Helm hook {hook} must complete first, and that needs a node")));
        }
        let Some(object) = kinds::first_missing(swap) else { break };
        if !kinds::await_served(context, object).await? {
            return Ok(Some(kinds::explain_missing(object)));
        }
        // The kind is served, so its objects can be validated too.
        *swap = Swap::replacing(context, step).await?;
    }
    Ok(None)
}

/// Saves and displaces the originals, and applies every object except the hooks in `parts.late`.
async fn install(context: &Context, swap: &mut Swap, parts: &Parts) -> Result<Written, Failure> {
    announce(context, swap).await;
    swap.save(context).await?;
    let mut early = Written::default();
    if !parts.early.is_empty() {
        let written = swap.write(context, &parts.early, true).await;
        early = written.map_err(|failure| failure.remark("the default add-on stays"))?;
        swap.save(context).await?;
    }
    swap.clear_the_way(context).await?;
    let mut written = swap.write(context, &parts.main, !parts.late.is_empty()).await?;
    written.objects.extend(early.objects);
    Ok(written)
}
