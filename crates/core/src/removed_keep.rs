//! A `remediator:keep` on a group or a cluster stays in force until a person removes it.
//!
//! Terraform and kops delete the tags that are not in their code, and only CloudTrail shows who deleted one.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::command;
use crate::event::CloudTrailEvent;
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::plan::{Env, Report};
use crate::reason::{KEEP_REMOVED, KEPT};
use crate::scope::{Job, short_name};
use crate::tags::{KEEP, Tags};
use crate::text::{join_and, shell_quote};

/// The subject of the notice. It is stored, so it must not change.
const SUBJECT: &str = "keep-removed";
/// Longer than the time between two sweeps of any job, plus CloudTrail's delay.
const LOOKBACK: SignedDuration = SignedDuration::from_hours(3);
/// If CloudTrail shows no removal after this time, the notice is sent anyway.
const NOTICE_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// The resource that has the tag.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeepHolder {
    /// A cluster or a node group, by ARN.
    Eks(String),
    /// By name.
    Asg(String),
}

impl KeepHolder {
    fn removal_call(&self) -> &'static str {
        match self {
            Self::Eks(_) => "UntagResource",
            Self::Asg(_) => "DeleteTags",
        }
    }

    fn is_removed_by(&self, call: &CloudTrailEvent) -> bool {
        let request = &call.request_parameters;
        let list = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
        // CloudTrail can record the parameters of EKS's URL as they were sent.
        let text = |value: &Value| value.as_str().unwrap_or_default().replace("%3A", ":").replace("%2F", "/");
        let is_keep = |key: &Value| Tags::from_iter([(text(key), "")]).keep();
        call.error_code.is_none()
            && match self {
                Self::Eks(arn) => {
                    text(&request["resourceArn"]) == *arn && list(&request["tagKeys"]).iter().any(is_keep)
                }
                Self::Asg(name) => {
                    list(&request["tags"]).iter().any(|tag| tag["resourceId"] == **name && is_keep(&tag["key"]))
                }
            }
    }

    fn name(&self) -> &str {
        match self {
            Self::Eks(arn) => short_name(arn),
            Self::Asg(name) => name,
        }
    }

    fn removal_command(&self, region: &str) -> Fix {
        let arguments = match self {
            Self::Eks(arn) => format!("eks untag-resource --resource-arn {} --tag-keys {}", shell_quote(arn), KEEP.key),
            Self::Asg(name) => {
                let tags =
                    serde_json::json!([{"ResourceId": name, "ResourceType": "auto-scaling-group", "Key": KEEP.key}]);
                format!("autoscaling delete-tags --tags {}", shell_quote(&tags.to_string()))
            }
        };
        command::aws(region, arguments)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct SeenKeep {
    holder: KeepHolder,
    /// When the tag was last seen. After an earlier removal, it was set again.
    seen_at: Timestamp,
    /// When it was first seen to be missing.
    removed_at: Option<Timestamp>,
}

/// Each `remediator:keep` that applies to a group: those that are present, and those that no person has removed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KeepMemory(Vec<SeenKeep>);

impl KeepMemory {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn holders(&self) -> impl Iterator<Item = &KeepHolder> {
        self.0.iter().map(|seen| &seen.holder)
    }

    /// The memory after a read that found the tag on the resources in `present`, and what to report about `resource`.
    ///
    /// `calls` gives CloudTrail's calls of one name since a time, or the error that asks for that read.
    pub fn track<'c, E>(
        &self,
        present: &[KeepHolder],
        (job, resource): (Job, &str),
        env: Env<'_>,
        calls: impl Fn(&'static str, Timestamp) -> Result<&'c [CloudTrailEvent], E>,
    ) -> Result<(Self, Option<Report>), E> {
        let (now, mut is_certain) = (env.now, false);
        let seen_now = |holder: &KeepHolder| SeenKeep { holder: holder.clone(), seen_at: now, removed_at: None };
        let mut kept: Vec<_> = present.iter().map(seen_now).collect();
        for seen in self.0.iter().filter(|seen| !present.contains(&seen.holder)) {
            let (from, removed_at) = (seen.seen_at.max(now - LOOKBACK), seen.removed_at.unwrap_or(now));
            let removals = calls(seen.holder.removal_call(), from)?.iter();
            let removals = removals.filter(|call| call.event_time.as_second() >= from.as_second());
            // Of two calls in one second, the tool's counts.
            let latest = removals
                .filter(|call| seen.holder.is_removed_by(call))
                .max_by_key(|call| (call.event_time, !call.is_by_person()));
            if !latest.is_some_and(CloudTrailEvent::is_by_person) {
                is_certain |= latest.is_some() || now >= removed_at + NOTICE_AFTER;
                kept.push(SeenKeep { removed_at: Some(removed_at), ..seen.clone() });
            }
        }
        let memory = Self(kept);
        let report = memory.report(is_certain, job, resource, env).filter(|_| present.is_empty());
        Ok((memory, report))
    }

    fn report(&self, is_certain: bool, job: Job, resource: &str, env: Env<'_>) -> Option<Report> {
        let removed_at = self.0.iter().filter_map(|seen| seen.removed_at).max()?;
        let names = join_and(self.holders().map(KeepHolder::name));
        let removed = format!("{} was removed from {names}", KEEP.key);
        if !is_certain {
            let message = format!("{removed}. It stays in force until CloudTrail shows that a person removed it.");
            return Some(Outcome::new(job, resource, KEPT, message).into());
        }
        let message = format!(
            "{removed}, and CloudTrail does not show that a person did that. Terraform and kops remove the tags that \
             are not in their code, so the group stays protected."
        );
        let commands = Fix::lines(self.holders().map(|it| it.removal_command(&env.scope.region)));
        let fix = Fix::from("Only if the group may change again, confirm the removal yourself:\n") + commands;
        let outcome = Outcome::new(job, resource, KEEP_REMOVED, message).with_fix(fix);
        Some(Report::notice(outcome, SUBJECT, removed_at.to_string()))
    }
}
