//! A group that the plan replaces with a smaller one than is running.
//!
//! A new group starts with the size in the code, even if `ignore_changes` let an autoscaler grow the old one.

use remediator_core::check::reason::REPLACEMENT_SMALLER;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::text;

use crate::eval::Config;
use crate::group_sizes::{ASG, NODE_GROUP, has_sensitive_sizes, sizes};
use crate::tfplan::Resource;
use crate::wording::{shown, unknown_outcome};

pub fn check(config: &Config) -> Vec<Outcome> {
    let plan = config.plan;
    let replaced = plan.resources(NODE_GROUP).chain(plan.resources(ASG)).filter(|group| group.is_replaced());
    let mut outcomes: Vec<_> = replaced.filter_map(|group| compare(config, &[group], &[group])).collect();

    // A node group that gets another address is destroyed, and one is created in the same cluster. A deposed object
    // is destroyed too, at the address of the group that has already replaced it.
    let cluster = |group: &Resource| {
        let side = if group.is_new() { group.after() } else { group.before() };
        (side.get("cluster_name").text().map(str::to_owned), config.region(group).0)
    };
    let is_deposed = |old: &Resource| plan.resources(NODE_GROUP).any(|group| group.address == old.address);
    let mut destroyed: Vec<_> =
        plan.destroyed().iter().filter(|it| it.kind == NODE_GROUP && it.is_deleted() && !is_deposed(it)).collect();
    destroyed.sort_by_cached_key(|group| cluster(group));
    for old in destroyed.chunk_by(|a, b| cluster(a) == cluster(b)) {
        let is_successor = |it: &&Resource| it.is_new() && !it.is_replaced() && cluster(it) == cluster(old[0]);
        outcomes.extend(compare(config, old, &Vec::from_iter(plan.resources(NODE_GROUP).filter(is_successor))));
    }
    outcomes
}

fn compare(config: &Config, old: &[&Resource], new: &[&Resource]) -> Option<Outcome> {
    let address = &new.first()?.address;
    let running = old.iter().filter_map(|group| sizes(group.before()).desired.map(u64::from)).sum::<u64>();
    let starts_with = |group: &&Resource| {
        let planned = sizes(group.after());
        let is_left_out = || group.kind == ASG && config.argument(group, &["desired_capacity"]).is_null();
        planned.desired.or_else(|| planned.min.filter(|_| is_left_out())).map(u64::from)
    };
    let Some(planned) = new.iter().map(starts_with).sum::<Option<u64>>() else {
        let (question, why) =
            ("whether the new group is smaller than the old one", "its size is known only after the apply");
        return (running > 0).then(|| unknown_outcome(Job::Capacity, address, question, why));
    };
    let hidden = old.iter().chain(new).any(|group| has_sensitive_sizes(group));
    let names = |groups: &[&Resource]| text::join_and_truncated(&Vec::from_iter(groups.iter().map(|it| &it.address)));
    let change = match old[0].address == *address {
        true => "replaces this group".to_owned(),
        false => format!("destroys {} and creates {}", names(old), names(new)),
    };
    let (now, then) = (shown(running, hidden), shown(planned, hidden));
    let message = format!("The plan {change}. The desired size is {now} now, and will be {then} after the apply.");
    let fix = format!(
        "To keep the capacity, raise the desired size in the code to {now} in all, and max_size if it is lower."
    );
    (planned < running).then(|| Outcome::new(Job::Capacity, address, REPLACEMENT_SMALLER, message).with_fix(fix))
}
