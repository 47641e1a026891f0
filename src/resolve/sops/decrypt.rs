//! Decrypts the manifests whose keys were read, and does for their objects what loading did for the others.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use secrecy::ExposeSecret;
use serde_json::Value;

use super::state::{EncryptedManifest, IDENTITY};
use crate::{
    actions,
    bundle::{Mistake, is_within},
    error::{Place, Problem, Problems},
    object::{Fields, Object, ObjectId, Stage, patch},
    redact,
    resolve::{
        draft::Draft,
        lint::{ciphertext, errors},
        locate::BundleOrigin,
        namespacing::{KindScopes, give_namespaces, set_namespace},
        placeholders::{placement, stand_in, strings, syntax, syntax::Piece},
    },
    secrets::{Plaintext, SecretValues},
    yaml::{
        segments,
        sops::{self, CIPHERTEXT},
    },
};

/// Replaces previews with the real objects. A manifest whose key was not read keeps its previews, masked,
/// and stays in `Draft::encrypted`.
pub fn manifests(drafts: &mut [Draft], keys: &SecretValues, origin: &BundleOrigin) -> Result<(), Problems> {
    if drafts.iter().all(|draft| draft.encrypted.manifests.is_empty()) {
        return Ok(());
    }
    let mut problems = Problems::default();
    let decrypted: Vec<_> = drafts.iter_mut().map(|draft| decrypt_step(draft, keys, &mut problems)).collect();
    if problems.has_errors() {
        return Err(problems);
    }
    let scopes =
        KindScopes::new(drafts.iter().flat_map(|draft| &draft.objects).chain(decrypted.iter().flatten()));
    let mut defined = defined_objects(drafts, &scopes);
    for (draft, mut objects) in drafts.iter_mut().zip(decrypted).filter(|(_, objects)| !objects.is_empty()) {
        let guessed = give_namespaces(&mut objects, draft.namespace(), &scopes);
        apply_patches(draft, &mut objects, origin, &mut problems);
        for object in &mut objects {
            redact::register_object(&object.value);
            let mut mistakes = errors::check(&object.value);
            mistakes.extend(placement::in_object(&object.value, &draft.stand_ins));
            mistakes.extend(ciphertext::in_object(&object.value, true).and_then(ciphertext::Finding::error));
            if let Some(first) = defined.insert(identify(object, draft, &scopes), object.place.clone()) {
                let message = format!("{} is defined twice: here and at {first}", object.id());
                mistakes.push(Mistake::hinted(
                    "",
                    message,
                    "keep one, and make any change to it with `patches`",
                ));
            }
            problems.0.extend(mistakes.into_iter().map(|mistake| problem(draft, object, mistake)));
            if guessed.contains(&object.id()) {
                set_namespace(&mut object.value, None);
            }
        }
        draft.objects.extend(objects);
        actions::rebind(&mut draft.objects);
    }
    if problems.has_errors() { Err(problems) } else { Ok(()) }
}

fn decrypt_step(draft: &mut Draft, keys: &SecretValues, problems: &mut Problems) -> Vec<Object> {
    let (mut objects, mut places) = (Vec::new(), BTreeSet::new());
    for manifest in std::mem::take(&mut draft.encrypted.manifests) {
        let Some(key) = keys.get(&manifest.key_name) else {
            mask_previews(&mut draft.objects, &manifest);
            draft.encrypted.manifests.push(manifest);
            continue;
        };
        let plaintext = manifest.file.decrypt(key.expose_secret()).map_err(|problem| problems.push(problem));
        let Ok(plaintext) = plaintext else { continue };
        for mut object in manifest.objects {
            let mistakes =
                decrypt_object(&mut object.value, &plaintext, draft.context(manifest.entry).each.is_some());
            problems.0.extend(mistakes.into_iter().map(|mistake| problem(draft, &object, mistake)));
            places.insert(object.place.clone());
            objects.push(object);
        }
    }
    draft.objects.retain(|object| !(object.has_unknowns && places.contains(&object.place)));
    objects
}

/// No line of the file is quoted, since it would show only ciphertext.
fn problem(draft: &Draft, object: &Object, Mistake { message, hint, .. }: Mistake) -> Problem {
    Problem { hint, ..Problem::at(&object.place, draft.stand_ins.explain(&message)) }
}

