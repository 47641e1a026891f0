//! What a run waits for. The tests write each status in the place of a controller.

use serde_json::{Value, json};

use crate::support::*;

/// A cluster-wide kind that takes any fields, and whose schema has a place for conditions.
fn definition(group: &str, kind: &str) -> Value {
    let mut crd = open_crd(&format!("{group}/v1"), kind, &format!("{}s", kind.to_lowercase()), "Cluster");
    let version = &mut crd["spec"]["versions"][0];
    let open = version["schema"]["openAPIV3Schema"].clone();
    let mut status = open.clone();
    status["properties"] = json!({"conditions": {"type": "array", "items": open}});
    version["schema"]["openAPIV3Schema"]["properties"] = json!({"status": status});
    version["subresources"] = json!({"status": {}});
    crd
}

/// A folder whose `objects.json` has the CRD of a kind, and one object of it named `a`.
fn with_kind(group: &str, kind: &str) -> Folder {
    let object = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "a"}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [definition(group, kind), object]});
    folder(&[("objects.json", &list.to_string())])
}

fn set(bundle: &Folder, rules: &str, steps: &str) {
    bundle.write(
        "cluster-init.yaml",
        format!("apiVersion: cluster-init/v1\nreadiness: [{rules}]\nsteps: [{steps}]\n"),
    );
}

fn run(lab: &Lab, bundle: &Folder, timeout: &str) -> Cmd {
    lab.cluster_init(&["run", bundle.path(), "--timeout", timeout])
}

fn report_status(lab: &Lab, collection: &str, status: Value) {
    let answer = lab.api("PATCH", &format!("/apis/{collection}/a/status"), Some(&json!({"status": status})));
    assert_ne!(answer["kind"], "Status", "{answer}");
}

fn condition(kind: &str, status: &str) -> Value {
    json!({"conditions": [{"type": kind, "status": status, "message": "says the test"}]})
}

const APPLY: &str = "{name: apply, apply: [objects.json]}";

#[test]
#[ignore = "needs a lab"]
fn a_well_known_kind_waits_for_its_controller_unless_the_bundle_says_otherwise() {
    let (lab, bundle) = (Lab::shared(), with_kind("bitnami.com", "SealedSecret"));
    set(&bundle, "{kind: sealedsecret, wait: false}", APPLY);
    run(&lab, &bundle, "1m").run().success().never_shows("nothing confirmed");

    // Without the rule, the finished step has to wait after all.
    set(&bundle, "", APPLY);
    times_out_on("SealedSecret a: its controller has not reported", |timeout| run(&lab, &bundle, timeout));
    report_status(&lab, "bitnami.com/v1/sealedsecrets", condition("Synced", "True"));
    run(&lab, &bundle, "1m").run().success();
    lab.kubectl(&["delete", "customresourcedefinition/sealedsecrets.bitnami.com"]);
}

#[test]
#[ignore = "needs a lab"]
fn an_unknown_kind_gets_a_moment_for_its_first_condition_and_then_a_warning() {
    let (lab, bundle) = (Lab::shared(), with_kind("first.ready.test", "Quiet"));
    let warning = "nothing confirmed that Quiet a is ready";
    set(&bundle, "", APPLY);
    run(&lab, &bundle, "1m").run().success().stderr_has(warning);
    set(&bundle, "", "{name: wait, waitFor: [{kind: Quiet, name: a}]}");
    run(&lab, &bundle, "1m").arg("--no-wait").run().success().stderr_has("has not reported on it yet");
    run(&lab, &bundle, "1m").run().success().stderr_has(warning);

    // The run reads the CRD only after it has found the object silent, so this condition comes late.
    set(&bundle, "", APPLY);
    let mark = lab.audit_mark();
    let mut running = run(&lab, &bundle, "1m").spawn();
    eventually("the run to read the CRD", || {
        let reads_it = |it: &AuditEvent| it.verb == "get" && it.uri.contains("definitions/quiets.");
        lab.requests_since(mark).iter().any(reads_it)
    });
    report_status(&lab, "first.ready.test/v1/quiets", condition("Accepted", "False"));
    eventually("the run to report the condition", || {
        assert!(running.is_running(), "{}", running.stderr());
        lab.get("-n kube-system configmap/cluster-init").to_string().contains("not Accepted: says the test")
    });
    report_status(&lab, "first.ready.test/v1/quiets", condition("Accepted", "True"));
    running.wait().success().never_shows(warning);
}

