//! Decides which steps may not overlap with a step that has `wait: background`.

use super::{agenda::Agenda, schedule::Schedule};
use crate::{actions::Step, bundle::StepWait, object::Patterns};

/// Holds back two kinds of step until a background step that they need is ready.
///
/// One takes a default add-on away, which the cluster may need until then. The other may delete an object
/// that the background step waits for, and then that step would never end.
pub fn hold_back_deletions(schedule: &mut Schedule, steps: &[Step], agenda: &Agenda) {
    if !steps.iter().any(Step::deletes) {
        return;
    }
    let footprint = |step: &Step| agenda.footprints.get(&step.head.name).map(|footprint| &footprint.all);
    let deleted: Vec<_> = steps.iter().map(|step| footprint(step).filter(|_| step.deletes())).collect();
    let takes_addon: Vec<_> = steps.iter().map(Step::takes_addon_away).collect();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.wait == StepWait::Background) {
        let awaited = footprint(step);
        let is_awaited = |deleted: &Patterns| {
            awaited.is_some_and(|awaited| deleted.0.iter().any(|pattern| awaited.overlaps(pattern)))
        };
        schedule.hold_until_end(index, |later| takes_addon[later] || deleted[later].is_some_and(is_awaited));
    }
}
