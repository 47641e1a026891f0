//! Accessors for an object's fields that never panic, even if the object is malformed.

use std::iter;

use serde_json::Value;

/// A field that is missing or has the wrong type reads as empty or `None`.
pub trait Fields {
    fn json(&self) -> &Value;

    /// Returns the string at a JSON pointer.
    fn text_at(&self, pointer: &str) -> Option<&str> {
        self.json().pointer(pointer)?.as_str()
    }

    fn int_at(&self, pointer: &str) -> Option<i64> {
        self.json().pointer(pointer)?.as_i64()
    }

    fn list_at(&self, pointer: &str) -> &[Value] {
        self.json().pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// Returns the strings at every depth, without the keys.
    fn strings(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        match self.json() {
            Value::String(text) => Box::new(iter::once(text.as_str())),
            Value::Array(items) => Box::new(items.iter().flat_map(Value::strings)),
            Value::Object(fields) => Box::new(fields.values().flat_map(Value::strings)),
            _ => Box::new(iter::empty()),
        }
    }

    fn api_version(&self) -> &str {
        self.json()["apiVersion"].as_str().unwrap_or_default()
    }

    /// Returns the API group, which is empty for the core group.
    fn group(&self) -> &str {
        super::kinds::group_of(self.api_version())
    }

    fn kind(&self) -> &str {
        self.json()["kind"].as_str().unwrap_or_default()
    }

    /// Returns the kind, or `""` for a custom resource. Use it to test for a built-in kind, because a CRD may
    /// define its own `Job` or `Service`.
    fn built_in_kind(&self) -> &str {
        if super::kinds::may_be_custom(self.group(), self.kind()) { "" } else { self.kind() }
    }

    fn is_secret(&self) -> bool {
        self.kind() == "Secret" && self.group().is_empty()
    }

    fn name(&self) -> &str {
        self.json()["metadata"]["name"].as_str().unwrap_or_default()
    }

    fn namespace(&self) -> Option<&str> {
        self.json()["metadata"]["namespace"].as_str().filter(|name| !name.is_empty())
    }

    fn uid(&self) -> &str {
        self.json()["metadata"]["uid"].as_str().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        self.json()["metadata"]["resourceVersion"].as_str().unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["annotations"][key].as_str()
    }

    fn is_terminating(&self) -> bool {
        self.json()["metadata"]["deletionTimestamp"].is_string()
    }

    /// Returns the entry of `status.conditions` whose `type` is `kind`. Some controllers append to the list
    /// instead of updating it, so the last such entry counts.
    fn condition(&self, kind: &str) -> Option<&Value> {
        self.list_at("/status/conditions").iter().rfind(|condition| condition["type"] == kind)
    }
}

impl Fields for Value {
    fn json(&self) -> &Value {
        self
    }
}
