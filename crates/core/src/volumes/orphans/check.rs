//! The check an hour after a deletion, when CloudTrail shows the calls that the last reads could not.
//!
//! If the deletion was wrong, the volume is restored from Recycle Bin. The record stays until the check has ended.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind};
use crate::change::{Change, ChangeEvent};
use crate::gate::Gate;
use crate::ids::{ChangeId, VolumeId};
use crate::kubernetes::inventory::Inventory;
use crate::plan::{Env, Next, Plan, Report};
use crate::record::Lease;
use crate::retry::{DELETE_SNAPSHOT, EC2_CONSISTENCY, Recovery};
use crate::scope::Job;
use crate::settings::Mode;
use crate::time;
use crate::volumes::messages::messages;
use crate::volumes::model::{Volume, VolumeState};
use crate::volumes::orphans::audit::{AuditLog, AuditWindow, CLOUDTRAIL_DELAY, CLOUDTRAIL_RETENTION};
use crate::volumes::orphans::grace::PROGRESS_SUBJECT;
use crate::volumes::orphans::refusal::{Refusal, RefusedBy};
use crate::volumes::orphans::state::{Deleted, OrphanState, ResetReason};
use crate::volumes::retention::state::{DeletedVolume, RESTORE_VOLUME, RestoredVolume};
use crate::write::{Handling, Write, WriteSpec};

/// The notices that ask a person to act have their own subject, so that a later notice does not replace them.
const CHECK_SUBJECT: &str = "deletion-check";
/// The recorded time of a deletion can be this much later than the call.
const TIME_MARGIN: SignedDuration = SignedDuration::from_hours(1);

/// What was read about a deleted volume that EC2 does not show.
#[derive(Clone, Debug)]
pub struct Observed {
    pub id: VolumeId,
    /// When the read of EC2 began.
    pub at: Timestamp,
    pub audit_log: Rc<AuditLog>,
    /// The contents of the deletion's history entry.
    pub deletion: Option<Box<DeletedVolume>>,
    /// The volumes that can be restored, or AWS's reason for refusing the read.
    pub recycle_bin: Option<Rc<Result<BTreeSet<VolumeId>, String>>>,
    pub clusters: Option<Rc<Inventory>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Deletion(ChangeId),
    RecycleBin,
    Clusters,
}

impl Deleted {
    pub fn is_check_due(&self, now: Timestamp) -> bool {
        now >= self.at + CLOUDTRAIL_DELAY
    }

    /// The history entry of the function's own restore.
    fn restore_change(&self, volume: &VolumeId, first_at: Timestamp, env: Env<'_>) -> Change {
        Change {
            summary: "Restore the volume from Recycle Bin.".to_owned(),
            cause: format!("the check of {}. {}", self.change, self.fault.as_deref().unwrap_or_default()),
            after: json!(RestoredVolume { client_token: String::new(), volume: Some(volume.clone()) }),
            ..Change::new(Job::Volumes, &volume.arn(env.scope), RESTORE_VOLUME, first_at)
        }
    }

    /// The history entry of a restore that may have taken effect, with its lease.
    fn unresolved_restore(&self, volume: &VolumeId, env: Env<'_>) -> Option<(ChangeId, Lease)> {
        let attempt = self.restore.as_ref()?;
        Some((self.restore_change(volume, attempt.first_at, env).id, attempt.lease?))
    }
}

