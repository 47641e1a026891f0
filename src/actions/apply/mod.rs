//! The `apply` action applies the objects of a step's sources, and waits until they are ready.

mod background;
mod probes;
mod wake;

pub use background::warn_of_optional_webhooks;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    replace,
    spec::{Resolved, Spec},
};
use crate::{
    bundle::{Mistake, check_each},
    engine::{
        self, Context, Halt, Outcome, WaitMode,
        apply::{self, ApplyOptions, release},
    },
    sources::Entry,
};

#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Apply(pub Vec<Entry>);

impl Spec for Apply {
    fn check(&self) -> Vec<Mistake> {
        check_each("apply", &self.0, Entry::check)
    }

    fn may_undo_earlier_steps(&self) -> bool {
        false
    }
}

impl Apply {
    pub async fn run(&self, context: &Context, step: &Resolved) -> Result<Outcome, Halt> {
        replace::release_moved(context, step).await?;
        if step.objects.iter().all(|object| object.member.is_none()) {
            return install(context, step).await;
        }
        let mut step = step.clone();
        Box::pin(release::prepare(context, &mut step.objects, !step.replaces.is_empty())).await?;
        let ended = Box::pin(install(context, &step)).await;
        if let Err(Halt::Failed(failure)) = &ended {
            release::clean_up_after(context, &step.objects, failure).await;
        }
        ended
    }
}

async fn install(context: &Context, step: &Resolved) -> Result<Outcome, Halt> {
    if !step.replaces.is_empty() {
        return Box::pin(replace::run(context, step)).await;
    }
    let apply_and_wait = async {
        let options = ApplyOptions { recreate: step.recreate, manager: None };
        let mut written = apply::write(context, &step.objects, options).await?;
        release::complete(context, &step.objects, &mut written).await?;
        match context.is_background && context.wait_mode == WaitMode::UntilReady {
            true => Box::pin(background::finish(context, &step.objects, written.complete()?)).await,
            false => engine::finish(context, &written.complete()?).await,
        }
    };
    wake::during(context, &step.objects, probes::during(context, &step.objects, Box::pin(apply_and_wait)))
        .await
}
