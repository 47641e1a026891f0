//! Removes secret values, and control codes that come from the cluster, from everything we print or store.
//!
//! Secret values are registered unencoded, and each output text is decoded in every way that might hide one.
//! This makes registering cheap, and also finds a value under several nested encodings.

mod decode;
mod index;
mod parts;
#[cfg(test)]
mod tests;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, TryLockError};

use serde_json::{Map, Value};

use crate::object::{encoded, kinds::resembles_secret};
use index::Index;

/// The text that replaces a secret value.
pub const MASK: &str = "***";

/// The annotation where kubectl keeps a copy of the whole object, including a Secret's values.
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

/// The fields of a Secret that hold no secret values.
const PUBLIC_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];

const WITHHELD: &str = "cluster-init panicked; the message is withheld, since it could not be masked";

static INDEX: LazyLock<Mutex<Index>> = LazyLock::new(Mutex::default);

fn index() -> MutexGuard<'static, Index> {
    // Ignore a poisoned lock, because the message of a panic must be masked too.
    INDEX.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes `text` mask this value from now on, whether raw, in base64 or escaped. A common word or a value
/// under four bytes is masked only in base64. Masking it in plain text would let readers guess it from the
/// context, and would make errors unreadable.
pub fn register(value: &[u8]) {
    index().extend(parts::of(value));
}

/// Registers the values of a Secret. Other objects are ignored.
pub fn register_object(object: &Value) {
    if !is_meant_as_secret(object) {
        return;
    }
    for field in ["data", "stringData"] {
        for (key, value) in object[field].as_object().into_iter().flatten() {
            let written = value.as_str().map_or_else(|| value.to_string(), String::from);
            let decoded = (field == "data").then(|| encoded::bytes(&written));
            let value = decoded.flatten().unwrap_or(written.into_bytes());
            index().extend(parts::of_field(object, key, &value));
        }
    }
}

/// Masks every registered value.
pub fn text(text: &str) -> String {
    // The panic hook runs before unwinding, so this thread may still hold the lock and would deadlock.
    if std::thread::panicking() && matches!(INDEX.try_lock(), Err(TryLockError::WouldBlock)) {
        return WITHHELD.into();
    }
    let mut found = index().find(text.as_bytes());
    found.sort_by_key(|range| range.start);
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for range in found {
        let start = text.floor_char_boundary(range.start);
        if start > done || masked.is_empty() {
            masked.push_str(text.get(done..start).unwrap_or_default());
            masked.push_str(MASK);
        }
        done = done.max(text.ceil_char_boundary(range.end));
    }
    masked + text.get(done..).unwrap_or_default()
}

/// Masks like `text`, and also joins the lines into one and removes control codes.
pub fn line(raw: &str) -> String {
    let masked = text(raw);
    if !masked.contains(|c| is_blank_control(c) || is_hidden(c)) {
        return masked;
    }
    let visible = console::strip_ansi_codes(&masked).replace(is_hidden, "");
    let pieces = visible.split(is_blank_control).map(str::trim).filter(|piece| !piece.is_empty());
    // Mask again, because a removed character may have been in the middle of a secret value.
    text(&pieces.collect::<Vec<_>>().join(" "))
}

/// Returns a copy that is safe to print. It masks all of a Secret's values, and every registered value.
pub fn object(value: &Value) -> Value {
    match value {
        Value::String(string) => text(string).into(),
        Value::Array(items) => items.iter().map(object).collect(),
        Value::Object(fields) => {
            let is_secret = is_meant_as_secret(value);
            let mut copy = with_masked_keys(fields, |key, field| match key {
                "data" | "stringData" if is_secret => masked(field),
                // Any other field may be a misspelt `data`. A reference to a Secret has no `metadata`.
                _ if is_secret && fields.contains_key("metadata") && !PUBLIC_FIELDS.contains(&key) => {
                    masked(field)
                }
                _ => object(field),
            });
            if let Some(last_applied) = copy.pointer_mut(LAST_APPLIED).filter(|_| is_secret) {
                *last_applied = MASK.into();
            }
            copy
        }
        other => other.clone(),
    }
}

fn masked(values: &Value) -> Value {
    match values {
        Value::Null => Value::Null,
        Value::Object(values) => with_masked_keys(values, |_, _| MASK.into()),
        _ => MASK.into(),
    }
}

/// Copies a mapping with its keys masked. Keys that become equal are numbered, so that no field is lost.
fn with_masked_keys(fields: &Map<String, Value>, shown: impl Fn(&str, &Value) -> Value) -> Value {
    let mut copy = Map::new();
    for (key, field) in fields {
        let masked = text(key);
        let (mut unique, mut count) = (masked.clone(), 1);
        while copy.contains_key(&unique) {
            count += 1;
            unique = format!("{masked} ({count})");
        }
        copy.insert(unique, shown(key, field));
    }
    copy.into()
}

/// Whether the object is a Secret, or would be one if its kind and version were spelt correctly.
pub fn is_meant_as_secret(object: &Value) -> bool {
    let Some(kind) = object["kind"].as_str() else { return false };
    let group =
        object["apiVersion"].as_str().and_then(|it| it.rsplit_once('/')).map_or("", |(group, _)| group);
    let fields = || object.as_object().into_iter().flatten();
    let has = |field: &str| fields().any(|(key, value)| key.eq_ignore_ascii_case(field) && value.is_object());
    // Only a group with a dot can belong to a CRD, and some CRDs define a kind that is named Secret.
    match group.contains('.') {
        true => resembles_secret(kind) && (has("data") || has("stringData")) && !has("spec"),
        false => kind == "Secret" || (has("metadata") && (resembles_secret(kind) || has("stringData"))),
    }
}

/// Whether `c` is a tab, or a character that some programs treat as a line break.
fn is_blank_control(c: char) -> bool {
    matches!(c, '\t'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Whether `c` is a control code, a zero-width character or a character that changes the text direction.
fn is_hidden(c: char) -> bool {
    let is_format = matches!(
        c,
        '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
    );
    is_format || (c.is_control() && !is_blank_control(c))
}
