//! Calls the services that speak AWS's JSON protocol, in which every operation is one signed POST.

use serde_json::Value;

use super::{Aws, AwsError, Service};

/// One operation of one service.
pub struct Operation {
    pub service: Service,
    /// The value of the `X-Amz-Target` header.
    pub target: &'static str,
    /// Returns advice for an error code.
    pub hint: fn(&str) -> Option<&'static str>,
}

impl Aws {
    /// Makes one attempt. Wrap it in [`super::call`] to retry it.
    pub async fn post(&self, operation: &Operation, region: &str, input: &Value) -> Result<Value, AwsError> {
        let head = http::Request::post("/")
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", operation.target);
        let answer = self.send(operation.service, region, head, input.to_string()).await?;
        if answer.is_success() && answer.body.is_object() {
            return Ok(answer.body);
        }
        let code = answer.code().unwrap_or_default();
        Err(match (operation.hint)(code) {
            Some(hint) => answer.error().hint(hint),
            None if code.contains("NotFound") => answer.error().hint(format!("the region is {region}")),
            None => answer.error(),
        })
    }
}
