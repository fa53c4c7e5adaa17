//! The `Pools` reconciler, and the order in which a cluster's planners run.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use futures_util::lock::Mutex;
use futures_util::try_join;
use remediator_core::capacity::GroupState;
use remediator_core::capacity::pools::{
    DeleteClaims, Input, InstanceFacts, Lookup, NodePool, ObservedPools, PatchPool, PoolWrite, PoolsState, RIGHTS,
    Right, Step, claims_to_delete,
};
use remediator_core::ids::InstanceId;
use remediator_core::plan::{Env, Trigger};
use remediator_core::reason::Status;
use remediator_core::scope::short_name;
use remediator_core::tags::{KARPENTER, Tags};

use crate::capacity::api::CapacityApi;
use crate::capacity::kubernetes::ClusterEndpoint;
use crate::capacity::observe::nodes_with_volumes;
use crate::runtime::call_cache::CallCache;
use crate::{
    Action, AwsError, Caller, Context, Error, Execution, Permit, Planned, Reconciler, Resource, Stale, Target,
    Versioned, reconcile,
};

/// The requests of one batch of claims are sent together, after one check of the guards.
const BATCH: usize = 50;

/// One cluster's pools, during a sweep or a command.
pub(super) struct ClusterPools {
    pub target: Target<ObservedPools, PoolsState>,
    /// For the history.
    pub cause: String,
    server: Mutex<Option<ClusterEndpoint>>,
    calls: CallCache,
}

impl ClusterPools {
    /// `stored` must have been read before `tags`.
    pub fn new(
        ctx: &Context<'_, impl CapacityApi>,
        arn: &str,
        stored: Option<Versioned<PoolsState>>,
        (tags, has_groups): (Tags, bool),
        trigger: Trigger,
    ) -> Self {
        let function = match &ctx.caller {
            Caller::Lambda { name, .. } => {
                Some((name.clone(), ctx.hub.as_ref().and_then(|hub| hub.member_role.clone())))
            }
            _ => None,
        };
        let observed = ObservedPools { arn: arn.to_owned(), tags, has_groups, function, ..ObservedPools::default() };
        Self {
            target: Target { resource: Resource::new(arn, arn, trigger, stored), observed },
            cause: KARPENTER.key.to_owned(),
            server: Mutex::default(),
            calls: CallCache::default(),
        }
    }

