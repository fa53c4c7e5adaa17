//! The two writes to Auto Scaling, and how each changes the stored state.

use jiff::Timestamp;

use super::model::asg::LaunchGroup;
use super::model::catalog::TypeName;
use super::model::source::LaunchSource;
use super::policy::OptIn;
use super::rejection::Rejection;
use super::report::{SUBJECT, deliver, outcome, with_undo};
use super::state::{LaunchState, PendingRepair, PendingRestore, PendingResume, Substitution};
use super::{edit, fix, reason};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult};
use crate::change::{Change, ChangeEvent, ChangeState};
use crate::gate::Gate;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::record::Lease;
use crate::retry::{AT_ONCE, RetryPolicy, SET_TYPES};
use crate::text::join_and;
use crate::write::{Handling, Write, WriteSpec};

#[derive(Clone, Debug, PartialEq)]
pub enum LaunchWrite {
    SetTypes(Box<SetInstanceTypes>),
    Resume(Box<ResumeGroup>),
}

/// An update of the launch settings, as it is stored while it is in progress.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Update {
    Repair(Box<PendingRepair>),
    Restore(Box<PendingRestore>),
}

impl Update {
    pub fn change(&self) -> &Change {
        match self {
            Self::Repair(pending) => &pending.change,
            Self::Restore(restore) => &restore.change,
        }
    }

    /// The outcome of a successful update.
    pub fn outcome(&self, group: &LaunchGroup, env: Env<'_>) -> Outcome {
        match self {
            Self::Repair(pending) => {
                let PendingRepair { repair, message, .. } = &**pending;
                let reason = if repair.is_for_shortage { reason::FALLBACKS_ADDED } else { reason::TYPE_REPLACED };
                with_undo(outcome(group, reason, message), repair, env)
            }
            Self::Restore(restore) => {
                let reason =
                    if restore.rollback.is_some() { reason::SUBSTITUTES_FAILED } else { reason::TYPES_RESTORED };
                let restored = outcome(group, reason, &restore.message).with_change(restore.change.id.clone());
                restore.fix.iter().fold(restored, Outcome::with_fix)
            }
        }
    }

    /// Without a lease, the update is stored as one that had no effect.
    pub fn store(&self, state: &mut LaunchState, lease: Option<Lease>) {
        let change_state = if lease.is_some() { ChangeState::Started } else { ChangeState::Failed };
        let change = Change { state: change_state, ..self.change().clone() };
        match self {
            Self::Repair(pending) => {
                state.pending = Some(Box::new(PendingRepair { lease, change, ..(**pending).clone() }))
            }
            Self::Restore(restore) => {
                state.restore = Some(Box::new(PendingRestore { lease, change, ..(**restore).clone() }))
            }
        }
    }

    fn is_undo(&self) -> bool {
        matches!(self, Self::Restore(restore) if restore.rollback.is_none())
    }

    /// Those of a repair's new substitutes that caused the rejection.
    fn refused_types(&self, rejection: &Rejection) -> Vec<TypeName> {
        let Self::Repair(pending) = self else { return Vec::new() };
        rejection.refused_types(&pending.repair.own_substitutes())
    }

    pub fn complete(
        &self,
        group: &LaunchGroup,
        state: LaunchState,
        success: Outcome,
        env: Env<'_>,
    ) -> Plan<LaunchState> {
        let mut state =
            LaunchState { pending: None, restore: None, resume: None, backoff: None, waiting_since: None, ..state };
        state.updated_at = env.now;
        match self {
            Self::Repair(pending) => {
                state.resume = ResumeProcesses::of(group).map(|_| PendingResume::default());
                (state.applied, state.undone_at) = (Some(pending.repair.clone()), None);
                let next = if state.resume.is_some() { Next::Replan } else { Next::Stop };
                Plan::new(Some(state))
                    .report(Report::notice(success, SUBJECT, pending.change.id.as_str()))
                    .report(edit::request(group, &pending.repair, fix::recorded(group, &pending.repair.fix)))
                    .then(next)
            }
            Self::Restore(restore) => {
                state.applied = state.applied.and_then(|repair| repair.previous).map(|previous| *previous);
                (state.ignore_until, state.rollback) = (Some(env.now), restore.rollback.clone());
                let report = if self.is_undo() {
                    state.undone_at = Some(env.now);
                    Report::from(success).after_save()
                } else {
                    deliver(success, &mut state, env.now)
                };
                let history = restore.undoes.iter().map(|id| (id.clone(), ChangeEvent::Undone)).collect();
                Plan { history, ..Plan::new(Some(state)).report(report) }
            }
        }
    }
}

