//! What CloudTrail shows about calls that set a group's sizes. Auto Scaling itself does not say when they were set.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::event::{REJECTED, UPDATE_CALL};
use super::input::{Lookup, PlanInput};
use super::model::{Group, GroupId};
use super::reason;
use super::sizes::PartialSizes;
use crate::event::CloudTrailEvent;
use crate::outcome::Outcome;
use crate::time::format_time;

/// The Auto Scaling calls that can raise a desired size.
pub const SCALING_CALLS: [&str; 2] = ["SetDesiredCapacity", "UpdateAutoScalingGroup"];
/// A sleep or a request that is made within this time is not late, so nothing can have replaced it.
pub(super) const ON_TIME: SignedDuration = SignedDuration::from_mins(1);
/// How long CloudTrail may take to show a call. AWS gives an average of five minutes.
const DELIVERY_TIME: SignedDuration = SignedDuration::from_mins(15);

/// A call that asked for sizes of one group.
#[derive(Clone, Copy, Debug)]
pub(super) struct SizeCall {
    pub at: Timestamp,
    pub sizes: PartialSizes,
    pub is_refused: bool,
    /// From Cluster Autoscaler, or from EKS when it applies an update.
    pub is_automatic: bool,
}

impl SizeCall {
    fn of(call: &CloudTrailEvent, group: &Group) -> Option<Self> {
        let request = &call.request_parameters;
        let (sizes, desired) = match &group.id {
            // A call that EKS rejects for its sizes is a request, which has its own rules.
            GroupId::Nodegroup { cluster, name } if call.event_name == UPDATE_CALL => {
                let is_this_group = request["nodegroupName"] == **name
                    && (request["name"] == **cluster || request["clusterName"] == **cluster);
                (is_this_group && call.error_code.as_deref() != Some(REJECTED))
                    .then_some((&request["scalingConfig"], "desiredSize"))?
            }
            _ => (request["autoScalingGroupName"] == group.asg_name.as_ref()?.as_str())
                .then_some((request, "desiredCapacity"))?,
        };
        let size = |value: &Value| value.as_u64().and_then(|size| size.try_into().ok());
        let [min, desired, max] = ["minSize", desired, "maxSize"].map(|key| size(&sizes[key]));
        let is_eks =
            call.user_agent.as_deref().is_some_and(|it| it.starts_with("eks") && it.ends_with(".amazonaws.com"));
        Some(Self {
            at: call.event_time,
            sizes: PartialSizes { min, desired, max },
            is_refused: call.error_code.is_some(),
            is_automatic: is_eks || is_cluster_autoscaler(call),
        })
    }

    /// Whether a person asked for nodes. A refused call also shows that somebody wants the group.
    pub fn asks_for_nodes(&self) -> bool {
        !self.is_automatic && self.sizes.min.max(self.sizes.desired) > Some(0)
    }
}

/// Cluster Autoscaler has named itself in its user agent since version 1.28.
pub(super) fn is_cluster_autoscaler(call: &CloudTrailEvent) -> bool {
    [&call.user_agent, &call.user_identity.arn].into_iter().flatten().any(|name| name.contains("cluster-autoscaler"))
}

impl PlanInput<'_> {
    /// The calls of this name since a time, and possibly older ones.
    pub(super) fn calls(&self, name: &'static str, since: Timestamp) -> Result<&[CloudTrailEvent], Lookup> {
        let read = self.observed.calls.get(name).filter(|(from, _)| *from <= since);
        read.map(|(_, calls)| &calls[..]).ok_or(Lookup::Calls(name, since))
    }

    /// The calls for this group since a time, oldest first. The function's own calls are not among them.
    pub(super) fn size_calls(&self, since: Timestamp) -> Result<Vec<SizeCall>, Lookup> {
        let mut found = Vec::new();
        for name in SCALING_CALLS.into_iter().chain(self.group.id.is_nodegroup().then_some(UPDATE_CALL)) {
            found.extend(self.calls(name, since)?.iter().rev().filter_map(|call| SizeCall::of(call, self.group)));
        }
        found.retain(|call| call.at.as_second() >= since.as_second() && !call.sizes.is_empty());
        found.sort_by_key(|call| call.at);
        Ok(found)
    }

    /// The outcome while CloudTrail may not show yet a call that was made just before `seen_at`.
    pub(super) fn await_calls(&self, what: &str, seen_at: Timestamp) -> Option<Outcome> {
        let until = Some(seen_at + DELIVERY_TIME).filter(|until| self.now < *until)?;
        let message = format!(
            "{what} waits until {}, so that CloudTrail can show whether a person has set the sizes since it was due.",
            format_time(until)
        );
        Some(self.outcome(reason::CHECKING_LATER_CHANGES, message))
    }
}
