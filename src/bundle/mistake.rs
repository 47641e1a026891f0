//! A [`Mistake`] is an error at a JSON pointer within a value. Its file and line are added later.

use crate::{
    error::Problem,
    yaml::{Document, is_within},
};

/// A mistake in a bundle or a manifest, with an optional hint on how to fix it.
#[derive(Clone, Debug, PartialEq)]
pub struct Mistake {
    /// A JSON pointer, relative to the value that was checked.
    pub pointer: String,
    pub message: String,
    pub hint: Option<String>,
}

impl Mistake {
    pub fn at(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into(), hint: None }
    }

    pub fn hinted(pointer: impl Into<String>, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::at(pointer, message).with_hint(hint)
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Prefixes the mistake's pointer with `parent`.
    pub fn under(self, parent: &str) -> Self {
        Self { pointer: format!("{parent}{}", self.pointer), ..self }
    }

    pub fn is_within(&self, parent: &str) -> bool {
        is_within(&self.pointer, parent)
    }

    pub fn in_document(self, document: &Document) -> Problem {
        Problem { hint: self.hint, ..document.problem(&self.pointer, self.message) }
    }
}

/// Returns the known word that is closest to `word`, if it is close enough for `word` to be a typo.
pub(super) fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |word: &str| word.to_lowercase().replace(['-', '_'], "");
    let word = plain(word);
    known
        .iter()
        .map(|known| (strsim::damerau_levenshtein(&word, &plain(known)), *known))
        .filter(|(distance, known)| *distance <= known.len().div_ceil(4))
        .min()
        .map(|(_, known)| known)
}

/// Returns a hint for an unknown word. It names the closest known word, or lists them all if none is close.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>, plural: &str) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match nearest(word, &known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => format!("there are no {plural}"),
        None => format!("the {plural} are {}", known.join(", ")),
    }
}

/// Prefixes the pointer of each mistake with `parent`.
pub fn nest(parent: &str, mistakes: impl IntoIterator<Item = Mistake>) -> Vec<Mistake> {
    mistakes.into_iter().map(|mistake| mistake.under(parent)).collect()
}

/// Checks each item of the list under `key`, which must not be empty. Pointers are relative to the list.
pub fn check_each<T>(key: &str, items: &[T], check: impl Fn(&T) -> Vec<Mistake>) -> Vec<Mistake> {
    if items.is_empty() {
        return vec![Mistake::at("", format!("`{key}` is empty"))];
    }
    items.iter().enumerate().flat_map(|(index, item)| nest(&format!("/{index}"), check(item))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_gets_the_nearest_word_and_anything_else_gets_the_list() {
        let hint = |word| suggest(word, ["apply", "needs", "waitFor"], "keys");
        assert_eq!(hint("aply"), "did you mean `apply`?");
        assert_eq!(hint("wait_for"), "did you mean `waitFor`?");
        assert_eq!(hint("dependsOn"), "the keys are apply, needs, waitFor");
        assert_eq!(suggest("x", [], "vars"), "there are no vars");
    }
}
