//! The same chart, installed by the real Helm and by us, leaves the same objects.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::charts::*;
use crate::support::*;

const TEMPLATES: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {chart: "{{ .Chart.Name }}-{{ .Chart.AppVersion }}"}}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: lab.test/web, args: [{{ .Values.colour }}]}]
      volumes: [{name: settings, configMap: {name: settings, defaultMode: 0440}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, annotations: {helm.sh/resource-policy: keep}}
data: {values: {{ toJson .Values | quote }}, release: "{{ .Release.Name }} {{ .Release.IsInstall }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: given}
stringData: {password: {{ .Values.nested.kept }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }}, labels: {test: {{ .Release.Namespace }}}}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: {{ .Release.Namespace }}.example.com/v1
kind: Paint
metadata: {name: paint}
---
# This document is only a comment.
---
apiVersion: v1
kind: List
items: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: listed}}]
---
apiVersion: batch/v1
kind: Job
metadata: {generateName: tidy-, annotations: {helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: lab.test/tidy}]}}}
"#;
const VALUES: &str = "{colour: red, dropped: null, nested: {added: 1}}";

fn chart<'a>(lab: &'a Lab, namespace: &str) -> Chart<'a> {
    let hooks = [
        hook("ServiceAccount", "both", "pre-install,post-install", "before-hook-creation,hook-succeeded"),
        hook("ConfigMap", "stays", "pre-install", ""),
        hook("ConfigMap", "if-failed", "post-install", "hook-failed"),
        hook("ConfigMap", "never", "test", ""),
        hook("Job", "early", "pre-install", "hook-succeeded"),
        hook("Job", "late", "post-install", "Hook-Succeeded, hook-failed"),
        hook("Job", "twice", "pre-install,post-install", ""),
    ];
    let chart = Chart::new(lab, namespace, &format!("{TEMPLATES}{}", hooks.concat()));
    let crd = crd(&format!("{namespace}.example.com"), "paint");
    let marked = crd.replace("metadata: {", "metadata: {annotations: {helm.sh/hook: crd-install}, ");
    let copied = format!("---\n# Source: other/templates/crd.yaml\n{marked}");
    let sub = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: sub}\ndata: {size: '{{ .Values.size }}'}";
    let keeps_breaks = |metadata| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{{metadata}}}\ndata:\n  a: |+\n    x\n\n")
    };
    for (file, text) in [
        ("values.yaml", "colour: grey\ncolour: white\ndropped: here\nnested: {kept: as-it-was}"),
        ("crds/paint.yaml", &copied),
        ("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("charts/sub/values.yaml", "size: 3"),
        ("charts/sub/crds/paint.yaml", &copied),
        ("charts/sub/templates/sub.yaml", sub),
        ("templates/breaks.yaml", &keeps_breaks("name: breaks")),
        ("templates/hook.yaml", &keeps_breaks("name: hook-breaks, annotations: {helm.sh/hook: pre-install}")),
    ] {
        chart.folder.write(&format!("chart/{file}"), text);
    }
    chart.folder.write("values.yaml", VALUES);
    chart.configure("", "valuesFiles: [values.yaml],");
    chart
}

