//! One seeded history of users, lost events, errors, crashes and pauses, with the real engine in it.

use std::cell::Cell;
use std::rc::Rc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use remediator_core::change::ChangeState;
use remediator_core::ids::VolumeId;
use remediator_core::outcome::Outcome;
use remediator_core::reason::Status;
use remediator_core::scope::Job;
use remediator_core::settings::Mode;
use remediator_core::time::days;
use remediator_core::volumes::model::{InstanceState, SnapshotState, Volume};
use serde_json::{Value, json};

use super::users;
use crate::ec2::Disk;
use crate::fixture::{CLEANUP, Fixture};
use crate::ledger::{Guard, Ledger, Rule};
use crate::oracle;
use crate::recycle_bin::fake::RECYCLE;
use crate::support::{InjectedFault, TIMEOUT, step};
use crate::views::StaleReads;

const STEPS: usize = 28;
const DAILY_LIMIT: u32 = 2;
const BACKLOG: u32 = 8;
const WRITES: [&str; 6] = [
    "ec2:CreateSnapshot",
    "ec2:DeleteVolume",
    "ec2:CreateTags",
    "ec2:DeleteTags",
    "ec2:DeleteSnapshot",
    "ec2:RestoreVolumeFromRecycleBin",
];

/// What AWS hides from the engine. Errors, crashes, lost events and pauses occur in all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conditions {
    /// CloudTrail has no lag, reads are fresh, and nobody edits during an invocation.
    Ideal,
    /// CloudTrail lags by up to 15 minutes, and users edit during invocations.
    Lag,
    /// As `Lag`, and EC2's reads are eventually consistent.
    StaleReads,
}

/// Plays one history, and returns the oracle's verdict on it.
pub fn play(seed: u64, conditions: Conditions, without: Option<Guard>) -> Ledger {
    // The engine takes its tokens from the thread's generator.
    fastrand::seed(seed);
    History::new(seed, conditions, without).play()
}

/// As [`play`], but it starts with more due volumes than may have a pending snapshot.
pub fn play_backlog(seed: u64, conditions: Conditions) -> Ledger {
    fastrand::seed(seed);
    let mut history = History::new(seed, conditions, None);
    history.fixture.ec2().ledger.daily_limit = BACKLOG as usize;
    history.fixture.settings.borrow_mut().max_deletes_per_day = BACKLOG;
    history.fixture.settings.borrow_mut().max_pending_snapshots = 3;
    for _ in 0..BACKLOG {
        history.fixture.volume(&[CLEANUP]);
    }
    history.wait(TIMEOUT);
    history.sweep_without_faults();
    history.wait(days(8));
    history.sweep_without_faults();
    // The events that a history delivers are then mostly those of the snapshots.
    history.fixture.ec2().events.clear();
    history.fixture.end_snapshots(&SnapshotState::Completed);
    history.play()
}

/// What the fault injector and the check of the writes share with the history.
#[derive(Default)]
struct Controls {
    /// One call in this many fails. None does at 0.
    fault_rate: Cell<u32>,
    is_observing: Cell<bool>,
    /// When `remediator pause` returned.
    paused_at: Cell<Option<Timestamp>>,
    /// The mode and the pause do not apply to an operator.
    is_operator: Cell<bool>,
}

struct History {
    fixture: Fixture,
    conditions: Conditions,
    rng: Rng,
    controls: Rc<Controls>,
    /// The number of deletions after which the hourly sweeps have run.
    swept_deletions: usize,
}

