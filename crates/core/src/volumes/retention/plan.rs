//! The retention planner. It deletes only a snapshot that a record names.

use jiff::Timestamp;
use serde_json::json;

use super::state::{DELETE_SNAPSHOT, SnapshotRecord};
use crate::backoff::Backoff;
use crate::change::{Change, ChangeEvent, HISTORY_RETENTION};
use crate::event::CloudTrailEvent;
use crate::ids::{SnapshotId, VolumeId};
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::record::Lease;
use crate::scope::Job;
use crate::tags::{KEEP, Tags};
use crate::volumes::attempt::{AttemptResult, messages};
use crate::volumes::model::{CONSISTENCY_WINDOW, Snapshot};

const SUBJECT: &str = "expiry";

/// Each optional field is `None` until it has been read.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The id of the record, which is a tag on the snapshot.
    pub token: String,
    /// The snapshots that have the record's token. A copy of the snapshot has it too.
    pub snapshots: Option<Vec<Snapshot>>,
    /// Whether the volume's own record is waiting for this snapshot.
    pub is_referenced: Option<bool>,
    /// An image that uses the snapshot.
    pub image: Option<Option<String>>,
    /// The last call in CloudTrail that shows that somebody wanted the snapshot.
    pub wanted_at: Option<Option<Timestamp>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Snapshots,
    Reference(VolumeId),
    Image(SnapshotId),
    /// The calls about the snapshot since this time.
    Calls(SnapshotId, Timestamp),
}

/// A restore can fail after EC2 has accepted it, and `remediator:keep` can be refused. Our own calls do not count.
pub fn shows_interest(call: &CloudTrailEvent) -> bool {
    let is_keep = || call.request_parameters["tagSet"].to_string().to_lowercase().contains(KEEP.key);
    call.event_name == "CreateVolume" || (call.event_name == "CreateTags" && call.error_code.is_some() && is_keep())
}

impl Snapshot {
    /// The keep tag and its misspellings. The check for typos does not know the snapshot's other `remediator:` tags.
    pub fn keep_tags(&self) -> Tags {
        self.tags.iter().filter(|tag| Tags::from_iter([*tag]).keep()).collect()
    }
}

/// Whether the planner will ask for the snapshot, so that a sweep can read many in one call.
pub fn needs_snapshot(record: &SnapshotRecord, env: Env<'_>) -> bool {
    record.deleting.is_some() || record.expiry().is_some_and(|expiry| expiry <= env.now)
}

pub fn plan(
    observed: &Observed,
    record: Option<&SnapshotRecord>,
    env: Env<'_>,
) -> Result<Plan<SnapshotRecord, DeleteSnapshot>, Lookup> {
    let Some(record) = record else { return Ok(Plan::new(None)) };
    let (unchanged, messages) = (Plan::new(Some(record.clone())), messages(&record.volume, env));
    let find_snapshot = || {
        let snapshots = observed.snapshots.as_ref().ok_or(Lookup::Snapshots)?;
        Ok(snapshots.iter().find(|snapshot| record.matches(&observed.token, snapshot)))
    };

    if let (Some(id), Some((at, lease))) = (&record.snapshot, record.deleting) {
        let change = deletion(record, id, at, env).id;
        if lease.is_held(env.now) {
            return Ok(unchanged.report(messages.snapshot_leased(id)));
        } else if find_snapshot()?.is_none() {
            let plan = after_deletion(record, env).update_change(&change, ChangeEvent::Succeeded);
            return Ok(plan.with_action_type());
        } else if env.now >= lease.until + CONSISTENCY_WINDOW {
            let next = SnapshotRecord { deleting: None, first_attempt: Some(at), ..record.clone() };
            let not_made = ChangeEvent::NotMade("the snapshot still exists".to_owned());
            return Ok(Plan::new(Some(next)).update_change(&change, not_made).then(Next::Replan));
        }
    }

    let retained = record.with_retention(env.settings.snapshot_retention, env.now);
    if retained != *record {
        // The volume's record may have started to use the snapshot after the sweep listed the records.
        let is_referenced = observed.is_referenced.ok_or_else(|| Lookup::Reference(record.volume.clone()))?;
        return Ok(if is_referenced { unchanged } else { Plan::new(Some(retained)) });
    }
    let Some(retention) = record.retention.filter(|_| record.expiry() <= Some(env.now)) else { return Ok(unchanged) };

    let Some(Snapshot { id, tags, .. }) = find_snapshot()? else { return Ok(remove_record(record, env)) };
    if tags.keep() {
        return Ok(unchanged.report(Report::notice(messages.snapshot_kept(id), SUBJECT, "")));
    }
    if let Some(backoff) = record.backoff.as_ref().filter(|backoff| backoff.is_waiting(env.now)) {
        return Ok(unchanged.report(backoff.report(Job::Volumes, id.arn(env.scope), "delete the snapshot")));
    }
    if let Some(image) = observed.image.as_ref().ok_or_else(|| Lookup::Image(id.clone()))? {
        return Ok(unchanged.report(Report::notice(messages.snapshot_in_use(id, image), SUBJECT, "")));
    }
    let wanted_at = observed.wanted_at.ok_or_else(|| Lookup::Calls(id.clone(), retention.at))?;
    if let Some(at) = wanted_at.filter(|at| env.now < *at + retention.retention) {
        return Ok(Plan::new(Some(record.used_at(at))));
    }
    let at = record.deleting.map(|(at, _)| at).or(record.first_attempt).unwrap_or(env.now);
    let previous = SnapshotRecord { snapshot: Some(id.clone()), ..record.clone() };
    Ok(unchanged.execute(DeleteSnapshot { id: id.clone(), change: deletion(record, id, at, env), previous }))
}

