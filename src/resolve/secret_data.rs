//! Checks, encodes and decodes a Secret's `data` and `stringData`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::{
    bundle::Mistake,
    object::{Fields, encoded},
    yaml::pointer,
};

/// Finds data that the API server would reject, because the server's own error would quote the secret.
pub fn check(secret: &Value) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for section in ["data", "stringData"] {
        let at = format!("/{section}");
        if !secret[section].is_object() && !secret[section].is_null() {
            mistakes
                .push(Mistake::at(&at, format!("`{section}` of Secret {} must be a mapping", secret.name())));
        }
        for (key, value) in secret[section].as_object().into_iter().flatten() {
            let (fault, hint) = match value {
                Value::String(text) if section == "data" && !is_base64(text) => (
                    "is not base64",
                    "put plain text under `stringData`, or add `| base64` to its placeholder",
                ),
                Value::String(_) | Value::Null => continue,
                _ => ("is not a string", "put it in quotes"),
            };
            let message = format!("`{section}.{key}` of Secret {} {fault}", secret.name());
            mistakes.push(Mistake::at(pointer(&at, key), message).with_hint(hint));
        }
    }
    mistakes
}

/// Returns the sections of a Secret that are one placeholder, as in `stringData: ${secrets.x | json}`.
pub fn whole_sections(object: &Value) -> Vec<&'static str> {
    ["data", "stringData"]
        .into_iter()
        .filter(|section| object.is_secret() && object[section].is_string())
        .collect()
}

/// Turns each field of a JSON secret into text. A database's secret, for one, has a number for its port.
pub fn make_text(section: &mut Value) {
    let fields = section.as_object_mut().into_iter().flat_map(Map::values_mut);
    fields
        .filter(|field| !field.is_string() && !field.is_null())
        .for_each(|field| *field = field.to_string().into());
}

fn is_base64(text: &str) -> bool {
    encoded::bytes(text).is_some()
}

/// Moves `stringData` into `data`, because server-side apply never removes a key that is dropped from
/// `stringData`. Text in `data` that is not base64, such as an unfilled placeholder, is encoded too.
pub fn encode(secret: &mut Value) {
    let Some(fields) = secret.as_object_mut() else { return };
    let mut data = take(fields, "data");
    for value in data.values_mut() {
        if let Some(text) = value.as_str().filter(|text| !is_base64(text)) {
            *value = BASE64_STANDARD.encode(text).into();
        }
    }
    for (key, value) in take(fields, "stringData") {
        match value.as_str() {
            Some(text) => drop(data.insert(key, BASE64_STANDARD.encode(text).into())),
            None => drop(data.entry(key).or_insert(Value::Null)),
        }
    }
    if !data.is_empty() {
        fields.insert("data".into(), data.into());
    }
}

/// Moves the values for which `is_unfilled` is true from `data` back to `stringData`. Helm and Kustomize
/// encode placeholders and stand-ins as base64, where they could not be filled in.
pub fn decode(secret: &mut Value, is_unfilled: fn(&str) -> bool) {
    let Some(Value::Object(data)) = secret.get_mut("data") else { return };
    let mut decoded = Map::new();
    data.retain(|key, value| {
        let text = value.as_str().and_then(encoded::text).filter(|text| is_unfilled(text));
        text.map(|text| decoded.insert(key.clone(), text.into())).is_none()
    });
    if let Some(fields) = secret.as_object_mut().filter(|_| !decoded.is_empty()) {
        decoded.extend(take(fields, "stringData"));
        fields.insert("stringData".into(), decoded.into());
    }
}

fn take(fields: &mut Map<String, Value>, key: &str) -> Map<String, Value> {
    match fields.remove(key) {
        Some(Value::Object(taken)) => taken,
        _ => Map::new(),
    }
}
