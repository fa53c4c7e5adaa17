//! Which outcome a volume gets while nothing is done to it, and whether that outcome is also a notice.

use jiff::SignedDuration;

use crate::change::ChangeEvent;
use crate::notice::NoticeStatus;
use crate::notice::gathering::{BATCH_SPREAD, Gathered};
use crate::notice::volume_row::{VolumeEvent, VolumeRow};
use crate::outcome::Outcome;
use crate::plan::{Env, Plan, Report, Trigger};
use crate::scope::Job;
use crate::tags::CLEANUP;
use crate::time;
use crate::volumes::messages::Messages;
use crate::volumes::model::Volume;
use crate::volumes::orphans::clusters::Note;
use crate::volumes::orphans::eligibility::SkipReason;
use crate::volumes::orphans::grace::{GRACE_SUBJECT, PROGRESS_SUBJECT, REFUSAL_SUBJECT, REMINDER_SUBJECT, TAG_SUBJECT};
use crate::volumes::orphans::observed::Observed;
use crate::volumes::orphans::schedule::GroupDelay;
use crate::volumes::orphans::state::{OrphanState, ResetReason};
use crate::volumes::orphans::status::{Evaluation, OrphanStatus};

/// The expected length of a wait whose end cannot be computed, such as a holiday or a backlog.
pub(super) const LONG_WAIT: SignedDuration = time::days(30);

/// How long before the end of a grace period the reminder is sent.
const REMINDER_LEAD: SignedDuration = time::days(1);
/// A shorter grace period has no reminder, which would follow its first notice too closely.
const MIN_GRACE_FOR_REMINDER: SignedDuration = time::days(2);

/// Lets a notice show the outcome as one row of a table.
pub(super) fn with_row(outcome: Outcome, event: VolumeEvent, volume: &Volume) -> Outcome {
    outcome.with_volume_row(VolumeRow::new(event, &volume.spec, &volume.tags))
}

/// The notice for a grace period that has ended with no new one.
pub(super) fn cancellation(
    volume: &Volume,
    previous: Option<&OrphanState>,
    Evaluation { state, status, reset, .. }: &Evaluation,
    messages: Messages<'_>,
) -> Option<Report> {
    let ended = previous?.grace_period.as_ref().filter(|_| state.grace_period.is_none())?;
    let cause = match &state.refusal {
        Some(refusal) if *status == OrphanStatus::NeedsAudit => ResetReason::Refused(refusal.at).to_string(),
        _ => status_outcome(volume, status, reset.as_ref(), messages).message,
    };
    let note = Some(cause.replacen("Skipped: ", "Cause: ", 1));
    let row = VolumeRow { note, ..VolumeRow::new(VolumeEvent::Cancelled, &volume.spec, &volume.tags) };
    let outcome = messages.cleanup_cancelled(&cause).with_volume_row(row);
    Some(Report::notice(outcome, PROGRESS_SUBJECT, ended.id()))
}

/// Ends the history entry of a `DeleteVolume` attempt that the planned state no longer has.
pub(super) fn end_cancelled_change<W>(
    plan: Plan<OrphanState, W>,
    stored: Option<&OrphanState>,
    replaces_snapshot: bool,
) -> Plan<OrphanState, W> {
    let unresolved = |state: Option<&OrphanState>| Some(state?.grace_period.as_ref()?.unresolved_deletion()?.0.clone());
    match unresolved(stored).filter(|_| replaces_snapshot || unresolved(plan.state.as_ref()).is_none()) {
        Some(change) => plan.update_change(&change, ChangeEvent::NotMade("the deletion was cancelled".to_owned())),
        None => plan,
    }
}

/// Records since when the volume has waited for a complete reading of CloudTrail.
pub(super) fn audit_incomplete(state: &mut OrphanState, messages: Messages<'_>, env: Env<'_>) -> Report {
    let since = **state.audit_incomplete_since.get_or_insert_with(|| env.now.into());
    Report::from(messages.audit_incomplete()).expected_by(since)
}

