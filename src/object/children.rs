//! Tells which GitOps objects another one has created, such as the Applications of an app of apps. Neither
//! Argo CD nor Flux counts these children in the health of their parent, unless it is configured to.

use serde_json::Value;

use super::{Fields, ObjectId, application};

const ARGO_CD: &str = "argoproj.io";

/// With these reasons, a Flux object is not Ready only because it waits for its turn.
const FLUX_IS_WAITING: [&str; 3] = ["DependencyNotReady", "SourceNotReady", "Progressing"];

pub fn is_application_set(group: &str, kind: &str) -> bool {
    (group, kind) == (ARGO_CD, "ApplicationSet")
}

/// Whether objects of this kind fetch or apply something from a repository.
fn is_gitops_kind(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        (ARGO_CD, "Application" | "ApplicationSet")
            | ("kustomize.toolkit.fluxcd.io", "Kustomization")
            | ("helm.toolkit.fluxcd.io", "HelmRelease")
            | ("source.toolkit.fluxcd.io", _)
            | ("fluxcd.controlplane.io", "ResourceSet" | "FluxInstance")
    )
}

/// Returns the `apiVersion` and identity of each child that the parent's status lists. Use
/// [`is_generated_by`] for an ApplicationSet, because its status lists its Applications late.
pub fn listed(parent: &Value) -> Vec<(String, ObjectId)> {
    let all: Vec<_> = match (parent.group(), parent.kind()) {
        (ARGO_CD, "Application") => {
            parent.list_at("/status/resources").iter().filter_map(of_resource).collect()
        }
        // A Flux object with a kubeconfig applies its objects to another cluster.
        _ if parent["spec"]["kubeConfig"].is_object() => Vec::new(),
        _ => parent.list_at("/status/inventory/entries").iter().filter_map(of_inventory_entry).collect(),
    };
    let children = all.into_iter().filter(|(_, id)| is_gitops_kind(&id.group, &id.kind));
    children.map(|(version, id)| (format!("{}/{version}", id.group), id)).collect()
}

fn of_resource(resource: &Value) -> Option<(&str, ObjectId)> {
    let text = |key: &str| resource[key].as_str();
    let id = ObjectId::new(text("group")?, text("kind")?, text("namespace"), text("name")?);
    let is_lasting = resource["hook"] != true && resource["requiresPruning"] != true;
    is_lasting.then_some((text("version")?, id))
}

/// An entry's id has the form `namespace_name_group_kind`.
fn of_inventory_entry(entry: &Value) -> Option<(&str, ObjectId)> {
    let parts: Vec<_> = entry.text_at("/id")?.split('_').collect();
    let [namespace, name, group, kind] = parts.as_slice() else { return None };
    Some((entry.text_at("/v")?, ObjectId::new(group, kind, Some(namespace), name)))
}

pub fn is_generated_by(application: &Value, set: &Value) -> bool {
    let mut owners = application.list_at("/metadata/ownerReferences").iter();
    !application.is_terminating() && owners.any(|owner| owner["uid"] == set.uid())
}

/// Whether the set's RollingSync has yet to sync the Application. That strategy turns automated syncs off, so
/// the Application alone looks like one that waits for a person, and would count as ready.
pub fn awaits_rollout(application: &Value, set: &Value) -> bool {
    // An Application that no step of the strategy selects has the step -1, and is never synced.
    let is_in_a_step = |entry: &Value| entry["application"] == application.name() && entry["step"] != "-1";
    set["spec"]["strategy"]["type"] == "RollingSync"
        && application["status"]["sync"]["status"] == "OutOfSync"
        && set.list_at("/status/applicationStatus").iter().any(is_in_a_step)
}

/// Whether an object that is not ready reports an error, and is not just still at work.
pub fn reports_error(live: &Value) -> bool {
    let status = &live["status"];
    match (live.group(), live.kind()) {
        (ARGO_CD, "Application") => {
            let operation = &status["operationState"];
            application::error_condition(live).is_some()
                || status["health"]["status"] == "Degraded"
                || matches!(operation["phase"].as_str(), Some("Failed" | "Error"))
                || (operation["phase"] == "Running" && operation["retryCount"].as_i64() > Some(0))
        }
        (ARGO_CD, _) => live.condition("ErrorOccurred").is_some_and(|error| error["status"] == "True"),
        _ => live.condition("Ready").is_some_and(|ready| {
            ready["status"] == "False" && !FLUX_IS_WAITING.iter().any(|reason| ready["reason"] == *reason)
        }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(parent: &Value) -> Vec<String> {
        listed(parent).iter().map(|(api_version, id)| format!("{api_version} {id}")).collect()
    }

    #[test]
    fn an_application_lists_only_the_children_that_are_meant_to_stay() {
        let resource = |kind: &str, name: &str, flag: &str| {
            let mut resource = json!({"group": ARGO_CD, "version": "v1alpha1", "kind": kind, "name": name});
            json_patch::merge(&mut resource, &json!({"namespace": "argocd", flag: true}));
            resource
        };
        let resources = [
            resource("Application", "web", "other"),
            resource("AppProject", "team", "other"),
            resource("Application", "old", "requiresPruning"),
            resource("Application", "once", "hook"),
            json!(1),
        ];
        let root = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "status": {"resources": resources}});
        assert_eq!(names(&root), ["argoproj.io/v1alpha1 Application argocd/web"]);
    }

    #[test]
    fn an_inventory_lists_children_unless_it_is_of_another_cluster() {
        let entries =
            ["web_shop_helm.toolkit.fluxcd.io_HelmRelease", "web_shop__Service", "_a__b_x.io_Role", ""]
                .map(|id| json!({"id": id, "v": "v2"}));
        let mut root = json!({"status": {"inventory": {"entries": entries}}});
        assert_eq!(names(&root), ["helm.toolkit.fluxcd.io/v2 HelmRelease web/shop"]);
        root["spec"] = json!({"kubeConfig": {}});
        assert!(names(&root).is_empty());
    }

    #[test]
    fn a_rolling_sync_is_awaited_only_for_the_applications_in_its_steps() {
        let steps = json!([{"application": "first", "step": "1"}, {"application": "manual", "step": "-1"}]);
        let set =
            json!({"spec": {"strategy": {"type": "RollingSync"}}, "status": {"applicationStatus": steps}});
        for (name, sync, expected) in
            [("first", "OutOfSync", true), ("first", "Synced", false), ("manual", "OutOfSync", false)]
        {
            let application = json!({"metadata": {"name": name}, "status": {"sync": {"status": sync}}});
            assert_eq!(awaits_rollout(&application, &set), expected, "{name} {sync}");
        }
    }
}
