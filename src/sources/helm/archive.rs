//! Reads and writes chart archives in memory.

use std::io::{self, Read};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use crate::yaml::limits::SOURCE_BYTES;

/// Subcharts that are nested deeper than this are not opened.
pub const DEEPEST: usize = 8;

/// The files of a chart, each with its path within the chart.
pub type ChartFiles = Vec<(String, Vec<u8>)>;

pub fn unpack(archive: &[u8]) -> io::Result<ChartFiles> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(2 * SOURCE_BYTES as u64));
    let mut files = Vec::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let (true, Some((_, name))) = (entry.header().entry_type().is_file(), path.split_once('/')) {
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            files.push((name.into(), content));
        }
    }
    Ok(files)
}

/// Calls `visit` for each file, including those in the archives of subcharts.
pub fn visit_all(files: &ChartFiles, visit: &mut dyn FnMut(&str, &[u8])) {
    visit_at(files, 0, visit);
}

fn visit_at(files: &ChartFiles, depth: usize, visit: &mut dyn FnMut(&str, &[u8])) {
    for (name, content) in files {
        match subchart(name, content, depth) {
            Some(files) => visit_at(&files, depth + 1, visit),
            None => visit(name, content),
        }
    }
}

/// Builds an archive in which `change` has been applied to each template, including those of subcharts.
pub fn pack_changed(files: &ChartFiles, change: &dyn Fn(&str, &str) -> String) -> io::Result<Vec<u8>> {
    pack_at(files, 0, change)
}

fn pack_at(files: &ChartFiles, depth: usize, change: &dyn Fn(&str, &str) -> String) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, content) in files {
        let changed = match (subchart(name, content, depth), str::from_utf8(content)) {
            (Some(files), _) => Some(pack_at(&files, depth + 1, change)?),
            (None, Ok(text)) if is_template(name) => Some(change(name, text).into_bytes()),
            (None, _) => None,
        };
        let content = changed.as_ref().unwrap_or(content);
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(0o600);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, format!("chart/{name}"), content.as_slice())?;
    }
    archive.into_inner()?.finish()
}

pub fn is_template(name: &str) -> bool {
    name.split('/').step_by(2).find(|part| *part != "charts") == Some("templates")
}

fn subchart(name: &str, content: &[u8], depth: usize) -> Option<ChartFiles> {
    let is_subchart = name.rsplit('/').nth(1) == Some("charts") && name.ends_with(".tgz");
    (is_subchart && depth < DEEPEST).then(|| unpack(content).ok()).flatten()
}
