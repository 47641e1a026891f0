//! Bundles in a real registry.

mod logins;
mod signatures;
mod source;

use std::fs;

use serde_json::{Value, json};

use crate::support::proxy::{Action, Proxy};
use crate::support::*;

/// Writes the ConfigMap `pulled`, with the var `colour` in it, and a PodTemplate with an image.
pub fn bundle(namespace: &str) -> Folder {
    let config = format!(
        "{{apiVersion: cluster-init/v1, name: pulled, vars: {{colour: red}}, \
         steps: [{{name: a, namespace: {namespace}, apply: [.]}}]}}"
    );
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: pulled}, data: {colour: '${vars.colour}'}}";
    let pod = "{apiVersion: v1, kind: PodTemplate, metadata: {name: pulled}, \
        template: {spec: {containers: [{name: a, image: 'quay.io/a/b:1'}]}}}";
    folder(&[("cluster-init.yaml", &config), ("a.yaml", map), ("b.yaml", pod)])
}

/// `cluster-init ARGS --plain-http`, with no logins.
pub fn plain(lab: &Lab, args: &[&str]) -> Cmd {
    lab.cluster_init(args).arg("--plain-http").env("DOCKER_CONFIG", "/nonexistent")
}

/// Returns the reference with its digest.
pub fn push(lab: &Lab, bundle: &Folder, reference: &str) -> String {
    plain(lab, &["push", bundle.path(), reference]).run().success().stdout.trim().into()
}

fn hex_of(pinned: &str) -> &str {
    pinned.rsplit(':').next().unwrap()
}

fn through(proxy: &Proxy, name: &str) -> String {
    format!("{}/{name}", proxy.url.replace("http://", "oci://"))
}

fn report(lab: &Lab) -> Value {
    lab.cluster_init(&["status", "-o", "json"]).run().json()
}

#[test]
#[ignore = "needs a lab"]
fn every_command_takes_what_was_pushed_and_a_repeat_pulls_nothing() {
    let lab = Lab::shared();
    let (registry, bundle, out) = (lab.plain_registry(), bundle("pushed"), folder(&[]));
    let proxy = Proxy::in_front_of(&format!("http://{}", registry.host), |_| Action::Pass);
    let tagged = through(&proxy, "team/platform:v1");
    let pinned = push(&lab, &bundle, &tagged);
    assert_eq!(push(&lab, &bundle, &tagged), pinned);
    assert_eq!(proxy.requests().iter().filter(|request| request.method == "POST").count(), 2);

    // Other clients agree on the digest and the content.
    let direct = format!("{}/team/platform:v1", registry.host);
    let digest = lab.registry_client("crane", &registry).args(["digest", &direct]).run().success().stdout;
    assert_eq!(pinned, format!("{tagged}@{}", digest.trim()));
    let oras = |args: &[&str]| {
        lab.registry_client("oras", &registry).args(args).arg("--plain-http").current_dir(out.path())
    };
    oras(&["pull", &direct]).run().success();
    let packed =
        plain(&lab, &["pack", bundle.path(), &out.join("own.pack"), "-o", "json"]).run().success().json();
    assert_eq!(fs::read(out.join("bundle.pack")).unwrap(), fs::read(out.join("own.pack")).unwrap());
    oras(&["push", &format!("{}/by-oras:v1", registry.host), "own.pack"]).run().success();
    plain(&lab, &["check", &registry.reference("by-oras:v1")]).run().success();

    assert_eq!(
        plain(&lab, &["check", &tagged, "-o", "json"]).run().success().json()["digest"],
        packed["digest"]
    );
    plain(&lab, &["render", &pinned]).run().success().stdout_has("colour: red");
    assert_eq!(plain(&lab, &["images", &pinned]).run().success().stdout, "quay.io/a/b:1\n");
    plain(&lab, &["pack", &pinned, &out.join("again.pack")]).run().success();
    plain(&lab, &["plan", &pinned]).run().success().stdout_has("pulled");
    plain(&lab, &["run", &tagged]).env("USER", "tester").run().success();
    let status = plain(&lab, &["status", &pinned]).run().success().never_shows("another pack");
    status.stdout_has(&format!("from {pinned}")).stdout_has("run by tester@");
    let first = report(&lab);
    assert_eq!(
        [&first["version"], &first["packSha256"]],
        [&json!(env!("CARGO_PKG_VERSION")), &packed["sha256"]]
    );

    let requests_of = |args: &[&str]| {
        let before = proxy.requests().len();
        plain(&lab, args).run().success();
        proxy.requests().len() - before
    };
    let mark = lab.audit_mark();
    assert_eq!([requests_of(&["run", &pinned]), requests_of(&["run", &tagged])], [0, 1]);
    assert!(lab.writes_since(mark).is_empty());
    assert_eq!(requests_of(&["run", &pinned, "--force"]), 2);
    for colour in ["blue", "green"] {
        let file = out.write("vars.yaml", format!("colour: {colour}"));
        assert_eq!([(); 2].map(|()| requests_of(&["run", &pinned, "--var-file", &file])), [2, 0]);
        assert_eq!(lab.get("-n pushed configmap/pulled")["data"]["colour"], colour);
    }
    plain(&lab, &["run", &pinned]).env("CLUSTER_INIT_VARS_COLOUR", "grey").run().success();
    plain(&lab, &["run", &pinned]).run().success();
    assert_eq!(lab.get("-n pushed configmap/pulled")["data"]["colour"], "red");
    let before_mirror = report(&lab);
    assert_eq!(requests_of(&["run", &pinned, "--mirror=quay.io=mirror.test"]), 2);

    // The digests cover plain files, so a step that is kept from an earlier pack of those needs no warning.
    let config = bundle.read("cluster-init.yaml");
    bundle.write(
        "cluster-init.yaml",
        config.replace("]}]}", "]}, {name: b, waitFor: [{kind: Namespace, name: pushed}]}]}"),
    );
    let longer = push(&lab, &bundle, &tagged);
    plain(&lab, &["plan", &longer, "--mirror=quay.io=mirror.test"])
        .run()
        .success()
        .stdout_has("recorded as done")
        .never_shows("another pack");

    let history = &report(&lab)["history"];
    assert_eq!(
        (history.as_array().unwrap().len(), &history[0]["startedAt"]),
        (5, &before_mirror["startedAt"])
    );
    lab.cluster_init(&["status"]).run().success().stdout_has("EARLIER RUNS");
}

