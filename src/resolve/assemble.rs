//! Sets the namespace of each step's objects and applies the step's patches. It then checks each object, and
//! checks that no object is defined twice.

use std::collections::BTreeMap;

use super::{
    draft::Draft,
    lint::{argocd_hooks, ciphertext, errors, removals, secret_values, warnings},
    locate::{BundleOrigin, SourceTexts},
    namespacing::{KindScopes, give_namespaces, set_namespace},
    placeholders::placement,
    releases,
    unit::Unit,
};
use crate::{
    actions,
    bundle::{Addon, Mistake},
    error::{Place, Problem, Problems},
    object::{Object, ObjectId, Stage, patch},
    redact,
};

pub fn steps(
    drafts: &mut [Draft],
    units: &[Unit],
    origin: &BundleOrigin,
    texts: &SourceTexts,
    problems: &mut Problems,
) {
    let uses_sops = units.iter().any(|unit| unit.sops.age_key.is_some() || !unit.sops.secrets.is_empty())
        || drafts.iter().any(|draft| !draft.encrypted.manifests.is_empty());
    releases::remove_duplicates(drafts, problems);
    let scopes = KindScopes::new(drafts.iter().flat_map(|draft| &draft.objects));
    problems.0.extend(removals::warnings(drafts, origin));
    let mut defined = Defined::default();
    for draft in drafts.iter_mut().filter(|draft| !draft.head.skipped) {
        let namespace = draft.namespace().map(String::from);
        let guessed = give_namespaces(&mut draft.objects, namespace.as_deref(), &scopes);
        let whole = secret_values::from_one_placeholder(draft);
        apply_patches(draft, origin, problems);
        problems.0.extend(secret_values::lost_to_patches(draft, &whole));
        actions::rebind(&mut draft.objects);
        for object in &draft.objects {
            redact::register_object(&object.value);
            if let Some(ciphertext::Finding { mistake, is_warning }) =
                ciphertext::in_object(&object.value, uses_sops)
            {
                problems.push(Problem { is_warning, ..texts.problem(object, mistake) });
                if !is_warning {
                    continue;
                }
            }
            let mistakes =
                [placement::in_object(&object.value, &draft.stand_ins), errors::check(&object.value)];
            problems.0.extend(mistakes.into_iter().flatten().map(|mistake| texts.problem(object, mistake)));
            let found = warnings::about(&object.value)
                .into_iter()
                .chain(argocd_hooks::warning(object))
                .chain(secret_values::unescaped(object, &draft.stand_ins));
            problems.0.extend(found.map(|warning| texts.problem(object, warning).warning()));
        }
        // If a step's `when` cannot be decided yet, the step may never run together with the others.
        let mut alone = Defined::default();
        let defined = if draft.undecided_by.is_empty() { &mut defined } else { &mut alone };
        problems.0.extend(defined.add(draft, &scopes, origin, texts));
        for object in draft.objects.iter_mut().filter(|object| guessed.contains(&object.id())) {
            set_namespace(&mut object.value, None);
        }
    }
}

fn apply_patches(draft: &mut Draft, origin: &BundleOrigin, problems: &mut Problems) {
    let Some(work) = draft.work.as_ref().filter(|work| !work.patches.is_empty()) else { return };
    // Patches can be matched only when all objects have been read and all their names are known.
    let is_named = |object: &Object| draft.stand_ins.is_complete(&object.value["metadata"]["name"]);
    if draft.is_partial || !draft.objects.iter().all(is_named) {
        return;
    }
    let (mistakes, mut generated) = (work.check(), draft.generate());
    if generated.is_none() && !matches!(work.action.get(), Some(actions::Action::Apply(_))) {
        return;
    }
    let has_hidden_objects = draft.encrypted.hidden_count() > 0;
    let (mut pointers, mut patches) = (Vec::new(), Vec::new());
    for (index, mut patch) in draft.patches(origin) {
        let at = format!("/patches/{index}");
        let has_known_target = draft.stand_ins.is_complete(&draft.value["patches"][index]["target"])
            && (patch.target.namespace.is_none() || draft.stand_ins.is_complete(&draft.value["namespace"]));
        if !has_known_target || mistakes.iter().any(|mistake| mistake.is_within(&at)) {
            continue;
        }
        // The patch may be for an object whose name is still encrypted, or for one that an earlier patch renames.
        if has_hidden_objects && !draft.objects.iter().any(|object| patch.target.matches(&object.value)) {
            draft.encrypted.unmatched_patches.push(index);
            patch.target.optional = true;
        }
        pointers.push(draft.pointer(&at));
        patches.push(patch);
    }
    // Generated objects are patched here only to find mistakes. The `finish` stage generates them again.
    let found = patch::apply_each(&patches, generated.as_mut().unwrap_or(&mut draft.objects));
    problems.0.extend(found.into_iter().map(|(number, problem)| origin.locate(&pointers[number], problem)));
}

/// Records which step defines each object and replaces each add-on. Two definitions of one object would erase
/// each other's fields.
#[derive(Default)]
struct Defined {
    objects: BTreeMap<(ObjectId, Stage), Place>,
    addons: BTreeMap<Addon, String>,
}

impl Defined {
    fn add(
        &mut self,
        draft: &Draft,
        scopes: &KindScopes,
        origin: &BundleOrigin,
        texts: &SourceTexts,
    ) -> Vec<Problem> {
        let mut problems = Vec::new();
        // Several charts may bring the same CRD in `crds/`, because that is only written if it is missing.
        for object in draft.objects.iter().filter(|object| !object.is_in_crds()) {
            let mut id = object.id();
            if scopes.is_namespaced(&object.value) != Some(false) {
                id.namespace.get_or_insert_with(|| "default".into());
            }
            if let Some(first) = self.objects.insert((id, object.stage), object.place.clone()) {
                // The copies of a repeated object look alike while their name has a mistake or lacks a var.
                if first == object.place && !draft.stand_ins.is_complete(&object.value["metadata"]) {
                    continue;
                }
                let (message, hint) =
                    match first == object.place && draft.contexts.iter().any(|it| it.is_repeat) {
                        true => (
                            format!("`forEach` gives {} more than once", object.id()),
                            "put `${each.key}` in its name",
                        ),
                        false => (
                            format!("{} is defined twice: here and at {first}", object.id()),
                            "keep one, and make any change to it with `patches`",
                        ),
                    };
                problems.push(texts.problem(object, Mistake::at("/metadata/name", message).with_hint(hint)));
            }
        }
        for addon in draft.replaces() {
            if let Some(first) = self.addons.insert(addon, draft.head.name.clone()) {
                let mistake = Mistake::at("/replaces", format!("step {first} replaces {addon} already"));
                problems.push(draft.problem(origin, mistake.with_hint("`when` can choose between steps")));
            }
        }
        problems
    }
}
