//! Verifies changed credentials. An existing root may look healthy only because of the old credentials.
//!
//! The write that changes a Secret also marks it with an annotation. The mark is removed after the controller
//! has fetched with the new values. So if a run is killed, the next run finishes the check. So does
//! the run that follows one with `--no-wait`. A failed check does not put the old values back.
//!
//! The check can pass with wrong credentials if the root is pinned to a commit, because the controller may
//! have that commit already and not ask the server.

use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    cluster::{ApiError, Cluster, ObjectRef, Resource, WriteOptions},
    engine::{Change, Context, Verb, WaitMode, wait},
    error::Failure,
    object::{Fields, Object, adoption::adopter, ownership},
};

/// This field manager is never handed over, so its fields survive a sync that does not define them.
pub const CREDENTIALS: WriteOptions =
    WriteOptions { manager: "cluster-init-credentials", ..WriteOptions::OURS };

const MARK: &str = "cluster-init/untried";

/// Tells whether a Secret (first argument) is used by an Application or Flux source (second argument).
pub type Serves = fn(&Value, &Value) -> bool;

/// The Secrets whose new values the controller has not used yet.
#[derive(Default)]
pub struct Untried(Vec<ObjectRef>);

impl Untried {
    /// Finds the Secrets to verify. A first hand-off has none, because `fetcher` is created after the
    /// Secrets.
    pub async fn find(
        context: &Context,
        secrets: &[Object],
        fetcher: Option<&Object>,
        serves: Serves,
    ) -> Result<Self, ApiError> {
        let is_ever_awaited = context.wait_mode != WaitMode::UntilApplied;
        let Some(fetcher) = fetcher.filter(|_| is_ever_awaited && !secrets.is_empty()) else {
            return Ok(Self::default());
        };
        let cluster = &context.cluster;
        let Some(existing) = read(cluster, fetcher).await? else { return Ok(Self::default()) };
        let matters = |secret: &&Object| {
            !secret.has_unknowns
                && (serves(&secret.value, &existing) || serves(&secret.value, &fetcher.value))
        };
        let examine = async |secret: &Object| {
            let at = Resource::SECRET.of(&secret.value);
            let live = cluster.get(&at).await?;
            Ok::<_, ApiError>(live.is_none_or(|live| is_untried(&secret.value, &live)).then_some(at))
        };
        let found = try_join_all(secrets.iter().filter(matters).map(examine)).await?;
        Ok(Self(found.into_iter().flatten().collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns copies of the Secrets, with the mark added to those that must be verified.
    pub fn marked(&self, secrets: &[Object]) -> Vec<Object> {
        let mut secrets = secrets.to_vec();
        for secret in secrets.iter_mut().filter(|secret| self.0.contains(&Resource::SECRET.of(&secret.value)))
        {
            json_patch::merge(&mut secret.value, &mark("true".into()));
        }
        secrets
    }

    /// If any Secret must be verified, runs `trial` to make `fetcher` fetch again, and then removes the
    /// marks.
    pub async fn verify(
        &self,
        context: &Context,
        fetcher: &Object,
        trial: impl AsyncFnOnce(&ObjectRef) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if self.is_empty() {
            return Ok(());
        }
        let try_and_unmark = async {
            context.progress.note("trying the new credentials");
            let cluster = &context.cluster;
            trial(&cluster.resource(fetcher.api_version(), fetcher.kind()).await?.of(&fetcher.value)).await?;
            let write_options = WriteOptions { metadata_only: true, ..CREDENTIALS };
            for at in &self.0 {
                let unmarked = cluster.merge_patch(at, &mark(Value::Null), write_options).await;
                unmarked.map_err(|error| error.about(at))?;
            }
            Ok(())
        };
        let line =
            Change::new(fetcher.id(), Verb::Change).note("annotated, so that it tries the new credentials");
        wait::custom(context, line, try_and_unmark).await
    }
}

async fn read(cluster: &Cluster, object: &Object) -> Result<Option<Value>, ApiError> {
    match cluster.find_resource(object.api_version(), object.kind()).await? {
        Some(resource) => cluster.get(&resource.of(&object.value)).await,
        None => Ok(None),
    }
}

fn mark(value: Value) -> Value {
    json!({"metadata": {"annotations": {MARK: value}}})
}

/// Whether applying `wanted` would change a value, or an earlier run changed one and left its mark.
fn is_untried(wanted: &Value, live: &Value) -> bool {
    let keys = |secret: &Value| secret["data"].as_object().cloned().unwrap_or_default().into_iter();
    let sets = keys(wanted).any(|(key, value)| live["data"][&key] != value);
    let drops = keys(live).any(|(key, _)| {
        wanted["data"][&key].is_null() && ownership::is_set_by(live, CREDENTIALS.manager, &["data", &key])
    });
    adopter(live).is_none() && (sets || drops || live.annotation(MARK).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_of_our_own_values_needs_a_trial() {
        let wanted = json!({"data": {"password": "new"}});
        let token_of = |manager: &str| {
            let entry =
                json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:data": {"f:token": {}}}});
            json!({"metadata": {"managedFields": [entry]}, "data": {"token": "old"}})
        };
        let flux = json!({"kustomize.toolkit.fluxcd.io/name": "apps"});
        for (difference, expected) in [
            (json!({}), false),
            (json!({"metadata": {"labels": {"team": "web"}}}), false),
            (json!({"data": {"password": "old"}}), true),
            (json!({"data": null}), true),
            (mark("true".into()), true),
            (token_of(CREDENTIALS.manager), true),
            (token_of("kubectl"), false),
            (json!({"metadata": {"labels": flux}, "data": {"password": "from Git"}}), false),
        ] {
            let mut live = wanted.clone();
            json_patch::merge(&mut live, &difference);
            assert_eq!(is_untried(&wanted, &live), expected, "{difference}");
        }
    }
}
