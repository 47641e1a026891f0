//! The templates for EKS clusters with no default add-ons, with Auto Mode and with Karpenter.

use serde_json::Value;

use crate::support::*;

const ARN: &str = "arn:aws:eks:eu-west-1:111122223333:cluster/prod";

/// Writes out a template and runs it with no nodes. A stand-in takes the place of its chart.
fn run(lab: &Lab, template: &str, vars: &[&str]) -> Cmd {
    let (bundle, cache) = (lab.file(template), lab.file("cache"));
    cluster_init(&["new", template, &bundle]).run().success();
    std::fs::create_dir_all(&cache).unwrap();
    for path in ["argocd-install.yaml", "aws-k8s-cni.yaml"].map(upstream) {
        let sum = Cmd::new("sha256sum").arg(&path).run().success().stdout;
        std::fs::copy(path, format!("{cache}/{}", &sum[..64])).unwrap();
    }
    let file = format!("{bundle}/cluster-init.yaml");
    let remote = "oci://public.ecr.aws/karpenter/karpenter\n          version: ${vars.karpenterVersion}";
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace(remote, "./chart")).unwrap();
    std::fs::create_dir_all(format!("{bundle}/chart/templates")).unwrap();
    std::fs::write(format!("{bundle}/chart/Chart.yaml"), "{apiVersion: v2, name: stand-in, version: 1.0.0}")
        .unwrap();
    let values = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values}\ndata: {values: {{ toJson .Values | quote }} }";
    std::fs::write(format!("{bundle}/chart/templates/values.yaml"), values).unwrap();

    let report = format!("kube-system/{template}");
    let run = lab.cluster_init(&["run", &bundle, "--no-wait", "--cache-dir", &cache, "--report", &report]);
    run.args(vars.iter().flat_map(|var| ["--var", var]))
}

#[test]
#[ignore = "needs a lab, helm and upstream manifests"]
fn upstream_templates_for_bare_auto_mode_and_karpenter_clusters() {
    let lab = Lab::fresh();
    let repo = "repo=https://git.example.com/a.git";
    run(&lab, "eks-bare", &["cniRole=role", "kubeProxyVersion=v1.34.3", "registry=ecr.test"]).run().success();
    let account = lab.get("-n kube-system serviceaccount/aws-node");
    assert_eq!(account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], "role");
    let cni = lab.get("-n kube-system daemonset/aws-node")["spec"].to_string();
    assert!(cni.matches("ecr.test/").count() == 3 && !cni.contains("us-west-2"), "{cni}");
    assert!(lab.get("-n kube-system daemonset/kube-proxy")["spec"].to_string().contains(NODE_IP));
    assert_eq!(lab.get("-n kube-system service/kube-dns")["spec"]["clusterIP"], "10.100.0.10");

    lab.define(&open_crd("karpenter.sh/v1", "NodePool", "nodepools", "Cluster"));
    lab.define(&open_crd("karpenter.k8s.aws/v1", "EC2NodeClass", "ec2nodeclasses", "Cluster"));
    let vars = ["clusterName=prod", "controllerRole=role", "nodeRole=nodes", "amiAlias=al2023@latest", repo];
    run(&lab, "eks-karpenter", &vars)
        .args(["--secret", "admin=env:ADMIN"])
        .env("ADMIN", "correct-horse")
        .run()
        .success();
    let values = lab.get("-n karpenter configmap/values");
    let values: Value = serde_json::from_str(values["data"]["values"].as_str().unwrap()).unwrap();
    assert_eq!([&values["dnsPolicy"], &values["settings"]["clusterName"]], ["Default", "prod"]);
    assert_eq!(lab.get("ec2nodeclass/default")["spec"]["role"], "nodes");

    lab.define(&open_crd("argoproj.io/v1alpha1", "Application", "applications", "Namespaced"));
    lab.define(&open_crd("argoproj.io/v1alpha1", "AppProject", "appprojects", "Namespaced"));
    run(&lab, "eks-auto-mode", &[&format!("clusterArn={ARN}"), repo]).run().success();
    assert_eq!(lab.get("storageclass/auto-ebs")["provisioner"], "ebs.csi.eks.amazonaws.com");
    assert_eq!(
        lab.get("nodepool/workloads")["spec"]["template"]["spec"]["nodeClassRef"]["kind"],
        "NodeClass"
    );
    assert_eq!(lab.get("-n argocd application/root")["spec"]["destination"]["server"], ARN);
}
