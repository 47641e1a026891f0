//! Combines a chart's values in the ways that Helm does: by merging files, and by `--set`.

use serde_json::{Map, Value};

use crate::{
    error::Problem,
    yaml::{Text, sops},
};

/// Helm refuses a larger index, which would allocate a list of that length.
const LARGEST_INDEX: usize = 65_536;
/// Helm refuses a path with more keys than this.
const LONGEST_PATH: usize = 30;

/// Merges `over` into `values`. A null is kept, because it removes one of the chart's own defaults.
pub fn merge(values: &mut Value, over: &Value) {
    match (values, over) {
        (Value::Object(values), Value::Object(over)) => {
            over.iter().for_each(|(key, over)| merge(values.entry(key).or_insert(Value::Null), over));
        }
        (values, over) => *values = over.clone(),
    }
}

/// Parses the text of a values file. Its lines are not quoted in errors, because it may be a Secret's.
pub fn parse(name: &str, text: &str) -> Result<Value, Problem> {
    let document = Text::new(name, text).document();
    let first =
        |problems: Vec<Problem>| Problem { snippet: None, ..problems.into_iter().next().unwrap_or_default() };
    match document.map_err(|problems| first(problems.0))?.value {
        Value::Null => Ok(Map::new().into()),
        values @ Value::Object(_) => Ok(values),
        _ => Err(Problem::new(format!("{name} is not a mapping of values"))),
    }
}

/// Returns the keys down to a value that holds SOPS's ciphertext. A list counts as one value.
pub fn first_encrypted(values: &Value) -> Option<String> {
    values.as_object()?.iter().find_map(|(key, value)| match value {
        Value::Object(_) => first_encrypted(value).map(|path| format!("{key}.{path}")),
        _ => value.to_string().contains(sops::CIPHERTEXT).then(|| key.clone()),
    })
}

enum Segment {
    Key(String),
    Index(usize),
}

/// The left side of a `--set`, such as `a.b\.c[0]`.
pub struct ValuePath(Vec<Segment>);

impl ValuePath {
    pub fn parse(path: &str) -> Option<Self> {
        let mut segments = Vec::new();
        for part in split_unescaped(path, '.') {
            let mut pieces = split_unescaped(part, '[').into_iter();
            segments.push(Segment::Key(unescape(pieces.next().filter(|key| !key.is_empty())?)));
            for piece in pieces {
                let index = piece.strip_suffix(']')?.parse().ok().filter(|index| *index <= LARGEST_INDEX)?;
                segments.push(Segment::Index(index));
            }
        }
        (segments.len() <= LONGEST_PATH).then_some(Self(segments))
    }

    pub fn set(&self, values: &mut Value, value: Value) {
        *self.0.iter().fold(values, |parent, segment| match segment {
            Segment::Key(key) => {
                if !parent.is_object() {
                    *parent = Map::new().into();
                }
                &mut parent[key]
            }
            Segment::Index(index) => {
                let mut items = parent.as_array_mut().map(std::mem::take).unwrap_or_default();
                items.resize(items.len().max(index + 1), Value::Null);
                *parent = items.into();
                &mut parent[*index]
            }
        }) = value;
    }

    /// Whether merging `over` would replace whatever is at this path.
    pub fn is_replaced_by(&self, over: &Value) -> bool {
        let mut over = over;
        for segment in &self.0 {
            let (Segment::Key(key), Value::Object(fields)) = (segment, over) else { return true };
            let Some(field) = fields.get(key) else { return false };
            over = field;
        }
        true
    }
}

/// Reads the right side of a `--set`, or of a `--set-string` if `is_string` is true.
pub fn set_value(text: &str, is_string: bool) -> Value {
    let one = |text: &str| {
        let text = unescape(text);
        let number = text.parse::<i64>().ok().filter(|_| text == "0" || !text.starts_with('0'));
        match text.to_ascii_lowercase().as_str() {
            _ if is_string => text.into(),
            "true" => true.into(),
            "false" => false.into(),
            "null" => Value::Null,
            _ => number.map_or(text.into(), Value::from),
        }
    };
    match text.strip_prefix('{').and_then(|list| list.strip_suffix('}')) {
        Some(list) => split_unescaped(list, ',').into_iter().map(one).collect(),
        None => one(text),
    }
}

/// Whether `--set` would end the value at a comma, and read the rest as another assignment.
pub fn has_bare_comma(text: &str) -> bool {
    !text.starts_with('{') && split_unescaped(text, ',').len() > 1
}

fn split_unescaped(text: &str, separator: char) -> Vec<&str> {
    let mut is_escaped = false;
    let is_separator = |c| {
        let is_separator = c == separator && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_separator
    };
    text.split(is_separator).collect()
}

fn unescape(text: &str) -> String {
    let mut is_escaped = false;
    let is_kept = |c: &char| {
        is_escaped = *c == '\\' && !is_escaped;
        !is_escaped
    };
    text.chars().filter(is_kept).collect()
}
