//! What the two AWS writes for an orphaned volume share.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use remediator_core::kubernetes::evidence::gaps;
use remediator_core::plan::{Env, Plan};
use remediator_core::volumes::orphans::actions::{NotMade, Stale, VerifiedOrphan};
use remediator_core::volumes::orphans::clusters::Candidate;
use remediator_core::volumes::orphans::state::OrphanState;

use super::limits::daily_quota;
use crate::kubernetes::ClusterReader;
use crate::volumes::api::VolumesApi;
use crate::{AwsError, CallResult, Context, Error, ErrorKind, Platform, QuotaRequest, Reservations};

/// What a batch and its actions tell each other.
#[derive(Default)]
pub(super) struct BatchProgress {
    pub reservations: RefCell<Option<Rc<Reservations>>>,
    /// The tokens of the snapshots that were created, or may have been.
    pub used_tokens: RefCell<BTreeSet<String>>,
    /// Whether AWS has refused to start a snapshot, so that more tries are useless for now.
    pub is_snapshot_refused: Cell<bool>,
}

/// A volume's part of the daily limit.
pub(super) struct QuotaShare {
    pub request: QuotaRequest,
    /// `None` for a retry, and under an organization's limit. The executor then reserves, and refunds if the call fails.
    pub reserved: Option<Rc<Reservations>>,
}

impl QuotaShare {
    pub fn new(ctx: &Context<'_, impl Platform>, orphan: &VerifiedOrphan, progress: &BatchProgress) -> Self {
        Self {
            request: QuotaRequest { quota: daily_quota(ctx), key: orphan.volume.id.to_string(), amount: 1 },
            reserved: progress
                .reservations
                .borrow()
                .clone()
                .filter(|held| held.is_final() && !orphan.state.is_failing()),
        }
    }
}

/// This read can be slow, so it comes before the other last reads. An error postpones the write.
pub(super) async fn clusters_allow(
    ctx: &Context<'_, impl VolumesApi>,
    clusters: &ClusterReader,
    orphan: &VerifiedOrphan,
) -> Result<bool, Error> {
    let candidate = Candidate::new(&orphan.volume, &orphan.state);
    let inventory = clusters.for_write(ctx, candidate.coverage(false)).await;
    if candidate.is_delayed(&inventory) {
        return Err(Error::Aws(AwsError {
            operation: "The last check of the clusters",
            subject: orphan.volume.id.to_string(),
            kind: ErrorKind::Transient,
            code: "ClustersUnavailable".to_owned(),
            message: gaps(&inventory).unwrap_or_default(),
        }));
    }
    Ok(candidate.may_be_deleted(&inventory))
}

pub(super) fn finish_unsuccessful<T>(
    orphan: &VerifiedOrphan,
    leased: OrphanState,
    result: &CallResult<T, Stale>,
    env: Env<'_>,
) -> Plan<OrphanState> {
    let cause = match result {
        // The lease stays, because the request may still be on its way.
        CallResult::Ok(_) | CallResult::Unknown(_) => return Plan::new(Some(leased)),
        CallResult::Stale(stale) => NotMade::Stale(*stale),
        CallResult::OverQuota => NotMade::OverDailyLimit,
        CallResult::Rejected(error) if error.kind == ErrorKind::NotFound => NotMade::Stale(Stale::Gone),
        CallResult::Rejected(error) if error.kind == ErrorKind::InUse => NotMade::Stale(Stale::Attached),
        CallResult::Rejected(error) | CallResult::Aborted(Error::Aws(error)) if !error.is_retryable() => {
            NotMade::Failed(error.cause())
        }
        CallResult::Aborted(error @ Error::BadRecord { .. }) => NotMade::Failed(error.to_string()),
        CallResult::Rejected(_) | CallResult::Aborted(_) | CallResult::Paused(_) => NotMade::Postponed,
    };
    orphan.after_no_change(leased, cause, env)
}
