//! A chart that we installed, in the hands of the real Helm.

mod charts;
mod differences;
mod differential;
mod generated;
mod hooks;
mod record;

use serde_json::json;

use crate::support::*;

const BUNDLE: &str = "apiVersion: cluster-init/v1
name: helm
steps:
  - {name: app, namespace: adopted, apply: [{helm: {chart: chart, values: {colour: red, extra: true}}}]}
";
const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: paints.helm.example.com}
spec:
  group: helm.example.com
  scope: Namespaced
  names: {kind: Paint, plural: paints}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";
const TEMPLATES: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  colour: {{ .Values.colour }}
  {{- if .Values.extra }}
  extra: here
  {{- end }}
---
apiVersion: helm.example.com/v1
kind: Paint
metadata: {name: paint}
spec: {colour: {{ .Values.colour }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: adopted-{{ .Release.Name }}}
rules: [{apiGroups: [helm.example.com], resources: [paints], verbs: [get], resourceNames: [{{ .Values.colour }}]}]
{{- range $name, $event := dict `before` `pre-install` `after` `post-install` `never` `pre-delete` }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, annotations: {helm.sh/hook: {{ $event }}}}
{{- end }}
";

#[test]
#[ignore = "needs a lab"]
fn helm_adopts_the_release_with_a_changed_value_and_no_conflict() {
    let lab = Lab::shared();
    let bundle = folder(&[
        ("cluster-init.yaml", BUNDLE),
        ("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
        ("chart/crds/paint.yaml", CRD),
        ("chart/templates/all.yaml", TEMPLATES),
    ]);
    let mark = lab.audit_mark();
    lab.cluster_init(&["run", bundle.path()]).run().success();
    let mut writes = lab.writes_since(mark);
    writes.retain(|write| write.code < 300);
    writes.sort_by_key(|write| write.received.clone());
    let config_maps =
        writes.iter().filter(|write| write.resource == "configmaps" && write.namespace == "adopted");
    assert_eq!(Vec::from_iter(config_maps.map(|write| &write.name)), ["before", "settings", "after"]);
    let installed = lab.get("-n adopted configmap/settings");
    assert_eq!(installed["data"], json!({"colour": "red", "extra": "here"}));

    // Helm and kubectl read the aggregated discovery document, which lags behind the group's own.
    eventually("Paint to be discovered", || {
        lab.try_get("-n adopted paints.helm.example.com/paint").is_some()
    });
    let upgrade =
        ["upgrade", "--install", "app", &bundle.join("chart"), "-n", "adopted", "--set", "colour=blue"];
    lab.command("helm").args(upgrade).run().success().stdout_has("STATUS: deployed");
    let upgraded = lab.get("-n adopted configmap/settings");
    assert_eq!(upgraded["metadata"]["uid"], installed["metadata"]["uid"]);
    assert_eq!(upgraded["data"], json!({"colour": "blue"}));
    assert_eq!(lab.get("-n adopted paints.helm.example.com/paint")["spec"]["colour"], "blue");
    assert_eq!(lab.get("clusterrole/adopted-app")["rules"][0]["resourceNames"], json!(["blue"]));
}
