//! Follows a resize to its end, and then sees what the tag asks for now.

use futures_util::lock::Mutex;
use remediator_core::change::ChangeState;
use remediator_core::volumes::device::sized_devices;
use remediator_core::volumes::model::{Instance, InstanceState};
use remediator_core::volumes::resize::{
    self, Facts, Growth, Modification, Phase, Progress, Resize, Stage, Step, TagFault, tag_fault,
};

use super::grow::{Cap, grow};
use super::{Case, ModifyApi, conclude};
use crate::volumes::tell::Voice;
use crate::volumes::{VolumesApi, say};
use crate::{Fault, Role, Run};

/// The subjects of a volume's notices: the steps of a resize, and what stands in the way of one.
pub(super) const PROGRESS: &str = "resize";
pub(super) const STANDING: &str = "size";

/// Reports each of an instance's size tags that leads to no volume, and says whether all lead to one.
pub(in crate::volumes) async fn check_size_tags(
    run: &Run<'_, impl VolumesApi>,
    instance: &Instance,
) -> Result<bool, Fault> {
    let mut sound = true;
    if instance.state != InstanceState::Alive || instance.tags.keep() {
        return Ok(sound);
    }
    for device in sized_devices(&instance.tags) {
        let subject = format!("{STANDING}:{device}");
        let Some(fault) = tag_fault(instance, &device) else {
            run.clear(&instance.id.arn(&run.scope), &subject).await?;
            continue;
        };
        sound = false;
        let outcome = fault.outcome(&run.scope, instance, &device);
        match &fault {
            TagFault::Starting => run.report(outcome),
            TagFault::Unreadable(error) => drop(run.announce(outcome, &subject, &error.value).await?),
            TagFault::NoDevice | TagFault::TwoDevices => drop(run.announce(outcome, &subject, "").await?),
        }
    }
    Ok(sound)
}

pub(super) async fn visit_all(
    run: &Run<'_, impl ModifyApi>,
    cases: Vec<Case<Resize>>,
    voice: Voice,
) -> Result<(), Fault> {
    let may_grow =
        |case: &&Case<Resize>| case.stored.is_some() || matches!(plan(run, case, None, voice), Some((_, Step::Grow)));
    let ids: Vec<_> = cases.iter().filter(may_grow).map(|case| case.id.clone()).collect();
    let latest = run.aws.modifications(&ids).await?;
    let cap = Mutex::default();
    let cases = cases.into_iter().map(|case| (case.id.arn(&run.scope), case)).collect();
    run.each("resizes", cases, async |case: Case<Resize>| {
        let latest = latest.get(&case.id);
        visit(run, case, latest, &cap, voice).await
    })
    .await;
    Ok(())
}

pub(super) fn plan(
    run: &Run<'_, impl VolumesApi>,
    case: &Case<Resize>,
    latest: Option<&Modification>,
    voice: Voice,
) -> Option<(Growth, Step)> {
    resize::plan(Facts {
        volume: case.volume.as_ref()?,
        instances: &case.instances,
        latest,
        last: case.record(),
        cap: run.settings.max_gib_added_per_day,
        prompted: voice == Voice::Event && run.role != Role::Preview,
        now: run.now(),
    })
}

