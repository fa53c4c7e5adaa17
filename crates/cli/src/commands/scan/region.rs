//! Runs the planners of the three jobs in one region.

use std::rc::Rc;

use futures_util::future::join_all;
use remediator_core::kubernetes::inventory::Cluster;
use remediator_core::outcome::Outcome;
use remediator_core::reason;
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::Settings;
use remediator_core::volumes::owner::tagged_owner;
use remediator_engine::jobs::{Command, ScannedResources, dispatch};
use remediator_engine::volumes::Unattached;
use remediator_engine::{Caller, Context, Error, ErrorKind};

use super::report::{Cleanup, Finding, Volume};
use super::scheduled::Scheduled;
use super::skip::SkipArgs;
use crate::account::Session;

const WITHOUT_RECORDS: &str = "The region is planned with the default settings, as if nothing were recorded.";

pub struct RegionScan {
    pub region: String,
    pub outcomes: Vec<Outcome>,
    pub volumes: Vec<Volume>,
    pub scheduled: Vec<Scheduled>,
    /// The `failed` outcome for a table that is not in this region.
    pub no_table: Option<Outcome>,
}

impl RegionScan {
    /// For a region that was not read.
    pub fn of_outcome(region: &str, outcome: Outcome) -> Self {
        Self {
            region: region.to_owned(),
            outcomes: vec![outcome],
            volumes: Vec::new(),
            scheduled: Vec::new(),
            no_table: None,
        }
    }
}

/// `files` are the clusters whose PersistentVolumes the user has supplied.
pub async fn scan(mut session: Session, jobs: &[Job], skip: &SkipArgs, files: Vec<Rc<Cluster>>) -> RegionScan {
    let mut found = RegionScan {
        region: session.scope.region.clone(),
        outcomes: Vec::new(),
        volumes: Vec::new(),
        scheduled: Vec::new(),
        no_table: None,
    };
    // If the table cannot be read, each job would fail at its first read and report nothing about the account.
    if let Err(Error::Aws(error)) = session.heartbeat(Job::Volumes).await {
        let is_missing = error.kind == ErrorKind::NotFound;
        let mut outcome = Error::Aws(error).outcome(Job::Volumes, &session.scope.account_arn());
        outcome.message = format!("{} {WITHOUT_RECORDS}", outcome.message);
        if is_missing {
            found.no_table = Some(outcome.with_fix("Check --table and REMEDIATOR_TABLE, or scan without them."));
        } else {
            found.outcomes.push(outcome);
        }
        session.table = None;
    }
    for (outcomes, volumes, scheduled) in
        join_all(jobs.iter().map(|job| Box::pin(scan_job(&session, *job, skip, &files)))).await
    {
        found.outcomes.extend(outcomes);
        found.volumes.extend(volumes);
        found.scheduled.extend(scheduled);
    }
    found
}

/// Turns the failure to find the table into a `skipped` finding, because another region has the table.
pub fn not_deployed_here(Finding { outcome, account, region }: Finding) -> Finding {
    let message = format!("The table is not in {region}. {WITHOUT_RECORDS}");
    Finding { outcome: Outcome::new(outcome.job, outcome.resource, reason::NO_TABLE_HERE, message), account, region }
}

async fn scan_job(
    session: &Session,
    job: Job,
    skip: &SkipArgs,
    files: &[Rc<Cluster>],
) -> (Vec<Outcome>, Vec<Volume>, Vec<Scheduled>) {
    let (arn, mut outcomes) = (session.scope.account_arn(), Vec::new());
    let mut inventory = ScannedResources { cluster_files: files.to_vec(), ..ScannedResources::default() };
    let settings = session.settings(job).await.unwrap_or_else(|error| {
        outcomes.push(match error.downcast_ref::<Error>() {
            Some(error) => error.outcome(job, &arn),
            None => {
                let message = format!("The default settings are used, because {error:#}");
                Outcome::new(job, &arn, reason::UNREADABLE_RECORD, message)
            }
        });
        Settings { table: session.table.clone(), ..Settings::default() }
    });
    let ctx = Context::new(&session.aws, job, session.scope.clone(), skip.add_to(settings), Caller::DryRun);
    if let Err(error) = dispatch(&ctx, Command::Scan(&mut inventory)).await {
        ctx.report_error(&arn, error).await;
    }
    outcomes.extend(ctx.take_reply().outcomes);
    let region = &session.scope.region;
    let volumes = inventory.unattached.into_iter().map(|unattached| to_row(&session.scope, unattached));
    let scheduled =
        inventory.scheduled.into_iter().map(|group| Scheduled { group, account: None, region: region.clone() });
    (outcomes, volumes.collect(), scheduled.collect())
}

/// The price is added later, when the regions that have volumes are known.
fn to_row(scope: &Scope, unattached: Unattached) -> Volume {
    let Unattached { volume, owner, kubernetes, cleanable, consented, last_used_at } = unattached;
    Volume {
        id: volume.id.to_string(),
        name: volume.tags.exact("Name").map(str::to_owned),
        account: None,
        region: scope.region.clone(),
        owner: owner
            .map(|owner| owner.name)
            .or_else(|| kubernetes.as_ref().map(|_| "Kubernetes".to_owned()))
            .or_else(|| tagged_owner(&volume.tags)),
        cents: None,
        zone: volume.spec.zone.clone(),
        volume_type: volume.spec.volume_type.clone(),
        gib: volume.spec.size.0,
        cleanup: match (consented, cleanable) {
            (true, _) => Cleanup::Allowed,
            (false, true) => Cleanup::NeedsTag,
            (false, false) => Cleanup::Never,
        },
        kubernetes,
        created_at: volume.created_at,
        last_used_at,
        arn: volume.id.arn(scope),
        tags: volume.tags,
        spec: volume.spec,
    }
}
