//! Runs the steps concurrently. Each step starts as soon as the [`Schedule`] allows it.

use std::{collections::BTreeSet, time::Duration};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, timeout_at},
};

use super::{
    Options,
    agenda::Agenda,
    background,
    checks::{self, Checks},
    contexts::Contexts,
    preflight::Warnings,
    schedule::Schedule,
};
use crate::{
    actions::Step,
    bundle::StepWait,
    cluster::Cluster,
    engine::{Context, Halt, Outcome, Recorder, WaitMode},
    error::{Failure, FailureKind},
    report::{Progress, Report, StepRecord, StepState},
};

/// Once waiting can no longer change how the run ends, steps that are only waiting get this much more time.
const LAST_WAIT: Duration = Duration::from_secs(1);

pub struct Driver<'a> {
    pub cluster: &'a Cluster,
    pub steps: &'a [Step],
    pub options: &'a Options,
    pub agenda: &'a Agenda,
    pub checks: &'a Checks,
    /// It has one record for each of `steps`, in the same order.
    pub live: &'a watch::Sender<Report>,
    /// The last version of `live` that was saved in the cluster.
    pub saved: watch::Receiver<Report>,
}

impl Driver<'_> {
    /// Runs the steps. A failed step blocks only its dependants, and never interrupts another step's writes.
    pub async fn run(&self, to_run: &BTreeSet<String>) -> Result<(), Failure> {
        let warnings = Warnings::find(self.cluster, self.steps, to_run).await;
        let heads = self.checks.with_order(self.agenda);
        let mut schedule = Schedule::new(&heads, &(to_run | &self.checks.steps));
        background::hold_back_deletions(&mut schedule, self.steps, self.agenda);
        let contexts = Contexts::new(self.steps, self.options, self.checks, &self.live.borrow(), None);
        let (release, mut released) = mpsc::unbounded_channel();
        let mut running = FuturesUnordered::new();
        let (mut failures, mut is_refused) = (Vec::new(), false);
        loop {
            while let Some(index) = schedule.start_next() {
                let step = self.run_step(index, &contexts, &warnings, &release);
                running.push(step.map(move |result| (index, result)));
            }
            let is_waiting_useless = is_refused || !failures.is_empty() && !schedule.has_useful_work();
            let ended = tokio::select! {
                // A failure must be known before a release can start more steps.
                biased;
                ended = running.next() => ended,
                Some(index) = released.recv() => {
                    schedule.release(index);
                    continue;
                }
                () = self.only_waits_are_left(), if is_waiting_useless => None,
            };
            let Some((index, result)) = ended else { break };
            schedule.finish(index, result == Ok(true));
            if let Err(failure) = result {
                is_refused |= failure.kind == FailureKind::Refused;
                failures.push(failure.about(format_args!("step {}", heads[index].name)));
            }
        }
        for (step, cause) in schedule.held_back() {
            if to_run.contains(&heads[step].name) {
                Progress::of(self.live, step).waiting(Some(format!("needs step {}", heads[cause].name)));
            }
        }
        Failure::most_severe(&failures).map_or(Ok(()), Err)
    }

    /// Runs one step, and returns whether the steps that need it may start. A background step also sends its
    /// index to `release` once it is applied.
    async fn run_step(
        &self,
        index: usize,
        contexts: &Contexts<'_>,
        warnings: &Warnings,
        release: &mpsc::UnboundedSender<usize>,
    ) -> Result<bool, Failure> {
        let step = &self.steps[index];
        if Instant::now() >= self.cluster.deadline() {
            return Err(Failure::timed_out("the run's --timeout ran out before it could start"));
        }
        if self.checks.steps.contains(&step.head.name) && self.still_holds(index, contexts).await? {
            return Ok(true);
        }
        let progress = Progress::start(self.live, index);
        warnings.give(&step.head.name, &progress);
        let observer = progress.clone();
        let deadline = self.cluster.deadline().min(Instant::now() + step.timeout);
        let cluster = self.cluster.until(deadline).observed(move |error| observer.retried(error));
        let context = contexts.of(index, &self.live.borrow(), cluster, progress.clone());
        self.warn_of_new_apis(step, &context).await;
        if context.is_background && step.wait == StepWait::Background {
            progress.in_background();
            let release = release.clone();
            progress.when_applied(move || release.send(index).unwrap_or_default());
        }
        match self.act(index, &context).await {
            Ok(Outcome::Done) => progress.succeed(StepState::Ready),
            Ok(Outcome::Applied) => progress.succeed(StepState::Applied),
            Err(Halt::Pending(reason)) => {
                progress.postpone(&reason);
                return Ok(false);
            }
            Err(Halt::Failed(mut failure)) => {
                // A usage error (exit code 2) promises that nothing was changed, but writes may have begun.
                if failure.kind == FailureKind::Usage {
                    failure.kind = FailureKind::Refused;
                }
                progress.fail(&failure);
                return Err(failure);
            }
        }
        Ok(true)
    }

    /// Charts are rendered before the first step, so they miss an API that an operator has registered since.
    async fn warn_of_new_apis(&self, step: &Step, context: &Context) {
        let (unseen, name) = (&self.agenda.unseen_apis, &step.head.name);
        if unseen.has(name) && !step.head.needs.is_empty() {
            let (_, served) = context.cluster.once().served_apis().await.unwrap_or_default();
            unseen.warnings(name, &served).iter().for_each(|warning| context.progress.warn(warning));
        }
    }

    /// Checks a finished step by planning it. It does not wait for readiness again, because a later step
    /// may be what makes the objects ready now.
    async fn still_holds(&self, index: usize, contexts: &Contexts<'_>) -> Result<bool, Failure> {
        let step = &self.steps[index];
        let name = &step.head.name;
        if step.resolved.has_unknowns() {
            Progress::of(self.live, index)
                .warn("a value that it needs could not be read, so its objects were not checked again");
            return Ok(true);
        }
        let (recorder, progress) = (Recorder::default(), Progress::unrecorded(name));
        let cluster = self.cluster.until(self.cluster.deadline().min(Instant::now() + step.timeout));
        let context = contexts.of(index, &self.live.borrow(), cluster, progress.clone());
        let context =
            Context { recorder: Some(recorder.clone()), wait_mode: WaitMode::UntilApplied, ..context };
        if let Err(Halt::Failed(failure)) = step.run(&context).await {
            return Err(failure.about("cannot check it"));
        }
        let has_drifted = checks::has_drifted(&recorder.take_step());
        if has_drifted {
            progress.note("its effect no longer holds, so it runs again");
        }
        Ok(!has_drifted)
    }

    async fn act(&self, index: usize, context: &Context) -> Result<Outcome, Halt> {
        let step = &self.steps[index];
        // A step that may undo earlier steps waits until they are saved in the report. Otherwise one of them
        // would run again after a crash, and might wait for ever for an object that this step deleted.
        if step.may_undo_earlier_steps() {
            let is_saved = |report: &Report| {
                report.steps.get(index).is_some_and(|record| record.state == StepState::Running)
            };
            let unsaved = Failure::timed_out("the report cannot be saved, so it is not safe to go on");
            let mut saved = self.saved.clone();
            timeout_at(context.cluster.deadline(), saved.wait_for(is_saved)).await.or(Err(unsaved))?.ok();
        }
        step.run(context).await
    }

    async fn only_waits_are_left(&self) {
        let is_writing = |(step, record): (&Step, &StepRecord)| {
            record.state == StepState::Running && record.applied_at.is_none() && step.writes()
        };
        sleep(LAST_WAIT).await;
        let mut live = self.live.subscribe();
        let _ = live.wait_for(|report| !self.steps.iter().zip(&report.steps).any(is_writing)).await;
    }
}
