//! Sends one request and follows its redirects. A login goes only to the server that it is meant for.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{
    Client, Method, Response, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER},
    redirect::Policy,
};
use serde_json::Value;
use url::{Origin, Url};

use super::{Settings, error::Error};
use crate::{dns::Resolver, error::root_cause, object::Fields, redact, retry::ErrorClass, roots};

const CONNECTING: Duration = Duration::from_secs(10);
/// A pull-through cache may be silent while it fetches the content for itself.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LONGEST_TRANSFER: Duration = Duration::from_secs(300);
const MOST_REDIRECTS: usize = 10;
const LARGEST_REFUSAL: usize = 64 << 10;
const LONGEST_QUOTE: usize = 300;

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub accept: &'static str,
    /// The media type and the content.
    pub body: Option<(&'static str, Bytes)>,
    /// The most bytes that the answer may have.
    pub limit: usize,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, accept: "*/*", body: None, limit: LARGEST_REFUSAL }
    }
}

pub struct Answer {
    /// The URL that answered, after any redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub struct Http {
    client: Client,
    plain_http: bool,
}

impl Http {
    /// Proxies come from the environment.
    pub fn new(settings: &Settings, is_uploading: bool) -> Result<Self, Error> {
        let authorities: Vec<_> = settings.authorities.iter().flat_map(|it| it.0.clone()).collect();
        let builder = || {
            Client::builder()
                .dns_resolver(Resolver)
                .user_agent(concat!("cluster-init/", env!("CARGO_PKG_VERSION")))
                .redirect(Policy::none())
                .connect_timeout(CONNECTING)
                // A server is silent for as long as an upload takes.
                .read_timeout(if is_uploading { LONGEST_TRANSFER } else { LONGEST_SILENCE })
                .timeout(LONGEST_TRANSFER)
        };
        let client = roots::build_client(builder, &authorities)
            .map_err(|error| Error::permanent(format!("cannot set up TLS: {}", root_cause(&error))))?;
        Ok(Self { client, plain_http: settings.plain_http })
    }

    /// `authorization` is a header's value, and the only origin that may see it.
    pub async fn send(
        &self,
        request: &Request,
        authorization: Option<(&str, &Origin)>,
    ) -> Result<Answer, Error> {
        let mut url = request.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            if url.scheme() != "https" && !(self.plain_http && url.scheme() == "http") {
                let server = server_of(&url);
                return Err(Error::permanent(format!("the registry points to {server}, which has no TLS"))
                    .hint("if a proxy is in front of the registry, it must set X-Forwarded-Proto"));
            }
            let mut builder =
                self.client.request(request.method.clone(), url.clone()).header(ACCEPT, request.accept);
            if let Some((value, _)) = authorization.filter(|(_, origin)| url.origin() == **origin) {
                builder = builder.header(AUTHORIZATION, value);
            }
            if let Some((media_type, body)) = &request.body {
                builder = builder
                    .header(CONTENT_TYPE, *media_type)
                    .header(CONTENT_LENGTH, body.len())
                    .body(body.clone());
            }
            let response = builder.send().await.map_err(|error| unreachable(&url, error))?;
            tracing::trace!("{} {}{}: {}", request.method, server_of(&url), url.path(), response.status());
            let Some(next) =
                location(&url, response.headers()).filter(|_| response.status().is_redirection())
            else {
                return read(response, request.limit).await;
            };
            // The body of a POST may be a login.
            if request.method == Method::POST && next.origin() != url.origin() {
                return Err(Error::permanent(format!(
                    "{} redirects a POST to {}",
                    server_of(&url),
                    server_of(&next)
                )));
            }
            url = next;
        }
        Err(Error::permanent(format!("the registry redirects more than {MOST_REDIRECTS} times")))
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn location(&self) -> Option<Url> {
        location(&self.url, &self.headers)
    }

    pub fn is_denial(&self) -> bool {
        matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
    }

    pub fn success(self) -> Result<Self, Error> {
        if self.status.is_success() { Ok(self) } else { Err(self.error()) }
    }

    pub fn error(&self) -> Error {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let why = ["/errors/0/message", "/errors/0/code", "/details", "/message"]
            .iter()
            .find_map(|at| body.text_at(at));
        let why = why.map(|why| format!(": {:.LONGEST_QUOTE$}", redact::line(why))).unwrap_or_default();
        let pause = self.header(RETRY_AFTER.as_str()).and_then(|seconds| seconds.parse::<u32>().ok());
        let class = match (self.status.as_u16(), pause) {
            (408 | 429 | 500.., Some(seconds)) => ErrorClass::RetryAfter(Duration::from_secs(seconds.into())),
            (408 | 429 | 500.., None) => ErrorClass::Transient,
            _ => ErrorClass::Permanent,
        };
        Error { class, ..Error::permanent(format!("{} answered {}{why}", server_of(&self.url), self.status)) }
    }
}

fn location(base: &Url, headers: &HeaderMap) -> Option<Url> {
    base.join(headers.get(LOCATION)?.to_str().ok()?).ok()
}

async fn read(mut response: Response, limit: usize) -> Result<Answer, Error> {
    let (url, status, mut body) = (response.url().clone(), response.status(), Vec::new());
    let limit = if status.is_success() { limit } else { LARGEST_REFUSAL };
    while let Some(chunk) =
        response.chunk().await.map_err(|it| Error { is_unanswered: false, ..unreachable(&url, it) })?
    {
        match body.len() + chunk.len() <= limit {
            true => body.extend_from_slice(&chunk),
            false if status.is_success() => {
                return Err(Error::permanent(format!(
                    "{} sent more than the limit of {limit} bytes",
                    server_of(&url)
                )));
            }
            false => break,
        }
    }
    Ok(Answer { url, status, headers: std::mem::take(response.headers_mut()), body })
}

/// A URL's query may hold a signature, so messages name only the server.
fn server_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn unreachable(url: &Url, error: reqwest::Error) -> Error {
    let is_ours = error.is_builder();
    let cause = root_cause(&error.without_url()).to_string();
    let error = Error::permanent(format!("cannot reach {}: {cause}", server_of(url)));
    if cause.contains("CaUsedAsEndEntity") {
        error.hint("the server's own certificate must not be a CA's; make one with basicConstraints=CA:FALSE")
    } else if cause.contains("certificate") {
        error.hint("to trust a private CA, give --registry-ca")
    } else if cause.contains("InvalidContentType") {
        error.hint("if the registry has no TLS, give --plain-http")
    } else if is_ours {
        error
    } else {
        Error { class: ErrorClass::Transient, is_unanswered: true, ..error }
    }
}
