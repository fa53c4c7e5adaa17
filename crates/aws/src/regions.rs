//! The regions that an account can use.

use remediator_engine::AwsError;

use crate::Aws;

impl Aws {
    /// Those that need no opt-in, and those that the account has opted in to.
    pub async fn regions(&self) -> Result<Vec<String>, AwsError> {
        let reply = self.call("ec2:DescribeRegions", "the account", || self.ec2().describe_regions().send()).await?;
        Ok(reply.regions.into_iter().flatten().filter_map(|region| region.region_name).collect())
    }
}
