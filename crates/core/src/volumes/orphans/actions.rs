//! What the planner can ask for, and the state and the outcomes after each attempt.

use std::fmt;

use jiff::Timestamp;
use serde_json::json;

use crate::attempt::Attempt;
use crate::backoff::Backoff;
use crate::change::Change;
use crate::ids::{ChangeId, SnapshotId, VolumeId};
use crate::notice::volume_row::VolumeEvent;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::record::Lease;
use crate::scope::Job;
use crate::tags::RECYCLE;
use crate::volumes::attempt::{AttemptResult, messages};
use crate::volumes::messages::Messages;
use crate::volumes::model::Volume;
use crate::volumes::orphans::eligibility::OptIn;
use crate::volumes::orphans::grace::{GracePeriod, PROGRESS_SUBJECT, Stage};
use crate::volumes::orphans::observed::BatchRequest;
use crate::volumes::orphans::recycle_tag::RecycleTag;
use crate::volumes::orphans::report::with_row;
use crate::volumes::orphans::state::{Deleted, OrphanState};
use crate::volumes::recycle_bin::has_recycle_tag;
use crate::volumes::retention::state::{DELETE_VOLUME, DeletedVolume};

#[derive(Clone, Debug, PartialEq)]
pub enum OrphanAction {
    /// Save the state, and plan the volume again in the batch.
    JoinBatch(BatchRequest),
    /// Report this intent as paused. CloudTrail is not read during a pause, so there is no write to execute.
    ReportPause(Outcome, NoticeKey),
    AddRecycleTag(AddRecycleTag),
    RemoveRecycleTag(RemoveRecycleTag),
    /// The string is the token of the new snapshot.
    CreateSnapshot(VerifiedOrphan, String),
    DeleteVolume(VerifiedOrphan, Box<Deletion>, Box<Change>),
    /// Write the records of a deletion whose invocation did not finish.
    ConfirmDeletion(Box<Deletion>),
}

/// A volume that has passed every check except the executor's last read. Only the planner creates one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct VerifiedOrphan {
    pub volume: Box<Volume>,
    /// The planned state. It has a grace period.
    pub state: OrphanState,
    /// Whether an earlier `DeleteVolume` call may have taken effect.
    pub follows_unknown_result: bool,
}

/// What the last read found instead of the planned situation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stale {
    Gone,
    Attached,
    OptedOut,
    KeptForKubernetes,
    Interrupted,
    VolumeChanged,
    SnapshotUnusable,
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gone => "the volume no longer exists",
            Self::Attached => "the volume is attached",
            Self::OptedOut => "the volume's tags no longer allow the deletion",
            Self::KeptForKubernetes => "Kubernetes uses the volume, or that could not be ruled out",
            Self::Interrupted => "an event ended the volume's grace period",
            Self::VolumeChanged => "the volume or its tags changed",
            Self::SnapshotUnusable => "the snapshot is missing or not completed, or does not match its record",
        })
    }
}

/// Why it is certain that an attempt changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotMade {
    Stale(Stale),
    OverDailyLimit,
    /// AWS will not start a snapshot now, usually because of a quota. The text is AWS's error.
    SnapshotRefused(String),
    /// An error that is likely to happen again. The text is its cause.
    Failed(String),
    /// A pause or a temporary error, which the executor reports.
    Postponed,
}

impl VerifiedOrphan {
    pub fn messages<'a>(&'a self, env: Env<'a>) -> Messages<'a> {
        Messages { scope: env.scope, settings: env.settings, id: &self.volume.id }
    }

    pub fn notice_key(&self) -> NoticeKey {
        NoticeKey::new(PROGRESS_SUBJECT, self.state.grace_period.as_ref().map(|grace| grace.id()).unwrap_or_default())
    }

    /// Compares the volume with a new read of it.
    pub fn verify(&self, fresh: Option<&Volume>) -> Option<Stale> {
        match fresh.filter(|fresh| fresh.exists()) {
            None => Some(Stale::Gone),
            Some(fresh) if fresh.is_attached() => Some(Stale::Attached),
            Some(fresh) if self.state.eligibility(fresh).is_err() => Some(Stale::OptedOut),
            Some(fresh) => {
                // The planned read can be older than our own tag, but a tag that it showed must still be there.
                let is_new = |key: &str| key == RECYCLE.key && !has_recycle_tag(&self.volume.tags);
                let other_tags = |volume: &Volume| volume.tags.iter().filter(|(key, _)| !is_new(key)).collect();
                let [fresh, planned] = [fresh, &*self.volume].map(|it| Volume { tags: other_tags(it), ..it.clone() });
                (fresh != planned).then_some(Stale::VolumeChanged)
            }
        }
    }

