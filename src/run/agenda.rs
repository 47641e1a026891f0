//! Decides from the report of earlier runs which steps must run, and which phase the run ends in.

use std::collections::{BTreeMap, BTreeSet};

use super::Options;
use crate::{
    bundle::StepHead,
    error::Failure,
    object::Patterns,
    report::{Phase, Report, StepRecord, StepState},
    resolve::{Footprint, Outline, UnseenApis},
};

#[derive(Clone)]
pub struct Agenda {
    pub bundle: String,
    pub digest: String,
    pub steps: Vec<StepHead>,
    /// Whether to run the chosen steps again even if the report says that they are done.
    pub again: bool,
    pub only: Option<String>,
    pub no_wait: bool,
    /// This is empty until the sources are loaded.
    pub footprints: BTreeMap<String, Footprint>,
    /// The digests of the steps' readiness rules. This is `None` until the sources are loaded.
    pub readiness: Option<BTreeMap<String, String>>,
    pub unseen_apis: UnseenApis,
}

impl Agenda {
    pub fn new(outline: &Outline, options: &Options) -> Result<Self, Failure> {
        if let Some(name) = &options.step {
            check_choice(&outline.steps, name)?;
        }
        Ok(Self {
            bundle: outline.name.clone(),
            digest: outline.digest.clone(),
            steps: outline.steps.clone(),
            again: options.force || options.step.is_some(),
            only: options.step.clone(),
            no_wait: options.no_wait,
            footprints: BTreeMap::new(),
            readiness: None,
            unseen_apis: UnseenApis::default(),
        })
    }

    pub fn to_run(&self, recorded: &Report) -> BTreeSet<String> {
        let chosen = self.steps.iter().filter(|step| self.is_chosen(step));
        let done = self.done(recorded);
        chosen
            .filter(|step| self.again || !done.contains(step.name.as_str()))
            .map(|step| step.name.clone())
            .collect()
    }

    /// Whether a run would change nothing, not even the report.
    pub fn is_up_to_date(&self, recorded: &Report) -> bool {
        let ended_well =
            recorded.phase == Phase::Succeeded || self.no_wait && recorded.phase == Phase::Applied;
        ended_well && recorded.bundle_digest == self.digest && self.to_run(recorded).is_empty()
    }

    /// Returns the report with which the run starts.
    pub fn begin(&self, recorded: &Report, run_id: &str) -> Report {
        let (to_run, earlier) = (self.to_run(recorded), records_by_name(recorded));
        let first_record = |step: &StepHead| StepRecord {
            edits: self
                .footprints
                .get(&step.name)
                .map(|footprint| footprint.edits.clone())
                .unwrap_or_default(),
            ..self.first_record(
                step,
                earlier.get(step.name.as_str()).copied(),
                recorded,
                to_run.contains(&step.name),
            )
        };
        let records = self.steps.iter().map(first_record).collect();
        Report {
            to_check: self.to_check(recorded),
            readiness: self.readiness.clone().unwrap_or_default(),
            ..Report::begin(&self.bundle, &self.digest, run_id, records)
        }
    }

    /// A step that was applied keeps its record until it starts again, since this run may never reach it.
    fn first_record(
        &self,
        step: &StepHead,
        earlier: Option<&StepRecord>,
        recorded: &Report,
        will_run: bool,
    ) -> StepRecord {
        let earlier = earlier.filter(|record| record.state != StepState::Skipped);
        let pending = StepRecord {
            background: earlier.is_some_and(|record| record.background),
            ..StepRecord::pending(&step.name, &step.digest, earlier.map_or(0, |record| record.attempts))
        };
        let Some(earlier) = earlier.filter(|_| !step.skipped).cloned() else {
            return if step.skipped { StepRecord { state: StepState::Skipped, ..pending } } else { pending };
        };
        // A step that failed permanently must be applied again. More waiting would not fix it.
        let starts_over = self.again || earlier.digest != step.digest || earlier.state == StepState::Failed;
        if will_run && (starts_over || earlier.applied_at.is_none()) {
            return pending;
        }
        StepRecord {
            state: match self.state_of(&earlier, recorded) {
                StepState::Running => StepState::Incomplete,
                state => state,
            },
            confirmed: earlier.digest == step.digest
                && (earlier.confirmed || recorded.phase == Phase::Succeeded),
            ..earlier
        }
    }

