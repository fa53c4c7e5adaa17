//! Accounts, and the user's choice among them.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Account {
    pub id: String,
    /// Unknown without access to Organizations.
    pub name: Option<String>,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} ({name})", self.id),
            None => f.write_str(&self.id),
        }
    }
}

/// The listed accounts, and all accounts under the listed units. With neither, it is the whole organization.
/// An exclusion overrides both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub accounts: BTreeSet<String>,
    pub units: BTreeSet<String>,
    pub excluded_accounts: BTreeSet<String>,
    pub excluded_units: BTreeSet<String>,
}

impl Selection {
    /// Apart from the exclusions.
    pub fn is_whole_organization(&self) -> bool {
        self.accounts.is_empty() && self.units.is_empty()
    }
}

/// Also accepts the form with hyphens, `1111-2222-3333`, which the console shows.
pub fn parse_account_id(text: &str) -> Result<String, &'static str> {
    let id = text.trim().replace('-', "");
    let is_valid = id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit());
    if is_valid { Ok(id) } else { Err("expected an account id of 12 digits") }
}

/// The id of an organizational unit, or of the organization's root.
pub fn parse_unit_id(text: &str) -> Result<String, &'static str> {
    let id = text.trim();
    let is_part = |part: &str| part.len() >= 4 && part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    match id.split('-').collect::<Vec<_>>()[..] {
        ["r", root] if is_part(root) => Ok(id.to_owned()),
        ["ou", root, unit] if is_part(root) && is_part(unit) => Ok(id.to_owned()),
        _ => Err("expected the id of an organizational unit, such as ou-ab12-cd34ef56"),
    }
}

/// The same role exists in every account, so it is named without an ARN. It may have a path.
pub fn parse_role_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim().trim_start_matches('/');
    let is_part =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "+=,.@_-".contains(c));
    if name.split('/').all(is_part) {
        Ok(name.to_owned())
    } else {
        Err("expected the name of an IAM role, not its ARN")
    }
}

/// The limits are those of `AssumeRole`.
pub fn parse_external_id(text: &str) -> Result<String, &'static str> {
    let id = text.trim();
    let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "+=,.@_-:/".contains(c));
    if is_plain && (2..=1224).contains(&id.len()) {
        Ok(id.to_owned())
    } else {
        Err("expected 2 to 1,224 letters, digits and characters of +=,.@_-:/")
    }
}

/// The name of a role session for the caller with this ARN, which a member's CloudTrail then shows.
///
/// It is the name of the caller's IAM user or own session. STS takes the same characters and the same 64 at most, but
/// needs at least two.
pub fn session_name(caller: &str) -> String {
    format!("{:_<2}", caller.rsplit(['/', ':']).next().unwrap_or_default())
}

/// Rejects a zone, or a display name, before it becomes a host that does not resolve.
pub fn parse_region(text: &str) -> Result<String, &'static str> {
    let name = text.trim().to_lowercase();
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let is_numbered = name.rsplit_once('-').is_some_and(|(_, number)| number.parse::<u8>().is_ok());
    if is_plain && is_numbered { Ok(name) } else { Err("expected a region such as us-east-1") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_named_after_the_caller() {
        for (caller, name) in [
            ("arn:aws:sts::1:assumed-role/AWSReservedSSO_Admin_0a1b/ana@example.com", "ana@example.com"),
            ("arn:aws:iam::1:user/team/ana", "ana"),
            ("arn:aws:iam::1:user/a", "a_"),
            ("arn:aws:iam::1:root", "root"),
        ] {
            assert_eq!(session_name(caller), name);
        }
    }
}
