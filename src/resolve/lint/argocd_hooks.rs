//! Finds Argo CD's own hooks in a chart that comes from an Application. They are installed as Helm would.

use crate::{
    bundle::Mistake,
    object::{Fields, Object, release::hook},
    yaml::pointer,
};

const EVENTS: &str = "argocd.argoproj.io/hook";

pub fn warning(object: &Object) -> Option<Mistake> {
    object.member.as_ref().filter(|member| member.release.is_from_argocd)?;
    // A chart that marks an object for both tools has said what Helm should do with it.
    let events = object.annotation(EVENTS).filter(|_| !hook::is_hook(&object.value))?;
    let message = format!(
        "{} is a `{events}` hook for Argo CD, and is applied here as an ordinary object",
        object.id()
    );
    Some(Mistake::hinted(
        pointer("/metadata/annotations", EVENTS),
        message,
        "to leave it to Argo CD, drop it with `except`",
    ))
}
