//! What every job needs: the clock, the table, the topic and CloudTrail.

use aws_sdk_cloudtrail::types::{self as cloudtrail, LookupAttributeKey};
use aws_sdk_sns::types::MessageAttributeValue;
use jiff::Timestamp;
use remediator_core::event::CloudTrailEvent;
use remediator_core::notice::Message;
use remediator_core::prices::PriceList;
use remediator_core::scope::Scope;
use remediator_engine::{AwsError, Condition, Item, Key, LookupAttribute, Page, Platform};
use serde::de::DeserializeOwned;

use crate::call::THROTTLED_ATTEMPTS;
use crate::convert::{date_time, required};
use crate::{Aws, clock, table, table_writes};

impl Aws {
    async fn publish_with(
        &self,
        sns: &aws_sdk_sns::Client,
        topic_arn: &str,
        message: &Message,
    ) -> Result<(), AwsError> {
        const OPERATION: &str = "sns:Publish";
        let mut request = sns.publish().topic_arn(topic_arn).subject(&message.subject);
        request = request.message_structure("json").message(&message.body);
        for (name, value) in &message.attributes {
            let value = MessageAttributeValue::builder().data_type("String").string_value(value).build();
            request = request.message_attributes(*name, required(value.ok(), OPERATION, "attribute type")?);
        }
        self.call(OPERATION, topic_arn, || request.clone().send()).await.map(drop)
    }
}

impl Platform for Aws {
    fn now(&self) -> Timestamp {
        clock::now()
    }

    async fn wait_for_rate_limit(&self, operation: &'static str, failed_calls: u32) {
        self.wait_before_write(operation, failed_calls).await;
    }

    async fn with_throttled_attempts<T>(&self, attempts: u32, work: impl Future<Output = T>) -> T {
        THROTTLED_ATTEMPTS.scope(attempts, work).await
    }

    async fn storage_prices(&self) -> PriceList {
        self.read_storage_prices().await
    }

    async fn hourly_price(&self, instance_type: &str) -> Option<f64> {
        self.read_hourly_price(instance_type).await
    }

    async fn get_item(&self, table: &str, key: &Key) -> Result<Option<Item>, AwsError> {
        table::get(self, table, key).await
    }

    async fn get_items(&self, table: &str, keys: &[Key]) -> Result<Vec<Item>, AwsError> {
        table::get_several(self, table, keys).await
    }

    async fn query_items(&self, table: &str, prefix: &Key, token: Option<String>) -> Result<Page<Item>, AwsError> {
        table::query(self, table, prefix, token).await
    }

    async fn put_item(&self, table: &str, item: &Item, expect: Condition<'_>) -> Result<bool, AwsError> {
        table_writes::put(self, table, item, expect).await
    }

    async fn delete_item(&self, table: &str, key: &Key, revision: &str) -> Result<bool, AwsError> {
        table_writes::delete(self, table, key, revision).await
    }

    async fn publish(&self, topic_arn: &str, message: &Message) -> Result<(), AwsError> {
        self.publish_with(self.sns(), topic_arn, message).await
    }

    async fn publish_as_member(&self, topic_arn: &str, message: &Message) -> Result<(), AwsError> {
        // A member's own SNS client has the hub's credentials. A new one has the member's.
        let region = Scope::from_arn(topic_arn).map(|topic| topic.region).unwrap_or_default();
        self.publish_with(self.in_region(&region).sns(), topic_arn, message).await
    }

    async fn lookup_events_page(
        &self,
        attribute: LookupAttribute<'_>,
        from: Timestamp,
        to: Option<Timestamp>,
        token: Option<String>,
    ) -> Result<Page<CloudTrailEvent>, AwsError> {
        self.cloudtrail_page(attribute, from, to, token).await
    }
}

impl Aws {
    /// As [`Platform::lookup_events_page`], for any form of the records.
    pub async fn cloudtrail_page<T: DeserializeOwned>(
        &self,
        attribute: LookupAttribute<'_>,
        from: Timestamp,
        to: Option<Timestamp>,
        token: Option<String>,
    ) -> Result<Page<T>, AwsError> {
        const OPERATION: &str = "cloudtrail:LookupEvents";
        let (key, value) = match attribute {
            LookupAttribute::EventName(name) => (LookupAttributeKey::EventName, name),
            LookupAttribute::ResourceName(name) => (LookupAttributeKey::ResourceName, name),
        };
        let name = cloudtrail::LookupAttribute::builder().attribute_key(key).attribute_value(value);
        let request = self
            .cloudtrail()
            .lookup_events()
            .lookup_attributes(required(name.build().ok(), OPERATION, "attribute")?)
            .start_time(date_time(from))
            .set_end_time(to.map(date_time))
            .max_results(50)
            .set_next_token(token);
        let page = self.call(OPERATION, value, || request.clone().send()).await?;
        // A record that cannot be read might be the one that matters, so it fails the whole answer.
        let items = page.events().iter().map(|event| {
            let call = event.cloud_trail_event().and_then(|record| serde_json::from_str(record).ok());
            required(call, OPERATION, "readable CloudTrailEvent")
        });
        Ok(Page { items: items.collect::<Result<_, _>>()?, next: page.next_token.filter(|token| !token.is_empty()) })
    }
}
