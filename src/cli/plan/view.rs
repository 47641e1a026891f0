//! Prepares a plan for display by masking secret values and counting the changes. `-o json` prints these
//! types.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use strum::VariantArray;

use crate::{
    engine::{Change, Verb},
    object::ObjectId,
    redact,
    run::plan::{Plan, StepPlan},
};

#[derive(Serialize)]
pub struct PlanView {
    pub bundle: String,
    pub cluster: String,
    pub steps: Vec<StepView>,
    /// The number of changes for each verb. Zero counts are included, so that scripts can rely on every key.
    pub summary: BTreeMap<Verb, usize>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct StepView {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    pub changes: Vec<ChangeView>,
}

#[derive(Serialize)]
pub struct ChangeView {
    pub action: Verb,
    #[serde(flatten, with = "IdView")]
    pub id: ObjectId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

#[derive(Serialize)]
#[serde(remote = "ObjectId")]
struct IdView {
    group: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
}

impl PlanView {
    pub fn new(bundle: String, cluster: String, plan: Plan) -> Self {
        let changes = || plan.steps.iter().flat_map(|step| &step.changes);
        // Register the values of live Secrets with the redactor, because an error from the API server may
        // quote them.
        changes()
            .flat_map(|change| change.before.iter().chain(&change.after))
            .for_each(redact::register_object);
        let counted_as = |verb| if verb == Verb::HandOver { Verb::Change } else { verb };
        let summary = Verb::VARIANTS
            .iter()
            .map(|&verb| counted_as(verb))
            .map(|verb| (verb, changes().filter(|change| counted_as(change.verb) == verb).count()))
            .collect();
        let step = |StepPlan { name, skipped, changes }| StepView {
            name,
            skipped,
            changes: changes.into_iter().map(ChangeView::new).collect(),
        };
        Self {
            bundle,
            cluster,
            steps: plan.steps.into_iter().map(step).collect(),
            summary,
            notes: plan.notes,
        }
    }
}

impl ChangeView {
    fn new(change: Change) -> Self {
        let Change { id, verb, before: raw_before, after: raw_after, note, unchecked } = change;
        let (mut before, mut after) =
            (raw_before.as_ref().map(redact::object), raw_after.as_ref().map(redact::object));
        if let (Some(masked), Some(raw)) =
            (before.as_mut().zip(after.as_mut()), raw_before.as_ref().zip(raw_after.as_ref()))
        {
            mark_hidden_changes(masked, raw);
        }

        Self { action: verb, id, note, unchecked, before, after }
    }
}

/// Masking makes two different values look the same. This function appends "(before)" and "(after)" to those
/// values, as `kubectl diff` does, so that the change still shows.
fn mark_hidden_changes(masked: (&mut Value, &mut Value), (raw_before, raw_after): (&Value, &Value)) {
    match masked {
        _ if raw_before == raw_after => {}
        // What a secret replaces is probably the previous secret, which nothing has registered.
        (Value::String(before), Value::String(after)) if before == after || raw_after != after.as_str() => {
            before.clone_from(after);
            before.push_str(" (before)");
            after.push_str(" (after)");
        }
        (Value::Object(before), Value::Object(after)) => {
            for (key, before) in before {
                if let Some(after) = after.get_mut(key) {
                    mark_hidden_changes((before, after), (&raw_before[key], &raw_after[key]));
                }
            }
        }
        (Value::Array(before), Value::Array(after)) => {
            for (index, pair) in before.iter_mut().zip(after).enumerate() {
                mark_hidden_changes(pair, (&raw_before[index], &raw_after[index]));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_secret_replaces_is_masked_too() {
        redact::register(b"the-rotated-password");
        let map = |password: &str, colour: &str| json!({"kind": "ConfigMap", "data": {"password": password, "colour": colour}});
        let (before, after) = (map("the-former-password", "red"), map("the-rotated-password", "blue"));
        let view = ChangeView::new(Change::between(ObjectId::of(&after), Some(before), after));
        let [before, after] = ["before", "after"].map(|side| format!("{} ({side})", redact::MASK));
        assert_eq!((view.before, view.after), (Some(map(&before, "red")), Some(map(&after, "blue"))));
    }
}
