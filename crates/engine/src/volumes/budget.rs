//! Takes a share of a daily cap.

use std::collections::BTreeSet;

use remediator_core::volumes::budget::Budget;

use crate::{Fault, Platform, Run};

pub(super) struct Grants {
    name: &'static str,
    id: String,
    keys: BTreeSet<String>,
}

impl Grants {
    /// Asks, in order, for an amount under each key. A key that holds a grant of today's keeps it.
    pub(super) async fn reserve(
        run: &Run<'_, impl Platform>,
        name: &'static str,
        cap: u32,
        requests: &[(String, u32)],
    ) -> Result<Self, Fault> {
        let now = run.now();
        let (id, mut keys) = (Budget::id(name, now), BTreeSet::new());
        if !requests.is_empty() {
            let grant = |last: Option<&Budget>| {
                let mut budget = last.cloned().unwrap_or_else(|| Budget::new(now));
                let before = budget.grants.len();
                keys = budget.grant(cap, requests);
                (budget.grants.len() > before).then_some(budget)
            };
            run.store.update(&id, grant).await?;
        }
        Ok(Self { name, id, keys })
    }

    /// A grant is good only on the day on which it was made.
    pub(super) fn allow(&self, run: &Run<'_, impl Platform>, key: &str) -> bool {
        self.keys.contains(key) && self.id == Budget::id(self.name, run.now())
    }
}
