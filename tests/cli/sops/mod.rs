//! What the commands that read no key make of files that SOPS has encrypted.

mod tool;

use std::io::Read;

use serde_json::{Value, json};

use crate::{
    bundles::{assert_problems, bundle, config_map, digests, rendered},
    support::*,
};
use tool::{ONLY_DATA, Sops, secret, without_keys};

const PASSWORD: &str = "never-to-be-shown";
const APPLY: &str = "steps: [{name: a, apply: [a.yaml]}]";

#[test]
#[ignore = "needs sops"]
fn check_render_and_pack_need_no_key_and_decrypt_nothing() {
    let sops = Sops::new();
    let readable = format!("{}---\n{}", secret("'login-${vars.env}'", PASSWORD), config_map("c", "{a: b}"));
    let bundle = bundle(
        "vars: {env: prod}\nsecrets: {token: {sops: tokens.yaml, key: a}}\nsteps:\n\
         - {name: a, namespace: web, apply: [app], patches: [\
            {target: {kind: Secret, name: login-prod}, merge: {stringData: {token: '${secrets.token}'}}}]}",
        &[
            ("app/readable.yaml", &sops.encrypt("a.yaml", readable, ONLY_DATA)),
            ("app/hidden.yaml", &sops.encrypt("a.yaml", secret("hidden", PASSWORD), &[])),
            ("tokens.yaml", &sops.encrypt("a.yaml", format!("a: {PASSWORD}"), &[])),
        ],
    );
    let hidden = "app/hidden.yaml:null: objects whose kind, name or labels are encrypted are not checked";
    assert_problems(&bundle, &[], &[hidden]);
    let items = rendered(bundle.path(), &[]);
    let shown: Vec<_> =
        items[1..].iter().map(|it| json!([it["metadata"], it["stringData"], it["data"]])).collect();
    let metadata = |name| json!({"name": name, "namespace": "web", "resourceVersion": "1"});
    let of_secret = json!([metadata("login-prod"), {"password": "***", "token": "***"}, null]);
    assert_eq!(shown, [of_secret, json!([metadata("c"), null, {"a": "***"}])]);
    assert_eq!(rendered(bundle.path(), &["--skip-masked"]).len(), 1);

    // The key is at hand here, and must not be used.
    let with_key =
        |args: &[&str]| without_keys(cluster_init(args)).env("SOPS_AGE_KEY", &sops.key).run().success();
    let pack = bundle.join("bundle.pack");
    with_key(&["check", bundle.path()]).stdout_has("3 objects");
    with_key(&["render", bundle.path()]).never_shows(PASSWORD).never_shows("ENC[").stderr_has("hidden.yaml");
    with_key(&["pack", bundle.path(), &pack]);
    let mut content = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(&pack).unwrap()).read_to_end(&mut content).unwrap();
    let content = String::from_utf8_lossy(&content);
    assert!(["app/hidden.yaml", "tokens.yaml"].iter().all(|name| content.contains(&bundle.read(name))));
    assert!(!content.contains(PASSWORD) && !content.contains(sops.secret_key()));
    assert_eq!(digests(&pack, &[]), digests(bundle.path(), &[]));
}

#[test]
#[ignore = "needs sops"]
fn the_file_of_a_secret_counts_in_the_digest_of_the_steps_that_use_it() {
    let sops = Sops::new();
    let bundle = bundle(
        "vars: {env: prod}\nsecrets: {token: {sops: '${vars.env}.yaml', key: a}, unused: {sops: absent.yaml}}\n\
         steps: [{name: a, apply: [a.yaml]}, {name: b, apply: [b.yaml]}]",
        &[
            ("a.yaml", &secret("a", "${secrets.token}")),
            ("b.yaml", &config_map("b", "{}")),
            ("prod.yaml", &sops.encrypt("a.yaml", "a: one", &[])),
        ],
    );
    let before = digests(bundle.path(), &[]);
    assert_eq!(digests(bundle.path(), &["--secret", "token=env:TOKEN"]), before);
    bundle.write("prod.yaml", sops.encrypt("a.yaml", "a: two", &[]));
    let after = digests(bundle.path(), &[]);
    assert!(before[0] != after[0] && before[1] == after[1]);

    assert_problems(&bundle, &["--var", "env=dev"], &["there is no encrypted file `dev.yaml`"]);
    let pack = bundle.join("bundle.pack");
    cluster_init(&["pack", bundle.path(), &pack]).run().success();
    cluster_init(&["check", &pack, "--var", "env=dev"]).run().exits(2).stderr_has("`env` cannot change");
}

