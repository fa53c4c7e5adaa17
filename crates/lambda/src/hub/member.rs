//! Runs the tasks of one account and region.

use std::cell::OnceCell;

use jiff::Timestamp;
use remediator_aws::Aws;
use remediator_core::event::Input;
use remediator_core::notice::NoticeStatus;
use remediator_core::organization::member::{MemberId, MemberState, Membership, Unreachable};
use remediator_core::organization::messages;
use remediator_core::organization::reason::ACCOUNT_UNREACHABLE;
use remediator_core::organization::role_tags::{member_settings, member_topic};
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::Status;
use remediator_core::record::{Heartbeat, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::Settings;
use remediator_engine::organization::{groups_to_wake, report_sleeping_groups, restart_grace_periods};
use remediator_engine::{AwsError, Context, Error, ErrorKind, Versioned, invoke_without_notices};

use super::admission::{Queued, admit};
use super::invocation::HubInvocation;

/// The stored subject of the notices about reaching an account.
const ACCESS_SUBJECT: &str = "access";

#[derive(Default)]
pub(super) struct MemberRun<'m> {
    /// Set if the member can have notices. They have not been sent.
    pub ctx: Option<Context<'m, Aws>>,
    pub replies: Vec<Reply>,
    pub sweeps: usize,
    /// The messages that must be delivered again.
    pub failures: Vec<(String, Error)>,
}

pub(super) struct Member<'h> {
    hub: &'h HubInvocation<'h>,
    id: MemberId,
    scope: Scope,
    /// Kept here because the context borrows it until the notices are sent.
    aws: OnceCell<Aws>,
}

impl<'h> Member<'h> {
    pub fn new(hub: &'h HubInvocation<'h>, id: MemberId) -> Self {
        Self { hub, scope: id.scope(&hub.ctx.scope), id, aws: OnceCell::new() }
    }

    pub fn id(&self) -> &MemberId {
        &self.id
    }

    /// The tasks run one after another, because they share the account's rate limits.
    pub async fn run(
        &self,
        mut tasks: Vec<Queued>,
        handle: &impl AsyncFn(&Context<'_, Aws>, Input) -> Result<(), Error>,
    ) -> MemberRun<'_> {
        let (hub, mut run, mut membership) = (&self.hub.ctx, MemberRun::default(), Membership::Served);
        let began = hub.now();
        let entered = match admit(self.hub, &self.id, &mut tasks, began).await {
            Ok(None) => return run,
            Ok(Some((state, admitted))) => {
                membership = admitted;
                self.enter(state, membership, &tasks, began).await
            }
            Err(error) => Err(error),
        };
        let has_sweep = tasks.iter().any(|(_, task)| task.is_sweep);
        match entered {
            Ok(Some((ctx, state))) => {
                let swept_at = self.run_tasks(&ctx, tasks, handle, &mut run).await;
                let swept_at = swept_at.filter(|_| membership == Membership::Served);
                self.save(&state, |state| state.swept_at = swept_at.max(state.swept_at)).await;
                run.ctx = Some(ctx);
            }
            Ok(None) => {}
            Err(error) => {
                if error.is_retryable() {
                    run.failures.extend(tasks.into_iter().map(|(id, _)| (id, error.clone())));
                }
                hub.report_error(&self.scope.account_arn(), error).await;
            }
        }
        // A full sweep reports its own overdue wakes.
        if hub.job == Job::Capacity && has_sweep && (run.ctx.is_none() || membership != Membership::Served) {
            let ctx = run.ctx.get_or_insert_with(|| self.table_context(membership));
            if let Err(error) = self.report_sleeping(ctx, membership).await {
                hub.report_error(&self.scope.account_arn(), error).await;
            }
        }
        run
    }

