//! Asks AWS whether each group's zones offer its instance types.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use remediator_aws::Aws;
use remediator_check::{Group, Kind, reason, redacted, zones_unknown};
use remediator_core::launches::reason::TYPE_GAP_COVERED;
use remediator_core::launches::{TypeName, allowed_types};
use remediator_core::outcome::Outcome;
use remediator_core::reason::ACCESS_DENIED;
use remediator_core::scope::Job;
use remediator_core::text::join_and;
use remediator_engine::launches::{Ec2Cache, LaunchesApi, OfferingQuery, OfferingReport, UnavailableType};
use remediator_engine::{AwsError, CONCURRENCY, Error};

use crate::account::AwsArgs;

const SUBSTITUTES_SHOWN: usize = 3;
const OR_OFFLINE: &str = "To skip this check, pass --offline.";

pub fn skipped_offline(groups: &[Group]) -> Vec<Outcome> {
    let message = "Not checked, because of --offline: whether its zones offer its instance types.";
    groups.iter().map(|group| Outcome::new(Job::Launches, &group.address, reason::OFFLINE, message)).collect()
}

pub async fn check(args: &AwsArgs, groups: &[Group]) -> Vec<Outcome> {
    let mut regions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for group in groups {
        regions.entry(group.region.as_deref()).or_default().push(group);
    }
    let checks = regions.into_iter().map(|(region, groups)| check_region(args.in_region(region), groups));
    join_all(checks).await.concat()
}

async fn check_region(args: AwsArgs, groups: Vec<&Group>) -> Vec<Outcome> {
    let account = match args.connect(None).await {
        Ok(account) => account,
        // One outcome for the region's groups. The checks that need no AWS are still shown.
        Err(error) => {
            let (instances, groups): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| is_instance(group));
            let mut outcomes = Vec::from_iter(
                instances.into_iter().map(|it| unchecked_instance(it, "AWS cannot be reached with these credentials")),
            );
            let Some(first) = groups.first() else { return outcomes };
            let others = if groups.len() > 1 { " or of the other groups in its region" } else { "" };
            let message = format!("Cannot check the instance types of this group{others}: {error:#}");
            let outcome = Outcome::new(Job::Launches, &first.address, ACCESS_DENIED, message);
            let outcome = if groups.iter().any(|group| group.is_sensitive()) { redacted(&outcome) } else { outcome };
            outcomes.push(outcome.with_fix(OR_OFFLINE));
            return outcomes;
        }
    };
    let cache = Ec2Cache::new(&account.aws);
    let check = async |group: &Group| {
        let outcomes = match check_group(&account.aws, &cache, group).await {
            Ok(outcomes) => outcomes,
            Err(error) if is_instance(group) => vec![unchecked_instance(group, &error.to_string())],
            Err(error) => vec![Error::from(error).outcome(Job::Launches, &group.address)],
        };
        if group.is_sensitive() { outcomes.iter().map(redacted).collect() } else { outcomes }
    };
    stream::iter(groups).map(check).buffered(CONCURRENCY).concat().await
}

fn is_instance(group: &Group) -> bool {
    matches!(group.kind, Kind::Instance)
}

/// A plan that has single instances and no groups does not need access to AWS to pass the gate.
fn unchecked_instance(instance: &Group, why: &str) -> Outcome {
    zones_unknown(&instance.address, why.trim_end_matches('.')).with_fix(OR_OFFLINE)
}

async fn check_group(aws: &Aws, cache: &Ec2Cache<'_, Aws>, group: &Group) -> Result<Vec<Outcome>, AwsError> {
    let template = match &group.template {
        Some(template) => aws.launch_template(template, false).await?,
        None => Some(group.template_data.clone()),
    };
    if template.is_none() && group.types.is_empty() {
        return Ok(vec![zones_unknown(&group.address, &format!("its launch template is not in {}", aws.region()))]);
    }
    let template = template.unwrap_or_default();
    let query = OfferingQuery {
        types: group.launched(&template),
        zones: group.zones.iter().map(|zone| zone.as_str().into()).collect(),
        subnets: group.subnets.clone(),
        image: template.image.clone(),
        template,
        kops: matches!(group.kind, Kind::Kops { .. }),
        allowed: allowed_types(&group.tags).unwrap_or_default(),
    };
    let report = cache.check_offerings(&query).await?;
    let mut outcomes =
        Vec::from_iter((!report.shortfalls.is_empty()).then(|| missing_offerings(group, &query, &report)));
    if !report.unknown.is_empty() {
        let why = format!("this account has no {} in {}", join_and(&report.unknown), aws.region());
        outcomes.push(
            zones_unknown(&group.address, &why)
                .with_fix("Check with the credentials and the region that apply the file."),
        );
    }
    Ok(outcomes)
}

fn missing_offerings(group: &Group, query: &OfferingQuery, report: &OfferingReport) -> Outcome {
    let gaps: String = report.shortfalls.iter().map(|shortfall| format!("{}. ", shortfall.gap)).collect();
    let substitutes = |UnavailableType { gap, choice }: &UnavailableType| match &choice.substitutes[..] {
        [] => format!(" No other type fits in place of {}.", gap.instance_type),
        fits => format!(
            " Substitutes for {}, best first: {}.",
            gap.instance_type,
            join_and(fits.iter().take(SUBSTITUTES_SHOWN))
        ),
    };
    let substitutes: String = report.shortfalls.iter().map(substitutes).collect();
    let lacks_all = |zone| {
        let lacked = |name: &TypeName| {
            report.shortfalls.iter().any(|it| it.gap.instance_type == *name && it.gap.zones.contains(zone))
        };
        query.types.iter().all(lacked)
    };
    let (reason, verdict) = if report.zones.iter().any(lacks_all) {
        (reason::ZONE_LACKS_TYPE, "Launches there will fail.")
    } else {
        (TYPE_GAP_COVERED, "Each zone offers another of the group's types.")
    };
    let (guess, confirm) = group.guess().unzip();
    let mut fix = Vec::from_iter(confirm.map(str::to_owned));
    if report.types == query.types {
        fix.push("Choose another instance type.".to_owned());
        let misses = report.shortfalls.iter().flat_map(|shortfall| &shortfall.choice.near_misses);
        fix.extend(misses.map(|miss| format!("  {miss}")));
    } else {
        fix.push(group.edit(&report.types));
        let eks_picks_image = query.image.is_none() && matches!(group.kind, Kind::NodeGroup);
        if !report.image_known && !eks_picks_image {
            fix.push("The image could not be read, so check that the substitute boots it.".to_owned());
        }
    }
    fix.extend(group.other_advice(&report.removable_zones));
    Outcome::new(Job::Launches, &group.address, reason, gaps + verdict + &guess.unwrap_or_default() + &substitutes)
        .with_fix(fix.join("\n"))
}
