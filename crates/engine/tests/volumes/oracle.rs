//! Judges each deletion by what really happened. It shares no logic with the planner.
//!
//! A broken rule is excused only if the rule would hold without certain edits, and AWS hid exactly those edits from
//! the invocation in one of the two documented ways.

use jiff::{SignedDuration, Timestamp};
use remediator_core::ids::VolumeId;
use remediator_core::notice::Message;
use remediator_core::tags::Tags;
use remediator_core::time::days;
use remediator_core::volumes::model::{Snapshot, SnapshotState, Volume};
use serde_json::Value;

use crate::ledger::{AttachmentCall, ClientId, Ledger, Rule, Truth, Usage, Violation, Window};
use crate::support::{TIMEOUT, TrailRead};

const GRACE: SignedDuration = days(7);
/// A `keep` that no event and no sweep has shown is known only from CloudTrail.
const REFUSAL_IN_CLOUDTRAIL: SignedDuration = days(88);
const RETENTION: SignedDuration = days(30);

fn has_cleanup_tag(tags: &Tags) -> bool {
    tags.exact("remediator:cleanup") == Some("true")
}

fn has_keep_tag(tags: &Tags) -> bool {
    ["remediator:keep", "remediator:kep"].iter().any(|key| tags.exact(key).is_some())
}

fn own_tags_forbid(tags: &Tags) -> bool {
    has_keep_tag(tags)
        || tags.exact("KubernetesCluster").is_some()
        || tags.exact("remediator:cleanup").is_some_and(|value| value != "true")
}

fn is_opted_in(tags: &Tags, usage: &Usage) -> bool {
    let instance_keeps = usage.terminated_instance.as_ref().is_some_and(has_keep_tag);
    let by_volume = has_cleanup_tag(tags) && !(instance_keeps && usage.confirmed);
    by_volume || (usage.terminated_instance.as_ref().is_some_and(has_cleanup_tag) && !instance_keeps)
}

/// Whether the volume must be deleted once the faults stop.
pub fn must_be_deleted(volume: &Volume, truth: &Truth) -> bool {
    let is_certain = (has_cleanup_tag(&volume.tags) || truth.usage.confirmed) && !truth.may_be_kept;
    volume.attachments.is_empty()
        && truth.keep_overridden_at.is_none()
        && is_certain
        && !own_tags_forbid(&volume.tags)
        && is_opted_in(&volume.tags, &truth.usage)
}

/// A `DeleteVolume` call that EC2 is about to carry out.
pub struct Deletion<'a> {
    pub client: ClientId,
    pub volume: &'a Volume,
    pub truth: &'a Truth,
    /// The volume's snapshots, each with the number of the last write that it contains.
    pub snapshots: Vec<&'a (Snapshot, u64)>,
    pub published: &'a [(Timestamp, Message)],
    /// The invocation's lookups in CloudTrail, oldest first.
    pub trail_reads: &'a [TrailRead],
    pub now: Timestamp,
}

