//! Steps with `wait: background`. No pod runs here, so a readiness rule on a ConfigMap stands in for one.

use serde_json::{Value, json};

use crate::{run::Scene, support::*};

/// The step `slow` is ready, or has failed, when the test sets its ConfigMap's key.
const SLOW: &str = "
readiness:
  - {kind: ConfigMap, field: /data/key, equals: one, failedWhen: {field: /data/key, equals: broken}}
steps:
  - {name: slow, wait: background, apply: [a.yaml]}
";
const LATER: &str = "  - {name: later, apply: [b.yaml]}\n";
const GATE: &str =
    "  - {name: gate, waitFor: [{kind: ConfigMap, namespace: NS, name: gate, field: /metadata/uid}]}\n";
const LAST: &str = "  - {name: last, apply: [c.yaml]}\n";

/// The bundle does not set the key that makes `a` ready, so applying it again does not undo the test's edit.
fn scene(definition: &str) -> Scene {
    let scene = Scene::new(definition);
    scene.write("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: NS}}");
    scene
}

fn edit(scene: &Scene, patch: Value) {
    let patch = patch.to_string();
    scene.lab.kubectl(&["-n", &scene.namespace, "patch", "configmap/a", "--type=merge", "-p", &patch]);
}

fn set_state(scene: &Scene, state: &str) {
    edit(scene, json!({"data": {"key": state}}));
}

