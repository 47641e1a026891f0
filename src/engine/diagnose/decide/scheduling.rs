//! Explains why a pod is not scheduled.

use serde_json::Value;

use super::{Cause, Evidence, claim, event, node, quote};
use crate::object::{
    Fields,
    readiness::{awaited_node, detail},
    scheduling::{COMPUTE_TYPE, barring_taints, key, selects},
};

pub fn unscheduled(pod: &Value, evidence: &Evidence) -> Option<Cause> {
    let unbound = || {
        let (unbound, events) = evidence.unbound_claim.as_ref()?;
        Some(claim(unbound, events)?.about(format_args!("claim {}", unbound.name())))
    };
    gated(pod)
        .or_else(|| daemon_on_fargate(pod, evidence.nodes.as_ref()?))
        .or_else(|| with_another_scheduler(pod, evidence))
        .or_else(|| barred_from_all(pod, evidence.nodes.as_ref()?))
        .or_else(unbound)
        .or_else(|| scheduler_says(detail(pod.condition("PodScheduled")?)))
}

/// Explains why a DaemonSet has no pod on a node that it selects.
pub fn held_off(daemon_set: &Value, nodes: &[Value]) -> Option<Cause> {
    let host = awaited_node(daemon_set, nodes)?;
    Some(tainted(host, barring_taints(&daemon_set["spec"]["template"]["spec"], host).next()?))
}

/// A DaemonSet's controller ties each pod to one node. A Fargate node runs only the pod that it was made for,
/// so no profile can help.
pub fn daemon_on_fargate(pod: &Value, nodes: &[Value]) -> Option<Cause> {
    pod.list_at("/metadata/ownerReferences").iter().find(|owner| owner["kind"] == "DaemonSet")?;
    let mut hosts = nodes.iter().filter(|node| selects(&pod["spec"], node));
    let host =
        hosts.next().filter(|host| host.label(COMPUTE_TYPE) == Some("fargate") && hosts.next().is_none())?;
    Some(Cause::new(
        format!("its node {} is a Fargate node, which runs no DaemonSet", host.name()),
        format!(
            "exclude Fargate nodes as aws-node does, with a required node affinity of {COMPUTE_TYPE} NotIn [fargate]"
        ),
    ))
}

fn gated(pod: &Value) -> Option<Cause> {
    let gate = pod.text_at("/spec/schedulingGates/0/name")?;
    Some(Cause::new(
        format!("the scheduling gate {gate} holds it"),
        "check the controller that lifts that gate",
    ))
}

/// Handles pods that do not use the default scheduler. The existing nodes may explain nothing for these: for
/// example, Fargate creates a node for each pod.
fn with_another_scheduler(pod: &Value, evidence: &Evidence) -> Option<Cause> {
    match (pod.text_at("/spec/schedulerName")?, event(&evidence.events, &["FailedScheduling"])) {
        ("fargate-scheduler", Some(why)) => {
            let remedy = "correct the profile or the pod, then restart the workload";
            Some(Cause::new(format!("Fargate cannot run it: {}", quote(why)), remedy))
        }
        ("fargate-scheduler", None) => {
            Some(Cause::new("Fargate is starting a node for it", "allow more time"))
        }
        ("default-scheduler", _) | (_, Some(_)) => None,
        (other, None) => Some(Cause::new(
            format!("the scheduler {other} has not placed it"),
            "check that this scheduler runs",
        )),
    }
}

fn barred_from_all(pod: &Value, nodes: &[Value]) -> Option<Cause> {
    let namespace = pod.namespace().unwrap_or("default");
    if nodes.is_empty() {
        let remedy =
            format!("add nodes or a Fargate profile for namespace {namespace}, or run with --no-wait");
        return Some(Cause::new("the cluster has no nodes", remedy));
    }
    let machines: Vec<_> = nodes.iter().filter(|node| node.label(COMPUTE_TYPE) != Some("fargate")).collect();
    if machines.is_empty() {
        return Some(match pod.annotation(COMPUTE_TYPE) {
            Some("ec2") => Cause::new(
                format!("the annotation {COMPUTE_TYPE}: ec2 keeps it off Fargate"),
                "patch that out of the pod template",
            ),
            _ => Cause::new(
                "no Fargate profile matched it when it was created",
                format!("add a profile for namespace {namespace}, then restart the workload"),
            ),
        });
    }
    let barred: Vec<_> = machines
        .iter()
        .map(|node| Some((*node, barring_taints(&pod["spec"], node).next()?)))
        .collect::<Option<_>>()?;
    // Prefer to report another taint than the control plane's, which is intentional.
    let (host, taint) =
        barred.into_iter().min_by_key(|(_, taint)| key(taint).starts_with("node-role.kubernetes.io/"))?;
    Some(tainted(host, taint))
}

fn tainted(host: &Value, taint: &Value) -> Cause {
    let value = taint.text_at("/value").filter(|value| !value.is_empty()).map(|value| format!("={value}"));
    let effect = taint.text_at("/effect").unwrap_or_default();
    let finding = format!(
        "it does not tolerate the taint {}{}:{effect} of node {}",
        key(taint),
        value.unwrap_or_default(),
        host.name()
    );
    let remedy = match key(taint) {
        "node.kubernetes.io/unschedulable" => "uncordon the node",
        "node.cilium.io/agent-not-ready" => "Cilium lifts it once its own pod on that node is ready",
        _ => "add a toleration, or nodes without that taint",
    };
    let is_a_symptom =
        matches!(key(taint), "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable");
    node(host).filter(|_| is_a_symptom).unwrap_or_else(|| Cause::new(finding, remedy))
}

fn scheduler_says(message: &str) -> Option<Cause> {
    let (message, _about_preemption) = message.split_once(". ").unwrap_or((message, ""));
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let (finding, remedy) = if says(&["Insufficient", "Too many pods"]) {
        ("no node has room for it", "add or enlarge nodes, or lower its requests")
    } else if says(&["persistentvolumeclaim", "PersistentVolumeClaim"]) {
        ("a volume claim holds it", "create the claim, or the volume for it, in this step or an earlier one")
    } else if says(&["anti-affinity", "topology spread", "free ports"]) {
        ("no node is left for it", "add nodes, or run fewer replicas")
    } else {
        ("no node suits it", "check its nodeSelector, affinity and tolerations against the nodes")
    };
    (!message.is_empty()).then(|| Cause::new(format!("{finding}: {}", quote(message)), remedy))
}
