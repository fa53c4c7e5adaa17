//! The functions' settings, read from `REMEDIATOR_*` variables.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::time::{days, format_duration, parse_duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Mode {
    Observe,
    Enforce,
}

/// Declares each setting once: `CONSTANT = "VARIABLE", field: Type = default, FORMAT;`.
macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident = $variable:literal, $field:ident: $type:ty = $default:expr, $format:ident;)+) => {
        $(pub const $name: &str = $variable;)+

        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Settings {
            $($(#[$doc])* pub $field: $type,)+
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl Settings {
            fn read_with_defaults(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, SettingError> {
                Ok(Self { $($field: $format.read($name, lookup($name))?.unwrap_or($default),)+ })
            }

            /// The variables from which [`Settings::read`] returns these settings.
            pub fn variables(&self) -> BTreeMap<String, String> {
                BTreeMap::from([$(($name.to_owned(), ($format.print)(&self.$field)),)+])
            }
        }
    };
}

settings! {
    MODE = "REMEDIATOR_MODE", mode: Mode = Mode::Observe, MODE_NAME;
    /// A function always has a table. Without one, the CLI plans as if nothing were recorded.
    TABLE = "REMEDIATOR_TABLE", table: Option<String> = None, TABLE_NAME;
    /// Whether the member accounts of a hub may use the table, each for its own records.
    TEAM_ACCESS = "REMEDIATOR_TEAM_ACCESS", team_access: bool = false, BOOLEAN;
    TOPIC_ARN = "REMEDIATOR_TOPIC_ARN", topic_arn: Option<String> = None, STANDARD_TOPIC;
    GRACE = "REMEDIATOR_GRACE", grace: SignedDuration = days(7), DURATION;
    SNAPSHOT_RETENTION = "REMEDIATOR_SNAPSHOT_RETENTION", snapshot_retention: SignedDuration = days(30), DURATION;
    /// With 0, a deletion does not need a Recycle Bin rule.
    RECYCLE_BIN_DAYS = "REMEDIATOR_RECYCLE_BIN_DAYS", recycle_bin_days: u32 = 7, BIN_DAYS;
    MAX_DELETES_PER_DAY = "REMEDIATOR_MAX_DELETES_PER_DAY", max_deletes_per_day: u32 = 100, NUMBER;
    MAX_PENDING_SNAPSHOTS = "REMEDIATOR_MAX_PENDING_SNAPSHOTS", max_pending_snapshots: u32 = 25, NUMBER;
    MAX_NODES_ADDED = "REMEDIATOR_MAX_NODES_ADDED", max_nodes_added: u32 = 20, NUMBER;
    KARPENTER_TERMINATION = "REMEDIATOR_KARPENTER_TERMINATION", karpenter_termination: bool = false, BOOLEAN;
    MAX_GIB_ADDED_PER_DAY = "REMEDIATOR_MAX_GIB_ADDED_PER_DAY", max_gib_added_per_day: u32 = 1024, NUMBER;
    /// In US dollars. It limits changes of a volume's type, IOPS and throughput.
    MAX_MONTHLY_COST_ADDED_PER_DAY = "REMEDIATOR_MAX_MONTHLY_COST_ADDED_PER_DAY", max_monthly_cost_added_per_day: u32 = 100, NUMBER;
    /// Without it, nothing runs on any instance.
    FILESYSTEM_DOCUMENT = "REMEDIATOR_FILESYSTEM_DOCUMENT", filesystem_document: Option<String> = None, DOCUMENT_NAME;
    /// The names or ARNs of the Kubernetes clusters that deletions do not wait for.
    SKIP_CLUSTERS = "REMEDIATOR_SKIP_CLUSTERS", skip_clusters: Vec<String> = Vec::new(), CLUSTERS;
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("{name} is not set; it must be {expected}")]
    Missing { name: &'static str, expected: &'static str },
    #[error("{name} is {value:?}; it must be {expected}")]
    Invalid { name: &'static str, value: String, expected: &'static str },
}

impl Settings {
    /// Reads each setting by name. An empty value counts as unset, because SAM passes unset parameters that way.
    pub fn read(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, SettingError> {
        let settings = Self::read_with_defaults(lookup)?;
        match settings.table {
            Some(_) => Ok(settings),
            None => Err(SettingError::Missing { name: TABLE, expected: TABLE_NAME.expected }),
        }
    }
}

/// How one kind of value is written in a variable.
struct Format<T> {
    expected: &'static str,
    parse: fn(&str) -> Option<T>,
    print: fn(&T) -> String,
}

const MODE_NAME: Format<Mode> =
    Format { expected: "observe or enforce", parse: |text| text.parse().ok(), print: Mode::to_string };
const BOOLEAN: Format<bool> =
    Format { expected: "true or false", parse: |text| text.to_lowercase().parse().ok(), print: bool::to_string };
const NUMBER: Format<u32> =
    Format { expected: "a whole number, 0 or more", parse: |text| text.parse().ok(), print: u32::to_string };
const BIN_DAYS: Format<u32> = Format {
    expected: "a whole number from 0 to 7",
    parse: |text| text.parse().ok().filter(|days| *days <= 7),
    print: u32::to_string,
};
const DURATION: Format<SignedDuration> = Format {
    expected: "a duration such as 90m, 12h or 7d",
    parse: parse_duration,
    print: |duration| format_duration(*duration),
};
const TABLE_NAME: Format<Option<String>> = Format {
    expected: "the name of a DynamoDB table",
    parse: |text| table_name(text).map(Some),
    print: |name| name.clone().unwrap_or_default(),
};
const DOCUMENT_NAME: Format<Option<String>> = Format {
    expected: "the name of a Systems Manager document",
    parse: |text| is_name(text, 128).then(|| Some(text.to_owned())),
    print: |name| name.clone().unwrap_or_default(),
};
const STANDARD_TOPIC: Format<Option<String>> = Format {
    expected: "the ARN of a standard SNS topic",
    parse: |text| topic_arn(text).map(Some),
    print: |arn| arn.clone().unwrap_or_default(),
};
const CLUSTERS: Format<Vec<String>> = Format {
    expected: "cluster names or EKS cluster ARNs, separated by commas",
    parse: |text| text.split(',').filter(|entry| !entry.trim().is_empty()).map(cluster).collect(),
    print: |clusters| clusters.join(","),
};

impl<T> Format<T> {
    fn read(&self, name: &'static str, value: Option<String>) -> Result<Option<T>, SettingError> {
        let Some(value) = value.filter(|value| !value.trim().is_empty()) else { return Ok(None) };
        (self.parse)(value.trim()).map(Some).ok_or(SettingError::Invalid { name, value, expected: self.expected })
    }
}

/// DynamoDB takes a table's name or its ARN.
fn table_name(text: &str) -> Option<String> {
    let name = text.strip_prefix("arn:").and_then(|arn| arn.split_once(":table/")).map_or(text, |(_, name)| name);
    is_name(name, 255).then(|| text.to_owned())
}

fn is_name(text: &str, longest: usize) -> bool {
    (3..=longest).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// A cluster's name or ARN.
pub fn cluster(text: &str) -> Option<String> {
    let name = match text.trim().splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "eks", _, _, resource] => resource.strip_prefix("cluster/")?,
        [name] => name,
        _ => return None,
    };
    (!name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == '*')).then(|| text.trim().to_owned())
}

fn topic_arn(text: &str) -> Option<String> {
    match text.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "sns", _, _, name] if !name.is_empty() && !name.ends_with(".fifo") => Some(text.to_owned()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings, SettingError> {
        let variables = BTreeMap::from([(TABLE, "state"), (name, value)]);
        Settings::read(|name| variables.get(name).map(|value| (*value).to_owned()))
    }

    #[test]
    fn an_empty_variable_takes_its_default() {
        let expected = Settings { table: Some("state".into()), ..Settings::default() };
        assert_eq!(with(TOPIC_ARN, ""), Ok(expected));
    }

    #[test]
    fn a_bad_value_names_its_variable() {
        for (name, value) in [
            (MODE, "on"),
            (TABLE, ""),
            (TABLE, "my table"),
            (TOPIC_ARN, "alerts"),
            (GRACE, "7"),
            (SNAPSHOT_RETENTION, "-1d"),
            (RECYCLE_BIN_DAYS, "8"),
            (MAX_DELETES_PER_DAY, "-1"),
            (MAX_PENDING_SNAPSHOTS, "2.5"),
            (MAX_NODES_ADDED, "many"),
            (KARPENTER_TERMINATION, "terminate"),
            (MAX_GIB_ADDED_PER_DAY, "1TiB"),
            (MAX_MONTHLY_COST_ADDED_PER_DAY, "$100"),
            (FILESYSTEM_DOCUMENT, "my document"),
            (SKIP_CLUSTERS, "blue green"),
            (SKIP_CLUSTERS, "blue,*"),
            (SKIP_CLUSTERS, "arn:aws:eks:us-east-1:1:nodegroup/blue/web"),
        ] {
            let error = with(name, value).expect_err(name).to_string();
            assert!(error.starts_with(name), "{error}");
        }
    }

    #[test]
    fn settings_come_back_from_their_variables() {
        let settings = with(GRACE, "90m").expect("valid settings");
        let variables = settings.variables();
        assert_eq!(Settings::read(|name| variables.get(name).cloned()), Ok(settings));
    }
}
