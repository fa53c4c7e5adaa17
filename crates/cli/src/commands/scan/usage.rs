//! Reads the last use of unattached volumes from CloudWatch, and their last instance and creator from CloudTrail.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_aws::Aws;
use remediator_core::scan::usage::{ATTACH, CREATE, DETACH, VolumeCall, metric_window};
use remediator_core::time::days;
use remediator_engine::{AwsError, LookupAttribute, Page, Platform};

use super::report::Volume;

const CLOUDTRAIL_DAYS: i64 = 90;
/// A lookup takes a second, so a region gets at most 20: these pages for each of three event names, and the lookups below.
const PAGES_PER_NAME: usize = 5;
/// For the largest volumes, if the account has more calls than those pages hold.
const LOOKUPS_BY_VOLUME: usize = 5;

/// Each source is read even if the other fails.
pub async fn read(aws: &Aws, mut volumes: Vec<&mut Volume>) -> [Result<(), AwsError>; 2] {
    volumes.sort_by_key(|volume| Reverse(volume.gib));
    [read_metrics(aws, &mut volumes).await, read_cloudtrail(aws, &mut volumes).await]
}

async fn read_metrics(aws: &Aws, volumes: &mut [&mut Volume]) -> Result<(), AwsError> {
    let now = aws.now();
    for batch in volumes.chunks_mut(Aws::VOLUMES_PER_METRIC_CALL) {
        let asked = Vec::from_iter(batch.iter().map(|volume| (volume.id.as_str().into(), volume.spec.multi_attach)));
        let last_days = aws.last_days_with_metrics(&asked, &metric_window(now)).await?;
        for (volume, last_day) in batch.iter_mut().zip(last_days) {
            if last_day.is_some() || !volume.has_operator {
                volume.usage.add_metrics(last_day, volume.created_at, now);
            }
        }
    }
    Ok(())
}

async fn read_cloudtrail(aws: &Aws, volumes: &mut [&mut Volume]) -> Result<(), AwsError> {
    const NAMES: [&str; 3] = [ATTACH, DETACH, CREATE];
    let mut is_complete = false;
    if volumes.len() > NAMES.len() {
        let (mut by_volume, mut complete_since) = (BTreeMap::<_, Vec<_>>::new(), Timestamp::MIN);
        is_complete = true;
        for name in NAMES {
            let Page { items, next } = lookup(aws, LookupAttribute::EventName(name), PAGES_PER_NAME).await?;
            is_complete &= next.is_none();
            if next.is_some() && name != CREATE {
                complete_since = complete_since.max(items.last().map_or(Timestamp::MAX, |call| call.event_time));
            }
            for call in items {
                by_volume.entry(call.volume().unwrap_or_default().to_owned()).or_default().push(call);
            }
        }
        for volume in volumes.iter_mut() {
            volume.usage.add_calls(&by_volume.remove(&volume.id).unwrap_or_default(), complete_since);
        }
    }
    let lacking = volumes.iter_mut().filter(|it| it.usage.last_instance.is_none() || it.usage.creator.is_none());
    for volume in lacking.take(if is_complete { 0 } else { LOOKUPS_BY_VOLUME }) {
        let mut calls = lookup(aws, LookupAttribute::ResourceName(&volume.id), 1).await?.items;
        calls.retain(|call| call.volume() == Some(volume.id.as_str()));
        volume.usage.add_calls(&calls, Timestamp::MIN);
    }
    Ok(())
}

/// The newest records. The result has a token if there are more.
async fn lookup(aws: &Aws, attribute: LookupAttribute<'_>, pages: usize) -> Result<Page<VolumeCall>, AwsError> {
    let (from, mut all) = (aws.now() - days(CLOUDTRAIL_DAYS), Page { items: Vec::new(), next: None });
    for _ in 0..pages {
        let page: Page<VolumeCall> = aws.cloudtrail_page(attribute, from, None, all.next).await?;
        all.items.extend(page.items);
        all.next = page.next;
        if all.next.is_none() {
            break;
        }
    }
    Ok(all)
}
