//! Finds SOPS's ciphertext where nothing will decrypt it. The API server would accept it as the password.

use serde_json::Value;

use crate::{
    bundle::Mistake,
    object::{Fields, encoded},
    resolve::placeholders::{placement, strings},
    yaml::{
        pointer, segments,
        sops::{self, CIPHERTEXT, METADATA},
    },
};

const USE_A_SECRET: &str = "only a whole file is decrypted: list an encrypted manifest under `apply`, or \
                            declare a secret as `{sops: FILE, key: NAME}`";

const PATCH_THE_KEY: &str = "a file inside a Secret is not decrypted, as it would be by Flux: declare a secret \
                             as `{sops: FILE}`, and patch this key with it";

/// With this annotation set to `disabled`, Flux does not decrypt an object either.
const DECRYPT: &str = "kustomize.toolkit.fluxcd.io/decrypt";

pub struct Finding {
    pub mistake: Mistake,
    /// The ciphertext is inside a larger document, which a program in the cluster may be meant to decrypt.
    pub is_warning: bool,
}

impl Finding {
    pub fn error(self) -> Option<Mistake> {
        (!self.is_warning).then_some(self.mistake)
    }
}

/// `uses_sops` says whether the bundle has other files decrypted. Its author then expects the same of a file in
/// a Secret, as from a `secretGenerator`, since Flux decrypts those.
pub fn in_object(object: &Value, uses_sops: bool) -> Option<Finding> {
    if sops::is_for_operator(object) {
        return None;
    }
    let subject = || match sops::is_ciphertext(object.kind()) || sops::is_ciphertext(object.name()) {
        true => "this object".into(),
        false => format!("{} {}", object.kind(), object.name()),
    };
    if sops::is_encrypted(object) || object.group().is_empty() && object[METADATA].is_object() {
        let message = format!("{} is encrypted with SOPS, but is not as `sops` wrote it", subject());
        let hint = "what Kustomize or Helm has rendered cannot be decrypted: take the file out of that source, \
                    and list it under `apply` itself";
        return Some(Finding { mistake: Mistake::hinted("/sops", message, hint), is_warning: false });
    }
    if object.annotation(DECRYPT).is_some_and(|policy| policy.eq_ignore_ascii_case("disabled")) {
        return None;
    }
    // Each place with ciphertext, and whether that is its whole value.
    let mut places = Vec::new();
    strings::find(object, CIPHERTEXT, &mut |found| {
        places.push((found.pointer.to_owned(), sops::is_ciphertext(found.text)))
    });
    for (key, value) in object["data"].as_object().filter(|_| object.is_secret()).into_iter().flatten() {
        let text = value.as_str().and_then(encoded::text).filter(|it| it.contains(CIPHERTEXT));
        places.extend(text.map(|text| (pointer("/data", key), sops::is_ciphertext(&text))));
    }
    let has_metadata = places.iter().any(|(at, _)| at.ends_with("/sops/mac"));
    let (at, is_whole) = places.iter().find(|(_, is_whole)| *is_whole).or(places.first())?;
    let field = Vec::from_iter(segments(at)).join(".");
    let message =
        format!("`{field}` of {} is encrypted with SOPS, and would be applied as ciphertext", subject());
    let is_file_in_secret = !is_whole && object.is_secret();
    let remedy = if is_file_in_secret { PATCH_THE_KEY } else { USE_A_SECRET };
    let hint = format!(
        "{remedy}; if a program in the cluster decrypts it, annotate the object with `{DECRYPT}: disabled`"
    );
    Some(Finding {
        mistake: Mistake::hinted(at, message, hint),
        is_warning: if is_file_in_secret { !uses_sops } else { !is_whole || has_metadata },
    })
}

/// Finds ciphertext in the credentials among a step's keys.
pub fn in_work(work: &Value) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    strings::find(work, CIPHERTEXT, &mut |found| {
        if sops::is_ciphertext(found.text) && placement::keeps_secrets(work, found.pointer) {
            mistakes.push(Mistake::hinted(found.pointer, "this value is encrypted with SOPS", USE_A_SECRET));
        }
    });
    mistakes
}

pub fn in_helm_values(values: &Value) -> Option<Mistake> {
    let hint = "a chart is rendered with no key, and could put a value anywhere: write an encrypted Secret \
                for the chart to use, or patch the chart's with a `sops` secret";
    sops::is_encrypted(values)
        .then(|| Mistake::hinted("/sops", "a values file cannot be encrypted with SOPS", hint))
}
