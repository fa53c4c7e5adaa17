//! `keep` unsets `DeleteOnTermination` itself, because the function may be paused or not deployed.

use remediator_core::change::Change;
use remediator_core::ids::VolumeId;
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, NoticeKey, Plan, Trigger};
use remediator_core::record::Lease;
use remediator_core::volumes::delete_on_termination::{AttachmentId, is_requested};
use remediator_core::volumes::messages::Messages;
use remediator_core::volumes::tagging::TagBatch;

use super::api::{TagApi, describe};
use crate::volumes::observe::messages;
use crate::{Action, ActionResult, AwsError, CallResult, Context, Error, Permit, Resource, execute};

const WHY: &str = "a person ran `remediator keep`";
/// Terraform replaces an instance if the setting of an inline device differs from the code.
const NOT_OURS: &str = "remediator did not set it (if the instance's code sets it, change it there)";

/// Every volume that EC2 would still delete with its instance gets an outcome that needs a person.
pub(super) async fn unset_delete_on_termination(
    ctx: &Context<'_, impl TagApi>,
    ids: &[VolumeId],
    is_newly_kept: impl Fn(&VolumeId) -> bool,
) {
    let volumes = match describe(ctx, ids).await {
        Ok(volumes) => volumes,
        Err(error) => return ids.iter().for_each(|id| ctx.report(error.outcome(ctx.job, &id.arn(&ctx.scope)))),
    };
    for (id, volume) in &volumes {
        // A read can miss that the function set it a moment before the volume was kept.
        let may_be_set = is_requested(volume) && is_newly_kept(id) && !volume.spec.multi_attach;
        let attachments = volume.attachments.iter().filter(|it| it.delete_on_termination || may_be_set);
        for attachment in attachments.filter_map(AttachmentId::of) {
            let action = Unset { volume: id, attachment };
            let obstacle = match is_requested(volume) {
                true => action.run(ctx).await.err().map(|error| format!("the call failed ({error})")),
                false => Some(NOT_OURS.to_owned()),
            };
            if let Some(obstacle) = obstacle {
                ctx.report(messages(ctx, id).unset_blocked(&action.attachment, WHY, &obstacle));
            }
        }
    }
}

struct Unset<'a> {
    volume: &'a VolumeId,
    attachment: AttachmentId,
}

impl Unset<'_> {
    async fn run(&self, ctx: &Context<'_, impl TagApi>) -> Result<(), Error> {
        let mut resource = Resource::new(self.volume.arn(&ctx.scope), self.volume.as_str(), Trigger::Event, None);
        execute(ctx, &mut resource, None, self).await.map(drop)
    }

    fn messages<'m>(&'m self, env: Env<'m>) -> Messages<'m> {
        Messages { scope: env.scope, settings: env.settings, id: self.volume }
    }
}

impl<C: TagApi> Action<C> for Unset<'_> {
    type State = TagBatch;
    type Output = ();
    type Stale = &'static str;

    const IS_IDEMPOTENT: bool = true;

    fn operation(&self) -> &'static str {
        "ec2:ModifyInstanceAttribute"
    }

    fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        (self.messages(env).unset_intent(&self.attachment, WHY), None)
    }

    fn change(&self) -> Option<Change> {
        None
    }

    fn leased(&self, _planned: Option<TagBatch>, lease: Lease) -> TagBatch {
        TagBatch(lease)
    }

    fn is_in_progress(&self, _state: &TagBatch) -> bool {
        true
    }

    /// The call names the volume, so EC2 rejects it if the attachment has ended. A stale read must not cancel it.
    async fn verify(&self, _: &Context<'_, C>) -> Result<Option<&'static str>, Error> {
        Ok(None)
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<(), AwsError> {
        aws.set_delete_on_termination(permit, self.volume, &self.attachment, false).await
    }

    fn finish(&self, _leased: TagBatch, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<TagBatch> {
        match result {
            CallResult::Ok(()) => Plan::new(None).report(self.messages(env).unset_done(&self.attachment, WHY)),
            _ => Plan::new(None),
        }
    }
}
