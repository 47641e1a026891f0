//! Downloads `url` sources with retries, verifies their SHA-256, and caches them under that checksum.

use std::{fmt, path::Path, time::Duration};

use reqwest::{Client, Response, StatusCode, header::RETRY_AFTER};
use serde_json::{Value, json};
use url::Url;

use super::{
    cache,
    directory::Directory,
    pack::Frozen,
    retrying::{FetchError, with_retries},
    sha256,
    source::{Freezing, Needs, Placeholders, Source},
    walk::File,
};
use crate::{
    bundle::Mistake,
    dns::Resolver,
    error::{Problem, Problems, root_cause},
    retry::ErrorClass,
    roots,
    yaml::{Text, limits},
};

const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(300);

pub struct Download {
    url: String,
    /// The expected checksum, in lower-case hex.
    sha256: Option<String>,
}

impl Download {
    pub fn new(url: &str, sha256: Option<&str>) -> Self {
        Self { url: url.into(), sha256: sha256.map(str::to_lowercase) }
    }
}

impl Source for Download {
    fn identity(&self) -> Value {
        match &self.sha256 {
            // The URL is left out, so that switching to a mirror does not change the digest.
            Some(sum) => json!(["url", sum]),
            None => json!(["unchecked", self.url]),
        }
    }

    fn files(&self, _: &Directory) -> Result<Vec<File>, Problem> {
        Ok(Vec::new())
    }

    fn freeze<'a>(&'a self, directory: &'a Directory, _: &'a mut Problems) -> Freezing<'a> {
        Box::pin(async move {
            let text = text(&self.url, self.sha256.as_deref(), directory.cache_dir.as_deref()).await?;
            Ok(Frozen { release: None, texts: vec![text] })
        })
    }

    fn needs(&self) -> Needs {
        Needs::Network
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::Nowhere
    }

    fn check_offline(&self) -> Option<Problem> {
        let hint = "without --offline, this error gives the right one";
        self.sha256.is_none().then(|| Problem::new("a `url` needs its `sha256`").hint(hint))
    }
}

impl fmt::Display for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_credentials(&self.url))
    }
}

/// Checks the `sha256` key of an entry.
pub fn check_sha256(hex: &str, has_url: bool) -> Option<Mistake> {
    if !has_url {
        return Some(Mistake::at("/sha256", "`sha256` goes beside `url`"));
    }
    (hex.len() != 64 || !hex.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| {
        Mistake::at("/sha256", "`sha256` must be 64 hex digits")
            .with_hint("leave it out, and `cluster-init check` prints the right one")
    })
}

/// Downloads the text or takes it from the cache. Returns its name in a pack, and the text.
async fn text(url: &str, sum: Option<&str>, cache_dir: Option<&Path>) -> Result<(String, Text), Problem> {
    let name = without_credentials(url);
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Problem::new("`url` must be an https:// or http:// address"))?;
    let bytes = match sum.and_then(|sum| cache::read(cache_dir, sum)) {
        Some(bytes) => bytes,
        None => {
            let client = client()?;
            let bytes = with_retries(async || get(&client, &url, &name).await).await?;
            check(&name, &sha256(&bytes), sum)?;
            cache::write(cache_dir, &name, &bytes);
            bytes
        }
    };
    Text::decode(&name, &bytes).map(|text| (name, text))
}

/// Formats a URL for display. It drops the user, the password and the query, which may hold a signature.
fn without_credentials(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Err(_) => "the `url`".into(),
    }
}

fn check(name: &str, found: &str, expected: Option<&str>) -> Result<(), Problem> {
    match expected {
        Some(expected) if expected == found => Ok(()),
        Some(expected) => Err(Problem::new(format!("{name} has the SHA-256 {found}, not {expected}"))
            .hint("find out why it changed before you update `sha256`")),
        None => Err(Problem::new(format!("{name} needs a `sha256`"))
            .hint(format!("for what it serves now, add `sha256: {found}`"))),
    }
}

/// Builds the HTTP client. Proxies and CA roots come from the environment.
fn client() -> Result<Client, Problem> {
    let builder = || {
        Client::builder()
            .dns_resolver(Resolver)
            .user_agent(concat!("cluster-init/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(LONGEST_SILENCE)
            .read_timeout(LONGEST_SILENCE)
            .timeout(LONGEST_DOWNLOAD)
    };
    let client = roots::build_client(builder, &[]);
    client.map_err(|error| Problem::new(format!("cannot set up downloads: {}", root_cause(&error))))
}

async fn get(client: &Client, url: &Url, name: &str) -> Result<Vec<u8>, FetchError> {
    let problem = |cause: &str| Problem::new(format!("cannot download {name}: {cause}"));
    let failed = |error: reqwest::Error| {
        let may_clear = !error.is_redirect() && !error.is_builder();
        match root_cause(&error.without_url()).to_string() {
            cause if cause.contains("certificate") => {
                problem(&cause).hint("to trust a private CA, name its certificate in SSL_CERT_FILE")
            }
            cause => Problem { may_clear, ..problem(&cause) },
        }
    };
    let mut response = client.get(url.clone()).send().await.map_err(failed)?;
    if !response.status().is_success() {
        let problem = problem(&format!("the server answered {}", response.status()));
        return Err(FetchError { problem, class: class(&response) });
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if bytes.len() + chunk.len() > limits::SOURCE_BYTES {
            return Err(problem(&format!("it is {}", limits::too_large())).into());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn class(response: &Response) -> ErrorClass {
    let status = response.status();
    if !status.is_server_error()
        && !matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
    {
        return ErrorClass::Permanent;
    }
    let seconds =
        response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
    seconds
        .map_or(ErrorClass::Transient, |seconds| ErrorClass::RetryAfter(Duration::from_secs(seconds.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    #[expect(deprecated, reason = "ring is the one provider that the binary has")]
    async fn an_outage_is_no_fault_of_the_bundle() {
        rustls::crypto::ring::default_provider().install_default().ok();
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = silent.local_addr().unwrap();
        let url = format!("http://me:hush@{address}/a.yaml?signature=hush");
        let problem = text(&url, Some(&sha256(b"")), None).await.err().unwrap();
        assert!(problem.may_clear, "{problem}");
        assert!(
            problem.message.starts_with(&format!("cannot download http://{address}/a.yaml: ")),
            "{problem}"
        );
        assert!(!problem.to_string().contains("hush"), "{problem}");
    }
}
