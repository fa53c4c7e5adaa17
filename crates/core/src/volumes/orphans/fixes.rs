//! The fixes that are printed with the outcomes of an orphaned volume.

use crate::fix::Fix;
use crate::notice::terraform_warning;
use crate::tags::{CLEANUP, KEEP};
use crate::text::shell_quote;
use crate::volumes::messages::Messages;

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

    /// A disk that outlives its instance is usually meant to, so the one recommendation deletes nothing.
    pub(super) fn how_to_hide_the_note(&self) -> Fix {
        format!("To keep it and hide this note, tag it {}=false where the volume is defined.", CLEANUP.key).into()
    }

    pub(super) fn how_to_find_snapshots(&self) -> Fix {
        let filter = shell_quote(&format!("Name=volume-id,Values={}", self.id)).to_string();
        Fix::from("If the data is needed, look for an earlier snapshot: ")
            + self.ec2(format_args!("describe-snapshots --owner-ids self --filters {filter}"))
            + "\nThen delete the volume yourself."
    }
}
