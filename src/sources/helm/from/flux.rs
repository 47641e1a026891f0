//! Reads the settings of a Flux HelmRelease, as helm-controller would.

use serde_json::{Value, json};

use super::{
    settings::{ChartAddress, Settings, Surroundings, given, values_in_chart},
    values::{self, ValuePath},
    variables,
};
use crate::{
    error::{Problem, Problems},
    object::{Fields, Object, encoded},
    redact,
    sources::{
        helm::keys::{LONGEST_RELEASE_NAME, Switches},
        sha256,
    },
    yaml::sops,
};

const WITHOUT_FROM: &str =
    "make that change with the chart's values, or give the chart without `from` and use `patches`";
const OPTIONAL: &str = "it is optional, so the chart is installed without them";

/// The fields whose effect a bootstrap cannot have, each with its remedy.
const REFUSED: [(&str, &str); 3] = [
    ("postRenderers", WITHOUT_FROM),
    ("commonMetadata", WITHOUT_FROM),
    ("kubeConfig", "it installs into another cluster; to install the chart here, give it without `from`"),
];

pub fn is_release(object: &Value) -> bool {
    object.kind() == "HelmRelease" && object.group() == "helm.toolkit.fluxcd.io"
}

pub fn release_name(release: &Value) -> String {
    let name = match (given(release, "/spec/releaseName"), given(release, "/spec/targetNamespace")) {
        (Some(name), _) => name.into(),
        (None, Some(namespace)) => format!("{namespace}-{}", release.name()),
        (None, None) => release.name().to_owned(),
    };
    // helm-controller keeps the start of a name that is too long, and adds a hash of the whole.
    match name.get(..40).filter(|_| name.len() > LONGEST_RELEASE_NAME) {
        Some(start) => format!("{start}-{}", &sha256(name.as_bytes())[..12]),
        None => name,
    }
}

pub async fn settings(
    release: &Object,
    around: &Surroundings<'_>,
    problems: &mut Problems,
) -> Result<Settings, Problem> {
    let spec = &release.value["spec"];
    let Some(namespace) = release.namespace().or(around.step_namespace) else {
        return Err(Problem::at(&release.place, format!("{} has no namespace", release.id()))
            .hint("give the step the `namespace` that Flux will put it in"));
    };
    let reader = Reader { release, namespace, around };
    for (field, hint) in REFUSED {
        if ![Value::Null, json!([]), json!({})].contains(&spec[field]) {
            problems.push(reader.problem(format!("has `{field}`, which cannot be honoured")).hint(hint));
        }
    }
    if spec["suspend"] == true {
        problems.push(reader.problem("is suspended, but its chart is installed all the same").warning());
    }
    let (chart, template) = reader.chart(problems)?;
    let mut values = reader.values_files(&template, &chart).await?;
    let mut secrets = Vec::new();
    values::merge(&mut values, &reader.values(&mut secrets, problems)?);
    let target = given(spec, "/targetNamespace").unwrap_or(namespace);
    let storage = given(spec, "/storageNamespace").unwrap_or(namespace);
    let install = &spec["install"];
    Ok(Settings {
        chart,
        release_name: release_name(&release.value),
        namespace: target.into(),
        is_from_argocd: false,
        storage_namespace: (storage != target).then(|| storage.into()),
        values,
        secrets,
        switches: Switches {
            skip_crds: install["crds"] == "Skip" || install["crds"].is_null() && install["skipCRDs"] == true,
            no_hooks: install["disableHooks"] == true,
            skip_schema_validation: install["disableSchemaValidation"] == true,
        },
        ..Settings::default()
    })
}

struct Reader<'a> {
    release: &'a Object,
    /// The namespace of the HelmRelease itself.
    namespace: &'a str,
    around: &'a Surroundings<'a>,
}

