//! What lets a part be written as plain steps, and continue after a wait or a crash.

use std::cell::RefCell;

use jiff::{SignedDuration, Timestamp};
use remediator_aws::{Aws, TestResources};
use remediator_core::change::{Change, ChangeState};
use remediator_core::reason::{ACCESS_DENIED, AWS_UNAVAILABLE, Status};
use remediator_core::record::SINGLETON_KEY;
use remediator_core::scope::Job;
use remediator_core::settings::Mode;
use remediator_core::text;
use remediator_core::verify::assumptions::Assumption;
use remediator_core::verify::delivery::reasons;
use remediator_core::verify::run::{DoneStep, Ending, Part, Run};
use remediator_core::verify::setup::Setup;
use remediator_core::verify::verdict::{Finding, happened};
use remediator_core::verify::wait::Wait;
use remediator_engine::{AwsError, Caller, Error, History, Platform, Versioned};

use super::deployment::Deployment;
use crate::commands::undo;

/// For work that the next hourly sweep must do.
pub const SWEEP_LIMIT: SignedDuration = SignedDuration::from_mins(75);
/// For a resource to reach its next state.
pub const STATE_LIMIT: SignedDuration = SignedDuration::from_mins(30);

pub struct Waiting {
    /// A noun phrase.
    pub what: String,
    /// Set if it cannot come sooner.
    pub until: Option<Timestamp>,
}

/// Why a part does not go on in this pass. A text is a sentence.
pub enum Stop {
    Waiting(Waiting),
    /// The checks do not apply to this deployment.
    Skipped(String),
    /// AWS refused one of the command's own calls. The part ends, and its resources are removed.
    Failed(String),
    /// The command stops, and the next run continues.
    Interrupted(Error),
}

pub type Flow<T = ()> = Result<T, Stop>;

impl Stop {
    pub fn waiting(what: impl Into<String>) -> Self {
        Self::Waiting(Waiting { what: what.into(), until: None })
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error {
            Error::Aws(error) if !error.is_retryable() && error.code != AwsError::NO_CREDENTIALS => {
                Self::Failed(format!("{} failed: {}.", error.operation, error.cause()))
            }
            other => Self::Interrupted(other),
        }
    }
}

impl From<AwsError> for Stop {
    fn from(error: AwsError) -> Self {
        Error::from(error).into()
    }
}

pub struct Pass {
    pub deployment: Deployment,
    pub run: RefCell<Run>,
    stored: RefCell<Option<Versioned<Run>>>,
}

impl Pass {
    pub async fn load(deployment: Deployment) -> Result<Self, Error> {
        let stored = deployment.member.store(Job::Volumes).get::<Run>(SINGLETON_KEY).await?;
        let new = || Run { started_at: deployment.session.aws.now(), ..Run::default() };
        let run = stored.as_ref().map_or_else(new, |stored| stored.value.clone());
        Ok(Self { deployment, run: run.into(), stored: stored.into() })
    }

    pub fn is_stored(&self) -> bool {
        self.stored.borrow().is_some()
    }

    /// The write is conditional, so the second of two commands on one run stops here.
    pub async fn save(&self) -> Result<(), Error> {
        let (run, stored) = (self.run.borrow().clone(), self.stored.borrow().clone());
        if stored.as_ref().is_none_or(|stored| stored.value != run) {
            let store = self.deployment.member.store(Job::Volumes);
            self.stored.replace(Some(store.put(SINGLETON_KEY, run, stored.as_ref()).await?));
        }
        Ok(())
    }

    pub async fn delete(&self) -> Result<(), Error> {
        let Some(stored) = self.stored.take() else { return Ok(()) };
        self.deployment.member.store(Job::Volumes).delete(SINGLETON_KEY, &stored).await
    }

    pub fn now(&self) -> Timestamp {
        self.deployment.session.aws.now()
    }

    pub fn aws(&self) -> &Aws {
        &self.deployment.member.aws
    }

