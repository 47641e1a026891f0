//! Builds the objects that the `argocd` action writes.

use serde_json::{Value, json};

use super::keys::{ArgoCd, ClusterSecret, Repository, Root};
use crate::{
    actions::handoff::{
        checks::normal_address,
        objects::{secret, without_nulls},
    },
    object::{Fields, encoded},
    sources::sha256,
};

pub const API_VERSION: &str = "argoproj.io/v1alpha1";
pub const DEFAULT_NAMESPACE: &str = "argocd";
pub const DEFAULT_PROJECT: &str = "default";

const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

/// Builds the objects, before the step's patches are applied. The password and the trusted hosts are not
/// included, because they are edits to Argo CD's own objects.
pub fn generate(action: &ArgoCd, namespace: &str) -> Vec<Value> {
    let repositories = action.repositories.iter().map(|repository| repository_secret(repository, namespace));
    let cluster = action.cluster.iter().map(|cluster| cluster_secret(action, cluster, namespace));
    let root = action.root.iter().map(|root| application(root, action.server(), namespace));
    repositories.chain(cluster).chain(root).collect()
}

/// Builds the project `default` in the same way as `argocd-server` does at startup. The Argo CD that EKS
/// manages also needs the namespace of its Applications there.
pub fn default_project(action: &ArgoCd, namespace: &str) -> Value {
    without_nulls(json!({
        "apiVersion": API_VERSION,
        "kind": "AppProject",
        "metadata": {"name": DEFAULT_PROJECT, "namespace": namespace},
        "spec": {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
            "sourceNamespaces": action.is_managed_by_eks().then_some([namespace]),
        },
    }))
}

/// Whether the Secret is for one of the Application's repositories.
pub fn serves(secret: &Value, application: &Value) -> bool {
    let Some(address) = secret.text_at("/data/url").and_then(encoded::bytes) else {
        return false;
    };
    let address = normal_address(&String::from_utf8_lossy(&address));
    let is_template = secret.label(SECRET_TYPE) == Some("repo-creds");
    let sources = application.list_at("/spec/sources").iter().chain(application.pointer("/spec/source"));
    let mut used = sources.filter_map(|source| source.text_at("/repoURL")).map(normal_address);
    used.any(|used| if is_template { used.starts_with(&address) } else { used == address })
}

fn repository_secret(repository: &Repository, namespace: &str) -> Value {
    let (is_template, address, project) = repository.identity();
    let (prefix, secret_type) = if is_template { ("creds", "repo-creds") } else { ("repo", "repository") };
    let digest = sha256(format!("{address} {project}").as_bytes());
    let mut values = json!({"type": if address.starts_with("oci://") { "oci" } else { "git" }});
    json_patch::merge(&mut values, &without_nulls(json!(repository)));
    let name = format!("{prefix}-{digest:.10}");
    secret(json!({"name": name, "namespace": namespace, "labels": {SECRET_TYPE: secret_type}}), values)
}

