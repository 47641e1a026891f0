//! Finds an EKS cluster and authenticates to it with AWS credentials, so that no kubeconfig is needed.

mod describe;
mod token;

pub use describe::{Description, Settings};

use std::time::Duration;

use secrecy::SecretString;
use serde_json::Value;
use tokio::{
    sync::OnceCell,
    time::{Instant, timeout},
};

use super::{Aws, AwsError, Service, service::domain_of};
use crate::{
    aws,
    error::Failure,
    object::Fields,
    redact,
    retry::{Backoff, ErrorClass, Retryable},
};

/// A run goes on without the answer to an optional question after this long. There may be no route to EKS.
const OPTIONAL_WAIT: Duration = Duration::from_secs(5);

/// An EKS cluster's name, and also its region if the user gave an ARN.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterName {
    pub name: String,
    region: Option<String>,
}

impl std::str::FromStr for ClusterName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let region = aws::region_of(text);
        let name = region.and(text.split_once(":cluster/")).map_or(text, |(_, name)| name);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.is_empty() || !name.chars().all(is_allowed) {
            return Err(format!("`{text}` is not the name or ARN of an EKS cluster"));
        }
        Ok(Self { name: name.into(), region: region.map(String::from) })
    }
}

pub struct Eks {
    aws: Aws,
    name: String,
    region: String,
    /// The region's DNS domain, for the URL in a token.
    domain: String,
    /// Each optional question is asked at most once. `None` means that EKS did not answer it.
    cluster: OnceCell<Option<Value>>,
    addons: OnceCell<Option<Vec<String>>>,
}

impl Eks {
    pub async fn start(cluster: &ClusterName, deadline: Instant) -> Result<Self, Failure> {
        let aws = Aws::start(cluster.region.as_deref(), deadline).await?;
        let region = cluster.region.clone().unwrap_or_else(|| aws.region.clone());
        let domain = domain_of(&region).await.map_err(|error| error.failure())?;
        let name = cluster.name.clone();
        Ok(Self { aws, name, region, domain, cluster: OnceCell::new(), addons: OnceCell::new() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the cluster's endpoint, CA and Service CIDR. Waits if the cluster is still being created.
    pub async fn describe(&self, deadline: Instant) -> Result<Description, Failure> {
        Ok(self.usable_cluster(deadline).await?.0)
    }

    /// Returns the cluster's `name`, `region`, `accountId` or `vpcId`. The last two need DescribeCluster.
    pub async fn fact(&self, name: &str, deadline: Instant) -> Result<Option<String>, Failure> {
        let cluster = match self.cluster.get() {
            _ if name == "name" => return Ok(Some(self.name.clone())),
            _ if name == "region" => return Ok(Some(self.region.clone())),
            Some(Some(known)) => known,
            _ => &self.usable_cluster(deadline).await?.1,
        };
        let fact = match name {
            "accountId" => cluster.text_at("/arn").and_then(|arn| arn.split(':').nth(4)),
            "vpcId" => cluster.text_at("/resourcesVpcConfig/vpcId"),
            _ => None,
        };
        Ok(fact.filter(|fact| !fact.is_empty()).map(Into::into))
    }

    /// Returns the cluster's settings, or `None` if EKS cannot be asked.
    pub async fn settings(&self) -> Option<Settings> {
        let ask = async || Some(self.get_optional("", "cluster").await?["cluster"].take());
        self.cluster.get_or_init(ask).await.as_ref().map(Settings::of)
    }

    /// Returns the names of the add-ons that EKS manages, or `None` if EKS cannot be asked.
    pub async fn addons(&self) -> Option<&[String]> {
        let ask = async || {
            let answer = self.get_optional("/addons?maxResults=100", "addons").await?;
            let names = answer.list_at("/addons").iter().filter_map(Value::as_str);
            // A list with a second page could not prove that an add-on is missing.
            answer["nextToken"].is_null().then(|| names.map(String::from).collect())
        };
        self.addons.get_or_init(ask).await.as_deref()
    }

    /// Calls DescribeCluster until the cluster can be used. Returns its description and the whole answer.
    async fn usable_cluster(&self, deadline: Instant) -> Result<(Description, Value), Failure> {
        aws::call(format!("EKS cluster {}", self.name), deadline, async || {
            let cluster = self.get("", "cluster").await?["cluster"].take();
            let description = describe::read(&cluster)?;
            self.cluster.set(Some(cluster.clone())).ok();
            Ok((description, cluster))
        })
        .await
    }

    /// Like [`Self::get`], but retries only briefly, and takes a denial as final.
    async fn get_optional(&self, path: &str, expected: &str) -> Option<Value> {
        let attempts = async {
            let mut backoff = Backoff::new();
            loop {
                match self.get(path, expected).await {
                    Err(error) if error.class() == ErrorClass::Transient => {
                        tokio::time::sleep(backoff.next_pause()).await;
                    }
                    answer => return answer,
                }
            }
        };
        let answer = timeout(OPTIONAL_WAIT, attempts).await.unwrap_or_else(|_| Err(AwsError::no_answer()));
        answer
            .inspect_err(|error| tracing::warn!("going on without asking EKS for its {expected}: {error}"))
            .ok()
    }

    /// Makes one GET request below the cluster's path. The answer must have the key `expected`.
    async fn get(&self, path: &str, expected: &str) -> Result<Value, AwsError> {
        let head = http::Request::get(format!("/clusters/{}{path}", self.name));
        let answer = self.aws.send(Service::Eks, &self.region, head, String::new()).await?;
        match (answer.status, answer.code()) {
            _ if answer.is_success() && !answer.body[expected].is_null() => Ok(answer.body),
            (404, _) => Err(answer.error().hint(format!("the region is {}", self.region))),
            (_, Some("AccessDeniedException")) if expected == "cluster" => {
                Err(answer.error().hint("it needs eks:DescribeCluster on the cluster"))
            }
            _ => Err(answer.error()),
        }
    }

    /// Returns a bearer token for the cluster. The token stays the same until the AWS session is renewed, so
    /// that the API server can cache the result of authenticating it.
    pub async fn token(&self) -> Result<SecretString, String> {
        let session = self.aws.session().await.map_err(|error| error.to_string())?;
        let token = token::presign(&self.name, &self.region, &self.domain, session);
        let token = token.map_err(|error| format!("cannot sign a token for EKS: {error}"))?;
        redact::register(token.as_bytes());
        Ok(token.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_has_a_name_or_an_arn() {
        let cluster =
            |region: Option<&str>| Ok(ClusterName { name: "a-1".into(), region: region.map(String::from) });
        assert_eq!("a-1".parse(), cluster(None));
        assert_eq!("arn:aws:eks:eu-west-1:111122223333:cluster/a-1".parse(), cluster(Some("eu-west-1")));
        for text in ["", "../a", "a b", "arn:aws:eks:eu-west-1:111122223333:nodegroup/a/b"] {
            assert!(text.parse::<ClusterName>().is_err(), "{text}");
        }
    }
}
