//! What the CLI asks of the job.

use jiff::Timestamp;
use remediator_core::capacity::{
    Group, GroupId, GroupRecord, Purpose, Request, fix, outlook, plan_scale, plan_undo, reason,
};
use remediator_core::change::Change;
use remediator_core::outcome::Outcome;
use remediator_core::reason::{GONE, Status};

use super::visit::{About, REQUEST, Visit};
use super::{CapacityApi, observe, sweep};
use crate::{Fault, Platform, Role, Run, Store};

/// A group that we put to sleep, with the sizes that it wakes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sleeper {
    pub arn: String,
    pub since: Timestamp,
    pub min: u32,
    pub desired: u32,
}

/// The groups that are asleep, from the `capacity` job's store alone. A record that cannot be read may be one.
pub async fn asleep(store: &Store<'_, impl Platform>) -> Result<Vec<Result<Sleeper, Fault>>, Fault> {
    let records = store.list::<GroupRecord>().await?.into_iter();
    let sleepers = records.filter_map(|(arn, stored)| {
        let saved = stored.map(|stored| stored.value.asleep()).transpose()?;
        Some(saved.map(|saved| Sleeper { arn, since: saved.since, min: saved.min, desired: saved.desired }))
    });
    Ok(sleepers.collect())
}

/// A person's request for a node group's sizes.
#[derive(Clone, Debug)]
pub struct Scale {
    pub group: GroupId,
    pub request: Request,
    /// Whether the desired size may be lowered.
    pub may_shrink: bool,
    /// For the history, if there is a table.
    pub cause: String,
}

/// Makes one ordered update, and reports one outcome. It needs no tag and no table.
///
/// While the group is busy or the update is under way, `wait` gets that `waiting` outcome. It lets some time
/// pass, and says whether to look again.
pub async fn scale(
    run: &Run<'_, impl CapacityApi>,
    Scale { group: id, request, may_shrink, cause }: &Scale,
    mut wait: impl AsyncFnMut(&Outcome) -> bool,
) -> Result<(), Fault> {
    let Some(group) = observe::glance(run.aws, id).await? else {
        run.report(Outcome::new(
            run.job,
            observe::nominal_arn(&run.scope, id),
            GONE,
            format!("There is no group {id}."),
        ));
        return Ok(());
    };
    let mut visit = Visit::new(run, group, None);
    visit.silent = true;
    let mut is_sent = false;
    loop {
        let outcome = if is_sent {
            visit.follow().await?
        } else {
            visit.reload().await?;
            visit.follow().await?;
            visit.carry_out(About::on(REQUEST), |at| plan_scale(at, *request, *may_shrink, cause)).await?
        };
        let outcome = outcome.ok_or(Fault::Contended)?;
        is_sent = outcome.change_id.is_some();
        if outcome.status == Status::Waiting && wait(&outcome).await {
            continue;
        }
        // Nothing will make this change later, so it must not pass for one that is waiting.
        run.report(if outcome.status == Status::Waiting && !is_sent {
            let message = format!("The group is in the middle of another change, so {request} was not set.");
            Outcome::new(run.job, outcome.resource, reason::GROUP_STUCK, message)
                .with_fix(format!("Try again when it is ACTIVE:\n{}", fix::inspect(id)))
        } else {
            outcome
        });
        return Ok(());
    }
}

/// Puts back the sizes from before a change.
pub async fn undo(run: &Run<'_, impl CapacityApi>, change: &Change) -> Result<(), Fault> {
    let stored = run.store.get::<GroupRecord>(&change.resource).await?;
    let Some(group) = observe::by_arn(run.aws, &change.resource).await? else {
        run.report(Outcome::new(run.job, &change.resource, GONE, "The group no longer exists."));
        return Ok(());
    };
    let mut visit = Visit::new(run, group, stored);
    visit.silent = true;
    let this = Purpose::Undo { of: change.id.clone() };
    let is_under_way = visit.record.pending.as_ref().is_some_and(|pending| pending.resize.purpose == this);
    let mut outcome = visit.follow().await?.filter(|_| is_under_way);
    if outcome.is_none() {
        let latest =
            run.store.get::<Change>(change.id.as_str()).await?.map_or_else(|| change.clone(), |stored| stored.value);
        outcome = visit.carry_out(About::on(REQUEST), |at| plan_undo(at, &latest)).await?;
    }
    run.report(outcome.ok_or(Fault::Contended)?);
    Ok(())
}

/// Says what will happen to a group, when and why. False if there is no group of this name.
pub async fn explain(run: &Run<'_, impl CapacityApi>, name: &str) -> Result<bool, Fault> {
    debug_assert!(run.role == Role::Preview);
    let Some(group) = find(run, name).await? else { return Ok(false) };
    let actions = match &group.asg {
        Some(asg) => run.aws.scheduled_actions(Some(asg)).await?,
        None => Vec::new(),
    };
    let stored = run.store.get(&group.arn).await?;
    let mut visit = Visit::new(run, group, stored);
    let rejection =
        if visit.policy.allows_repair() { sweep::rejections(run).await?.remove(&visit.group.id) } else { None };
    visit.inspect(Some(&actions)).await?;
    if !visit.tend(rejection.as_ref()).await? {
        run.report(outlook(&visit.situation()));
    }
    Ok(true)
}

/// The name of an Auto Scaling group can look like `CLUSTER/GROUP`.
async fn find(run: &Run<'_, impl CapacityApi>, name: &str) -> Result<Option<Group>, Fault> {
    let Some(id) = GroupId::parse(name) else { return Ok(None) };
    Ok(match observe::group(run.aws, &id).await? {
        None if id.is_nodegroup() && !name.starts_with("arn:") => {
            observe::group(run.aws, &GroupId::Asg(name.into())).await?
        }
        found => found,
    })
}