pub fn plan(
    observed: &Observed,
    stored: Option<&OrphanState>,
    env: Env<'_>,
) -> Result<Plan<OrphanState, RestoreVolume>, Lookup> {
    let (id, messages, unchanged) = (&observed.id, messages(&observed.id, env), Plan::new(stored.cloned()));
    let Some((state, deleted)) = stored.and_then(|state| Some((state, state.deleted.as_deref()?))) else {
        return Ok(unchanged);
    };
    let is_in_recycle_bin = || {
        let listing = observed.recycle_bin.as_deref().ok_or(Lookup::RecycleBin)?;
        Ok(listing.as_ref().map(|volumes| volumes.contains(id)))
    };
    let with = |state: &OrphanState, deleted| {
        Plan::new(Some(OrphanState { deleted: Some(Box::new(deleted)), ..state.clone() }))
    };

    if let Some((change, lease)) = deleted.unresolved_restore(id, env) {
        if DELETE_SNAPSHOT.recover(lease, false, observed.at) != Recovery::NotMade {
            return Ok(unchanged.report(messages.claimed()));
        }
        let restore = deleted.restore.clone().map(|attempt| Attempt { lease: None, ..attempt });
        let not_made = ChangeEvent::NotMade("EC2 does not show the volume".to_owned());
        return Ok(with(state, Deleted { restore, ..deleted.clone() })
            .update_change(&change, not_made)
            .then(Next::Replan));
    }
    if env.now > deleted.at + CLOUDTRAIL_RETENTION - CLOUDTRAIL_DELAY * 24 {
        return Ok(Plan::new(None));
    }
    if deleted.fault.is_some() {
        let by_hand = |obstacle: &str| {
            Report::notice(messages.restore_needed(deleted, obstacle), CHECK_SUBJECT, deleted.change.as_str())
        };
        return Ok(match is_in_recycle_bin()? {
            Ok(true) => unchanged.execute(RestoreVolume { volume: id.clone(), deleted: deleted.clone() }),
            Ok(false) => Plan::new(None)
                .report(by_hand("Recycle Bin does not have it, and its snapshot may lack its last writes")),
            Err(cause) => unchanged.report(by_hand(&format!("Recycle Bin cannot be read ({cause})"))),
        });
    }

    let window = observed.audit_log.windows.get(id).copied();
    let pending = || Report::from(messages.check_pending()).expected_by(deleted.at + CLOUDTRAIL_DELAY);
    let Some(window) = window.filter(|window| state.is_covered_by(*window) && deleted.is_check_due(window.read_at))
    else {
        return Ok(unchanged.report(pending()));
    };
    let deletion = observed.deletion.as_deref().ok_or_else(|| Lookup::Deletion(deleted.change.clone()))?;
    let mut audited = state.clone();
    let mut fault = find_fault(&mut audited, deleted, deletion, &observed.audit_log, window, env);
    if fault.is_none() {
        // A PersistentVolume can have been created after the last listing.
        let clusters = observed.clusters.as_deref().ok_or(Lookup::Clusters)?;
        fault = clusters.reference(id).map(|_| "A PersistentVolume names the volume.".to_owned());
        let may_answer_later = clusters.unlisted_for(&deletion.tags).any(|(_, error)| error.is_temporary());
        if fault.is_none() && (may_answer_later || !clusters.failed_reads.is_empty()) {
            return Ok(unchanged.report(pending()));
        }
    }
    if fault.is_some() {
        return Ok(with(&audited, Deleted { fault, ..deleted.clone() }).then(Next::Replan));
    }
    let should_be_kept =
        deletion.recycle_bin_days.is_some_and(|days| env.now < deleted.at + time::days(days.into()) - TIME_MARGIN);
    Ok(match should_be_kept.then(is_in_recycle_bin).transpose()? {
        None | Some(Ok(true)) => Plan::new(None),
        Some(Ok(false)) => Plan::new(None).report(Report::notice(
            messages.not_in_recycle_bin(None),
            CHECK_SUBJECT,
            deleted.change.as_str(),
        )),
        Some(Err(cause)) => unchanged.report(Report::notice(
            messages.not_in_recycle_bin(Some(cause)),
            CHECK_SUBJECT,
            deleted.change.as_str(),
        )),
    })
}

/// Applies CloudTrail's calls to the state, and says why the volume should not have been deleted.
fn find_fault(
    state: &mut OrphanState,
    deleted: &Deleted,
    deletion: &DeletedVolume,
    log: &AuditLog,
    window: AuditWindow,
    env: Env<'_>,
) -> Option<String> {
    let id = &deletion.volume;
    let used = state.use_since(deleted.first_seen, id, log, true);
    let volume = Volume {
        id: id.clone(),
        state: VolumeState::Available,
        spec: deletion.shape.clone(),
        attachments: Vec::new(),
        tags: log.tags(id, &deletion.tags),
        operator: None,
        created_at: None,
    };
    state.apply_audit_log(&volume, log, Some(window), env.now);
    let skipped = state.eligibility(&volume).err().map(|reason| format!("CloudTrail shows that {}.", reason.clause()));
    let refused = state.refusal.as_ref().map(|refusal| ResetReason::Refused(refusal.at).to_string());
    used.map(|reset| reset.to_string()).or(skipped).or(refused)
}

