//! An object as the bundle defines it, with its place in the source and its stage.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Fields, ObjectId,
    release::{Member, Release, Treatment},
};
use crate::error::Place;

/// An object that a bundle wants in the cluster.
#[derive(Clone, PartialEq)]
pub struct Object {
    pub value: Value,
    pub place: Place,
    pub stage: Stage,
    /// True if a chart rendered the object. It is then applied as Helm's field manager, so that
    /// `helm upgrade` can adopt it.
    pub from_helm: bool,
    /// Set if the object comes from a `helm` source.
    pub member: Option<Member>,
    /// True if the object has a placeholder for a secret or cluster value that was not read. It must then
    /// never be written to the cluster.
    pub has_unknowns: bool,
}

impl Object {
    pub fn new(value: Value, place: Place) -> Self {
        Self { value, place, stage: Stage::Main, from_helm: false, member: None, has_unknowns: false }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::of(&self.value)
    }

    /// Whether the object comes from the `crds/` directory of a chart.
    pub fn is_in_crds(&self) -> bool {
        self.member.as_ref().is_some_and(Member::is_in_crds)
    }

    /// Whether Helm counts the object as the release's own. Hooks and `crds/` are not.
    pub fn is_owned_by(&self, release: &Arc<Release>) -> bool {
        self.belongs_to(release) && self.stage == Stage::Main && !self.is_in_crds()
    }

    pub fn treatment(&self) -> &Treatment {
        self.member.as_ref().map_or(&Treatment::Apply, |member| &member.treatment)
    }

    /// False if the object is left to another tool, or is a hook that has already run.
    pub fn is_to_be_written(&self) -> bool {
        matches!(self.treatment(), Treatment::Apply | Treatment::RunAgain)
    }

    pub fn belongs_to(&self, release: &Arc<Release>) -> bool {
        self.member.as_ref().is_some_and(|member| Arc::ptr_eq(&member.release, release))
    }

    /// Returns each release that these objects belong to, once and in order.
    pub fn releases(objects: &[Self]) -> Vec<Arc<Release>> {
        let mut releases = Vec::new();
        for member in objects.iter().filter_map(|object| object.member.as_ref()) {
            if !releases.iter().any(|known| Arc::ptr_eq(known, &member.release)) {
                releases.push(member.release.clone());
            }
        }
        releases
    }

    /// Moves the objects of the release `old` to a changed copy of it.
    pub fn replace_release(objects: &mut [Self], old: &Arc<Release>, new: Release) -> Arc<Release> {
        let new = Arc::new(new);
        let members = objects.iter_mut().filter_map(|object| object.member.as_mut());
        members.filter(|it| Arc::ptr_eq(&it.release, old)).for_each(|it| it.release = new.clone());
        new
    }
}

// The value is not printed, because the object may be a Secret.
impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {}", self.id(), self.place)
    }
}

/// When an object is applied within its step. Helm's install hooks are numbered in the order that Helm runs
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    PreInstall(i64),
    Main,
    PostInstall(i64),
}

impl Fields for Object {
    fn json(&self) -> &Value {
        &self.value
    }
}
