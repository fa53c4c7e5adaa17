//! Reconciles every group in the region. Wakes come first, because throttling or the deadline may stop the rest.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, join, stream, try_join};
use remediator_core::capacity::scheduled_actions::ScheduledAction;
use remediator_core::capacity::{
    Asg, Freshness, Group, GroupId, GroupState, PlanInput, ResizeKind, ScaleRequest, ScheduledGroup, group_gone,
    wake_overdue,
};
use remediator_core::ids::AsgName;
use remediator_core::plan::Trigger;
use remediator_core::tags::SCHEDULE;

use super::api::CapacityApi;
use super::cluster::reconcile_whole_cluster;
use super::observe::{EKS_CONCURRENCY, cluster_arn, placeholder_arn, read_by_arn, rejections};
use super::pools::PoolsSweep;
use super::ready::ReadyCache;
use super::reconciler::{GroupTarget, new_target, reconcile_group, report_findings, state};
use crate::runtime::call_cache::CallCache;
use crate::{AwsError, CONCURRENCY, Context, Error, RecordMap, Resource, Versioned};

/// `scheduled` collects the groups that have a schedule, for `scan`.
pub(super) async fn sweep(
    ctx: &Context<'_, impl CapacityApi>,
    scheduled: Option<&mut Vec<ScheduledGroup>>,
) -> Result<(), Error> {
    // The states are read first, so that no group is older than its state.
    let (states, mut pools) = join!(ctx.store.list::<GroupState>(), PoolsSweep::new(ctx));
    let states = states?;
    let eks = async {
        let clusters = ctx.aws.clusters().await;
        let has_clusters = clusters.as_ref().is_ok_and(|clusters| !clusters.is_empty());
        (clusters, if has_clusters { rejections(ctx).await } else { Ok(BTreeMap::new()) })
    };
    let ((clusters, rejections), asgs, actions) = join!(eks, ctx.aws.asgs(None), ctx.aws.scheduled_actions(None));

    // A listing that failed is reported, and the sweep does what it can without it.
    let mut errors = Vec::new();
    let clusters = clusters.map_err(|error| errors.push(error.into())).unwrap_or_default();
    let asgs = asgs.map_err(|error| errors.push(error.into())).unwrap_or_default();
    let actions = actions.map_err(|error| errors.push(error.into())).ok();
    let rejections = rejections.map_err(|error| errors.push(error)).unwrap_or_default();
    let due = states.iter().filter_map(|(arn, stored)| Some((arn, &stored.as_ref().ok()?.value)));
    let due = due.filter(|(_, state)| state.wake_due_since(ctx.now()).is_some());
    // A group whose writes keep failing does not go first, so that it cannot use up the time of the others.
    let first = due.clone().filter(|(_, state)| state.failed.iter().all(|failed| failed.backoff.is_none()));
    let first: Vec<_> = first.map(|(arn, _)| arn.clone()).collect();
    for group in asgs.iter().filter(|asg| asg.tags.has(SCHEDULE)).cloned().map(Group::from_asg) {
        if let Some(cluster) = group.cluster().filter(|it| clusters.iter().any(|name| name == it)) {
            pools.self_managed.entry(cluster.to_owned()).or_default().push(group.arn.clone());
        }
    }
    let sweep = Sweep {
        ctx,
        pools,
        due_wakes: RefCell::new(due.map(|(arn, _)| arn.clone()).collect()),
        states: RefCell::new(states),
        reconciled: RefCell::default(),
        scheduled: scheduled.map(RefCell::new),
        asgs: asgs.into_iter().map(|asg| (asg.name.clone(), asg)).collect(),
        actions: actions.map(by_group),
        rejections,
        calls: CallCache::default(),
        ready: ReadyCache::default(),
    };
    join!(sweep.wake_first(first), sweep.pools.wake_first());
    sweep.reconcile_listed(clusters).await;
    // The pools go first, because their groups wait for a drain.
    sweep.pools.reconcile_unlisted().await;
    sweep.reconcile_unlisted().await;
    join!(sweep.report_overdue_wakes(), sweep.pools.report_overdue_wakes());
    ctx.first_error(errors).await
}