    pub fn state_with_stage(&self, stage: Stage) -> OrphanState {
        let mut state = self.state.clone();
        if let Some(grace) = &mut state.grace_period {
            grace.stage = stage;
        }
        state
    }

    /// The lease stays, so that no second snapshot is created while EC2's reads do not show this one.
    pub fn after_snapshot_started(&self, mut state: OrphanState, id: &SnapshotId, env: Env<'_>) -> Plan<OrphanState> {
        if let Some(grace) = &mut state.grace_period {
            (grace.backoff, grace.over_aws_quota_since) = (None, None);
        }
        let outcome = with_row(self.messages(env).snapshot_started(id), VolumeEvent::SnapshotStarted, &self.volume);
        let started = Report { notice: Some(self.notice_key()), ..outcome.into() };
        Plan::new(Some(state)).report(started)
    }

    /// Releases the lease of either write.
    pub fn after_no_change(&self, mut state: OrphanState, cause: NotMade, env: Env<'_>) -> Plan<OrphanState> {
        let (messages, now) = (self.messages(env), env.now);
        let Some(grace) = &mut state.grace_period else { return Plan::new(state.into_stored()) };
        match &mut grace.stage {
            Stage::Deleting { lease, not_made, .. } => {
                (*lease, *not_made) = (Lease { until: now }, !self.follows_unknown_result);
            }
            stage @ Stage::Snapshot { .. } if self.state.stage() != Some(&*stage) => {
                *stage = Stage::Grace { retry_at: None }
            }
            _ => {}
        }
        let back_off = |grace: &mut GracePeriod, cause: String| {
            grace.backoff = Some(Backoff::after_failure(grace.backoff.as_ref(), cause, now));
        };
        if matches!(cause, NotMade::Stale(Stale::Attached | Stale::OptedOut | Stale::KeptForKubernetes)) {
            grace.interrupted_at.get_or_insert(now);
        }
        let (report, next) = match cause {
            NotMade::Stale(Stale::Gone) if !self.follows_unknown_result => {
                return Plan::new(None).report(messages.volume_gone());
            }
            NotMade::Stale(Stale::Gone | Stale::Attached | Stale::KeptForKubernetes) => (None, Next::Refresh),
            NotMade::Stale(stale) => {
                let mut report = Report::from(messages.recheck_differed(&stale.to_string()));
                if stale == Stale::SnapshotUnusable {
                    report.notice = grace.backoff.is_some().then(|| self.notice_key());
                    back_off(grace, stale.to_string());
                }
                (Some(report), Next::Stop)
            }
            NotMade::OverDailyLimit => {
                let outcome = with_row(messages.daily_limit_reached(), VolumeEvent::DailyLimitReached, &self.volume);
                (Some(Report { notice: Some(self.notice_key()), ..outcome.into() }), Next::Stop)
            }
            NotMade::SnapshotRefused(cause) => {
                let since = *grace.over_aws_quota_since.get_or_insert(now);
                (Some(Report::from(messages.snapshot_refused(&cause)).expected_by(since)), Next::Stop)
            }
            NotMade::Failed(cause) => {
                back_off(grace, cause);
                (None, Next::Stop)
            }
            NotMade::Postponed => (None, Next::Stop),
        };
        Plan { reports: Vec::from_iter(report), ..Plan::new(Some(state)) }.then(next)
    }
}

/// Adds `remediator:recycle` before the snapshot, and again before the deletion if a tool has removed it.
#[derive(Clone, Debug, PartialEq)]
pub struct AddRecycleTag {
    pub orphan: VerifiedOrphan,
    pub is_before_snapshot: bool,
}

