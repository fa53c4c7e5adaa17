//! The file system after a resize: when the document runs, and what a person is told when it cannot.

use jiff::SignedDuration;
use remediator_core::change::ChangeState;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::outcome::Outcome;
use remediator_core::reason::Status;
use remediator_core::scope::Job;
use remediator_core::settings::{Mode, Settings};
use remediator_core::time::days;
use remediator_core::volumes::filesystem::CommandStatus;
use remediator_core::volumes::model::{Gib, InstanceDetails};
use remediator_engine::volumes;
use serde_json::json;

use super::behaviour::{notices, sweep_hourly};
use super::builders::{SIZE, attached, changes, new_instance};
use super::fake::script_said;
use super::matrix::{INTERVAL, keep_volumes};
use crate::action_matrix;
use crate::ec2::Ec2;
use crate::fixture::{Fixture, KEEP, reasons};
use crate::support::matrix::Scenario;
use crate::support::{FakeAws, InjectedFault, settings};

const GROW: (&str, &str) = ("remediator:filesystem", "grow");
const SEND: &str = "ssm:SendCommand";

action_matrix! { grow_filesystem: GrowFilesystem }

fn with_document() -> Settings {
    Settings { filesystem_document: Some("document".into()), ..settings() }
}

/// A volume whose new size of 16 GiB is usable, which the function has not seen yet.
fn resized(tags: &[(&str, &str)]) -> (Fixture, VolumeId, InstanceId) {
    let fixture = Fixture::new();
    fixture.settings.replace(with_document());
    let (volume, instance) = attached(&fixture, &[], &[tags, &[(SIZE, "16")]].concat());
    fixture.sweep();
    fixture.ec2().advance_modifications(|| false);
    (fixture, volume, instance)
}

fn edit(fixture: &Fixture, id: &InstanceId, edit: impl FnOnce(&mut InstanceDetails)) {
    edit(&mut fixture.ec2().instances.get_mut(id).expect("it exists").0.details);
}

fn has_record(fixture: &Fixture) -> bool {
    fixture.aws.table.borrow().keys().any(|key| key.pk.ends_with("#resize"))
}

fn for_person(outcomes: &[Outcome]) -> &Outcome {
    outcomes.iter().find(|outcome| outcome.status == Status::NeedsPerson).expect("a person is needed")
}

struct GrowFilesystem;

impl Scenario for GrowFilesystem {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = SEND;
    const HISTORY_ACTION: Option<&'static str> = Some("grow-filesystem");
    const INTERVAL: SignedDuration = INTERVAL;

    fn setup() -> FakeAws<Ec2> {
        resized(&[GROW]).0.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        let payload = json!({"action": "sweep"});
        aws.invoke(Job::Volumes, with_document(), payload, async |ctx, input| volumes::handle(ctx, input).await).await;
    }

    fn finish_work(aws: &FakeAws<Ec2>) {
        aws.cloud.borrow_mut().advance_modifications(|| false);
    }

    /// `SendCommand` has no token, so the script runs again after a lost reply. That run changes nothing.
    fn effects(aws: &FakeAws<Ec2>) -> usize {
        aws.cloud.borrow().modify.filesystems.len()
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        keep_volumes(aws);
        true
    }
}

#[test]
fn it_runs_once_while_the_volume_is_optimized_and_reports_the_size() {
    let (fixture, ..) = resized(&[GROW]);
    assert_eq!(reasons(&fixture.sweep()), ["resize-optimizing", "filesystem-growing"]);
    assert!(fixture.sweep().iter().any(|it| it.message.starts_with("The file system now has 16.0 GiB.")));
    fixture.ec2().advance_modifications(|| false);
    sweep_hourly(&fixture, 3);
    assert_eq!((fixture.count_calls(SEND), notices(&fixture, "filesystem-grown"), has_record(&fixture)), (1, 1, false));
}

#[test]
fn without_every_permission_nothing_runs_and_a_person_gets_the_script_once() {
    type Arrange = fn(&Fixture, &VolumeId, &InstanceId);
    let cases: [(&str, Arrange); 6] = [
        ("a size tag alone", |fixture, _, instance| fixture.tag(instance, GROW.0, None)),
        ("a size tag alone", |fixture, _, instance| fixture.tag(instance, GROW.0, Some("false"))),
        ("filesystem_growth", |fixture, _, _| fixture.settings.borrow_mut().filesystem_document = None),
        ("remediator:keep", |fixture, _, instance| fixture.tag(instance, KEEP.0, Some(KEEP.1))),
        ("no longer attached", |fixture, volume, _| fixture.detach(volume)),
        ("several instances", |fixture, volume, _| fixture.attach(volume, &new_instance(fixture, &[]))),
    ];
    for (cause, arrange) in cases {
        let (fixture, volume, instance) = resized(&[GROW]);
        arrange(&fixture, &volume, &instance);
        let outcome = for_person(&fixture.sweep()).clone();
        assert!(outcome.message.contains(cause), "{outcome:?}");
        assert!(outcome.fix_text().is_some_and(|fix| fix.ends_with(&format!("' sh {volume} f"))));
        fixture.ec2().advance_modifications(|| false);
        sweep_hourly(&fixture, 2);
        fixture.wait(days(7));
        fixture.sweep();
        let seen = (fixture.count_calls(SEND), notices(&fixture, "filesystem-not-grown"), has_record(&fixture));
        assert_eq!(seen, (0, 1, false), "{cause}");
    }
}