    /// The objects whose last edit may no longer be what the bundle says.
    fn to_check(&self, recorded: &Report) -> Patterns {
        let positions: BTreeMap<_, _> = self.steps.iter().map(|step| &step.name).zip(0..).collect();
        let is_reordered =
            !recorded.steps.iter().filter_map(|record| positions.get(&record.name)).is_sorted();
        let is_kept = |record: &StepRecord| {
            positions.get(&record.name).is_some_and(|at: &usize| self.steps[*at].digest == record.digest)
        };
        let outdated = recorded.steps.iter().filter(|record| is_reordered || !is_kept(record));
        Patterns(outdated.flat_map(|record| &record.edits.0).chain(&recorded.to_check.0).cloned().collect())
    }

    /// Warns of each step that edited live objects and has since changed or left the bundle.
    pub fn warn_of_outdated_edits(&self, recorded: &Report) {
        let current: BTreeSet<_> = self.steps.iter().map(|step| (&step.name, &step.digest)).collect();
        for record in recorded.steps.iter().filter(|record| !record.edits.is_empty() && record.attempts > 0) {
            if !current.contains(&(&record.name, &record.digest)) {
                tracing::warn!(
                    "step {} has changed or left the bundle; what it did to fields and objects that the bundle does not define is not undone",
                    record.name
                );
            }
        }
    }

    /// Returns the final phase and message of a run in which nothing failed.
    pub fn conclusion(&self, report: &Report) -> (Phase, String) {
        let done = self.done(report);
        let left = self.steps.iter().filter(|step| !step.skipped && !done.contains(step.name.as_str()));
        let left =
            left.map(|step| match report.current(step).and_then(|record| record.waiting_for.as_ref()) {
                Some(reason) => format!("{} ({reason})", step.name),
                None => step.name.clone(),
            });
        let bundle = &self.bundle;
        match left.reduce(|all, next| all + ", " + &next) {
            Some(left) => {
                (Phase::Applied, format!("{bundle} is applied in part; pending for a later run: {left}"))
            }
            None if self.no_wait => {
                (Phase::Applied, format!("{bundle} is applied; readiness was not awaited"))
            }
            None => (Phase::Succeeded, format!("{bundle} is ready")),
        }
    }

    /// A step that was ready by other readiness rules is only applied, so it waits again and writes nothing.
    fn state_of(&self, record: &StepRecord, recorded: &Report) -> StepState {
        let earlier = recorded.readiness.get(&record.name);
        let has_new_rules = self.readiness.as_ref().is_some_and(|now| now.get(&record.name) != earlier);
        if record.state == StepState::Ready && has_new_rules { StepState::Applied } else { record.state }
    }

    fn is_chosen(&self, step: &StepHead) -> bool {
        !step.skipped && self.only.as_ref().is_none_or(|only| *only == step.name)
    }

    /// The names of the steps that, as they are now, need nothing more from this run.
    pub fn done(&self, recorded: &Report) -> BTreeSet<&str> {
        let records = records_by_name(recorded);
        let is_done = |step: &&StepHead| {
            let current = records.get(step.name.as_str()).filter(|record| record.digest == step.digest);
            let state = current.map(|record| self.state_of(record, recorded));
            state == Some(StepState::Ready) || self.no_wait && state == Some(StepState::Applied)
        };
        self.steps.iter().filter(is_done).map(|step| step.name.as_str()).collect()
    }
}

/// Use this to look up many steps, because [`Report::step`] searches all records each time.
pub fn records_by_name(report: &Report) -> BTreeMap<&str, &StepRecord> {
    report.steps.iter().map(|record| (record.name.as_str(), record)).collect()
}

fn check_choice(steps: &[StepHead], name: &str) -> Result<(), Failure> {
    let mistake = match steps.iter().find(|step| step.name == name) {
        Some(step) if !step.skipped => return Ok(()),
        Some(step) => format!("its `when` ({}) does not hold with these vars", step.place),
        None => {
            let names: Vec<_> = steps.iter().map(|step| step.name.as_str()).collect();
            format!("the bundle has no such step; it has {}", names.join(", "))
        }
    };
    Err(Failure::usage(format!("--step {name}: {mistake}")))
}

