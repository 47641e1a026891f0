//! Finds the objects that a chart asks for with `lookup`, which under `helm template` never finds one.
//!
//! A template can report from any depth only by failing. So a copy of the chart fails at the first call that
//! is not yet known, with the call in its message, and is rendered again until it no longer fails.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Value, json};

use super::template;
use crate::object::encoded;

pub const FUNCTION: &str = "lookup";
/// A chart that looks up a random name has a new call each time.
pub const MOST_CALLS: usize = 64;
const MARK: &str = "cluster-init.lookup:";
/// Stands among the known calls for all those in text that is given to `tpl`.
const THROUGH_TPL: &str = "tpl";

#[derive(Default)]
pub struct Probe {
    /// Whether a value, or a file that is no template, has a call. Text that calls `tpl` again may reach it.
    has_call_in_data: bool,
    /// The arguments of each call so far, as JSON in base64.
    known: Vec<String>,
    /// The API version, kind, namespace and name of each call that can change an object.
    pub found: Vec<Value>,
    /// Why there may be more calls than those, as the end of a sentence about the chart.
    pub unchecked: Option<String>,
}

impl Probe {
    pub fn new(has_call_in_data: bool) -> Self {
        Self { has_call_in_data, ..Self::default() }
    }

    /// Makes the template fail at a call that is not known. A known one finds nothing.
    pub fn change(&self, name: &str, text: &str) -> String {
        // Notes change no object, so their calls do not count.
        if name.ends_with("NOTES.txt") {
            return String::new();
        }
        if !template::calls(text, FUNCTION) && !template::calls(text, "tpl") {
            return text.into();
        }
        let helpers = "\
            {{ define `MARK.call` }}{{ if not (has . (list KNOWN)) }}{{ fail (print `MARK` . `:`) }}{{ end }}{{ end }}\
            {{ define `MARK.lookup` }}{{ include `MARK.call` (toJson . | b64enc) }}{}{{ end }}\
            {{ define `MARK.tpl` }}\
                {{ if regexMatch `CALL` (index . 0) }}{{ include `MARK.call` `THROUGH_TPL` }}{{ end }}\
                {{ tpl (index . 0) (index . 1) }}\
            {{ end }}";
        let known = String::from_iter(self.known.iter().map(|call| format!(" {}", json!(call))));
        let call = call_of(if self.has_call_in_data { "lookup|tpl" } else { FUNCTION });
        let helpers =
            helpers.replace("MARK", MARK).replace("CALL", &call).replace("THROUGH_TPL", THROUGH_TPL);
        let text = template::with_calls_piped(text, FUNCTION, &format!("include `{MARK}.lookup` | fromJson"));
        template::with_calls_piped(&text, "tpl", &format!("include `{MARK}.tpl`"))
            + &helpers.replace("KNOWN", &known)
    }

    /// Takes the call from Helm's complaint. Returns `None` if the chart failed for another reason.
    pub fn learn(&mut self, complaint: &str) -> Option<()> {
        let (place, rest) = complaint.rsplit_once(MARK)?;
        let (call, _) = rest.split_once(':')?;
        if call == THROUGH_TPL {
            let template = place.split_once('(')?.1.split_once(':')?.0;
            self.unchecked = Some(format!("{template} may call `lookup` through `tpl`"));
        } else {
            self.found.push(serde_json::from_str(&encoded::text(call)?).ok()?);
        }
        self.known.push(call.into());
        Some(())
    }
}

/// Returns a pattern, for Go too, that matches a call of one of these functions in any text.
fn call_of(functions: &str) -> String {
    r"\{\{-?(([^}]|\}[^}])*[\s(|=])?(FUNCTIONS)\s".replace("FUNCTIONS", functions)
}

/// Whether the text calls `lookup` if a chart gives it to `tpl`.
pub fn is_in_text(text: &str) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&call_of(FUNCTION)).expect("the pattern is valid"));
    text.contains(FUNCTION) && PATTERN.is_match(text)
}
