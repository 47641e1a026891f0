//! What `push` and `oci://` refuse. The cluster tests use a real registry.

use http::Response;
use serde_json::json;

use crate::{
    bundles::bundle,
    support::{
        proxy::{Action, Proxy},
        *,
    },
};

const KEY: &str = "-----BEGIN PUBLIC KEY-----\n\
    MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEOuUe9jfMRQDLtaWGKsSwHceL48sO\n\
    7HIvKxW+jFK1sZfROHpRto9PEVefGQq88FqBZLtk/HLIoEYb85eWOfWjPQ==\n-----END PUBLIC KEY-----";
const ED25519_KEY: &str = "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAAAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=\n-----END PUBLIC KEY-----";

const INCLUDED: &str = "{apiVersion: cluster-init/v1, name: base, steps: [{name: a, namespace: a, \
    apply: [{path: ../both.txt, except: [{kind: Secret, name: dropped}]}]}]}";

fn reference(server: &Proxy) -> String {
    server.url.replace("http://", "oci://") + "/platform:v1"
}

fn secret(name: &str, value: &str) -> String {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": value}}).to_string()
}

#[test]
fn push_refuses_plain_credentials_unless_told_to_go_on() {
    // This registry has every blob already, and takes any manifest.
    let registry = Proxy::alone(|_| Action::Answer(Response::new(String::new())));
    let files = [
        ("late.yaml", secret("late", "${secrets.a}")),
        ("plain.yaml", secret("plain", "hush-hush")),
        ("var.yaml", secret("var", "${vars.a}")),
        ("both.txt", format!("{}\n---\n{}", secret("empty", ""), secret("dropped", "hush-hush"))),
        ("base/cluster-init.yaml", INCLUDED.into()),
    ];
    let files = Vec::from_iter(files.iter().map(|(name, text)| (*name, text.as_str())));
    let repo = "root: {repo: 'https://git.example.com/a.git', path: apps}";
    let pull_secret = |password: &str| {
        format!(
            "apply: [{{registrySecret: {{name: pull, registry: a.test, username: ci, password: {password}}}}}]"
        )
    };
    let skipped = |work: &str| format!("when: {{vars.env: prod}}, {work}");
    for (work, flags, refusal) in [
        ("apply: [late.yaml, var.yaml]", &[][..], None),
        (&format!("argocd: {{adminPassword: '${{secrets.a}}', {repo}}}"), &[], None),
        ("apply: [plain.yaml]", &["--allow-secrets"], None),
        ("apply: [plain.yaml]", &[], Some("the Secret plain in plain text: password")),
        ("apply: [var.yaml]", &["--var=a=hush-hush"], Some("the Secret var in plain text")),
        ("include: base", &[], Some("the Secret dropped in")),
        (&pull_secret("'${secrets.a}'"), &[], None),
        (&pull_secret("hush-hush"), &[], Some("the Secret pull in")),
        (
            &format!("argocd: {{adminPassword: hush-hush, {repo}}}"),
            &[],
            Some("`adminPassword` in plain text"),
        ),
        (&skipped(&pull_secret("'${vars.a}'")), &[], None),
        (&skipped(&pull_secret("'${vars.a}'")), &["--var=a=hush-hush"], Some("`password` in plain text")),
        (
            &skipped("flux: {source: {url: 'https://git.example.com/a', bearerToken: hush-hush}}"),
            &[],
            Some("`bearerToken` in plain text"),
        ),
    ] {
        let config =
            format!("vars: {{a: , env: dev}}\nsecrets: {{a: {{env: A}}}}\nsteps: [{{name: a, {work}}}]");
        let (bundle, before) = (bundle(&config, &files), registry.requests().len());
        let pushed =
            cluster_init(&["push", bundle.path(), &reference(&registry), "--plain-http"]).args(flags).run();
        match refusal {
            None => pushed.success().stdout_has("/platform:v1@sha256:"),
            Some(why) => pushed.exits(2).stderr_has(why).stderr_has("--allow-secrets"),
        }
        .never_shows("hush-hush");
        assert_eq!(registry.requests().len() == before, refusal.is_some());
    }

    let config =
        format!("vars: {{dbPassword: , env: dev}}\nsteps: [{{name: a, {}}}]", skipped("apply: [db.yaml]"));
    let bundle = bundle(&config, &[("db.yaml", &secret("db", "${vars.dbPassword}"))]);
    let push = cluster_init(&["push", bundle.path(), &reference(&registry), "--plain-http"]);
    let pushed = push.arg("--var=dbPassword=hush-hush").run().success();
    pushed.stderr_has("the var `dbPassword` in plain text").never_shows("hush-hush");
}

