//! The options that narrow a scan.

use std::collections::BTreeSet;

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use remediator_core::reason::Status;
use remediator_core::scan::usage::METRIC_DAYS;
use remediator_core::scope::Job;
use remediator_core::time::{days, parse_duration};

use super::report::{Report, Volume};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
#[group(skip)]
pub struct FilterArgs {
    /// Only this function's findings: capacity, volumes or launches
    #[arg(long, value_name = "JOB", value_delimiter = ',')]
    only: Vec<Job>,
    /// Only the unattached volumes that were created at least this long ago, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    older_than: Option<SignedDuration>,
    /// Only the unattached volumes that are known to be unused for this long, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = unused_duration)]
    unused_for: Option<SignedDuration>,
    /// Only the unattached volumes of this owner, in any letter case; give it once for each
    #[arg(long, value_name = "NAME")]
    owner: Vec<String>,
    /// Only the unattached volumes that have this tag; give it once for each tag that they must have
    #[arg(long, value_name = "KEY=VALUE", value_parser = tag)]
    tag: Vec<(String, String)>,
}

impl FilterArgs {
    /// The jobs to scan. `only_volumes` is true if the report shows nothing but unattached volumes.
    pub fn jobs(&self, only_volumes: bool) -> anyhow::Result<Vec<Job>> {
        let mut jobs = Vec::from(Job::ALL);
        jobs.retain(|job| self.only.is_empty() || self.only.contains(job));
        jobs.retain(|job| *job == Job::Volumes || !only_volumes);
        ensure!(
            !jobs.is_empty(),
            "--older-than, --unused-for, --owner, --tag and --format csv are about volumes, which --only excludes"
        );
        Ok(jobs)
    }

    /// A failure is always kept, because it may have hidden a volume that matches.
    pub fn apply(&self, report: &mut Report) {
        if self.selects_volumes() {
            let now = report.scanned_at;
            let is_unused = |volume: &Volume, time| volume.usage.unused_since.is_some_and(|since| since + time <= now);
            report.volumes.retain(|volume| self.matches_description(volume, now));
            report.volumes.retain(|volume| self.unused_for.is_none_or(|time| is_unused(volume, time)));
            report.scheduled.clear();
            let arns: BTreeSet<_> = report.volumes.iter().map(|volume| &volume.arn).collect();
            report.findings.retain(|it| it.outcome.status == Status::Failed || arns.contains(&it.outcome.resource));
        }
    }

    pub fn selects_volumes(&self) -> bool {
        self.older_than.or(self.unused_for).is_some() || !self.owner.is_empty() || !self.tag.is_empty()
    }

    /// Every filter but the one on the last use, which is read only for the volumes that pass these.
    pub fn matches_description(&self, volume: &Volume, now: Timestamp) -> bool {
        let is_owner = |owner: &String| owner.trim().to_lowercase() == volume.owner().to_lowercase();
        self.older_than.is_none_or(|age| volume.created_at.is_some_and(|created| created + age <= now))
            && (self.owner.is_empty() || self.owner.iter().any(is_owner))
            && self.tag.iter().all(|(key, value)| volume.tags.exact(key) == Some(value.as_str()))
    }
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    parse_duration(text).ok_or("expected a whole number and a unit, such as 12h or 90d")
}

/// The oldest day of the metrics is at least one day less than their retention ago.
fn unused_duration(text: &str) -> Result<SignedDuration, String> {
    let longest = METRIC_DAYS - 1;
    Some(duration(text)?)
        .filter(|it| *it <= days(longest))
        .ok_or(format!("CloudWatch's metrics go back only {longest}d"))
}

fn tag(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE, such as env=dev")?;
    Ok((key.to_owned(), value.to_owned()))
}
