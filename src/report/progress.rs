//! Lets a running step update its record in the report, and logs what it records.

use std::{cell::Cell, fmt::Display, rc::Rc, time::Duration};

use tokio::{sync::watch, time::Instant};

use super::{
    Counts, Report, StepRecord, StepState,
    model::{is_final, now, storable},
};
use crate::{error::Failure, retry::duration};

/// A step's record keeps at most this many errors, and at most this many warnings.
const KEPT: usize = 10;
/// Retries are logged at most this often, so that one outage does not print a line for every object.
const BETWEEN_RETRY_LINES: Duration = Duration::from_secs(5);

/// Updates one step's record and logs the updates, so callers need not log them. It is cheap to clone.
#[derive(Clone)]
pub struct Progress(Rc<Shared>);

struct Shared {
    step: Option<String>,
    record: Option<(watch::Sender<Report>, usize)>,
    started: Instant,
    last_retry_line: Cell<Option<Instant>>,
    when_applied: Cell<Option<Box<dyn FnOnce()>>>,
}

impl Progress {
    fn new(step: Option<&str>, record: Option<(watch::Sender<Report>, usize)>) -> Self {
        let step = step.map(Into::into);
        Self(Rc::new(Shared {
            step,
            record,
            started: Instant::now(),
            last_retry_line: Cell::new(None),
            when_applied: Cell::new(None),
        }))
    }

    /// Returns a `Progress` that only logs, for a step that has no record in the report.
    pub fn unrecorded(step: &str) -> Self {
        Self::new(Some(step), None)
    }

    /// Returns a `Progress` that only logs, for work that belongs to no step.
    pub fn outside_steps() -> Self {
        Self::new(None, None)
    }

    /// Marks the step that has this index in the report as running.
    pub fn start(live: &watch::Sender<Report>, index: usize) -> Self {
        let progress = Self::of(live, index);
        progress.edit(|record| {
            *record = StepRecord {
                state: StepState::Running,
                started_at: Some(now()),
                applied_at: record.applied_at,
                confirmed: record.confirmed,
                background: record.background,
                edits: std::mem::take(&mut record.edits),
                ..StepRecord::pending(&record.name, &record.digest, record.attempts.saturating_add(1))
            };
        });
        progress.note("started");
        progress
    }

    /// Returns a handle on a step's record without starting the step.
    pub fn of(live: &watch::Sender<Report>, index: usize) -> Self {
        let report = live.borrow();
        Self::new(report.steps.get(index).map(|record| record.name.as_str()), Some((live.clone(), index)))
    }

    pub fn count(&self, change: impl FnOnce(&mut Counts)) {
        self.edit(|record| change(&mut record.counts));
    }

    /// Records what the step is waiting for now. This is cheap enough to call on every change.
    pub fn waiting(&self, what: Option<String>) {
        self.edit(|record| record.waiting_for = what.map(storable));
    }

    /// Logs a message without storing it in the report.
    pub fn note(&self, message: impl Display) {
        tracing::info!(step = self.step(), "{message}");
    }

    pub fn warn(&self, message: impl Display) {
        tracing::warn!(step = self.step(), "{message}");
        self.edit(|record| keep(&mut record.warnings, message));
    }

    /// Logs the failure of one object. Thousands of objects may fail, so the record keeps only the first few.
    pub fn error(&self, message: impl Display) {
        tracing::error!(step = self.step(), "{message}");
        self.edit(|record| keep(&mut record.errors, message));
    }

    pub fn retried(&self, cause: impl Display) {
        self.edit(|record| record.retries = record.retries.saturating_add(1));
        if self.0.last_retry_line.get().is_none_or(|last| last.elapsed() >= BETWEEN_RETRY_LINES) {
            self.0.last_retry_line.set(Some(Instant::now()));
            self.note(format_args!("trying again: {cause}"));
        }
    }

    /// Records that the step has finished all of its writes, so that a later run only needs to wait.
    pub fn applied(&self) {
        self.edit(|record| record.applied_at = record.applied_at.or(Some(now())));
        if let Some(notify) = self.0.when_applied.take() {
            notify();
        }
    }

    /// Calls `notify` when this attempt has finished its writes. The record cannot tell that: a resumed step
    /// has `applied_at` from the start, and may still write what has been deleted since.
    pub fn when_applied(&self, notify: impl FnOnce() + 'static) {
        self.0.when_applied.set(Some(Box::new(notify)));
    }

    /// Records that later steps may start before this one is ready.
    pub fn in_background(&self) {
        self.edit(|record| record.background = true);
    }

    /// Clears `applied_at`, because the objects that an earlier run wrote are gone.
    pub fn unapplied(&self) {
        self.edit(|record| record.applied_at = None);
    }

    /// Ends the step as `Ready` or `Applied`.
    pub fn succeed(&self, state: StepState) {
        self.applied();
        self.end(state, None);
        self.note(format_args!("{} in {}", state.to_string().to_lowercase(), self.took()));
    }

    /// Ends the step as `Pending`, so that a later run does it.
    pub fn postpone(&self, reason: &str) {
        self.end(StepState::Pending, Some(reason));
        self.note(format_args!("left pending: {reason}"));
    }

    pub fn fail(&self, failure: &Failure) {
        let state = if is_final(failure) { StepState::Failed } else { StepState::Incomplete };
        self.edit(|record| {
            let cause = storable(failure);
            record.errors.retain(|error| *error != cause);
            record.errors.insert(0, cause);
            record.errors.truncate(KEPT);
        });
        self.end(state, None);
        let state = state.to_string().to_lowercase();
        tracing::error!(step = self.step(), "{state} after {}: {failure}", self.took());
    }

    fn end(&self, state: StepState, waiting_for: Option<&str>) {
        self.edit(|record| {
            record.state = state;
            record.background &= state != StepState::Ready;
            record.ended_at = Some(now());
            record.waiting_for = waiting_for.map(storable);
        });
    }

    fn step(&self) -> Option<&str> {
        self.0.step.as_deref()
    }

    fn took(&self) -> String {
        duration::show(self.0.started.elapsed())
    }

    fn edit(&self, change: impl FnOnce(&mut StepRecord)) {
        if let Some((live, index)) = &self.0.record {
            live.send_if_modified(|report| report.steps.get_mut(*index).map(change).is_some());
        }
    }
}

fn keep(lines: &mut Vec<String>, message: impl Display) {
    if lines.len() < KEPT {
        let line = storable(message);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_step() -> watch::Sender<Report> {
        let record = StepRecord { name: "web".into(), attempts: 1, ..StepRecord::default() };
        watch::Sender::new(Report { steps: vec![record], ..Report::default() })
    }

    #[test]
    fn of_ten_thousand_errors_a_record_keeps_the_cause_and_a_few() {
        let live = one_step();
        let progress = Progress::start(&live, 0);
        (0..10_000).for_each(|n| progress.error(format_args!("object {n} is invalid")));
        progress.fail(&Failure::refused("the cause"));

        let record = live.borrow().steps[0].clone();
        assert_eq!((record.state, record.attempts, record.errors.len()), (StepState::Failed, 2, KEPT));
        assert_eq!(record.errors[..2], ["the cause", "object 0 is invalid"]);
    }

    #[test]
    fn a_step_that_runs_out_of_time_stays_applied() {
        let live = one_step();
        let progress = Progress::start(&live, 0);
        progress.applied();
        progress.fail(&Failure::timed_out("no nodes"));

        let record = live.borrow().steps[0].clone();
        assert_eq!(record.state, StepState::Incomplete);
        assert!(record.applied_at.is_some());
    }
}