#[test]
#[ignore = "needs sops"]
fn a_file_that_no_key_could_decrypt_is_refused_by_check() {
    let sops = Sops::new();
    let plain =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "b"}});
    let good: Value = serde_json::from_str(&sops.encrypt("a.json", plain.to_string(), ONLY_DATA)).unwrap();
    let with = |patch: Value| {
        let mut file = good.clone();
        json_patch::merge(&mut file, &patch);
        file.to_string()
    };
    let age = &good["sops"]["age"];
    let only_for = |recipient| with(json!({"sops": {"age": [{"recipient": recipient, "enc": ""}]}}));
    let other = sops.encrypt("a.yaml", secret("b", "c"), ONLY_DATA);
    for (file, expected) in [
        (
            with(json!({"sops": {"age": null, "pgp": [{"fp": "A"}]}})),
            "only for PGP, and cluster-init supports age",
        ),
        (
            with(json!({"sops": {"age": null, "key_groups": [{"age": age}, {"age": age}]}})),
            "among key groups",
        ),
        (only_for("ssh-ed25519 AAAA1"), "only for an SSH key or an age plugin"),
        (only_for("age1yubikey1qq"), "only for an SSH key or an age plugin"),
        (with(json!({"sops": {"age": vec![&age[0]; 65]}})), "more than the limit of 64 recipients"),
        (with(json!({"sops": {"age": 3}})), "its `sops.age` is damaged"),
        (with(json!({"sops": {"mac": "x"}})), "its `sops.mac` or `sops.lastmodified` is damaged"),
        (
            with(json!({"stringData": {"a": "ENC[AES256_GCM,data:"}})),
            "a.yaml:1: this encrypted value is damaged",
        ),
        (with(json!({"stringData": {"k".repeat(5000): "b"}})), "longer than the limit of 4096 bytes"),
        (format!("{other}#{}", " ".repeat(8 << 20)), "limited to 8 MiB"),
        (format!("{other}---\n{}", with(json!({}))), "were not encrypted together"),
        (format!("{other}---\n{}", secret("plain", "c")), "were not encrypted together"),
    ] {
        assert_problems(&bundle(APPLY, &[("a.yaml", &file)]), &[], &[expected]);
    }
    assert_problems(&bundle(APPLY, &[("a.yaml", &with(json!({"sops": {"pgp": [{"fp": "A"}]}})))]), &[], &[]);

    let uses = "secrets: {s: {sops: s}}\nsteps: [{name: a, apply: [a.yaml]}]";
    for (file, expected) in [
        (format!("a: {PASSWORD}"), "this file is not encrypted with SOPS"),
        (sops.encrypt("a.env", "A=b\n", &[]), "this is a dotenv or INI file"),
        (sops.encrypt("a.yaml", "a: b\n---\nc: d\n", &[]), "must have one document, and this has 2"),
    ] {
        assert_problems(
            &bundle(uses, &[("a.yaml", &secret("a", "${secrets.s}")), ("s", &file)]),
            &[],
            &[expected],
        );
    }
}

#[test]
#[ignore = "needs sops"]
fn readable_objects_are_checked_as_any_other_and_hidden_ones_cannot_be_chosen() {
    let sops = Sops::new();
    let both = format!("{}---\n{}", secret("a", PASSWORD), secret("b", PASSWORD));
    let (readable, hidden) = (sops.encrypt("a.yaml", &both, ONLY_DATA), sops.encrypt("a.yaml", &both, &[]));
    let files = [("readable.yaml", &*readable), ("hidden.yaml", &hidden), ("b.yaml", &secret("b", "c"))];
    let except = "except: [{kind: Secret, name: b}]";
    for (step, expected) in [
        ("apply: [readable.yaml, b.yaml]".into(), &["Secret b is defined twice"][..]),
        (format!("apply: [{{path: readable.yaml, {except}}}, b.yaml]"), &[]),
        (format!("apply: [{{path: hidden.yaml, {except}}}]"), &["cannot choose among the objects in"]),
        (
            "apply: [readable.yaml], patches: [{target: {kind: Pod}, merge: {a: b}}]".into(),
            &["matches no object"],
        ),
    ] {
        assert_problems(&bundle(&format!("steps: [{{name: a, {step}}}]"), &files), &[], expected);
    }
}

