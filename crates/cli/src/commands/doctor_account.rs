//! What `remediator doctor` reads in an account: in a single deployment's own, or in one member of a hub.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{join_all, try_join_all};
use futures_util::join;
use remediator_core::deployment::reason::NO_LOGGING_TRAIL;
use remediator_core::deployment::{self, ResourceNames};
use remediator_core::organization::health::MemberNames;
use remediator_core::organization::messages;
use remediator_core::organization::reason::{ACCOUNT_NOT_CHECKED, ACCOUNT_UNREACHABLE};
use remediator_core::outcome::Outcome;
use remediator_core::scope::{Job, Scope};
use remediator_engine::{AwsError, Caller, Error, kubernetes, volumes};

use super::doctor_members::HubView;
use crate::account::Session;
use crate::members::MemberArgs;

/// Checks the roles of the view's one account, and then each region in which the hub serves the account.
pub async fn check(hub: &HubView<'_>, names: &ResourceNames, args: &MemberArgs) -> Vec<Outcome> {
    let Some(first) = hub.served().next() else { return Vec::new() };
    let connect = async |region: &String| {
        args.connect(hub.session, Scope { region: region.clone(), ..first.scope.clone() }).await
    };
    let regions: BTreeSet<_> = hub.served().map(|record| &record.scope.region).collect();
    let members = match try_join_all(regions.into_iter().map(connect)).await {
        Ok(members) => members,
        Err(error) => {
            let is_failure = args.role.is_some() && hub.served().any(|record| !record.state.is_not_enrolled);
            let reason = if is_failure { ACCOUNT_UNREACHABLE } else { ACCOUNT_NOT_CHECKED };
            let message = format!("The account's own resources were not checked: {error:#}.");
            return vec![Outcome::new(first.job, first.scope.account_arn(), reason, message)];
        }
    };
    let (mut outcomes, mut enrolled) = (Vec::new(), Vec::new());
    // Roles are global, so one region's record and clients are enough.
    let states: BTreeMap<_, _> = hub.served().map(|record| (record.job, &record.state)).collect();
    let member = MemberNames { hub: names, scope: &first.scope };
    for (job, state) in states {
        let tags = AwsError::ignore_not_found(members[0].aws.role_tags(&member.role(job)).await);
        if tags.as_ref().map_or(!state.is_not_enrolled, Option::is_some) {
            enrolled.push(job);
        }
        match tags {
            Ok(tags) => outcomes.extend(member.check_role(job, tags.as_deref(), state, &hub.settings(job))),
            Err(error) => outcomes.push(Error::from(error).outcome(job, &first.scope.account_arn())),
        }
    }
    outcomes.extend(join_all(members.iter().map(|member| check_region(member, names, &enrolled))).await.concat());
    outcomes
}

/// `jobs` are the functions that have a role in the account.
async fn check_region(member: &Session, hub: &ResourceNames, jobs: &[Job]) -> Vec<Outcome> {
    let Some(&job) = jobs.first() else { return Vec::new() };
    let (scope, names) = (&member.scope, MemberNames { hub, scope: &member.scope });
    // If this check fails, the other reads report the cause.
    if member.aws.is_region_enabled().await == Ok(false) {
        return vec![messages::region_not_enabled(job, scope)];
    }
    let wanted = jobs.iter().flat_map(|&job| names.rules(job).into_iter().map(move |name| (job, name)));
    let rule = async |(job, name): (Job, String)| member.aws.rule(&name, None).await.map(|rule| (job, name, rule));
    let own_names = ResourceNames { scope: scope.clone(), ..hub.clone() };
    let (rules, trail) = join!(try_join_all(wanted.map(rule)), check_trails(member, &own_names, job));
    let rules = match rules {
        Ok(rules) => names.check_rules(&rules),
        Err(error) => vec![Error::from(error).outcome(job, &scope.account_arn())],
    };
    let checked = rules.into_iter().chain([names.with_trail_fix(trail)]);
    let mut outcomes: Vec<_> = checked.map(|outcome| outcome.for_member(scope, &hub.scope)).collect();
    if jobs.contains(&Job::Volumes) {
        outcomes.extend(check_deletions(member).await);
    }
    for outcome in outcomes.iter_mut().filter(|outcome| !outcome.message.contains(&scope.region)) {
        outcome.message.insert_str(0, &format!("In {}: ", scope.region));
    }
    outcomes
}

/// A trail that cannot be read may be the one that logs, so the error is reported only if no other trail logs.
pub async fn check_trails(session: &Session, names: &ResourceNames, job: Job) -> Outcome {
    let trails = session.aws.trails().await.unwrap_or_else(|error| vec![Err(error)]);
    let outcome = deployment::trails(job, names, &trails.iter().flatten().cloned().collect::<Vec<_>>());
    match trails.into_iter().find_map(Result::err) {
        Some(error) if outcome.reason == NO_LOGGING_TRAIL => {
            Error::from(error).outcome(job, &names.scope.account_arn())
        }
        _ => outcome,
    }
}

/// The clusters and the Recycle Bin rule.
pub async fn check_deletions(session: &Session) -> Vec<Outcome> {
    // If the function's settings cannot be read, the check of the function reports that.
    let Ok(ctx) = session.run(Job::Volumes, Caller::DryRun).await else { return Vec::new() };
    kubernetes::diagnose(&ctx).await;
    if let Err(error) = volumes::diagnose(&ctx).await {
        ctx.report_error(&ctx.scope.account_arn(), error).await;
    }
    ctx.take_reply().outcomes
}