impl History {
    fn new(seed: u64, conditions: Conditions, without: Option<Guard>) -> Self {
        let (fixture, mut rng, controls) = (Fixture::new(), Rng::with_seed(seed), Rc::<Controls>::default());
        fixture.ec2().ledger = Ledger { without, daily_limit: DAILY_LIMIT as usize, ..Ledger::default() };
        let lag = SignedDuration::from_mins(rng.i64(0..=15));
        if conditions != Conditions::Ideal {
            fixture.trail_lag.set(lag);
            fixture.ec2().ledger.trail_lag = lag;
        }
        if conditions == Conditions::StaleReads {
            fixture.ec2().stale = StaleReads::random(SignedDuration::from_secs(30), seed);
        }
        let mut settings = fixture.settings.borrow_mut();
        settings.max_deletes_per_day = DAILY_LIMIT;
        settings.max_pending_snapshots = rng.u32(1..=2);
        match without {
            Some(Guard::DailyLimit) => settings.max_deletes_per_day = 100,
            Some(Guard::Grace) => settings.grace = days(1),
            Some(Guard::Notice) => settings.topic_arn = None,
            Some(Guard::Retention) => settings.snapshot_retention = days(1),
            _ => {}
        }
        drop(settings);

        let (shared, mut fault_rng) = (Rc::clone(&controls), rng.fork());
        fixture.aws.set_faults(move |_| {
            let rate = shared.fault_rate.get();
            (rate > 0 && fault_rng.u32(..rate) == 0).then(|| InjectedFault::random(&mut fault_rng))
        });
        let shared = Rc::clone(&controls);
        fixture.aws.set_hook(move |aws, operation| {
            let is_paused = shared.paused_at.get().is_some_and(|at| aws.call_sent_at.get() >= at);
            for (rule, is_forbidden) in [(Rule::Mode, shared.is_observing.get()), (Rule::Pause, is_paused)] {
                if is_forbidden && !shared.is_operator.get() && WRITES.contains(&operation) {
                    aws.cloud.borrow_mut().ledger.add_bug(rule, operation);
                }
            }
        });
        for _ in 0..rng.usize(1..=4) {
            let volume = fixture.volume(if rng.bool() { &[CLEANUP] } else { &[] });
            if rng.u8(..3) > 0 {
                fixture.attach(&volume, &fixture.instance(if rng.u8(..4) > 0 { &[CLEANUP] } else { &[] }));
            }
            // A policy denies this volume's snapshot or its deletion for ever.
            if rng.u8(..12) == 0 {
                fixture.ec2().denied.push((WRITES[rng.usize(..3)], volume));
            }
        }
        Self { fixture, conditions, rng, controls, swept_deletions: 0 }
    }

    fn play(mut self) -> Ledger {
        if self.rng.bool() {
            self.sweep_without_faults();
        }
        for _ in 0..STEPS {
            self.step();
        }
        self.quiesce();
        let mut ledger = std::mem::take(&mut self.fixture.ec2().ledger);
        for (volume, has_lost_write) in std::mem::take(&mut ledger.wrongly_deleted) {
            ledger.add_bug(if has_lost_write { Rule::LostWrite } else { Rule::NotRestored }, volume);
        }
        ledger
    }

    fn step(&mut self) {
        match self.rng.u8(..100) {
            0..29 => users::act(&self.fixture, &mut self.rng),
            29 => users::remove_recycle_tag(&self.fixture, &mut self.rng),
            30..38 => self.sweep_without_faults(),
            38..72 => self.invoke(),
            72..78 => drop(self.fixture.end_snapshots(&SnapshotState::Completed)),
            78..80 => drop(self.fixture.end_snapshots(&SnapshotState::Failed("simulated".into()))),
            80 => self.set_observing(!self.controls.is_observing.get()),
            81 => set_paused(&self.fixture, &self.controls, true),
            _ => {
                let minutes = [1, 20, 90, 60 * 24, 60 * 24 * 4, 60 * 24 * 8, 60 * 24 * 8, 60 * 24 * 8];
                let wait = SignedDuration::from_mins(minutes[self.rng.usize(..minutes.len())]);
                let wait = if self.rng.u8(..40) == 0 { days(95) } else { wait };
                self.wait(wait);
                if self.rng.bool() {
                    set_paused(&self.fixture, &self.controls, false);
                }
            }
        }
    }

    fn set_observing(&self, is_observing: bool) {
        self.controls.is_observing.set(is_observing);
        self.fixture.settings.borrow_mut().mode = if is_observing { Mode::Observe } else { Mode::Enforce };
    }

