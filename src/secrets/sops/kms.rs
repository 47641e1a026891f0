//! Decrypts a file's data key with AWS KMS.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::json;
use tokio::{sync::OnceCell, time::Instant};

use super::format::KmsKey;
use crate::{
    aws::{self, Aws, AwsError, Operation, Service},
    error::Failure,
    object::Fields,
};

const DECRYPT: Operation = Operation { service: Service::Kms, target: "TrentService.Decrypt", hint };

fn hint(code: &str) -> Option<&'static str> {
    match code {
        "AccessDeniedException" | "AccessDenied" => {
            Some("it needs kms:Decrypt on the key, in its own policy and in the key's")
        }
        "DisabledException" | "KMSInvalidStateException" => Some("the key must be enabled"),
        "InvalidCiphertextException" | "IncorrectKeyException" => {
            Some("the file's `arn`, `enc` or `context` was changed after it was encrypted")
        }
        _ => None,
    }
}

/// A key is always named by its ARN, so this client needs no region to be configured.
pub struct Kms {
    deadline: Instant,
    aws: OnceCell<Result<Aws, Failure>>,
}

impl Kms {
    pub fn new(deadline: Instant) -> Self {
        Self { deadline, aws: OnceCell::new() }
    }

    /// Asks for all keys at once and takes the first answer, because a second key is often there for the
    /// case that the region of the first is down. The error is `None` if there are no keys.
    pub async fn decrypt(&self, keys: &[KmsKey]) -> Result<Vec<u8>, Option<Failure>> {
        let mut answers: FuturesUnordered<_> = keys.iter().map(|key| self.decrypt_with(key)).collect();
        let mut failures = Vec::new();
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(data_key) => return Ok(data_key),
                Err(failure) => failures.push(failure),
            }
        }
        failures.dedup();
        Err(Failure::most_severe(&failures))
    }

    async fn decrypt_with(&self, key: &KmsKey) -> Result<Vec<u8>, Failure> {
        let no_region = || Failure::refused(format!("`{}` is not the ARN of a KMS key", key.arn));
        let region = aws::region_of(&key.arn).ok_or_else(no_region)?;
        let aws = self.aws.get_or_init(|| Aws::start(Some(region), self.deadline)).await;
        let aws = aws.as_ref().map_err(Failure::clone)?;
        let assumed = match key.role.as_deref().filter(|role| !role.is_empty()) {
            Some(role) => Some(aws.assuming(role, region).await),
            None => None,
        };
        let mut input = json!({"KeyId": key.arn, "CiphertextBlob": key.enc});
        if let Some(context) = key.context.as_ref().filter(|context| !context.is_empty()) {
            input["EncryptionContext"] = json!(context);
        }
        let attempt = async || {
            let answer = assumed.as_ref().unwrap_or(aws).post(&DECRYPT, region, &input).await?;
            let data_key = answer.text_at("/Plaintext").and_then(|text| BASE64_STANDARD.decode(text).ok());
            data_key.ok_or_else(|| AwsError::permanent("KMS answered with no key"))
        };
        aws::call(&key.arn, self.deadline, attempt).await.map_err(|failure| {
            match key.aws_profile.as_deref().filter(|profile| !profile.is_empty()) {
                Some(profile) => {
                    failure.remark(format!("to use the file's `aws_profile`, set AWS_PROFILE={profile}"))
                }
                None => failure,
            }
        })
    }
}
