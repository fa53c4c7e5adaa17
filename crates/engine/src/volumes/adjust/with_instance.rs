//! Sets and unsets `DeleteOnTermination`. The record is written before the call, so a flag of ours is never unknown.

use remediator_core::change::{Change, ChangeState};
use remediator_core::ids::{ChangeId, VolumeId};
use remediator_core::record::Claim;
use remediator_core::settings::Mode;
use remediator_core::tags::CLEANUP;
use remediator_core::volumes::with_instance::{Bar, Mark, SET_FLAG, Seat, Stage, Step, UNSET_FLAG, plan};
use serde_json::json;

use super::{Case, ModifyApi, cause, conclude};
use crate::volumes::tell::Voice;
use crate::volumes::{VolumesApi, say};
use crate::{AwsError, ErrorKind, Fault, Gate, Run, Stored};

/// The subjects of a volume's notices: our changes, and what stands in the way of one.
const PROGRESS: &str = "flag";
pub(super) const STANDING: &str = "with-instance";

pub(super) fn step(run: &Run<'_, impl VolumesApi>, case: &Case<Mark>) -> Step {
    plan(case.record(), case.volume.as_ref(), &case.instances, run.now())
}

/// A sweep says nothing of a volume that is as its tag asks.
pub(super) fn has_outcome(step: &Step, voice: Voice) -> bool {
    match step {
        Step::Idle | Step::Forget => false,
        Step::InPlace { .. } | Step::Barred { flagged: true, .. } => voice == Voice::Event,
        _ => true,
    }
}

pub(super) fn needs_visit(step: &Step, voice: Voice) -> bool {
    *step == Step::Forget || has_outcome(step, voice)
}

pub(super) async fn visit_all(run: &Run<'_, impl ModifyApi>, cases: Vec<Case<Mark>>) {
    let cases = cases.into_iter().map(|case| (case.id.arn(&run.scope), case)).collect();
    run.each("with-instance", cases, async |case| visit(run, &case).await).await;
}

async fn visit(run: &Run<'_, impl ModifyApi>, case: &Case<Mark>) -> Result<(), Fault> {
    let say = say(run, &case.id);
    match (step(run, case), &case.stored) {
        (Step::Set(seat), _) => return set(run, case, seat).await,
        (Step::Confirm, Some(stored)) => return confirm(run, &case.id, stored).await,
        (Step::Unset { why, by_undo }, Some(stored)) => return unset(run, &case.id, stored, &why, by_undo).await,
        (Step::Forget, Some(stored)) => forget(run, &case.id, stored).await?,
        (Step::Barred { bar, flagged: false }, _) if !matches!(bar, Bar::Vetoed(_)) => {
            return run.announce(say.flag_barred(&bar, false), STANDING, &bar.to_string()).await.map(drop);
        }
        (Step::Barred { bar, flagged }, _) => run.report(say.flag_barred(&bar, flagged)),
        (Step::InPlace { seat, ours }, _) => run.report(say.flag_in_place(&seat, ours)),
        (Step::Undone, _) => run.report(say.flag_undone()),
        (Step::Claimed, _) => run.report(say.claimed()),
        (Step::Idle | Step::Confirm | Step::Unset { .. } | Step::Forget, _) => {}
    }
    run.clear(&case.id.arn(&run.scope), STANDING).await
}

async fn set(run: &Run<'_, impl ModifyApi>, case: &Case<Mark>, seat: Seat) -> Result<(), Fault> {
    let (id, say, now) = (&case.id, say(run, &case.id), run.now());
    if let Some(withheld) = run.gate().await?.withhold(&say.flag_set(&seat)) {
        return run.announce(withheld, STANDING, &seat.to_string()).await.map(drop);
    }
    let last = case.record().filter(|last| last.seat == seat);
    if let Some(ended) = case.record().filter(|_| last.is_none()) {
        close_history(run, ended).await?;
    }
    // A flag that reads as unset just after we set it is the same change. Later, somebody has unset it.
    let retried = last.filter(|last| last.stage != Stage::Set || last.is_recent(now));
    let mut change = Change {
        summary: format!("Set DeleteOnTermination on {seat}."),
        cause: format!("the tag {}=with-instance", CLEANUP.key),
        before: json!(seat),
        ..Change::new(run.job, &id.arn(&run.scope), SET_FLAG, now)
    };
    change.id = retried.map_or(change.id, |last| last.change.clone());
    let at = |stage| Mark { seat: seat.clone(), change: change.id.clone(), at: now, stage };
    let claimed = run.store.put(id.as_str(), at(Stage::Setting { claim: run.claim() }), case.stored.as_ref()).await?;

    let attempt = async {
        run.store.record(&change).await?;
        let open = run.gate().await? == Gate::Open;
        if !open || step(run, &Case::read(run, id, None).await?) != Step::Set(seat.clone()) {
            return Ok(None);
        }
        Ok(Some(run.aws.set_delete_on_termination(id, &seat, true).await))
    };
    let (is_unsure, why, said): (_, _, Result<(), Fault>) = match attempt.await {
        Ok(Some(Ok(()))) => return confirm(run, id, &claimed).await,
        Ok(None) => {
            let what = "the volume, a tag or the pause";
            run.report(say.recheck_differed(what));
            (false, format!("{what} changed"), Ok(()))
        }
        Ok(Some(Err(error))) if is_early(&error, &seat, run) => {
            run.report(say.flag_deferred(&seat, &cause(&error)));
            (false, cause(&error), Ok(()))
        }
        Ok(Some(Err(error))) => (error.kind == ErrorKind::Retry, cause(&error), Err(error.into())),
        Err(fault) => (false, Fault::to_string(&fault), Err(fault)),
    };
    let stage = if is_unsure || last.is_some_and(Mark::is_ours) {
        Stage::Setting { claim: Claim { until: run.now() } }
    } else {
        conclude(run, &change.id, ChangeState::Failed, Some(&why)).await?;
        Stage::NotSet
    };
    said.and(run.store.put(id.as_str(), at(stage), Some(&claimed)).await.map(drop))
}

