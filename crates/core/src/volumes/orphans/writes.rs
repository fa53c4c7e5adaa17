//! `CreateSnapshot` and `DeleteVolume` for an orphaned volume.

use std::rc::Rc;

use jiff::Timestamp;
use serde_json::json;

use crate::attempt::Attempt;
use crate::backoff::Backoff;
use crate::call::{AwsError, CallResult, ErrorKind, Stale};
use crate::change::Change;
use crate::gate::Gate;
use crate::ids::SnapshotId;
use crate::notice::gathering::Gathered;
use crate::notice::volume_row::VolumeEvent;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::quota::{Quota, QuotaRequest, Reservations};
use crate::record::Lease;
use crate::retry::{self, Recovery, RetryPolicy};
use crate::scope::Job;
use crate::tags::RECYCLE;
use crate::volumes::messages::messages;
use crate::volumes::model::Volume;
use crate::volumes::orphans::audit::CLOUDTRAIL_DELAY;
use crate::volumes::orphans::eligibility::OptIn;
use crate::volumes::orphans::grace::{PROGRESS_SUBJECT, Stage};
use crate::volumes::orphans::report::with_row;
use crate::volumes::orphans::state::{Deleted, OrphanState};
use crate::volumes::recycle_bin::has_recycle_tag;
use crate::volumes::retention::state::{DELETE_VOLUME, DeletedVolume};
use crate::write::{Handling, Write, WriteSpec};

const GONE: Stale = Stale("the volume no longer exists");
const ATTACHED: Stale = Stale("the volume is attached");
const OPTED_OUT: Stale = Stale("the volume's tags no longer allow the deletion");
const CHANGED: Stale = Stale("the volume or its tags changed");
pub const KEPT_FOR_KUBERNETES: Stale = Stale("Kubernetes uses the volume, or that could not be ruled out");
pub const INTERRUPTED: Stale = Stale("an event ended the volume's grace period");
pub const SNAPSHOT_UNUSABLE: Stale = Stale("the snapshot is missing or not completed, or does not match its record");

/// A volume that has passed every check except the executor's last read. Only the cleanup planner creates one.
#[derive(Clone, Debug)]
pub struct VerifiedOrphan {
    pub volume: Box<Volume>,
    pub(super) read_at: Timestamp,
    /// The planned state. It has a grace period.
    pub state: OrphanState,
    reserved: Option<Rc<Reservations>>,
}

impl VerifiedOrphan {
    pub(super) fn new(
        volume: Box<Volume>,
        read_at: Timestamp,
        state: OrphanState,
        reserved: Option<Rc<Reservations>>,
    ) -> Self {
        Self { volume, read_at, state, reserved }
    }

    /// Compares the volume with a new read of it.
    pub fn verify(&self, fresh: Option<&Volume>) -> Option<Stale> {
        match fresh.filter(|fresh| fresh.exists()) {
            None => Some(GONE),
            Some(fresh) if fresh.is_attached() => Some(ATTACHED),
            Some(fresh) if self.state.eligibility(fresh).is_err() => Some(OPTED_OUT),
            Some(fresh) => {
                // The planned read can be older than our own tag, but a tag that it showed must still be there.
                let is_new = |key: &str| key == RECYCLE.key && !has_recycle_tag(&self.volume.tags);
                let other_tags = |volume: &Volume| volume.tags.iter().filter(|(key, _)| !is_new(key)).collect();
                let [fresh, planned] = [fresh, &*self.volume].map(|it| Volume { tags: other_tags(it), ..it.clone() });
                (fresh != planned).then_some(CHANGED)
            }
        }
    }

    /// The volume counts against the daily limit from its snapshot on.
    fn spec(&self, operation: &'static str, purpose: &str, policy: RetryPolicy, env: Env<'_>) -> WriteSpec {
        let (quota, key, reserved) = (Quota::deletes(env.settings), self.volume.id.to_string(), self.reserved.clone());
        WriteSpec {
            quotas: vec![QuotaRequest { quota, key, amount: 1, reserved }],
            ..WriteSpec::new(operation, purpose, policy)
        }
    }

    fn notice_key(&self) -> Option<NoticeKey> {
        self.state.grace_period.as_ref().map(|grace| NoticeKey::new(PROGRESS_SUBJECT, grace.id()))
    }

    pub(super) fn intent(&self, outcome: Outcome, gate: &Gate, env: Env<'_>) -> Report {
        gate.blocked_report(outcome, self.notice_key(), env)
    }

