//! `docs/air-gap.md`, on a real node that can reach nothing but its registry and Git.

use std::collections::BTreeSet;

use serde_json::Value;

use super::*;

const CONFIG: &str = r#"
apiVersion: cluster-init/v1
name: platform
vars:
  repo:
steps:
  - name: network
    replaces: [cni, kube-proxy, coredns]
    apply: [network.yaml]
  - name: argocd
    namespace: argocd
    apply: [argocd.yaml]
  - name: handoff
    argocd:
      root: {repo: "${vars.repo}", path: apps, revision: main}
"#;
const FROM_GIT: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: from-git, namespace: default}}";

/// The registry of each of the lab's images, and the public one that the guide names for it.
const PUBLIC: [(&str, &str); 3] =
    [("quay.io", "quay.io"), ("public.ecr.aws", "public.ecr.aws"), ("lab.test", "ghcr.io")];

/// Writes the files that the guide starts with, and puts the bundle's images in `outside`.
fn prepare(lab: &Lab, reader: &Reader, outside: &Registry) {
    let published = |text: &str| {
        PUBLIC.iter().fold(text.to_owned(), |text, (ours, public)| {
            text.replace(&format!("{ours}/"), &format!("{}/{public}/", outside.host))
        })
    };
    reader.work.write("platform/cluster-init.yaml", CONFIG);
    let originals = folder(&[]);
    for (name, path) in [("network.yaml", "network.yaml"), ("argocd.yaml", "story/argocd.yaml")] {
        let manifests = fs::read_to_string(project_path(&format!("scripts/lab/{path}"))).unwrap();
        reader.work.write(&format!("platform/{name}"), published(&manifests));
        originals.write(name, manifests);
    }
    fs::copy(lab.file("ca.crt"), reader.work.join("ca.crt")).unwrap();

    let archives = folder(&[]);
    let archive = |image: &str| archives.join(&format!("{}.tar", image.replace(['/', ':'], "_")));
    let save = |command: &[&str]| lab.exec(command).env("LAB_SAVE_IMAGES", archives.path()).run().success();
    save(&["lab", "image", "lab.test/busybox:1", &lab.file("busybox")]);
    save(&["images", "kube-proxy", "coredns", "argocd", "cluster-init", &binary()]);
    fs::rename(archive(IMAGE), reader.work.join("image.tar")).unwrap();
    for image in cluster_init(&["images", originals.path()]).run().success().stdout.lines() {
        lab.registry_client("crane", outside)
            .args(["push", &archive(image), &published(image)])
            .run()
            .success();
    }
}

/// The node's own login covers only the mirrors, so the Job's image and its bundle still need the pull Secret.
fn log_node_in(lab: &Lab, registry: &Registry) {
    let login = json!({"username": "ci", "password": Registry::PASSWORD});
    let auths = ["quay", "ecr", "ghcr"].map(|mirror| (format!("{}/{mirror}", registry.host), login.clone()));
    let config = json!({"auths": Value::from_iter(auths)});
    lab.exec(&["tee", "/var/lib/kubelet/config.json"]).stdin(config.to_string()).run().success();
}

#[test]
#[ignore = "needs a lab with a node"]
fn a_job_pulls_a_signed_bundle_and_reaches_a_synced_argo_cd_through_the_mirror() {
    let lab = Lab::with_node();
    let (outside, inside) = (lab.public_registry(), lab.private_registry());
    let repo = lab.git_repo("platform", &[("apps/from-git.yaml", FROM_GIT)]);
    let public = PUBLIC.map(|(_, name)| (name, format!("{}/{name}", outside.host)));
    let own_values = public.iter().map(|(name, own)| (*name, own.as_str()));
    let own_values = Vec::from_iter(own_values.chain([("registry.example.com", inside.host.as_str())]));
    let mut reader = Reader::of("air-gap.md", &lab, &own_values);
    reader.install("cosign", &tool("cosign/bin/cosign"));
    reader.export([
        ("PASSWORD", Registry::PASSWORD),
        ("COSIGN_PASSWORD", ""),
        ("SSL_CERT_FILE", &lab.file("ca.crt")),
    ]);
    reader.work.write("prod.yaml", format!("repo: {}", repo.url));
    prepare(&lab, &reader, &outside);
    log_node_in(&lab, &inside);

    reader.follow_to("cluster-init job");
    drop(outside);
    reader.shell("unset SSL_CERT_FILE").success();
    let on_node = lab.exec(&["ctr", "-n", "k8s.io", "images", "list", "--quiet"]).run().success();
    for name in ["argocd", "redis", "coredns", "kube-proxy", "cluster-init"] {
        assert!(!on_node.stdout.contains(name), "{on_node}");
    }
    let status = reader.follow_through("cluster-init status --wait");

    let pinned = reader.shell("printf %s $bundle").success().stdout;
    status.stdout_has(&format!("from {pinned}")).stdout_has("run by Job kube-system/");
    let job = wait_for_the_job(&lab);
    assert!(job.pods.len() == 1 && job.logs.contains("is signed by the key"), "{}", job.logs);
    let root = &lab.get("-n argocd applications/root")["status"];
    assert_eq!([&root["sync"]["status"], &root["health"]["status"]], ["Synced", "Healthy"]);
    assert!(lab.try_get("configmap/from-git").is_some());

    let running = lab.kubectl(&["get", "pods", "-A", "-o", "jsonpath={.items[*].spec..image}"]);
    let running = BTreeSet::from_iter(running.split(' ').filter(|image| !image.contains("/cluster-init:")));
    let listed = r#"cluster-init images platform --var-file prod.yaml "${mirrors[@]}" -o json 2> /dev/null"#;
    let listed = reader.shell(listed).success().json();
    let mirrored =
        listed["images"].as_array().unwrap().iter().map(|image| image["mirrored"].as_str().unwrap());
    assert_eq!(running, BTreeSet::from_iter(mirrored));

    // Given the tag, `job` pins it. It copies neither the bundle nor the login.
    let by_tag =
        "cluster-init job oci://$registry/platform:v1 --image a --registry-ca ca.crt --var-file prod.yaml";
    reader
        .shell(by_tag)
        .success()
        .stdout_has(&pinned)
        .never_shows("kind: Secret")
        .never_shows(Registry::PASSWORD);
}
