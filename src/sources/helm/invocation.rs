//! Runs `helm template` so that the chart sees what `helm install` would show it.

use std::{collections::BTreeSet, fs, io, path::Path};

use serde_json::Value;
use tokio::process::Command;

use super::{
    archive,
    capabilities::Capabilities,
    fetched::FetchedChart,
    keys::Switches,
    lookups::{self, Probe},
    output::template_of,
    questions::Questions,
    rendering, subcharts, template,
};
use crate::{
    error::{Problem, Problems},
    object::{Fields, release::is_in_crds},
    sources::{pack::Frozen, program, walk},
    yaml::{self, Text},
};

/// Everything that one chart is rendered with.
pub struct Invocation<'a> {
    pub chart: &'a FetchedChart,
    pub questions: &'a Questions,
    /// The chart, as messages name it.
    pub what: String,
    pub name: String,
    pub namespace: &'a str,
    /// Later items override earlier ones.
    pub values: Vec<Value>,
    pub switches: Switches,
    pub capabilities: Capabilities,
}

impl Invocation<'_> {
    /// Helm installs `crds/` before it renders the templates, so a chart sees its own CRDs.
    pub async fn run(mut self) -> Result<Frozen, Problem> {
        let own = self.chart.files.iter().filter(|(name, _)| name.starts_with("crds/"));
        let own = own.filter_map(|(name, content)| Text::decode(name, content).ok());
        self.add_crds(own);
        let mut frozen = self.once().await?;
        // Which subcharts are enabled, and so which of their CRDs are installed, shows only in the output.
        let is_crds = |name: &str| is_in_crds(template_of(name));
        if self.add_crds(frozen.texts.iter().filter(|(name, _)| is_crds(name)).map(|(_, text)| text.clone()))
        {
            frozen = self.once().await?;
        }
        frozen.texts.retain(|(name, _)| !(self.switches.skip_crds && is_crds(name)));
        if let Some(chart) = frozen.release.as_mut().and_then(|release| release.chart.as_mut()) {
            let probe = self.probe_lookups().await?;
            (chart.lookups, chart.unchecked_lookups) = (probe.found, probe.unchecked);
            let fields = [".Release.IsInstall", ".Release.IsUpgrade", ".Release.Revision"];
            chart.reads_revision = self.chart.has_template(|text| fields.iter().any(|it| text.contains(it)));
            chart.subchart_defaults = subcharts::defaults(&self.chart.files, &rendering::merged(self.values));
        }
        Ok(frozen)
    }

    /// Adds the APIs that these texts define, if the chart may ask for them. Returns whether any was new.
    fn add_crds(&mut self, texts: impl Iterator<Item = Text>) -> bool {
        let known = &mut self.capabilities.apis;
        let unanswered = &self.questions.apis - &*known;
        if self.switches.skip_crds || unanswered.is_empty() && !self.questions.any_api {
            return false;
        }
        let groups: BTreeSet<_> = unanswered.iter().filter_map(|api| api.split('/').next()).collect();
        let texts =
            texts.filter(|it| self.questions.any_api || groups.iter().any(|group| it.text.contains(group)));
        let objects = texts.flat_map(|text| text.objects(&mut Problems::default()));
        let count = known.len();
        known.extend(objects.flat_map(|object| Capabilities::defined_by(&object.value)));
        known.len() > count
    }

    async fn once(&self) -> Result<Frozen, Problem> {
        let (what, apis) = (&self.what, &self.capabilities.apis);
        let unwritable = |error| self.unwritable(&error);
        let scratch = tempfile::tempdir().map_err(unwritable)?;
        let path = match self.questions.may_find_removed_api(apis) {
            true => {
                self.chart
                    .changed(|_, text| template::with_last_apis(text, apis.len()), scratch.path(), what)
                    .await?
            }
            false => self.chart.path.clone(),
        };
        let command = || self.command(scratch.path()).map_err(unwritable);
        let rendered = rendering::render(command, scratch.path(), self.name.clone(), &path, what).await;
        rendered.map_err(|problem| Problem {
            hint: problem.hint.clone().or_else(|| self.hint(&problem)),
            ..problem
        })
    }

    /// Returns a new probe, if the chart may call `lookup` at all.
    fn lookup_probe(&self) -> Option<Probe> {
        // A chart can give a value, or any of its files, to `tpl`.
        let has_call_in_data = self.values.iter().flat_map(Fields::strings).any(lookups::is_in_text)
            || self.chart.has_file(|name, text| !archive::is_template(name) && lookups::is_in_text(text));
        let may_call = |text: &str| {
            template::calls(text, lookups::FUNCTION)
                || (has_call_in_data || lookups::is_in_text(text)) && template::calls(text, "tpl")
        };
        self.chart.has_template(may_call).then(|| Probe::new(has_call_in_data))
    }

    /// Finds each `lookup` that the chart calls with these values.
    async fn probe_lookups(&self) -> Result<Probe, Problem> {
        let Some(mut probe) = self.lookup_probe() else { return Ok(Probe::default()) };
        let scratch = tempfile::tempdir().map_err(|error| self.unwritable(&error))?;
        for _ in 0..=lookups::MOST_CALLS {
            let change = |name: &str, text: &str| {
                probe.change(name, &template::with_last_apis(text, self.capabilities.apis.len()))
            };
            let path = self.chart.changed(change, scratch.path(), &self.what).await?;
            let mut command = self.command(scratch.path()).map_err(|error| self.unwritable(&error))?;
            let Err(error) = program::output(command.arg("--").arg(&self.name).arg(path)).await else {
                return Ok(probe);
            };
            if probe.learn(&error.to_string()).is_none() {
                // Helm's complaint is left out, because it is about our copy and may quote the chart's values.
                probe.unchecked = Some("Helm could not render the copy of it that finds the calls".into());
                return Ok(probe);
            }
        }
        probe.unchecked = Some(format!("it makes more than {} different calls", lookups::MOST_CALLS));
        Ok(probe)
    }

    fn unwritable(&self, error: &io::Error) -> Problem {
        Problem::new(format!("cannot write the values of {}: {}", self.what, walk::describe(error)))
    }

    /// Builds the `helm template` command, and writes its values into `scratch`.
    fn command(&self, scratch: &Path) -> io::Result<Command> {
        let mut command = Command::new("helm");
        command.current_dir(scratch).arg("template");
        command.arg(format!("--namespace={}", self.namespace));
        command.args(self.capabilities.version.iter().map(|version| format!("--kube-version={version}")));
        command.args(self.capabilities.apis.iter().map(|api| format!("--api-versions={api}")));
        command.args(self.switches.no_hooks.then_some("--no-hooks"));
        command.args(self.switches.skip_schema_validation.then_some("--skip-schema-validation"));
        for (index, values) in self.values.iter().enumerate() {
            let file = format!("values-{index}.yaml");
            fs::write(scratch.join(&file), yaml::print(values))?;
            command.arg(format!("--values={file}"));
        }
        Ok(command)
    }

    /// Explains a failure of Helm that may come from what the chart was told about the cluster.
    fn hint(&self, problem: &Problem) -> Option<String> {
        let Capabilities { apis, is_live, .. } = &self.capabilities;
        if !is_live && problem.message.contains("kubeVersion") {
            return Some(
                "with no cluster to ask, give `--var cluster.version=VERSION` or the source's `kubeVersion`"
                    .into(),
            );
        }
        let is_named =
            |api: &&String| api.split('/').next().is_some_and(|group| problem.message.contains(group));
        if let Some(missing) = self.questions.apis.difference(apis).find(is_named) {
            return Some(format!(
                "the chart asks for {missing}; install that in a step that this one needs, or list it in `apiVersions`"
            ));
        }
        (problem.message.contains("execution error") && self.lookup_probe().is_some()).then(|| {
            "`lookup` finds nothing here; if the chart misses an object, give it that setting in `values`"
                .into()
        })
    }
}
