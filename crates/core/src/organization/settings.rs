//! The settings that turn a function into a hub.

use std::collections::BTreeSet;

use super::account::{Selection, parse_account_id, parse_region, parse_role_name, parse_unit_id};
use crate::settings::SettingError;

const MEMBER_ROLE: Variable = Variable("REMEDIATOR_MEMBER_ROLE", "the name of the IAM role to assume in members");
const QUEUE_URL: Variable = Variable("REMEDIATOR_QUEUE_URL", "the URL of a standard SQS queue");
const REGIONS: Variable = Variable("REMEDIATOR_REGIONS", "regions such as us-east-1, separated by commas");
const ACCOUNTS: Variable = Variable("REMEDIATOR_ACCOUNTS", "account ids and OU ids, separated by commas");
const EXCLUDED: Variable = Variable("REMEDIATOR_EXCLUDE_ACCOUNTS", "account ids and OU ids, separated by commas");
const MAX_DELETES: Variable = Variable("REMEDIATOR_MAX_ORG_DELETES_PER_DAY", "a whole number, 0 or more");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HubSettings {
    pub member_role: String,
    pub queue_url: String,
    pub regions: BTreeSet<String>,
    pub selection: Selection,
    /// For all accounts together, in addition to the limit of each account and region.
    pub max_deletes_per_day: Option<u32>,
}

impl HubSettings {
    /// `None` for a single-account deployment. An empty value counts as unset.
    pub fn read(lookup: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, SettingError> {
        let member_role = MEMBER_ROLE.read(&lookup, |text| parse_role_name(text).ok())?;
        let queue_url = QUEUE_URL.read(&lookup, queue_url)?;
        let regions = REGIONS.read(&lookup, |text| items(text)?.map(|item| parse_region(item).ok()).collect())?;
        let (included, excluded) = (ACCOUNTS.read(&lookup, ids)?, EXCLUDED.read(&lookup, ids)?);
        let max_deletes_per_day = MAX_DELETES.read(&lookup, |text| text.parse().ok())?;
        // With only some of them set, the function would serve its own account while it looks like a hub.
        let has_selection = regions.is_some() || included.is_some() || excluded.is_some();
        let is_hub = member_role.is_some() || queue_url.is_some() || has_selection;
        if !is_hub && max_deletes_per_day.is_none() {
            return Ok(None);
        }
        let ((accounts, units), (excluded_accounts, excluded_units)) =
            (included.unwrap_or_default(), excluded.unwrap_or_default());
        Ok(Some(Self {
            member_role: member_role.ok_or(MEMBER_ROLE.missing())?,
            queue_url: queue_url.ok_or(QUEUE_URL.missing())?,
            regions: regions.ok_or(REGIONS.missing())?,
            selection: Selection { accounts, units, excluded_accounts, excluded_units },
            max_deletes_per_day,
        }))
    }
}

/// A name, and what its value must be.
struct Variable(&'static str, &'static str);

impl Variable {
    fn read<T>(
        &self,
        lookup: impl Fn(&str) -> Option<String>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, SettingError> {
        let Some(value) = lookup(self.0).filter(|value| !value.trim().is_empty()) else { return Ok(None) };
        parse(value.trim()).map(Some).ok_or(SettingError::Invalid { name: self.0, value, expected: self.1 })
    }

    fn missing(&self) -> SettingError {
        SettingError::Missing { name: self.0, expected: self.1 }
    }
}

/// `None` for a list of only commas, which must not select the whole organization.
fn items(text: &str) -> Option<impl Iterator<Item = &str>> {
    let mut items = text.split(',').map(str::trim).filter(|item| !item.is_empty()).peekable();
    items.peek().is_some().then_some(items)
}

/// The account ids and the unit ids of a list.
fn ids(text: &str) -> Option<(BTreeSet<String>, BTreeSet<String>)> {
    let (mut accounts, mut units) = (BTreeSet::new(), BTreeSet::new());
    for item in items(text)? {
        match parse_account_id(item) {
            Ok(id) => accounts.insert(id),
            Err(_) => units.insert(parse_unit_id(item).ok()?),
        };
    }
    Some((accounts, units))
}

fn queue_url(text: &str) -> Option<String> {
    (text.contains("://") && !text.ends_with(".fifo")).then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn with(name: &str, value: &str) -> Result<Option<HubSettings>, SettingError> {
        let valid = [(MEMBER_ROLE.0, "member"), (QUEUE_URL.0, "https://sqs/1/q"), (REGIONS.0, "us-east-1")];
        let variables: BTreeMap<_, _> = valid.into_iter().chain([(name, value)]).collect();
        HubSettings::read(|name| variables.get(name).map(|value| (*value).to_owned()))
    }

    #[test]
    fn a_list_may_have_spaces_and_a_last_comma() {
        let settings = with(ACCOUNTS.0, " 1111-2222-3333, ou-ab12-cd34ef56,\n").expect("valid").expect("a hub");
        assert_eq!(Vec::from_iter(settings.selection.accounts), ["111122223333"]);
        assert_eq!(Vec::from_iter(settings.selection.units), ["ou-ab12-cd34ef56"]);
        assert_eq!(HubSettings::read(|_| Some(String::new())), Ok(None));
    }

    #[test]
    fn a_bad_or_missing_value_names_its_variable() {
        for (Variable(name, _), value) in [
            (MEMBER_ROLE, ""),
            (MEMBER_ROLE, "arn:aws:iam::1:role/member"),
            (QUEUE_URL, ""),
            (QUEUE_URL, "arn:aws:sqs:us-east-1:1:q"),
            (QUEUE_URL, "https://sqs/1/q.fifo"),
            (REGIONS, ""),
            (REGIONS, "us-east-1a"),
            (ACCOUNTS, ","),
            (ACCOUNTS, "11112222333"),
            (EXCLUDED, "production"),
            (MAX_DELETES, "-1"),
        ] {
            let error = with(name, value).expect_err(name).to_string();
            assert!(error.starts_with(name), "{error}");
        }
    }
}
