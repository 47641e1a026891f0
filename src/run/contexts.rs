//! Makes the [`Context`] of each step, in the same way for a run and for a plan.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{Options, checks::Checks, schedule};
use crate::{
    actions::Step,
    bundle::StepWait,
    cluster::Cluster,
    engine::{Context, History, LiveEdit, Recorder, WaitMode},
    object::{Fields, ObjectId, kept::KeptObjects},
    report::{Progress, Report, StepState},
};

pub struct Contexts<'a> {
    options: &'a Options,
    checks: &'a Checks,
    bundle: Rc<[(String, ObjectId)]>,
    kept: Rc<KeptObjects>,
    recorder: Option<Recorder>,
    steps: &'a [Step],
    /// Each step's position in the order in which the steps run.
    positions: Vec<usize>,
    /// The steps that an earlier run has started, as they are now, by position.
    started: BTreeMap<usize, &'a Step>,
    /// The positions of the last of those steps that writes, and of the last that deletes.
    last_to_write: Option<usize>,
    last_to_delete: Option<usize>,
    /// All steps' edits, as [`History`] lists them, each after the position of its step.
    edits: Vec<(usize, (LiveEdit, Option<String>))>,
    /// The indexes of the steps that are ready when the run starts.
    ready: BTreeSet<usize>,
}

impl<'a> Contexts<'a> {
    /// `report` is the one with which the run starts, so it has the steps' records in their order. With a
    /// `recorder`, the steps are planned and not run.
    pub fn new(
        steps: &'a [Step],
        options: &'a Options,
        checks: &'a Checks,
        report: &Report,
        recorder: Option<Recorder>,
    ) -> Self {
        let objects = steps.iter().flat_map(Step::applied_objects);
        let heads: Vec<_> = steps.iter().map(|step| step.head.clone()).collect();
        let (mut positions, mut started, mut edits) = (vec![0; steps.len()], BTreeMap::new(), Vec::new());
        for (position, index) in schedule::in_order(&heads).into_iter().enumerate() {
            positions[index] = position;
            let step = &steps[index];
            let Some(action) = &step.action else { continue };
            let has_started = report.steps.get(index).is_some_and(|record| record.attempts > 0);
            started.extend(has_started.then_some((position, step)));
            let counts = |edit: &LiveEdit| has_started || !matches!(edit, LiveEdit::Delete(_));
            let own = action.spec().live_edits().into_iter().filter(counts);
            edits.extend(own.map(|edit| (position, (edit, step.namespace.clone()))));
        }
        let last = |does: fn(&Step) -> bool| started.iter().rfind(|(_, step)| does(step)).map(|(at, _)| *at);
        let mut kept = KeptObjects::default();
        steps.iter().for_each(|step| kept.add(step.applied_objects(), step.resolved.keeps_fields));
        let ready = report.steps.iter().enumerate().filter(|(_, record)| record.state == StepState::Ready);
        Self {
            kept: Rc::new(kept),
            options,
            checks,
            recorder,
            bundle: objects.map(|object| (object.api_version().into(), object.id())).collect(),
            steps,
            positions,
            last_to_write: last(Step::writes),
            last_to_delete: last(Step::deletes),
            started,
            edits,
            ready: ready.map(|(index, _)| index).collect(),
        }
    }

    /// The context of the step with this index. `report` says whether an earlier run has applied the step.
    pub fn of(&self, index: usize, report: &Report, cluster: Cluster, progress: Progress) -> Context {
        let step = &self.steps[index];
        let record = report.steps.get(index);
        let resumed = record.is_some_and(|record| record.applied_at.is_some());
        // Git may have adopted objects that were never ready, so the step still waits for those after
        // `wait: background` has been taken off it.
        let is_background = match step.wait {
            StepWait::Background => true,
            StepWait::Yes => record.is_some_and(|record| record.background),
            StepWait::No => false,
        };
        Context {
            cluster,
            step: step.head.name.clone(),
            namespace: step.namespace.clone(),
            wait_mode: match (self.options.no_wait, step.wait) {
                (true, _) => WaitMode::NoWait,
                (false, StepWait::Yes | StepWait::Background) => WaitMode::UntilReady,
                (false, StepWait::No) => WaitMode::UntilApplied,
            },
            is_background: is_background && !self.options.no_wait,
            readiness: step.readiness.clone(),
            progress,
            bundle: self.bundle.clone(),
            kept: self.kept.clone(),
            own_pod: self.options.own_pod.clone(),
            resumed,
            history: Rc::new(if resumed { self.history(index) } else { History::default() }),
            recorder: self.recorder.clone(),
        }
    }

    fn history(&self, index: usize) -> History {
        let (step, position) = (&self.steps[index], self.positions[index]);
        let is_later = |last: Option<usize>| last.is_some_and(|last| last > position);
        let mut history = History {
            scope: self.checks.scopes.get(&step.head.name).cloned(),
            waits_again: !self.ready.contains(&index),
            has_later_step_written: is_later(self.last_to_write),
            has_later_step_deleted: is_later(self.last_to_delete),
            ..History::default()
        };
        let first_later = self.edits.partition_point(|(at, _)| *at <= position);
        history.later_edits.extend(self.edits[first_later..].iter().map(|(_, edit)| edit.clone()));
        if step.deletes() {
            for (_, later) in self.started.range(position + 1..) {
                let objects = &later.resolved.objects;
                let namespaces =
                    objects.iter().filter_map(|it| it.namespace()).chain(later.namespace.as_deref());
                history
                    .later_objects
                    .extend(namespaces.map(|name| ObjectId::new("", "Namespace", None, name)));
                history.later_objects.extend(objects.iter().map(|object| object.id()));
            }
        }
        history
    }
}
