//! `ResizeGroup` in the shared test matrix, for each of its uses and both kinds of group.

use remediator_core::capacity::UpdateStatus;
use remediator_core::scope::Job;
use remediator_engine::{Caller, Context, capacity};
use serde_json::json;

use crate::action_matrix;
use crate::aws::Cloud;
use crate::fixture::{Fixture, GROUP, KEEP, OFFICE, REPAIR, SHRINK, scale_action};
use crate::support::matrix::Scenario;
use crate::support::{FakeAws, scope, settings};

const EKS: &str = "eks:UpdateNodegroupConfig";
const AUTO_SCALING: &str = "autoscaling:UpdateAutoScalingGroup";

action_matrix! {
    repair: Repair,
    slow_repair: SlowRepair,
    scale_node_group: ScaleAction,
    sleep_node_group: SleepNodegroup,
    sleep_asg: SleepAsg,
    wake_node_group: WakeNodegroup,
    wake_asg: WakeAsg,
    undo_node_group: UndoNodegroup,
    undo_asg: UndoAsg,
}

/// Declares `NAME: OPERATION, HISTORY_ACTION, IS_COMMAND, setup, invoke;`.
macro_rules! scenarios {
    ($($name:ident: $operation:expr, $action:literal, $is_command:literal, $setup:expr, $invoke:ident;)+) => {$(
        struct $name;

        impl Scenario for $name {
            type Cloud = Cloud;
            const JOB: Job = Job::Capacity;
const WAITS_FOR_CONSISTENT_READS: bool = false;
            const OPERATION: &'static str = $operation;
            const HISTORY_ACTION: Option<&'static str> = Some($action);
            const IS_COMMAND: bool = $is_command;

            fn setup() -> FakeAws<Cloud> {
                let fixture: Fixture = $setup;
                fixture.group().writes.clear();
                fixture.aws
            }

            async fn invoke(aws: &FakeAws<Cloud>) {
                $invoke(aws).await;
            }

            fn finish_work(aws: &FakeAws<Cloud>) {
                aws.cloud.borrow_mut().groups.values_mut().for_each(|group| group.end_update(UpdateStatus::Successful));
            }

            fn effects(aws: &FakeAws<Cloud>) -> usize {
                aws.cloud.borrow().groups[GROUP].writes.len()
            }

            fn add_keep_tag(aws: &FakeAws<Cloud>) -> bool {
                aws.cloud.borrow_mut().groups.values_mut().for_each(|it| drop(it.tags.insert(KEEP.0.into(), "".into())));
                true
            }
        }
    )+};
}

scenarios! {
    Repair: EKS, "repair-sizes", false, rejected(false), sweep;
    SlowRepair: EKS, "repair-sizes", false, rejected(true), sweep;
    ScaleAction: EKS, "scale", false, Fixture::nodegroup("2/3/4", &[SHRINK]), scale;
    SleepNodegroup: EKS, "sleep", false, at_closing(Fixture::nodegroup("2/3/4", &[OFFICE])), sweep;
    SleepAsg: AUTO_SCALING, "sleep", false, at_closing(Fixture::asg("2/3/4", &[OFFICE])), sweep;
    WakeNodegroup: EKS, "wake", false, after_sleep(Fixture::nodegroup("2/3/4", &[OFFICE]), "Tue 09:00"), sweep;
    WakeAsg: AUTO_SCALING, "wake", false, after_sleep(Fixture::asg("2/3/4", &[OFFICE]), "Tue 09:00"), sweep;
    UndoNodegroup: EKS, "undo-sizes", true, after_sleep(Fixture::nodegroup("2/3/4", &[OFFICE]), "Mon 20:00"), undo;
    UndoAsg: AUTO_SCALING, "undo-sizes", true, after_sleep(Fixture::asg("2/3/4", &[OFFICE]), "Mon 20:00"), undo;
}

/// CloudTrail shows the rejection, so a sweep repairs it.
fn rejected(is_slow: bool) -> Fixture {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.cloud().slow = is_slow;
    fixture.reject("1/0/3");
    fixture.wait(3);
    fixture
}

fn at_closing(mut fixture: Fixture) -> Fixture {
    fixture.sweep();
    fixture.go_to("Mon 19:00");
    fixture
}

fn after_sleep(fixture: Fixture, when: &str) -> Fixture {
    let mut fixture = at_closing(fixture);
    fixture.sweep();
    fixture.go_to(when);
    fixture
}

async fn sweep(aws: &FakeAws<Cloud>) {
    aws.invoke(Job::Capacity, settings(), json!({"action": "sweep"}), async |ctx, it| capacity::handle(ctx, it).await)
        .await;
}

/// The same stop is delivered each time.
async fn scale(aws: &FakeAws<Cloud>) {
    let mut action = scale_action("0/0/-");
    action["time"] = json!("2027-01-11T03:00:00Z");
    if aws.clock.get().to_string() != action["time"] {
        sweep(aws).await;
    }
    aws.invoke(Job::Capacity, settings(), action, async |ctx, input| capacity::handle(ctx, input).await).await;
}

async fn undo(aws: &FakeAws<Cloud>) {
    let (client, sleep) = (aws.client(), aws.changes().remove(0));
    let ctx = Context::new(&client, Job::Capacity, scope(), settings(), Caller::Operator);
    client.until_crash(capacity::undo(&ctx, &sleep)).await;
}
