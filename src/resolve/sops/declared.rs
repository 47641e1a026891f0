//! Reads what a bundle declares about SOPS: `sops.ageKey`, and the files that its `sops` secrets name.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use crate::{
    bundle::{Mistake, suggest},
    error::{Place, Problem, Problems},
    redact,
    resolve::{
        declared_secrets::Secrets,
        placeholders::{
            stand_in, syntax,
            syntax::{Piece, Scope},
        },
    },
    secrets::{EncryptedFile, SecretSource, Store},
    sources::{self, Files, sha256},
    yaml::{pointer, sops},
};

/// The SOPS settings of one bundle.
#[derive(Default)]
pub struct DeclaredSops {
    /// The bundle's own `sops.ageKey`, or else that of the bundle which includes it.
    pub age_key: Option<AgeKey>,
    pub secrets: BTreeMap<String, SopsSecret>,
    /// The name of the secret in the bundle's own `sops.ageKey`.
    own_age_key: Option<String>,
}

#[derive(Clone)]
pub struct AgeKey {
    /// The secret's name in the whole bundle.
    pub name: String,
    pub source: SecretSource,
    /// Where the vars are declared that its source uses and that have no value.
    pub missing_vars: BTreeSet<String>,
    pub error_if_used: Option<Problem>,
}

/// A secret that is declared with `sops`.
#[derive(Clone, Default)]
pub struct SopsSecret {
    /// The vars in its path. For a secret of the including bundle, there are none.
    pub path_vars: BTreeSet<String>,
    /// The error to give if a step uses the secret.
    pub error_if_used: Option<Problem>,
    /// The `sops.ageKey` of the bundle that declares it, if its file needs that.
    pub age_key: Option<AgeKey>,
}

/// The bundle whose encrypted files are read.
pub struct Declaring<'a> {
    pub files: &'a Files,
    /// What the names of its secrets start with in the whole bundle.
    pub prefix: &'a str,
    pub locate: &'a dyn Fn(Mistake) -> Problem,
    pub parent: Option<(&'a DeclaredSops, &'a Secrets)>,
}

impl DeclaredSops {
    /// `secrets` are as they are written, with no vars filled in.
    pub fn new(
        age_key: Option<&str>,
        secrets: &BTreeMap<String, Value>,
        mistakes: &mut Vec<Mistake>,
    ) -> Self {
        let with_vars = |(name, source): (&String, &Value)| {
            let mentions = syntax::mentions(source["sops"].as_str()?);
            let path_vars = mentions.filter_map(|it| it.strip_prefix("vars.").map(Into::into)).collect();
            Some((name.clone(), SopsSecret { path_vars, ..SopsSecret::default() }))
        };
        let age_key = age_key.map(|text| secret_named_by(text, secrets)).transpose();
        Self {
            own_age_key: age_key.map_err(|mistake| mistakes.push(mistake)).ok().flatten(),
            secrets: secrets.iter().filter_map(with_vars).collect(),
            age_key: None,
        }
    }

    /// Gives each `sops` secret its file and its age key. `secrets` has its overrides already.
    pub fn complete(&mut self, secrets: &mut Secrets, bundle: Declaring, problems: &mut Problems) {
        let mut inherited = BTreeMap::new();
        if let Some((sops, of_parent)) = bundle.parent {
            self.secrets.retain(|name, _| !of_parent.sources.contains_key(name));
            inherited = sops.secrets.clone();
            inherited.values_mut().for_each(|secret| secret.path_vars.clear());
            inherited.retain(|name, _| secrets.sources.contains_key(name));
            self.age_key = sops.age_key.clone();
        }
        self.read_files(secrets, &bundle, problems);
        if let Some((name, source)) =
            self.own_age_key.as_ref().and_then(|it| secrets.sources.get_key_value(it))
        {
            // The age key may itself be in an encrypted file, which KMS or a local key then has to open.
            let in_file = self.secrets.get(name).or(inherited.get(name)).filter(|_| is_sops(source));
            self.age_key = Some(AgeKey {
                name: format!("{}{name}", bundle.prefix),
                source: source.clone(),
                missing_vars: secrets.missing_vars.get(name).cloned().unwrap_or_default(),
                error_if_used: in_file.and_then(|secret| secret.error_if_used.clone()),
            });
        }
        for (name, secret) in
            self.secrets.iter_mut().filter(|(name, _)| self.own_age_key.as_ref() != Some(name))
        {
            if let Some((source, age_key)) = secrets.sources.get_mut(name).zip(self.age_key.as_ref()) {
                source.set_age_key(&age_key.source);
                secret.age_key = source.age_key().map(|_| age_key.clone());
            }
        }
        self.secrets.extend(inherited);
        // `--secret` may have replaced a source, and then its file is not needed.
        self.secrets.retain(|name, _| secrets.sources.get(name).is_some_and(is_sops));
    }

