//! Files that the real `sops` has encrypted, on their way into a real cluster.

mod kms;
#[path = "../../cli/sops/tool.rs"]
pub mod tool;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{secrets, support::*};
use tool::{ONLY_DATA, Sops, secret, without_keys};

const PASSWORD: &str = "never-to-be-shown";

fn bundle(rest: &str, files: &[(&str, &str)]) -> Folder {
    let file = format!("apiVersion: cluster-init/v1\nname: sops\n{rest}");
    folder(&[&[("cluster-init.yaml", file.as_str())], files].concat())
}

fn keyless(lab: &Lab, args: &[&str]) -> Cmd {
    without_keys(lab.cluster_init(args))
}

fn password(lab: &Lab, namespace: &str, name: &str) -> String {
    let secret = lab.api("GET", &format!("/api/v1/namespaces/{namespace}/secrets/{name}"), None);
    String::from_utf8(BASE64_STANDARD.decode(secret["data"]["password"].as_str().unwrap()).unwrap()).unwrap()
}

/// Its keys are not sorted, since the MAC follows their order in the file.
const SAMPLES: &str = r#"# A comment at the top.
kind: Sample
apiVersion: sops.example.com/v1
metadata: {name: NAME-a}
spec:
  zebra: "Zürich \"quoted\"\ttab 😀" # A comment beside a value.
  numbers: [0, -7, 0644, 0x1f, 1.10, 2.0, 1e-7, 1e21, 9007199254740993]
  flags: {yes: on, "no": false, real: True}
  texts: ["123", "true", "", "null", " padded ", "a: b", "${HOME}"]
  none: null
  empty: {map: {}, list: []}
  dates: [2026-01-31, 2026-01-31T10:00:00.50+02:00]
  sops: {nested: is-not-metadata}
  base: &base {one: 1}
  copy: *base
  merged: {<<: *base, two: 2}
  visible_unencrypted: [1.50, true, no, 2026-01-31, {deep: text}]
  list:
    # A comment in a list.
    - first
    - {name: second, items: [[a, b], []]}
  lines: |
    one
    ---
    three
---
# A document with only a comment.
---
apiVersion: v1
kind: List
items:
  - {apiVersion: sops.example.com/v1, kind: Sample, metadata: {name: NAME-b}, spec: {in: a-list}}
"#;

#[test]
#[ignore = "needs a lab and sops"]
fn what_is_applied_is_what_sops_and_kubectl_would_apply() {
    let (lab, sops) = (Lab::shared(), Sops::new());
    let as_json = json!({"apiVersion": "sops.example.com/v1", "kind": "Sample", "metadata": {"name": "NAME-a"},
        "spec": {"all": [1, -2.5, 1e21, true, null, "", "<a>\u{2028}é\n", {"yes": []}], "b_unencrypted": [1.5, 7, false, "on"]}});
    let as_json = as_json.to_string();
    let rule = "creation_rules: [{mac_only_encrypted: true, encrypted_regex: '^(zebra|numbers|list)$'}]";
    let config = folder(&[("rules.yaml", rule)]);
    let bundle = bundle("steps: [{name: a, namespace: sops-ours, apply: [app]}]", &[]);
    let crd = open_crd("sops.example.com/v1", "Sample", "samples", "Namespaced");
    bundle.write("app/crd.yaml", sops.encrypt("crd.yaml", crd.to_string(), &[]));
    let mut files = Vec::new();
    for (file, text, flags) in [
        ("whole.yaml", SAMPLES, &[][..]),
        ("spec.yaml", SAMPLES, &["--encrypted-regex", "^spec$"]),
        ("some.yaml", SAMPLES, &["--encrypted-regex", "^(zebra|one)$"]),
        ("most.yaml", SAMPLES, &["--unencrypted-regex", "^(apiVersion|kind|metadata|numbers)$"]),
        ("json.json", &as_json, &[]),
    ] {
        let text = text.replace("NAME", &file[..4]);
        files.push(bundle.write(&format!("app/{file}"), sops.encrypt(file, text, flags)));
    }
    let only = sops.command().env("SOPS_CONFIG", config.join("rules.yaml")).args([
        "encrypt",
        "--age",
        &sops.recipient,
    ]);
    let only = only.arg(config.write("only.yaml", SAMPLES.replace("NAME", "only"))).run().success();
    files.push(
        bundle
            .write("app/only.yaml", only.stdout_has("mac_only_encrypted: true").stdout.replace('\n', "\r\n")),
    );

    keyless(&lab, &["run", bundle.path()]).env("SOPS_AGE_KEY_FILE", sops.key_file()).run().success();

    lab.kubectl(&["create", "namespace", "sops-theirs"]);
    for file in &files {
        let decrypted = sops.command().args(["decrypt", file]).run().success().stdout.replace("\n{}\n", "\n");
        let apply = ["apply", "--server-side", "--validate=false", "-n", "sops-theirs", "-f", "-"];
        lab.command("kubectl").args(apply).stdin(decrypted).run().success();
    }
    let samples = |namespace: &str| -> Vec<Value> {
        let list = lab.api("GET", &format!("/apis/sops.example.com/v1/namespaces/{namespace}/samples"), None);
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["metadata"]["name"], it["spec"], it["sops"]]))
            .collect()
    };
    assert_eq!(samples("sops-ours").len(), 11);
    assert_eq!(samples("sops-ours"), samples("sops-theirs"));
}

