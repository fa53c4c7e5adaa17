//! Looks where an event points. About a resource that is not opted in, that takes three calls at most.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::outcome::Outcome;
use remediator_core::reason;
use remediator_core::record::SINGLE;
use remediator_core::tags::CLEANUP;
use remediator_core::volumes::consent::{Cleanup, Stance};
use remediator_core::volumes::event::Lead;
use remediator_core::volumes::model::{Instance, InstanceState, Instances, Volume};
use remediator_core::volumes::resize::wish;
use remediator_core::volumes::survey::{Held, Survey};

use super::adjust::{Agenda, check_size_tags};
use super::advance::advance;
use super::look::{instances_named, look_up};
use super::settle::{Scene, settle_all};
use super::tell::{TAG, Voice};
use super::{ModifyApi, VolumesApi};
use crate::{Fault, Role, Run, Stored};

pub(super) async fn follow(run: &Run<'_, impl ModifyApi>, lead: &Lead) -> Result<(), Fault> {
    let mut ids: BTreeSet<_> = lead.volumes.iter().cloned().collect();
    for instance in &lead.instances {
        ids.extend(volumes_of(run, instance).await?);
    }
    let (mut records, mut agenda) = (BTreeMap::new(), Agenda::new(Voice::Event));
    for (id, found) in ids.iter().zip(join_all(ids.iter().map(|id| run.store.get_three(id.as_str()))).await) {
        let record = found.and_then(|(watch, resize, mark)| {
            agenda.add(id, resize, mark);
            watch
        });
        match record {
            Ok(stored) => drop(records.insert(id.clone(), stored)),
            Err(fault) => run.fail(&id.arn(&run.scope), fault).await,
        }
    }

    let at = run.now();
    let looks = look_up(run, records).await?;
    let instances = run.aws.instances(&instances_named(&looks)).await?;
    let was_attached = looks.iter().any(|look| look.stored.as_ref().is_some_and(|stored| stored.value.is_attached()));
    let survey = if was_attached { last_survey(run).await } else { None };
    let scene = Scene {
        instances: &instances,
        survey: survey.as_ref().map(|survey| &survey.value),
        evidence: &lead.evidence,
        at,
        can_check: lead.snapshot_ended || run.role == Role::Preview,
        voice: Voice::Event,
    };
    // Where the agenda has something to say of a volume, "it is not an orphan" would only confuse.
    let (mut quiet, mut loud) = (Vec::new(), Vec::new());
    for look in looks {
        let is_spoken_for = agenda.note(run, &look.id, look.volume.as_ref(), &instances).await;
        let may_be_orphaned = look.volume.as_ref().is_none_or(|volume| may_be_orphaned(volume, &instances));
        if is_spoken_for && !may_be_orphaned { &mut quiet } else { &mut loud }.push(look);
    }
    let mut candidates = settle_all(run, loud, scene).await.candidates;
    candidates.extend(settle_all(run, quiet, Scene { voice: Voice::Sweep, ..scene }).await.candidates);
    let adjusted = agenda.work(run).await;
    advance(run, candidates, Voice::Event).await.and(adjusted)
}

/// Whether the volume is unattached, or a tag lets us delete it once it is.
fn may_be_orphaned(volume: &Volume, instances: &Instances) -> bool {
    let consents =
        |id| instances.get(id).is_some_and(|instance| Stance::of_instance(&instance.tags) == Ok(Stance::Consents));
    let tagged = Cleanup::of_volume(&volume.tags).ok().flatten();
    !volume.is_attached() || tagged.map_or_else(|| volume.instances().any(consents), |tag| tag == Cleanup::Allow)
}

/// Without the survey we go by older sightings, which is the cautious side.
pub(super) async fn last_survey(run: &Run<'_, impl VolumesApi>) -> Option<Stored<Survey>> {
    run.or_fail(run.store.get(SINGLE).await).await?
}

/// Reports those of an instance's tags that cannot be followed, and says whether all can.
pub(super) async fn check_tag(run: &Run<'_, impl VolumesApi>, instance: &Instance) -> Result<bool, Fault> {
    let arn = instance.id.arn(&run.scope);
    let sizes_are_sound = check_size_tags(run, instance).await?;
    match Stance::of_instance(&instance.tags) {
        Err(error) if instance.state == InstanceState::Alive => {
            run.announce(error.outcome(run.job, arn), TAG, &error.value).await.map(|_| false)
        }
        _ => run.clear(&arn, TAG).await.map(|()| sizes_are_sound),
    }
}

/// The volumes that an instance holds or held, if anything about it concerns us.
async fn volumes_of(run: &Run<'_, impl VolumesApi>, id: &InstanceId) -> Result<BTreeSet<VolumeId>, Fault> {
    let (held, instances, attached) = futures_util::join!(
        run.store.get::<Held>(id.as_str()),
        run.aws.instances(std::slice::from_ref(id)),
        run.aws.volumes_attached_to(id)
    );
    let (held, instances, attached): (_, Instances, _) = (held?, instances?, attached?);
    let instance = instances.get(id);
    let tag_is_readable = match instance {
        Some(instance) => check_tag(run, instance).await?,
        None => true,
    };
    let has_stance = |instance: &Instance| Stance::of_instance(&instance.tags).is_ok_and(|it| it != Stance::Silent);
    let all = held.is_some() || instance.is_some_and(has_stance) || run.role == Role::Preview;
    let asks = |volume: &Volume| {
        !matches!(Cleanup::of_volume(&volume.tags), Ok(None | Some(Cleanup::Refuse)))
            || wish(volume, &instances).is_some()
    };
    let mut volumes: BTreeSet<_> =
        attached.into_iter().filter(|volume| all || asks(volume)).map(|volume| volume.id).collect();
    volumes.extend(held.into_iter().flat_map(|held| held.value.volumes));
    if volumes.is_empty() && tag_is_readable {
        let message = format!("We know of no volume of this instance that {} or a size tag covers.", CLEANUP.key);
        run.report(Outcome::new(run.job, id.arn(&run.scope), reason::NOT_OPTED_IN, message));
    }
    Ok(volumes)
}
