//! The resources that these tests start from, and the operator's `undo`.

use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::change::{Change, ChangeState};
use remediator_core::ids::{InstanceId, SnapshotId, VolumeId};
use remediator_core::outcome::Outcome;
use remediator_core::reason::Status;
use remediator_core::record::Record;
use remediator_core::scope::Job;
use remediator_core::settings::Settings;
use remediator_core::volumes::model::{Snapshot, SnapshotState};
use remediator_core::volumes::retention::state::{DELETE_VOLUME, DeletedVolume, SnapshotRecord};
use remediator_engine::{Caller, Context, Store, volumes};
use serde_json::json;

use crate::ec2::Recycled;
use crate::ec2::{Disk, Ec2};
use crate::fixture::{CLEANUP, Fixture};
use crate::modify::Write;
use crate::support::{FakeAws, scope, settings};

pub const SIZE: &str = "remediator:size:sdf";
pub const WITH_INSTANCE: (&str, &str) = (CLEANUP.0, "with-instance");

/// A volume of 8 GiB on `/dev/sdf` of a new instance.
pub fn attached(
    fixture: &Fixture,
    volume_tags: &[(&str, &str)],
    instance_tags: &[(&str, &str)],
) -> (VolumeId, InstanceId) {
    let (volume, instance) = (fixture.volume(volume_tags), new_instance(fixture, instance_tags));
    fixture.attach(&volume, &instance);
    (volume, instance)
}

pub fn new_instance(fixture: &Fixture, tags: &[(&str, &str)]) -> InstanceId {
    let id = fixture.instance(tags);
    fixture.ec2().instances.get_mut(&id).expect("it is new").0.details.devices = vec!["/dev/sdf".into()];
    id
}

pub fn is_set(fixture: &Fixture, id: &VolumeId) -> bool {
    fixture.ec2().disks[id].volume.attachments.iter().any(|attachment| attachment.delete_on_termination)
}

pub fn set_by_hand(fixture: &Fixture, id: &VolumeId, value: bool) {
    for attachment in &mut fixture.ec2().disks.get_mut(id).expect("it exists").volume.attachments {
        attachment.delete_on_termination = value;
    }
}

pub fn tag_snapshot(aws: &FakeAws<Ec2>, id: &SnapshotId, key: &str, is_present: bool) {
    if let Some((snapshot, _)) = aws.cloud.borrow_mut().snapshots.get_mut(id) {
        snapshot.tags =
            snapshot.tags.iter().filter(|(old, _)| *old != key).chain(is_present.then_some((key, ""))).collect();
    }
}

/// What the function leaves when it deletes a volume: a snapshot, its record and a history entry.
pub fn deleted(fixture: &Fixture, id: &VolumeId, into_recycle_bin: bool) -> (SnapshotId, Change) {
    let disk = fixture.ec2().disks.remove(id).expect("the volume exists");
    let snapshot = SnapshotId::from(fixture.ec2().new_id("snap"));
    let (token, now, volume) = (format!("token-{snapshot}"), fixture.aws.clock.get(), disk.volume);
    let tags = volume.spec.snapshot_tags(id, &token);
    let described = Snapshot { id: snapshot.clone(), volume: id.clone(), state: SnapshotState::Completed, tags };
    fixture.ec2().snapshots.insert(snapshot.clone(), (described, 0));
    if into_recycle_bin {
        fixture
            .ec2()
            .recycle_bin
            .insert(id.clone(), Recycled { disk: Disk { volume: volume.clone(), truth: disk.truth }, entered_at: now });
    }

    let before = DeletedVolume {
        volume: id.clone(),
        shape: volume.spec,
        tags: volume.tags,
        snapshot: Some(snapshot.clone()),
        device: None,
        recycle_bin_days: None,
    };
    let change = Change::new(Job::Volumes, &id.arn(&scope()), DELETE_VOLUME, now);
    let change = Change { state: ChangeState::Done, before: json!(before), expires_at: None, ..change };
    let record = SnapshotRecord {
        snapshot: Some(snapshot.clone()),
        change: Some(change.id.clone()),
        ..SnapshotRecord::new(id.clone())
    };
    store(fixture, &token, record.with_retention(fixture.settings.borrow().snapshot_retention, now));
    store(fixture, change.id.as_str(), change.clone());
    (snapshot, change)
}

pub fn store(fixture: &Fixture, id: &str, record: impl Record) {
    let client = fixture.aws.client();
    let store = Store::new(&client, settings().table.as_deref(), Job::Volumes, &scope());
    block_on(store.overwrite(id, record)).expect("no fault is injected");
}

/// One step of `remediator undo`. Empty if it crashed.
pub async fn undo(aws: &FakeAws<Ec2>, settings: Settings, change: &Change) -> Vec<Outcome> {
    undo_steps(aws, settings, change, 1).await
}

/// Repeats the step as the CLI does while the outcome is `waiting`, at most `steps` times.
pub async fn undo_steps(aws: &FakeAws<Ec2>, settings: Settings, change: &Change, steps: usize) -> Vec<Outcome> {
    let client = aws.client();
    let ctx = Context::new(&client, Job::Volumes, scope(), settings, Caller::Operator);
    let run = async {
        for step in 1.. {
            if let Err(error) = volumes::undo(&ctx, change).await {
                ctx.report_error(&change.resource, error).await;
            }
            let outcomes = ctx.take_reply().outcomes;
            if step == steps || outcomes.iter().all(|outcome| outcome.status != Status::Waiting) {
                return outcomes;
            }
            aws.advance(SignedDuration::from_secs(2));
        }
        unreachable!("the steps are counted")
    };
    client.until_crash(run).await.unwrap_or_default()
}

pub fn changes(aws: &FakeAws<Ec2>, action: &str) -> Vec<Change> {
    aws.changes().into_iter().filter(|change| change.action == action).collect()
}

pub fn count_writes(aws: &FakeAws<Ec2>, is_counted: impl Fn(&Write) -> bool) -> usize {
    aws.cloud.borrow().modify.writes.iter().filter(|(_, write)| is_counted(write)).count()
}
