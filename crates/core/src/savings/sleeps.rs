//! The instances that schedules kept stopped: those of groups, and Karpenter's.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::item::{Item, Kind, Nodes, was_made};
use crate::capacity::Sizes;
use crate::change::Change;
use crate::ids::InstanceId;
use crate::scope::{Job, short_name};
use crate::stopped::StoppedInstances;
use crate::tags::{SCHEDULE, Tags};

const SLEEP: &str = "sleep";
/// A sleep is repeated for Cluster Autoscaler within 30 minutes, and Karpenter's nodes drain for up to an hour before one.
const SAME_EVENING: SignedDuration = SignedDuration::from_hours(1);

/// A group as it is now. It describes the sleeps whose entries do not list their instances, and the forecast.
#[derive(Clone, Debug, Default)]
pub struct LiveGroup {
    pub desired: u32,
    /// The first type that it launches.
    pub instance_type: Option<String>,
    /// How many units of the desired size an instance of that type provides.
    pub weight: u32,
    pub tags: Tags,
    pub cluster_tags: Tags,
}

impl LiveGroup {
    fn nodes(&self, region: &str, desired: u32) -> Nodes {
        let product = self.instance_type.clone().map(|name| (region.to_owned(), name));
        Nodes { count: desired.div_ceil(self.weight.max(1)), product }
    }

    /// What the group's schedule would save.
    pub fn planned_sleeps(&self, region: &str, hours_per_week: f64) -> Item {
        let kind = Kind::PlannedSleeps { nodes: self.nodes(region, self.desired), hours_per_week };
        Item { tags: self.tags.clone().inheriting(&self.cluster_tags), kind }
    }
}

/// What is known now about the groups of one account and region. The keys are ARNs.
#[derive(Clone, Debug, Default)]
pub struct LiveGroups {
    pub region: String,
    pub groups: BTreeMap<String, LiveGroup>,
    /// For each group that still sleeps: the last time at which that is known.
    pub asleep_until: BTreeMap<String, Timestamp>,
}

/// One sleep of a group.
struct Period<'a> {
    entry: &'a Change,
    until: Option<Timestamp>,
}

/// The ARNs of the groups that have a sleep whose entry does not list its instances.
pub fn groups_to_read(history: &[Change]) -> BTreeSet<String> {
    let sleeps = history.iter().filter(|change| change.action == SLEEP && was_made(change));
    sleeps.filter(|change| change.stopped.is_none()).map(|change| change.resource.clone()).collect()
}

pub fn sleeps(history: &[Change], live: &LiveGroups, now: Timestamp) -> Vec<Item> {
    let mut changes: Vec<_> = history.iter().filter(|change| change.job == Job::Capacity && was_made(change)).collect();
    changes.sort_by_key(|change| change.at);
    let (of_clusters, of_groups): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|change| change.resource.contains(":cluster/"));
    let periods = periods(&of_groups, live);
    periods.iter().map(|period| group_item(period, live)).chain(karpenter(&of_clusters, &periods, live, now)).collect()
}

fn desired(sizes: &serde_json::Value) -> u32 {
    Sizes::deserialize(sizes).map_or(0, Sizes::desired)
}

/// `changes` is oldest first.
fn periods<'a>(changes: &[&'a Change], live: &LiveGroups) -> Vec<Period<'a>> {
    let (mut open, mut periods) = (BTreeMap::<_, &Change>::new(), Vec::new());
    for &change in changes {
        let (group, before, after) = (&change.resource, desired(&change.before), desired(&change.after));
        let is_sleep = change.action == SLEEP && before > 0;
        let follows_sleep = open.get(group).is_some_and(|first| change.at < first.at + SAME_EVENING);
        if is_sleep && follows_sleep && change.cause == SCHEDULE.key {
            continue;
        }
        if before > 0 || after > 0 {
            periods.extend(open.remove(group).map(|entry| Period { entry, until: (before == 0).then_some(change.at) }));
        }
        if is_sleep {
            open.insert(group, change);
        }
    }
    periods.extend(open.into_iter().map(|(arn, entry)| Period { entry, until: live.asleep_until.get(arn).copied() }));
    periods
}

/// The group's own tags and its cluster's.
fn tags(entry: &Change, live: &LiveGroups) -> (Tags, Tags) {
    let recorded = entry.stopped.as_ref().map(|it| (it.tags.clone(), it.cluster_tags.clone()));
    let present = || live.groups.get(&entry.resource).map(|it| (it.tags.clone(), it.cluster_tags.clone()));
    recorded.or_else(present).unwrap_or_default()
}

fn group_item(&Period { entry, until }: &Period<'_>, live: &LiveGroups) -> Item {
    let of_type = |(name, count): (&String, &u32)| Nodes { count: *count, product: product(live, name) };
    let nodes = match (&entry.stopped, live.groups.get(&entry.resource)) {
        (Some(stopped), _) => stopped.instances.iter().map(of_type).collect(),
        (None, Some(group)) => vec![group.nodes(&live.region, desired(&entry.before))],
        (None, None) => vec![Nodes { count: desired(&entry.before), product: None }],
    };
    let (tags, cluster_tags) = tags(entry, live);
    Item { tags: tags.inheriting(&cluster_tags), kind: Kind::Sleep { nodes, from: entry.at, until } }
}

fn product(live: &LiveGroups, instance_type: &str) -> Option<(String, String)> {
    (!instance_type.is_empty()).then(|| (live.region.clone(), instance_type.to_owned()))
}

/// An instance that was drained and then terminated is in two entries, and counts once.
fn karpenter(changes: &[&Change], periods: &[Period<'_>], live: &LiveGroups, now: Timestamp) -> Vec<Item> {
    let (mut counted, mut items) = (BTreeSet::new(), Vec::new());
    for change in changes {
        let prefix = format!(":nodegroup/{}/", short_name(&change.resource));
        let of_cluster = periods.iter().filter(|it| it.entry.resource.contains(&prefix));
        let period = of_cluster.filter(|it| it.entry.at < change.at + SAME_EVENING).max_by_key(|it| it.entry.at);
        let of_drain = Tags::deserialize(&change.before["cluster_tags"]).ok();
        let tags = of_drain.or_else(|| period.map(|period| tags(period.entry, live).1)).unwrap_or_default();
        let mut add = |nodes, from, until| {
            items.push(Item { tags: tags.clone(), kind: Kind::Sleep { nodes: vec![nodes], from, until } });
        };
        if let Ok(StoppedInstances { instances, back_at }) = StoppedInstances::deserialize(&change.after) {
            let until = back_at.map_or(period.map_or(Some(now), |it| it.until), |at| Some(at.min(now)));
            for instance in instances {
                if let Some(from) = instance.ended_at.filter(|_| counted.insert(instance.id)) {
                    add(Nodes { count: 1, product: product(live, &instance.instance_type) }, from, until);
                }
            }
        } else if let Ok(ids) = Vec::<InstanceId>::deserialize(&change.before["instances"]) {
            // Such an entry has neither the types nor the end.
            let count = ids.into_iter().map(|id| u32::from(counted.insert(id))).sum();
            add(Nodes { count, product: None }, change.at, period.and_then(|it| it.until));
        }
    }
    items
}
