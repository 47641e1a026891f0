//! Runs the hand-off to a GitOps controller, in the order that the `argocd` and `flux` actions share.

pub mod checks;
mod hand_over;
mod keep;
pub mod objects;
mod reconcile;
mod rotation;

pub use keep::keep_fields;
pub use reconcile::await_reconciled;
pub use rotation::CREDENTIALS;

use std::cell::RefCell;

use futures::FutureExt;

use crate::{
    cluster::{ObjectRef, Resource},
    engine::{
        self, Change, Context, Halt, Outcome, Verb,
        apply::{self, ApplyOptions},
        children::{self, RequestReconcile},
        wait,
    },
    error::Failure,
    object::{
        Fields, Object,
        kept::tells_flux_to_merge,
        ownership::{FLUX, GitOpsManagers},
    },
};
use rotation::{Serves, Untried};

/// An action's objects, and the GitOps controller that they are for.
pub struct Handoff {
    /// The step's context, with its namespace set to the controller's namespace.
    pub context: Context,
    managers: GitOpsManagers<'static>,
    serves: Serves,
    secrets: Vec<Object>,
    /// The controller's custom resources. The first one fetches from the repository, and the last is the
    /// root.
    resources: Vec<Object>,
}

impl Handoff {
    pub fn new(
        context: &Context,
        namespace: &str,
        managers: GitOpsManagers<'static>,
        serves: Serves,
        objects: &[Object],
    ) -> Self {
        let context = Context { namespace: Some(namespace.into()), ..context.clone() };
        let (secrets, resources) = objects.iter().cloned().partition(Object::is_secret);
        Self { context, managers, serves, secrets, resources }
    }

    pub fn resources(&self) -> &[Object] {
        &self.resources
    }

    /// Returns the object's address, after waiting until its kind is served.
    pub async fn locate(&self, object: &Object) -> Result<ObjectRef, Failure> {
        Ok(self.context.cluster.resource(object.api_version(), object.kind()).await?.of(&object.value))
    }

    /// Under `--no-wait`, postpones the step before any write if the controller's CRDs do not exist. They may
    /// come from an operator whose pod cannot run yet.
    pub async fn require_kinds(&self) -> Result<(), Halt> {
        let cluster = &self.context.cluster;
        for object in self.resources.iter().filter(|_| self.context.must_postpone()) {
            if cluster.find_resource(object.api_version(), object.kind()).await?.is_some() {
                continue;
            }
            let crds = cluster.list(&Resource::CRD.everywhere().metadata_only()).await?;
            if !crds.iter().any(|crd| crd.name().ends_with(object.group())) {
                return Err(Halt::Pending(format!("the cluster does not serve {} yet", object.kind())));
            }
        }
        Ok(())
    }

    /// Makes all of the step's writes. `configure`, the Secrets and the hand-over run concurrently. The root
    /// is written last, so that all three are done before its first sync.
    pub async fn write(
        &self,
        configure: impl Future<Output = Result<(), Halt>>,
    ) -> Result<(Outcome, Untried), Halt> {
        let context = &self.context;
        let untried = Untried::find(context, &self.secrets, self.resources.first(), self.serves).await?;
        let secrets = RefCell::default();
        let write_secrets =
            async { self.write_secrets(&untried).await.map(|written| drop(secrets.replace(written))) };
        let hand_over = hand_over::everything(context, &context.bundle, self.managers);
        context
            .concurrently([configure.boxed_local(), write_secrets.boxed_local(), hand_over.boxed_local()])
            .await?;
        // Writing the Secrets has created the namespace.
        let later = Context { namespace: None, ..context.clone() };
        apply::write(&later, &self.resources, ApplyOptions::default()).await?.complete()?;
        // Git often defines the root too, so it is handed over as well.
        let is_shared = |it: &&Object| self.managers == FLUX && tells_flux_to_merge(&it.value);
        let resources: Vec<_> = self
            .resources
            .iter()
            .filter(|it| !is_shared(it))
            .map(|it| (it.api_version().into(), it.id()))
            .collect();
        hand_over::everything(context, &resources, self.managers).await?;
        Ok((engine::finish(context, &secrets.take()).await?, untried))
    }

    async fn write_secrets(&self, untried: &Untried) -> Result<Vec<ObjectRef>, Halt> {
        let options = ApplyOptions { recreate: false, manager: Some(CREDENTIALS.manager) };
        apply::write(&self.context, &untried.marked(&self.secrets), options).await?.complete()
    }

    /// Runs `wait`. `goal` names the awaited state in the plan.
    ///
    /// With `for_children`, the root's children are awaited too, and that function asks them to try again.
    pub async fn await_root(
        &self,
        goal: &str,
        wait: impl Future<Output = Result<(), Failure>>,
        for_children: Option<RequestReconcile>,
    ) -> Result<(), Failure> {
        let (context, Some(root)) = (&self.context, self.resources.last()) else { return Ok(()) };
        let wait_and_count = async {
            wait.await?;
            let root = self.locate(root).await?;
            match for_children {
                Some(request_reconcile) => {
                    Box::pin(children::await_below(context, &root, request_reconcile)).await?
                }
                None => Box::pin(children::warn_of_failing(context, &root)).await,
            }
            context.progress.count(|counts| counts.ready = counts.objects.saturating_sub(counts.adopted));
            Ok(())
        };
        let and_children = if for_children.is_some() { ", and its children are ready" } else { "" };
        let line = Change::new(root.id(), Verb::Wait).note(format!("until it is {goal}{and_children}"));
        wait::custom(context, line, wait_and_count).await
    }
}
