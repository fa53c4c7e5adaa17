//! The tags for a volume's type, IOPS and throughput: the limit on cost, later decisions, and `undo`.

use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::change::ChangeState;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::time::days;
use remediator_core::volumes::performance::Performance;

use super::behaviour::{notices, sweep_hourly};
use super::builders::{SIZE, attached, changes, count_writes, undo};
use super::matrix::{INTERVAL, keep_volumes, sweep};
use crate::action_matrix;
use crate::ec2::Ec2;
use crate::fixture::{Fixture, reasons};
use crate::modify::Write;
use crate::support::matrix::Scenario;
use crate::support::{FakeAws, settings};

const TYPE: &str = "remediator:volume-type:sdf";
const IOPS: &str = "remediator:iops:sdf";
const MODIFY: &str = "ec2:ModifyVolume";

action_matrix! { modify_volume: ModifyVolume, undo_modification: UndoModification }

fn complete(fixture: &Fixture) {
    (0..2).for_each(|_| fixture.ec2().advance_modifications(|| false));
    sweep_hourly(fixture, 1);
}

/// A gp3 volume of 8 GiB whose tags have been applied.
fn modified(tags: &[(&str, &str)]) -> (Fixture, VolumeId, InstanceId) {
    let fixture = Fixture::new();
    let (volume, instance) = attached(&fixture, &[], tags);
    sweep_hourly(&fixture, 1);
    complete(&fixture);
    (fixture, volume, instance)
}

fn described(fixture: &Fixture, id: &VolumeId) -> String {
    let spec = fixture.ec2().disks[id].volume.spec.clone();
    format!("{} {}", spec.size, Performance::of(&spec))
}

fn set_iops_by_hand(fixture: &Fixture, id: &VolumeId, iops: u32) {
    let settings = Performance { volume_type: "gp3".into(), iops: Some(iops), throughput: Some(125) };
    fixture.ec2().modify_to(id, None, Some(settings), fixture.aws.clock.get()).expect("none is running");
    complete(fixture);
}

fn undo_first(fixture: &Fixture) -> Vec<Outcome> {
    block_on(undo(&fixture.aws, settings(), &fixture.aws.changes()[0]))
}

fn modifications(aws: &FakeAws<Ec2>) -> usize {
    count_writes(aws, |write| matches!(write, Write::Grow { .. }))
}

type ModifyVolume = Modify<false>;
type UndoModification = Modify<true>;

struct Modify<const IS_UNDO: bool>;

impl<const IS_UNDO: bool> Scenario for Modify<IS_UNDO> {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = MODIFY;
    const HISTORY_ACTION: Option<&'static str> = Some(if IS_UNDO { "undo-modify-volume" } else { "modify-volume" });
    const IS_COMMAND: bool = IS_UNDO;
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        if IS_UNDO {
            return modified(&[(IOPS, "4000")]).0.aws;
        }
        let fixture = Fixture::new();
        attached(&fixture, &[], &[(IOPS, "4000")]);
        fixture.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        match IS_UNDO {
            true => drop(undo(aws, settings(), &changes(aws, "modify-volume")[0]).await),
            false => sweep(aws).await,
        }
    }

    fn finish_work(aws: &FakeAws<Ec2>) {
        aws.cloud.borrow_mut().advance_modifications(|| false);
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        modifications(aws) - usize::from(IS_UNDO)
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        keep_volumes(aws);
        true
    }
}

#[test]
fn all_of_a_devices_tags_make_one_modification_and_one_that_ebs_refuses_blocks_all() {
    let (fixture, volume, instance) = modified(&[(SIZE, "16"), (IOPS, "8001"), ("remediator:throughput:xvdf", "300")]);
    assert_eq!((notices(&fixture, "modification-not-allowed"), fixture.count_calls(MODIFY)), (1, 0));
    fixture.tag(&instance, IOPS, Some("8000"));
    let started = fixture.deliver();
    assert!(started[0].message.contains("The estimated price changes from $0.64 to $33.28 a month."), "{started:?}");
    complete(&fixture);
    assert_eq!(
        (described(&fixture, &volume), fixture.count_calls(MODIFY)),
        ("16 GiB gp3 (8000 IOPS, 300 MiB/s)".into(), 1)
    );
}

#[test]
fn a_mistyped_value_or_a_type_with_no_price_changes_nothing() {
    for (tags, text) in
        [([(TYPE, "io2"), (IOPS, "8000")], "add about $520.36 a month"), ([(TYPE, "gp3a"), (IOPS, "3000")], "unknown")]
    {
        let (fixture, ..) = modified(&tags);
        let outcomes = fixture.sweep();
        assert_eq!((reasons(&outcomes), fixture.count_calls(MODIFY)), (vec!["size-over-cap"], 0));
        assert!(outcomes[0].message.contains(text), "{outcomes:?}");
    }
}

