//! The test matrix for the writes of an orphaned volume.

use jiff::SignedDuration;
use remediator_core::scope::Job;
use remediator_engine::volumes;
use serde_json::json;

use crate::action_matrix;
use crate::attached::builders::count_writes;
use crate::ec2::Ec2;
use crate::fixture::{Fixture, KEEP, orphans, snapshotted, wrongly_deleted};
use crate::modify::Write;
use crate::support::matrix::Scenario;
use crate::support::{FakeAws, settings};

/// Longer than the backoff after two denials.
const INTERVAL: SignedDuration = SignedDuration::from_mins(61);

action_matrix! { create_snapshot: CreateSnapshot, delete_volume: DeleteVolume, add_recycle_tag: AddRecycleTag, remove_recycle_tag: RemoveRecycleTag, restore_volume: RestoreVolume }

async fn sweep(aws: &FakeAws<Ec2>) {
    aws.invoke(Job::Volumes, settings(), json!({"action": "sweep"}), async |ctx, input| {
        volumes::handle(ctx, input).await
    })
    .await;
}

fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
    for disk in aws.cloud.borrow_mut().disks.values_mut() {
        disk.volume.tags = disk.volume.tags.iter().chain([KEEP]).collect();
    }
    true
}

struct CreateSnapshot;

impl Scenario for CreateSnapshot {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:CreateSnapshot";
    const HISTORY_ACTION: Option<&'static str> = None;
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        orphans(1).aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        aws.cloud.borrow().snapshots.len()
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        add_keep_tag(aws)
    }
}

struct DeleteVolume;

impl Scenario for DeleteVolume {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:DeleteVolume";
    const HISTORY_ACTION: Option<&'static str> = Some("delete-volume");
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        snapshotted().0.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        aws.cloud.borrow().ledger.deleted.len()
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        add_keep_tag(aws)
    }
}

struct AddRecycleTag;

impl Scenario for AddRecycleTag {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:CreateTags";
    const HISTORY_ACTION: Option<&'static str> = None;
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        orphans(1).aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        count_writes(aws, |write| matches!(write, Write::CreateTags(_)))
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        add_keep_tag(aws)
    }
}

struct RemoveRecycleTag;

impl Scenario for RemoveRecycleTag {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:DeleteTags";
    const HISTORY_ACTION: Option<&'static str> = None;
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        let (fixture, volume) = snapshotted();
        fixture.attach(&volume, &fixture.instance(&[]));
        fixture.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        count_writes(aws, |write| matches!(write, Write::DeleteTags(_)))
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        !add_keep_tag(aws)
    }
}

struct RestoreVolume;

impl Scenario for RestoreVolume {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:RestoreVolumeFromRecycleBin";
    const HISTORY_ACTION: Option<&'static str> = Some("restore-volume");
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        wrongly_deleted(Fixture::use_briefly).0.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        count_writes(aws, |write| matches!(write, Write::RestoreFromRecycleBin(_)))
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        !add_keep_tag(aws)
    }
}
