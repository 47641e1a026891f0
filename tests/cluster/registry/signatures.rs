//! `--verify-key`, with signatures from the real cosign.

use http::Response;
use serde_json::json;

use super::{bundle, hex_of, plain, push, report, through};
use crate::support::proxy::{Action, Proxy};
use crate::support::*;

#[test]
#[ignore = "needs a lab"]
fn only_the_keys_signature_of_this_artifact_counts_in_either_layout() {
    let lab = Lab::shared();
    let registry = lab.plain_registry();
    let (ours, theirs) = (lab.key_pair(&registry), lab.key_pair(&registry));
    let der = format!("openssl pkey -pubin -in {} -outform DER | sha256sum", ours.public);
    let fingerprint = format!("sha256:{:.64}", Cmd::new("sh").args(["-c", &der]).run().success().stdout);
    let run = |reference: &str| plain(&lab, &["run", reference, "--verify-key", &ours.public]).run();

    for (name, is_new, suffix) in [("signed-new", true, ""), ("signed-old", false, ".sig")] {
        let layout = format!("--new-bundle-format={is_new}");
        let good = push(&lab, &bundle(name), &registry.reference(&format!("{name}:good")));
        let other = push(&lab, &bundle("never"), &registry.reference(&format!("{name}:other")));
        // A success without the key must not let a run with it stop early.
        plain(&lab, &["run", &good]).run().success();
        let mark = lab.audit_mark();
        run(&good).exits(3).stderr_has("it is not signed");
        lab.cosign("sign", &registry, &theirs, &good).arg(&layout).run().success();
        run(&good).exits(3).stderr_has("not by the key to verify");
        if is_new {
            let predicate = registry.files.write("predicate.json", "{}");
            lab.cosign("attest", &registry, &ours, &good).args(["--predicate", &predicate]).run().success();
            run(&good).exits(3).stderr_has("has made an attestation");
        }
        lab.cosign("sign", &registry, &ours, &good).arg(&layout).run().success();

        let tag = |pinned: &str| format!("sha256-{}{suffix}", hex_of(pinned));
        let signature = format!("{}/{name}:{}", registry.host, tag(&good));
        lab.registry_client("crane", &registry).args(["tag", &signature, &tag(&other)]).run().success();
        run(&other).exits(3).stderr_has("for another artifact");
        run(&good).success().stderr_has("the run that is recorded was not verified with the key");
        assert!(lab.writes_since(mark).is_empty());

        let job = |patch: &str| {
            let patch = format!(
                "spec: {{template: {{spec: {{containers: [{{name: cluster-init, env: {patch}}}]}}}}}}"
            );
            let job = plain(&lab, &["job", &good, "--image", IMAGE, "--verify-key", &ours.public]);
            job.args(["--patch", &registry.files.write("patch.yaml", patch)]).run()
        };
        job("[{name: OTHER, value: a}]").success().stdout_has("BEGIN PUBLIC KEY");
        for patch in ["null", "[{name: CLUSTER_INIT_VERIFY_KEY, value: a}]"] {
            job(patch).exits(2).stderr_has("--patch removes or changes CLUSTER_INIT_VERIFY_KEY");
        }

        // The key may be given as text, and as one of several.
        let keys = [&theirs, &ours].map(|pair| std::fs::read_to_string(&pair.public).unwrap());
        plain(&lab, &["check", &good])
            .env("CLUSTER_INIT_VERIFY_KEY", keys.concat().replace('\n', " "))
            .run()
            .success();
        plain(&lab, &["run", &good, "--force", "--verify-key", &ours.public]).run().success();
        let report = report(&lab);
        assert_eq!([&report["reference"], &report["verifiedKey"]], [&good, &fingerprint]);
        run(&good)
            .success()
            .stderr_has("already done")
            .never_shows("is signed by")
            .never_shows("not verified");
    }
    let private =
        plain(&lab, &["check", &registry.reference("signed-new:good"), "--verify-key", &ours.private]);
    private.run().exits(2).stderr_has("it holds a private key");
}

/// The real registry lacks the referrers API, so a proxy serves its list there, on a second page.
#[test]
#[ignore = "needs a lab"]
fn a_signature_by_another_kind_of_key_is_found_through_the_referrers_api() {
    let lab = Lab::shared();
    let (registry, mut pair) = (lab.plain_registry(), None);
    for (name, options) in [("rsa", "RSA"), ("p384", "EC -pkeyopt ec_paramgen_curve:P-384")] {
        let files = folder(&[]);
        Cmd::new("openssl")
            .args(["genpkey", "-out", &files.join("key"), "-algorithm"])
            .args(options.split(' '))
            .run()
            .success();
        let key = pair.get_or_insert_with(|| lab.key_pair(&registry));
        let prefix = key.private.trim_end_matches(".key");
        let import = lab.registry_client("cosign", &registry).args([
            "import-key-pair",
            "--yes",
            "--key",
            &files.join("key"),
        ]);
        import.args(["--output-key-prefix", prefix]).run().success();
        let pinned = push(&lab, &bundle("never"), &registry.reference(name));
        lab.cosign("sign", &registry, key, &pinned).run().success();

        let tag = format!("{}/{name}:sha256-{}", registry.host, hex_of(&pinned));
        let index = lab.registry_client("crane", &registry).args(["manifest", &tag]).run().success().stdout;
        let proxy =
            Proxy::in_front_of(&format!("http://{}", registry.host), move |request| match &request.uri {
                uri if uri.ends_with("?page=2") => Action::Answer(Response::new(index.clone())),
                uri if uri.contains("/referrers/") => {
                    let first = Response::builder().header("link", format!("<{uri}?page=2>; rel=\"next\""));
                    Action::Answer(first.body(json!({"manifests": []}).to_string()).unwrap())
                }
                _ => Action::Pass,
            });
        plain(&lab, &["check", &through(&proxy, name), "--verify-key", &key.public]).run().success();
        assert!(proxy.requests().iter().all(|request| !request.uri.contains("/manifests/sha256-")));
    }
}