    /// Returns the start of the last sweep that completed.
    async fn run_tasks(
        &self,
        ctx: &Context<'_, Aws>,
        tasks: Vec<Queued>,
        handle: &impl AsyncFn(&Context<'_, Aws>, Input) -> Result<(), Error>,
        run: &mut MemberRun<'_>,
    ) -> Option<Timestamp> {
        let mut swept_at = None;
        for (id, task) in tasks {
            if ctx.deadline_reached() {
                run.failures.push((id, Error::DeadlineExceeded));
                continue;
            }
            let started = ctx.now();
            let result = Box::pin(invoke_without_notices(ctx, &task.payload, handle)).await;
            // A failure that is reported for the account, and not for one resource, stopped a part of the sweep.
            let stopped_sweep = |it: &Outcome| it.status == Status::Failed && it.resource == self.scope.account_arn();
            if result.swept && !result.reply.outcomes.iter().any(stopped_sweep) {
                (swept_at, run.sweeps) = (Some(started), run.sweeps + 1);
            }
            run.failures.extend(result.fault.map(|error| (id, error)));
            run.replies.push(result.reply);
        }
        swept_at
    }

    /// Assumes the role, and returns the context for the job. `None` means that the job does not run.
    async fn enter(
        &self,
        mut state: Versioned<MemberState>,
        membership: Membership,
        tasks: &[Queued],
        now: Timestamp,
    ) -> Result<Option<(Context<'_, Aws>, Versioned<MemberState>)>, Error> {
        let (hub, job) = (&self.hub.ctx, self.hub.ctx.job);
        let is_served = membership == Membership::Served;
        if !is_served && groups_to_wake(&self.table_context(membership), membership).await?.is_empty() {
            return Ok(None);
        }
        let Some(aws) = self.connect(&state, membership).await? else { return Ok(None) };
        // An event proves that its region is enabled.
        if tasks.iter().all(|(_, task)| task.is_sweep) && !aws.is_region_enabled().await? {
            hub.report(messages::region_not_enabled(job, &self.scope));
            let skip = |state: &mut MemberState| {
                state.mark_reached(now);
                (state.swept_at, state.was_absent) = (Some(now), true);
            };
            self.save(&state, skip).await;
            return Ok(None);
        }
        let (settings, topic) = self.settings(aws).await?;
        let mut ctx = self.hub.member_context(aws, self.scope.clone(), settings, membership);
        (ctx.member_topic, ctx.account_name) = (topic, state.value.name.clone());
        if state.value.was_absent || state.value.unreachable.is_some() || state.value.is_forgotten {
            if job == Job::Volumes {
                restart_grace_periods(&ctx).await?;
            }
            let resume = |state: &mut MemberState| {
                state.mark_reached(now);
                state.was_absent = false;
            };
            state = self.save(&state, resume).await.unwrap_or(state);
        }
        Ok(Some((ctx, state)))
    }

    /// `None` if the account refuses the role. A retry does not help then, and the next sweep tries again.
    async fn connect(&self, state: &Versioned<MemberState>, membership: Membership) -> Result<Option<&Aws>, Error> {
        let (hub, role) = (&self.hub.ctx, &self.hub.settings.member_role);
        match hub.aws.assume_role(&self.scope, role, self.hub.function_name, None).await {
            Ok(session) => {
                if self.was_reported_unreachable(&state.value).await? {
                    hub.notify(messages::reachable(hub.job, &self.scope), ACCESS_SUBJECT, "").await?;
                }
                Ok(Some(self.aws.get_or_init(|| hub.aws.in_member(&self.scope, Some(&session)))))
            }
            Err(error) if error.is_retryable() => Err(error.into()),
            // A stack set deletes the role when its account leaves. The notices about the groups say what to do.
            Err(error) if membership == Membership::Left => {
                tracing::warn!(%error, "the groups of an account that has left cannot be woken");
                Ok(None)
            }
            Err(error) => {
                let failure = Unreachable { role: role.clone(), cause: error.cause() };
                let is_denied = error.kind == ErrorKind::AccessDenied && error.code != AwsError::NO_CREDENTIALS;
                let is_enrolled = !is_denied || self.was_enrolled(&state.value).await?;
                let outcome = messages::role_refused(hub.job, &self.scope, &failure, is_enrolled);
                self.save(state, |it| (it.unreachable, it.is_not_enrolled) = (Some(failure.clone()), !is_enrolled))
                    .await;
                if is_enrolled {
                    hub.notify(outcome, ACCESS_SUBJECT, "").await?;
                } else {
                    hub.report(outcome);
                }
                Ok(None)
            }
        }
    }

    /// STS gives the same error for a missing role as for a broken one, so only the past tells them apart.
    async fn was_enrolled(&self, state: &MemberState) -> Result<bool, Error> {
        if state.is_forgotten || state.swept_at.is_some() {
            return Ok(!state.is_forgotten);
        }
        // A sweep that did not complete leaves a heartbeat too. So does a single deployment that the hub has replaced.
        Ok(self.table_context(Membership::Served).store.get::<Heartbeat>(SINGLETON_KEY).await?.is_some())
    }

    /// A member that is not enrolled may have had the notice earlier. If nothing replaced it, the next would not be sent.
    async fn was_reported_unreachable(&self, state: &MemberState) -> Result<bool, Error> {
        if !state.is_not_enrolled {
            return Ok(state.unreachable.is_some());
        }
        let last =
            self.hub.ctx.notice_status(&self.scope.account_arn(), ACCESS_SUBJECT, ACCOUNT_UNREACHABLE, "").await?;
        Ok(last.is_some_and(|status| status != NoticeStatus::NoTopic))
    }

    /// The hub's settings, with those that the tags of the member's role choose, and the member's own topic.
    async fn settings(&self, aws: &Aws) -> Result<(Settings, Option<String>), Error> {
        let (hub, role) = (&self.hub.ctx, &self.hub.settings.member_role);
        let tags = aws.role_tags(role).await?;
        let (settings, mut invalid) = member_settings(&hub.settings, &tags);
        let topic = member_topic(&hub.settings, &tags).map_err(|tag| invalid.push(tag)).unwrap_or_default();
        for tag in invalid {
            hub.notify(messages::invalid_role_tag(hub.job, &self.scope, role, &tag), tag.key, &tag.value).await?;
        }
        Ok((settings, topic))
    }

    /// For the member's records and notices only: it has the hub's own credentials.
    fn table_context(&self, membership: Membership) -> Context<'h, Aws> {
        self.hub.member_context(self.hub.ctx.aws, self.scope.clone(), self.hub.ctx.settings.clone(), membership)
    }

