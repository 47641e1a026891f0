//! A chart on this machine. A remote chart is downloaded once, and then rendered like a local one.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::{process::Command, sync::OnceCell};

use super::{
    archive::{self, ChartFiles},
    keys::Helm,
    questions::Scanner,
    rendering,
};
use crate::{
    error::Problem,
    sources::{
        program,
        walk::{self, File},
    },
};

pub const CHART_FILE: &str = "Chart.yaml";

pub struct FetchedChart {
    /// The absolute path of the chart's directory or archive.
    pub path: PathBuf,
    pub files: ChartFiles,
    /// What `helm package` takes from a chart's directory.
    packaged: OnceCell<ChartFiles>,
    /// The directory that a remote chart was downloaded to. It is deleted with this value.
    _download: Option<TempDir>,
}

impl FetchedChart {
    pub async fn fetch(helm: &Helm, root: &File) -> Result<Self, Problem> {
        if helm.is_local() {
            return Self::open(&root.join(&helm.chart));
        }
        let what = format!("the chart `{}`", helm.chart);
        let scratch = tempfile::tempdir().map_err(|error| unwritable(&what, &error))?;
        let chart = Self::open(&File::root(&rendering::pull(helm, scratch.path(), &what).await?))?;
        Ok(Self { _download: Some(scratch), ..chart })
    }

    pub fn open(chart: &File) -> Result<Self, Problem> {
        let files = if chart.path.is_file() {
            // Helm explains best what is wrong with a damaged archive, so that is left to it.
            archive::unpack(&chart.read()?).unwrap_or_default()
        } else {
            let read = |file: File| {
                let name = file.path.strip_prefix(&chart.path).unwrap_or(&file.path);
                Ok::<_, Problem>((name.to_string_lossy().into_owned(), file.read()?))
            };
            files(chart)?.into_iter().map(read).collect::<Result<_, _>>()?
        };
        Ok(Self { path: chart.real_path()?, files, packaged: OnceCell::new(), _download: None })
    }

    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.files.iter().find(|(found, _)| found == name).map(|(_, content)| content.as_slice())
    }

    pub fn scan(&self, scanner: &mut Scanner) {
        archive::visit_all(&self.files, &mut |name, content| scanner.file(name, content));
    }

    /// Whether the name and text of a file of the chart, or of a subchart, pass this test.
    pub fn has_file(&self, test: impl Fn(&str, &str) -> bool) -> bool {
        let mut has = false;
        archive::visit_all(&self.files, &mut |name, content| {
            has = has || str::from_utf8(content).is_ok_and(|text| test(name, text));
        });
        has
    }

    pub fn has_template(&self, test: impl Fn(&str) -> bool) -> bool {
        self.has_file(|name, text| archive::is_template(name) && test(text))
    }

    /// Writes a copy of the chart to `scratch`, and returns its path. `change` gets each template's name and text.
    pub async fn changed(
        &self,
        change: impl Fn(&str, &str) -> String,
        scratch: &Path,
        what: &str,
    ) -> Result<PathBuf, Problem> {
        // Helm knows which of a directory's files belong to the chart.
        let package = async || {
            let output = tempfile::tempdir_in(scratch).map_err(|error| unwritable(what, &error))?;
            let mut command = Command::new("helm");
            command.current_dir(output.path()).arg("package").arg(&self.path);
            program::output(&mut command).await.map_err(|error| error.rendering(what))?;
            Ok::<_, Problem>(Self::open(&archive_in(output.path(), what)?)?.files)
        };
        let files =
            if self.path.is_dir() { self.packaged.get_or_try_init(package).await? } else { &self.files };
        let path = scratch.join("chart.tgz");
        archive::pack_changed(files, &change)
            .and_then(|archive| fs::write(&path, archive))
            .map_err(|error| unwritable(what, &error))?;
        Ok(path)
    }
}

pub fn is_chart(directory: &File) -> bool {
    directory.join(CHART_FILE).path.is_file()
}

/// Lists the files in a local chart's directory. For a chart archive, it returns the archive itself.
pub fn files(chart: &File) -> Result<Vec<File>, Problem> {
    if !chart.path.is_file() && !is_chart(chart) {
        return Err(Problem::new(format!("there is no chart at {chart}"))
            .hint("a local chart has a Chart.yaml; one in a repository needs `repo` and `version`"));
    }
    walk::files(
        chart,
        &walk::Rules { hidden: &["..", ".git"], takes: &|file| file.path.is_file(), enters: &|_| Ok(()) },
    )
}

/// Returns the version of Kubernetes that Helm reports when it is given none.
pub async fn default_kube_version() -> Option<String> {
    let chart = tempfile::tempdir().ok()?;
    fs::create_dir(chart.path().join("templates")).ok()?;
    fs::write(chart.path().join(CHART_FILE), "apiVersion: v2\nname: probe\nversion: 1.0.0\n").ok()?;
    fs::write(chart.path().join("templates/a.yaml"), "kube: {{ .Capabilities.KubeVersion.Version }}\n")
        .ok()?;
    let output =
        program::output(Command::new("helm").args(["template", "probe"]).arg(chart.path())).await.ok()?;
    String::from_utf8_lossy(&output).lines().find_map(|line| line.strip_prefix("kube: ")).map(Into::into)
}

/// Returns the archive that Helm has just written to an empty directory.
fn archive_in(directory: &Path, what: &str) -> Result<File, Problem> {
    let mut paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let archive = paths.find(|path| path.is_file()).map(|path| File::root(&path));
    archive.ok_or_else(|| Problem::new(format!("cannot render {what}: Helm wrote no archive of it")))
}

fn unwritable(what: &str, error: &io::Error) -> Problem {
    Problem::new(format!("cannot write a temporary copy of {what}: {}", walk::describe(error)))
}
