//! An instance whose root volume and file system the function grows. The image brings the file system and the agent.

use jiff::SignedDuration;
use remediator_core::change::ChangeState;
use remediator_core::scope::Job;
use remediator_core::tags::FILESYSTEM;
use remediator_core::verify::assumptions::FILESYSTEM_GROWTH;
use remediator_core::verify::verdict::Finding;
use remediator_core::volumes::device::Device;
use remediator_core::volumes::filesystem::GROW_FILESYSTEM;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::reason::{FILESYSTEM_FAILED, NO_SSM_AGENT};
use remediator_engine::volumes::VolumesApi;

use super::delivery;
use super::pass::{Flow, Pass, SWEEP_LIMIT, Stop};

/// The step that the cleanup looks for.
pub const INSTANCE: &str = "managed-instance";
/// Until then cloud-init may itself grow the root file system, and the agent may not have registered.
const BOOT_TIME: SignedDuration = SignedDuration::from_mins(3);

pub async fn run(pass: &Pass) -> Flow {
    pass.require_job(Job::Volumes)?;
    let Some(test) = pass.setup().managed else {
        return Err(Stop::Skipped("No --instance-profile was given.".to_owned()));
    };
    delivery::subscribe(pass).await?;
    let (resources, token) = (pass.resources(), pass.token(INSTANCE));
    let launch = async {
        pass.if_enforcing(Job::Volumes, false).await?;
        Ok(resources.launch(&test.image, &test.placement, Some(&test.profile), &token).await?)
    };
    let instance = pass.once::<Stop>(INSTANCE, launch).await?;
    let root = async || -> Flow<Option<Volume>> {
        Ok(pass.aws().volumes_attached_to(&instance.value.as_str().into()).await?.pop())
    };
    let is_booted = async { Ok(pass.now() >= instance.at + BOOT_TIME && root().await?.is_some()) };
    pass.require("the instance with the profile to start", is_booted).await?;

    pass.act("filesystem-tag", resources.tag(&instance.value, FILESYSTEM.key, FILESYSTEM.example)).await?;
    let Some(volume) = root().await? else { return Err(Stop::Failed("The test instance has no volume.".to_owned())) };
    // Only the notices about a step's value are kept.
    pass.once::<Stop>("root-volume", async { Ok(volume.id.as_str().to_owned()) }).await?;
    let tag = async {
        let device = volume.attachments.iter().find_map(|it| it.device.as_deref()).unwrap_or_default();
        let size = (volume.spec.size.0 + 1).to_string();
        resources.tag(&instance.value, &Device::new(device).size_key(), &size).await
    };
    let tagged_at = pass.act("root-size-tag", tag).await?;

    let id = volume.id.as_str();
    let grown_bytes = async || -> Flow<Option<u64>> {
        let change = pass.change(Job::Volumes, id, GROW_FILESYSTEM).await?.filter(|it| it.state == ChangeState::Done);
        Ok(change.and_then(|change| change.after["filesystem_bytes"].as_u64()))
    };
    let check = async {
        if pass.has_notice(id, NO_SSM_AGENT.code) {
            let cause = "The instance did not register with Systems Manager. Check the profile and the subnet's route.";
            return Err(Stop::Skipped(cause.to_owned()));
        }
        let has_failed = pass.has_notice(id, FILESYSTEM_FAILED.code);
        let has_ended = async { pass.if_enforcing(Job::Volumes, has_failed || grown_bytes().await?.is_some()).await };
        let what = "the file system to grow";
        // The agent may register too late for the event. A sweep then sends the command, and the next reads its result.
        let mut wait = pass.wait(what, tagged_at, SWEEP_LIMIT * 2, has_ended).await?;
        let old_size = u64::from(volume.spec.size.0.saturating_sub(1)) << 30;
        Ok(match grown_bytes().await? {
            Some(bytes) if bytes > old_size => Finding::confirmed(format!("The file system has {bytes} bytes.")),
            Some(bytes) => Finding::refuted(format!("The script reported success, and only {bytes} bytes.")),
            None => {
                wait.missed_at = wait.seen_at.take().or(wait.missed_at);
                pass.done_by_function(&wait, what, id)
            }
        })
    };
    pass.check(FILESYSTEM_GROWTH, check).await
}
