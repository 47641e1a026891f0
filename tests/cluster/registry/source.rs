//! The source `oci`, with artifacts from the real `flux push artifact`.

use super::plain;
use crate::support::*;

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{kept: '${{vars.a}}'}}\n")
}

#[test]
#[ignore = "needs a lab"]
fn a_flux_artifact_is_read_as_its_directory_would_be() {
    let lab = Lab::shared();
    let (registry, cache) = (lab.plain_registry(), folder(&[]));
    let published = folder(&[
        ("plain/b.yaml", &config_map("b")),
        ("plain/a/z.yml", &config_map("a")),
        ("plain/.hidden.yaml", &config_map("hidden")),
        ("plain/README.md", "Not a manifest."),
        ("overlay/kustomization.yaml", "{resources: [c.yaml], namePrefix: built-}"),
        ("overlay/c.yaml", &config_map("c")),
        ("unpinned/kustomization.yaml", "resources: [base]"),
        ("unpinned/base/kustomization.yaml", "resources: ['http://127.0.0.1:1/a.yaml']"),
    ]);
    let tagged = registry.reference("manifests:v1");
    let flux = lab.registry_client("flux", &registry).args([
        "push",
        "artifact",
        &tagged,
        "--path",
        published.path(),
    ]);
    let flux = flux.args([
        "--source=https://git.example.com/a",
        "--revision=v1",
        "--insecure-registry",
        "--output=json",
    ]);
    let pinned = format!("{tagged}@{}", flux.run().success().json()["digest"].as_str().unwrap());

    let bundle = folder(&[]);
    let with = |entry: &str, command: &str| {
        bundle.write(
            "cluster-init.yaml",
            format!("{{apiVersion: cluster-init/v1, name: a, steps: [{{name: a, apply: [{entry}]}}]}}"),
        );
        plain(&lab, &[command, bundle.path(), "--cache-dir", cache.path()])
    };
    with(&format!("{{oci: '{tagged}'}}"), "check").run().exits(2).stderr_has(&format!("oci: {pinned}"));
    with(&format!("{{oci: '{pinned}'}}"), "check").run().exits(2).stderr_has("`subPath: overlay`");
    with(&format!("{{oci: '{pinned}', subPath: absent}}"), "check")
        .run()
        .exits(2)
        .stderr_has("no manifests in");
    with(&format!("{{oci: '{pinned}', subPath: unpinned}}"), "check")
        .run()
        .exits(2)
        .stderr_has("downloads `http://127.0.0.1:1/a.yaml`, which its digest does not pin");
    plain(&lab, &["check", &pinned]).run().exits(2).stderr_has("a Flux artifact");

    // From here on, the cache has it all.
    drop(registry);
    let both = format!(
        "{{oci: '{}', subPath: ./plain/}}, {{oci: '{pinned}', subPath: overlay}}",
        &pinned["oci://".len()..]
    );
    with(&both, "pack").arg(cache.join("a.pack")).run().success();
    let rendered = cluster_init(&["render", &cache.join("a.pack"), "-o", "json"]).run().success().json();
    let items = rendered["items"].as_array().unwrap();
    assert_eq!(Vec::from_iter(items.iter().map(|item| &item["metadata"]["name"])), ["a", "b", "built-c"]);
    assert!(items.iter().all(|item| item["data"]["kept"] == "${vars.a}"));
}
