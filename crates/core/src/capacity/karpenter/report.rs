//! Says what a schedule does to the nodes that are in no node group.

use super::plan::ENABLE;
use crate::capacity::cluster::{KarpenterMode, NodeCounts};
use crate::capacity::reason;
use crate::fix::Fix;
use crate::iac::{self, Taggable};
use crate::outcome::Outcome;
use crate::plan::Env;
use crate::scope::{Job, short_name};
use crate::tags::{KARPENTER, Tags};

/// The subject of the notice for a schedule on a cluster that has only Karpenter's nodes, and no tag for them.
pub const IDLE_SCHEDULE_SUBJECT: &str = "idle-schedule";

pub fn nodes_report(arn: &str, tags: &Tags, has_groups: bool, nodes: NodeCounts, env: Env<'_>) -> Option<Outcome> {
    let effects = Some(nodes.describe(tags, env.settings)).filter(|effects| !effects.is_empty())?;
    let outcome = |reason, lead: &str| Outcome::new(Job::Capacity, arn, reason, format!("{lead}{effects}"));
    let outside = outcome(reason::NODES_OUTSIDE_GROUPS, "The cluster has nodes outside its node groups.");
    if nodes.karpenter == 0 || tags.keep() {
        return Some(outside);
    }
    if tags.has(KARPENTER) {
        let lacks_input =
            KarpenterMode::of(tags) == Ok(KarpenterMode::Terminate) && !env.settings.karpenter_termination;
        return Some(if lacks_input { outside.with_fix(ENABLE) } else { outside });
    }
    let edit = iac::set_tag(&env.scope.region, Taggable::Cluster(short_name(arn)), tags, KARPENTER.key, "drain");
    let fix = Fix::from("If the Karpenter nodes may be drained at every closing, tag the cluster. ") + edit;
    let idle = || {
        outcome(reason::CANNOT_BE_SCHEDULED, "The schedule stops nothing, because the cluster has no node group.")
            .with_headline("has a schedule that stops nothing")
    };
    Some(if has_groups { outside } else { idle() }.with_fix(fix))
}
