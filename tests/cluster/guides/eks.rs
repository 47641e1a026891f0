//! `docs/eks.md`, as far as Terraform's plan. `lambda::terraform` applies the module.

use super::*;

const NO_EKS: &str = "it needs real EKS, with nodes that run Cilium";

#[test]
#[ignore = "needs a lab, moto, OpenTofu and upstream manifests"]
fn the_function_with_upstream_argo_cd_is_packed_and_terraform_plans_it() {
    let lab = Lab::shared();
    let (moto, registry) = (lab.moto(), lab.public_registry());
    publish_chart(&lab, &registry, "cilium", "1.20.0", SHOWS_VALUES);
    let mut reader = Reader::of("eks.md", &lab, &[]);
    let tofu = format!("{}-terraform", tool("").trim_end_matches('/'));
    reader.install("terraform", &format!("{tofu}/bin/tofu"));
    reader.export(moto.env());
    reader.export([
        ("TF_CLI_CONFIG_FILE", format!("{tofu}/tofurc")),
        ("TF_CLI_ARGS", "-no-color".into()),
        ("SSL_CERT_FILE", lab.file("ca.crt")),
    ]);
    cache_upstream(&reader, "argocd-install.yaml");
    std::os::unix::fs::symlink(project_path("manifests"), reader.work.join("manifests")).unwrap();

    // Nothing starts the function here, so any static program will do.
    reader.skip("binary=$(scripts/build)", "it takes minutes, and scripts/test has done it");
    reader.shell("binary=/bin/busybox").success();
    reader.skip("aws secretsmanager create-secret", "the lab does not install the AWS CLI");
    let own_chart = format!("chart: {}", registry.reference("charts/cilium"));
    let bundle = "infra/example/platform/cluster-init.yaml";
    reader.edit(bundle, "repo: https://helm.cilium.io\n          chart: cilium", &own_chart);

    reader.skip("terraform init", "it downloads the provider, which the lab has already");
    reader.shell("terraform get").success();
    reader.follow_through("terraform plan");
    reader.skip("terraform apply", NO_EKS);
    reader.skip("terraform output", NO_EKS);

    // The event that Terraform would send must have every var that the pack still needs.
    reader.shell("terraform show -json prod.plan | jq .variables.vars.value > vars.json").success();
    reader
        .shell("unzip function.zip bundle.pack && cluster-init check bundle.pack --var-file vars.json")
        .success();
}
