//! Builds `kustomize` sources by running Kustomize.

use std::{collections::HashSet, fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    directory::Directory,
    helm::{Capabilities, Questions},
    helm_charts::{self, HelmChart},
    pack::Frozen,
    program,
    retrying::with_retries,
    source::{Asking, Freezing, Needs, Placeholders, Source},
    walk::File,
};
use crate::{
    bundle::Mistake,
    error::{Problem, Problems},
    yaml::Text,
};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The fields of a kustomization or of a built-in plugin that name files. Kustomize downloads any that is a URL.
const PATH_FIELDS: [&str; 23] = [
    "bases",
    "components",
    "configMapGenerator.env",
    "configMapGenerator.envs",
    "configMapGenerator.files",
    "configurations",
    "crds",
    "envs",
    "files",
    "generators",
    "openapi.path",
    "patches.path",
    "patchesJson6902.path",
    "patchesStrategicMerge",
    "path",
    "paths",
    "replacements.path",
    "resources",
    "secretGenerator.env",
    "secretGenerator.envs",
    "secretGenerator.files",
    "transformers",
    "validators",
];
/// In messages and packs, a build's output is named by this prefix followed by the directory's name.
const OUTPUT: &str = "kustomize build ";

#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct KustomizePath(String);

impl KustomizePath {
    pub fn check(&self) -> Vec<Mistake> {
        let hint =
            "write a kustomization.yaml that has this address under `resources`, and name its directory";
        let mistake = || Mistake::at("", "`kustomize` takes a local directory").with_hint(hint);
        Vec::from_iter(is_remote_base(&self.0).then(mistake))
    }
}

pub struct Kustomization {
    path: String,
    enable_helm: bool,
    /// The entry's `only` and `except`. With charts, two parts are built apart, because they may be in steps
    /// that see different APIs.
    part: Option<Value>,
    /// The `helmCharts`, once `questions` has read them.
    charts: Vec<HelmChart>,
    cluster: Capabilities,
}

impl Kustomization {
    pub fn new(path: &KustomizePath, enable_helm: bool, part: Option<Value>) -> Self {
        let cluster = if enable_helm { Capabilities::built_in(None) } else { Capabilities::default() };
        Self { path: path.0.clone(), enable_helm, part, charts: Vec::new(), cluster }
    }

    fn charts(&self, directory: &Directory) -> Result<Vec<HelmChart>, Problem> {
        if !self.enable_helm {
            return Ok(Vec::new());
        }
        let (_, folders) = contents(&directory.root.join(&self.path))?;
        let charts = |folder: &File| Some(helm_charts::charts_in(&kustomization_in(folder)?, folder));
        Ok(folders.iter().filter_map(charts).flatten().collect())
    }
}

impl Source for Kustomization {
    fn identity(&self) -> Value {
        match self.enable_helm {
            true => json!(["kustomize", self.path, "enableHelm", self.part]),
            false => json!(["kustomize", self.path]),
        }
    }

    fn files(&self, directory: &Directory) -> Result<Vec<File>, Problem> {
        let mut files = files(&directory.root.join(&self.path))?;
        for chart in self.charts(directory)? {
            files.extend(chart.files()?);
        }
        Ok(files)
    }

    fn questions<'a>(&'a mut self, directory: &'a Directory) -> Asking<'a> {
        Box::pin(async move {
            self.charts = self.charts(directory)?;
            Ok(match self.charts.as_slice() {
                // The charts are in a remote base, where they cannot be read.
                [] if self.enable_helm => Questions::everything(),
                charts => helm_charts::questions(charts),
            })
        })
    }

    fn set_capabilities(&mut self, capabilities: &Capabilities) {
        self.cluster = capabilities.clone();
    }

    fn wrong_answer(&self, questions: &Questions, capabilities: &Capabilities) -> Option<Problem> {
        let problem = if let Some(api) = helm_charts::hidden_api(&self.charts, capabilities) {
            Problem::new(format!("a chart of {self} asks for {api}, which its own `apiVersions` hides"))
                .hint("add it there, or remove that list so that the chart sees the cluster's")
        } else {
            let api = questions.removed_apis(&capabilities.apis).next()?;
            Problem::new(format!(
                "a chart of {self} asks for {api}, which is not served, and may be told that it is"
            ))
            .hint("only a `helm` source can hide Helm's own list of APIs from a chart")
        };
        Some(problem.warning())
    }