    pub fn inspect<T>(&self, ctx: &Context<'_, impl CapacityApi>, read: impl FnOnce(&Input<'_>) -> T) -> T {
        let Target { resource, observed } = &self.target;
        read(&Input {
            observed,
            state: resource.state().unwrap_or(&PoolsState::default()),
            env: ctx.env(resource.trigger),
        })
    }

    /// Everything that a sweep does.
    pub async fn follow_schedule(&mut self, ctx: &Context<'_, impl CapacityApi>) -> Result<(), Error> {
        self.try_run(ctx, Step::Keep).await;
        self.run(ctx, Step::Schedule).await?;
        if self.inspect(ctx, |input| input.needs_pools()) { self.apply(ctx).await } else { Ok(()) }
    }

    /// Brings the pools to the state that the record asks for. An error stops only its own pool.
    pub async fn apply(&mut self, ctx: &Context<'_, impl CapacityApi>) -> Result<(), Error> {
        self.run(ctx, Step::Access).await?;
        let names = self.inspect(ctx, |input| input.pool_names());
        let mut has_changed = false;
        for name in &names {
            let before = self.target.resource.state().cloned();
            self.try_run(ctx, Step::Pool(name)).await;
            // A write also reads what other invocations have recorded. The listing must not be older than that.
            if self.target.resource.state() != before.as_ref() {
                (self.target.observed.pools, has_changed) = (None, true);
            }
        }
        if has_changed {
            self.run(ctx, Step::Access).await?;
        }
        for name in &names {
            self.run(ctx, Step::DrainResult(name)).await?;
        }
        self.drain(ctx).await?;
        self.run(ctx, Step::Progress).await
    }

    async fn drain(&mut self, ctx: &Context<'_, impl CapacityApi>) -> Result<(), Error> {
        let all = loop {
            match self.inspect(ctx, claims_to_delete) {
                Ok(all) => break all,
                Err(what) => {
                    let pools = Pools { step: Step::Progress, cause: "", server: &self.server, calls: &self.calls };
                    pools.lookup(ctx, &mut self.target.observed, what).await?;
                }
            }
        };
        let mut has_deleted = false;
        for claims in &all {
            for batch in claims.chunks(BATCH).take_while(|_| !ctx.deadline_reached()) {
                let reported = self.target.resource.outcomes.len();
                let has_failed = !self.try_run(ctx, Step::Batch(batch)).await;
                match self.target.resource.outcomes[reported..].last().map(|outcome| outcome.status) {
                    Some(Status::Done) => has_deleted = true,
                    None if !has_failed => {}
                    _ => break,
                }
            }
        }
        // A limit is eventually consistent, so only a new list shows whether the drain has ended.
        self.target.observed.claims.take_if(|_| has_deleted);
        Ok(())
    }

    pub async fn run(&mut self, ctx: &Context<'_, impl CapacityApi>, step: Step<'_>) -> Result<(), Error> {
        let pools = Pools { step, cause: &self.cause, server: &self.server, calls: &self.calls };
        reconcile(ctx, &pools, &mut self.target).await
    }

    /// Reports an error, and returns whether there was none.
    async fn try_run(&mut self, ctx: &Context<'_, impl CapacityApi>, step: Step<'_>) -> bool {
        let Err(error) = self.run(ctx, step).await else { return true };
        let resource = &mut self.target.resource;
        match resource.trigger {
            Trigger::Command => resource.outcomes.push(error.outcome(ctx.job, &resource.arn)),
            _ => ctx.report_error(&resource.arn, error).await,
        }
        false
    }
}

/// Runs one of a cluster's planners.
struct Pools<'a> {
    step: Step<'a>,
    cause: &'a str,
    server: &'a Mutex<Option<ClusterEndpoint>>,
    calls: &'a CallCache,
}

impl Pools<'_> {
    /// A call is always preceded by a listing, so it does not wait for this read.
    async fn server(&self, aws: &impl CapacityApi, arn: &str) -> Result<ClusterEndpoint, AwsError> {
        let mut known = self.server.lock().await;
        match &*known {
            Some(server) => Ok(server.clone()),
            None => Ok(known.insert(aws.cluster_endpoint(short_name(arn)).await?).clone()),
        }
    }

    async fn list_pools(&self, aws: &impl CapacityApi, arn: &str) -> Result<Vec<NodePool>, AwsError> {
        aws.node_pools(&self.server(aws, arn).await?).await
    }

    async fn missing_rights(&self, aws: &impl CapacityApi, arn: &str) -> Result<Vec<String>, AwsError> {
        let server = self.server(aws, arn).await?;
        let missing = async |right: Right| {
            Ok((!aws.has_right(&server, right).await?).then(|| format!("{} {}", right.verb, right.resource)))
        };
        try_join_all(RIGHTS.map(missing)).await.map(|rights| rights.into_iter().flatten().collect())
    }

    /// What every write reads last. A `wake` changes the record first, so that is read too.
    async fn last_read(
        &self,
        ctx: &Context<'_, impl CapacityApi>,
        arn: &str,
    ) -> Result<(Tags, PoolsState, Vec<NodePool>), Error> {
        let (tags, pools) = try_join!(ctx.aws.cluster_tags(short_name(arn)), self.list_pools(ctx.aws, arn))?;
        Ok((tags, ctx.store.get(arn).await?.map(|stored| stored.value).unwrap_or_default(), pools))
    }
}

async fn read_instances(
    aws: &impl CapacityApi,
    ids: &[InstanceId],
) -> Result<BTreeMap<InstanceId, Option<InstanceFacts>>, AwsError> {
    let mut facts: BTreeMap<_, _> = ids.iter().map(|id| (id.clone(), None)).collect();
    facts.extend(
        nodes_with_volumes(aws, ids).await?.iter().map(|node| (node.id.clone(), Some(InstanceFacts::of(node)))),
    );
    Ok(facts)
}

