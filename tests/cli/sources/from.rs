//! `helm: {from: PATH}` with Flux's and Argo CD's own objects.

use std::fs;

use serde_json::{Value, json};

use super::{
    digest, pack,
    server::{Server, response},
};
use crate::{
    bundles::assert_problems,
    reading::{objects, one_step, render},
    support::*,
};

const TEMPLATE: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {values: {{ toJson .Values | quote }}}
";
const CHART: [(&str, &str); 5] = [
    ("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.2.3}"),
    ("chart/values.yaml", "{default: chart, dropped: chart}"),
    ("chart/production.yaml", "{profile: production}"),
    ("chart/templates/values.yaml", TEMPLATE),
    (
        "chart/crds/a.yaml",
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.a.io}}",
    ),
];

/// Serves the chart as a Helm repository.
fn repository() -> (Server, String) {
    let source = folder(&CHART);
    Cmd::new("helm").args(["package", "chart"]).current_dir(source.path()).run().success();
    let archive = fs::read(source.join("app-1.2.3.tgz")).unwrap();
    let entry = json!({"apiVersion": "v2", "name": "app", "version": "1.2.3", "urls": ["app-1.2.3.tgz"]});
    let server = Server::start(move |target| match target {
        "/index.yaml" => {
            response("200 OK", json!({"apiVersion": "v1", "entries": {"app": [entry]}}).to_string())
        }
        _ => response("200 OK", &archive),
    });
    let url = format!("http://{}", server.address);
    (server, url)
}

fn helm_release(spec: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: web}}\nspec: {{{spec}}}\n"
    )
}

fn flux_source(kind: &str, spec: &str) -> String {
    format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: {kind}\nmetadata: {{name: charts}}\nspec: {{{spec}}}\n"
    )
}

fn application(spec: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: web, namespace: argocd}}\n\
         spec: {{destination: {{namespace: apps}}, {spec}}}\n"
    )
}

