//! Updates the stored state of an existing volume, and says how far the volume is from deletion.

use jiff::{SignedDuration, Timestamp};

use crate::backoff::Backoff;
use crate::notice::NoticeStatus;
use crate::plan::{Env, Report};
use crate::retry::EC2_CONSISTENCY;
use crate::settings::Mode;
use crate::time;
use crate::volumes::model::{Volume, VolumeState};
use crate::volumes::orphans::attachments::{AttachmentHistory, OBSERVATION_MARGIN, Observation};
use crate::volumes::orphans::audit::CLOUDTRAIL_DELAY;
use crate::volumes::orphans::clusters::{Note, Verdict, check_clusters};
use crate::volumes::orphans::eligibility::{Cleanup, OptIn, SkipReason};
use crate::volumes::orphans::grace::{GracePeriod, Stage};
use crate::volumes::orphans::observed::{Lookup, Observed};
use crate::volumes::orphans::refusal::{Refusal, RefusedBy};
use crate::volumes::orphans::schedule::GroupDelay;
use crate::volumes::orphans::state::{OrphanState, ResetReason};

/// A state that waits this long is updated, before the CloudTrail records or the notice record that it needs expire.
const REFRESH_INTERVAL: SignedDuration = time::days(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evaluation {
    pub state: OrphanState,
    pub status: OrphanStatus,
    pub reset: Option<ResetReason>,
    /// Whether CloudTrail should be read now, even if the grace period is not over.
    pub needs_audit: bool,
    /// What the clusters showed, to be added to the outcome.
    pub cluster_note: Option<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OrphanStatus {
    Ineligible(SkipReason),
    /// Kubernetes uses the volume, or may use it. The report says which.
    KeptForKubernetes(Box<Report>),
    /// The volume is in the state `error`, in which no snapshot can be created.
    Failed,
    /// The volume is attached, or not `available`.
    InUse(OptIn),
    /// Another invocation is deleting the volume.
    Leased,
    /// The grace period has just been marked as interrupted. It is ended after that mark is stored.
    Interrupted,
    /// CloudTrail must be read before the grace period starts.
    NeedsAudit,
    Held(GroupDelay),
    /// The tags allow the deletion, but not because a person ended this refusal.
    Refused(Refusal),
    /// In enforce mode the grace period would start.
    DryRun(OptIn),
    /// `end` is the earliest time at which the grace period can end. It starts when its notice is published.
    InGracePeriod {
        opt_in: OptIn,
        end: Timestamp,
        notice: Option<NoticeStatus>,
    },
    /// A snapshot has failed, and it is too early for the next one.
    AfterFailedSnapshot {
        retry_at: Timestamp,
    },
    BackingOff(Backoff),
    /// The grace period is over. `is_audited` means that CloudTrail has just shown no use during it.
    Due {
        opt_in: OptIn,
        since: Timestamp,
        is_audited: bool,
    },
}

pub fn evaluate(
    observed: &Observed,
    observation: Observation<'_>,
    previous: Option<&OrphanState>,
    env: Env<'_>,
) -> Result<Evaluation, Lookup> {
    let (mut state, window) = (previous.cloned().unwrap_or_default(), observed.audit_window);
    let detached = state.apply_observation(observation, observed.verified_at, env.now);
    record_keep_tag(&mut state, observation.volume, observed.at);
    state.restored_at.take_if(|at| observed.at >= **at + EC2_CONSISTENCY);
    let is_audited = window.is_some_and(|window| state.is_covered_by(window));
    let logged = state.apply_audit_log(observation.volume, &observed.audit_log, window, env.now);
    let interrupted = state.grace_period.take_if(|grace| grace.interrupted_at.is_some());
    let reset =
        logged.or(detached).or(interrupted.and_then(|grace| grace.interrupted_at).map(ResetReason::Interrupted));

    let may_audit = observed.can_audit() && !is_audited;
    let (mut eligible, mut cluster_note) = (eligible(&state, observation), None);
    let mut delay = None;
    if matches!(eligible, Ok(_) | Err(OrphanStatus::Ineligible(_))) {
        match check_clusters(observation.volume, &mut state, observed.lookups.clusters.as_deref(), env)? {
            Verdict::Keep(report) => eligible = Err(OrphanStatus::KeptForKubernetes(report)),
            Verdict::Delay(note, outcome) => (cluster_note, delay) = (note, Some(outcome)),
            Verdict::Continue(note) => cluster_note = note,
        }
    }
    let mut status = match eligible {
        Ok(opt_in) => unattached_status(&mut state, opt_in, observed, (may_audit, is_audited), env)?,
        Err(status) => {
            state.grace_period = None;
            status
        }
    };
    if let (OrphanStatus::Due { since, .. }, Some(outcome)) = (&status, delay) {
        status = OrphanStatus::KeptForKubernetes(Report::from(*outcome).expected_by(*since).into());
    }
    if let Some(earlier) = previous.and_then(|previous| previous.grace_period.as_deref()) {
        status = protect_deletion_attempt(&mut state, earlier, env.now).unwrap_or(status);
    }

    use OrphanStatus::{Due, Failed, InUse, Ineligible, Interrupted, KeptForKubernetes, Leased, NeedsAudit};
    if is_audited || !matches!(status, NeedsAudit | Due { .. }) {
        state.audit_incomplete_since = None;
    }
    let is_orphan = !matches!(status, Ineligible(_) | KeptForKubernetes(_) | Failed | InUse(_) | Leased | Interrupted);
    let needs_audit = is_orphan && may_audit && needs_audit(&state, env.now);
    Ok(Evaluation { state, status, reset, needs_audit, cluster_note })
}

/// Records `remediator:keep` on a volume that would otherwise be deleted some day.
fn record_keep_tag(state: &mut OrphanState, volume: &Volume, read_at: Timestamp) {
    let is_opted_in = Cleanup::of_volume(&volume.tags).is_ok_and(|tag| tag.is_some_and(Cleanup::is_opt_in));
    let is_recorded = |refusal: &Refusal| refusal.by == RefusedBy::Keep && refusal.is_certain_at.is_none();
    if volume.tags.keep()
        && (is_opted_in || state.attachments.is_some())
        && !state.refusal.as_deref().is_some_and(is_recorded)
    {
        state.refusal = Some(Refusal::new(RefusedBy::Keep, read_at).into());
    }
}

/// The opt-in of an unattached volume, or the status of any other volume.
fn eligible(state: &OrphanState, Observation { volume, .. }: Observation<'_>) -> Result<OptIn, OrphanStatus> {
    match state.eligibility(volume) {
        Ok(_) | Err(SkipReason::NoTag) if volume.state == VolumeState::Error => Err(OrphanStatus::Failed),
        Err(reason) => Err(OrphanStatus::Ineligible(reason)),
        Ok(opt_in) if !volume.is_unattached() || state.is_attached() => Err(OrphanStatus::InUse(opt_in)),
        Ok(opt_in) => Ok(opt_in),
    }
}

fn unattached_status(
    state: &mut OrphanState,
    opt_in: OptIn,
    observed: &Observed,
    (may_audit, is_audited): (bool, bool),
    env: Env<'_>,
) -> Result<OrphanStatus, Lookup> {
    let Env { settings, now, .. } = env;
    let is_enforcing = settings.mode == Mode::Enforce;
    state.grace_period.take_if(|_| !is_enforcing);
    if let Some(refusal) = &mut state.refusal {
        refusal.is_certain_at.get_or_insert(observed.at + CLOUDTRAIL_DELAY);
        state.audited_until.get_or_insert(observed.at - OBSERVATION_MARGIN);
        state.grace_period = None;
        return Ok(if may_audit { OrphanStatus::NeedsAudit } else { OrphanStatus::Refused((**refusal).clone()) });
    }
    if state.grace_period.is_none() && may_audit && needs_audit(state, now) {
        return Ok(OrphanStatus::NeedsAudit);
    }
    let mut hold = None;
    if let Some(groups) = &mut state.last_groups {
        let sleeping = observed.lookups.sleeping_group.as_ref();
        let sleeping = sleeping.ok_or_else(|| Lookup::SleepingGroup(groups.names.clone()))?;
        let first_seen = state.grace_period.as_ref().map(|grace| grace.first_seen);
        hold = groups.hold(sleeping.as_ref(), first_seen, now);
        if let Some(hold) = hold.take_if(|_| first_seen.is_none() || !groups.ran_without_volume) {
            state.grace_period = None;
            return Ok(OrphanStatus::Held(hold));
        }
    }
    if !is_enforcing {
        return Ok(OrphanStatus::DryRun(opt_in));
    }
    let Some(grace) = &mut state.grace_period else {
        if state.attachments.is_none() {
            state.audited_until = Some(observed.at - OBSERVATION_MARGIN);
        }
        let grace = state.grace_period.insert(Box::new(GracePeriod::new(observed.at, settings, now)));
        let notice = grace.start.map(NoticeStatus::Sent);
        return Ok(OrphanStatus::InGracePeriod { opt_in, end: now + grace.length, notice });
    };

    grace.length = grace.length.max(settings.grace);
    let notice = match grace.start {
        Some(start) => Some(NoticeStatus::Sent(start)),
        None => match observed.lookups.notice.ok_or_else(|| Lookup::Notice(grace.id()))? {
            // The topic was removed from the settings before the notice was published.
            Some(NoticeStatus::NoTopic) => Some(NoticeStatus::Sent(*grace.start.insert(now))),
            other => other,
        },
    };
    let Some(NoticeStatus::Sent(start)) = notice else {
        return Ok(OrphanStatus::InGracePeriod { opt_in, end: now + grace.length, notice });
    };
    let end = start + grace.length;
    if now - REFRESH_INTERVAL > start || (is_audited && now >= end) {
        grace.start = Some(start);
    }
    Ok(match (&grace.stage, &grace.backoff) {
        _ if now < end => OrphanStatus::InGracePeriod { opt_in, end, notice },
        (&Stage::Grace { retry_at: Some(retry_at) }, _) if now < retry_at => {
            OrphanStatus::AfterFailedSnapshot { retry_at }
        }
        (_, Some(backoff)) if backoff.is_waiting(now) => OrphanStatus::BackingOff(backoff.clone()),
        _ => hold.map_or(OrphanStatus::Due { opt_in, since: end, is_audited }, OrphanStatus::Held),
    })
}

/// Keeps the record of a `DeleteVolume` attempt that is running or has an unknown result, with the new evidence.
///
/// A grace period that must end is marked as interrupted. The mark stops a running attempt at its last read, and
/// prevents a new one. Only after the mark is stored is it safe to record in the history that nothing was deleted.
fn protect_deletion_attempt(state: &mut OrphanState, earlier: &GracePeriod, now: Timestamp) -> Option<OrphanStatus> {
    let has_ended = state.grace_period.as_ref().is_none_or(|grace| grace.stage != earlier.stage);
    let status = if earlier.is_being_deleted(now) {
        OrphanStatus::Leased
    } else if has_ended && earlier.unresolved_deletion().is_some() && earlier.interrupted_at.is_none() {
        OrphanStatus::Interrupted
    } else {
        return None;
    };
    let interrupted_at = earlier.interrupted_at.or(has_ended.then_some(now));
    state.grace_period = Some(Box::new(GracePeriod { interrupted_at, ..earlier.clone() }));
    Some(status)
}

/// The time before a termination is read at once, and again when CloudTrail must have all of its records.
fn needs_audit(state: &OrphanState, now: Timestamp) -> bool {
    let is_unaudited =
        matches!(state.attachments, Some(AttachmentHistory::InstanceTerminated { is_audited: false, .. }));
    let is_complete_now = state.tags_unaudited_until().is_some_and(|until| now - CLOUDTRAIL_DELAY >= until);
    let depends_on_audit = state.attachments.is_some() || state.grace_period.is_some();
    let is_old = state.audited_until.is_some_and(|until| now - REFRESH_INTERVAL > until);
    state.refusal.is_some() || is_unaudited || is_complete_now || (depends_on_audit && is_old)
}