    pub fn resources(&self) -> TestResources<'_> {
        TestResources { aws: self.aws(), names: &self.deployment.names }
    }

    pub fn setup(&self) -> Setup {
        self.run.borrow().setup.clone()
    }

    /// A client token, with which a step that a crash repeats creates nothing more.
    pub fn token(&self, step: &str) -> String {
        format!("remediator-verify-{}-{step}", self.run.borrow().id())
    }

    pub fn end(&self, part: Part, ending: Ending) {
        self.run.borrow_mut().endings.entry(part).or_insert(ending);
    }

    pub fn has_ended(&self, part: Part) -> bool {
        self.run.borrow().endings.contains_key(&part)
    }

    pub fn step(&self, key: &str) -> Option<DoneStep> {
        self.run.borrow().steps.get(key).cloned()
    }

    /// Does the work unless an earlier pass has, and keeps its value. A crash just after the work repeats it.
    pub async fn once<E>(&self, key: &str, work: impl Future<Output = Result<String, E>>) -> Flow<DoneStep>
    where
        Stop: From<E>,
    {
        if let Some(step) = self.step(key) {
            return Ok(step);
        }
        let step = DoneStep { at: self.now(), value: work.await? };
        self.run.borrow_mut().steps.insert(key.to_owned(), step.clone());
        self.save().await?;
        Ok(step)
    }

    /// As [`Self::once`], for work that has no value. Returns when it began.
    pub async fn act<E>(&self, key: &str, work: impl Future<Output = Result<(), E>>) -> Flow<Timestamp>
    where
        Stop: From<E>,
    {
        Ok(self.once(key, async { work.await.map(|()| String::new()) }).await?.at)
    }

    /// Stops the part until the condition is seen or the limit is exceeded. `what` is also the wait's key.
    pub async fn wait(
        &self,
        what: &str,
        since: Timestamp,
        limit: SignedDuration,
        is_seen: impl Future<Output = Flow<bool>>,
    ) -> Flow<Wait> {
        let mut wait = self.run.borrow().waits.get(what).copied().unwrap_or(Wait { since, ..Wait::default() });
        let is_over = |wait: &Wait| wait.is_seen() || wait.exceeded(limit);
        if !is_over(&wait) {
            let now = Some(self.now());
            *(if is_seen.await? { &mut wait.seen_at } else { &mut wait.missed_at }) = now;
            self.run.borrow_mut().waits.insert(what.to_owned(), wait);
        }
        if is_over(&wait) { Ok(wait) } else { Err(Stop::waiting(what)) }
    }

    /// Waits for a state without which the part cannot go on. Returns when it was seen.
    pub async fn require(&self, what: &str, is_seen: impl Future<Output = Flow<bool>>) -> Flow<Timestamp> {
        let wait = self.wait(what, self.now(), STATE_LIMIT, is_seen).await?;
        wait.seen_at.ok_or_else(|| Stop::Failed(format!("Waited {} for {what}.", wait.length())))
    }

    pub fn not_before(&self, what: &str, until: Timestamp) -> Flow {
        if self.now() < until {
            Err(Stop::Waiting(Waiting { what: what.to_owned(), until: Some(until) }))
        } else {
            Ok(())
        }
    }

    /// Keeps the first finding for an assumption.
    pub fn find(&self, assumption: Assumption, finding: Finding) {
        self.run.borrow_mut().findings.entry(assumption.id.to_owned()).or_insert(finding);
    }

    pub fn finding(&self, assumption: Assumption) -> Option<Finding> {
        self.run.borrow().findings.get(assumption.id).cloned()
    }

    /// Runs the check until it has a finding. If it is skipped, the part goes on.
    pub async fn check(&self, assumption: Assumption, check: impl Future<Output = Flow<Finding>>) -> Flow {
        if self.finding(assumption).is_none() {
            match check.await {
                Err(Stop::Skipped(why)) => self.find(assumption, Finding::not_checked(why)),
                other => self.find(assumption, other?),
            }
        }
        Ok(())
    }

    /// As [`happened`] for a function's work. If it did not come, the function's notices may say why.
    pub fn done_by_function(&self, wait: &Wait, what: &str, resource: &str) -> Finding {
        let (mut finding, run) = (happened(wait, what), self.run.borrow());
        let reasons = reasons(&run.deliveries, resource);
        if !wait.is_seen() && !reasons.is_empty() {
            finding.evidence += &format!(" The function's notices had the reasons {}.", text::join_and(reasons));
        }
        finding
    }

    pub fn has_notice(&self, resource: &str, reason: &str) -> bool {
        reasons(&self.run.borrow().deliveries, resource).contains(reason)
    }

    pub fn require_job(&self, job: Job) -> Flow {
        match self.run.borrow().setup.jobs.contains(&job) {
            true => Ok(()),
            false => Err(Stop::Skipped(format!("The {job} function is off, or has not swept recently."))),
        }
    }

    /// `is_done`, unless the function may not do the work: that would refute nothing.
    pub async fn if_enforcing(&self, job: Job, is_done: bool) -> Flow<bool> {
        if is_done {
            return Ok(true);
        }
        if self.deployment.settings(job).mode == Mode::Observe {
            return Err(Stop::Skipped(format!("The {job} function is in observe mode.")));
        }
        let ctx =
            self.deployment.member.run(job, Caller::DryRun).await.map_err(|error| Stop::Failed(error.to_string()))?;
        match ctx.read_pause().await? {
            Some(_) => Err(Stop::Skipped(format!("The {job} function is paused."))),
            None => Ok(false),
        }
    }

    /// The latest change of this kind that the function has made to the resource during the run.
    pub async fn change(&self, job: Job, resource: &str, action: &str) -> Flow<Option<Change>> {
        let (store, since) = (self.deployment.member.store(job), self.run.borrow().started_at);
        let entries = History(&store).named(resource).await?.into_values().flatten().map(|stored| stored.value);
        let made = entries.filter(|it| it.action == action && it.at >= since && it.state != ChangeState::Failed);
        Ok(made.max_by_key(|it| it.at))
    }

    /// Runs the code of `remediator undo`. The inner error is the evidence that it does not work.
    pub async fn undo(&self, job: Job, resource: &str, action: &str) -> Flow<Result<Timestamp, String>> {
        let what = format!("the undo of {action}");
        let attempt = async {
            let Some(change) = self.change(job, resource, action).await? else {
                return Ok("The history no longer shows the change as made.".to_owned());
            };
            let ctx = self.deployment.member.run(job, Caller::Operator).await;
            let reply = undo::step(&ctx.map_err(|error| Stop::Failed(error.to_string()))?, &change).await;
            let Some(outcome) = reply.outcomes.into_iter().max_by_key(|it| it.status) else { return Ok(String::new()) };
            match outcome.status {
                _ if outcome.reason == ACCESS_DENIED => Err(Stop::Failed(outcome.message)),
                status if status == Status::Waiting || outcome.reason == AWS_UNAVAILABLE => {
                    self.wait(&what, self.now(), STATE_LIMIT, async { Ok(false) }).await?;
                    Ok(format!("`undo` still reports {} after {} minutes.", outcome.reason.code, STATE_LIMIT.as_mins()))
                }
                Status::Failed => Ok(format!("`undo` failed. {}", outcome.message)),
                Status::NeedsPerson => Ok(format!("`undo` reported {}.", outcome.reason.code)),
                _ => Ok(String::new()),
            }
        };
        let DoneStep { at, value } = self.once::<Stop>(&what, attempt).await?;
        Ok(if value.is_empty() { Ok(at) } else { Err(value) })
    }
}
