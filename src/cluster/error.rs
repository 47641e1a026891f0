//! Classifies the API server's errors. The status code alone is not enough: an invalid object can cause a
//! 500, and a 403 can be temporary.

use std::time::Duration;

use serde_json::Value;

use crate::{
    error::Failure,
    object::Fields,
    redact,
    retry::{ErrorClass, Retryable},
};

const LONGEST_MESSAGE: usize = 900;
const LONGEST_ECHO: usize = 100;
const LONGEST_RETRY_AFTER: u64 = 60;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub cause: Cause,
    pub message: String,
    /// Whether validation refused the values of named fields. A policy's denial and a malformed object do not
    /// count.
    pub names_fields: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Unreachable,
    /// The API server's TLS certificate failed verification.
    Untrusted,
    Unavailable,
    Throttled(Duration),
    /// The resourceVersion that a list or watch continues from is too old.
    Expired,
    NotFound,
    NamespaceMissing,
    NamespaceTerminating,
    /// The request can succeed only after something else changes, such as a quota.
    Blocked,
    NotServed,
    AlreadyExists,
    Conflict,
    /// The update is refused, although the same object could be created.
    Immutable,
    Invalid,
    /// Admission control rejected the request, for example through a webhook, a policy or a limit.
    Rejected,
    /// Authentication failed, or RBAC does not allow the request.
    Denied,
    WebhookDown(String),
}

const REJECTED: &[&str] = &["denied the request", "denied request"];
const BLOCKED: &[&str] = &[
    "custom resource definition is terminating",
    "exceeded quota",
    "status unknown for quota",
    "error looking up service account",
    "no PriorityClass with name",
    "pod rejected: RuntimeClass",
    "not yet ready to handle request",
];
const INVALID_THOUGH_500: &[&str] = &[
    "failed to create typed",
    "failed to convert new object",
    "request is too large",
    "message larger than max",
];
const RBAC: &[&str] = &["forbidden: User \"", "attempting to grant RBAC permissions"];

impl ApiError {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), names_fields: false }
    }

    /// Builds the error from an HTTP response. `body` is a Status object, or any other text from the API
    /// server or from a proxy in front of it.
    pub fn from_answer(code: u16, retry_after: Option<u64>, body: &[u8]) -> Self {
        let status = serde_json::from_slice(body).ok().filter(|status: &Value| status["message"].is_string());
        let status = status.unwrap_or_else(|| {
            let text = String::from_utf8_lossy(body);
            serde_json::json!({"message": format!("HTTP {code}: {}", text.trim()).trim_end_matches([':', ' '])})
        });
        Self::from_status(code, retry_after, &status)
    }

    pub fn from_status(code: u16, retry_after: Option<u64>, status: &Value) -> Self {
        let cause = cause_of(code, retry_after, status);
        let message = match code {
            401 => "the API server does not accept our credentials (401 Unauthorized)".into(),
            _ => message_of(status),
        };
        // Redact before truncating, because the redactor would not recognise half of a secret.
        let mut message = redact::line(&message);
        if message.len() > LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            message.push('…');
        }
        let names_fields =
            code == 422 && status.list_at("/details/causes").iter().any(|it| it["field"].is_string());
        Self { cause, message, names_fields }
    }

    /// Returns true if the object, its namespace or its kind does not exist.
    pub fn is_absence(&self) -> bool {
        matches!(self.cause, Cause::NotFound | Cause::NamespaceMissing | Cause::NotServed)
    }

    pub fn is_webhook_down(&self) -> bool {
        matches!(self.cause, Cause::WebhookDown(_))
    }

    /// Converts the error to a `Failure` that names the object or target of the request.
    pub fn about(self, subject: impl std::fmt::Display) -> Failure {
        Failure::from(self).about(subject)
    }

    /// Returns true if the error may last until some pod runs: a webhook, or an operator that adds the kind.
    pub fn needs_pods(&self) -> bool {
        matches!(self.cause, Cause::NotServed | Cause::WebhookDown(_))
    }

    /// Returns the pause that the server asks for, if it refused the request because it has too many. It also
    /// answers 429 while it fills its cache for a new CRD, which says nothing about its load.
    pub(super) fn overload(&self) -> Option<Duration> {
        match self.cause {
            Cause::Throttled(pause) if !self.message.contains("storage is (re)initializing") => Some(pause),
            _ => None,
        }
    }

    /// Returns true if the API server is down or overloaded, so that any other request would fail too.
    pub fn is_outage(&self) -> bool {
        matches!(self.cause, Cause::Unreachable | Cause::Unavailable | Cause::Throttled(_))
    }
}

