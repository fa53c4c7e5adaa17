//! What `remediator doctor` checks in the members of a hub. It reads only the hub's table, and assumes no role.

use std::collections::BTreeSet;

use jiff::Timestamp;
use remediator_core::command;
use remediator_core::deployment::reason::CHECK_PASSED;
use remediator_core::kubernetes::access::ClusterAccess;
use remediator_core::kubernetes::reason::CLUSTER_LISTED;
use remediator_core::organization::member::{MISSED_SWEEPS, MemberId, MemberState};
use remediator_core::organization::messages;
use remediator_core::organization::reason::ACCOUNT_NOT_SERVED;
use remediator_core::outcome::Outcome;
use remediator_core::reason::PAUSED;
use remediator_core::record::{Pause, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_core::text::pluralize;
use remediator_engine::Error;
use remediator_engine::capacity::{self, SleepingGroup};

use super::pause;
use crate::account::Session;

/// Checks every member, or those of one account. A function that is off sweeps nothing, so only its sleeping groups
/// are listed.
pub async fn check(session: &Session, job: Job, only: Option<&str>, is_off: bool) -> Vec<Outcome> {
    try_check(session, job, only, is_off).await.unwrap_or_else(|error| vec![error.outcome(job, &session.table_arn())])
}

async fn try_check(session: &Session, job: Job, only: Option<&str>, is_off: bool) -> Result<Vec<Outcome>, Error> {
    let is_wanted = |account: &str| only.is_none_or(|only| only == account);
    let (store, now) = (session.hub_store(job), Timestamp::now());
    let (mut outcomes, mut served, mut not_served) = (Vec::new(), Vec::new(), Vec::new());
    for (id, record) in store.list::<MemberState>().await? {
        let Some(id) = MemberId::parse(&id).filter(|id| is_wanted(&id.account)) else { continue };
        let scope = id.scope(&session.scope);
        match record.map(|record| record.value) {
            Ok(state) if is_off || state.served_since.is_none() => not_served.push(scope),
            Ok(state) => {
                outcomes.extend(messages::diagnose(job, &scope, &state, now));
                served.push(scope);
            }
            Err(error) => outcomes.push(error.outcome(job, &scope.account_arn())),
        }
    }
    // An account that cannot be reached gives the same outcome in each region.
    outcomes.dedup();
    if outcomes.is_empty() && !is_off {
        let accounts: BTreeSet<_> = served.iter().map(|scope| &scope.account).collect();
        let (reason, message) = match only {
            Some(id) if accounts.is_empty() => (ACCOUNT_NOT_SERVED, format!("does not serve account {id}")),
            Some(id) => (CHECK_PASSED, format!("serves account {id}, which has not missed three sweeps")),
            None => (
                CHECK_PASSED,
                format!("serves {}, and none has missed three sweeps", pluralize(accounts.len(), "account")),
            ),
        };
        outcomes.push(Outcome::new(job, session.table_arn(), reason, format!("The {job} function {message}.")));
    }
    for (account, record) in store.list::<Pause>().await?.into_iter().filter(|(account, _)| is_wanted(account)) {
        let arn = Scope { account: account.clone(), ..session.scope.clone() }.account_arn();
        let resume = format!("resume --job {job} --account {account}");
        let fix = command::remediator(&session.scope.region, session.table.as_deref(), resume);
        let message = format!("Account {account}: {}", pause::describe(job, &record?.value));
        outcomes.push(Outcome::new(job, arn, PAUSED, message).with_fix(fix));
    }
    if job == Job::Capacity {
        // The caller lists those of the hub's own account and region.
        served.retain(|scope| *scope != session.scope);
        outcomes.extend(session.read_each(&served, pause::asleep).await.concat());
        outcomes.extend(session.read_each(&not_served, left_asleep).await.concat());
    }
    // For one account, the caller asks the clusters itself.
    if job == Job::Volumes && only.is_none() {
        outcomes.extend(clusters(session, &served).await);
    }
    Ok(outcomes)
}

/// Each cluster that the function could not list, and a count of the others.
async fn clusters(session: &Session, served: &[Scope]) -> Vec<Outcome> {
    let recorded = session.read_each(served, recorded_clusters).await.concat();
    let (listed, mut outcomes): (Vec<_>, Vec<_>) = recorded.into_iter().partition(|it| it.reason == CLUSTER_LISTED);
    if !listed.is_empty() {
        let message = format!("The volumes function listed {} in its last sweeps.", pluralize(listed.len(), "cluster"));
        outcomes.push(Outcome::new(Job::Volumes, session.table_arn(), CLUSTER_LISTED, message));
    }
    outcomes
}

async fn recorded_clusters(member: &Session) -> Vec<Outcome> {
    let access = match member.store(Job::Volumes).get::<ClusterAccess>(SINGLETON_KEY).await {
        Ok(stored) => stored.map(|stored| stored.value),
        Err(error) => return vec![error.outcome(Job::Volumes, &member.scope.account_arn())],
    };
    // A sweep that needs no cluster leaves the record as it is, so an old one may name clusters that are gone.
    let oldest = Timestamp::now() - Job::Volumes.spec().sweep_interval * MISSED_SWEEPS;
    let outcomes = access.filter(|access| access.at >= oldest).map(|access| access.outcomes(&member.scope));
    let adapt = |outcome: Outcome| match &member.hub {
        Some(hub) => outcome.for_member(&member.scope, &hub.scope),
        None => outcome,
    };
    outcomes.into_iter().flatten().map(adapt).collect()
}

async fn left_asleep(member: &Session) -> Vec<Outcome> {
    let groups = capacity::asleep(&member.store(Job::Capacity)).await.unwrap_or_else(|error| vec![Err(error)]);
    let outcome = |group: Result<SleepingGroup, Error>| match group {
        Ok(group) => messages::asleep_not_served(&member.scope, &group.arn, group.since, group.min, group.desired),
        Err(error) => error.outcome(Job::Capacity, &member.scope.account_arn()),
    };
    groups.into_iter().map(outcome).collect()
}