impl AddRecycleTag {
    pub fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        let messages = self.orphan.messages(env);
        let outcome =
            if self.is_before_snapshot { messages.would_create_snapshot() } else { messages.would_add_recycle_tag() };
        (outcome, Some(self.orphan.notice_key()))
    }

    pub fn leased(&self, lease: Lease) -> OrphanState {
        let tag = RecycleTag { added_at: lease.until, attempt: Some(Attempt::leased(None, lease, lease.until)) };
        OrphanState { recycle_tag: Some(tag.into()), ..self.orphan.state.clone() }
    }

    pub fn after_added(&self, leased: OrphanState, env: Env<'_>) -> Plan<OrphanState> {
        let recycle_tag = Some(RecycleTag { added_at: env.now, attempt: None }.into());
        Plan::new(Some(OrphanState { recycle_tag, ..leased })).then(Next::Replan)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RemoveRecycleTag {
    pub volume: VolumeId,
}

impl RemoveRecycleTag {
    /// The action, if the tag was added for a deletion that is cancelled or undone.
    pub(super) fn if_cancelled(volume: &VolumeId, state: &OrphanState, now: Timestamp) -> Option<Self> {
        let tag = state.recycle_tag.as_ref()?;
        let is_needed = state.grace_period.as_ref().is_some_and(|grace| grace.first_seen < tag.added_at);
        let backoff = tag.attempt.as_ref().and_then(|attempt| attempt.backoff.as_ref());
        let must_wait = tag.is_leased(now) || backoff.is_some_and(|backoff| backoff.is_waiting(now));
        (!is_needed && !must_wait).then(|| Self { volume: volume.clone() })
    }

    pub fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        (messages(&self.volume, env).would_remove_recycle_tag(), None)
    }

    pub fn leased(&self, mut state: OrphanState, lease: Lease) -> OrphanState {
        if let Some(tag) = &mut state.recycle_tag {
            tag.attempt = Some(Attempt::leased(tag.attempt.as_ref(), lease, tag.added_at));
        }
        state
    }

    pub fn finish(&self, mut state: OrphanState, result: AttemptResult, env: Env<'_>) -> Plan<OrphanState> {
        let refusal = match &result {
            AttemptResult::Succeeded | AttemptResult::NotFound(_) => {
                return Plan::new(OrphanState { recycle_tag: None, ..state }.into_stored());
            }
            AttemptResult::Unknown => return Plan::new(Some(state)),
            AttemptResult::Denied(why) | AttemptResult::Rejected(why) | AttemptResult::Busy(why) => Some(why.as_str()),
            _ => None,
        };
        if let Some(tag) = &mut state.recycle_tag {
            tag.attempt = tag.attempt.take().map(|attempt| attempt.not_made(refusal, env.now));
        }
        Plan::new(Some(state))
    }
}

/// The records of one deletion.
#[derive(Clone, Debug, PartialEq)]
pub struct Deletion {
    /// The id of the snapshot's record.
    pub token: String,
    pub change: ChangeId,
    pub volume: DeletedVolume,
}

impl Deletion {
    /// With its history entry. Every attempt in one grace period with one snapshot has the same entry.
    pub(super) fn new(
        orphan: &VerifiedOrphan,
        snapshot: SnapshotId,
        recycle_bin_days: Option<u32>,
        opt_in: &OptIn,
        env: Env<'_>,
    ) -> (Self, Change) {
        let VerifiedOrphan { volume, state, .. } = orphan;
        let deleted = DeletedVolume {
            volume: volume.id.clone(),
            shape: volume.spec.clone(),
            tags: volume.tags.clone(),
            snapshot: Some(snapshot.clone()),
            recycle_bin_days,
            device: state.instances().first().and_then(|instance| instance.device.clone()),
        };
        let at = if let Some(Stage::Deleting { at, .. }) = state.stage() { *at } else { env.now };
        let change = Change {
            summary: format!("Delete the volume ({}) after snapshot {snapshot}.", deleted.shape),
            cause: format!("the volume was unattached for its grace period, and {opt_in}"),
            before: json!(deleted),
            expires_at: None,
            ..Change::new(Job::Volumes, &volume.id.arn(env.scope), DELETE_VOLUME, at)
        };
        let token = state.token().unwrap_or_default().to_owned();
        (Self { token, change: change.id.clone(), volume: deleted }, change)
    }

    pub fn volume_id(&self) -> &VolumeId {
        &self.volume.volume
    }

    /// Reports the deletion and stores what its check needs. `expiry` is the end of the snapshot's retention.
    pub fn completed(&self, mut state: OrphanState, expiry: Timestamp, env: Env<'_>) -> Plan<OrphanState> {
        let messages = Messages { scope: env.scope, settings: env.settings, id: self.volume_id() };
        let outcome = messages.volume_deleted(&self.volume, expiry, &self.change);
        state.deleted = state.grace_period.take().map(|grace| {
            let at = grace.lease().map_or(env.now, |lease| lease.until.min(env.now));
            Deleted { change: self.change.clone(), at, first_seen: grace.first_seen, fault: None, restore: None }.into()
        });
        Plan::new(Some(state)).report(Report::notice(outcome, PROGRESS_SUBJECT, &self.token))
    }
}