fn adopt(scene: &Scene) {
    let tracking = format!("root:/ConfigMap:{}/a", scene.namespace);
    edit(scene, json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": tracking}}}));
}

fn redefine(scene: &Scene, definition: &str) {
    scene.write("cluster-init.yaml", &format!("apiVersion: cluster-init/v1\nname: demo\n{definition}"));
}

#[track_caller]
fn reach(scene: &Scene, run: &mut Running, states: &str) {
    eventually(states, || {
        assert!(run.is_running(), "the run ended early: {}", run.stderr());
        scene.states() == states
    });
}

#[test]
#[ignore = "needs a lab"]
fn dependants_start_once_it_is_applied_and_the_run_still_waits() {
    let scene = scene(&[SLOW, LATER].concat());
    let mark = scene.lab.audit_mark();
    scene.lab.cluster_init(&["plan", scene.bundle.path()]).run().success().stdout_has("later");
    let mut run = scene.run(&[]).spawn();
    reach(&scene, &mut run, "slow=Running later=Ready");
    assert_eq!(scene.data()["phase"], "Running");
    set_state(&scene, "one");
    run.wait().success();
    scene.ended("Succeeded", "0");
    assert_eq!(scene.written_since(mark), ["a", "b"]);
}

#[test]
#[ignore = "needs a lab"]
fn a_failure_ends_the_waits_of_dependants_and_starts_no_more() {
    let scene = scene(&[SLOW, LATER, GATE, LAST].concat());
    let run = scene.reach_gate(scene.run(&[]));
    set_state(&scene, "broken");
    run.wait().exits(3);
    assert!(scene.ended("Failed", "3").starts_with("step slow: "));
    assert_eq!(scene.states(), "slow=Failed later=Ready gate=Incomplete last=Pending");
    assert_eq!(scene.report()["steps"][3]["waitingFor"], "needs step slow");
    assert!(!scene.has("c"));
}

#[test]
#[ignore = "needs a lab"]
fn after_a_timeout_the_next_run_only_waits_even_if_git_has_taken_the_objects() {
    let definition = [SLOW, LATER, GATE].concat();
    let scene = scene(&definition.replace("wait: background", "wait: background, timeout: 5s"));
    // The gate would wait for ten minutes.
    scene.run(&[]).run().exits(4);
    assert!(scene.ended("Incomplete", "4").starts_with("step slow: "));
    assert_eq!(scene.states(), "slow=Incomplete later=Ready gate=Incomplete");

    adopt(&scene);
    redefine(&scene, &definition);
    scene.open_gate();
    let mark = scene.lab.audit_mark();
    let mut run = scene.run(&[]).spawn();
    reach(&scene, &mut run, "slow=Running later=Ready gate=Ready");
    set_state(&scene, "one");
    run.wait().success();
    assert!(scene.written_since(mark).is_empty());
    let counts = &scene.report()["steps"][0]["counts"];
    assert_eq!([&counts["adopted"], &counts["ready"]], [1, 0]);
}

/// Interrupts a run once `later` is ready, and lets Git adopt `a`, which has never been ready.
fn leave_unready_to_git(scene: &Scene) {
    let mut run = scene.run(&[]).spawn();
    reach(scene, &mut run, "slow=Running later=Ready");
    run.signal(Signal::TERM);
    run.wait().exits(143);
    adopt(scene);
}

#[test]
#[ignore = "needs a lab"]
fn a_resumed_patch_waits_for_the_objects_that_git_has_taken() {
    let patch =
        "patch: [{target: {kind: ConfigMap, namespace: NS, name: a}, merge: {data: {patched: here}}}]";
    let scene = scene(&[&SLOW.replace("apply: [a.yaml]", patch), LATER].concat());
    scene.lab.apply(&scene.bundle.read("a.yaml"));
    leave_unready_to_git(&scene);
    set_state(&scene, "broken");
    // The first run resumes the step, and the second starts it over.
    scene.run(&[]).run().exits(3);
    assert_eq!(scene.states(), "slow=Failed later=Ready");
    scene.run(&[]).run().exits(3);
    assert!(scene.states().starts_with("slow=Failed "));
    set_state(&scene, "one");
    scene.run(&[]).run().success();
}

#[test]
#[ignore = "needs a lab"]
fn taking_it_off_an_unready_step_does_not_skip_the_wait() {
    let scene = scene(&[SLOW, LATER].concat());
    leave_unready_to_git(&scene);
    redefine(&scene, &[&SLOW.replace("wait: background, ", ""), LATER, LAST].concat());
    set_state(&scene, "broken");
    // The first run resumes the step, and the second starts it over.
    for _ in 0..2 {
        scene.run(&[]).run().exits(3);
        assert!(!scene.has("c"));
    }
    set_state(&scene, "one");
    scene.run(&[]).run().success();
    assert_eq!(scene.report()["steps"][0]["background"], Value::Null);
}

#[test]
#[ignore = "needs a lab"]
fn a_resumed_step_restores_its_objects_before_dependants_start() {
    let scene = scene(&[SLOW, LATER].concat());
    scene.run(&["--no-wait"]).run().success();
    scene.ended("Applied", "0");
    assert_eq!(scene.states(), "slow=Applied later=Applied");

    scene.lab.kubectl(&["-n", &scene.namespace, "delete", "configmap/a", "configmap/b"]);
    let mark = scene.lab.audit_mark();
    let mut run = scene.run(&[]).spawn();
    reach(&scene, &mut run, "slow=Running later=Ready");
    set_state(&scene, "one");
    run.wait().success();
    assert_eq!(scene.written_since(mark), ["a", "b"]);
}

#[test]
#[ignore = "needs a lab"]
fn only_a_step_that_may_delete_its_objects_waits_until_it_is_ready() {
    let remove = |name| {
        format!("  - {{name: no-{name}, remove: [{{kind: ConfigMap, namespace: NS, name: {name}}}]}}\n")
    };
    let scene = scene(&[SLOW, LATER, &remove("b"), &remove("a")].concat());
    let mut run = scene.run(&["--yes"]).spawn();
    reach(&scene, &mut run, "slow=Running later=Ready no-b=Ready no-a=Pending");
    set_state(&scene, "one");
    run.wait().success();
    assert!(!scene.has("a"));
}

#[test]
#[ignore = "needs a lab"]
fn a_webhook_that_later_steps_may_bypass_gets_a_warning() {
    let scene = Scene::new("steps: [{name: injector, wait: background, apply: [webhook.yaml]}]");
    let webhook = "
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: NS}
webhooks:
  - name: inject.example.com
    failurePolicy: Ignore
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {service: {namespace: NS, name: injector}}
";
    scene.write("webhook.yaml", webhook);
    scene.lab.cluster_init(&["plan", scene.bundle.path()]).run().success().stderr_has("may bypass it");
}

#[test]
fn it_is_refused_where_it_is_unsafe_or_meaningless() {
    for (keys, expected) in [
        ("replaces: [cni], apply: [a.yaml]", "is not safe beside `replaces`"),
        ("waitFor: [{kind: Node, name: a}]", "has no meaning beside `waitFor`"),
        ("awsAuth: {}", "has no meaning beside `awsAuth`"),
    ] {
        let definition =
            format!("apiVersion: cluster-init/v1\nsteps: [{{name: a, wait: background, {keys}}}]");
        let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
        let bundle = folder(&[("cluster-init.yaml", &definition), ("a.yaml", object)]);
        cluster_init(&["check", bundle.path()]).run().exits(2).stderr_has(expected);
    }
}

/// A pod on a node with no kubelet, so the test writes its status.
fn scheduled(namespace: &str, name: &str, label: &str, probe: Value) -> Value {
    let container = json!({"name": "main", "image": "a", "readinessProbe": probe});
    let labels = json!({label: name});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": namespace}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"nodeName": "unattended", "containers": [container]}},
    }})
}

