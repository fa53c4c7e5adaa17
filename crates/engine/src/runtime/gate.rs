//! Reads the mode and the pause, which decide whether writes to AWS are allowed now.

use jiff::SignedDuration;
use remediator_core::gate::Gate;
use remediator_core::organization::hub::{ACCOUNT_PAUSE_COPY, account_scope, records_scope};
use remediator_core::record::{Pause, SINGLETON_KEY};
use remediator_core::settings::Mode;

use super::context::{Caller, Context};
use super::error::Error;
use super::platform::Platform;

/// The pause is read from the table at most this often.
pub(super) const PAUSE_CACHE_TTL: SignedDuration = SignedDuration::from_secs(1);
/// No write starts later than this after a pause was stored. `remediator pause` waits this long before it returns.
pub const PAUSE_DELAY: SignedDuration = SignedDuration::from_secs(2);

impl<P: Platform> Context<'_, P> {
    /// If the pause cannot be read, this is an error and nothing may change.
    pub async fn gate(&self) -> Result<Gate, Error> {
        self.gate_read_within(PAUSE_CACHE_TTL).await
    }

    /// The stored pause that applies here. A member is stopped by the hub's pause, by the operator's pause of its
    /// account, and by its own.
    pub async fn read_pause(&self) -> Result<Option<Pause>, Error> {
        let stored = match &self.hub {
            None => self.store.get::<Pause>(SINGLETON_KEY).await?,
            Some(hub) => {
                let account = self.scope.account.as_str();
                let (hub, own) = (self.store_in(&hub.scope), self.store_in(&account_scope(account)));
                let accounts = self.store_in(&records_scope());
                let of_account = if self.is_team { own.get(ACCOUNT_PAUSE_COPY) } else { accounts.get(account) };
                let (of_hub, of_account, of_team) =
                    futures_util::try_join!(hub.get::<Pause>(SINGLETON_KEY), of_account, own.get(SINGLETON_KEY))?;
                of_hub.or(of_account).or(of_team)
            }
        };
        Ok(stored.map(|stored| stored.value))
    }

    pub(super) async fn gate_read_within(&self, max_age: SignedDuration) -> Result<Gate, Error> {
        match self.caller {
            Caller::Operator => return Ok(Gate::Open),
            Caller::Lambda { .. } if self.settings.mode == Mode::Enforce => {}
            Caller::Lambda { .. } | Caller::DryRun => return Ok(Gate::DryRun),
        }
        let now = self.now();
        let cached = self.pause.borrow().clone().filter(|(read_at, _)| now < *read_at + max_age);
        let pause = match cached {
            Some((_, pause)) => pause,
            None => {
                let pause = self.read_pause().await?;
                self.pause.replace(Some((now, pause.clone())));
                pause
            }
        };
        Ok(pause.map_or(Gate::Open, Gate::Paused))
    }
}
