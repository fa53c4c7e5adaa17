//! The arguments of `remediator check`.

use std::path::PathBuf;

use remediator_check::{Ignore, Options};
use remediator_core::settings;

use crate::account::AwsArgs;

/// Find the faults that a Terraform plan, a kops file or an eksctl file will cause, before it is applied
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  terraform plan -out=tfplan
  remediator check tfplan
  remediator check tfplan --fix && terraform apply
  remediator check plan.json --source infra/prod --strict --format sarif
  remediator check tfplan --changed-only origin/main --format markdown
  remediator check dev.tfplan prod.tfplan --ignore aws_instance.db:size-ignored
  kops get ig -o yaml | remediator check -

Exit status: 0 to go ahead, 1 if a finding fails the gate, 2 for an error.")]
pub struct Args {
    /// A binary plan, its JSON (with --source), the output of `kops get ig -o yaml`, or an eksctl file. Up to
    /// 256 MiB each; - is standard input
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// The directory in which the plan was made. Its source gives exact values, and a file and line for each finding
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// Make the ordered update of each node group whose update EKS would reject, and wait for it
    #[arg(long, conflicts_with = "offline")]
    pub fix: bool,
    /// The desired size for that update. With several such groups, only for those whose code gives no usable size
    #[arg(long, value_name = "N")]
    pub desired: Option<u32>,
    /// Accept the findings of a resource or a module, or only those with one reason code. Can be repeated
    #[arg(long, value_name = "ADDRESS[:REASON]")]
    pub ignore: Vec<Ignore>,
    /// Report only the resources that the plan changes, or whose source differs from this git revision
    #[arg(long, value_name = "REVISION")]
    pub changed_only: Option<String>,
    /// Also fail on `cannot-tell`, and on every warning except `desired-size-ignored`
    #[arg(long)]
    pub strict: bool,
    /// Make no call to AWS. Instance types are then not checked against zones
    #[arg(long)]
    pub offline: bool,
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Also append the report as Markdown to this file, such as a job summary
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// The deployment's DynamoDB table, where --fix records its change for `history` and `undo`
    #[arg(long, value_name = "NAME", env = settings::TABLE)]
    pub table: Option<String>,
    #[command(flatten)]
    pub aws: AwsArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// For a comment on a pull request
    Markdown,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

impl Args {
    pub fn options(&self) -> Options<'_> {
        let table = self.table.as_deref().filter(|table| !table.is_empty());
        Options { desired: self.desired, table, region: self.aws.region.as_deref() }
    }
}
