//! Seeded histories of resizes, `DeleteOnTermination` and snapshot expiry, with errors, crashes and concurrency.
//!
//! People edit between invocations, and during one until it first waits to write. A later edit could fall between
//! the last read and the call, which AWS gives no way to prevent. `SIMULATION_HISTORIES` sets the number of histories.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::scope::Job;
use remediator_core::settings::Mode;
use remediator_core::time::days;
use remediator_core::volumes::model::Gib;
use remediator_engine::ErrorKind;
use serde_json::json;

use super::builders::{
    SIZE, WITH_INSTANCE, attached, changes, deleted, is_set, new_instance, set_by_hand, tag_snapshot, undo,
};
use super::rules::{GROUP, KEEP_KEYS, Rules};
use crate::fixture::Fixture;
use crate::support::{InjectedFault, RATE_LIMIT_WAIT, settings, simulation_histories, step};

const DEFAULT_HISTORIES: u64 = 30;
const ROUNDS: usize = 70;
const DAILY_GIB: u32 = 24;
const RULES: usize = 17;

struct History {
    fixture: Fixture,
    rules: RefCell<Rules>,
    rng: RefCell<Rng>,
    may_edit: Cell<bool>,
}

impl History {
    fn new(seed: u64) -> Rc<Self> {
        let fixture = Fixture::new();
        fixture.settings.borrow_mut().max_gib_added_per_day = DAILY_GIB;
        fixture.settings.borrow_mut().snapshot_retention = days(2);
        let history =
            Self { fixture, rules: RefCell::default(), rng: Rng::with_seed(seed).into(), may_edit: false.into() };
        for _ in 0..4 {
            attached(&history.fixture, &[WITH_INSTANCE], &[(SIZE, "16")]);
            history.add_snapshot();
        }
        Rc::new(history)
    }

    fn below(&self, limit: usize) -> usize {
        self.rng.borrow_mut().usize(..limit)
    }

    fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn add_snapshot(&self) {
        let (id, _) = deleted(&self.fixture, &self.fixture.volume(&[]), false);
        let promise = (self.fixture.aws.clock.get(), self.fixture.settings.borrow().snapshot_retention);
        self.rules.borrow_mut().retention.insert(id, promise);
    }

    fn pick_volume(&self) -> (VolumeId, Option<InstanceId>) {
        let ec2 = self.fixture.ec2();
        let volumes = ec2.disks.values().map(|disk| (disk.volume.id.clone(), disk.volume.instances().next().cloned()));
        self.pick(&Vec::from_iter(volumes))
    }

    /// An edit that can also come during an invocation.
    fn edit(&self) {
        let (fixture, mut rules) = (&self.fixture, self.rules.borrow_mut());
        let ((volume, instance), keep) = (self.pick_volume(), self.pick(&KEEP_KEYS));
        let rarely = (self.below(4) == 0).then_some("");
        let size = (fixture.ec2().disks[&volume].volume.spec.size.0 + self.pick(&[2, 6, 10, 18, 40]) - 2).to_string();
        let kind = self.below(12);
        if kind < 5 {
            rules.must_stay_unset.remove(&volume);
        }
        match (kind, instance) {
            (0 | 1, _) => {
                fixture.tag(&volume, WITH_INSTANCE.0, self.pick(&[None, Some("false"), Some(WITH_INSTANCE.1)]))
            }
            (2, _) => fixture.tag(&volume, keep, rarely),
            (3, Some(instance)) => fixture.tag(&instance, keep, rarely),
            (4, Some(instance)) => fixture.tag(&instance, GROUP, rarely),
            (5..=7, Some(instance)) => fixture.tag(&instance, SIZE, Some(&size)),
            (8, Some(instance)) => fixture.tag(&instance, SIZE, self.pick(&[None, Some("4"), Some("big")])),
            (9, _) => {
                let id = self.pick(&Vec::from_iter(rules.retention.keys().cloned()));
                KEEP_KEYS.iter().for_each(|key| tag_snapshot(&fixture.aws, &id, key, *key == keep && rarely.is_some()));
                if rarely.is_some() {
                    rules.kept_snapshots.insert(id)
                } else {
                    rules.kept_snapshots.remove(&id)
                };
            }
            (10, _) => {
                rules.is_paused = rarely.is_some();
                if rules.is_paused { fixture.aws.pause(Job::Volumes) } else { fixture.aws.resume(Job::Volumes) }
            }
            (_, instance) => {
                if instance.is_some() {
                    fixture.detach(&volume);
                }
                if rarely.is_none() {
                    fixture.attach(&volume, &instance.unwrap_or_else(|| new_instance(fixture, &[])));
                }
                let Rules { set_by_person, must_stay_unset, may_stay_unset, .. } = &mut *rules;
                [set_by_person, must_stay_unset, may_stay_unset].into_iter().for_each(|ids| _ = ids.remove(&volume));
            }
        }
        rules.note_keep_tags(fixture);
    }

