//! Reads a file that is not a plan as kops or eksctl YAML, or says what the file is.

use std::collections::HashSet;

use anyhow::{anyhow, bail};
use remediator_check::{self as check, Findings, ManifestError};
use serde_json::Value;

pub const FROM_PLAN: &str = "terraform plan -out=tfplan && remediator check tfplan";
const FROM_KOPS: &str = "kops get ig -o yaml | remediator check -";
const MAX_DOCUMENTS: usize = 20_000;
const MAX_NODES: usize = 2_000_000;

fn documents(content: &str) -> Result<Vec<Value>, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_documents: MAX_DOCUMENTS, max_nodes: MAX_NODES, max_events: 2 * MAX_NODES, },
    };
    serde_saphyr::from_multiple_with_options(content, options).map_err(Box::new)
}

/// The addresses of the groups that an older version of the file defines in the same way.
pub fn unchanged(old: &str, new: &str) -> HashSet<String> {
    check::unchanged_groups(&documents(old).unwrap_or_default(), &documents(new).unwrap_or_default())
}

pub fn findings(content: &str) -> anyhow::Result<Findings> {
    let why = match documents(content) {
        Ok(documents) => match check::manifest(&documents) {
            Ok(findings) => return Ok(findings),
            Err(error @ ManifestError::MisspeltKind { .. }) => return Err(error.into()),
            Err(error) => error.to_string(),
        },
        Err(error) => {
            let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
            if matches!(error.without_snippet(), serde_saphyr::Error::Budget { .. }) {
                bail!(
                    "its YAML is over a limit{}: {MAX_DOCUMENTS} documents, {MAX_NODES} values or 64 levels of nesting",
                    place.unwrap_or_default()
                );
            }
            format!("YAML cannot be read{}", place.unwrap_or_default())
        }
    };
    let has = |text| content.contains(text);
    Err(if has("AWSTemplateFormatVersion") || (has("AWS::") && (has("Resources") || has("ResourceType"))) {
        anyhow!(
            "it is a CloudFormation template or change set, which `check` does not read. Pass a Terraform plan, a kops \
             file or an eksctl ClusterConfig. To examine a deployed stack's resources, run:\n  remediator scan"
        )
    } else if has("{{") && (has("kops") || has("InstanceGroup")) {
        anyhow!(
            "it is a kops template. Pass what the template produces:\n  \
             kops toolbox template --template TEMPLATE --values VALUES | remediator check -"
        )
    } else {
        anyhow!(
            "it is neither a plan, nor kops instance groups, nor an eksctl file ({why}). Run one of these:\n  \
             {FROM_PLAN}\n  {FROM_KOPS}"
        )
    })
}
