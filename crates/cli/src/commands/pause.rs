//! `remediator pause` and `remediator resume`

use anyhow::ensure;
use futures_util::future::join_all;
use jiff::Timestamp;
use remediator_aws::Aws;
use remediator_core::change::Change;
use remediator_core::deployment::reason::{ALREADY_PAUSED, NOT_PAUSED, PAUSE_LIFTED, PAUSE_SET};
use remediator_core::organization::hub::ACCOUNT_PAUSE_COPY;
use remediator_core::organization::reason::ACCOUNT_NOT_SERVED;
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::{Reason, Status};
use remediator_core::record::{Pause, SINGLETON_KEY};
use remediator_core::scope::Job;
use remediator_core::text;
use remediator_engine::{Error, History, PAUSE_DELAY, Store, capacity};

use crate::account::{DeploymentArgs, DeploymentKind, Session};
use crate::members::AccountArg;
use crate::output::{self, Exit, Format};
use crate::pauses::{Pauses, asleep, describe};

/// Stop all changes, with no deploy
///
/// No change starts after this command returns. The functions still observe and report. Groups that are asleep
/// stay asleep, and are listed. With a hub's table it stops every account, or only the one in --account. With a
/// member account's own credentials, it stops that account.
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
///
/// Lists the pauses that remain. With a hub's table, the pause of every account and that of one account are separate.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator resume
  remediator resume --job capacity")]
pub struct ResumeArgs {
    /// Lift the pause that the account has set with its own credentials
    #[arg(long, requires = "account", help_heading = "Organization")]
    team: bool,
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
    /// Whether the pause is the account's own, and not the operator's.
    #[arg(skip)]
    by_team: bool,
}

impl JobFilter {
    /// A team can set and lift only its own account's pause.
    async fn connect(&mut self) -> anyhow::Result<Session> {
        let session = self.deployment.connect().await?;
        session.check_own_account(self.member.account.as_deref())?;
        if session.is_team() {
            (self.member.account, self.by_team) = (Some(session.scope.account.clone()), true);
        }
        Ok(session)
    }

    fn includes(&self, job: Job) -> bool {
        self.job.is_none_or(|wanted| wanted == job)
    }

