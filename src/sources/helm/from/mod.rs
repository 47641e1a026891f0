//! Takes a chart's settings from the Flux HelmRelease or Argo CD Application that `helm: {from: PATH}` names.
//!
//! Such a source is read in two parts. Freezing it gives the [`Settings`], which a pack stores. Following
//! those gives an ordinary [`Release`].

mod argocd;
mod flux;
mod inputs;
mod settings;
mod values;
mod variables;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde_json::{Value, json};

use super::{fetched, keys::Helm, release::Release, rendering};
use crate::{
    bundle::names::is_dns_label,
    error::{Problem, Problems},
    object::Object,
    redact,
    sources::{
        directory::Directory,
        pack::Frozen,
        source::{Freezing, Needs, Placeholders, Reference, Source},
        walk::File,
    },
    yaml::Text,
};
use settings::{Settings, Surroundings};

const SETTINGS_FILE: &str = "settings.json";

pub struct FromGit {
    /// The release as far as the keys beside `from` describe it.
    beside: Release,
    step_namespace: Option<String>,
    /// The bundle's vars, for Flux's `${name}`. A step's digest covers those that the files mention.
    vars: BTreeMap<String, String>,
}

/// A HelmRelease, or one chart of an Application.
struct Candidate<'a> {
    release_name: String,
    object: Object,
    argocd_source: Option<&'a Value>,
}

impl FromGit {
    pub fn new(beside: Release, step_namespace: Option<&str>, vars: BTreeMap<String, String>) -> Self {
        Self { beside, step_namespace: step_namespace.map(Into::into), vars }
    }

    async fn settings(&self, directory: &Directory, problems: &mut Problems) -> Result<Settings, Problem> {
        let keys = &self.beside.helm;
        let (mut objects, beside) = inputs::objects(directory, keys, problems).await?;
        let named = objects.len();
        objects.extend(beside);
        let Candidate { object, argocd_source, .. } = self.choose(&objects[..named])?;
        let overrides = rendering::merged(self.beside.values());
        let step_namespace = self.step_namespace.as_deref();
        let around =
            Surroundings { directory, keys, overrides, step_namespace, vars: &self.vars, objects: &objects };
        let settings = match argocd_source {
            Some(source) => argocd::settings(&object, source, &around, problems).await?,
            None => flux::settings(&object, &around, problems).await?,
        };
        if keys.release_name.as_ref().is_some_and(|name| *name != settings.release_name) {
            let message = format!(
                "{} names its release `{}`, and so will not take this one over",
                object.id(),
                settings.release_name
            );
            problems.push(Problem::new(message).hint("remove `releaseName`").warning());
        }
        self.check(&settings, &around.overrides).map_err(|problem| Problem {
            message: format!("{}: {}", object.id(), problem.message),
            place: Some(object.place.clone()),
            ..problem
        })?;
        Ok(settings)
    }

