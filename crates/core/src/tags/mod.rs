//! The tags that users write, read without regard to letter case or surrounding spaces.

mod keys;
mod misspelt;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::keys::*;
use self::misspelt::{Typo, typo, valid_keys};
use crate::outcome::Outcome;
use crate::scope::Job;
use crate::{reason, text};

const BLOCKS_INHERITED: &str = "Until it is corrected, the resource inherits no opt-in from a cluster or an instance";

/// A tag whose value is invalid. It permits nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The tag {key} is {value:?}: {problem}.")]
pub struct TagError {
    pub key: String,
    pub value: String,
    pub problem: String,
    pub example: &'static str,
}

impl TagError {
    pub fn outcome(&self, job: Job, resource: impl Into<String>) -> Outcome {
        let values = ALL.iter().find(|tag| tag.key == self.key).map_or(&[][..], |tag| tag.values);
        let choices = values.iter().map(|(value, effect)| format!("\n{}  # {effect}", assignment(&self.key, value)));
        let fix = match values {
            [] => format!("Write the tag once, like this: {}", assignment(&self.key, self.example)),
            _ => format!("Remove the tag, or write it once with one of these values:{}", String::from_iter(choices)),
        };
        Outcome::new(job, resource, reason::BAD_TAG, self.to_string()).with_fix(fix)
    }
}

/// A tag as it is written in a Terraform map.
pub fn assignment(key: &str, value: &str) -> String {
    format!("{} = {}", text::hcl_quote(key), text::hcl_quote(value))
}

/// `true`, `yes`, `on` and `1`, or their opposites.
pub fn parse_bool(text: &str) -> Option<bool> {
    match normal(text).as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// The value under several spellings of one key, if all have the same value.
pub fn single_value<'a, T: PartialEq>(
    spellings: impl Iterator<Item = (&'a str, &'a str)>,
    example: &'static str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, TagError> {
    let mut found: Option<(&str, T)> = None;
    for (key, value) in spellings {
        let error = |problem| TagError { key: key.to_owned(), value: value.to_owned(), problem, example };
        let parsed = parse(value.trim()).map_err(error)?;
        if let Some((other, _)) = found.filter(|(_, earlier)| *earlier != parsed) {
            return Err(error(format!("another spelling of the key says {other:?}")));
        }
        found = Some((value, parsed));
    }
    Ok(found.map(|(_, parsed)| parsed))
}

