//! What `remediator doctor` checks in the members of a hub. It reads only the hub's table, and assumes no role.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use remediator_core::deployment::reason::CHECK_PASSED;
use remediator_core::kubernetes::access::ClusterAccess;
use remediator_core::kubernetes::reason::CLUSTER_LISTED;
use remediator_core::organization::member::MISSED_SWEEPS;
use remediator_core::organization::messages;
use remediator_core::organization::reason::ACCOUNT_NOT_SERVED;
use remediator_core::outcome::Outcome;
use remediator_core::record::{Heartbeat, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::Settings;
use remediator_core::text::pluralize;

use crate::account::Session;
use crate::member_records::MemberRecord;
use crate::pauses::{self, Pauses};

/// What `doctor` has read about a hub and its members.
pub struct HubView<'a> {
    pub session: &'a Session,
    /// The account of `--account`. The records and the pauses are then only those that concern it.
    pub only: Option<&'a str>,
    pub shows_forgotten: bool,
    /// The functions that are not off.
    pub jobs: Vec<Job>,
    pub heartbeats: BTreeMap<Job, &'a Heartbeat>,
    pub records: Vec<MemberRecord>,
    pub pauses: Pauses,
}

impl HubView<'_> {
    /// Enrolled or not. A function that is off serves no account.
    pub fn served(&self) -> impl Iterator<Item = &MemberRecord> {
        self.records.iter().filter(|record| self.is_served(record))
    }

    /// Those of the hub's function, or the defaults if they are not known.
    pub fn settings(&self, job: Job) -> Settings {
        let deployed = self.heartbeats.get(&job).and_then(|heartbeat| heartbeat.settings().ok());
        Settings { table: self.session.table.clone(), ..deployed.unwrap_or_default() }
    }

    pub async fn check(&self) -> Vec<Outcome> {
        let mut outcomes: Vec<_> = self.jobs.iter().flat_map(|job| self.check_sweeps(*job)).collect();
        outcomes.extend(self.sleeping_groups().await);
        // For one account, the caller asks the clusters itself.
        if self.only.is_none() {
            let served = self.scopes(Job::Volumes, |record| self.is_active(record));
            outcomes.extend(clusters(self.session, &served).await);
        }
        outcomes
    }

    fn is_served(&self, record: &MemberRecord) -> bool {
        self.jobs.contains(&record.job) && record.state.served_since.is_some()
    }

    fn is_active(&self, record: &MemberRecord) -> bool {
        self.is_served(record) && !record.state.is_not_enrolled
    }

    fn scopes(&self, job: Job, is_wanted: impl Fn(&MemberRecord) -> bool) -> Vec<Scope> {
        self.records.iter().filter(|it| it.job == job && is_wanted(it)).map(|it| it.scope.clone()).collect()
    }

    fn check_sweeps(&self, job: Job) -> Vec<Outcome> {
        // The table shows the accounts that are not enrolled. For one account, the cause is shown too.
        let records = self.served().filter(|it| it.job == job && (self.only.is_some() || self.is_active(it)));
        let now = Timestamp::now();
        let mut outcomes: Vec<_> =
            records.filter_map(|it| messages::diagnose(job, &it.scope, &it.state, now)).collect();
        // An account that cannot be reached gives the same outcome in each region.
        outcomes.dedup();
        if !outcomes.is_empty() {
            return outcomes;
        }
        let count = |scopes: Vec<Scope>| scopes.into_iter().map(|scope| scope.account).collect::<BTreeSet<_>>().len();
        let active = count(self.scopes(job, |record| self.is_active(record)));
        let not_enrolled = count(self.scopes(job, |record| self.is_served(record))) - active;
        let summary = format!("serves {}, and none has missed three sweeps", pluralize(active, "account"));
        let (reason, message) = match self.only {
            Some(id) if active == 0 => (ACCOUNT_NOT_SERVED, format!("does not serve account {id}")),
            Some(id) => (CHECK_PASSED, format!("serves account {id}, which has not missed three sweeps")),
            None if not_enrolled == 0 => (CHECK_PASSED, summary),
            None => (CHECK_PASSED, format!("{summary}. Not enrolled: {}", pluralize(not_enrolled, "account"))),
        };
        vec![Outcome::new(job, self.session.table_arn(), reason, format!("The {job} function {message}."))]
    }

    async fn sleeping_groups(&self) -> Vec<Outcome> {
        let (session, job) = (self.session, Job::Capacity);
        let served = self.scopes(job, |record| self.is_active(record));
        let mut others = self.scopes(job, |it| !self.is_active(it) && (self.shows_forgotten || !it.state.is_forgotten));
        // A single deployment that became this hub may have left groups asleep in an account that the hub never served.
        let is_recorded = self.records.iter().any(|record| record.job == job && record.scope == session.scope);
        if !is_recorded && self.only.is_none_or(|only| only == session.scope.account) {
            others.push(session.scope.clone());
        }
        let asleep = async |it: &Session| pauses::asleep(it, self.pauses.stop(job, &it.scope.account)).await;
        let access = session.read_each(&served, pauses::pool_access).await;
        let (served, others) =
            (session.read_each(&served, asleep).await, session.read_each(&others, pauses::left_asleep).await);
        served.into_iter().chain(others).chain(access).flatten().collect()
    }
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
