//! The reconciler that sets and unsets `DeleteOnTermination`, and its two actions.

use std::convert::Infallible;

use remediator_core::plan::{Env, Trigger};
use remediator_core::volumes::delete_on_termination::{
    DeleteOnTerminationState as State, Modify, Set, Unset, is_set_still_needed, is_unset_still_needed, plan,
};
use remediator_core::volumes::protection::AttachedVolume;

use super::modify_api::ModifyApi;
use crate::{Action, AwsError, Context, Error, Execution, Permit, Planned, Reconciler, Stale, Target};

const STALE: Stale = Stale("the attachment or a tag changed");

pub(super) struct DeleteOnTermination;

impl<C: ModifyApi> Reconciler<C> for DeleteOnTermination {
    type Observed = AttachedVolume;
    type State = State;
    type Lookup = Infallible;
    type Write = Modify;

    fn plan(&self, volume: &AttachedVolume, state: Option<&State>, env: Env<'_>) -> Planned<C, Self> {
        Ok(plan(volume, state, env))
    }

    async fn lookup(&self, _: &Context<'_, C>, _: &mut AttachedVolume, what: Infallible) -> Result<(), Error> {
        match what {}
    }

    async fn refresh(&self, ctx: &Context<'_, C>, volume: &mut AttachedVolume, _: Option<&State>) -> Result<(), Error> {
        *volume = ctx.aws.attached_volume(&volume.id).await?;
        Ok(())
    }

    fn action(&self, write: Modify) -> Execution<'_, C, State> {
        match write {
            Modify::Set(set) => Execution::new(self, set),
            Modify::Unset(unset) => Execution::new(self, unset),
        }
    }

    /// The event now has its outcome, so the next plan does not add that nothing is left to do.
    fn after_write(&self, target: &mut Target<AttachedVolume, State>) {
        target.resource.trigger = Trigger::Sweep;
    }
}

impl<C: ModifyApi> Action<C, Set> for DeleteOnTermination {
    async fn verify(&self, ctx: &Context<'_, C>, set: &mut Set, _: bool) -> Result<Option<Stale>, Error> {
        let volume = ctx.aws.attached_volume(&set.volume).await?;
        Ok((!is_set_still_needed(set, &volume, ctx.env(Trigger::Sweep))).then_some(STALE))
    }

    async fn call(&self, aws: &C, set: &Set, permit: Permit) -> Result<(), AwsError> {
        aws.set_delete_on_termination(permit, &set.volume, &set.attachment, true).await
    }
}

impl<C: ModifyApi> Action<C, Unset> for DeleteOnTermination {
    async fn verify(&self, ctx: &Context<'_, C>, unset: &mut Unset, _: bool) -> Result<Option<Stale>, Error> {
        Ok((!is_unset_still_needed(unset, &ctx.aws.attached_volume(&unset.volume).await?)).then_some(STALE))
    }

    async fn call(&self, aws: &C, unset: &Unset, permit: Permit) -> Result<(), AwsError> {
        aws.set_delete_on_termination(permit, &unset.volume, &unset.state.attachment, false).await
    }
}
