//! Records which clusters a function could ask, and sends one notice for each that volumes wait for.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use remediator_core::kubernetes::access::{ClusterAccess, ListError, cluster_arn};
use remediator_core::kubernetes::inventory::{Coverage, Inventory};
use remediator_core::record::SINGLETON_KEY;

use crate::{Caller, Context, Error, Platform};

const SUBJECT: &str = "access";

type LastSweep = Result<Option<Rc<ClusterAccess>>, Error>;

/// Its caller makes one call at a time.
#[derive(Default)]
pub(super) struct AccessLog {
    /// Read when a cluster first has an error.
    last_sweep: RefCell<Option<LastSweep>>,
    notified: RefCell<BTreeSet<String>>,
    is_recorded: Cell<bool>,
}

impl AccessLog {
    /// Whether the function may have a route to a private endpoint, so that a failed connection is a temporary error.
    pub async fn may_have_route(&self, ctx: &Context<'_, impl Platform>, cluster: &str) -> bool {
        matches!(ctx.caller, Caller::Lambda { .. })
            && self.last_sweep(ctx).await.map_or(true, |last| last.is_some_and(|last| last.was_ever_listed(cluster)))
    }

    /// Call this after each read of the clusters.
    pub async fn publish(&self, ctx: &Context<'_, impl Platform>, inventory: &Inventory) {
        if let Caller::Lambda { name, .. } = &ctx.caller {
            ctx.ok_or_report(self.notify(ctx, inventory).await).await;
            if ctx.sweeping.get() && !self.is_recorded.replace(true) {
                ctx.ok_or_report(self.record(ctx, name, inventory).await).await;
            }
        }
    }

    async fn notify(&self, ctx: &Context<'_, impl Platform>, inventory: &Inventory) -> Result<(), Error> {
        for cluster in &inventory.clusters {
            let name = &cluster.name;
            let Some(error) = cluster.error.as_ref().filter(|_| !inventory.skipped.contains(name)) else {
                ctx.resolve_notice(&cluster_arn(&ctx.scope, name), SUBJECT).await?;
                continue;
            };
            let (is_needed, state) = if error.is_temporary() {
                // One failure needs no person.
                let last = self.last_sweep(ctx).await?;
                (last.is_some_and(|last| matches!(last.clusters.get(name), Some(Some(_)))), "temporary")
            } else {
                // All clusters are read only for a volume that depends on them.
                (inventory.coverage == Coverage::AllClusters, "")
            };
            if is_needed && self.notified.borrow_mut().insert(name.clone()) {
                ctx.notify(error.notice(name, &ctx.scope, &inventory.principal), SUBJECT, state).await?;
            }
        }
        Ok(())
    }

    async fn record(
        &self,
        ctx: &Context<'_, impl Platform>,
        function: &str,
        inventory: &Inventory,
    ) -> Result<(), Error> {
        let (mut clusters, mut listed_earlier) = (BTreeMap::new(), BTreeSet::new());
        for cluster in inventory.clusters.iter().filter(|cluster| cluster.error != Some(ListError::NotEks)) {
            let name = &cluster.name;
            clusters.insert(name.clone(), cluster.error.clone());
            if cluster.error.is_some() && self.last_sweep(ctx).await?.is_some_and(|last| last.was_ever_listed(name)) {
                listed_earlier.insert(name.clone());
            }
        }
        if !clusters.is_empty() {
            let (function, member_role) = (function.to_owned(), member_role(ctx).map(str::to_owned));
            let access = ClusterAccess { at: ctx.now(), function, member_role, clusters, listed_earlier };
            ctx.store.overwrite(SINGLETON_KEY, access).await?;
        }
        Ok(())
    }

    async fn last_sweep(&self, ctx: &Context<'_, impl Platform>) -> LastSweep {
        if let Some(known) = &*self.last_sweep.borrow() {
            return known.clone();
        }
        let read = ctx.store.get(SINGLETON_KEY).await.map(|stored| stored.map(|stored| Rc::new(stored.value)));
        self.last_sweep.borrow_mut().insert(read).clone()
    }
}

pub(super) fn member_role<'c, P>(ctx: &'c Context<'_, P>) -> Option<&'c str> {
    ctx.hub.as_ref()?.member_role.as_deref()
}
