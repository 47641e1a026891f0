//! Installs the charts of a step as Helm releases.
//!
//! A step calls [`prepare`] before it writes its objects, and [`complete`] after. The writes come in an order
//! that is safe to interrupt: the objects, the new record, the old record's status, and last the deletion of
//! hooks. No record is ever `pending`, because that would lock the release for Helm and Flux.

mod crds;
mod differences;
mod format;
mod hook_policy;
mod keep;
mod prepare;
mod record;

pub use hook_policy::clean_up_after;
pub use prepare::prepare;

use super::Written;
use crate::{engine::Context, error::Failure, object::Object};

/// Records the releases of these prepared objects, and deletes the hooks that ask for it. Those hooks are
/// removed from `written`, so that the step does not wait for them.
pub async fn complete(context: &Context, objects: &[Object], written: &mut Written) -> Result<(), Failure> {
    if written.pending.is_some() {
        return Ok(());
    }
    let have_hooks_ended = hook_policy::await_last_hooks(context, objects, written).await?;
    for release in Object::releases(objects) {
        Box::pin(record::write(context, &release, objects, have_hooks_ended)).await?;
    }
    if have_hooks_ended {
        Box::pin(hook_policy::delete_succeeded(context, objects, written)).await?;
    }
    Ok(())
}
