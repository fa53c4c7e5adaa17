//! Reads the history of every account and region in the table, and the prices that apply to it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use futures_util::{StreamExt, stream};
use remediator_aws::Aws;
use remediator_core::capacity::GroupId;
use remediator_core::launches::{LaunchSource, TypeName};
use remediator_core::outcome::Outcome;
use remediator_core::prices::PriceList;
use remediator_core::savings::{self, Deletion, Sleep};
use remediator_core::scope::{Job, Scope, short_name};
use remediator_core::text;
use remediator_engine::capacity::{self, CapacityApi};
use remediator_engine::launches::LaunchesApi;
use remediator_engine::{AwsError, CONCURRENCY, Error, Platform};

use crate::account::Session;
use crate::changes::Changes;
use crate::members::MemberArgs;

#[derive(Default)]
pub struct History {
    pub by_account: BTreeMap<String, (Vec<Deletion>, Vec<Sleep>)>,
    pub prices: BTreeMap<String, PriceList>,
    pub unreadable: Vec<Outcome>,
    /// Why the first group that has no price has none.
    pub unpriced_cause: Option<String>,
}

pub async fn history(session: &Session, members: &MemberArgs) -> anyhow::Result<History> {
    let (scopes, now) = (members.filter.scopes(session).await?, session.aws.now());
    let read = async |member: &Session| {
        let changes = Changes::load(member, &[Job::Volumes, Job::Capacity]).await?;
        let asleep = capacity::asleep(&member.store(Job::Capacity)).await?;
        Ok::<_, Error>((changes, asleep.into_iter().flatten().map(|group| group.arn).collect::<BTreeSet<_>>()))
    };
    let mut history = History::default();
    for (scope, found) in scopes.iter().zip(session.read_each(&scopes, read).await) {
        let (Changes { entries, unreadable }, asleep) = found?;
        history.unreadable.extend(unreadable);
        if entries.is_empty() {
            continue;
        }
        let prices = session.aws.in_region(&scope.region).storage_prices().await;
        let mut sleeps = savings::sleeps(&entries, &asleep, now);
        let cause = add_prices(session, members, scope, &mut sleeps).await;
        history.unpriced_cause = history.unpriced_cause.or(cause);
        let (deletions, all_sleeps) = history.by_account.entry(scope.account.clone()).or_default();
        deletions.extend(savings::deletions(&entries, &prices, now).map_err(|error| anyhow!(error))?);
        all_sleeps.extend(sleeps);
        history.prices.insert(scope.region.clone(), prices);
    }
    Ok(history)
}

/// The history has no instance types, so each group's present type is used. Returns why a price is missing.
async fn add_prices(session: &Session, members: &MemberArgs, scope: &Scope, sleeps: &mut [Sleep]) -> Option<String> {
    let groups: BTreeSet<_> = sleeps.iter().map(|sleep| sleep.group.clone()).collect();
    groups.first()?;
    let member = match members.connect(session, scope.clone()).await {
        Ok(member) => member,
        Err(error) => return Some(format!("{error:#}")),
    };
    let read = async |group: String| (instance_type(&member.aws, &group).await, group);
    let types: Vec<_> = stream::iter(groups).map(read).buffered(CONCURRENCY).collect().await;
    let (price_list, mut cause) = (session.aws.in_region(&scope.region), None);
    for (found, group) in types {
        let price = match found {
            Ok(Some(name)) => price_list
                .hourly_price(name.as_str())
                .await
                .ok_or_else(|| format!("the Price List API gave no price for {name}")),
            Ok(None) => Err(format!("{} is deleted, or names no instance type", text::escape_line(short_name(&group)))),
            Err(error) => Err(error.to_string()),
        };
        sleeps
            .iter_mut()
            .filter(|sleep| sleep.group == group)
            .for_each(|sleep| sleep.hourly_price = price.clone().ok());
        cause = cause.or(price.err());
    }
    cause
}

/// The first type that the group launches.
async fn instance_type(aws: &Aws, arn: &str) -> Result<Option<TypeName>, AwsError> {
    let name = match GroupId::parse(arn) {
        Some(GroupId::Nodegroup { cluster, name }) => aws.nodegroup(&cluster, &name).await?.asg,
        Some(GroupId::Asg(name)) => Some(name),
        None => None,
    };
    let Some(name) = name else { return Ok(None) };
    let Some(source) = aws.launch_group(&name).await?.and_then(|group| group.source) else { return Ok(None) };
    let data = match (source.override_types().into_iter().next(), source.template(), &source) {
        (Some(first), ..) => return Ok(Some(first)),
        (None, Some(template), _) => aws.launch_template(template, false).await?,
        (None, None, LaunchSource::Configuration(name)) => {
            aws.launch_configurations(Some(name)).await?.pop().map(|(_, data)| data)
        }
        (None, None, _) => None,
    };
    Ok(data.and_then(|data| data.instance_type))
}
