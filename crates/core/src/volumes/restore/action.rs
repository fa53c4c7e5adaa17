//! The calls of a restore, and its history entry after each result.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind};
use crate::change::{Change, ChangeEvent, ChangeState};
use crate::gate::Gate;
use crate::ids::{ChangeId, SnapshotId, VolumeId};
use crate::plan::{Env, Next, Plan, Report};
use crate::record::Lease;
use crate::retry::AT_ONCE;
use crate::scope::Job;
use crate::text::digest;
use crate::volumes::messages::messages;
use crate::volumes::model::Snapshot;
use crate::volumes::retention::state::{DeletedVolume, RESTORE_VOLUME, RestoredVolume};
use crate::volumes::spec::TOKEN_TAG;
use crate::write::{Handling, Write, WriteSpec};

/// A new volume that EC2's reads do not show for this long has been deleted. Only our own clock measures this.
pub(super) const VISIBLE_WITHIN: SignedDuration = SignedDuration::from_mins(5);
/// How long to wait for the volume of another `undo` that used the same client token with other tags.
const OTHER_UNDO_WAIT: SignedDuration = SignedDuration::from_secs(30);
const TOKEN_MISMATCH: &str = "IdempotentParameterMismatch";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Method {
    FromSnapshot {
        snapshot: SnapshotId,
        /// Why Recycle Bin could not be read.
        recycle_bin_error: Option<String>,
    },
    FromRecycleBin,
    /// Recycle Bin restores all tags, and these must not stay.
    RemoveCleanupTag(Vec<String>),
}

/// The reply of `CreateVolume`. For a client token that was used before, it describes the earlier volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CreatedVolume {
    pub id: VolumeId,
    /// True if the volume is deleted or in the state `error`.
    pub has_failed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restore {
    pub deleted: DeletedVolume,
    pub method: Method,
    pub client_token: String,
    /// The id of the snapshot's record.
    pub snapshot_token: Option<String>,
    /// The history entry, in the state `started`.
    pub entry: Change,
    deletion: ChangeId,
    follows_unknown_result: bool,
    /// The volume that an earlier call of this restore created.
    created: Option<VolumeId>,
}

pub fn entry_id(deletion: &Change) -> ChangeId {
    format!("{}-undo", deletion.id).into()
}

pub(super) fn restored(entry: &Change) -> Option<RestoredVolume> {
    RestoredVolume::deserialize(&entry.after).ok()
}

/// The volume that a completed restore has produced.
pub fn restored_volume(entry: &Change) -> Option<VolumeId> {
    restored(entry).filter(|_| entry.state == ChangeState::Done)?.volume
}

fn new_entry(deletion: &Change, deleted: &DeletedVolume, after: &RestoredVolume, at: Timestamp) -> Change {
    let snapshot = deleted.snapshot.as_ref().filter(|_| after.volume.as_ref() != Some(&deleted.volume));
    let source = snapshot.map_or_else(|| "Recycle Bin".to_owned(), |snapshot| format!("snapshot {snapshot}"));
    Change {
        id: entry_id(deletion),
        summary: format!("Restore the volume ({}) from {source}.", deleted.shape),
        cause: format!("remediator undo {}", deletion.id),
        after: json!(after),
        ..Change::new(Job::Volumes, &deletion.resource, RESTORE_VOLUME, at)
    }
}

/// `undo CHANGE` and `undo SNAPSHOT` start from the same token, so EC2 creates one volume even if they run at once.
fn client_token(deleted: &DeletedVolume, entry: Option<&Change>) -> String {
    match entry.and_then(|entry| Some((entry.state, restored(entry)?))) {
        None => {
            digest(&[&format!("{}-{}-undo", Job::Volumes, deleted.snapshot.as_ref().map_or("", SnapshotId::as_str))])
        }
        Some((ChangeState::Started, earlier) | (_, earlier @ RestoredVolume { volume: None, .. })) => {
            earlier.client_token
        }
        Some((_, earlier)) => digest(&[&earlier.client_token]),
    }
}

/// The entry of a restore that has produced this volume, which an `undo` without the table may have created.
pub fn completed_entry(
    deletion: &Change,
    deleted: &DeletedVolume,
    entry: Option<&Change>,
    volume: &VolumeId,
    env: Env<'_>,
) -> Change {
    let names_volume = |entry: &&Change| restored(entry).is_some_and(|it| it.volume.as_ref() == Some(volume));
    let entry =
        entry.filter(|entry| entry.state != ChangeState::Failed).filter(names_volume).cloned().unwrap_or_else(|| {
            let after = RestoredVolume { client_token: client_token(deleted, entry), volume: Some(volume.clone()) };
            new_entry(deletion, deleted, &after, env.now)
        });
    entry.after_event(&ChangeEvent::Succeeded).unwrap_or(entry)
}