#[test]
fn a_key_is_never_silently_ignored() {
    let bundle = folder(&[("a.yaml", &secret("a", ""))]);
    for command in ["run", "plan", "status", "check", "render"] {
        cluster_init(&[command, bundle.path(), "--verify-key", KEY])
            .run()
            .exits(2)
            .stderr_has("has a signature");
    }
    let job = cluster_init(&["job", "--image", IMAGE, "--config-map", "a", "--verify-key", KEY]);
    job.run().exits(2).stderr_has("has no signature");
    let status = cluster_init(&["status", "--verify-key", KEY]);
    status.run().exits(2).stderr_has("name the bundle");
    for (key, why) in [
        ("", "it is empty"),
        ("/nonexistent", "cannot read"),
        (&bundle.join("a.yaml"), "no PEM public key"),
        ("awskms:///alias/a", "cosign public-key"),
        (ED25519_KEY, "is not ECDSA"),
    ] {
        let check = cluster_init(&["check", "oci://127.0.0.1:1/a"]).env("CLUSTER_INIT_VERIFY_KEY", key);
        check.run().exits(2).stderr_has(why);
    }
}

#[test]
fn a_wrong_reference_is_bad_usage() {
    let bundle = folder(&[("a.yaml", &secret("a", ""))]);
    let pinned = format!("oci://127.0.0.1:1/a@sha256:{}", "0".repeat(64));
    for (args, why) in [
        (&["push", bundle.path(), "127.0.0.1:1/a"][..], "must start with oci://"),
        (&["push", bundle.path(), &pinned], "give a tag"),
        (&["pack", bundle.path(), &pinned], "use `push`"),
        (&["check", &pinned, "--offline"], "--offline cannot pull"),
        (&["run", "oci://ci:hush-hush@127.0.0.1:1/a"], "cannot hold a login"),
    ] {
        cluster_init(args).run().exits(2).stderr_has(why).never_shows("hush-hush");
    }
}

#[test]
fn a_registry_that_misbehaves_gets_a_clear_error() {
    let manifest = |digest: &str, size: u64| {
        let kind = "application/vnd.cluster-init.pack.v1.tar+gzip";
        json!({"layers": [{"mediaType": kind, "digest": digest, "size": size}]}).to_string()
    };
    let digest = format!("sha256:{}", "0".repeat(64));
    for (status, body, code, why) in [
        (200, "<html>".to_owned(), 3, "not an OCI manifest"),
        (200, " ".repeat(5 << 20), 3, "more than the limit of 4194304 bytes"),
        (200, manifest(&digest, 1 << 40), 2, "larger than the limit of 64 MiB"),
        (200, manifest(&digest, 10), 3, "more than the limit of 10 bytes"),
        (200, manifest("sha256:../../a", 10), 3, "cannot be checked"),
        (200, json!({"manifests": [{"digest": digest, "size": 1}]}).to_string(), 2, "an index of images"),
        (307, String::new(), 3, "redirects more than 10 times"),
        (
            400,
            json!({"errors": [{"message": "its own words"}]}).to_string(),
            3,
            "400 Bad Request: its own words",
        ),
    ] {
        let registry = Proxy::alone(move |_| {
            Action::Answer(
                Response::builder().status(status).header("location", "/again").body(body.clone()).unwrap(),
            )
        });
        cluster_init(&["check", &reference(&registry), "--plain-http"]).run().exits(code).stderr_has(why);
    }
    let busy = Proxy::alone(|_| {
        Action::Answer(
            Response::builder().status(429).header("retry-after", "3600").body(String::new()).unwrap(),
        )
    });
    times_out_on("429", |timeout| {
        cluster_init(&["run", &reference(&busy), "--plain-http", "--timeout", timeout])
    });
    assert!(busy.requests().len() <= 3);
}
