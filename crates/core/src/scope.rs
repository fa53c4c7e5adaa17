//! Where work happens: the job, and the account and region that it serves.

use serde::{Deserialize, Serialize};

use crate::ids::AsgName;

/// One of the three functions.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Job {
    Capacity,
    Volumes,
    Launches,
}

impl Job {
    pub const ALL: [Job; 3] = [Job::Capacity, Job::Volumes, Job::Launches];
}

/// One account in one region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub partition: String,
    pub account: String,
    pub region: String,
}

impl Scope {
    /// The scope of an ARN. The region is empty for a global service such as STS.
    pub fn from_arn(arn: &str) -> Option<Self> {
        match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", partition, _service, region, account, _resource] => {
                Some(Self { partition: partition.to_owned(), account: account.to_owned(), region: region.to_owned() })
            }
            _ => None,
        }
    }

    /// The ARN of a resource here, as in `arn("ec2", "volume/vol-1")`.
    pub fn arn(&self, service: &str, resource: impl std::fmt::Display) -> String {
        let Self { partition, account, region } = self;
        format!("arn:{partition}:{service}:{region}:{account}:{resource}")
    }

    /// A placeholder for the ARN of an Auto Scaling group that has not been read. The real ARN has a generated id.
    pub fn asg_arn(&self, name: &AsgName) -> String {
        self.arn("autoscaling", format_args!("autoScalingGroup:*:autoScalingGroupName/{name}"))
    }

    /// The resource of an outcome that concerns no single resource, such as a failed listing.
    pub fn account_arn(&self) -> String {
        format!("arn:{}:iam::{}:root", self.partition, self.account)
    }
}

/// The account that an ARN from [`Scope::account_arn`] names. `None` for any other resource.
pub fn account_of_root(arn: &str) -> Option<&str> {
    Some(arn.strip_suffix(":root")?.split_once(":iam::")?.1)
}

/// The part of an ARN that a person knows the resource by: `vol-1`, `cluster/group` or an ASG's name.
/// Other text comes back whole.
pub fn short_name(arn: &str) -> &str {
    let ["arn", _partition, service, _region, _account, resource] = arn.splitn(6, ':').collect::<Vec<_>>()[..] else {
        return arn;
    };
    if let Some((_, name)) = resource.split_once(":autoScalingGroupName/") {
        return name;
    }
    match resource.split_once('/') {
        // A node group's ARN ends in a generated id, after its cluster and its name.
        Some(("nodegroup", path)) => path.match_indices('/').nth(1).map_or(path, |(end, _)| &path[..end]),
        Some(("schedule", path)) => path.strip_prefix("default/").unwrap_or(path),
        Some((_, name)) => name,
        None if matches!(service, "sns" | "sqs") => resource,
        None => resource.strip_prefix("function:").unwrap_or(arn),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_known_by_its_short_name() {
        for (arn, name) in [
            ("arn:aws:ec2:us-east-1:1:volume/vol-1", "vol-1"),
            ("arn:aws-cn:eks:cn-north-1:1:nodegroup/dev/web/0a1b", "dev/web"),
            ("arn:aws:eks:us-east-1:1:nodegroup/dev/web", "dev/web"),
            ("arn:aws:autoscaling:us-east-1:1:autoScalingGroup:0a:autoScalingGroupName/a/b", "a/b"),
            ("arn:aws:lambda:us-east-1:1:function:ops-volumes", "ops-volumes"),
            ("arn:aws:sns:us-east-1:1:ops-notices", "ops-notices"),
            ("arn:aws:sqs:us-east-1:1:ops-dead-letters", "ops-dead-letters"),
            ("arn:aws:scheduler:us-east-1:1:schedule/default/ops-volumes-sweep", "ops-volumes-sweep"),
            ("arn:aws:iam::1:root", "arn:aws:iam::1:root"),
            ("module.a.aws_instance.b[\"x/y\"]", "module.a.aws_instance.b[\"x/y\"]"),
        ] {
            assert_eq!(short_name(arn), name);
        }
    }

    #[test]
    fn a_scope_keeps_the_partition_of_its_arn() {
        let scope = Scope::from_arn("arn:aws-us-gov:lambda:us-gov-west-1:1:function:f:live");
        let arn = scope.map(|scope| scope.arn("ec2", "volume/vol-1"));
        assert_eq!(arn.as_deref(), Some("arn:aws-us-gov:ec2:us-gov-west-1:1:volume/vol-1"));
        assert_eq!(Scope::from_arn("f"), None);
    }
}
