//! Warnings about what may break the replacement of an add-on, each with its remedy.

use serde_json::Value;

use super::{NAMESPACE, distributions};
use crate::object::{Fields, Object, ObjectId};

/// Returns a warning if the CNI config file that `old` left on the nodes may be used instead of the
/// replacement's file.
pub fn leftover_cni_file(old: &Value, replacement: &[Object]) -> Option<String> {
    let old_file = distributions::cni_file(old.name()).filter(|_| old.built_in_kind() == "DaemonSet")?;
    if replacement.iter().any(|object| object.id() == ObjectId::of(old)) && cni_files(replacement).is_empty()
    {
        return None;
    }
    let left = format!("{} leaves /etc/cni/net.d/{old_file} on the nodes that ran it", old.name());
    let remedy = "give the new file an earlier name, delete the old one, or replace those nodes";
    match cni_files(replacement).into_iter().min() {
        // Either the new file sorts first, or the replacement names the old file to overwrite or delete it.
        Some(new_file) if new_file <= old_file => None,
        Some(new_file) => Some(format!("{left}, and that wins over {new_file}; {remedy}")),
        None => Some(format!("{left}, and the first file by name wins; if that is the old one, {remedy}")),
    }
}

/// Finds CNI config file names, such as `05-cilium.conflist`, in the strings of DaemonSets and ConfigMaps.
fn cni_files(objects: &[Object]) -> Vec<&str> {
    let relevant =
        objects.iter().filter(|object| matches!(object.built_in_kind(), "DaemonSet" | "ConfigMap"));
    let texts = relevant.flat_map(Fields::strings);
    let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)));
    words
        .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        .filter(|word| word.ends_with(".conflist") || word.ends_with(".conf"))
        .collect()
}

/// Returns the ServiceAccount and ConfigMaps that the workload's pods need to start. The result is empty
/// outside kube-system, because an add-on has no objects there.
pub fn needs(workload: &Object) -> Vec<ObjectId> {
    if workload.namespace() != Some(NAMESPACE) {
        return Vec::new();
    }
    let pod = &workload.value["spec"]["template"]["spec"];
    let containers = pod.list_at("/initContainers").iter().chain(pod.list_at("/containers"));
    let mut config_maps: Vec<_> = pod.list_at("/volumes").iter().map(|volume| &volume["configMap"]).collect();
    for container in containers {
        config_maps.extend(container.list_at("/envFrom").iter().map(|source| &source["configMapRef"]));
        config_maps.extend(container.list_at("/env").iter().map(|env| &env["valueFrom"]["configMapKeyRef"]));
    }
    let required = config_maps.into_iter().filter(|reference| reference["optional"] != true);
    let named = required.map(|reference| ("ConfigMap", &reference["name"]));
    named
        .chain([("ServiceAccount", &pod["serviceAccountName"])])
        .filter_map(|(kind, name)| Some(ObjectId::new("", kind, Some(NAMESPACE), name.as_str()?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::error::Place;

    fn daemon_set(name: &str, pod: Value) -> Object {
        let metadata = json!({"namespace": NAMESPACE, "name": name});
        let value = json!({"kind": "DaemonSet", "metadata": metadata, "spec": {"template": {"spec": pod}}});
        Object::new(value, Place::default())
    }

    #[test]
    fn warns_when_the_old_file_sorts_first() {
        for (old, new, script, expected) in [
            ("aws-node", "new", "cp x /host/etc/cni/net.d/05-cilium.conflist", None),
            ("aws-node", "new", "10-calico.conflist", Some("wins over 10-calico.conflist")),
            ("kindnet", "new", "10-calico.conflist", None),
            ("aws-node", "new", "rm 10-aws.conflist; cp x 10-calico.conflist", None),
            ("aws-node", "new", "cat /etc/resolv.conf", Some("the first file by name wins")),
            ("aws-node", "aws-node", "", None),
        ] {
            let new = daemon_set(new, json!({"containers": [{"args": [script]}]}));
            let warning = leftover_cni_file(&daemon_set(old, json!({})).value, &[new]);
            assert_eq!(warning.is_some(), expected.is_some(), "{script}");
            assert!(warning.unwrap_or_default().contains(expected.unwrap_or_default()), "{script}");
        }
    }

    #[test]
    fn pods_need_their_account_and_required_config_maps() {
        let pod = json!({
            "serviceAccountName": "a",
            "volumes": [{"configMap": {"name": "b"}}, {"configMap": {"name": "spare", "optional": true}}],
            "containers": [{"env": [{"valueFrom": {"configMapKeyRef": {"name": "c"}}}, {"value": "d"}]}],
        });
        let names: Vec<_> = needs(&daemon_set("new", pod)).into_iter().map(|id| id.name).collect();
        assert_eq!(names, ["b", "c", "a"]);
    }
}