fn values_of(object: &Value) -> Value {
    serde_json::from_str(object["data"]["values"].as_str().unwrap()).unwrap()
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_helm_release_gives_the_chart_its_name_namespace_and_values() {
    let ((_server, url), scratch) = (repository(), folder(&[]));
    let release = helm_release(
        r#"targetNamespace: apps, install: {crds: Skip},
  chart: {spec: {chart: app, version: 1.2.3, valuesFiles: [values.yaml, production.yaml],
    sourceRef: {kind: HelmRepository, name: charts}}},
  valuesFrom: [{kind: ConfigMap, name: values}, {kind: Secret, name: vault, targetPath: token},
    {kind: ConfigMap, name: values, valuesKey: port, targetPath: 'a\.b.ports[1]'},
    {kind: ConfigMap, name: values, valuesKey: port, targetPath: beaten}],
  values: {inline: inline, beside: inline, beaten: inline, dropped: null, count: '${count}',
    host: 'a.${domain:=test}', kept: '$${HOME}'}"#,
    );
    let kustomization = "namespace: flux-system
resources: [release.yaml, source.yaml]
configMapGenerator: [{name: values, files: [values.yaml], literals: [port=80], options: {disableNameSuffixHash: true}}]";
    let files = [
        ("git/release.yaml", release.as_str()),
        ("git/source.yaml", &flux_source("HelmRepository", &format!("url: '{url}'"))),
        ("git/values.yaml", "{map: map, inline: map, name: 'n-${count}'}"),
        ("git/kustomization.yaml", kustomization),
    ];
    let bundle = one_step("apply: [{helm: {from: git, values: {beside: beside, token: none}}}]", &files);
    bundle.write("cluster-init.yaml", bundle.read("cluster-init.yaml") + "vars: {count: 3}");
    let found = objects(render(bundle.path()).env("HELM_CACHE_HOME", scratch.path()));
    assert_eq!(Vec::from_iter(found.keys()), ["ConfigMap/apps/apps-web", "Namespace//apps"]);
    let expected = json!({
        "default": "chart", "profile": "production", "map": "map", "name": "n-3", "inline": "inline",
        "beside": "beside", "beaten": 80, "a.b": {"ports": [null, 80]}, "token": "none", "count": 3,
        "host": "a.test", "kept": "${HOME}",
    });
    assert_eq!(values_of(&found["ConfigMap/apps/apps-web"]), expected);

    let (pack, before) = (pack(&bundle, &scratch), digest(bundle.path()));
    assert_eq!(objects(render(&pack).env("PATH", "/nonexistent")), found);
    assert_eq!(digest(&pack), before);
    render(&pack).args(["--var", "count=4"]).run().exits(2).stderr_has("the var `count` cannot change");
    let with_var = cluster_init(&["check", bundle.path(), "-o", "json", "--var", "count=4"]).run().success();
    assert_ne!(with_var.json()["digest"], before);
    bundle.write("git/values.yaml", "{}");
    assert_ne!(digest(bundle.path()), before);
}

#[test]
#[ignore = "needs helm"]
fn an_application_gives_the_values_that_argo_cd_would_pass_to_helm() {
    let ((_server, url), scratch) = (repository(), folder(&[]));
    let sets = [
        (r"a\.b.list[1].c", "7"),
        ("zero", "007"),
        ("flags", "{a,true}"),
        ("object", "set"),
        ("dropped", "null"),
    ];
    let parameters = sets.map(|(name, value)| json!({"name": name, "value": value}));
    let forced = json!({"name": "text", "value": "true", "forceString": true});
    let helm = json!({
        "releaseName": "site", "valueFiles": ["production.yaml", "$git/envs/prod.yaml"], "values": "ignored: true",
        "valuesObject": {"object": "object", "file": "object"}, "parameters": ([&parameters[..], &[forced]].concat()),
    });
    let sources = json!([
        {"repoURL": url, "chart": "app", "targetRevision": "1.2.3", "helm": helm},
        {"repoURL": "https://git.example.com/a.git", "ref": "git"},
    ]);
    let bundle = one_step("apply: [{helm: {from: apps, releaseName: site}}]", &CHART);
    bundle.write("apps/web.yaml", application(&format!("sources: {sources}")));
    bundle.write("apps/other.yaml", helm_release(""));
    bundle.write("envs/prod.yaml", "{file: file, env: prod}");
    let found = objects(render(bundle.path()).env("HELM_CACHE_HOME", scratch.path()));

    let by_helm = Cmd::new("helm")
        .args(["template", "site", "chart", "-f", "chart/production.yaml", "-f", "envs/prod.yaml"])
        .args(["--set-json", r#"file="object""#, "--set-string", "text=true"])
        .args(sets.map(|(name, value)| format!("--set={name}={value}")));
    let by_helm = folder(&[("a.yaml", &by_helm.current_dir(bundle.path()).run().success().stdout)]);
    let expected = values_of(&objects(render(by_helm.path()))["ConfigMap//site"]);
    assert_eq!(values_of(&found["ConfigMap/apps/site"]), expected);
    assert_eq!((&expected["env"], &expected["a.b"]), (&json!("prod"), &json!({"list": [null, {"c": 7}]})));

    let before = digest(bundle.path());
    bundle.write("envs/prod.yaml", "{}");
    assert_ne!(digest(bundle.path()), before);
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_generated_secret_gives_its_values_although_kustomize_wraps_its_base64() {
    let bundle = one_step("namespace: apps, apply: [{helm: {from: git, chart: chart}}]", &CHART);
    let spec = "chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: git}}},
  valuesFrom: [{kind: Secret, name: values, optional: true}]";
    bundle.write("git/release.yaml", helm_release(spec));
    bundle.write("git/values.yaml", format!("# {}\nsize: 3", "long ".repeat(20)));
    let generator = "{name: values, files: [values.yaml], options: {disableNameSuffixHash: true}}";
    bundle.write(
        "git/kustomization.yaml",
        format!("resources: [release.yaml]\nsecretGenerator: [{generator}]"),
    );
    assert_eq!(values_of(&objects(render(bundle.path()))["ConfigMap/apps/web"])["size"], 3);
}

#[test]
#[ignore = "needs helm"]
fn a_file_finds_what_is_beside_it_and_the_keys_beside_from_win() {
    let bundle = one_step("namespace: apps, apply: [{helm: {from: git/release.yaml, chart: chart}}]", &CHART);
    let spec = "chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: git}}},
  valuesFrom: [{kind: ConfigMap, name: web-values}]";
    bundle.write("git/release.yaml", helm_release(spec));
    let values =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: web-values}, data: {values.yaml: 'a: b'}}";
    bundle.write("git/values.yaml", values);
    assert_eq!(values_of(&objects(render(bundle.path()))["ConfigMap/apps/web"])["a"], "b");
    let before = digest(bundle.path());
    bundle.write("git/unrelated.yaml", values.replace("web-values", "unrelated"));
    assert_eq!(digest(bundle.path()), before);

    bundle.write("git/kustomization.yaml", "{namespace: other, resources: [release.yaml]}");
    assert_problems(&bundle, &[], &["is read without the `namespace` of the kustomization"]);
    let as_values = one_step("apply: [{helm: {chart: chart, valuesFiles: [release.yaml]}}]", &CHART);
    as_values.write("release.yaml", helm_release("values: {a: b}"));
    assert_problems(&as_values, &[], &["release.yaml:2: this is a whole HelmRelease"]);
}

#[test]
#[ignore = "needs helm"]
fn what_only_argo_cd_would_do_gets_a_warning() {
    let step = |keys: &str| {
        let bundle = one_step(&format!("apply: [{{helm: {{{keys} chart: chart}}}}]"), &CHART);
        let metadata = "{name: alarm, annotations: {argocd.argoproj.io/hook: SyncFail}}";
        bundle.write(
            "chart/templates/hook.yaml",
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}"),
        );
        bundle
    };
    assert_problems(&step(""), &[], &[]);
    let bundle = step("from: git.yaml,");
    let write = |destination: &str, more: &str| {
        let text = application(&format!("source: {{repoURL: 'https://git.test/a', path: web}}, {more}"));
        bundle.write("git.yaml", text.replace("namespace: apps", &format!("namespace: apps, {destination}")));
    };
    write("server: 'https://kubernetes.default.svc'", "");
    assert_problems(&bundle, &[], &["is a `SyncFail` hook for Argo CD"]);
    write("name: spoke", "syncPolicy: {managedNamespaceMetadata: {labels: {a: b}}}");
    let outcome = render(bundle.path()).run().success();
    outcome.stderr_has("deploys to the cluster `spoke`").stderr_has("has `managedNamespaceMetadata`");
}

#[test]
fn what_cannot_be_honoured_is_an_error_that_names_the_remedy() {
    let with_ref = |reference: &str, spec: &str| {
        let source =
            flux_source("OCIRepository", &format!("url: 'oci://registry.test/app', ref: {{{reference}}}"));
        format!(
            "{}---\n{source}",
            helm_release(&format!("chartRef: {{kind: OCIRepository, name: charts}}, {spec}"))
        )
    };
    let flux = |spec| with_ref("tag: 1.2.3", spec);
    let argocd = |keys| application(&format!("source: {{repoURL: registry.test, chart: app, {keys}}}"));
    let cases = [
        (
            with_ref("semver: '>=1.0.0'", ""),
            "`>=1.0.0` is not an exact one (pin it in Git, or give the `version`",
        ),
        (with_ref("", ""), "`*` is not an exact one"),
        (
            flux("postRenderers: [{kustomize: {}}]"),
            "`postRenderers`, which cannot be honoured (make that change",
        ),
        (flux("kubeConfig: {secretRef: {name: a}}"), "another cluster"),
        (
            flux("valuesFrom: [{kind: ConfigMap, name: a}]"),
            "ConfigMap a, which is not in `from` (make `from` a list",
        ),
        (flux("valuesFrom: [{kind: Secret, name: a, targetPath: b.c}]"), "give `b.c` a value to start with"),
        (flux("values: {a: 'x.${domain}'}"), "`${domain}` has no value here (declare a var"),
        (flux("values: {a: 'ENC[AES256_GCM,data:AA==]'}"), "encrypted with SOPS"),
        (flux("targetNamespace: Apps"), "`Apps` cannot name a namespace"),
        (
            helm_release("chartRef: {kind: OCIRepository, name: charts}"),
            "needs the OCIRepository apps/charts",
        ),
        (
            helm_release("chart: {spec: {chart: a, sourceRef: {kind: GitRepository, name: g}}}"),
            "as `chart` beside",
        ),
        (helm_release("chartRef: 7, values: [], install: a"), "has no `chart` or `chartRef`"),
        (argocd("targetRevision: 1.*"), "`1.*` is not an exact one"),
        (
            argocd("targetRevision: 1.2.3, helm: {valueFiles: [$git/no.yaml]}"),
            "`$git/no.yaml`, which was not found",
        ),
        (
            argocd("targetRevision: 1.2.3, helm: {parameters: [{name: a, value: $ARGOCD_APP_NAME}]}"),
            "build environment",
        ),
        (application("source: {repoURL: 'https://git.test/a', path: web}"), "as `chart` beside `from`"),
        (flux("") + "---\n" + &flux("releaseName: b"), "several releases in `git.yaml`: web, b (choose one"),
        (flux_source("HelmRepository", ""), "there is no HelmRelease"),
    ];
    for (objects, expected) in cases {
        let bundle =
            one_step("namespace: apps, apply: [{helm: {from: git.yaml}}]", &[("git.yaml", &objects)]);
        cluster_init(&["check", "--offline", bundle.path()]).run().exits(2);
        let found = crate::bundles::problems(&bundle, &["--offline"]);
        assert!(found.iter().any(|problem| problem.contains(expected)), "{expected}: {found:#?}");
    }
    let homeless = one_step("apply: [{helm: {from: git.yaml}}]", &[("git.yaml", &flux(""))]);
    assert_problems(&homeless, &["--offline"], &["HelmRelease web has no namespace (give the step"]);
    let ranged = with_ref("semver: '>=1.0.0'", "");
    let pinned =
        one_step("namespace: a, apply: [{helm: {from: git.yaml, version: 1.2.3}}]", &[("git.yaml", &ranged)]);
    assert_problems(&pinned, &["--offline"], &["offline, so"]);
}

#[test]
#[ignore = "needs helm"]
fn values_from_a_secret_are_masked_from_a_pack_too() {
    let release = helm_release("valuesFrom: [{kind: Secret, name: s, valuesKey: token, targetPath: token}]")
        + "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {token: hunter2hunter2}\n";
    let bundle = one_step("namespace: apps, apply: [{helm: {from: release.yaml, chart: chart}}]", &CHART);
    bundle.write("release.yaml", release);
    let scratch = folder(&[]);
    for path in [bundle.path(), &pack(&bundle, &scratch)] {
        cluster_init(&["render", path]).run().success().stdout_has("***").never_shows("hunter2hunter2");
    }
}

#[test]
#[ignore = "needs helm"]
fn a_values_file_is_found_however_its_path_is_spelt_and_a_skipped_one_is_named() {
    let helm = "ignoreMissingValueFiles: true, valueFiles: [./../prod.yaml, a/../production.yaml, gone.yaml]";
    let bundle = one_step("apply: [{helm: {from: app.yaml, chart: chart}}]", &CHART);
    bundle.write("app.yaml", application(&format!("source: {{path: chart, helm: {{{helm}}}}}")));
    bundle.write("prod.yaml", "{size: large}");
    let values = values_of(&objects(render(bundle.path()))["ConfigMap/apps/web"]);
    assert_eq!([&values["size"], &values["profile"]], ["large", "production"]);
    assert_problems(&bundle, &[], &["`gone.yaml`, which was not found"]);
}
