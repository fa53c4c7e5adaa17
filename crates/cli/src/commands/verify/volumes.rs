//! One volume, from its first attach to its deletion by the function and its restore.

use jiff::{SignedDuration, Timestamp};
use remediator_aws::NewVolume;
use remediator_core::change::ChangeState;
use remediator_core::ids::VolumeId;
use remediator_core::scope::Job;
use remediator_core::tags::{CLEANUP, SIZE};
use remediator_core::time;
use remediator_core::verify::assumptions::{
    ORPHAN_NOTICE, RECYCLE_BIN_MATCH, RECYCLE_BIN_RESTORE, SNAPSHOT_EVENT, VOLUME_DELETION, VOLUME_RESIZE, VOLUME_UNDO,
};
use remediator_core::verify::delivery::Subject;
use remediator_core::verify::verdict::{self, Finding, Verdict, by_event, happened};
use remediator_core::verify::wait::Wait;
use remediator_core::volumes::model::{Gib, Snapshot, SnapshotState, Volume};
use remediator_core::volumes::reason::GRACE_RUNNING;
use remediator_core::volumes::resize::GROW_VOLUME;
use remediator_core::volumes::retention::state::DELETE_VOLUME;
use remediator_core::volumes::spec::{TOKEN_TAG, VolumeSpec};
use remediator_engine::volumes::{ModifyApi, RecycleBinApi, VolumesApi};
use remediator_engine::{AwsError, ErrorKind};

use super::delivery;
use super::pass::{Flow, Pass, STATE_LIMIT, SWEEP_LIMIT, Stop};

/// The steps that other parts look for.
pub const INSTANCE: &str = "instance";
pub const VOLUME: &str = "volume";
pub const REFUSED_ATTACH: &str = "refused-attach";
pub const DETACH: &str = "detach";
pub const TERMINATE: &str = "terminate";

const DEVICE: &str = "sdf";
const GROWN: Gib = Gib(2);
/// For a deleted volume to be listed in Recycle Bin.
const BIN_LIMIT: SignedDuration = SignedDuration::from_mins(15);
/// The command takes at most this many snapshots to prompt the function, this far apart.
const PROMPTS: i32 = 3;
const PROMPT_INTERVAL: SignedDuration = SignedDuration::from_mins(3);

pub async fn run(pass: &Pass) -> Flow {
    pass.require_job(Job::Volumes)?;
    delivery::subscribe(pass).await?;
    let (resources, setup, token) = (pass.resources(), pass.setup(), pass.token(VOLUME));
    let new = NewVolume {
        zone: &setup.instance.zone,
        token: &token,
        kms_key: setup.kms_key.as_deref(),
        ..NewVolume::default()
    };
    let id = pass.once(VOLUME, resources.create_volume(new)).await?.value;
    // EC2 accepts a key that it cannot use, and then deletes the volume.
    pass.require("the test volume, which needs a usable KMS key", is(pass, &id, Volume::is_unattached)).await?;
    let key = pass.once::<Stop>("kms-key", async {
        Ok(read(pass, &id).await?.and_then(|it| it.spec.kms_key).unwrap_or_default())
    });
    let kms_key = Some(key.await?.value).filter(|key| !key.is_empty());

    let terminated_at = use_with_instance(pass, &id).await?;
    let notice = await_notice(pass, &id, terminated_at).await?;
    if !await_deletion(pass, &id, &notice).await? {
        return Ok(());
    }
    restore(pass, &id, &VolumeSpec { kms_key, size: Gib(1), ..VolumeSpec::default() }).await
}