    /// The writes of one grace period share its backoff.
    pub(super) fn attempt(&self, state: &OrphanState, first_at: Option<Timestamp>, lease: Option<Lease>) -> Attempt {
        let backoff = state.grace_period.as_ref().and_then(|grace| grace.backoff.clone());
        Attempt { first_at: first_at.unwrap_or(self.read_at), lease, backoff }
    }

    /// What follows from any result but a success.
    pub(super) fn finish<T>(&self, mut state: OrphanState, result: &CallResult<T>, env: Env<'_>) -> Plan<OrphanState> {
        let messages = messages(&self.volume.id, env);
        let stale = match result {
            CallResult::Stale(stale) => *stale,
            CallResult::Rejected(error) if error.kind == ErrorKind::NotFound => GONE,
            CallResult::Rejected(error) if error.kind == ErrorKind::InUse => ATTACHED,
            CallResult::OverQuota(limit) => {
                let outcome =
                    with_row(messages.daily_limit_reached(*limit), VolumeEvent::DailyLimitReached, &self.volume);
                return Plan::new(Some(state)).report(Report { notice: self.notice_key(), ..outcome.into() });
            }
            _ => return Plan::new(Some(state)),
        };
        let Some(grace) = &mut state.grace_period else { return Plan::new(state.into_stored()) };
        if matches!(stale, ATTACHED | OPTED_OUT | KEPT_FOR_KUBERNETES) {
            grace.interrupted_at.get_or_insert(env.now);
        }
        let mut report = Report::from(messages.recheck_differed(stale.0));
        match stale {
            GONE if grace.unresolved_deletion().is_none() => return Plan::new(None).report(messages.volume_gone()),
            GONE | ATTACHED | KEPT_FOR_KUBERNETES => return Plan::new(Some(state)).then(Next::Refresh),
            SNAPSHOT_UNUSABLE => {
                report.notice = self.notice_key().filter(|_| grace.backoff.is_some());
                grace.backoff = Some(Backoff::after_failure(grace.backoff.as_ref(), stale.0, env.now));
            }
            _ => {}
        }
        Plan::new(Some(state)).report(report)
    }
}

/// `stage` is `None` to leave the stage as it is.
pub(super) fn store(state: Option<OrphanState>, stage: Option<Stage>, backoff: Option<Backoff>) -> OrphanState {
    let mut state = state.unwrap_or_default();
    if let Some(grace) = &mut state.grace_period {
        (grace.stage, grace.backoff) = (stage.unwrap_or_else(|| grace.stage.clone()), backoff);
    }
    state
}

/// A volume that is gone or attached is no failure.
pub(super) fn handling(rejection: &AwsError) -> Handling {
    Handling::expected_if(matches!(rejection.kind, ErrorKind::NotFound | ErrorKind::InUse))
}

#[derive(Clone, Debug)]
pub struct CreateSnapshot {
    pub orphan: VerifiedOrphan,
    /// A tag of the new snapshot, and the id of its record.
    pub token: String,
}

impl Write for CreateSnapshot {
    type State = OrphanState;
    type Output = SnapshotId;

    fn spec(&self, env: Env<'_>) -> WriteSpec {
        self.orphan.spec("ec2:CreateSnapshot", "create the snapshot", retry::CREATE_SNAPSHOT, env)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        self.orphan.intent(messages(&self.orphan.volume.id, env).would_create_snapshot(), gate, env)
    }

    fn attempt(&self, state: &OrphanState) -> Option<Attempt> {
        let grace = state.grace_period.as_ref().filter(|grace| grace.token() == Some(&self.token));
        Some(self.orphan.attempt(state, None, grace.and_then(|grace| grace.lease())))
    }

    fn store(&self, state: Option<OrphanState>, Attempt { lease, backoff, .. }: Attempt, _: Env<'_>) -> OrphanState {
        let started = |lease| Stage::Snapshot { token: self.token.clone(), lease };
        store(state, Some(lease.map_or(Stage::Grace { retry_at: None }, started)), backoff)
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        handling(rejection)
    }

    fn finish(&self, mut state: OrphanState, result: &CallResult<SnapshotId>, env: Env<'_>) -> Plan<OrphanState> {
        let (orphan, messages) = (&self.orphan, messages(&self.orphan.volume.id, env));
        let report = match (result, &mut state.grace_period) {
            // The lease stays, so that no second snapshot is created while EC2's reads do not show this one.
            (CallResult::Ok(id), Some(grace)) => {
                (grace.backoff, grace.over_aws_quota_since) = (None, None);
                Report::from(messages.snapshot_started(id)).preceding(Gathered::Deletions)
            }
            // AWS will not start a snapshot now, usually because of a quota.
            (CallResult::Rejected(error), Some(grace)) if error.kind == ErrorKind::InUse => {
                let since = *grace.over_aws_quota_since.get_or_insert(env.now);
                Report::from(messages.snapshot_refused(&error.cause())).expected_by(since)
            }
            _ => return orphan.finish(state, result, env),
        };
        Plan::new(Some(state)).report(report)
    }
}

