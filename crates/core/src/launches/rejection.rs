//! What it means when Auto Scaling denies or rejects an update of the launch settings.

use super::fix;
use super::model::activity::{FailureKind, names_type};
use super::model::asg::LaunchGroup;
use super::model::catalog::TypeName;
use super::reason;
use super::report::outcome;
use crate::call::{AwsError, ErrorKind};
use crate::change::Change;
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::reason::{ACCESS_DENIED, AWS_REFUSED};
use crate::tags::LAUNCH;
use crate::text::{escape_line, join_and};

/// Auto Scaling has one message for all of these.
const TEMPLATE_CAUSES: &str = "Check that ec2:RunInstances and ec2:CreateTags are allowed, that the image is shared \
    with this account, and that no service control policy forbids the type. To choose other types, list them in the \
    group's remediator:types tag.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// AWS's code and message, as a clause.
    cause: String,
    is_denial: bool,
    is_in_use: bool,
}

impl Rejection {
    /// `None` if the error is not about the update.
    pub fn of(error: &AwsError) -> Option<Self> {
        let (is_denial, is_in_use) = (error.kind == ErrorKind::AccessDenied, error.kind == ErrorKind::InUse);
        let is_about_update = !error.is_retryable() && error.code != AwsError::NO_CREDENTIALS;
        is_about_update.then(|| Self { cause: error.cause(), is_denial, is_in_use })
    }

    pub fn is_template_denial(&self) -> bool {
        self.is_denial && ["launch template", "PassRole"].iter().any(|words| self.cause.contains(words))
    }

    /// A refusal during an instance refresh is a `ValidationError`, so only its message identifies it.
    pub(super) fn is_busy(&self) -> bool {
        self.is_in_use || self.cause.to_lowercase().contains("instance refresh")
    }

    /// Those of the new substitutes that caused the rejection.
    pub(super) fn refused_types(&self, added: &[&TypeName]) -> Vec<TypeName> {
        let named: Vec<_> = added.iter().copied().filter(|name| names_type(&self.cause, name)).cloned().collect();
        match FailureKind::of(&self.cause) {
            FailureKind::TypeRefused(_) if named.is_empty() => added.iter().copied().cloned().collect(),
            FailureKind::Blocked(_) => Vec::new(),
            _ => named,
        }
    }

    /// `edit` makes the same change by hand. An undo runs with the operator's rights, and not the function's.
    pub(super) fn outcome(
        &self,
        (group, roles): (&LaunchGroup, &[String]),
        change: &Change,
        edit: Option<&str>,
        is_undo: bool,
    ) -> Outcome {
        let failed =
            format!("autoscaling:UpdateAutoScalingGroup failed: {}. The change was: {}.", self.cause, change.summary);
        let message = if is_undo { failed } else { format!("{} {failed}", change.cause) };
        if self.is_busy() {
            let message =
                format!("The group cannot be updated until its instance refresh or other change ends. {message}");
            return outcome(group, reason::ASG_CHANGING, message);
        }
        let (has_roles, roles) = (!roles.is_empty(), escape_line(&join_and(roles)).into_owned());
        let add_role = format!("Add {roles} to passable_role_arns (Terraform) or PassableRoleArns (SAM).");
        // IAM ignores the letter case of a tag key, but not spaces around it.
        let has_padded_key = !group.tags.iter().any(|(key, _)| key.eq_ignore_ascii_case(LAUNCH.key));
        let (reason, advice) = match self.is_template_denial() {
            true if !has_roles => (ACCESS_DENIED, TEMPLATE_CAUSES.to_owned()),
            true if is_undo => {
                (ACCESS_DENIED, format!("Check that you have iam:PassRole on {roles}. {TEMPLATE_CAUSES}"))
            }
            true if self.cause.contains("PassRole") => (reason::ROLE_NOT_PASSABLE, add_role),
            true => (
                reason::ROLE_NOT_PASSABLE,
                format!("{add_role}\nIf the role is already there, the denial has another cause. {TEMPLATE_CAUSES}"),
            ),
            false if self.is_denial && has_padded_key && !is_undo => {
                (ACCESS_DENIED, format!("Remove the spaces from the group's tag key {}.", LAUNCH.key))
            }
            false if self.is_denial => (
                ACCESS_DENIED,
                "Allow autoscaling:UpdateAutoScalingGroup for this role, or find the policy that denies it.".to_owned(),
            ),
            false => (AWS_REFUSED, "Correct what AWS names in the group's launch settings.".to_owned()),
        };
        let edit = edit
            .map(|edit| Fix::from("\nOr make the change yourself:\n") + fix::recorded(group, edit))
            .unwrap_or_default();
        outcome(group, reason, format!("The instance types could not be changed. {message}"))
            .with_fix(Fix::from(advice) + edit)
    }
}
