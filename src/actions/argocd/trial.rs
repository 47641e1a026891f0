//! Checks changed credentials by making Argo CD fetch from the repository with them.

use std::time::Duration;

use serde_json::Value;

use super::root;
use crate::{
    actions::handoff::await_reconciled,
    cluster::ObjectRef,
    engine::Context,
    error::Failure,
    object::{
        Fields, application,
        readiness::{Readiness, Rules},
    },
};

/// A fixed pause for Argo CD's cache of Secrets to update. There is no way to see when it has updated.
const TO_SEE_SECRETS: Duration = Duration::from_secs(1);

const NOT_TRIED: &str = "Argo CD has not tried the new credentials yet";

/// Refreshes the root Application until Argo CD succeeds in comparing it with the repository.
pub async fn run(context: &Context, root: &ObjectRef) -> Result<(), Failure> {
    tokio::time::sleep(TO_SEE_SECRETS).await;
    let mut trial = Trial::default();
    await_reconciled(context, root, |live| trial.readiness_of(live), root::refresh).await.map(drop)
}

/// Tracks the refreshes, because only the status at the end of a refresh is reliable. At other times Argo CD
/// may use its caches, and show Synced just after the repository has refused the credentials.
#[derive(Default)]
struct Trial {
    refresh: Refresh,
    last_error: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Refresh {
    /// A refresh that was already running may have used the old credentials.
    #[default]
    Earlier,
    None,
    New,
}

impl Trial {
    /// The caller must pass every state of the root, in order.
    fn readiness_of(&mut self, live: &Value) -> Readiness {
        let before = self.refresh;
        self.refresh = match (application::is_refreshing(live), before) {
            (false, _) => Refresh::None,
            (true, Refresh::Earlier) => Refresh::Earlier,
            (true, _) => Refresh::New,
        };
        let is_compared = matches!(live.text_at("/status/sync/status"), Some("Synced" | "OutOfSync"));
        if is_compared && (before, self.refresh) == (Refresh::New, Refresh::None) {
            return Readiness::Ready;
        }
        if let (false, Readiness::Waiting(why)) = (is_compared, root::readiness_of(&Rules::default(), live)) {
            self.last_error = Some(why);
        }
        Readiness::Waiting(self.last_error.as_deref().unwrap_or(NOT_TRIED).into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::actions::argocd::objects::API_VERSION;

    /// Each letter is one state: `s` is Synced and `e` is an error. A capital means a refresh is pending.
    fn results(states: &str) -> Vec<Readiness> {
        let mut trial = Trial::default();
        let readiness_of = |state: char| {
            let mut live = match state.to_ascii_lowercase() {
                's' => json!({"status": {"sync": {"status": "Synced"}, "health": {"status": "Healthy"}}}),
                _ => json!({"status": {"conditions": [{"type": "ComparisonError", "message": "refused"}]}}),
            };
            json_patch::merge(&mut live, &json!({"apiVersion": API_VERSION, "kind": "Application"}));
            if state.is_uppercase() {
                let refresh = root::refresh(&live).unwrap();
                json_patch::merge(&mut live, &refresh);
            }
            trial.readiness_of(&live)
        };
        states.chars().map(readiness_of).collect()
    }

    #[test]
    fn only_a_refresh_that_began_after_the_change_counts() {
        for states in ["sSs", "sSSs", "SsSs", "eESs", "sSesSs", "sSeEs"] {
            let passed_at = results(states).iter().position(|result| *result == Readiness::Ready);
            assert_eq!(passed_at, Some(states.len() - 1), "{states}");
        }
    }

    #[test]
    fn a_refusal_outlasts_a_comparison_from_the_cache() {
        assert_eq!(results("sSes").pop(), Some(Readiness::Waiting("ComparisonError: refused".into())));
    }
}
