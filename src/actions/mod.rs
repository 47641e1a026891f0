//! Defines the actions that a step can run. Each module holds one action's keys, checks, objects and logic.
//!
//! To add an action, write its module with a type that implements [`Spec`] and has a `run` method. Then add a
//! variant to [`Action`], and extend the two matches below.

mod apply;
mod argocd;
mod aws_auth;
mod flux;
mod handoff;
mod lookup;
mod patch;
mod remove;
mod replace;
mod restart;
mod spec;
mod wait_for;

pub use argocd::rebind;
pub use spec::{Resolved, Spec};

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantNames;

use crate::{
    bundle::{Addon, StepHead, StepWait},
    cluster::ApiError,
    engine::{Context, Halt, Outcome, WaitMode},
    object::readiness::Rules,
};

#[derive(Clone, Deserialize, JsonSchema, VariantNames)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Action {
    /// Applies the objects of these sources, and waits until they are ready.
    Apply(apply::Apply),
    /// Deletes default add-ons or other objects, and waits until they are gone.
    Remove(remove::Remove),
    /// Edits live objects, and waits until they are ready again.
    Patch(patch::Patches),
    /// Restarts workloads, and waits for the rollout.
    Restart(restart::Restart),
    /// Waits for objects that something else creates.
    WaitFor(wait_for::WaitFor),
    /// Merges entries into the aws-auth ConfigMap of EKS.
    AwsAuth(aws_auth::AwsAuth),
    /// Configures an installed Argo CD, and hands the cluster to it.
    Argocd(Box<argocd::ArgoCd>),
    /// Configures an installed Flux, and hands the cluster to it.
    Flux(Box<flux::Flux>),
}

impl Action {
    pub fn spec(&self) -> &dyn Spec {
        match self {
            Self::Apply(spec) => spec,
            Self::Remove(spec) => spec,
            Self::Patch(spec) => spec,
            Self::Restart(spec) => spec,
            Self::WaitFor(spec) => spec,
            Self::AwsAuth(spec) => spec,
            Self::Argocd(spec) => &**spec,
            Self::Flux(spec) => &**spec,
        }
    }

    // The large futures are boxed, so that each step takes only the memory that its own action needs.
    async fn run(&self, context: &Context, step: &Resolved) -> Result<Outcome, Halt> {
        match self {
            Self::Apply(spec) => {
                Box::pin(handoff::keep_fields(context, step)).await?;
                Box::pin(spec.run(context, step)).await
            }
            Self::Remove(spec) => Box::pin(spec.run(context)).await,
            Self::Patch(spec) => Box::pin(spec.run(context, step)).await,
            Self::Restart(spec) => Box::pin(spec.run(context)).await,
            Self::WaitFor(spec) => Box::pin(spec.run(context)).await,
            Self::AwsAuth(spec) => Box::pin(spec.run(context)).await,
            Self::Argocd(spec) => Box::pin(spec.run(context, step)).await,
            Self::Flux(spec) => Box::pin(spec.run(context, step)).await,
        }
    }
}

/// A step whose variables and sources are resolved, so that it is ready to run or plan.
#[derive(Clone)]
pub struct Step {
    pub head: StepHead,
    pub timeout: Duration,
    pub namespace: Option<String>,
    pub wait: StepWait,
    pub readiness: Rules,
    /// The action is `None` if the step is skipped.
    pub action: Option<Action>,
    pub resolved: Resolved,
}

impl Step {
    /// Runs or plans the step, as `context` says. It returns soon after the deadline of
    /// `context.cluster`, and is safe to drop at any await.
    pub async fn run(&self, context: &Context) -> Result<Outcome, Halt> {
        let Some(action) = &self.action else { return Ok(Outcome::Done) };
        if self.wait == StepWait::Background && context.wait_mode == WaitMode::UntilReady {
            apply::warn_of_optional_webhooks(context, self.applied_objects());
        }
        if !context.must_postpone() {
            return action.run(context, &self.resolved).await;
        }
        // With no nodes, a webhook has no pods, so waiting for it is useless.
        let cluster = context.cluster.giving_up_on(ApiError::is_webhook_down);
        match action.run(&Context { cluster, ..context.clone() }, &self.resolved).await {
            Err(Halt::Failed(failure)) if failure.is_webhook_down => Err(Halt::Pending(failure.message)),
            ended => ended,
        }
    }

    /// The objects of an `apply` step. Any other step has none.
    pub fn applied_objects(&self) -> &[crate::object::Object] {
        if matches!(self.action, Some(Action::Apply(_))) { &self.resolved.objects } else { &[] }
    }

    pub fn writes(&self) -> bool {
        self.action.iter().any(|action| action.spec().writes())
    }

    /// The default add-ons that the step's `remove` names.
    pub fn removed_addons(&self) -> Vec<Addon> {
        if let Some(Action::Remove(remove)) = &self.action { remove.addons() } else { Vec::new() }
    }

    /// Whether the step replaces or removes a default add-on.
    pub fn takes_addon_away(&self) -> bool {
        !self.resolved.replaces.is_empty() || !self.removed_addons().is_empty()
    }

    /// Whether the step has `remove` or `replaces`.
    pub fn deletes(&self) -> bool {
        !self.resolved.replaces.is_empty() || matches!(self.action, Some(Action::Remove(_)))
    }

    pub fn may_undo_earlier_steps(&self) -> bool {
        !self.resolved.replaces.is_empty()
            || self.action.iter().any(|action| action.spec().may_undo_earlier_steps())
    }
}