fn cause_of(code: u16, retry_after: Option<u64>, status: &Value) -> Cause {
    let message = status.text_at("/message").unwrap_or_default();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let after = |phrase, end| Some(message.split_once(phrase)?.1.split(end).next()?.to_owned());
    let webhook = after("failed calling webhook \"", '"').or_else(|| after("conversion webhook for ", '/'));
    match (code, webhook) {
        _ if says(REJECTED) => Cause::Rejected,
        (_, Some(webhook)) => Cause::WebhookDown(webhook),
        (403, _) if says(&["because it is being terminated"]) => Cause::NamespaceTerminating,
        (403 | 405, _) if says(BLOCKED) => Cause::Blocked,
        (403, _) if says(&["is forbidden"]) && !says(RBAC) => Cause::Rejected,
        (401 | 403 | 407, _) => Cause::Denied,
        (404, _) if status.text_at("/details/name").is_none() => Cause::NotServed,
        (404, _) if status.text_at("/details/kind") == Some("namespaces") => Cause::NamespaceMissing,
        (404, _) => Cause::NotFound,
        (409, _) if status["reason"] == "AlreadyExists" => Cause::AlreadyExists,
        (409, _) => Cause::Conflict,
        (410, _) => Cause::Expired,

        (500, _) if says(INVALID_THOUGH_500) => Cause::Invalid,
        (429, _) | (500.., _) if code == 429 || retry_after.is_some() => {
            Cause::Throttled(Duration::from_secs(retry_after.unwrap_or(1).min(LONGEST_RETRY_AFTER)))
        }
        (408 | 500.., _) => Cause::Unavailable,
        _ => Cause::Invalid,
    }
}

/// Returns the field errors if the object is invalid. Otherwise returns the API server's own message.
fn message_of(status: &Value) -> String {
    let message = status.text_at("/message").unwrap_or("the API server gave no reason");
    let fault = |cause: &Value| {
        Some(format!("{}: {}", cause.text_at("/field")?, without_echo(cause.text_at("/message")?)))
    };
    let faults: Option<Vec<_>> = status.list_at("/details/causes").iter().map(fault).collect();
    match faults {
        Some(faults) if status["reason"] == "Invalid" && !faults.is_empty() => faults.join("; "),
        _ => message.strip_prefix("Internal error occurred: ").unwrap_or(message).into(),
    }
}

/// The message `Invalid value: VALUE: reason` may quote a whole pod template or Secret. This function returns
/// only the reason, unless VALUE is a short scalar.
fn without_echo(fault: &str) -> &str {
    let Some(rest) = fault.strip_prefix("Invalid value: ") else { return fault };
    let (value, why) = split_after_value(rest).unwrap_or((rest, "invalid value"));
    let is_scalar = value.starts_with('"') || !value.contains(['{', '[']);
    if is_scalar && value.len() <= LONGEST_ECHO { fault } else { why }
}

/// Splits at the first `: ` outside quotes and brackets. That works both for JSON and for the Go syntax in
/// which older API servers print a value, such as `[]string{"a"}`.
fn split_after_value(text: &str) -> Option<(&str, &str)> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            b':' if depth == 0 && text[at..].starts_with(": ") => {
                return Some((&text[..at], &text[at + 2..]));
            }
            _ => {}
        }
    }
    None
}