    /// The store and the id of the pause: of the whole deployment, or of one member account.
    fn location<'s>(&'s self, session: &'s Session, job: Job) -> (Store<'s, Aws>, &'s str) {
        match &self.member.account {
            Some(account) if self.by_team => (session.account_store(job, account), SINGLETON_KEY),
            Some(account) => (session.hub_store(job), account),
            None => (session.store(job), SINGLETON_KEY),
        }
    }

    /// Follows "the function" in a message.
    fn place(&self) -> String {
        self.member.account.as_ref().map(|account| format!(" in account {account}")).unwrap_or_default()
    }

    /// The pause or resume has already taken effect, so a failure here is only a warning.
    async fn record(&self, session: &Session, job: Job, action: &str, summary: String, why: Option<&str>) {
        let why = why.map(|why| format!(": {why:?}")).unwrap_or_default();
        let cause = format!("{} ran `remediator {action}`{why}", session.caller);
        let change = Change { summary, cause, ..Change::new(job, &session.table_arn(), action, Timestamp::now()) };
        let store = match &self.member.account {
            Some(account) => session.account_store(job, account),
            None => session.store(job),
        };
        if let Err(error) = History(&store).record_pause(change).await {
            let error = text::escape_line(&error.to_string()).into_owned();
            anstream::eprintln!("warning: the {action} is not in the history: {error}");
        }
    }

    /// Shows the operator's pause of an account, or its end, to the account's team. A failure is only a warning.
    async fn copy_for_team(&self, session: &Session, job: Job, pause: Option<&Pause>) {
        let Some(account) = self.member.account.as_ref().filter(|_| !self.by_team) else { return };
        let store = session.account_store(job, account);
        let copy = async {
            match (pause, store.get::<Pause>(ACCOUNT_PAUSE_COPY).await?) {
                (Some(pause), last) => store.put(ACCOUNT_PAUSE_COPY, pause.clone(), last.as_ref()).await.map(drop),
                (None, Some(last)) => store.delete(ACCOUNT_PAUSE_COPY, &last).await,
                (None, None) => Ok(()),
            }
        };
        if let Err(error) = copy.await {
            let error = text::escape_line(&error.to_string()).into_owned();
            anstream::eprintln!("warning: the account's team may not see this: {error}");
        }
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

pub async fn pause(PauseArgs { why, mut filter }: PauseArgs) -> anyhow::Result<Exit> {
    let session = filter.connect().await?;
    // Only a hub reads the pause of an account.
    ensure!(
        filter.member.account.is_none()
            || filter.by_team
            || matches!(session.deployment_kind().await?, DeploymentKind::Hub { .. }),
        "no hub sweeps with this table, so --account would stop nothing; to pause this deployment, leave it out"
    );
    let place = filter.place();
    let option = filter.member.account.as_ref().map(|account| format!(" --account {account}")).unwrap_or_default();
    let pause = Pause { since: Timestamp::now(), by: session.caller.clone(), why };
    let set = async |job| {
        let (store, id) = filter.location(&session, job);
        let stored = store.update(id, |earlier| earlier.is_none().then(|| pause.clone())).await?;
        filter.copy_for_team(&session, job, stored.as_ref().map(|stored| &stored.value)).await;
        if let Some(earlier) = stored.filter(|stored| stored.value != pause) {
            return Ok((ALREADY_PAUSED, describe(job, &earlier.value)));
        }
        filter.record(&session, job, "pause", format!("Paused the {job} function{place}."), pause.why.as_deref()).await;
        // A pause in the wrong table would stop nothing.
        let has_never_swept = matches!(session.last_sweep(job).await, Ok(None));
        let warning = if has_never_swept { " It has never swept with this table." } else { "" };
        Ok((
            PAUSE_SET,
            format!("The {job} function changes nothing{place} until `remediator resume{option}`.{warning}"),
        ))
    };
    let mut outcomes = filter.each(&session, set).await;
    if outcomes.iter().any(|outcome| outcome.reason == PAUSE_SET) {
        // A running function may have read the pause just before it was stored.
        tokio::time::sleep(PAUSE_DELAY.unsigned_abs()).await;
    }
    if outcomes.iter().any(|outcome| outcome.job == Job::Capacity && outcome.status != Status::Failed) {
        outcomes.extend(filter.in_each_scope(&session, async |member| asleep(member, true).await).await);
    }
    output::finish(&Reply { outcomes, ..Reply::default() }, filter.format)
}

pub async fn resume(ResumeArgs { team, mut filter }: ResumeArgs) -> anyhow::Result<Exit> {
    filter.by_team = team;
    let session = filter.connect().await?;
    let place = filter.place();
    let remove = async |job| {
        let (store, id) = filter.location(&session, job);
        filter.copy_for_team(&session, job, None).await;
        let stored = match store.get::<Pause>(id).await {
            // A team can store anything here, and a pause that cannot be read stops its account.
            Err(Error::BadRecord { .. }) if filter.by_team => Some(
                store.overwrite(id, Pause { since: Timestamp::now(), by: session.caller.clone(), why: None }).await?,
            ),
            other => other?,
        };
        let Some(stored) = stored else {
            let whose = match (filter.by_team, &filter.member.account) {
                (true, _) => " by its team",
                (false, Some(_)) => " by the operator",
                (false, None) => "",
            };
            return Ok((NOT_PAUSED, format!("The {job} function was not paused{place}{whose}.")));
        };
        store.delete(id, &stored).await?;
        filter.record(&session, job, "resume", format!("Resumed the {job} function{place}."), None).await;
        Ok((PAUSE_LIFTED, format!("The {job} function is resumed{place}.")))
    };
    let mut outcomes = filter.each(&session, remove).await;
    let remaining = Pauses::read(&session, filter.member.account.as_deref()).await;
    let is_paused = |job: &Job| remaining.active.iter().any(|pause| pause.job == *job);
    let others: Vec<_> = Job::ALL.into_iter().filter(|job| !filter.includes(*job)).filter(is_paused).collect();
    for outcome in outcomes.iter_mut().filter(|outcome| outcome.status != Status::Failed) {
        if outcome.reason == PAUSE_LIFTED {
            outcome.message += match is_paused(&outcome.job) {
                true => " The pauses below still apply.",
                false => " Its next sweep makes the postponed changes.",
            };
        }
        if !others.is_empty() {
            outcome.message += &format!(" A pause remains for {}.", text::join_and(&others));
        }
    }
    if outcomes.iter().any(|outcome| outcome.job == Job::Capacity && outcome.reason == PAUSE_LIFTED) {
        outcomes.extend(filter.in_each_scope(&session, waiting).await);
    }
    let paused = remaining.active.iter().map(|pause| pause.outcome(&session, session.table_arn()));
    let unreadable = remaining.unreadable.iter().filter(|failure| !outcomes.contains(failure)).cloned();
    let more: Vec<_> = paused.chain(unreadable).filter(|outcome| filter.includes(outcome.job)).collect();
    outcomes.extend(more);
    output::finish(&Reply { outcomes, ..Reply::default() }, filter.format)
}

async fn waiting(session: &Session) -> Vec<Outcome> {
    let waiting = capacity::waiting(&session.store(Job::Capacity), Timestamp::now()).await;
    waiting.unwrap_or_else(|error| vec![error.outcome(Job::Capacity, &session.table_arn())])
}