#[cfg(test)]
mod tests {
    use StepState::*;

    use super::*;

    /// Returns an agenda with the steps `a`, `b` and `c`, of which `c` is skipped.
    fn agenda() -> Agenda {
        let step = |name: &str| StepHead {
            name: name.into(),
            needs: Vec::new(),
            skipped: name == "c",
            digest: "new".into(),
            place: Default::default(),
        };
        let steps = ["a", "b", "c"].map(step).into();
        Agenda {
            bundle: "demo".into(),
            digest: "new".into(),
            steps,
            again: false,
            only: None,
            no_wait: false,
            footprints: BTreeMap::new(),
            readiness: None,
            unseen_apis: UnseenApis::default(),
        }
    }

    /// Returns a report in which `a` is ready, and `b` was applied and then ended in `state`.
    fn recorded(phase: Phase, state: StepState, digest: &str) -> Report {
        let applied_at = Some(jiff::Timestamp::UNIX_EPOCH);
        let record =
            |name, state, digest| StepRecord { state, applied_at, ..StepRecord::pending(name, digest, 1) };
        let steps = vec![record("a", Ready, "new"), record("b", state, digest), record("gone", Ready, "old")];
        Report { phase, ..Report::begin("demo", digest, "earlier", steps) }
    }

    #[test]
    fn what_is_recorded_is_not_done_again() {
        let no_wait = Agenda { no_wait: true, ..agenda() };
        let force = Agenda { again: true, ..agenda() };
        let only_b = Agenda { only: Some("b".into()), ..force.clone() };
        for (agenda, earlier, to_run, up_to_date, only_waits) in [
            (&agenda(), Report::default(), "ab", false, false),
            (&agenda(), recorded(Phase::Succeeded, Ready, "new"), "", true, true),
            (&agenda(), recorded(Phase::Running, Ready, "new"), "", false, true),
            (&agenda(), recorded(Phase::Succeeded, Ready, "old"), "b", false, false),
            (&agenda(), recorded(Phase::Applied, Applied, "new"), "b", false, true),
            (&agenda(), recorded(Phase::Running, Running, "new"), "b", false, true),
            (&agenda(), recorded(Phase::Incomplete, Incomplete, "new"), "b", false, true),
            (&agenda(), recorded(Phase::Failed, Failed, "new"), "b", false, false),
            (&no_wait, recorded(Phase::Applied, Applied, "new"), "", true, true),
            (&no_wait, recorded(Phase::Succeeded, Ready, "new"), "", true, true),
            (&force, recorded(Phase::Succeeded, Ready, "new"), "ab", false, false),
            (&only_b, recorded(Phase::Succeeded, Ready, "new"), "b", false, false),
        ] {
            assert_eq!(String::from_iter(agenda.to_run(&earlier)), to_run, "{earlier:?}");
            assert_eq!(agenda.is_up_to_date(&earlier), up_to_date, "{earlier:?}");
            let begun = agenda.begin(&earlier, "us");
            assert_eq!(begun.steps[1].applied_at.is_some(), only_waits, "{earlier:?}");
            assert_eq!(begun.steps.last().map(|record| record.state), Some(Skipped));
        }
    }

    #[test]
    fn one_step_alone_neither_forgets_nor_vouches_for_the_others() {
        let only_a = Agenda { again: true, only: Some("a".into()), ..agenda() };
        let mut report = only_a.begin(&recorded(Phase::Succeeded, Ready, "old"), "us");
        assert_eq!((report.steps[1].state, report.steps[1].digest.as_str()), (Ready, "old"));

        report.steps[0].state = Ready;
        let (phase, message) = only_a.conclusion(&report);
        assert_eq!(phase, Phase::Applied);
        assert!(message.ends_with("pending for a later run: b"), "{message}");
    }

    #[test]
    fn a_chosen_step_must_exist_and_not_be_skipped() {
        let mistake = |name| check_choice(&agenda().steps, name).unwrap_err().message;
        assert!(mistake("d").ends_with("it has a, b, c"));
        assert!(mistake("c").contains("`when`"));
    }
}
