//! Hooks and `crds/`, when a step fails or runs again.

use super::charts::*;
use crate::support::*;

#[test]
#[ignore = "needs a lab"]
fn hooks_are_deleted_by_their_policy_and_run_again_only_when_they_should() {
    let lab = Lab::shared();
    let hooks = [
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {colour: '{{ .Values.colour }}' }".into(),
        hook("ServiceAccount", "account", "post-install", "hook-succeeded"),
        hook("Job", "check", "post-install,post-upgrade", "hook-succeeded,hook-failed"),
        hook("Job", "migrate", "post-install,post-upgrade", ""),
        hook("Job", "seed", "post-install", "hook-succeeded"),
    ]
    .concat();
    let chart = Chart::new(&lab, "hooked", &hooks.replacen("completions: 0", "activeDeadlineSeconds: 1", 1));
    let jobs = || lab.kubectl(&["-n", "hooked", "get", "jobs", "-o", "jsonpath={.items[*].metadata.name}"]);
    let jobs_started_by = |command: Cmd| {
        let mark = lab.audit_mark();
        command.run().success();
        let writes = lab.writes_since(mark).into_iter();
        Vec::from_iter(writes.filter(|it| it.resource == "jobs" && it.code == 201).map(|it| it.name))
            .join(" ")
    };

    chart.command("run").run().exits(3).stderr_has("Job hooked/check");
    assert!(jobs().is_empty() && chart.get("serviceaccounts/account").is_none());
    assert!(chart.get("secrets/sh.helm.release.v1.app.v1").is_none());

    chart.folder.write("chart/templates/all.yaml", &hooks);
    assert!(chart.planned(&[]).contains(&"delete Job check".into()));
    assert_eq!(jobs_started_by(chart.command("run")), "check migrate seed");
    assert!(jobs() == "migrate" && chart.get("serviceaccounts/account").is_none());
    assert_eq!(chart.planned(&["--force"]), [""; 0]);
    assert_eq!(jobs_started_by(chart.command("run").args(["--force", "--no-wait"])), "");
    assert_eq!(jobs_started_by(chart.command("run")), "");

    chart.configure("", "values: {colour: red},");
    assert_eq!(jobs_started_by(chart.command("run")), "check migrate");
    assert_eq!(chart.history(), ["superseded", "deployed"]);
}

#[test]
#[ignore = "needs a lab"]
fn under_no_wait_the_last_hook_is_deleted_by_the_run_that_waits() {
    let lab = Lab::shared();
    let hooks = ["ServiceAccount", "Job"].map(|kind| hook(kind, "check", "post-install", "hook-succeeded"));
    let chart = Chart::new(&lab, "hooked-later", &hooks.concat());
    chart.command("run").arg("--no-wait").run().success();
    assert!(chart.get("serviceaccounts/check").is_some());
    chart.run();
    assert!(
        chart.get("serviceaccounts/check").is_none() && lab.try_get("-n hooked-later job/check").is_none()
    );
    assert_eq!(chart.history(), ["deployed"]);
}

#[test]
#[ignore = "needs a lab"]
fn only_the_crds_that_the_release_installed_are_updated() {
    let lab = Lab::shared();
    let chart = Chart::new(&lab, "with-crds", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}");
    let groups = ["own", "by-kubectl", "by-chart"].map(|whose| format!("{whose}.example.com"));
    lab.apply(&crd(&groups[1], "theirs"));
    lab.apply_as("helm", &crd(&groups[2], "theirs"));
    for version in ["one", "two"] {
        chart.folder.write("chart/crds/all.yaml", groups.each_ref().map(|it| crd(it, version)).join("---\n"));
        assert!(
            chart.planned(&[]).contains(&format!("adopted CustomResourceDefinition paints.{}", groups[1]))
        );
        chart.run().stderr_has("is left to kubectl-client-side-apply").stderr_has("is left to another chart");
        let note = |group: &String| {
            lab.get(&format!("crd/paints.{group}"))["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"].clone()
        };
        assert_eq!(groups.each_ref().map(note), [version, "theirs", "theirs"]);
    }
}

#[test]
#[ignore = "needs a lab"]
fn a_hook_that_a_later_object_replaces_is_not_applied_again() {
    let lab = Lab::shared();
    let templates = [
        "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: account}".into(),
        hook("ServiceAccount", "account", "pre-install", "hook-succeeded"),
        hook("ConfigMap", "phase", "pre-install", "") + "data: {phase: early}",
        hook("ConfigMap", "phase", "post-install", "") + "data: {phase: late}",
    ];
    let chart = Chart::new(&lab, "hook-replaced", &templates.concat());
    chart.run();
    let live = || ["serviceaccounts/account", "configmaps/phase"].map(|path| chart.get(path).unwrap());
    let installed = live();
    assert_eq!(installed[0]["metadata"]["annotations"]["meta.helm.sh/release-name"], "app");
    assert_eq!(installed[1]["data"]["phase"], "late");

    assert_eq!(chart.planned(&["--force"]), [""; 0]);
    chart.command("run").arg("--force").run().success();
    assert_eq!(live(), installed);
}
