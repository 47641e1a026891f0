//! Decides whether the root Application is ready, and when to ask Argo CD to try again.

use serde_json::{Value, json};

use crate::{
    engine::children::refresh_request,
    object::{
        Fields,
        application::{REFRESH, error_condition, is_refreshing, syncs_itself},
        children,
        readiness::{Readiness, Rules},
    },
};

/// The root's readiness. It ignores a pending refresh, because we may have requested that ourselves.
pub fn readiness_of(rules: &Rules, live: &Value) -> Readiness {
    let mut live = live.clone();
    if let Some(Value::Object(annotations)) = live.pointer_mut("/metadata/annotations") {
        annotations.remove(REFRESH);
    }
    rules.compute(&live)
}

/// Returns a patch that makes Argo CD retry, if one is needed. Without it, Argo CD retries an error only at
/// its next poll, and never syncs a commit again after the retry limit is reached.
pub fn request_reconcile(live: &Value) -> Option<Value> {
    if is_refreshing(live) || live["operation"].is_object() {
        return None;
    }
    let has_given_up = matches!(live.text_at("/status/operationState/phase"), Some("Failed" | "Error"))
        && live.text_at("/status/sync/status") == Some("OutOfSync");
    if has_given_up {
        return Some(sync_again(live));
    }
    refresh(live).filter(|_| error_condition(live).is_some())
}

/// Does the same for a child of the root, but never starts a sync that Argo CD would not start by itself.
pub fn request_child_reconcile(live: &Value) -> Option<Value> {
    match (live.group(), live.kind()) {
        ("argoproj.io", "Application") => {
            request_reconcile(live).filter(|patch| syncs_itself(live) || patch["operation"].is_null())
        }
        ("argoproj.io", "ApplicationSet") if children::reports_error(live) => refresh_request(live),
        _ => None,
    }
}

/// Requests a hard refresh, which bypasses the repo-server's caches of errors and charts.
pub fn refresh(live: &Value) -> Option<Value> {
    (!is_refreshing(live)).then(|| json!({"metadata": {"annotations": {REFRESH: "hard"}}}))
}

/// Returns the patch that starts a sync, like the one that `argocd app sync` writes.
fn sync_again(live: &Value) -> Value {
    let policy = &live["spec"]["syncPolicy"];
    json!({
        "operation": {
            "initiatedBy": {"username": "cluster-init"},
            "retry": policy["retry"],
            "sync": {"prune": policy["automated"]["prune"], "syncOptions": policy["syncOptions"]},
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_only_an_idle_application_that_is_stuck() {
        let broken = json!({"conditions": [{"type": "ComparisonError"}]});
        let spent = json!({"sync": {"status": "OutOfSync"}, "operationState": {"phase": "Failed"}});
        for (live, expected) in [
            (json!({}), None),
            (json!({"status": {"conditions": [{"type": "SharedResourceWarning"}]}}), None),
            (json!({"status": broken}), Some("/metadata/annotations")),
            (json!({"status": broken, "metadata": {"annotations": {REFRESH: "hard"}}}), None),
            (json!({"status": spent}), Some("/operation/sync")),
            (json!({"status": spent, "operation": {}}), None),
        ] {
            match (request_reconcile(&live), expected) {
                (Some(patch), Some(pointer)) => assert!(patch.pointer(pointer).is_some(), "{live}: {patch}"),
                (patch, _) => assert_eq!(patch.is_some(), expected.is_some(), "{live}"),
            }
        }
    }
}
