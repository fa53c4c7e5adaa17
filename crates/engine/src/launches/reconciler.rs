//! The reconciler for Auto Scaling groups.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use remediator_core::launches::{LaunchState, Lookup, Observation, TypeName, UndoRequest, Write, plan, plan_undo};
use remediator_core::plan::{Env, Next, Trigger};

use super::actions::{Resume, SetTypes};
use super::api::LaunchesApi;
use super::observe::Ec2Cache;
use crate::runtime::call_cache::CallCache;
use crate::{Context, Error, Planned, Reconciler, Resource, Target, Versioned, execute};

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
    type Action = Write;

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

    async fn execute(
        &self,
        ctx: &Context<'_, A>,
        target: &mut GroupTarget,
        state: Option<LaunchState>,
        write: Write,
    ) -> Result<Next, Error> {
        let Target { resource, observed: Some(Observation { group, .. }) } = target else { return Ok(Next::Stop) };
        match write {
            Write::Resume(write) => execute(ctx, resource, state, &Resume { group, write }).await,
            Write::SetTypes(mut write) => {
                let types = write.substitutions().iter().flat_map(|each| [&each.from, &each.to]);
                let price = async |name: &TypeName| (name.clone(), ctx.aws.hourly_price(name.as_str()).await);
                let prices: BTreeMap<_, _> = join_all(types.map(price)).await.into_iter().collect();
                write.state_price_change(|name| *prices.get(name)?);
                let next = execute(ctx, resource, state, &SetTypes::new(group, &write, &self.cache)).await?;
                // A read just after the update could show the old settings, so the next plan is given the new ones.
                if resource.state().is_some_and(|state| state.resume.is_some()) {
                    group.source = Some(write.source().clone());
                }
                Ok(next)
            }
        }
    }
}