/// One `UpdateAutoScalingGroup` call: a repair, a rollback or an undo.
#[derive(Clone, Debug, PartialEq)]
pub struct SetInstanceTypes {
    /// The group as it was planned.
    pub group: LaunchGroup,
    /// The roles of the group's instances. They are read only after [`Rejection::is_template_denial`].
    pub roles: Vec<String>,
    pub(super) update: Update,
    /// What is reported if the call may not be made.
    pub(super) intent: Outcome,
    pub(super) success: Outcome,
}

impl SetInstanceTypes {
    pub fn source(&self) -> &LaunchSource {
        match &self.update {
            Update::Repair(pending) => &pending.repair.source,
            Update::Restore(restore) => &restore.target,
        }
    }

    /// The substitutions that a repair leaves in effect.
    pub(super) fn substitutions(&self) -> &[Substitution] {
        match &self.update {
            Update::Repair(pending) => &pending.repair.substitutions,
            Update::Restore(_) => &[],
        }
    }

    /// Adds to a repair's messages the change in price of each substitution whose two prices are known.
    pub(super) fn state_price_change(&mut self, hourly_price: impl Fn(&TypeName) -> Option<f64>) {
        let Update::Repair(pending) = &mut self.update else { return };
        for Substitution { from, to } in &pending.repair.substitutions {
            let Some((old, new)) = hourly_price(from).zip(hourly_price(to)) else { continue };
            let percent = (new / old - 1.0) * 100.0;
            let sentence =
                format!(" The Linux On-Demand price of {to} is ${new} an hour, and of {from} ${old} ({percent:+.0}%).");
            for message in [&mut pending.message, &mut self.intent.message, &mut self.success.message] {
                message.push_str(&sentence);
            }
        }
    }

    /// Whether the update is still right for the group as it is `now`.
    pub fn is_valid_for(&self, now: &LaunchGroup) -> bool {
        let planned = &self.group;
        // After a call with an unknown result, the group may already have the new settings.
        let is_written = now.source.as_ref().is_some_and(|live| live.is_result_of(self.source()));
        (now.source == planned.source || is_written)
            && (&now.arn, &now.zones, now.warm_pool) == (&planned.arn, &planned.zones, planned.warm_pool)
            && now.opt_in() == planned.opt_in()
    }
}

