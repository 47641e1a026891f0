//! Applies one batch of objects concurrently. Each object is sent as soon as its dependencies are applied.

use std::{cell::Cell, collections::HashSet, rc::Rc, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{sync::Semaphore, time::Instant};

use super::{
    ApplyOptions, Written,
    barriers::{Barriers, Participant},
    existing::{ExistingObjects, LiveMetadata},
    namespace_of,
    namespaces::ImpliedNamespaces,
    put::{NotApplied, Put},
    results::BatchResults,
    resume::{self, Effect},
};
use crate::{
    cluster::{ApiError, Cause, Cluster, ObjectRef},
    engine::{Context, WaitMode, bulk::IN_FLIGHT},
    error::Failure,
    object::{
        Fields, Object, order,
        order::{Group, Links},
    },
};

/// Under `--no-wait`, we wait this long for every API server to serve a CRD that the bundle defines.
pub const TO_ESTABLISH: Duration = Duration::from_secs(15);
/// After one object is refused permanently, the others are retried for only this long.
const RETRY_AFTER_REFUSAL: Duration = Duration::from_millis(500);

struct Batch<'a> {
    context: &'a Context,
    options: ApplyOptions<'a>,
    implied_namespaces: &'a ImpliedNamespaces,
    existing_objects: ExistingObjects<'a>,
    barriers: Barriers<'a>,
    /// The CRD groups for the kinds in this batch. A CRD that the batch uses must become established first.
    definitions_used: HashSet<Group<'a>>,
    permits: Arc<Semaphore>,
    /// The time at which the first object was refused permanently.
    refused_at: Rc<Cell<Option<Instant>>>,
}

pub async fn write(
    context: &Context,
    objects: &[&Object],
    implied_namespaces: &ImpliedNamespaces,
    options: ApplyOptions<'_>,
) -> Result<Written, Failure> {
    let mut barriers = Barriers::default();
    let enter = |&object| {
        let links = order::links(object, namespace_of(context, object));
        (object, barriers.join(&links.joins), links)
    };
    let entries: Vec<_> = objects.iter().map(enter).collect();
    let batch = Batch {
        context,
        options,
        implied_namespaces,
        existing_objects: ExistingObjects::new(context, objects),
        barriers,
        definitions_used: objects.iter().map(|object| definition_of(object)).collect(),
        permits: Arc::new(Semaphore::new(IN_FLIGHT)),
        refused_at: Rc::default(),
    };
    let place = async |(object, participant, links)| {
        let placed = batch.place(object, &participant, &links).await;
        participant.end(placed.is_ok());
        (object, placed)
    };
    let mut placing: FuturesUnordered<_> = entries.into_iter().map(place).collect();
    let mut results = BatchResults::default();
    while let Some((object, placed)) = placing.next().await {
        results.add(context, object, placed);
        batch.refused_at.set(results.refused_at);
    }
    let written = results.conclude(context).await;
    context.progress.waiting(None);
    written
}

impl<'a> Batch<'a> {
    /// Applies one object. Returns its address if the step must wait for it.
    async fn place(
        &self,
        object: &'a Object,
        participant: &Rc<Participant>,
        links: &Links<'a>,
    ) -> Result<Option<ObjectRef>, NotApplied> {
        let context = self.context;
        let definition = definition_of(object);
        self.pass(&[definition], participant).await?;
        if !self.barriers.has(definition) && !self.existing_objects.is_served(object).await? {
            participant.unblock_others();
        }
        if self.implied_namespaces.contains(object) {
            return Box::pin(self.create_if_missing(object, participant)).await.map(|()| None);
        }
        let (at, live) = self.existing_objects.find(&self.cluster_for(object, participant), object).await?;
        if let Some(controller) = live.and_then(|live| live.adopter) {
            context.progress.note(format_args!("{at} is left to {controller}, which has adopted it"));
            context.progress.count(|counts| counts.adopted += 1);
            return Ok(None);
        }
        let effect =
            if context.resumed { Some(self.effect(&at, object, live, participant).await?) } else { None };
        if effect == Some(Effect::Released) {
            context
                .progress
                .count(|counts| (counts.applied, counts.ready) = (counts.applied + 1, counts.ready + 1));
            return Ok(None);
        }
        if effect != Some(Effect::Holds) {
            self.pass(&links.awaits, participant).await?;
            let is_used = links.joins.iter().any(|group| self.definitions_used.contains(group));
            let apply = async |put: &Put| {
                self.apply(put, live).await?;
                if is_used { put.await_ready().await } else { Ok(()) }
            };
            self.put(&at, object, participant, apply).await?;
        }
        context.progress.count(|counts| counts.applied += 1);
        Ok(Some(at))
    }

