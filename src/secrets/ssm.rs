//! Reads secrets from the Parameter Store of AWS Systems Manager.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::store::{Clients, Location};
use crate::{
    aws::{self, AwsError, Operation, Service},
    bundle::Mistake,
    error::Failure,
    object::Fields,
};

const GET_PARAMETER: Operation = Operation { service: Service::Ssm, target: "AmazonSSM.GetParameter", hint };

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Parameter(String);

impl Location for Parameter {
    fn name(&self) -> &str {
        &self.0
    }

    fn check(&self) -> Option<Mistake> {
        self.0.trim().contains(char::is_whitespace).then(|| {
            Mistake::at("", "`ssm` is not the name of a parameter")
                .with_hint("give its name or ARN, such as `/platform/token`")
        })
    }

    fn is_in_aws(&self) -> bool {
        true
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in Parameter Store", self.0)
    }
}

impl Parameter {
    pub(super) async fn read(&self, clients: &Clients<'_>) -> Result<Vec<u8>, Failure> {
        let aws = clients.aws().await?;
        let region = aws::region_of(&self.0).unwrap_or(&aws.region);
        let input = json!({"Name": self.0, "WithDecryption": true});
        aws::call(self, clients.deadline, async || {
            let answer = aws.post(&GET_PARAMETER, region, &input).await?;
            answer
                .text_at("/Parameter/Value")
                .map(Vec::from)
                .ok_or_else(|| AwsError::permanent("it has no value"))
        })
        .await
    }
}

fn hint(code: &str) -> Option<&'static str> {
    match code {
        "InvalidKeyId" => Some("it needs kms:Decrypt on the parameter's key, which must be enabled"),
        "AccessDeniedException" | "AccessDenied" => {
            Some("it needs ssm:GetParameter on the parameter, and kms:Decrypt on a customer-managed key")
        }
        _ => None,
    }
}
