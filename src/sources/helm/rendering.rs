//! Downloads a chart, renders it, and reads what a release's record needs from it.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use flate2::read::GzDecoder;
use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio::process::Command;

use super::{
    keys::Helm,
    output::{self, Renderings},
};
use crate::{
    error::Problem,
    object::release::Chart,
    sources::{
        pack::{Frozen, FrozenRelease},
        program,
        retrying::with_retries,
        walk,
    },
    yaml::{Text, limits},
};

/// The keys of `Chart.yaml` that Helm reads as text, even if they look like numbers.
const TEXT_KEYS: [&str; 6] = ["name", "version", "appVersion", "kubeVersion", "description", "tags"];

/// Downloads a remote chart into `scratch`, so that it is fetched only once. Returns the archive's path.
pub async fn pull(helm: &Helm, scratch: &Path, what: &str) -> Result<PathBuf, Problem> {
    let unusable = |error| Problem::new(format!("cannot download {what}: {}", walk::describe(&error)));
    // In an empty directory, Helm cannot mistake a local directory for a remote chart of the same name.
    let directory = tempfile::tempdir_in(scratch).map_err(unusable)?.keep();
    let mut command = Command::new("helm");
    command.current_dir(&directory).arg("pull");
    command.args(helm.repo.iter().map(|repo| format!("--repo={repo}")));
    command.args(helm.version.iter().map(|version| format!("--version={version}")));
    command.args(helm.plain_http.then_some("--plain-http"));
    command.arg("--").arg(&helm.chart);
    with_retries(async || program::output(&mut command).await.map_err(|error| error.rendering(what).into()))
        .await?;
    let archive = fs::read_dir(&directory).map_err(unusable)?.next();
    Ok(archive.unwrap_or_else(|| Err(io::ErrorKind::NotFound.into())).map_err(unusable)?.path())
}

/// Renders the chart twice, because what differs between the two is what the chart generates. `command` makes
/// a `helm template` command that runs in `scratch`, and lacks only the release's name and the chart.
pub async fn render(
    command: impl Fn() -> Result<Command, Problem>,
    scratch: &Path,
    name: String,
    chart: &Path,
    what: &str,
) -> Result<Frozen, Problem> {
    let run = async |mut command: Command, flags: &[&str]| {
        let output = program::output(command.args(flags).arg("--").arg(&name).arg(chart)).await;
        Text::decode(what, &output.map_err(|error| Problem { may_clear: false, ..error.rendering(what) })?)
    };
    let (first, second) = (command()?, command()?);
    let started = Timestamp::now().as_second();
    let (with_crds, without_crds) = tokio::try_join!(run(first, &["--include-crds"]), run(second, &[]))?;
    let seconds = started..=Timestamp::now().as_second();
    let mut renderings = Renderings { with_crds, without_crds, seconds, ending: None };
    if let Some(template) = output::trimmed_template(&renderings.without_crds) {
        // Helm does not trim what it writes to files.
        run(command()?, &["--no-hooks", "--output-dir=untrimmed"]).await?;
        let text = fs::read_to_string(scratch.join("untrimmed").join(&template)).map_err(|error| {
            Problem::new(format!("cannot read {template} of {what}: {}", walk::describe(&error)))
        })?;
        renderings.ending = Some(text[text.trim_end().len()..].into());
    }

    let mut chart = describe(chart, what)?;
    let texts = output::read(&renderings, &name, &mut chart);
    Ok(Frozen { texts, release: Some(FrozenRelease { name, chart: Some(chart) }) })
}

fn describe(chart: &Path, what: &str) -> Result<Chart, Problem> {
    let read = |name: &str| {
        let bytes = read_file(chart, name).map_err(|error| {
            Problem::new(format!("cannot read {name} of {what}: {}", walk::describe(&error)))
        })?;
        Text::decode(&format!("{name} of {what}"), &bytes)
    };
    let (metadata, defaults) = (read("Chart.yaml")?, read("values.yaml")?);
    Ok(Chart { metadata: with_texts(&metadata)?, defaults: merged(defaults.values()?), ..Chart::default() })
}

/// Reads a file at the top of a chart's directory or archive. A missing file reads as empty.
fn read_file(chart: &Path, name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let limit = limits::SOURCE_BYTES as u64 + 1;
    if chart.is_file() {
        for entry in tar::Archive::new(GzDecoder::new(fs::File::open(chart)?)).entries()? {
            let entry = entry?;
            if entry.path()?.iter().skip(1).eq([name]) {
                entry.take(limit).read_to_end(&mut bytes)?;
                break;
            }
        }
    } else if chart.join(name).is_file() {
        fs::File::open(chart.join(name))?.take(limit).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Helm cannot read a record that has a number where it expects text, as with `appVersion: 1.10`.
fn with_texts(metadata: &Text) -> Result<Value, Problem> {
    let mut value = merged(metadata.values()?);
    let mut pointers = Vec::from(TEXT_KEYS.map(|key| format!("/{key}")));
    for list in ["annotations", "keywords"] {
        let keys = value[list].as_object().into_iter().flat_map(|map| map.keys().cloned());
        let indexes = (0..value[list].as_array().map_or(0, Vec::len)).map(|index| index.to_string());
        pointers.extend(keys.chain(indexes).map(|key| crate::yaml::pointer(&format!("/{list}"), &key)));
    }
    let dependencies = 0..value["dependencies"].as_array().map_or(0, Vec::len);
    pointers.extend(dependencies.map(|index| format!("/dependencies/{index}/version")));
    for pointer in pointers {
        if let Some(field) = value.pointer_mut(&pointer).filter(|it| it.is_number() || it.is_boolean()) {
            *field = field.to_string().into();
        }
    }
    Ok(value)
}

/// Merges values as Helm merges its `--values` files. A null stays, because it removes a chart's default.
pub fn merged(layers: Vec<Value>) -> Value {
    let mut all = Value::Object(Map::new());
    layers.into_iter().filter(Value::is_object).for_each(|layer| merge(&mut all, layer));
    all
}

fn merge(base: &mut Value, layer: Value) {
    match (base, layer) {
        (Value::Object(base), Value::Object(layer)) => {
            layer.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, layer) => *base = layer,
    }
}