    /// Also ends the sweeps of a member that has left, when it has no group left to wake.
    async fn report_sleeping(&self, ctx: &Context<'_, Aws>, membership: Membership) -> Result<(), Error> {
        if !report_sleeping_groups(ctx, membership).await? && membership == Membership::Left {
            let finish = |last: Option<&MemberState>| {
                let last = last.filter(|last| !last.has_just_left(ctx.job, ctx.now()))?;
                Some(MemberState { left_at: None, ..last.clone() })
            };
            self.hub.ctx.store.update(&self.id.to_string(), finish).await?;
        }
        Ok(())
    }

    /// Returns the record, if it was written. A failure is reported.
    async fn save(
        &self,
        read: &Versioned<MemberState>,
        change: impl Fn(&mut MemberState),
    ) -> Option<Versioned<MemberState>> {
        let (hub, id) = (&self.hub.ctx, self.id.to_string());
        let edit = |last: &MemberState| {
            let mut next = last.clone();
            change(&mut next);
            (next != *last).then_some(next)
        };
        let saved = match hub.store.put(&id, edit(&read.value)?, Some(read)).await {
            Err(Error::Conflict) => hub.store.update(&id, |last| edit(last?)).await,
            other => other.map(Some),
        };
        match saved {
            Ok(stored) => stored,
            Err(error) => {
                hub.report_error(&self.scope.account_arn(), error).await;
                None
            }
        }
    }
}
