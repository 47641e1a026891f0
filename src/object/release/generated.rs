//! Values that a chart makes anew on each rendering, and the fields of an object that may hold them.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pieces;
use crate::object::{Fields, encoded};

/// A generated value. It may be only a part of its field, such as the password in a URL.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Generated {
    /// The key of the field that holds it. A short value may mean something else under another key.
    pub key: String,
    pub text: String,
    pub lifetime: Lifetime,
}

/// How long a generated value stays in the cluster.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lifetime {
    /// A password, key or certificate. It stays for as long as the cluster has it.
    Permanent,
    /// A bcrypt hash of this generated password. It stays for as long as the password does.
    HashOf(String),
    /// A checksum that restarts pods. It stays until a ConfigMap or Secret of the release changes.
    Checksum,
    /// A time, a random name or a salted hash of a given value. It stays until the release changes.
    Revision,
}

impl Generated {
    pub fn is_in(&self, field: &Field) -> bool {
        self.key == field.key && pieces::find(&field.text, &self.text).next().is_some()
    }
}

/// A string or number in an object.
pub struct Field<'a> {
    pub pointer: String,
    /// The field's key, or the key of the list that it is in.
    pub key: &'a str,
    /// The content. It is decoded if Kubernetes keeps the field in base64 and it holds text.
    pub text: Cow<'a, str>,
    /// The content of the same field in the other object, decoded in the same way.
    pub other: Option<Cow<'a, str>>,
    is_decoded: bool,
}

/// Lists the fields of `object`, each with its counterpart in `other`.
pub fn fields<'a>(object: &'a Value, other: &'a Value) -> Vec<Field<'a>> {
    let mut found = Vec::new();
    collect(object, other, String::new(), "", object.is_secret(), &mut found);
    found
}

/// Replaces the content of each field for which `change` returns a text.
pub fn rewrite(object: &mut Value, mut change: impl FnMut(&Field) -> Option<String>) {
    let changed = fields(object, &Value::Null).into_iter().filter_map(|field| {
        let text = change(&field).filter(|text| *text != field.text)?;
        Some((field.pointer, if field.is_decoded { BASE64_STANDARD.encode(text) } else { text }))
    });
    for (pointer, text) in changed.collect::<Vec<_>>() {
        if let Some(field) = object.pointer_mut(&pointer) {
            let number = text.parse().ok().filter(|_| field.is_number());
            *field = number.map_or(Value::String(text), Value::Number);
        }
    }
}

fn collect<'a>(
    value: &'a Value,
    other: &'a Value,
    pointer: String,
    key: &'a str,
    is_secret: bool,
    found: &mut Vec<Field<'a>>,
) {
    match value {
        Value::Object(map) => {
            for (key, child) in map {
                collect(child, &other[key], crate::yaml::pointer(&pointer, key), key, is_secret, found);
            }
        }
        Value::Array(items) => {
            let others = other.as_array().map_or(&[][..], Vec::as_slice);
            for (index, item) in items.iter().enumerate() {
                let other = counterpart(items, index, others).unwrap_or(&Value::Null);
                collect(item, other, format!("{pointer}/{index}"), key, is_secret, found);
            }
        }
        _ => {
            let Some(text) = text_of(value) else { return };
            let is_base64 = key == "caBundle"
                || pointer.starts_with("/binaryData/")
                || (is_secret && pointer.starts_with("/data/"));
            found.push(match is_base64.then(|| encoded::text(&text)).flatten() {
                Some(text) => {
                    let other = other.as_str().and_then(encoded::text).map(Cow::Owned);
                    Field { pointer, key, text: text.into(), other, is_decoded: true }
                }
                None => Field { pointer, key, text, other: text_of(other), is_decoded: false },
            });
        }
    }
}

fn text_of(value: &Value) -> Option<Cow<'_, str>> {
    value.as_str().map(Cow::Borrowed).or_else(|| value.is_number().then(|| value.to_string().into()))
}

/// Finds a list's item in another version of the list, where it may have moved.
fn counterpart<'a>(items: &[Value], index: usize, others: &'a [Value]) -> Option<&'a Value> {
    let item = &items[index];
    if let Some(equal) = others.iter().find(|other| *other == item) {
        return Some(equal);
    }
    let has_name = |other: &&Value| other["name"] == item["name"];
    if item["name"].is_string()
        && items.iter().filter(has_name).count() == 1
        && let Some(named) = others.iter().find(has_name)
    {
        return Some(named);
    }
    // An argument is known by its flag, which stands either before `=` or in the item before it.
    let flag =
        item.as_str().filter(|text| text.starts_with('-')).and_then(|text| text.split_inclusive('=').next());
    let by_flag = flag
        .and_then(|flag| others.iter().find(|other| other.as_str().is_some_and(|it| it.starts_with(flag))));
    let previous = index.checked_sub(1).map(|index| &items[index]).filter(|previous| previous.is_string());
    let by_previous = || others.iter().skip_while(|other| Some(*other) != previous).nth(1);
    by_flag.or_else(by_previous).or_else(|| others.get(index).filter(|_| others.len() == items.len()))
}
