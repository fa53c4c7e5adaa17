//! How each write is tried again. docs/architecture.md shows the same table.

use jiff::{SignedDuration, Timestamp};

use crate::record::Lease;
use crate::time::days;

/// How long after a call EC2's reads may still not show it.
pub const EC2_CONSISTENCY: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    /// A second request has no further effect, so one invocation repeats it after a transient error.
    pub is_idempotent: bool,
    /// Without a limit, the lease lasts as long as the invocation.
    pub max_lease: Option<SignedDuration>,
    /// For a write that would do harm if another call overtook a request that is still on its way.
    pub keeps_lease_if_unknown: bool,
    /// How long after the lease AWS's reads may still not show the effect.
    pub consistency_window: SignedDuration,
    /// The longest wait after AWS has refused the call. `None` is no wait.
    pub max_backoff: Option<SignedDuration>,
    /// An event usually means that a person has changed something.
    pub event_ends_backoff: bool,
    /// Whether a refused read before the call starts the backoff too.
    pub refused_read_backs_off: bool,
}

/// What became of a call whose result was not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// The invocation that makes the call may still be running.
    Leased,
    Succeeded,
    /// AWS does not show the effect, and it is too early to rely on that.
    Unconfirmed,
    NotMade,
}

impl RetryPolicy {
    /// `shows_effect` is the planner's answer, from a read of AWS at `read_at`.
    pub fn recover(&self, lease: Lease, shows_effect: bool, read_at: Timestamp) -> Recovery {
        if lease.is_held(read_at) {
            Recovery::Leased
        } else if shows_effect {
            Recovery::Succeeded
        } else if read_at < lease.until + self.consistency_window {
            Recovery::Unconfirmed
        } else {
            Recovery::NotMade
        }
    }
}

/// An operator's command, and any write that must not wait after a refusal.
pub const AT_ONCE: RetryPolicy = RetryPolicy {
    is_idempotent: true,
    max_lease: None,
    keeps_lease_if_unknown: false,
    consistency_window: SignedDuration::ZERO,
    max_backoff: None,
    event_ends_backoff: false,
    refused_read_backs_off: false,
};

/// A request lasts an hour and a wake is urgent. The lease is shorter than the time between two sweeps, so a crash
/// delays a wake by one sweep at most. The window applies only if EKS has accepted the update.
pub const RESIZE_GROUP: RetryPolicy = RetryPolicy {
    max_lease: Some(SignedDuration::from_mins(2)),
    consistency_window: SignedDuration::from_mins(2),
    max_backoff: Some(SignedDuration::from_mins(15)),
    ..AT_ONCE
};
/// An API server's reads are consistent.
pub const CHANGE_POOL: RetryPolicy = RetryPolicy { consistency_window: SignedDuration::ZERO, ..RESIZE_GROUP };
pub const TERMINATE_NODES: RetryPolicy = RetryPolicy { max_backoff: Some(days(1)), ..AT_ONCE };
pub const SET_TYPES: RetryPolicy = RetryPolicy { consistency_window: SignedDuration::from_secs(15), ..TERMINATE_NODES };

/// EC2 rejects a second modification while the first is in progress.
pub const MODIFY_VOLUME: RetryPolicy = RetryPolicy {
    is_idempotent: false,
    consistency_window: EC2_CONSISTENCY,
    max_backoff: Some(days(1)),
    event_ends_backoff: true,
    ..AT_ONCE
};
/// The script is harmless to repeat, but two runs at once can make one fail.
pub const RUN_DOCUMENT: RetryPolicy =
    RetryPolicy { keeps_lease_if_unknown: true, consistency_window: SignedDuration::ZERO, ..MODIFY_VOLUME };
/// The volume can be lost for as long as `DeleteOnTermination` stays set.
pub const UNSET_DELETE_ON_TERMINATION: RetryPolicy = RetryPolicy { consistency_window: EC2_CONSISTENCY, ..AT_ONCE };

/// Also for the restore from Recycle Bin after a check.
pub const DELETE_SNAPSHOT: RetryPolicy =
    RetryPolicy { keeps_lease_if_unknown: true, event_ends_backoff: false, ..MODIFY_VOLUME };
/// A volume that backs off is last in the order of the daily limit, so it cannot block the others.
pub const DELETE_VOLUME: RetryPolicy = RetryPolicy { refused_read_backs_off: true, ..DELETE_SNAPSHOT };
pub const CREATE_SNAPSHOT: RetryPolicy = RetryPolicy { consistency_window: SignedDuration::ZERO, ..DELETE_VOLUME };
pub const RECYCLE_TAG: RetryPolicy = RetryPolicy { is_idempotent: true, ..CREATE_SNAPSHOT };

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::format_duration;

    #[test]
    fn an_effect_counts_after_the_lease_and_its_absence_after_the_window() {
        let (until, second) = (Timestamp::UNIX_EPOCH, SignedDuration::from_secs(1));
        let times = [until - second, until, until + EC2_CONSISTENCY - second, until + EC2_CONSISTENCY];
        let recover = |shows_effect| times.map(|at| DELETE_VOLUME.recover(Lease { until }, shows_effect, at));
        use Recovery::*;
        assert_eq!(recover(true), [Leased, Succeeded, Succeeded, Succeeded]);
        assert_eq!(recover(false), [Leased, Unconfirmed, Unconfirmed, NotMade]);
    }

    #[test]
    fn the_manual_has_every_policy() {
        let rows = [
            ("Resize a group", RESIZE_GROUP),
            ("Patch a NodePool, delete NodeClaims", CHANGE_POOL),
            ("Terminate Karpenter's nodes", TERMINATE_NODES),
            ("Set instance types", SET_TYPES),
            ("Modify a volume, set `DeleteOnTermination`", MODIFY_VOLUME),
            ("Grow a file system", RUN_DOCUMENT),
            ("Unset `DeleteOnTermination`", UNSET_DELETE_ON_TERMINATION),
            ("Add or remove `remediator:recycle`", RECYCLE_TAG),
            ("Create a snapshot", CREATE_SNAPSHOT),
            ("Delete a volume", DELETE_VOLUME),
            ("Delete a snapshot, restore after a check", DELETE_SNAPSHOT),
            ("Resume processes; `undo`, `keep` and `opt-in` of volumes", AT_ONCE),
        ];
        let time =
            |time: Option<SignedDuration>| time.filter(|it| !it.is_zero()).map_or("none".into(), format_duration);
        let yes = |is_so| if is_so { "yes" } else { "no" };
        let row = |(name, it): (&str, RetryPolicy)| {
            let lease = if it.keeps_lease_if_unknown { "kept" } else { "ends" };
            let max_lease = it.max_lease.map(|max| format!("; lasts {}", format_duration(max))).unwrap_or_default();
            let event = if it.event_ends_backoff { ", or until an event" } else { "" };
            let read = if it.refused_read_backs_off { ", also after a refused read" } else { "" };
            let (repeats, window, backoff) =
                (yes(it.is_idempotent), time(Some(it.consistency_window)), time(it.max_backoff));
            format!("| {name} | {repeats} | {lease}{max_lease} | {window} | {backoff}{event}{read} |\n")
        };
        let table = rows.map(row).concat();
        assert!(include_str!("../../../docs/architecture.md").contains(&table), "the manual must have:\n{table}");
    }
}
