//! Reads the settings of a chart in an Argo CD Application, as Argo CD's repo server would.

use serde_json::{Value, json};

use super::{
    inputs,
    settings::{ChartAddress, Settings, Surroundings, given, values_in_chart},
    values::{self, ValuePath},
};
use crate::{
    error::{Problem, Problems},
    object::{Fields, Object},
    sources::{helm::keys::Switches, walk::File},
};

/// Returns the Application's sources that are charts. Only the repository can tell whether a `path` holds a
/// chart, so an Application with no other kind of source is taken to have one there.
pub fn charts(application: &Value) -> Vec<&Value> {
    if application.kind() != "Application" || application.group() != "argoproj.io" {
        return Vec::new();
    }
    let is_chart =
        |source: &&Value| given(source, "/chart").is_some() || source["helm"].is_object() || is_oci(source);
    let charts: Vec<_> = sources(application).iter().filter(is_chart).collect();
    match sources(application) {
        [only] if charts.is_empty() && only.is_object() => vec![only],
        _ => charts,
    }
}

fn sources(application: &Value) -> &[Value] {
    match application.list_at("/spec/sources") {
        [] => std::slice::from_ref(&application["spec"]["source"]),
        sources => sources,
    }
}

fn is_oci(source: &Value) -> bool {
    given(source, "/repoURL").is_some_and(|url| url.starts_with("oci://"))
}

pub fn release_name(application: &Value, source: &Value) -> String {
    given(source, "/helm/releaseName").unwrap_or(application.name()).into()
}

pub async fn settings(
    application: &Object,
    source: &Value,
    around: &Surroundings<'_>,
    problems: &mut Problems,
) -> Result<Settings, Problem> {
    let reader = Reader { application, source, around };
    let helm = &source["helm"];
    if !helm.list_at("/fileParameters").is_empty() {
        let problem = reader.problem("has `fileParameters`, which cannot be honoured");
        problems.push(problem.hint("move their content into `valuesObject` or a values file"));
    }
    let charts = charts(&application.value);
    let others = sources(&application.value).iter().filter(|other| !charts.contains(other));
    for path in others.filter_map(|other| given(other, "/path")) {
        let problem =
            reader.problem(format!("also has the manifests in `{path}`, and `from` takes only its chart"));
        problems
            .push(problem.hint("if the chart needs them, give them their own entry under `apply`").warning());
    }
    problems.0.extend(reader.unread_settings().map(Problem::warning));
    let namespace = given(helm, "/namespace").or(given(&application.value, "/spec/destination/namespace"));
    let Some(namespace) = namespace.or(around.step_namespace) else {
        return Err(reader.problem("has no destination namespace").hint("give the step a `namespace`"));
    };
    let chart = reader.chart()?;
    Ok(Settings {
        values: reader.values(&chart, problems).await?,
        chart,
        release_name: release_name(&application.value, source),
        namespace: namespace.into(),
        storage_namespace: None,
        secrets: Vec::new(),
        is_from_argocd: true,
        kube_version: given(helm, "/kubeVersion").map(Into::into),
        api_versions: helm.list_at("/apiVersions").iter().filter_map(Value::as_str).map(Into::into).collect(),
        switches: Switches {
            skip_crds: helm["skipCrds"] == true,
            no_hooks: false,
            skip_schema_validation: helm["skipSchemaValidation"] == true,
        },
    })
}

struct Reader<'a> {
    application: &'a Object,
    source: &'a Value,
    around: &'a Surroundings<'a>,
}

