//! The writes that add and remove `remediator:recycle`.

use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind};
use crate::gate::Gate;
use crate::ids::VolumeId;
use crate::plan::{Env, Next, Plan, Report};
use crate::retry::RECYCLE_TAG;
use crate::volumes::messages::messages;
use crate::volumes::orphans::recycle_tag::RecycleTag;
use crate::volumes::orphans::state::OrphanState;
use crate::volumes::orphans::writes::{self, VerifiedOrphan};
use crate::write::{Handling, Write, WriteSpec};

/// Comes before the snapshot, and again before the deletion if a tool has removed the tag.
#[derive(Clone, Debug)]
pub struct AddRecycleTag {
    pub orphan: VerifiedOrphan,
    pub(super) is_before_snapshot: bool,
}

impl Write for AddRecycleTag {
    type State = OrphanState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("ec2:CreateTags", "tag the volume", RECYCLE_TAG)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let messages = messages(&self.orphan.volume.id, env);
        let outcome =
            if self.is_before_snapshot { messages.would_create_snapshot() } else { messages.would_add_recycle_tag() };
        self.orphan.intent(outcome, gate, env)
    }

    fn attempt(&self, state: &OrphanState) -> Option<Attempt> {
        Some(self.orphan.attempt(state, None, state.recycle_tag.as_ref().and_then(|tag| tag.attempt.as_ref()?.lease)))
    }

    fn store(&self, state: Option<OrphanState>, attempt: Attempt, _: Env<'_>) -> OrphanState {
        let state = writes::store(state, None, attempt.backoff.clone());
        let added_at = attempt.lease.map(|lease| lease.until);
        let tag = added_at.map(|added_at| RecycleTag { added_at, attempt: Some(Attempt { backoff: None, ..attempt }) });
        OrphanState { recycle_tag: tag.map(Box::new).or_else(|| self.orphan.state.recycle_tag.clone()), ..state }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        writes::handling(rejection)
    }

    fn finish(&self, state: OrphanState, result: &CallResult<()>, env: Env<'_>) -> Plan<OrphanState> {
        let CallResult::Ok(()) = result else { return self.orphan.finish(state, result, env) };
        let recycle_tag = Some(RecycleTag { added_at: env.now, attempt: None }.into());
        Plan::new(Some(OrphanState { recycle_tag, ..state })).then(Next::Replan)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RemoveRecycleTag {
    pub volume: VolumeId,
}

impl RemoveRecycleTag {
    /// The write, if the tag was added for a deletion that is cancelled or undone.
    pub(super) fn if_cancelled(volume: &VolumeId, state: &OrphanState) -> Option<Self> {
        let added_at = state.recycle_tag.as_ref()?.added_at;
        let is_needed = state.grace_period.as_ref().is_some_and(|grace| grace.first_seen < added_at);
        (!is_needed).then(|| Self { volume: volume.clone() })
    }
}

impl Write for RemoveRecycleTag {
    type State = OrphanState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("ec2:DeleteTags", "remove the tag remediator:recycle", RECYCLE_TAG)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        gate.blocked_report(messages(&self.volume, env).would_remove_recycle_tag(), None, env)
    }

    fn attempt(&self, state: &OrphanState) -> Option<Attempt> {
        state.recycle_tag.as_ref()?.attempt.clone()
    }

    fn store(&self, state: Option<OrphanState>, attempt: Attempt, _: Env<'_>) -> OrphanState {
        let mut state = state.unwrap_or_default();
        if let Some(tag) = &mut state.recycle_tag {
            tag.attempt = Some(attempt);
        }
        state
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        Handling::expected_if(rejection.kind == ErrorKind::NotFound)
    }

    fn finish(&self, mut state: OrphanState, result: &CallResult<()>, _: Env<'_>) -> Plan<OrphanState> {
        state
            .recycle_tag
            .take_if(|_| matches!(result, CallResult::Ok(())) || result.is_rejected_as(ErrorKind::NotFound));
        Plan::new(state.into_stored())
    }
}
