//! The actions that add and remove `remediator:recycle`.

use std::convert::Infallible;

use remediator_core::change::Change;
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, NoticeKey, Plan};
use remediator_core::record::Lease;
use remediator_core::tags::RECYCLE;
use remediator_core::volumes::orphans::actions::{AddRecycleTag, RemoveRecycleTag, Stale};
use remediator_core::volumes::orphans::state::OrphanState;

use super::attempt::finish_unsuccessful;
use crate::volumes::api::VolumesApi;
use crate::volumes::modify_api::attempt_result;
use crate::{Action, ActionResult, AwsError, CallResult, Context, Error, ErrorKind, Permit};

impl<C: VolumesApi> Action<C> for AddRecycleTag {
    type State = OrphanState;
    type Output = ();
    type Stale = Stale;
    const IS_IDEMPOTENT: bool = true;

    fn operation(&self) -> &'static str {
        "ec2:CreateTags"
    }

    fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        self.intent(env)
    }

    fn change(&self) -> Option<Change> {
        None
    }

    fn leased(&self, _: Option<OrphanState>, lease: Lease) -> OrphanState {
        self.leased(lease)
    }

    fn is_in_progress(&self, state: &OrphanState) -> bool {
        state.recycle_tag.as_ref().is_some_and(|tag| tag.attempt.is_some())
    }

    async fn verify(&self, ctx: &Context<'_, C>) -> Result<Option<Stale>, Error> {
        Ok(self.orphan.verify(ctx.aws.volume(&self.orphan.volume.id).await?.as_ref()))
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<(), AwsError> {
        aws.add_recycle_tag(permit, &self.orphan.volume.id).await
    }

    fn reports_rejection(&self, error: &AwsError) -> bool {
        error.kind == ErrorKind::NotFound
    }

    fn finish(&self, mut leased: OrphanState, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<OrphanState> {
        match result {
            CallResult::Ok(()) => self.after_added(leased, env),
            CallResult::Unknown(_) => Plan::new(Some(leased)),
            other => {
                leased.recycle_tag.clone_from(&self.orphan.state.recycle_tag);
                finish_unsuccessful(&self.orphan, leased, other, env)
            }
        }
    }
}

impl<C: VolumesApi> Action<C> for RemoveRecycleTag {
    type State = OrphanState;
    type Output = ();
    type Stale = Infallible;
    const IS_IDEMPOTENT: bool = true;

    fn operation(&self) -> &'static str {
        "ec2:DeleteTags"
    }

    fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        self.intent(env)
    }

    fn change(&self) -> Option<Change> {
        None
    }

    fn leased(&self, planned: Option<OrphanState>, lease: Lease) -> OrphanState {
        self.leased(planned.unwrap_or_default(), lease)
    }

    fn is_in_progress(&self, state: &OrphanState) -> bool {
        state.recycle_tag.as_ref().is_some_and(|tag| tag.attempt.is_some())
    }

    /// `remediator:keep` does not stop the removal of our own tag.
    async fn verify(&self, _: &Context<'_, C>) -> Result<Option<Infallible>, Error> {
        Ok(None)
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<(), AwsError> {
        aws.delete_tags(permit, &self.volume, &[RECYCLE.key.to_owned()]).await
    }

    fn reports_rejection(&self, error: &AwsError) -> bool {
        error.kind == ErrorKind::NotFound
    }

    fn finish(&self, leased: OrphanState, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<OrphanState> {
        self.finish(leased, attempt_result(result), env)
    }
}