/// Returns what the install left, without what the server assigns and without the namespace's name.
fn left_behind(chart: &Chart, helm: &str) -> BTreeMap<String, Value> {
    let namespace = &chart.namespace;
    let kinds = format!("deployments,configmaps,secrets,serviceaccounts,jobs,paints.{namespace}.example.com");
    let list =
        eventually_some("Paint to be discovered", || chart.lab.try_get(&format!("-n {namespace} {kinds}")));
    let mut objects = list["items"].as_array().unwrap().clone();
    let cluster_wide = chart
        .lab
        .get(&format!("namespace/{namespace} clusterrole/{namespace} crd/paints.{namespace}.example.com"));
    objects.extend(cluster_wide["items"].as_array().unwrap().clone());

    let mut found = BTreeMap::new();
    for mut object in objects {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (kind, name, uid) = (text("/kind"), text("/metadata/name"), text("/metadata/uid"));
        let assigned = json!({"status": null, "metadata": {
            "creationTimestamp": null, "generation": null, "managedFields": null, "resourceVersion": null,
            "annotations": {"deployment.kubernetes.io/revision": null},
        }});
        json_patch::merge(&mut object, &assigned);
        if object["type"] == "helm.sh/release.v1" {
            let labels = json!({"createdAt": null, "modifiedAt": null});
            json_patch::merge(
                &mut object,
                &json!({"data": null, "metadata": {"annotations": null, "labels": labels}}),
            );
        }
        // Controllers add these two to every namespace, in their own time.
        if !["default", "kube-root-ca.crt"].contains(&name.as_str()) {
            let text = object.to_string().replace(namespace, "NAMESPACE").replace(&uid, "UID");
            found.insert(
                format!("{kind} {}", name.replace(namespace, "NAMESPACE")),
                serde_json::from_str(&text).unwrap(),
            );
        }
    }
    let listed = &chart.helm(helm, "list -o json").success().json()[0];
    found.insert(
        "list".into(),
        json!(["name", "revision", "status", "chart", "app_version"].map(|key| &listed[key])),
    );
    found.insert("values".into(), chart.helm(helm, "get values app -o json").success().json());
    let sources = |what: &str| {
        let printed = chart.helm(helm, &format!("get {what} app")).success().stdout;
        let sources = printed.lines().filter(|line| line.starts_with("# Source: ")).map(String::from);
        json!(sources.collect::<std::collections::BTreeSet<_>>())
    };
    found.extend(["manifest", "hooks"].map(|what| (what.into(), sources(what))));
    found
}

#[test]
#[ignore = "needs a lab"]
fn an_install_leaves_what_helm_3_and_helm_4_leave() {
    let lab = Lab::shared();
    for (index, helm) in helm_versions().iter().enumerate() {
        let [theirs, ours] =
            ["theirs", "ours"].map(|whose| chart(&lab, &format!("differential-{whose}-{index}")));
        let install =
            format!("install app CHART --create-namespace -f {}", theirs.folder.join("values.yaml"));
        theirs.helm(helm, &install).success();
        with_helm(ours.command("run"), helm).run().success();

        let (expected, found) = (left_behind(&theirs, helm), left_behind(&ours, helm));
        assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()), "{helm}");
        assert!(found.contains_key("Job twice") && !found.contains_key("Job late"));
        for (name, object) in &expected {
            assert_eq!(&found[name], object, "{name}, with {helm}");
        }
    }
}

#[test]
#[ignore = "needs a lab"]
fn a_block_that_ends_the_last_manifest_keeps_the_whitespace_that_helm_keeps() {
    let lab = Lab::shared();
    let hook = hook("ConfigMap", "after", "post-install", "");
    let cases = [("|+", "x\n\n".to_owned()), ("|", format!("x  {hook}"))];
    for (index, helm) in helm_versions().iter().enumerate() {
        for (case, (style, rest)) in cases.iter().enumerate() {
            let template = format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: last}}\ndata:\n  a: {style}\n    {rest}"
            );
            let [theirs, ours] = ["theirs", "ours"]
                .map(|it| Chart::new(&lab, &format!("last-{it}-{index}-{case}"), &template));
            theirs.helm(helm, "install app CHART --create-namespace").success();
            with_helm(ours.command("run"), helm).run().success();
            let data = |chart: &Chart| chart.get("configmaps/last").unwrap()["data"].take();
            assert_eq!(data(&ours), data(&theirs), "{style}, with {helm}");
        }
    }
}

const LISTS: &str = "
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: plain-1, annotations: {helm.sh/hook: pre-delete}}}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: plain-2, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}
---
apiVersion: v1
kind: List
metadata: {name: goes, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}
items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: goes}}]
---
apiVersion: v1
kind: List
metadata: {name: stays, annotations: {helm.sh/hook: post-install}}
items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: stays}}]
";

