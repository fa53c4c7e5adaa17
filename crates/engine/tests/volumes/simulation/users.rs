//! What the users of a simulated account do.

use fastrand::Rng;
use futures_executor::block_on;
use jiff::{SignedDuration, Timestamp};
use remediator_core::change::ChangeState;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::notice::Message;
use remediator_core::scope::short_name;
use remediator_core::volumes::model::InstanceState;

use crate::attached::builders::{changes, undo_steps};
use crate::ec2::Disk;
use crate::fixture::{CLEANUP, Fixture, KEEP};
use crate::recycle_bin::fake::RECYCLE;
use crate::support::settings;

const TAG_EDITS: [(&str, Option<&str>); 5] =
    [(CLEANUP.0, Some("true")), (CLEANUP.0, Some("false")), (CLEANUP.0, None), (KEEP.0, Some("")), (KEEP.0, None)];

/// One random edit of a volume or of its instance.
pub fn act(fixture: &Fixture, rng: &mut Rng) {
    let (volumes, active): (Vec<(VolumeId, Option<InstanceId>)>, Vec<InstanceId>) = {
        let ec2 = fixture.ec2();
        let volumes = ec2.disks.iter().map(|(id, disk)| (id.clone(), disk.volume.instances().next().cloned()));
        let active = ec2.instances.iter().filter(|(_, (instance, _))| instance.state == InstanceState::Active);
        (volumes.collect(), active.map(|(id, _)| id.clone()).collect())
    };
    let Some((volume, attached_to)) = rng.choice(volumes) else { return };
    let (key, value) = TAG_EDITS[rng.usize(..TAG_EDITS.len())];
    let has_keep = fixture.ec2().disks[&volume].volume.tags.exact(KEEP.0).is_some();
    match (attached_to, rng.u8(..20)) {
        (_, 0..8) if has_keep => fixture.apply_tag(&volume, KEEP.0, None),
        (None, 19) => fixture.try_to_attach(&volume),
        (_, 0) => {
            let key = if rng.bool() { "KubernetesCluster" } else { "remediator:kep" };
            fixture.tag(&volume, key, rng.bool().then_some("prod"));
        }
        (_, 1..5) => fixture.tag(&volume, key, value),
        (Some(instance), _) if !active.contains(&instance) => fixture.terminate(&instance),
        (Some(instance), choice @ 5..12) => {
            if choice < 9 {
                fixture.tag(&instance, key, value)
            } else {
                fixture.detach(&volume)
            }
            // Often the instance is terminated before the next sweep.
            if rng.bool() {
                fixture.terminate(&instance);
            }
        }
        (Some(instance), 12..15) => fixture.shut_down(&instance),
        (Some(instance), _) => fixture.terminate(&instance),
        (None, choice) => {
            let existing = rng.choice(active).filter(|_| rng.bool());
            let instance = existing.unwrap_or_else(|| fixture.instance(if rng.bool() { &[CLEANUP] } else { &[] }));
            fixture.attach(&volume, &instance);
            // Often the volume is unattached again before the next sweep.
            match choice {
                5..11 => fixture.detach(&volume),
                11..14 => fixture.terminate(&instance),
                _ => {}
            }
        }
    }
}

/// An apply removes our tag, which is not in its code. The simulation does not do this in the seconds before a
/// deletion: Recycle Bin then does not keep the volume, as docs/safety.md says.
pub fn remove_recycle_tag(fixture: &Fixture, rng: &mut Rng) {
    let tagged =
        fixture.volume_ids().into_iter().filter(|id| fixture.ec2().disks[id].volume.tags.exact(RECYCLE.0).is_some());
    if let Some(volume) = rng.choice(tagged.collect::<Vec<_>>()) {
        fixture.apply_tag(&volume, RECYCLE.0, None);
        fixture.wait(SignedDuration::from_mins(1));
    }
}

/// Runs the `undo` of each notice that asks for one.
pub fn follow_notices(fixture: &Fixture) {
    for change in changes(&fixture.aws, "delete-volume").iter().filter(|change| change.state == ChangeState::Done) {
        let id = VolumeId::from(short_name(&change.resource));
        let asks = |(at, message): &(Timestamp, Message)| {
            *at > change.at && message.body.contains(&format!("{id}: needs-person (restore-needed)"))
        };
        if fixture.ec2().recycle_bin.contains_key(&id) && fixture.aws.published.borrow().iter().any(asks) {
            block_on(undo_steps(&fixture.aws, settings(), change, 30));
            // The undo ends the opt-in.
            if let Some(Disk { truth, .. }) = fixture.ec2().disks.get_mut(&id) {
                (truth.was_protected, truth.usage.confirmed) = (true, false);
            }
        }
    }
}

/// Somebody reads the notice at the last moment, and protects a volume that has a snapshot.
pub fn keep_at_the_last_moment(fixture: &Fixture, rng: &mut Rng) {
    let volume = rng.choice(fixture.ec2().snapshots.values()).map(|(snapshot, _)| snapshot.volume.clone());
    if let Some(volume) = volume.filter(|volume| fixture.exists(volume)) {
        fixture.tag(&volume, KEEP.0, Some(""));
    }
}
