//! The whole job: from one NotReady node to a synced Argo CD, as a pod from our image.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    API_URL, Cmd, FROM_GIT, Folder, Lab, binary, eventually_some, folder, project_path, upstream,
};

const PASSWORD: &str = "correct horse \"battery\" staple";

/// Upstream's Argo CD takes the place of the demo's.
/// The lab has no registry, so nothing may be pulled and Dex, which has no image there, may not run.
const UPSTREAM_STEP: &str = "wait: background
    apply: [install.yaml]
    patches:
      - target: {kind: Deployment, name: argocd-dex-server}
        merge: {spec: {replicas: 0}}
      - target: {kind: Deployment, selector: app.kubernetes.io/part-of=argocd}
        json: &never-pull
          - {op: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: Never}
      - target: {kind: StatefulSet, name: argocd-application-controller}
        json: *never-pull";

#[test]
#[ignore = "needs a lab with a node, and upstream manifests"]
fn the_job_takes_a_bare_cluster_to_a_synced_upstream_argo_cd() {
    let lab = Lab::with_node();
    let moto = lab.moto();
    moto.create_secret("demo/argocd", &json!({"password": PASSWORD}).to_string());
    lab.load_images(&["kube-proxy", "coredns", "argocd"]);
    let repo = lab.git_repo("platform", &[("apps/from-git.yaml", FROM_GIT)]);
    assert_eq!(node_readiness(&lab), "False");

    let (bundle, var) = (bundle(), format!("--var=repo={}", repo.url));
    let aws: Vec<_> = moto.env().iter().map(|(name, value)| format!("--env={name}={value}")).collect();
    let mut args = vec![bundle.path(), &var, "--api-server", API_URL];
    args.extend(aws.iter().map(String::as_str));
    let job = lab.run_job(&args).success();

    assert_eq!(job.pods.len(), 1, "{}", job.logs);
    assert!(!job.logs.contains("battery"), "{}", job.logs);
    assert_eq!(node_readiness(&lab), "True");
    assert!(lab.try_get("configmap/from-git").is_some());
    let root = &lab.get("-n argocd applications/root")["status"];
    assert_eq!([&root["sync"]["status"], &root["health"]["status"]], ["Synced", "Healthy"]);
    assert_eq!(lab.get("-n argocd deployment/argocd-server")["status"]["availableReplicas"], 1);
    assert!(log_in(&lab, PASSWORD)["token"].is_string());
    assert_eq!(log_in(&lab, "another")["error"], "Invalid username or password");
    assert_eq!(lab.get("-n kube-system configmap/cluster-init")["data"]["phase"], "Succeeded");
    let account = "--as=system:serviceaccount:kube-system:cluster-init";
    lab.try_kubectl(&["auth", "can-i", "list", "secrets", account]).exits(1).stdout_has("no");

    let mark = lab.audit_mark();
    lab.cluster_init(&["status", "--wait", bundle.path(), &var]).run().success();
    lab.cluster_init(&["run", bundle.path(), &var]).run().success();
    let writes = lab.writes_since(mark);
    assert!(writes.is_empty(), "{writes:#?}");

    // A second Job only takes ownership of its pack, and gives up cluster-admin again.
    lab.kubectl(&["delete", "-n", "kube-system", "jobs", "--all", "--cascade=foreground"]);
    lab.run_job(&args).success();
    let writes: Vec<_> =
        lab.writes_since(mark).iter().map(|it| format!("{} {}", it.verb, it.resource)).collect();
    assert_eq!(writes, ["patch secrets", "delete clusterrolebindings"]);
}

#[test]
#[ignore = "needs a lab with a node"]
fn the_demo_tells_the_same_story() {
    let demo = Cmd::new(&project_path("scripts/demo")).args(["--binary", &binary()]).run();
    demo.success().stdout_has("NotReady").stdout_has("Succeeded").stdout_has("logs in to Argo CD");
}

fn bundle() -> Folder {
    let demo = fs::read_to_string(project_path("scripts/lab/story/cluster-init.yaml")).unwrap();
    let bundle = folder(&[("cluster-init.yaml", &demo.replace("apply: [argocd.yaml]", UPSTREAM_STEP))]);
    fs::copy(project_path("scripts/lab/network.yaml"), bundle.join("network.yaml")).unwrap();
    fs::copy(upstream("argocd-install.yaml"), bundle.join("install.yaml")).unwrap();
    bundle
}

fn node_readiness(lab: &Lab) -> String {
    lab.kubectl(&["get", "node/node-1", "-o", r#"jsonpath={.status.conditions[?(@.type=="Ready")].status}"#])
}

fn log_in(lab: &Lab, password: &str) -> Value {
    let service = lab.get("-n argocd service/argocd-server");
    let url = format!("https://{}/api/v1/session", service["spec"]["clusterIP"].as_str().unwrap());
    let login = json!({"username": "admin", "password": password}).to_string();
    eventually_some("Argo CD's API to answer", || {
        let curl =
            Cmd::new("curl").args(["--silent", "--insecure", "--max-time", "30", "--json", &login, &url]);
        serde_json::from_str(&curl.run().stdout).ok()
    })
}
