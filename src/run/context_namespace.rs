//! Warns when kubectl and Helm would put objects in the context's namespace, and we put them in `default`.
//!
//! We ignore the context's namespace, so that a bundle does the same on every machine and in a Job.

use std::collections::HashMap;

use crate::{
    actions::Step,
    cluster::Cluster,
    object::{Fields, Object, kinds},
};

pub async fn warn(steps: &[Step], cluster: &Cluster) {
    let Some(theirs) = cluster.context_namespace().filter(|namespace| *namespace != "default") else {
        return;
    };
    let mut scopes = HashMap::new();
    for step in steps.iter().filter(|step| step.namespace.is_none()) {
        for object in step.applied_objects().iter().filter(|object| goes_to_default(object)) {
            let kind = (object.api_version(), object.kind());
            let namespaced = match scopes.get(&kind) {
                Some(&known) => known,
                None => is_namespaced(object, steps, cluster).await,
            };
            scopes.insert(kind, namespaced);
            if namespaced {
                tracing::warn!(
                    "step {}: {} {} goes to the namespace `default`, not to the context's namespace `{theirs}`; \
                     set `namespace` on the step to choose",
                    step.head.name,
                    object.kind(),
                    object.name()
                );
                break;
            }
        }
    }
}

/// A chart has been rendered for `default`, so its objects may name that namespace without the user asking.
fn goes_to_default(object: &Object) -> bool {
    object.namespace().is_none_or(|namespace| object.from_helm && namespace == "default")
}

/// A kind that neither the bundle nor the cluster knows yet counts as namespaced, as most kinds are.
async fn is_namespaced(object: &Object, steps: &[Step], cluster: &Cluster) -> bool {
    let defines_it = |crd: &&Object| kinds::is_definition_of(&crd.value, &object.value);
    if let Some(crd) = steps.iter().flat_map(Step::applied_objects).find(defines_it) {
        return crd.text_at("/spec/scope") != Some("Cluster");
    }
    let resource = cluster.once().find_resource(object.api_version(), object.kind()).await;
    resource.ok().flatten().is_none_or(|resource| resource.namespaced)
}
