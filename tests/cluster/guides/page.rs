//! What a guide's Markdown asks of its reader, and whether real output is what it shows.

use regex_lite::Regex;

#[derive(Debug, PartialEq)]
pub enum Step {
    /// A `yaml` or `hcl` block, whose first line is a comment with its path.
    Write { path: String, text: String },
    /// A command of an `sh` block, or one of a `console` block with the output that is shown below it.
    Run { command: String, shown: Option<String> },
}

/// Panics on a block that is neither a file nor commands, since nothing would check it.
pub fn steps(markdown: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in markdown.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        let path = text.lines().next().and_then(|first| first.strip_prefix("# "));
        match (language, path) {
            ("yaml" | "hcl", Some(path)) => steps.push(Step::Write { path: path.into(), text: text.into() }),
            ("sh", _) => steps.extend(commands(text, "")),
            ("console", _) => steps.extend(commands(text, "$ ")),
            _ => panic!("this block is neither a file with its path nor commands:\n{block}"),
        }
    }
    steps
}

/// A command goes on after a line that ends with `\` or `|`, and a `for` loop goes on until its `done`.
fn commands(block: &str, prompt: &str) -> Vec<Step> {
    let is_open = |command: &str| {
        command.ends_with(['\\', '|']) || (command.starts_with("for ") && !command.ends_with("done"))
    };
    let mut steps = Vec::new();
    for line in block.lines().filter(|line| !line.is_empty()) {
        match (steps.last_mut(), line.strip_prefix(prompt)) {
            (Some(Step::Run { command, .. }), _) if is_open(command) => *command += &format!("\n{line}"),
            (_, Some(command)) => {
                steps.push(Step::Run {
                    command: command.into(),
                    shown: (!prompt.is_empty()).then(String::new),
                });
            }
            (Some(Step::Run { shown: Some(shown), .. }), None) => *shown += &format!("{line}\n"),
            _ => panic!("this output has no command above it: {line}"),
        }
    }
    steps
}

/// What differs from one run to the next, and what takes its place.
const VARYING: [(&str, &str); 8] = [
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
    (r"\b([\d.]+(ms|s|m|h))+\b", "DURATION"),
    (r"\b[\d.]+ ?([kKM]i?B|bytes)\b", "SIZE"),
    (r"\b[0-9a-f]{12,}\b", "DIGEST"),
    (r"-[b-z2-9]{6,10}-[b-z2-9]{5}\b", "-POD"),
    (r"\b127\.0\.0\.1:\d+", "LOOPBACK"),
    (r"[━─]+", "─"),
    (r"[ \t]+", " "),
];

/// Compares line by line, without blank lines and what varies. A line `...` stands for any number of lines.
pub fn is_as_shown(real: &str, shown: &str) -> bool {
    let lines = |text: &str| {
        let steady = VARYING.iter().fold(text.to_owned(), |text, (pattern, name)| {
            Regex::new(pattern).unwrap().replace_all(&text, *name).into_owned()
        });
        Vec::from_iter(steady.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from))
    };
    matches(&lines(real), &lines(shown))
}

fn matches(real: &[String], shown: &[String]) -> bool {
    match shown.split_first() {
        None => real.is_empty(),
        Some((line, rest)) if line == "..." => {
            (0..=real.len()).any(|skipped| matches(&real[skipped..], rest))
        }
        Some((line, rest)) => real.first() == Some(line) && matches(&real[1..], rest),
    }
}

#[test]
fn output_may_differ_only_in_what_varies() {
    let shown = "2026-01-01T00:00:00Z ready in 55ms\n...\n3 objects\n";
    assert!(is_as_shown("2027-02-03T04:05:06Z ready in 1m2s\n\na\nb\n3  objects", shown));
    for real in ["ready in 1s\n4 objects", "failed in 1s\n3 objects", "ready in 1s\n3 objects\nwarning"] {
        assert!(!is_as_shown(&format!("2027-02-03T04:05:06Z {real}"), shown), "{real}");
    }
}

#[test]
#[should_panic(expected = "neither a file with its path nor commands")]
fn a_block_that_nothing_would_check_is_refused() {
    steps("```text\nsome output\n```\n");
}
