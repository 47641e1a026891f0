//! Reads an image's name as a container runtime does.

use std::fmt;

pub const DOCKER_HUB: &str = "docker.io";
pub const LONGEST_TAG: usize = 128;
const OLD_DOCKER_HUB: &str = "index.docker.io";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageName {
    /// The registry and the path, such as `docker.io/library/redis`.
    pub repository: String,
    /// The tag and the digest with their separators, such as `:7`. It is empty if there is neither.
    pub version: String,
}

impl ImageName {
    pub fn parse(text: &str) -> Option<Self> {
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, it)| (name, Some(it)));
        // A colon before the last slash belongs to the registry's port.
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, None),
        };
        let (registry, path) = split_registry(name);
        let registry = registry.map_or(DOCKER_HUB, current_name);
        let is_valid =
            is_registry(registry) && is_path(path) && tag.is_none_or(is_tag) && digest.is_none_or(is_digest);
        let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        is_valid.then(|| Self {
            repository: format!("{registry}/{library}{path}"),
            version: text[name.len()..].into(),
        })
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.repository, self.version)
    }
}

/// Splits off the registry. Only a first part that looks like a host is one: `bitnami/redis` has none.
pub(super) fn split_registry(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((first, path)) if looks_like_host(first) => (Some(first), path),
        _ => (None, name),
    }
}

pub(super) fn looks_like_host(part: &str) -> bool {
    part == "localhost" || part.contains(['.', ':']) || part.contains(char::is_uppercase)
}

pub(super) fn current_name(registry: &str) -> &str {
    if registry == OLD_DOCKER_HUB { DOCKER_HUB } else { registry }
}

pub(super) fn is_registry(text: &str) -> bool {
    let (host, port) = text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((text, "0"));
    let is_ipv6 = host
        .strip_prefix('[')
        .and_then(|it| it.strip_suffix(']'))
        .is_some_and(|it| it.parse::<std::net::Ipv6Addr>().is_ok());
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    port.parse::<u16>().is_ok() && (is_ipv6 || host.split('.').all(is_label))
}

pub(super) fn is_path(path: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    path.split('/').all(|part| {
        part.starts_with(is_plain)
            && part.ends_with(is_plain)
            && part.chars().all(|c| is_plain(c) || "._-".contains(c))
    })
}

pub fn is_tag(tag: &str) -> bool {
    (1..=LONGEST_TAG).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, hex)| {
        is_tag(algorithm) && hex.len() >= 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_completed_as_the_runtime_would() {
        let digest = format!("@sha256:{}", "ab".repeat(32));
        for (text, repository, version) in [
            ("redis", "docker.io/library/redis", ""),
            ("redis:7", "docker.io/library/redis", ":7"),
            ("index.docker.io/redis", "docker.io/library/redis", ""),
            ("bitnami/redis:7.0_a", "docker.io/bitnami/redis", ":7.0_a"),
            ("localhost/a", "localhost/a", ""),
            ("localhost:5000", "docker.io/library/localhost", ":5000"),
            ("host:5000/a/b", "host:5000/a/b", ""),
            ("[::1]:5000/a:1", "[::1]:5000/a", ":1"),
            (&format!("example.com/a:1{digest}"), "example.com/a", &format!(":1{digest}")),
        ] {
            let name = ImageName::parse(text).unwrap();
            assert_eq!((name.repository.as_str(), name.version.as_str()), (repository, version));
        }
        for text in
            ["", "Redis", "a b", "https://example.com/a:1", "/a:1", "a:", "a@sha256:1", "example.com//a", "é"]
        {
            assert_eq!(ImageName::parse(text), None, "{text}");
        }
    }
}