    async fn pass(&self, groups: &[Group<'a>], participant: &Participant) -> Result<(), NotApplied> {
        self.barriers.pass(groups, participant).await.then_some(()).ok_or(NotApplied::NotTried)
    }

    async fn create_if_missing(
        &self,
        namespace: &'a Object,
        participant: &Rc<Participant>,
    ) -> Result<(), NotApplied> {
        let may_be_unreadable = self.implied_namespaces.may_be_unreadable;
        let is_unreadable = move |error: &ApiError| may_be_unreadable && error.cause == Cause::Denied;
        let cluster = self.cluster_for(namespace, participant).giving_up_on(is_unreadable);
        match self.existing_objects.find(&cluster, namespace).await {
            Err(error) if is_unreadable(&error) => {
                self.implied_namespaces.unread.borrow_mut().insert(namespace.name().into());
                Ok(())
            }
            found => {
                let (at, live) = found?;
                self.put(&at, namespace, participant, async |put| put.create_if_missing(live).await).await
            }
        }
    }

    /// Applies the object. If its namespace could not be read and turns out to be missing, creates that first.
    async fn apply(&self, put: &Put<'_>, live: Option<&LiveMetadata>) -> Result<(), NotApplied> {
        let namespaces = self.implied_namespaces;
        if let Some(namespace) = put.at.namespace.as_ref().and_then(|name| namespaces.unread(name)) {
            let cluster = &put.cluster.giving_up_on(|error| error.cause == Cause::NamespaceMissing);
            match Box::pin(Put { cluster, ..*put }.apply(live)).await {
                Err(NotApplied::Api(error)) if error.cause == Cause::NamespaceMissing => {
                    Box::pin(namespaces.create(self.context, namespace)).await?;
                }
                applied => return applied,
            }
        }
        put.apply(live).await
    }

    /// Checks what has become of an object that an earlier run applied, and warns if it must be applied again.
    async fn effect(
        &self,
        at: &ObjectRef,
        object: &Object,
        live: Option<&LiveMetadata>,
        participant: &Rc<Participant>,
    ) -> Result<Effect, NotApplied> {
        let context = self.context;
        let _permit = self.permits.acquire().await;
        let cluster = self.cluster_for(object, participant);
        let effect = Box::pin(resume::effect(context, &cluster, (at, object), live, self.options)).await?;
        match effect {
            Effect::Deleted => context
                .progress
                .warn(format_args!("{at} was deleted since this step applied it; applying it again")),
            Effect::Changed => {
                context.progress.warn(format_args!("{at} is no longer as the bundle says; applying it again"))
            }
            Effect::Holds | Effect::Released => {}
        }
        Ok(effect)
    }

    /// Runs `work` once a permit is free. The permits limit the memory that requests use.
    async fn put(
        &self,
        at: &ObjectRef,
        object: &Object,
        participant: &Rc<Participant>,
        work: impl AsyncFnOnce(&Put) -> Result<(), NotApplied>,
    ) -> Result<(), NotApplied> {
        let permit = self.permits.clone().acquire_owned().await.ok();
        participant.permit.replace(permit);
        if Instant::now() >= self.context.cluster.deadline() {
            return Err(NotApplied::NotTried);
        }
        let (cluster, unblock_others) =
            (&self.cluster_for(object, participant), &|| participant.unblock_others());
        Box::pin(work(&Put {
            context: self.context,
            cluster,
            at,
            object,
            options: self.options,
            unblock_others,
        }))
        .await
    }

    /// Returns a client with the retry rules for one object. During an outage each object keeps its permit,
    /// so that the objects do not all retry at once.
    fn cluster_for(&self, object: &Object, participant: &Rc<Participant>) -> Cluster {
        let (id, participant, progress) = (object.id(), participant.clone(), self.context.progress.clone());
        let cluster = self.context.cluster.observed(move |error| {
            progress.waiting(Some(format!("{id}: {error}")));
            if !error.is_outage() && error.cause != Cause::NotServed {
                participant.unblock_others();
            }
        });
        let (no_nodes, refused_at) = (self.context.wait_mode == WaitMode::NoWait, self.refused_at.clone());
        let (group, bundle, started) =
            (object.group().to_owned(), self.context.bundle.clone(), Instant::now());
        let is_defined = move || {
            let mut crds = bundle.iter().filter(|(_, id)| {
                id.group == "apiextensions.k8s.io" && id.kind == "CustomResourceDefinition"
            });
            crds.any(|(_, id)| id.name.split_once('.').is_some_and(|(_, defined)| defined == group))
        };
        cluster.giving_up_on(move |error| {
            // The step will fail anyway, and this object may be waiting for the refused one.
            let step_has_failed =
                refused_at.get().is_some_and(|refused| refused.elapsed() > RETRY_AFTER_REFUSAL);
            match error.cause {
                Cause::NotServed => {
                    (no_nodes || step_has_failed) && (started.elapsed() > TO_ESTABLISH || !is_defined())
                }
                Cause::WebhookDown(_) => no_nodes || step_has_failed,
                Cause::NamespaceMissing | Cause::NamespaceTerminating | Cause::Blocked => step_has_failed,
                _ => false,
            }
        })
    }
}

fn definition_of(object: &Object) -> Group<'_> {
    Group::Definition(object.group(), object.kind())
}
