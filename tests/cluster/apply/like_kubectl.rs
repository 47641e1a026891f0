//! A manifest leaves the same object as it does with plain `kubectl apply`, and the plan shows that object.

use super::*;

const CRD: &str = "---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pools.nulls.lab.test},
 spec: {group: nulls.lab.test, scope: Namespaced, names: {kind: Pool, plural: pools}, versions: [
   {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {
     type: object, properties: {
       size: {type: integer, default: 3},
       zones: {type: array, items: {type: object, properties: {name: {type: string}, weight: {type: integer}}}},
       tags: {type: object, additionalProperties: {type: string}},
       limit: {type: string, nullable: true, default: some},
       values: {x-kubernetes-preserve-unknown-fields: true}}}}}}}]}}";

fn yaml(text: &str) -> String {
    format!("---\n{text}\n")
}

fn workload(kind: &str, spec: &str, pod: &str, container: &str) -> String {
    yaml(&format!(
        "{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: a}}, spec: {{{spec} replicas: 0,
          selector: {{matchLabels: {{a: b}}}}, template: {{metadata: {{labels: {{a: b}}}},
          spec: {{{pod} containers: [{{{container} name: a, image: a}}]}}}}}}}}"
    ))
}

fn bundle(namespace: &str, manifests: &str) -> Folder {
    let bundle = one_step(namespace, "", &[]);
    bundle.write("objects.yaml", manifests);
    bundle
}

fn kubectl_apply(lab: &Lab, namespace: &str, manifests: &str) {
    lab.command("kubectl").args(["apply", "-n", namespace, "-f", "-"]).stdin(manifests).run().success();
}

/// The parts that a manifest sets, of each object with the name `a`.
fn contents(lab: &Lab, namespace: &str, kinds: &str) -> Vec<Value> {
    let list = lab.get(&format!("-n {namespace} {kinds} --field-selector metadata.name=a"));
    let content = |it: &Value| json!([it["kind"], it["metadata"]["labels"], it["spec"], it["data"]]);
    list["items"].as_array().unwrap().iter().map(content).collect()
}

#[test]
#[ignore = "needs a lab"]
fn a_key_with_no_value_is_unset_unless_null_has_a_meaning() {
    let lab = Lab::shared();
    lab.apply(CRD);
    lab.await_served("pools.nulls.lab.test");
    let pool = |name: &str, spec: &str| {
        yaml(&format!(
            "{{apiVersion: nulls.lab.test/v1, kind: Pool, metadata: {{name: {name}}}, spec: {spec}}}"
        ))
    };
    let manifests = [
        workload("Deployment", "", "nodeSelector: {a: null},", "resources: {limits: {cpu: null}, requests: {cpu: 1}},"),
        yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: null}}, data: {a: null, b: c}, x: null}"),
        yaml("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: null, b: c}}"),
        pool("a", "{size: null, zones: [{name: a, weight: null}], tags: {a: null, b: c}, unknown: null}"),
        pool("meaningful", "{zones: null, limit: null, values: {a: null, b: [{c: null}]}}"),
    ]
    .concat();
    ["nulls", "nulls-kubectl"].into_iter().for_each(|name| create_namespace(&lab, name));
    kubectl_apply(&lab, "nulls-kubectl", &manifests);

    let bundle = bundle("nulls", &manifests);
    lab.cluster_init(&["plan", bundle.path()]).run().success();
    lab.cluster_init(&["run", bundle.path()]).run().success();
    let kinds = "deployments,configmaps,secrets,pools.nulls.lab.test";
    assert_eq!(contents(&lab, "nulls", kinds), contents(&lab, "nulls-kubectl", kinds));
    assert_eq!(contents(&lab, "nulls", kinds).len(), 4);
    let kept = json!({"size": 3, "limit": null, "values": {"a": null, "b": [{"c": null}]}});
    assert_eq!(lab.get("-n nulls pools.nulls.lab.test/meaningful")["spec"], kept);
    lab.cluster_init(&["plan", bundle.path(), "--force"]).run().success().stdout_has("No changes");
}

#[test]
#[ignore = "needs a lab"]
fn a_chart_keeps_the_empty_strings_that_helm_would_store() {
    let lab = Lab::shared();
    let templates = [
        yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: null}}"),
        yaml("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: null}}"),
        workload("Deployment", "strategy: null,", "nodeSelector: {a: null},", ""),
    ];
    let bundle = folder(&[
        (
            "cluster-init.yaml",
            "{apiVersion: cluster-init/v1, steps: [{name: a, namespace: null-chart, apply: [{helm: {chart: c}}]}]}",
        ),
        ("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}"),
        ("c/templates/all.yaml", &templates.concat()),
    ]);
    let install = ["install", "c", &bundle.join("c"), "-n", "null-helm", "--create-namespace"];
    lab.command("helm").args(install).run().success();
    lab.cluster_init(&["run", bundle.path()]).run().success();
    let contents = |namespace| contents(&lab, namespace, "configmaps,secrets,deployments");
    assert_eq!(contents("null-chart"), contents("null-helm"));
    assert_eq!(contents("null-chart")[0][3], json!({"a": ""}));
}

#[test]
#[ignore = "needs a lab"]
fn a_changed_strategy_or_an_emptied_key_removes_the_fields_that_others_set() {
    let lab = Lab::shared();
    let container = "ports: [{containerPort: 80, name: web}], resources: {limits: {cpu: 1, memory: 1Gi}},";
    let before = workload("Deployment", "", "volumes: [{name: v}], nodeSelector: {a: b},", container)
        + &workload("StatefulSet", "", "", "");
    let pod = "volumes: [{name: v, configMap: {name: a}}], nodeSelector: null,";
    let container =
        "ports: [{containerPort: 80, name: null}], resources: {limits: {cpu: null, memory: 2Gi}},";
    let after = workload("Deployment", "strategy: {type: Recreate},", pod, container)
        + &workload("StatefulSet", "updateStrategy: {type: OnDelete, rollingUpdate: null},", "", "");
    let only_strategy = before.replacen("replicas", "strategy: {type: Recreate}, replicas", 1);
    let kinds = "deployments,statefulsets";

    for (namespace, is_ours, after) in
        [("union", true, &only_strategy), ("unset", true, &after), ("taken", false, &after)]
    {
        let reference = format!("{namespace}-kubectl");
        [namespace, &reference].into_iter().for_each(|name| create_namespace(&lab, name));
        forget_report(&lab);
        let run = |command: &str, manifests: &str, flags: &[&str]| {
            lab.cluster_init(&[command, bundle(namespace, manifests).path()]).args(flags).run().success()
        };
        match is_ours {
            true => drop(run("run", &before, &[])),
            false => kubectl_apply(&lab, namespace, &before),
        }
        [&before, after].into_iter().for_each(|manifests| kubectl_apply(&lab, &reference, manifests));

        let mark = lab.audit_mark();
        run("plan", after, &[]).stdout_has("Recreate").stdout_has("maxSurge");
        assert!(lab.writes_since(mark).is_empty());
        run("run", after, &[]);
        assert_eq!(contents(&lab, namespace, kinds), contents(&lab, &reference, kinds), "{namespace}");
        assert!(
            lab.writes_since(mark).iter().all(|write| write.verb != "delete" || write.namespace != namespace)
        );
        run("plan", after, &["--force"]).stdout_has("No changes");

        run("run", &before, &[]);
        assert_eq!(contents(&lab, namespace, kinds)[0][2]["strategy"]["type"], "RollingUpdate");
    }
}
