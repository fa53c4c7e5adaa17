//! Chooses what a new run uses, and describes it. Nothing here creates anything.

use anyhow::{Context as _, anyhow, ensure};
use clap::builder::NonEmptyStringValueParser;
use remediator_core::capacity::GroupId;
use remediator_core::prices::{dollars, to_dollars};
use remediator_core::scope::Job;
use remediator_core::settings::Mode;
use remediator_core::text::{escape_block, join_and};
use remediator_core::time::{format_duration, format_time};
use remediator_core::verify::names::OWNER_TAG;
use remediator_core::verify::setup::{ManagedInstance, Setup, TestGroup, place};
use remediator_core::volumes::spec::{Gib, VolumeSpec};
use remediator_engine::Platform;
use remediator_engine::capacity::CapacityApi;
use remediator_engine::launches::LaunchesApi;

use super::pass::Pass;

/// The same number as in `doctor`.
const MISSED_SWEEPS: i32 = 3;
/// The test volumes after the resize. An instance's root volume exists for minutes.
const TOTAL_SIZE: Gib = Gib(4);
const HOURS_IN_MONTH: f64 = 730.0;

#[derive(clap::Args)]
pub struct Choices {
    /// Encrypt the volume that is deleted and restored with this key
    #[arg(long, value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    kms_key: Option<String>,
    /// An idle test node group, with a desired size of 0. It runs one node for some minutes
    #[arg(long, value_name = "CLUSTER/GROUP", value_parser = nodegroup)]
    nodegroup: Option<(String, String)>,
    /// Also grow a file system, on a second instance with this profile. Its subnet needs a route to Systems Manager
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), requires = "subnet")]
    instance_profile: Option<String>,
    /// The subnets that the test instances may use, if not those of the default VPC
    #[arg(long, value_name = "ID,...", value_delimiter = ',')]
    subnet: Vec<String>,
}

fn nodegroup(text: &str) -> Result<(String, String), &'static str> {
    match GroupId::parse(text) {
        Some(GroupId::Nodegroup { cluster, name }) => Ok((cluster, name)),
        _ => Err("expected CLUSTER/GROUP"),
    }
}

impl Choices {
    /// Whether each option that is given is the one with which the run started.
    pub fn fit(&self, setup: &Setup) -> bool {
        let group = setup.nodegroup.as_ref().map(|group| (group.cluster.clone(), group.name.clone()));
        (self.kms_key.is_none() || self.kms_key == setup.kms_key)
            && (self.nodegroup.is_none() || self.nodegroup == group)
            && self.instance_profile.iter().all(|name| setup.managed.as_ref().is_some_and(|it| it.profile == *name))
            && (self.subnet.is_empty() || setup.image.is_empty() || self.subnet.contains(&setup.instance.subnet))
    }

    pub async fn setup(&self, pass: &Pass) -> anyhow::Result<Setup> {
        let (aws, deployment) = (pass.aws(), &pass.deployment);
        let has_swept =
            |job: &Job| pass.now() <= deployment.last_sweep(*job) + job.spec().sweep_interval * MISSED_SWEEPS;
        let jobs: Vec<_> = Job::ALL.into_iter().filter(has_swept).collect();
        ensure!(!jobs.is_empty(), "no function has swept recently; run `remediator doctor`");
        let mut setup = Setup { jobs, kms_key: self.kms_key.clone(), ..Setup::default() };

        if let Some((cluster, name)) = &self.nodegroup {
            ensure!(
                setup.jobs.contains(&Job::Capacity),
                "--nodegroup needs the capacity function, which has not swept recently"
            );
            let group =
                TestGroup::new(cluster, name, aws.nodegroup(cluster, name).await?, &aws.cluster_tags(cluster).await?);
            setup.nodegroup = Some(group.map_err(|why| anyhow!("{cluster}/{name} cannot be the test group: {why}"))?);
        }
        let has_document =
            setup.jobs.contains(&Job::Volumes) && deployment.settings(Job::Volumes).filesystem_document.is_some();
        ensure!(
            has_document || self.instance_profile.is_none(),
            "--instance-profile needs a recent sweep of the volumes function, with the input filesystem_growth"
        );
        if setup.jobs != [Job::Capacity] {
            let subnets = match self.subnet.is_empty() {
                true => pass.resources().default_subnets().await?,
                false => aws.subnet_zones(&self.subnet).await?,
            };
            if let Some(unknown) = self.subnet.iter().find(|id| !subnets.iter().any(|(found, _)| found == *id)) {
                anyhow::bail!("the subnet {unknown:?} does not exist in {}", aws.region());
            }
            ensure!(
                !subnets.is_empty(),
                "{} has no default VPC; pass --subnet, with one subnet in each zone",
                aws.region()
            );
            let (catalog, offerings) = (aws.type_catalog().await?, aws.type_offerings().await?);
            let image = async |is_minimal| {
                pass.resources().image(is_minimal).await?.context("the region has no Amazon Linux 2023 image")
            };
            let placed = place(&catalog, &offerings, &subnets);
            (setup.instance, setup.gap) = placed.context("the subnets' zones offer no small x86 instance type")?;
            setup.image = image(true).await?;
            if let Some(profile) = self.instance_profile.clone() {
                // Only Nitro shows a disk's serial number.
                let nitro = catalog.iter().filter(|(_, it)| it.hypervisor.as_deref() == Some("nitro"));
                let placed = place(&nitro.map(|(name, it)| (name.clone(), it.clone())).collect(), &offerings, &subnets);
                let (placement, _) = placed.context("the subnets' zones offer no small Nitro instance type")?;
                setup.managed = Some(ManagedInstance { profile, image: image(false).await?, placement });
            }
        }
        Ok(setup)
    }
}

