//! Renders `helm` sources by running `helm template`.

mod archive;
mod capabilities;
mod fetched;
mod from;
mod generated;
mod install;
mod invocation;
mod keys;
mod lookups;
mod output;
mod questions;
mod release;
mod rendering;
mod subcharts;
mod template;

pub use capabilities::Capabilities;
pub use fetched::{FetchedChart, default_kube_version, files as chart_files, is_chart};
pub use from::FromGit;
pub use keys::{Helm, is_exact};
pub use questions::{Questions, Scanner};
pub use release::Release;
