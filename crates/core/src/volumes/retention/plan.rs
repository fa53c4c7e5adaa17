//! The retention planner. It deletes only a snapshot that a record names.

use jiff::Timestamp;
use serde_json::json;

use super::state::{DELETE_SNAPSHOT, SnapshotRecord};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind};
use crate::change::{Change, ChangeEvent, HISTORY_RETENTION};
use crate::event::CloudTrailEvent;
use crate::gate::Gate;
use crate::ids::{SnapshotId, VolumeId};
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::retry::{self, Recovery};
use crate::scope::Job;
use crate::tags::{KEEP, Tags};
use crate::volumes::messages::messages;
use crate::volumes::model::Snapshot;
use crate::write::{Handling, Write, WriteSpec};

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
        let is_gone = !lease.is_held(env.now) && find_snapshot()?.is_none();
        match retry::DELETE_SNAPSHOT.recover(lease, is_gone, env.now) {
            Recovery::Leased => return Ok(unchanged.report(messages.snapshot_leased(id))),
            Recovery::Succeeded => {
                return Ok(after_deletion(record, env)
                    .update_change(&change, ChangeEvent::Succeeded)
                    .with_action_type());
            }
            Recovery::NotMade => {
                let next = SnapshotRecord { deleting: None, first_attempt: Some(at), ..record.clone() };
                let not_made = ChangeEvent::NotMade("the snapshot still exists".to_owned());
                return Ok(Plan::new(Some(next)).update_change(&change, not_made).then(Next::Replan));
            }
            Recovery::Unconfirmed => {}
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
    let delete = DeleteSnapshot { id: id.clone(), record: record.clone() };
    if let Some(report) = delete.reason_to_wait(Some(record), Job::Volumes, &id.arn(env.scope), env) {
        return Ok(unchanged.report(report));
    }
    if let Some(image) = observed.image.as_ref().ok_or_else(|| Lookup::Image(id.clone()))? {
        return Ok(unchanged.report(Report::notice(messages.snapshot_in_use(id, image), SUBJECT, "")));
    }
    let wanted_at = observed.wanted_at.ok_or_else(|| Lookup::Calls(id.clone(), retention.at))?;
    if let Some(at) = wanted_at.filter(|at| env.now < *at + retention.retention) {
        return Ok(Plan::new(Some(record.used_at(at))));
    }
    Ok(unchanged.execute(delete))
}

fn deletion(record: &SnapshotRecord, id: &SnapshotId, at: Timestamp, env: Env<'_>) -> Change {
    Change {
        summary: format!("Delete the snapshot of {}.", record.volume),
        cause: "its retention period was over".to_owned(),
        before: json!({"snapshot": id, "volume": record.volume, "source": record.source}),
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
    plan.report(messages(&record.volume, env).snapshot_deleted(id).with_change(change))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeleteSnapshot {
    pub id: SnapshotId,
    record: SnapshotRecord,
}

impl Write for DeleteSnapshot {
    type State = SnapshotRecord;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("ec2:DeleteSnapshot", "delete the snapshot", retry::DELETE_SNAPSHOT)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let outcome = messages(&self.record.volume, env).snapshot_delete_intent(&self.id);
        gate.blocked_report(outcome, matches!(gate, Gate::Paused(_)).then(|| NoticeKey::new(SUBJECT, "")), env)
    }

    fn change(&self, first_at: Timestamp, env: Env<'_>) -> Option<Change> {
        Some(deletion(&self.record, &self.id, first_at, env))
    }

    fn attempt(&self, record: &SnapshotRecord) -> Option<Attempt> {
        let (at, lease) = record.deleting.unzip();
        Some(Attempt { first_at: at.or(record.first_attempt)?, lease, backoff: record.backoff.clone() })
    }

    fn store(&self, record: Option<SnapshotRecord>, attempt: Attempt, _: Env<'_>) -> SnapshotRecord {
        let Attempt { first_at, lease, backoff } = attempt;
        let (deleting, first_attempt) = (lease.map(|lease| (first_at, lease)), lease.is_none().then_some(first_at));
        let record = record.unwrap_or_else(|| self.record.clone());
        SnapshotRecord { snapshot: Some(self.id.clone()), deleting, first_attempt, backoff, ..record }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        Handling::expected_if(rejection.kind == ErrorKind::NotFound)
    }

    fn finish(&self, record: SnapshotRecord, result: &CallResult<()>, env: Env<'_>) -> Plan<SnapshotRecord> {
        match result {
            CallResult::Ok(()) => after_deletion(&record, env),
            // An earlier call with an unknown result has deleted it, if there was one.
            _ if result.is_rejected_as(ErrorKind::NotFound) => {
                let mut plan = after_deletion(&record, env);
                let change = record.deleting.map(|(at, _)| deletion(&record, &self.id, at, env).id);
                plan.history.extend(change.map(|id| (id, ChangeEvent::Succeeded)));
                plan
            }
            // The new read shows the keep tag, or that the snapshot is gone.
            CallResult::Stale(_) => Plan::new(Some(record)).then(Next::Refresh),
            _ => Plan::new(Some(record)),
        }
    }
}
