//! Finds the credentials that anyone who can pull a pack could read.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    bundle::FILE_NAME,
    error::{Place, Problem, Problems},
    object::{Fields, Object, encoded},
    redact,
    resolve::{LateValues, Loaded, file::schema},
    sources::Pack,
    yaml::pointer,
};

/// A value with one of these in it is filled in or decrypted only when the bundle runs.
const LATE: [&str; 6] =
    ["${secrets.", "${vars.", "${each.", "${cluster.", "cluster-init-stand-in-", "ENC[AES256_GCM,"];
/// These keys say where and who, and grant nothing.
const SETTINGS: &str = "database enableLfs enableOCI host insecure known_hosts name namespace namespaces port \
    project server type url user username";
/// In a Secret that takes some values from elsewhere, only a key with one of these in its name counts.
const CREDENTIALS: [&str; 7] = ["auth", "dockerconfig", "identity", "key", "pass", "secret", "token"];

/// This is more than a bundle may nest. It ends the search in a pack that was made by hand.
const DEEPEST_INCLUDE: usize = 32;

/// Argo CD's admin password is the one credential that is in no object until the step runs.
const ADMIN_PASSWORD: &str = "adminPassword";

const HINT: &str = "take the value from `secrets`, or encrypt the file with SOPS";

/// The final objects show what vars, patches and actions put in a Secret. The pack's texts also hold the
/// objects that a filter drops, and the keys of the steps that are skipped.
pub fn find(pack: &Pack, loaded: Loaded) -> Vec<Problem> {
    if loaded.steps.iter().any(|step| step.skipped) {
        warn_of_vars(pack);
    }
    let filled_in = loaded.plain_admin_passwords();
    let steps = loaded.finish(&LateValues::default()).unwrap_or_else(|problems| {
        tracing::warn!(
            "only the pack's texts were searched for secrets, since its objects are not final: {problems}"
        );
        Vec::new()
    });
    let mut found = Findings::default();
    steps.iter().flat_map(|step| &step.resolved.objects).for_each(|object| found.look_at(object));
    found.look_in(pack, DEEPEST_INCLUDE);
    if found.passwords.is_empty() {
        found.passwords = filled_in.iter().map(|place| credential(ADMIN_PASSWORD, place)).collect();
    }
    // The credential of a step that runs is also found in its Secret, and one error for it is enough.
    let credentials = if found.secrets.is_empty() { found.credentials } else { Vec::new() };
    found.secrets.into_values().chain(credentials).chain(found.passwords).collect()
}

/// The files of a skipped step are never read, so only a var's name can tell what it is for.
fn warn_of_vars(pack: &Pack) {
    let given = pack.record["vars"].as_object().into_iter().flatten();
    for (name, _) in given.filter(|(name, value)| names_a_credential(name) && *value != "") {
        tracing::warn!(
            "the pack holds the var `{name}` in plain text, and the files of skipped steps were not searched \
             for its use; if it is a credential, take it from `secrets`"
        );
    }
}

fn names_a_credential(name: &str) -> bool {
    CREDENTIALS.iter().any(|word| name.to_lowercase().contains(word))
}

#[derive(Default)]
struct Findings {
    /// By the Secret's name and line, since most are seen both as written and as final.
    secrets: BTreeMap<(String, u32), Problem>,
    /// The keys of steps that put a plain value in a Secret.
    credentials: Vec<Problem>,
    passwords: Vec<Problem>,
}

impl Findings {
    fn look_at(&mut self, object: &Object) {
        if let Some(problem) = redact::is_meant_as_secret(&object.value).then(|| problem(object)).flatten() {
            self.secrets.entry((object.name().into(), object.place.line)).or_insert(problem);
        }
    }

    fn look_in(&mut self, pack: &Pack, depth: usize) {
        for text in pack.source_texts() {
            text.objects(&mut Problems::default()).iter().for_each(|object| self.look_at(object));
        }
        for (key, place) in plain_credentials(pack) {
            let found = if key == ADMIN_PASSWORD { &mut self.passwords } else { &mut self.credentials };
            found.push(credential(&key, &place));
        }
        if let Some(depth) = depth.checked_sub(1) {
            pack.included().for_each(|included| self.look_in(&included, depth));
        }
    }
}

fn problem(secret: &Object) -> Option<Problem> {
    let keys = plain_keys(&secret.value);
    let message = format!("the pack holds the Secret {} in plain text: {}", secret.name(), keys.join(", "));
    (!keys.is_empty()).then(|| Problem::at(&secret.place, message).hint(HINT))
}

