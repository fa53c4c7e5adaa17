//! The test matrix for the writes of `opt-in` and `keep`.

use remediator_core::ids::VolumeId;
use remediator_core::scope::Job;
use remediator_core::settings::Settings;
use remediator_core::volumes::tagging::{NewTag, Request};
use remediator_engine::volumes::{TagApi, TagPlan};
use remediator_engine::{AwsError, Caller, Context, Permit};

use crate::action_matrix;
use crate::ec2::Ec2;
use crate::fixture::{CLEANUP, Fixture, KEEP};
use crate::support::matrix::Scenario;
use crate::support::{FakeAws, FakeClient, scope};

action_matrix! { opt_in: OptIn, keep_with_instance: KeepWithInstance }

impl TagApi for FakeClient<'_, Ec2> {
    async fn tag_volumes(&self, _: Permit, ids: &[VolumeId], tag: &NewTag) -> Result<(), AwsError> {
        self.ec2("ec2:CreateTags", |ec2| {
            for disk in ec2.disks.values_mut().filter(|disk| ids.contains(&disk.volume.id)) {
                disk.volume.tags = disk.volume.tags.iter().chain([(tag.key, tag.value.as_str())]).collect();
            }
            Ok(())
        })
        .await
    }
}

async fn run(aws: &FakeAws<Ec2>, request: Request) {
    let (client, ids) = (aws.client(), Vec::from_iter(aws.cloud.borrow().disks.keys().cloned()));
    let ctx = Context::new(&client, Job::Volumes, scope(), Settings::default(), Caller::Operator);
    let command = async {
        if let Ok(plan) = TagPlan::read(&ctx, request, &ids).await {
            plan.apply(&ctx).await;
        }
    };
    client.until_crash(command).await;
}

struct KeepWithInstance;

impl Scenario for KeepWithInstance {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:ModifyInstanceAttribute";
    const HISTORY_ACTION: Option<&'static str> = None;
    const IS_COMMAND: bool = true;

    fn setup() -> FakeAws<Ec2> {
        let fixture = Fixture::new();
        let volume = fixture.volume(&[(CLEANUP.0, "with-instance")]);
        fixture.attach(&volume, &fixture.instance(&[]));
        fixture.sweep();
        fixture.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        run(aws, Request::Keep).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        let ec2 = aws.cloud.borrow();
        ec2.disks.values().flat_map(|disk| &disk.volume.attachments).filter(|it| !it.delete_on_termination).count()
    }

    fn add_keep_tag(_: &FakeAws<Ec2>) -> bool {
        false
    }
}

struct OptIn;

impl Scenario for OptIn {
    type Cloud = Ec2;
    const JOB: Job = Job::Volumes;
    const OPERATION: &'static str = "ec2:CreateTags";
    const HISTORY_ACTION: Option<&'static str> = None;
    const IS_COMMAND: bool = true;

    fn setup() -> FakeAws<Ec2> {
        let fixture = Fixture::new();
        fixture.volume(&[]);
        fixture.aws
    }

    async fn invoke(aws: &FakeAws<Ec2>) {
        run(aws, Request::OptIn).await;
    }

    fn effects(aws: &FakeAws<Ec2>) -> usize {
        aws.cloud.borrow().disks.values().filter(|disk| disk.volume.tags.exact(CLEANUP.0) == Some(CLEANUP.1)).count()
    }

    fn add_keep_tag(aws: &FakeAws<Ec2>) -> bool {
        for disk in aws.cloud.borrow_mut().disks.values_mut() {
            disk.volume.tags = disk.volume.tags.iter().chain([KEEP]).collect();
        }
        true
    }
}
