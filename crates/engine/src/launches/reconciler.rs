//! The reconciler for Auto Scaling groups.

use futures_util::future::join_all;
use remediator_core::launches::{
    LaunchState, LaunchWrite, Lookup, Observation, TypeName, UndoRequest, plan, plan_undo,
};
use remediator_core::plan::{Env, Trigger};

use super::api::LaunchesApi;
use super::observe::Ec2Cache;
use crate::runtime::call_cache::CallCache;
use crate::{Context, Error, Execution, Planned, Reconciler, Resource, Target, Versioned};

/// The observation is `None` for a group that no longer exists.
type GroupTarget = Target<Option<Observation>, LaunchState>;

pub(super) fn target(observed: Observation, trigger: Trigger, stored: Option<Versioned<LaunchState>>) -> GroupTarget {
    let resource = Resource::new(&observed.group.arn, observed.group.name.as_str(), trigger, stored);
    Target { resource, observed: Some(observed) }
}

pub(super) struct Groups<'a, A> {
    pub cache: Ec2Cache<'a, A>,
    pub calls: CallCache,
    /// Set for `remediator undo`, which has its own planner.
    pub undo: Option<UndoRequest<'a>>,
}

impl<'a, A: LaunchesApi> Groups<'a, A> {
    pub fn new(aws: &'a A) -> Self {
        Self { cache: Ec2Cache::new(aws), calls: CallCache::default(), undo: None }
    }
}

impl<A: LaunchesApi> Reconciler<A> for Groups<'_, A> {
    type Observed = Option<Observation>;
    type State = LaunchState;
    type Lookup = Lookup;
    type Write = LaunchWrite;

    fn plan(&self, observed: &Option<Observation>, state: Option<&LaunchState>, env: Env<'_>) -> Planned<A, Self> {
        match &self.undo {
            Some(request) => Ok(plan_undo(request, observed.as_ref().map(|observed| &observed.group), state, env)),
            None => plan(observed.as_ref(), state, env),
        }
    }

    async fn lookup(
        &self,
        ctx: &Context<'_, A>,
        observed: &mut Option<Observation>,
        what: Lookup,
    ) -> Result<(), Error> {
        let Some(observed) = observed else { return Ok(()) };
        let group = &observed.group;
        match what {
            Lookup::Offerings => {
                observed.offerings = Some((self.cache.types(group).await?, self.cache.offerings().await?))
            }
            Lookup::Activities => {
                let since = ctx.now() - Observation::ACTIVITY_WINDOW;
                let activities = ctx.aws.launch_activities(&group.name, since).await?;
                observed.set_activities(activities);
            }
            Lookup::Calls(name, since) => observed.tag_removals = Some(self.calls.get(ctx, name, since).await?),
            Lookup::Prices(types) => {
                let price = async |name: TypeName| (name.clone(), ctx.aws.hourly_price(name.as_str()).await);
                observed.prices.extend(join_all(types.into_iter().map(price)).await);
            }
            Lookup::TemplateType => observed.template_type = Some(self.cache.template_type(group).await?),
            Lookup::Substitutes => observed.substitution = Some(self.cache.substitution_input(group).await?),
        }
        Ok(())
    }

    async fn refresh(
        &self,
        ctx: &Context<'_, A>,
        observed: &mut Option<Observation>,
        state: Option<&LaunchState>,
    ) -> Result<(), Error> {
        let name = observed.as_ref().map(|old| old.group.name.clone());
        let Some(name) = name.or_else(|| state.map(LaunchState::group_name)) else { return Ok(()) };
        let event_activity = observed.take().and_then(|old| old.event_activity);
        *observed = ctx.aws.launch_group(&name).await?.map(|group| Observation::new(group, event_activity));
        Ok(())
    }

    fn action(&self, write: LaunchWrite) -> Execution<'_, A, LaunchState> {
        match write {
            LaunchWrite::SetTypes(write) => Execution::new(&self.cache, *write),
            LaunchWrite::Resume(write) => Execution::new(&self.cache, *write),
        }
    }

    /// A read just after a repair could show the old settings, so the plan that resumes the group gets the new ones.
    fn after_write(&self, Target { resource, observed }: &mut GroupTarget) {
        let repair = resource.state().filter(|state| state.resume.is_some()).and_then(|state| state.applied.as_ref());
        if let Some((observed, repair)) = observed.as_mut().zip(repair) {
            observed.group.source = Some(repair.source.clone());
        }
    }
}