#[test]
#[ignore = "needs sops, helm and kustomize"]
fn ciphertext_that_nothing_will_decrypt_is_never_applied_silently() {
    let sops = Sops::new();
    let values = sops.encrypt("a.yaml", "password: b", &[]);
    let value = values.lines().next().unwrap().strip_prefix("password: ").unwrap();
    let for_operator =
        "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\nspec: {a: b}";
    let template =
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: {{ b64enc .Values.password }} }}";
    let files = [
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &sops.encrypt("a.yaml", secret("a", "b"), ONLY_DATA)),
        ("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}"),
        ("chart/templates/a.yaml", template),
        ("values.yaml", &values),
        ("pasted.yaml", &secret("a", value)),
        ("embedded.yaml", &config_map("a", &json!({"values.yaml": values}).to_string())),
        ("operator.yaml", &sops.encrypt("a.yaml", for_operator, &["--encrypted-regex", "^spec$"])),
    ];
    let check = |step: &str| {
        let bundle = bundle(&format!("steps: [{{name: a, {step}}}]"), &files);
        cluster_init(&["render", bundle.path()]).run()
    };
    for (step, expected) in [
        ("apply: [base]".into(), "Secret a is encrypted with SOPS, but is not as `sops` wrote it"),
        (
            "apply: [{helm: {chart: ./chart, valuesFiles: [values.yaml]}}]".into(),
            "a values file cannot be encrypted",
        ),
        (
            format!("apply: [{{helm: {{chart: ./chart, values: {{password: '{value}'}}}}}}]"),
            "`data.a` of Secret a is encrypted",
        ),
        ("apply: [pasted.yaml]".into(), "`stringData.password` of Secret a is encrypted"),
        (format!("argocd: {{adminPassword: '{value}'}}"), "this value is encrypted with SOPS"),
    ] {
        check(&step).exits(2).stderr_has(expected);
    }
    let plain = folder(&[("a.yaml", &config_map("a", "{}")), (".vars.yaml", &values)]);
    let with_vars = cluster_init(&["check", plain.path(), "--var-file", &plain.join(".vars.yaml")]);
    with_vars.run().exits(2).stderr_has("a var file cannot be encrypted");
    check("apply: [embedded.yaml]").success().stderr_has("would be applied as ciphertext");
    check("apply: [operator.yaml]").success().stdout_has("mac:").stdout_has("ENC[").never_shows("warning");
}

#[test]
#[ignore = "needs sops, helm and kustomize"]
fn an_encrypted_file_in_a_generated_secret_is_not_taken_for_its_content() {
    let sops = Sops::new();
    let generator = |options: &str| {
        format!(
            "secretGenerator: [{{name: db, files: [values.yaml], options: {{disableNameSuffixHash: true, {options}}}}}]"
        )
    };
    let values = sops.encrypt("a.yaml", format!("db: {{password: {PASSWORD}}}"), &[]);
    let render = |head: &str, step: &str, options: &str, optional: bool| {
        let release = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "a"},
            "spec": {"valuesFrom": [{"kind": "Secret", "name": "db", "optional": optional}]}});
        let files = [
            ("base/kustomization.yaml", &*generator(options)),
            ("base/values.yaml", &values),
            ("other.yaml", &sops.encrypt("a.yaml", secret("other", "b"), ONLY_DATA)),
            ("release.yaml", &release.to_string()),
            ("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}"),
            ("chart/templates/a.yaml", &config_map("a", "{values: {{ toJson .Values | quote }} }")),
        ];
        let bundle = bundle(&format!("{head}\nsteps: [{{name: a, namespace: a, {step}}}]"), &files);
        cluster_init(&["render", bundle.path()]).run()
    };
    // A bundle that decrypts nothing gets what `kubectl apply -k` would give.
    render("", "apply: [base]", "", false).success().stderr_has("would be applied as ciphertext");
    let (both, declared) = ("apply: [base, other.yaml]", "secrets: {db: {sops: base/values.yaml}}");
    render("", both, "", false).exits(2).stderr_has("patch this key");
    render(declared, "apply: [base]", "", false).exits(2).stderr_has("patch this key");

    let patched = "apply: [base], patches: [{target: {kind: Secret, name: db}, \
                   merge: {data: {values.yaml: '${secrets.db | base64}'}}}]";
    render(declared, patched, "", false).success().never_shows("is encrypted");
    let kept = "annotations: {kustomize.toolkit.fluxcd.io/decrypt: disabled}";
    render("", both, kept, false).success().never_shows("is encrypted");

    let from = |values| {
        format!("apply: [{{helm: {{from: [release.yaml, base], chart: ./chart, values: {values}}}}}]")
    };
    render("", &from("{}"), "", false).exits(2).stderr_has("its value `db.password` is encrypted");
    render("", &from("{db: {password: first}}"), "", false).success().stdout_has("first").never_shows("sops");
    render("", &from("{}"), "", true).success().stderr_has("which is encrypted").never_shows("ENC[");
}

