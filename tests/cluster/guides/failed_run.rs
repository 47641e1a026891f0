//! `docs/failed-run.md`, on a real node whose kubelet cannot start a pod.

use super::*;

const SHOP: &str = "
apiVersion: cluster-init/v1
name: shop
secrets: {token: {env: TOKEN}}
steps:
  - {name: network, replaces: [kube-proxy], apply: [proxy.json]}
  - {name: settings, namespace: shop, apply: [settings.yaml]}
  - {name: web, namespace: shop, apply: [web.yaml]}
";
const SETTINGS: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {token: '${secrets.token}'}}
";
const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - {name: web, image: 'lab.test/busybox:1', command: [pause], envFrom: [{configMapRef: {name: setings}}]}
";

#[test]
#[ignore = "needs a lab with a node"]
fn a_failed_run_is_read_fixed_resumed_and_undone() {
    let lab = Lab::with_node();
    lab.apply(&agent("kube-proxy", false));
    lab.load_our_image(&[]);
    let mut reader = Reader::of("failed-run.md", &lab, &[]);
    reader.export([("IMAGE", IMAGE), ("ENDPOINT", API_URL), ("TOKEN", "the-first-token")]);
    let proxy = agent("proxy", false);
    for (name, text) in
        [("cluster-init.yaml", SHOP), ("proxy.json", &proxy), ("settings.yaml", SETTINGS), ("web.yaml", WEB)]
    {
        reader.work.write(&format!("shop/{name}"), text);
    }
    times_out_on("ConfigMap setings does not exist", |timeout| {
        // The guide shows the report of a first attempt.
        lab.api("DELETE", "/api/v1/namespaces/kube-system/configmaps/cluster-init", None);
        let run = lab.cluster_init(&["run", &reader.work.join("shop"), "--timeout", timeout]);
        run.env("TOKEN", "the-first-token")
    });

    reader.fails("cluster-init status", 4);
    reader
        .follow_through("kubectl -n kube-system get configmap")
        .stdout_has("Incomplete: ")
        .stdout_has("setings");
    reader.follow_through("kubectl -n kube-system events").stdout_has("setings");
    reader.edit("shop/web.yaml", "setings", "settings");
    reader.follow_through("cluster-init run shop").never_shows("[settings]");

    reader.export([("TOKEN", "the-second-token")]);
    reader.follow_through("cluster-init run shop --step");
    let token =
        lab.kubectl(&["-n", "shop", "get", "secret/api", "--template", "{{.data.token | base64decode}}"]);
    assert_eq!(token, "the-second-token");

    // The Job gets a step to do, and no secret that only this machine has.
    reader.edit("shop/settings.yaml", "${secrets.token}", "none");
    reader.edit("shop/cluster-init.yaml", "secrets: {token: {env: TOKEN}}", "");
    reader.follow_through("cluster-init status --wait").stdout_has("run by Job kube-system/");
    wait_for_the_job(&lab);
    reader.follow_through("kubectl -n kube-system logs").stdout_has("[settings] ready");
    reader.follow_through("kubectl delete -n kube-system");
    assert!(lab.try_get("-n kube-system serviceaccount/cluster-init").is_none());

    reader.follow_through("cluster-init restore --dry-run");
    reader.follow_through("cluster-init restore");
    assert!(has_agent(&lab, "kube-proxy") && !has_agent(&lab, "proxy"));
}