fn by_group(actions: Vec<ScheduledAction>) -> BTreeMap<AsgName, Vec<ScheduledAction>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for action in actions {
        groups.entry(action.asg.clone()).or_default().push(action);
    }
    groups
}

struct Sweep<'r, 'a, C> {
    ctx: &'r Context<'a, C>,
    pools: PoolsSweep<'r, 'a, C>,
    /// The states of the groups that have not been reconciled yet.
    states: RefCell<RecordMap<GroupState>>,
    /// The ARNs of the groups that were due to wake, until they are reconciled without an error.
    due_wakes: RefCell<BTreeSet<String>>,
    /// The groups that were reconciled before the listings.
    reconciled: RefCell<BTreeSet<GroupId>>,
    scheduled: Option<RefCell<&'r mut Vec<ScheduledGroup>>>,
    asgs: BTreeMap<AsgName, Asg>,
    actions: Option<BTreeMap<AsgName, Vec<ScheduledAction>>>,
    rejections: BTreeMap<GroupId, ScaleRequest>,
    calls: CallCache,
    ready: ReadyCache,
}

impl<C: CapacityApi> Sweep<'_, '_, C> {
    async fn wake_first(&self, arns: Vec<String>) {
        let wake = async |arn: String| {
            // If this read fails, a later pass reads the group again and reports the error.
            let Ok(Some(group)) = read_by_arn(self.ctx.aws, &arn).await else { return Ok(()) };
            self.reconciled.borrow_mut().insert(group.id.clone());
            self.reconcile(group, Freshness::Fresh, None).await.map(drop)
        };
        self.ctx.for_each_resumable("wakes", arns.into_iter().map(|arn| (arn.clone(), arn)).collect(), wake).await;
    }

    async fn reconcile_listed(&self, clusters: Vec<String>) {
        let ctx = self.ctx;
        let asgs = self.asgs.values().filter(|asg| !self.reconciled.borrow().contains(&GroupId::Asg(asg.name.clone())));
        // A cluster's self-managed groups come after its pools, because they too must wait for a drain.
        let waiting: BTreeSet<_> = self.pools.self_managed.values().flatten().collect();
        let (self_managed, others) = asgs.map(|asg| (asg.arn.clone(), asg)).partition(|(arn, _)| waiting.contains(arn));
        let reconcile =
            async |asg: &Asg| self.reconcile(Group::from_asg(asg.clone()), Freshness::FromList, None).await.map(drop);
        let clusters = clusters.into_iter().map(|name| (cluster_arn(&ctx.scope, &name), name)).collect();
        let eks = async {
            ctx.for_each_resumable("clusters", clusters, async |name: String| self.reconcile_cluster(&name).await)
                .await;
            ctx.for_each_resumable("cluster-asgs", self_managed, &reconcile).await;
        };
        join!(eks, ctx.for_each_resumable("asgs", others, &reconcile));
    }

    async fn reconcile_cluster(&self, cluster: &str) -> Result<(), Error> {
        let ctx = self.ctx;
        let listed = try_join!(ctx.aws.cluster_tags(cluster), ctx.aws.nodegroups(cluster));
        let Some((tags, names)) = AwsError::ignore_not_found(listed)? else { return Ok(()) };
        ctx.lint_tag_keys(&cluster_arn(&ctx.scope, cluster), &tags);
        self.pools.reconcile(cluster, &tags, !names.is_empty()).await;
        let targets = RefCell::new(Vec::new());
        let reconcile = async |name: &String| {
            let id = GroupId::Nodegroup { cluster: cluster.to_owned(), name: name.clone() };
            if self.reconciled.borrow().contains(&id) {
                return;
            }
            let (arn, result) = match AwsError::ignore_not_found(ctx.aws.nodegroup(cluster, name).await) {
                Ok(None) => return,
                Ok(Some(nodegroup)) => {
                    let asg = nodegroup.asg.as_ref().and_then(|name| self.asgs.get(name)).cloned();
                    let group = Group::from_nodegroup(id, nodegroup, &tags).with_asg(asg);
                    (group.arn.clone(), self.reconcile(group, Freshness::FromList, Some(&names)).await)
                }
                Err(error) => (placeholder_arn(&ctx.scope, &id), Err(error.into())),
            };
            match result {
                Ok(target) => targets.borrow_mut().push(target),
                Err(error) => ctx.report_error(&arn, error).await,
            }
        };
        // If the deadline interrupts this cluster, the same groups must not be left out each time.
        let mut order: Vec<_> = names.iter().collect();
        fastrand::shuffle(&mut order);
        let mut order = order.into_iter().peekable();
        let in_time = std::iter::from_fn(|| order.next_if(|_| !ctx.deadline_reached()));
        stream::iter(in_time).for_each_concurrent(EKS_CONCURRENCY, reconcile).await;
        let mut targets = targets.into_inner();
        targets.sort_by(|a, b| a.resource.arn.cmp(&b.resource.arn));
        match order.next() {
            Some(_) => Err(Error::DeadlineExceeded),
            None if targets.len() == names.len() => {
                reconcile_whole_cluster(ctx, cluster, tags, self.pools.summary(cluster), &mut targets).await
            }
            // A group was woken or could not be reconciled, so the cluster is not known to be asleep.
            None => Ok(()),
        }
    }

