//! Handles a request for sizes: a call that EKS rejected, or a `scale` action.

use remediator_core::capacity::{Freshness, GroupId, GroupState, ScaleRequest, Step, UPDATE_CALL, reason};
use remediator_core::event::Event;
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::reason::GONE;

use super::api::CapacityApi;
use super::observe::{describe_group, placeholder_arn};
use super::reconciler::{GroupTarget, new_target, run, state};
use crate::{AwsError, Context, Error};

pub(super) fn rejection(
    ctx: &Context<'_, impl CapacityApi>,
    event: &Event,
) -> Result<Option<(GroupId, ScaleRequest)>, Error> {
    let call = if event.source == "aws.eks" { event.api_call()? } else { None };
    let Some(call) = call.filter(|call| call.event_name == UPDATE_CALL) else {
        ctx.unhandled(event);
        return Ok(None);
    };
    let request = ScaleRequest::from_call(&call)?;
    if request.is_none() {
        let result = call.error_code.map_or("succeeded".to_owned(), |code| format!("failed with {code}"));
        let message = format!("The call {result}. Only a call that EKS rejects for its sizes is repaired.");
        ctx.report(Outcome::new(ctx.job, ctx.scope.account_arn(), reason::NO_REJECTION, message));
    }
    Ok(request)
}

pub(super) async fn handle_request(ctx: &Context<'_, impl CapacityApi>, id: &GroupId, request: &ScaleRequest) {
    let placeholder = placeholder_arn(&ctx.scope, id);
    match AwsError::ignore_not_found(describe_group(ctx.aws, id).await).map(Option::flatten) {
        Ok(Some(group)) => {
            let mut target = new_target(ctx, group, None, Trigger::Event, Freshness::FromList);
            if let Err(error) = reconcile_request(ctx, &mut target, request).await {
                ctx.report_error(&target.resource.arn, error).await;
            }
        }
        Ok(None) => ctx.report(Outcome::new(ctx.job, placeholder, GONE, format!("There is no node group {id}."))),
        Err(error) => ctx.report_error(&placeholder, error.into()).await,
    }
}

async fn reconcile_request(
    ctx: &Context<'_, impl CapacityApi>,
    target: &mut GroupTarget,
    request: &ScaleRequest,
) -> Result<(), Error> {
    // The tags alone are enough to skip a group that is not opted in.
    if target.observed.policy.allows_repair() {
        target.resource.reload(ctx).await?;
        run(ctx, target, Step::Keep).await?;
        target.observed.freshness = Freshness::Stale;
    }
    let GroupState { scale_request, pending, .. } = state(target);
    let request = scale_request.as_ref().filter(|waiting| request.is_retry_of(waiting)).unwrap_or(request);
    let is_pending = pending.is_some_and(|pending| pending.resize.kind.request_id() == Some(&request.id));
    // A second delivery of the request that started the update gets only that update's progress.
    if run(ctx, target, Step::Progress).await?.is_none() || !is_pending {
        run(ctx, target, Step::Request(request)).await?;
    }
    Ok(())
}
