//! The temporary queues on the deployment's topic, and the temporary alarm.

use aws_sdk_cloudwatch::types::{ComparisonOperator, StateValue, Statistic, Tag};
use aws_sdk_sqs::types::QueueAttributeName;
use remediator_core::verify::delivery::FILTER;
use remediator_core::verify::names::OWNER_TAG;
use remediator_engine::AwsError;
use serde_json::json;

use super::resources::TestResources;

/// The most that SQS allows, so that a run can be continued after a grace period of a week.
const RETENTION_SECONDS: u32 = 14 * 24 * 3600;

impl TestResources<'_> {
    /// `arn` is the one that the queue will have.
    pub async fn subscribe_queue(&self, topic: &str, arn: &str, is_filtered: bool) -> Result<(), AwsError> {
        let name = self.names.queue(is_filtered);
        let policy = json!({"Version": "2012-10-17", "Statement": [{
            "Effect": "Allow",
            "Principal": {"Service": "sns.amazonaws.com"},
            "Action": "sqs:SendMessage",
            "Resource": arn,
            "Condition": {"ArnEquals": {"aws:SourceArn": topic}},
        }]});
        let request = (self.aws.sqs().create_queue())
            .queue_name(&name)
            .attributes(QueueAttributeName::Policy, policy.to_string())
            .attributes(QueueAttributeName::SqsManagedSseEnabled, "true")
            .attributes(QueueAttributeName::MessageRetentionPeriod, RETENTION_SECONDS.to_string())
            .tags(OWNER_TAG, &self.names.deployment);
        self.aws.call("sqs:CreateQueue", &name, || request.clone().send()).await?;

        let mut request = self.aws.sns().subscribe().topic_arn(topic).protocol("sqs").endpoint(arn);
        request = request.attributes("RawMessageDelivery", "true");
        if is_filtered {
            request = request.attributes("FilterPolicyScope", "MessageBody").attributes("FilterPolicy", FILTER);
        }
        self.aws.call("sns:Subscribe", topic, || request.clone().send()).await.map(drop)
    }

    /// Passes the bodies of each batch of messages to `keep`, and deletes the batch once that has succeeded.
    pub async fn drain_queue<E: From<AwsError>>(
        &self,
        is_filtered: bool,
        keep: impl AsyncFn(Vec<&str>) -> Result<(), E>,
    ) -> Result<(), E> {
        let name = self.names.queue(is_filtered);
        let Some((url, mut left)) = self.aws.queue_length(&name).await? else { return Ok(()) };
        while left > 0 {
            // A call that does not wait asks only some of the servers that hold the queue.
            let request =
                self.aws.sqs().receive_message().queue_url(&url).max_number_of_messages(10).wait_time_seconds(1);
            let batch = self.aws.call("sqs:ReceiveMessage", &name, || request.clone().send()).await?;
            keep(batch.messages().iter().filter_map(|message| message.body()).collect()).await?;
            for receipt in batch.messages().iter().filter_map(|message| message.receipt_handle()) {
                let send = || self.aws.sqs().delete_message().queue_url(&url).receipt_handle(receipt).send();
                self.aws.call("sqs:DeleteMessage", &name, send).await?;
            }
            left = if batch.messages().is_empty() { 0 } else { left.saturating_sub(batch.messages().len()) };
        }
        Ok(())
    }

    /// The subscription is removed first, because SNS keeps that of a deleted queue.
    pub async fn delete_queue(&self, topic: &str, arn: &str, is_filtered: bool) -> Result<(), AwsError> {
        let (name, mut subscriptions) = (self.names.queue(is_filtered), Vec::new());
        let list = |token| self.aws.sns().list_subscriptions_by_topic().topic_arn(topic).set_next_token(token).send();
        let listing = self.aws.paginate("sns:ListSubscriptionsByTopic", topic, list, |page| {
            let own = page.subscriptions.into_iter().flatten().filter(|it| it.endpoint() == Some(arn));
            subscriptions.extend(own.filter_map(|it| it.subscription_arn));
            Ok(page.next_token)
        });
        AwsError::ignore_not_found(listing.await)?;
        for subscription in subscriptions {
            let send = || self.aws.sns().unsubscribe().subscription_arn(&subscription).send();
            self.aws.call("sns:Unsubscribe", topic, send).await?;
        }
        let Some((url, _)) = self.aws.queue_length(&name).await? else { return Ok(()) };
        let send = || self.aws.sqs().delete_queue().queue_url(&url).send();
        AwsError::ignore_not_found(self.aws.call("sqs:DeleteQueue", &name, send).await).map(drop)
    }

    /// Creates an alarm on a metric that has no data, and sets its state to `ALARM`.
    pub async fn raise_alarm(&self, topic: &str) -> Result<(), AwsError> {
        const TEXT: &str = "A test by `remediator verify`. No action is needed.";
        let name = self.names.alarm();
        let request = (self.aws.cloudwatch().put_metric_alarm())
            .alarm_name(&name)
            .alarm_description(TEXT)
            .alarm_actions(topic)
            .namespace("Remediator")
            .metric_name("Verify")
            .statistic(Statistic::Sum)
            .period(60)
            .evaluation_periods(1)
            .comparison_operator(ComparisonOperator::GreaterThanThreshold)
            .threshold(0.0)
            .tags(Tag::builder().key(OWNER_TAG).value(&self.names.deployment).build());
        self.aws.call("cloudwatch:PutMetricAlarm", &name, || request.clone().send()).await?;
        let request = self.aws.cloudwatch().set_alarm_state().alarm_name(&name).state_value(StateValue::Alarm);
        self.aws.call("cloudwatch:SetAlarmState", &name, || request.clone().state_reason(TEXT).send()).await.map(drop)
    }

    pub async fn delete_alarm(&self) -> Result<(), AwsError> {
        let name = self.names.alarm();
        let send = || self.aws.cloudwatch().delete_alarms().alarm_names(&name).send();
        AwsError::ignore_not_found(self.aws.call("cloudwatch:DeleteAlarms", &name, send).await).map(drop)
    }
}