#[test]
#[ignore = "needs sops"]
fn a_secret_that_sops_left_readable_gets_a_warning() {
    let sops = Sops::new();
    let check = |key: &str, text: &str| {
        let definition = format!(
            "secrets: {{a: {{sops: a.yaml{key}}}}}\nsteps: [{{name: a, argocd: {{adminPassword: '${{secrets.a}}'}}}}]"
        );
        let bundle = bundle(&definition, &[("a.yaml", &sops.encrypt("a.yaml", text, ONLY_DATA))]);
        cluster_init(&["check", bundle.path()]).run().success().never_shows(PASSWORD)
    };
    let (plain, both) = (format!("token: {PASSWORD}"), format!("{{token: {PASSWORD}, data: {PASSWORD}}}"));
    check(", key: token", &both).stderr_has("`token` in `a.yaml` is not encrypted");
    check("", &plain).stderr_has("`a.yaml` is not encrypted");
    check(", key: data", &both).never_shows("not encrypted");
    check("", &both).never_shows("not encrypted");
}

#[test]
fn the_age_key_must_be_a_declared_secret_and_is_not_repeated() {
    for (age_key, expected) in [
        ("AGE-SECRET-KEY-1PASTED", "`ageKey` must name a secret"),
        ("${secrets.agee}", "did you mean `age`?"),
    ] {
        let file = format!("secrets: {{age: {{ssm: /age}}}}\nsops: {{ageKey: '{age_key}'}}\n{APPLY}");
        let bundle = bundle(&file, &[("a.yaml", &config_map("a", "{}"))]);
        cluster_init(&["check", bundle.path()]).run().exits(2).stderr_has(expected).never_shows("PASTED");
    }
}

#[test]
#[ignore = "needs sops"]
fn a_readable_password_a_wrong_key_name_and_a_key_that_is_not_held_are_found_before_any_run() {
    let (sops, other) = (Sops::new(), Sops::new());
    let file = sops.encrypt("a.yaml", secret("a", "hidden-password"), ONLY_DATA);
    let with = |steps: &str, a: &str| {
        bundle(steps, &[("a.yaml", a), ("b.yaml", &other.encrypt("b.yaml", "token: abcd", &[]))])
    };
    let apply = "steps: [{name: a, apply: [a.yaml]}]";
    let added = file.replace("stringData:", "stringData:\n    added: by-hand");
    assert_problems(&with(apply, &added), &[], &["`stringData.added` is readable"]);

    let uses = |key: &str| {
        let handoff = "{name: b, argocd: {adminPassword: '${secrets.b}'}}";
        with(
            &format!(
                "secrets: {{b: {{sops: b.yaml, key: {key}}}}}\nsteps: [{{name: a, apply: [a.yaml]}}, {handoff}]"
            ),
            &file,
        )
    };
    assert_problems(&uses("tokn"), &[], &["`b.yaml` has no key `tokn` (did you mean `token`?)"]);
    let two = uses("token");
    let job = without_keys(cluster_init(&["job", two.path(), "--image", IMAGE, "--embed-secrets"]));
    job.env("SOPS_AGE_KEY_FILE", sops.key_file()).run().exits(3).stderr_has(&other.recipient[..12]);
}
