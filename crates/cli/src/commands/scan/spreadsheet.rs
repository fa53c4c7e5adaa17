//! The unattached volumes as CSV, which `opt-in` reads again.

use remediator_core::prices::to_dollars;

use super::report::{Report, Volume};
use crate::tables;

/// A spreadsheet rounds `account` as a number. `arn` keeps the digits. A reviewer fills in `delete`.
const HEADER: [&str; 23] = [
    "id",
    "name",
    "account",
    "region",
    "zone",
    "owner",
    "type",
    "gib",
    "estimated_monthly_usd",
    "created",
    "age_days",
    "last_used",
    "cleanup",
    "kubernetes_state",
    "tags",
    "arn",
    "unused_days",
    "last_instance",
    "creator",
    "cluster",
    "namespace",
    "claim",
    "delete",
];

pub fn page(report: &Report) -> anyhow::Result<String> {
    let row = |volume: &Volume| {
        let kubernetes = volume.kubernetes.as_ref();
        [
            volume.id.clone(),
            volume.name.clone().unwrap_or_default(),
            volume.account.as_ref().unwrap_or(&report.account).clone(),
            volume.region.clone(),
            volume.zone.clone(),
            volume.owner.clone().unwrap_or_default(),
            volume.volume_type.clone(),
            volume.gib.to_string(),
            volume.cents.map(|cents| format!("{:.2}", to_dollars(cents))).unwrap_or_default(),
            volume.created_at.map(|at| at.strftime("%F").to_string()).unwrap_or_default(),
            volume.age_in_days(report.scanned_at).map(|days| days.to_string()).unwrap_or_default(),
            volume.last_used_on().unwrap_or_default(),
            volume.cleanup.label().to_owned(),
            kubernetes.map(|it| it.state.to_string()).unwrap_or_default(),
            volume.other_tags(),
            volume.arn.clone(),
            volume.unused_days(report.scanned_at).map(|days| days.to_string()).unwrap_or_default(),
            volume.usage.last_instance.clone().unwrap_or_default(),
            volume.usage.creator.clone().unwrap_or_default(),
            kubernetes.and_then(|it| it.cluster.clone()).unwrap_or_default(),
            kubernetes.and_then(|it| it.namespace.clone()).unwrap_or_default(),
            kubernetes.and_then(|it| it.claim.clone()).unwrap_or_default(),
            String::new(),
        ]
    };
    tables::csv(HEADER, report.volumes.iter().map(row))
}
