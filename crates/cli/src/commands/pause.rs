//! `remediator pause` and `remediator resume`

use anyhow::ensure;
use futures_util::future::join_all;
use jiff::Timestamp;
use remediator_aws::Aws;
use remediator_core::change::Change;
use remediator_core::deployment::reason::{ALREADY_PAUSED, ASLEEP, NOT_PAUSED, PAUSE_LIFTED, PAUSE_SET};
use remediator_core::organization::reason::ACCOUNT_NOT_SERVED;
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::{PAUSED, Reason, Status};
use remediator_core::record::{Pause, SINGLETON_KEY};
use remediator_core::scope::Job;
use remediator_core::time::format_time;
use remediator_core::{command, text};
use remediator_engine::capacity::{self, SleepingGroup};
use remediator_engine::{Error, History, PAUSE_DELAY, Store};

use crate::account::{DeploymentArgs, DeploymentKind, Session};
use crate::members::AccountArg;
use crate::output::{self, Exit, Format};

/// Stop all changes, with no deploy
///
/// No change starts after this command returns. The functions still observe and report. Groups that are asleep
/// stay asleep, and are listed. With a hub's table it stops every account, or only the one in --account.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator pause --why 'incident 4711'
  remediator pause --job volumes")]
pub struct PauseArgs {
    /// A note for whoever finds the pause
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
    #[command(flatten)]
    filter: JobFilter,
}

/// Let the functions make changes again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator resume
  remediator resume --job capacity")]
pub struct ResumeArgs {
    #[command(flatten)]
    filter: JobFilter,
}

#[derive(clap::Args)]
struct JobFilter {
    /// Only this function: capacity, volumes or launches
    #[arg(long)]
    job: Option<Job>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    member: AccountArg,
}

impl JobFilter {
    fn includes(&self, job: Job) -> bool {
        self.job.is_none_or(|wanted| wanted == job)
    }

    /// The store and the id of the pause: of the whole deployment, or of one member account.
    fn location<'s>(&'s self, session: &'s Session, job: Job) -> (Store<'s, Aws>, &'s str) {
        match &self.member.account {
            Some(account) => (session.hub_store(job), account),
            None => (session.store(job), SINGLETON_KEY),
        }
    }

    /// Follows "the function" in a message.
    fn place(&self) -> String {
        self.member.account.as_ref().map(|account| format!(" in account {account}")).unwrap_or_default()
    }

    /// Lists the groups that a pause affects. The pause or resume has already taken effect.
    async fn in_each_scope(&self, session: &Session, list: impl AsyncFn(&Session) -> Vec<Outcome>) -> Vec<Outcome> {
        match self.member.scopes(session).await {
            Ok(scopes) => session.read_each(&scopes, list).await.concat(),
            Err(error) => vec![match error.downcast::<Error>() {
                Ok(error) => error.outcome(Job::Capacity, &session.table_arn()),
                Err(error) => Outcome::new(
                    Job::Capacity,
                    session.table_arn(),
                    ACCOUNT_NOT_SERVED,
                    format!("Check --account: {error}."),
                ),
            }],
        }
    }

    /// One job's failure does not stop the others.
    async fn each(&self, session: &Session, act: impl AsyncFn(Job) -> Result<(Reason, String), Error>) -> Vec<Outcome> {
        let table = session.table_arn();
        let outcome = async |job| match act(job).await {
            Ok((reason, message)) => Outcome::new(job, &table, reason, message),
            Err(error) => error.outcome(job, &table),
        };
        join_all(Job::ALL.into_iter().filter(|job| self.includes(*job)).map(outcome)).await
    }
}

pub async fn pause(PauseArgs { why, filter }: PauseArgs) -> anyhow::Result<Exit> {
    let session = filter.deployment.connect().await?;
    // Only a hub reads the pause of an account.
    ensure!(
        filter.member.account.is_none() || matches!(session.deployment_kind().await?, DeploymentKind::Hub { .. }),
        "no hub sweeps with this table, so --account would stop nothing; to pause this deployment, leave it out"
    );
    let place = filter.place();
    let pause = Pause { since: Timestamp::now(), by: session.caller.clone(), why };
    let set = async |job| {
        let (store, id) = filter.location(&session, job);
        let stored = store.update(id, |earlier| earlier.is_none().then(|| pause.clone())).await?;
        if let Some(earlier) = stored.filter(|stored| stored.value != pause) {
            return Ok((ALREADY_PAUSED, describe(job, &earlier.value)));
        }
        record(&session, job, "pause", format!("Paused the {job} function{place}."), pause.why.as_deref()).await;
        // A pause in the wrong table would stop nothing.
        let has_never_swept = matches!(session.last_sweep(job).await, Ok(None));
        let warning = if has_never_swept { " It has never swept with this table." } else { "" };
        Ok((PAUSE_SET, format!("The {job} function changes nothing{place} until `remediator resume`.{warning}")))
    };
    let mut outcomes = filter.each(&session, set).await;
    if outcomes.iter().any(|outcome| outcome.reason == PAUSE_SET) {
        // A running function may have read the pause just before it was stored.
        tokio::time::sleep(PAUSE_DELAY.unsigned_abs()).await;
    }
    if outcomes.iter().any(|outcome| outcome.job == Job::Capacity && outcome.status != Status::Failed) {
        outcomes.extend(filter.in_each_scope(&session, asleep).await);
    }
    output::finish(&Reply { outcomes, ..Reply::default() }, filter.format)
}

