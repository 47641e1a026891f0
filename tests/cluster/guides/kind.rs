//! `docs/kind.md`, on a control plane with objects that are named like kind's.

use super::*;

const NO_KIND: &str = "kind needs Docker and its node image";

#[test]
#[ignore = "needs a lab and upstream manifests"]
fn a_first_bundle_and_then_upstream_calico() {
    let lab = Lab::fresh();
    lab.apply(&[agent("kindnet", true), agent("kube-proxy", false)].join("\n"));
    let mut reader = Reader::of("kind.md", &lab, &[]);
    cache_upstream(&reader, "calico.yaml");

    reader.skip("kind create cluster", NO_KIND);
    reader.fails("cluster-init check hello", 2);
    reader.edit("hello/settings.yaml", "${vars.stag}", "${vars.stage}");
    let plan = if lab.is_too_old_for_calico() {
        reader.fails("cluster-init plan calico", 3).stdout_has("isCIDR")
    } else {
        reader.follow_through("cluster-init plan calico")
    };
    plan.stdout_has("DaemonSet kube-system/kindnet");
    assert_eq!(lab.get("-n hello configmap/settings")["data"]["stage"], "dev");

    reader.skip("docker build", "it needs Docker, and downloads its base image");
    reader.skip("kind load docker-image", NO_KIND);
    reader.follow_through("cluster-init job calico").stdout_has("job.batch/cluster-init-");
    reader.skip("cluster-init status --wait", "Calico's images cannot be pulled");
    reader.skip("kind delete cluster", NO_KIND);
}
