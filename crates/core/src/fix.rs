//! What a person can do about an outcome: text and commands, which are rendered for their reader.

use std::ops::{Add, AddAssign};

use serde::{Serialize, Serializer};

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
}

/// Which deployment the reader of a fix has.
#[derive(Clone, Copy, Debug)]
pub enum Reader<'a> {
    /// One in the resource's own account and region.
    Single,
    /// A hub. The resource is in `account`, and the table is in `hub_region`.
    Member { account: &'a str, hub_region: &'a str },
}

impl Fix {
    /// The fixes, each on its own line.
    pub fn lines(lines: impl IntoIterator<Item = Self>) -> Self {
        lines.into_iter().reduce(|all, line| all + "\n" + line).unwrap_or_default()
    }

    /// The text to print, with control characters escaped.
    ///
    /// For a member, a command that uses the table names the hub's region and the member. Any other command needs the
    /// member's credentials, because a resource of the same name may exist in the account where it is pasted.
    pub fn render(&self, reader: Reader<'_>) -> String {
        let (mut all, mut needs_credentials) = (String::new(), false);
        for part in &self.0 {
            match part {
                Part::Text(text) => all += text,
                Part::Aws(command) => {
                    needs_credentials = true;
                    all += command;
                }
                Part::Remediator { arguments, table, region } => {
                    let takes_account = arguments.split(' ').next().is_some_and(|name| HUB_COMMANDS.contains(&name));
                    let options: &[_] = match (reader, table.as_deref()) {
                        (Reader::Single, Some(table)) => &[("table", table), ("region", region)],
                        (Reader::Member { account, hub_region }, Some(table)) if takes_account => {
                            &[("table", table), ("region", hub_region), ("account", account)]
                        }
                        _ => {
                            needs_credentials = true;
                            &[("region", region)]
                        }
                    };
                    all += &format!("remediator {arguments}");
                    all.extend(options.iter().map(|(name, value)| format!(" --{name} {}", shell_quote(value))));
                }
            }
        }
        if let (Reader::Member { account, .. }, true) = (reader, needs_credentials) {
            all.insert_str(0, &format!("# Use credentials for account {account}.\n"));
        }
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
