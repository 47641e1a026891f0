//! Reads the manifests in an artifact's gzipped tar, by the same rules as those in a directory.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use flate2::bufread::GzDecoder;

use crate::{
    error::Problem,
    sources::{
        kustomize,
        walk::{self, File},
    },
    yaml::{Text, limits},
};

/// Paths sort by their parts, which is the order in which a directory is read.
type Entries = BTreeMap<PathBuf, Vec<u8>>;

/// Returns the path without `.` and empty parts, or `None` if it could leave the artifact.
pub fn relative(path: &str) -> Option<String> {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    (!parts.contains(&"..")).then(|| parts.join("/"))
}

/// `name` says which artifact it is. `start` is the file or directory to take.
pub async fn texts(name: &str, archive: &[u8], start: &str) -> Result<Vec<(String, Text)>, Problem> {
    let entries = entries(archive).map_err(|why| Problem::new(format!("cannot read {name}: {why}")))?;
    if kustomize::FILE_NAMES.iter().any(|file| entries.contains_key(&Path::new(start).join(file))) {
        return build(name, &entries, start).await;
    }
    let mut texts = Vec::new();
    for (path, bytes) in &entries {
        let Ok(below) = path.strip_prefix(start) else { continue };
        if below.iter().any(|part| part.as_encoded_bytes().starts_with(b".")) {
            continue;
        }
        let (file, folder) = (format!("{name}/{}", path.display()), path.parent().unwrap_or(path).display());
        if kustomize::FILE_NAMES.iter().any(|it| below.ends_with(it)) {
            return Err(Problem::new(format!("{name} has a kustomization in {folder}, not only manifests"))
                .hint(format!("choose a directory, as in `subPath: {folder}`")));
        }
        if below.ends_with("Chart.yaml") {
            return Err(Problem::new(format!("{file} is part of a Helm chart, not a manifest"))
                .hint("choose another directory with `subPath`"));
        }
        if walk::is_manifest(path) || below.as_os_str().is_empty() {
            texts.push((file.clone(), Text::decode(&file, bytes)?));
        }
    }
    if texts.is_empty() {
        return Err(Problem::new(format!("there are no manifests in {name}/{start}"))
            .hint("a manifest's name ends in .yaml, .yml or .json"));
    }
    Ok(texts)
}

fn entries(archive: &[u8]) -> Result<Entries, String> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(limits::SOURCE_BYTES as u64));
    let mut entries = Entries::new();
    let mut read = || {
        for entry in archive.entries()? {
            let mut entry = entry?;
            let (kind, path) =
                (entry.header().entry_type(), String::from_utf8_lossy(&entry.path_bytes()).into_owned());
            if kind.is_dir() || kind.is_pax_global_extensions() {
                continue;
            }
            let Some(inside) = relative(&path).filter(|_| kind.is_file()) else {
                return Ok(Some(format!("{path:.200} is not a regular file inside the artifact")));
            };
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            entries.insert(inside.into(), bytes);
        }
        Ok::<_, io::Error>(None)
    };
    let result = read();
    // At the limit, the archive would seem to end.
    if archive.into_inner().limit() == 0 {
        return Err(format!("unpacked, it is {}", limits::too_large()));
    }
    result.map_err(|_| "its layer is not a gzipped tar")?.map_or(Ok(entries), Err)
}

/// Only regular files are written, so no path can lead out of the temporary directory.
async fn build(name: &str, entries: &Entries, start: &str) -> Result<Vec<(String, Text)>, Problem> {
    let unwritable = |error: io::Error| {
        Problem::new(format!("cannot unpack {name} for Kustomize: {}", walk::describe(&error)))
    };
    let temporary = tempfile::tempdir().map_err(unwritable)?;
    // Kustomize's messages name the real path, and on macOS the temporary directory is behind a symlink.
    let root = temporary.path().canonicalize().map_err(unwritable)?;
    for (inside, bytes) in entries {
        let path = root.join(inside);
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable)?;
        let mut file = fs::File::create_new(&path).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists if path.is_file() => Problem::new(format!(
                "{name} has two files that this file system cannot tell apart: {}, and one in another case",
                inside.display()
            ))
            .hint("rename one, or `pack` the bundle on Linux"),
            _ => unwritable(error),
        })?;
        file.write_all(bytes).map_err(unwritable)?;
    }
    let directory = File { path: root.join(start), name: format!("{name}/{start}") };
    if let Some(base) = kustomize::first_remote_base(&directory)? {
        return Err(Problem::new(format!("{name} downloads `{base}`, which its digest does not pin"))
            .hint("put that in the artifact, or give it a source of its own"));
    }
    let built = kustomize::build(&directory, &[]).await.map_err(|problem| Problem {
        message: problem.message.replace(&*root.to_string_lossy(), name),
        ..problem
    })?;
    Ok(built.texts)
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, write::GzEncoder};
    use tar::EntryType;

    use super::*;

    fn archive(entries: &[(&str, EntryType, usize)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (name, kind, size) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(*size as u64);
            header.set_cksum();
            archive.append(&header, vec![b' '; *size].as_slice()).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn an_archive_that_could_do_harm_is_refused() {
        for (bytes, why) in [
            (archive(&[("a/../../b.yaml", EntryType::Regular, 1)]), "not a regular file inside"),
            (archive(&[("a.yaml", EntryType::Symlink, 0)]), "not a regular file inside"),
            (archive(&[("a.yaml", EntryType::Regular, limits::SOURCE_BYTES)]), "larger than the limit"),
            (b"kind: List".to_vec(), "not a gzipped tar"),
        ] {
            assert!(entries(&bytes).unwrap_err().contains(why), "{why}");
        }
    }
}
