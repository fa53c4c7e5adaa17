//! The reconciler that grows file systems, and its `SendCommand` action. It shares the record of the resize.

use remediator_core::plan::{Env, Trigger};
use remediator_core::volumes::filesystem::{self, CommandStatus, RunDocument, SentCommand};
use remediator_core::volumes::protection::AttachedVolume;
use remediator_core::volumes::resize::ResizeState;

use super::modify_api::ModifyApi;
use crate::{Action, AwsError, Context, Error, Execution, Permit, Planned, Reconciler, Stale};

pub(super) struct Filesystems;

type Observed = (AttachedVolume, Option<CommandStatus>);

impl<C: ModifyApi> Reconciler<C> for Filesystems {
    type Observed = Observed;
    type State = ResizeState;
    type Lookup = SentCommand;
    type Write = RunDocument;

    fn plan(&self, (volume, status): &Observed, state: Option<&ResizeState>, env: Env<'_>) -> Planned<C, Self> {
        filesystem::plan((volume, status.as_ref()), state, env)
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, sent: SentCommand) -> Result<(), Error> {
        observed.1 = Some(match ctx.aws.command_status(&sent).await {
            // The command then times out, so that a person still gets the script.
            Err(error) if !error.is_retryable() => {
                ctx.report_error(&observed.0.id.arn(&ctx.scope), error.into()).await;
                CommandStatus::Running
            }
            other => other?,
        });
        Ok(())
    }

    async fn refresh(&self, ctx: &Context<'_, C>, it: &mut Observed, _: Option<&ResizeState>) -> Result<(), Error> {
        *it = (ctx.aws.attached_volume(&it.0.id).await?, None);
        Ok(())
    }

    fn action(&self, write: RunDocument) -> Execution<'_, C, ResizeState> {
        Execution::new(self, write)
    }
}

impl<C: ModifyApi> Action<C, RunDocument> for Filesystems {
    async fn verify(&self, ctx: &Context<'_, C>, run: &mut RunDocument, _: bool) -> Result<Option<Stale>, Error> {
        let volume = ctx.aws.attached_volume(&run.volume).await?;
        let is_needed = filesystem::is_still_needed(run, &volume, ctx.env(Trigger::Sweep));
        Ok((!is_needed).then_some(Stale("the instance, the attachment or a tag changed")))
    }

    async fn call(&self, aws: &C, run: &RunDocument, permit: Permit) -> Result<String, AwsError> {
        aws.run_document(permit, run).await
    }
}