pub(super) fn status_report(
    observed: &Observed,
    volume: &Volume,
    previous: Option<&OrphanState>,
    Evaluation { state, status, reset, cluster_note, .. }: &Evaluation,
    env: Env<'_>,
) -> Option<Report> {
    let messages = Messages { scope: env.scope, settings: env.settings, id: &volume.id };
    let (old_grace, grace) = (previous.and_then(|old| old.grace_period.as_ref()), state.grace_period.as_ref());
    let has_restarted = old_grace.zip(grace).is_some_and(|(old, new)| old.first_seen != new.first_seen);
    let reset = reset.as_ref().filter(|_| has_restarted || matches!(status, OrphanStatus::Ineligible(_)));
    let with_note = |outcome| Note::add(cluster_note.as_ref(), outcome);
    let outcome = || with_note(status_outcome(volume, status, reset, messages));
    let announcement = |event| {
        let restart = reset.map(|reset| format!("{reset} Its grace period starts again."));
        let note = restart.into_iter().chain(cluster_note.as_ref().map(Note::text)).reduce(|all, it| all + "\n" + &it);
        outcome().with_volume_row(VolumeRow { note, ..VolumeRow::new(event, &volume.spec, &volume.tags) })
    };
    let is_targeted = env.trigger != Trigger::Sweep && !observed.is_quiet;
    let is_scan = env.trigger == Trigger::Sweep && env.is_dry_run;
    let is_tagged =
        previous.is_some_and(|old| old.attachments.is_some()) || old_grace.is_some() || volume.tags.has(CLEANUP);

    let report = match (status, grace) {
        (OrphanStatus::Ineligible(SkipReason::BadTag(error)), _) => {
            Report::notice(outcome(), TAG_SUBJECT, &error.value)
        }
        (OrphanStatus::KeptForKubernetes(report), _) => (**report).clone(),
        (OrphanStatus::Failed, _) if is_tagged => Report::notice(outcome(), PROGRESS_SUBJECT, ""),
        (OrphanStatus::Failed, _) => return (is_targeted || is_scan).then(|| outcome().into()),
        (OrphanStatus::Ineligible(SkipReason::NoTag), _) if is_scan => {
            return untagged_finding(observed, volume, messages).map(Report::from);
        }
        (OrphanStatus::Ineligible(_) | OrphanStatus::InUse(_), _) => {
            return (is_targeted || (volume.is_unused() && (is_scan || is_tagged))).then(|| outcome().into());
        }
        (OrphanStatus::Refused(refusal), _) => {
            match refusal.is_certain_at.is_some_and(|at| env.now >= at) && observed.audit_window.is_some() {
                true => Report::notice(outcome(), REFUSAL_SUBJECT, refusal.at.to_string()),
                false => messages.refusal_unchecked(refusal).into(),
            }
        }
        (OrphanStatus::DryRun(_), _) => Report::notice(announcement(VolumeEvent::DeletionPlanned), GRACE_SUBJECT, ""),
        (OrphanStatus::Held(GroupDelay::Asleep(group)), _) => {
            Report::from(outcome()).expected_by(group.since + LONG_WAIT)
        }
        (OrphanStatus::InGracePeriod { opt_in, end, .. }, _) if env.is_dry_run && old_grace.is_none() => {
            with_note(messages.would_start_grace_period(volume, opt_in, *end)).into()
        }
        (OrphanStatus::InGracePeriod { notice: Some(NoticeStatus::Pending), .. }, Some(grace)) => {
            Report::from(messages.notice_pending()).expected_by(grace.first_seen)
        }
        (OrphanStatus::InGracePeriod { notice: None, .. }, Some(grace)) => {
            let event = VolumeEvent::GracePeriodStarts { length: grace.length };
            Report::notice(announcement(event), GRACE_SUBJECT, grace.id())
        }
        (OrphanStatus::InGracePeriod { end, .. }, Some(grace))
            if grace.length >= MIN_GRACE_FOR_REMINDER && env.now >= *end - REMINDER_LEAD =>
        {
            let outcome = announcement(VolumeEvent::Reminder { due: *end });
            Report::notice(outcome, REMINDER_SUBJECT, grace.id())
        }
        // Another invocation has changed the state since CloudTrail was read for it.
        (OrphanStatus::Due { .. }, _) if observed.audit_log.windows.contains_key(&volume.id) => {
            messages.claimed().into()
        }
        (OrphanStatus::BackingOff(backoff), _) => {
            let what = if state.token().is_some() { "delete the volume" } else { "create the snapshot" };
            backoff.report(Job::Volumes, volume.id.arn(env.scope), what)
        }
        _ => outcome().into(),
    };
    // These outcomes describe the stored state. In particular, the notice of a grace period must have the stored id.
    Some(Report { precedes: next_notice(status, grace.map(|grace| grace.length), env), ..report.after_save() })
}

/// The notice that the volume will have so soon that the others of its batch wait for it.
fn next_notice(status: &OrphanStatus, grace: Option<SignedDuration>, env: Env<'_>) -> Option<Gathered> {
    let OrphanStatus::InGracePeriod { end, .. } = *status else { return None };
    let is_soon = |time| env.now < time && time <= env.now + BATCH_SPREAD;
    let has_reminder = grace >= Some(MIN_GRACE_FOR_REMINDER) && is_soon(end - REMINDER_LEAD);
    has_reminder.then_some(Gathered::Reminders).or(is_soon(end).then_some(Gathered::Deletions))
}

fn status_outcome(
    volume: &Volume,
    status: &OrphanStatus,
    reset: Option<&ResetReason>,
    messages: Messages<'_>,
) -> Outcome {
    match status {
        OrphanStatus::Ineligible(reason) => messages.ineligible(reason, reset),
        OrphanStatus::KeptForKubernetes(report) => report.outcome.clone(),
        OrphanStatus::Failed => messages.volume_in_error(volume),
        OrphanStatus::InUse(opt_in) => messages.volume_in_use(volume, opt_in),
        OrphanStatus::Held(hold) => messages.held_by_schedule(hold),
        OrphanStatus::Refused(refusal) => messages.refused(volume, refusal),
        OrphanStatus::DryRun(opt_in) => messages.observe_mode(volume, opt_in),
        OrphanStatus::InGracePeriod { opt_in, end, .. } => messages.grace_running(volume, opt_in, *end, reset),
        OrphanStatus::AfterFailedSnapshot { retry_at } => messages.snapshot_failed(None, *retry_at),
        OrphanStatus::NeedsAudit | OrphanStatus::Due { .. } => messages.audit_incomplete(),
        OrphanStatus::Leased | OrphanStatus::Interrupted | OrphanStatus::BackingOff(_) => messages.claimed(),
    }
}

/// What `scan` reports about a volume that no tag opts in.
fn untagged_finding(observed: &Observed, volume: &Volume, messages: Messages<'_>) -> Option<Outcome> {
    if volume.is_unattached() {
        return Some(messages.unattached_untagged(volume));
    }
    let id = volume.attachments.iter().find(|attachment| !attachment.delete_on_termination)?.instance.as_ref()?;
    // If the instance has the tag with the value `false`, its owner has already decided.
    let is_decided = observed.instances.get(id).is_some_and(|instance| instance.tags.has(CLEANUP));
    (!is_decided).then(|| messages.will_be_orphaned(volume, id))
}
