//! Looking at a cluster, and changing it, without the binary under test.

use serde_json::{Value, json};

use super::{API_URL, Lab, Outcome};

impl Lab {
    /// One of Calico's CRDs uses a CEL function of Kubernetes 1.31, so on 1.30 the right result is a refusal.
    pub fn is_too_old_for_calico(&self) -> bool {
        self.api("GET", "/version", None)["minor"] == "30"
    }

    /// Runs kubectl, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args).success().stdout
    }

    #[track_caller]
    pub fn try_kubectl(&self, args: &[&str]) -> Outcome {
        self.command("kubectl").args(args).run()
    }

    /// Plain, client-side `kubectl apply`.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.command("kubectl").args(["apply", "-f", "-"]).stdin(manifests).run().success();
    }

    /// Forced server-side apply, as the field manager `manager`.
    #[track_caller]
    pub fn apply_as(&self, manager: &str, manifests: &str) {
        let args = ["apply", "--server-side", "--force-conflicts", "--field-manager", manager, "-f", "-"];
        self.command("kubectl").args(args).stdin(manifests).run().success();
    }

    /// `kubectl get WHAT` as JSON with managed fields, as in `get("-n web deployment/api")`.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        let Some(found) = self.try_get(what) else { panic!("`kubectl get {what}` found nothing") };
        found
    }

    /// Like `get`, but `None` if there is no such object or kind.
    #[track_caller]
    pub fn try_get(&self, what: &str) -> Option<Value> {
        let get = self.command("kubectl").args(["get", "-o", "json", "--show-managed-fields"]);
        let outcome = get.args(what.split_whitespace()).run();
        let absent =
            ["(NotFound)", "doesn't have a resource type"].iter().any(|text| outcome.stderr.contains(text));
        (!absent).then(|| outcome.success().json())
    }

    /// One request as the admin, far cheaper than kubectl. A `PATCH` is a JSON merge patch. Returns the
    /// answer's body. An error is always a `Status`, though the API server answers in plain text for a path
    /// that it does not serve yet.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        let request = self.client.request(method.parse().unwrap(), format!("{API_URL}{path}"));
        let mut request = request.bearer_auth(self.admin_token());
        if let Some(body) = body {
            let format = if method == "PATCH" { "merge-patch+json" } else { "json" };
            request = request.header("Content-Type", format!("application/{format}")).body(body.to_string());
        }
        let answer = request.send().unwrap();
        let (status, text) = (answer.status(), answer.text().unwrap());
        serde_json::from_str(&text).unwrap_or_else(|error| {
            assert!(!status.is_success(), "{method} {path} returned no JSON ({error}): {text}");
            json!({"kind": "Status", "status": "Failure", "code": status.as_u16(), "message": text})
        })
    }
}
