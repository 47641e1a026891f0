//! Logs in to Amazon ECR with the AWS credentials at hand.

use serde_json::json;
use tokio::time::Instant;

use super::login::Login;
use crate::{
    aws::{self, Aws, Operation, Service},
    error::Failure,
    object::Fields,
};

/// The token opens every registry that the role may read, so it goes only to AWS's own domains.
const DOMAINS: [&str; 9] = [
    "amazonaws.com",
    "amazonaws.com.cn",
    "amazonaws.eu",
    "on.aws",
    "on.amazonwebservices.com.cn",
    "c2s.ic.gov",
    "sc2s.sgov.gov",
    "cloud.adc-e.uk",
    "csp.hci.ic.gov",
];

const GET_TOKEN: Operation = Operation {
    service: Service::Ecr,
    target: "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
    hint: |code| code.starts_with("AccessDenied").then_some("allow ecr:GetAuthorizationToken on `*`"),
};

/// Returns the region, if the host is one of ECR's private registries.
pub fn region_of(host: &str) -> Option<&str> {
    let (account, rest) = host.split_once('.')?;
    let services = ["dkr.ecr.", "dkr.ecr-fips.", "dkr-ecr.", "dkr-ecr-fips."];
    let (region, domain) = services.iter().find_map(|service| rest.strip_prefix(service))?.split_once('.')?;
    let is_account = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
    (is_account && DOMAINS.contains(&domain)).then_some(region)
}

pub async fn log_in(region: &str, deadline: Instant) -> Result<Login, Failure> {
    let aws = Aws::start(Some(region), deadline).await?;
    let answer = aws::call("ECR", deadline, async || aws.post(&GET_TOKEN, region, &json!({})).await).await?;
    let login = answer.text_at("/authorizationData/0/authorizationToken").and_then(Login::from_base64);
    login.ok_or_else(|| Failure::refused("its answer has no token"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_aws_gets_the_token() {
        for (host, region) in [
            ("111122223333.dkr.ecr.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("111122223333.dkr.ecr.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("111122223333.dkr-ecr-fips.us-east-1.on.aws", Some("us-east-1")),
            ("111122223333.dkr.ecr.eu-west-1.amazonaws.com.example.com", None),
            ("bucket.dkr.ecr.s3.amazonaws.com", None),
            ("public.ecr.aws", None),
        ] {
            assert_eq!(region_of(host), region, "{host}");
        }
    }
}
