//! The last stage of resolving a bundle: it replaces the stand-ins with the real secrets and cluster values.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use secrecy::ExposeSecret;
use serde::Deserialize;

use super::{
    LateValues, Loaded,
    bundle_state::BundleState,
    draft::Draft,
    file::{Work, schema},
    locate::BundleOrigin,
    mirrors,
    placeholders::{
        chart_values, selectors, stand_in,
        stand_in::Substitution,
        syntax,
        syntax::{Placeholder, Scope},
    },
    releases, secret_data, sops,
};
use crate::{
    actions::{Action, Resolved, Step},
    bundle::Mistake,
    error::{Place, Problem, Problems},
    object::{Fields, Object, encoded, images::Mirrors, nulls, patch},
    redact,
    retry::duration,
    secrets::SecretSource,
    sources,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

type Lookup<'a> = &'a dyn Fn(&Placeholder) -> Option<&'a [u8]>;

impl Loaded {
    /// Returns the names of the steps that are not skipped.
    pub fn active_steps(&self) -> BTreeSet<String> {
        self.state.active().map(|draft| draft.head.name.clone()).collect()
    }

    /// Returns the secrets that these steps use, with the `--secret` overrides applied, and the keys
    /// that they need for encrypted files.
    pub fn secrets_used(&self, steps: &BTreeSet<String>) -> BTreeMap<String, SecretSource> {
        let mut used = sops::needs::keys(self.state.active(), steps);
        for draft in self.drafts(steps) {
            let unit = &self.state.units[draft.unit];
            for name in draft.stand_ins.names(Scope::Secrets) {
                used.extend(
                    unit.secrets.sources.get(&name).map(|source| (unit.secret_name(&name), source.clone())),
                );
            }
        }
        used
    }

    /// Returns the `cluster.*` names, such as `apiHost`, that these steps use and that no var overrides.
    pub fn cluster_values_used(&self, steps: &BTreeSet<String>) -> BTreeSet<String> {
        let names = self.drafts(steps).flat_map(|draft| draft.stand_ins.names(Scope::Cluster));
        names.filter(|name| self.state.root().vars.cluster_override(name).is_none()).collect()
    }

    /// Returns one line of text for each of these steps that replaces or removes something.
    pub fn removals(&self, steps: &BTreeSet<String>) -> Vec<String> {
        let line = |draft: &Draft| {
            let work = draft.work.as_ref()?;
            let (verb, things) = match work.replaces.as_slice() {
                [] => ("removes", work.action.get()?.spec().removes()),
                addons => ("replaces", addons.iter().map(ToString::to_string).collect()),
            };
            let line = format!("step {} {verb} {}", draft.head.name, things.join(", "));
            (!things.is_empty()).then(|| draft.stand_ins.explain(&line))
        };
        self.drafts(steps).filter_map(line).collect()
    }

    /// Returns the steps whose `adminPassword` is known without any secret, and so would be in a pack.
    pub fn plain_admin_passwords(&self) -> Vec<Place> {
        let is_plain = |draft: &&Draft| {
            draft.value["argocd"]["adminPassword"].as_str().is_some_and(|it| !stand_in::is_in_text(it))
        };
        self.state.active().filter(is_plain).map(|draft| draft.head.place.clone()).collect()
    }

    /// Counts the objects of all `apply` steps that are not skipped.
    pub fn object_count(&self) -> usize {
        self.state.active().map(|draft| draft.objects.len() + draft.encrypted.hidden_count()).sum()
    }

    fn drafts(&self, steps: &BTreeSet<String>) -> impl Iterator<Item = &Draft> {
        self.state.active().filter(|draft| steps.contains(&draft.head.name))
    }

    /// Returns every step, in the bundle's order. A value that is missing from `known` is replaced by a dummy
    /// value and marked as unknown.
    pub fn finish(self, known: &LateValues) -> Result<Vec<Step>, Problems> {
        let BundleState { units, origin, mut drafts, .. } = self.state;
        sops::decrypt::manifests(&mut drafts, &known.secrets, &origin)?;
        let (mut problems, mut steps) = (Problems::default(), Vec::new());
        for draft in drafts {
            let unit = &units[draft.unit];
            let lookup = |Placeholder { scope, name, .. }: &Placeholder| match scope {
                Scope::Secrets => known.secrets.get(&unit.secret_name(name)).map(ExposeSecret::expose_secret),
                Scope::Cluster => {
                    let given = units[0].vars.cluster_override(name);
                    given.or(known.cluster.get(name).map(String::as_str)).map(str::as_bytes)
                }
                Scope::LateVars => unit.vars.value(name).map(str::as_bytes),
                Scope::Vars | Scope::Each => None,
            };
            steps.push(finish_step(draft, &lookup, &origin, &mut problems));
        }
        amend_applied_objects(&mut steps);
        if problems.has_errors() { Err(problems) } else { Ok(steps) }
    }
}

fn finish_step(mut draft: Draft, lookup: Lookup, origin: &BundleOrigin, problems: &mut Problems) -> Step {
    let mut step = Step {
        head: draft.head.clone(),
        timeout: DEFAULT_TIMEOUT,
        namespace: None,
        wait: Default::default(),
        readiness: draft.readiness.rules.clone(),
        action: None,
        resolved: Resolved::default(),
    };
    if step.head.skipped {
        return step;
    }
    let mut objects = std::mem::take(&mut draft.objects);
    for object in &mut objects {
        let mistakes = finish_object(object, &draft, lookup).into_iter();
        problems
            .0
            .extend(mistakes.map(|it| Problem { hint: it.hint, ..Problem::at(&object.place, it.message) }));
    }
    let written = draft.value.clone();
    releases::fill_in(&mut objects, |value| drop(draft.stand_ins.substitute(value, lookup)));
    let Substitution { mut mistakes, mut unknown } = draft.stand_ins.substitute(&mut draft.value, lookup);
    let lacks_mirror = !draft.stand_ins.substitute(&mut draft.mirrors, lookup).unknown.is_empty();
    if !lacks_mirror {
        mistakes.extend(mirrors::check(&draft.mirrors));
    } else if draft.value.get("patch").is_some() {
        unknown.push("/patch".into());
    }
    let mirrors = Mirrors::from_pairs(&draft.mirrors);
    let mut mirrored = mirrors::rewrite_patches(&mirrors, &mut draft.value);
    mistakes.extend(selectors::left_empty(&written, &draft.value));
    mistakes.extend(schema::conform_step_keys(&mut draft.value, |_| false));
    draft.work = match Work::deserialize(&draft.value) {
        Ok(work) => Some(work),
        Err(error) => {
            mistakes.extend(mistakes.is_empty().then(|| Mistake::at("", error.to_string())));
            None
        }
    };
    if let Some(work) = &draft.work {
        mistakes.extend(work.check().into_iter().filter(|mistake| !unknown.contains(&mistake.pointer)));
        step.timeout =
            work.timeout.as_deref().and_then(|it| duration::parse(it).ok()).unwrap_or(step.timeout);
        step.namespace = work.namespace.clone();
        step.wait = work.wait.unwrap_or(step.wait);
        step.action = work.action.get().cloned();
        objects.extend(generate(&draft, !unknown.is_empty(), origin, problems));
        mirrored.extend(mirrors::rewrite_objects(&mirrors, &mut objects, lacks_mirror));
        let item_places = item_places(&draft, work, origin);
        step.resolved = Resolved {
            objects,
            replaces: work.replaces.clone(),
            recreate: work.recreate,
            keeps_fields: work.hand_over == Some(false),
            item_places,
            mirrored,
            unknown: unknown.into_iter().chain(draft.encrypted.pointers()).collect(),
        };
    }
    problems.0.extend(mistakes.into_iter().map(|mistake| draft.problem(origin, mistake)));
    step
}

/// Returns the objects that the action generates, patched and ready to be sent.
fn generate(
    draft: &Draft,
    has_unknowns: bool,
    origin: &BundleOrigin,
    problems: &mut Problems,
) -> Vec<Object> {
    let Some(mut objects) = draft.generate() else { return Vec::new() };
    let patches: Vec<_> = draft.patches(origin).into_iter().map(|(_, patch)| patch).collect();
    patch::apply_all(&patches, &mut objects, problems);
    for object in &mut objects {
        if object.is_secret() {
            // A patch may have added `stringData` to the Secret.
            secret_data::encode(&mut object.value);
        }
        object.has_unknowns = has_unknowns && shows_placeholder(object);
    }
    objects
}

/// Whether the object still contains the text of a placeholder, which means that its value is unknown.
fn shows_placeholder(object: &Object) -> bool {
    let data = object.value["data"].as_object().into_iter().flat_map(|data| data.values());
    let decoded = data.filter_map(|value| encoded::text(value.as_str()?));
    decoded.chain([object.value.to_string()]).any(|text| syntax::mentions(&text).next().is_some())
}

/// Returns the place in the bundle of each item in the action's list.
fn item_places(draft: &Draft, work: &Work, origin: &BundleOrigin) -> Vec<Place> {
    let Some((key, _)) = work.action.iter().next() else { return Vec::new() };
    let items = 0..draft.value[key].as_array().map_or(0, Vec::len);
    items.map(|index| origin.place(&draft.pointer(&format!("/{key}/{index}")))).collect()
}

/// Lets each action change the objects of the `apply` steps. See `Spec::amend`.
fn amend_applied_objects(steps: &mut [Step]) {
    let (mut actions, mut applied) = (Vec::new(), Vec::new());
    for Step { action, resolved, .. } in steps {
        match action {
            Some(Action::Apply(_)) => applied.push(&mut resolved.objects),
            action => actions.extend(action.as_ref()),
        }
    }
    for action in actions {
        applied.iter_mut().for_each(|objects| action.spec().amend(objects));
    }
}

fn finish_object(object: &mut Object, draft: &Draft, lookup: Lookup) -> Vec<Mistake> {
    let (mut login, whole_sections) = (Substitution::default(), secret_data::whole_sections(&object.value));
    let unquoted = chart_values::in_need_of_quotes(object, &draft.stand_ins, lookup);
    sources::complete_registry_secret(object, |config| login = draft.stand_ins.substitute(config, lookup));
    let Substitution { mut mistakes, unknown } = draft.stand_ins.substitute(&mut object.value, lookup);
    mistakes.extend(login.mistakes.into_iter().chain(unquoted));
    object.has_unknowns |= !unknown.is_empty() || !login.unknown.is_empty();
    whole_sections.into_iter().for_each(|section| secret_data::make_text(&mut object.value[section]));
    nulls::fill_empty_strings(&mut object.value, object.from_helm);
    if object.is_secret() {
        let found = secret_data::check(&object.value);
        mistakes.extend(found.into_iter().filter(|mistake| !unknown.contains(&mistake.pointer)));
        secret_data::encode(&mut object.value);
        if !object.has_unknowns {
            redact::register_object(&object.value);
        }
    }
    mistakes
}
