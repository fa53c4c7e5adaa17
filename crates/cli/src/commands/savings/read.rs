//! Reads the history of every account and region in the table, and the prices that apply to it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use futures_util::try_join;
use remediator_core::capacity::GroupState;
use remediator_core::organization::account::Selection;
use remediator_core::organization::member::{MemberId, MemberState};
use remediator_core::outcome::Outcome;
use remediator_core::prices::PriceList;
use remediator_core::record::Heartbeat;
use remediator_core::savings::{self, HourlyPrices, Item, LiveGroups, LiveVolumes, VolumeHistory};
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::{Mode, Settings};
use remediator_core::volumes::retention::state::SnapshotRecord;
use remediator_engine::{Error, Platform};

use super::live;
use crate::account::Session;
use crate::changes::Changes;
use crate::members::MemberArgs;

const JOBS: [Job; 2] = [Job::Volumes, Job::Capacity];

#[derive(Default)]
pub struct History {
    pub by_account: BTreeMap<String, Vec<Item>>,
    pub prices: BTreeMap<String, PriceList>,
    pub hourly_prices: HourlyPrices,
    /// The instance types for which the Price List API gave no price.
    pub unpriced_types: BTreeSet<String>,
    /// Whether a function is in observe mode.
    pub has_forecast: bool,
    pub unreadable: Vec<Outcome>,
    /// Why an account's volumes or groups could not be read, by account.
    pub unreachable: BTreeMap<String, String>,
}

/// What the table holds about one account and region.
struct Records {
    changes: Changes,
    snapshots: Vec<SnapshotRecord>,
    /// The ARNs of the groups that slept at the last sweep.
    asleep: BTreeSet<String>,
    volumes_sweep: Option<Heartbeat>,
    capacity_sweep: Option<Heartbeat>,
}

impl Records {
    async fn read(member: &Session) -> Result<Self, Error> {
        let [volumes, capacity] = JOBS.map(|job| member.store(job));
        let (changes, snapshots, groups, volumes_sweep, capacity_sweep) = try_join!(
            Changes::load(member, &JOBS),
            volumes.list::<SnapshotRecord>(),
            capacity.list::<GroupState>(),
            member.heartbeat(Job::Volumes),
            member.heartbeat(Job::Capacity),
        )?;
        let asleep = groups.into_iter().filter_map(|(arn, stored)| {
            stored.ok()?.value.asleep().filter(|saved| !saved.woken_externally).map(|_| arn)
        });
        let snapshots = snapshots.into_values().flatten().map(|stored| stored.value).collect();
        Ok(Self { changes, snapshots, asleep: asleep.collect(), volumes_sweep, capacity_sweep })
    }
}

pub async fn history(session: &Session, members: &MemberArgs) -> anyhow::Result<History> {
    let scopes = members.filter.scopes(session).await?;
    let mut history = History::default();
    for (scope, records) in scopes.iter().zip(session.read_each(&scopes, Records::read).await) {
        history.add(session, members, scope, records?).await?;
    }
    let products: BTreeSet<_> = history.by_account.values().flatten().flat_map(Item::products).cloned().collect();
    for (region, name) in products {
        match session.aws.in_region(&region).hourly_price(&name).await {
            Some(price) => drop(history.hourly_prices.insert((region, name), price)),
            None => drop(history.unpriced_types.insert(name)),
        }
    }
    Ok(history)
}

impl History {
    async fn add(
        &mut self,
        session: &Session,
        members: &MemberArgs,
        scope: &Scope,
        Records { changes, snapshots, asleep, volumes_sweep, capacity_sweep }: Records,
    ) -> anyhow::Result<()> {
        let (Changes { entries, unreadable }, now) = (changes, session.aws.now());
        self.unreadable.extend(unreadable);
        let settings = |sweep: &Option<Heartbeat>| sweep.as_ref().and_then(|it| it.settings().ok());
        let observes =
            [&volumes_sweep, &capacity_sweep].map(|it| settings(it).is_some_and(|it| it.mode == Mode::Observe));
        let Settings { snapshot_retention, .. } = settings(&volumes_sweep).unwrap_or_default();
        let volumes =
            VolumeHistory::new(&entries, snapshots, snapshot_retention, now).map_err(|error| anyhow!(error))?;
        if entries.is_empty() && volumes.is_empty() && observes == [false; 2] {
            return Ok(());
        }
        self.has_forecast |= observes != [false; 2];
        let prices = session.aws.in_region(&scope.region).storage_prices().await;

        // Unless the group can be read, only a sweep shows that nobody has started it.
        let last_seen = capacity_sweep.iter().flat_map(|sweep| asleep.iter().map(|arn| (arn.clone(), sweep.at)));
        let mut groups =
            LiveGroups { region: scope.region.clone(), asleep_until: last_seen.collect(), groups: [].into() };
        let (mut live_volumes, mut items) = (LiveVolumes::default(), Vec::new());
        let (ids, arns) = (volumes.ids_to_read(), &savings::groups_to_read(&entries) | &asleep);
        if !ids.0.is_empty() || !arns.is_empty() || observes != [false; 2] {
            let read = async {
                for member in members.connect_enabled(session, vec![scope.clone()]).await? {
                    let forecast = async {
                        if observes[0] {
                            items.extend(live::planned_deletions(&member, &prices).await?);
                        }
                        if observes[1] {
                            items.extend(live::planned_sleeps(&member).await?);
                        }
                        anyhow::Ok(())
                    };
                    let results = [
                        live::volumes(&member.aws, &ids.0, &ids.1).await.map(|found| live_volumes = found),
                        live::add_groups(&member.aws, &arns, &mut groups).await,
                        Box::pin(forecast).await,
                    ];
                    results.into_iter().collect::<anyhow::Result<()>>()?;
                }
                anyhow::Ok(())
            };
            if let Err(error) = read.await {
                self.unreachable.insert(scope.account.clone(), format!("{error:#}"));
            }
        }
        items.extend(volumes.items(&live_volumes, &prices));
        items.extend(savings::sleeps(&entries, &groups, now));
        self.by_account.entry(scope.account.clone()).or_default().extend(items);
        self.prices.insert(scope.region.clone(), prices);
        Ok(())
    }
}

/// The names that a hub has recorded, or else those in Organizations. A name is optional, so no error is reported.
pub async fn account_names(session: &Session, history: &History) -> BTreeMap<String, String> {
    let mut names = BTreeMap::new();
    for job in JOBS {
        let members = session.hub_store(job).list::<MemberState>().await.unwrap_or_default().into_iter();
        names
            .extend(members.filter_map(|(id, stored)| Some((MemberId::parse(&id)?.account, stored.ok()?.value.name?))));
    }
    if !history.by_account.keys().all(|id| names.contains_key(id)) {
        let listed = session.aws.accounts(&Selection::default()).await.unwrap_or_default();
        names.extend(listed.into_iter().filter_map(|account| Some((account.id, account.name?))));
    }
    names
}