pub async fn resume(ResumeArgs { filter }: ResumeArgs) -> anyhow::Result<Exit> {
    let session = filter.deployment.connect().await?;
    let place = filter.place();
    let remove = async |job| {
        let (store, id) = filter.location(&session, job);
        let Some(stored) = store.get::<Pause>(id).await? else {
            return Ok((NOT_PAUSED, format!("The {job} function was not paused{place}.")));
        };
        store.delete(id, &stored).await?;
        record(&session, job, "resume", format!("Resumed the {job} function{place}."), None).await;
        Ok((PAUSE_LIFTED, format!("The {job} function is resumed{place}. Its next sweep makes the postponed changes.")))
    };
    let mut outcomes = filter.each(&session, remove).await;
    if outcomes.iter().any(|outcome| outcome.job == Job::Capacity && outcome.reason == PAUSE_LIFTED) {
        outcomes.extend(filter.in_each_scope(&session, waiting).await);
    }
    if filter.member.account.is_some() {
        let jobs = Job::ALL.into_iter().filter(|job| filter.includes(*job));
        outcomes.extend(join_all(jobs.map(|job| hub_still_paused(&session, job))).await.into_iter().flatten());
    }
    output::finish(&Reply { outcomes, ..Reply::default() }, filter.format)
}

async fn waiting(session: &Session) -> Vec<Outcome> {
    let waiting = capacity::waiting(&session.store(Job::Capacity), Timestamp::now()).await;
    waiting.unwrap_or_else(|error| vec![error.outcome(Job::Capacity, &session.table_arn())])
}

/// Resuming one account does not end a pause of the whole hub.
async fn hub_still_paused(session: &Session, job: Job) -> Option<Outcome> {
    let pause = match session.store(job).get::<Pause>(SINGLETON_KEY).await {
        Ok(stored) => stored?.value,
        Err(error) => return Some(error.outcome(job, &session.table_arn())),
    };
    let message = format!("{} That pause still stops every account.", describe(job, &pause));
    let resume =
        command::remediator(&session.scope.region, session.table.as_deref(), format_args!("resume --job {job}"));
    Some(Outcome::new(job, session.table_arn(), PAUSED, message).with_fix(resume))
}

/// The pause or resume has already taken effect, so a failure here is only a warning.
async fn record(session: &Session, job: Job, action: &str, summary: String, why: Option<&str>) {
    let why = why.map(|why| format!(": {why:?}")).unwrap_or_default();
    let cause = format!("{} ran `remediator {action}`{why}", session.caller);
    let change = Change { summary, cause, ..Change::new(job, &session.table_arn(), action, Timestamp::now()) };
    if let Err(error) = History(&session.store(job)).record_pause(change).await {
        anstream::eprintln!("warning: the {action} is not in the history: {}", text::escape_line(&error.to_string()));
    }
}

pub(super) async fn asleep(session: &Session) -> Vec<Outcome> {
    let groups = capacity::asleep(&session.store(Job::Capacity)).await.unwrap_or_else(|error| vec![Err(error)]);
    let outcome = |group: Result<SleepingGroup, Error>| match group {
        Ok(SleepingGroup { arn, since, min, desired }) => {
            let message = format!(
                "Asleep since {}. It wakes to min {min}, desired {desired}, but not while capacity is paused.",
                format_time(since)
            );
            Outcome::new(Job::Capacity, arn, ASLEEP, message)
        }
        Err(error) => error.outcome(Job::Capacity, &session.table_arn()),
    };
    groups.into_iter().map(outcome).collect()
}

pub(super) fn describe(job: Job, Pause { since, by, why }: &Pause) -> String {
    let why = why.as_ref().map(|why| format!(": {why:?}")).unwrap_or_default();
    format!("The {job} function has been paused since {} by {by}{why}.", format_time(*since))
}