impl Restore {
    pub(super) fn new(
        deletion: &Change,
        deleted: &DeletedVolume,
        previous: Option<&Change>,
        method: Method,
        snapshot: Option<&Snapshot>,
        env: Env<'_>,
    ) -> Self {
        let started = previous.filter(|entry| entry.state == ChangeState::Started);
        let created = started.and_then(|entry| restored(entry)?.volume).filter(|id| *id != deleted.volume);
        let volume = match method {
            Method::FromSnapshot { .. } => created.clone(),
            Method::FromRecycleBin | Method::RemoveCleanupTag(_) => Some(deleted.volume.clone()),
        };
        let after = RestoredVolume { client_token: client_token(deleted, previous), volume };
        Self {
            entry: new_entry(deletion, deleted, &after, started.map_or(env.now, |entry| entry.at)),
            deleted: deleted.clone(),
            method,
            client_token: after.client_token,
            snapshot_token: snapshot.and_then(|snapshot| snapshot.tags.exact(TOKEN_TAG)).map(str::to_owned),
            deletion: deletion.id.clone(),
            follows_unknown_result: started.is_some(),
            created,
        }
    }

    /// Another volume is created only in place of one that is not this restore's, so no failure can repeat the call.
    fn after_creation(&self, created: &CreatedVolume, env: Env<'_>) -> Plan<Change> {
        let is_ours = self.created.as_ref() == Some(&created.id);
        if is_ours && (created.has_failed || env.now >= self.entry.at + VISIBLE_WITHIN) {
            return self.failed(env);
        } else if created.has_failed {
            return self.with_next_token();
        }
        let after = RestoredVolume { client_token: self.client_token.clone(), volume: Some(created.id.clone()) };
        let mut plan = self.after(&[ChangeEvent::Output(json!(after))]);
        plan.state.iter_mut().filter(|_| !is_ours).for_each(|entry| entry.at = env.now);
        plan.report(messages(&created.id, env).restore_pending())
    }

    fn failed(&self, env: Env<'_>) -> Plan<Change> {
        let messages = messages(self.created.as_ref().unwrap_or(&self.deleted.volume), env);
        self.after(&[ChangeEvent::NotMade("the volume failed".to_owned())]).report(messages.restore_failed())
    }

    fn with_next_token(&self) -> Plan<Change> {
        let after = RestoredVolume { client_token: digest(&[&self.client_token]), volume: None };
        self.after(&[ChangeEvent::Output(json!(after))]).then(Next::Replan)
    }

    fn after(&self, events: &[ChangeEvent]) -> Plan<Change> {
        let apply = |entry: Change, event| entry.after_event(event).unwrap_or(entry);
        Plan::new(Some(events.iter().fold(self.entry.clone(), apply)))
    }
}

impl Write for Restore {
    type State = Change;
    /// The reply of `CreateVolume`.
    type Output = Option<CreatedVolume>;

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        let operation = match self.method {
            Method::FromSnapshot { .. } => "ec2:CreateVolume",
            Method::FromRecycleBin => "ec2:RestoreVolumeFromRecycleBin",
            Method::RemoveCleanupTag(_) => "ec2:DeleteTags",
        };
        WriteSpec::new(operation, "restore the volume", AT_ONCE)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        gate.blocked_report(messages(&self.deleted.volume, env).restore_intent(&self.deleted, &self.method), None, env)
    }

    /// No lease is stored, because a repeat of any of the calls has no further effect. So every lease has ended.
    fn attempt(&self, entry: &Change) -> Option<Attempt> {
        let lease = (entry.state == ChangeState::Started).then_some(Lease { until: Timestamp::UNIX_EPOCH });
        Some(Attempt { first_at: entry.at, lease, backoff: None })
    }

    fn store(&self, _: Option<Change>, _: Attempt, _: Env<'_>) -> Change {
        self.entry.clone()
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        Handling::expected_if(
            matches!(self.method, Method::RemoveCleanupTag(_))
                || rejection.code == TOKEN_MISMATCH
                || (self.method == Method::FromRecycleBin && rejection.kind == ErrorKind::NotFound),
        )
    }

    fn finish(&self, entry: Change, result: &CallResult<Self::Output>, env: Env<'_>) -> Plan<Change> {
        let (messages, unchanged) = (messages(&self.deleted.volume, env), Plan::new(Some(entry)));
        if let Method::RemoveCleanupTag(keys) = &self.method {
            let outcome = messages.restored(&self.deleted, &self.deleted.tags).with_change(self.entry.id.clone());
            let plan = self.after(&[ChangeEvent::Succeeded]).update_change(&self.deletion, ChangeEvent::Undone);
            let plan = plan.report(outcome);
            return if let CallResult::Ok(_) = result { plan } else { plan.report(messages.cleanup_tag_left(keys)) };
        }
        match result {
            CallResult::Ok(Some(created)) => self.after_creation(created, env),
            CallResult::Ok(None) => unchanged.then(Next::Refresh),
            CallResult::Rejected(error) if self.handling(error) == Handling::Expected => match error.kind {
                // The volume has just left Recycle Bin.
                ErrorKind::NotFound => unchanged.report(messages.restore_pending()),
                // The token was used by another `undo`. EC2 also refuses a token whose volume has been deleted.
                _ if self.created.is_some() => self.failed(env),
                _ if env.now < self.entry.at + OTHER_UNDO_WAIT => unchanged.report(messages.restore_pending()),
                _ => self.with_next_token(),
            },
            _ => match result.why_not_made().filter(|_| !self.follows_unknown_result) {
                Some(why) => self.after(&[ChangeEvent::NotMade(why)]),
                None => unchanged,
            },
        }
    }
}
