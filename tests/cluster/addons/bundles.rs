//! The shipped EKS and kind bundles, as far as they go with no nodes and no network.

use super::*;

const ROLE: &str = "arn:aws:iam::111122223333:role/test";

/// Stands in for a chart that cannot be downloaded. It shows the values that it was given.
const CHART: [(&str, &str); 2] = [
    ("chart/Chart.yaml", "{apiVersion: v2, name: stand-in, version: 1.0.0}"),
    (
        "chart/templates/values.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values}\ndata: {values: {{ toJson .Values | quote }} }",
    ),
];

/// A shipped bundle, with its downloads in a cache and the stand-in for its chart.
struct Shipped {
    bundle: Folder,
    cache: Folder,
}

impl Shipped {
    fn from_upstream(name: &str) -> Self {
        let (bundle, cache) = (folder(&[]), folder(&[]));
        cluster_init(&["new", name, bundle.path()]).run().success();
        for path in ["argocd-install.yaml", "calico.yaml"].map(upstream) {
            let sum = Cmd::new("sha256sum").arg(&path).run().success().stdout;
            cache.write(&sum[..64], fs::read(path).unwrap());
        }
        let settings = bundle.read("cluster-init.yaml");
        let mut lines: Vec<_> = settings.lines().collect();
        if let Some(helm) = lines.iter().position(|line| line.ends_with("- helm:")) {
            lines.splice(helm + 1..helm + 4, ["          chart: ./chart"]);
            CHART.iter().for_each(|(file, text)| drop(bundle.write(file, text)));
        }
        bundle.write("cluster-init.yaml", lines.join("\n"));
        Self { bundle, cache }
    }

    fn run(&self, lab: &Lab, vars: &[&str]) -> Cmd {
        let report = format!("kube-system/report-{}", fastrand::u32(..));
        let mut run = run_without_nodes(lab, &self.bundle).args([
            "--cache-dir",
            self.cache.path(),
            "--report",
            &report,
        ]);
        if self.bundle.read("cluster-init.yaml").contains("argocd:") {
            run = run.args(["--var", "repo=https://git.example.com/a.git", "--secret", "admin=env:ADMIN"]);
        }
        run.env("ADMIN", "correct-horse").args(vars.iter().flat_map(|var| ["--var", var]))
    }
}

fn chart_values(lab: &Lab) -> Value {
    serde_json::from_str(text(&lab.get("-n kube-system configmap/values"), "/data/values")).unwrap()
}

fn env<'a>(container: &'a Value, name: &str) -> Vec<&'a Value> {
    let variables = container["env"].as_array().unwrap().iter();
    variables.filter(|variable| variable["name"] == name).map(|variable| &variable["value"]).collect()
}

fn pod_of(lab: &Lab, workload: &str) -> Value {
    lab.get(&format!("-n kube-system {workload}"))["spec"]["template"].clone()
}

