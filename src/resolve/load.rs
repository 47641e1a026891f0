//! The second stage of resolving a bundle: it reads every source and fills the vars into its objects.

use std::{cell::Cell, collections::BTreeSet};

use super::{
    Leniency, Loaded, Outline, assemble,
    assumptions::UnseenApis,
    bundle_state::BundleState,
    draft::Draft,
    locate::SourceTexts,
    mirrors,
    placeholders::{chart_values, fill::Filler, stand_in, syntax, syntax::Piece},
    readiness,
    reading::{Reader, Reading},
    secret_data, sops,
};
use crate::{
    cluster::Cluster,
    error::{Failure, Problems},
    object::Fields,
    redact, sources,
    sources::{Capabilities, Manifest, Placeholders, Source},
};

impl Outline {
    /// Reads every source, and reports every mistake that can be found without a cluster or a secret.
    pub async fn load(self) -> Result<Loaded, Problems> {
        self.load_with(Leniency::default()).await
    }

    /// Like [`Self::load`], but charts see the cluster. It is awaited only if a chart asks about it, and the
    /// inner error is its failure.
    pub async fn load_for(
        self,
        cluster: impl Future<Output = Result<Cluster, Failure>>,
    ) -> Result<Result<Loaded, Failure>, Problems> {
        let given_version = self.given_version();
        let mut answer = Ok(None);
        let capabilities = async |has_errors: bool| {
            // A mistake in the bundle is reported at once, without waiting for the cluster.
            if !has_errors {
                answer = async { Ok::<_, Failure>(Some(cluster.await?.served_apis().await?)) }.await;
            }
            let (version, apis) = answer.clone().ok()??;
            Some(Capabilities { version: given_version.or(Some(version)), apis, is_live: true })
        };
        let mut loaded = self.load_seeing(Leniency::default(), capabilities).await?;
        Ok(answer.map(|answer| {
            loaded.unseen_apis = UnseenApis::new(&loaded.state.assumptions, &answer.unwrap_or_default().1);
            loaded
        }))
    }

    pub(super) async fn load_with(self, leniency: Leniency) -> Result<Loaded, Problems> {
        let version = self.given_version();
        self.load_seeing(leniency, async |_| Some(Capabilities::built_in(version.as_deref()))).await
    }

    fn given_version(&self) -> Option<String> {
        self.state.root().vars.cluster_override("version").map(Into::into)
    }

    async fn load_seeing(
        self,
        leniency: Leniency,
        capabilities: impl AsyncFnOnce(bool) -> Option<Capabilities>,
    ) -> Result<Loaded, Problems> {
        let Self { name, digest, steps, mut state } = self;
        let BundleState { units, origin, drafts, problems, assumptions } = &mut state;
        units.iter_mut().for_each(|unit| unit.files.set_offline(leniency.offline));
        let mut sources = Vec::new();
        for (step, draft) in drafts.iter_mut().enumerate() {
            sources.extend(draft.sources.drain(..).map(|(index, source)| (step, index, source)));
        }
        let packed = std::mem::take(assumptions);
        let reader = Reader { units, origin, drafts, packed: &packed, repeated_bytes: Cell::new(0) };
        let readings = reader.read_all(sources, capabilities).await;

        let mut texts = SourceTexts::default();
        for Reading { step, index, source, manifests, problems: mut found, assumption, .. } in readings {
            let draft = &mut drafts[step];
            draft.is_partial |= manifests.is_none() || found.has_errors();
            let first = draft.objects.len();
            for Manifest { text, objects } in manifests.into_iter().flatten() {
                texts.add(text);
                draft.objects.extend(objects);
            }
            let context = draft.context(index);
            let stand_ins = context.gives_nothing().then(|| draft.stand_ins.clone());
            fill_objects(
                draft,
                first,
                &*source,
                context.filler(units[draft.unit].filler()),
                &texts,
                &mut found,
            );
            if let Some(stand_ins) = stand_ins {
                // The source was read only to be checked and packed, so the step needs none of its secrets.
                draft.objects.truncate(first);
                draft.stand_ins = stand_ins;
            }
            sops::manifests::set_aside(draft, index, first, &texts, &mut found);
            let objects = &draft.objects[first..];
            if let Placeholders::InValues(values) = source.placeholders()
                && !found.has_errors()
                && !objects.is_empty()
            {
                // `only` and `except` may have dropped the object that a cluster value went to.
                let expected = if draft.filter(index).identity().is_some() { &[] } else { values.as_slice() };
                found.0.extend(chart_values::not_passed_on(expected, objects, &draft.stand_ins));
            }
            problems.0.extend(found.0.into_iter().map(|problem| draft.at_entry(origin, index, problem)));
            assumptions.extend(assumption);
        }
        drafts.iter_mut().for_each(|draft| sops::needs::add(draft, &units[draft.unit], problems));
        assemble::steps(drafts, units, origin, &texts, problems);
        problems.0.extend(readiness::unused(drafts, origin));
        problems.0.extend(mirrors::warnings(drafts, units));
        let warnings = state.check_problems(leniency)?;
        Ok(Loaded { name, digest, steps, warnings, unseen_apis: UnseenApis::default(), state })
    }
}

impl Loaded {
    /// If the bundle is a pack, adds a warning for each thing that the charts of these steps assumed wrongly.
    pub async fn compare_pack_with(
        &mut self,
        cluster: &Cluster,
        steps: &BTreeSet<String>,
    ) -> Result<(), Failure> {
        let packed =
            self.state.active().filter(|draft| self.state.is_packed(draft)).map(|draft| &draft.head.name);
        let packed: BTreeSet<_> = packed.filter(|name| steps.contains(*name)).collect();
        let assumptions = || self.state.assumptions.iter().filter(|it| packed.contains(&it.step));
        if assumptions().any(|it| !it.questions.is_empty()) {
            let (version, apis) = cluster.served_apis().await?;
            let warnings: Vec<_> = assumptions().flat_map(|it| it.differences(&version, &apis)).collect();
            self.warnings.0.extend(warnings);
            self.unseen_apis = UnseenApis::new(&self.state.assumptions, &apis);
        }
        Ok(())
    }
}

/// Fills in and checks the objects that were just read from `source`. They start at index `first`.
fn fill_objects(
    draft: &mut Draft,
    first: usize,
    source: &dyn Source,
    filler: Filler,
    texts: &SourceTexts,
    found: &mut Problems,
) {
    let (objects, placeholders) = (&mut draft.objects[first..], source.placeholders());
    for object in objects.iter_mut() {
        match placeholders {
            Placeholders::InFiles => {
                if object.is_secret() && sources::is_kustomize_output(&object.place.file) {
                    secret_data::decode(&mut object.value, has_placeholder_or_escape);
                }
                let lookalikes = filler.lookalikes(&object.value).into_iter();
                found.0.extend(lookalikes.map(|mistake| texts.problem(object, mistake).warning()));
                let mistakes = filler.fill(&mut object.value, &mut draft.stand_ins);
                found.0.extend(mistakes.into_iter().map(|mistake| texts.problem(object, mistake)));
            }
            Placeholders::InValues(_) if object.is_secret() => {
                secret_data::decode(&mut object.value, stand_in::is_in_text)
            }
            Placeholders::InValues(_) | Placeholders::Nowhere => {}
        }
        redact::register_object(&object.value);
    }
}

fn has_placeholder_or_escape(text: &str) -> bool {
    !text.is_empty() && syntax::parse_with_each(text) != Ok(vec![Piece::Text(text)])
}
