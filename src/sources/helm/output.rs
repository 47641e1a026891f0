//! Reads what `helm template` prints.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde_json::{Value, json};

use super::generated;
use crate::{
    object::{
        Fields,
        release::{Chart, OtherHook, hook, is_in_crds},
    },
    yaml::{self, Text},
};

/// Helm prints this header before each document, followed by the name of the document's template.
const SOURCE_HEADER: &str = "\n---\n# Source: ";
const RENDERED_FOR: &str = " (rendered for ";

/// The output of two renderings of one chart.
pub struct Renderings {
    pub with_crds: Text,
    pub without_crds: Text,
    /// The Unix time during which they were made.
    pub seconds: RangeInclusive<i64>,
    /// The whitespace after the last manifest, if [`trimmed_template`] says that it matters.
    pub ending: Option<String>,
}

struct Document<'a> {
    template: &'a str,
    text: &'a str,
}

impl Document<'_> {
    /// Returns null if the text cannot be read. The mistake is reported when the manifests are parsed.
    fn value(&self) -> Value {
        Text::new(self.template, self.text)
            .values()
            .ok()
            .and_then(|mut values| values.pop())
            .unwrap_or_default()
    }
}

/// `helm template` trims the whitespace after the last manifest, which Helm 4 would install. Returns the
/// manifest's template if it ends in a block of text, whose value includes that whitespace.
pub fn trimmed_template(without_crds: &Text) -> Option<String> {
    let output = format!("\n{}", without_crds.text);
    let last = documents(&output).into_iter().rfind(|document| !hook::is_hook(&document.value()))?;
    let ending_in = |end| Document { text: &format!("{}{end}", last.text.trim_end()), ..last }.value();
    (ending_in("\n") != ending_in(" \n\n")).then(|| last.template.into())
}

/// Returns one text for each template, with what an install applies. The rest is added to `chart`.
pub fn read(renderings: &Renderings, release: &str, chart: &mut Chart) -> Vec<(String, Text)> {
    let outputs = [&renderings.with_crds, &renderings.without_crds]
        .map(|it| format!("\n{}", it.text.strip_suffix('\n').unwrap_or(&it.text)));
    let (mut crds, second) = (documents(&outputs[0]), documents(&outputs[1]));
    let first = crds.split_off(count_crds(&crds, second.len()));
    // Helm copies the files of `crds/` as they are, so they may hold the headers of another chart's output.
    for index in 1..crds.len() {
        if !is_in_crds(crds[index].template) {
            crds[index].template = crds[index - 1].template;
        }
    }

    let values: Vec<_> = first.iter().map(Document::value).collect();
    let second_values: Vec<_> = second.iter().map(Document::value).collect();
    chart.generated = generated::find(&values, &second_values, &renderings.seconds);
    let mut installed = Vec::from_iter(crds.iter().map(|crd| (crd.template, crd.text.to_owned())));
    let last_manifest = values.iter().rposition(|value| !hook::is_hook(value));
    for (index, (document, value)) in first.into_iter().zip(values).enumerate() {
        if hook::is_hook(&value) && !hook::runs_at_install(&value) {
            chart.other_hooks.push(OtherHook { template: document.template.into(), value });
        } else {
            // Helm installs a manifest with the line break that it prints after it, and a hook without. A `|+`
            // block at the end keeps that break.
            let end = match &renderings.ending {
                _ if hook::is_hook(&value) => "",
                Some(ending) if last_manifest == Some(index) => ending,
                _ => "\n",
            };
            let text = with_hooks_of_list(value).unwrap_or_else(|| format!("{}{end}", document.text));
            installed.push((document.template, text));
        }
    }

    let mut templates = BTreeMap::<_, Vec<_>>::new();
    for (template, mut text) in installed {
        if !text.ends_with('\n') {
            text.push('\n');
        }
        templates.entry(format!("{template}{RENDERED_FOR}{release})")).or_default().push(text);
    }
    let joined =
        |(name, texts): (String, Vec<String>)| (name.clone(), Text::new(&name, &texts.join("---\n")));
    templates.into_iter().map(joined).collect()
}

/// Helm decides by a document's own annotations whether it is a hook, and never looks at the items of a List.
/// So the items get the List's hook annotations in place of their own. Returns `None` if that changes nothing.
fn with_hooks_of_list(mut document: Value) -> Option<String> {
    fn pass_on(list: &mut Value, marks: &Value) -> bool {
        let mut has_changed = false;
        for item in list.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten() {
            if item.is_object() && (hook::is_hook(item) || hook::is_hook(marks)) {
                json_patch::merge(item, marks);
                has_changed = true;
            }
            has_changed |= pass_on(item, marks);
        }
        has_changed
    }
    let keys = [hook::EVENTS, hook::WEIGHT, hook::DELETE_POLICY, hook::LOG_POLICY];
    let annotations = Value::from_iter(keys.map(|key| (key, document.annotation(key))));
    pass_on(&mut document, &json!({"metadata": {"annotations": annotations}})).then(|| yaml::print(&document))
}

/// Returns the template that one of the texts from [`read`] is named after.
pub fn template_of(name: &str) -> &str {
    name.rsplit_once(RENDERED_FOR).map_or(name, |(template, _)| template)
}

/// Text before the first header, such as a warning, is dropped.
fn documents(output: &str) -> Vec<Document<'_>> {
    let parts = output.split(SOURCE_HEADER).skip(1).map(|part| part.split_once('\n').unwrap_or((part, "")));
    parts.map(|(template, text)| Document { template, text }).collect()
}

/// Helm prints `crds/` first, and then as many documents as it prints without them.
fn count_crds(all: &[Document], without_crds: usize) -> usize {
    let has_crds = all.first().is_some_and(|first| is_in_crds(first.template));
    if has_crds { all.len().saturating_sub(without_crds) } else { 0 }
}
