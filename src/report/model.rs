//! Defines the report of a run, which is stored as `report.json` in the report's ConfigMap.

use std::{collections::BTreeMap, fmt::Display};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Origin;
use crate::{
    bundle::StepHead,
    error::{Failure, FailureKind},
    object::Patterns,
    redact,
};

/// The format that this build writes, and the newest that it reads.
pub(super) const FORMAT_VERSION: u32 = 1;
/// The most bytes that one message in the report may have.
const LONGEST_LINE: usize = 2000;
/// How many earlier runs the report remembers, and how many bytes of each one's message.
const KEPT_ENDINGS: usize = 5;
const LONGEST_EARLIER_MESSAGE: usize = 300;
/// How many digits of a content digest a step's record keeps. The report must hold 2,000 records.
const SHORT_DIGEST: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub format_version: u32,
    /// The bundle's name.
    pub bundle: String,
    pub bundle_digest: String,
    /// The ID of the run that wrote this report. The run uses the same ID as the Lease's `holderIdentity`.
    #[serde(default)]
    pub run_id: String,
    pub phase: Phase,
    pub exit_code: Option<u8>,
    pub message: String,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub steps: Vec<StepRecord>,
    /// The objects that were edited by steps which have since changed, moved or left the bundle. The steps
    /// that write these objects are checked again until a run succeeds.
    #[serde(default, skip_serializing_if = "Patterns::is_empty")]
    pub to_check: Patterns,
    /// For each step that a `readiness` rule concerns, a digest of those rules.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub readiness: BTreeMap<String, String>,
    #[serde(flatten)]
    pub origin: Origin,
    /// How the runs before this one ended, with the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Ending>,
}

/// How an earlier run ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ending {
    pub phase: Phase,
    pub exit_code: Option<u8>,
    pub message: String,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub bundle_digest: String,
    #[serde(flatten)]
    pub origin: Origin,
}