impl Retryable for ApiError {
    fn class(&self) -> ErrorClass {
        use Cause::*;
        match self.cause {
            Unreachable | Unavailable | Expired | NamespaceMissing | NamespaceTerminating | Blocked
            | NotServed | WebhookDown(_) => ErrorClass::Transient,
            Throttled(pause) => ErrorClass::RetryAfter(pause),
            Denied => ErrorClass::Denied,
            Untrusted | NotFound | AlreadyExists | Conflict | Immutable | Invalid | Rejected => {
                ErrorClass::Permanent
            }
        }
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self { is_webhook_down: error.is_webhook_down(), ..error.failure() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_message_decides_where_the_code_misleads() {
        let down = || Cause::WebhookDown("a.test".into());
        for (code, message, cause) in [
            (
                500,
                "failed to create typed patch object (/; /v1, Kind=Pod): duplicate entries",
                Cause::Invalid,
            ),
            (500, "failed to convert new object to proper version: illegal base64", Cause::Invalid),
            (500, "etcdserver: request is too large", Cause::Invalid),
            (500, "etcdserver: leader changed", Cause::Unavailable),
            (500, r#"admission webhook "a.test" denied the request: no"#, Cause::Rejected),
            (403, r#"admission webhook "a.test" denied the request: exceeded quota"#, Cause::Rejected),
            (
                422,
                "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: is immutable",
                Cause::Rejected,
            ),
            (500, r#"Internal error occurred: failed calling webhook "a.test": no endpoints"#, down()),
            (500, "conversion webhook for a.test/v1, Kind=A failed: no endpoints", down()),
            (
                403,
                "unable to create new content in namespace a because it is being terminated",
                Cause::NamespaceTerminating,
            ),
            (403, r#"pods "a" is forbidden: exceeded quota: q"#, Cause::Blocked),
            (403, r#"pods "a" is forbidden: violates PodSecurity "baseline:latest""#, Cause::Rejected),
            (403, r#"pods "a" is forbidden: User "u" cannot patch resource "pods""#, Cause::Denied),
            (422, "roleRef: Invalid value: {}: cannot change roleRef", Cause::Invalid),
            (422, "failed to allocate IP 10.0.0.10: provided IP is already allocated", Cause::Invalid),
            (413, "Request entity too large: limit is 3145728", Cause::Invalid),
        ] {
            assert_eq!(
                ApiError::from_status(code, None, &json!({"message": message})).cause,
                cause,
                "{message}"
            );
        }
    }

    #[test]
    fn plain_text_is_understood_too() {
        assert_eq!(ApiError::from_answer(404, None, b"404 page not found\n").cause, Cause::NotServed);
        assert_eq!(ApiError::from_answer(502, None, b"").message, "HTTP 502");
        let throttled = |retry_after| ApiError::from_answer(429, retry_after, b"Too many requests").class();
        assert_eq!(throttled(Some(7)), ErrorClass::RetryAfter(Duration::from_secs(7)));
        assert_eq!(throttled(Some(u64::MAX)), ErrorClass::RetryAfter(Duration::from_secs(60)));
    }

    #[test]
    fn an_echo_of_the_object_is_dropped() {
        let long =
            format!("Invalid value: \"map[data:map[key:{}]]\": cannot unmarshal: x", "c2VjcmV0".repeat(20));
        for (fault, kept) in [
            (r#"Invalid value: {"env":[{"value":"a: b"}]}: field is immutable"#, "field is immutable"),
            (r#"Invalid value: core.PodTemplateSpec{Value:"a"}: field is immutable"#, "field is immutable"),
            (
                r#"Invalid value: []string{"10.0.0.1"}: failed: already allocated"#,
                "failed: already allocated",
            ),
            (r#"Invalid value: map[string]string{"a":"\"}: b"}: field is immutable"#, "field is immutable"),
            (r#"Invalid value: core.Secret{Value:"no reason: hunter2"}"#, "invalid value"),
            (long.as_str(), "cannot unmarshal: x"),
            ("Invalid value: -1: must be at least 0", "Invalid value: -1: must be at least 0"),
            (r#"Invalid value: "A_": not a name"#, r#"Invalid value: "A_": not a name"#),
        ] {
            assert_eq!(without_echo(fault), kept);
        }
    }
}
