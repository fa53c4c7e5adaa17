//! The pools' part of a sweep.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use remediator_core::capacity::pools::{PoolsState, PoolsSummary, cluster_gone, wake_overdue};
use remediator_core::capacity::reason::WAKE_BLOCKED;
use remediator_core::plan::Trigger;
use remediator_core::scope::short_name;
use remediator_core::tags::{KARPENTER, Tags};

use super::reconciler::ClusterPools;
use crate::capacity::api::CapacityApi;
use crate::capacity::observe::cluster_arn;
use crate::{AwsError, Context, Error, Platform, RecordMap, Resource, Versioned};

pub(in crate::capacity) struct PoolsSweep<'r, 'a, C> {
    ctx: &'r Context<'a, C>,
    /// The states of the clusters that have not been reconciled yet. `None` if they could not be listed.
    states: RefCell<Option<RecordMap<PoolsState>>>,
    /// By the name of the cluster: the ARNs of its self-managed groups that have a schedule.
    pub self_managed: BTreeMap<String, Vec<String>>,
    /// By the name of the cluster.
    summaries: RefCell<BTreeMap<String, PoolsSummary>>,
    /// The ARNs of the clusters whose pools may be due to be restored, and still limited.
    due_wakes: RefCell<BTreeSet<String>>,
}

impl<'r, 'a, C: CapacityApi> PoolsSweep<'r, 'a, C> {
    /// If the records cannot be listed, the groups are still reconciled.
    pub async fn new(ctx: &'r Context<'a, C>) -> Self {
        let states = ctx.ok_or_report(ctx.store.list::<PoolsState>().await).await;
        let wakes =
            states.iter().flatten().filter_map(|(arn, stored)| Some((arn, stored.as_ref().ok()?.value.wake_at()?)));
        let due_wakes = RefCell::new(wakes.filter(|(_, at)| *at <= ctx.now()).map(|(arn, _)| arn.clone()).collect());
        Self {
            ctx,
            states: RefCell::new(states),
            self_managed: BTreeMap::new(),
            summaries: RefCell::default(),
            due_wakes,
        }
    }

    pub async fn wake_first(&self) {
        let due = self.due_wakes.borrow().clone();
        self.reconcile_records("pool-wakes", due).await;
    }

    /// The clusters of the remaining states were deleted, or a listing failed.
    pub async fn reconcile_unlisted(&self) {
        let arns = self.states.borrow().iter().flatten().map(|(arn, _)| arn.clone()).collect();
        self.reconcile_records("pool-records", arns).await;
    }

    async fn reconcile_records(&self, cursor: &str, arns: BTreeSet<String>) {
        let ctx = self.ctx;
        let reconcile = async |arn: String| {
            if let Some(tags) = AwsError::ignore_not_found(ctx.aws.cluster_tags(short_name(&arn)).await)? {
                self.reconcile(short_name(&arn), &tags, true).await;
                return Ok(());
            }
            let stored = self.states.borrow_mut().as_mut().and_then(|states| states.remove(&arn)).transpose()?;
            let mut resource = Resource::new(&arn, &arn, Trigger::Sweep, stored);
            let plan = cluster_gone(&resource.state().cloned().unwrap_or_default(), ctx.now());
            resource.apply(ctx, plan).await.map(drop)
        };
        ctx.for_each_resumable(cursor, arns.into_iter().map(|arn| (arn.clone(), arn)).collect(), reconcile).await;
    }

    /// Reconciles a cluster's pools, unless this sweep already has. An error is reported, and stops no group.
    pub async fn reconcile(&self, cluster: &str, tags: &Tags, has_groups: bool) {
        let (ctx, arn) = (self.ctx, cluster_arn(&self.ctx.scope, cluster));
        let listed = self.states.borrow_mut().as_mut().map(|states| states.remove(&arn));
        if self.summaries.borrow().contains_key(cluster) || !(tags.has(KARPENTER) || matches!(listed, Some(Some(_)))) {
            return;
        }
        let stored = match listed {
            Some(stored) => stored.transpose(),
            None => ctx.store.get(&arn).await,
        };
        let (mut summary, result) = match stored {
            Err(error) => (PoolsSummary { is_kept: true, ..PoolsSummary::default() }, Err(error)),
            Ok(stored) => {
                let mut pools = ClusterPools::new(ctx, &arn, stored, (tags.clone(), has_groups), Trigger::Sweep);
                pools.target.observed.asgs = self.self_managed.get(cluster).cloned().unwrap_or_default();
                let result = pools.follow_schedule(ctx).await;
                let resource = &pools.target.resource;
                let is_due = resource.state().and_then(PoolsState::wake_at).is_some_and(|at| at <= ctx.now());
                // A blocked wake has its own notice.
                match is_due && resource.outcomes.iter().all(|outcome| outcome.reason != WAKE_BLOCKED) {
                    true => self.due_wakes.borrow_mut().insert(arn.clone()),
                    false => self.due_wakes.borrow_mut().remove(&arn),
                };
                (pools.inspect(ctx, |input| input.summary()), result)
            }
        };
        if let Err(error) = result {
            // A drain may be due and not recorded, so the groups wait for the next sweep.
            if matches!(&error, Error::Aws(it) if it.is_retryable() && it.operation.starts_with("dynamodb:")) {
                summary.drain_until = summary.drain_until.max(Some(ctx.now() + SignedDuration::from_mins(5)));
            }
            ctx.report_error(&arn, error).await;
        }
        self.summaries.borrow_mut().insert(cluster.to_owned(), summary);
    }

    /// The default if the cluster's pools follow no schedule.
    pub fn summary(&self, cluster: &str) -> PoolsSummary {
        self.summaries.borrow().get(cluster).cloned().unwrap_or_default()
    }

    pub async fn report_overdue_wakes(&self) {
        for arn in self.due_wakes.take() {
            let report = async { report_overdue(self.ctx, &arn, self.ctx.store.get(&arn).await?).await };
            self.ctx.ok_or_report(report.await).await;
        }
    }
}

/// It makes no call to the cluster or its account.
pub(crate) async fn report_overdue(
    ctx: &Context<'_, impl Platform>,
    arn: &str,
    stored: Option<Versioned<PoolsState>>,
) -> Result<(), Error> {
    let mut resource = Resource::new(arn, arn, Trigger::Sweep, stored);
    match resource.state().and_then(|state| wake_overdue(arn, state, ctx.env(Trigger::Sweep))) {
        Some(report) => resource.report(ctx, report).await,
        None => Ok(()),
    }
}
