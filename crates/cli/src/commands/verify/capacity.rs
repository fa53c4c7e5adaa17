//! The node group that the user named: a rejected update, the repair and the undo.

use remediator_core::capacity::GroupStatus;
use remediator_core::change::ChangeState;
use remediator_core::scope::Job;
use remediator_core::tags::CAPACITY;
use remediator_core::verify::assumptions::{EKS_MODIFIED_AT, EKS_REPAIR};
use remediator_core::verify::setup::TestGroup;
use remediator_core::verify::verdict::Finding;
use remediator_engine::AwsError;
use remediator_engine::capacity::CapacityApi;

use super::delivery;
use super::pass::{Flow, Pass, STATE_LIMIT, Stop};

/// The step whose call the trail part looks for.
pub const REJECTION: &str = "rejection";

const REPAIR_ACTION: &str = "repair-sizes";
const OPT_IN: &str = "nodegroup";
const UNDONE: &str = "nodegroup-undone";

pub async fn run(pass: &Pass) -> Flow {
    let group = pass.setup().nodegroup.ok_or_else(|| Stop::Skipped("No --nodegroup was given.".to_owned()))?;
    let (resources, path) = (pass.resources(), group.path());
    delivery::subscribe(pass).await?;
    // Recorded before the first call, so that the cleanup knows of a call that a crash left unrecorded.
    pass.once::<Stop>(OPT_IN, async { Ok(path.clone()) }).await?;
    if !group.is_tagged {
        pass.act("nodegroup-tag", resources.opt_in_nodegroup(&group)).await?;
    }
    let reject = async {
        match resources.update_nodegroup(&group, 1).await {
            Err(error) if error.code == "InvalidParameterException" => Ok(()),
            Err(error) => Err(Stop::from(error)),
            Ok(()) => Err(Stop::Skipped("EKS accepted a min above the desired size.".to_owned())),
        }
    };
    let rejected_at = pass.act(REJECTION, reject).await?;

    let read = || pass.aws().nodegroup(&group.cluster, &group.name);
    let is_repaired = async {
        let is_done =
            pass.change(Job::Capacity, &path, REPAIR_ACTION).await?.is_some_and(|it| it.state == ChangeState::Done);
        pass.if_enforcing(Job::Capacity, is_done && read().await?.sizes.desired() > 0).await
    };
    let repair = pass.wait("the node group's repair", rejected_at, STATE_LIMIT, is_repaired).await?;
    if !repair.is_seen() {
        pass.find(EKS_REPAIR, pass.done_by_function(&repair, "the repair", &path));
        return Ok(());
    }
    let check = async {
        Ok(match read().await?.modified_at > group.modified_at {
            true => Finding::confirmed("It is later after the repair."),
            false => Finding::refuted("It is the same after the repair."),
        })
    };
    pass.check(EKS_MODIFIED_AT, check).await?;

    let undone_at = match pass.undo(Job::Capacity, &path, REPAIR_ACTION).await? {
        Ok(at) => at,
        Err(evidence) => {
            pass.find(EKS_REPAIR, Finding::refuted(evidence));
            return Ok(());
        }
    };
    let is_restored = async { Ok(read().await?.sizes == group.sizes) };
    if pass.wait("the node group's earlier sizes", undone_at, STATE_LIMIT, is_restored).await?.is_seen() {
        pass.act::<Stop>(UNDONE, async { Ok(()) }).await?;
        pass.find(EKS_REPAIR, Finding::confirmed(format!("Repaired within {}, and undone.", repair.length())));
    }
    pass.find(EKS_REPAIR, Finding::refuted("The repair was made, and `undo` did not restore the sizes."));
    Ok(())
}

/// Gives the group its tags and its sizes back.
pub async fn restore(pass: &Pass, group: &TestGroup) -> Flow {
    let read = pass.aws().nodegroup(&group.cluster, &group.name).await;
    let Some(live) = AwsError::ignore_not_found(read)?.filter(|_| pass.step(OPT_IN).is_some()) else { return Ok(()) };
    if !group.is_tagged && live.tags.has(CAPACITY) {
        pass.resources().opt_out_nodegroup(group).await?;
    }
    // Other bounds are somebody else's change.
    let is_ours = live.sizes == group.sizes || live.sizes.bounds() == (1, group.sizes.max());
    if pass.step(UNDONE).is_some() || !is_ours {
        return Ok(());
    }
    if matches!(live.status, GroupStatus::Busy(_)) {
        return Err(Stop::waiting("the node group's update"));
    }
    // Even if the sizes are the same: an accepted update keeps the function from repairing the rejected one later.
    match pass.resources().update_nodegroup(group, 0).await {
        Err(error) if live.sizes != group.sizes || error.is_retryable() => Err(error.into()),
        _ => Ok(()),
    }
}
