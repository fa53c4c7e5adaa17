//! The driver that all reconcilers share: plan, read more if the planner asks, then save or execute.

use remediator_core::plan::{Env, Next, Plan};
use remediator_core::record::Record;

use super::context::Context;
use super::error::Error;
use super::execute::Execution;
use super::platform::Platform;
use super::resource::Resource;

/// A plan is made again after each lookup, write and conflict. More rounds than this mean a steady conflict.
const MAX_ROUNDS: usize = 16;

/// A planner's result for the reconciler `R`: a plan, or a request for one more read.
pub type Planned<C, R> =
    Result<Plan<<R as Reconciler<C>>::State, <R as Reconciler<C>>::Write>, <R as Reconciler<C>>::Lookup>;

/// Brings one kind of resource to the state that its tags ask for. `C` is the AWS client.
pub trait Reconciler<C: Platform> {
    /// What was read from AWS, always after the state was read.
    type Observed;
    type State: Record + Clone + PartialEq;
    /// A costly read that is made only if the planner asks for it.
    type Lookup;
    /// The planner's description of an AWS write.
    type Write;

    /// Calls the pure planner in `remediator_core`.
    fn plan(&self, observed: &Self::Observed, state: Option<&Self::State>, env: Env<'_>) -> Planned<C, Self>;

    async fn lookup(
        &self,
        ctx: &Context<'_, C>,
        observed: &mut Self::Observed,
        what: Self::Lookup,
    ) -> Result<(), Error>;

    /// Reads the resource again, after its state has changed.
    async fn refresh(
        &self,
        ctx: &Context<'_, C>,
        observed: &mut Self::Observed,
        state: Option<&Self::State>,
    ) -> Result<(), Error>;

    /// Pairs a planned write with the [`Action`](super::execute::Action) that makes its calls.
    fn action(&self, write: Self::Write) -> Execution<'_, C, Self::State>;

    /// Corrects the observation, after an attempt at a write has changed the record.
    fn after_write(&self, _target: &mut Target<Self::Observed, Self::State>) {}
}

/// A resource, its stored state, and what AWS said about it.
pub struct Target<O, S> {
    pub resource: Resource<S>,
    pub observed: O,
}

/// Plans until nothing is left to do. After a conflict it reads the state and the resource again.
pub async fn reconcile<C: Platform, R: Reconciler<C>>(
    ctx: &Context<'_, C>,
    reconciler: &R,
    target: &mut Target<R::Observed, R::State>,
) -> Result<(), Error> {
    for _ in 0..MAX_ROUNDS {
        let must_refresh = match round(ctx, reconciler, target).await {
            Ok(Next::Stop) => return Ok(()),
            Ok(next) => next == Next::Refresh,
            Err(Error::Conflict) => target.resource.reload(ctx).await.map(|()| true)?,
            Err(error) => return Err(error),
        };
        if must_refresh {
            reconciler.refresh(ctx, &mut target.observed, target.resource.state()).await?;
        }
    }
    Err(Error::Conflict)
}

/// Reconciles many targets concurrently. An error is reported for its target and stops no other.
///
/// `cursor` is the stored id under which a sweep that reaches its deadline records where to continue.
pub async fn reconcile_all<C: Platform, R: Reconciler<C>>(
    ctx: &Context<'_, C>,
    cursor: &str,
    reconciler: &R,
    targets: Vec<Target<R::Observed, R::State>>,
) {
    let targets = targets.into_iter().map(|target| (target.resource.arn.clone(), target)).collect();
    ctx.for_each_resumable(cursor, targets, async |mut target| reconcile(ctx, reconciler, &mut target).await).await;
}

async fn round<C: Platform, R: Reconciler<C>>(
    ctx: &Context<'_, C>,
    reconciler: &R,
    target: &mut Target<R::Observed, R::State>,
) -> Result<Next, Error> {
    let plan = match reconciler.plan(&target.observed, target.resource.state(), ctx.env(target.resource.trigger)) {
        Ok(plan) => plan,
        Err(what) => return reconciler.lookup(ctx, &mut target.observed, what).await.map(|()| Next::Replan),
    };
    match target.resource.apply(ctx, plan).await? {
        (Next::Stop, _) => Ok(Next::Stop),
        (Next::Replan, _) => Ok(Next::Replan),
        (Next::Refresh, _) => Ok(Next::Refresh),
        (Next::Execute(write), planned) => {
            let before = target.resource.stored.clone();
            let next = reconciler.action(write).0.run(ctx, &mut target.resource, planned).await;
            if target.resource.stored != before {
                reconciler.after_write(target);
            }
            next
        }
    }
}