pub async fn describe(pass: &Pass) -> String {
    let (deployment, setup) = (&pass.deployment, pass.setup());
    let (name, scope, volumes) =
        (&deployment.names.deployment, &deployment.member.scope, deployment.settings(Job::Volumes));
    let mut lines =
        vec![format!("This tests the deployment {name:?} in account {} in {}.", scope.account, scope.region)];
    lines.extend(Job::ALL.map(|job| match setup.jobs.contains(&job) {
        true => format!(
            "  {job}: {} mode at its sweep of {}",
            deployment.settings(job).mode,
            format_time(deployment.last_sweep(job))
        ),
        false => format!("  {job}: off, or no recent sweep"),
    }));

    lines.push(format!("\nIt creates these with the tag {OWNER_TAG}, and removes them at the end:"));
    let mut types = Vec::new();
    if setup.jobs.contains(&Job::Volumes) {
        let at = &setup.instance;
        lines.push(format!("  a {} instance in {}, with no public address and no role", at.instance_type, at.subnet));
        lines.push("  three volumes of 1 GiB, and snapshots of them".to_owned());
        types.push(&at.instance_type);
    }
    if let Some(ManagedInstance { profile, placement: at, .. }) = &setup.managed {
        lines.push(format!("  a {} instance in {}, with the profile {profile}", at.instance_type, at.subnet));
        types.push(&at.instance_type);
    }
    if let Some(gap) = setup.gap.as_ref().filter(|_| setup.jobs.contains(&Job::Launches)) {
        let (missing, zone, new) = (&gap.missing.instance_type, &gap.missing.zone, &gap.substitute);
        lines.push(format!("  a launch template, and a group of one {missing} in {zone}, which offers {new} instead"));
        types.push(new);
    }
    lines.push("  two queues on the topic, and an alarm".to_owned());
    lines.push(match &setup.nodegroup {
        Some(group) => format!("It opts in the node group {}, which runs one node until it is restored.", group.path()),
        None => "The capacity checks are skipped, because no --nodegroup is given.".to_owned(),
    });
    lines.push("The topic's subscribers get a test alarm and some notices, which need no action.\n".to_owned());

    let grace = if volumes.mode == Mode::Enforce { volumes.grace } else { jiff::SignedDuration::ZERO };
    let spec = VolumeSpec { volume_type: "gp3".to_owned(), size: TOTAL_SIZE, ..VolumeSpec::default() };
    let monthly = pass.aws().storage_prices().await.monthly_cents(&spec).map_or(0.0, to_dollars);
    let mut cost = monthly * (grace.as_secs_f64() / 3600.0 + 1.0) / HOURS_IN_MONTH;
    let mut unpriced = Vec::from_iter(setup.nodegroup.as_ref().map(|_| "the node".to_owned()));
    for name in types {
        match pass.aws().hourly_price(name).await {
            Some(hourly) => cost += hourly,
            None => unpriced.push(format!("the {name}, for which AWS gave no price")),
        }
    }
    let cost = dollars((cost * 100.0).ceil() as u64);
    let left_out =
        if unpriced.is_empty() { String::new() } else { format!(" That leaves out {}.", join_and(unpriced)) };
    lines.push(format!("Estimated cost: {cost}, if each instance runs for an hour.{left_out}"));
    lines.push(match grace.is_zero() {
        true => "Expected time: about 20 minutes.".to_owned(),
        false => format!("Expected time: about 20 minutes, plus the grace period of {}.", format_duration(grace)),
    });
    escape_block(&lines.join("\n")).into_owned()
}
