//! Finds volumes by their Name tag for `history`, and by their snapshot for `savings`.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::{Filter, VolumeState};
use remediator_core::ids::SnapshotId;
use remediator_engine::AwsError;

use crate::Aws;
use crate::convert::filters;

impl Aws {
    /// The ids of the volumes whose Name is exactly this.
    pub async fn volumes_named(&self, name: &str) -> Result<BTreeSet<String>, AwsError> {
        // EC2 reads `*` and `?` in a filter as wildcards.
        let literal = name.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?");
        let filter = Filter::builder().name("tag:Name").values(literal).build();
        let request = self.ec2().describe_volumes().filters(filter).max_results(500);
        let mut ids = BTreeSet::new();
        let send = |token| request.clone().set_next_token(token).send();
        self.paginate("ec2:DescribeVolumes", name, send, |page| {
            ids.extend(page.volumes.into_iter().flatten().filter_map(|volume| volume.volume_id));
            Ok(page.next_token)
        })
        .await?;
        Ok(ids)
    }

    /// Those of the snapshots from which an existing volume was created.
    pub async fn snapshots_with_volumes(&self, snapshots: &[SnapshotId]) -> Result<BTreeSet<SnapshotId>, AwsError> {
        let mut found = BTreeSet::new();
        for filter in filters("snapshot-id", snapshots) {
            let request = self.ec2().describe_volumes().filters(filter).max_results(500);
            let send = |token| request.clone().set_next_token(token).send();
            self.paginate("ec2:DescribeVolumes", "the restored volumes", send, |page| {
                let volumes = page.volumes.into_iter().flatten();
                let existing =
                    volumes.filter(|it| !matches!(it.state, Some(VolumeState::Deleting | VolumeState::Deleted)));
                found.extend(existing.filter_map(|volume| volume.snapshot_id).map(SnapshotId::from));
                Ok(page.next_token)
            })
            .await?;
        }
        Ok(found)
    }
}
