//! Each reason why a wait does not end, produced for real and named by the run that times out.

use serde_json::{Value, json};

use crate::support::*;

/// A step with a namespace of its own, and what its failure must say.
struct Case {
    name: &'static str,
    objects: Vec<Value>,
    expected: &'static [&'static str],
}

fn case(name: &'static str, objects: &[Value], expected: &'static [&'static str]) -> Case {
    Case { name, objects: objects.into(), expected }
}

fn object(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    json_patch::merge(&mut object, &fields);
    object
}

/// A workload of one idle container, with `pod` and `container` merged into their specs.
fn workload(kind: &str, pod: Value, container: Value) -> Value {
    let mut app = json!({"name": "app", "image": "lab.test/busybox:1", "command": ["pause"]});
    json_patch::merge(&mut app, &container);
    let mut spec = json!({"containers": [app]});
    json_patch::merge(&mut spec, &pod);
    let template = json!({"metadata": {"labels": {"app": "app"}}, "spec": spec});
    match kind {
        "Job" => object("batch/v1", kind, "app", json!({"spec": {"backoffLimit": 0, "template": template}})),
        _ => object(
            "apps/v1",
            kind,
            "app",
            json!({"spec": {"selector": {"matchLabels": {"app": "app"}}, "template": template}}),
        ),
    }
}

fn with_pod(pod: Value) -> Value {
    workload("Deployment", pod, json!({}))
}

fn with_container(container: Value) -> Value {
    workload("Deployment", json!({}), container)
}

fn claim(class: Value) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}))
}

/// The cases as steps that run side by side.
fn bundle(cases: &[Case], timeout: &str) -> Folder {
    let bundle = folder(&[]);
    let steps = cases.iter().map(|Case { name, objects, .. }| {
        let file = format!("{name}.json");
        bundle.write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
        json!({"name": name, "namespace": name, "needs": [], "timeout": timeout, "apply": [file]})
    });
    let settings =
        json!({"apiVersion": "cluster-init/v1", "name": "diagnosis", "steps": steps.collect::<Vec<_>>()});
    bundle.write("cluster-init.yaml", settings.to_string());
    bundle
}

/// Runs until the report holds every cause: on a busy machine, some take more than one run to show.
#[track_caller]
fn assert_diagnosed(lab: &Lab, cases: &[Case]) {
    let bundle = bundle(cases, "3s");
    let mut unexplained: Vec<_> = cases.iter().map(|case| (case, String::new())).collect();
    for _ in 0..25 {
        lab.cluster_init(&["run", bundle.path()]).run().exits(4);
        let report = lab.api("GET", "/api/v1/namespaces/kube-system/configmaps/cluster-init", None);
        let report: Value = serde_json::from_str(report["data"]["report.json"].as_str().unwrap()).unwrap();
        unexplained.retain_mut(|(case, said)| {
            let step = report["steps"].as_array().unwrap().iter().find(|step| step["name"] == case.name);
            *said = step.unwrap()["errors"][0].as_str().unwrap_or_default().to_owned();
            !case.expected.iter().all(|part| said.contains(part))
        });
        if unexplained.is_empty() {
            return;
        }
    }
    let missed = unexplained
        .iter()
        .map(|(case, said)| format!("{}: expected {:?} in {said:?}", case.name, case.expected));
    panic!("{}", missed.collect::<Vec<_>>().join("\n"));
}

const OBSTACLES: &str = "
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: quota}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: quota}, spec: {hard: {pods: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: finalizer}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: finalizer, finalizers: [example.com/hold]}}
- {apiVersion: v1, kind: Namespace, metadata: {name: terminating}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: terminating, finalizers: [example.com/hold]}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: guard}
  webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: guard}}
    rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods, secrets]}]
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [webhook, pod-webhook]}]
";

