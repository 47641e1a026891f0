//! The state that the stages of resolving share, and the check that it holds no errors.

use std::collections::BTreeMap;

use super::{
    assumptions::Assumption, draft::Draft, inputs::Leniency, locate::BundleOrigin,
    placeholders::syntax::Scope, unit::Unit,
};
use crate::{
    bundle::Mistake,
    error::{Problem, Problems},
};

#[derive(Default)]
pub struct BundleState {
    /// The bundle itself, and then each bundle that it includes.
    pub units: Vec<Unit>,
    pub origin: BundleOrigin,
    pub drafts: Vec<Draft>,
    /// What each chart was told about the cluster. Before loading, these are the packs'.
    pub assumptions: Vec<Assumption>,
    pub problems: Problems,
}

impl BundleState {
    /// Returns the steps that are not skipped.
    pub fn active(&self) -> impl Iterator<Item = &Draft> {
        self.drafts.iter().filter(|draft| !draft.head.skipped)
    }

    /// Returns the outermost bundle. It alone holds the user's inputs, such as `--var cluster.name`.
    pub fn root(&self) -> &Unit {
        &self.units[0]
    }

    pub fn is_packed(&self, draft: &Draft) -> bool {
        self.units[draft.unit].files.record().is_some()
    }

    /// Returns all problems found so far, sorted by file and line. The result is `Ok` if all are warnings.
    pub fn check_problems(&self, leniency: Leniency) -> Result<Problems, Problems> {
        let mut problems = self.problems.0.clone();
        problems.extend(self.missing_vars(leniency.missing_vars));
        problems.extend(super::lint::flux_instance::syncs_before_hand_over(self.active()));
        for problem in &mut problems {
            for draft in &self.drafts {
                problem.message = draft.stand_ins.explain(&problem.message);
                problem.hint = problem.hint.as_deref().map(|hint| draft.stand_ins.explain(hint));
            }
        }
        problems.sort_by(|a, b| (&a.place, &a.message).cmp(&(&b.place, &b.message)));
        problems.dedup();
        let problems = Problems(problems);
        if problems.has_errors() { Err(problems) } else { Ok(problems) }
    }

    /// Reports the vars that are needed but have no value. A var is needed only if a step that may run uses
    /// it, directly or in the source of a secret.
    fn missing_vars(&self, can_come_later: bool) -> impl Iterator<Item = Problem> {
        let mut needed_by = BTreeMap::new();
        for draft in self.active() {
            let unit = &self.units[draft.unit];
            let late =
                draft.stand_ins.names(Scope::LateVars).into_iter().filter(|it| unit.vars.value(it).is_none());
            let mut vars = unit.vars.declarations(late.chain(draft.stand_ins.names(Scope::Vars)));
            vars.extend(draft.undecided_by.iter().chain(&draft.missing_vars).cloned());
            for secret in draft.stand_ins.names(Scope::Secrets) {
                vars.extend(unit.secrets.missing_vars.get(&secret).into_iter().flatten().cloned());
            }
            for var in vars {
                needed_by.entry(var).or_insert(&draft.head.name);
            }
        }
        needed_by.into_iter().map(move |(declaration, step)| {
            let (parent, var) = declaration.rsplit_once('/').unwrap_or_default();
            let message = format!("the var `{var}` has no value, and step {step} needs it");
            let hint = match parent {
                "/vars" => {
                    let when = if can_come_later { ", now or when the pack runs" } else { "" };
                    format!("give it with `--var {var}=VALUE` or in a --var-file{when}")
                }
                _ => "give it under `vars`, in the step that includes this bundle".into(),
            };
            let problem = self.origin.problem(Mistake::hinted(&declaration, message, hint));
            Problem { is_warning: can_come_later, ..problem }
        })
    }
}