fn plain_keys(secret: &Value) -> Vec<&str> {
    let mut values = Vec::new();
    for field in ["data", "stringData"] {
        for (key, value) in
            secret[field].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let decoded = encoded::bytes(&text).filter(|_| field == "data");
            values.push((key.as_str(), decoded.map_or(text, |bytes| String::from_utf8_lossy(&bytes).into())));
        }
    }
    // One late value in a Docker config says nothing about the others, so each credential in it counts alone.
    for (key, config) in values
        .extract_if(.., |(key, value)| *key == ".dockerconfigjson" && value.starts_with('{'))
        .collect::<Vec<_>>()
    {
        let Ok(parsed) = serde_json::from_str::<Value>(&config) else {
            values.push((key, config));
            continue;
        };
        let logins = parsed["auths"].as_object().into_iter().flat_map(|auths| auths.values());
        let credentials = logins.filter_map(|login| {
            ["password", "identitytoken", "auth"].iter().find_map(|it| login[it].as_str())
        });
        values.extend(credentials.map(|credential| (key, credential.into())));
    }
    let has_late = values.iter().any(|(_, value)| is_late(value));
    values.retain(|(key, value)| {
        let is_certificate =
            value.starts_with("-----BEGIN CERTIFICATE-----") && !value.contains("PRIVATE KEY");
        let has_login = value
            .split_once("://")
            .and_then(|(_, rest)| rest.split_once('@'))
            .is_some_and(|(login, _)| login.contains(':'));
        let may_grant = match has_late {
            true => names_a_credential(key),
            false => !SETTINGS.split(' ').any(|setting| setting == *key),
        };
        !value.trim().is_empty() && !is_late(value) && !is_certificate && (may_grant || has_login)
    });
    values.into_iter().map(|(key, _)| key).collect()
}

/// Finds the steps' keys that hold a credential which is written out, or comes from a var that the pack holds.
fn plain_credentials(pack: &Pack) -> Vec<(String, Place)> {
    let Some(Ok(document)) = pack.text(FILE_NAME).map(|text| text.document()) else { return Vec::new() };
    let is_known = |name: &str| {
        let mut values = [&pack.record, &document.value].into_iter().map(|it| &it["vars"][name]);
        values.find(|value| !value.is_null()).is_some_and(|value| value != "")
    };
    let is_plain = |text: &str| match text.split_once("${vars.") {
        Some((_, rest)) => rest.split(['}', '|', ' ', '.']).next().is_some_and(is_known),
        None => !text.is_empty() && !is_late(text),
    };
    let mut found = Vec::new();
    for (index, step) in document.value.list_at("/steps").iter().enumerate() {
        for (at, text) in texts(step, "") {
            let key = at.rsplit('/').next().unwrap_or_default();
            if names_a_credential(key) && is_plain(text) && schema::is_credential(&at) {
                found.push((key.into(), document.place(&format!("/steps/{index}{at}"))));
            }
        }
    }
    found
}

/// Returns each string in `value` with its JSON pointer.
fn texts<'a>(value: &'a Value, at: &str) -> Vec<(String, &'a str)> {
    match value {
        Value::String(text) => vec![(at.into(), text)],
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| texts(item, &format!("{at}/{index}"))).collect()
        }
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| texts(it, &pointer(at, key))).collect(),
        _ => Vec::new(),
    }
}

fn is_late(value: &str) -> bool {
    LATE.iter().any(|mark| value.contains(mark))
}

fn credential(key: &str, place: &Place) -> Problem {
    Problem::at(place, format!("the pack holds `{key}` in plain text")).hint("take it from `secrets`")
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_grants_access_and_is_written_out_counts() {
        for (values, expected) in [
            (json!({"config": "a", "empty": "", "pin": 1234}), "config pin"),
            (
                json!({"url": "ssh://git@example.com/a", "type": "git", "ca": "-----BEGIN CERTIFICATE-----"}),
                "",
            ),
            (json!({"url": "https://me:hush@example.com/a"}), "url"),
            (
                json!({".dockerconfigjson": r#"{"auths": {"a": {"username": "${secrets.u}", "password": "b"}}}"#}),
                ".dockerconfigjson",
            ),
            (
                json!({".dockerconfigjson": r#"{"auths": {"a": {"username": "u", "password": "${secrets.p}"}}}"#}),
                "",
            ),
            (json!({"region": "eu-west-1", "password": "${secrets.a}"}), ""),
            (json!({"apiToken": "admin", "password": "ENC[AES256_GCM,data:YQ==]"}), "apiToken"),
        ] {
            assert_eq!(plain_keys(&json!({"stringData": values})).join(" "), expected);
        }
        assert!(plain_keys(&json!({"data": {"key": BASE64_STANDARD.encode("${secrets.a}")}})).is_empty());
    }
}