/// All attempts use the time of the first one, so that they share a history entry.
fn deletion(record: &SnapshotRecord, id: &SnapshotId, at: Timestamp, env: Env<'_>) -> Change {
    Change {
        summary: format!("Delete the snapshot of {}.", record.volume),
        cause: "its retention period was over".to_owned(),
        before: json!({"snapshot": id, "volume": record.volume}),
        ..Change::new(Job::Volumes, &id.arn(env.scope), DELETE_SNAPSHOT, at)
    }
}

/// Without the snapshot the volume's deletion cannot be undone, so its history entry may now expire.
fn remove_record<A>(record: &SnapshotRecord, env: Env<'_>) -> Plan<SnapshotRecord, A> {
    let expires = ChangeEvent::Expires(env.now + HISTORY_RETENTION);
    Plan { history: Vec::from_iter(record.change.clone().map(|id| (id, expires))), ..Plan::new(None) }
}

/// The snapshot is gone. The deletion is reported only if the record shows a call that may have caused it.
fn after_deletion(record: &SnapshotRecord, env: Env<'_>) -> Plan<SnapshotRecord> {
    let plan = remove_record(record, env);
    let (Some(id), Some((at, _))) = (&record.snapshot, record.deleting) else { return plan };
    let change = deletion(record, id, at, env).id;
    plan.report(Report::notice(messages(&record.volume, env).snapshot_deleted(id).with_change(change), SUBJECT, ""))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeleteSnapshot {
    pub id: SnapshotId,
    pub change: Change,
    previous: SnapshotRecord,
}

impl DeleteSnapshot {
    pub fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        (messages(&self.previous.volume, env).snapshot_delete_intent(&self.id), Some(NoticeKey::new(SUBJECT, "")))
    }

    pub fn follows_unknown_result(&self) -> bool {
        self.previous.deleting.is_some()
    }

    pub fn leased(&self, lease: Lease) -> SnapshotRecord {
        SnapshotRecord { deleting: Some((self.change.at, lease)), ..self.previous.clone() }
    }

    pub fn finish(&self, leased: SnapshotRecord, result: AttemptResult, env: Env<'_>) -> Plan<SnapshotRecord> {
        let mut next =
            SnapshotRecord { deleting: self.previous.deleting, first_attempt: Some(self.change.at), ..leased.clone() };
        match result {
            AttemptResult::Succeeded => return after_deletion(&leased, env),
            // The lease stays, because the request may still reach AWS.
            AttemptResult::Unknown => return Plan::new(Some(leased)),
            AttemptResult::NotFound(_) if self.follows_unknown_result() => {
                return after_deletion(&leased, env).update_change(&self.change.id, ChangeEvent::Succeeded);
            }
            AttemptResult::NotFound(_) => return remove_record(&leased, env),
            // The new read shows the keep tag, or that the snapshot is gone.
            AttemptResult::Stale(_) => return Plan::new(Some(next)).then(Next::Refresh),
            AttemptResult::Busy(why) | AttemptResult::Denied(why) | AttemptResult::Rejected(why) => {
                next.backoff = Some(Backoff::after_failure(next.backoff.as_ref(), why, env.now));
            }
            AttemptResult::Interrupted | AttemptResult::OverQuota => {}
        }
        Plan::new(Some(next))
    }
}
