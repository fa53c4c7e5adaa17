//! Scans one region: runs the planners of the three jobs, and reads the evidence that only `scan` shows.

use std::rc::Rc;

use futures_util::future::join_all;
use futures_util::join;
use remediator_core::fix::Reader;
use remediator_core::kubernetes::access::{ListError, Principal, cluster_arn};
use remediator_core::kubernetes::inventory::{Cluster, skipped_clusters};
use remediator_core::kubernetes::reason::CLUSTER_NOT_LISTED;
use remediator_core::outcome::Outcome;
use remediator_core::reason;
use remediator_core::scan::placement::TaggedResources;
use remediator_core::scan::usage::Usage;
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::Settings;
use remediator_core::volumes::owner::tagged_owner;
use remediator_engine::jobs::{Command, ScannedResources, dispatch};
use remediator_engine::volumes::Unattached;
use remediator_engine::{AwsError, Caller, Context, Error, ErrorKind, Platform};

use super::filter::FilterArgs;
use super::report::{Cleanup, Finding, Volume};
use super::scheduled::Scheduled;
use super::skip::SkipArgs;
use super::waste::RegionWaste;
use super::{leftovers, usage};
use crate::account::Session;
use crate::misplaced_tags;

const WITHOUT_RECORDS: &str = "The region is planned with the default settings, as if nothing were recorded.";

/// What to read in each region.
pub struct Options<'a> {
    pub jobs: Vec<Job>,
    pub skip: &'a SkipArgs,
    pub filters: &'a FilterArgs,
    /// Whether the report shows nothing but unattached volumes.
    pub only_volumes: bool,
}

#[derive(Default)]
pub struct RegionScan {
    pub region: String,
    pub outcomes: Vec<Outcome>,
    pub volumes: Vec<Volume>,
    pub scheduled: Vec<Scheduled>,
    pub waste: RegionWaste,
    /// The `failed` outcome for a table that is not in this region.
    pub no_table: Option<Outcome>,
}

impl RegionScan {
    /// For a region that was not read.
    pub fn of_outcome(region: &str, outcome: Outcome) -> Self {
        Self { region: region.to_owned(), outcomes: vec![outcome], ..Self::default() }
    }

    fn or_report<T: Default>(&mut self, read: Result<T, AwsError>, scope: &Scope) -> T {
        read.unwrap_or_else(|error| {
            self.outcomes.push(Error::from(error).outcome(Job::Volumes, &scope.account_arn()));
            T::default()
        })
    }
}

/// `files` are the clusters whose PersistentVolumes the user has supplied.
pub async fn scan(mut session: Session, options: &Options<'_>, files: Vec<Rc<Cluster>>) -> RegionScan {
    let region = session.scope.region.clone();
    let mut found = RegionScan { region: region.clone(), ..RegionScan::default() };
    found.waste.region.clone_from(&region);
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
    let (Session { aws, scope, .. }, mut tagged, mut skipped) = (&session, TaggedResources::default(), Vec::new());
    for job in join_all(options.jobs.iter().map(|job| Box::pin(scan_job(&session, *job, options.skip, &files)))).await {
        let ScannedResources { scheduled, volumes, .. } = job.resources;
        found.outcomes.extend(job.outcomes);
        found.volumes.extend(volumes.unattached.into_iter().map(|unattached| to_row(scope, unattached)));
        found.waste.gp2.extend(volumes.gp2.into_iter().filter(|_| !options.only_volumes));
        let row = |group| Scheduled { group, account: None, region: region.clone() };
        found.scheduled.extend(scheduled.into_iter().map(row));
        tagged.extend(job.tagged);
        skipped.extend(job.settings.skip_clusters);
    }

    let now = aws.now();
    let selected = found.volumes.iter_mut().filter(|volume| options.filters.matches_description(volume, now));
    for read in Box::pin(usage::read(aws, selected.collect())).await {
        found.or_report(read, scope);
    }
    if options.only_volumes {
        return found;
    }
    let misplaced = found.or_report(Box::pin(misplaced_tags::outcomes(aws, &tagged)).await, scope);
    found.outcomes.extend(misplaced);
    if options.jobs.contains(&Job::Volumes) {
        Box::pin(add_leftovers(&mut found, &session, &files, &skipped)).await;
    }
    found
}