impl Reader<'_> {
    fn problem(&self, predicate: impl std::fmt::Display) -> Problem {
        Problem::at(&self.application.place, format!("{} {predicate}", self.application.id()))
    }

    fn unread_settings(&self) -> impl Iterator<Item = Problem> {
        let spec = &self.application.value["spec"];
        let server =
            given(spec, "/destination/server").filter(|it| !it.starts_with("https://kubernetes.default.svc"));
        let cluster = server.or(given(spec, "/destination/name").filter(|name| *name != "in-cluster"));
        let elsewhere = cluster.map(|cluster| {
            self.problem(format!(
                "deploys to the cluster `{cluster}`, and the chart goes to the one that this bundle runs on"
            ))
            .hint("make sure that they are the same")
        });
        let metadata = spec["syncPolicy"]["managedNamespaceMetadata"].is_object().then(|| {
            self.problem("has `managedNamespaceMetadata`, which its namespace lacks until Argo CD syncs")
                .hint("if the chart's pods need it, add a Namespace with that metadata to the step")
        });
        elsewhere.into_iter().chain(metadata)
    }

    fn chart(&self) -> Result<ChartAddress, Problem> {
        let (name, url) = (given(self.source, "/chart"), given(self.source, "/repoURL").unwrap_or_default());
        let version = given(self.source, "/targetRevision");
        let in_git = match (name, version.filter(|version| version.starts_with("sha256:"))) {
            // An `oci://` URL names the chart itself. A registry of charts is written with no scheme.
            (_, Some(digest)) if is_oci(self.source) => {
                Ok(ChartAddress { chart: format!("{url}@{digest}"), ..ChartAddress::default() })
            }
            _ if is_oci(self.source) => Ok(ChartAddress { chart: url.into(), ..ChartAddress::default() }),
            (Some(name), _) if url.contains("://") => Ok(ChartAddress::in_repository(url, name)),
            (Some(name), _) => Ok(ChartAddress::in_repository(&format!("oci://{url}"), name)),
            (None, _) => Err(self
                .problem(format!(
                    "takes `{}` from Git, which cannot be read here",
                    given(self.source, "/path").unwrap_or(".")
                ))
                .hint("if that is a chart, give the path of its directory as `chart` beside `from`")),
        };
        self.around.address(in_git, name, version, &self.application.place)
    }

    /// Merges `valueFiles`, then `valuesObject` or else `values`, and then `parameters`.
    async fn values(&self, address: &ChartAddress, problems: &mut Problems) -> Result<Value, Problem> {
        let (helm, mut values, mut chart) = (&self.source["helm"], json!({}), None);
        for name in helm.list_at("/valueFiles").iter().filter_map(Value::as_str) {
            let plain = inputs::plain_path(name);
            let found = if name.contains("://") || name.contains(['*', '?']) || name.contains("ARGOCD_") {
                return Err(self
                    .problem(format!("has the values file `{name}`, which cannot be honoured"))
                    .hint("name each file by its plain path, in the chart or as `$REF/PATH`"));
            } else if let Some(file) =
                inputs::argocd_values_file(self.around.directory, self.around.keys, name)
            {
                Some(read(&file)?)
            } else if name.starts_with(['$', '/']) || plain.starts_with("../") {
                None
            } else {
                if chart.is_none() {
                    chart = Some(self.around.chart(address).await?);
                }
                chart.as_ref().map(|chart| values_in_chart(chart, &plain)).transpose()?.flatten()
            };
            match found {
                Some(found) => values::merge(&mut values, &found),
                None if helm["ignoreMissingValueFiles"] == true => {
                    let problem = self.problem(format!("has the values file `{name}`, which was not found"));
                    let hint =
                        "it has `ignoreMissingValueFiles`, so the chart is installed without that file";
                    problems.push(problem.hint(hint).warning());
                }
                None => {
                    return Err(self.problem(format!("has the values file `{name}`, which was not found")).hint(
                        "`$REF/PATH` starts at the root of the checkout that `from` is in, and a plain path at the chart",
                    ));
                }
            }
        }
        if helm["valuesObject"].is_object() {
            values::merge(&mut values, &helm["valuesObject"]);
        } else if let Some(text) = given(helm, "/values") {
            values::merge(
                &mut values,
                &values::parse(&format!("the values of {}", self.application.id()), text)?,
            );
        }
        // Helm applies every `--set` before any `--set-string`.
        let mut parameters: Vec<_> = helm.list_at("/parameters").iter().collect();
        parameters.sort_by_key(|parameter| parameter["forceString"] == true);
        for parameter in parameters {
            self.set(parameter, &mut values)?;
        }
        Ok(values)
    }

    fn set(&self, parameter: &Value, values: &mut Value) -> Result<(), Problem> {
        let name = given(parameter, "/name").unwrap_or_default();
        let refused = |why: &str| self.problem(format!("has the parameter `{name}`, {why}"));
        let path = ValuePath::parse(name).ok_or_else(|| refused("whose name cannot be read"))?;
        let text = match &parameter["value"] {
            Value::Null => "",
            Value::String(text) => text,
            _ => return Err(refused("whose value is not a string").hint("quote it, as Argo CD requires")),
        };
        // Argo CD expands its build environment in a parameter, where `$$` stands for one `$`.
        let starts_variable =
            |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || "{_".contains(c));
        let has_variable = text.split("$$").any(|part| part.split('$').skip(1).any(starts_variable));
        if has_variable && !path.is_replaced_by(&self.around.overrides) {
            return Err(refused("which uses Argo CD's build environment")
                .hint("give it a value to start with, in `values` beside `from`"));
        }
        path.set(values, values::set_value(&text.replace("$$", "$"), parameter["forceString"] == true));
        Ok(())
    }
}

fn read(file: &File) -> Result<Value, Problem> {
    values::parse(&file.to_string(), &file.text()?.text)
}
