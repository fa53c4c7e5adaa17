//! Reads CloudTrail's event history.

use jiff::Timestamp;
use remediator_core::event::ApiCall;

use crate::{Fault, Platform, Run};

impl<P: Platform> Run<'_, P> {
    /// What `pick` takes from each call of this name between two times, newest first.
    /// The answer is whole, or it is an error.
    pub async fn lookup<T>(
        &self,
        event_name: &str,
        from: Timestamp,
        to: Timestamp,
        mut pick: impl FnMut(ApiCall) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let (mut picked, mut token) = (Vec::new(), None);
        loop {
            let page = self.aws.lookup_calls(event_name, from, to, token).await?;
            picked.extend(page.items.into_iter().filter_map(&mut pick));
            token = page.next;
            if token.is_none() {
                return Ok(picked);
            }
            if self.out_of_time() {
                return Err(Fault::OutOfTime);
            }
        }
    }
}