async fn add_leftovers(found: &mut RegionScan, session: &Session, files: &[Rc<Cluster>], skipped: &[String]) {
    let Session { aws, scope, .. } = session;
    let (snapshots, clusters) = join!(leftovers::snapshots(aws), leftovers::clusters(aws, &found.outcomes));
    found.waste.snapshots = found.or_report(snapshots, scope);
    let skipped = skipped_clusters(skipped, scope);
    for cluster in found.or_report(clusters, scope) {
        // The user says that such a cluster exists.
        if skipped.contains(&cluster.name) || files.iter().any(|file| file.name == cluster.name) {
            continue;
        }
        let arn = cluster_arn(scope, &cluster.name);
        found.outcomes.retain(|outcome| outcome.reason != CLUSTER_NOT_LISTED || outcome.resource != arn);
        found.outcomes.push(cluster.outcome(scope));
        if cluster.is_deleted {
            // The volumes that wait for the cluster advise asking it with kubectl.
            let with_file = ListError::NotEks.fix(&cluster.name, scope, &Principal::Unknown).render(Reader::Single);
            for outcome in &mut found.outcomes {
                outcome.fix.take_if(|fix| fix.render(Reader::Single).starts_with(&with_file));
            }
            found.waste.instances.extend(cluster.instances);
        }
    }
}

/// Turns the failure to find the table into a `skipped` finding, because another region has the table.
pub fn not_deployed_here(Finding { outcome, place, .. }: Finding) -> Finding {
    let message = format!("The table is not in {}. {WITHOUT_RECORDS}", place.region);
    Finding::new(Outcome::new(outcome.job, outcome.resource, reason::NO_TABLE_HERE, message), place)
}

struct JobScan {
    outcomes: Vec<Outcome>,
    resources: ScannedResources,
    tagged: TaggedResources,
    settings: Settings,
}

async fn scan_job(session: &Session, job: Job, skip: &SkipArgs, files: &[Rc<Cluster>]) -> JobScan {
    let (arn, mut outcomes) = (session.scope.account_arn(), Vec::new());
    let mut resources = ScannedResources { cluster_files: files.to_vec(), ..ScannedResources::default() };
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
    if let Err(error) = dispatch(&ctx, Command::Scan(&mut resources)).await {
        ctx.report_error(&arn, error).await;
    }
    outcomes.extend(ctx.take_reply().outcomes);
    JobScan { outcomes, resources, tagged: ctx.take_tagged(), settings: ctx.settings.clone() }
}

/// The price is added later, when the regions that have volumes are known.
fn to_row(scope: &Scope, unattached: Unattached) -> Volume {
    let Unattached { volume, owner, kubernetes, cleanable, consented, last_used_at } = unattached;
    // Kubernetes creates volumes for teams. Any other service is itself the reason why the volume exists.
    let (service, of_kubernetes) = match owner {
        Some(owner) if owner.is_kubernetes() => (None, Some(owner.name)),
        owner => (owner.map(|owner| owner.name), kubernetes.as_ref().map(|_| "Kubernetes".to_owned())),
    };
    Volume {
        id: volume.id.to_string(),
        name: volume.tags.exact("Name").map(str::to_owned),
        account: None,
        region: scope.region.clone(),
        owner: service.or_else(|| tagged_owner(&volume.tags)).or(of_kubernetes),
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
        usage: Usage { last_used_at, ..Usage::default() },
        arn: volume.id.arn(scope),
        has_operator: volume.operator.is_some(),
        tags: volume.tags,
        spec: volume.spec,
    }
}
