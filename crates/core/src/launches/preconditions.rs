//! Why a group that needs a substitute does not get one.

use super::diagnose::Problem;
use super::input::{PlanInput, SubstitutionInput};
use super::model::catalog::Feature;
use super::model::source::{LaunchSource, LaunchTemplateData, LaunchTemplateRef};
use super::policy::{OptIn, allowed_types};
use super::reason;
use super::report::HAS_KEEP;
use super::restore::CHOOSE_YOURSELF;
use super::select::overrides::{MAX_OVERRIDES, MAX_SUBSTITUTES, OverridesBuilder};
use super::state::UNDO_HOLD;
use crate::reason::{KEPT, NOT_OPTED_IN, Reason};
use crate::text::join_and;
use crate::time::format_time;

/// After this many reverts in a day, the tool that owns the group would only revert the repair again.
const MAX_REVERTS: usize = 3;

/// The template to put the overrides on, or why the function may not write them.
pub(super) fn check_preconditions<'a>(
    input: &PlanInput<'_>,
    problem: &Problem,
    source: &'a LaunchSource,
    details: &SubstitutionInput,
) -> Result<&'a LaunchTemplateRef, (Reason, String)> {
    let PlanInput { group, state, env, .. } = *input;
    let any = |test: fn(&LaunchTemplateData) -> bool| details.specs.iter().any(|spec| test(&spec.template));
    let is_plain = matches!(source, LaunchSource::Template(_));
    let opt_in = group.opt_in();
    let held_until = state.undone_at.map(|at| at + UNDO_HOLD).filter(|until| *until > env.now);

    match opt_in {
        OptIn::Kept => return Err((KEPT, HAS_KEEP.to_owned())),
        OptIn::Refused => return Err((NOT_OPTED_IN, "The tag remediator:launch refuses a repair.".to_owned())),
        _ => {}
    }
    let Some(template) = source.template() else {
        let because = "A launch configuration cannot be edited, and takes no overrides.";
        return Err((reason::NO_SAFE_CHANGE, because.to_owned()));
    };
    Err(if let Some(operator) = &group.operator {
        (reason::NO_SAFE_CHANGE, format!("Only {operator} may change the group."))
    } else if is_plain && any(|template| template.features.contains(&Feature::Spot)) {
        (reason::NO_SAFE_CHANGE, "A template that requests Spot Instances cannot be used with overrides.".to_owned())
    } else if is_plain && group.warm_pool {
        (reason::NO_SAFE_CHANGE, "The group has a warm pool, which may not work with overrides.".to_owned())
    } else if any(|template| template.reserved) {
        (reason::NO_SAFE_CHANGE, "The template names a capacity reservation, which is for one type only.".to_owned())
    } else if opt_in == OptIn::Absent {
        (reason::LAUNCH_TAG_MISSING, "The group has no remediator:launch tag.".to_owned())
    } else if state.reverts_in_last_day(env.now) >= MAX_REVERTS {
        (reason::REPAIR_REVERTED, "The repair was reverted three times in a day, so it is not made again.".to_owned())
    } else if let Some(until) = held_until {
        (reason::REPAIR_HELD, format!("A repair was undone, so none is made until {}.", format_time(until)))
    } else if !problem.is_urgent {
        let because = "The group is at its desired size, so it is changed only after a launch fails.";
        (reason::TYPE_NOT_OFFERED, because.to_owned())
    } else {
        return Ok(template);
    })
}

/// The reason, the message and the fix for a group that gets no substitute.
pub(super) fn no_substitute(
    input: &PlanInput<'_>,
    source: &LaunchSource,
    details: &SubstitutionInput,
    built: &OverridesBuilder,
) -> (Reason, String, String) {
    let PlanInput { group, state, .. } = *input;
    let tried: Vec<_> = state.substitutions().iter().map(|each| &each.to).chain(&state.refused).collect();
    let (reason, message, fix) = if tried.len() >= MAX_SUBSTITUTES || !state.refused.is_empty() {
        (
            reason::SUBSTITUTES_FAILED,
            format!("No other substitute is tried after {}.", join_and(tried)),
            CHOOSE_YOURSELF,
        )
    } else if details.specs.is_empty() || source.has_requirements() {
        let message = "The group chooses its types by instance requirements, which remediator does not edit.";
        (reason::NO_SAFE_CHANGE, message.to_owned(), "Widen its instance_requirements, or add a zone.")
    } else if source.overrides().len() >= MAX_OVERRIDES && built.rejected.is_empty() {
        let message = format!("The group has {MAX_OVERRIDES} overrides, and Auto Scaling accepts no more.");
        (reason::NO_SAFE_CHANGE, message, "Remove an override that the group does not need.")
    } else if built.lacks_image {
        let fix = "Check that the image still exists and is shared with this account. \
                   If the template names it by an SSM parameter, allow this role ssm:GetParameters on that.";
        (reason::IMAGE_UNKNOWN, "The group's image cannot be read, so no substitute can be checked.".to_owned(), fix)
    } else if let Some(name) = input.types.iter().find(|name| !details.catalog.contains_key(name)) {
        let message = format!("EC2 does not describe {name}, so no substitute can be compared with it.");
        (reason::NO_SUBSTITUTE, message, "Correct the type's name, or choose its successor.")
    } else {
        let (limit, fix) = match allowed_types(&group.tags) {
            Ok(Some(_)) => ("in remediator:types", "Add a type that fits to remediator:types."),
            _ => (
                "within twice the vCPUs and 2.5 times the memory",
                "To allow a larger type, or one with no instance store, name it in the group's remediator:types tag.",
            ),
        };
        (reason::NO_SUBSTITUTE, format!("No other type {limit} fits."), fix)
    };
    (reason, message, fix.to_owned())
}
