//! `waitFor`.

use super::*;

#[test]
#[ignore = "needs a lab"]
fn waits_for_a_kind_a_condition_a_field_and_a_count() {
    let lab = Lab::shared();
    let signal = "kind: Signal, apiVersion: wait.example.com/v1";
    let waits = format!(
        "waitFor: [{{{signal}, name: a, condition: Green}}, {{{signal}, name: a, field: /status/level, equals: 3}}, \
         {{{signal}, selector: group=a, minCount: 2}}]"
    );
    let bundle = step(&waits);
    assert_eq!(planned(&lab, &bundle), ["wait"; 3]);
    let cluster_wide = step("namespace: default, waitFor: [{kind: Node, name: awaited}]");
    lab.cluster_init(&["plan", cluster_wide.path()]).run().success().stdout_has("Node awaited:");
    run(&lab, &bundle).arg("--no-wait").run().success().stderr_has("there is no Signal a");
    times_out_on("serves no such kind", |timeout| run_for(&lab, &bundle, timeout));

    let running = run(&lab, &bundle).spawn();
    lab.define(&open_crd("wait.example.com/v1", "Signal", "signals", "Cluster"));
    let signals = "/apis/wait.example.com/v1/signals";
    let create = |name: &str| {
        let metadata = json!({"name": name, "labels": {"group": "a"}});
        let signal = json!({"apiVersion": "wait.example.com/v1", "kind": "Signal", "metadata": metadata});
        lab.apply(&signal.to_string());
    };
    let set = |status: Value| lab.api("PATCH", &format!("{signals}/a"), Some(&json!({"status": status})));
    create("a");
    create("b");
    set(json!({"level": 3, "conditions": [{"type": "Green", "status": "True"}]}));
    running.wait().success();
    assert_eq!(planned(&lab, &bundle), ["unchanged"; 3]);

    set(json!({"level": 2}));
    times_out_on("Signal a: /status/level is 2, not 3", |timeout| run_for(&lab, &bundle, timeout));
    lab.kubectl(&["delete", "customresourcedefinition/signals.wait.example.com"]);
}