fn decrypt_object(object: &mut Value, plaintext: &Plaintext, has_each: bool) -> Vec<Mistake> {
    let (mut mistakes, mut decrypted) = (Vec::new(), Vec::new());
    strings::rewrite(object, CIPHERTEXT, &mut |found| {
        if found.is_key || !sops::is_ciphertext(found.text) {
            return found.text.into();
        }
        decrypted.push(found.pointer.to_owned());
        value_for(found.text, plaintext, has_each).unwrap_or_else(|(fault, hint)| {
            mistakes.push(Mistake::hinted("", format!("`{}` {fault}", field(found.pointer)), hint));
            redact::MASK.into()
        })
    });
    for at in IDENTITY.into_iter().filter(|at| *at != "/metadata/labels") {
        if object.pointer(at).is_some_and(|value| !value.is_string() && !value.is_null()) {
            mistakes.push(Mistake::hinted("", format!("`{}` must be a string", field(at)), "quote it"));
        }
    }
    register(object, &decrypted);
    mistakes
}

fn field(pointer: &str) -> String {
    Vec::from_iter(segments(pointer)).join(".")
}

/// A placeholder is refused, because neither the digest nor the secrets to fetch could take it into account.
fn value_for(
    ciphertext: &str,
    plaintext: &Plaintext,
    has_each: bool,
) -> Result<Value, (&'static str, &'static str)> {
    const PLACEHOLDER: (&str, &str) = (
        "holds a placeholder, which is not filled in inside an encrypted value",
        "leave that value unencrypted, or set it with `patches`; to keep it as text, write `$${`",
    );
    let value =
        plaintext.value(ciphertext).ok_or(("is binary data", "put it in base64, in a Secret's `data`"))?;
    let Some(text) = value.as_str() else { return Ok(value) };
    let as_text = |piece| if let Piece::Text(text) = piece { Ok(text) } else { Err(PLACEHOLDER) };
    let parse = if has_each { syntax::parse_with_each } else { syntax::parse };
    let pieces = parse(text).map_err(|_| PLACEHOLDER)?;
    pieces.into_iter().map(as_text).collect::<Result<String, _>>().map(Value::from)
}

/// Registers the decrypted strings for masking. Those that name the object are left out, because every
/// message and the report need them, and SOPS encrypts them by default.
fn register(object: &Value, decrypted: &[String]) {
    redact::register_object(object);
    let labels = object["metadata"]["labels"].as_object().into_iter().flat_map(|labels| labels.values());
    let names: HashSet<_> =
        IDENTITY.iter().filter_map(|at| object.pointer(at)).chain(labels).filter_map(Value::as_str).collect();
    let is_of_secret = |at: &str| {
        redact::is_meant_as_secret(object)
            && ["/data", "/stringData", "/type"].iter().any(|it| is_within(at, it))
    };
    let texts = decrypted.iter().filter(|at| !is_of_secret(at)).filter_map(|at| object.text_at(at));
    texts.filter(|text| !names.contains(text)).for_each(|text| redact::register(text.as_bytes()));
}

fn mask_previews(objects: &mut [Object], manifest: &EncryptedManifest) {
    let mut words = HashSet::new();
    for object in &manifest.objects {
        strings::find(&object.value, CIPHERTEXT, &mut |found| {
            words.insert(stand_in::word_for(found.text));
        });
    }
    for object in objects.iter_mut().filter(|object| object.has_unknowns) {
        let is_secret = object.is_secret();
        strings::rewrite(
            &mut object.value,
            stand_in::PREFIX,
            &mut |found| match words.contains(found.text) {
                // This is the mask in base64.
                true if is_secret && is_within(found.pointer, "/data") => "Kioq".into(),
                true => redact::MASK.into(),
                false => found.text.into(),
            },
        );
    }
}

fn apply_patches(draft: &Draft, objects: &mut Vec<Object>, origin: &BundleOrigin, problems: &mut Problems) {
    let has_all_objects = draft.encrypted.manifests.is_empty();
    let mut patches = Vec::new();
    for (index, mut patch) in draft.patches(origin) {
        patch.target.optional |= !has_all_objects || !draft.encrypted.unmatched_patches.contains(&index);
        patches.push(patch);
    }
    patch::apply_all(&patches, objects, problems);
}

fn defined_objects(drafts: &[Draft], scopes: &KindScopes) -> BTreeMap<ObjectId, Place> {
    let mut defined = BTreeMap::new();
    for draft in drafts {
        let objects = draft.objects.iter().filter(|it| !it.is_in_crds() && it.stage == Stage::Main);
        defined.extend(objects.map(|object| (identify(object, draft, scopes), object.place.clone())));
    }
    defined
}

fn identify(object: &Object, draft: &Draft, scopes: &KindScopes) -> ObjectId {
    let mut id = object.id();
    if scopes.is_namespaced(&object.value) != Some(false) {
        id.namespace.get_or_insert_with(|| draft.namespace().unwrap_or("default").into());
    }
    id
}
