//! What a scan found, in the form that every output format uses.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_core::kubernetes::classify::{Classification, State};
use remediator_core::kubernetes::reason::VOLUME_REFERENCED;
use remediator_core::kubernetes::tags::claim_path;
use remediator_core::organization::account::Account;
use remediator_core::outcome::Outcome;
use remediator_core::prices::{self, PriceList};
use remediator_core::reason::Status;
use remediator_core::scan::dollars;
use remediator_core::scan::usage::Usage;
use remediator_core::tags::Tags;
use remediator_core::text;
use remediator_core::volumes::reason::OTHER_OWNER;
use remediator_core::volumes::spec::VolumeSpec;
use serde::Serialize;

use super::scheduled::Scheduled;
use super::waste::Waste;

/// More findings of one kind than this are shown as a count and an example.
pub const MAX_UNGROUPED: usize = 3;
/// The rows of a table in the text, without `--all`.
pub const MAX_ROWS: usize = 10;
pub const OPT_IN_ADVICE: &str = "To opt in many volumes, run this scan with `--format csv > volumes.csv`, write yes \
    in the `delete` column of those that you do not need, and run `remediator opt-in --from volumes.csv`.";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    /// Only with `--org`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    pub region: String,
}

impl Place {
    /// In the caller's account.
    pub fn of_region(region: &str) -> Self {
        Self { account: None, region: region.to_owned() }
    }
}

#[derive(Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub place: Place,
    /// For a finding that stands for several failures: where they were.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<Place>,
    /// For a volume that is kept for Kubernetes. The advice for one state is wrong for another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes_state: Option<State>,
}

impl Finding {
    pub fn new(outcome: Outcome, place: Place) -> Self {
        Self { outcome, place, places: Vec::new(), kubernetes_state: None }
    }

    pub fn all_places(&self) -> &[Place] {
        if self.places.is_empty() { std::slice::from_ref(&self.place) } else { &self.places }
    }

    /// `other-owner`, or `other-owner, released`.
    pub fn kind(&self) -> String {
        let code = self.outcome.reason.code;
        self.kubernetes_state.map_or_else(|| code.to_owned(), |state| format!("{code}, {state}"))
    }
}

/// Whether the `volumes` function may delete a volume.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cleanup {
    Allowed,
    NeedsTag,
    Never,
}

impl Cleanup {
    pub fn label(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::NeedsTag => "needs a tag",
            Self::Never => "kept",
        }
    }
}

#[derive(Serialize)]
pub struct Volume {
    pub id: String,
    pub name: Option<String>,
    /// Only with `--org`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    pub region: String,
    pub zone: String,
    pub owner: Option<String>,
    #[serde(rename = "type")]
    pub volume_type: String,
    pub gib: u32,
    /// Absent for a type that the price table lacks.
    #[serde(rename = "estimated_monthly_usd", with = "dollars")]
    pub cents: Option<u64>,
    pub cleanup: Cleanup,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<Classification>,
    pub created_at: Option<Timestamp>,
    #[serde(flatten)]
    pub usage: Usage,
    pub tags: Tags,
    #[serde(skip)]
    pub arn: String,
    #[serde(skip)]
    pub spec: VolumeSpec,
    /// Whether an AWS service manages it. It may then send no metrics while it is in use.
    #[serde(skip)]
    pub has_operator: bool,
}

impl Volume {
    pub fn in_account(self, account: &str) -> Self {
        Self { account: Some(account.to_owned()), ..self }
    }

    pub fn owner(&self) -> &str {
        self.owner.as_deref().unwrap_or("unknown")
    }

    pub fn age_in_days(&self, now: Timestamp) -> Option<i64> {
        Some(now.duration_since(self.created_at?).as_hours().max(0) / 24)
    }

    /// `412d`.
    pub fn age(&self, now: Timestamp) -> String {
        self.age_in_days(now).map(|days| format!("{days}d")).unwrap_or_default()
    }

    /// Its Kubernetes claim, or else its Name.
    pub fn label(&self) -> String {
        let path =
            |it: &Classification| claim_path(it.cluster.as_deref(), it.namespace.as_deref(), it.claim.as_deref());
        self.kubernetes.as_ref().and_then(path).or_else(|| self.name.clone()).unwrap_or_default()
    }

    pub fn last_used_on(&self) -> Option<String> {
        self.usage.last_used_at.map(|at| at.strftime("%F").to_string())
    }

    /// A date, `none seen` or `unknown`.
    pub fn last_use(&self) -> String {
        self.last_used_on().unwrap_or_else(|| self.usage.unused_since.map_or("unknown", |_| "none seen").to_owned())
    }

    pub fn unused_days(&self, now: Timestamp) -> Option<i64> {
        Some(now.duration_since(self.usage.unused_since?).as_hours().max(0) / 24)
    }

    /// `admin/alice` for a role's session, or a user's name.
    pub fn creator(&self) -> &str {
        let arn = self.usage.creator.as_deref().unwrap_or_default();
        arn.split_once('/').map_or(arn, |(_, name)| name)
    }

    /// `env=dev, Team=data`. The Name has its own column.
    pub fn other_tags(&self) -> String {
        let pairs = self.tags.iter().filter(|(key, _)| *key != "Name").map(|(key, value)| format!("{key}={value}"));
        pairs.collect::<Vec<_>>().join(", ")
    }

    pub fn cost(&self) -> String {
        self.cents.map_or_else(|| "no price".to_owned(), prices::dollars)
    }
}