impl Write for SetInstanceTypes {
    type State = LaunchState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        let policy = if self.update.is_undo() { RetryPolicy { max_backoff: None, ..SET_TYPES } } else { SET_TYPES };
        WriteSpec::new("autoscaling:UpdateAutoScalingGroup", "change the instance types", policy)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let notice = NoticeKey::new(SUBJECT, join_and(self.source().override_types()));
        gate.blocked_report(self.intent.clone(), Some(notice).filter(|_| !self.update.is_undo()), env)
    }

    fn change(&self, _: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(self.update.change().clone())
    }

    fn attempt(&self, state: &LaunchState) -> Option<Attempt> {
        let change = self.update.change();
        let repair = state.started_repair().map(|pending| (&pending.change, pending.lease));
        let started = repair.or(state.started_restore().map(|restore| (&restore.change, restore.lease)));
        let lease = started.filter(|(started, _)| started.id == change.id).and_then(|(_, lease)| lease);
        Some(Attempt { first_at: change.at, lease, backoff: state.backoff.clone() })
    }

    fn store(&self, state: Option<LaunchState>, attempt: Attempt, env: Env<'_>) -> LaunchState {
        let mut state = state.unwrap_or_else(|| LaunchState::new(&self.group.arn));
        self.update.store(&mut state, attempt.lease);
        LaunchState { backoff: attempt.backoff, updated_at: env.now, ..state }
    }

    fn handling(&self, error: &AwsError) -> Handling {
        match Rejection::of(error) {
            None => Handling::Failure,
            Some(it) if it.is_busy() || !self.update.refused_types(&it).is_empty() => Handling::Expected,
            Some(_) => Handling::Explained,
        }
    }

    fn finish(&self, mut state: LaunchState, result: &CallResult<()>, env: Env<'_>) -> Plan<LaunchState> {
        let Self { group, update, roles, .. } = self;
        let outcome = match result {
            CallResult::Ok(()) => return update.complete(group, state, self.success.clone(), env),
            CallResult::Stale(_) => {
                outcome(group, reason::ASG_CHANGING, "The group changed before the update, so none was made.")
            }
            CallResult::Rejected(error) if let Some(rejection) = Rejection::of(error) => {
                let refused = update.refused_types(&rejection);
                if !refused.is_empty() {
                    state.refused.extend(refused);
                    return Plan::new(Some(state)).then(Next::Replan);
                }
                let edit = if let Update::Repair(pending) = update { Some(pending.repair.fix.as_str()) } else { None };
                rejection.outcome((group, roles), update.change(), edit, update.is_undo())
            }
            _ => return Plan::new(Some(state)),
        };
        let report = if update.is_undo() { outcome.into() } else { deliver(outcome, &mut state, env.now) };
        Plan::new(Some(state)).report(report)
    }
}

/// The processes that AWS suspended after a day of failed launches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResumeProcesses {
    /// Never empty, because Auto Scaling reads an empty list as all processes.
    processes: Vec<String>,
}

impl ResumeProcesses {
    /// `None` if the group has no such process, or its tags do not allow a write.
    pub fn of(group: &LaunchGroup) -> Option<Self> {
        let processes = group.resumable_processes();
        (!processes.is_empty() && matches!(group.opt_in(), OptIn::Repair(_))).then_some(Self { processes })
    }

    pub fn processes(&self) -> &[String] {
        &self.processes
    }
}

/// It follows a repair, whose history entry covers it.
#[derive(Clone, Debug, PartialEq)]
pub struct ResumeGroup {
    pub group: LaunchGroup,
    pub processes: ResumeProcesses,
}

impl Write for ResumeGroup {
    type State = LaunchState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("autoscaling:ResumeProcesses", "resume the group's processes", AT_ONCE)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let processes = join_and(self.processes.processes());
        let message = format!("Would resume {processes}, which AWS suspended before the repair.");
        gate.blocked_report(outcome(&self.group, reason::TYPE_REPLACED, message), None, env)
    }

    fn attempt(&self, state: &LaunchState) -> Option<Attempt> {
        Some(Attempt { first_at: state.updated_at, lease: state.resume?.lease, backoff: None })
    }

    fn store(&self, state: Option<LaunchState>, Attempt { lease, .. }: Attempt, _: Env<'_>) -> LaunchState {
        let state = state.unwrap_or_else(|| LaunchState::new(&self.group.arn));
        LaunchState { resume: Some(PendingResume { lease }), ..state }
    }

    /// Unless the call succeeded, the next plan decides from the group whether it is still needed.
    fn finish(&self, mut state: LaunchState, result: &CallResult<()>, _: Env<'_>) -> Plan<LaunchState> {
        state.resume.take_if(|_| matches!(result, CallResult::Ok(())));
        Plan::new(Some(state))
    }
}