#[test]
#[ignore = "needs a lab"]
#[rustfmt::skip]
fn what_a_control_plane_alone_holds_up() {
    let lab = Lab::fresh();
    lab.apply(OBSTACLES);
    lab.api("DELETE", "/api/v1/namespaces/finalizer/configmaps/held", None);
    lab.api("DELETE", "/api/v1/namespaces/terminating", None);
    let class = object("storage.k8s.io/v1", "StorageClass", "ebs", json!({"provisioner": "ebs.csi.aws.com"}));
    let plain = |kind, name| object("v1", kind, name, json!({}));
    assert_diagnosed(&lab, &[
        case("no-nodes", &[with_pod(json!({}))], &["Deployment no-nodes/app", "the cluster has no nodes", "--no-wait"]),
        case("quota", &[with_pod(json!({}))], &["exceeded quota: none", "raise that ResourceQuota"]),
        case("account", &[workload("StatefulSet", json!({"serviceAccountName": "robot"}), json!({}))], &["ServiceAccount robot does not exist"]),
        case("webhook", &[plain("Secret", "s")], &["guard.example.com of ValidatingWebhookConfiguration guard", "Service default/guard does not exist"]),
        case("pod-webhook", &[with_pod(json!({}))], &["its pods cannot be created", "Service default/guard does not exist"]),
        case("finalizer", &[plain("ConfigMap", "held")], &["the finalizer example.com/hold"]),
        case("terminating", &[plain("ConfigMap", "new")], &["the namespace cannot be emptied", "example.com/hold"]),
        case("no-class", &[claim(Value::Null)], &["it has no StorageClass"]),
        case("no-driver", &[class, claim("ebs".into())], &["the driver ebs.csi.aws.com has not made its volume"]),
    ]);

    gitops_objects_are_followed(&lab);

    // Fargate's nodes are only records here, which is all that the scheduler and the diagnosis see of them.
    let compute_type = "eks.amazonaws.com/compute-type";
    lab.api("POST", "/api/v1/nodes", Some(&object("v1", "Node", "fargate-1", json!({
        "metadata": {"labels": {compute_type: "fargate"}},
        "spec": {"taints": [{"key": compute_type, "value": "fargate", "effect": "NoSchedule"}]},
    }))));
    let service = object("v1", "Service", "metrics", json!({"spec": {"selector": {"app": "app"}, "ports": [{"port": 443}]}}));
    let api = object("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.com", json!({"spec": {
        "group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "service": {"namespace": "no-nodes", "name": "metrics"}, "insecureSkipTLSVerify": true,
    }}));
    lab.api("POST", "/api/v1/namespaces/no-nodes/services", Some(&service));
    assert_diagnosed(&lab, &[
        case("fargate", &[with_pod(json!({}))], &["no Fargate profile", "namespace fargate"]),
        case("dead-api", &[api], &["Service no-nodes/metrics has no ready pod", "no Fargate profile"]),
    ]);
}

/// No controller runs here: the statuses are written by this test.
#[rustfmt::skip]
fn gitops_objects_are_followed(lab: &Lab) {
    let seed = |group: &str, kind, plural, namespace: &str, fields| {
        lab.api("POST", "/api/v1/namespaces", Some(&json!({"metadata": {"name": namespace}})));
        lab.define(&open_crd(&format!("{group}/v1"), kind, plural, "Namespaced"));
        let (version, path) = (format!("{group}/v1"), format!("/apis/{group}/v1/namespaces/{namespace}/{plural}"));
        let live = object(&version, kind, "root", fields);
        lab.command("kubectl").args(["create", "--raw", &path, "-f", "-"]).stdin(live.to_string()).run().success();
        object(&version, kind, "root", json!({}))
    };
    let unready = |message| json!({"conditions": [{"type": "Ready", "status": "False", "message": message}]});
    let parent = seed("argoproj.io", "Application", "applications", "parent", json!({
        "spec": {"destination": {"name": "in-cluster"}},
        "status": {
            "sync": {"status": "Synced"}, "health": {"status": "Progressing"},
            "resources": [{"group": "apps", "kind": "Deployment", "namespace": "quota", "name": "app"}],
        },
    }));
    seed("source.toolkit.fluxcd.io", "GitRepository", "gitrepositories", "flux", json!({"status": unready("authentication required")}));
    let kustomization = seed("kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations", "flux", json!({
        "spec": {"sourceRef": {"kind": "GitRepository", "name": "root"}}, "status": unready("Source artifact not found"),
    }));
    assert_diagnosed(lab, &[
        case("unheard", std::slice::from_ref(&parent), &["Argo CD's application controller has no pod"]),
        case("parent", &[parent], &["Synced and Progressing", "Deployment quota/app", "exceeded quota"]),
        case("flux", &[kustomization], &["GitRepository flux/root: not Ready: authentication required"]),
    ]);
}