#[derive(Clone, Debug)]
pub struct DeleteVolume {
    pub orphan: VerifiedOrphan,
    pub snapshot: SnapshotId,
    /// The id of the snapshot's record.
    pub token: String,
    deleted: DeletedVolume,
    cause: String,
}

impl DeleteVolume {
    pub(super) fn new(
        orphan: VerifiedOrphan,
        snapshot: &SnapshotId,
        recycle_bin_days: Option<u32>,
        opt_in: &OptIn,
    ) -> Self {
        let VerifiedOrphan { volume, state, .. } = &orphan;
        let deleted = DeletedVolume {
            volume: volume.id.clone(),
            shape: volume.spec.clone(),
            tags: volume.tags.clone(),
            snapshot: Some(snapshot.clone()),
            recycle_bin_days,
            device: state.instances().first().and_then(|instance| instance.device.clone()),
        };
        let cause = format!("the volume was unattached for its grace period, and {opt_in}");
        Self { token: state.token().unwrap_or_default().to_owned(), orphan, snapshot: snapshot.clone(), deleted, cause }
    }

    /// Every attempt in one grace period with one snapshot has the same entry.
    pub fn entry(&self, first_at: Timestamp, env: Env<'_>) -> Change {
        Change {
            summary: format!("Delete the volume ({}) after snapshot {}.", self.deleted.shape, self.snapshot),
            cause: self.cause.clone(),
            before: json!(self.deleted),
            expires_at: None,
            ..Change::new(Job::Volumes, &self.deleted.volume.arn(env.scope), DELETE_VOLUME, first_at)
        }
    }
}

impl Write for DeleteVolume {
    type State = OrphanState;
    type Output = ();

    fn spec(&self, env: Env<'_>) -> WriteSpec {
        self.orphan.spec("ec2:DeleteVolume", "delete the volume", retry::DELETE_VOLUME, env)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        self.orphan.intent(messages(&self.deleted.volume, env).would_delete_volume(&self.snapshot), gate, env)
    }

    fn change(&self, first_at: Timestamp, env: Env<'_>) -> Option<Change> {
        Some(self.entry(first_at, env))
    }

    fn attempt(&self, state: &OrphanState) -> Option<Attempt> {
        let Some(&Stage::Deleting { lease, at, not_made, .. }) = state.stage() else {
            return Some(self.orphan.attempt(state, None, None));
        };
        // The planned read showed the volume.
        let not_made = not_made || retry::DELETE_VOLUME.recover(lease, false, self.orphan.read_at) == Recovery::NotMade;
        Some(self.orphan.attempt(state, Some(at), Some(lease).filter(|_| !not_made)))
    }

    fn store(
        &self,
        state: Option<OrphanState>,
        Attempt { first_at: at, lease, backoff }: Attempt,
        env: Env<'_>,
    ) -> OrphanState {
        let (token, change, not_made) = (self.token.clone(), self.entry(at, env).id, lease.is_none());
        let lease = lease.unwrap_or(Lease { until: env.now });
        store(state, Some(Stage::Deleting { token, lease, change, at, not_made }), backoff)
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        handling(rejection)
    }

    fn finish(&self, state: OrphanState, result: &CallResult<()>, env: Env<'_>) -> Plan<OrphanState> {
        match result {
            CallResult::Ok(()) => after_deletion(state, &self.deleted, env),
            other => self.orphan.finish(state, other, env),
        }
    }
}

/// Reports the deletion, and stores what its check needs.
pub(super) fn after_deletion(mut state: OrphanState, volume: &DeletedVolume, env: Env<'_>) -> Plan<OrphanState> {
    let grace = state.grace_period.take();
    let Some((grace, (change, token, lease))) = grace.as_ref().and_then(|it| Some((it, it.unresolved_deletion()?)))
    else {
        return Plan::new(state.into_stored());
    };
    let (at, first_seen) = (lease.until.min(env.now), grace.first_seen);
    // An event that saw the volume attached during the call has reset this, and the check needs a time to read from.
    state.audited_until.get_or_insert(at - CLOUDTRAIL_DELAY * 2);
    state.deleted = Some(Deleted { change: change.clone(), at, first_seen, fault: None, restore: None }.into());
    let outcome =
        messages(&volume.volume, env).volume_deleted(volume, env.now + env.settings.snapshot_retention, change);
    Plan::new(Some(state)).report(Report::notice(outcome, PROGRESS_SUBJECT, token))
}
