//! Holds back the deletion of a volume whose group has no instance, whoever stopped the group.
//!
//! Some groups attach the same data volume to each new instance. That volume is unattached whenever the group sleeps.

use std::collections::BTreeSet;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::tags::Tags;
use crate::volumes::orphans::attachments::Observation;

/// The time that a running group has to launch an instance and attach the volume to it.
pub(super) const REATTACH_TIME: SignedDuration = SignedDuration::from_hours(1);

/// A group as its instances' tags name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GroupName {
    Asg(String),
    Nodegroup { cluster: String, name: String },
}

impl GroupName {
    /// The names of the Auto Scaling group `asg`, from its own tags or those of one of its instances.
    pub fn all_of(asg: Option<&str>, tags: &Tags) -> impl Iterator<Item = Self> + use<> {
        let cluster = tags.exact("eks:cluster-name").or(tags.exact("aws:eks:cluster-name"));
        let nodegroup = cluster.zip(tags.exact("eks:nodegroup-name"));
        let nodegroup = nodegroup.map(|(cluster, name)| Self::Nodegroup { cluster: cluster.into(), name: name.into() });
        nodegroup.into_iter().chain(asg.map(|name| Self::Asg(name.into())))
    }
}

impl fmt::Display for GroupName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Asg(name) => write!(f, "the Auto Scaling group {name:?}"),
            Self::Nodegroup { cluster, name } => write!(f, "the node group {:?}", format!("{cluster}/{name}")),
        }
    }
}

/// A group whose desired size is 0, or that has no instance in service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SleepingGroup {
    pub name: GroupName,
    /// When the volume was first held for it.
    pub since: Timestamp,
}

/// Why the volume is not deleted now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupDelay {
    Asleep(SleepingGroup),
    /// The group has woken, and may attach the volume until this time.
    Waking {
        until: Timestamp,
    },
}

/// The groups of the instances that a volume was last attached to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastGroups {
    pub names: BTreeSet<GroupName>,
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asleep_since: Option<Timestamp>,
    /// Whether the groups have had the time to attach the volume, and did not. A later sleep is then not why the
    /// volume is unattached, so it delays the deletion and does not end the grace period.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ran_without_volume: bool,
}

/// What has been seen of the groups since the volume was last attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Awake,
    Asleep,
    WokeAt(Timestamp),
}

impl LastGroups {
    /// For an attached volume. A terminating instance loses its tags, so only a stable observation removes a name.
    pub(super) fn observed(observation: Observation<'_>, previous: Option<Self>) -> Option<Self> {
        let mut names = previous.filter(|_| !observation.is_stable()).map(|groups| groups.names).unwrap_or_default();
        let instances = observation.volume.instances().filter_map(|id| observation.instances.get(id));
        names.extend(instances.flat_map(|it| GroupName::all_of(it.tags.asg_name(), &it.tags)));
        (!names.is_empty()).then_some(Self {
            names,
            phase: Phase::Awake,
            asleep_since: None,
            ran_without_volume: false,
        })
    }

    /// For an unattached volume. `first_seen` is that of its grace period, if it has one.
    pub(super) fn hold(
        &mut self,
        sleeping: Option<&GroupName>,
        first_seen: Option<Timestamp>,
        now: Timestamp,
    ) -> Option<GroupDelay> {
        if let Some(name) = sleeping {
            self.phase = Phase::Asleep;
            return Some(GroupDelay::Asleep(SleepingGroup {
                name: name.clone(),
                since: *self.asleep_since.get_or_insert(now),
            }));
        }
        if self.phase == Phase::Asleep {
            (self.phase, self.asleep_since) = (Phase::WokeAt(now), None);
        }
        let woke_at = if let Phase::WokeAt(at) = self.phase { Some(at) } else { None };
        self.ran_without_volume |= woke_at.or(first_seen).is_some_and(|since| now >= since + REATTACH_TIME);
        woke_at.map(|at| at + REATTACH_TIME).filter(|until| now < *until).map(|until| GroupDelay::Waking { until })
    }
}