    /// After two months an instance's opt-in may no longer be confirmed, so the deletion is not required. After
    /// CloudTrail's 90 days, nothing shows a `keep` that no sweep saw on the instance.
    fn wait(&mut self, time: SignedDuration) {
        if time >= days(1) {
            self.sweep_after_deletions();
        }
        self.fixture.wait(time);
        let now = self.fixture.aws.clock.get();
        let mut ec2 = self.fixture.ec2();
        for usage in ec2.disks.values_mut().map(|disk| &mut disk.truth.usage) {
            if usage.last_use + days(60) < now {
                let is_knowable = usage.is_keep_seen || now < usage.last_use + days(89);
                usage.confirmed &= is_knowable && usage.terminated_instance.as_ref().is_some_and(|tags| tags.keep());
            }
        }
    }

    /// A long wait leaves out the hourly sweeps, except one without faults after each deletion.
    fn sweep_after_deletions(&mut self) {
        while self.swept_deletions < self.fixture.ec2().ledger.deletions {
            self.swept_deletions = self.fixture.ec2().ledger.deletions;
            self.fixture.wait(SignedDuration::from_hours(2));
            self.sweep_without_faults();
            self.controls.is_operator.set(true);
            users::follow_notices(&self.fixture);
            self.controls.is_operator.set(false);
        }
    }

    /// A sweep, or a random undelivered event. So events arrive late, out of order, twice or never.
    fn payload(&mut self) -> Value {
        let events = &mut self.fixture.ec2().events;
        if events.is_empty() || self.rng.u8(..5) < 2 {
            return json!({"action": "sweep"});
        }
        let index = if self.rng.bool() { events.len() - 1 } else { self.rng.usize(..events.len()) };
        if self.rng.u8(..5) == 0 { events[index].clone() } else { events.remove(index) }
    }

    /// One or two invocations, interleaved call by call with each other and with users.
    fn invoke(&mut self) {
        self.controls.fault_rate.set([0, 0, 40, 8][self.rng.usize(..4)]);
        self.fixture.begin_round();
        let payloads: Vec<_> = (0..self.rng.usize(1..=2)).map(|_| self.payload()).collect();
        let has_concurrent_edits = self.rng.u8(..3) == 0 && self.conditions != Conditions::Ideal;
        let (has_fast_snapshots, may_pause) = (self.rng.bool(), self.rng.u8(..10) == 0);
        let Self { fixture, rng, controls, .. } = self;
        let invoke = async |payload: Value| {
            let result = fixture.invoke(payload.clone()).await;
            result.iter().for_each(|result| note_queue(fixture, &result.reply.outcomes));
            result.filter(|result| result.reply.count(Status::Failed) == 0).map(|_| payload)
        };
        let mut running: Vec<_> = payloads.into_iter().map(|payload| Box::pin(invoke(payload))).collect();
        let mut handled = Vec::new();
        while !running.is_empty() {
            let index = rng.usize(..running.len());
            if let std::task::Poll::Ready(payload) = step(running[index].as_mut()) {
                drop(running.swap_remove(index));
                handled.extend(payload);
            }
            let last_call = fixture.aws.calls.borrow().last().copied();
            if has_concurrent_edits && rng.u8(..12) == 0 {
                users::act(fixture, rng);
            }
            if has_concurrent_edits && last_call == Some("ec2:DescribeSnapshots") && rng.u8(..3) == 0 {
                users::keep_at_the_last_moment(fixture, rng);
            }
            if may_pause && rng.u8(..20) == 0 {
                set_paused(fixture, controls, true);
            }
            if has_fast_snapshots && last_call == Some("ec2:CreateSnapshot") {
                fixture.aws.advance(SignedDuration::from_secs(10));
                fixture.end_snapshots(&SnapshotState::Completed);
            }
        }
        handled.iter().for_each(|payload| mark_handled(fixture, &payload["detail"]));
    }

    fn sweep_without_faults(&mut self) {
        self.controls.fault_rate.set(0);
        note_queue(&self.fixture, &self.fixture.run(json!({"action": "sweep"})));
        let ec2 = &mut *self.fixture.ec2();
        // A stale read may have hidden the attachment or the tag from this sweep.
        let is_fresh = !ec2.stale.may_be_stale(self.fixture.aws.clock.get());
        for disk in ec2.disks.values_mut().filter(|_| is_fresh) {
            let Some((instance, _)) = disk.volume.instances().next().map(|id| &ec2.instances[id]) else { continue };
            let is_tagged =
                [&instance.tags, &disk.volume.tags].iter().any(|tags| tags.exact(CLEANUP.0) == Some("true"));
            disk.truth.usage.confirmed |= instance.state == InstanceState::Active && is_tagged;
            if instance.state == InstanceState::Active {
                disk.truth.usage.is_keep_seen = instance.tags.keep();
            }
        }
    }