#[test]
#[ignore = "needs a lab"]
#[rustfmt::skip]
fn what_is_fine_as_it_is_holds_nothing_up() {
    let lab = Lab::shared();
    let with_spec = |mut object: Value, spec: Value| {
        json_patch::merge(&mut object["spec"], &spec);
        object
    };
    let class = json!({"provisioner": "example.com/late", "volumeBindingMode": "WaitForFirstConsumer"});
    let balancer = json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}});
    let bundle = bundle(&[
        case("fine-claim", &[object("storage.k8s.io/v1", "StorageClass", "fine-late", class), claim("fine-late".into())], &[]),
        case("fine-paused", &[with_spec(with_pod(json!({})), json!({"paused": true}))], &[]),
        case("fine-empty", &[with_spec(with_pod(json!({})), json!({"replicas": 0}))], &[]),
        case("fine-suspended", &[with_spec(workload("Job", json!({"restartPolicy": "Never"}), json!({})), json!({"suspend": true}))], &[]),
        case("fine-nowhere", &[workload("DaemonSet", json!({"nodeSelector": {"gpu": "yes"}}), json!({}))], &[]),
        case("fine-balancer", &[object("v1", "Service", "web", balancer)], &[]),
        case("fine-custom", &[open_crd("fine.example.com/v1", "Note", "notes", "Namespaced"), object("fine.example.com/v1", "Note", "n", json!({}))], &[]),
    ], "2m");
    lab.cluster_init(&["run", bundle.path()]).run().success();
}

#[test]
#[ignore = "needs a lab"]
fn a_wait_notices_a_change_beside_its_object() {
    let lab = Lab::shared();
    let bundle = bundle(&[case("beside", &[claim("beside".into())], &[])], "2m");
    let mut settings: Value = serde_json::from_str(&bundle.read("cluster-init.yaml")).unwrap();
    let target = json!({"kind": "PersistentVolumeClaim", "namespace": "beside", "name": "data"});
    settings["steps"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "other", "needs": [], "waitFor": [target]}));
    bundle.write("cluster-init.yaml", settings.to_string());
    let running = lab.cluster_init(&["run", bundle.path()]).spawn();
    eventually("both steps to wait for the claim", || {
        let report = lab.try_get("-n kube-system configmap/cluster-init").unwrap_or_default();
        report["data"]["report.json"].to_string().matches("not bound to a volume yet").count() >= 2
    });
    let class = json!({"provisioner": "example.com/late", "volumeBindingMode": "WaitForFirstConsumer"});
    lab.apply(&object("storage.k8s.io/v1", "StorageClass", "beside", class).to_string());
    running.wait().success();
}

const BRIDGE: &str = r#"{"cniVersion": "0.4.0", "name": "pods",
  "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}"#;