    /// The groups of the remaining states were deleted, or a listing failed. A sleeping group must still wake.
    async fn reconcile_unlisted(&self) {
        let ctx = self.ctx;
        if ctx.deadline_reached() {
            return;
        }
        let arns = self.states.borrow().keys().map(|arn| (arn.clone(), arn.clone())).collect();
        let reconcile = async |arn: String| {
            if let Some(group) = read_by_arn(ctx.aws, &arn).await? {
                return self.reconcile(group, Freshness::Fresh, None).await.map(drop);
            }
            let mut resource = Resource::new(&arn, &arn, Trigger::Sweep, self.take_state(&arn)?);
            let plan = group_gone(&arn, &resource.state().cloned().unwrap_or_default());
            resource.apply(ctx, plan).await.map(drop)
        };
        ctx.for_each_resumable("records", arns, reconcile).await;
    }

    fn take_state(&self, arn: &str) -> Result<Option<Versioned<GroupState>>, Error> {
        self.states.borrow_mut().remove(arn).transpose()
    }

    async fn reconcile(
        &self,
        group: Group,
        freshness: Freshness,
        cluster_groups: Option<&[String]>,
    ) -> Result<GroupTarget, Error> {
        let (ctx, stored, rejection) = (self.ctx, self.take_state(&group.arn)?, self.rejections.get(&group.id));
        let actions = self
            .actions
            .as_ref()
            .map(|all| group.asg_name.as_ref().and_then(|asg| all.get(asg)).map_or(&[][..], Vec::as_slice));
        let mut target = new_target(ctx, group, stored, Trigger::Sweep, freshness);
        target.observed.drain_until = target.observed.group.cluster().and_then(|it| self.pools.summary(it).drain_until);
        target.observed.cluster_groups = cluster_groups.map(<[String]>::to_vec);
        if let Some(scheduled) = &self.scheduled {
            let row = ScheduledGroup::of(&PlanInput::new(&target.observed, &state(&target), ctx.env(Trigger::Sweep)));
            scheduled.borrow_mut().extend(row);
        }
        report_findings(ctx, &mut target, actions, rejection).await;
        reconcile_group(ctx, &mut target, rejection, &self.calls, &self.ready).await?;
        // Another resize that has not ended keeps the wake waiting.
        let pending = target.resource.state().and_then(|state| state.pending.as_ref());
        if pending.is_none_or(|it| matches!(it.resize.kind, ResizeKind::Wake { .. })) {
            self.due_wakes.borrow_mut().remove(&target.resource.arn);
        }
        Ok(target)
    }

    /// This runs even after the deadline, because a group that is down in working hours must always be notified.
    async fn report_overdue_wakes(&self) {
        let ctx = self.ctx;
        let report = async |arn: &str| {
            let mut resource = Resource::<GroupState>::new(arn, arn, Trigger::Sweep, ctx.store.get(arn).await?);
            match resource.state().and_then(|state| wake_overdue(arn, state, ctx.env(Trigger::Sweep))) {
                Some(report) => resource.report(ctx, report).await,
                None => Ok(()),
            }
        };
        let report = async |arn: String| ctx.ok_or_report(report(&arn).await).await.unwrap_or_default();
        stream::iter(self.due_wakes.take()).for_each_concurrent(CONCURRENCY, report).await;
    }
}
