//! Reads the fields of an Argo CD Application that both its readiness and our requests to it depend on.

use serde_json::Value;

use super::Fields;

/// Argo CD compares the Application with its repository again, and then removes this annotation.
pub const REFRESH: &str = "argocd.argoproj.io/refresh";

pub fn is_refreshing(live: &Value) -> bool {
    live.annotation(REFRESH).is_some()
}

pub fn syncs_itself(live: &Value) -> bool {
    let automated = &live["spec"]["syncPolicy"]["automated"];
    automated.is_object() && automated["enabled"] != false
}

/// Returns the first condition that is an error, such as `ComparisonError`.
pub fn error_condition(live: &Value) -> Option<&Value> {
    let is_error = |condition: &&Value| condition.text_at("/type").is_some_and(|it| it.ends_with("Error"));
    live.list_at("/status/conditions").iter().find(is_error)
}
