//! What a person can do about an outcome: text and commands, which are rendered for their reader.

use std::ops::{Add, AddAssign};

use serde::{Serialize, Serializer};

use crate::scope::Scope;
use crate::text::{self, shell_quote};

/// Much longer than any of our fixes. It limits what a user's or AWS's text can add.
const MAX_BYTES: usize = 8 * 1024;

/// The subcommands that take `--account`, and run with the hub's credentials.
const HUB_COMMANDS: [&str; 8] = ["doctor", "explain", "history", "pause", "resume", "sleep", "undo", "wake"];

/// Text converts into a fix, [`crate::command`] makes the commands, and `+` joins them. Users' text must have gone
/// through [`text::shell_quote`], [`text::hcl_quote`] or [`text::escape_line`].
///
/// It has no `Display`, because `format!` would turn a command into text, which is the same for every reader.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fix(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Text(String),
    /// An AWS CLI command, or a recorded fix that has one. It acts on the account of the reader's credentials.
    Aws(String),
    /// One of our commands. The arguments begin with the subcommand.
    Remediator {
        arguments: String,
        table: Option<String>,
        region: String,
    },
    /// Parts that are shown only to a reader who cannot read the records.
    WithoutRecords(Vec<Part>),
}

/// Which deployment the reader of a fix has.
#[derive(Clone, Copy, Debug)]
pub enum Reader<'a> {
    /// One in the resource's own account and region.
    Single,
    /// A hub. The resource is in `account`, and the table is in `hub_region`.
    Member { account: &'a str, hub_region: &'a str },
    /// A hub, and only credentials for the member `account`. `has_access` is the hub's team access.
    Team { account: &'a str, hub: &'a Scope, has_access: bool },
}

impl Reader<'_> {
    pub fn can_read_records(self) -> bool {
        !matches!(self, Self::Team { has_access: false, .. })
    }
}

/// The text of a fix, and whose credentials its commands need.
#[derive(Default)]
struct Rendered {
    text: String,
    needs_member: bool,
    needs_hub: bool,
}

impl Rendered {
    fn add(&mut self, parts: &[Part], reader: Reader<'_>) {
        for part in parts {
            match part {
                Part::Text(text) => self.text += text,
                Part::Aws(command) => {
                    self.needs_member = true;
                    self.text += command;
                }
                Part::Remediator { arguments, table, region } => {
                    let subcommand = arguments.split(' ').next().unwrap_or_default();
                    let options = self.options(subcommand, table.as_deref(), region, reader);
                    self.text += &format!("remediator {arguments}");
                    self.text.extend(options.iter().map(|(name, value)| format!(" --{name} {}", shell_quote(value))));
                }
                Part::WithoutRecords(parts) if !reader.can_read_records() => self.add(parts, reader),
                Part::WithoutRecords(_) => {}
            }
        }
    }

