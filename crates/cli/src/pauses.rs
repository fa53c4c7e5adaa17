//! The pauses that are in force, and the sleeping groups that they affect.

use std::collections::BTreeSet;
use std::future::ready;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream, try_join};
use jiff::Timestamp;
use remediator_core::command;
use remediator_core::deployment::reason::ASLEEP;
use remediator_core::organization::hub::ACCOUNT_PAUSE_COPY;
use remediator_core::organization::member::{MemberId, MemberState};
use remediator_core::organization::messages;
use remediator_core::outcome::Outcome;
use remediator_core::reason::PAUSED;
use remediator_core::record::{Pause, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_core::time::format_time;
use remediator_engine::capacity::{self, SleepingGroup, pools};
use remediator_engine::{CONCURRENCY, Error, Store};

use crate::account::Session;

pub struct ActivePause {
    pub job: Job,
    /// `None` for a pause of the whole deployment.
    pub account: Option<String>,
    /// Whether the account has set it, and not the hub's operator.
    by_team: bool,
    pause: Pause,
}

impl ActivePause {
    /// `deployment` is the resource of the outcome if the pause is not of one account.
    pub fn outcome(&self, session: &Session, deployment: String) -> Outcome {
        let (job, described) = (self.job, describe(self.job, &self.pause));
        let (resource, message, options) = match &self.account {
            Some(account) => {
                let (whose, team) = if self.by_team { (", by its own team", " --team") } else { ("", "") };
                (
                    Scope { account: account.clone(), ..session.scope.clone() }.account_arn(),
                    format!("Account {account}{whose}: {described}"),
                    format!(" --account {account}{team}"),
                )
            }
            None => (deployment, described, String::new()),
        };
        let resume = format!("resume --job {job}{options}");
        let fix = match session.is_team() && !self.by_team {
            true => "Ask the hub's operator to resume it.".into(),
            false => command::remediator(&session.scope.region, session.table.as_deref(), resume),
        };
        Outcome::new(job, resource, PAUSED, message).with_fix(fix)
    }
}

#[derive(Default)]
pub struct Pauses {
    pub active: Vec<ActivePause>,
    /// An outcome for each function whose pauses cannot be read.
    pub unreadable: Vec<Outcome>,
}

impl Pauses {
    /// The pauses of the whole deployment, and those of one account or of all.
    pub async fn read(session: &Session, only: Option<&str>) -> Self {
        let (mut pauses, reads) = (Self::default(), join_all(Job::ALL.map(|job| read_job(session, job, only))).await);
        for (job, read) in Job::ALL.into_iter().zip(reads) {
            match read {
                Ok(active) => pauses.active.extend(active),
                Err(error) => pauses.unreadable.push(error.outcome(job, &session.table_arn())),
            }
        }
        // A team can store anything here, so one unreadable record must not hide the other pauses.
        for (job, account, read) in join_all(Job::ALL.map(|job| read_teams(session, job, only))).await.concat() {
            match read {
                Ok(pause) => pauses.active.push(ActivePause { job, account: Some(account), by_team: true, pause }),
                Err(error) => {
                    pauses
                        .unreadable
                        .push(error.outcome(job, &Scope { account, ..session.scope.clone() }.account_arn()));
                }
            }
        }
        pauses
    }

    pub fn stop(&self, job: Job, account: &str) -> bool {
        self.active.iter().any(|it| it.job == job && it.account.as_deref().is_none_or(|paused| paused == account))
    }
}

/// The pauses that the operator has set.
async fn read_job(session: &Session, job: Job, only: Option<&str>) -> Result<Vec<ActivePause>, Error> {
    let store = Store::new(&session.aws, session.table.as_deref(), job, &session.table_scope());
    let of_accounts = async {
        if !session.is_team() {
            return session.hub_store(job).list_prefix::<Pause>(only.unwrap_or_default()).await;
        }
        let own = &session.scope.account;
        let copy = session.account_store(job, own).get(ACCOUNT_PAUSE_COPY).await?;
        Ok(copy.into_iter().map(|stored| (own.clone(), Ok(stored))).collect())
    };
    let (whole, of_accounts) = try_join!(store.get::<Pause>(SINGLETON_KEY), of_accounts)?;
    let active = |account, pause| ActivePause { job, account, by_team: false, pause };
    let of_accounts = of_accounts.into_iter().map(|(account, stored)| Ok(active(Some(account), stored?.value)));
    whole.map(|stored| Ok(active(None, stored.value))).into_iter().chain(of_accounts).collect()
}

/// The pauses that member accounts have set themselves, each with its job and its account.
async fn read_teams(session: &Session, job: Job, only: Option<&str>) -> Vec<(Job, String, Result<Pause, Error>)> {
    let accounts: BTreeSet<String> = match only {
        Some(account) => [account.to_owned()].into(),
        // If the table cannot be read, the read of the operator's pauses reports that.
        None => {
            let members = session.hub_store(job).list::<MemberState>().await.unwrap_or_default();
            members.keys().filter_map(|id| Some(MemberId::parse(id)?.account)).collect()
        }
    };
    let read = async |account: String| {
        let stored = session.account_store(job, &account).get::<Pause>(SINGLETON_KEY).await.transpose()?;
        Some((job, account, stored.map(|stored| stored.value)))
    };
    stream::iter(accounts).map(read).buffered(CONCURRENCY).filter_map(ready).collect().await
}

pub fn describe(job: Job, Pause { since, by, why }: &Pause) -> String {
    let why = why.as_ref().map(|why| format!(": {why:?}")).unwrap_or_default();
    format!("The {job} function has been paused since {} by {by}{why}.", format_time(*since))
}

/// The sleeping groups and the limited NodePools of an account and region that is served.
pub async fn asleep(session: &Session, is_paused: bool) -> Vec<Outcome> {
    let outcome = |SleepingGroup { arn, since, min, desired, wake_at }| {
        let when = match wake_at {
            _ if is_paused => ", but not while capacity is paused".to_owned(),
            Some(at) => format!(" at {}", format_time(at)),
            None => String::new(),
        };
        let message = format!("Asleep since {}. It wakes to min {min}, desired {desired}{when}.", format_time(since));
        Outcome::new(Job::Capacity, arn, ASLEEP, message)
    };
    let pools = pools::limited(&session.store(Job::Capacity), &session.scope, is_paused, Timestamp::now()).await;
    [sleeping_groups(session, outcome).await, for_reader(session, pools)].concat()
}

/// The sleeping groups and the limited NodePools of an account and region that the hub no longer serves.
pub async fn left_asleep(member: &Session) -> Vec<Outcome> {
    let outcome = |it: SleepingGroup| messages::asleep_not_served(&member.scope, &it.arn, it.since, it.min, it.desired);
    let pools = pools::not_served(&member.store(Job::Capacity), &member.scope).await;
    [sleeping_groups(member, outcome).await, for_reader(member, pools)].concat()
}

async fn sleeping_groups(session: &Session, outcome: impl Fn(SleepingGroup) -> Outcome) -> Vec<Outcome> {
    let groups = capacity::asleep(&session.store(Job::Capacity)).await.unwrap_or_else(|error| vec![Err(error)]);
    let failure = |error: Error| error.outcome(Job::Capacity, &session.scope.account_arn());
    groups.into_iter().map(|group| group.map_or_else(failure, &outcome)).collect()
}

/// Whether the `capacity` function has its rights in each cluster that it drains.
pub async fn pool_access(session: &Session) -> Vec<Outcome> {
    for_reader(session, pools::function_access(&session.store(Job::Capacity), &session.scope).await)
}

fn for_reader(session: &Session, outcomes: Vec<Outcome>) -> Vec<Outcome> {
    let Some(hub) = &session.hub else { return outcomes };
    outcomes.into_iter().map(|outcome| outcome.for_member(&session.scope, &hub.scope)).collect()
}
