//! Lists each cluster once for an invocation's plans, and again before its writes.

use std::cell::Cell;
use std::rc::Rc;

use futures_util::lock::Mutex;
use futures_util::{StreamExt, join, stream};
use jiff::{SignedDuration, Timestamp};
use remediator_core::kubernetes::access::{ListError, Principal};
use remediator_core::kubernetes::inventory::{Cluster, Coverage, FailedRead, Inventory, skipped_clusters};
use remediator_core::kubernetes::tags::cluster_names;

use super::access::{AccessLog, member_role};
use super::api::{EksCluster, KubernetesApi};
use crate::{AwsError, Caller, Context, ErrorKind};

/// How many clusters are listed at once. Each holds one page in memory.
const CONCURRENT_CLUSTERS: usize = 8;
/// In a long batch of writes, the clusters are read again this long after the last read ended.
const MAX_AGE_FOR_WRITE: SignedDuration = SignedDuration::from_secs(30);

/// Keep one for an invocation or a command. It makes no call until a volume needs the clusters.
#[derive(Default)]
pub struct ClusterReader {
    /// Lists from the user's files. A cluster that has one is not asked.
    files: Vec<Rc<Cluster>>,
    /// A caller that arrives during a read waits for that read.
    last: Mutex<Reading>,
    is_expired_for_writes: Cell<bool>,
    access: AccessLog,
}

#[derive(Default)]
struct Reading {
    inventory: Rc<Inventory>,
    /// When the EKS clusters had been listed.
    at: Timestamp,
}

impl ClusterReader {
    pub fn with_files(files: Vec<Rc<Cluster>>) -> Self {
        Self { files, ..Self::default() }
    }

    /// What has been read so far.
    pub async fn last(&self) -> Rc<Inventory> {
        Rc::clone(&self.last.lock().await.inventory)
    }

    /// Reads only what this invocation has not read yet.
    pub async fn for_plan(&self, ctx: &Context<'_, impl KubernetesApi>, coverage: Coverage) -> Rc<Inventory> {
        let mut last = self.last.lock().await;
        self.extend(ctx, &mut last, coverage).await;
        Rc::clone(&last.inventory)
    }

    /// Call this before a batch of writes. The first write that needs the clusters then reads them again.
    pub fn expire_for_writes(&self) {
        self.is_expired_for_writes.set(true);
    }

    /// The clusters as they are immediately before a write.
    pub async fn for_write(&self, ctx: &Context<'_, impl KubernetesApi>, coverage: Coverage) -> Rc<Inventory> {
        let mut last = self.last.lock().await;
        if self.is_expired_for_writes.replace(false) || ctx.now() >= last.at + MAX_AGE_FOR_WRITE {
            *last = Reading::default();
        }
        self.extend(ctx, &mut last, coverage).await;
        Rc::clone(&last.inventory)
    }

    async fn extend(&self, ctx: &Context<'_, impl KubernetesApi>, reading: &mut Reading, coverage: Coverage) {
        if reading.inventory.coverage >= coverage {
            return;
        }
        let (inventory, mut errors) = (Rc::make_mut(&mut reading.inventory), Vec::new());
        if inventory.coverage == Coverage::Nothing {
            *inventory = self.read_eks(ctx, &mut errors).await;
            reading.at = ctx.now();
        }
        if coverage == Coverage::AllClusters {
            let (instances, groups) = join!(ctx.aws.instance_cluster_names(), ctx.aws.group_summaries());
            let groups =
                groups.map(|all| all.iter().flat_map(|it| cluster_names(&it.tags)).map(str::to_owned).collect());
            let names = [instances, groups].into_iter().filter_map(|read| read.map_err(|it| errors.push(it)).ok());
            inventory.add_tagged_clusters(names.flatten());
        }
        inventory.failed_reads.extend(errors.iter().map(failed_read));
        for error in errors {
            ctx.report_error(&ctx.scope.account_arn(), error.into()).await;
        }
        self.access.publish(ctx, inventory).await;
    }

    async fn read_eks(&self, ctx: &Context<'_, impl KubernetesApi>, errors: &mut Vec<AwsError>) -> Inventory {
        let names = ctx.aws.eks_cluster_names().await.map_err(|error| errors.push(error)).unwrap_or_default();
        let to_ask = names.iter().filter(|name| self.files.iter().all(|file| file.name != **name));
        let mut asked = stream::iter(to_ask).map(|name| ask(ctx.aws, name)).buffer_unordered(CONCURRENT_CLUSTERS);
        let mut clusters = self.files.clone();
        while let Some((mut cluster, error)) = asked.next().await {
            if matches!(cluster.error, Some(ListError::Unreachable(_)))
                && self.access.may_have_route(ctx, &cluster.name).await
            {
                cluster.error = cluster.error.map(temporary);
            }
            clusters.push(Rc::new(cluster));
            errors.extend(error);
        }
        clusters.sort_by(|a, b| a.name.cmp(&b.name));
        let principal = match &ctx.caller {
            Caller::Lambda { name, .. } => Principal::of_function(name, member_role(ctx)),
            // Only the fix for a missing access entry names the caller.
            _ if clusters.iter().any(|cluster| cluster.error == Some(ListError::Unauthorized)) => {
                ctx.aws.caller_arn().await.map_or(Principal::Unknown, Principal::Caller)
            }
            _ => Principal::Unknown,
        };
        let skipped = skipped_clusters(&ctx.settings.skip_clusters, &ctx.scope);
        let discovered = names.iter().cloned().collect();
        Inventory { coverage: Coverage::Eks, clusters, failed_reads: Vec::new(), discovered, principal, skipped }
    }
}

/// One cluster, and the error of `DescribeCluster` if that call failed.
async fn ask(aws: &impl KubernetesApi, name: &str) -> (Cluster, Option<AwsError>) {
    let mut cluster = Cluster { name: name.to_owned(), ..Cluster::default() };
    let described = AwsError::ignore_not_found(aws.eks_cluster(name).await);
    cluster.error = match &described {
        Ok(Some(EksCluster { endpoint: Some(endpoint), .. })) => {
            match aws.list_persistent_volumes(name, endpoint, &mut cluster.references).await {
                Err(error @ ListError::Unreachable(_)) if endpoint.is_public => Some(temporary(error)),
                listed => listed.err(),
            }
        }
        Ok(Some(EksCluster { status, .. })) => {
            Some(ListError::Other(format!("its status is {status}, and it has no endpoint")))
        }
        Ok(None) => Some(temporary("it was deleted during the read")),
        Err(error) => {
            let why = format!("{} failed with {}", error.operation, error.code);
            Some(if error.is_retryable() { ListError::Temporary(why) } else { ListError::Other(why) })
        }
    };
    (cluster, described.err())
}

fn temporary(cause: impl ToString) -> ListError {
    ListError::Temporary(cause.to_string())
}

fn failed_read(error: &AwsError) -> FailedRead {
    FailedRead {
        operation: error.operation,
        cause: error.code.clone(),
        is_denied: error.kind == ErrorKind::AccessDenied,
    }
}
