//! The real Argo CD on the real node.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::*;
use crate::support::proxy::Action;

const HEAD: &str = "
apiVersion: cluster-init/v1
name: platform
secrets: {admin: {env: ADMIN}, token: {env: TOKEN}}
steps:";

fn lab_with_network() -> Lab {
    let lab = Lab::with_node();
    lab.load_images(&["kube-proxy", "coredns", "argocd"]);
    lab.install_network();
    lab
}

/// The node has no registry, and probes that start late only slow the test.
pub(super) fn manifest(name: &str) -> String {
    let text = fs::read_to_string(upstream(name)).unwrap().replace("Policy: Always", "Policy: IfNotPresent");
    text.replace("initialDelaySeconds: 5\n          periodSeconds: 10", "periodSeconds: 1").replace(
        "initialDelaySeconds: 3\n          periodSeconds: 30\n        securityContext",
        "periodSeconds: 1\n        securityContext",
    )
}

/// Git's smart HTTP behind a password, from busybox's web server.
pub(super) fn serve_privately(repo: &GitRepo) -> (String, Running, Folder) {
    let script = format!(
        "#!/bin/sh\nPATH=/usr/bin:/bin GIT_HTTP_EXPORT_ALL=1 GIT_PROJECT_ROOT={}/.. exec git http-backend\n",
        repo.served_from
    );
    let site = folder(&[("cgi-bin/git", &script), ("httpd.conf", &format!("/:git:{TOKEN}\n"))]);
    fs::set_permissions(site.join("cgi-bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    let address = format!("{NODE_IP}:8418");
    let args = ["httpd", "-f", "-p", &address, "-h", site.path(), "-c", &site.join("httpd.conf")];
    let server = Cmd::new("busybox").args(args).spawn();
    (format!("http://{address}/cgi-bin/git/{}", repo.url.rsplit('/').next().unwrap()), server, site)
}

struct Platform {
    lab: Lab,
    bundle: Folder,
    url: String,
}

impl Platform {
    /// Argo CD in the namespace `gitops`, with `settings` in `argocd-cm` and in a ConfigMap that is not in Git.
    fn describe(&self, settings: &str, url: &str, path: &str, timeout: &str) {
        self.bundle.write(
            "own.yaml",
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: own}}, data: {settings}}}"),
        );
        self.bundle.write(
            "cluster-init.yaml",
            format!(
                "{HEAD}
  - name: argocd
    namespace: gitops
    apply: [install.yaml, own.yaml]
    patches:
      - {{target: {{kind: Deployment, name: argocd-dex-server}}, merge: {{spec: {{replicas: 0}}}}}}
      - {{target: {{kind: Deployment, name: argocd-notifications-controller}}, merge: {{spec: {{replicas: 0}}}}}}
      - {{target: {{kind: ConfigMap, name: argocd-cm}}, merge: {{data: {settings}}}}}
      - {{target: {{kind: CustomResourceDefinition, name: appprojects.argoproj.io}}, merge: {{metadata: {{labels: {settings}}}}}}}
  - name: handoff
    namespace: gitops
    timeout: {timeout}
    argocd:
      adminPassword: ${{secrets.admin}}
      repositories: [{{url: '{url}', username: git, password: '${{secrets.token}}'}}]
      root: {{repo: '{url}', path: {path}, revision: main}}"
            ),
        );
    }

    fn command(&self, verb: &str) -> Cmd {
        with_secrets(&self.lab, verb, self.bundle.path())
    }

    fn data(&self, name: &str) -> Value {
        self.lab.api("GET", &format!("/api/v1/namespaces/gitops/configmaps/{name}"), None)["data"].take()
    }

    /// What argocd-server answers, once it can be reached.
    fn ask_server(&self, path: &str, args: &[&str]) -> Value {
        let service = self.lab.api("GET", "/api/v1/namespaces/gitops/services/argocd-server", None);
        let url = format!("https://{}/api/v1/{path}", service["spec"]["clusterIP"].as_str().unwrap());
        eventually_some("argocd-server to answer", || {
            let curl = Cmd::new("curl").args(["-sk", "-m", "20", &url]).args(args);
            serde_json::from_str(&curl.run().stdout).ok()
        })
    }

    /// The session's token. Five failures lock the account, so this is nothing to poll.
    fn log_in(&self, password: &str) -> Option<String> {
        let login = json!({"username": "admin", "password": password}).to_string();
        self.ask_server("session", &["--json", &login])["token"].as_str().map(String::from)
    }

    fn is_logged_in(&self, session: &str) -> bool {
        self.ask_server("session/userinfo", &["--oauth2-bearer", session])["loggedIn"] == true
    }

    /// Rotates to `token`, and is killed between writing it and asking Argo CD to try it.
    fn is_killed_rotating_to(&self, token: &str) {
        let is_refresh = |sent: &proxy::Request| sent.is_write() && sent.uri.contains("/applications/");
        let api = self.lab.proxy(move |sent| if is_refresh(sent) { Action::Silence } else { Action::Pass });
        let rotate = self.command("run").args(["--step", "handoff", "--kubeconfig", &api.kubeconfig]);
        let mut run = rotate.env("TOKEN", token).spawn();
        eventually("the request for a refresh", || {
            assert!(run.is_running(), "{}", run.stderr());
            api.requests().iter().any(is_refresh)
        });
        run.signal(Signal::KILL);
        run.wait();
        self.lab.api(
            "DELETE",
            "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-init",
            None,
        );
    }

    /// Starts the hand-off, and stops it once Argo CD has found the fault.
    fn meets(&self, token: &str, complaint: &str) {
        let mut run = self.command("run").env("TOKEN", token).spawn();
        eventually(complaint, || {
            assert!(run.is_running(), "{}", run.stderr());
            report(&self.lab)["report.json"].to_string().contains(complaint)
        });
        run.signal(Signal::TERM);
        run.wait().exits(143).never_shows(token);
        assert!(!report(&self.lab).to_string().contains(token));
    }

    /// What the bundle installs, and the root, as Git would hold them.
    fn as_in_git(&self) -> String {
        let mut list = self.command("render").args(["-o", "json"]).run().success().json();
        let is_ours_alone = |item: &Value| {
            item["metadata"]["name"] == "own"
                || item["metadata"]["labels"]["argocd.argoproj.io/secret-type"].is_string()
        };
        list["items"].as_array_mut().unwrap().retain(|item| !is_ours_alone(item));
        list.to_string()
    }
}

