//! `CreateTags` and `DeleteTags` calls from CloudTrail, and what they mean for a deletion.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::tags::{self, CLEANUP, Tags};
use crate::volumes::orphans::eligibility::{Cleanup, InstancePolicy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Made,
    /// The call failed on AWS's side.
    Unknown,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub(super) struct WrittenTag {
    key: String,
    value: Option<String>,
}

impl WrittenTag {
    fn as_tags(&self) -> Tags {
        Tags::from_iter([(self.key.as_str(), self.value.as_deref().unwrap_or_default())])
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TagCall {
    pub at: Timestamp,
    pub is_create: bool,
    /// `None` if the record does not show them. A `DeleteTags` call with an empty list deletes every tag.
    pub tags: Option<Vec<WrittenTag>>,
    pub effect: Effect,
    pub is_by_person: bool,
}

/// What a call says about a volume's deletion. Of two calls in the same second, the greater one counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Decision {
    /// The tags showed this refusal, until another call changed them.
    Refuse,
    Allow,
    /// A refusal that the tags do not show: a tool removed `remediator:keep`, or AWS refused the call.
    Overridden,
}

impl TagCall {
    pub fn on_keep(&self) -> Option<Decision> {
        self.find(Tags::keep)?;
        match (self.is_create, self.effect) {
            (true, _) => Some(self.refusal()),
            (false, Effect::Made) => Some(if self.is_by_person { Decision::Allow } else { Decision::Overridden }),
            (false, _) => None,
        }
    }

    /// A tool's edit of a volume's cleanup tag decides nothing. `has_tag` says whether the volume has the tag now: if
    /// so, a person's removal of it was reverted.
    pub fn on_cleanup(&self, has_tag: bool) -> Option<Decision> {
        let written = self.find(|tags| tags.has(CLEANUP)).filter(|_| self.is_by_person)?;
        let is_opt_in = Cleanup::of_volume(&written).is_ok_and(|tag| tag.is_some_and(Cleanup::is_opt_in));
        match if self.is_create { is_opt_in } else { !has_tag } {
            true => (self.effect == Effect::Made).then_some(Decision::Allow),
            false => Some(self.refusal()),
        }
    }

    fn refusal(&self) -> Decision {
        if self.effect == Effect::Refused { Decision::Overridden } else { Decision::Refuse }
    }

    fn find(&self, is_wanted: impl Fn(&Tags) -> bool) -> Option<Tags> {
        self.tags.iter().flatten().map(WrittenTag::as_tags).find(is_wanted)
    }

    /// The least protective policy that an instance can have after this call, for each key. `None` is every key.
    fn policies(&self) -> Vec<(Option<&str>, InstancePolicy)> {
        let Some(written) = &self.tags else { return vec![(Some(""), InstancePolicy::Keep)] };
        if written.is_empty() && !self.is_create {
            return vec![(None, InstancePolicy::Unset)];
        }
        let policy = |written: &WrittenTag| {
            let (tags, text) = (written.as_tags(), written.value.as_deref());
            match self.is_create {
                true if tags.keep() => Some(InstancePolicy::Keep),
                // `DeleteTags` with a value removes the tag only if the value matches.
                false if tags.keep() && text.is_none() => Some(InstancePolicy::Cleanup),
                true if tags.has(CLEANUP) && text.and_then(tags::parse_bool) == Some(true) => {
                    Some(InstancePolicy::Cleanup)
                }
                _ => tags.has(CLEANUP).then_some(InstancePolicy::Unset),
            }
        };
        // A call with an unknown result cannot revert an earlier change.
        let counts = |policy: &InstancePolicy| self.effect == Effect::Made || *policy != InstancePolicy::Cleanup;
        written.iter().filter_map(|each| Some((Some(each.key.as_str()), policy(each).filter(counts)?))).collect()
    }
}

/// An instance's policy after these calls. They can only make it more protective.
pub(super) fn instance_policy(calls: &[TagCall], recorded: InstancePolicy) -> InstancePolicy {
    let made = calls.iter().filter(|call| call.effect != Effect::Refused);
    let edits: Vec<_> = made.flat_map(|call| call.policies().into_iter().map(|edit| (call.at, edit))).collect();
    let is_reverted = |at: Timestamp, key: Option<&str>| {
        let is_same_key = |later: Option<&str>| match key {
            Some(_) => later == key,
            None => later.is_some_and(|later| tags::normal(later) == CLEANUP.key),
        };
        let reverts = edits.iter().filter(|(_, (_, policy))| *policy == InstancePolicy::Cleanup);
        reverts.into_iter().any(|(later_at, (later, _))| *later_at > at && is_same_key(*later))
    };
    let in_force = edits.iter().filter(|(at, (key, _))| !is_reverted(*at, *key));
    in_force.map(|(_, (_, policy))| *policy).fold(recorded, InstancePolicy::max)
}

/// A volume's tags after these calls. `read` may already show some of them. A call whose tags are unknown counts as
/// `remediator:keep`.
pub(super) fn replay(calls: &[TagCall], read: &Tags) -> Tags {
    let mut calls: Vec<_> = calls.iter().filter(|call| call.effect != Effect::Refused).collect();
    // CloudTrail's times are whole seconds. Within one, a call that allows the deletion is applied first.
    calls.sort_by_key(|call| (call.at, call.on_keep().or(call.on_cleanup(true)) != Some(Decision::Allow)));
    let mut tags: BTreeMap<&str, &str> = read.iter().collect();
    for call in calls {
        match (call.tags.as_deref(), call.is_create) {
            (None, _) => drop(tags.insert(tags::KEEP.key, "")),
            (Some([]), false) => tags.clear(),
            (Some(written), true) => {
                tags.extend(written.iter().map(|tag| (tag.key.as_str(), tag.value.as_deref().unwrap_or_default())));
            }
            (Some(written), false) => tags.retain(|key, value| {
                !written.iter().any(|tag| tag.key == *key && tag.value.as_deref().is_none_or(|it| it == *value))
            }),
        }
    }
    tags.into_iter().collect()
}
