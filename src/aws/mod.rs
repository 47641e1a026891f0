//! Provides what all AWS calls share: the region, the credentials and the retry loop.

pub mod contact;
mod credentials;
pub mod eks;
mod error;
mod http;
mod json;
pub mod lambda;
pub mod presigned;
mod request;
mod service;

pub use error::{AwsError, causes};
pub use http::Http;
pub use json::Operation;
pub use service::Service;

use std::{
    cell::RefCell,
    fmt::Display,
    time::{Duration, SystemTime},
};

use aws_config::{
    BehaviorVersion, Region, SdkConfig, identity::IdentityCache, retry::RetryConfig, sts::AssumeRoleProvider,
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider},
};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{error::Failure, redact, retry, retry::Retryable};

pub const SHORTEST_ATTEMPT: Duration = Duration::from_secs(1);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(15);
/// Sessions are renewed after this long at most, well before an EKS token expires at 15 minutes.
const LONGEST_SESSION: Duration = Duration::from_secs(10 * 60);

pub struct Aws {
    pub config: SdkConfig,
    pub region: String,
    pub http: Http,
    session: Mutex<Option<Session>>,
}

#[derive(Clone)]
pub struct Session {
    pub credentials: Credentials,
    pub started: SystemTime,
}

impl Aws {
    /// Finds the region and the credentials as the AWS CLI does.
    pub async fn start(fallback_region: Option<&str>, deadline: Instant) -> Result<Self, Failure> {
        let http = Http::from_env()?;
        // Turn off the SDK's retries and credential cache, because this module has its own.
        let loader = || {
            aws_config::defaults(BehaviorVersion::latest())
                .http_client(http.for_sdk())
                .retry_config(RetryConfig::disabled())
                .identity_cache(IdentityCache::no_cache())
        };
        let mut config = loader().load().await;
        let region =
            match (config.region().map(Region::to_string).filter(|name| !name.is_empty()), fallback_region) {
                (Some(region), _) => region,
                (None, Some(region)) => {
                    config = loader().region(Region::new(region.to_owned())).load().await;
                    region.into()
                }
                (None, None) => {
                    return Err(Failure::refused("no AWS region is set; set AWS_REGION, or give an ARN"));
                }
            };
        if !is_region(&region) {
            return Err(Failure::refused(format!("`{region}` is not an AWS region; check AWS_REGION")));
        }
        let credentials = credentials::chain(&config, &http);
        let config = config.into_builder().credentials_provider(credentials).build();
        let aws = Self { config, region, http, session: Mutex::default() };
        call("AWS", deadline, async || aws.session().await).await?;
        Ok(aws)
    }

    /// Returns a client that acts as `role`. It asks STS in `region` when it first needs credentials.
    pub async fn assuming(&self, role: &str, region: &str) -> Self {
        let provider = AssumeRoleProvider::builder(role).configure(&self.config).session_name("cluster-init");
        let provider = provider.region(Region::new(region.to_owned())).build().await;
        let config = self.config.to_builder().credentials_provider(SharedCredentialsProvider::new(provider));
        Self {
            config: config.build(),
            region: region.into(),
            http: self.http.clone(),
            session: Mutex::default(),
        }
    }

    /// Returns the cached session, or fetches new credentials if it is too old. It does not retry.
    pub async fn session(&self) -> Result<Session, AwsError> {
        let mut current = self.session.lock().await;
        let started = SystemTime::now();
        if let Some(session) = current.as_ref().filter(|session| !session.needs_renewal(started)) {
            return Ok(session.clone());
        }
        let provider = self.config.credentials_provider().ok_or_else(AwsError::no_credentials)?;
        let provided = timeout(LONGEST_ATTEMPT, provider.provide_credentials()).await;
        let credentials = match provided.map_err(|_| AwsError::no_answer())? {
            Ok(credentials) => credentials,
            Err(error) => return Err(credentials::explain(error).await),
        };
        redact::register(credentials.secret_access_key().as_bytes());
        credentials.session_token().inspect(|token| redact::register(token.as_bytes()));
        Ok(current.insert(Session { credentials, started }).clone())
    }
}

impl Session {
    /// A session is renewed halfway to its expiry, or after `LONGEST_SESSION` if that is sooner. The check
    /// uses the wall clock, which keeps running while the machine is suspended.
    fn needs_renewal(&self, now: SystemTime) -> bool {
        let life = self.credentials.expiry().map(|end| end.duration_since(self.started).unwrap_or_default());
        let keep_for = life.map_or(LONGEST_SESSION, |life| LONGEST_SESSION.min(life / 2));
        !now.duration_since(self.started).is_ok_and(|age| age < keep_for)
    }
}

/// Retries temporary errors until the deadline, and logs each new error once.
pub async fn call<T>(
    subject: impl Display,
    deadline: Instant,
    attempt: impl AsyncFn() -> Result<T, AwsError>,
) -> Result<T, Failure> {
    let last = RefCell::new(None::<AwsError>);
    let contact = contact::Contact::start();
    let timed = async || {
        let left = deadline.saturating_duration_since(Instant::now());
        let answer = timeout(left.clamp(SHORTEST_ATTEMPT, LONGEST_ATTEMPT), attempt()).await;
        // If the deadline cut this attempt short, the previous error is more useful to report.
        let earlier = || last.borrow().clone().filter(|_| left < LONGEST_ATTEMPT);
        answer
            .unwrap_or_else(|_| Err(earlier().unwrap_or_else(AwsError::no_answer)))
            .map_err(|error| contact.check(error))
    };
    let log = |error: &AwsError| {
        if last.replace(Some(error.clone())).as_ref() != Some(error) {
            tracing::warn!("{subject}: {error}; trying again");
        }
    };
    retry::until(deadline, timed, log).await.map_err(|error| error.failure())
}

/// Returns the region in an ARN, or `None` if `id` is not an ARN with a valid region.
pub fn region_of(id: &str) -> Option<&str> {
    id.strip_prefix("arn:")?.split(':').nth(2).filter(|region| is_region(region))
}

/// The check is strict because the region becomes part of a host name.
fn is_region(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_region_of_an_arn() {
        assert_eq!(region_of("arn:aws-cn:secretsmanager:cn-north-1:1:secret:a:b"), Some("cn-north-1"));
        for id in ["prod/argocd", "arn:aws:iam::1:role/a", "arn:aws:eks:example.com/:1:cluster/a", "arn:"] {
            assert_eq!(region_of(id), None, "{id}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_denial_stays_the_cause_when_the_deadline_cuts_the_next_attempt_short() {
        let denial = AwsError::answered(400, Some("AccessDeniedException"), None);
        let first = RefCell::new(Some(denial.clone()));
        let attempt = async || match first.take() {
            Some(denial) => Err::<(), _>(denial),
            None => std::future::pending().await,
        };
        assert_eq!(
            call("AWS", Instant::now() + Duration::from_secs(5), attempt).await,
            Err(denial.failure())
        );
    }

    #[test]
    fn a_session_is_renewed_before_its_token_or_its_credentials_expire() {
        let minute = |count: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(count * 60);
        for (expiry, now, due) in [
            (None, 109, false),
            (None, 110, true),
            (Some(160), 110, true),
            (Some(108), 103, false),
            (Some(108), 104, true),
            (Some(90), 100, true),
            (None, 99, true),
        ] {
            let credentials = Credentials::new("id", "key", None, expiry.map(minute), "test");
            assert_eq!(
                Session { credentials, started: minute(100) }.needs_renewal(minute(now)),
                due,
                "{expiry:?} {now}"
            );
        }
    }
}
