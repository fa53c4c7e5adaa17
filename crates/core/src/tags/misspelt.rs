//! Finds keys that were meant as remediator tags and are not spelt correctly.

use strsim::damerau_levenshtein;

use super::keys::{ALL, KEEP, PER_DEVICE, PREFIX, Tag, normal};

/// What people type in place of the colon. The last is the full-width colon of Japanese keyboards.
const SEPARATORS: [char; 8] = [':', '/', '-', '_', '.', ' ', ';', '：'];
const PRODUCT: &str = "remediator";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Typo {
    /// A misspelling of `remediator:keep`, which protects the resource until a person corrects it.
    Keep,
    /// A misspelling of this key.
    Of(String),
    /// A key with our prefix that resembles none of ours.
    Unknown,
}

pub(super) fn typo(written: &str, value: &str) -> Option<Typo> {
    if !resembles_product(written) {
        return None;
    }
    let key = normal(written);
    if is_known(&key) {
        None
    } else if resembles_keep(&key) || resembles_keep(&format!("{key}{}", normal(value))) && key == PRODUCT {
        Some(Typo::Keep)
    } else {
        closest_key(&key).map(Typo::Of).or_else(|| key.starts_with(PREFIX).then_some(Typo::Unknown))
    }
}

/// Every key, as the manual writes it.
pub(super) fn valid_keys() -> [String; ALL.len()] {
    ALL.map(|tag| with_placeholder(tag.key))
}

/// A quick test that rules out almost all other keys: a sweep calls it for every tag in the account.
fn resembles_product(key: &str) -> bool {
    let start = key.trim_start().chars().take(PRODUCT.len() + 2);
    start.filter(|letter| PRODUCT.contains(letter.to_ascii_lowercase())).count() >= PRODUCT.len() - 2
}

fn is_known(key: &str) -> bool {
    match PER_DEVICE.iter().find_map(|tag| key.strip_prefix(tag.key)) {
        Some(device) => !device.is_empty(),
        None => ALL.iter().any(|tag| tag.key == key),
    }
}

/// Wider than [`closest_key`], because a missed `keep` loses data: any separator or none, `kept`, `keep-until`.
fn resembles_keep(key: &str) -> bool {
    let keep = KEEP.key.trim_start_matches(PREFIX);
    let letters: Vec<char> = key.chars().filter(|letter| letter.is_alphanumeric()).collect();
    (PRODUCT.len() - 2..=PRODUCT.len() + 2).filter_map(|at| letters.split_at_checked(at)).any(|(prefix, name)| {
        let name = String::from_iter(name);
        let allowed = if name.starts_with('k') { 2 } else { 1 };
        (name.starts_with(keep) || damerau_levenshtein(&name, keep) <= allowed)
            && edit_distance(&String::from_iter(prefix), PRODUCT).is_some()
    })
}

fn with_placeholder(key: &str) -> String {
    if key.ends_with(':') { format!("{key}DEVICE") } else { key.to_owned() }
}

/// The key that is one or two edits away, on each side of the colon.
fn closest_key(key: &str) -> Option<String> {
    let (prefix, name) = key.split_once(SEPARATORS)?;
    edit_distance(prefix, PRODUCT)?;
    let name = name.trim_start_matches(SEPARATORS);
    for (first, device) in name.match_indices(SEPARATORS).map(|(at, _)| name.split_at(at)).chain([(name, "")]) {
        let is_near =
            |tag: &&Tag| edit_distance(first, tag.key.trim_start_matches(PREFIX).trim_end_matches(':')).is_some();
        if let Some(tag) = PER_DEVICE.iter().find(is_near) {
            return Some(with_placeholder(&format!("{}{}", tag.key, device.trim_start_matches(SEPARATORS).trim())));
        }
    }
    let near = ALL.iter().filter_map(|tag| Some((edit_distance(name, tag.key.strip_prefix(PREFIX)?)?, tag.key)));
    near.min().map(|(_, key)| with_placeholder(key))
}

/// `None` if the words are too different for one to be a typo of the other.
fn edit_distance(written: &str, right: &str) -> Option<usize> {
    let allowed = if right.len() <= 5 { 1 } else { 2 };
    Some(damerau_levenshtein(written, right)).filter(|distance| *distance <= allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_on_either_side_of_the_colon_gets_the_right_key() {
        for (written, meant) in [
            ("remediator:clenaup", "remediator:cleanup"),
            ("remediator: schedule", "remediator:schedule"),
            ("remediator：schedule", "remediator:schedule"),
            ("remediator_awake_until", "remediator:awake-until"),
            ("remediator:type", "remediator:types"),
            ("remediator:size-sdf", "remediator:size:sdf"),
            ("remediator:volume_type:sdf", "remediator:volume-type:sdf"),
            ("remediator:troughput-sdf", "remediator:throughput:sdf"),
            ("remediator:iops", "remediator:iops:DEVICE"),
            ("remediator:file-system", "remediator:filesystem"),
            ("remediator:size", "remediator:size:DEVICE"),
            ("remediator:size:", "remediator:size:DEVICE"),
        ] {
            assert_eq!(typo(written, "true"), Some(Typo::Of(meant.into())), "{written}");
        }
        assert_eq!(typo("remediator:protect", "true"), Some(Typo::Unknown));
    }

    #[test]
    fn every_misspelling_of_keep_is_recognised() {
        for written in [
            "remediator:kep",
            "remediator-keep",
            "Remediater:Keep",
            "remediator/keep",
            "RemediatorKeep",
            "remediator：keep",
            "remediator:kept",
            "remediator::keep",
            "remediator:keep-until",
            "remediator:k\u{435}ep",
            "emediator:keep",
        ] {
            assert_eq!(typo(written, "true"), Some(Typo::Keep), "{written}");
        }
        assert_eq!(typo("remediator", "Keep"), Some(Typo::Keep));
    }

    #[test]
    fn correct_keys_and_the_keys_of_other_tools_are_no_typos() {
        for key in [" Remediator:KEEP ", "remediator:size:sdf", "remediator", "remediation:owner", "keep", "team:keep"]
        {
            assert_eq!(typo(key, "true"), None, "{key}");
        }
    }
}
