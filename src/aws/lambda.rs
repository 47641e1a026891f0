//! Calls Lambda's Invoke API, so that a function can continue its work in a new invocation.

use tokio::time::Instant;
use url::form_urlencoded::byte_serialize;

use super::{Aws, Service, call, region_of};
use crate::error::Failure;

/// Puts `event` in the function's queue, and returns without waiting for the function to run.
pub async fn invoke_async(function_arn: &str, event: &str, deadline: Instant) -> Result<(), Failure> {
    let aws = Aws::start(region_of(function_arn), deadline).await?;
    let function: String = byte_serialize(function_arn.as_bytes()).collect();
    let path = format!("/2015-03-31/functions/{function}/invocations");
    call(Service::Lambda, deadline, async || {
        let head = http::Request::post(&path).header("x-amz-invocation-type", "Event");
        let answer = aws.send(Service::Lambda, &aws.region, head, event.into()).await?;
        match answer.code() {
            _ if answer.is_success() => Ok(()),
            Some("AccessDeniedException") => {
                Err(answer.error().hint("it needs lambda:InvokeFunction on itself"))
            }
            _ => Err(answer.error()),
        }
    })
    .await
}
