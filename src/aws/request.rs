//! Signs a request to a [`Service`], sends it and reads the answer.

use std::time::SystemTime;

use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{http::HttpConnector, orchestrator::HttpRequest},
};
use http::{Request, request::Builder};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;

use super::{Aws, AwsError, Service, Session};
use crate::object::Fields;

const LARGEST_ANSWER: usize = 1 << 20;

pub struct Answer {
    pub status: u16,
    /// It is null if the body is not JSON, is too large or was cut off.
    pub body: Value,
    error_type: Option<String>,
}

impl Aws {
    /// Makes one attempt. The URI in `head` is only a path, with its query.
    pub(super) async fn send(
        &self,
        service: Service,
        region: &str,
        head: Builder,
        body: String,
    ) -> Result<Answer, AwsError> {
        let path = head.uri_ref().map(ToString::to_string).unwrap_or_default();
        let url = service.endpoint(&self.config, region).await? + &path;
        let session = Session { started: SystemTime::now(), ..self.session().await? };
        let build = || {
            let unsigned = head.uri(&url).body(body)?;
            to_sdk(signed(unsigned, &service.signing_name(), region, session, SigningSettings::default())?)
        };
        let request = build().map_err(|error| AwsError::permanent(format!("cannot call {url}: {error}")))?;
        let answer = self.http.connector(None).call(request).await;
        let mut answer = answer.map_err(|error| AwsError::unreachable(&service.to_string(), &error))?;
        let body = Limited::new(answer.take_body(), LARGEST_ANSWER).collect().await;
        Ok(Answer {
            status: answer.status().as_u16(),
            body: body.ok().and_then(|it| serde_json::from_slice(&it.to_bytes()).ok()).unwrap_or_default(),
            error_type: answer.headers().get("x-amzn-errortype").map(Into::into),
        })
    }
}

impl Answer {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Returns the error code without what may surround it, as in `com.amazonaws.ssm#ParameterNotFound` and
    /// `AccessDeniedException:http://...`.
    pub fn code(&self) -> Option<&str> {
        let name = self.body.text_at("/__type").or(self.error_type.as_deref())?;
        name.split(':').next()?.rsplit('#').next()
    }

    pub fn error(&self) -> AwsError {
        let message = self.body.text_at("/message").or(self.body.text_at("/Message"));
        AwsError::answered(self.status, self.code(), message)
    }
}

/// Signs a request. The signing time is the start of the session.
pub fn signed(
    mut request: Request<String>,
    service: &str,
    region: &str,
    session: Session,
    settings: SigningSettings,
) -> Result<Request<String>, BoxError> {
    let identity = session.credentials.into();
    let params = SigningParams::builder().identity(&identity).region(region).name(service);
    let params = params.time(session.started).settings(settings).build()?.into();
    let headers =
        request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let body = SignableBody::Bytes(request.body().as_bytes());
    let signable = SignableRequest::new(request.method().as_str(), request.uri().to_string(), headers, body)?;
    let (signature, _) = sign(signable, &params)?.into_parts();
    signature.apply_to_request_http1x(&mut request);
    Ok(request)
}

/// Converts a request to the type that the SDK's HTTP client sends.
pub fn to_sdk(request: Request<String>) -> Result<HttpRequest, BoxError> {
    let (head, body) = request.into_parts();
    Ok(HttpRequest::try_from(Request::from_parts(head, HttpRequest::new(body.into()).into_body()))?)
}
