//! Defines the `Context` that every action receives, and the ways in which an action can end.

use std::rc::Rc;

use futures::future::{LocalBoxFuture, try_join_all};

use super::{Change, History, Recorder};
use crate::{
    cluster::{ApiError, Cluster},
    error::Failure,
    object::{ObjectId, kept::KeptObjects, readiness::Rules},
    report::Progress,
};

/// One step's view of the cluster and of the run. It is cheap to clone.
#[derive(Clone)]
pub struct Context {
    /// The client for the cluster. It retries until the step's deadline.
    pub cluster: Cluster,
    pub step: String,
    pub namespace: Option<String>,
    pub wait_mode: WaitMode,
    /// The steps that need this one start once it is applied, or did so in a run in which it was never ready.
    pub is_background: bool,
    /// Decides when an object is ready.
    pub readiness: Rules,
    pub progress: Progress,
    /// The `apiVersion` and identity of every object that the bundle's `apply` steps define.
    pub bundle: Rc<[(String, ObjectId)]>,
    /// Those of them that a hand-off does not pass on.
    pub kept: Rc<KeptObjects>,
    /// The pod that we run in, if we run as a Job. It is never deleted or restarted.
    pub own_pod: Option<ObjectId>,
    /// An earlier run made all of this step's writes. The step writes again only what no longer holds.
    pub resumed: bool,
    /// This is empty unless the step is resumed.
    pub history: Rc<History>,
    /// This is set only for `plan`, which records each write here instead of making it.
    pub recorder: Option<Recorder>,
}

/// What a step waits for after its writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitMode {
    UntilReady,
    /// The step has `wait: false`, so it is done as soon as it is applied.
    UntilApplied,
    /// The run has `--no-wait`. The cluster may have no nodes, so we wait for nothing that needs a pod.
    NoWait,
}

/// How an action ends when it has made all of its writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// Under `--no-wait`, the step's objects are written, and a later run will wait for them.
    Applied,
}

/// Why an action stopped early.
#[derive(Debug)]
pub enum Halt {
    /// Under `--no-wait`, the step needs something that does not exist yet. A later run continues it.
    Pending(String),
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<ApiError> for Halt {
    fn from(error: ApiError) -> Self {
        Self::Failed(error.into())
    }
}

impl Context {
    pub fn is_plan(&self) -> bool {
        self.recorder.is_some()
    }

    /// Adds a line to the plan. In a run it does nothing.
    pub fn record(&self, change: Change) {
        self.recorder.iter().for_each(|recorder| recorder.push(change.clone()));
    }

    /// Runs a write that has no dry run. A plan records `change` instead, at most once in each step.
    pub async fn perform(
        &self,
        change: Change,
        write: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        match &self.recorder {
            Some(recorder) => recorder.push_once(change),
            None => write.await?,
        }
        Ok(())
    }

    /// Runs `work`, except in a plan. Use it for work that a plan does not show, such as saving our records.
    pub async fn unless_plan(&self, work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        if self.is_plan() { Ok(()) } else { work.await }
    }

    /// Runs the parts concurrently. A plan runs them one by one, so that its lines have a fixed order.
    pub async fn concurrently<const N: usize>(
        &self,
        parts: [LocalBoxFuture<'_, Result<(), Halt>>; N],
    ) -> Result<(), Halt> {
        if !self.is_plan() {
            // A part that is only postponed must not cancel the writes of the others.
            let parts = parts.map(async |part| match part.await {
                Err(Halt::Failed(failure)) if !(failure.is_webhook_down && self.must_postpone()) => {
                    Err(failure)
                }
                ended => Ok(ended),
            });
            return try_join_all(parts).await?.into_iter().collect();
        }
        for part in parts {
            part.await?;
        }
        Ok(())
    }

    /// Whether the step must leave work that needs a pod to a later run.
    ///
    /// A plan never postpones work. It sees the cluster without the writes of the earlier steps, so it cannot
    /// tell what will still be missing.
    pub fn must_postpone(&self) -> bool {
        self.wait_mode == WaitMode::NoWait && !self.is_plan()
    }

    /// Whether any `apply` step of the bundle defines this object.
    pub fn bundle_defines(&self, id: &ObjectId) -> bool {
        self.bundle.iter().any(|(_, defined)| defined == id)
    }
}
