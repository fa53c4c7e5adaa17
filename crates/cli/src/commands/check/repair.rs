//! `--fix`: the ordered update after which a new plan can be applied.

use std::time::Duration;

use remediator_check::{Rejection, redacted};
use remediator_core::capacity::{GroupId, PartialSizes, fix, reason};
use remediator_core::outcome::Outcome;
use remediator_core::reason::{ACCESS_DENIED, Status};
use remediator_core::scope::Job;
use remediator_engine::capacity::{CapacityApi, Scale};
use remediator_engine::{Caller, Error};

use super::args::Args;
use crate::commands::scale;

/// EKS refuses an apply while the update is in progress, so the command waits for it.
const WAIT_TIMEOUT: Duration = Duration::from_mins(20);

pub async fn make(args: &Args, rejection: &Rejection) -> Outcome {
    let mut outcome = Outcome { resource: rejection.outcome.resource.clone(), ..attempt(args, rejection).await };
    if outcome.status == Status::Waiting {
        // The gate must fail while the update is in progress.
        outcome = Outcome { status: reason::GROUP_STUCK.status, reason: reason::GROUP_STUCK, ..outcome };
    }
    if rejection.sensitive {
        outcome = redacted(&outcome);
    }
    if outcome.status > Status::Done {
        return outcome;
    }
    let edit = rejection.edit.as_ref().map(|edit| format!("\n{edit}")).unwrap_or_default();
    outcome.with_fix(format!("{}{edit}", fix::PLAN_AGAIN))
}

async fn attempt(args: &Args, rejection: &Rejection) -> Outcome {
    let address = &rejection.outcome.resource;
    let denied =
        |why: String| Outcome::new(Job::Capacity, address, ACCESS_DENIED, format!("Nothing was changed: {why}"));
    let (Some(planned), GroupId::Nodegroup { cluster, name }) = (&rejection.scope, &rejection.group) else {
        return denied("the plan does not have the node group's ARN.".to_owned());
    };
    let session = match args.aws.in_region(Some(&planned.region)).connect(args.table.clone()).await {
        Ok(session) => session,
        Err(error) => return denied(format!("{error:#}")),
    };
    // Another account may have a group of the same name.
    if session.scope != *planned {
        let (theirs, ours) = (&planned.account, &session.scope.account);
        return denied(format!("the node group is in account {theirs}, and these credentials are for {ours}."))
            .with_fix("Choose that account with --profile.");
    }
    let live = match session.aws.nodegroup(cluster, name).await {
        Ok(nodegroup) => nodegroup.sizes,
        Err(error) => return Error::from(error).outcome(Job::Capacity, address),
    };
    let sizes = rejection.sizes;
    // A desired size that has changed since the plan is a newer decision. It is moved only to fit the bounds.
    let desired = (live.desired() == rejection.found).then_some(sizes.desired());
    let scale = Scale {
        group: rejection.group.clone(),
        request: PartialSizes { desired, ..sizes.into() },
        may_shrink: sizes.desired() < rejection.found,
        cause: format!("remediator check --fix, by {}", session.caller),
    };
    let step = |_: &Outcome| format!("{address}: waiting for EKS");
    let outcomes = scale::update(&session, Caller::Operator, &scale, WAIT_TIMEOUT, step).await.outcomes;
    outcomes.into_iter().max_by_key(|outcome| outcome.status).unwrap_or_else(|| rejection.outcome.clone())
}