    fn freeze<'a>(&'a self, directory: &'a Directory, problems: &'a mut Problems) -> Freezing<'a> {
        let flags =
            if self.enable_helm { helm_charts::flags(&self.charts, &self.cluster) } else { Vec::new() };
        Box::pin(async move {
            let folder = directory.root.join(&self.path);
            let built = build(&folder, &flags).await?;
            // Only a second build shows whether a chart generates values.
            if self.enable_helm {
                let again = build(&folder, &flags).await?;
                if built.texts.iter().zip(&again.texts).any(|((_, one), (_, other))| one.text != other.text) {
                    let message = format!(
                        "a chart of {self} generates values, such as passwords or keys: each build replaces those \
                         in the cluster, and every cluster that runs one pack shares them"
                    );
                    let hint = "give the chart as a `helm` source, which keeps the cluster's values, or set \
                                the chart's values so that it uses an existing Secret";
                    problems.push(Problem::new(message).hint(hint).warning());
                }
            }
            Ok(built)
        })
    }

    fn needs(&self) -> Needs {
        if self.enable_helm { Needs::Network } else { Needs::Program }
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::InFiles
    }
}

impl fmt::Display for Kustomization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the kustomization `{}`", self.path)
    }
}

/// Recognises Kustomize's remote forms: `https://host/repo//path`, `git@host:repo` and
/// `github.com/owner/repo`.
fn is_remote_base(path: &str) -> bool {
    path.contains("://")
        || path.contains("?ref=")
        || path.starts_with("git@")
        || path.starts_with("github.com/")
}

/// Returns something that the kustomization, or one that it includes, would download.
pub fn first_remote_base(directory: &File) -> Result<Option<String>, Problem> {
    let remote = |folder: &File| {
        let settings = kustomization_in(folder)?.text().ok()?.lenient_document().ok()?.value;
        let mut all = plugins(&settings, folder).chain([settings.clone()]);
        all.find_map(|it| PATH_FIELDS.iter().find_map(|field| remote_path(&it, field)).map(String::from))
    };
    Ok(contents(directory)?.1.iter().find_map(remote))
}

/// Finds an address in `field`, whose keys are joined by dots. Kustomize ignores their case.
fn remote_path<'a>(value: &'a Value, field: &str) -> Option<&'a str> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| remote_path(item, field)),
        Value::Object(fields) if !field.is_empty() => {
            let (wanted, rest) = field.split_once('.').unwrap_or((field, ""));
            let mut named = fields.iter().filter(|(key, _)| key.eq_ignore_ascii_case(wanted));
            named.find_map(|(_, value)| remote_path(value, rest))
        }
        Value::String(path) if field.is_empty() => {
            // Some of the fields also take a whole document, which may mention any URL.
            let is_document = path.trim().contains(char::is_whitespace) || path.starts_with('{');
            let is_ssh = path.split_once(':').is_some_and(|(host, _)| host.contains('@'));
            (!is_document && (is_remote_base(path) || is_ssh)).then_some(path)
        }
        _ => None,
    }
}

pub fn is_kustomize_output(file: &str) -> bool {
    file.starts_with(OUTPUT)
}

pub fn is_kustomization(directory: &File) -> bool {
    kustomization_in(directory).is_some()
}

pub fn kustomization_in(directory: &File) -> Option<File> {
    FILE_NAMES.iter().map(|name| directory.join(name)).find(|file| file.path.is_file())
}

/// Runs `kustomize build`, or `kubectl kustomize` if only that is installed.
pub async fn build(directory: &File, flags: &[String]) -> Result<Frozen, Problem> {
    let path = directory.real_path()?;
    let build = async || {
        let built = match program::output(Command::new("kustomize").arg("build").args(flags).arg(&path)).await
        {
            Err(missing @ program::Error::Missing(_)) => {
                match program::output(Command::new("kubectl").arg("kustomize").args(flags).arg(&path)).await {
                    Err(program::Error::Missing(_)) => Err(missing),
                    built => built,
                }
            }
            built => built,
        };
        built.map_err(|error| explained(error.rendering(&format!("the kustomization {directory}"))).into())
    };
    let name = format!("{OUTPUT}{}", directory.name_or_dot());
    Text::decode(&name, &with_retries(build).await?)
        .map(|text| Frozen { release: None, texts: vec![(name, text)] })
}