#[test]
#[ignore = "needs a lab and sops"]
fn a_pack_is_planned_with_and_without_its_key_and_run_with_the_key_that_it_names() {
    let (lab, sops) = (Lab::shared(), Sops::new());
    let settings = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{url: {PASSWORD}-too}}}}"
    );
    let readable =
        format!("{}---\n{}", secret("'for-${vars.env}'", "$${vars.env}"), secret("dropped", PASSWORD));
    let bundle = bundle(
        "vars: {env: prod}\nsops: {ageKey: '${secrets.age}'}\n\
         secrets: {age: {env: AGE}, token: {sops: tokens.yaml, key: token}, blob: {sops: blob.enc}}\n\
         steps:\n\
         - name: a\n  namespace: sops-pack\n  \
           apply: [hidden.yaml, {path: readable.yaml, except: [{kind: Secret, name: dropped}]}, values.yaml]\n  \
           patches:\n  \
           - {target: {kind: ConfigMap, name: settings}, merge: {data: {env: '${vars.env}'}}}\n  \
           - {target: {kind: Secret}, merge: {metadata: {labels: {patched: 'yes'}}}}\n",
        &[
            (
                "hidden.yaml",
                &sops.encrypt("a.yaml", format!("{}---\n{settings}", secret("hidden", PASSWORD)), &[]),
            ),
            ("readable.yaml", &sops.encrypt("a.yaml", readable, ONLY_DATA)),
            ("tokens.yaml", &sops.encrypt("a.yaml", "# A comment.\nother: 1\ntoken: from-a-file\n", &[])),
            ("blob.enc", &sops.encrypt("blob", b"\x00\xff\n", &[])),
            (
                "values.yaml",
                "{apiVersion: v1, kind: Secret, metadata: {name: values}, data: {token: '${secrets.token | base64}', blob: '${secrets.blob | base64}'}}",
            ),
        ],
    );
    let pack = bundle.join("bundle.pack");
    keyless(&lab, &["pack", bundle.path(), &pack]).run().success();
    let with_key = |command| {
        let outcome = keyless(&lab, &[command, &pack]).env("AGE", &sops.key).run().success();
        outcome
            .never_shows(PASSWORD)
            .never_shows(&BASE64_STANDARD.encode(PASSWORD))
            .never_shows(sops.secret_key())
    };

    let blind = keyless(&lab, &["plan", &pack]).run().success().never_shows("ENC[").never_shows("stand-in");
    let blind = blind.stdout_has("for-prod").stdout_has("cannot decrypt the objects in hidden.yaml");
    blind.stdout_has(&sops.recipient).never_shows("settings");
    with_key("plan").stdout_has("settings").never_shows("cannot decrypt");
    with_key("run");

    assert_eq!(password(&lab, "sops-pack", "hidden"), PASSWORD);
    assert_eq!(password(&lab, "sops-pack", "for-prod"), "${vars.env}");
    assert_eq!(secrets::written(&lab, "sops-pack", "token"), b"from-a-file");
    assert_eq!(secrets::written(&lab, "sops-pack", "blob"), b"\x00\xff\n");
    let patched = lab.kubectl(&["get", "secrets", "-n", "sops-pack", "-l", "patched=yes", "-o", "name"]);
    assert_eq!(patched, "secret/for-prod\nsecret/hidden\nsecret/values\n");
    assert_eq!(
        lab.get("-n sops-pack configmap/settings")["data"],
        json!({"env": "prod", "url": format!("{PASSWORD}-too")})
    );
    // A repeat has nothing to do, and so needs no key.
    keyless(&lab, &["run", &pack]).run().success();
}

