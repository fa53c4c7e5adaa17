//! What a user of the account does, and the events and CloudTrail records of it.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;

use futures_executor::block_on;
use jiff::{SignedDuration, Timestamp};
use remediator_core::ids::{InstanceId, SnapshotId, VolumeId};
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::settings::Settings;
use remediator_core::tags::Tags;
use remediator_core::time::days;
use remediator_core::volumes::model::{Attachment, Gib, Instance, InstanceState, SnapshotState, Volume, VolumeState};
use remediator_core::volumes::spec::VolumeSpec;
use remediator_engine::{InvocationResult, volumes};
use serde_json::{Value, json};

use crate::ec2::{Disk, Ec2};
use crate::ledger::{AttachmentCall, Guard, Truth, Usage};
use crate::recycle_bin::fake::deployed_rule;
use crate::support::{FakeAws, InjectedFault, scope, settings};

pub const CLEANUP: (&str, &str) = ("remediator:cleanup", "true");
pub const KEEP: (&str, &str) = ("remediator:keep", "");

const PERSON: &str = "aws-cli/2.31.0";
const TERRAFORM: &str = "APN/1.0 HashiCorp/1.0 Terraform/1.14.0";

pub struct Fixture {
    pub aws: FakeAws<Ec2>,
    pub settings: RefCell<Settings>,
    pub trail_lag: Cell<SignedDuration>,
}

impl Fixture {
    pub fn new() -> Self {
        let mut ec2 = Ec2 { page_size: 3, ..Ec2::default() };
        (ec2.ledger.daily_limit, ec2.modify.rules) = (100, vec![deployed_rule()]);
        let aws = FakeAws::new(ec2, "2027-01-13T03:00:00Z".parse().expect("a time"));
        Self { aws, settings: RefCell::new(settings()), trail_lag: Cell::default() }
    }

