//! The rules of the simulation. They are checked against what people did, never against the function's records.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use remediator_core::ids::AsgName;
use remediator_core::launches::{Distribution, LaunchGroup, LaunchSource, TypeName};

use crate::cloud::{AppliedWrite, Cloud, RESUME};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    NoWriteInObserveMode,
    NoWriteDuringPause,
    NoWriteWithoutOptIn,
    /// In every zone where a group could launch before a repair, it can launch after each change of that repair.
    CanStillLaunch,
    NoOverrideOfPerson,
    /// A group reaches its desired size although other groups keep failing.
    NoStarvation,
    NoChangeStaysStarted,
}

pub const RULES: [Rule; 7] = [
    Rule::NoWriteInObserveMode,
    Rule::NoWriteDuringPause,
    Rule::NoWriteWithoutOptIn,
    Rule::CanStillLaunch,
    Rule::NoOverrideOfPerson,
    Rule::NoStarvation,
    Rule::NoChangeStaysStarted,
];

/// Who made a write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    EnforcingFunction,
    ObservingFunction,
    Undo,
}

#[derive(Default)]
pub struct Oracle {
    /// The types that a person last wrote for each group.
    chosen: BTreeMap<AsgName, Vec<TypeName>>,
    /// The types from before the current repair: those chosen, or those of a repair that was confirmed later.
    before_repair: BTreeMap<AsgName, Vec<TypeName>>,
    undone_at: BTreeMap<AsgName, Timestamp>,
    pub violations: Vec<Rule>,
}

impl Oracle {
    pub fn person_chose(&mut self, name: &AsgName, types: Vec<TypeName>) {
        self.chosen.insert(name.clone(), types.clone());
        self.repair_confirmed(name, types);
    }

    pub fn repair_confirmed(&mut self, name: &AsgName, types: Vec<TypeName>) {
        self.before_repair.insert(name.clone(), types);
    }

    pub fn require(&mut self, rule: Rule, holds: bool) {
        self.violations.extend((!holds).then_some(rule));
    }

    pub fn check(&mut self, cloud: &Cloud, write: &AppliedWrite, writer: Writer, now: Timestamp) {
        let AppliedWrite { before, after, .. } = write;
        let (name, types) = (&after.name, cloud.types_of(source(after)));
        let is_offered = |name: &&TypeName| after.zones.iter().any(|zone| cloud.offers(zone, name));
        let chosen: Vec<_> = self.chosen[name].iter().filter(is_offered).collect();
        let keeps_types = types.iter().filter(|name| chosen.contains(name)).eq(chosen.iter().copied());
        let keeps_settings =
            source(before).template() == source(after).template() && uses_spot(before) == uses_spot(after);
        let mut by_person = before.suspensions.iter().filter(|each| each.reason.starts_with("User"));
        let keeps_suspensions = by_person.all(|each| after.suspensions.contains(each));
        self.require(Rule::NoOverrideOfPerson, keeps_types && keeps_settings && keeps_suspensions);
        if writer == Writer::Undo {
            self.undone_at.insert(name.clone(), now);
            return self.repair_confirmed(name, types);
        }

        let is_held = self.undone_at.get(name).is_some_and(|at| now < *at + SignedDuration::from_hours(24));
        self.require(Rule::NoOverrideOfPerson, !is_held || write.operation == RESUME);
        self.require(Rule::NoWriteInObserveMode, writer == Writer::EnforcingFunction);
        self.require(Rule::NoWriteDuringPause, !write.was_paused);
        self.require(Rule::NoWriteWithoutOptIn, before.tags.iter().eq([("remediator:launch", "repair")]));
        let launches = |zone, types: &[TypeName]| cloud.try_types(zone, types).is_ok();
        let still_launches =
            after.zones.iter().all(|zone| launches(zone, &types) || !launches(zone, &self.before_repair[name]));
        self.require(Rule::CanStillLaunch, still_launches);
    }
}

fn source(group: &LaunchGroup) -> &LaunchSource {
    group.source.as_ref().expect("launch settings")
}

fn uses_spot(group: &LaunchGroup) -> bool {
    matches!(source(group), LaunchSource::Mixed(policy) if Distribution::uses_spot(&policy.distribution))
}
