//! The days on which volumes sent metrics. EBS sends them only while a volume is attached to a running instance.

use std::collections::BTreeMap;
use std::ops::Range;

use aws_sdk_cloudwatch::types::{Dimension, Metric, MetricDataQuery, MetricStat, StatusCode};
use jiff::Timestamp;
use remediator_core::ids::VolumeId;
use remediator_core::scan::usage::METRIC_DAYS;
use remediator_engine::AwsError;

use crate::Aws;
use crate::convert::{date_time, required, timestamp};

const OPERATION: &str = "cloudwatch:GetMetricData";
const DAY_SECONDS: i32 = 86_400;
const MAX_DATA_POINTS: i64 = 100_800;

impl Aws {
    /// As many volumes as fit into one page. A call takes 500, but its pages would be more calls in all.
    pub const VOLUMES_PER_METRIC_CALL: usize = (MAX_DATA_POINTS / METRIC_DAYS) as usize;

    /// For each volume, the start of the last day in the window that has a data point. A volume is given with whether
    /// it has Multi-Attach. If CloudWatch does not say that a volume's data is complete, the call fails.
    pub async fn last_days_with_metrics(
        &self,
        volumes: &[(VolumeId, bool)],
        window: &Range<Timestamp>,
    ) -> Result<Vec<Option<Timestamp>>, AwsError> {
        let request = self
            .cloudwatch()
            .get_metric_data()
            .set_metric_data_queries(Some(volumes.iter().enumerate().map(query).collect()))
            .start_time(date_time(window.start))
            .end_time(date_time(window.end));
        // By query: the last day, and whether its last page was complete.
        let mut results = BTreeMap::<String, (Option<Timestamp>, bool)>::new();
        let send = |token| request.clone().set_next_token(token).send();
        self.paginate(OPERATION, "the volumes' metrics", send, |page| {
            for result in page.metric_data_results() {
                let (last, is_complete) = results.entry(result.id().unwrap_or_default().to_owned()).or_default();
                let newest = result.timestamps().iter().max_by_key(|time| time.secs());
                *last = (*last).max(newest.copied().and_then(timestamp));
                *is_complete = result.status_code() == Some(&StatusCode::Complete);
            }
            Ok(page.next_token)
        })
        .await?;
        let last_day = |index| {
            let complete = results.get(&query_id(index)).filter(|(_, is_complete)| *is_complete);
            required(complete, OPERATION, "complete result for a volume").map(|(last, _)| *last)
        };
        (0..volumes.len()).map(last_day).collect()
    }
}

fn query_id(index: usize) -> String {
    format!("v{index}")
}

fn query((index, (id, is_multi_attach)): (usize, &(VolumeId, bool))) -> MetricDataQuery {
    // An idle volume sends `VolumeIdleTime` too, but a Multi-Attach volume does not have that metric.
    let name = if *is_multi_attach { "VolumeReadOps" } else { "VolumeIdleTime" };
    let dimension = Dimension::builder().name("VolumeId").value(id.as_str()).build();
    let metric = Metric::builder().namespace("AWS/EBS").metric_name(name).dimensions(dimension).build();
    let statistic = MetricStat::builder().metric(metric).period(DAY_SECONDS).stat("Sum").build();
    MetricDataQuery::builder().id(query_id(index)).metric_stat(statistic).build()
}
