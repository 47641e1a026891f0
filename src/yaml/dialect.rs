//! Handles the differences between the YAML that kubectl accepts and the YAML 1.2 of our parser.
//!
//! Two differences remain. We accept a few things that only YAML 1.2 allows, such as `--- {a: 1}`. U+0085,
//! U+2028 and U+2029 are line breaks to kubectl, and ordinary characters to us.

use std::borrow::Cow;

use serde::de::IgnoredAny;

/// These placeholders replace a `-` or `:` that the parser would misread. Unicode reserves both code points
/// for a program's internal use.
const HIDDEN_DASH: char = '\u{fdd0}';
const HIDDEN_COLON: char = '\u{fdd1}';

/// A document that is rewritten so that our parser reads the same values as kubectl. Line numbers do not
/// change.
pub struct Adapted<'a> {
    pub text: Cow<'a, str>,
    has_hidden: bool,
}

impl<'a> Adapted<'a> {
    pub fn new(text: &'a str, is_manifest: bool) -> Self {
        if let Some(escaped) = escape_json(text) {
            return Self { text: escaped.into(), has_hidden: false };
        }
        let hidden = hide_indicators(text, is_manifest);
        let mut adapted = Self { has_hidden: hidden.is_some(), text: hidden.map_or(text.into(), Cow::Owned) };
        // kubectl adds a missing final newline, which changes the value of a `|+` block that ends the file.
        if text.ends_with([' ', '\t']) {
            adapted.text.to_mut().push('\n');
        }
        adapted
    }

    pub fn restore(&self, scalar: &mut Cow<str>) {
        if self.has_hidden && !scalar.is_ascii() {
            *scalar = scalar.replace(HIDDEN_DASH, "-").replace(HIDDEN_COLON, ":").into();
        }
    }
}

/// Escapes the characters, such as DEL, that JSON allows in a string but YAML does not. Returns `None` if the
/// text is not JSON or has no character to escape.
fn escape_json(text: &str) -> Option<String> {
    let needs_escape = |character| matches!(character, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    let may_need_escapes = || !text.is_ascii() || text.contains('\u{7f}');
    if !text.starts_with('{')
        || !may_need_escapes()
        || !text.contains(needs_escape)
        || serde_json::from_str::<IgnoredAny>(text).is_err()
    {
        return None;
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    Some(escaped)
}

/// Replaces the final `-` in `[cat, -]` and the final `:` in `[fd00::]` with placeholders, because kubectl
/// reads them as plain text. A settings file keeps its colons, so that `repo` is still a key in
/// `{repo:, env: prod}`.
fn hide_indicators(text: &str, is_manifest: bool) -> Option<String> {
    let (mut hidden, mut done) = (String::new(), 0);
    let mut rest = text.as_bytes();
    // This loop uses a slice pattern because iterators are not inlined when we optimize for size.
    while let here @ [_, next @ ..] = rest {
        let at = text.len() - here.len();
        rest = next;
        let stand_in = match here {
            [b'-', b',' | b']' | b'}', ..] => HIDDEN_DASH,
            [b':', b',' | b']' | b'}', ..] if is_manifest && text[..at].ends_with(continues_plain) => {
                HIDDEN_COLON
            }
            // The text already contains a placeholder, raw or escaped, which `restore` would corrupt.
            [0xEF, 0xB7, 0x90 | 0x91, ..]
            | [b'\\', b'u', b'f' | b'F', b'd' | b'D', b'd' | b'D', ..]
            | [b'\\', b'U', _, _, _, _, b'f' | b'F', b'd' | b'D', b'd' | b'D', ..] => return None,
            _ => continue,
        };
        hidden.push_str(&text[done..at]);
        hidden.push(stand_in);
        done = at + 1;
    }
    (done > 0).then(|| hidden + &text[done..])
}

fn continues_plain(character: char) -> bool {
    !character.is_whitespace() && !"\"',[]{}".contains(character)
}

fn has_bare_placeholder_in_brackets(line: &str) -> bool {
    let bracket = line.match_indices(['{', '[']).find(|(at, _)| !line[..*at].ends_with('$'));
    let inside = bracket.map_or("", |(at, _)| &line[at..]);
    inside.match_indices("${").any(|(at, _)| inside[..at].trim_end().ends_with([':', ',', '[']))
}

/// Returns the likely cause of a syntax error, for cases where the parser's own message is misleading.
pub fn hint(text: &str) -> Option<&'static str> {
    let has_line = |test: fn(&str) -> bool| text.lines().any(|line| test(line.trim_ascii()));
    if has_line(|line| line.starts_with('\u{a0}') || line.contains(":\u{a0}") || line.starts_with("-\u{a0}"))
    {
        Some("it holds a no-break space (U+00A0), as text copied from a web page may")
    } else if has_line(|line| line.contains('\r')) {
        Some("its lines end in a lone carriage return: save it with LF or CRLF")
    } else if has_line(|line| line.starts_with("<<<<<<< ")) {
        Some("it has the markers of a merge conflict")
    } else if has_line(has_bare_placeholder_in_brackets) {
        Some("inside {...} or [...], put a placeholder in quotes")
    } else if has_line(|line| line.starts_with("//") || line.contains(", //")) {
        Some("neither JSON nor YAML has // comments")
    } else if has_line(|line| line.starts_with("{{")) {
        Some("if this is a Helm template, use a `helm` source")
    } else {
        None
    }
}
