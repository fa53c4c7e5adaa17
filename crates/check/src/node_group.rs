//! Node group sizes that EKS will reject.

use remediator_core::capacity::{GroupId, OrderError, Sizes, order};
use remediator_core::check::reason::UPDATE_WILL_BE_REJECTED;
use remediator_core::outcome::Outcome;
use remediator_core::scope::{Job, Scope};
use remediator_core::text;

use crate::eval::{Config, Value};
use crate::group_sizes::{self, NODE_GROUP, sizes};
use crate::options::Options;
use crate::tfplan::Resource;
use crate::wording::{guess_note, shown, unknown_outcome};

/// An update that fails only because the live desired size is outside the new bounds.
pub struct Rejection {
    /// What to report if the group is not repaired.
    pub outcome: Outcome,
    pub group: GroupId,
    /// The group's account and region, if the plan has its ARN.
    pub scope: Option<Scope>,
    /// The update to make first.
    pub sizes: Sizes,
    /// The live desired size at the time of the plan.
    pub found: u32,
    /// An edit that the code may also need before the next plan can be applied.
    pub edit: Option<String>,
    /// Whether the group's name, region or sizes are marked sensitive.
    pub sensitive: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("--desired is outside the planned min_size and max_size of {0}")]
pub struct DesiredOutOfBounds(String);

/// Returns the findings that need an edit of the code, and those that an ordered update repairs.
pub fn check(config: &Config, options: Options) -> Result<(Vec<Outcome>, Vec<Rejection>), DesiredOutOfBounds> {
    let (mut outcomes, mut updates) = (Vec::new(), Vec::new());
    for group in config.plan.resources(NODE_GROUP) {
        let (live, sent) = (sizes(group.before()), sizes(group.after()));
        // The provider sends the sizes only when one has changed.
        if !group.is_new() && live == sent {
            continue;
        }
        let (Some(min), Some(desired), Some(max)) = (sent.min, sent.desired, sent.max) else {
            let (question, why) = ("whether EKS will accept its sizes", "a size is known only after the apply");
            outcomes.push(unknown_outcome(Job::Capacity, &group.address, question, why));
            continue;
        };
        let live_sizes = Sizes::around(live.min.unwrap_or(0), live.desired.unwrap_or(0), live.max.unwrap_or(0));
        let Err(error) = order(live_sizes, sent, None) else { continue };

        let configured = group_sizes::configured_desired(config, group);
        let hidden = group_sizes::has_sensitive_sizes(group) || configured.marks.sensitive;
        let problem = if hidden { "they are out of order".to_owned() } else { error.to_string() };
        let problem = format!("EKS will reject the sizes {}: {problem}.", shown(sent, hidden));

        // If Terraform itself sets the desired size, the next plan would set it again after a repair.
        let sets_desired = group.is_new() || live.desired != Some(desired);
        if sets_desired || matches!(error, OrderError::MaxZero | OrderError::MinAboveMax { .. }) {
            let fix = "Edit scaling_config so that min_size <= desired_size <= max_size, with max_size at least 1.";
            outcomes.push(rejected(group, problem).with_fix(fix));
        } else {
            updates.push(Update { group, min, found: desired, max, configured, hidden, problem });
        }
    }
    let is_only = updates.len() == 1;
    let rejections = updates.iter().map(|update| update.rejection(config, options, is_only));
    Ok((outcomes, rejections.collect::<Result<_, _>>()?))
}

fn rejected(group: &Resource, message: String) -> Outcome {
    Outcome::new(Job::Capacity, &group.address, UPDATE_WILL_BE_REJECTED, message)
}

/// Valid new bounds, sent with a live desired size that is outside them.
struct Update<'p> {
    group: &'p Resource,
    min: u32,
    found: u32,
    max: u32,
    /// The desired size in the code.
    configured: Value,
    /// Whether any size is marked sensitive.
    hidden: bool,
    problem: String,
}

/// Where the desired size of the repair comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Option,
    Code,
    State,
    Min,
    Max,
}

impl Update<'_> {
    fn fits(&self, size: &u32) -> bool {
        (self.min..=self.max).contains(size)
    }

    /// With several groups to repair, `--desired` applies only to those for which the code gives no usable size.
    fn desired(&self, config: &Config, given: Option<u32>, is_only: bool) -> (u32, Origin) {
        let in_code = self.configured.to_whole_number().filter(|size| self.fits(size));
        let in_state = || sizes(config.plan.before_drift(self.group)?).desired.filter(|size| self.fits(size));
        match (given.filter(|_| is_only || in_code.is_none()), in_code) {
            (Some(size), _) => (size, Origin::Option),
            _ if self.found > self.max => (self.max, Origin::Max),
            (None, Some(size)) => (size, Origin::Code),
            (None, None) => in_state().map_or((self.min, Origin::Min), |size| (size, Origin::State)),
        }
    }

    fn explain(&self, origin: Origin) -> String {
        let why_not_code = match self.configured.to_whole_number() {
            Some(_) => "The size in the code is outside the bounds".to_owned(),
            None => format!("The size in the code is unknown: {}", self.configured.why_not("a whole number")),
        };
        match origin {
            Origin::Option => " The desired size is from --desired.".to_owned(),
            Origin::Code if self.configured.marks.guess.is_some() => {
                guess_note("The desired size", &self.configured.marks)
            }
            Origin::Code => " The desired size is from the code.".to_owned(),
            Origin::State => format!(" The desired size is the last one that Terraform recorded. {why_not_code}."),
            Origin::Min => format!(" The desired size is the nearest that fits. {why_not_code}."),
            Origin::Max => " The desired size is the new max, which keeps the most nodes.".to_owned(),
        }
    }

    fn rejection(&self, config: &Config, options: Options, is_only: bool) -> Result<Rejection, DesiredOutOfBounds> {
        let Self { group, min, found, max, hidden, .. } = *self;
        let (desired, origin) = self.desired(config, options.desired, is_only);
        let out_of_bounds = || DesiredOutOfBounds(text::escape_line(&group.address).into_owned());
        let sizes = Sizes::new(min, desired, max).ok_or_else(out_of_bounds)?;
        let shrinks = !hidden && desired < found;
        let message = format!(
            "{} The plan keeps the live desired size. Set {} first. Then a new plan can be applied.{}{}",
            self.problem,
            shown(sizes, hidden),
            self.explain(origin),
            if shrinks { " This terminates nodes without regard to pod disruption budgets." } else { "" },
        );

        // A plan does not show `ignore_changes`.
        let edit = (self.configured.to_whole_number() != Some(desired)).then(|| {
            format!("Unless ignore_changes covers desired_size, set it to {} in the code too.", shown(desired, hidden))
        });
        let mut lines = vec!["Run this check again with --fix, then plan again.".to_owned()];
        if matches!(origin, Origin::State | Origin::Min | Origin::Max) {
            lines.push("To choose another desired size, add --desired N.".to_owned());
        }
        let command = group_sizes::scale_command(config, group, sizes, options).filter(|_| !hidden);
        lines.extend(command.map(|command| format!("Or set the sizes yourself:\n{command}")));
        lines.extend(edit.clone());
        Ok(Rejection {
            outcome: rejected(group, message).with_fix(lines.join("\n")),
            group: group_sizes::id(group),
            scope: group.before().get("arn").text().and_then(Scope::from_arn),
            sizes,
            found,
            edit,
            sensitive: hidden || group_sizes::has_sensitive_name(config, group),
        })
    }
}
