//! Finds who runs us. In a cluster that is a Pod and its Job, and the pod spec from `job` sets these variables.

use std::env;

use crate::{object::ObjectId, redact, report::shorten};

const LONGEST_CALLER: usize = 200;

pub fn own_pod() -> Option<ObjectId> {
    named_by("POD_NAME", "", "Pod")
}

pub fn own_job() -> Option<ObjectId> {
    named_by("JOB_NAME", "batch", "Job")
}

/// Names the caller for the report. This is what the process says of itself, and no proof of identity.
pub fn caller() -> Option<String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let person = || {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let user = variable("USER").or_else(|| variable("LOGNAME"));
        user.into_iter().chain([host]).reduce(|user, host| format!("{user}@{host}"))
    };
    let caller = own_job().or_else(own_pod).map(|id| id.to_string()).or_else(person)?;
    Some(shorten(redact::line(caller.trim()), LONGEST_CALLER))
}

fn named_by(variable: &str, group: &str, kind: &str) -> Option<ObjectId> {
    let (namespace, name) = (env::var("POD_NAMESPACE").ok()?, env::var(variable).ok()?);
    Some(ObjectId::new(group, kind, Some(&namespace), &name))
}
