//! What every job needs from AWS: the clock, the table, the topic and CloudTrail.

use jiff::Timestamp;
use remediator_core::event::CloudTrailEvent;
use remediator_core::notice::Message;
use remediator_core::prices::PriceList;

use super::error::AwsError;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub pk: String,
    pub sk: String,
}

/// A row of the table. An attribute that is missing or of the wrong type reads as empty or 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    /// The format of `data`.
    pub version: u32,
    /// New with every write, and never used again.
    pub revision: String,
    /// JSON.
    pub data: String,
    pub expires_at: Option<Timestamp>,
}

/// The condition of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition<'a> {
    NotExists,
    RevisionEquals(&'a str),
    /// Absent, or in a format no later than the one being written.
    VersionAtMost,
}

/// One page of a listing, and the token for the next.
#[derive(Clone, Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

/// The one attribute by which `LookupEvents` can filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupAttribute<'a> {
    EventName(&'a str),
    ResourceName(&'a str),
}

pub trait Platform {
    fn now(&self) -> Timestamp;

    /// Waits until one request of this write may be sent. After failed calls, the wait includes a backoff.
    async fn wait_for_rate_limit(&self, operation: &'static str, failed_calls: u32);

    /// Runs `work` with fewer attempts for each call that AWS throttles. The default suits a client without retries.
    async fn with_throttled_attempts<T>(&self, _attempts: u32, work: impl Future<Output = T>) -> T {
        work.await
    }

    /// A consistent read.
    async fn get_item(&self, table: &str, key: &Key) -> Result<Option<Item>, AwsError>;

    /// A consistent read of a few items in one call, in any order. Those that do not exist are left out.
    async fn get_items(&self, table: &str, keys: &[Key]) -> Result<Vec<Item>, AwsError>;

    /// A consistent read of the partition `prefix.pk`: the items whose sort keys start with `prefix.sk`, in order.
    async fn query_items(&self, table: &str, prefix: &Key, token: Option<String>) -> Result<Page<Item>, AwsError>;

    /// False if the condition did not hold.
    async fn put_item(&self, table: &str, item: &Item, expect: Condition<'_>) -> Result<bool, AwsError>;

    /// False if the item is there with another revision.
    async fn delete_item(&self, table: &str, key: &Key, revision: &str) -> Result<bool, AwsError>;

    async fn publish(&self, topic_arn: &str, message: &Message) -> Result<(), AwsError>;

    /// Publishes to a member's own topic, with the member's role.
    async fn publish_as_member(&self, topic_arn: &str, message: &Message) -> Result<(), AwsError>;

    /// The region's EBS prices, or the built-in table if AWS does not give them.
    async fn storage_prices(&self) -> PriceList;

    /// The region's On-Demand price for Linux in dollars an hour, if AWS gives it.
    async fn hourly_price(&self, instance_type: &str) -> Option<f64>;

    /// CloudTrail's records with this attribute between two times, both included, newest first. `None` is no end.
    async fn lookup_events_page(
        &self,
        attribute: LookupAttribute<'_>,
        from: Timestamp,
        to: Option<Timestamp>,
        token: Option<String>,
    ) -> Result<Page<CloudTrailEvent>, AwsError>;
}
