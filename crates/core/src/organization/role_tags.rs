//! The settings that a member account chooses with tags on its role.

use crate::settings::{self, Mode, SettingError, Settings};

const MODE_TAG: &str = "remediator:mode";
const TOPIC_TAG: &str = "remediator:topic";

/// Each tag that replaces a setting of the hub in the role's account, with the variable of that setting.
const OVERRIDES: &[(&str, &str)] = &[
    ("remediator:grace", settings::GRACE),
    ("remediator:snapshot-retention", settings::SNAPSHOT_RETENTION),
    ("remediator:max-deletes-per-day", settings::MAX_DELETES_PER_DAY),
    ("remediator:recycle-bin-days", settings::RECYCLE_BIN_DAYS),
];

/// The hub's value of one of these may delete sooner or more than the account has asked for.
const LIMITS: [&str; 3] = [settings::GRACE, settings::SNAPSHOT_RETENTION, settings::MAX_DELETES_PER_DAY];

/// A tag whose value cannot be read.
#[derive(Debug, PartialEq, Eq)]
pub struct InvalidTag {
    pub key: &'static str,
    pub value: String,
    pub expected: &'static str,
    /// Whether the account is only observed. Otherwise the hub's setting applies.
    pub stops_changes: bool,
}

/// The settings in a member whose role has these tags. Enforce mode needs both the hub's setting and the tag.
pub fn member_settings(hub: &Settings, tags: &[(String, String)]) -> (Settings, Vec<InvalidTag>) {
    // IAM's tag keys are not case sensitive.
    let value = |key: &str| {
        let (_, value) = tags.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?;
        Some(value.trim()).filter(|value| !value.is_empty())
    };
    let (mut settings, mut invalid) = (hub.clone(), Vec::new());
    if value(MODE_TAG).and_then(|mode| mode.parse().ok()) != Some(Mode::Enforce) {
        settings.mode = Mode::Observe;
    }
    for &(key, variable) in OVERRIDES {
        let Some(value) = value(key) else { continue };
        let mut variables = settings.variables();
        variables.insert(variable.to_owned(), value.to_owned());
        match Settings::read(|name| variables.get(name).cloned()) {
            Ok(overridden) => settings = overridden,
            Err(SettingError::Invalid { expected, .. } | SettingError::Missing { expected, .. }) => {
                let stops_changes = LIMITS.contains(&variable);
                if stops_changes {
                    settings.mode = Mode::Observe;
                }
                invalid.push(InvalidTag { key, value: value.to_owned(), expected, stops_changes });
            }
        }
    }
    (settings, invalid)
}

/// The topic that gets the member's notices as well as the hub's topic.
pub fn member_topic(hub: &Settings, tags: &[(String, String)]) -> Result<Option<String>, InvalidTag> {
    let Some((_, value)) = tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(TOPIC_TAG)) else { return Ok(None) };
    let mut variables = hub.variables();
    variables.insert(settings::TOPIC_ARN.to_owned(), value.clone());
    match Settings::read(|name| variables.get(name).cloned()) {
        Ok(own) => Ok(own.topic_arn.filter(|topic| hub.topic_arn.as_ref() != Some(topic))),
        Err(SettingError::Invalid { expected, .. } | SettingError::Missing { expected, .. }) => {
            Err(InvalidTag { key: TOPIC_TAG, value: value.clone(), expected, stops_changes: false })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::days;

    #[test]
    fn an_account_chooses_its_limits_and_is_only_observed_while_one_is_invalid() {
        let hub = Settings { mode: Mode::Enforce, table: Some("state".into()), ..Settings::default() };
        let with = |[grace, retention, deletes]: [&str; 3]| {
            let tags = [
                (MODE_TAG, "enforce"),
                ("remediator:grace", grace),
                ("remediator:snapshot-retention", retention),
                ("remediator:max-deletes-per-day", deletes),
            ];
            member_settings(&hub, &tags.map(|(key, value)| (key.to_owned(), value.to_owned()))).0
        };
        let chosen = Settings { grace: days(30), snapshot_retention: days(1), max_deletes_per_day: 0, ..hub.clone() };
        assert_eq!((with(["30d", "1d", "0"]), with(["", "", ""])), (chosen, hub.clone()));
        for values in [["30 days", "", ""], ["", "ever", ""], ["", "", "-1"]] {
            assert_eq!(with(values).mode, Mode::Observe, "{values:?}");
        }
    }

    #[test]
    fn a_members_topic_is_a_standard_topic_other_than_the_hubs() {
        let [hubs, own] = ["hub", "own"].map(|name| format!("arn:aws:sns:us-east-1:123456789012:{name}"));
        let hub = Settings { table: Some("state".into()), topic_arn: Some(hubs.clone()), ..Settings::default() };
        let topic = |value: &str| member_topic(&hub, &[(TOPIC_TAG.into(), value.into())]).map_err(|tag| tag.key);
        assert_eq!([topic(""), topic(&hubs), topic(&own)], [Ok(None), Ok(None), Ok(Some(own.clone()))]);
        assert_eq!([topic("own"), topic(&format!("{own}.fifo"))], [Err(TOPIC_TAG), Err(TOPIC_TAG)]);
    }

    #[test]
    fn a_tag_replaces_the_hubs_value_unless_it_is_empty_or_invalid() {
        let hub = Settings { table: Some("state".into()), recycle_bin_days: 3, ..Settings::default() };
        for (value, days, errors) in [("0", 0, 0), (" 7 ", 7, 0), ("", 3, 0), ("-1", 3, 1), ("a week", 3, 1)] {
            let (settings, invalid) = member_settings(&hub, &[("Remediator:Recycle-Bin-Days".into(), value.into())]);
            assert_eq!((settings, invalid.len()), (Settings { recycle_bin_days: days, ..hub.clone() }, errors));
        }
        assert_eq!(member_settings(&hub, &[]), (hub, Vec::new()));
    }
}