#[test]
fn the_changes_of_a_day_share_the_limit_and_one_that_waits_reserves_no_gib() {
    let fixture = Fixture::new();
    fixture.settings.borrow_mut().max_gib_added_per_day = 24;
    // Each adds $39.72 a month, and 8 GiB.
    (0..3).for_each(|_| drop(attached(&fixture, &[], &[(SIZE, "16"), (TYPE, "io2"), (IOPS, "600")])));
    assert_eq!(reasons(&fixture.sweep()), ["resize-started", "resize-started", "growth-cap-reached"]);
    attached(&fixture, &[], &[(SIZE, "16")]);
    fixture.sweep();
    assert_eq!(modifications(&fixture.aws), 3);
    fixture.wait(days(1));
    fixture.sweep();
    assert_eq!(modifications(&fixture.aws), 4);
}

#[test]
fn a_change_that_adds_no_cost_is_made_with_a_limit_of_zero() {
    let (fixture, volume, instance) = modified(&[(IOPS, "4000")]);
    fixture.settings.borrow_mut().max_monthly_cost_added_per_day = 0;
    fixture.tag(&instance, IOPS, Some("3500"));
    fixture.deliver();
    complete(&fixture);
    assert_eq!(described(&fixture, &volume), "8 GiB gp3 (3500 IOPS, 125 MiB/s)");
}

#[test]
fn a_persons_later_change_stays_until_a_tag_changes() {
    for tagged in ["3000", "3500"] {
        let (fixture, volume, instance) = modified(&[(IOPS, tagged)]);
        set_iops_by_hand(&fixture, &volume, 4000);
        fixture.tag(&instance, SIZE, Some("16"));
        fixture.deliver();
        complete(&fixture);
        sweep_hourly(&fixture, 25);
        assert_eq!(described(&fixture, &volume), "16 GiB gp3 (4000 IOPS, 125 MiB/s)");
        assert!(notices(&fixture, "settings-overridden") > 0);
        fixture.tag(&instance, IOPS, Some("3600"));
        fixture.deliver();
        complete(&fixture);
        assert_eq!(described(&fixture, &volume), "16 GiB gp3 (3600 IOPS, 125 MiB/s)");
    }
}

#[test]
fn undo_restores_the_settings_and_keeps_the_size_and_the_tags_do_not_repeat_the_change() {
    for (size, state) in [("8", ChangeState::Undone), ("16", ChangeState::Done)] {
        let (fixture, volume, _) = modified(&[(SIZE, size), (TYPE, "io2"), (IOPS, "500")]);
        let undone = undo_first(&fixture);
        assert_eq!(
            (reasons(&undone), undone[0].message.contains("The size stays")),
            (vec!["volume-modified"], size == "16")
        );
        sweep_hourly(&fixture, 1);
        complete(&fixture);
        sweep_hourly(&fixture, 2);
        assert_eq!(reasons(&undo_first(&fixture)), ["volume-change-gone"]);
        assert_eq!(described(&fixture, &volume), format!("{size} GiB gp3 (3000 IOPS, 125 MiB/s)"));
        assert_eq!((fixture.aws.changes()[0].state, fixture.count_calls(MODIFY)), (state, 2));
    }
}

#[test]
fn undo_waits_for_a_running_modification_and_refuses_after_a_later_one() {
    let fixture = Fixture::new();
    let (volume, _) = attached(&fixture, &[], &[(IOPS, "4000")]);
    sweep_hourly(&fixture, 1);
    for _ in 0..2 {
        assert_eq!(reasons(&undo_first(&fixture)), ["volume-busy"]);
        fixture.ec2().advance_modifications(|| false);
    }
    set_iops_by_hand(&fixture, &volume, 3500);
    assert_eq!((reasons(&undo_first(&fixture)), fixture.count_calls(MODIFY)), (vec!["undo-superseded"], 1));
    assert_eq!(changes(&fixture.aws, "modify-volume")[0].state, ChangeState::Done);
}

#[test]
fn reads_that_are_older_than_the_modification_neither_repeat_it_nor_count_as_a_persons_change() {
    let fixture = Fixture::new();
    attached(&fixture, &[], &[(IOPS, "4000")]);
    fixture.ec2().stale.set_age(SignedDuration::from_mins(10));
    for _ in 0..10 {
        fixture.sweep();
        fixture.ec2().advance_modifications(|| false);
        fixture.wait(SignedDuration::from_mins(3));
    }
    assert_eq!((fixture.count_calls(MODIFY), notices(&fixture, "settings-overridden")), (1, 0));
}