    pub fn ec2(&self) -> RefMut<'_, Ec2> {
        self.aws.cloud.borrow_mut()
    }

    /// EC2, for a change that stale reads may miss.
    pub fn change_ec2(&self) -> RefMut<'_, Ec2> {
        let mut ec2 = self.ec2();
        ec2.before_change(self.aws.clock.get());
        ec2
    }

    pub fn wait(&self, time: SignedDuration) {
        self.aws.advance(time);
        let without = self.ec2().ledger.without;
        if without == Some(Guard::CloudTrailRetention) {
            self.aws.trail.borrow_mut().retain(|(_, call)| call.event_time + days(5) > self.aws.clock.get());
        }
    }

    /// Runs `meanwhile` before each call to AWS, with the operation's name. It returns the fault to inject.
    pub fn meanwhile(self: &Rc<Self>, mut meanwhile: impl FnMut(&Self, &str) -> Option<InjectedFault> + 'static) {
        let fixture = Rc::downgrade(self);
        self.aws.set_faults(move |operation| meanwhile(&*fixture.upgrade()?, operation));
    }

    /// Makes each call of this operation take time.
    pub fn slow_down(self: &Rc<Self>, slow: &'static str, seconds: i64) {
        self.meanwhile(move |fixture, operation| {
            if operation == slow {
                fixture.aws.advance(SignedDuration::from_secs(seconds));
            }
            None
        });
    }

    pub fn volume(&self, tags: &[(&str, &str)]) -> VolumeId {
        let id = VolumeId::from(self.ec2().new_id("vol"));
        let spec = VolumeSpec {
            zone: "us-east-1a".into(),
            volume_type: "gp3".into(),
            size: Gib(8),
            iops: Some(3000),
            throughput: Some(125),
            kms_key: None,
            multi_attach: false,
            ..VolumeSpec::default()
        };
        let tags = tags.iter().copied().collect();
        let volume = Volume {
            id: id.clone(),
            state: VolumeState::Available,
            spec,
            attachments: vec![],
            tags,
            operator: None,
            created_at: None,
        };
        self.change_ec2().disks.insert(id.clone(), Disk { volume, truth: Truth::default() });
        id
    }

    pub fn instance(&self, tags: &[(&str, &str)]) -> InstanceId {
        let id = InstanceId::from(self.ec2().new_id("i"));
        let instance = Instance {
            id: id.clone(),
            state: InstanceState::Active,
            tags: tags.iter().copied().collect(),
            details: Default::default(),
        };
        self.change_ec2().instances.insert(id.clone(), (instance, None));
        id
    }

    /// Attaches the volume, and writes to it.
    pub fn attach(&self, id: &VolumeId, instance: &InstanceId) {
        self.log_attachment(id, "AttachVolume", json!({"volumeId": id, "instanceId": instance}));
        let keeps = self.ec2().instances[instance].0.tags.keep();
        let since = Some(self.aws.clock.get());
        self.use_disk(id, |Disk { volume, truth }| {
            let device = Some("/dev/sdf".into());
            volume.attachments.push(Attachment {
                instance: Some(instance.clone()),
                device,
                since,
                is_detaching: false,
                delete_on_termination: false,
            });
            truth.usage = Usage { writes: truth.usage.writes + 1, last_use: truth.usage.last_use, ..Usage::default() };
            truth.may_be_kept |= keeps;
            truth.instances.push(instance.clone());
        });
    }

    pub fn detach(&self, id: &VolumeId) {
        self.log_attachment(id, "DetachVolume", json!({"volumeId": id}));
        self.use_disk(id, |disk| {
            disk.volume.attachments.clear();
            disk.truth.usage.confirmed = false;
        });
    }

    /// The first half of a termination, which a test may leave out.
    pub fn shut_down(&self, id: &InstanceId) {
        self.set_state(id, InstanceState::ShuttingDown, "shutting-down");
    }

    pub fn terminate(&self, id: &InstanceId) {
        self.set_state(id, InstanceState::Terminated, "terminated");
        let tags = self.ec2().instances[id].0.tags.clone();
        for volume in self.attached_to(id) {
            self.use_disk(&volume, |disk| {
                disk.volume.attachments.retain(|attachment| attachment.instance.as_ref() != Some(id));
                // A termination leaves no call in CloudTrail.
                disk.truth.usage.terminated_instance = Some(tags.clone());
            });
        }
    }

    /// Sets a tag on a volume or an instance, or with no value removes it.
    pub fn tag(&self, id: &impl ToString, key: &str, value: Option<&str>) {
        self.tag_as(PERSON, id, key, value);
    }

    /// As [`Fixture::tag`], by an infrastructure tool that resets the tags to its code.
    pub fn apply_tag(&self, id: &impl ToString, key: &str, value: Option<&str>) {
        self.tag_as(TERRAFORM, id, key, value);
    }

    /// An `AttachVolume` call that EC2 refuses.
    pub fn try_to_attach(&self, id: &VolumeId) {
        self.log("AttachVolume", json!({"volumeId": id}), json!({"errorCode": "Client.InvalidVolume.ZoneMismatch"}));
        if let Some(disk) = self.ec2().disks.get_mut(id) {
            disk.truth.wanted_at = Some(self.aws.clock.get());
        }
    }

    fn tag_as(&self, agent: &str, id: &impl ToString, key: &str, value: Option<&str>) {
        let id = id.to_string();
        let tag = value.map_or(json!({"key": key}), |value| json!({"key": key, "value": value}));
        let request = json!({"resourcesSet": {"items": [{"resourceId": id}]}, "tagSet": {"items": [tag]}});
        self.log(if value.is_some() { "CreateTags" } else { "DeleteTags" }, request, json!({"userAgent": agent}));
        let edit = |tags: &mut Tags| {
            *tags = tags.iter().filter(|(old, _)| *old != key).chain(value.map(|value| (key, value))).collect()
        };
        let (held, is_keep) = (self.attached_to(&id.as_str().into()), key == KEEP.0 && value.is_some());
        let mut ec2 = self.change_ec2();
        if let Some(disk) = ec2.disks.get_mut(&id.as_str().into()) {
            disk.truth.earlier_tags.push(disk.volume.tags.clone());
            edit(&mut disk.volume.tags);
            let is_keep_key = [KEEP.0, "remediator:kep"].contains(&key);
            disk.truth.was_protected |= is_keep_key || (key == CLEANUP.0 && value != Some(CLEANUP.1));
            if is_keep_key && value.is_none() || (agent, key, value) == (PERSON, CLEANUP.0, Some(CLEANUP.1)) {
                disk.truth.keep_overridden_at = (agent != PERSON).then(|| self.aws.clock.get());
            }
            disk.truth.usage.confirmed = false;
        } else if let Some((instance, _)) = ec2.instances.get_mut(&id.as_str().into()) {
            edit(&mut instance.tags);
        }
        for disk in ec2.disks.values_mut().filter(|disk| held.contains(&disk.volume.id)) {
            disk.truth.usage.confirmed &= is_keep;
        }
        for disk in ec2.disks.values_mut().filter(|disk| disk.truth.instances.contains(&id.as_str().into())) {
            disk.truth.may_be_kept |= is_keep;
        }
        drop(ec2);
        self.emit("aws.tag", "Tag Change on Resource", &[scope().arn("ec2", format!("resource/{id}"))], json!({}));
    }

    /// Ends every pending snapshot, and returns their ids.
    pub fn end_snapshots(&self, state: &SnapshotState) -> Vec<SnapshotId> {
        let mut ended = Vec::new();
        if self.ec2().pending_snapshots() > 0 {
            drop(self.change_ec2());
        }
        for (snapshot, _) in
            self.ec2().snapshots.values_mut().filter(|(snapshot, _)| snapshot.state == SnapshotState::Pending)
        {
            snapshot.state = state.clone();
            ended.push((snapshot.id.clone(), snapshot.volume.arn(&scope())));
        }
        for (_, source) in &ended {
            self.emit(
                "aws.ec2",
                "EBS Snapshot Notification",
                &[],
                json!({"event": "createSnapshot", "source": source}),
            );
        }
        ended.into_iter().map(|(id, _)| id).collect()
    }

    /// `None` if the invocation crashed.
    pub async fn invoke(&self, payload: Value) -> Option<InvocationResult> {
        let settings = self.settings.borrow().clone();
        self.aws.invoke(Job::Volumes, settings, payload, async |ctx, input| volumes::handle(ctx, input).await).await
    }

    pub fn begin_round(&self) {
        self.aws.advance(SignedDuration::from_secs(1));
        self.ec2().ledger.last_reads.clear();
    }

    pub fn run(&self, payload: Value) -> Vec<Outcome> {
        self.begin_round();
        block_on(self.invoke(payload)).expect("no crash").reply.outcomes
    }

    /// Drops the undelivered events, and sweeps.
    pub fn sweep(&self) -> Vec<Outcome> {
        self.ec2().events.clear();
        self.run(json!({"action": "sweep"}))
    }

    pub fn deliver(&self) -> Vec<Outcome> {
        let events = std::mem::take(&mut self.ec2().events);
        events.into_iter().flat_map(|event| self.run(event)).collect()
    }

    /// Sweeps through a whole grace period and a snapshot, and returns whether the volume still exists.
    pub fn survives(&self, id: &VolumeId) -> bool {
        self.sweep();
        self.wait(days(7));
        self.sweep();
        self.end_snapshots(&SnapshotState::Completed);
        self.sweep();
        self.exists(id)
    }

    pub fn exists(&self, id: &VolumeId) -> bool {
        self.ec2().disks.contains_key(id)
    }

    /// Deletes the volume, as a caller other than the function.
    pub fn delete(&self, id: &VolumeId) {
        self.aws.advance(SignedDuration::from_secs(1));
        self.add_to_trail(self.aws.clock.get(), "DeleteVolume", json!({"volumeId": id}));
        self.change_ec2().disks.remove(id);
    }

    /// Adds a record that CloudTrail shows at once. Records must be added in the order of their times.
    pub fn add_to_trail(&self, at: Timestamp, name: &str, request: Value) {
        let record = json!({"eventName": name, "eventTime": at, "requestParameters": request});
        self.aws.trail.borrow_mut().push((at, serde_json::from_value(record).expect("a CloudTrail record")));
    }

    /// Attaches the volume to a new instance, writes to it and detaches it.
    pub fn use_briefly(&self, id: &VolumeId) {
        self.attach(id, &self.instance(&[]));
        self.detach(id);
    }

    /// The number of published messages that contain this reason.
    pub fn count_notices(&self, reason: &str) -> usize {
        let published = self.aws.published.borrow();
        published.iter().filter(|(_, message)| message.body.contains(&format!("({reason})"))).count()
    }

    pub fn volume_ids(&self) -> Vec<VolumeId> {
        self.ec2().disks.keys().cloned().collect()
    }

    pub fn count_calls(&self, operation: &str) -> usize {
        self.aws.calls.borrow().iter().filter(|call| **call == operation).count()
    }

    fn attached_to(&self, id: &InstanceId) -> Vec<VolumeId> {
        let ec2 = self.ec2();
        ec2.disks
            .values()
            .filter(|disk| disk.volume.instances().any(|holder| holder == id))
            .map(|disk| disk.volume.id.clone())
            .collect()
    }

    fn set_state(&self, id: &InstanceId, state: InstanceState, name: &str) {
        self.aws.advance(SignedDuration::from_secs(1));
        if let Some((instance, ended)) = self.change_ec2().instances.get_mut(id) {
            (instance.state, *ended) = (state, (state == InstanceState::Terminated).then(|| self.aws.clock.get()));
        }
        self.emit("aws.ec2", "EC2 Instance State-change Notification", &[], json!({"instance-id": id, "state": name}));
    }

    fn use_disk(&self, id: &VolumeId, edit: impl FnOnce(&mut Disk)) {
        let (mut ec2, now) = (self.change_ec2(), self.aws.clock.get());
        let disk = ec2.disks.get_mut(id).expect("the volume exists");
        disk.truth.usage.last_use = now;
        edit(disk);
        disk.volume.state =
            if disk.volume.attachments.is_empty() { VolumeState::Available } else { VolumeState::InUse };
    }

    fn log_attachment(&self, id: &VolumeId, name: &'static str, request: Value) {
        let record = self.aws.trail.borrow().len();
        self.log(name, request, json!({}));
        let (mut ec2, at) = (self.ec2(), self.aws.clock.get());
        let truth = &mut ec2.disks.get_mut(id).expect("the volume exists").truth;
        let (before, visible_at) = (truth.usage.clone(), at + self.trail_lag.get());
        truth.calls.push(AttachmentCall { name, at, before, record, visible_at, is_event_handled: false });
    }

    /// `record` has the fields besides the name, the time and the request.
    fn log(&self, name: &str, request: Value, mut record: Value) {
        self.aws.advance(SignedDuration::from_secs(1));
        let now = self.aws.clock.get();
        (record["eventName"], record["eventTime"], record["requestParameters"]) = (json!(name), json!(now), request);
        let is_made_by_person = record["errorCode"].is_null() && record["userAgent"] != TERRAFORM;
        let guard = if name.ends_with("Volume") { Guard::AttachmentRecords } else { Guard::TagRecords };
        let is_hidden = |without| without == guard || (without == Guard::Refusals && !is_made_by_person);
        if !self.ec2().ledger.without.is_some_and(is_hidden) {
            let call = serde_json::from_value(record.clone()).expect("a CloudTrail record");
            self.aws.trail.borrow_mut().push((now + self.trail_lag.get(), call));
        }
        if guard == Guard::AttachmentRecords {
            self.emit("aws.ec2", "AWS API Call via CloudTrail", &[], record);
        }
    }

    fn emit(&self, source: &str, kind: &str, resources: &[String], detail: Value) {
        let (scope, time) = (scope(), self.aws.clock.get());
        self.ec2().events.push(json!({
            "source": source, "detail-type": kind, "account": scope.account, "region": scope.region,
            "time": time, "resources": resources, "detail": detail,
        }));
    }
}

