//! The API server's own record of what the binary asked of it.

use std::{collections::HashSet, fs};

use serde_json::Value;

use super::{Lab, eventually_some};

/// A place in the audit log.
#[derive(Clone, Copy)]
pub struct AuditMark(usize);

/// One request. Fields that it lacks are empty.
#[derive(Clone, Debug)]
pub struct AuditEvent {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    pub uri: String,
    /// The plural, as in `configmaps`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub user: String,
    pub code: u64,
    /// When it arrived, in a form that sorts.
    pub received: String,
}

impl AuditEvent {
    /// Whether it asked for a change, granted or not. Dry runs do not.
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str()) && !self.uri.contains("dryRun=")
    }

    /// Reads a line of the log, if it is the first about a request of ours. A watch is logged at its start and
    /// its end, and Kubernetes 1.30 logs the start again if the client hangs up.
    fn ours(line: &str, seen: &mut HashSet<String>) -> Option<Self> {
        let event: Value = serde_json::from_str(line).ok()?;
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let code = event["responseStatus"]["code"].as_u64().unwrap_or_default();
        let ends_a_watch = event["verb"] == "watch" && event["stage"] == "ResponseComplete";
        let is_ours = text("/userAgent").starts_with("cluster-init/");
        (is_ours && !ends_a_watch && seen.insert(text("/auditID"))).then(|| Self {
            verb: text("/verb"),
            uri: text("/requestURI"),
            resource: text("/objectRef/resource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            user: text("/user/username"),
            code,
            received: text("/requestReceivedTimestamp"),
        })
    }
}

impl Lab {
    pub fn audit_mark(&self) -> AuditMark {
        AuditMark(self.audit_log().len())
    }

    /// The requests that `cluster-init` has made since `mark`, in the order that they were answered.
    pub fn requests_since(&self, mark: AuditMark) -> Vec<AuditEvent> {
        let mut seen = HashSet::new();
        self.audit_log()[mark.0..].lines().filter_map(|line| AuditEvent::ours(line, &mut seen)).collect()
    }

    pub fn writes_since(&self, mark: AuditMark) -> Vec<AuditEvent> {
        self.requests_since(mark).into_iter().filter(AuditEvent::is_write).collect()
    }

    /// The log's whole lines. A request is logged just after its answer, so this first sees one more through.
    fn audit_log(&self) -> String {
        let sentinel = format!("/version?sentinel={}", fastrand::u64(..));
        self.api("GET", &sentinel, None);
        eventually_some("the audit log to catch up", || {
            let mut log = fs::read_to_string(self.file("log/audit.jsonl")).ok()?;
            log.truncate(log.rfind('\n')? + 1);
            log.contains(&sentinel).then_some(log)
        })
    }
}
