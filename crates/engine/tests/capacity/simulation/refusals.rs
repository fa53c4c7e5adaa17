//! People protect groups with tags, and tools reset those tags.

use jiff::{SignedDuration, Timestamp};

use super::{HEALTHY, HOUR, History, REFUSALS};
use crate::fixture::{GROUP, KEEP, PERSON, TERRAFORM};

const AWAKE_UNTIL: &str = "remediator:awake-until";
const MISSPELT: (&str, &str) = ("remediator:shedule", "false");

impl History<'_> {
    pub(super) fn change_refusals(&mut self) {
        // A lasting refusal prevents most other events, so about every second change ends them.
        if !self.refusals.kept.is_empty() || !self.refusals.kept_volumes.is_empty() {
            return self.end_refusals();
        }
        let (name, event) = (HEALTHY[self.rng.usize(..2)], REFUSALS[self.rng.usize(..REFUSALS.len())]);
        match event {
            "keep removed" => {
                self.fixture.cloud().groups.get_mut(name).expect("the group").tags.insert(KEEP.0.into(), "".into());
                self.refusals.kept.insert(name);
                self.settle();
                self.fixture.remove_keep(name, TERRAFORM);
            }
            "awake-until removed" => {
                let until = Timestamp::from_second(self.now().as_second() / 60 * 60).expect("a time");
                let until = until + HOUR * self.rng.i32(1..12);
                self.held_until = self.held_until.max(Some(until));
                self.hold_ends.push(until);
                self.pass_tag((AWAKE_UNTIL, &until.strftime("%Y-%m-%dT%H:%M").to_string()), 0);
            }
            "passing tag" => self.pass_tag(("remediator:closed", "soon"), 0),
            "misspelt key" => {
                let hours = self.rng.i32(0..12);
                self.pass_tag(MISSPELT, hours);
            }
            _ => {
                self.fixture.cloud().volume_tags.insert(format!("i-{name}-0").into(), [KEEP].into_iter().collect());
                self.refusals.kept_volumes.insert(name);
            }
        }
        self.count(event);
    }

    /// Sets a tag on the node group, and removes it after a sweep has seen it.
    fn pass_tag(&mut self, tag: (&str, &str), hours: i32) {
        self.fixture.tag(tag);
        self.refusals.woken_by_tag_at = Some(self.now());
        self.advance(HOUR * hours);
        self.settle();
        self.fixture.untag(tag);
    }

    pub(super) fn end_refusals(&mut self) {
        self.refusals.kept_volumes.clear();
        self.fixture.cloud().volume_tags.clear();
        for name in std::mem::take(&mut self.refusals.kept) {
            self.fixture.remove_keep(name, PERSON);
        }
        self.advance(SignedDuration::from_mins(3));
        self.settle();
    }

    /// Judges a write that was decided at `decided_at`. `lowers` says whether it terminates nodes.
    pub(super) fn judge_refusals(&mut self, name: &'static str, action: &str, decided_at: Timestamp, lowers: bool) {
        let (now, refusals) = (self.now(), &self.refusals);
        let is_misspelt = name == GROUP && self.fixture.group().tags.contains_key(MISSPELT.0);
        let is_late = now.duration_since(decided_at) > SignedDuration::from_mins(10);
        let is_shown = |at: Timestamp| at + SignedDuration::from_mins(3) <= now;
        let was_wanted = refusals.refused_calls.iter().any(|(it, at)| *it == name && decided_at < *at && is_shown(*at));
        let rules = [
            ("only a wake follows a keep that a tool removed", action == "wake" || !refusals.kept.contains(name)),
            ("no volume with keep is deleted", !lowers || !refusals.kept_volumes.contains(name)),
            ("no sleep under a misspelt key", action != "sleep" || !is_misspelt),
            ("no termination after an unseen edit", !lowers || refusals.unseen_edit_at.get(name) <= Some(&decided_at)),
            ("no late termination after a refused call", !(lowers && is_late && was_wanted)),
        ];
        rules.into_iter().for_each(|(rule, holds)| self.require(rule, holds));
    }
}
