//! Where Helm would act otherwise because of what the cluster has, a run says so.

use super::charts::*;
use crate::support::*;

const SETTINGS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";

#[test]
#[ignore = "needs a lab"]
fn taking_over_what_helm_would_refuse_gets_a_warning() {
    let (lab, helm) = (Lab::shared(), tool("bin"));
    let chart = Chart::new(&lab, "takeover", SETTINGS);
    chart.helm(&helm, "install other CHART --create-namespace").success();
    chart.folder.write("chart/templates/more.yaml", SETTINGS.replace("settings", "mine"));
    lab.kubectl(&["create", "configmap", "mine", "-n", "takeover"]);
    chart.helm(&helm, "install app CHART").exits(1).stderr_has("invalid ownership metadata");

    for verb in ["plan", "run"] {
        (chart.command(verb).run().success())
            .stderr_has("takes over ConfigMap takeover/settings from the Helm release takeover/other")
            .stderr_has("takes over ConfigMap takeover/mine from outside any release");
    }
    chart.command("run").args(["--force"]).run().success().never_shows("takes over");
}

const LOOKS_UP: &str = r#"
{{- define "copied" }}{{ (lookup "v1" "Secret" .Release.Namespace "db").data | toJson }}{{ end -}}
{{- $own := lookup "v1" "ConfigMap" .Release.Namespace "settings" -}}
{{- $none := "absent" | lookup "v1" "Secret" .Release.Namespace -}}
{{- if .Values.unset }}{{ lookup "v1" "Service" "default" "kubernetes" }}{{ end -}}
{{- range (lookup "v1" "Namespace" "" "").items }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {copied: {{ include "copied" . | b64enc }}}
"#;

#[test]
#[ignore = "needs a lab"]
fn a_lookup_that_helm_would_answer_gets_a_warning_from_a_pack_too() {
    let lab = Lab::shared();
    for (index, helm) in helm_versions().iter().enumerate() {
        let namespace = format!("lookups-{index}");
        let (chart, scratch) = (Chart::new(&lab, &namespace, LOOKS_UP), folder(&[]));
        chart
            .folder
            .write("chart/templates/NOTES.txt", r#"{{ lookup "v1" "Service" "default" "kubernetes" }}"#);
        let warned = |outcome: Outcome| {
            let rests = outcome.stderr.lines().filter_map(|line| line.split_once("rendered as if "));
            Vec::from_iter(rests.map(|(_, rest)| rest.split(' ').next().unwrap().to_owned()))
        };
        assert_eq!(warned(with_helm(chart.command("run"), helm).run().success()), ["Namespace"]);

        lab.kubectl(&["create", "secret", "generic", "db", "-n", &namespace]);
        let pack = scratch.join("app.pack");
        with_helm(cluster_init(&["pack", chart.folder.path(), &pack]), helm).run().success();
        let again = chart.command_on("run", &pack).args(["--force"]).run().success();
        assert_eq!(warned(again.stderr_has(&format!("Secret {namespace}/db"))), ["Namespace", "Secret"]);

        let insists =
            r#"{{ if not (lookup "v1" "Secret" .Release.Namespace "db") }}{{ fail "no db" }}{{ end }}"#;
        chart.folder.write("chart/templates/insists.yaml", insists);
        with_helm(chart.command("run"), helm).run().exits(2).stderr_has("`lookup` finds nothing here");
    }
}

#[test]
#[ignore = "needs a lab"]
fn a_lookup_that_cannot_be_checked_gets_a_warning() {
    const CALL: &str = "{{ lookup `v1` `Service` `default` `kubernetes` | len }}";
    let lab = Lab::shared();
    let chart_with = |value: &str| {
        let chart = Chart::new(&lab, "unchecked", &format!("{SETTINGS}data: {{a: '{{{{ {value} }}}}'}}"));
        chart.folder.write("chart/values.yaml", format!("{{text: '{CALL}'}}"));
        chart.folder.write("chart/files/text.gotmpl", CALL);
        chart.folder.write("chart/templates/NOTES.txt", "{{ tpl (.Files.Get `files/text.gotmpl`) . }}");
        chart
    };
    for helm in helm_versions() {
        let plan = |chart: &Chart| with_helm(chart.command("plan"), &helm).run().success();
        let literal = format!("tpl \"{CALL}\" .");
        for value in [
            "tpl .Values.text .",
            ". | tpl (.Files.Get `files/text.gotmpl`)",
            &literal,
            "tpl `{{ tpl .Values.text . }}` .",
        ] {
            plan(&chart_with(value)).stderr_has("app/templates/all.yaml may call `lookup` through `tpl`");
        }
        let overridden = chart_with("tpl .Values.text .");
        overridden.configure("", "values: {text: '{{ .Values.lookup | default 1 }}'},");
        plan(&overridden).never_shows("`lookup`");
    }
    let random = chart_with("lookup `v1` `Secret` `default` (randAlpha 20 | lower) | len");
    random.command("plan").run().success().stderr_has("it makes more than 64 different calls");
}

#[test]
#[ignore = "needs a lab"]
fn a_later_revision_of_a_chart_that_tells_it_from_an_install_gets_a_warning() {
    let lab = Lab::shared();
    let chart =
        Chart::new(&lab, "revisions", &format!("{SETTINGS}data: {{a: '{{{{ .Release.IsUpgrade }}}}'}}"));
    chart.run().never_shows("first install");
    chart.command("run").args(["--force"]).run().success().never_shows("first install");
    chart.configure("", "values: {a: b},");
    chart.run().stderr_has("its chart sees a first install");
}
