//! `--skip-clusters`, for a review that is made before there is a deployment.

use remediator_core::settings::{self, Settings};

#[derive(clap::Args, Clone)]
pub struct SkipArgs {
    /// The names or ARNs of clusters that can never be asked, as in the deployment's input skip_clusters
    #[arg(long, value_name = "CLUSTER", value_delimiter = ',', value_parser = cluster, env = settings::SKIP_CLUSTERS)]
    skip_clusters: Vec<String>,
}

impl SkipArgs {
    pub fn add_to(&self, mut settings: Settings) -> Settings {
        settings.skip_clusters.extend(self.skip_clusters.iter().filter(|entry| !entry.is_empty()).cloned());
        settings
    }
}

/// An empty variable names no cluster.
fn cluster(text: &str) -> Result<String, &'static str> {
    let empty = text.trim().is_empty().then(String::new);
    empty.or_else(|| settings::cluster(text)).ok_or("it must be a cluster's name, or an EKS cluster's ARN")
}