impl Reader<'_> {
    fn problem(&self, predicate: impl std::fmt::Display) -> Problem {
        Problem::at(&self.release.place, format!("{} {predicate}", self.release.id()))
    }

    /// Finds the object that a reference names. One with no namespace may be given any by its Kustomization.
    fn find(&self, reference: &Value) -> Option<Value> {
        let namespace = given(reference, "/namespace").unwrap_or(self.namespace);
        let named = || {
            self.around
                .objects
                .iter()
                .filter(|it| reference["kind"] == it.kind() && reference["name"] == it.name())
        };
        let found = named().find(|it| it.namespace() == Some(namespace));
        let mut found = found.or_else(|| named().find(|it| it.namespace().is_none()))?.value.clone();
        variables::substitute(&mut found, self.around.vars);
        Some(found)
    }

    fn source(&self, reference: &Value) -> Result<Value, Problem> {
        let kind = given(reference, "/kind").ok_or_else(|| self.problem("has no `chart` or `chartRef`"))?;
        let name = given(reference, "/name").unwrap_or_default();
        if !["HelmRepository", "OCIRepository", "HelmChart"].contains(&kind) {
            return Err(self
                .problem(format!("takes its chart from the {kind} {name}, which cannot be read here"))
                .hint("give the path of the chart's directory as `chart` beside `from`"));
        }
        self.find(reference).ok_or_else(|| {
            let namespace = given(reference, "/namespace").unwrap_or(self.namespace);
            self.problem(format!("needs the {kind} {namespace}/{name}, which is not in `from`"))
                .hint("make `from` a list, and add the file that defines it")
        })
    }

    /// Returns the chart's address, and the HelmChart's `spec` if the release has one.
    fn chart(&self, problems: &mut Problems) -> Result<(ChartAddress, Value), Problem> {
        let spec = &self.release.value["spec"];
        let mut template = spec["chart"]["spec"].clone();
        if spec["chartRef"]["kind"] == "HelmChart" {
            template = self.source(&spec["chartRef"])?["spec"].clone();
            if let Some(reference) = template.get_mut("sourceRef").and_then(Value::as_object_mut) {
                reference.insert("namespace".into(), spec["chartRef"]["namespace"].clone());
            }
        }
        let name = given(&template, "/chart");
        let source = self.source(if name.is_some() { &template["sourceRef"] } else { &spec["chartRef"] });
        let source_spec = source.as_ref().map_or(Value::Null, |source| source["spec"].clone());
        let url = given(&source_spec, "/url").unwrap_or_default();
        // A registry's tag cannot hold `+`, so Helm writes it as `_`.
        let tag = given(&source_spec, "/ref/tag").map(|tag| tag.replace('_', "+"));
        let version = given(&template, "/version").or(given(&source_spec, "/ref/semver")).or(tag.as_deref());
        let in_git = source.and_then(|source| {
            let address = match (name, given(&source_spec, "/ref/digest")) {
                _ if !url.contains("://") => {
                    return Err(self.problem(format!("has a {} with no `url`", source.kind())));
                }
                (Some(name), _) => ChartAddress::in_repository(url, name),
                (None, Some(digest)) => {
                    ChartAddress { chart: format!("{url}@{digest}"), ..ChartAddress::default() }
                }
                (None, None) => ChartAddress { chart: url.into(), ..ChartAddress::default() },
            };
            Ok(ChartAddress { plain_http: source_spec["insecure"] == true, ..address })
        });
        if template["verify"].is_object() || source_spec["verify"].is_object() {
            let unverified =
                self.problem("has a chart whose signature Flux verifies, and this bootstrap does not");
            problems.push(
                unverified.hint("pinning the chart by its digest gives the same bytes to both").warning(),
            );
        }
        Ok((self.around.address(in_git, name, version, &self.release.place)?, template))
    }

    /// Flux uses these files in place of the chart's `values.yaml`. Helm can only add them to it.
    async fn values_files(&self, template: &Value, address: &ChartAddress) -> Result<Value, Problem> {
        let directory =
            format!("{}/", given(template, "/chart").unwrap_or_default().trim_matches(['.', '/']));
        let names = template.list_at("/valuesFiles").iter().filter_map(Value::as_str);
        let names = names.map(|name| name.trim_start_matches("./"));
        let names: Vec<_> = names.map(|name| name.strip_prefix(&directory).unwrap_or(name)).collect();
        let mut values = json!({});
        match names.as_slice() {
            [] | ["values.yaml"] => {}
            ["values.yaml", names @ ..] => {
                let chart = self.around.chart(address).await?;
                for name in names {
                    match values_in_chart(&chart, name)? {
                        Some(found) => values::merge(&mut values, &found),
                        None if template["ignoreMissingValuesFiles"] == true => {}
                        None => {
                            return Err(self
                                .problem(format!("names the values file `{name}`, which is not in its chart"))
                                .hint("give those values through `valuesFrom` and a configMapGenerator"));
                        }
                    }
                }
            }
            _ => {
                return Err(self
                    .problem("has `valuesFiles` that replace the chart's defaults, which cannot be honoured")
                    .hint("list the chart's `values.yaml` first"));
            }
        }
        Ok(values)
    }

    /// Merges each entry of `valuesFrom` and then `values`. An entry with a `targetPath` beats `values`.
    fn values(&self, secrets: &mut Vec<Value>, problems: &mut Problems) -> Result<Value, Problem> {
        let mut inline = self.release.value["spec"]["values"].as_object().cloned().unwrap_or_default().into();
        let mut values = json!({});
        for reference in self.release.list_at("/spec/valuesFrom") {
            let what = format!("{} {}", reference.kind(), given(reference, "/name").unwrap_or_default());
            let unreadable =
                |path| self.problem(format!("has the `targetPath` `{path}`, which cannot be read"));
            let path = given(reference, "/targetPath");
            let path = path.map(|path| ValuePath::parse(path).ok_or_else(|| unreadable(path))).transpose()?;
            if path.as_ref().is_some_and(|path| path.is_replaced_by(&self.around.overrides)) {
                continue;
            }
            let Some(text) = self.referenced_text(reference, &what, secrets, problems)? else { continue };
            let Some(path) = path else {
                let mut found = values::parse(&format!("the values in {what}"), &variables::hide(&text))?;
                variables::reveal(&mut found);
                // A `secretGenerator` gives such a file. Its values can still be replaced beside `from`.
                if sops::is_encrypted(&found) {
                    found.as_object_mut().map(|fields| fields.remove(sops::METADATA));
                    sops::remove_comments(&mut found);
                }
                values::merge(&mut values, &found);
                continue;
            };
            let is_quoted =
                ['"', '\''].iter().any(|quote| text.starts_with(*quote) && text.ends_with(*quote));
            let value = match reference["literal"] == true {
                true => text.into(),
                false if values::has_bare_comma(&text) => {
                    return Err(self
                        .problem(format!("takes a value with a comma from {what}, which Flux would split"))
                        .hint("write the comma as `\\,`, or set `literal: true`"));
                }
                false if is_quoted => values::set_value(text.trim_matches(['"', '\'']), true),
                false => values::set_value(&text, false),
            };
            if path.is_replaced_by(&inline) {
                path.set(&mut inline, value.clone());
            }
            path.set(&mut values, value);
        }
        values::merge(&mut values, &inline);
        Ok(values)
    }

    /// Returns the text that an entry of `valuesFrom` refers to, or `None` if it is optional and missing.
    fn referenced_text(
        &self,
        reference: &Value,
        what: &str,
        secrets: &mut Vec<Value>,
        problems: &mut Problems,
    ) -> Result<Option<String>, Problem> {
        let key = given(reference, "/valuesKey").unwrap_or("values.yaml");
        let found = self.find(reference);
        let why = if found.is_some() { "is encrypted" } else { "is not in `from`" };
        let Some(object) = found.filter(|object| object["sops"].is_null()) else {
            let problem = self.problem(format!("takes values from {what}, which {why}"));
            if reference["optional"] == true {
                problems.push(problem.hint(OPTIONAL).warning());
                return Ok(None);
            }
            return Err(problem.hint(match (given(reference, "/targetPath"), reference.kind()) {
                (_, "ConfigMap") => {
                    "make `from` a list, and add the file or kustomization that defines it".into()
                }
                (Some(path), _) => format!("give `{path}` a value to start with, in `values` beside `from`"),
                (None, _) => "mark it `optional: true` to start without them, and Flux will add them".into(),
            }));
        };
        let text = if object.is_secret() {
            redact::register_object(&object);
            let decoded = || encoded::text(object["data"][key].as_str()?);
            let text: Option<String> = object["stringData"][key].as_str().map(Into::into).or_else(decoded);
            let metadata = json!({"name": object.name(), "namespace": object.namespace()});
            secrets.extend(
                text.iter()
                    .map(|text| json!({"kind": "Secret", "metadata": metadata, "stringData": {key: text}})),
            );
            text
        } else {
            let value = Some(&object["data"][key]).filter(|value| !value.is_null());
            value.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
        };
        match text {
            Some(text) if reference["optional"] == true && text.contains(sops::CIPHERTEXT) => {
                let problem = self.problem(format!("takes values from {what}, which is encrypted"));
                problems.push(problem.hint(OPTIONAL).warning());
                Ok(None)
            }
            None if reference["optional"] != true => {
                Err(self
                    .problem(format!("takes values from the key `{key}` of {what}, which has no such key")))
            }
            text => Ok(text),
        }
    }
}
