//! Parses `oci://REGISTRY/NAME:TAG@DIGEST`.

use std::{fmt, str::FromStr};

use url::Url;

use super::{Digest, ecr};
use crate::object::images::{DOCKER_HUB, LONGEST_TAG, is_tag};

pub const SCHEME: &str = "oci://";
const LONGEST_NAME: usize = 255;
const FORM: &str = "write it as oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:DIGEST";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The host, and the port if one was given.
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    /// If there is a digest, the tag is only a label.
    pub digest: Option<Digest>,
}

impl Reference {
    pub fn pinned(&self, digest: &Digest) -> Self {
        Self { digest: Some(digest.clone()), ..self.clone() }
    }

    pub fn tag_or_latest(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }

    pub fn is_in_ecr(&self) -> bool {
        ecr::region_of(&self.registry).is_some()
    }

    /// Docker Hub serves its API under another name than the one in references.
    pub(super) fn api_host(&self) -> &str {
        if self.registry == DOCKER_HUB { "registry-1.docker.io" } else { &self.registry }
    }
}

/// Returns the name under which a registry is known in references and in Docker's logins.
pub fn canonical_host(host: &str) -> String {
    match host.to_ascii_lowercase() {
        host if host == "index.docker.io" || host == "registry-1.docker.io" => DOCKER_HUB.into(),
        host => host,
    }
}

/// The scheme is optional. No error quotes the text, since someone may have put a password in it.
impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, rest) = text.strip_prefix(SCHEME).unwrap_or(text).split_once('/').ok_or(FORM)?;
        if host.contains('@') {
            return Err("a reference cannot hold a login; use `docker login`".into());
        }
        if !is_host(host) {
            return Err(format!("a reference starts with the registry's host; {FORM}"));
        }
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (name, tag) = rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag)));
        if name.len() > LONGEST_NAME || !name.split('/').all(is_name_part) {
            return Err(format!(
                "a repository's name has up to {LONGEST_NAME} lower-case letters and digits, with `/`, `.`, `_` or `-` between them"
            ));
        }
        if tag.is_some_and(|tag| !is_tag(tag)) {
            return Err(format!(
                "a tag has up to {LONGEST_TAG} letters, digits, `_`, `.` and `-`, and does not start with `.` or `-`"
            ));
        }
        let registry = canonical_host(host);
        let is_official = registry == DOCKER_HUB && !name.contains('/');
        Ok(Self {
            registry,
            repository: if is_official { format!("library/{name}") } else { name.into() },
            tag: tag.map(Into::into),
            digest: digest.map(str::parse).transpose()?,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

/// As for a container runtime, a single word other than `localhost` is not a host.
fn is_host(host: &str) -> bool {
    (host.contains(['.', ':']) || host == "localhost")
        && host.len() <= LONGEST_NAME
        && !host.ends_with(':')
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
        && Url::parse(&format!("https://{host}/")).is_ok()
}

fn is_name_part(part: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    part.starts_with(is_plain) && part.ends_with(is_plain) && part.split(is_plain).all(is_separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_reads_back_in_its_full_form() {
        let pinned = format!("oci://[::1]:5000/a/b__c:V1.0@{}", Digest::of(b""));
        for (written, full) in [
            (pinned.as_str(), pinned.as_str()),
            ("Registry.Example.com/a--b", "oci://registry.example.com/a--b"),
            ("oci://localhost/a:1", "oci://localhost/a:1"),
            ("oci://index.docker.io/redis", "oci://docker.io/library/redis"),
        ] {
            assert_eq!(written.parse::<Reference>().unwrap().to_string(), full);
        }
    }

    #[test]
    fn nothing_in_a_reference_can_change_the_url() {
        for (written, why) in [
            ("oci://example.com", "write it as"),
            ("oci://team/platform", "starts with the registry's host"),
            ("https://example.com/a", "starts with the registry's host"),
            ("oci://example.com:99999/a", "starts with the registry's host"),
            ("oci://me:hush@example.com/a", "cannot hold a login"),
            ("oci://example.com/a/../b", "a repository's name"),
            ("oci://example.com/a//b", "a repository's name"),
            ("oci://example.com/A", "a repository's name"),
            ("oci://example.com/a:1?b", "a tag"),
            ("oci://example.com/a:", "a tag"),
            ("oci://example.com/a@sha256:abc", "a digest is"),
        ] {
            assert!(written.parse::<Reference>().unwrap_err().contains(why), "{written}");
        }
    }
}