#[test]
#[ignore = "needs a lab"]
fn a_rule_reaches_every_wait_and_a_changed_one_repeats_no_write() {
    let (lab, bundle) = (Lab::shared(), with_kind("rules.ready.test", "Database"));
    let (databases, target) = ("rules.ready.test/v1/databases", "{kind: database, name: a}");
    let patch = format!(
        "{{name: patch, needs: [apply], patch: [{{target: {target}, merge: {{spec: {{size: 2}}}}}}]}}"
    );
    let wait = format!("{{name: wait, needs: [apply], waitFor: [{target}]}}");
    let other = "{name: other, needs: [], waitFor: [{kind: namespace, name: default}]}";
    let steps = format!("{APPLY}, {patch}, {wait}, {other}");
    set(&bundle, "{kind: Database, wait: false}", &steps);
    run(&lab, &bundle, "1m").run().success();

    let rule = "{kind: Database, condition: Provisioned, failedWhen: {field: /status/phase, equals: Lost}}";
    set(&bundle, rule, &steps);
    report_status(&lab, databases, json!({"phase": "Lost", "message": "no disk"}));
    let plan = lab.cluster_init(&["plan", bundle.path(), "-o", "json"]).run().json();
    let is_refused = |step: &Value| step.to_string().contains("is \\\"Lost\\\" (no disk)");
    let refused: Vec<_> = plan["steps"].as_array().unwrap().iter().map(is_refused).collect();
    assert_eq!(refused, [true, true, true, false], "{plan:#}");

    let mark = lab.audit_mark();
    report_status(&lab, databases, json!({"phase": null}));
    times_out_on("Database a: it has no condition Provisioned", |timeout| run(&lab, &bundle, timeout));
    report_status(&lab, databases, condition("Provisioned", "True"));
    run(&lab, &bundle, "1m").run().success();
    let writes = lab.writes_since(mark);
    assert!(!writes.iter().any(|write| write.uri.contains("/databases")), "{writes:#?}");
    let report = lab.cluster_init(&["status", "-o", "json"]).run().success().json();
    assert_eq!([1, 2, 3].map(|step| report["steps"][step]["attempts"].clone()), [2, 2, 1]);

    let mark = lab.audit_mark();
    run(&lab, &bundle, "1m").run().success();
    assert!(lab.writes_since(mark).is_empty());

    report_status(&lab, databases, json!({"phase": "Lost", "conditions": null}));
    for step in ["apply", "patch", "wait"] {
        run(&lab, &bundle, "1m")
            .args(["--step", step])
            .run()
            .exits(3)
            .stderr_has("it failed: /status/phase is");
    }
}

#[test]
#[ignore = "needs a lab"]
fn a_target_takes_a_kind_in_lower_case_but_no_plural() {
    let (lab, bundle) = (Lab::shared(), with_kind("lower.ready.test", "sqlcluster"));
    let rule = "{kind: sqlcluster, wait: false}";
    let patch = "{name: patch, patch: [{target: {kind: sqlcluster, name: a}, merge: {spec: {size: 2}}}]}";
    set(&bundle, rule, &format!("{APPLY}, {patch}"));
    run(&lab, &bundle, "1m").run().success();
    assert_eq!(lab.get("sqlcluster/a")["spec"]["size"], 2);

    for group in ["", ", apiVersion: lower.ready.test/v1"] {
        set(&bundle, "", &format!("{{name: remove, remove: [{{kind: sqlclusters, name: a{group}}}]}}"));
        run(&lab, &bundle, "1m").run().exits(3).stderr_has("`sqlclusters` is not a kind; write sqlcluster");
    }
    set(
        &bundle,
        "",
        "{name: remove, remove: [{kind: SqlCluster, name: a, apiVersion: lower.ready.test/v1}]}",
    );
    run(&lab, &bundle, "1m").run().success();
    assert!(lab.try_get("sqlcluster/a").is_none());
}

#[test]
#[ignore = "needs a lab"]
fn a_failure_names_the_crd_or_the_service_that_causes_it() {
    let lab = Lab::shared();
    let mut clashing = definition("why.ready.test", "Second");
    clashing["spec"]["names"]["singular"] = "first".into();
    lab.apply(&definition("why.ready.test", "First").to_string());
    lab.await_served("firsts.why.ready.test");
    lab.apply(&clashing.to_string());
    for (version, kind, reason) in [
        ("v1", "Second", "seconds.why.ready.test is not established: \"first\" is already in use"),
        ("v2", "First", "firsts.why.ready.test serves only v1"),
    ] {
        let object = json!({"apiVersion": format!("why.ready.test/{version}"), "kind": kind, "metadata": {"name": "a"}});
        let bundle = folder(&[("a.json", &object.to_string())]);
        times_out_on(reason, |timeout| run(&lab, &bundle, timeout));
    }

    let service = |name: &str, spec: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": "default"}, "spec": spec});
    let on_port = |port: u16| json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]});
    lab.apply(&service("port-holder", on_port(30071)).to_string());
    lab.apply(&service("port-mover", on_port(30072)).to_string());
    let address = service("second-api", json!({"clusterIP": "10.100.0.1", "ports": [{"port": 80}]}));
    let bundle = folder(&[("objects.json", &address.to_string())]);
    set(&bundle, "", APPLY);
    run(&lab, &bundle, "1m").run().exits(3).stderr_has("Service default/kubernetes holds 10.100.0.1");
    let patch =
        format!("{{target: {{kind: service, name: port-mover}}, merge: {{spec: {}}}}}", on_port(30071));
    set(&bundle, "", &format!("{{name: patch, patch: [{patch}]}}"));
    run(&lab, &bundle, "1m").run().exits(3).stderr_has("Service default/port-holder holds 30071");
}