/// For a deleted volume that EC2 shows. `None` if the read may be older than the deletion.
pub(super) fn plan_reappeared(
    id: &VolumeId,
    state: &OrphanState,
    deleted: &Deleted,
    read_at: Timestamp,
    env: Env<'_>,
) -> Option<Plan<OrphanState>> {
    if let Some((change, _)) = deleted.unresolved_restore(id, env) {
        return Some(
            after_restore(id, state.clone(), deleted, &change, env).update_change(&change, ChangeEvent::Succeeded),
        );
    }
    // A person has restored it, with its cleanup tag if that was done in the console.
    (read_at >= deleted.at + EC2_CONSISTENCY)
        .then(|| Plan::new(Some(state.clone().restored_by_person(deleted.at, env.now))))
}

fn after_restore(
    id: &VolumeId,
    state: OrphanState,
    deleted: &Deleted,
    change: &ChangeId,
    env: Env<'_>,
) -> Plan<OrphanState> {
    let outcome = messages(id, env).restored_after_check(deleted).with_change(change.clone());
    Plan::new(Some(OrphanState { deleted: None, restored_at: Some(env.now.into()), ..state }))
        .update_change(&deleted.change, ChangeEvent::Undone)
        .report(Report::notice(outcome, PROGRESS_SUBJECT, change.as_str()))
}

impl OrphanState {
    /// A restore by a person is a refusal, so a cleanup tag that a tool puts back does not delete the volume again.
    #[must_use]
    pub fn restored_by_person(self, at: Timestamp, now: Timestamp) -> Self {
        let (refusal, restored_at) = (Some(Refusal::new(RefusedBy::Keep, at).into()), Some(now.into()));
        Self { refusal, restored_at, recycle_tag: self.recycle_tag, clusters: self.clusters, ..Self::default() }
    }
}

/// `RestoreVolumeFromRecycleBin`, for a deletion that was wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct RestoreVolume {
    pub volume: VolumeId,
    deleted: Deleted,
}

impl RestoreVolume {
    /// Asks a person to restore it. `obstacle` is a clause that says why the function does not.
    fn blocked(&self, obstacle: &str, env: Env<'_>) -> Report {
        let outcome = messages(&self.volume, env).restore_needed(&self.deleted, obstacle);
        Report::notice(outcome, CHECK_SUBJECT, self.deleted.change.as_str())
    }
}

impl Write for RestoreVolume {
    type State = OrphanState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("ec2:RestoreVolumeFromRecycleBin", "restore the volume", DELETE_SNAPSHOT)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        match (gate, env.settings.mode) {
            (Gate::Paused(_), _) => self.blocked("The function is paused", env),
            (_, Mode::Enforce) => messages(&self.volume, env).would_restore_after_check(&self.deleted).planned().into(),
            _ => self.blocked("The function is in observe mode", env),
        }
    }

    fn change(&self, first_at: Timestamp, env: Env<'_>) -> Option<Change> {
        Some(self.deleted.restore_change(&self.volume, first_at, env))
    }

    fn attempt(&self, state: &OrphanState) -> Option<Attempt> {
        state.deleted.as_ref()?.restore.clone()
    }

    fn store(&self, state: Option<OrphanState>, attempt: Attempt, _: Env<'_>) -> OrphanState {
        let deleted = Deleted { restore: Some(attempt), ..self.deleted.clone() };
        OrphanState { deleted: Some(deleted.into()), ..state.unwrap_or_default() }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        Handling::expected_if(rejection.kind == ErrorKind::NotFound)
    }

    fn finish(&self, state: OrphanState, result: &CallResult<()>, env: Env<'_>) -> Plan<OrphanState> {
        let restore = state.deleted.as_ref().and_then(|deleted| deleted.unresolved_restore(&self.volume, env));
        if let (CallResult::Ok(()), Some((change, _))) = (result, restore) {
            return after_restore(&self.volume, state, &self.deleted, &change, env);
        }
        let refusal = result.refusal().filter(|error| error.kind != ErrorKind::NotFound);
        let report = refusal.map(|error| self.blocked(&format!("AWS refused to restore it ({})", error.cause()), env));
        Plan { reports: Vec::from_iter(report), ..Plan::new(Some(state)) }
    }
}