    /// Also adds each file's checksum to what digests see. A file is read even if `--secret` replaces its
    /// secret, because that changes no digest.
    fn read_files(&mut self, secrets: &mut Secrets, bundle: &Declaring, problems: &mut Problems) {
        let mut parsed = BTreeMap::new();
        for (name, secret) in &mut self.secrets {
            let Some(declared) = secrets.declared.get_mut(name) else { continue };
            let is_usable =
                |path: &&str| !path.is_empty() && !path.contains('\n') && !stand_in::is_in_text(path);
            let Some(path) = declared["sops"].as_str().filter(is_usable).map(String::from) else { continue };
            match parsed.entry(path.clone()).or_insert_with(|| read(&path, bundle.files)) {
                Ok(Some(file)) => {
                    let is_absent = |key: &&str| {
                        !stand_in::is_in_text(key) && file.documents.iter().all(|it| it.get(key).is_none())
                    };
                    secret.error_if_used = declared["key"].as_str().filter(is_absent).map(|key| {
                        let keys =
                            file.documents.iter().filter_map(Value::as_object).flat_map(|it| it.keys());
                        let (at, hint) = (
                            format!("{}/key", pointer("/secrets", name)),
                            suggest(key, keys.map(String::as_str), "keys"),
                        );
                        (bundle.locate)(Mistake::hinted(at, format!("`{path}` has no key `{key}`"), hint))
                    });
                    if let Some(what) = readable_part(file, &path, declared["key"].as_str()) {
                        let at = pointer("/secrets", name);
                        let message =
                            format!("{what} is not encrypted, so whoever has the bundle can read it");
                        let hint = "encrypt the file again, with a rule in `.sops.yaml` that covers it";
                        problems.push((bundle.locate)(Mistake::hinted(at, message, hint)).warning());
                    }
                    declared["sha256"] = sha256(file.text.as_bytes()).into();
                    secrets
                        .sources
                        .get_mut(name)
                        .into_iter()
                        .for_each(|it| it.set_encrypted_file(file.clone()));
                }
                Ok(None) => {
                    let hint = match bundle.files.record() {
                        Some(_) => sources::PACK_AGAIN,
                        None => "paths start at the bundle's directory",
                    };
                    let at = format!("{}/sops", pointer("/secrets", name));
                    let mistake = Mistake::hinted(at, format!("there is no encrypted file `{path}`"), hint);
                    secret.error_if_used = Some((bundle.locate)(mistake));
                }
                Err(problem) => problems.push(problem.clone()),
            }
        }
    }
}

fn is_sops(source: &SecretSource) -> bool {
    matches!(source.store(), Some(Store::Sops(_)))
}

/// Names the secret's value if SOPS has left all of it in plain text. The rule that Flux recommends does that
/// to everything outside `data` and `stringData`.
fn readable_part(file: &EncryptedFile, path: &str, key: Option<&str>) -> Option<String> {
    let fields = file.documents.first()?.as_object()?;
    // SOPS never encrypts a null or an empty string.
    let values: Vec<_> = (fields.iter())
        .filter(|(name, _)| *name != sops::METADATA && key.is_none_or(|key| key == *name))
        .filter(|(_, value)| !value.is_null() && *value != "")
        .map(|(_, value)| value.to_string())
        .collect();
    let is_readable = !values.is_empty() && !values.iter().any(|value| value.contains(sops::CIPHERTEXT));
    is_readable.then(|| key.map_or(format!("`{path}`"), |key| format!("`{key}` in `{path}`")))
}

fn read(path: &str, files: &Files) -> Result<Option<Arc<EncryptedFile>>, Problem> {
    let Some(text) = files.text(path)? else { return Ok(None) };
    let file = EncryptedFile::parse(&text)?;
    if file.documents.len() > 1 {
        let message =
            format!("the file of a secret must have one document, and this has {}", file.documents.len());
        return Err(Problem::at(&Place::file(text.file), message).hint("manifests go under `apply`"));
    }
    Ok(Some(Arc::new(file)))
}

fn secret_named_by(text: &str, secrets: &BTreeMap<String, Value>) -> Result<String, Mistake> {
    const AT: &str = "/sops/ageKey";
    match syntax::parse(text).as_deref() {
        Ok([Piece::Placeholder(it)]) if it.scope == Scope::Secrets && it.filters.is_empty() => {
            if secrets.contains_key(&it.name) {
                return Ok(it.name.clone());
            }
            let hint = suggest(&it.name, secrets.keys().map(String::as_str), "secrets");
            Err(Mistake::hinted(AT, format!("unknown secret `{}`", it.name), hint))
        }
        _ => {
            // The text may be the key itself.
            redact::register(text.as_bytes());
            let hint = "write `${secrets.NAME}`, and say under `secrets` where the key is kept";
            Err(Mistake::hinted(AT, "`ageKey` must name a secret", hint))
        }
    }
}
