//! Recycle Bin's rules, and the volumes that it holds.

use jiff::Timestamp;

use crate::deployment::reason::CHECK_PASSED;
use crate::ids::VolumeId;
use crate::outcome::Outcome;
use crate::scope::{Job, Scope};
use crate::tags::{RECYCLE, Tags, assignment};
use crate::text::pluralize;
use crate::volumes::reason;
use crate::volumes::spec::VolumeSpec;

/// An available retention rule for EBS volumes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RetentionRule {
    pub days: u32,
    /// Any one of these pairs matches. A rule with none applies to the whole region.
    pub tags: Vec<(String, String)>,
    /// An empty value matches any value.
    pub excluded_tags: Vec<(String, String)>,
}

impl RetentionRule {
    /// A rule that matches only one of the user's tags does not count: that tag can change after the last read.
    fn keeps(&self, volume: &Tags) -> bool {
        let has = |key: &str| if key == RECYCLE.key { Some(RECYCLE.example) } else { volume.exact(key) };
        let excludes = |(key, value): &(String, String)| has(key).is_some_and(|it| value.is_empty() || it == value);
        let is_ours = |(key, value): &(String, String)| key == RECYCLE.key && value == RECYCLE.example;
        (self.tags.is_empty() || self.tags.iter().any(is_ours)) && !self.excluded_tags.iter().any(excludes)
    }
}

/// The region's rules, or AWS's reason for refusing to list them.
pub type RetentionRules = Result<Vec<RetentionRule>, String>;

/// For how many days Recycle Bin keeps a volume with these tags and `remediator:recycle`. The error is a clause.
pub fn retention_days(rules: &RetentionRules, volume: &Tags) -> Result<u32, String> {
    let rules = rules.as_ref().map_err(|cause| format!("Recycle Bin's rules cannot be read ({cause})"))?;
    let days = rules.iter().filter(|rule| rule.keeps(volume)).map(|rule| rule.days).max();
    days.ok_or_else(|| format!("no available Recycle Bin rule keeps volumes that have {}=true", RECYCLE.key))
}

pub fn has_recycle_tag(tags: &Tags) -> bool {
    tags.exact(RECYCLE.key) == Some(RECYCLE.example)
}

/// `resource` is a volume whose deletion waits, or the account.
pub fn no_rule(resource: String, scope: &Scope, cause: &str) -> Outcome {
    let message = format!("No volume is deleted in {} while {cause}.", scope.region);
    Outcome::new(Job::Volumes, resource, reason::NO_RECYCLE_BIN_RULE, message).with_fix(how_to_create_rule())
}

pub fn diagnose(rules: &RetentionRules, scope: &Scope) -> Outcome {
    match retention_days(rules, &Tags::default()) {
        Ok(days) => {
            let message = format!("Recycle Bin keeps a deleted volume for {}.", pluralize(days as usize, "day"));
            Outcome::new(Job::Volumes, scope.account_arn(), CHECK_PASSED, message)
        }
        Err(cause) => no_rule(scope.account_arn(), scope, &cause),
    }
}

pub(super) fn how_to_create_rule() -> String {
    format!(
        "Deploy this release's template again (with a hub, the member's template in this account and region). It \
         creates a rule for {}, which can take some minutes to become available.\n\
         If the region has no Recycle Bin for volumes, set recycle_bin_days to 0 to rely on the snapshot alone.",
        assignment(RECYCLE.key, RECYCLE.example)
    )
}

/// A volume that Recycle Bin lists. The listing has no tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecycledVolume {
    pub id: VolumeId,
    pub spec: VolumeSpec,
    pub entered_at: Timestamp,
    pub exit_at: Timestamp,
}

impl RecycledVolume {
    /// Recycle Bin can still list a volume whose time has ended.
    pub fn is_restorable(&self, now: Timestamp) -> bool {
        now < self.exit_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
        pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
    }

    #[test]
    fn only_a_rule_for_our_tag_or_for_the_whole_region_counts() {
        let volume = Tags::from_iter([("remediator:cleanup", "true"), ("env", "dev")]);
        for (tags, excluded, keeps) in [
            (&[(RECYCLE.key, "true"), ("a", "b")][..], &[][..], true),
            (&[(RECYCLE.key, "True")], &[], false),
            (&[("remediator:cleanup", "true")], &[], false),
            (&[], &[], true),
            (&[], &[("env", "prod")], true),
            (&[], &[("env", "dev")], false),
            (&[], &[("env", "")], false),
            (&[], &[(RECYCLE.key, "true")], false),
        ] {
            let rule = RetentionRule { days: 3, tags: pairs(tags), excluded_tags: pairs(excluded) };
            assert_eq!(retention_days(&Ok(vec![rule]), &volume).ok(), keeps.then_some(3), "{tags:?} {excluded:?}");
        }
    }
}