    /// With no more faults, every volume that is certainly opted in must be deleted, even while a policy denies the
    /// deletion of others, and every history entry must end.
    fn quiesce(&mut self) {
        self.set_observing(false);
        set_paused(&self.fixture, &self.controls, false);
        self.controls.fault_rate.set(0);
        let instances: Vec<_> = self.fixture.ec2().instances.values().map(|(instance, _)| instance.clone()).collect();
        for instance in instances.iter().filter(|instance| instance.state == InstanceState::ShuttingDown) {
            self.fixture.terminate(&instance.id);
        }
        self.wait(TIMEOUT * 2);
        for round in 0..12 {
            self.sweep_after_deletions();
            if self.unfinished().is_empty() {
                return;
            }
            note_queue(&self.fixture, &self.fixture.sweep());
            self.fixture.end_snapshots(&SnapshotState::Completed);
            self.wait(TIMEOUT * 2);
            self.fixture.sweep();
            self.wait(if round < 3 { days(7) } else { days(1) });
        }
        for (rule, resource) in self.unfinished() {
            self.fixture.ec2().ledger.add_bug(rule, resource);
        }
    }

    fn unfinished(&self) -> Vec<(Rule, String)> {
        let ec2 = self.fixture.ec2();
        let is_allowed = |id: &VolumeId| ec2.denied.iter().all(|(_, denied)| denied != id);
        // A stale read can make a termination look like a detach, which ends an instance's opt-in.
        let is_required =
            |volume: &Volume| self.conditions != Conditions::StaleReads || volume.tags.exact(CLEANUP.0).is_some();
        // If CloudTrail no longer shows that a person ended a protection, the function asks the person again.
        let is_asked = |id: &VolumeId| {
            let asks = format!("{id}: needs-person (keep-removed)");
            self.fixture.aws.published.borrow().iter().any(|(_, message)| message.body.contains(&asks))
        };
        let disks = ec2.disks.iter().filter(|(id, Disk { volume, truth })| {
            is_allowed(id)
                && is_required(volume)
                && oracle::must_be_deleted(volume, truth)
                && !(truth.was_protected && is_asked(id))
        });
        let is_tagged = |(id, disk): &(&VolumeId, &Disk)| is_allowed(id) && disk.volume.tags.exact(RECYCLE.0).is_some();
        let tagged = ec2.disks.iter().filter(is_tagged).map(|(id, _)| (Rule::RecycleTag, id.to_string()));
        let started = self.fixture.aws.changes().into_iter().filter(|change| change.state == ChangeState::Started);
        let volumes = disks.map(|(id, _)| (Rule::Progress, id.to_string()));
        volumes.chain(tagged).chain(started.map(|change| (Rule::History, change.id.to_string()))).collect()
    }
}

fn note_queue(fixture: &Fixture, outcomes: &[Outcome]) {
    fixture.ec2().ledger.has_queued |= outcomes.iter().any(|outcome| outcome.reason.code == "snapshot-queued");
}

fn set_paused(fixture: &Fixture, controls: &Controls, is_paused: bool) {
    if !is_paused {
        fixture.aws.resume(Job::Volumes);
        controls.paused_at.set(None);
    } else if controls.paused_at.get().is_none() {
        fixture.aws.pause(Job::Volumes);
        controls.paused_at.set(Some(fixture.aws.clock.get()));
    }
}

/// After its event has been handled, CloudTrail's lag no longer excuses missing an attach or a detach.
fn mark_handled(fixture: &Fixture, detail: &Value) {
    let Some(id) = detail["requestParameters"]["volumeId"].as_str() else { return };
    let mut ec2 = fixture.ec2();
    let calls = ec2.disks.get_mut(&id.into()).into_iter().flat_map(|disk| &mut disk.truth.calls);
    calls.filter(|call| json!(call.at) == detail["eventTime"]).for_each(|call| call.is_event_handled = true);
}
