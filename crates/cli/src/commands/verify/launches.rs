//! A group of one, in a zone that lacks its type: the repair and its undo.

use jiff::SignedDuration;
use remediator_core::ids::AsgName;
use remediator_core::launches::{ActivityStatus, LaunchSource};
use remediator_core::scope::Job;
use remediator_core::verify::assumptions::{LAUNCH_ACTIVITY, LAUNCH_EVENT, LAUNCH_REPAIR, LAUNCH_UNDO};
use remediator_core::verify::verdict::{EVENT_LIMIT, Finding, by_event, happened};
use remediator_engine::launches::LaunchesApi;

use super::delivery;
use super::pass::{Flow, Pass, STATE_LIMIT, SWEEP_LIMIT, Stop};

/// The steps that other parts look for.
pub const GROUP: &str = "group";
pub const UNDONE: &str = "group-undone";

const REPAIR_ACTION: &str = "set-instance-types";
/// The time that Auto Scaling gets to replace the instance after the undo.
const SETTLING_TIME: SignedDuration = SignedDuration::from_mins(3);

pub async fn run(pass: &Pass) -> Flow {
    pass.require_job(Job::Launches)?;
    let setup = pass.setup();
    let no_gap = || Stop::Skipped("The zones of the subnets lack no small instance type.".to_owned());
    let (gap, name) = (setup.gap.as_ref().ok_or_else(no_gap)?, pass.deployment.names.group(&pass.run.borrow().id()));
    delivery::subscribe(pass).await?;
    let create = async { pass.resources().create_group(&name, &setup.image, gap).await.map(|()| name.clone()) };
    let (created_at, asg) = (pass.once(GROUP, create).await?.at, AsgName::from(name.as_str()));

    let has_failed = async {
        Ok(pass.aws().launch_activities(&asg, created_at).await?.iter().any(|it| it.status == ActivityStatus::Failed))
    };
    let failure = pass.wait("the failed launch", created_at, EVENT_LIMIT, has_failed).await?;
    pass.find(LAUNCH_ACTIVITY, happened(&failure, "the failed launch"));

    let is_repaired = async {
        pass.if_enforcing(Job::Launches, pass.change(Job::Launches, &name, REPAIR_ACTION).await?.is_some()).await
    };
    let repair = pass.wait("the launch repair", created_at, SWEEP_LIMIT, is_repaired).await?;
    pass.find(LAUNCH_EVENT, by_event(&repair, created_at, pass.deployment.last_sweep(Job::Launches), "the repair"));
    let Some(repaired_at) = repair.seen_at else {
        pass.find(LAUNCH_REPAIR, pass.done_by_function(&repair, "the repair", &name));
        return Ok(());
    };
    let instance =
        async || -> Flow<_> { Ok(pass.aws().launch_group(&asg).await?.and_then(|mut it| it.instances.pop())) };
    let has_started = async {
        let Some(instance) = instance().await? else { return Ok(false) };
        Ok(pass.resources().instances().await?.contains(&(instance.id.to_string(), true)))
    };
    let launch = pass.wait("the repaired group's instance", repaired_at, STATE_LIMIT, has_started).await?;
    pass.find(LAUNCH_REPAIR, pass.done_by_function(&launch, "the repaired group's instance", &name));
    if !launch.is_seen() {
        return Ok(());
    }

    let id = async { Ok::<_, Stop>(instance().await?.map(|it| it.id.to_string()).unwrap_or_default()) };
    let before = pass.once("group-instance", id).await?.value;
    let check = async {
        if let Err(evidence) = pass.undo(Job::Launches, &name, REPAIR_ACTION).await? {
            return Ok(Finding::refuted(evidence));
        }
        let undone_at = pass.act::<Stop>(UNDONE, async { Ok(()) }).await?;
        pass.not_before("the effect of the undo on the group", undone_at + SETTLING_TIME)?;
        Ok(match pass.aws().launch_group(&asg).await? {
            None => Finding::not_checked("Somebody deleted the group."),
            Some(group) if !matches!(group.source, Some(LaunchSource::Template(_))) => {
                Finding::refuted("The group does not have its plain template again.")
            }
            Some(group) if group.instances.iter().any(|it| it.id.as_str() == before) => {
                Finding::confirmed("The group has its template again, and the same instance.")
            }
            Some(_) => Finding::refuted("The group's instance was terminated after the undo."),
        })
    };
    pass.check(LAUNCH_UNDO, check).await
}
