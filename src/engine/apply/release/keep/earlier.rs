//! Finds what an earlier version of an object has in the place of each generated value.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::object::{
    ObjectId,
    release::{
        generated::{self, Generated},
        pieces,
    },
};

/// How many pieces before a value are compared, at most, to find its place in the earlier text.
const LONGEST_CONTEXT: usize = 12;

#[derive(Default)]
pub struct EarlierValues {
    /// For each generated text, what was found in its places.
    values: BTreeMap<String, Vec<String>>,
    /// For each generated text, the fields that hold it and that had some content before.
    places: BTreeMap<String, BTreeSet<String>>,
}

impl EarlierValues {
    /// Each pair is a new object and its earlier version.
    pub fn find<'a>(generated: &[&Generated], pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Self {
        let mut found = Self::default();
        for (new, old) in pairs {
            for field in generated::fields(new, old) {
                let Some(old_text) = field.other.as_deref().filter(|text| !text.is_empty()) else { continue };
                for Generated { text, .. } in generated.iter().copied().filter(|it| it.is_in(&field)) {
                    let place = format!("`{}` of {}", field.key, ObjectId::of(new));
                    found.places.entry(text.clone()).or_default().insert(place);
                    let value = counterpart(&field.text, text, old_text);
                    found.values.entry(text.clone()).or_default().extend(value.map(String::from));
                }
            }
        }
        found
    }

    pub fn of(&self, text: &str) -> &[String] {
        self.values.get(text).map_or(&[], Vec::as_slice)
    }

    /// Maps each generated text to the first value that was found for it.
    pub fn first(&self) -> BTreeMap<String, String> {
        self.values
            .iter()
            .filter_map(|(text, values)| Some((text.clone(), values.first()?.clone())))
            .collect()
    }

    pub fn places_of(&self, chosen: impl Fn(&str) -> bool) -> Vec<&str> {
        let places = self.places.iter().filter(|(text, _)| chosen(text)).flat_map(|(_, places)| places);
        places.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// Returns what `old` has where `new` has `value`. The text around the value may have changed too.
fn counterpart<'a>(new: &str, value: &str, old: &'a str) -> Option<&'a str> {
    let start = pieces::find(new, value).next()?;
    let (before, after) = (pieces::split(&new[..start]), &new[start + value.len()..]);
    if let Some((label, _)) = pieces::as_pem(value) {
        let is_certificate = |label: &str| label == "CERTIFICATE";
        let is_alike = |piece: &&str| {
            pieces::as_pem(piece).is_some_and(|(other, _)| is_certificate(other) == is_certificate(label))
        };
        return pieces::split(old)
            .into_iter()
            .filter(is_alike)
            .nth(before.into_iter().filter(is_alike).count());
    }
    let rest = if before.is_empty() { old } else { after_same_context(new, &before, old)? };
    let Some(next) = after.chars().next() else { return Some(rest).filter(|rest| !rest.is_empty()) };
    // Helm 3 and 4 leave different whitespace at the end of a block, so that says nothing of where a value ends.
    if after.trim().is_empty() && !value.contains(char::is_whitespace) {
        return rest.lines().next().map(str::trim_end).filter(|found| !found.is_empty());
    }
    // A password in a URL ends at the last `@`. Elsewhere, a longer match may take in a setting that was removed.
    let is_whole =
        |found: &&str| found.len() == value.len() || next == '@' && !found.contains(char::is_whitespace);
    if let Some(found) = rest.strip_suffix(after).filter(is_whole) {
        return Some(found).filter(|found| !found.is_empty());
    }
    // The earlier value may hold the character that follows it, even if the new one happens not to.
    let may_hold_next = value.contains(|c: char| c == next || !c.is_alphanumeric());
    let has_same_length = rest.get(value.len()..).is_some_and(|after| after.starts_with(next));
    let length = if has_same_length && may_hold_next { value.len() } else { rest.find(next)? };
    Some(&rest[..length]).filter(|found| !found.is_empty())
}

/// Returns the part of `old` that follows the longest ending of `before` that both texts have equally often.
fn after_same_context<'a>(new: &str, before: &[&str], old: &'a str) -> Option<&'a str> {
    let end: usize = before.iter().map(|piece| piece.len()).sum();
    (1..=before.len().min(LONGEST_CONTEXT)).rev().find_map(|count| {
        let context = before[before.len() - count..].concat();
        // Blank space says nothing about what follows it.
        if context.trim().is_empty() {
            return None;
        }
        let [in_new, in_old] = [new, old].map(|text| Vec::from_iter(pieces::find(text, &context)));
        let index = in_new.iter().position(|at| at + context.len() == end)?;
        old.get(in_old.get(index).filter(|_| in_old.len() == in_new.len())? + context.len()..)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_though_the_text_around_it_has_changed() {
        for (new, old, expected) in [
            ("NEW", "any thing", Some("any thing")),
            ("db://app:NEW@two/x", "db://app:OLDER@one/x", Some("OLDER")),
            ("db://other:NEW@one", "db://app:OLD@one", Some("OLD")),
            ("size: 2\nmore: x\nkey: NEW\n", "size: 1\nkey: OLD\nlast: y\n", Some("OLD")),
            ("size: 2\nkey: NEW\n", "size: 1\n", None),
            ("db://app:NEW@one", "db://app:O@D@one", Some("O@D")),
            ("db://app:NEW@one", "db://app:OL@DER@one", Some("OL@DER")),
            ("NEW \n\n", "OLDER\n", Some("OLDER")),
            ("key: NEW\n", "key: OLD \n\n", Some("OLD")),
            ("key: NEW\n", "key: O D", Some("O D")),
            ("key: NEW \n", "key: OLD\nlast: y\n", Some("OLD")),
            ("pw=NEW&tls=on", "pw=OLD&size=1&tls=on", Some("OLD")),
        ] {
            assert_eq!(counterpart(new, "NEW", old), expected, "{new}");
        }
        assert_eq!(counterpart("db://app:N!W@two", "N!W", "db://app:O@D@one"), Some("O@D"));
    }
}
