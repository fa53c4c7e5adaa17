//! Shell commands for printed fixes. Each names its region and table, so that it works when pasted.
//!
//! The arguments must already be quoted with [`shell_quote`].

use std::fmt::Display;

use crate::fix::{Fix, Part};
use crate::text::shell_quote;

/// An AWS CLI command, such as `aws(region, "ec2 describe-volumes")`.
pub fn aws(region: &str, arguments: impl Display) -> Fix {
    Part::Aws(aws_line(region, arguments)).into()
}

/// A shell word that expands to the output of an AWS CLI command. It is an argument for [`aws`].
pub fn aws_output(region: &str, arguments: impl Display) -> String {
    format!("\"$({})\"", aws_line(region, format_args!("{arguments} --output text")))
}

/// A `remediator` command. Pass the table if the command takes one and it is known.
pub fn remediator(region: &str, table: Option<&str>, arguments: impl Display) -> Fix {
    Part::Remediator { arguments: arguments.to_string(), table: table.map(str::to_owned), region: region.to_owned() }
        .into()
}

fn aws_line(region: &str, arguments: impl Display) -> String {
    format!("aws {arguments} --region {}", shell_quote(region))
}
