//! The stored state of one cluster's termination.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::ids::{ChangeId, InstanceId};
use crate::record::{Lease, Record};
use crate::time::days;

/// Stored under the cluster's ARN. It describes one sleep, and the next sleep replaces it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KarpenterState {
    /// When the cluster's pools, or else the last of its groups, went to sleep.
    pub asleep_since: Timestamp,
    /// When nodes were first terminated in this sleep.
    pub terminated_at: Option<Timestamp>,
    /// When the newest node of that time was launched, by EC2's clock. A newer node shows that Karpenter still runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub newest_launch: Option<Timestamp>,
    /// The time of the first attempt at the present call. All its attempts share a history entry.
    pub attempted_at: Option<Timestamp>,
    pub pending: Option<PendingTermination>,
    pub backoff: Option<Backoff>,
    /// The instances that EC2 has refused to terminate in this sleep, because they have termination protection.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub protected: BTreeSet<InstanceId>,
    /// Set after such a refusal that named no instance, so that smaller calls find it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_instances: Option<usize>,
    /// The history entries whose instances have not been replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<ChangeId>,
    /// When they are scheduled to be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub back_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingTermination {
    pub lease: Lease,
    pub at: Timestamp,
    pub instances: Vec<InstanceId>,
}

impl Record for KarpenterState {
    const KIND: &'static str = "karpenter";

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.asleep_since + days(90))
    }
}

impl KarpenterState {
    pub(super) fn new(asleep_since: Timestamp) -> Self {
        Self {
            asleep_since,
            terminated_at: None,
            newest_launch: None,
            attempted_at: None,
            pending: None,
            backoff: None,
            protected: BTreeSet::new(),
            max_instances: None,
            entries: Vec::new(),
            back_at: None,
        }
    }

    /// The state after the pending call has taken effect.
    pub(super) fn terminated(&self, entry: ChangeId) -> Self {
        let terminated_at = self.terminated_at.or(self.pending.as_ref().map(|pending| pending.at));
        let entries = self.entries.iter().cloned().chain([entry]).collect();
        Self {
            terminated_at,
            entries,
            attempted_at: None,
            pending: None,
            backoff: None,
            max_instances: None,
            ..self.clone()
        }
    }
}