/// Whether the instance or the attachment is only not ready.
fn is_early(error: &AwsError, seat: &Seat, run: &Run<'_, impl ModifyApi>) -> bool {
    error.kind == ErrorKind::Busy
        || (matches!(error.kind, ErrorKind::Refused | ErrorKind::Gone) && seat.is_recent(run.now()))
}

async fn confirm(run: &Run<'_, impl ModifyApi>, id: &VolumeId, stored: &Stored<Mark>) -> Result<(), Fault> {
    let mark = &stored.value;
    conclude(run, &mark.change, ChangeState::Done, None).await?;
    let outcome = say(run, id).flag_set(&mark.seat).with_change(mark.change.clone());
    run.announce(outcome, PROGRESS, mark.change.as_str()).await?;
    let stored = run.store.put(id.as_str(), Mark { stage: Stage::Set, ..mark.clone() }, Some(stored)).await?;
    run.clear(&id.arn(&run.scope), STANDING).await?;

    // The event of a `keep` that came meanwhile found our claim, and left the volume to us.
    let fresh = Case::read(run, id, Some(stored.clone())).await?;
    match step(run, &fresh) {
        Step::Unset { why, by_undo } => unset(run, id, &stored, &why, by_undo).await,
        _ => Ok(()),
    }
}

pub(super) async fn unset(
    run: &Run<'_, impl ModifyApi>,
    id: &VolumeId,
    stored: &Stored<Mark>,
    why: &str,
    by_undo: bool,
) -> Result<(), Fault> {
    let (say, mark) = (say(run, id), &stored.value);
    let outcome = say.flag_unset(&mark.seat, why);
    let withheld = match run.gate().await? {
        Gate::Open => None,
        Gate::Observing if by_undo || run.settings.mode == Mode::Enforce => Some(outcome.clone().planned()),
        Gate::Observing => Some(say.flag_stuck(&mark.seat, why, "the function is in observe mode")),
        Gate::Paused(_) => Some(say.flag_stuck(&mark.seat, why, "the function is paused")),
    };
    if let Some(withheld) = withheld {
        return run.announce(withheld, STANDING, mark.change.as_str()).await.map(drop);
    }

    let change = Change {
        id: unset_id(mark),
        summary: format!("Unset DeleteOnTermination on {}.", mark.seat),
        cause: why.to_owned(),
        before: json!(mark.seat),
        ..Change::new(run.job, &id.arn(&run.scope), UNSET_FLAG, run.now())
    };
    let claiming = |claim| Mark { stage: Stage::Unsetting { claim, why: why.to_owned(), by_undo }, ..mark.clone() };
    let claimed = run.store.put(id.as_str(), claiming(run.claim()), Some(stored)).await?;
    let attempt = async {
        run.store.record(&change).await?;
        // The flag of a later attachment is not ours.
        let volume = run.aws.volume(id).await?;
        let attachment = volume.as_ref().and_then(|volume| mark.seat.on(volume));
        if attachment.is_some_and(|attachment| mark.may_stand(attachment, run.now())) {
            run.aws.set_delete_on_termination(id, &mark.seat, false).await?;
        }
        Ok::<_, Fault>(attachment.is_some())
    };
    match attempt.await {
        Ok(true) => {}
        other => {
            run.store.put(id.as_str(), claiming(Claim { until: run.now() }), Some(&claimed)).await?;
            let error = match other {
                Err(Fault::Aws(error)) if error.kind != ErrorKind::Retry => error,
                Err(fault) => return Err(fault),
                Ok(_) => {
                    run.report(say.recheck_differed("its attachment"));
                    return Ok(());
                }
            };
            let stuck = say.flag_stuck(&mark.seat, why, &format!("AWS refused ({})", cause(&error)));
            return run.announce(stuck, STANDING, mark.change.as_str()).await.and(Err(error.into()));
        }
    }
    conclude(run, &change.id, ChangeState::Done, None).await?;
    conclude(run, &mark.change, ChangeState::Undone, None).await?;
    run.announce(outcome.with_change(change.id.clone()), PROGRESS, change.id.as_str()).await?;
    if by_undo {
        run.store.put(id.as_str(), Mark { stage: Stage::Undone, ..mark.clone() }, Some(&claimed)).await?;
    } else {
        run.store.delete(id.as_str(), &claimed).await?;
    }
    run.clear(&change.resource, STANDING).await
}

fn unset_id(mark: &Mark) -> ChangeId {
    format!("{}-undo", mark.change).into()
}

async fn forget(run: &Run<'_, impl ModifyApi>, id: &VolumeId, stored: &Stored<Mark>) -> Result<(), Fault> {
    close_history(run, &stored.value).await?;
    run.store.delete(id.as_str(), stored).await
}

/// Ends the entry of a call that was never confirmed, and now cannot be.
async fn close_history(run: &Run<'_, impl ModifyApi>, mark: &Mark) -> Result<(), Fault> {
    let open = match mark.stage {
        Stage::Setting { .. } => mark.change.clone(),
        Stage::Unsetting { .. } => unset_id(mark),
        Stage::Set | Stage::NotSet | Stage::Undone => return Ok(()),
    };
    conclude(run, &open, ChangeState::Failed, Some("the attachment ended before it was confirmed")).await
}
