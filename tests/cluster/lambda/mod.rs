//! The binary as a Lambda runtime: the Runtime API's protocol on loopback, and the real API server.

mod cloudformation;
mod fake_aws;
mod registry;
mod runtime;
mod terraform;

use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};

use self::runtime::Runtime;
use crate::eks::{api_endpoint, description};
use crate::secrets::answer;
use crate::support::proxy::{Action, Proxy, Request};
use crate::support::*;

/// Ten seconds of it are kept for saving progress.
const BRIEF: Duration = Duration::from_secs(13);
const AMPLE: Duration = Duration::from_secs(100);

const BUNDLE: &str = "
apiVersion: cluster-init/v1
name: lambda
vars: {account: , namespace: lambda}
secrets: {token: {secretsManager: token}}
steps:
  - {name: first, namespace: '${vars.namespace}', apply: [secret.yaml]}
  - {name: nodes, waitFor: [{kind: ConfigMap, name: nodes, namespace: '${vars.namespace}'}]}
";
const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: values, labels: {account: '${vars.account}'}}, \
    stringData: {token: '${secrets.token}'}}";

/// The function, the cluster's endpoint, and one server for all of AWS.
struct Function {
    runtime: Runtime,
    aws: Proxy,
    /// What DescribeCluster says of the cluster.
    cluster: Value,
    _around: (Proxy, Folder),
}

impl Function {
    fn deploy(lab: &Lab) -> Self {
        Self::deploy_with(lab, &[], |_| None)
    }

    /// `files` are added to the usual bundle. `hook` may answer a request to AWS in place of the usual answer.
    fn deploy_with(
        lab: &Lab,
        files: &[(&str, &str)],
        hook: impl Fn(&Request) -> Option<Action> + Send + Sync + 'static,
    ) -> Self {
        let bundle = folder(&[&[("cluster-init.yaml", BUNDLE), ("secret.yaml", SECRET)], files].concat());
        let task = folder(&[]);
        cluster_init(&["pack", bundle.path(), &task.join("bundle.pack"), "--var", "account=0"])
            .run()
            .success();
        let api = api_endpoint(lab, Moto::REGION, 0);
        let described = description(lab, &api);
        let cluster = described["cluster"].clone();
        let aws = Proxy::alone(move |request| {
            hook(request).unwrap_or_else(|| match request.uri.as_str() {
                "/clusters/prod" => answer(200, &described),
                _ => answer(200, json!({"SecretString": "token-of-the-function"})),
            })
        });
        Self { runtime: Runtime::start(&binary(), task.path(), &aws.url), aws, cluster, _around: (api, task) }
    }
}

#[test]
#[ignore = "needs a lab"]
fn saves_its_progress_in_time_and_the_next_invocation_resumes() {
    let lab = Lab::shared();
    let function = Function::deploy(&lab);
    let from_terraform = std::fs::read(project_path("manifests/terraform/tests/event.json")).unwrap();
    let mut event: Value = serde_json::from_slice(&from_terraform).unwrap();

    // On a busy machine, the few seconds of one invocation may not reach the second step.
    let report = eventually_some("an invocation to finish the first step", || {
        let report = function.runtime.invoke(&event, BRIEF).unwrap();
        assert_eq!(report["phase"], "Incomplete");
        (report["steps"][0]["state"] == "Ready").then_some(report)
    });
    let attempts = &report["steps"][0]["attempts"];
    assert_eq!(lab.get("-n lambda secret/values")["metadata"]["labels"]["account"], "012345670123");

    event["allowIncomplete"] = false.into();
    eventually("an invocation to run out of time in the second step", || {
        let error = function.runtime.invoke(&event, BRIEF).unwrap_err();
        assert_eq!(error["errorType"], "Incomplete", "{error}");
        error["errorMessage"].as_str().unwrap().contains("nodes")
    });

    lab.kubectl(&["-n", "lambda", "create", "configmap", "nodes"]);
    let mark = lab.audit_mark();
    let report = function.runtime.invoke(&event, AMPLE).unwrap();
    assert_eq!((&report["phase"], &report["steps"][0]["attempts"]), (&json!("Succeeded"), attempts));
    assert!(lab.writes_since(mark).iter().all(|write| write.resource != "secrets"));

    let mark = lab.audit_mark();
    assert_eq!(function.runtime.invoke(&event, AMPLE).unwrap()["phase"], "Succeeded");
    assert!(lab.writes_since(mark).iter().all(|write| !write.name.starts_with("cluster-init")));
    assert!(!function.runtime.process.stderr().contains("token-of-the-function"));
}

