//! The resources that an event tells the job to read.

use serde::Deserialize;

use crate::event::{Event, Malformed};
use crate::ids::{InstanceId, VolumeId};
use crate::tags::RECYCLE;
use crate::volumes::orphans::audit::{ATTACHMENT_CALLS, AuditLog, TAG_CALLS};

/// What an event is worth if no record shows that its resource is opted in. Most events of an account are like this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfUnrecorded {
    /// A tag has changed, or a person has named the resource.
    #[default]
    Read,
    /// The event may be the first sign of a tag that applies. The next sweep finds that tag too.
    ReadUnlessThrottled,
    /// A read could record no instance's tags, and only start a grace period sooner than the next sweep does.
    Skip,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventTargets {
    pub volumes: Vec<VolumeId>,
    pub instances: Vec<InstanceId>,
    /// The call that the event reports. CloudTrail's history shows it only minutes later.
    pub audit_log: AuditLog,
    /// Whether a snapshot of the volume has just ended.
    pub snapshot_ended: bool,
    /// Whether the instance is being terminated, so that none of its volumes can be resized.
    pub is_shutting_down: bool,
    pub if_unrecorded: IfUnrecorded,
}

impl EventTargets {
    /// `None` for an event that this job does not handle.
    pub fn of(event: &Event) -> Result<Option<Self>, Malformed> {
        let mut targets = Self::default();
        match (event.source.as_str(), event.detail_type.as_str()) {
            ("aws.ec2", "EC2 Instance State-change Notification") => {
                let StateChange { instance_id } = event.detail()?;
                targets.require(&instance_id, "i-", "$.detail.instance-id")?;
                targets.is_shutting_down = event.detail["state"] == "shutting-down";
                // A terminated instance shows neither its volumes nor its tags.
                targets.skip_unrecorded_if(event.detail["state"] == "terminated");
            }
            ("aws.ec2", "EBS Snapshot Notification") => {
                if event.detail::<Named>()?.event != "createSnapshot" {
                    return Ok(None);
                }
                targets.require(&event.detail::<SnapshotEnded>()?.source, "vol-", "$.detail.source")?;
                targets.snapshot_ended = true;
                // A volume has a record before the job creates its snapshot, so any other snapshot is a user's.
                targets.if_unrecorded = IfUnrecorded::Skip;
            }
            ("aws.ec2", "EBS Volume Notification") => {
                targets.require(event.resources.first().map_or("", String::as_str), "vol-", "$.resources[0]")?;
                // A resize that waits for a user's modification has no record, and can start when that one ends.
                targets.skip_unrecorded_if(event.detail["result"] == "optimizing");
            }
            ("aws.ssm", "EC2 Command Invocation Status-change Notification") => {
                targets.require(&event.detail::<StateChange>()?.instance_id, "i-", "$.detail.instance-id")?;
            }
            // The function's own tag changes nothing, and the last read before a deletion finds it missing.
            ("aws.tag", _) if event.detail["changed-tag-keys"] == serde_json::json!([RECYCLE.key]) => {}
            ("aws.tag", "Tag Change on Resource") => {
                event
                    .resources
                    .iter()
                    .filter(|arn| arn.split(':').nth(2) == Some("ec2"))
                    .for_each(|arn| targets.add(arn));
            }
            ("aws.ec2", _) => {
                let is_handled = |name: &str| ATTACHMENT_CALLS.contains(&name) || TAG_CALLS.contains(&name);
                if let Some(call) = event.api_call()?.filter(|call| is_handled(&call.event_name)) {
                    targets.audit_log.add(&call, |_| true)?.iter().for_each(|id| targets.add(id));
                    if ATTACHMENT_CALLS.contains(&call.event_name.as_str()) {
                        targets.if_unrecorded = IfUnrecorded::ReadUnlessThrottled;
                    }
                }
            }
            _ => {}
        }
        Ok((!targets.volumes.is_empty() || !targets.instances.is_empty()).then_some(targets))
    }

    /// The volume or the instance with this id or ARN.
    pub fn named(name: &str) -> Option<Self> {
        let mut targets = Self::default();
        targets.add(name);
        (targets != Self::default()).then_some(targets)
    }

    fn skip_unrecorded_if(&mut self, is_skipped: bool) {
        self.if_unrecorded = if is_skipped { IfUnrecorded::Skip } else { IfUnrecorded::ReadUnlessThrottled };
    }

    fn add(&mut self, id_or_arn: &str) {
        if let Some(id) = ec2_id(id_or_arn, "vol-") {
            self.volumes.push(id.into());
        } else if let Some(id) = ec2_id(id_or_arn, "i-") {
            self.instances.push(id.into());
        }
    }

    fn require(&mut self, id_or_arn: &str, prefix: &str, path: &str) -> Result<(), Malformed> {
        let problem = || format!("expected an id that begins with {prefix}, not {id_or_arn:?}");
        self.add(ec2_id(id_or_arn, prefix).ok_or_else(|| Malformed::new(path, problem()))?);
        Ok(())
    }
}

/// The id in an id or an ARN. It goes into EC2 filters, where `*` and `?` would match other resources.
pub fn ec2_id<'a>(id_or_arn: &'a str, prefix: &str) -> Option<&'a str> {
    let id = if id_or_arn.starts_with("arn:") { id_or_arn.rsplit('/').next()? } else { id_or_arn };
    let digits = id.strip_prefix(prefix)?;
    ((1..=32).contains(&digits.len()) && digits.chars().all(|c| c.is_ascii_alphanumeric())).then_some(id)
}

#[derive(Deserialize)]
struct StateChange {
    #[serde(rename = "instance-id")]
    instance_id: String,
}

#[derive(Deserialize)]
struct Named {
    event: String,
}

#[derive(Deserialize)]
struct SnapshotEnded {
    source: String,
}
