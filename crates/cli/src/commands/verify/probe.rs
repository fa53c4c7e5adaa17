//! A volume that is never opted in. An invalid cleanup tag makes the function send an urgent notice, in either mode.

use remediator_aws::NewVolume;
use remediator_core::reason::BAD_TAG;
use remediator_core::scope::Job;
use remediator_core::tags::CLEANUP;
use remediator_core::verify::assumptions::{
    CLIENT_TOKEN, CREATION_TAG_EVENT, NOTICE_DELIVERY, TAG_EVENT, UNKNOWN_ID_FILTER,
};
use remediator_core::verify::verdict::{EVENT_LIMIT, Finding, Verdict, by_event, happened};
use remediator_core::volumes::model::{SnapshotState, Volume};
use remediator_engine::volumes::VolumesApi;
use remediator_engine::{AwsError, ErrorKind};

use super::delivery;
use super::pass::{Flow, Pass, SWEEP_LIMIT};

/// The steps whose calls the trail part looks for.
pub const VOLUME: &str = "probe";
pub const UNTAG: &str = "probe-untag";
pub const SNAPSHOT: &str = "probe-snapshot";
pub const COPY: &str = "probe-copy";

/// The notice quotes it, which tells the reader that this is a test.
const INVALID_VALUE: &str = "test-by-remediator-verify";
const MIXED_CASE_KEY: &str = "Remediator:Cleanup";
const UNKNOWN_ID: &str = "vol-0123456789abcdef0";

pub async fn run(pass: &Pass) -> Flow {
    pass.require_job(Job::Volumes)?;
    delivery::subscribe(pass).await?;
    let (resources, setup, last_sweep) = (pass.resources(), pass.setup(), pass.deployment.last_sweep(Job::Volumes));
    let check = async {
        let read = pass.aws().volumes(&[UNKNOWN_ID.into()]).await;
        refuted_by_refusal(read.map(|_| Finding::confirmed("DescribeVolumes gave an empty list.")))
    };
    pass.check(UNKNOWN_ID_FILTER, check).await?;

    let token = pass.token(VOLUME);
    let new = NewVolume { zone: &setup.instance.zone, token: &token, ..NewVolume::default() };
    let id = pass.once(VOLUME, resources.create_volume(new)).await?.value;
    let is_available =
        async { Ok(pass.aws().volume(&id.as_str().into()).await?.as_ref().is_some_and(Volume::is_unattached)) };
    pass.require("the probe volume", is_available).await?;
    // The snapshot comes after the notice, because its event would also make the function read the tag.
    let tagged_at = pass.act("probe-tag", resources.tag(&id, MIXED_CASE_KEY, INVALID_VALUE)).await?;
    let what = "the notice about a changed tag";
    let wait = pass.wait(what, tagged_at, SWEEP_LIMIT, async { Ok(pass.has_notice(&id, BAD_TAG.code)) }).await?;
    pass.find(NOTICE_DELIVERY, happened(&wait, what));
    pass.find(TAG_EVENT, by_event(&wait, tagged_at, last_sweep, what));
    pass.act(UNTAG, resources.untag(&id, MIXED_CASE_KEY)).await?;

    let snapshot = pass.once(SNAPSHOT, resources.create_snapshot(&id)).await?.value;
    let is_complete = async {
        Ok(pass.aws().snapshot(&snapshot.as_str().into()).await?.is_some_and(|it| it.state == SnapshotState::Completed))
    };
    pass.require("the probe volume's snapshot", is_complete).await?;
    let token = pass.token(COPY);
    let new = NewVolume { token: &token, snapshot: Some(&snapshot), tag: Some((CLEANUP.key, INVALID_VALUE)), ..new };
    let copy = pass.once(COPY, resources.create_volume(new)).await?;
    let check = async {
        refuted_by_refusal(resources.create_volume(new).await.map(|again| match again == copy.value {
            true => Finding::confirmed("The repeated call returned the same volume."),
            false => Finding::refuted("The repeated call created a second volume."),
        }))
    };
    pass.check(CLIENT_TOKEN, check).await?;

    let what = "the notice about a new volume's tag";
    let wait = pass.wait(what, copy.at, EVENT_LIMIT, async { Ok(pass.has_notice(&copy.value, BAD_TAG.code)) }).await?;
    let finding = match pass.finding(TAG_EVENT).map(|it| it.result) {
        _ if wait.is_seen() => by_event(&wait, copy.at, last_sweep, what),
        Some(Verdict::Confirmed) => happened(&wait, what),
        _ => Finding::not_checked("No notice came, and it is not confirmed that any tag's event arrives."),
    };
    pass.find(CREATION_TAG_EVENT, finding);
    Ok(())
}

/// A denial or an outage says nothing about the assumption.
fn refuted_by_refusal(result: Result<Finding, AwsError>) -> Flow<Finding> {
    match result {
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Rejected) => {
            Ok(Finding::refuted(format!("{} answered {}.", error.operation, error.code)))
        }
        other => Ok(other?),
    }
}