fn explained(problem: Problem) -> Problem {
    // The rest of Kustomize's message lists every literal of the generator, and those may be secret.
    if let Some((before, _)) = problem.message.split_once("literal sources [") {
        let message = format!("{before}one of a generator's `literals` is not KEY=VALUE");
        return Problem { message, may_clear: false, ..problem };
    }
    match problem.message.contains("--enable-helm") {
        true => {
            problem.hint("give it as `{kustomize: PATH, enableHelm: true}`, or the chart as a `helm` source")
        }
        false => problem,
    }
}

/// Lists the local files that a build reads, including the files of its bases.
pub fn files(directory: &File) -> Result<Vec<File>, Problem> {
    contents(directory).map(|(files, _)| files)
}

/// Returns the files of [`files`], and the directories that hold the kustomizations among them.
fn contents(directory: &File) -> Result<(Vec<File>, Vec<File>), Problem> {
    directory.real_path()?;
    if !is_kustomization(directory) {
        return Err(Problem::new(format!("{directory} is not a directory with a kustomization.yaml")));
    }
    let (mut files, mut folders, mut seen) = (Vec::new(), Vec::new(), HashSet::<PathBuf>::new());
    let mut pending = vec![directory.clone()];
    while let Some(entry) = pending.pop() {
        if !entry.real_path().is_ok_and(|path| seen.insert(path)) {
            continue;
        }
        if let Some(kustomization) = kustomization_in(&entry) {
            pending.extend(named_in(&kustomization, &entry)?);
            files.push(kustomization);
            folders.push(entry);
        } else if entry.path.is_file() {
            files.push(entry);
        }
    }
    Ok((files, folders))
}

/// Lists the paths that a kustomization may refer to. Every string counts, because Kustomize
/// has many path fields and an extra file is harmless. An unreadable kustomization is an error,
/// because the digest would miss its files.
fn named_in(kustomization: &File, directory: &File) -> Result<Vec<File>, Problem> {
    let settings = kustomization.text()?.document().map_err(|problems| {
        // The snippet is dropped, because the line may be a literal of a `secretGenerator`.
        Problem { snippet: None, ..problems.0.into_iter().next().unwrap_or_default() }
    })?;
    let of_plugins = plugins(&settings.value, directory).flat_map(|plugin| paths(&plugin, directory));
    Ok(of_plugins.chain(paths(&settings.value, directory)).collect())
}

/// Reads the generators and transformers that a kustomization has in files of their own.
fn plugins(settings: &Value, directory: &File) -> impl Iterator<Item = Value> {
    let files = ["generators", "transformers"].iter().flat_map(|key| paths(&settings[key], directory));
    let texts = files.filter_map(|file| file.text().ok());
    texts.flat_map(|text| text.objects(&mut Problems::default())).map(|plugin| plugin.value)
}

fn paths(value: &Value, directory: &File) -> Vec<File> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| paths(item, directory)).collect(),
        Value::Object(fields) => fields.values().flat_map(|field| paths(field, directory)).collect(),
        Value::String(text) => {
            // A generator's file may be written as `key=path`.
            let paths = [text.as_str()].into_iter().chain(text.split_once('=').map(|(_, path)| path));
            paths.filter(|path| !path.starts_with('/')).map(|path| directory.join(path)).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_found_in_any_field_that_names_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text: &str| {
            std::fs::write(folder.path().join(name), text.replace("URL", "https://example.test/a")).unwrap()
        };
        write("plugin.yaml", "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: URL}");
        for (settings, is_remote) in [
            ("Resources: [URL]", true),
            ("resources: ['me@example.test:a/b']", true),
            ("patches: [{path: a.yaml}, {path: URL}]", true),
            ("configMapGenerator: [{name: a, files: [key=URL]}]", true),
            ("transformers: [plugin.yaml]", true),
            ("configMapGenerator: [{name: a, literals: [key=URL]}]", false),
            ("commonAnnotations: {path: URL}", false),
            ("patchesStrategicMerge: ['data: {home: URL}']", false),
        ] {
            write("kustomization.yaml", settings);
            let found = first_remote_base(&File::root(folder.path())).unwrap();
            assert_eq!(found.is_some(), is_remote, "{settings}");
        }
    }
}
