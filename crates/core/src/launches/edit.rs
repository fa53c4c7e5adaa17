//! The edit that a person still has to make in the tool that owns the group.
//!
//! `kops update` applies the whole instance group, so an edit of the size alone would revert a repair. That is why
//! this job, and not `capacity`, reports the size of a kops control plane.

use super::fix::{self, ExtraTag};
use super::input::{Lookup, Observation, PlanInput};
use super::model::asg::LaunchGroup;
use super::model::catalog::TypeName;
use super::model::source::LaunchSource;
use super::policy::OptIn;
use super::reason;
use super::report::{control_plane_note, outcome, remove_zones_advice};
use super::select::rank::MissingOffering;
use super::state::AppliedRepair;
use crate::fix::Fix;
use crate::iac::Tool;
use crate::outcome::Outcome;
use crate::plan::Report;
use crate::text::join_and;

const SUBJECT: &str = "launch-edit";

/// The edit that makes `repaired` permanent. `original` is what the user wrote.
pub(super) fn permanent_fix(input: &PlanInput<'_>, original: &LaunchSource, repaired: &LaunchSource) -> Fix {
    let (group, types) = (input.group, repaired.override_types());
    // With such an edit the tool writes what the repair wrote, so only a tag can show that the edit was made.
    let is_invisible = types.len() > 1 || !original.overrides().is_empty();
    let replaces_group = matches!(Tool::of(&group.tags), Tool::Eksctl { .. } | Tool::Beanstalk { .. });
    let tag = (is_invisible && !replaces_group).then(|| ExtraTag::permanent_types(&types));
    fix::permanent(&input.env.scope.region, group, original, repaired.overrides(), tag)
        + format!("\n{}{}", fix::revert_warning(group), remove_zones_advice(input))
}

/// Asks for the edit that makes the repair permanent. It is notified once for each change.
pub(super) fn request(group: &LaunchGroup, repair: &AppliedRepair, fix: Fix) -> Report {
    let message = format!(
        "The repair needs an edit to stay in effect. The group launches {}, and its own settings do not say so yet.{}",
        join_and(repair.source.override_types()),
        control_plane_note(group)
    );
    let outcome = outcome(group, reason::EDIT_NEEDED, message).with_fix(fix).with_details(&repair.not_chosen);
    let change = repair.changes.last().map(|id| id.as_str()).unwrap_or_default();
    Report::notice(outcome, SUBJECT, format!("{change} {}", group.has_wrong_control_plane_size()))
}

/// The edit that is still needed for a group that needs no new substitute.
pub(super) fn remaining(observed: &Observation, input: &PlanInput<'_>) -> Result<Option<Report>, Lookup> {
    let PlanInput { group, state, env, .. } = *input;
    let has_wrong_size = group.has_wrong_control_plane_size() && group.is_diagnosed();
    // The function has asked for the edit with the repair, and does not repeat that in every sweep.
    if !env.is_dry_run && !has_wrong_size {
        return Ok(None);
    }
    let template_type = || observed.template_type.as_ref().map(Option::as_ref).ok_or(Lookup::TemplateType);
    match (&state.applied, &group.source) {
        _ if group.confirms_types(input.types) => {}
        (Some(repair), _) => {
            let original = repair.users_source();
            let is_in_template =
                original.overrides().is_empty() && matches!(input.types, [only] if template_type()? == Some(only));
            if !is_in_template {
                return Ok(Some(request(group, repair, permanent_fix(input, original, &repair.source))));
            }
        }
        (None, Some(live @ LaunchSource::Mixed(policy)))
            if env.settings.table.is_none() && matches!(group.opt_in(), OptIn::Repair(_)) =>
        {
            let original = LaunchSource::Template(policy.template.clone());
            if let Some(found) = template_type()?.and_then(|name| unrecorded(input, name, &original, live)) {
                return Ok(Some(found.into()));
            }
        }
        (None, _) => {}
    }
    Ok(wrong_size(group).filter(|_| has_wrong_size).map(|found| Report::notice(found, SUBJECT, "")))
}

/// Without the table, a repair is recognised by overrides on a template whose own type cannot launch in any zone.
fn unrecorded(input: &PlanInput<'_>, name: &TypeName, original: &LaunchSource, live: &LaunchSource) -> Option<Outcome> {
    let PlanInput { group, types, offerings, .. } = *input;
    let gap = MissingOffering::find(std::slice::from_ref(name), &group.zones, offerings).pop()?;
    (gap.is_missing_everywhere(&group.zones) && !types.is_empty() && !types.contains(name)).then(|| {
        let message = format!(
            "The group's launch template still names {name}. {gap}, and only the overrides let the group launch {}.{}",
            join_and(types),
            control_plane_note(group)
        );
        outcome(group, reason::EDIT_NEEDED, message).with_fix(permanent_fix(input, original, live))
    })
}

fn wrong_size(group: &LaunchGroup) -> Option<Outcome> {
    let Tool::Kops { cluster, instance_group } = Tool::of(&group.tags) else { return None };
    let message = format!("The control plane group does not have a size of 1.{}", control_plane_note(group));
    let edit = fix::kops(instance_group, cluster, &[], false, group.control_plane_bounds());
    Some(outcome(group, reason::CONTROL_PLANE_SIZE, message).with_fix(edit))
}
