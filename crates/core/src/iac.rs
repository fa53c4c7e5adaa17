//! Which infrastructure-as-code tool owns a resource, and how to set a tag in that tool.
//!
//! A tag that is set outside the tool is removed by its next run, so every fix prints the tool's own edit.

use serde_json::json;

use crate::command;
use crate::fix::Fix;
use crate::tags::{Tags, assignment};
use crate::text::{escape_line, hcl_quote, json_quote, shell_quote};

const KOPS_INSTANCE_GROUP: &str = "kops.k8s.io/instancegroup";

/// The tool whose files define a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool<'a> {
    /// The default, because Terraform leaves no tag of its own.
    Terraform,
    /// The tags are the same whether kops applied the change or generated Terraform for it.
    Kops {
        cluster: Option<&'a str>,
        instance_group: &'a str,
    },
    CloudFormation {
        stack: &'a str,
        logical_id: Option<&'a str>,
    },
    Beanstalk {
        environment: &'a str,
    },
    Eksctl {
        cluster: &'a str,
        nodegroup: Option<&'a str>,
    },
}

impl<'a> Tool<'a> {
    pub fn of(tags: &'a Tags) -> Self {
        let tag = |key| tags.exact(key);
        // Elastic Beanstalk and eksctl create CloudFormation stacks, so their tags are tested first.
        if let Some(instance_group) = tag(KOPS_INSTANCE_GROUP) {
            Self::Kops { cluster: tag("KubernetesCluster"), instance_group }
        } else if let Some(environment) = tag("elasticbeanstalk:environment-name") {
            Self::Beanstalk { environment }
        } else if let Some(cluster) = tag("alpha.eksctl.io/cluster-name") {
            Self::Eksctl { cluster, nodegroup: tag("alpha.eksctl.io/nodegroup-name") }
        } else if let Some(stack) = tag("aws:cloudformation:stack-name") {
            Self::CloudFormation { stack, logical_id: tag("aws:cloudformation:logical-id") }
        } else {
            Self::Terraform
        }
    }
}

/// Whether the tags are those of a kops control plane group or instance. kops requires min 1 and max 1 for such a group.
pub fn is_kops_control_plane(tags: &Tags) -> bool {
    let name = tags.exact(KOPS_INSTANCE_GROUP).unwrap_or_default();
    ["master", "control-plane"]
        .iter()
        .any(|role| name.starts_with(role) || tags.exact(&format!("k8s.io/role/{role}")).is_some())
}

/// The steps that add `spec` to a kops instance group and apply it. `spec` has lines of YAML, without indentation.
pub fn kops_edit(cluster: Option<&str>, instance_group: &str, spec: &[String]) -> String {
    let name = cluster.map(|cluster| format!(" --name {}", shell_quote(cluster))).unwrap_or_default();
    let spec: String = spec.iter().map(|line| format!("    {line}\n")).collect();
    format!(
        "kops edit ig {}{name}\n  spec:\n{spec}\
         If kops applies its changes directly, run:\n\
         kops update cluster{name} --yes\n\
         If kops generates your Terraform, run this instead, then apply the Terraform:\n\
         kops update cluster{name} --target=terraform",
        shell_quote(instance_group)
    )
}