impl Deletion<'_> {
    pub fn judge(&self, ledger: &mut Ledger) {
        let Self { volume, truth, now, .. } = *self;
        let key = (self.client, volume.id.clone());
        let tags_as_read = ledger.last_reads.get(&key).and_then(|(_, edits)| truth.earlier_tags.get(*edits));
        let tags_as_read = tags_as_read.unwrap_or(&volume.tags);
        let usage_as_read = self.usage_before_hidden_calls();
        let earlier = ledger.violations.len();
        for rule in [Rule::OwnTags, Rule::OptIn, Rule::GracePeriod, Rule::Notice, Rule::LastWrite] {
            let window = if self.holds(rule, &volume.tags, &truth.usage) {
                continue;
            } else if self.holds(rule, tags_as_read, &truth.usage) {
                Some(Window::TagAfterLastRead)
            } else {
                self.holds(rule, tags_as_read, usage_as_read).then_some(Window::UseNotYetInCloudTrail)
            };
            ledger.violations.push(Violation { rule, resource: volume.id.to_string(), window });
        }
        let objections = [(truth.wanted_at, GRACE), (truth.keep_overridden_at, REFUSAL_IN_CLOUDTRAIL)];
        for at in objections.into_iter().filter_map(|(at, lasts)| at.filter(|at| now < *at + lasts)) {
            let last_read = self.trail_reads.last().filter(|read| now <= read.at + TIMEOUT);
            let window =
                last_read.filter(|read| read.at <= at + ledger.trail_lag).map(|_| Window::UseNotYetInCloudTrail);
            ledger.violations.push(Violation { rule: Rule::Refusal, resource: volume.id.to_string(), window });
        }
        if ledger.violations.len() > earlier {
            ledger.wrongly_deleted.insert(volume.id.clone(), !self.holds(Rule::LastWrite, &volume.tags, &truth.usage));
        }
        ledger.deletions += 1;
        let is_today = |at: &&Timestamp| at.as_second() / 86_400 == now.as_second() / 86_400;
        if ledger.deleted.values().filter(is_today).count() >= ledger.daily_limit {
            ledger.add_bug(Rule::DailyLimit, &volume.id);
        }
        ledger.deleted.insert(volume.id.clone(), now);
        let valid = self.valid_snapshots(&truth.usage).map(|snapshot| snapshot.id.clone());
        ledger.valid_snapshots.insert(volume.id.clone(), valid.collect());
    }

    fn holds(&self, rule: Rule, tags: &Tags, usage: &Usage) -> bool {
        match rule {
            Rule::OwnTags => !own_tags_forbid(tags),
            // A tag that forbids the deletion is counted under the rule above.
            Rule::OptIn => own_tags_forbid(tags) || is_opted_in(tags, usage),
            Rule::GracePeriod => usage.last_use + GRACE <= self.now,
            Rule::Notice => self.published.iter().any(|(at, message)| {
                *at >= usage.last_use && *at + GRACE <= self.now && announces_deletion(message, &self.volume.id)
            }),
            Rule::LastWrite => self.valid_snapshots(usage).next().is_some(),
            _ => unreachable!("{rule:?} is not a rule about one volume's history"),
        }
    }

    fn valid_snapshots(&self, usage: &Usage) -> impl Iterator<Item = &Snapshot> {
        let writes = usage.writes;
        let is_valid =
            move |(snapshot, last): &&(Snapshot, u64)| snapshot.state == SnapshotState::Completed && *last >= writes;
        self.snapshots.iter().copied().filter(is_valid).map(|(snapshot, _)| snapshot)
    }

    /// The usage before the volume's last attachments, if every call from such an attach on was hidden.
    fn usage_before_hidden_calls(&self) -> &Usage {
        let hidden = self.truth.calls.iter().rev().take_while(|call| self.was_hidden(call));
        hidden.filter(|call| call.name == "AttachVolume").last().map_or(&self.truth.usage, |attach| &attach.before)
    }

    /// The invocation did look for this call, at most five minutes ago. CloudTrail did not show the call then, and
    /// its event had not been handled.
    fn was_hidden(&self, call: &AttachmentCall) -> bool {
        let would_show = |read: &&TrailRead| [call.name, self.volume.id.as_str()].contains(&read.value.as_str());
        let last_read = self.trail_reads.iter().rfind(would_show).filter(|read| self.now <= read.at + TIMEOUT);
        !call.is_event_handled && last_read.is_some_and(|read| read.records <= call.record || read.at < call.visible_at)
    }
}

/// Whether the message says that the volume will be deleted, in its own paragraph or in a table. The title does not count.
pub fn announces_deletion(message: &Message, id: &VolumeId) -> bool {
    if !message.body.contains(id.as_str()) {
        return false;
    }
    let body: Value = serde_json::from_str(&message.body).expect("JSON");
    body["email"].as_str().expect("text").split("\n\n").skip(1).any(|paragraph| {
        let heading = paragraph.lines().next().unwrap_or_default();
        heading == format!("{id}: waiting (grace-running)")
            || (heading.contains("will be deleted on") && paragraph.contains(id.as_str()))
    })
}

pub fn judge_expiry(ledger: &mut Ledger, snapshot: &Snapshot, now: Timestamp) {
    let Some(valid) = ledger.valid_snapshots.get_mut(&snapshot.volume) else { return };
    let was_last = *valid == [snapshot.id.clone()];
    valid.retain(|id| *id != snapshot.id);
    if was_last && now < ledger.deleted[&snapshot.volume] + RETENTION {
        ledger.add_bug(Rule::Retention, &snapshot.id);
    }
}
