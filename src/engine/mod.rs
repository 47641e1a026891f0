//! Provides the operations that actions use: applying, editing and deleting objects, and waiting for them.
//!
//! An action has one code path, which calls these functions with a [`Context`]. For `run` they write to the
//! cluster. For `plan` they make dry runs and record a [`Change`]. They also handle resumed steps and
//! `--no-wait`, so that an action does not have to.
//!
//! | an action calls | a plan | a resumed step | under `--no-wait` |
//! |---|---|---|---|
//! | `apply::write` | shows each diff | applies only what differs | leaves pending what needs a pod |
//! | `edit::edit_all`, `edit::delete_all` | shows each | repeats what no longer holds | as in a run |
//! | `targets::find_to_edit`, `targets::wait_for` | shows the wait | | leaves the step pending |
//! | `Context::perform` | shows the given line | | |
//! | `finish` | shows what has failed for good | as in a run | ends as `Applied` |
//!
//! Only the bulk apply and `replaces` have previews of their own. `tests/cluster/parity.rs` compares a plan
//! with the audit log of the run that follows it.

pub mod apply;
pub mod bulk;
mod change;
pub mod children;
mod context;
pub mod diagnose;
pub mod edit;
mod finish;
mod history;
pub mod insertions;
pub mod managed_fields;
mod recorder;
pub mod targets;
pub mod wait;

pub use change::{Change, Verb};
pub use context::{Context, Halt, Outcome, WaitMode};
pub use finish::{finish, finish_deleting};
pub use history::{History, LiveEdit};
pub use recorder::Recorder;
