//! `recreate` acts on whatever the server treats as immutable, and never deletes data.

use super::*;

/// Runs the objects with `recreate: true`, after a plan that must end in the same way.
#[track_caller]
fn recreate(lab: &Lab, namespace: &str, objects: &[Value], code: i32, says: &str) {
    let bundle = one_step(namespace, "recreate: true, wait: false,", objects);
    let mark = lab.audit_mark();
    lab.cluster_init(&["plan", bundle.path()]).run().exits(code).stdout_has(says);
    assert!(lab.writes_since(mark).is_empty());
    let run = lab.cluster_init(&["run", bundle.path()]).run().exits(code);
    assert!(code == 0 || run.stderr.contains(says), "{run}");
}

fn owned_by(owner: &Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { panic!("{owner}") };
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"],
    });
    json!({"metadata": {"ownerReferences": [reference]}})
}

#[test]
#[ignore = "needs a lab"]
fn a_rule_of_a_crd_counts_and_what_owns_data_is_refused() {
    let lab = Lab::shared();
    let rules =
        json!([{"rule": "self == oldSelf", "message": "pick one and stay"}, {"rule": "self != 'bad'"}]);
    let spec = json!({"type": "object", "properties": {"zone": {"type": "string", "x-kubernetes-validations": rules}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    // The kind has the name of a built-in kind that is never recreated.
    let spec = json!({
        "names": {"kind": "Namespace"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    lab.apply(&with(widget_crd("cel.lab.test"), json!({"spec": spec})).to_string());
    lab.await_served("widgetry.cel.lab.test");
    let custom =
        |zone: &str| [object("cel.lab.test/v1", "Namespace", "cel", json!({"spec": {"zone": zone}}))];
    let live = || lab.get("-n cel widgetry.cel.lab.test/cel");
    recreate(&lab, "cel", &custom("a"), 0, "cel");

    let first = live();
    let plain = one_step("cel", "wait: false,", &custom("b"));
    lab.cluster_init(&["run", plain.path()]).run().exits(3).stderr_has("recreate: true");
    recreate(&lab, "cel", &custom("bad"), 3, "failed rule");
    assert_eq!(live()["metadata"]["uid"], first["metadata"]["uid"]);
    recreate(&lab, "cel", &custom("b"), 0, "pick one and stay");
    assert_eq!(live()["spec"]["zone"], "b");

    let between = with(object("v1", "ServiceAccount", "between", json!({})), owned_by(&live()));
    let between = lab.api("POST", "/api/v1/namespaces/cel/serviceaccounts", Some(&between));
    let secret = with(object("v1", "Secret", "password", json!({})), owned_by(&between));
    lab.api("POST", "/api/v1/namespaces/cel/secrets", Some(&secret));
    recreate(&lab, "cel", &custom("c"), 3, "Secret cel/password would be deleted with it");
    assert_eq!(live()["spec"]["zone"], "b");
}

#[test]
#[ignore = "needs a lab"]
fn a_stateful_set_leaves_its_claims_behind_and_a_service_keeps_its_node_port() {
    let lab = Lab::shared();
    let objects = |size: &str, address: &str| {
        let claim = json!({
            "storageClassName": "none", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}},
        });
        let spec = json!({
            "replicas": 1,
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        });
        let ports = json!([{"port": 80, "nodePort": 30417}]);
        [
            with(deployment("db", "db"), json!({"kind": "StatefulSet", "spec": spec})),
            service("db", json!({"type": "NodePort", "clusterIP": address, "ports": ports})),
        ]
    };
    let claim_once_owned = || {
        let owner = lab.get("-n claims statefulset/db")["metadata"]["uid"].clone();
        let is_owned = |claim: &Value| claim["metadata"]["ownerReferences"][0]["uid"] == owner;
        eventually_some("the claim to be owned", || lab.try_get("-n claims pvc/data-db-0").filter(is_owned))
    };
    recreate(&lab, "claims", &objects("1Gi", "10.100.0.91"), 0, "StatefulSet");
    let before = claim_once_owned()["metadata"].clone();

    recreate(&lab, "claims", &objects("2Gi", "10.100.0.92"), 0, "PersistentVolumeClaim claims/data-db-0");
    let after = claim_once_owned()["metadata"].clone();
    assert_ne!(after["ownerReferences"], before["ownerReferences"]);
    assert_eq!([&after["uid"], &after["deletionTimestamp"]], [&before["uid"], &Value::Null]);
    assert_eq!(lab.get("-n claims service/db")["spec"]["clusterIP"], "10.100.0.92");
    lab.kubectl(&["delete", "namespace/claims", "--wait=false"]);
}