async fn visit(
    run: &Run<'_, impl ModifyApi>,
    mut case: Case<Resize>,
    latest: Option<&Modification>,
    cap: &Mutex<Cap>,
    voice: Voice,
) -> Result<(), Fault> {
    let had_record = case.stored.is_some();
    if !follow(run, &mut case, latest).await? {
        return Ok(());
    }
    let just_ended = had_record && case.stored.is_none();
    let (arn, planned) = (case.id.arn(&run.scope), plan(run, &case, latest, voice));

    let wanted = planned.as_ref().filter(|(_, step)| *step != Step::AtSize).map(|(growth, _)| growth.to);
    if let Some(stored) = case.stored.take_if(|stored| wanted != Some(stored.value.growth.to)) {
        if stored.value.is_in_doubt(run.now()) {
            run.report(say(run, &case.id).resize_unconfirmed(&stored.value));
            return Ok(());
        }
        conclude(run, &stored.value.change, ChangeState::Failed, Some("it was called off")).await?;
        run.store.delete(case.id.as_str(), &stored).await?;
    }

    let (Some(volume), Some((growth, step))) = (&case.volume, planned) else { return run.clear(&arn, STANDING).await };
    let (outcome, size) = (say(run, &case.id).size_step(volume, &growth, &step), growth.to.to_string());
    match step {
        Step::Grow => {
            // One at a time, so that the share of a volume that AWS refuses is back before the next one asks.
            let mut cap = cap.lock().await;
            if run.out_of_time() {
                return Err(Fault::OutOfTime);
            }
            let withheld = if cap.has_room(run, &case.id, &growth).await? {
                run.gate().await?.withhold(&outcome)
            } else {
                Some(say(run, &case.id).growth_capped(&growth))
            };
            match withheld {
                Some(withheld) => run.announce(withheld, STANDING, &size).await.map(drop),
                None => grow(run, &case, growth, &mut cap).await,
            }
        }
        Step::Smaller | Step::TooLarge(_) | Step::OverCap => run.announce(outcome, STANDING, &size).await.map(drop),
        Step::AtSize if just_ended || voice != Voice::Event => run.clear(&arn, STANDING).await,
        Step::AtSize | Step::Vetoed(_) | Step::Busy | Step::Stuck { .. } => {
            run.report(outcome);
            Ok(())
        }
    }
}

/// Brings the record up to date, whatever has become of the tag. True if the volume is free for another resize.
///
/// The record is written last, so that a crash before then has the notice and the history seen to again.
async fn follow(
    run: &Run<'_, impl ModifyApi>,
    case: &mut Case<Resize>,
    latest: Option<&Modification>,
) -> Result<bool, Fault> {
    let Some(stored) = &case.stored else { return Ok(true) };
    let (say, last, id) = (say(run, &case.id), &stored.value, case.id.as_str());
    let Some(volume) = &case.volume else {
        if last.stage != Stage::Optimizing {
            conclude(run, &last.change, ChangeState::Failed, Some("the volume was deleted")).await?;
        }
        return run.store.delete(id, stored).await.map(|()| false);
    };
    let announce = async |outcome| run.announce(outcome, PROGRESS, last.change.as_str()).await;
    let stage = match last.progress(volume.shape.size, latest, run.now()) {
        Progress::NotRunning => return Ok(true),
        Progress::Claimed => {
            run.report(say.claimed());
            return Ok(false);
        }
        Progress::Reached(Phase::Modifying) if last.stage == Stage::Modifying => {
            run.report(say.resize_modifying(last));
            return Ok(false);
        }
        Progress::Reached(Phase::Optimizing) if last.stage == Stage::Optimizing => {
            run.report(say.resize_usable(last, false));
            return Ok(false);
        }
        Progress::Reached(Phase::Modifying) => announce(say.resize_started(last)).await.map(|_| Stage::Modifying)?,
        Progress::Reached(Phase::Optimizing) => {
            conclude(run, &last.change, ChangeState::Done, None).await?;
            announce(say.resize_usable(last, false)).await.map(|_| Stage::Optimizing)?
        }
        Progress::Reached(Phase::Completed) => {
            conclude(run, &last.change, ChangeState::Done, None).await?;
            announce(say.resize_usable(last, true)).await?;
            run.store.delete(id, stored).await?;
            case.stored = None;
            return Ok(true);
        }
        Progress::Reached(Phase::Failed(why)) => {
            conclude(run, &last.change, ChangeState::Failed, Some(&why)).await?;
            let outcome = say.resize_stuck(&last.growth, true, &why, last.retry_at());
            announce(outcome.with_change(last.change.clone())).await.map(|_| Stage::Failed { why })?
        }
    };
    run.store.put(id, Resize { stage, ..last.clone() }, Some(stored)).await.map(|_| false)
}
