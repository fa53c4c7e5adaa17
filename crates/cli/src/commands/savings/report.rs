//! The savings, in the form that every output format uses.

use std::collections::BTreeMap;

use remediator_core::outcome::Outcome;
use remediator_core::prices;
use remediator_core::savings::{Forecast, Item, Month, Totals};
use remediator_core::text::{escape_line, join_and_truncated, pluralize};
use serde::Serialize;

use super::read::History;

const MONTHS_SHOWN: usize = 12;

/// What the month is divided by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum By {
    Account,
    Tag(String),
}

impl By {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.trim().split_once(':') {
            None if text.trim() == "account" => Ok(Self::Account),
            Some(("tag", key)) if !key.trim().is_empty() => Ok(Self::Tag(key.trim().to_owned())),
            _ => Err("expected account or tag:KEY, such as tag:Team"),
        }
    }
}

/// The month of one account, or of one value of a tag.
#[derive(Clone, Serialize)]
pub struct Part {
    /// The account's id or the tag's value. `None` for what lacks the tag.
    pub key: Option<String>,
    /// The account's name, if it is known.
    pub name: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
    pub forecast: Option<Forecast>,
}

impl Part {
    /// On one line.
    pub fn label(&self) -> String {
        let key = self.key.as_deref().unwrap_or("(no tag)");
        escape_line(&self.name.as_ref().map_or_else(|| key.to_owned(), |name| format!("{key} ({name})"))).into_owned()
    }
}

#[derive(Serialize)]
pub struct AccountPart {
    account: String,
    #[serde(flatten)]
    part: Part,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub totals: Totals,
    /// Only in observe mode.
    pub forecast: Option<Forecast>,
    /// The first month of the running total.
    pub since: Month,
    /// The year that ends with this month, oldest first, from the first month that has a figure.
    pub months: Vec<Totals>,
    /// This month, for each account that has a history.
    accounts: Vec<AccountPart>,
    /// `account` or `tag:KEY`. Without `--by`, it is `account` if there are several.
    pub by: Option<String>,
    /// The highest net saving first.
    pub groups: Vec<Part>,
    pub price_basis: String,
    /// What the figures leave out.
    pub notes: Vec<String>,
    /// The history entries that cannot be read.
    pub outcomes: Vec<Outcome>,
}

impl Report {
    pub fn new(month: Month, by: Option<By>, history: History, names: &BTreeMap<String, String>) -> Self {
        let forecast = |items: &[&Item]| history.has_forecast.then(|| Forecast::new(items, &history.hourly_prices));
        let part = |key: Option<&str>, name: Option<&String>, items: Vec<&Item>| Part {
            key: key.map(str::to_owned),
            name: name.cloned(),
            totals: Totals::until(month, &items, &history.hourly_prices).1,
            forecast: forecast(&items),
        };
        let all: Vec<_> = history.by_account.values().flatten().collect();
        let (mut months, totals) = Totals::until(month, &all, &history.hourly_prices);
        months.push(totals.clone());
        let since = months[0].month;
        months.drain(..months.len().saturating_sub(MONTHS_SHOWN));

        let accounts = history.by_account.iter().map(|(id, items)| AccountPart {
            account: id.clone(),
            part: part(Some(id), names.get(id), items.iter().collect()),
        });
        let accounts: Vec<_> = accounts.collect();
        let (by, mut groups): (_, Vec<_>) = match by.or((accounts.len() > 1).then_some(By::Account)) {
            None => (None, Vec::new()),
            Some(By::Account) => (Some("account".to_owned()), accounts.iter().map(|it| it.part.clone()).collect()),
            Some(By::Tag(key)) => {
                let mut by_value = BTreeMap::<_, Vec<_>>::new();
                all.iter().for_each(|item| by_value.entry(item.tag(&key)).or_default().push(*item));
                let parts = by_value.into_iter().map(|(value, items)| part(value, None, items));
                (Some(format!("tag:{key}")), parts.collect())
            }
        };
        let rank = |part: &Part| (part.totals.total.net_usd, part.forecast.as_ref().map_or(0.0, |it| it.monthly_usd));
        groups.sort_by(|a, b| rank(b).0.total_cmp(&rank(a).0).then(rank(b).1.total_cmp(&rank(a).1)));

        let forecast = forecast(&all);
        let (notes, price_basis) = (notes(&history, &totals, forecast.as_ref()), prices::basis(&history.prices));
        Self { totals, forecast, since, months, accounts, by, groups, price_basis, notes, outcomes: history.unreadable }
    }

    /// The heading of the column that names each of the `groups`.
    pub fn group_title(&self) -> Option<String> {
        let by = self.by.as_deref()?;
        Some(by.strip_prefix("tag:").map_or_else(|| "Account".to_owned(), |key| escape_line(key).into_owned()))
    }
}

fn notes(history: &History, totals: &Totals, forecast: Option<&Forecast>) -> Vec<String> {
    let Totals { all_volumes, snapshots, nodes, .. } = totals;
    let left_out = |count: usize, noun: &str, why: &str| {
        (count > 0).then(|| format!("Left out, because {why}: {}.", pluralize(count, noun)))
    };
    let why_unpriced = match &Vec::from_iter(&history.unpriced_types)[..] {
        [] => "their instance type is not known".to_owned(),
        types => format!("the Price List API gave no price for {}", join_and_truncated(types)),
    };
    let unreachable = history.unreachable.values().next().map(|cause| {
        format!(
            "The volumes and groups of {} could not all be read, so the forecast, a restore or a start that the history \
             lacks may be missing: {cause}",
            join_and_truncated(&Vec::from_iter(history.unreachable.keys()))
        )
    });
    let notes = [
        (nodes.unpriced_hours > 0.0)
            .then(|| format!("{} node-hours have no price: {why_unpriced}.", nodes.unpriced_hours)),
        left_out(all_volumes.volumes.unpriced, "volume", "the type has no price"),
        left_out(snapshots.unpriced, "snapshot", "the size or the region's price is not known"),
        left_out(nodes.sleeps_without_end, "sleep", "something else started or deleted the group"),
        left_out(forecast.map_or(0, |it| it.unpriced), "resource", "the forecast has no price for the type"),
        left_out(history.unreadable.len(), "history record", "of an error in the table (see --format json)"),
        unreachable,
    ];
    notes.into_iter().flatten().map(|note| escape_line(&note).into_owned()).collect()
}
