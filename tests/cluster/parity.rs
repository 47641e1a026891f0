//! `plan` shows exactly the writes that `run` then makes, as the API server's audit log records them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::*;

/// One step for each action. No GitOps controller runs here, so the hand-offs do not wait.
const EVERY_ACTION: &str = "
- name: access
  awsAuth: {roles: [{arn: 'arn:aws:iam::111122223333:role/nodes', as: node}]}
- {name: network, replaces: [cni], apply: [network.yaml]}
- {name: app, namespace: app, recreate: true, apply: [app.yaml]}
- name: tidy
  namespace: web
  remove: [kube-proxy, {kind: ConfigMap, name: old}, {kind: ConfigMap, selector: stale=yes}]
- name: tune
  namespace: web
  patch: [{target: {kind: ConfigMap, name: tuned}, merge: {data: {key: new}}}]
- {name: bounce, namespace: web, restart: [{kind: Deployment, name: idle}]}
- {name: await, namespace: web, waitFor: [{kind: Deployment, name: idle}]}
- name: argocd
  namespace: argocd
  wait: false
  argocd:
    adminPassword: ${secrets.password}
    repositories:
      - {url: 'git@git.test:a.git', sshPrivateKey: '${secrets.password}', knownHosts: git.test ssh-ed25519 AAAA}
    root: {repo: 'git@git.test:a.git', path: apps}
- name: flux
  namespace: flux-system
  wait: false
  flux:
    source: {url: 'https://git.test/b.git', username: git, password: '${secrets.password}'}
    root: {path: clusters/blue}";

const NETWORK: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: new-cni, namespace: kube-system}
spec:
  selector: {matchLabels: {app: new-cni}}
  template:
    metadata: {labels: {app: new-cni}}
    spec:
      nodeName: fake
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: lab.test/cni}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]";

const APP: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: new}, data: {key: new}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: edited, namespace: web}, data: {key: new}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen, namespace: web}, immutable: true, data: {key: new}}
---
{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {key: a-marked-token}}";

/// What the cluster holds before the first run, apart from its workloads.
const EXISTING: &str = "
{apiVersion: v1, kind: Node, metadata: {name: fake}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: web}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: aws-node, namespace: kube-system}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-proxy, namespace: kube-system}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: edited, namespace: web}, data: {key: old}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen, namespace: web}, immutable: true, data: {key: old}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tuned, namespace: web}, data: {key: old}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: web}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: stale, namespace: web, labels: {stale: 'yes'}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, namespace: argocd}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-initial-admin-secret, namespace: argocd}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-ssh-known-hosts-cm, namespace: argocd}}";

/// The `apiVersion` and kind of what the hand-offs write.
const GITOPS_KINDS: [(&str, &str); 4] = [
    ("argoproj.io/v1alpha1", "Application"),
    ("argoproj.io/v1alpha1", "AppProject"),
    ("source.toolkit.fluxcd.io/v1", "GitRepository"),
    ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
];

fn bundle(steps: &str) -> Folder {
    let head = "apiVersion: cluster-init/v1\nname: parity\nsecrets: {password: {env: PASSWORD}}\nsteps:";
    folder(&[
        ("cluster-init.yaml", &format!("{head}\n{steps}")),
        ("network.yaml", NETWORK),
        ("app.yaml", APP),
    ])
}

fn command(lab: &Lab, verb: &str, bundle: &Folder) -> Cmd {
    lab.cluster_init(&[verb, bundle.path(), "--timeout", "2m"]).env("PASSWORD", "a-marked-password")
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list["items"].as_array().unwrap()
}

fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    kind.strip_suffix('y').map_or_else(|| format!("{kind}s"), |stem| format!("{stem}ies"))
}

/// How the plan, the audit log and the cluster's objects are matched up, as in `pods web/api`.
fn key(resource: &str, namespace: &str, name: &str) -> String {
    // The audit log puts a Namespace inside itself.
    format!("{resource} {}/{name}", if resource == "namespaces" { "" } else { namespace })
}