/// A resource's tags, exactly as AWS gave them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tags(BTreeMap<String, String>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Tags {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl Tags {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value under exactly this key: for tags that AWS and other tools write.
    pub fn exact(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// An instance's Auto Scaling group. Auto Scaling puts this tag on every member, and users cannot write it.
    pub fn asg_name(&self) -> Option<&str> {
        self.exact("aws:autoscaling:groupName")
    }

    /// Whether any spelling of the tag is present, whatever its value.
    pub fn has(&self, tag: Tag) -> bool {
        self.spellings(tag.key).next().is_some()
    }

    /// Whether `remediator:keep`, or a misspelling of that key, forbids every change.
    pub fn keep(&self) -> bool {
        self.has(KEEP) || self.iter().any(|(key, value)| typo(key, value) == Some(Typo::Keep))
    }

    /// Whether the resource refuses the opt-in of its cluster, group or instance: it has `remediator:keep` or any
    /// misspelt key of ours, which may have been meant as a refusal.
    pub fn refuses_inherited_opt_in(&self) -> bool {
        self.has(KEEP) || self.iter().any(|(key, value)| typo(key, value).is_some())
    }

    /// Each key that looks like a remediator tag and is none, with the outcome that asks a person to correct it.
    pub fn typos(&self, job: Job, resource: &str) -> Vec<(String, Outcome)> {
        let report = |(written, value)| {
            let rename = |key: &str| format!("Rename it to {}.", text::json_quote(key));
            let (effect, fix) = match typo(written, value)? {
                Typo::Keep => {
                    ("It resembles remediator:keep, so it blocks every change except a wake", rename(KEEP.key))
                }
                Typo::Of(key) => (BLOCKS_INHERITED, rename(&key)),
                Typo::Unknown => {
                    (BLOCKS_INHERITED, format!("Remove it, or use one of these keys: {}", valid_keys().join(", ")))
                }
            };
            let message =
                format!("The tag key {} is not one that remediator reads. {effect}.", text::json_quote(written));
            Some((written.to_owned(), Outcome::new(job, resource, reason::MISSPELT_TAG, message).with_fix(fix)))
        };
        self.iter().filter_map(report).collect()
    }

    /// Reads a tag. `parse` gets the trimmed value, and its error says what is wrong with it.
    pub fn read<T: PartialEq>(
        &self,
        tag: Tag,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, TagError> {
        single_value(self.spellings(tag.key).map(|value| (tag.key, value)), tag.example, parse)
    }

    /// These tags, plus each tag of the parent that they do not have in any spelling. With a misspelt key, the
    /// parent's opt-ins are inherited as `false`.
    #[must_use]
    pub fn inheriting(mut self, parent: &Tags) -> Self {
        let lacking: Vec<_> = parent.iter().filter(|(key, _)| self.spellings(key).next().is_none()).collect();
        // `remediator:keep` has its own rules: for example, a sleeping group does not wake before its time.
        let refuses = self.refuses_inherited_opt_in() && !self.keep();
        for (key, value) in lacking {
            let is_refused = refuses && [CAPACITY.key, SCHEDULE.key].contains(&normal(key).as_str());
            self.0.insert(key.to_owned(), if is_refused { "false" } else { value }.to_owned());
        }
        self
    }

    fn spellings<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(written, _)| written.trim().eq_ignore_ascii_case(key.trim())).map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleanup(pairs: &[(&str, &str)]) -> Result<Option<bool>, TagError> {
        let tags: Tags = pairs.iter().copied().collect();
        tags.read(CLEANUP, |value| parse_bool(value).ok_or_else(|| "it is neither true nor false".to_owned()))
    }

    #[test]
    fn case_and_spaces_do_not_matter() {
        assert_eq!(cleanup(&[(" Remediator:CLEANUP ", " Yes ")]), Ok(Some(true)));
        assert_eq!(cleanup(&[("remediator:cleanups", "true")]), Ok(None));
    }

    #[test]
    fn two_spellings_must_mean_the_same() {
        assert_eq!(cleanup(&[("Remediator:Cleanup", "on"), ("remediator:cleanup", "1")]), Ok(Some(true)));
        let error = cleanup(&[("Remediator:Cleanup", "no"), ("remediator:cleanup", "1")]).expect_err("they disagree");
        assert_eq!(error.to_string(), r#"The tag remediator:cleanup is "1": another spelling of the key says "no"."#);
    }

    #[test]
    fn an_invalid_value_gets_every_valid_one_with_the_safest_first() {
        for value in ["flase", "never", ""] {
            let outcome = cleanup(&[("remediator:cleanup", value)]).expect_err(value).outcome(Job::Volumes, "vol-1");
            let fix = outcome.fix_text().expect("a fix");
            let choices: Vec<_> = fix.lines().skip(1).filter_map(|line| line.split('"').nth(3)).collect();
            assert_eq!(choices[..3], ["false", "true", "with-instance"]);
        }
    }

    #[test]
    fn a_misspelling_of_keep_protects_and_asks_for_a_person() {
        let tags = Tags::from_iter([("remediator:cleanup", "true"), ("remediator:kep", "true")]);
        let [(_, outcome)] = &tags.typos(Job::Volumes, "vol-1")[..] else { panic!("one key is misspelt") };
        assert!(tags.keep());
        assert_eq!(outcome.fix_text().as_deref(), Some(r#"Rename it to "remediator:keep"."#));
        assert!(!Tags::from_iter([("remediator:clenaup", "true")]).keep());
    }

    #[test]
    fn any_misspelt_key_refuses_an_inherited_opt_in_and_leaves_the_resources_own() {
        let parent = Tags::from_iter([(SCHEDULE.key, SCHEDULE.example), (CAPACITY.key, "repair"), (DESIRED.key, "2")]);
        for key in ["remediator:shedule", "remediator-cleanup", "remediator:protect"] {
            let own = Tags::from_iter([(key, "false"), (CAPACITY.key, "repair-and-shrink")]);
            assert!(own.refuses_inherited_opt_in() && !own.keep(), "{key}");
            let tags = own.inheriting(&parent);
            let values = [SCHEDULE, CAPACITY, DESIRED].map(|tag| tags.exact(tag.key));
            assert_eq!(values, ["false", "repair-and-shrink", "2"].map(Some), "{key}");
        }
        assert!(!parent.refuses_inherited_opt_in());
    }

    #[test]
    fn keep_applies_whatever_its_value() {
        for value in ["", "false", "true"] {
            assert!(Tags::from_iter([("REMEDIATOR:keep", value)]).keep());
        }
    }

    #[test]
    fn a_resources_own_tag_overrides_its_parents_in_any_spelling() {
        let parent = Tags::from_iter([("remediator:capacity", "repair"), ("remediator:desired", "2")]);
        let tags = Tags::from_iter([("Remediator:Capacity", "false")]).inheriting(&parent);
        assert_eq!(tags, Tags::from_iter([("Remediator:Capacity", "false"), ("remediator:desired", "2")]));
    }
}
