//! Using a hub's table with a member account's own credentials. Such a caller reads only its own account's records.

use std::collections::BTreeMap;

use anyhow::ensure;
use futures_util::future::try_join_all;
use remediator_core::record::{Heartbeat, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_engine::{Error, Store};

use crate::account::Session;

impl Session {
    /// Whether the table is in another account than the caller.
    pub fn is_team(&self) -> bool {
        let account = |arn: &str| Scope::from_arn(arn).map(|scope| scope.account);
        self.table.as_deref().and_then(account).is_some_and(|owner| Some(owner) != account(&self.caller))
    }

    /// For a command that reads or changes the hub itself.
    pub fn refuse_team(&self) -> anyhow::Result<()> {
        let hub = self.table_scope().account;
        ensure!(!self.is_team(), "this command needs credentials for the hub's account, {hub}");
        Ok(())
    }

    /// The table would refuse another account's records too, with a less clear message.
    pub fn check_own_account(&self, wanted: Option<&str>) -> anyhow::Result<()> {
        let own = &self.scope.account;
        if let Some(wanted) = wanted.filter(|_| self.is_team()) {
            ensure!(wanted == own, "the credentials are for account {own}; use those of {wanted} or of the hub");
        }
        Ok(())
    }

    /// Each function's last sweep in each region of the account. The hub's list of its members may not be read.
    pub async fn own_sweeps(&self) -> Result<BTreeMap<(String, Job), Heartbeat>, Error> {
        let read = async |(region, job): (String, Job)| {
            let scope = Scope { region: region.clone(), ..self.scope.clone() };
            let store = Store::new(&self.aws, self.table.as_deref(), job, &scope);
            Ok::<_, Error>(store.get(SINGLETON_KEY).await?.map(|stored| ((region, job), stored.value)))
        };
        let places = self.aws.regions().await?.into_iter().flat_map(|region| Job::ALL.map(|job| (region.clone(), job)));
        Ok(try_join_all(places.map(read)).await?.into_iter().flatten().collect())
    }
}