/// A resource that a user can tag, by its name or id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taggable<'a> {
    Asg(&'a str),
    Cluster(&'a str),
    Nodegroup { cluster: &'a str, name: &'a str },
    Instance(&'a str),
    Volume(&'a str),
}

/// The edit that sets one tag on `resource`, whose current tags are `tags`. It has several lines and starts a sentence.
pub fn set_tag(region: &str, resource: Taggable<'_>, tags: &Tags, key: &str, value: &str) -> Fix {
    // The tags of an instance in an Auto Scaling group are defined on the group.
    let parent = tags.asg_name().filter(|_| matches!(resource, Taggable::Instance(_)));
    let edit = TagEdit { region, resource, parent, key, value };
    match Tool::of(tags) {
        Tool::Terraform => edit.terraform().into(),
        Tool::Kops { cluster, instance_group } => {
            let spec = ["cloudLabels:".to_owned(), format!("  {}", edit.yaml())];
            format!("Add the tag to the kops instance group:\n{}", kops_edit(cluster, instance_group, &spec)).into()
        }
        Tool::CloudFormation { stack, logical_id } => edit.cloudformation(stack, logical_id).into(),
        Tool::Beanstalk { environment } => edit.beanstalk(environment),
        Tool::Eksctl { nodegroup, .. } => edit.eksctl(nodegroup),
    }
}

struct TagEdit<'a> {
    region: &'a str,
    resource: Taggable<'a>,
    /// The Auto Scaling group that launched the instance.
    parent: Option<&'a str>,
    key: &'a str,
    value: &'a str,
}

impl TagEdit<'_> {
    fn yaml(&self) -> String {
        format!("{}: {}", json_quote(self.key), json_quote(self.value))
    }

    fn terraform(&self) -> String {
        let place = match (self.resource, self.parent) {
            (Taggable::Asg(name), _) | (_, Some(name)) => {
                let (key, value, propagate) = (hcl_quote(self.key), hcl_quote(self.value), self.parent.is_some());
                return format!(
                    "In Terraform, add to the aws_autoscaling_group {}:\ntag {{\n  key                 = {key}\n  \
                     value               = {value}\n  propagate_at_launch = {propagate}\n}}",
                    hcl_quote(name)
                );
            }
            (Taggable::Cluster(name), _) => {
                format!("aws_eks_cluster {} (`cluster_tags` in terraform-aws-modules/eks)", hcl_quote(name))
            }
            (Taggable::Nodegroup { name, .. }, _) => format!("aws_eks_node_group {}", hcl_quote(name)),
            (Taggable::Instance(id), _) => format!("aws_instance of {}", escape_line(id)),
            (Taggable::Volume(id), _) => format!("aws_ebs_volume of {}", escape_line(id)),
        };
        format!("In Terraform, add to the tags of the {place}:\n{}", assignment(self.key, self.value))
    }

    fn cloudformation(&self, stack: &str, logical_id: Option<&str>) -> String {
        let list_item = format!("- Key: {}\n    Value: {}", json_quote(self.key), json_quote(self.value));
        let entry = match (self.resource, self.parent) {
            (Taggable::Nodegroup { .. }, _) => self.yaml(),
            (Taggable::Asg(_), _) | (_, Some(_)) => {
                format!("{list_item}\n    PropagateAtLaunch: {}", self.parent.is_some())
            }
            _ => list_item,
        };
        format!("{}, add this and update the stack:\nTags:\n  {entry}", in_stack(stack, logical_id))
    }

    fn beanstalk(&self, environment: &str) -> Fix {
        let arn = command::aws_output(
            self.region,
            format!(
                "elasticbeanstalk describe-environments --environment-names {} --no-include-deleted \
             --query 'Environments[0].EnvironmentArn'",
                shell_quote(environment)
            ),
        );
        let tags = shell_quote(&json!([{"Key": self.key, "Value": self.value}]).to_string());
        let update = format!("elasticbeanstalk update-tags-for-resource --resource-arn {arn} --tags-to-add {tags}");
        Fix::from("Tag the Elastic Beanstalk environment, which copies the tag to all its resources:\n")
            + command::aws(self.region, update)
    }

    fn eksctl(&self, nodegroup: Option<&str>) -> Fix {
        let place = nodegroup.map_or("`metadata`".to_owned(), |name| format!("the node group {}", json_quote(name)));
        Fix::from(format!(
            "In the eksctl config file, add to {place}:\ntags:\n  {}\n\
             eksctl sets tags only when it creates a resource, so also run:\n",
            self.yaml()
        )) + tag_command(self.region, self.resource, self.key, self.value)
    }
}

/// `In the CloudFormation stack "web", in the properties of "Group"`.
pub fn in_stack(stack: &str, logical_id: Option<&str>) -> String {
    let resource = logical_id.map_or("the resource".to_owned(), json_quote);
    format!("In the CloudFormation stack {}, in the properties of {resource}", json_quote(stack))
}

/// The AWS CLI command that sets the tag directly, for a resource that no tool's file defines.
pub fn tag_command(region: &str, resource: Taggable<'_>, key: &str, value: &str) -> Fix {
    let eks = |describe: String| {
        let (arn, tags) = (command::aws_output(region, describe), shell_quote(&json!({key: value}).to_string()));
        format!("eks tag-resource --resource-arn {arn} --tags {tags}")
    };
    let arguments = match resource {
        Taggable::Asg(name) => {
            let tags = json!([{
                "ResourceId": name, "ResourceType": "auto-scaling-group",
                "Key": key, "Value": value, "PropagateAtLaunch": false,
            }]);
            format!("autoscaling create-or-update-tags --tags {}", shell_quote(&tags.to_string()))
        }
        Taggable::Cluster(name) => {
            eks(format!("eks describe-cluster --name {} --query cluster.arn", shell_quote(name)))
        }
        Taggable::Nodegroup { cluster, name } => eks(format!(
            "eks describe-nodegroup --cluster-name {} --nodegroup-name {} --query nodegroup.nodegroupArn",
            shell_quote(cluster),
            shell_quote(name)
        )),
        Taggable::Instance(id) | Taggable::Volume(id) => {
            let tags = json!([{"Key": key, "Value": value}]).to_string();
            format!("ec2 create-tags --resources {} --tags {}", shell_quote(id), shell_quote(&tags))
        }
    };
    command::aws(region, arguments)
}
