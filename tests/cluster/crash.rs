//! A run that is killed after any one write, and run again, leaves what an undisturbed run leaves.
//!
//! It tries a seeded sample of the writes, or every one with `CLUSTER_INIT_TEST_ALL_CRASHES=1`.

use std::{
    collections::BTreeMap,
    sync::{Mutex, mpsc},
};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::{
    run::LEASE,
    support::{
        proxy::{Action, Request},
        *,
    },
};

const SAMPLE: usize = 4;
const PASSWORD: &str = "a-marked-password";
/// Group, kind and plural of what the `argocd` and `flux` steps write.
const GITOPS_KINDS: [(&str, &str, &str); 4] = [
    ("argoproj.io/v1alpha1", "Application", "applications"),
    ("argoproj.io/v1alpha1", "AppProject", "appprojects"),
    ("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories"),
    ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations"),
];
const SYSTEM_KINDS: [(&str, &str); 5] = [
    ("api/v1", "configmaps"),
    ("api/v1", "secrets"),
    ("api/v1", "services"),
    ("apis/apps/v1", "deployments"),
    ("apis/apps/v1", "daemonsets"),
];

type Snapshot = BTreeMap<String, Value>;

#[test]
#[ignore = "needs a lab"]
fn a_kill_after_any_write_changes_nothing_in_the_end() {
    let lab = Lab::fresh();
    define_gitops_kinds(&lab);
    let undisturbed = Trial::new(&lab, 0);
    let proxy = lab.proxy(|_| Action::Pass);
    undisturbed.run().args(["--kubeconfig", &proxy.kubeconfig]).run().success();
    let mut writes: Vec<_> = (1..=proxy.requests().into_iter().filter(is_counted).count()).collect();
    let expected = undisturbed.outcome();
    assert!(expected[0].len() >= 12 && expected[0] != expected[1], "{:#?}", expected[0].keys());

    if std::env::var_os("CLUSTER_INIT_TEST_ALL_CRASHES").is_none() {
        fastrand::Rng::with_seed(seed()).shuffle(&mut writes);
        writes.truncate(SAMPLE);
    }
    for count in writes {
        let trial = Trial::new(&lab, count);
        let last_write = trial.kill_after(count);
        println!("killed after write {count}: {last_write}");
        trial.run().run().success();
        for (found, expected) in trial.outcome().iter().zip(&expected) {
            assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
            found.iter().for_each(|(name, object)| assert_eq!(object, &expected[name], "{name}"));
        }
    }
}

struct Trial<'a> {
    lab: &'a Lab,
    namespace: String,
    bundle: Folder,
}

impl<'a> Trial<'a> {
    fn new(lab: &'a Lab, number: usize) -> Self {
        let (namespace, bundle) = (format!("trial-{number:03}"), folder(&[]));
        for file in ["cluster-init.yaml", "app.yaml", "dns.yaml", "before.yaml"] {
            let text =
                std::fs::read_to_string(project_path(&format!("tests/fixtures/crash/{file}"))).unwrap();
            bundle.write(file, text.replace("NS", &namespace));
        }
        for path in system_objects(lab).keys().map(String::as_str).chain([LEASE]) {
            lab.api("DELETE", path, None);
        }
        lab.kubectl(&["create", "--validate=false", "-f", &bundle.join("before.yaml")]);
        Self { lab, namespace, bundle }
    }

    fn run(&self) -> Cmd {
        self.lab.cluster_init(&["run", self.bundle.path(), "--timeout", "3m"]).env("PASSWORD", PASSWORD)
    }

    /// Lets `count` writes through and no more, and says which was the last.
    fn kill_after(&self, count: usize) -> String {
        let (passed, (repeated, last_write)) = (Mutex::new(Vec::new()), mpsc::channel());
        let proxy = self.lab.proxy(move |request| {
            let (mut passed, write) = (passed.lock().unwrap(), format!("{} {}", request.method, request.uri));
            if passed.len() == count {
                // Its answer was dropped, so its repetition proves that the server has acted on it.
                if passed.last() == Some(&write) {
                    let _ = repeated.send(write);
                }
                return Action::Silence;
            }
            passed.extend(is_counted(request).then_some(write));
            if passed.len() == count { Action::DropAnswer } else { Action::Pass }
        });
        let mut running = self.run().args(["--kubeconfig", &proxy.kubeconfig]).spawn();
        let last_write = eventually_some("the last write", || match running.is_running() {
            true => last_write.try_recv().ok(),
            // A conflict with a controller costs one run a write that another does without.
            false => Some("none, since the run needed fewer".into()),
        });
        drop(running);
        self.lab.api("DELETE", LEASE, None);
        last_write
    }

