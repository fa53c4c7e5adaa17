//! `undo` of a deletion creates one volume, however it is called.

use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::change::{Change, ChangeState};
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::settings::Settings;
use remediator_core::time::days;
use remediator_core::volumes::model::VolumeState;
use remediator_engine::{Caller, Context, volumes};

use super::builders::{changes, count_writes, deleted, undo_steps};
use crate::fixture::{CLEANUP, Fixture, reasons, snapshotted};
use crate::modify::Write;
use crate::support::{InjectedFault, scope, settings};

/// `undo CHANGE` uses the table, and `undo SNAPSHOT` does not.
#[derive(Clone, Copy, Debug)]
enum By {
    Change,
    Snapshot,
}

const PAIRS: [(By, By); 4] =
    [(By::Change, By::Change), (By::Change, By::Snapshot), (By::Snapshot, By::Change), (By::Snapshot, By::Snapshot)];

struct Deleted {
    fixture: Fixture,
    volume: VolumeId,
    snapshot: SnapshotId,
    change: Change,
}

impl Deleted {
    fn new(in_recycle_bin: bool) -> Self {
        let fixture = Fixture::new();
        let volume = fixture.volume(&[(" Remediator:Cleanup", "yes"), ("Name", "data")]);
        let (snapshot, change) = deleted(&fixture, &volume, in_recycle_bin);
        Self { fixture, volume, snapshot, change }
    }

    /// Polls as the CLI does, at most `steps` times.
    fn run(&self, by: By, steps: usize) -> Vec<Outcome> {
        self.fixture.wait(SignedDuration::from_secs(2));
        let (aws, no_table) = (&self.fixture.aws, Settings::default());
        let (settings, change) = match by {
            By::Change => (settings(), self.change.clone()),
            By::Snapshot => {
                let client = aws.client();
                let ctx = Context::new(&client, Job::Volumes, scope(), no_table.clone(), Caller::DryRun);
                let change = block_on(volumes::change_from_snapshot(&ctx, &self.snapshot));
                (no_table, change.expect("no fault").expect("its tags are valid"))
            }
        };
        block_on(undo_steps(aws, settings, &change, steps))
    }

    fn undo(&self, by: By) -> Vec<&'static str> {
        reasons(&self.run(by, 30))
    }

    fn volumes(&self) -> Vec<VolumeId> {
        self.fixture.ec2().disks.keys().cloned().collect()
    }

    fn created(&self) -> usize {
        count_writes(&self.fixture.aws, |write| matches!(write, Write::CreateVolume(_)))
    }
}

#[test]
fn a_second_undo_creates_no_second_volume() {
    for (first, second) in PAIRS {
        let case = Deleted::new(false);
        assert_eq!([case.undo(first), case.undo(second)], [["volume-restored"]; 2], "{first:?}, {second:?}");
        assert_eq!(case.created(), 1, "{first:?}, {second:?}");
    }
}

#[test]
fn a_second_undo_creates_no_second_volume_while_ec2_does_not_show_the_first() {
    for (first, second) in PAIRS {
        let case = Deleted::new(false);
        case.run(first, 1);
        let hidden = case.volumes().into_iter().collect();
        case.fixture.ec2().modify.hidden = hidden;
        assert_eq!(reasons(&case.run(second, 5)), ["restore-pending"], "{first:?}, {second:?}");
        case.fixture.ec2().modify.hidden.clear();
        assert_eq!((case.undo(second), case.created()), (vec!["volume-restored"], 1), "{first:?}, {second:?}");
    }
}

#[test]
fn after_the_restored_volume_is_deleted_by_a_person_undo_creates_a_new_one() {
    for (first, second) in PAIRS {
        let case = Deleted::new(false);
        case.undo(first);
        case.fixture.ec2().disks.clear();
        assert_eq!(case.undo(second), ["volume-restored"], "{first:?}, {second:?}");
        assert_eq!((case.created(), case.volumes().len()), (2, 1), "{first:?}, {second:?}");
    }
}