/// The unattached volumes of one cluster that are in one state.
pub struct ClusterRow<'r> {
    /// Only with `--org`.
    pub account: Option<&'r str>,
    pub region: &'r str,
    pub cluster: &'r str,
    pub state: State,
    pub count: usize,
    pub cents: u64,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(rename = "outcomes")]
    pub findings: Vec<Finding>,
    #[serde(rename = "unattached_volumes")]
    pub volumes: Vec<Volume>,
    #[serde(rename = "scheduled_groups")]
    pub scheduled: Vec<Scheduled>,
    #[serde(flatten)]
    pub waste: Waste,
    /// The caller's.
    pub account: String,
    /// With `--org`, every account that was to be scanned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accounts: Vec<Account>,
    pub regions: Vec<String>,
    pub scanned_at: Timestamp,
    pub price_basis: String,
}

impl Report {
    /// Takes the prices of each region that has something to price.
    pub fn set_prices(&mut self, lists: &BTreeMap<String, PriceList>) {
        for volume in &mut self.volumes {
            volume.cents = lists.get(&volume.region).and_then(|list| list.monthly_cents(&volume.spec));
        }
        for waste in &mut self.waste.0 {
            lists.get(&waste.region).into_iter().for_each(|list| waste.set_prices(list));
        }
        self.price_basis = prices::basis(lists);
    }

    /// Gives owners that differ only in letter case their most common spelling.
    pub fn merge_owners(&mut self) {
        let mut spellings = BTreeMap::<_, BTreeMap<_, usize>>::new();
        for owner in self.volumes.iter().filter_map(|volume| volume.owner.clone()) {
            *spellings.entry(owner.to_lowercase()).or_default().entry(owner).or_default() += 1;
        }
        for owner in self.volumes.iter_mut().filter_map(|volume| volume.owner.as_mut()) {
            if let Some((spelling, _)) = spellings[&owner.to_lowercase()].iter().max_by_key(|(_, count)| **count) {
                owner.clone_from(spelling);
            }
        }
    }

    pub fn add_kubernetes_states(&mut self) {
        let states =
            BTreeMap::from_iter(self.volumes.iter().filter_map(|it| Some((&it.arn, it.kubernetes.as_ref()?.state))));
        for finding in
            self.findings.iter_mut().filter(|it| [OTHER_OWNER, VOLUME_REFERENCED].contains(&it.outcome.reason))
        {
            finding.kubernetes_state = states.get(&finding.outcome.resource).copied();
        }
    }

    /// The findings of each kind, the most urgent kind first.
    pub fn groups(&self) -> Vec<Vec<&Finding>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for finding in &self.findings {
            groups.entry((Reverse(finding.outcome.status), finding.kind())).or_default().push(finding);
        }
        groups.into_values().collect()
    }

    /// The monthly cost of each kind of cleanup, and its label with the number of volumes.
    pub fn sums(&self) -> [(String, String); 3] {
        [(Cleanup::Allowed, "already opted in"), (Cleanup::NeedsTag, "needs a tag"), (Cleanup::Never, "kept")].map(
            |(cleanup, label)| {
                let count = self.volumes.iter().filter(|volume| volume.cleanup == cleanup).count();
                let cost = prices::dollars(self.cents(|volume| volume.cleanup == cleanup));
                (cost, format!("{label} ({})", text::pluralize(count, "volume")))
            },
        )
    }

    /// The most urgent finding and the most expensive volume come first.
    pub fn sort(&mut self) {
        let order = |Finding { outcome, place, .. }: &Finding| {
            (
                Reverse(outcome.status),
                place.clone(),
                outcome.resource.clone(),
                outcome.reason.code,
                outcome.message.clone(),
            )
        };
        self.findings.sort_by_cached_key(order);
        // Two jobs can find the same problem, such as a misspelt tag on an Auto Scaling group.
        self.findings.dedup_by(|a, b| order(a) == order(b));
        self.accounts.sort_by(|a, b| a.id.cmp(&b.id));
        self.scheduled.sort_by_cached_key(|row| (row.account.clone(), row.region.clone(), row.group.name.clone()));
        self.volumes.sort_by(|a, b| b.cents.cmp(&a.cents).then_with(|| a.id.cmp(&b.id)));
    }

    /// How many findings have each status that occurs, the most urgent first.
    pub fn counts(&self) -> Vec<(Status, usize)> {
        Status::counts(self.findings.iter().map(|finding| finding.outcome.status))
    }

    pub fn is_partial(&self) -> bool {
        self.findings.iter().any(|finding| finding.outcome.status == Status::Failed)
    }

    /// The monthly cost of the volumes that match.
    pub fn cents(&self, matches: impl Fn(&Volume) -> bool) -> u64 {
        self.volumes.iter().filter(|volume| matches(volume)).filter_map(|volume| volume.cents).sum()
    }

    /// The volumes of Kubernetes, by account, region, cluster and state.
    pub fn clusters(&self) -> Vec<ClusterRow<'_>> {
        let mut rows = BTreeMap::new();
        for (volume, kubernetes) in self.volumes.iter().filter_map(|it| Some((it, it.kubernetes.as_ref()?))) {
            let (account, region, state) = (volume.account.as_deref(), volume.region.as_str(), kubernetes.state);
            let cluster = kubernetes.cluster.as_deref().unwrap_or("(not in the tags)");
            let empty = ClusterRow { account, region, cluster, state, count: 0, cents: 0 };
            let row = rows.entry((account, region, cluster, state)).or_insert(empty);
            row.count += 1;
            row.cents += volume.cents.unwrap_or(0);
        }
        rows.into_values().collect()
    }

    pub fn gib(&self) -> u64 {
        self.volumes.iter().map(|volume| u64::from(volume.gib)).sum()
    }
}
