//! `docs/cilium-and-flux.md`, with Flux's real manifest and a stand-in for Cilium's chart. No pod of either runs.

use super::*;

/// The usual rule of a repository for Flux.
const SOPS_RULES: &str = "creation_rules: [{path_regex: .*.yaml, encrypted_regex: ^(data|stringData)$}]";
const KUSTOMIZATION: &str = "namespace: kube-system\nresources: [cilium.yaml]";
const CILIUM: &str = "
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: cilium}
spec: {type: oci, url: 'CHARTS'}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cilium}
spec:
  interval: 1h
  chart: {spec: {chart: cilium, version: 1.20.0, sourceRef: {kind: HelmRepository, name: cilium}}}
  values: {kubeProxyReplacement: true, k8sServiceHost: 10.200.0.1, k8sServicePort: 6443}
";
const TOKEN: &str = "the-first-token";

fn secret(lab: &Lab, name: &str, key: &str) -> String {
    let template = format!("{{{{index .data \"{key}\" | base64decode}}}}");
    lab.kubectl(&["-n", "flux-system", "get", "secret", name, "--template", &template])
}

#[test]
#[ignore = "needs a lab, helm, flux and sops"]
fn a_repository_for_flux_gets_its_cni_its_token_and_its_key() {
    let lab = Lab::fresh();
    lab.apply(&[agent("aws-node", true), agent("kube-proxy", false)].join("\n"));
    let registry = lab.public_registry();
    let chart = format!("{SHOWS_VALUES}\n---\n{}", agent("cilium", true));
    publish_chart(&lab, &registry, "cilium", "1.20.0", &chart);
    let mut reader = Reader::of("cilium-and-flux.md", &lab, &[]);
    reader.install("sops", &tool("sops/bin/sops"));
    reader.export([
        ("GIT_TOKEN", TOKEN),
        ("IMAGE", IMAGE),
        ("SOPS_DISABLE_VERSION_CHECK", "true"),
        ("SSL_CERT_FILE", &lab.file("ca.crt")),
    ]);
    let flux = Cmd::new("flux").args(["install", "--export"]).run().success().stdout;
    reader.work.write("clusters/prod/flux-system/gotk-components.yaml", flux);
    reader.work.write("infrastructure/cilium/kustomization.yaml", KUSTOMIZATION);
    reader
        .work
        .write("infrastructure/cilium/cilium.yaml", CILIUM.replace("CHARTS", &registry.reference("charts")));
    reader.work.write(".sops.yaml", SOPS_RULES);
    reader.shell("age-keygen -o age.key").success();

    reader.follow_through("cluster-init plan").stdout_has("DaemonSet kube-system/aws-node");
    assert!(!reader.work.read("bootstrap/git.sops.yaml").contains(TOKEN));

    // Flux's controllers cannot run here, so no run may wait for them.
    reader.export([("CLUSTER_INIT_NO_WAIT", "true")]);
    reader.follow_through("cluster-init run").never_shows(TOKEN);
    assert!(has_agent(&lab, "cilium") && !has_agent(&lab, "aws-node") && !has_agent(&lab, "kube-proxy"));
    reader.shell("helm get values -n kube-system cilium").success().stdout_has("k8sServiceHost: 10.200.0.1");
    assert_eq!(secret(&lab, "flux-system", "password"), TOKEN);
    assert_eq!(secret(&lab, "sops-age", "age.agekey").trim(), reader.work.read("age.key").trim());
    let root = lab.get("-n flux-system kustomization/flux-system");
    assert_eq!(root["spec"]["decryption"]["secretRef"]["name"], "sops-age");

    reader.follow_through("cluster-init job").stdout_has("-secrets created");
    reader.skip("cluster-init status --wait", "Flux's controllers cannot run here");

    reader.export([("GIT_TOKEN", "the-second-token")]);
    reader.follow_through("cluster-init run");
    assert_eq!(secret(&lab, "flux-system", "password"), "the-second-token");
    assert!(!reader.work.read("bootstrap/git.sops.yaml").contains("the-second-token"));
}