impl<C: CapacityApi> Reconciler<C> for Pools<'_> {
    type Observed = ObservedPools;
    type State = PoolsState;
    type Lookup = Lookup;
    type Write = PoolWrite;

    fn plan(&self, observed: &ObservedPools, state: Option<&PoolsState>, env: Env<'_>) -> Planned<C, Self> {
        self.step.plan(&Input { observed, state: state.unwrap_or(&PoolsState::default()), env }, self.cause)
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut ObservedPools, what: Lookup) -> Result<(), Error> {
        let (aws, arn) = (ctx.aws, observed.arn.as_str());
        match what {
            Lookup::Pools => observed.pools = Some(self.list_pools(aws, arn).await),
            Lookup::Rights => observed.missing_rights = Some(self.missing_rights(aws, arn).await),
            Lookup::Claims => observed.claims = Some(aws.node_claims(&self.server(aws, arn).await?).await?),
            Lookup::Instances(ids) => observed.instances.extend(read_instances(aws, &ids).await?),
            // The nodes only suggest a cause, so a failure of this read must not prevent the notice.
            Lookup::Nodes => {
                observed.nodes = Some(aws.kubernetes_nodes(&self.server(aws, arn).await?).await.unwrap_or_default());
            }
            Lookup::Groups => {
                let prefix = ctx.scope.arn("eks", format!("nodegroup/{}/", short_name(arn)));
                let mut states = ctx.store.list_prefix::<GroupState>(&prefix).await?;
                states.extend(ctx.store.get_many(&observed.asgs).await?);
                observed.groups = Some(states.into_values().flatten().map(|stored| stored.value).collect());
            }
            Lookup::Calls(name, since) => {
                observed.calls.insert(name, (since, self.calls.get(ctx, name, since).await?));
            }
        }
        Ok(())
    }

    async fn refresh(
        &self,
        ctx: &Context<'_, C>,
        observed: &mut ObservedPools,
        _: Option<&PoolsState>,
    ) -> Result<(), Error> {
        (observed.pools, observed.claims, observed.groups) = (None, None, None);
        observed.tags = ctx.aws.cluster_tags(short_name(&observed.arn)).await?;
        Ok(())
    }

    fn action(&self, write: PoolWrite) -> Execution<'_, C, PoolsState> {
        match write {
            PoolWrite::Patch(write) => Execution::new(self, *write),
            PoolWrite::Delete(write) => Execution::new(self, *write),
        }
    }
}

impl<C: CapacityApi> Action<C, PatchPool> for Pools<'_> {
    async fn verify(&self, ctx: &Context<'_, C>, write: &mut PatchPool, _: bool) -> Result<Option<Stale>, Error> {
        let (tags, state, pools) = self.last_read(ctx, &write.arn).await?;
        Ok(write.verify(&tags, &state, pools))
    }

    async fn call(&self, aws: &C, write: &PatchPool, permit: Permit) -> Result<(), AwsError> {
        aws.patch_node_pool(permit, &self.server(aws, &write.arn).await?, &write.pool.name, &write.patch()).await
    }
}

impl<C: CapacityApi> Action<C, DeleteClaims> for Pools<'_> {
    async fn verify(&self, ctx: &Context<'_, C>, write: &mut DeleteClaims, _: bool) -> Result<Option<Stale>, Error> {
        let ids: Vec<_> = write.instances.iter().map(|instance| instance.id.clone()).collect();
        let instances = read_instances(ctx.aws, &ids).await?;
        let (tags, state, pools) = self.last_read(ctx, &write.arn).await?;
        Ok(write.verify(&tags, &state, &pools, &instances))
    }

    async fn call(&self, aws: &C, write: &DeleteClaims, permit: Permit) -> Result<(), AwsError> {
        aws.delete_node_claims(permit, &self.server(aws, &write.arn).await?, &write.claims).await
    }
}