#[test]
#[ignore = "needs a lab"]
fn content_that_differs_from_its_digest_is_refused() {
    let lab = Lab::shared();
    let registry = lab.plain_registry();
    let bundle = bundle("changed");
    let pushed = plain(&lab, &["push", bundle.path(), &registry.reference("platform:v1"), "-o", "json"]);
    let pushed = pushed.run().success().json();
    let (pinned, mark) = (pushed["reference"].as_str().unwrap(), lab.audit_mark());
    plain(&lab, &["run", &registry.reference("platform:v2")])
        .run()
        .exits(2)
        .stderr_has("no such repository, tag");
    lab.cluster_init(&["run", pinned]).run().exits(3).stderr_has("--plain-http");

    // The time in a gzip header is in no checksum of the pack's own.
    let layer = registry.blob(pushed["sha256"].as_str().unwrap());
    let mut bytes = fs::read(&layer).unwrap();
    bytes[4] ^= 1;
    fs::write(layer, bytes).unwrap();
    plain(&lab, &["run", pinned])
        .run()
        .exits(3)
        .stderr_has(&format!("in place of sha256:{}", pushed["sha256"].as_str().unwrap()));

    let manifest = registry.blob(hex_of(pinned));
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replace("bundle.pack", "others.pack"))
        .unwrap();
    plain(&lab, &["run", pinned])
        .run()
        .exits(3)
        .stderr_has(&format!("in place of sha256:{}", hex_of(pinned)));
    assert!(lab.writes_since(mark).is_empty());
}

#[test]
#[ignore = "needs a lab and helm"]
fn status_and_plan_say_when_another_packs_content_ran() {
    let lab = Lab::shared();
    let config = "{apiVersion: cluster-init/v1, name: minted, vars: {colour: red}, steps: [\
        {name: chart, namespace: minted, apply: [{helm: {chart: ./chart}}]}, \
        {name: plain, include: base, vars: {colour: '${vars.colour}'}}]}";
    let (base, bundle) = (bundle("minted"), folder(&[]));
    for name in ["cluster-init.yaml", "a.yaml"] {
        bundle.write(&format!("base/{name}"), base.read(name));
    }
    bundle.write("cluster-init.yaml", config);
    bundle.write("chart/Chart.yaml", "{apiVersion: v2, name: minted, version: 1.0.0}");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: minted}\nstringData:\n  password: {{ randAlphaNum 20 | quote }}";
    bundle.write("chart/templates/secret.yaml", secret);
    let [first, second] = ["first.pack", "second.pack"].map(|name| {
        cluster_init(&["pack", bundle.path(), &bundle.join(name)]).run().success();
        bundle.join(name)
    });
    let refused = cluster_init(&["push", &first, "oci://127.0.0.1:1/minted"]).run().exits(2);
    refused.stderr_has("generated passwords or keys").stderr_has("--allow-secrets");

    const OTHER: &str = "the content that ran was another pack's";
    const GREY: &str = "--var=colour=grey";
    // This is what a Job runs: the same content in a pack with other bytes.
    let repacked = bundle.join("repacked.pack");
    cluster_init(&["pack", &first, &repacked, GREY]).run().success();
    lab.cluster_init(&["run", &repacked]).run().success();
    lab.cluster_init(&["status", &first, GREY]).run().success().never_shows(OTHER);
    lab.cluster_init(&["plan", &first, GREY]).run().success().never_shows(OTHER);
    lab.cluster_init(&["status", &second, GREY]).run().success().stderr_has(OTHER);
    lab.cluster_init(&["plan", &second, GREY]).run().success().stdout_has(OTHER);
    lab.cluster_init(&["run", &second, GREY]).run().success().stderr_has(OTHER);

    // A run of the second pack that leaves the chart alone does not vouch for it.
    lab.cluster_init(&["run", &second, "--var", "colour=blue"]).run().success();
    let status = || lab.cluster_init(&["status", &second, "--var", "colour=blue"]).run().success();
    status().stderr_has("in the steps chart;");
    lab.cluster_init(&["run", &second, "--var", "colour=blue", "--step", "chart"]).run().success();
    status().never_shows(OTHER);
}