    fn options(
        &mut self,
        subcommand: &str,
        table: Option<&str>,
        region: &str,
        reader: Reader<'_>,
    ) -> Vec<(&'static str, String)> {
        let takes_account = HUB_COMMANDS.contains(&subcommand);
        let arn = |hub: &Scope, table| hub.arn("dynamodb", format_args!("table/{table}"));
        let (table, region, account) = match (reader, table) {
            (Reader::Single, table) => (table.map(str::to_owned), region, None),
            (Reader::Member { account, hub_region }, Some(table)) if takes_account => {
                (Some(table.to_owned()), hub_region, Some(account))
            }
            (Reader::Team { account, hub, has_access }, Some(table)) if takes_account => {
                self.needs_hub |= !has_access || subcommand == "doctor";
                (Some(if has_access { arn(hub, table) } else { table.to_owned() }), &*hub.region, Some(account))
            }
            (Reader::Team { hub, has_access: true, .. }, Some(table)) if subcommand == "scan" => {
                (Some(arn(hub, table)), region, None)
            }
            _ => (None, region, None),
        };
        self.needs_member |= account.is_none();
        let options = [("table", table), ("region", Some(region.to_owned())), ("account", account.map(str::to_owned))];
        options.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

impl Fix {
    /// The fixes, each on its own line.
    pub fn lines(lines: impl IntoIterator<Item = Self>) -> Self {
        lines.into_iter().reduce(|all, line| all + "\n" + line).unwrap_or_default()
    }

    /// This fix, for a team that cannot read the hub's table, and nothing for any other reader.
    #[must_use]
    pub fn only_without_records(self) -> Self {
        Part::WithoutRecords(self.0).into()
    }

    /// The text to print, with control characters escaped.
    ///
    /// For a member, a command that uses the table names the hub's region and the member. Any other command needs the
    /// member's credentials, because a resource of the same name may exist in the account where it is pasted.
    pub fn render(&self, reader: Reader<'_>) -> String {
        let mut rendered = Rendered::default();
        rendered.add(&self.0, reader);
        let mut all = String::new();
        if let (Reader::Member { account, .. } | Reader::Team { account, .. }, true) = (reader, rendered.needs_member) {
            all += &format!("# Use credentials for account {account}.\n");
        }
        if let (Reader::Team { hub, .. }, true) = (reader, rendered.needs_hub) {
            all +=
                &format!("# Ask the hub's operator (account {}) to run a command that has --account.\n", hub.account);
        }
        all += &rendered.text;
        text::truncate(&text::escape_block(&all), MAX_BYTES).into_owned()
    }
}

impl From<Part> for Fix {
    fn from(part: Part) -> Self {
        Self(vec![part])
    }
}

impl<T: AsRef<str>> From<T> for Fix {
    fn from(text: T) -> Self {
        Part::Text(text.as_ref().to_owned()).into()
    }
}

impl<T: Into<Self>> AddAssign<T> for Fix {
    fn add_assign(&mut self, next: T) {
        self.0.extend(next.into().0);
    }
}

impl<T: Into<Self>> Add<T> for Fix {
    type Output = Self;

    fn add(mut self, next: T) -> Self {
        self += next;
        self
    }
}

impl Serialize for Fix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.render(Reader::Single))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command;

    #[test]
    fn a_team_gets_commands_that_work_with_its_own_credentials() {
        let hub = Scope { partition: "aws".into(), account: "1".into(), region: "us-east-1".into() };
        let render = |fix: &Fix, has_access| fix.render(Reader::Team { account: "2", hub: &hub, has_access });
        let ours = |table, arguments| command::remediator("eu-west-1", table, arguments);
        let undo = ours(Some("t"), "undo c") + (Fix::from("\n") + ours(None, "undo s")).only_without_records();
        let table = format!("--table {}", shell_quote("arn:aws:dynamodb:us-east-1:1:table/t"));
        assert_eq!(render(&undo, true), format!("remediator undo c {table} --region us-east-1 --account 2"));
        assert!(render(&ours(Some("t"), "scan"), true).ends_with(&format!("scan {table} --region eu-west-1")));
        assert_eq!(
            Vec::from_iter(render(&undo, false).lines()),
            [
                "# Use credentials for account 2.",
                "# Ask the hub's operator (account 1) to run a command that has --account.",
                "remediator undo c --table t --region us-east-1 --account 2",
                "remediator undo s --region eu-west-1"
            ]
        );
    }

    #[test]
    fn each_command_runs_in_the_right_account() {
        let ours = |arguments| command::remediator("eu-west-1", Some("t"), arguments);
        for (fix, expected) in [
            (ours("undo c"), "remediator undo c --table t --region us-east-1 --account 2"),
            (ours("scale a/b"), "# Use credentials for account 2.\nremediator scale a/b --region eu-west-1"),
            (command::aws("eu-west-1", "ec2 x"), "# Use credentials for account 2.\naws ec2 x --region eu-west-1"),
            ("Remove the tag.".into(), "Remove the tag."),
            ("Check --region and --profile.".into(), "Check --region and --profile."),
        ] {
            assert_eq!(fix.render(Reader::Member { account: "2", hub_region: "us-east-1" }), expected);
        }
    }
}
