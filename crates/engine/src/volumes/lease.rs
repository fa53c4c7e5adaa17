//! Keeps invocations from multiplying our share of AWS's rates. Safety never rests on it.
//!
//! Each snapshot that ends sends an event, and each such event would ask CloudTrail and delete a volume. So an event
//! does that only while no other invocation does, and otherwise leaves its volume to a sweep.

use remediator_core::record::{Claim, SINGLE};
use remediator_core::volumes::survey::Lease;

use crate::fault::unless_contended;
use crate::{Fault, Platform, Run, Stored};

pub(super) async fn take_if_free(run: &Run<'_, impl Platform>) -> Result<Option<Stored<Lease>>, Fault> {
    let last = run.store.get::<Lease>(SINGLE).await?;
    if last.as_ref().is_some_and(|last| last.value.claim.is_live(run.now())) {
        return Ok(None);
    }
    unless_contended(run.store.put(SINGLE, Lease { claim: run.claim() }, last.as_ref()).await)
}

/// A sweep gives way to nobody, and goes on even if the lease cannot be written.
pub(super) async fn seize(run: &Run<'_, impl Platform>) -> Option<Stored<Lease>> {
    let seized = run.store.overwrite(SINGLE, Lease { claim: run.claim() }).await;
    run.or_fail(seized).await
}

pub(super) async fn release(run: &Run<'_, impl Platform>, lease: Option<Stored<Lease>>) -> Result<(), Fault> {
    let Some(lease) = lease else { return Ok(()) };
    unless_contended(run.store.put(SINGLE, Lease { claim: Claim { until: run.now() } }, Some(&lease)).await).map(drop)
}
