//! The reads and calls of the job's two writes.

use remediator_core::ids::ChangeId;
use remediator_core::launches::{Rejection, ResumeGroup, ResumeProcesses, SetInstanceTypes};

use super::api::LaunchesApi;
use super::observe::Ec2Cache;
use crate::{Action, AwsError, CallResult, Context, Error, Permit, Stale};

const GROUP_CHANGED: Stale = Stale("the group changed before the call");

impl<A: LaunchesApi> Action<A, SetInstanceTypes> for Ec2Cache<'_, A> {
    async fn verify(
        &self,
        ctx: &Context<'_, A>,
        write: &mut SetInstanceTypes,
        _: bool,
    ) -> Result<Option<Stale>, Error> {
        let group = ctx.aws.launch_group(&write.group.name).await?;
        Ok((!group.is_some_and(|group| write.is_valid_for(&group))).then_some(GROUP_CHANGED))
    }

    async fn call(&self, aws: &A, write: &SetInstanceTypes, permit: Permit) -> Result<(), AwsError> {
        aws.set_launch_source(permit, &write.group.name, write.source()).await
    }

    /// Auto Scaling's denial names no role, so the roles are read for the outcome.
    async fn record_result(
        &self,
        _: &Context<'_, A>,
        write: &mut SetInstanceTypes,
        _: Option<&ChangeId>,
        result: &CallResult<()>,
    ) -> Result<(), Error> {
        if matches!(result, CallResult::Rejected(error) if Rejection::of(error).is_some_and(|it| it.is_template_denial()))
        {
            write.roles = self.roles(&write.group).await;
        }
        Ok(())
    }
}

impl<A: LaunchesApi> Action<A, ResumeGroup> for Ec2Cache<'_, A> {
    async fn verify(&self, ctx: &Context<'_, A>, write: &mut ResumeGroup, _: bool) -> Result<Option<Stale>, Error> {
        let group = ctx.aws.launch_group(&write.group.name).await?.filter(|group| group.arn == write.group.arn);
        Ok((group.as_ref().and_then(ResumeProcesses::of).as_ref() != Some(&write.processes)).then_some(GROUP_CHANGED))
    }

    async fn call(&self, aws: &A, write: &ResumeGroup, permit: Permit) -> Result<(), AwsError> {
        aws.resume_processes(permit, &write.group.name, &write.processes).await
    }
}