/// The Secret's name is fixed, so that renaming the cluster does not leave two Secrets for one server.
fn cluster_secret(action: &ArgoCd, cluster: &ClusterSecret, namespace: &str) -> Value {
    let mut labels = cluster.labels.clone();
    labels.insert(SECRET_TYPE.into(), "cluster".into());
    let annotations = Some(&cluster.annotations).filter(|annotations| !annotations.is_empty());
    // EKS signs its Argo CD in by itself, and wants each cluster to name one project.
    let project = action.root.as_ref().and_then(|root| root.project.as_deref()).unwrap_or(DEFAULT_PROJECT);
    let is_managed = action.is_managed_by_eks();
    secret(
        json!({"name": "cluster-local", "namespace": namespace, "labels": labels, "annotations": annotations}),
        json!({
            "name": cluster.name.as_deref().unwrap_or("in-cluster"),
            "server": action.server(),
            "config": (!is_managed).then_some(r#"{"tlsClientConfig":{"insecure":false}}"#),
            "project": is_managed.then_some(project),
        }),
    )
}

fn application(root: &Root, server: &str, namespace: &str) -> Value {
    let newest = if root.repo.starts_with("oci://") { "latest" } else { "HEAD" };
    let mut options = vec!["ServerSideApply=true"];
    options.extend(root.namespace.is_some().then_some("CreateNamespace=true"));
    without_nulls(json!({
        "apiVersion": API_VERSION,
        "kind": "Application",
        "metadata": {"name": root.name.as_deref().unwrap_or("root"), "namespace": namespace},
        "spec": {
            "project": root.project.as_deref().unwrap_or(DEFAULT_PROJECT),
            "source": {
                "repoURL": root.repo,
                "targetRevision": root.revision.as_deref().unwrap_or(newest),
                "path": root.chart.is_none().then(|| root.path.as_deref().unwrap_or(".")),
                "chart": root.chart,
                "directory": root.recurse.then(|| json!({"recurse": true})),
            },
            "destination": {"server": server, "namespace": root.namespace.as_deref().unwrap_or(namespace)},
            "syncPolicy": {
                // Omit `prune: false`. Argo CD drops it when it writes the object, so we would see a change.
                "automated": {"selfHeal": true, "prune": root.prune.then_some(true)},
                // Retries stay on one commit, so unlimited retries would block the commit with the fix.
                "retry": {"limit": 10, "backoff": {"duration": "2s", "factor": 2, "maxDuration": "30s"}},
                "syncOptions": options,
            },
        },
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the Secret's name, its Argo CD secret type, and its decoded values.
    fn written(repository: &Value) -> (String, String, Value) {
        let secret = repository_secret(&serde_json::from_value(repository.clone()).unwrap(), "argocd");
        let decode = |value: &Value| encoded::text(value.as_str().unwrap()).unwrap();
        let values = secret["data"].as_object().unwrap().iter().map(|(key, value)| (key, decode(value)));
        (secret.name().into(), secret.label(SECRET_TYPE).unwrap().into(), values.collect())
    }

    #[test]
    fn repositories_use_the_keys_of_argo_cd() {
        let app = json!({"url": "u", "type": "git", "githubAppID": "1", "githubAppInstallationID": "2", "githubAppPrivateKey": "k"});
        let client = json!({"url": "u", "type": "git", "tlsClientCertData": "c", "tlsClientCertKey": "k"});
        for (repository, secret_type, values) in [
            (app.clone(), "repository", app),
            (client.clone(), "repository", client),
            (
                json!({"url": "git@h:a", "sshPrivateKey": "k", "knownHosts": "h t k"}),
                "repository",
                json!({"url": "git@h:a", "type": "git", "sshPrivateKey": "k"}),
            ),
            (
                json!({"url": "oci://h", "template": true, "password": "p"}),
                "repo-creds",
                json!({"url": "oci://h", "type": "oci", "password": "p"}),
            ),
            (
                json!({"url": "h/charts", "type": "helm", "enableOCI": true}),
                "repository",
                json!({"url": "h/charts", "type": "helm", "enableOCI": "true"}),
            ),
        ] {
            let (_, actual_type, actual_values) = written(&repository);
            assert_eq!((actual_type.as_str(), actual_values), (secret_type, values));
        }
    }

    #[test]
    fn a_secret_serves_its_own_address_and_a_template_all_below_it() {
        let sources = json!([{"repoURL": "ssh://git@git.test/team/b"}]);
        let root = json!({"spec": {"source": {"repoURL": "https://git.test/team/a"}, "sources": sources}});
        for (repository, expected) in [
            (json!({"url": "https://git.test/Team/a.git"}), true),
            (json!({"url": "git@git.test:team/b.git"}), true),
            (json!({"url": "https://git.test/team", "template": true}), true),
            (json!({"url": "https://git.test/team"}), false),
            (json!({"url": "https://git.test/other", "template": true}), false),
        ] {
            let secret = repository_secret(&serde_json::from_value(repository.clone()).unwrap(), "argocd");
            assert_eq!(serves(&secret, &root), expected, "{repository}");
        }
        let only_a_cluster = serde_json::from_value(json!({"cluster": {}})).unwrap();
        assert!(!serves(&generate(&only_a_cluster, "argocd")[0], &root));
    }

    /// If a new version changed the name, the Secret with the old credentials would stay after an upgrade.
    #[test]
    fn a_repository_keeps_the_name_of_its_secret() {
        for url in ["https://git.test/a", "https://git.test/A.git"] {
            assert_eq!(written(&json!({"url": url})).0, "repo-dbe3f4b573");
        }
    }
}