/// A control plane with the node that [`scheduled`] names. Without it, the pods would be deleted.
fn lab_with_unattended_node() -> Lab {
    let lab = Lab::fresh();
    lab.api("POST", "/api/v1/nodes", Some(&json!({"metadata": {"name": "unattended"}})));
    lab
}

#[test]
#[ignore = "needs a lab"]
fn only_the_starting_pods_of_a_background_step_are_woken_for_their_probe() {
    let lab = lab_with_unattended_node();
    let workload = |name, period: u32| {
        scheduled("default", name, "app", json!({"tcpSocket": {"port": 80}, "periodSeconds": period}))
            .to_string()
    };
    let definition = "
apiVersion: cluster-init/v1
steps:
  - {name: background, wait: background, apply: [slow.json, quick.json]}
  - {name: plain, apply: [plain.json]}
";
    let bundle = folder(&[
        ("cluster-init.yaml", definition),
        ("slow.json", &workload("slow", 60)),
        ("quick.json", &workload("quick", 1)),
        ("plain.json", &workload("plain", 60)),
    ]);
    let mark = lab.audit_mark();
    let _run = lab.cluster_init(&["run", bundle.path()]).spawn();
    let pods = eventually_some("the pods", || {
        lab.get("pods")["items"].as_array().cloned().filter(|pods| pods.len() == 3)
    });
    for name in pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap()) {
        let container = json!({
            "name": "main", "image": "a", "imageID": "a", "ready": false, "started": true, "restartCount": 0,
            "state": {"running": {"startedAt": jiff::Timestamp::now()}},
        });
        let status = json!({"status": {"phase": "Running", "containerStatuses": [container]}}).to_string();
        lab.kubectl(&["patch", "pod", name, "--subresource=status", "--type=merge", "-p", &status]);
    }
    let woken = eventually_some("two wakes", || {
        let writes = lab.writes_since(mark).into_iter().filter(|write| write.resource == "pods");
        Some(Vec::from_iter(writes.map(|write| write.name))).filter(|names| names.len() >= 2)
    });
    assert!(woken.iter().all(|name| name.starts_with("slow-")), "{woken:?}");
}

/// `argocd-server` generates a password if it finds none, and saves it without looking again.
#[test]
#[ignore = "needs a lab"]
fn the_admin_password_outlasts_a_server_that_starts_at_the_same_moment() {
    let lab = lab_with_unattended_node();
    lab.kubectl(&["create", "namespace", "argocd"]);
    lab.kubectl(&["-n", "argocd", "create", "secret", "generic", "argocd-secret"]);
    lab.apply(&scheduled("argocd", "argocd-server", "app.kubernetes.io/name", Value::Null).to_string());
    eventually("the server's pod", || lab.get("-n argocd pods")["items"][0].is_object());
    let definition = "
apiVersion: cluster-init/v1
secrets: {admin: {env: ADMIN}}
steps: [{name: handoff, argocd: {adminPassword: '${secrets.admin}'}}]
";
    let bundle = folder(&[("cluster-init.yaml", definition)]);
    let mut run = lab.cluster_init(&["run", bundle.path()]).env("ADMIN", "correct horse").spawn();
    run.wait_for_stderr("set the admin password");
    lab.kubectl(&["-n", "argocd", "create", "secret", "generic", "argocd-initial-admin-secret"]);
    let generated = json!({"stringData": {"admin.password": "generated", "server.secretkey": "key"}});
    lab.kubectl(&["-n", "argocd", "patch", "secret/argocd-secret", "-p", &generated.to_string()]);
    run.wait().success();

    let template = "go-template={{index .data \"admin.password\" | base64decode}}";
    let hash = lab.kubectl(&["-n", "argocd", "get", "secret/argocd-secret", "-o", template]);
    assert!(bcrypt::verify("correct horse", &hash).unwrap());
    assert!(lab.try_get("-n argocd secret/argocd-initial-admin-secret").is_none());
}

#[test]
fn adding_it_does_not_make_a_finished_step_run_again() {
    let digest = |wait: &str| {
        let definition = format!("apiVersion: cluster-init/v1\nsteps: [{{name: a, {wait}apply: [a.yaml]}}]");
        let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
        let bundle = folder(&[("cluster-init.yaml", &definition), ("a.yaml", object)]);
        cluster_init(&["check", bundle.path(), "-o", "json"]).run().success().json()["digest"].take()
    };
    assert_eq!(digest("wait: background, "), digest(""));
    assert_ne!(digest("wait: background, "), digest("wait: false, "));
}
