//! From a bare node to a synced root Application, beside a careful kubectl script.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    alternate,
    measure::{Sample, median},
    support::{FROM_GIT, Folder, Lab, binary, folder, project_path, upstream},
};

const SETTINGS: &str = "
apiVersion: cluster-init/v1
name: story
vars: {repo: }
secrets: {admin: {env: ADMIN}}
steps:
  - {name: network, replaces: [cni, kube-proxy, coredns], apply: [network.yaml]}
  - {name: argocd, namespace: argocd, wait: background, apply: [install.yaml]}
  - name: handoff
    argocd:
      adminPassword: ${secrets.admin}
      root: {repo: '${vars.repo}', path: apps, revision: main}
";

/// The period of `argocd-server`'s probe. A younger kubelet delays it by a random part of that.
const KUBELET_AGE: Duration = Duration::from_secs(30);

/// With this policy the API server refuses every annotation that wakes a pod, so the kubelet sets the pace.
const NO_WAKING: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-waking}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [pods]}]
  validations:
    - expression: \"!has(object.metadata.annotations) || !('cluster-init/woken-by' in object.metadata.annotations)\"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-waking}
spec: {policyName: no-waking, validationActions: [Deny]}
";

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Ours,
    OursWithoutWaking,
    Script,
}

/// One run. The times are in seconds from its start.
struct Run {
    first_object: f64,
    end: f64,
    wakes: usize,
}

pub fn compare() {
    let files = files();
    let contenders = [Contender::Ours, Contender::OursWithoutWaking, Contender::Script];
    let [ours, unwoken, script] = alternate(contenders, |&contender| run(contender, &files));
    let first_object: fn(&Run) -> f64 = |run| run.first_object;
    let end: fn(&Run) -> f64 = |run| run.end;
    println!(
        "\n| the whole job | Git's first object | ÷ the script | the run ends | ÷ the script | writes to pods |"
    );
    println!("|---|---|---|---|---|---|");
    for (name, runs) in
        [("cluster-init", &ours), ("the same, with no pod woken", &unwoken), ("the script", &script)]
    {
        let [first_object, end] = [first_object, end].map(|time| {
            let each: Vec<_> = runs.iter().map(|run| format!("{:.1}", time(run))).collect();
            let [own, scripts] = [runs, &script].map(|runs| median(runs.iter().map(time)));
            format!("{own:.1} s ({}) | {:.2}", each.join(", "), own / scripts)
        });
        let wakes = median(runs.iter().map(|run| run.wakes as f64));
        println!("| {name} | {first_object} | {end} | {wakes:.0} |");
    }
}

fn run(contender: Contender, files: &Folder) -> Run {
    let lab = Lab::with_node();
    let registered = Instant::now();
    lab.load_images(&["kube-proxy", "coredns", "argocd"]);
    let repo = lab.git_repo("platform", &[("apps/from-git.yaml", FROM_GIT)]);
    if contender == Contender::OursWithoutWaking {
        lab.apply(NO_WAKING);
    }
    let command: &[&str] = match contender {
        Contender::Script => &[&project_path("benches/compare/story.sh"), files.path(), &repo.url],
        _ => &[&binary(), "run", files.path(), "--yes", "--var", &format!("repo={}", repo.url)],
    };
    sleep(KUBELET_AGE.saturating_sub(registered.elapsed()));
    let mark = lab.audit_mark();
    let end = Sample::of(&lab, command, |command| command.env("ADMIN", "a benchmark's password")).seconds;
    let ended_at = Timestamp::now();
    let writes = lab.writes_since(mark);
    let wakes = writes.iter().filter(|write| write.resource == "pods" && write.code == 200).count();
    assert!(wakes == 0 || contender == Contender::Ours, "the policy has let a pod be woken");
    Run { first_object: end - ended_at.duration_since(first_object_at(&lab)).as_secs_f64(), end, wakes }
}

/// The lab has no registry, so nothing may be pulled and Dex, which has no image there, may not run.
fn files() -> Folder {
    let dex = "name: argocd-dex-server\nspec:\n  selector:\n    matchLabels:";
    let install = fs::read_to_string(upstream("argocd-install.yaml")).unwrap();
    let install = install.replace("imagePullPolicy: Always", "imagePullPolicy: Never");
    let install = install.replace(dex, &dex.replace("spec:\n", "spec:\n  replicas: 0\n"));
    let network = fs::read_to_string(project_path("scripts/lab/network.yaml")).unwrap();
    folder(&[("cluster-init.yaml", SETTINGS), ("install.yaml", &install), ("network.yaml", &network)])
}

/// When Argo CD created the ConfigMap from Git. The audit log has microseconds, and the object only seconds.
fn first_object_at(lab: &Lab) -> Timestamp {
    let log = fs::read_to_string(lab.file("log/audit.jsonl")).unwrap();
    let events = log.lines().filter(|line| line.contains("from-git") && !line.contains("dryRun="));
    let mut events = events.filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let created =
        events.find(|it| it["objectRef"]["name"] == "from-git" && it["responseStatus"]["code"] == 201);
    created.expect("Argo CD has created the ConfigMap")["stageTimestamp"].as_str().unwrap().parse().unwrap()
}