impl Report {
    /// Creates the report for a run that starts now.
    pub fn begin(bundle: &str, digest: &str, run_id: &str, steps: Vec<StepRecord>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            bundle: bundle.into(),
            bundle_digest: digest.into(),
            run_id: run_id.into(),
            message: "running".into(),
            started_at: Some(now()),
            steps,
            ..Self::default()
        }
    }

    /// Remembers the run before this one. Its steps may be kept though their content came from another pack,
    /// since a chart can render differently under one digest.
    pub fn follow(&mut self, earlier: &Self) {
        self.history = earlier.history_with_itself();
        let short = |origin: &Origin| origin.content_digest.as_ref().map(|it| format!("{it:.SHORT_DIGEST$}"));
        let (then, now) = (short(&earlier.origin), short(&self.origin));
        for record in self.steps.iter_mut().filter(|record| record.applied_at.is_some()) {
            let content = record.earlier_content.take().or_else(|| then.clone());
            record.earlier_content = content.filter(|content| Some(content) != now.as_ref());
        }
    }

    fn history_with_itself(&self) -> Vec<Ending> {
        let mut ended = self.clone();
        if !ended.has_ended() {
            ended.abandon();
        }
        let Self { phase, exit_code, message, started_at, ended_at, bundle_digest, origin, history, .. } =
            ended;
        let (message, origin) =
            (shorten(message, LONGEST_EARLIER_MESSAGE), Origin { inputs_digest: None, ..origin });
        let latest = Ending { phase, exit_code, message, started_at, ended_at, bundle_digest, origin };
        [latest].into_iter().chain(history).take(KEPT_ENDINGS).collect()
    }

    /// Says how the content that ran differs from that of a pack, where the steps' digests cannot show it.
    pub fn other_content(&self, content_digest: &str, steps: &[StepHead]) -> Option<String> {
        let is_from_another = |record: &&StepRecord| {
            let ran = record.earlier_content.as_ref().or(self.origin.content_digest.as_ref());
            record.applied_at.is_some() && ran.is_some_and(|ran| !content_digest.starts_with(ran))
        };
        let kept = steps.iter().filter_map(|step| self.current(step)).filter(is_from_another);
        let names = Vec::from_iter(kept.map(|record| record.name.as_str())).join(", ");
        (!names.is_empty()).then(|| {
            format!(
                "the content that ran was another pack's, and may differ from this one's in the steps {}; \
                 their digests are the same, so only --force or --step applies them again",
                shorten(names, LONGEST_EARLIER_MESSAGE)
            )
        })
    }

    /// Returns a warning if `ours` was verified with a key, and the run that is recorded was not verified with it.
    pub fn other_key(&self, ours: &Origin) -> Option<String> {
        let key = ours.verified_key.as_ref().filter(|key| self.origin.verified_key.as_ref() != Some(key))?;
        Some(format!(
            "the run that is recorded was not verified with the key {key}; its digests are the same, so only \
             --force applies the signed content"
        ))
    }

    pub fn step(&self, name: &str) -> Option<&StepRecord> {
        self.steps.iter().find(|record| record.name == name)
    }

    /// Returns the step's record, or `None` if there is no record or the step has changed since it was
    /// written.
    pub fn current(&self, step: &StepHead) -> Option<&StepRecord> {
        self.step(&step.name).filter(|record| record.digest == step.digest)
    }

    pub fn has_ended(&self) -> bool {
        self.phase != Phase::Running
    }

    /// Records the end of the run. A second call with the same exit code and message changes nothing.
    pub fn end(&mut self, phase: Phase, exit_code: u8, message: &str) {
        let message = storable(message);
        if self.exit_code == Some(exit_code) && self.message == message {
            return;
        }
        self.format_version = FORMAT_VERSION;
        self.phase = phase;
        if phase == Phase::Succeeded {
            self.to_check = Patterns::default();
        }
        self.exit_code = Some(exit_code);
        self.message = message;
        self.ended_at = Some(now());
        for record in self.steps.iter_mut().filter(|record| record.state == StepState::Running) {
            record.state = StepState::Incomplete;
            record.ended_at = self.ended_at;
        }
    }

    pub fn fail(&mut self, failure: &Failure) {
        let phase = if is_final(failure) { Phase::Failed } else { Phase::Incomplete };
        self.end(phase, failure.kind.exit_code(), &failure.message);
    }

    /// Marks the report of a run that was killed. The end times stay empty, because they are unknown.
    pub(super) fn abandon(&mut self) {
        let mut message =
            "the run stopped without ending its report, and no longer holds the Lease".to_owned();
        if let Some(waits) = self.waits() {
            message = format!("{message}; {waits}");
        }
        self.fail(&Failure::timed_out(message));
        let now = self.ended_at.take();
        for record in self.steps.iter_mut().filter(|record| record.ended_at == now) {
            record.ended_at = None;
        }
    }

    /// Describes what each running step is waiting for. Returns `None` if no step is running.
    pub fn waits(&self) -> Option<String> {
        let running = self.steps.iter().filter(|record| record.state == StepState::Running);
        let waits = running.map(|record| match &record.waiting_for {
            Some(what) => format!("step {} was waiting: {what}", record.name),
            None => format!("step {} was running", record.name),
        });
        waits.reduce(|all, next| format!("{all}; {next}"))
    }

    /// Resets these steps to `Pending`. Returns `None` if the report has none of them.
    pub(super) fn without(mut self, undone: &[String]) -> Option<Self> {
        self.history = self.history_with_itself();
        let mut cleared = Vec::new();
        for record in self.steps.iter_mut().filter(|record| undone.contains(&record.name)) {
            *record = StepRecord::pending(&record.name, &record.digest, record.attempts);
            cleared.push(record.name.clone());
        }
        self.fail(&Failure::timed_out(format!("undone by restore: {}", cleared.join(", "))));
        (!cleared.is_empty()).then_some(self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Phase {
    #[default]
    Running,
    Succeeded,
    Applied,
    Incomplete,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRecord {
    pub name: String,
    pub digest: String,
    pub state: StepState,
    pub started_at: Option<Timestamp>,
    /// The time at which the step finished all of its writes.
    pub applied_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// How many runs have started this step.
    pub attempts: u32,
    /// How many requests were retried in the latest attempt.
    pub retries: u32,
    pub counts: Counts,
    /// What the step is waiting for. After the step has ended, what it was still waiting for.
    pub waiting_for: Option<String>,
    /// If an error ended the step, that error comes first.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The step, as it is now, was part of an earlier run that succeeded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confirmed: bool,
    /// The step has run with `wait: background`, and has not been ready since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// The live objects that the step edits or deletes.
    #[serde(default, skip_serializing_if = "Patterns::is_empty")]
    pub edits: Patterns,
    /// If an earlier run applied the step from another pack, the start of that pack's content digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_content: Option<String>,
}

impl StepRecord {
    pub fn pending(name: &str, digest: &str, attempts: u32) -> Self {
        Self { name: name.into(), digest: digest.into(), attempts, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum StepState {
    #[default]
    Pending,
    Running,
    Applied,
    Ready,
    Skipped,
    /// The step ran out of time or was interrupted.
    Incomplete,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub objects: usize,
    pub applied: usize,
    pub ready: usize,
    pub adopted: usize,
    pub deleted: usize,
    pub failed: usize,
}

/// Returns true if running again, with nothing changed, would fail in the same way.
pub(super) fn is_final(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Usage | FailureKind::Refused)
}

/// Returns the current time, truncated to milliseconds to keep the report short.
pub(super) fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

/// Redacts and shortens text for the report. All free text must pass through this function. It redacts first,
/// because the redactor would not recognise a secret that was cut in half.
pub(super) fn storable(text: impl Display) -> String {
    shorten(redact::line(&text.to_string()), LONGEST_LINE)
}

/// Shortens text by removing its middle, because a message starts with its subject and ends with its cause.
pub fn shorten(mut text: String, longest: usize) -> String {
    const GAP: &str = " ... ";
    if text.len() > longest {
        let half = longest.saturating_sub(GAP.len()) / 2;
        text.replace_range(text.floor_char_boundary(half)..text.ceil_char_boundary(text.len() - half), GAP);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_has_its_phase_and_exit_code() {
        for (kind, phase, exit_code) in [
            (FailureKind::Internal, Phase::Incomplete, 1),
            (FailureKind::Usage, Phase::Failed, 2),
            (FailureKind::Refused, Phase::Failed, 3),
            (FailureKind::TimedOut, Phase::Incomplete, 4),
            (FailureKind::Interrupted, Phase::Incomplete, 130),
            (FailureKind::Terminated, Phase::Incomplete, 143),
        ] {
            let running = StepRecord { state: StepState::Running, ..StepRecord::default() };
            let mut report = Report { steps: vec![running], ..Report::default() };
            report.fail(&Failure::new(kind, "why"));
            assert_eq!((report.phase, report.exit_code), (phase, Some(exit_code)));
            assert_eq!(report.steps[0].state, StepState::Incomplete);
        }
    }

    #[test]
    fn a_report_remembers_five_endings_and_one_of_a_killed_run() {
        let mut report = Report::default();
        for run in 0..8 {
            let earlier = std::mem::take(&mut report);
            report.follow(&earlier);
            if run != 6 {
                report.fail(&Failure::refused(format!("run {run}")));
            }
        }
        let messages: Vec<_> = report.history.iter().map(|ending| &ending.message[..5]).collect();
        assert_eq!(messages, ["the r", "run 5", "run 4", "run 3", "run 2"]);
        assert_eq!(report.history[0].phase, Phase::Incomplete);
    }

    #[test]
    fn a_long_message_keeps_its_subject_and_cause() {
        let short = storable(format!("Job a/b: {} field is immutable", "é".repeat(50_000)));
        assert!(short.len() <= LONGEST_LINE);
        assert!(short.starts_with("Job a/b: ") && short.ends_with("field is immutable"), "{short}");
    }

    #[test]
    fn a_secret_is_masked_before_the_cut() {
        let secret = "report-model-marked-value";
        redact::register(secret.as_bytes());
        let stored = storable(format!("{}{secret}{}", "x".repeat(LONGEST_LINE / 2 - 20), "y".repeat(9000)));
        assert!(!stored.contains("report-model"), "{stored}");
    }
}
