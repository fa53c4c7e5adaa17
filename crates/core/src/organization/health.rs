//! The checks of `doctor --account`: each turns what was read in a member account into outcomes.

use super::member::MemberState;
use super::messages::invalid_role_tag;
use super::reason::ACCOUNT_NOT_SWEPT;
use super::role_tags::member_settings;
use crate::command::aws;
use crate::deployment::reason::{CHECK_PASSED, NO_LOGGING_TRAIL, PART_MISSING, TRIGGER_DISABLED};
use crate::deployment::{ResourceNames, Rule};
use crate::outcome::Outcome;
use crate::scope::{Job, Scope};
use crate::settings::{Mode, Settings};
use crate::text::{pluralize, shell_quote};

const DEPLOY_AGAIN: &str = "Deploy the member template again in this account.";

/// One account and region of a hub. The member template gives its resources these names.
#[derive(Clone, Copy)]
pub struct MemberNames<'a> {
    pub hub: &'a ResourceNames,
    pub scope: &'a Scope,
}

impl MemberNames<'_> {
    pub fn role(&self, job: Job) -> String {
        format!("{}-member-{job}", self.hub.name)
    }

    pub fn rules(&self, job: Job) -> Vec<String> {
        job.spec().rules.iter().map(|rule| format!("{}-{rule}", self.role(job))).collect()
    }

    /// `tags` is `None` if the role does not exist. `hub` has the settings of the hub's function.
    pub fn check_role(
        &self,
        job: Job,
        tags: Option<&[(String, String)]>,
        state: &MemberState,
        hub: &Settings,
    ) -> Vec<Outcome> {
        let role = self.role(job);
        let arn = format!("arn:{}:iam::{}:role/{role}", self.scope.partition, self.scope.account);
        let outcome = |reason, message: &str| Outcome::new(job, &arn, reason, message);
        let tags = match tags {
            Some(tags) => tags,
            None if state.is_not_enrolled => return Vec::new(),
            None => return vec![outcome(PART_MISSING, "The role does not exist.").with_fix(DEPLOY_AGAIN)],
        };
        let (own, invalid) = member_settings(&Settings { mode: Mode::Enforce, ..hub.clone() }, tags);
        let verdict = match (own.mode, hub.mode) {
            _ if state.unreachable.is_some() => {
                outcome(ACCOUNT_NOT_SWEPT, "The role exists, but the hub could not assume it at the last attempt.")
                    .with_fix(
                        "If the role is new, wait for the next sweep. Otherwise check hub_account_id and name in the \
                     member template, and that no policy denies sts:AssumeRole.",
                    )
            }
            (Mode::Enforce, Mode::Observe) => {
                outcome(CHECK_PASSED, "The role allows enforce mode, but the hub's function is in observe mode.")
            }
            (mode, _) => outcome(CHECK_PASSED, &format!("The role is in {mode} mode.")),
        };
        invalid.iter().map(|tag| invalid_role_tag(job, self.scope, &role, tag)).chain([verdict]).collect()
    }

    /// `rules` are those of every function that has a role in the account. `None` is a rule that does not exist.
    pub fn check_rules(&self, rules: &[(Job, String, Option<Rule>)]) -> Vec<Outcome> {
        let Some((job, ..)) = rules.first() else { return Vec::new() };
        let region = &self.scope.region;
        let outcome = |reason, message: String| Outcome::new(*job, self.scope.account_arn(), reason, message);
        if rules.iter().all(|(.., rule)| rule.is_none()) {
            let message = format!("The hub serves {region}, but the account has no rule there, so no event arrives.");
            let fix = format!("Add {region} to the regions in which the member template is deployed.");
            return vec![outcome(PART_MISSING, message).with_fix(fix)];
        }
        let problems: Vec<_> =
            rules.iter().filter_map(|(job, name, rule)| self.check_rule(*job, name, rule.as_ref())).collect();
        if !problems.is_empty() {
            return problems;
        }
        let count = pluralize(rules.len(), "rule");
        vec![outcome(CHECK_PASSED, format!("The account forwards its events in {region} to the hub, with {count}."))]
    }

    /// `create_trail` is not an input of a member, so a member without a trail needs another fix than the hub.
    pub fn with_trail_fix(&self, outcome: Outcome) -> Outcome {
        if outcome.reason == NO_LOGGING_TRAIL && outcome.resource == self.scope.account_arn() {
            return outcome.with_fix("Create an organization trail that logs write management events in all regions.");
        }
        outcome
    }

    fn check_rule(&self, job: Job, name: &str, rule: Option<&Rule>) -> Option<Outcome> {
        let bus = self.hub.scope.arn("events", format!("event-bus/{}", self.hub.bus()?));
        let (reason, problem, fix) = match rule {
            None => (PART_MISSING, "does not exist", DEPLOY_AGAIN.into()),
            Some(rule) if !rule.targets.contains(&bus) => {
                (PART_MISSING, "does not have the hub's bus as a target", DEPLOY_AGAIN.into())
            }
            Some(Rule { enabled: false, .. }) => (
                TRIGGER_DISABLED,
                "is disabled",
                aws(&self.scope.region, format!("events enable-rule --name {}", shell_quote(name))),
            ),
            Some(_) => return None,
        };
        let message = format!("The rule in {} {problem}, so the hub does not get its events.", self.scope.region);
        Some(Outcome::new(job, self.scope.arn("events", format!("rule/{name}")), reason, message).with_fix(fix))
    }
}