#[test]
#[ignore = "needs a lab and sops"]
fn a_wrong_key_a_changed_file_or_a_mistake_inside_one_stops_the_run_before_any_object() {
    let (lab, sops, other) = (Lab::shared(), Sops::new(), Sops::new());
    let readable = sops.encrypt("a.yaml", secret("a", PASSWORD), ONLY_DATA);
    let hidden = |text: &str| sops.encrypt("a.yaml", text, &[]);
    let run = |file: &str, more: &str, key: &[(&str, &str)]| {
        let steps = format!(
            "secrets: {{s: {{sops: a.yaml, key: kind}}}}\nsteps:\n- {{name: first, namespace: sops-untouched, apply: [first.yaml]}}\n\
             - {{name: second, namespace: sops-untouched, {more}}}"
        );
        let files = [
            ("first.yaml", &*secret("first", "x")),
            ("a.yaml", file),
            ("uses.yaml", &secret("b", "${secrets.s}")),
        ];
        let bundle = bundle(&steps, &files);
        keyless(&lab, &["run", bundle.path()]).envs(key.iter().copied()).run().never_shows(PASSWORD)
    };
    let (apply, uses) = ("apply: [a.yaml]", "apply: [uses.yaml]");
    let home = folder(&[("sops/age/keys.txt", &other.key)]);
    for (step, key, expected) in [
        (apply, vec![], "no age key was found: set SOPS_AGE_KEY_FILE"),
        (
            uses,
            vec![("SOPS_AGE_KEY", &*other.key)],
            &format!("SOPS_AGE_KEY holds only the key of {}", other.recipient),
        ),
        (apply, vec![("XDG_CONFIG_HOME", home.path())], "sops/age/keys.txt holds only the key of"),
        (apply, vec![("SOPS_AGE_KEY_FILE", sops.secret_key())], "holds a key and not a path"),
    ] {
        let outcome = run(&readable, step, &key).exits(3).stderr_has(expected).never_shows(sops.secret_key());
        outcome.stderr_has(&format!("it is encrypted for {}", sops.recipient));
    }
    let patch = "apply: [a.yaml], patches: [{target: {kind: Secret, name: b}, merge: {type: x}}]";
    for (file, step, expected) in [
        (readable.replace("name: a", "name: b"), apply, "its MAC does not match"),
        (readable.replace("name: a", "name: b"), uses, "its MAC does not match"),
        (
            readable.replace("stringData:", "stringData:\n    added: by-hand"),
            apply,
            "`stringData.added` is readable",
        ),
        (
            readable.replace("metadata:", "metadata:\n    generateName: by-hand"),
            apply,
            "its MAC does not match",
        ),
        (readable.replace("password:", "renamed:"), apply, "a.yaml:6: this value cannot be decrypted"),
        (readable.replace("lastmodified: \"2", "lastmodified: \"1"), apply, "its MAC cannot be decrypted"),
        (hidden(&secret("first", PASSWORD)), apply, "Secret sops-untouched/first is defined twice"),
        (hidden(&secret("a", PASSWORD)), patch, "matches no object of this step"),
        (hidden(&secret("a", PASSWORD).replace("stringData", "data")), apply, "is not base64"),
        (hidden(&secret("a", "${secrets.s}")), apply, "`stringData.password` holds a placeholder"),
        (hidden(&secret("a, namespace: 12", PASSWORD)), apply, "`metadata.namespace` must be a string"),
    ] {
        run(&file, step, &[("SOPS_AGE_KEY", &sops.key)]).exits(2).stderr_has(expected);
    }
    let as_file = secrets::bundle("sops-untouched", &json!({"a": {"env": "FILE", "key": "a"}}));
    let run = keyless(&lab, &["run", as_file.path(), "--report", "default/sops-untouched"]);
    run.env("FILE", sops.encrypt("a.json", r#"{"a": "b"}"#, &[]))
        .run()
        .exits(3)
        .stderr_has("only a `sops` secret is decrypted");
    assert_eq!(lab.try_get("namespace/sops-untouched"), None);
}

#[test]
#[ignore = "needs a lab and sops"]
fn a_later_run_knows_the_objects_of_finished_steps_and_needs_a_key_only_for_hidden_ones() {
    let (lab, sops) = (Lab::shared(), Sops::new());
    for (namespace, flags) in [("sops-readable", ONLY_DATA), ("sops-hidden", &[])] {
        let steps = format!(
            "steps: [{{name: a, namespace: {namespace}, apply: [a.yaml]}}, {{name: b, namespace: {namespace}, apply: [b.yaml]}}]"
        );
        let encrypted = sops.encrypt("a.yaml", secret("a", PASSWORD), flags);
        let bundle = bundle(&steps, &[("a.yaml", &encrypted), ("b.yaml", &secret("b", "one"))]);
        let run = || keyless(&lab, &["run", bundle.path()]);
        run().env("SOPS_AGE_KEY", &sops.key).run().success();

        bundle.write("b.yaml", secret("b", "two"));
        run().run().exits(if flags.is_empty() { 3 } else { 0 });
        bundle.write("b.yaml", secret("a", "two"));
        run().env("SOPS_AGE_KEY", &sops.key).run().exits(2).stderr_has("is defined twice");
        assert_eq!(password(&lab, namespace, "a"), PASSWORD);
    }
}

#[test]
#[ignore = "needs a lab and sops"]
fn an_included_bundle_uses_its_own_age_key_or_else_that_of_the_including_one() {
    let (lab, outer, inner) = (Lab::shared(), Sops::new(), Sops::new());
    let step = |name| {
        format!(
            "steps: [{{name: {name}, namespace: sops-include, apply: [{{path: a.yaml, forEach: [x, z]}}, b.yaml]}}]"
        )
    };
    let manifest = |sops: &Sops, name| {
        sops.encrypt("a.yaml", secret(&format!("'{name}-${{each.value}}'"), PASSWORD), ONLY_DATA)
    };
    let bundle = bundle(
        "sops: {ageKey: '${secrets.age}'}\nsecrets: {age: {env: OUTER}, shared: {sops: shared.yaml, key: a}}\n\
         steps: [{name: same, include: same}, {name: own, include: own}]",
        &[
            ("shared.yaml", &outer.encrypt("a.yaml", "a: from-outside", &[])),
            (
                "same/cluster-init.yaml",
                &format!(
                    "apiVersion: cluster-init/v1\nsecrets: {{s: {{sops: s.yaml, key: a}}}}\n{}",
                    step("a")
                ),
            ),
            ("same/s.yaml", &outer.encrypt("a.yaml", "a: from-inside", &[])),
            ("same/a.yaml", &manifest(&outer, "same")),
            ("same/b.yaml", &secret("same", "${secrets.s}")),
            (
                "own/cluster-init.yaml",
                &format!(
                    "apiVersion: cluster-init/v1\nsops: {{ageKey: '${{secrets.key}}'}}\n\
                 secrets: {{key: {{env: INNER}}, shared: {{sops: absent.yaml}}}}\n{}",
                    step("a")
                ),
            ),
            ("own/a.yaml", &manifest(&inner, "own")),
            ("own/b.yaml", &secret("own", "${secrets.shared}")),
        ],
    );
    let pack = bundle.join("bundle.pack");
    keyless(&lab, &["pack", bundle.path(), &pack]).run().success();
    keyless(&lab, &["run", &pack]).envs([("OUTER", &outer.key), ("INNER", &inner.key)]).run().success();
    for (name, expected) in
        [("same", "from-inside"), ("own", "from-outside"), ("same-x", PASSWORD), ("own-z", PASSWORD)]
    {
        assert_eq!(password(&lab, "sops-include", name), expected);
    }
}