    /// A change that is made only between invocations.
    fn change(&self) {
        let (fixture, (volume, instance)) = (&self.fixture, self.pick_volume());
        let record = fixture.aws.table.borrow().values().find_map(|item| {
            (item.key.pk.ends_with("#with-instance") && item.key.sk == volume.as_str()).then(|| item.data.clone())
        });
        match self.below(10) {
            0 => fixture.settings.borrow_mut().mode = self.pick(&[Mode::Observe, Mode::Enforce, Mode::Enforce]),
            1 => fixture.settings.borrow_mut().snapshot_retention = days(self.pick(&[1, 2, 4])),
            2 => self.add_snapshot(),
            3 => {
                let size = Gib(fixture.ec2().disks[&volume].volume.spec.size.0 + self.pick(&[0, 3]));
                drop(fixture.ec2().modify_volume(&volume, size, fixture.aws.clock.get()));
            }
            4 => {
                let snapshot =
                    self.pick(&Vec::from_iter(self.rules.borrow().retention.keys().map(ToString::to_string)));
                let failure = (
                    self.pick(&[volume.to_string(), snapshot]),
                    self.pick(&[ErrorKind::AccessDenied, ErrorKind::Rejected]),
                );
                fixture.ec2().modify.failing = BTreeMap::from([failure]);
            }
            5 if is_set(fixture, &volume) => {
                set_by_hand(fixture, &volume, false);
                let mut rules = self.rules.borrow_mut();
                if record.is_some_and(|data| data.contains(r#""stage":"set""#)) {
                    rules.must_stay_unset.insert(volume.clone());
                }
                rules.may_stay_unset.insert(volume);
            }
            6 if record.is_none() && instance.is_some() => {
                set_by_hand(fixture, &volume, true);
                self.rules.borrow_mut().set_by_person.insert(volume);
            }
            7 => {
                let sets = changes(&fixture.aws, "set-delete-on-termination");
                if let Some(change) = sets.iter().rfind(|change| change.resource.ends_with(volume.as_str())) {
                    block_on(undo(&fixture.aws, settings(), change));
                    fixture.ec2().modify.writes.clear();
                    self.rules.borrow_mut().may_stay_unset.insert(volume);
                }
            }
            // EC2 deletes a volume that has `DeleteOnTermination` with its instance.
            8 if is_set(fixture, &volume) => {
                fixture.terminate(&instance.expect("it is attached"));
                fixture.ec2().disks.remove(&volume);
                attached(fixture, &[WITH_INSTANCE], &[(SIZE, "12")]);
            }
            _ => {}
        }
    }

    /// Runs up to three invocations, interleaved at each call. Most events are lost.
    fn invoke(self: &Rc<Self>, fault_rate: usize) {
        let fixture = &self.fixture;
        let mut payloads = std::mem::take(&mut fixture.ec2().events);
        payloads.extend([json!({"action": "sweep"}), json!({"action": "sweep"})]);
        let (mut faults, history) = (self.rng.borrow_mut().fork(), Rc::downgrade(self));
        fixture.aws.set_faults(move |_| (faults.usize(..100) < fault_rate).then(|| InjectedFault::random(&mut faults)));
        self.may_edit.set(true);
        fixture.aws.set_hook(move |_, operation| {
            let history = history.upgrade().expect("the history is running");
            let is_wait = operation == RATE_LIMIT_WAIT;
            if history.may_edit.get() && history.below(if is_wait { 2 } else { 60 }) == 0 {
                history.edit();
            }
            history.may_edit.set(history.may_edit.get() && !is_wait);
        });
        let mut running = Vec::from_iter((0..=self.below(3)).map(|_| Box::pin(fixture.invoke(self.pick(&payloads)))));
        while !running.is_empty() {
            let index = self.below(running.len());
            if step(running[index].as_mut()).is_ready() {
                drop(running.remove(index));
            }
        }
        fixture.aws.set_faults(|_| None);
        fixture.aws.set_hook(|_, _| {});
        self.rules.borrow_mut().check_writes(fixture);
    }

    /// Ends the refusal of each `remediator:keep` that was removed, so that every tag must take effect in the end.
    fn opt_in_again(&self) {
        let fixture = &self.fixture;
        let has_tag = |id: &VolumeId| {
            fixture.ec2().disks.get(id).is_some_and(|it| it.volume.tags.exact(WITH_INSTANCE.0) == Some(WITH_INSTANCE.1))
        };
        let ids = Vec::from_iter(std::mem::take(&mut self.rules.borrow_mut().was_kept).into_iter().filter(has_tag));
        ids.iter().for_each(|id| fixture.tag(id, WITH_INSTANCE.0, None));
        fixture.wait(SignedDuration::from_hours(1));
        fixture.sweep();
        let mut rules = self.rules.borrow_mut();
        rules.check_writes(fixture);
        for id in &ids {
            fixture.tag(id, WITH_INSTANCE.0, Some(WITH_INSTANCE.1));
            rules.must_stay_unset.remove(id);
        }
    }

    fn run(self: Rc<Self>) -> Rules {
        let (fixture, fault_rate) = (&self.fixture, self.pick(&[0, 2, 8]));
        for _ in 0..ROUNDS {
            (0..self.below(3)).for_each(|_| self.edit());
            self.change();
            self.invoke(fault_rate);
            if self.below(2) == 0 {
                fixture.ec2().advance_modifications(|| self.below(8) == 0);
            }
            fixture.wait(SignedDuration::from_mins(self.pick(&[0, 1, 7, 20, 60, 600])));
        }

        // The permanent error stays. Each day has room for at least one resize.
        fixture.settings.borrow_mut().mode = Mode::Enforce;
        fixture.aws.resume(Job::Volumes);
        self.rules.borrow_mut().is_paused = false;
        self.opt_in_again();
        for _ in 0..24 {
            fixture.ec2().advance_modifications(|| false);
            fixture.wait(SignedDuration::from_hours(8));
            fixture.sweep();
            self.rules.borrow_mut().check_writes(fixture);
        }
        self.rules.borrow_mut().check_end(fixture);
        self.rules.take()
    }
}

#[test]
fn simulation_of_resizes_delete_on_termination_and_retention_breaks_no_rule() {
    let histories = simulation_histories(DEFAULT_HISTORIES);
    let (mut totals, mut failed_seeds) = (BTreeMap::<_, (usize, usize)>::new(), Vec::new());
    for seed in 0..histories {
        let rules = History::new(seed).run();
        failed_seeds.extend((rules.violations() > 0).then_some(seed));
        for (rule, (checked, broken)) in rules.counts {
            let total = totals.entry(rule).or_default();
            *total = (total.0 + checked, total.1 + broken);
        }
    }
    for (rule, (checked, broken)) in &totals {
        println!("{rule}: {broken} violations in {checked} checks");
    }
    assert_eq!(failed_seeds, [0; 0], "these seeds broke a rule");
    assert_eq!(totals.len(), RULES, "a rule was never checked");
}