/// Attach, refused attach, detach, attach, opt-in, resize and termination. Returns the time of the last.
async fn use_with_instance(pass: &Pass, id: &str) -> Flow<Timestamp> {
    let (resources, setup, device) = (pass.resources(), pass.setup(), format!("/dev/{DEVICE}"));
    let instance =
        pass.once(INSTANCE, resources.launch(&setup.image, &setup.instance, None, &pass.token(INSTANCE))).await?.value;
    let is_running = async { Ok(resources.instances().await?.contains(&(instance.clone(), true))) };
    pass.require("the instance to start", is_running).await?;

    let is_attached = |volume: &Volume| volume.attachments.iter().any(|it| !it.is_detaching);
    pass.act("attach", unless_busy(resources.attach(id, &instance, &device))).await?;
    pass.require("the attach", is(pass, id, is_attached)).await?;
    // An attached volume cannot be attached again.
    pass.act(REFUSED_ATTACH, unless_busy(resources.attach(id, &instance, "/dev/sdg"))).await?;
    let detach = async {
        // EC2 refuses this until the attach has completed.
        match resources.detach(id, &instance).await {
            Err(error) if error.kind == ErrorKind::InUse => Ok(!is(pass, id, is_attached).await?),
            other => Ok(other.map(|()| true)?),
        }
    };
    pass.require("EC2 to accept the detach", detach).await?;
    pass.act::<Stop>(DETACH, async { Ok(()) }).await?;
    pass.require("the detach", is(pass, id, Volume::is_unattached)).await?;
    pass.act("attach-again", unless_busy(resources.attach(id, &instance, &device))).await?;
    pass.require("the second attach", is(pass, id, is_attached)).await?;

    // Before the wait for the resize, so that the function sees the volume attached. An attach that it has not seen
    // would restart the grace period.
    pass.act("opt-in", resources.tag(id, CLEANUP.key, CLEANUP.example)).await?;
    let tagged_at =
        pass.act("size-tag", resources.tag(&instance, &format!("{}{DEVICE}", SIZE.key), &GROWN.0.to_string())).await?;
    let check = async {
        let has_grown = async {
            let is_recorded = pass.change(Job::Volumes, id, GROW_VOLUME).await?.is_some();
            pass.if_enforcing(Job::Volumes, is_recorded && is(pass, id, |it| it.spec.size == GROWN).await?).await
        };
        let wait = pass.wait("the resize", tagged_at, SWEEP_LIMIT, has_grown).await?;
        Ok(pass.done_by_function(&wait, &format!("the resize to {GROWN}"), id))
    };
    pass.check(VOLUME_RESIZE, check).await?;
    pass.act(TERMINATE, resources.terminate(&instance)).await
}

async fn await_notice(pass: &Pass, id: &str, terminated_at: Timestamp) -> Flow<Wait> {
    let what = "the notice of the deletion";
    let has_notice = || pass.has_notice(id, GRACE_RUNNING.code);
    let is_over = async { Ok(has_notice() || function_snapshot(pass, id).await?.is_some()) };
    let wait = pass.wait(what, terminated_at, SWEEP_LIMIT, is_over).await?;
    let has_digest = pass.run.borrow().deliveries.iter().any(|it| it.subject == Subject::Unnamed);
    let finding = match has_notice() {
        true => happened(&wait, what),
        false if has_digest => Finding::not_checked("A digest came, and only its email names the volumes."),
        false => pass.done_by_function(&Wait { seen_at: None, ..wait }, what, id),
    };
    pass.find(ORPHAN_NOTICE, finding);
    Ok(wait)
}

/// Whether the function has deleted the volume.
async fn await_deletion(pass: &Pass, id: &str, notice: &Wait) -> Flow<bool> {
    let grace = pass.deployment.settings(Job::Volumes).grace;
    let due = notice.seen_at.or(notice.missed_at).unwrap_or(notice.since) + grace;
    let has_started = async {
        let has_started = pass.if_enforcing(Job::Volumes, function_snapshot(pass, id).await?.is_some()).await?;
        if !has_started {
            pass.not_before("the end of the grace period", due)?;
            prompt(pass, id).await?;
        }
        Ok(has_started)
    };
    let start = pass.wait("the function's snapshot", due.min(pass.now()), SWEEP_LIMIT * 2, has_started).await?;
    if !start.is_seen() {
        pass.find(VOLUME_DELETION, pass.done_by_function(&start, "the function's snapshot", id));
        return Ok(false);
    }
    let has_ended =
        async { Ok(function_snapshot(pass, id).await?.is_some_and(|it| it.state != SnapshotState::Pending)) };
    let ended_at = pass.require("the end of the function's snapshot", has_ended).await?;
    let is_deleted = async {
        let deletion = pass.change(Job::Volumes, id, DELETE_VOLUME).await?;
        let is_recorded = deletion.is_some_and(|it| it.state != ChangeState::Started);
        pass.if_enforcing(Job::Volumes, is_recorded && read(pass, id).await?.is_none()).await
    };
    let wait = pass.wait("the deletion", ended_at, SWEEP_LIMIT, is_deleted).await?;
    let (what, last_sweep) = ("the deletion after the snapshot", pass.deployment.last_sweep(Job::Volumes));
    pass.find(VOLUME_DELETION, pass.done_by_function(&wait, what, id));
    pass.find(SNAPSHOT_EVENT, by_event(&wait, notice.since + grace, last_sweep, what));
    Ok(wait.is_seen())
}

