//! The settings that a member account chooses with tags on its role.

use crate::settings::{self, Mode, SettingError, Settings};

const MODE_TAG: &str = "remediator:mode";
const TOPIC_TAG: &str = "remediator:topic";

/// Each tag that replaces a setting of the hub in the role's account, with the variable of that setting.
const OVERRIDES: &[(&str, &str)] = &[("remediator:recycle-bin-days", settings::RECYCLE_BIN_DAYS)];

/// A tag whose value cannot be read. The hub's setting applies instead.
#[derive(Debug, PartialEq, Eq)]
pub struct InvalidTag {
    pub key: &'static str,
    pub value: String,
    pub expected: &'static str,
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
                invalid.push(InvalidTag { key, value: value.to_owned(), expected });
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
            Err(InvalidTag { key: TOPIC_TAG, value: value.clone(), expected })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