    fn choose<'a>(&self, objects: &'a [Object]) -> Result<Candidate<'a>, Problem> {
        let mut candidates = Vec::new();
        for object in objects {
            if flux::is_release(&object.value) {
                let mut object = object.clone();
                variables::substitute(&mut object.value, &self.vars);
                candidates.push(Candidate {
                    release_name: flux::release_name(&object.value),
                    object,
                    argocd_source: None,
                });
            }
            candidates.extend(argocd::charts(&object.value).into_iter().map(|source| Candidate {
                release_name: argocd::release_name(&object.value, source),
                object: object.clone(),
                argocd_source: Some(source),
            }));
        }
        let names = Vec::from_iter(candidates.iter().map(|it| it.release_name.as_str())).join(", ");
        let wanted = self.beside.helm.release_name.as_ref().filter(|_| candidates.len() > 1);
        candidates.retain(|candidate| wanted.is_none_or(|name| *name == candidate.release_name));
        let paths = self.paths();
        match (candidates.pop(), candidates.len(), wanted) {
            (Some(only), 0, _) => Ok(only),
            (None, _, None) => Err(Problem::new(format!(
                "there is no HelmRelease, and no Application with a chart, in {paths}"
            ))
            .hint("name the file or folder that has one; an ApplicationSet is not read")),
            (None, _, Some(name)) => Err(Problem::new(format!("there is no release `{name}` in {paths}"))
                .hint(format!("the releases are {names}"))),
            (Some(_), _, Some(name)) => {
                Err(Problem::new(format!("several releases in {paths} are named `{name}`"))
                    .hint("name the file or folder of just one"))
            }
            (Some(_), _, None) => {
                Err(Problem::new(format!("there are several releases in {paths}: {names}"))
                    .hint("choose one with `releaseName`"))
            }
        }
    }

    /// Checks what the chart would be given, after the keys beside `from` have replaced parts of it.
    fn check(&self, settings: &Settings, overrides: &Value) -> Result<(), Problem> {
        let mut all = json!(settings);
        // The chart gets only those parts of the Secrets that are in `values`.
        all["secrets"] = Value::Null;
        values::merge(&mut all["values"], overrides);
        if let Some(variable) = variables::unset_in(&all) {
            return Err(Problem::new(format!("Flux's variable `{variable}` has no value here")).hint(format!(
                "declare a var of that name, or replace the value in `values` beside `from`; if Flux does not \
                 substitute it, annotate the object with `{}: disabled`",
                variables::SUBSTITUTE
            )));
        }
        if let Some(path) = values::first_encrypted(&all["values"]) {
            return Err(Problem::new(format!("its value `{path}` is encrypted with SOPS"))
                .hint("give it a value to start with, in `values` beside `from`"));
        }
        let mut namespaces = [&settings.namespace].into_iter().chain(&settings.storage_namespace);
        if let Some(name) = namespaces.find(|name| !is_dns_label(name)) {
            return Err(Problem::new(format!("`{name}` cannot name a namespace")));
        }
        match self.keys(settings).check().into_iter().next() {
            Some(mistake) => Err(Problem { hint: mistake.hint, ..Problem::new(mistake.message) }),
            None => Ok(()),
        }
    }

    /// Returns the keys that would describe the same release without `from`.
    fn keys(&self, settings: &Settings) -> Helm {
        let mut helm = settings.chart.in_keys(&self.beside.helm);
        helm.release_name.get_or_insert_with(|| settings.release_name.clone());
        helm.kube_version = helm.kube_version.or_else(|| settings.kube_version.clone());
        helm.api_versions.extend(settings.api_versions.iter().cloned());
        helm
    }

    fn paths(&self) -> String {
        let paths = self.beside.helm.from.iter().flat_map(|from| from.paths());
        Vec::from_iter(paths.map(|path| format!("`{path}`"))).join(" and ")
    }
}

impl Source for FromGit {
    fn identity(&self) -> Value {
        let Helm { from, late_vars, .. } = &self.beside.helm;
        let identity = json!(["helmFrom", from, self.step_namespace, self.beside.identity()]);
        if late_vars.is_empty() { identity } else { json!([identity, late_vars]) }
    }

    fn files(&self, directory: &Directory) -> Result<Vec<File>, Problem> {
        let keys = &self.beside.helm;
        let mut files = inputs::files(directory, keys)?;
        if !keys.chart.is_empty() && keys.is_local() {
            files.extend(fetched::files(&directory.root.join(&keys.chart))?);
        }
        Ok(files)
    }

    fn freeze<'a>(&'a self, directory: &'a Directory, problems: &'a mut Problems) -> Freezing<'a> {
        Box::pin(async move {
            let text = json!(self.settings(directory, problems).await?).to_string();
            Ok(Frozen { release: None, texts: vec![(SETTINGS_FILE.into(), Text::new(SETTINGS_FILE, &text))] })
        })
    }

    fn needs(&self) -> Needs {
        Needs::Program
    }

    fn placeholders(&self) -> Placeholders {
        self.beside.placeholders()
    }

    fn as_reference(&self) -> Option<&dyn Reference> {
        Some(self)
    }
}

impl Reference for FromGit {
    fn vars(&self, directory: &Directory) -> BTreeSet<String> {
        let files = inputs::files(directory, &self.beside.helm).unwrap_or_default();
        let texts: Vec<_> = files.iter().filter_map(|file| file.text().ok()).collect();
        texts.iter().flat_map(|text| variables::names_in(&text.text)).map(Into::into).collect()
    }

    fn follow(&self, frozen: &Frozen) -> Result<Box<dyn Source>, Problem> {
        let text = frozen.texts.first().map_or("", |(_, text)| &text.text);
        let settings: Settings = serde_json::from_str(text).map_err(|_| {
            Problem::new(format!("the pack's copy of {self} is damaged: pack the bundle again"))
        })?;
        settings.secrets.iter().for_each(redact::register_object);
        let helm = self.keys(&settings);
        Ok(Box::new(Release {
            helm,
            namespace: settings.namespace,
            storage_namespace: settings.storage_namespace,
            file_values: [settings.values].into_iter().chain(self.beside.file_values.clone()).collect(),
            switches: settings.switches,
            is_from_argocd: settings.is_from_argocd,
            ..self.beside.clone()
        }))
    }
}

impl fmt::Display for FromGit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the release in {}", self.paths())
    }
}
