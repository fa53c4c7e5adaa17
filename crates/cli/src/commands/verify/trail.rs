//! Looks in CloudTrail for the calls that the other parts have made.

use jiff::{SignedDuration, Timestamp};
use remediator_core::capacity::{ScaleRequest, UPDATE_CALL};
use remediator_core::event::CloudTrailEvent;
use remediator_core::verify::assumptions::{
    TRAIL_ATTACHMENTS, TRAIL_CREATE_VOLUME, TRAIL_EKS_REJECTION, TRAIL_GROUP_UPDATE, TRAIL_REFUSED_ATTACH, TRAIL_TAGS,
    TRAIL_TERMINATION,
};
use remediator_core::verify::run::{Ending, Part};
use remediator_core::verify::verdict::{self, Finding, happened, has_call, in_time};
use remediator_core::verify::wait::Wait;
use remediator_engine::LookupAttribute::{self, EventName, ResourceName};
use remediator_engine::Platform;

use super::pass::{Flow, Pass, Stop};
use super::{capacity, launches, probe, volumes};

/// What the functions allow for a record to appear.
const HOUR: SignedDuration = SignedDuration::from_hours(1);
const GROUP_LIMIT: SignedDuration = SignedDuration::from_mins(15);
/// A detach would be logged with the termination. This is twice CloudTrail's average delay.
const TERMINATION_MARGIN: SignedDuration = SignedDuration::from_mins(10);

/// The checks are independent, so one that waits does not stop the others.
pub async fn run(pass: &Pass) -> Flow {
    let value = |key| pass.step(key).map(|step| step.value).unwrap_or_default();
    let (volume, instance, group) = (value(volumes::VOLUME), value(volumes::INSTANCE), value(launches::GROUP));
    let (probe, snapshot) = (value(probe::VOLUME), value(probe::SNAPSHOT));

    let attachments = async {
        let (what, since) = ("the records of an attach and a detach", made(pass, Part::Volumes, volumes::DETACH)?);
        let has_both = |records: &[_]| has_call(records, "AttachVolume") && has_call(records, "DetachVolume");
        Ok(in_time(&watch(pass, what, since, HOUR, ResourceName(&volume), has_both).await?, HOUR, what))
    };
    let refused_attach = async {
        let (what, since) = ("the record of a refused attach", made(pass, Part::Volumes, volumes::REFUSED_ATTACH)?);
        let is_refused = |call: &CloudTrailEvent| call.event_name == "AttachVolume" && call.error_code.is_some();
        Ok(happened(
            &watch(pass, what, since, HOUR, ResourceName(&volume), |it| it.iter().any(is_refused)).await?,
            what,
        ))
    };
    let tags = async {
        let (what, since) =
            ("the records of both tag calls with their user agent", made(pass, Part::Probe, probe::UNTAG)?);
        let has_both = |records: &[CloudTrailEvent]| {
            ["CreateTags", "DeleteTags"]
                .iter()
                .all(|name| records.iter().any(|it| it.event_name == *name && it.is_by_person()))
        };
        Ok(in_time(&watch(pass, what, since, HOUR, ResourceName(&probe), has_both).await?, HOUR, what))
    };
    let create_volume = async {
        let (what, since) = ("the record of CreateVolume under the snapshot", made(pass, Part::Probe, probe::COPY)?);
        Ok(happened(
            &watch(pass, what, since, HOUR, ResourceName(&snapshot), |it| has_call(it, "CreateVolume")).await?,
            what,
        ))
    };
    let termination = async {
        let (what, since) = ("the record of the termination", made(pass, Part::Volumes, volumes::TERMINATE)?);
        pass.not_before(what, since + TERMINATION_MARGIN)?;
        let wait =
            watch(pass, what, since, HOUR, ResourceName(&instance), |it| has_call(it, "TerminateInstances")).await?;
        Ok(match wait.is_seen() {
            true => verdict::termination(&records(pass, ResourceName(&volume), pass.now()).await?),
            false => Finding::not_checked("CloudTrail does not show the termination."),
        })
    };
    let group_update = async {
        let (what, since) = ("the record of the group's update", made(pass, Part::Launches, launches::UNDONE)?);
        let is_undo = |call: &CloudTrailEvent| {
            call.request_parameters["autoScalingGroupName"] == *group
                && call.request_parameters["launchTemplate"].is_object()
        };
        let wait =
            watch(pass, what, since, GROUP_LIMIT, EventName("UpdateAutoScalingGroup"), |it| it.iter().any(is_undo));
        Ok(in_time(&wait.await?, GROUP_LIMIT, what))
    };
    let rejection = async {
        let (what, since) =
            ("a readable record of the rejected update", made(pass, Part::Capacity, capacity::REJECTION)?);
        let path = pass.setup().nodegroup.map(|group| group.path());
        let is_ours = |call: &CloudTrailEvent| matches!(ScaleRequest::from_call(call), Ok(Some((id, it))) if Some(id.to_string()) == path && it.sizes.min == Some(1));
        Ok(happened(&watch(pass, what, since, HOUR, EventName(UPDATE_CALL), |it| it.iter().any(is_ours)).await?, what))
    };

    let results = [
        pass.check(TRAIL_ATTACHMENTS, attachments).await,
        pass.check(TRAIL_REFUSED_ATTACH, refused_attach).await,
        pass.check(TRAIL_TAGS, tags).await,
        pass.check(TRAIL_CREATE_VOLUME, create_volume).await,
        pass.check(TRAIL_GROUP_UPDATE, group_update).await,
        pass.check(TRAIL_EKS_REJECTION, rejection).await,
        pass.check(TRAIL_TERMINATION, termination).await,
    ];
    // An error comes first, and then the wait that can end first.
    let urgency = |stop: &Stop| if let Stop::Waiting(it) = stop { Some(it.until) } else { None };
    results.into_iter().filter_map(Result::err).min_by_key(urgency).map_or(Ok(()), Err)
}

/// When another part made a step.
fn made(pass: &Pass, part: Part, step: &str) -> Flow<Timestamp> {
    pass.step(step).map(|step| step.at).ok_or_else(|| match pass.run.borrow().endings.get(&part) {
        None => Stop::waiting("calls to look for in CloudTrail"),
        Some(Ending::Skipped(why) | Ending::Failed(why)) => Stop::Skipped(why.clone()),
        Some(Ending::Completed) => Stop::Skipped("An earlier step did not succeed.".to_owned()),
    })
}

async fn watch(
    pass: &Pass,
    what: &str,
    since: Timestamp,
    limit: SignedDuration,
    attribute: LookupAttribute<'_>,
    is_seen: impl Fn(&[CloudTrailEvent]) -> bool,
) -> Flow<Wait> {
    pass.wait(what, since, limit, async { Ok(is_seen(&records(pass, attribute, since).await?)) }).await
}

/// From the start of the run until just after `last_call`, which keeps the lookup short in a busy account.
async fn records(pass: &Pass, attribute: LookupAttribute<'_>, last_call: Timestamp) -> Flow<Vec<CloudTrailEvent>> {
    let margin = SignedDuration::from_mins(1);
    let (from, mut found, mut token) = (pass.run.borrow().started_at - margin, Vec::new(), None);
    loop {
        let page = pass.aws().lookup_events_page(attribute, from, Some(last_call + margin), token).await?;
        found.extend(page.items);
        let Some(next) = page.next else { return Ok(found) };
        token = Some(next);
    }
}