#[test]
fn the_tag_runs_nothing_without_a_resize_and_can_be_added_after_one() {
    let (fixture, volume, instance) = resized(&[]);
    attached(&fixture, &[], &[GROW, (SIZE, "8")]);
    attached(&fixture, &[], &[GROW, ("remediator:iops:sdf", "4000")]);
    for _ in 0..3 {
        sweep_hourly(&fixture, 1);
        fixture.ec2().advance_modifications(|| false);
    }
    fixture.tag(&instance, GROW.0, Some("true"));
    assert!(reasons(&fixture.deliver()).contains(&"bad-tag"));
    assert_eq!(fixture.count_calls(SEND), 0);
    fixture.tag(&instance, GROW.0, Some(" Grow "));
    fixture.deliver();
    assert_eq!(fixture.ec2().modify.filesystems, [(volume, Gib(16))].into());
}

#[test]
fn each_problem_has_its_own_outcome_and_one_notice_and_the_document_runs_when_it_is_gone() {
    let old_size = script_said("grown: type=xfs filesystem_bytes=8 disk_bytes=8589934592");
    for (reason, has_profile, is_stopped, result) in [
        ("no-ssm-agent", true, false, Err("InvalidInstanceId")),
        ("no-instance-profile", false, false, Err("InvalidInstanceId")),
        ("instance-stopped", true, true, Err("InvalidInstanceId")),
        ("filesystem-not-grown", true, false, Err("InvalidDocument")),
        ("filesystem-not-grown", true, false, Ok(old_size)),
        ("filesystem-timeout", true, false, Ok(CommandStatus::TimedOut)),
        ("filesystem-timeout", true, false, Ok(CommandStatus::Running)),
    ] {
        let (fixture, _, instance) = resized(&[GROW]);
        fixture.ec2().advance_modifications(|| false);
        edit(&fixture, &instance, |it| (it.has_profile, it.is_stopped) = (has_profile, is_stopped));
        fixture.ec2().modify.command_result = Some(result);
        sweep_hourly(&fixture, 24);
        assert_eq!((notices(&fixture, reason), fixture.count_calls(SEND) <= 7), (1, true), "{reason}");
        assert_eq!(fixture.aws.published.borrow().iter().filter(|(_, it)| it.body.contains("sudo sh")).count(), 1);

        edit(&fixture, &instance, |it| it.is_stopped = false);
        fixture.ec2().modify.command_result = None;
        sweep_hourly(&fixture, 30);
        let states: Vec<_> = changes(&fixture.aws, "grow-filesystem").iter().map(|change| change.state).collect();
        assert_eq!((states, has_record(&fixture)), (vec![ChangeState::Done], false), "{reason}");
    }
}

#[test]
fn an_agent_gets_time_to_register_and_the_attempts_end_after_a_week() {
    let (fixture, _, instance) = resized(&[GROW]);
    fixture.ec2().advance_modifications(|| false);
    edit(&fixture, &instance, |it| it.started_at = Some(fixture.aws.clock.get()));
    fixture.ec2().modify.command_result = Some(Err("InvalidInstanceId"));
    assert_eq!(reasons(&fixture.sweep()), ["volume-grown", "instance-starting"]);
    sweep_hourly(&fixture, 7 * 24 + 1);
    assert_eq!((notices(&fixture, "no-instance-profile"), has_record(&fixture)), (1, false));
}

#[test]
fn what_the_script_cannot_do_is_quoted_and_not_tried_again() {
    for (line, reason) in
        [("unchanged: it holds swap", "filesystem-failed"), ("failed: it holds swap", "filesystem-failed")]
    {
        let (fixture, ..) = resized(&[GROW]);
        fixture.ec2().modify.command_result = Some(Ok(script_said(line)));
        fixture.sweep();
        let outcome = for_person(&fixture.sweep()).clone();
        assert_eq!((outcome.reason.code, outcome.message.contains("it holds swap")), (reason, true));
        sweep_hourly(&fixture, 3);
        assert_eq!(
            (fixture.count_calls(SEND), changes(&fixture.aws, "grow-filesystem")[0].state),
            (1, ChangeState::Failed)
        );
    }
}

#[test]
fn a_result_that_cannot_be_read_ends_as_a_timeout() {
    for mode in [Mode::Enforce, Mode::Observe] {
        let (fixture, ..) = resized(&[GROW]);
        fixture.sweep();
        fixture.settings.borrow_mut().mode = mode;
        fixture.aws.set_faults(|call| (call == "ssm:GetCommandInvocation").then_some(InjectedFault::Denied));
        sweep_hourly(&fixture, 3);
        assert_eq!(notices(&fixture, "filesystem-timeout"), 1);
        assert_eq!(fixture.count_calls("ssm:GetCommandInvocation") > 0, mode == Mode::Enforce);
    }
}

#[test]
fn a_second_resize_grows_the_file_system_again() {
    let (fixture, volume, instance) = resized(&[GROW]);
    fixture.tag(&instance, SIZE, Some("32"));
    for _ in 0..6 {
        fixture.sweep();
        fixture.ec2().advance_modifications(|| false);
    }
    assert_eq!(fixture.ec2().modify.filesystems, [(volume, Gib(32))].into());
    assert!(fixture.aws.changes().iter().all(|change| change.state == ChangeState::Done) && !has_record(&fixture));
}
