//! Decides which nodes a pod's spec allows it to run on. Node capacity and other pods are not considered.

use serde_json::Value;

use super::Fields;

/// On EKS, the label that marks a Fargate node, and the annotation that keeps a pod off one.
pub const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";

/// Whether the node meets the spec's `nodeName`, `nodeSelector` and required node affinity.
pub fn selects(spec: &Value, node: &Value) -> bool {
    let mut labels = spec["nodeSelector"].as_object().into_iter().flatten();
    let terms = spec
        .list_at("/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms");
    spec.text_at("/nodeName").is_none_or(|name| name == node.name())
        && labels.all(|(key, value)| node.label(key) == value.as_str())
        && (terms.is_empty() || terms.iter().any(|term| meets_term(term, node)))
}

/// An empty term matches no node. `matchFields` can only refer to `metadata.name`.
fn meets_term(term: &Value, node: &Value) -> bool {
    let (labels, fields) = (term.list_at("/matchExpressions"), term.list_at("/matchFields"));
    labels.len() + fields.len() > 0
        && labels.iter().all(|rule| meets(rule, node.label(key(rule))))
        && fields.iter().all(|rule| meets(rule, Some(node.name())))
}

fn meets(rule: &Value, found: Option<&str>) -> bool {
    let is_listed = found.is_some_and(|found| rule.list_at("/values").iter().any(|value| value == found));
    let number = |text: Option<&str>| text?.parse::<i64>().ok();
    let numbers = number(found).zip(number(rule.text_at("/values/0")));
    match rule.text_at("/operator") {
        Some("In") => is_listed,
        Some("NotIn") => !is_listed,
        Some("Exists") => found.is_some(),
        Some("DoesNotExist") => found.is_none(),
        Some("Gt") => numbers.is_some_and(|(found, bound)| found > bound),
        Some("Lt") => numbers.is_some_and(|(found, bound)| found < bound),
        _ => false,
    }
}

/// Returns the node's taints that the pod does not tolerate and that prevent scheduling.
pub fn barring_taints<'a>(spec: &Value, node: &'a Value) -> impl Iterator<Item = &'a Value> {
    let is_tolerated =
        |taint| spec.list_at("/tolerations").iter().any(|toleration| tolerates(toleration, taint));
    node.list_at("/spec/taints")
        .iter()
        .filter(move |taint| taint["effect"] != "PreferNoSchedule" && !is_tolerated(taint))
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let same =
        |field| toleration.text_at(field).unwrap_or_default() == taint.text_at(field).unwrap_or_default();
    let covers = |field| same(field) || toleration.text_at(field).is_none_or(str::is_empty);
    covers("/key") && covers("/effect") && (toleration["operator"] == "Exists" || same("/value"))
}

/// Returns the first node that accepts the pod now, or will accept it once its startup taints are removed.
pub fn future_host<'a>(spec: &Value, nodes: &'a [Value]) -> Option<&'a Value> {
    nodes.iter().find(|node| selects(spec, node) && barring_taints(spec, node).all(is_startup_taint))
}

/// Whether the taint is removed when the node has started. The suffix `not-ready` matches the taints of
/// Kubernetes, Cilium and the AWS CSI drivers.
fn is_startup_taint(taint: &Value) -> bool {
    const OTHERS: [&str; 3] = [
        "node.kubernetes.io/network-unavailable",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "karpenter.sh/unregistered",
    ];
    key(taint).ends_with("not-ready") || OTHERS.contains(&key(taint))
}

/// Returns the `key` of a taint or of a node affinity rule.
pub fn key(entry: &Value) -> &str {
    entry.text_at("/key").unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(taints: &[&str]) -> Value {
        let taints: Vec<_> = taints.iter().map(|key| json!({"key": key, "effect": "NoSchedule"})).collect();
        json!({"metadata": {"name": "a", "labels": {"os": "linux", "size": "4"}}, "spec": {"taints": taints}})
    }

    fn affinity(terms: Value) -> Value {
        let required = json!({"nodeSelectorTerms": terms});
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
    }

    fn rule(key: &str, operator: &str, value: &str) -> Value {
        json!({"key": key, "operator": operator, "values": [value]})
    }

    #[test]
    fn a_node_must_meet_every_rule_of_one_term() {
        let all = |rules: &[Value]| affinity(json!([{"matchExpressions": rules}]));
        let (linux, windows) = (rule("os", "In", "linux"), rule("os", "In", "windows"));
        for (spec, expected) in [
            (json!({}), true),
            (json!({"nodeName": "b"}), false),
            (json!({"nodeSelector": {"os": "linux"}}), true),
            (json!({"nodeSelector": {"os": "linux", "gpu": "yes"}}), false),
            (all(&[linux.clone(), rule("gpu", "NotIn", "yes"), rule("gpu", "DoesNotExist", "")]), true),
            (all(&[rule("size", "Gt", "3"), rule("size", "Lt", "5"), rule("os", "Exists", "")]), true),
            (all(&[rule("os", "Gt", "3")]), false),
            (all(&[linux.clone(), windows.clone()]), false),
            (all(&[]), false),
            (affinity(json!([{"matchExpressions": [windows]}, {"matchExpressions": [linux]}])), true),
            (affinity(json!([{"matchFields": [rule("metadata.name", "NotIn", "a")]}])), false),
        ] {
            assert_eq!(selects(&spec, &node(&[])), expected, "{spec}");
        }
    }

    #[test]
    fn only_the_taints_of_starting_up_are_expected_to_go() {
        let tolerant = json!({"tolerations": [{"key": "team", "operator": "Exists"}]});
        for (spec, taints, expected) in [
            (&json!({}), &[][..], true),
            (&json!({}), &["node.kubernetes.io/not-ready", "node.cilium.io/agent-not-ready"], true),
            (&json!({}), &["node.kubernetes.io/unreachable"], false),
            (&json!({}), &["node.kubernetes.io/not-ready", "team"], false),
            (&tolerant, &["node.kubernetes.io/not-ready", "team"], true),
        ] {
            assert_eq!(future_host(spec, &[node(taints)]).is_some(), expected, "{spec} {taints:?}");
        }
    }
}
