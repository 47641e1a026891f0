//! Finds the objects that a chart asks for with `lookup`, which under `helm template` never finds one.
//!
//! A template can report from any depth only by failing. So a copy of the chart fails at the first call that
//! is not yet known, with the call in its message, and is rendered again until it no longer fails.

use serde_json::{Value, json};

use super::{archive, template};
use crate::{object::encoded, yaml::Text};

pub const FUNCTION: &str = "lookup";
/// A chart that looks up a random name has a new call each time.
pub const MOST_CALLS: usize = 64;
const MARK: &str = "cluster-init.lookup:";

#[derive(Default)]
pub struct Probe {
    /// The arguments of each call so far, as JSON in base64.
    known: Vec<String>,
    /// The API version, kind, namespace and name of each call that can change an object.
    pub found: Vec<Value>,
    /// Whether the chart has been rendered to its end, so that no call is left to find.
    pub is_complete: bool,
}

impl Probe {
    /// Makes the template fail at a call that is not known. A known one finds nothing.
    pub fn change(&self, text: &str) -> String {
        if !template::calls(text, FUNCTION) {
            return text.into();
        }
        let known = String::from_iter(self.known.iter().map(|call| format!(" {}", json!(call))));
        let helper = "{{ define `MARK` }}{{ $call := toJson . | b64enc }}\
            {{ if not (has $call (list KNOWN)) }}{{ fail (print `MARK` $call `:`) }}{{ end }}{}{{ end }}";
        template::with_calls_piped(text, FUNCTION, &format!("include `{MARK}` | fromJson"))
            + &helper.replace("MARK", MARK).replace("KNOWN", &known)
    }

    /// Takes the call from Helm's complaint. Returns `None` if the chart failed for another reason.
    pub fn learn(&mut self, complaint: &str) -> Option<()> {
        let (place, rest) = complaint.rsplit_once(MARK)?;
        let (call, _) = rest.split_once(':')?;
        if !place.contains("NOTES.txt") {
            self.found.push(serde_json::from_str(&encoded::text(call)?).ok()?);
        }
        self.known.push(call.into());
        Some(())
    }
}

/// Whether any text in these values calls `lookup` when it is read as a template.
pub fn is_in_value(value: &Value) -> bool {
    match value {
        Value::String(text) => template::calls(text, FUNCTION),
        Value::Array(items) => items.iter().any(is_in_value),
        Value::Object(fields) => fields.values().any(is_in_value),
        _ => false,
    }
}

/// Like [`is_in_value`], for a file of a chart that is no template. Examples in comments and docs do not count.
pub fn is_in_data_file(name: &str, text: &str) -> bool {
    match name.rsplit('/').next() {
        _ if archive::is_template(name) || !text.contains(FUNCTION) => false,
        Some("values.yaml") => Text::new(name, text).values().is_ok_and(|it| it.iter().any(is_in_value)),
        Some("values.schema.json") => false,
        _ => archive::may_be_template(name) && template::calls(text, FUNCTION),
    }
}
