//! Asks AWS whether each group's zones offer its instance types.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use remediator_check::{Group, Kind, Placement, reason, redacted, zones_unknown};
use remediator_core::launches::reason::TYPE_GAP_COVERED;
use remediator_core::launches::{TypeName, allowed_types};
use remediator_core::outcome::Outcome;
use remediator_core::reason::ACCESS_DENIED;
use remediator_core::scope::Job;
use remediator_core::text::join_and;
use remediator_engine::launches::{LaunchesApi, OfferingQuery, OfferingReport, UnavailableType};
use remediator_engine::{AwsError, CONCURRENCY, Error};

use super::region::{Coverage, Places, Region};
use crate::account::AwsArgs;

const SUBSTITUTES_SHOWN: usize = 3;
const OR_OFFLINE: &str = "To skip this check, pass --offline.";

pub fn skipped_offline(groups: &[Group]) -> Vec<Outcome> {
    let message = "Not checked, because of --offline: whether its zones offer its instance types.";
    let skipped = |group: &Group| Outcome::new(Job::Launches, &group.address, reason::OFFLINE, message);
    groups.iter().map(|group| group.unknown_zones().unwrap_or_else(|| skipped(group))).collect()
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
    let session = match args.connect(None).await {
        Ok(session) => session,
        // One outcome for the region's groups. The checks that need no AWS are still shown.
        Err(error) => {
            let (optional, groups): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| is_optional(group));
            let mut outcomes = Vec::from_iter(
                optional.into_iter().map(|it| unchecked(it, "AWS cannot be reached with these credentials")),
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
    let region = Region::new(&session.aws);
    let check = async |group: &Group| {
        let outcomes = match check_group(&region, group).await {
            Ok(outcomes) => outcomes,
            Err(error) if is_optional(group) => vec![unchecked(group, &error.to_string())],
            Err(error) => vec![Error::from(error).outcome(Job::Launches, &group.address)],
        };
        if group.is_sensitive() { outcomes.iter().map(redacted).collect() } else { outcomes }
    };
    stream::iter(groups).map(check).buffered(CONCURRENCY).concat().await
}

/// A file that has only single instances, and groups whose zones it does not show, needs no access to AWS to pass.
fn is_optional(group: &Group) -> bool {
    matches!(group.kind, Kind::Instance) || group.placement != Placement::Listed
}

fn unchecked(group: &Group, why: &str) -> Outcome {
    let without_aws = || zones_unknown(&group.address, why.trim_end_matches('.')).with_fix(OR_OFFLINE);
    group.unknown_zones().unwrap_or_else(without_aws)
}

async fn check_group(region: &Region<'_>, group: &Group) -> Result<Vec<Outcome>, AwsError> {
    let aws = region.aws;
    let template = match &group.template {
        Some(template) => aws.launch_template(template, false).await?,
        None => Some(group.template_data.clone()),
    };
    if template.is_none() && group.types.is_empty() {
        return Ok(vec![zones_unknown(&group.address, &format!("its launch template is not in {}", aws.region()))]);
    }
    let template = template.unwrap_or_default();
    let Places { zones, subnets, mut unknown } = region.places(group).await?;
    let query = OfferingQuery {
        types: group.launched(&template),
        zones,
        subnets,
        image: template.image.clone(),
        template,
        kops: matches!(group.kind, Kind::Kops { .. }),
        allowed: allowed_types(&group.tags).unwrap_or_default(),
    };
    if query.zones.is_empty() && query.subnets.is_empty() && unknown.is_empty() {
        return check_in_any_zone(region, group, query).await;
    }
    let report = region.cache.check_offerings(&query).await?;
    let mut outcomes =
        Vec::from_iter((!report.shortfalls.is_empty()).then(|| missing_offerings(group, &query, &report)));
    unknown.extend(report.unknown);
    if !unknown.is_empty() {
        let why = format!("this account has no {} in {}", join_and(&unknown), aws.region());
        outcomes.push(
            zones_unknown(&group.address, &why)
                .with_fix("Check with the credentials and the region that apply the file."),
        );
    }
    Ok(outcomes)
}

/// Without its zones, only a type that the whole region lacks is certain to fail.
async fn check_in_any_zone(region: &Region<'_>, group: &Group, query: OfferingQuery) -> Result<Vec<Outcome>, AwsError> {
    let Coverage { zones, lacking, is_complete } = region.coverage(&query.types).await?;
    let offered: Vec<_> = query.types.iter().filter(|name| !lacking.contains(name)).cloned().collect();
    let is_settled =
        (offered.is_empty() && !lacking.is_empty()) || (is_complete && group.placement == Placement::Regional);
    let mut outcomes = Vec::from_iter(group.unknown_zones().filter(|_| !is_settled));
    if !lacking.is_empty() {
        let mut report =
            region.cache.check_offerings(&OfferingQuery { types: lacking.clone(), zones, ..query.clone() }).await?;
        report.types = match report.types == lacking {
            true => query.types.clone(),
            false => offered.iter().chain(report.types.iter().filter(|it| !offered.contains(it))).cloned().collect(),
        };
        outcomes.push(missing_offerings(group, &query, &report));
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
