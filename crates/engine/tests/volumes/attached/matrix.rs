//! Lists the actions for the generic test matrix.

use jiff::SignedDuration;
use remediator_core::scope::Job;
use remediator_core::time::days;
use remediator_engine::volumes;
use serde_json::json;

use super::builders::{SIZE, WITH_INSTANCE, attached, changes, count_writes, deleted, tag_snapshot, undo};
use crate::action_matrix;
use crate::ec2::Ec2;
use crate::fixture::{CLEANUP, Fixture, KEEP};
use crate::modify::Write;
use crate::support::matrix::Scenario;
use crate::support::{FakeAws, settings};

action_matrix! {
    grow_volume: GrowVolume,
    set_delete_on_termination: Set,
    unset_delete_on_termination: Unset,
    delete_snapshot: DeleteSnapshot,
    restore_from_snapshot: RestoreFromSnapshot,
    restore_from_recycle_bin: RestoreFromRecycleBin,
}

/// Shorter than EC2's consistency window, and six of them cover the backoff after two denials.
pub const INTERVAL: SignedDuration = SignedDuration::from_mins(12);

pub async fn sweep(aws: &FakeAws<Ec2>) {
    let payload = json!({"action": "sweep"});
    aws.invoke(Job::Volumes, settings(), payload, async |ctx, input| volumes::handle(ctx, input).await).await;
}

async fn undo_deletion(aws: &FakeAws<Ec2>) {
    undo(aws, settings(), &changes(aws, "delete-volume")[0]).await;
}

pub fn keep_volumes(aws: &FakeAws<Ec2>) {
    for disk in aws.cloud.borrow_mut().disks.values_mut() {
        disk.volume.tags = disk.volume.tags.iter().chain([KEEP]).collect();
    }
}

fn with_deleted_volume(into_recycle_bin: bool) -> FakeAws<Ec2> {
    let fixture = Fixture::new();
    deleted(&fixture, &fixture.volume(&[CLEANUP]), into_recycle_bin);
    fixture.aws
}

struct GrowVolume;

impl Scenario for GrowVolume {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:ModifyVolume";
    const HISTORY_ACTION: Option<&'static str> = Some("grow-volume");
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        let fixture = Fixture::new();
        attached(&fixture, &[], &[(SIZE, "16")]);
        fixture.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn finish_work(aws: &FakeAws<Ec2>) {
        aws.cloud.borrow_mut().advance_modifications(|| false);
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        count_writes(aws, |write| matches!(write, Write::Grow { .. }))
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        keep_volumes(aws);
        true
    }
}

struct Set;

impl Scenario for Set {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:ModifyInstanceAttribute";
    const HISTORY_ACTION: Option<&'static str> = Some("set-delete-on-termination");
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        let fixture = Fixture::new();
        attached(&fixture, &[WITH_INSTANCE], &[]);
        fixture.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        count_writes(aws, |write| matches!(write, Write::DeleteOnTermination(_, true)))
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        keep_volumes(aws);
        true
    }
}

struct Unset;

impl Scenario for Unset {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:ModifyInstanceAttribute";
    const HISTORY_ACTION: Option<&'static str> = Some("unset-delete-on-termination");

    fn setup() -> FakeAws<Ec2> {
        let fixture = Fixture::new();
        let (volume, _) = attached(&fixture, &[WITH_INSTANCE], &[]);
        fixture.sweep();
        fixture.wait(days(1));
        fixture.tag(&volume, CLEANUP.0, None);
        fixture.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        count_writes(aws, |write| matches!(write, Write::DeleteOnTermination(_, false)))
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        keep_volumes(aws);
        false
    }
}

struct DeleteSnapshot;

impl Scenario for DeleteSnapshot {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:DeleteSnapshot";
    const HISTORY_ACTION: Option<&'static str> = Some("delete-snapshot");
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        let aws = with_deleted_volume(false);
        aws.advance(days(31));
        aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        sweep(aws).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        count_writes(aws, |write| matches!(write, Write::DeleteSnapshot(_)))
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        let id = aws.cloud.borrow().snapshots.keys().next().cloned().expect("a snapshot");
        tag_snapshot(aws, &id, KEEP.0, true);
        true
    }
}

type RestoreFromSnapshot = Restore<false>;
type RestoreFromRecycleBin = Restore<true>;

struct Restore<const FROM_RECYCLE_BIN: bool>;

impl<const FROM_RECYCLE_BIN: bool> Scenario for Restore<FROM_RECYCLE_BIN> {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str =
        if FROM_RECYCLE_BIN { "ec2:RestoreVolumeFromRecycleBin" } else { "ec2:CreateVolume" };
    const HISTORY_ACTION: Option<&'static str> = Some("restore-volume");
    const IS_COMMAND: bool = true;

    fn setup() -> FakeAws<Ec2> {
        with_deleted_volume(FROM_RECYCLE_BIN)
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        undo_deletion(aws).await;
    }

    /// A restore counts only once the volume has no cleanup tag.
    fn effects(aws: &FakeAws<Ec2>) -> usize {
        aws.cloud.borrow().disks.values().filter(|disk| disk.volume.tags.exact(CLEANUP.0).is_none()).count()
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        keep_volumes(aws);
        false
    }
}
