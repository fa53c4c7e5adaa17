//! The outcomes that are about a whole member account.

use jiff::Timestamp;

use super::member::{MemberState, Membership, Unreachable};
use super::reason::{
    ACCOUNT_NOT_ENROLLED, ACCOUNT_NOT_SERVED, ACCOUNT_NOT_SWEPT, ACCOUNT_REACHABLE, ACCOUNT_UNREACHABLE,
    ACTION_REFUSED, ASLEEP_NOT_SERVED, ORGANIZATION_LIMIT, REGION_NOT_ENABLED, SWEEP_SUPERSEDED, SWEEPS_QUEUED,
    UNIT_NOT_FOUND,
};
use super::role_tags::InvalidTag;
use crate::outcome::Outcome;
use crate::quota::effective_limit;
use crate::reason::BAD_TAG;
use crate::scope::{Job, Scope};
use crate::text::pluralize;
use crate::time::format_time;

pub fn unreachable(job: Job, member: &Scope, role: &str, cause: &str) -> Outcome {
    let message = format!("Account {} cannot be reached with the role {role}: {cause}.", member.account);
    Outcome::new(job, member.account_arn(), ACCOUNT_UNREACHABLE, message).with_fix(format!(
        "Check that the role {role} exists in the account and trusts the caller, and that no policy denies sts:AssumeRole."
    ))
}

/// For a member of a hub whose role is refused.
pub fn role_refused(job: Job, member: &Scope, Unreachable { role, cause }: &Unreachable, is_enrolled: bool) -> Outcome {
    let account = &member.account;
    if is_enrolled {
        let outcome = unreachable(job, member, role, cause);
        let forget =
            format!("\nIf the role was removed on purpose, run `remediator forget --account {account}` in the hub.");
        let fix = outcome.fix.clone().unwrap_or_default() + forget;
        return outcome.with_fix(fix);
    }
    let message =
        format!("Account {account} is not enrolled for the {job} function. The role {role} was refused: {cause}.");
    Outcome::new(job, member.account_arn(), ACCOUNT_NOT_ENROLLED, message)
        .with_fix(format!("To enroll it, deploy the member template there, with {job}_mode set to observe or enforce."))
}

pub fn reachable(job: Job, member: &Scope) -> Outcome {
    let message = format!("Account {} can be reached again.", member.account);
    Outcome::new(job, member.account_arn(), ACCOUNT_REACHABLE, message)
}

pub fn region_not_enabled(job: Job, member: &Scope) -> Outcome {
    let message = format!("Account {} has not enabled {}.", member.account, member.region);
    Outcome::new(job, member.account_arn(), REGION_NOT_ENABLED, message)
}

pub fn not_served(job: Job, member: &Scope, membership: Membership) -> Outcome {
    let Scope { account, region, .. } = member;
    let message = match membership {
        Membership::Unconfirmed => format!("The hub could not confirm that it serves account {account} in {region}."),
        _ => format!("This hub does not serve account {account} in {region}."),
    };
    Outcome::new(job, member.account_arn(), ACCOUNT_NOT_SERVED, message)
}

pub fn unit_not_found(job: Job, hub: &Scope, unit: &str, is_excluded: bool) -> Outcome {
    let (effect, input) = match is_excluded {
        true => ("cannot tell which accounts to exclude, and only wakes sleeping groups", "exclude_accounts"),
        false => ("serves no account through it", "accounts"),
    };
    let message = format!("The organizational unit {unit} does not exist, so the hub {effect}.");
    Outcome::new(job, hub.account_arn(), UNIT_NOT_FOUND, message)
        .with_fix(format!("Correct or remove that id in the hub's `{input}` input."))
}

pub fn invalid_role_tag(job: Job, member: &Scope, role: &str, tag: &InvalidTag) -> Outcome {
    let (InvalidTag { key, value, expected, stops_changes }, account) = (tag, &member.account);
    let effect = if *stops_changes { "the account is only observed" } else { "the hub's setting applies" };
    let message = format!("{key} is {value:?} on the role {role} in account {account}, so {effect}.");
    Outcome::new(job, member.account_arn(), BAD_TAG, message)
        .with_fix(format!("Deploy the member template again. The value must be {expected}."))
}

pub fn superseded(job: Job, member: &Scope) -> Outcome {
    let message = format!("Dropped a queued sweep of {}, because a later sweep has run or is due.", member.region);
    Outcome::new(job, member.account_arn(), SWEEP_SUPERSEDED, message)
}

pub fn limit_reached(job: Job, member: &Scope, limit: u32) -> Outcome {
    let message = format!(
        "The organization's limit of {} a day is reached. It resets at 00:00 UTC.",
        pluralize(effective_limit(limit), "deletion")
    );
    Outcome::new(job, member.account_arn(), ORGANIZATION_LIMIT, message)
}

pub fn action_refused(job: Job, hub: &Scope, message_id: &str) -> Outcome {
    let message = format!("Ignored the queue message {message_id}, which asks for a sweep or another action.");
    Outcome::new(job, hub.account_arn(), ACTION_REFUSED, message)
}

pub fn sweeps_queued(job: Job, hub: &Scope, count: usize) -> Outcome {
    let message = format!("Queued {}, one for each account and region.", pluralize(count, "sweep"));
    Outcome::new(job, hub.account_arn(), SWEEPS_QUEUED, message)
}

/// What `doctor` says about a member, if something is wrong.
pub fn diagnose(job: Job, member: &Scope, state: &MemberState, now: Timestamp) -> Option<Outcome> {
    let since = state.served_since?;
    if let Some(failure) = &state.unreachable {
        return Some(role_refused(job, member, failure, !state.is_not_enrolled));
    }
    let last = match state.swept_at {
        Some(at) => format!("The last complete sweep was at {}.", format_time(at)),
        None => format!("No sweep has completed since {}.", format_time(since)),
    };
    let message =
        format!("The {job} function has stopped sweeping account {} in {}. {last}", member.account, member.region);
    let fix = format!("Search the {job} function's log for {}, and check its queue for a backlog.", member.account);
    state.is_stale(job, now).then(|| Outcome::new(job, member.account_arn(), ACCOUNT_NOT_SWEPT, message).with_fix(fix))
}

pub fn asleep_not_served(member: &Scope, group_arn: &str, since: Timestamp, min: u32, desired: u32) -> Outcome {
    let message = format!(
        "Asleep since {} in account {} in {}, which the hub no longer serves. Its saved sizes are min {min}, desired {desired}.",
        format_time(since),
        member.account,
        member.region,
    );
    Outcome::new(Job::Capacity, group_arn, ASLEEP_NOT_SERVED, message).with_fix(format!(
        "Serve the account and region again. Otherwise set the saved sizes yourself, and run \
             `remediator forget --account {} --force` in the hub.",
        member.account
    ))
}
