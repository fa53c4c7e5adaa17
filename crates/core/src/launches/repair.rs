//! Turns a problem into the overrides to write, or into the reason why a person must act.

use serde_json::json;

use super::diagnose::{Problem, ProblemKind};
use super::input::{PlanInput, SubstitutionInput};
use super::model::source::{Distribution, LaunchSource, LaunchTemplateRef, MixedInstancesPolicy, types_of};
use super::preconditions::{check_preconditions, no_substitute};
use super::report::{control_plane_note, outcome, remove_zones_advice, with_undo};
use super::restore::plan_rollback;
use super::select::overrides::OverridesBuilder;
use super::select::rank::RejectedCandidate;
use super::state::{AppliedRepair, PendingRepair, REPAIR_ACTION};
use super::write::{SetInstanceTypes, Update};
use super::{fix, nodegroup, reason};
use crate::change::Change;
use crate::fix::{Fix, Reader};
use crate::outcome::Outcome;
use crate::scope::Job;
use crate::text::join_and;

/// The write to make, or the outcome that says why none is made.
pub(super) fn plan_repair(
    input: &PlanInput<'_>,
    problem: &Problem,
    source: &LaunchSource,
    details: &SubstitutionInput,
) -> Result<SetInstanceTypes, Box<Outcome>> {
    let PlanInput { group, state, env, .. } = *input;
    let report = |reason, message: String, fix: Fix| {
        let outcome = outcome(group, reason, format!("{} {message}", problem.description)).with_fix(fix);
        Err(Box::new(state.applied.iter().fold(outcome, |outcome, repair| with_undo(outcome, repair, env))))
    };
    let built = OverridesBuilder::build(input, &problem.kind, source, details);
    let remove_zones = remove_zones_advice(input);
    if built.added.is_empty() {
        let rest = format!("{remove_zones}{}", candidate_list("Types that do not fit", &built.rejected));
        if let Some(repair) = state.unconfirmed() {
            return plan_rollback(input, problem, repair, &rest);
        }
        let (reason, message, fix) = no_substitute(input, source, details, &built);
        return report(reason, message, Fix::from(fix) + rest);
    }

    let substitutes = join_and(built.added.iter().map(|each| &each.to));
    let notes: String = built.notes.iter().map(|note| format!(" {note}")).collect();
    if let Some((cluster, name)) = group.nodegroup() {
        let message =
            format!("EKS cannot change the types of the node group {name}. A new one can use {substitutes}.{notes}");
        let fix = nodegroup::replacement(cluster, name, details.nodegroup.as_ref(), &types_of(&built.overrides));
        return report(reason::REPLACE_NODEGROUP, message, fix.into());
    }
    let users_source =
        state.applied.iter().flat_map(AppliedRepair::with_earlier).last().map_or(source, |it| &it.original);
    let edit = fix::permanent(&env.scope.region, group, users_source, &built.overrides);
    let not_chosen = candidate_list("Other types that were not chosen", &built.rejected);
    let template = match check_preconditions(input, problem, source, details) {
        Ok(template) => template.clone(),
        Err((reason, because)) => {
            let advice = match reason {
                reason::LAUNCH_TAG_MISSING => Fix::from("\n") + fix::opt_in(&env.scope.region, group),
                reason::NO_SAFE_CHANGE if built.overrides.len() > 1 => {
                    "\nChange the setting that the message names before you add overrides.".into()
                }
                _ => Fix::default(),
            };
            let message = format!("{substitutes} would fit. {because}{notes}");
            return report(reason, message, edit + advice + format!("{remove_zones}{not_chosen}"));
        }
    };

    let action = built.describe();
    let suspension = match (group.is_launch_suspended_by_person(), group.resumable_processes()) {
        (true, _) => " A person has suspended the group's launches, and they stay suspended.".to_owned(),
        (false, processes) if processes.is_empty() => String::new(),
        (false, processes) => format!(" The repair also resumes {}, which AWS suspended.", join_and(processes)),
    };
    let (why, notes) = (&problem.description, format!("{notes}{suspension}{}", control_plane_note(group)));
    let fix = edit + format!("\n{}{remove_zones}", fix::revert_warning(group));
    let mut repair = next_repair(input, problem, source, built, template, fix.render(Reader::Single));
    let change = history_entry(input, problem, &repair);
    repair.changes.push(change.id.clone());

    let message = format!("{why} Repair: {action}, in this group only.{notes}");
    let intent_fix = fix + &not_chosen;
    let update = Update::Repair(Box::new(PendingRepair { lease: None, change, repair, message }));
    let success = update.outcome(group, env);
    let intent = outcome(group, success.reason, format!("Would {action}, in this group only. {why}{notes}"));
    let success_fix = success.fix.clone().unwrap_or_default() + not_chosen;
    Ok(SetInstanceTypes {
        update,
        intent: intent.with_fix(intent_fix),
        success: success.with_fix(success_fix),
        group: group.clone(),
        roles: Vec::new(),
    })
}

/// The repair as it is stored. It continues an unconfirmed repair, and otherwise follows the confirmed one.
fn next_repair(
    input: &PlanInput<'_>,
    problem: &Problem,
    source: &LaunchSource,
    built: OverridesBuilder,
    template: LaunchTemplateRef,
    fix: String,
) -> AppliedRepair {
    let PlanInput { state, env, .. } = *input;
    let distribution = source.distribution().cloned().unwrap_or_else(Distribution::on_demand);
    let kept = state.substitutions().iter().filter(|each| !built.removed.contains(&each.to)).cloned();
    let first_try = AppliedRepair {
        at: env.now,
        original: source.clone(),
        source: LaunchSource::Mixed(MixedInstancesPolicy { template, overrides: built.overrides, distribution }),
        substitutions: kept.chain(built.added).collect(),
        is_for_shortage: problem.kind == ProblemKind::Shortage,
        failed: Vec::new(),
        tries: 1,
        earlier_activities: AppliedRepair::latest_activity_ids(env.now, input.activities),
        confirmed: false,
        changes: Vec::new(),
        fix,
        previous: state.applied.clone().map(Box::new),
    };
    let Some(earlier) = state.unconfirmed().cloned() else { return first_try };
    let AppliedRepair { original, failed, tries, changes, previous, .. } = earlier;
    AppliedRepair {
        original,
        failed: [failed, built.removed].concat(),
        tries: tries + 1,
        changes,
        previous,
        ..first_try
    }
}

fn history_entry(input: &PlanInput<'_>, problem: &Problem, repair: &AppliedRepair) -> Change {
    // A retry of the same repair uses the history entry of the earlier try.
    let earlier_try = input.state.pending.as_ref().filter(|pending| pending.repair.source == repair.source);
    let at = earlier_try.map_or(input.env.now, |pending| pending.change.at);
    Change {
        summary: format!("Set the instance types to {}", join_and(repair.source.override_types())),
        cause: problem.description.clone(),
        before: json!(repair.original),
        after: json!(repair.source),
        ..Change::new(Job::Launches, &input.group.arn, REPAIR_ACTION, at)
    }
}

fn candidate_list(title: &str, candidates: &[RejectedCandidate]) -> String {
    let lines: String = candidates.iter().map(|candidate| format!("\n  {candidate}")).collect();
    if candidates.is_empty() { lines } else { format!("\n{title}:{lines}") }
}
