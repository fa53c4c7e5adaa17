//! What CloudTrail shows was done to volumes and instances between two reads of EC2.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::event::{CloudTrailEvent, Malformed};
use crate::ids::{InstanceId, VolumeId};
use crate::tags::Tags;
use crate::time;
use crate::volumes::orphans::eligibility::InstancePolicy;
use crate::volumes::orphans::tag_calls::{Effect, TagCall, WrittenTag, instance_policy, replay};

pub const ATTACHMENT_CALLS: [&str; 2] = ["AttachVolume", "DetachVolume"];
pub const TAG_CALLS: [&str; 2] = ["CreateTags", "DeleteTags"];

/// CloudTrail shows a call minutes after it was made. Its history counts as complete only up to this long ago.
pub const CLOUDTRAIL_DELAY: SignedDuration = SignedDuration::from_hours(1);
/// CloudTrail keeps 90 days. The last day is a margin.
pub const CLOUDTRAIL_RETENTION: SignedDuration = time::days(89);

/// An `AttachVolume` or `DetachVolume` call that may have taken effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttachmentEvent {
    pub at: Timestamp,
    /// The instance, for `AttachVolume`.
    pub attached_to: Option<InstanceId>,
}

/// The calls that one event or one reading of CloudTrail has shown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuditLog {
    attachment_events: BTreeMap<VolumeId, Vec<AttachmentEvent>>,
    /// The last `AttachVolume` call that AWS refused. Somebody wanted the volume then.
    refused_attaches: BTreeMap<VolumeId, Timestamp>,
    /// By the id of the volume or the instance.
    tag_calls: BTreeMap<String, Vec<TagCall>>,
    /// For each volume whose history was read. An event has none.
    pub windows: BTreeMap<VolumeId, AuditWindow>,
}

/// The time for which the log has every call that CloudTrail had about a volume and its terminated instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AuditWindow {
    pub from: Timestamp,
    /// Earlier than `read_at` if the reading was not finished.
    pub until: Timestamp,
    /// When the reading began.
    pub read_at: Timestamp,
}

impl AuditWindow {
    pub fn reaches_present(&self) -> bool {
        self.until >= self.read_at
    }
}

/// What must be read from CloudTrail for one volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditRequest {
    pub volume: VolumeId,
    pub from: Timestamp,
    /// The volume's own tag calls are read from this time, unless its history is very long.
    pub tags_from: Timestamp,
    /// The instances whose tags may have changed unseen, each with the times between which that matters.
    pub instances: Vec<(InstanceId, Timestamp, Timestamp)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentRequest {
    volume_id: VolumeId,
    instance_id: Option<InstanceId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TagRequest {
    resources_set: Items<Resource>,
    /// Parsed separately, so that unreadable tags affect only the resources of this call.
    #[serde(default)]
    tag_set: serde_json::Value,
}

#[derive(Deserialize)]
struct Items<T> {
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    resource_id: String,
}

impl AuditLog {
    /// Adds a call, for the volume and instance ids that `is_wanted` accepts, and returns those ids.
    pub fn add(&mut self, call: &CloudTrailEvent, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>, Malformed> {
        let Some(effect) = effect(call) else { return Ok(Vec::new()) };
        let added = if ATTACHMENT_CALLS.contains(&call.event_name.as_str()) {
            call.request().map(|AttachmentRequest { volume_id, instance_id }| {
                let ids = Vec::from_iter(is_wanted(volume_id.as_str()).then(|| volume_id.to_string()));
                ids.iter().for_each(|id| self.add_attachment(call, effect, id, instance_id.clone()));
                ids
            })
        } else if TAG_CALLS.contains(&call.event_name.as_str()) {
            call.request().map(|TagRequest { resources_set, tag_set }| {
                let tags = Option::<Items<WrittenTag>>::deserialize(tag_set).ok();
                let tags = tags.map(|set| set.and_then(|set| set.items).unwrap_or_default());
                let ids = resources_set.items.into_iter().flatten().map(|resource| resource.resource_id);
                let ids: Vec<_> = ids.filter(|id| is_wanted(id)).collect();
                ids.iter().for_each(|id| self.add_tags(call, effect, id, tags.clone()));
                ids
            })
        } else {
            Ok(Vec::new())
        };
        // AWS may refuse a call because its request is malformed.
        if effect == Effect::Refused { Ok(added.unwrap_or_default()) } else { added }
    }

    /// Adds a call that CloudTrail lists under this volume or instance. CloudTrail omits the parameters of a very
    /// large request, and such a call counts as a use of the volume, or as `remediator:keep` on the instance.
    pub fn add_for_resource(&mut self, call: &CloudTrailEvent, id: &str) {
        let Some(effect) = effect(call).filter(|_| self.add(call, |other| other == id).is_err()) else { return };
        match (ATTACHMENT_CALLS.contains(&call.event_name.as_str()), id.starts_with("i-")) {
            (true, false) => self.add_attachment(call, effect, id, None),
            (false, true) => self.add_tags(call, effect, id, None),
            _ => {}
        }
    }

    fn add_attachment(&mut self, call: &CloudTrailEvent, effect: Effect, volume: &str, instance: Option<InstanceId>) {
        let (at, is_attach) = (call.event_time, call.event_name == "AttachVolume");
        if effect != Effect::Refused {
            let event = AttachmentEvent { at, attached_to: instance.filter(|_| is_attach) };
            self.attachment_events.entry(volume.into()).or_default().push(event);
        } else if is_attach {
            self.refused_attaches.entry(volume.into()).and_modify(|last| *last = at.max(*last)).or_insert(at);
        }
    }

    fn add_tags(&mut self, call: &CloudTrailEvent, effect: Effect, id: &str, tags: Option<Vec<WrittenTag>>) {
        let (at, is_create) = (call.event_time, call.event_name == "CreateTags");
        let call = TagCall { at, is_create, tags, effect, is_by_person: call.is_by_person() };
        self.tag_calls.entry(id.to_owned()).or_default().push(call);
    }

    pub fn attachment_events(&self, volume: &VolumeId) -> &[AttachmentEvent] {
        self.attachment_events.get(volume).map_or(&[], Vec::as_slice)
    }

    pub(super) fn refused_attach(&self, volume: &VolumeId) -> Option<Timestamp> {
        self.refused_attaches.get(volume).copied()
    }

    /// An instance's policy after the logged changes to its tags.
    pub fn policy(&self, instance: &InstanceId, recorded: InstancePolicy) -> InstancePolicy {
        instance_policy(self.tag_calls(instance.as_str()), recorded)
    }

    /// A volume's tags after the logged changes to them.
    pub(super) fn tags(&self, volume: &VolumeId, read: &Tags) -> Tags {
        replay(self.tag_calls(volume.as_str()), read)
    }

    pub(super) fn tag_calls(&self, id: &str) -> &[TagCall] {
        self.tag_calls.get(id).map_or(&[], Vec::as_slice)
    }
}

/// `None` for a dry run, and for another service's call with the same name.
fn effect(call: &CloudTrailEvent) -> Option<Effect> {
    let is_server_error = |code: &str| code.starts_with("Server.") || code.starts_with("Internal");
    match call.error_code.as_deref() {
        _ if !call.event_source.is_empty() && !call.event_source.starts_with("ec2.") => None,
        None => Some(Effect::Made),
        Some(code) if code.ends_with("DryRunOperation") || call.request_parameters.is_null() => None,
        Some(code) if is_server_error(code) => Some(Effect::Unknown),
        Some(_) => Some(Effect::Refused),
    }
}
