//! Handles the objects of a replacement whose kinds the cluster does not serve.

use tokio::time::Instant;

use super::swap::Swap;
use crate::{
    cluster::Cause,
    engine::{Context, WaitMode, apply::TO_ESTABLISH},
    error::Failure,
    object::{Fields, Object, Stage, kinds},
};

/// Returns a reason if it is certain that this object's kind will never be served.
pub fn objection(swap: &Swap, object: &Object) -> Option<String> {
    let (group, kind, api_version) = (object.group(), object.kind(), object.api_version());
    if let Some(crd) = swap.objects.iter().find(|crd| kinds::is_definition_of(&crd.value, &object.value)) {
        return (!serves(crd, object)).then(|| format!("{} does not serve {api_version}", crd.id()));
    }
    // A group that ends in `k8s.io` is not always built in. For example, the Gateway API uses CRDs.
    let is_built_in = !group.contains('.') || kinds::all().any(|it| kinds::group_of(it.api_version) == group);
    is_built_in.then(|| format!("this cluster serves no {kind} in {api_version}"))
}

/// Returns the first object whose kind neither the cluster nor the step provides, so that the install might
/// wait forever. Post-install hooks are ignored, because the new add-on may register their kinds.
pub fn first_missing(swap: &Swap) -> Option<&Object> {
    let is_defined = |object: &Object| swap.objects.iter().any(|other| serves(other, object));
    swap.unserved().find(|object| object.stage <= Stage::Main && !is_defined(object))
}

pub fn explain_missing(object: &Object) -> String {
    format!(
        "{}: the cluster serves no such kind in {}, and the step has no CRD for it; install the CRD, \
         or the operator that registers it, in an earlier step; or if the add-on runs without this object, \
         move the object to a later step",
        object.id(),
        object.api_version()
    )
}

/// Waits until the object's kind is served, because an operator from an earlier step may be about to add it.
/// Under `--no-wait`, returns false if the kind is still missing.
pub async fn await_served(context: &Context, object: &Object) -> Result<bool, Failure> {
    let may_wait = context.wait_mode != WaitMode::NoWait;
    let cluster = match (may_wait, bundle_has_group(context, object.group())) {
        (true, _) => context.cluster.clone(),
        (false, true) => context.cluster.until(context.cluster.deadline().min(Instant::now() + TO_ESTABLISH)),
        (false, false) => return Ok(false),
    };
    context.progress.waiting(Some(explain_missing(object)));
    let served = cluster.resource(object.api_version(), object.kind()).await;
    context.progress.waiting(None);
    match served {
        Ok(_) => Ok(true),
        Err(error) if error.cause != Cause::NotServed => Err(error.about(object.id())),
        Err(_) if may_wait => Err(Failure::timed_out(explain_missing(object))),
        Err(_) => Ok(false),
    }
}

fn bundle_has_group(context: &Context, group: &str) -> bool {
    let mut names = context.bundle.iter().map(|(_, id)| id.name.split_once('.'));
    names.any(|name| name.is_some_and(|(_, of)| of == group))
}

/// Whether `provider` is a CRD or an APIService that will serve this object.
fn serves(provider: &Object, object: &Object) -> bool {
    let version = object.api_version().rsplit('/').next().unwrap_or_default();
    let mut versions = provider.list_at("/spec/versions").iter();
    match provider.built_in_kind() {
        "APIService" => provider.name() == format!("{version}.{}", object.group()),
        _ => {
            kinds::is_definition_of(&provider.value, &object.value)
                && versions.any(|it| it["name"] == version && it["served"] == true)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::error::Place;

    #[test]
    fn only_a_built_in_group_cannot_come_later() {
        for (api_version, is_hopeless) in [
            ("extensions/v1beta1", true),
            ("networking.k8s.io/v1beta1", true),
            ("gateway.networking.k8s.io/v1", false),
            ("operator.tigera.io/v1", false),
        ] {
            let object = Object::new(json!({"apiVersion": api_version, "kind": "Any"}), Place::default());
            assert_eq!(objection(&Swap::default(), &object).is_some(), is_hopeless, "{api_version}");
        }
    }

    #[test]
    fn a_kind_is_missing_unless_the_step_serves_that_version_of_it() {
        let crd = |kind: &str, version: &str, served: bool| {
            let versions = json!([{"name": version, "served": served}]);
            let spec = json!({"group": "net.test", "names": {"kind": kind}, "versions": versions});
            json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec})
        };
        let is_missing = |beside: Value, stage| {
            let pool = Object::new(json!({"apiVersion": "net.test/v1", "kind": "Pool"}), Place::default());
            let mut swap = Swap::default();
            swap.objects = vec![Object { stage, ..pool }, Object::new(beside, Place::default())];
            swap.addresses = vec![None];
            first_missing(&swap).is_some()
        };
        for (beside, stage, expected) in [
            (crd("Pool", "v1", true), Stage::Main, false),
            (crd("Pool", "v1", false), Stage::Main, true),
            (crd("Pool", "v2", true), Stage::Main, true),
            (crd("Peer", "v1", true), Stage::PreInstall(0), true),
            (crd("Peer", "v1", true), Stage::PostInstall(0), false),
            (json!({"kind": "APIService", "metadata": {"name": "v1.net.test"}}), Stage::Main, false),
        ] {
            assert_eq!(is_missing(beside.clone(), stage), expected, "{beside}");
        }
    }
}