#[test]
#[ignore = "needs a lab with a node"]
fn upstream_argo_cd_syncs_a_private_repository_and_then_manages_itself() {
    let lab = lab_with_network();
    let repo = lab.git_repo("platform", &[("apps/from-git.yaml", FROM_GIT)]);
    let (url, _server, _site) = serve_privately(&repo);
    let platform =
        Platform { lab, url, bundle: folder(&[("install.yaml", &manifest("argocd-install.yaml"))]) };
    let (lab, url) = (&platform.lab, platform.url.as_str());

    platform.describe("{kept: a, dropped: b}", url, "apps", "5m");
    repo.commit(&[("apps/argocd.json", &platform.as_in_git())]);
    let settings = "{kept: a, dropped: b, never-in-git: c}";

    // Each mistake ends with Argo CD's own words.
    platform.describe(settings, url, "nowhere", "5m");
    platform.meets(TOKEN, "app path does not exist");
    platform.describe(settings, &url.replace("platform", "missing"), "apps", "5m");
    platform.meets(TOKEN, "repository not found");
    platform.describe(settings, url, "apps", "5m");
    platform.meets("an-expired-token", "authentication required");
    times_out_on("Application gitops/root: ComparisonError", |timeout| {
        platform.describe(settings, url, "apps", timeout);
        platform.command("run").env("TOKEN", "an-expired-token")
    });
    let message = report(lab)["message"].to_string();
    assert!(
        message.contains("Application gitops/root") && message.contains("authentication required"),
        "{message}"
    );

    // The next attempt takes up the token that has been put right.
    platform.describe(settings, url, "apps", "5m");
    platform.command("run").run().success().never_shows(TOKEN).never_shows(PASSWORD);
    lab.get("-n default configmap/from-git");
    assert!(lab.try_get("-n gitops secret/argocd-initial-admin-secret").is_none());
    let session = platform.log_in(PASSWORD).expect("the password outlives self-management");
    assert_eq!(platform.data("argocd-cm").get("never-in-git"), None);
    assert_eq!(platform.data("argocd-cm")["dropped"], "b");

    // A changed bundle, even by force, writes only to what Git has not taken.
    platform.describe("{kept: changed}", url, "apps", "5m");
    let mark = lab.audit_mark();
    platform.command("run").arg("--force").run().success();
    let is_allowed = |write: &AuditEvent| {
        write.namespace == "kube-system"
            || write.name == "own"
            || write.name.starts_with("repo-")
            || write.resource == "events"
    };
    let writes: Vec<_> = lab.writes_since(mark).into_iter().filter(|write| !is_allowed(write)).collect();
    assert!(writes.is_empty(), "{writes:#?}");
    assert_eq!(platform.data("own"), json!({"kept": "changed"}));
    assert_eq!(platform.data("argocd-cm")["kept"], "a");

    // A field that leaves Git leaves the cluster, on a CRD too.
    platform.describe("{kept: a}", url, "apps", "5m");
    repo.commit(&[("apps/argocd.json", &platform.as_in_git())]);
    let refresh = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}});
    lab.api("PATCH", &root_path("gitops"), Some(&refresh));
    eventually("the dropped field to go", || platform.data("argocd-cm").get("dropped").is_none());
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/appprojects.argoproj.io";
    eventually("the CRD's label to go", || {
        lab.api("GET", crd, None)["metadata"]["labels"].get("dropped").is_none()
    });

    // That the root is Synced from before says nothing for a new token, even to a run that resumes.
    eventually("the root to come to rest", || {
        let root = lab.api("GET", &root_path("gitops"), None);
        root["status"]["sync"]["status"] == "Synced" && root["operation"].is_null()
    });
    platform.is_killed_rotating_to("a-mistyped-token");
    platform.meets("a-mistyped-token", "authentication required");

    assert!(platform.is_logged_in(&session), "no repeat has logged anyone out");
    platform.command("run").args(["--step", "handoff"]).env("ADMIN", "rotated password").run().success();
    let repositories = lab.get("-n gitops secrets -l argocd.argoproj.io/secret-type=repository");
    let in_use = repositories["items"].as_array().unwrap().iter().find(|it| decoded(it, "url") == url);
    assert_eq!(in_use.unwrap()["metadata"]["annotations"], Value::Null, "its mark has gone");
    eventually("the server to see the new password", || !platform.is_logged_in(&session));
    assert!(platform.log_in("rotated password").is_some());
    assert_eq!(platform.log_in(PASSWORD), None);
}

