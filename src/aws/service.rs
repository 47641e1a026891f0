//! Lists the services that we call without their SDK crates, which would make the binary much larger, and finds
//! their endpoints.

use aws_config::SdkConfig;
use aws_sdk_secretsmanager::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_types::service_config::ServiceConfigKey;

use super::AwsError;

/// Each displays as its id in the SDK, which variables such as `AWS_ENDPOINT_URL_SSM` are named after.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Service {
    Ecr,
    Eks,
    Kms,
    #[strum(to_string = "Lambda")]
    Lambda,
    Ssm,
}

impl Service {
    pub(super) fn signing_name(self) -> String {
        self.to_string().to_lowercase()
    }

    /// Returns the service's URL, with no slash at the end.
    pub(super) async fn endpoint(self, config: &SdkConfig, region: &str) -> Result<String, AwsError> {
        if let Some(endpoint) = self.configured_endpoint(config) {
            return Ok(endpoint.trim_end_matches('/').into());
        }
        let host = self.host(region, config.use_fips() == Some(true));
        Ok(format!("https://{host}.{}", domain_of(region).await?))
    }

    /// Returns the endpoint that the user has set for this service, or else for all services.
    fn configured_endpoint(self, config: &SdkConfig) -> Option<String> {
        let id = self.to_string();
        let key = ServiceConfigKey::builder().service_id(&id);
        let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build().ok();
        let own = config.service_config().zip(key).and_then(|(services, key)| services.load_config(key));
        own.or_else(|| config.endpoint_url().map(String::from))
    }

    /// Returns the part of the host name that comes before the region.
    fn host(self, region: &str, use_fips: bool) -> String {
        let suffix = if use_fips { "-fips" } else { "" };
        match self {
            // In GovCloud, EKS's ordinary endpoints are already FIPS endpoints.
            Self::Eks if use_fips && !region.starts_with("us-gov-") => "fips.eks".into(),
            Self::Eks => "eks".into(),
            Self::Ecr => format!("api.ecr{suffix}"),
            Self::Kms | Self::Lambda | Self::Ssm => self.signing_name() + suffix,
        }
    }
}

/// Returns the region's DNS domain, such as `eu-west-1.amazonaws.com`. It comes from the SDK's partition table,
/// which also covers China and the sovereign clouds.
pub async fn domain_of(region: &str) -> Result<String, AwsError> {
    let resolve = async {
        let params = Params::builder().region(region).build()?;
        let endpoint = ResolveEndpoint::resolve_endpoint(&DefaultResolver::new(), &params).await?;
        Ok::<_, BoxError>(endpoint.url().split_once('.').ok_or("it has no endpoint")?.1.into())
    };
    resolve.await.map_err(|error| AwsError::permanent(format!("region {region}: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_endpoint_follows_the_partition_and_the_fips_setting() {
        for (service, region, use_fips, host) in [
            (Service::Eks, "eu-west-1", false, "eks.eu-west-1.amazonaws.com"),
            (Service::Eks, "cn-north-1", false, "eks.cn-north-1.amazonaws.com.cn"),
            (Service::Eks, "us-east-1", true, "fips.eks.us-east-1.amazonaws.com"),
            (Service::Eks, "us-gov-west-1", true, "eks.us-gov-west-1.amazonaws.com"),
            (Service::Ecr, "us-east-1", true, "api.ecr-fips.us-east-1.amazonaws.com"),
            (Service::Kms, "us-east-1", true, "kms-fips.us-east-1.amazonaws.com"),
            (Service::Lambda, "us-east-1", false, "lambda.us-east-1.amazonaws.com"),
        ] {
            let config = SdkConfig::builder().use_fips(use_fips).build();
            assert_eq!(service.endpoint(&config, region).await, Ok(format!("https://{host}")));
        }
    }
}