#[test]
#[ignore = "needs a lab"]
fn a_failed_run_is_a_failed_invocation_and_the_runtime_goes_on() {
    let lab = Lab::shared();
    let function = Function::deploy(&lab);
    for (event, error_type, cause) in [
        (json!("prod"), "Invalid", "expected an object with a `cluster`"),
        (json!({}), "Invalid", "missing field `cluster`"),
        (json!({"cluster": "prod", "nowait": true}), "Invalid", "unknown field `nowait`"),
        (json!({"cluster": "prod", "vars": {"acount": 1}}), "Invalid", "acount"),
        (json!({"cluster": "prod", "bundle": "oci://127.0.0.1:1/a"}), "Invalid", "has a pack of its own"),
        (json!({"cluster": "prod", "endpoint": "https://127.0.0.1"}), "Invalid", "give both"),
        (json!({"cluster": "prod", "contactTimeout": "soon"}), "Invalid", "`contactTimeout`"),
        (described("http://127.0.0.1", "Y2E=", "10.0.0.0/8"), "Invalid", "must start with https://"),
        (described("https://127.0.0.1", "-----BEGIN", "10.0.0.0/8"), "Invalid", "in base64"),
        (described("https://127.0.0.1", "Y2E=", "10.0.0.0/8"), "Invalid", "not a PEM certificate"),
        (described("https://127.0.0.1", "Y2E=", "10.0.0.0"), "Invalid", "`serviceCIDR`"),
        (
            json!({"cluster": "prod", "vars": {"account": "a b", "namespace": "refused-label"}}),
            "Failed",
            "a b",
        ),
    ] {
        function.runtime.fails(&event, AMPLE, error_type, cause);
    }
    function.runtime.fails(
        &json!({"cluster": "prod"}),
        Duration::from_secs(9),
        "Invalid",
        "timeout is too short",
    );

    let event = json!({"cluster": "prod", "vars": {"namespace": "no-nodes"}, "noWait": true, "report": "default/own"});
    assert_eq!(function.runtime.invoke(&event, AMPLE).unwrap()["phase"], "Applied");
    assert_eq!(lab.get("-n default configmap/own")["data"]["phase"], "Applied");
}

fn described(endpoint: &str, ca: &str, cidr: &str) -> Value {
    json!({"cluster": "prod", "endpoint": endpoint, "certificateAuthority": ca, "serviceCIDR": cidr})
}

#[test]
#[ignore = "needs a lab"]
fn only_secrets_need_a_route_to_aws_and_no_contact_fails_early() {
    let lab = Lab::shared();
    let bundle = format!("{BUNDLE}  - {{name: facts, needs: [], namespace: no-route, apply: [facts.yaml]}}");
    let facts = "{apiVersion: v1, kind: ConfigMap, metadata: {name: facts}, data: {dns: '${cluster.dnsIP}'}}";
    let files = [("cluster-init.yaml", bundle.as_str()), ("facts.yaml", facts)];
    // Every call to AWS is cut off.
    let Function { runtime, cluster, aws: _aws, _around } =
        Function::deploy_with(&lab, &files, |_| Some(Action::Reset));
    let ca = cluster["certificateAuthority"]["data"].as_str().unwrap();
    let event = |changes: Value| {
        let mut event = described(cluster["endpoint"].as_str().unwrap(), ca, "172.20.0.0/16");
        json_patch::merge(&mut event, &changes);
        event
    };

    runtime.invoke(&event(json!({"step": "facts"})), AMPLE).unwrap();
    assert_eq!(lab.get("-n no-route configmap/facts")["data"]["dns"], "172.20.0.10");

    // Each of these would use up the function's time, and then hide the failure under `allowIncomplete`.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("https://{}", silent.local_addr().unwrap());
    let ask_eks = json!({"endpoint": null, "certificateAuthority": null, "serviceCIDR": null});
    for (changes, cause) in [
        (json!({"endpoint": silent}), "no contact in 3s: cannot reach the API server at https://127.0.0.1:"),
        (ask_eks, "EKS cluster prod: no contact in 3s: cannot reach EKS"),
        (json!({}), "no contact in 3s: cannot reach Secrets Manager"),
    ] {
        let mut event = event(changes);
        json_patch::merge(&mut event, &json!({"contactTimeout": "3s", "allowIncomplete": true}));
        runtime.fails(&event, AMPLE, "Failed", cause);
    }
}

#[test]
#[ignore = "needs a lab"]
fn a_cluster_that_answers_is_waited_for_beyond_the_contact_timeout() {
    let lab = Lab::shared();
    let creating = |_: &Request| Some(answer(200, json!({"cluster": {"status": "CREATING"}})));
    let function = Function::deploy_with(&lab, &[], creating);
    let denying = api_endpoint(&lab, Moto::REGION, usize::MAX);
    let ca = function.cluster["certificateAuthority"]["data"].as_str().unwrap();
    for (mut event, cause) in [
        (json!({"cluster": "prod"}), "still CREATING"),
        (described(&denying.url, ca, "10.0.0.0/8"), "access entry"),
    ] {
        event["contactTimeout"] = "1s".into();
        // On a busy machine, the few seconds of one invocation may end before the first answer.
        eventually(cause, || {
            let error = function.runtime.invoke(&event, BRIEF).unwrap_err();
            error["errorType"] == "Incomplete" && error["errorMessage"].as_str().unwrap().contains(cause)
        });
    }
}
