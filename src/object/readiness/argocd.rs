//! Readiness rules for Argo CD's kinds, which have no `Ready` condition and no `observedGeneration`.

use serde_json::{Value, json};

use super::{
    Readiness,
    conditions::{NO_STATUS, STALE, detail, holds},
};
use crate::object::{
    Fields,
    application::{error_condition, is_refreshing, syncs_itself},
};

/// Never returns `Failed`, because any error can clear when a repository comes up or gets a new commit.
pub fn application(live: &Value) -> Readiness {
    let sync = live.text_at("/status/sync/status").unwrap_or_default();
    let health = live.text_at("/status/health/status").unwrap_or("Unknown");
    let is_syncing = live["operation"].is_object() || live["status"]["operationState"]["phase"] == "Running";
    let is_synced_and_healthy = sync == "Synced" && matches!(health, "Healthy" | "Suspended");
    let needs_manual_sync = sync == "OutOfSync" && !syncs_itself(live);
    let is_stale = is_stale(live);
    if (is_synced_and_healthy || needs_manual_sync) && !is_syncing && !is_stale {
        return Readiness::Ready;
    }
    Readiness::Waiting(match error(live) {
        Some(error) => error,
        None if sync.is_empty() => NO_STATUS.into(),
        None if is_stale => STALE.into(),
        None => match sync_message(live).or_else(|| lagging_resource(live)) {
            Some(why) => format!("{sync} and {health}: {why}"),
            None => format!("{sync} and {health}"),
        },
    })
}

/// Whether a refresh is pending, or the status describes different sources or a different namespace than the
/// spec does.
fn is_stale(live: &Value) -> bool {
    let compared = subject(&live["status"]["sync"]["comparedTo"]).zip(subject(&live["spec"]));
    is_refreshing(live) || compared.is_some_and(|(compared, wanted)| compared != wanted)
}

/// Returns the sources and the destination namespace. Returns `None` if no source is named, as with a source
/// hydrator.
fn subject(holder: &Value) -> Option<Value> {
    let sources = match holder.list_at("/sources") {
        [] => std::slice::from_ref(&holder["source"]),
        several => several,
    };
    let sources = without_blanks(&sources.into())?;
    without_blanks(&json!({"sources": sources, "namespace": holder["destination"]["namespace"]}))
}

/// Removes empty and false values, because Argo CD omits them when it copies the spec into the status.
fn without_blanks(value: &Value) -> Option<Value> {
    let kept = match value {
        Value::Array(items) => items.iter().filter_map(without_blanks).collect(),
        Value::Object(fields) => {
            fields.iter().filter_map(|(key, field)| Some((key.as_str(), without_blanks(field)?))).collect()
        }
        scalar => scalar.clone(),
    };
    (![json!(null), json!(false), json!(""), json!([]), json!({})].contains(&kept)).then_some(kept)
}

fn error(live: &Value) -> Option<String> {
    let condition = error_condition(live)?;
    Some(format!("{}: {}", condition.text_at("/type")?, detail(condition)))
}

fn sync_message(live: &Value) -> Option<String> {
    let operation = &live["status"]["operationState"];
    match operation.text_at("/phase")? {
        "Failed" | "Error" => Some(format!("the sync failed: {}", detail(operation))),
        "Running" => Some(format!("syncing: {}", operation.text_at("/message")?)),
        _ => None,
    }
}

fn lagging_resource(live: &Value) -> Option<String> {
    live.list_at("/status/resources").iter().find_map(|resource| {
        let state = match resource.text_at("/health/status") {
            Some(health @ ("Degraded" | "Progressing" | "Missing")) => health,
            _ if resource["requiresPruning"] == true => "no longer in the source, and was not pruned",
            _ => resource.text_at("/status").filter(|sync| *sync != "Synced")?,
        };
        Some(format!("{} {} is {state}", resource.text_at("/kind")?, resource.text_at("/name")?))
    })
}

pub fn application_set(live: &Value) -> Readiness {
    match (holds(live, "ErrorOccurred"), live.condition("ResourcesUpToDate")) {
        (Some(error), _) => Readiness::waiting(detail(error)),
        (None, Some(generated)) if generated["status"] == "True" => Readiness::Ready,
        (None, Some(generated)) => Readiness::waiting(detail(generated)),
        (None, None) => Readiness::waiting(NO_STATUS),
    }
}

/// Checks the `ArgoCD` resource of the Argo CD operator.
pub fn instance(live: &Value) -> Readiness {
    let complaint = live.condition("Reconciled").filter(|reconciled| reconciled["status"] == "False");
    match (live.text_at("/status/phase"), complaint) {
        (_, Some(complaint)) => Readiness::Waiting(format!("not Reconciled: {}", detail(complaint))),
        (Some("Available"), None) => Readiness::Ready,
        (None, None) => Readiness::waiting(NO_STATUS),
        (Some(phase), None) => {
            let parts = ["applicationController", "redis", "repo", "server"];
            let late = parts
                .iter()
                .find(|part| live["status"][part].as_str().is_some_and(|state| state != "Running"));
            Readiness::Waiting(match late {
                Some(part) => format!("{phase}: its {part} is not running"),
                None => phase.into(),
            })
        }
    }
}

/// Whether the status has neither an error nor a report on the latest spec.
pub fn is_unreported(live: &Value) -> bool {
    match live.kind() {
        "Application" => {
            error(live).is_none()
                && (live.text_at("/status/sync/status").is_none_or(str::is_empty) || is_stale(live))
        }
        "ApplicationSet" => {
            holds(live, "ErrorOccurred").is_none() && live.condition("ResourcesUpToDate").is_none()
        }
        _ => false,
    }
}