#[test]
#[ignore = "needs a lab"]
fn a_list_is_a_hook_as_a_whole_or_not_at_all() {
    let lab = Lab::shared();
    for (index, helm) in helm_versions().iter().enumerate() {
        let [theirs, ours] =
            ["theirs", "ours"].map(|it| Chart::new(&lab, &format!("lists-{it}-{index}"), LISTS));
        theirs.helm(helm, "install app CHART --create-namespace").success();
        with_helm(ours.command("run"), helm).run().success();
        for chart in [theirs, ours] {
            let left = || {
                let names = ["plain-1", "plain-2", "goes", "stays"].into_iter();
                Vec::from_iter(names.filter(|name| chart.get(&format!("configmaps/{name}")).is_some()))
            };
            assert_eq!(left(), ["plain-1", "plain-2", "stays"], "{}", chart.namespace);
            chart.helm(helm, "uninstall app").success();
            assert_eq!(left(), ["stays"], "{}", chart.namespace);
        }
    }
}

const UMBRELLA: &str = "
apiVersion: v2
name: app
version: 1.0.0
dependencies:
- {name: sub, version: 1.0.0}
- {name: sub, version: 1.0.0, alias: unwanted, condition: 'absent.enabled,unwanted.enabled'}
- {name: sub, version: 1.0.0, alias: untagged, tags: [never]}
- {name: sub, version: 1.0.0, alias: wanted, condition: wanted.enabled, tags: [never]}
- {name: packed, version: 1.0.0}
";

fn umbrella<'a>(lab: &'a Lab, namespace: &str, helm: &str) -> Chart<'a> {
    let chart = Chart::new(lab, namespace, "");
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Chart.Name }} }\ndata: {tag: {{ .Values.tag }} }";
    for (file, text) in [
        ("chart/Chart.yaml", UMBRELLA),
        ("chart/values.yaml", "{global: {zone: a}, tags: {never: false}, sub: {size: 2}}"),
        ("chart/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("chart/charts/sub/values.yaml", "{tag: old, size: 1, global: {zone: b, own: c}}"),
        ("chart/charts/sub/templates/a.yaml", template),
        ("packed/Chart.yaml", "{apiVersion: v2, name: packed, version: 1.0.0}"),
        ("packed/values.yaml", "tag: archived"),
        ("packed/charts/deep/Chart.yaml", "{apiVersion: v2, name: deep, version: 1.0.0}"),
        ("packed/charts/deep/values.yaml", "tag: deep"),
        ("values.yaml", "{unwanted: {enabled: false}, wanted: {enabled: true}}"),
    ] {
        chart.folder.write(file, text);
    }
    let [source, target] = ["packed", "chart/charts"].map(|path| chart.folder.join(path));
    chart.helm(helm, &format!("package {source} --destination {target}")).success();
    chart.configure("", "valuesFiles: [values.yaml],");
    chart
}

#[test]
#[ignore = "needs a lab"]
fn an_upgrade_that_reuses_values_keeps_the_defaults_of_subcharts() {
    let lab = Lab::shared();
    for (index, helm) in helm_versions().iter().enumerate() {
        let [theirs, ours] =
            ["theirs", "ours"].map(|it| umbrella(&lab, &format!("umbrella-{it}-{index}"), helm));
        let install =
            format!("install app CHART --create-namespace -f {}", theirs.folder.join("values.yaml"));
        theirs.helm(helm, &install).success();
        let pack = ours.folder.join("bundle.pack");
        with_helm(cluster_init(&["pack", ours.folder.path(), &pack]), helm).run().success();
        ours.command_on("run", &pack).run().success();

        let all = |chart: &Chart| chart.helm(helm, "get values app --all -o json").success().json();
        assert_eq!(all(&ours), all(&theirs), "{helm}");
        for chart in [theirs, ours] {
            chart.folder.write("chart/charts/sub/values.yaml", "tag: new");
            chart.helm(helm, "upgrade app CHART --reuse-values").success();
            assert_eq!(chart.get("configmaps/sub").unwrap()["data"]["tag"], "old", "{}", chart.namespace);
        }
    }
}
