//! Lists the served accounts: for the schedule, and for an event that arrives before a sweep has recorded its account.

use jiff::{SignedDuration, Timestamp};
use remediator_aws::Aws;
use remediator_core::organization::account::Selection;
use remediator_core::organization::fan_out::Listing;
use remediator_engine::{AwsError, ErrorKind};
use tokio::sync::Mutex;

/// Organizations has low rate limits, and an account that is not served can send many events.
const CACHE_TTL: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct Listed {
    pub listing: Listing,
    /// The selected and excluded units that do not exist.
    pub unknown_units: Vec<String>,
    /// Why the listing is not complete.
    pub error: Option<AwsError>,
}

pub(super) async fn list(aws: &Aws, selection: &Selection) -> Listed {
    let (accounts, errors) = aws.list_accounts(selection).await;
    let is_excluded = |it: &AwsError| selection.excluded_units.contains(&it.subject);
    let is_unknown =
        |it: &&AwsError| it.kind == ErrorKind::NotFound && (is_excluded(it) || selection.units.contains(&it.subject));
    let unknown_units = errors.iter().filter(is_unknown).map(|it| it.subject.clone()).collect();
    // AWS deletes only an empty unit, so a missing one hides no account. A mistyped exclusion would serve too many.
    let error = errors.into_iter().find(|it| it.kind != ErrorKind::NotFound || is_excluded(it));
    let accounts = accounts.into_iter().map(|account| (account.id, account.name)).collect();
    Listed { listing: Listing { accounts, is_complete: error.is_none() }, unknown_units, error }
}

/// The last complete listing, and its time. The lock makes concurrent callers share one listing.
#[derive(Default)]
pub(crate) struct Directory(Mutex<Option<(Timestamp, Listing)>>);

impl Directory {
    pub(super) async fn serves(&self, aws: &Aws, selection: &Selection, account: &str) -> Result<bool, AwsError> {
        let (mut cache, now) = (self.0.lock().await, Timestamp::now());
        cache.take_if(|(listed_at, _)| now.duration_since(*listed_at) >= CACHE_TTL);
        if cache.is_none() {
            let Listed { listing, error, .. } = list(aws, selection).await;
            if let Some(error) = error {
                return if listing.accounts.contains_key(account) { Ok(true) } else { Err(error) };
            }
            *cache = Some((now, listing));
        }
        Ok(cache.as_ref().is_some_and(|(_, listing)| listing.accounts.contains_key(account)))
    }
}
