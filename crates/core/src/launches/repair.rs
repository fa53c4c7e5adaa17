//! Turns a problem into the overrides to write, or into the reason why a person must act.

use serde_json::json;

use super::diagnose::{Problem, ProblemKind};
use super::fix::ExtraTag;
use super::input::{PlanInput, SubstitutionInput};
use super::model::source::{Distribution, LaunchSource, LaunchTemplateRef, MixedInstancesPolicy, types_of};
use super::preconditions::{check_preconditions, no_substitute};
use super::report::{control_plane_note, outcome, remove_zones_advice, with_undo};
use super::restore::plan_rollback;
use super::select::overrides::OverridesBuilder;
use super::select::rank::RejectedCandidate;
use super::state::{AppliedRepair, PendingRepair, REPAIR_ACTION};
use super::write::{SetInstanceTypes, Update};
use super::{edit, fix, nodegroup, reason};
use crate::change::Change;
use crate::command;
use crate::fix::{Fix, Reader};
use crate::outcome::Outcome;
use crate::plan::Trigger;
use crate::scope::Job;
use crate::text::{join_and, shell_quote};

/// The write to make, or the outcome that says why none is made.
pub(super) fn plan_repair(
    input: &PlanInput<'_>,
    problem: &Problem,
    source: &LaunchSource,
    details: &SubstitutionInput,
) -> Result<SetInstanceTypes, Box<Outcome>> {
    let PlanInput { group, state, env, .. } = *input;
    let built = OverridesBuilder::build(input, &problem.kind, source, details);
    let rejected = candidate_list(&built.rejected);
    let report = |reason, message: String, fix: Fix| {
        let message = format!("{} {message}{}", problem.description, control_plane_note(group));
        let outcome = outcome(group, reason, message).with_fix(fix).with_details(&rejected);
        Err(Box::new(state.applied.iter().fold(outcome, |outcome, repair| with_undo(outcome, repair, env))))
    };
    let remove_zones = remove_zones_advice(input);
    if built.added.is_empty() {
        if let Some(repair) = state.unconfirmed() {
            return plan_rollback(input, problem, repair, &remove_zones);
        }
        let (reason, message, fix) = no_substitute(input, source, details, &built);
        let mut fix = Fix::from(fix) + remove_zones;
        let is_explain = env.is_dry_run && env.trigger == Trigger::Event;
        if !rejected.is_empty() && !is_explain {
            let explain = format_args!("explain {}", shell_quote(&group.arn));
            fix += Fix::from("\nTo see why the closest types do not fit: ")
                + command::remediator(&env.scope.region, env.settings.table.as_deref(), explain);
        }
        return report(reason, message, fix);
    }

    let substitutes = join_and(built.added.iter().map(|each| &each.to));
    let notes: String = built.notes.iter().map(|note| format!(" {note}")).collect();
    if let Some((cluster, name)) = group.nodegroup() {
        let message =
            format!("EKS cannot change the types of the node group {name}. A new one can use {substitutes}.{notes}");
        let fix = nodegroup::replacement(cluster, name, details.nodegroup.as_ref(), &types_of(&built.overrides));
        return report(reason::REPLACE_NODEGROUP, message, fix.into());
    }
    let users_source = state.applied.as_ref().map_or(source, AppliedRepair::users_source);
    let template = match check_preconditions(input, problem, source, details) {
        Ok(template) => template.clone(),
        Err((reason, because)) => {
            let tag = (reason == reason::LAUNCH_TAG_MISSING).then(ExtraTag::opt_in);
            let mut edit = fix::permanent(&env.scope.region, group, users_source, &built.overrides, tag);
            if reason == reason::NO_SAFE_CHANGE && built.overrides.len() > 1 {
                edit += "\nChange the setting that the message names before you add overrides.";
            }
            return report(reason, format!("{substitutes} would fit. {because}{notes}"), edit + remove_zones);
        }
    };

    let action = built.describe();
    let suspension = match (group.is_launch_suspended_by_person(), group.resumable_processes()) {
        (true, _) => " A person has suspended the group's launches, and they stay suspended.".to_owned(),
        (false, processes) if processes.is_empty() => String::new(),
        (false, processes) => format!(" The repair also resumes {}, which AWS suspended.", join_and(processes)),
    };
    let (why, notes) = (&problem.description, format!("{notes}{suspension}"));
    let mut repair = next_repair(input, problem, source, built, template);
    let fix = edit::permanent_fix(input, users_source, &repair.source);
    (repair.fix, repair.not_chosen) = (fix.render(Reader::Single), rejected.clone());
    let change = history_entry(input, problem, &repair);
    repair.changes.push(change.id.clone());

    let message = format!("Changed the group to {action}. {why}{notes}");
    let update = Update::Repair(Box::new(PendingRepair { lease: None, change, repair, message }));
    let success = update.outcome(group, env);
    let intent = format!("Would {action}. {why}{notes}{}", control_plane_note(group));
    let intent = outcome(group, success.reason, intent).with_fix(fix).with_details(&rejected);
    Ok(SetInstanceTypes { update, intent, success, group: group.clone(), roles: Vec::new() })
}

/// The repair as it is stored, without its texts. It continues an unconfirmed repair, and otherwise follows the confirmed one.
fn next_repair(
    input: &PlanInput<'_>,
    problem: &Problem,
    source: &LaunchSource,
    built: OverridesBuilder,
    template: LaunchTemplateRef,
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
        fix: String::new(),
        not_chosen: String::new(),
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

fn candidate_list(candidates: &[RejectedCandidate]) -> String {
    let lines: String = candidates.iter().map(|candidate| format!("\n  {candidate}")).collect();
    if candidates.is_empty() { lines } else { format!("Types that do not fit:{lines}") }
}