    /// The cluster now, and after `restore`, which shows that the saved originals are the right ones.
    fn outcome(&self) -> [Snapshot; 2] {
        let after_run = self.snapshot();
        self.lab.cluster_init(&["restore"]).run().success();
        [after_run, self.snapshot()]
    }

    fn snapshot(&self) -> Snapshot {
        let widgets = (format!("apis/{}.example.com/v1", self.namespace), "widgets");
        let custom = GITOPS_KINDS.map(|(group, _, plural)| (format!("apis/{group}"), plural));
        let kinds = SYSTEM_KINDS.map(|(root, plural)| (root.to_owned(), plural)).into_iter().chain(custom);
        let ours =
            kinds.chain([widgets]).flat_map(|(root, plural)| list(self.lab, &root, &self.namespace, plural));
        let alike = |text: &str| text.replace(&self.namespace, "NS");
        let objects = ours.chain(system_objects(self.lab));
        objects
            .map(|(path, object)| (alike(&path), alike(&essence(object).to_string()).parse().unwrap()))
            .collect()
    }
}

/// The writes that every run makes. How often it renews the Lease or saves progress depends on time.
fn is_counted(request: &Request) -> bool {
    let says = |text: &str| String::from_utf8_lossy(&request.body).contains(text);
    match request.uri.as_str() {
        uri if uri.contains("/events") => false,
        uri if uri.contains("/leases") => request.method == "POST",
        _ if says("report.json") => says("exitCode\":\"0"),
        _ => request.is_write(),
    }
}

fn define_gitops_kinds(lab: &Lab) {
    for (api_version, kind, plural) in GITOPS_KINDS {
        lab.define(&open_crd(api_version, kind, plural, "Namespaced"));
    }
}

fn system_objects(lab: &Lab) -> Snapshot {
    SYSTEM_KINDS.iter().flat_map(|(root, plural)| list(lab, root, "kube-system", plural)).collect()
}

/// By path, leaving out what Kubernetes itself keeps.
fn list(lab: &Lab, root: &str, namespace: &str, plural: &str) -> Snapshot {
    let path = format!("/{root}/namespaces/{namespace}/{plural}");
    let items = lab.api("GET", &path, None)["items"].as_array().unwrap().clone();
    let by_path = items
        .into_iter()
        .map(|item| (format!("{path}/{}", item["metadata"]["name"].as_str().unwrap()), item));
    by_path.filter(|(path, _)| !path.contains("kube-root-ca") && !path.contains("apiserver")).collect()
}

/// Without times, counters and salts. Who owns which field stays.
fn essence(mut object: Value) -> Value {
    let mut metadata = object["metadata"].take();
    if metadata["name"].as_str().unwrap().starts_with("cluster-init") {
        return object["data"]["phase"].take();
    }
    let entries = metadata["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|entry| entry["subresource"].is_null());
    let owners: BTreeMap<_, _> = entries
        .map(|entry| (format!("{} {}", entry["manager"], entry["operation"]), entry["fieldsV1"].clone()))
        .collect();
    if let Some(hash) = object.pointer_mut("/data/admin.password") {
        let text = String::from_utf8(BASE64_STANDARD.decode(hash.as_str().unwrap()).unwrap()).unwrap();
        *hash = bcrypt::verify(PASSWORD, &text).unwrap().into();
    }
    object["status"] = Value::Null;
    object["metadata"] = json!({"labels": metadata["labels"].take(), "annotations": metadata["annotations"].take(), "owners": owners});
    for varying in [
        "/data/admin.passwordMtime",
        "/metadata/annotations/deployment.kubernetes.io~1revision",
        "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt",
    ] {
        object.pointer_mut(varying).map(Value::take);
    }
    object
}