#[test]
#[ignore = "needs a lab with a node"]
fn upstream_core_install_gets_its_project_and_feeds_application_sets() {
    let lab = lab_with_network();
    let url = format!("git://{NODE_IP}/bridge.git");
    let addons = "
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: addons}
spec:
  generators: [{clusters: {selector: {matchLabels: {enable_addons: 'true'}}}}]
  template:
    metadata: {name: 'addons-{{name}}'}
    spec:
      project: default
      source: {repoURL: '{{metadata.annotations.addons_repo_url}}', path: addons, targetRevision: main}
      destination: {name: '{{name}}'}
      syncPolicy: {automated: {}}";
    let of_own_set = FROM_GIT.replace("from-git", "from-own-set");
    let _repo = lab.git_repo(
        "bridge",
        &[
            ("apps/sets/addons.yaml", addons),
            ("addons/from-git.yaml", FROM_GIT),
            ("own/settings.yaml", &of_own_set),
        ],
    );
    let steps = format!(
        "{HEAD}
  - {{name: argocd, namespace: argocd, apply: [core.yaml]}}
  - name: handoff
    argocd:
      cluster: {{name: blue, labels: {{enable_addons: true}}, annotations: {{addons_repo_url: '{url}'}}}}
      root: {{repo: '{url}', path: apps, recurse: true, waitForChildren: true}}"
    );
    let bundle =
        folder(&[("cluster-init.yaml", &steps), ("core.yaml", &manifest("argocd-core-install.yaml"))]);

    // As on a cluster with no nodes yet: the root exists before anything can serve it.
    with_secrets(&lab, "run", bundle.path()).arg("--no-wait").run().success();
    assert_eq!(report(&lab)["phase"], "Applied");
    with_secrets(&lab, "run", bundle.path()).run().success();
    assert_eq!(lab.api("GET", &root_path("argocd"), None)["status"]["sync"]["status"], "Synced");
    lab.get("-n default configmap/from-git");
    assert_eq!(lab.get("-n argocd application/addons-blue")["status"]["sync"]["status"], "Synced");

    // A set that the bundle applies is awaited with its Applications, also after an edit.
    let own_set = |repo: &str| {
        let set = addons.replace("name: addons}", "name: own}").replace("'addons-{{name}}'", "own");
        let set = set.replace("{{metadata.annotations.addons_repo_url}}", repo);
        bundle.write("own.yaml", set.replace("path: addons", "path: own"));
    };
    let steps = format!("{steps}\n  - {{name: own, namespace: argocd, apply: [own.yaml]}}");
    bundle.write("cluster-init.yaml", &steps);
    own_set(&url);
    with_secrets(&lab, "run", bundle.path()).run().success();
    lab.get("-n default configmap/from-own-set");

    own_set(&url.replace("bridge", "missing"));
    let mut run = with_secrets(&lab, "run", bundle.path()).spawn();
    let cause = "Application argocd/own, from ApplicationSet argocd/own: ComparisonError";
    eventually(cause, || {
        assert!(run.is_running(), "{}", run.stderr());
        report(&lab)["report.json"].to_string().contains(cause)
    });
    run.signal(Signal::TERM);
    run.wait().exits(143).never_shows("may be out of date");
}
