//! `--fix`: the ordered update after which a new plan can be applied.

use std::time::Duration;

use remediator_check::{Rejection, redacted};
use remediator_core::capacity::{GroupId, GroupState, PartialSizes, fix, reason};
use remediator_core::fix::Fix;
use remediator_core::outcome::Outcome;
use remediator_core::reason::{ACCESS_DENIED, Status};
use remediator_core::scope::Job;
use remediator_engine::capacity::{self, CapacityApi, Scale};
use remediator_engine::{Caller, Error, Store};

use super::args::Args;
use crate::account::{DEFAULT_TABLE, Session};
use crate::commands::scale::{Poller, context};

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
    let advice = outcome.fix.take().unwrap_or_else(|| Fix::from(fix::PLAN_AGAIN));
    outcome.with_fix(advice + edit)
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
    let (arn, live) = match session.aws.nodegroup(cluster, name).await {
        Ok(nodegroup) => (nodegroup.arn, nodegroup.sizes),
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
    if session.table.is_none() && is_asleep_in_default_table(&session, &arn).await {
        let outcome = repair(&session, Some(DEFAULT_TABLE.to_owned()), &scale, rejection).await;
        // The caller may be allowed to read that table and not to write it.
        if outcome.reason != ACCESS_DENIED {
            return outcome;
        }
    }
    repair(&session, session.table.clone(), &scale, rejection).await
}

/// The hold of a sleeping group needs the table. The command needs no deployment, so a failed read is no error.
async fn is_asleep_in_default_table(session: &Session, arn: &str) -> bool {
    let store = Store::new(&session.aws, Some(DEFAULT_TABLE), Job::Capacity, &session.scope);
    store.get::<GroupState>(arn).await.ok().flatten().is_some_and(|stored| stored.value.asleep().is_some())
}

async fn repair(session: &Session, table: Option<String>, scale: &Scale, rejection: &Rejection) -> Outcome {
    let (ctx, mut poller) = (context(session, table, Caller::Operator), Poller::new(WAIT_TIMEOUT));
    let step = format!("{}: waiting for EKS", rejection.outcome.resource);
    capacity::repair(&ctx, scale, async |_: &Outcome| poller.wait(&step).await).await;
    let outcomes = ctx.take_reply().outcomes;
    outcomes.into_iter().max_by_key(|outcome| outcome.status).unwrap_or_else(|| rejection.outcome.clone())
}
