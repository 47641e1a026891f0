//! Reads just enough of Go's template syntax to find where a chart uses `.Capabilities`, `lookup` or `tpl`.

/// A part of the text between `{{` and `}}`. Operators and spaces are left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A function, a variable or a chain of fields, and its offset in the template.
    Word(&'a str, usize),
    /// A string, without its quotes.
    Literal(&'a str),
    /// A parenthesis or a pipe.
    Punctuation,
}

/// Returns the tokens of each action. Comments have none.
pub fn actions(template: &str) -> Vec<Vec<Token<'_>>> {
    let (mut actions, mut at) = (Vec::new(), 0);
    while let Some(start) = template[at..].find("{{") {
        at += start + 2;
        let mut tokens = Vec::new();
        while let Some((token, length)) = next_token(&template[at..], at) {
            tokens.extend(token);
            at += length;
        }
        actions.push(tokens);
    }
    actions
}

/// Returns the token at the start of `rest`, if any, and the length to skip. Returns `None` at the end of the
/// action.
fn next_token(rest: &str, offset: usize) -> Option<(Option<Token<'_>>, usize)> {
    let is_in_word = |c: char| c.is_alphanumeric() || "_$.".contains(c);
    Some(match rest.chars().next().filter(|_| !rest.starts_with("}}"))? {
        '/' if rest.starts_with("/*") => (None, rest.find("*/")? + 2),
        quote @ ('"' | '`' | '\'') => {
            let mut is_escaped = false;
            let length = rest[1..].find(|c| {
                let is_end = c == quote && !is_escaped;
                is_escaped = c == '\\' && quote != '`' && !is_escaped;
                is_end
            })?;
            (Some(Token::Literal(&rest[1..=length])), length + 2)
        }
        '(' | ')' | '|' => (Some(Token::Punctuation), 1),
        c if is_in_word(c) => {
            let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
            (Some(Token::Word(&rest[..length], offset)), length)
        }
        c => (None, c.len_utf8()),
    })
}

/// Makes the template see only the last `count` entries of `.Capabilities.APIVersions`.
///
/// `helm template` appends the APIs that it is given to a list of its own, which has long-removed ones such
/// as `policy/v1beta1`, and no flag takes those away. `helm install` does not use that list.
pub fn with_last_apis(template: &str, count: usize) -> String {
    const FIELD: &str = ".Capabilities.APIVersions";
    let (mut changed, mut done) = (String::new(), 0);
    for token in actions(template).into_iter().flatten() {
        let Token::Word(word, start) = token else { continue };
        let Some(end) = word.find(FIELD).map(|at| start + at + FIELD.len()) else { continue };
        // In `(EXPRESSION).Capabilities`, the word is not the whole operand, so it cannot be wrapped.
        if !template[..start].ends_with(')') {
            let list = &template[start..end];
            changed +=
                &format!("{}(slice {list} (max 0 (sub (len {list}) {count})))", &template[done..start]);
            done = end;
        }
    }
    changed + &template[done..]
}

/// Whether the template calls this function.
pub fn calls(template: &str, function: &str) -> bool {
    template.contains(function) && call_sites(template, function).next().is_some()
}

fn call_sites(template: &str, function: &str) -> impl Iterator<Item = usize> {
    actions(template).into_iter().flatten().filter_map(move |token| match token {
        Token::Word(word, start) if word == function => Some(start),
        _ => None,
    })
}

/// Turns each call of `function` into a list of its arguments, and sends that list through `pipeline`.
pub fn with_calls_piped(template: &str, function: &str, pipeline: &str) -> String {
    let mut changed = template.to_owned();
    // An edit moves only what follows it, so the last call goes first.
    for start in Vec::from_iter(call_sites(template, function)).into_iter().rev() {
        let name = start..start + function.len();
        changed.insert_str(end_of_arguments(&changed, name.end), &format!(" | {pipeline}"));
        changed.replace_range(name, "list");
    }
    changed
}

fn end_of_arguments(template: &str, start: usize) -> usize {
    let (mut at, mut end, mut depth) = (start, start, 0_usize);
    while let Some((token, length)) = next_token(&template[at..], at) {
        match &template[at..at + length] {
            ")" | "|" if depth == 0 => break,
            ")" => depth -= 1,
            "(" => depth += 1,
            _ => {}
        }
        at += length;
        end = if token.is_some() { at } else { end };
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_piped_wherever_it_stands() {
        for (template, expected) in [
            ("{{- with f `a)` .b -}} f", "{{- with list `a)` .b | p -}} f"),
            ("{{ (f (g 1 | h) $f).data | f }}", "{{ (list (g 1 | h) $f | p).data | list | p }}"),
            ("{{ f (f é) }}", "{{ list (list é | p) | p }}"),
            ("{{ .f `f` }}{{/* f */}}{{ f (", "{{ .f `f` }}{{/* f */}}{{ list ( | p"),
        ] {
            assert_eq!(with_calls_piped(template, "f", "p"), expected);
        }
    }
}