#[test]
#[ignore = "needs a lab, helm and upstream manifests"]
fn upstream_bundles_that_keep_the_vpc_cni() {
    let lab = Lab::fresh();
    install_upstream_eks_addons(&lab);

    let vars = [&format!("cniRole={ROLE}"), &format!("nodeRole={ROLE}"), "nodes=self-managed"];
    Shipped::from_upstream("eks-vpc-cni").run(&lab, &vars).run().success();
    let account = lab.get("-n kube-system serviceaccount/aws-node");
    assert_eq!(account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], ROLE);
    let containers = &pod_of(&lab, "daemonset/aws-node")["spec"]["containers"];
    assert_eq!(env(&containers[0], "ENABLE_PREFIX_DELEGATION"), ["true"]);
    assert_eq!(containers.as_array().unwrap().len(), 2);
    assert!(text(&lab.get("-n kube-system configmap/aws-auth"), "/data/mapRoles").contains(ROLE));

    // The second round finds no annotation to remove.
    let mut restarts = Vec::new();
    for _ in 0..2 {
        Shipped::from_upstream("eks-fargate").run(&lab, &[]).run().success();
        let annotations = &pod_of(&lab, "deployment/coredns")["metadata"]["annotations"];
        assert!(annotations["eks.amazonaws.com/compute-type"].is_null());
        restarts.push(text(annotations, "/kubectl.kubernetes.io~1restartedAt").to_owned());
    }
    assert_ne!(restarts[0], restarts[1]);
    lab.get("-n argocd deployment/argocd-server");

    lab.apply_as("test", &fs::read_to_string(upstream("aws-load-balancer-crds.yaml")).unwrap());
    lab.await_served("targetgroupbindings.elbv2.k8s.aws");
    let blue_green = Shipped::from_upstream("eks-blue-green");
    let vars =
        ["clusterName=green", "region=eu-west-1", "vpcId=vpc-1", "controllerRole=role", "targetGroup=group"];
    blue_green.run(&lab, &vars).run().success();
    assert_eq!(chart_values(&lab)["clusterName"], "green");
    assert!(lab.try_get("-n ingress targetgroupbinding/ingress").is_none(), "joined before the ingress");
    lab.kubectl(&["create", "namespace", "ingress"]);
    blue_green.run(&lab, &vars).args(["--step", "join"]).run().success();
    let binding = &lab.get("-n ingress targetgroupbinding/ingress")["spec"];
    assert_eq!(
        (&binding["multiClusterTargetGroup"], &binding["serviceRef"]["port"]),
        (&json!(true), &json!(80))
    );
}

#[test]
#[ignore = "needs a lab, helm and upstream manifests"]
fn upstream_bundles_that_install_calico() {
    let lab = Lab::fresh();
    let has = |daemon_set: &str| lab.try_get(&format!("-n kube-system daemonset/{daemon_set}")).is_some();
    let restore = || drop(lab.cluster_init(&["restore"]).run().success());

    lab.apply(&daemon_set("kindnet").to_string());
    let outcome = Shipped::from_upstream("kind").run(&lab, &[]).run();
    if lab.is_too_old_for_calico() {
        outcome.exits(3).stderr_has("isCIDR").stderr_has("nothing was replaced");
        return assert!(has("kindnet") && !has("calico-node"));
    }
    outcome.success().never_shows(".conflist");
    assert!(has("calico-node") && !has("kindnet"));
    restore();
    lab.kubectl(&["-n", "kube-system", "delete", "daemonset/kindnet"]);

    install_upstream_eks_addons(&lab);
    let calico = Shipped::from_upstream("eks-calico");
    calico
        .run(&lab, &["podCidr=10.9.0.0/16"])
        .args(["--step", "network"])
        .run()
        .success()
        .never_shows(".conflist");
    let container = &pod_of(&lab, "daemonset/calico-node")["spec"]["containers"][0];
    assert_eq!(env(container, "CALICO_IPV4POOL_CIDR"), ["10.9.0.0/16"]);
    assert_eq!(env(container, "CALICO_IPV4POOL_VXLAN"), ["Always"]);
    assert!(!container.to_string().contains("bird"));
    assert!(has("kube-proxy") && !has("aws-node"));
    restore();
    assert!(has("aws-node") && !has("calico-node"));
}

#[test]
#[ignore = "needs a lab, helm and upstream manifests"]
fn upstream_bundle_that_installs_cilium() {
    let lab = Lab::fresh();
    install_upstream_eks_addons(&lab);
    Shipped::from_upstream("eks-cilium").run(&lab, &[]).run().success();
    let values = chart_values(&lab);
    assert_eq!((&values["k8sServiceHost"], &values["k8sServicePort"]), (&json!(NODE_IP), &json!("6443")));
    for name in ["kube-proxy", "aws-node"] {
        assert!(lab.try_get(&format!("-n kube-system daemonset/{name}")).is_none());
    }
    assert!(
        text(&pod_of(&lab, "deployment/coredns"), "/spec/containers/0/image").starts_with("registry.k8s.io")
    );
}
