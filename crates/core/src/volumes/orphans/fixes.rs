//! The fixes that are printed with the outcomes of an orphaned volume.

use crate::fix::Fix;
use crate::iac::{self, Taggable};
use crate::notice::terraform_warning;
use crate::tags::{CLEANUP, KEEP};
use crate::text::{escape_line, shell_quote};
use crate::volumes::messages::Messages;
use crate::volumes::model::{Instance, Volume};

impl Messages<'_> {
    pub(super) fn how_to_keep(&self) -> Fix {
        Fix::from("To keep the volume: ")
            + self.tag_command(self.id.as_str(), KEEP.key)
            + format!("\n{}", terraform_warning("it"))
    }

    /// Removing the resource from the code alone would make Terraform delete the volume, with no snapshot.
    pub(super) fn how_to_opt_in(&self) -> Fix {
        Fix::from("If nothing needs the volume, have it deleted after a notice, the grace period and a snapshot: ")
            + self.tag_command(self.id.as_str(), CLEANUP.key)
            + "\nIf Terraform manages it as an aws_ebs_volume, first run `terraform state rm` for that resource, and \
               then remove it from the code. Otherwise the next apply removes the tag, or recreates the volume empty."
    }

    /// The choices for an attached volume: the safest first, and the tag that reaches other volumes last.
    pub(super) fn how_to_avoid_an_orphan(&self, volume: &Volume, instance: Option<&Instance>) -> Fix {
        let region = &self.scope.region;
        let choice = |effect: &str, value: &str| {
            Fix::from(format!("{effect}: "))
                + iac::tag_command(region, Taggable::Volume(self.id.as_str()), CLEANUP.key, value)
        };
        let mut lines = vec![choice("To keep the volume and hide this finding", "false")];
        let tags = instance.map(|instance| &instance.tags);
        let is_node = tags.is_some_and(|tags| tags.iter().any(|(key, _)| key.starts_with("kubernetes.io/cluster/")));
        let is_in_group = tags.is_some_and(|tags| tags.exact("aws:autoscaling:groupName").is_some());
        let standalone = instance.filter(|_| !is_node && !is_in_group);
        if is_node {
            lines.push(
                "The instance is a Kubernetes node. Do not opt in a static PersistentVolume: it is unattached \
                 whenever its pod is stopped."
                    .into(),
            );
        } else {
            lines.push(choice("To delete it when unattached, after a notice, the grace period and a snapshot", "true"));
        }
        // `with-instance` has no effect on a Multi-Attach volume or in an Auto Scaling group.
        if standalone.is_some() && !volume.spec.multi_attach {
            lines.push(choice("To have EC2 delete it with the instance, with no snapshot", "with-instance"));
        }
        lines.push(
            "If Terraform manages the volume as an aws_ebs_volume, add the tag there instead of running a command."
                .into(),
        );
        if let Some(Instance { id, tags, details, .. }) = standalone {
            lines.push(
                Fix::from(format!(
                    "To delete every volume that is attached when the instance is terminated (now {}), after a notice, \
                     the grace period and a snapshot, tag the instance. ",
                    escape_line(&details.devices.join(", "))
                )) + iac::set_tag(region, Taggable::Instance(id.as_str()), tags, CLEANUP.key, "true"),
            );
        }
        Fix::lines(lines)
    }

    pub(super) fn how_to_find_snapshots(&self) -> Fix {
        let filter = shell_quote(&format!("Name=volume-id,Values={}", self.id)).to_string();
        Fix::from("If the data is needed, look for an earlier snapshot: ")
            + self.ec2(format_args!("describe-snapshots --owner-ids self --filters {filter}"))
            + "\nThen delete the volume yourself."
    }
}