#[test]
#[ignore = "needs a lab with a node"]
#[rustfmt::skip]
fn what_goes_wrong_on_a_node() {
    let lab = Lab::with_node();
    assert_diagnosed(&lab, &[
        case("no-cni", &[with_pod(json!({}))], &["node node-1 has no CNI", "install a CNI"]),
        case("no-cni-agent", &[workload("DaemonSet", json!({}), json!({}))], &["it has no pod on node node-1 yet", "has no CNI"]),
    ]);
    let awaiting = folder(&[("cluster-init.yaml", "{apiVersion: cluster-init/v1, name: diagnosis,
        steps: [{name: agent, waitFor: [{kind: DaemonSet, namespace: no-cni-agent, name: app}]}]}")]);
    times_out_on("has no CNI", |timeout| lab.cluster_init(&["run", awaiting.path(), "--timeout", timeout]));
    the_service_ip_is_explained(&lab);

    lab.exec(&["tee", "/etc/cni/net.d/10-bridge.conflist"]).stdin(BRIDGE).run().success();
    // Without a probe, a container counts as ready in the instant before it exits.
    let shell = |script| json!({"command": ["sh", "-c", script], "readinessProbe": {"tcpSocket": {"port": 80}}});
    let config = json!({"volumes": [{"name": "v", "configMap": {"name": "settings"}}]});
    let mounted = json!({"volumeMounts": [{"name": "v", "mountPath": "/v"}]});
    assert_diagnosed(&lab, &[
        case("capacity", &[with_container(json!({"resources": {"requests": {"cpu": "999"}}}))], &["no node has room for it", "Insufficient cpu"]),
        case("selector", &[with_pod(json!({"nodeSelector": {"disk": "ssd"}}))], &["no node suits it", "nodeSelector"]),
        case("image", &[with_container(json!({"image": "127.0.0.1:1/absent:1"}))], &["image 127.0.0.1:1/absent:1 cannot be pulled", "connection refused"]),
        case("crash", &[with_container(shell(r"echo starting; printf '\033[31mno database\n'; exit 3"))], &["with code 3", r#""starting | no database""#]),
        case("command", &[with_container(json!({"command": ["absent"]}))], &["container app cannot start", "not found"]),
        case("secret", &[with_container(json!({"envFrom": [{"secretRef": {"name": "db"}}]}))], &["Secret db does not exist"]),
        case("config", &[workload("DaemonSet", config, mounted)], &["ConfigMap settings does not exist"]),
        case("probe", &[with_container(json!({"readinessProbe": {"tcpSocket": {"port": 80}}}))], &["fails its probe", "connection refused"]),
    ]);

    let job = workload("Job", json!({"restartPolicy": "Never"}), shell("echo migration 7 failed; exit 9"));
    let failing = bundle(&[case("job", &[job], &[])], "4m");
    lab.cluster_init(&["run", failing.path()]).run().exits(3).stderr_has("exited with code 9").stderr_has("migration 7 failed");

    let taint = json!({"spec": {"taints": [{"key": "team", "value": "ml", "effect": "NoSchedule"}]}});
    lab.api("PATCH", "/api/v1/nodes/node-1", Some(&taint));
    assert_diagnosed(&lab, &[case("taint", &[with_pod(json!({}))], &["the taint team=ml:NoSchedule of node node-1", "add a toleration"])]);
}

/// With a pod's files and variables, and no kube-proxy.
fn the_service_ip_is_explained(lab: &Lab) {
    let as_a_pod = r#"
        account=/var/run/secrets/kubernetes.io/serviceaccount
        mkdir -p $account && cp "$1" $account/ca.crt && cp "$2" $account/token && printf default >$account/namespace
        export KUBERNETES_SERVICE_HOST=10.100.0.1 KUBERNETES_SERVICE_PORT=443 HOME=/nonexistent
        exec env -u KUBECONFIG "$3" run "$4" --timeout 8s"#;
    let bundle = bundle(&[case("service-ip", &[with_pod(json!({}))], &[])], "1m");
    let args = [lab.file("ca.crt"), lab.file("admin.token"), binary(), bundle.path().into()];
    let run = lab.exec(&["sh", "-c", as_a_pod, "sh"]).args(args).run();
    run.exits(4).stderr_has("that is the Service IP").stderr_has("--api-server");
}

/// The page is keyed by message, so a reworded message must not leave it behind.
#[test]
fn the_troubleshooting_page_quotes_real_messages() {
    let sources =
        Cmd::new("grep").args(["-rh", "--exclude=tests.rs", "", &project_path("src")]).run().success().stdout;
    let sources: String = sources.split("\\\n").map(str::trim_start).collect();
    let page = std::fs::read_to_string(project_path("docs/troubleshooting.md")).unwrap();
    let tables = page.split("| message |").skip(1).filter_map(|rest| rest.split("\n\n").next());
    let keys = tables.flat_map(str::lines).filter_map(|row| row.split('|').nth(1));
    let quoted: Vec<_> =
        keys.flat_map(|key| key.split('`').skip(1).step_by(2)).flat_map(|text| text.split(" … ")).collect();
    let stale: Vec<_> = quoted.iter().filter(|text| !sources.contains(**text)).collect();
    assert!(quoted.len() > 50 && stale.is_empty(), "no longer printed: {stale:?}");
}
