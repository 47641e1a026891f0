//! The `helm` source: a chart, with everything that it is rendered with.

use std::{fmt, sync::Arc};

use serde_json::{Value, json};

use super::{
    capabilities::Capabilities,
    fetched::{self, CHART_FILE, FetchedChart},
    install,
    invocation::Invocation,
    keys::{Helm, Switches},
    questions::{Questions, Scanner},
    rendering,
};
use crate::{
    error::{Problem, Problems},
    object::release,
    sources::{
        directory::Directory,
        pack::{Frozen, FrozenRelease},
        source::{Asking, Freezing, Manifest, Needs, Placeholders, Source},
        walk::File,
    },
    yaml::Text,
};

/// A chart, together with the namespace and values that it is rendered with.
#[derive(Clone)]
pub struct Release {
    pub(super) helm: Helm,
    pub(super) namespace: String,
    /// Where the release is recorded, if that is not its own namespace.
    pub(super) storage_namespace: Option<String>,
    /// The content of each file in `helm.values_files`, with its vars filled in.
    pub(super) file_values: Vec<Value>,
    pub(super) switches: Switches,
    pub(super) is_from_argocd: bool,
    /// The entry's `only` and `except`. Two parts of one chart are rendered apart, because they may be in
    /// steps that see different APIs.
    pub(super) part: Option<Value>,
    /// The chart and all that it asks, once it has been fetched.
    pub(super) fetched: Option<Arc<(FetchedChart, Questions)>>,
    pub(super) cluster: Capabilities,
}

impl Release {
    /// Returns `None` if `read_values` fails for a file. All files are read anyway, to report their mistakes.
    pub fn new(
        helm: &Helm,
        namespace: Option<&str>,
        part: Option<Value>,
        read_values: &mut dyn FnMut(&str) -> Option<Value>,
    ) -> Option<Self> {
        let read: Vec<_> = helm.values_files.iter().map(|file| read_values(file)).collect();
        Some(Self {
            helm: helm.clone(),
            namespace: namespace.unwrap_or("default").into(),
            storage_namespace: None,
            file_values: read.into_iter().collect::<Option<_>>()?,
            switches: Switches::default(),
            is_from_argocd: false,
            part,
            fetched: None,
            cluster: Capabilities::built_in(None),
        })
    }

    async fn fetch(&self, directory: &Directory) -> Result<Arc<(FetchedChart, Questions)>, Problem> {
        if let Some(fetched) = &self.fetched {
            return Ok(fetched.clone());
        }
        let (chart, mut scanner) =
            (FetchedChart::fetch(&self.helm, &directory.root).await?, Scanner::default());
        chart.scan(&mut scanner);
        self.values().iter().for_each(|values| scanner.values(values));
        Ok(Arc::new((chart, scanner.finish())))
    }

    /// Returns the APIs in `apiVersions`. Helm takes several in one item if they are separated by commas.
    fn own_apis(&self) -> impl Iterator<Item = &str> {
        self.helm.api_versions.iter().flat_map(|item| item.split(',')).filter(|api| !api.is_empty())
    }

    async fn render(&self, directory: &Directory) -> Result<Frozen, Problem> {
        let fetched = self.fetch(directory).await?;
        let (chart, questions) = &*fetched;
        let name = match &self.helm.release_name {
            Some(name) => name.clone(),
            None if self.helm.is_local() => local_name(chart).ok_or_else(|| {
                Problem::new(format!("cannot read the name of {self} from its {CHART_FILE}"))
            })?,
            None => remote_name(&self.helm.chart).into(),
        };
        let mut capabilities = self.cluster.clone();
        capabilities.version = self.helm.kube_version.clone().or(capabilities.version);
        capabilities.apis.extend(self.own_apis().map(Into::into));
        let (what, namespace, values) = (self.to_string(), self.namespace.as_str(), self.values());
        Invocation { chart, questions, what, name, namespace, values, switches: self.switches, capabilities }
            .run()
            .await
    }

    /// Returns the namespace of the release's record, or `None` if there is to be no record.
    fn record_namespace(&self) -> Option<&str> {
        let namespace = self.storage_namespace.as_deref().unwrap_or(&self.namespace);
        self.helm.release.unwrap_or(true).then_some(namespace)
    }

    /// Returns the values of each file and then the inline values. Later items override earlier ones.
    pub(super) fn values(&self) -> Vec<Value> {
        self.file_values.iter().cloned().chain([Value::Object(self.helm.values.clone())]).collect()
    }
}

impl Source for Release {
    fn identity(&self) -> Value {
        let Helm { chart, repo, version, release_name, values, kube_version, api_versions, .. } = &self.helm;
        let values = json!([self.file_values, values, kube_version, api_versions]);
        let mut identity = json!(["helm", chart, repo, version, release_name, self.namespace, values]);
        if self.part.is_some() || self.switches != Switches::default() {
            identity = json!([identity, self.part, self.switches]);
        }
        match self.record_namespace() {
            Some(namespace) if namespace == self.namespace => identity,
            other => json!([identity, other]),
        }
    }

    fn files(&self, directory: &Directory) -> Result<Vec<File>, Problem> {
        if self.helm.is_local() {
            fetched::files(&directory.root.join(&self.helm.chart))
        } else {
            Ok(Vec::new())
        }
    }

    fn freeze<'a>(&'a self, directory: &'a Directory, _: &'a mut Problems) -> Freezing<'a> {
        Box::pin(self.render(directory))
    }

    fn questions<'a>(&'a mut self, directory: &'a Directory) -> Asking<'a> {
        Box::pin(async move {
            let fetched = self.fetch(directory).await?;
            let mut questions = self.fetched.insert(fetched).1.clone();
            // The source's own keys answer some of them, whatever the cluster has.
            self.own_apis().for_each(|api| _ = questions.apis.remove(api));
            if self.helm.kube_version.is_some() {
                questions.forget_version();
            }
            Ok(questions)
        })
    }

    fn set_capabilities(&mut self, capabilities: &Capabilities) {
        self.cluster = capabilities.clone();
    }

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    fn needs(&self) -> Needs {
        if self.helm.is_local() { Needs::Program } else { Needs::Network }
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::InValues(self.values())
    }

    fn prepare(&self, manifests: &mut [Manifest], frozen: Option<FrozenRelease>) {
        if let Some(FrozenRelease { name, chart }) = frozen {
            let (namespace, values) = (self.namespace.clone(), rendering::merged(self.values()));
            let storage_namespace = self.record_namespace().map(String::from);
            install::prepare_install(
                manifests,
                release::Release {
                    name,
                    namespace,
                    storage_namespace,
                    values,
                    chart,
                    is_from_argocd: self.is_from_argocd,
                    digest: String::new(),
                },
            );
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the chart `{}`", self.helm.chart)
    }
}

fn local_name(chart: &FetchedChart) -> Option<String> {
    let metadata = Text::decode(CHART_FILE, chart.file(CHART_FILE)?).ok()?;
    metadata.document().ok()?.written("/name").map(Into::into)
}

/// Returns a remote chart's name, which is the last part of its reference without a tag or digest.
fn remote_name(chart: &str) -> &str {
    chart.rsplit('/').next().and_then(|last| last.split([':', '@']).next()).unwrap_or(chart)
}
