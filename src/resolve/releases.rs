//! What resolving does for Helm releases as a whole.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use super::{Loaded, draft::Draft, placeholders::stand_in, secret_data};
use crate::{
    error::{Problem, Problems},
    object::{
        Fields, Object, ObjectId,
        release::{
            Release,
            generated::{self, Generated, Lifetime},
        },
    },
};

/// Settles what the charts of a bundle would otherwise write twice: a CRD, or a release's record.
pub fn remove_duplicates(drafts: &mut [Draft], problems: &mut Problems) {
    warn_of_split_keys(drafts, problems);
    let mut recorded = BTreeMap::new();
    for draft in drafts.iter_mut().rev().filter(|draft| !draft.head.skipped) {
        drop_repeated_crds(&mut draft.objects, problems);
        for release in Object::releases(&draft.objects).into_iter().rev() {
            let Some(namespace) = release.storage_namespace.clone() else { continue };
            // Helm keeps `crds/` out of a release, so a source with nothing else has nothing to record.
            let has_content = draft.objects.iter().any(|it| it.belongs_to(&release) && !it.is_in_crds());
            if has_content && draft.undecided_by.is_empty() {
                let key = (namespace, release.name.clone());
                let Some(step) = recorded.get(&key) else {
                    recorded.insert(key, draft.head.name.clone());
                    continue;
                };
                let message = format!("step {step} installs {release} again, so only that one is recorded");
                let hint = "give this source another `releaseName`, or `release: false`";
                problems.push(Problem::at(&draft.head.place, message).hint(hint).warning());
            } else if has_content {
                continue;
            }
            let unrecorded = Release { storage_namespace: None, ..Release::clone(&release) };
            Object::replace_release(&mut draft.objects, &release, unrecorded);
        }
    }
}

/// The parts of a chart are rendered apart, so a password or CA that they should share differs between them.
fn warn_of_split_keys(drafts: &[Draft], problems: &mut Problems) {
    let mut first_parts = BTreeMap::new();
    for draft in drafts.iter().filter(|draft| !draft.head.skipped) {
        for release in Object::releases(&draft.objects) {
            let holders = holders_of_keys(&release, &draft.objects, |_| true);
            let Some(own) = holders.first() else { continue };
            let key = (release.namespace.clone(), release.name.clone());
            let (step, others) =
                first_parts.entry(key).or_insert_with(|| (&draft.head.name, holders.clone()));
            if let Some(other) = others.iter().find(|other| !holders.contains(other)) {
                let message = format!(
                    "{release} is rendered in parts, so the passwords or keys that it generated for {own} do not \
                     match those for {other} in step {step}"
                );
                let hint = "if they must match, change `only` and `except` to keep them in one part";
                problems.push(Problem::at(&draft.head.place, message).hint(hint).warning());
            }
        }
    }
}

/// Of the copies of one CRD, a step keeps a template or manifest, or else the first that Helm would install.
fn drop_repeated_crds(objects: &mut Vec<Object>, problems: &mut Problems) {
    let rank = |object: &Object| {
        let member = object.member.as_ref().filter(|member| member.is_in_crds());
        member.map(|member| member.template.matches("/charts/").count())
    };
    let mut dropped = HashSet::new();
    for (index, copy) in objects.iter().enumerate().filter(|(_, object)| object.is_in_crds()) {
        let id = copy.id();
        let copies = objects.iter().enumerate().filter(|(_, it)| it.name() == copy.name() && it.id() == id);
        let Some((_, kept)) = copies.min_by_key(|(_, it)| rank(it)).filter(|(kept, _)| *kept != index) else {
            continue;
        };
        dropped.insert(index);
        if kept.value["spec"] != copy.value["spec"] {
            let message = format!("{id} differs from its copy at {}, which is the one applied", kept.place);
            problems.push(Problem::at(&copy.place, message).warning());
        }
    }
    let all = std::mem::take(objects).into_iter().enumerate();
    objects.extend(all.filter(|(index, _)| !dropped.contains(index)).map(|(_, object)| object));
}

/// Lets `fill` replace the stand-ins in what a release records besides its objects.
pub fn fill_in(objects: &mut [Object], fill: impl Fn(&mut Value)) {
    for old in Object::releases(objects) {
        let mut release = Release::clone(&old);
        fill(&mut release.values);
        release.chart.iter_mut().flat_map(|chart| &mut chart.lookups).for_each(&fill);
        for hook in release.chart.iter_mut().flat_map(|chart| &mut chart.other_hooks) {
            let is_secret = hook.value.is_secret();
            if is_secret {
                secret_data::decode(&mut hook.value, stand_in::is_in_text);
            }
            fill(&mut hook.value);
            if is_secret {
                secret_data::encode(&mut hook.value);
            }
        }
        Object::replace_release(objects, &old, release);
    }
}

impl Loaded {
    /// Returns a warning for each chart that generated passwords or keys, which a pack would freeze.
    pub fn generated_key_warnings(&self) -> Vec<Problem> {
        let mut warnings = Vec::new();
        for draft in self.state.active() {
            for release in Object::releases(&draft.objects) {
                // A CA bundle is public. The Secret with the CA's certificates is named already.
                let holders = holders_of_keys(&release, &draft.objects, |key| key != "caBundle");
                if holders.is_empty() {
                    continue;
                }
                let message = format!(
                    "{release} generated passwords or keys, so every cluster that runs this pack shares them: {}",
                    Vec::from_iter(holders.iter().map(ToString::to_string)).join(", ")
                );
                let hint = "make a pack for each cluster, or set the chart's values so that it uses an \
                            existing Secret, or makes its keys in the cluster with a Job or cert-manager";
                warnings.push(Problem::at(&draft.head.place, message).hint(hint).warning());
            }
        }
        warnings
    }
}

fn holders_of_keys(release: &Arc<Release>, objects: &[Object], counts: fn(&str) -> bool) -> Vec<ObjectId> {
    let all = release.chart.iter().flat_map(|chart| &chart.generated);
    let keys: Vec<&Generated> = all.filter(|it| it.lifetime == Lifetime::Permanent).collect();
    let holds_key = |object: &&Object| {
        let fields = generated::fields(&object.value, &Value::Null);
        fields.iter().any(|field| counts(field.key) && keys.iter().any(|key| key.is_in(field)))
    };
    let members = objects.iter().filter(|object| !keys.is_empty() && object.belongs_to(release));
    members.filter(holds_key).map(Object::id).collect()
}