#[test]
fn undo_of_the_change_records_a_volume_that_was_restored_without_the_table_and_prints_its_tags() {
    let case = Deleted::new(false);
    case.undo(By::Snapshot);
    let fix = case.run(By::Change, 1).remove(0).fix_text().expect("a fix");
    assert!(fix.contains(r#"--tags '[{"Key":"Name","Value":"data"}]'"#), "{fix}");
    let states = ["delete-volume", "restore-volume"].map(|action| changes(&case.fixture.aws, action)[0].state);
    assert_eq!(states, [ChangeState::Undone, ChangeState::Done]);
}

#[test]
fn a_volume_that_ec2_fails_to_create_ends_the_command_and_the_next_one_tries_again() {
    for (by, vanishes) in [By::Change, By::Snapshot].into_iter().flat_map(|by| [(by, false), (by, true)]) {
        let case = Deleted::new(false);
        case.fixture.aws.set_hook(move |aws, _| {
            let disks = &mut aws.cloud.borrow_mut().disks;
            disks.retain(|_, _| !vanishes);
            disks.values_mut().for_each(|disk| disk.volume.state = VolumeState::Error);
        });
        assert_eq!((case.undo(by), case.created()), (vec!["cannot-restore"], 1), "{by:?}");
        case.fixture.aws.set_hook(|_, _| {});
        assert_eq!((case.undo(by), case.created()), (vec!["volume-restored"], 2), "{by:?}");
    }
}

#[test]
fn a_volume_in_recycle_bin_comes_back_with_its_id_and_without_its_cleanup_tag() {
    for (first, second) in PAIRS {
        let case = Deleted::new(true);
        assert_eq!(case.undo(first), ["volume-restored"]);
        case.undo(second);
        assert_eq!((case.volumes(), case.created()), (vec![case.volume.clone()], 0), "{first:?}, {second:?}");
        assert_eq!(case.fixture.ec2().disks[&case.volume].volume.tags, [("Name", "data")].into_iter().collect());
    }
}

#[test]
fn a_repeated_undo_leaves_a_cleanup_tag_that_a_person_has_added_since() {
    let case = Deleted::new(true);
    case.undo(By::Change);
    case.fixture.tag(&case.volume, CLEANUP.0, Some("true"));
    case.undo(By::Change);
    case.undo(By::Snapshot);
    assert_eq!(count_writes(&case.fixture.aws, |write| matches!(write, Write::DeleteTags(_))), 1);
}

#[test]
fn a_cleanup_tag_that_cannot_be_removed_needs_a_person() {
    let case = Deleted::new(true);
    case.fixture.aws.set_faults(|call| (call == "ec2:DeleteTags").then_some(InjectedFault::Denied));
    assert_eq!(case.undo(By::Change), ["volume-restored", "cleanup-tag-left"]);
}

#[test]
fn a_denied_read_of_recycle_bin_uses_the_snapshot_and_a_transient_error_restores_nothing() {
    for (fault, reason, created) in
        [(InjectedFault::Denied, "volume-restored", 1), (InjectedFault::ErrorBefore, "aws-unavailable", 0)]
    {
        let case = Deleted::new(true);
        case.fixture.aws.set_faults(move |call| (call == "ec2:ListVolumesInRecycleBin").then_some(fault));
        assert_eq!((case.undo(By::Change), case.created()), (vec![reason], created));
    }
}

#[test]
fn a_volume_stays_in_recycle_bin_while_the_function_could_repeat_its_deletion() {
    let (fixture, _) = snapshotted();
    fixture.aws.set_faults(|call| (call == "ec2:DeleteVolume").then_some(InjectedFault::ErrorAfter));
    fixture.sweep();
    let outcomes = block_on(undo_steps(&fixture.aws, settings(), &changes(&fixture.aws, "delete-volume")[0], 3));
    assert_eq!((reasons(&outcomes), fixture.volume_ids()), (vec!["restore-pending"], vec![]));
}

#[test]
fn a_volume_whose_time_in_recycle_bin_has_ended_is_restored_from_its_snapshot() {
    let case = Deleted::new(true);
    case.fixture.wait(days(7));
    assert_eq!((case.undo(By::Change), case.created()), (vec!["volume-restored"], 1));
    assert_eq!(case.fixture.count_calls("ec2:RestoreVolumeFromRecycleBin"), 0);
}

#[test]
fn a_failed_restore_on_the_last_day_starts_the_retention_again() {
    for by in [By::Change, By::Snapshot] {
        let case = Deleted::new(false);
        case.fixture.wait(days(29));
        case.fixture.aws.set_faults(|call| (call == "ec2:CreateVolume").then_some(InjectedFault::Denied));
        assert_eq!(case.undo(by), ["access-denied"]);
        if matches!(by, By::Snapshot) {
            let request = serde_json::json!({"snapshotId": case.snapshot});
            case.fixture.add_to_trail(case.fixture.aws.clock.get(), "CreateVolume", request);
        }
        for (wait, snapshots) in [(29, 1), (1, 0)] {
            case.fixture.wait(days(wait));
            case.fixture.sweep();
            assert_eq!(case.fixture.ec2().snapshots.len(), snapshots, "{by:?}");
        }
    }
}

#[test]
fn the_undo_of_a_deletion_is_refused_after_the_restored_volume_was_deleted_again() {
    for in_recycle_bin in [false, true] {
        let case = Deleted::new(in_recycle_bin);
        case.undo(By::Change);
        case.fixture.wait(days(8));
        let (_, later) = deleted(&case.fixture, &case.volumes()[0], in_recycle_bin);
        let outcomes = case.run(By::Change, 1);
        assert_eq!((reasons(&outcomes), case.volumes()), (vec!["undo-superseded"], vec![]));
        assert!(outcomes[0].fix_text().is_some_and(|fix| fix.contains(later.id.as_str())));
    }
}