/// An account with `count` tagged volumes whose grace period is over.
pub fn orphans(count: usize) -> Fixture {
    let fixture = Fixture::new();
    fixture.ec2().page_size = 100;
    for _ in 0..count {
        fixture.volume(&[CLEANUP]);
    }
    fixture.sweep();
    fixture.wait(days(7));
    fixture
}

/// A volume that the next sweep will delete.
pub fn snapshotted() -> (Fixture, VolumeId) {
    let fixture = orphans(1);
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-started"]);
    fixture.end_snapshots(&SnapshotState::Completed);
    let volume = fixture.volume_ids().remove(0);
    (fixture, volume)
}

/// A volume whose check is due. `edit` came just before `DeleteVolume`, when no read could show it any more.
pub fn wrongly_deleted(edit: fn(&Fixture, &VolumeId)) -> (Fixture, VolumeId) {
    let (fixture, volume) = snapshotted();
    let (fixture, id) = (Rc::new(fixture), volume.clone());
    fixture.meanwhile(move |fixture, call| {
        if call == "ec2:DeleteVolume" {
            edit(fixture, &id);
        }
        None
    });
    assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"]);
    fixture.aws.set_faults(|_| None);
    fixture.wait(SignedDuration::from_hours(1));
    (Rc::into_inner(fixture).expect("the only reference"), volume)
}

/// The reason codes of some outcomes, in order.
pub fn reasons(outcomes: &[Outcome]) -> Vec<&'static str> {
    outcomes.iter().map(|outcome| outcome.reason.code).collect()
}