/// The end of any snapshot of a volume makes the function plan for it, as a sweep does and with all its checks. So the
/// run need not wait for the hourly sweep, and the command needs no right to invoke a function.
async fn prompt(pass: &Pass, id: &str) -> Flow {
    let mut next = pass.now();
    for n in 1..=PROMPTS {
        if pass.now() >= next {
            let resources = pass.resources();
            let work = unless_busy(async { resources.create_snapshot(id).await.map(drop) });
            next = pass.act(&format!("prompt-{n}"), work).await? + PROMPT_INTERVAL;
        }
    }
    Ok(())
}

async fn restore(pass: &Pass, id: &str, before: &VolumeSpec) -> Flow {
    let check = async {
        let (what, days) = ("the volume in Recycle Bin", pass.deployment.settings(Job::Volumes).recycle_bin_days);
        if days == 0 {
            return Err(Stop::Skipped("The deployment has recycle_bin_days = 0.".to_owned()));
        }
        let deleted_at = pass.change(Job::Volumes, id, DELETE_VOLUME).await?.map_or(pass.now(), |it| it.at);
        if pass.now() + BIN_LIMIT >= deleted_at + time::days(days.into()) {
            return Err(Stop::Skipped("The run continued after the volume's time in Recycle Bin.".to_owned()));
        }
        Ok(happened(&pass.wait(what, pass.now(), BIN_LIMIT, is_in_bin(pass, id)).await?, what))
    };
    pass.check(RECYCLE_BIN_MATCH, check).await?;
    let undone = pass.undo(Job::Volumes, id, DELETE_VOLUME).await?;
    if let Ok(at) = undone {
        pass.wait("the restored volume", at, STATE_LIMIT, async { Ok(restored(pass, id).await?.is_some()) }).await?;
    }
    let volume = restored(pass, id).await?;
    let finding = match pass.finding(RECYCLE_BIN_MATCH).map(|it| it.result) {
        Some(Verdict::Confirmed) => verdict::restored_from_bin(id, volume.as_ref()),
        _ => Finding::not_checked("The volume was not in Recycle Bin."),
    };
    pass.find(RECYCLE_BIN_RESTORE, finding);
    pass.find(VOLUME_UNDO, undone.map_or_else(Finding::refuted, |_| verdict::undone(before, volume.as_ref())));
    Ok(())
}

/// An entry that lacks a field is still an entry. `undo` then shows whether it can be used.
pub async fn is_in_bin(pass: &Pass, id: &str) -> Flow<bool> {
    match pass.aws().recycled_volumes(Some(&id.into())).await {
        Err(error) if error.code == "IncompleteReply" => Ok(true),
        other => Ok(!other?.is_empty()),
    }
}

/// The volume itself, or else one from the function's snapshot.
pub async fn restored(pass: &Pass, id: &str) -> Flow<Option<Volume>> {
    Ok(match (read(pass, id).await?, function_snapshot(pass, id).await?) {
        (None, Some(snapshot)) => {
            pass.aws().volumes_from_snapshot(&snapshot.id).await?.into_iter().find(Volume::exists)
        }
        (volume, _) => volume,
    })
}

async fn function_snapshot(pass: &Pass, id: &str) -> Flow<Option<Snapshot>> {
    let snapshots = pass.resources().snapshots().await?.into_iter();
    let own = snapshots.filter(|it| it.volume.as_str() == id && it.tags.exact(TOKEN_TAG).is_some());
    Ok(own.max_by_key(|it| it.state == SnapshotState::Completed))
}

async fn read(pass: &Pass, id: &str) -> Flow<Option<Volume>> {
    Ok(pass.aws().volume(&VolumeId::from(id)).await?.filter(Volume::exists))
}

async fn is(pass: &Pass, id: &str, condition: impl Fn(&Volume) -> bool) -> Flow<bool> {
    Ok(read(pass, id).await?.as_ref().is_some_and(condition))
}

/// For a call that EC2 refuses when it has been made already.
async fn unless_busy(call: impl Future<Output = Result<(), AwsError>>) -> Result<(), AwsError> {
    call.await.or_else(|error| if error.kind == ErrorKind::InUse { Ok(()) } else { Err(error) })
}
