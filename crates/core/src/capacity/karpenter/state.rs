//! The stored state of one cluster's termination.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::ids::InstanceId;
use crate::record::{Lease, Record};
use crate::time::days;

/// Stored under the cluster's ARN. It describes one sleep, and the next sleep replaces it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KarpenterState {
    /// When the last of the cluster's groups went to sleep.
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
        }
    }

    /// The state after the pending call has taken effect.
    pub(super) fn terminated(&self) -> Self {
        let terminated_at = self.terminated_at.or(self.pending.as_ref().map(|pending| pending.at));
        Self { terminated_at, newest_launch: self.newest_launch, ..Self::new(self.asleep_since) }
    }
}
