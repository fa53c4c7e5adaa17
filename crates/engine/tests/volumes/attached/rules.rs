//! The rules that the simulation checks. They read the fake's resources and share no logic with the planners.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use remediator_core::change::ChangeState;
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::settings::Mode;
use remediator_core::tags::Tags;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::resize::ModificationState;

use super::builders::{SIZE, WITH_INSTANCE};
use crate::fixture::Fixture;
use crate::modify::Write;

pub const KEEP_KEYS: [&str; 2] = ["remediator:keep", "remediator-keep"];
pub const GROUP: &str = "aws:autoscaling:groupName";

/// What the people in one history have done, and the counts of all histories.
#[derive(Default)]
pub struct Rules {
    pub is_paused: bool,
    /// When each snapshot's retention began, and the period that was promised then.
    pub retention: BTreeMap<SnapshotId, (Timestamp, SignedDuration)>,
    pub kept_snapshots: BTreeSet<SnapshotId>,
    pub set_by_person: BTreeSet<VolumeId>,
    /// Unset by a person after the function had recorded its own change, with no later edit of a tag.
    pub must_stay_unset: BTreeSet<VolumeId>,
    /// A person has unset it or run `undo` on the current attachment.
    pub may_stay_unset: BTreeSet<VolumeId>,
    /// Has had `remediator:keep`, on itself or its instance, and nobody has opted it in again.
    pub was_kept: BTreeSet<VolumeId>,
    /// Each resize by the function, with its time and the GiB that it adds.
    pub resizes: Vec<(VolumeId, Timestamp, u32)>,
    /// For each rule: how often it was checked, and how often it was broken.
    pub counts: BTreeMap<&'static str, (usize, usize)>,
}

/// A volume, with the tags of its instance.
struct Tagged(Volume, Tags);

impl Tagged {
    fn of(fixture: &Fixture, id: &VolumeId) -> Self {
        let ec2 = fixture.ec2();
        let volume = ec2.disks[id].volume.clone();
        let instance = volume.instances().next().map(|id| ec2.instances[id].0.tags.clone()).unwrap_or_default();
        Self(volume, instance)
    }

    fn is_kept(&self) -> bool {
        KEEP_KEYS.iter().any(|key| self.0.tags.exact(key).or(self.1.exact(key)).is_some())
    }

    fn tagged_size(&self) -> Option<u32> {
        self.1.exact(SIZE)?.parse().ok()
    }

    fn has_with_instance(&self) -> bool {
        self.0.tags.exact(WITH_INSTANCE.0) == Some(WITH_INSTANCE.1) && self.1.exact(GROUP).is_none()
    }
}

impl Rules {
    pub fn violations(&self) -> usize {
        self.counts.values().map(|(_, broken)| broken).sum()
    }

    /// Call this after each edit.
    pub fn note_keep_tags(&mut self, fixture: &Fixture) {
        self.was_kept.extend(fixture.volume_ids().into_iter().filter(|id| Tagged::of(fixture, id).is_kept()));
    }

    /// Checks the function's writes since the last call. Nobody has edited anything since the first of them.
    pub fn check_writes(&mut self, fixture: &Fixture) {
        let (writes, settings) = (std::mem::take(&mut fixture.ec2().modify.writes), fixture.settings.borrow().clone());
        for (at, write) in writes {
            self.check("no write in observe mode", settings.mode == Mode::Enforce);
            self.check("no write during a pause", !self.is_paused);
            match write {
                Write::Grow { volume, from, to } => {
                    let volume = Tagged::of(fixture, &volume);
                    self.check("no resize against keep", !volume.is_kept());
                    self.check("no resize without its tag", volume.tagged_size() == Some(to.0));
                    self.resizes.push((volume.0.id, at, to.0 - from.0));
                    let is_within_limit = self.gib_added(fixture, at) <= settings.max_gib_added_per_day;
                    self.check("the daily GiB limit", is_within_limit);
                }
                Write::DeleteOnTermination(id, true) => {
                    let volume = Tagged::of(fixture, &id);
                    self.check("no set against keep", !volume.is_kept());
                    self.check("no set without its tag", volume.has_with_instance());
                    self.check("no set over a person's later unset", !self.must_stay_unset.contains(&id));
                    self.set_by_person.remove(&id);
                }
                Write::DeleteOnTermination(id, false) => {
                    let volume = Tagged::of(fixture, &id);
                    let is_wanted =
                        volume.is_kept() || !volume.has_with_instance() || self.may_stay_unset.contains(&id);
                    self.check("no unset while the tag applies", is_wanted || self.was_kept.contains(&id));
                    self.check("no unset of a person's own setting", !self.set_by_person.contains(&id));
                }
                Write::DeleteSnapshot(id) => {
                    let (start, promised) = self.retention[&id];
                    let is_over = at >= start + promised.max(settings.snapshot_retention);
                    self.check("no snapshot deleted before its retention ends", is_over);
                    self.check("no snapshot deleted against keep", !self.kept_snapshots.contains(&id));
                }
                other => panic!("only an operator makes {other:?}"),
            }
        }
    }

    /// After the transient errors have stopped: only a resource that always fails may be left unfinished.
    pub fn check_end(&mut self, fixture: &Fixture) {
        for change in fixture.aws.changes() {
            self.check("no history entry left started", change.state != ChangeState::Started);
        }
        let (failing, limit) = (fixture.ec2().modify.failing.clone(), fixture.settings.borrow().max_gib_added_per_day);
        let volumes =
            Vec::from_iter(fixture.ec2().disks.keys().filter(|id| !failing.contains_key(id.as_str())).cloned());
        for id in volumes {
            let tagged = Tagged::of(fixture, &id);
            let size = tagged.0.spec.size.0;
            if let Some(to) = tagged.tagged_size().filter(|to| *to <= size + limit && !tagged.is_kept()) {
                self.check("no resize is starved", size >= to);
            }
            let Some(attachment) = tagged.0.attachments.first() else { continue };
            if tagged.has_with_instance() && !tagged.is_kept() {
                self.check("no set is starved", attachment.delete_on_termination || self.may_stay_unset.contains(&id));
            } else {
                self.check(
                    "no unset is starved",
                    !attachment.delete_on_termination || self.set_by_person.contains(&id),
                );
            }
        }
        for id in Vec::from_iter(self.retention.keys().cloned()) {
            let may_stay = self.kept_snapshots.contains(&id) || failing.contains_key(id.as_str());
            self.check("no snapshot's deletion is starved", may_stay || !fixture.ec2().snapshots.contains_key(&id));
        }
    }

    /// The GiB added on this UTC day. A modification that has failed added nothing.
    fn gib_added(&self, fixture: &Fixture, day: Timestamp) -> u32 {
        let ec2 = fixture.ec2();
        let counts = |(id, at, _): &&(VolumeId, Timestamp, u32)| {
            let modification = ec2.modify.modifications[id].iter().rfind(|it| it.started_at == Some(*at));
            let has_failed = modification.is_some_and(|it| matches!(it.state, ModificationState::Failed(_)));
            at.as_second() / 86_400 == day.as_second() / 86_400 && !has_failed
        };
        self.resizes.iter().filter(counts).map(|(.., gib)| gib).sum()
    }

    fn check(&mut self, rule: &'static str, holds: bool) {
        let (checked, broken) = self.counts.entry(rule).or_default();
        (*checked, *broken) = (*checked + 1, *broken + usize::from(!holds));
    }
}