fn workload(kind: &str, namespace: &str, name: &str, mut pod: Value) -> Value {
    pod["containers"] = json!([{"name": "main", "image": "lab.test/any"}]);
    let labels = json!({"k8s-app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

/// A control plane with default add-ons, the GitOps kinds, and one pod that runs on the old network.
fn lab_in_use() -> Lab {
    let lab = Lab::fresh();
    let mut objects = vec![EXISTING.to_owned()];
    for (api_version, kind) in GITOPS_KINDS {
        lab.define(&open_crd(api_version, kind, &plural(kind), "Namespaced"));
    }
    // No kubelet would end these DaemonSets' pods, so they get none.
    for name in ["aws-node", "kube-proxy"] {
        let nowhere = json!({"nodeSelector": {"absent": "label"}});
        objects.push(workload("DaemonSet", "kube-system", name, nowhere).to_string());
    }
    let mut idle = workload("Deployment", "web", "idle", json!({}));
    idle["spec"]["replicas"] = json!(0);
    let on_node = json!({"nodeName": "fake", "tolerations": [{"operator": "Exists"}]});
    objects.extend([idle, workload("ReplicaSet", "web", "api", on_node)].map(|object| object.to_string()));
    lab.apply_as("test", &objects.join("\n---\n"));
    eventually("the ReplicaSet's pod", || start_pods(&lab, "web", "2020-01-01T00:00:00Z") > 0);
    lab
}

/// Does a kubelet's work for the pending pods of a namespace, and counts them.
fn start_pods(lab: &Lab, namespace: &str, time: &str) -> usize {
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    let pending = lab.api("GET", &format!("{pods}?fieldSelector=status.phase=Pending"), None);
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": time});
    let status = json!({"status": {"phase": "Running", "startTime": time, "conditions": [ready]}});
    for pod in items(&pending) {
        lab.api("PATCH", &format!("{pods}/{}/status", text(pod, "/metadata/name")), Some(&status));
    }
    items(&pending).len()
}

/// The content of every object that the bundle could touch, without what the cluster itself writes.
fn contents(lab: &Lab) -> BTreeMap<String, Value> {
    let kinds = "namespaces,configmaps,secrets,serviceaccounts,pods,daemonsets,deployments,\
                 applications,appprojects,gitrepositories,kustomizations";
    let content = |object: &Value| {
        let (namespace, name) = (text(object, "/metadata/namespace"), text(object, "/metadata/name"));
        let mut content = object.clone();
        json_patch::merge(
            &mut content,
            &json!({"status": null, "metadata": {
                "resourceVersion": null, "managedFields": null, "generation": null,
                "annotations": {"deployment.kubernetes.io/revision": null},
            }}),
        );
        (key(&plural(text(object, "/kind")), namespace, name), content)
    };
    items(&lab.get(&format!("{kinds} -A"))).iter().map(content).collect()
}

/// Whether a write is to something else than the Lease, the report, Events and saved originals.
fn is_to_a_users_object(write: &AuditEvent) -> bool {
    let is_ours = write.name == "cluster-init" || write.name.starts_with("cluster-init-original-");
    write.resource != "events" && !(write.namespace == "kube-system" && is_ours)
}

/// Plans, runs, and compares the two. Returns the plan's lines, as in `delete pods web/api`.
#[track_caller]
fn assert_parity(lab: &Lab, bundle: &Folder, flags: &[&str]) -> BTreeSet<String> {
    let (before, mark) = (contents(lab), lab.audit_mark());
    let plan = command(lab, "plan", bundle).args(flags).args(["-o", "json"]).run().success().json();
    assert!(lab.writes_since(mark).is_empty(), "the plan wrote: {:#?}", lab.writes_since(mark));
    let mut run = command(lab, "run", bundle).args(flags).spawn();
    eventually("the run to end", || {
        start_pods(lab, "kube-system", "2021-01-01T00:00:00Z");
        !run.is_running()
    });
    run.wait().success();
    let after = contents(lab);

    let mut planned = BTreeMap::<String, BTreeSet<&str>>::new();
    for change in
        plan["steps"].as_array().unwrap().iter().flat_map(|step| step["changes"].as_array().unwrap())
    {
        let object = key(&plural(text(change, "/kind")), text(change, "/namespace"), text(change, "/name"));
        // A hand-over is a `change` that changes no value, so it is checked apart from the others.
        let is_hand_over = text(change, "/note").starts_with("field ownership passes");
        planned.entry(object).or_default().insert(if is_hand_over {
            "handOver"
        } else {
            text(change, "/action")
        });
    }
    let mut written = BTreeMap::<String, BTreeSet<String>>::new();
    for write in lab.writes_since(mark).into_iter().filter(is_to_a_users_object) {
        written.entry(key(&write.resource, &write.namespace, &write.name)).or_default().insert(write.verb);
    }

    let mut faults = Vec::new();
    for object in planned.keys().chain(written.keys()).collect::<BTreeSet<_>>() {
        let actions = planned.get(object).cloned().unwrap_or_default();
        let verbs = written.get(object).cloned().unwrap_or_default();
        let plans = |wanted: &[&str]| wanted.iter().any(|action| actions.contains(action));
        let (old, new) = (before.get(object), after.get(object));
        let plans_content = plans(&["create", "change", "replace", "delete"]);
        let plans_write = plans_content || plans(&["handOver"]);
        let checks = [
            (plans_write && verbs.is_empty(), "it was not written"),
            (!plans_write && !plans(&["unchanged"]) && !verbs.is_empty(), "the write was not planned"),
            (plans(&["delete", "replace"]) != verbs.contains("delete"), "they differ on deleting it"),
            (plans(&["create"]) != (old.is_none() && new.is_some()), "they differ on creating it"),
            (plans_content && old == new, "its content stayed the same"),
            (!plans_content && old != new, "its content changed"),
        ];
        for (_, fault) in checks.iter().filter(|(failed, _)| *failed) {
            faults.push(format!("{object}: planned {actions:?}, sent {verbs:?}: {fault}"));
        }
    }
    assert!(faults.is_empty(), "plan and run differ with {flags:?}:\n{}", faults.join("\n"));
    let lines =
        planned.iter().flat_map(|(object, actions)| actions.iter().map(move |it| format!("{it} {object}")));
    lines.collect()
}

/// Two empty lists would agree too, so each test also names lines that its plan must have.
#[track_caller]
fn assert_has(plan: &BTreeSet<String>, starts: &[&str]) {
    for start in starts {
        assert!(plan.iter().any(|line| line.starts_with(start)), "no `{start}` in {plan:#?}");
    }
}

#[test]
#[ignore = "needs a lab"]
fn a_fresh_run_and_a_forced_run_write_what_was_planned() {
    let (lab, bundle) = (lab_in_use(), bundle(EVERY_ACTION));
    let fresh = [
        "create configmaps kube-system/aws-auth",
        "delete daemonsets kube-system/aws-node",
        "create daemonsets kube-system/new-cni",
        "delete pods web/api-",
        "create namespaces /app",
        "change configmaps web/edited",
        "replace configmaps web/frozen",
        "delete daemonsets kube-system/kube-proxy",
        "delete configmaps web/old",
        "delete configmaps web/stale",
        "change configmaps web/tuned",
        "change deployments web/idle",
        "change secrets argocd/argocd-secret",
        "change configmaps argocd/argocd-ssh-known-hosts-cm",
        "create applications argocd/root",
        "create kustomizations flux-system/",
        "handOver configmaps app/new",
    ];
    assert_has(&assert_parity(&lab, &bundle, &[]), &fresh);
    assert_eq!(assert_parity(&lab, &bundle, &[]), BTreeSet::new());

    lab.api("PATCH", "/api/v1/namespaces/web/configmaps/tuned", Some(&json!({"data": {"key": "drifted"}})));
    let forced = ["change configmaps web/tuned", "change deployments web/idle"];
    assert_has(&assert_parity(&lab, &bundle, &["--force"]), &forced);
}

#[test]
#[ignore = "needs a lab"]
fn a_resumed_run_writes_what_was_planned() {
    let (lab, bundle) = (lab_in_use(), bundle(EVERY_ACTION));
    command(&lab, "run", &bundle).arg("--no-wait").run().success();

    let plan = assert_parity(&lab, &bundle, &[]);
    assert_has(&plan, &["delete pods web/api-", "unchanged configmaps app/new"]);
    assert!(!plan.contains("change deployments web/idle"), "restarted twice: {plan:#?}");
}

#[test]
#[ignore = "needs a lab"]
fn an_object_deleted_before_a_resumed_run_is_created_again_and_handed_over() {
    let (lab, bundle) = (lab_in_use(), bundle(EVERY_ACTION));
    command(&lab, "run", &bundle).arg("--no-wait").run().success();
    lab.api("DELETE", "/api/v1/namespaces/app/configmaps/new", None);
    assert_has(
        &assert_parity(&lab, &bundle, &[]),
        &["create configmaps app/new", "handOver configmaps app/new"],
    );
}

#[test]
#[ignore = "needs a lab"]
fn a_bare_flux_step_shows_its_hand_over() {
    let lab = Lab::shared();
    let bundle =
        bundle("- {name: app, namespace: parity-flux, apply: [one.yaml]}\n- {name: handoff, flux: {}}");
    bundle.write("one.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {a: b}}");
    let assert_shown = || {
        let plan = command(&lab, "plan", &bundle).run().success().never_shows("nothing to do");
        plan.stdout_has("~ hand over  1 object: field ownership passes to Flux");
    };
    assert_shown();
    command(&lab, "run", &bundle).args(["--step", "app"]).run().success();
    assert_shown();
}

/// Creates the pod `p`, which no node will take, in a new namespace.
fn pending_pod(lab: &Lab, namespace: &str) {
    lab.kubectl(&["create", "namespace", namespace]);
    let run = ["run", "p", "-n", namespace, "--image=lab.test/any", "--restart=Never", "--labels=app=web"];
    eventually("the namespace's ServiceAccount", || lab.try_kubectl(&run).code == 0);
}

#[test]
#[ignore = "needs a lab"]
fn a_wait_that_a_run_refuses_is_planned_as_refused() {
    let lab = Lab::shared();
    pending_pod(&lab, "parity-failed");
    let failed = json!({"status": {"phase": "Failed"}});
    lab.api("PATCH", "/api/v1/namespaces/parity-failed/pods/p/status", Some(&failed));
    let bundle = bundle("- {name: await, namespace: parity-failed, waitFor: [{kind: Pod, name: p}]}");

    let plan = command(&lab, "plan", &bundle).args(["-o", "json"]).run().exits(3).json();
    assert_eq!((&plan["summary"]["refused"], &plan["summary"]["wait"]), (&json!(1), &json!(0)));
    command(&lab, "plan", &bundle).run().exits(3).stdout_has("refused    Pod parity-failed/p: ");
    command(&lab, "run", &bundle).run().exits(3);
}

#[test]
#[ignore = "needs a lab"]
fn the_line_of_a_wait_names_its_object_once() {
    let lab = Lab::shared();
    pending_pod(&lab, "parity-wait");
    let targets = "{kind: Pod, name: p}, {kind: Pod, name: absent}, {kind: Pod, selector: app=web}";
    let bundle = bundle(&format!("- {{name: await, namespace: parity-wait, waitFor: [{targets}]}}"));

    let plan = command(&lab, "plan", &bundle).run().success();
    let lines: Vec<_> = plan.stdout.lines().filter_map(|line| line.strip_prefix("  … wait       ")).collect();
    let [named, missing, selected] = lines[..] else { panic!("expected three waits\n{plan}") };
    assert!(
        named.starts_with("Pod parity-wait/p: ") && named.matches("parity-wait/p").count() == 1,
        "{named}"
    );
    assert_eq!(missing, "Pod parity-wait/absent: it does not exist yet");
    assert!(selected.starts_with("Pod parity-wait/(app=web): Pod parity-wait/p"), "{selected}");
}
