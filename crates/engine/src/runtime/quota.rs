//! Daily limits that all invocations share: reserving a part of one, and refunding it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use remediator_core::organization::hub::records_scope;
use remediator_core::organization::messages;
use remediator_core::quota::{DELETES, DailyQuota, Quota, QuotaRequest, ReachedLimit, Reservations};

use super::context::Context;
use super::error::Error;
use super::platform::Platform;
use super::store::Store;

/// One apply can tag many resources at once, and all their events write the same record.
const RESERVE_ATTEMPTS: usize = 10;

impl<P: Platform> Context<'_, P> {
    /// Reserves an amount for each key that fits under the limit, in order. In a member, a key must also fit
    /// under the organization's limit.
    pub async fn reserve_quota(&self, quota: Quota, requests: &[(String, u32)]) -> Result<Reservations, Error> {
        self.reserve_with(self.store_in(&records_scope()), quota, requests).await
    }

    /// As [`Context::reserve_quota`], for actions that later reads may prevent. The organization's limit is only
    /// read here, so that an account in which those reads fail takes nothing from the others.
    pub async fn reserve_for_batch(&self, quota: Quota, requests: &[(String, u32)]) -> Result<Reservations, Error> {
        let reservations = self.reserve_with(self.store_in(&records_scope()).read_only(), quota, requests).await?;
        Ok(Reservations { is_final: self.organization_limit(quota).is_none(), ..reservations })
    }

    async fn reserve_with(
        &self,
        organization: Store<'_, P>,
        quota: Quota,
        requests: &[(String, u32)],
    ) -> Result<Reservations, Error> {
        let _turn = self.quota_lock.lock().await;
        let now = self.now();
        let record_id = DailyQuota::id(quota.name, now);
        let mut keys = reserve(&self.store, quota, requests, now).await?;
        let mut reached = ReachedLimit::Own;
        if let Some(limit) = self.organization_limit(quota) {
            let shared = Quota { limit, ..quota };
            let (allowed, refused): (Vec<_>, Vec<_>) =
                requests.iter().cloned().partition(|(key, _)| keys.contains(key));
            keys = reserve(&organization, shared, &allowed, now).await?;
            // A key that the organization refused keeps its part of the account's limit, which can then look reached.
            let is_reached = keys.len() < allowed.len()
                || (!refused.is_empty() && reserve(&organization.read_only(), shared, &refused, now).await?.is_empty());
            if is_reached {
                reached = ReachedLimit::Organization(limit);
                self.report(messages::limit_reached(self.job, &self.scope, limit));
            }
        }
        Ok(Reservations { quota, record_id, keys, is_final: true, reached })
    }

    /// For a key whose action has failed after AWS accepted it. Its next action reserves again.
    pub async fn refund_to_organization(&self, quota: Quota, key: &str) -> Result<(), Error> {
        if self.organization_limit(quota).is_none() {
            return Ok(());
        }
        let (organization, record_id) = (self.store_in(&records_scope()), DailyQuota::id(quota.name, self.now()));
        organization.update(&record_id, |last: Option<&DailyQuota>| last?.without(key)).await.map(drop)
    }

    /// Only for a call that was certainly not made, and only while the resource's lease is held.
    pub(super) async fn refund_quota(&self, request: &QuotaRequest) -> Result<(), Error> {
        let _turn = self.quota_lock.lock().await;
        self.refund_to_organization(request.quota, &request.key).await?;
        let record_id = DailyQuota::id(request.quota.name, self.now());
        self.store.update(&record_id, |last: Option<&DailyQuota>| last?.without(&request.key)).await.map(drop)
    }

    fn organization_limit(&self, quota: Quota) -> Option<u32> {
        self.hub.as_ref()?.max_deletes_per_day.filter(|_| quota.name == DELETES)
    }
}

/// Returns the keys that hold a reservation.
async fn reserve<P: Platform>(
    store: &Store<'_, P>,
    quota: Quota,
    requests: &[(String, u32)],
    now: Timestamp,
) -> Result<BTreeSet<String>, Error> {
    let mut keys = BTreeSet::new();
    if requests.is_empty() {
        return Ok(keys);
    }
    for _ in 0..RESERVE_ATTEMPTS {
        let reserve = |last: Option<&DailyQuota>| {
            let mut record = last.cloned().unwrap_or_else(|| DailyQuota::new(now));
            let before = record.reservations.len();
            keys = record.reserve(quota.limit, requests);
            (record.reservations.len() > before).then_some(record)
        };
        match store.update(&DailyQuota::id(quota.name, now), reserve).await {
            Err(Error::Conflict) => {}
            other => return other.map(|_| keys),
        }
    }
    Err(Error::Conflict)
}
