//! The status of one unattached volume, at the exact times and stored states that the engine's tests do not reach.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use remediator_core::kubernetes::inventory::Inventory;
use remediator_core::notice::NoticeStatus;
use remediator_core::plan::{Env, Trigger};
use remediator_core::scope::Scope;
use remediator_core::settings::{Mode, Settings};
use remediator_core::time::days;
use remediator_core::volumes::model::{Volume, VolumeState};
use remediator_core::volumes::orphans::attachments::{AttachedInstance, AttachmentHistory, Observation};
use remediator_core::volumes::orphans::audit::{AuditLog, AuditWindow, CLOUDTRAIL_DELAY, CLOUDTRAIL_RETENTION};
use remediator_core::volumes::orphans::eligibility::{InstancePolicy, OptIn};
use remediator_core::volumes::orphans::grace::{GracePeriod, Stage};
use remediator_core::volumes::orphans::observed::{Lookup, Lookups, Observed};
use remediator_core::volumes::orphans::state::{OrphanState, ResetReason};
use remediator_core::volumes::orphans::status::{Evaluation, OrphanStatus, evaluate};
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const SECOND: SignedDuration = SignedDuration::from_secs(1);
const GRACE: SignedDuration = days(7);

/// A tagged, unattached volume, and what else the planner is given.
struct Case {
    observed: Observed,
    state: OrphanState,
}

impl Case {
    fn new() -> Self {
        let volume = Volume {
            id: "vol-1".into(),
            state: VolumeState::Available,
            spec: Default::default(),
            attachments: vec![],
            tags: [("remediator:cleanup", "true")].into_iter().collect(),
            operator: None,
            created_at: None,
        };
        let observed = Observed {
            id: volume.id.clone(),
            volume: Some(volume),
            instances: Rc::default(),
            at: NOW,
            verified_at: None,
            audit_log: Rc::default(),
            audit_window: None,
            has_batch: true,
            is_quiet: false,
            lookups: Lookups::default(),
        };
        Self { observed, state: OrphanState::default() }
    }

    /// The grace period's notice was sent when the volume was first seen. CloudTrail has not been read since.
    fn announced_at(first_seen: Timestamp) -> Self {
        let mut case = Self::new();
        case.observed.lookups.notice = Some(Some(NoticeStatus::Sent(first_seen)));
        case.state.audited_until = Some(first_seen);
        case.state.grace_period = Some(Box::new(GracePeriod {
            first_seen,
            length: GRACE,
            start: None,
            failures: 0,
            stage: Stage::Grace { retry_at: None },
            interrupted_at: None,
            backoff: None,
            over_aws_quota_since: None,
        }));
        case
    }

    /// The volume was left by the instance `i-1`.
    fn terminated_at(mut self, noticed_at: Timestamp, is_audited: bool) -> Self {
        let instance = AttachedInstance {
            instance: "i-1".into(),
            device: None,
            attached_at: None,
            policy: InstancePolicy::Cleanup,
            seemed_active: false,
        };
        self.state.attachments =
            Some(AttachmentHistory::InstanceTerminated { instances: vec![instance], noticed_at, is_audited });
        self
    }

    fn audited_until(mut self, until: Timestamp) -> Self {
        self.state.audited_until = Some(until);
        self
    }

    /// CloudTrail has been read up to the present, and shows these calls.
    fn with_history(mut self, calls: &[(&str, Timestamp, Value)]) -> Self {
        let mut log = AuditLog::default();
        for (name, at, request) in calls {
            let record = json!({"eventName": name, "eventTime": at, "requestParameters": request});
            log.add(&serde_json::from_value(record).expect("a record"), |_| true).expect("a readable request");
        }
        log.windows.insert(self.observed.id.clone(), AuditWindow { from: NOW - days(90), until: NOW, read_at: NOW });
        self.observed.audit_window = log.windows.get(&self.observed.id).copied();
        self.observed.audit_log = log.into();
        self
    }

    fn without_batch(mut self) -> Self {
        self.observed.has_batch = false;
        self
    }

    /// The account has no cluster.
    fn evaluate(mut self) -> Evaluation {
        let scope = Scope { partition: "aws".into(), account: "123456789012".into(), region: "us-east-1".into() };
        let settings = Settings { mode: Mode::Enforce, grace: GRACE, ..Settings::default() };
        let env = Env { scope: &scope, settings: &settings, trigger: Trigger::Sweep, is_dry_run: false, now: NOW };
        let volume = self.observed.volume.as_ref().expect("a volume");
        let observation = Observation { volume, instances: &self.observed.instances, at: NOW };
        match evaluate(&self.observed, observation, Some(&self.state), env) {
            Err(Lookup::Clusters(coverage)) => {
                self.observed.lookups.clusters = Some(Rc::new(Inventory { coverage, ..Inventory::default() }));
                self.evaluate()
            }
            result => result.expect("no other lookup"),
        }
    }
}

fn attach(at: Timestamp, instance: &str) -> (&'static str, Timestamp, Value) {
    ("AttachVolume", at, json!({"volumeId": "vol-1", "instanceId": instance}))
}

#[test]
fn a_volume_that_is_not_available_has_no_grace_period() {
    for state in [VolumeState::Creating, VolumeState::Other] {
        let mut case = Case::new();
        case.observed.volume.as_mut().expect("a volume").state = state;
        assert_eq!(case.evaluate().status, OrphanStatus::InUse(OptIn::Volume), "{state:?}");
    }
}

#[test]
fn a_grace_period_with_an_unsent_notice_ends_a_whole_period_from_now_at_the_earliest() {
    let (mut case, notice) = (Case::announced_at(NOW - days(3)), Some(NoticeStatus::Pending));
    case.observed.lookups.notice = Some(notice);
    assert_eq!(case.evaluate().status, OrphanStatus::InGracePeriod { opt_in: OptIn::Volume, end: NOW + GRACE, notice });
}

#[test]
fn the_start_is_stored_only_when_the_volume_is_verified_as_due_or_its_notice_record_is_old() {
    for (age, is_audited, is_stored) in [
        (GRACE - SECOND, true, false),
        (GRACE, true, true),
        (GRACE, false, false),
        (days(30), false, false),
        (days(30) + SECOND, false, true),
    ] {
        let case = Case::announced_at(NOW - age);
        let state = if is_audited { case.with_history(&[]) } else { case }.evaluate().state;
        let start = state.grace_period.expect("it continues").start;
        assert_eq!(start, is_stored.then_some(NOW - age), "{age:?}, audited {is_audited}");
    }
}

#[test]
fn a_failed_snapshot_is_tried_again_at_the_announced_time() {
    for (retry_at, is_due) in [(NOW + SECOND, false), (NOW, true)] {
        let mut case = Case::announced_at(NOW - GRACE);
        case.state.grace_period.as_mut().expect("announced").stage = Stage::Grace { retry_at: Some(retry_at) };
        assert_eq!(matches!(case.evaluate().status, OrphanStatus::Due { .. }), is_due, "{retry_at}");
    }
}

#[test]
fn cloudtrail_is_read_once_after_a_termination_and_again_when_it_is_complete() {
    let case = |age, is_audited| Case::new().terminated_at(NOW - age, is_audited).audited_until(NOW - days(1));
    assert_eq!(case(SECOND, false).evaluate().status, OrphanStatus::NeedsAudit);
    let after_first_read = case(SECOND, false).with_history(&[]).evaluate();
    assert!(!after_first_read.needs_audit);
    let mut next_sweep = Case::announced_at(NOW);
    next_sweep.state = after_first_read.state;
    assert!(!next_sweep.evaluate().needs_audit);

    assert!(!case(CLOUDTRAIL_DELAY - SECOND, true).evaluate().needs_audit);
    assert!(case(CLOUDTRAIL_DELAY, true).evaluate().needs_audit);
    assert!(!case(CLOUDTRAIL_DELAY, true).audited_until(NOW - CLOUDTRAIL_DELAY).evaluate().needs_audit);
}

#[test]
fn an_event_that_has_no_batch_starts_the_grace_period_without_cloudtrail() {
    let evaluation = Case::new().terminated_at(NOW, false).audited_until(NOW - days(1)).without_batch().evaluate();
    assert!(matches!(evaluation.status, OrphanStatus::InGracePeriod { .. }) && !evaluation.needs_audit);
}

#[test]
fn cloudtrail_is_read_again_after_thirty_days() {
    for (age, needs_audit) in [(days(30), false), (days(30) + SECOND, true)] {
        assert_eq!(Case::announced_at(NOW - age).evaluate().needs_audit, needs_audit, "{age:?}");
    }
}

#[test]
fn the_grace_period_ends_when_cloudtrail_may_lack_its_first_second() {
    for (age, reset) in
        [(CLOUDTRAIL_RETENTION, None), (CLOUDTRAIL_RETENTION + SECOND, Some(ResetReason::AuditLogExpired))]
    {
        assert_eq!(Case::announced_at(NOW - age).with_history(&[]).evaluate().reset, reset, "{age:?}");
    }
}

#[test]
fn a_complete_reading_of_cloudtrail_ends_the_wait_for_it() {
    let mut case = Case::announced_at(NOW - GRACE).with_history(&[]);
    case.state.audit_incomplete_since = Some(Box::new(NOW - days(1)));
    assert_eq!(case.evaluate().state.audit_incomplete_since, None);
}

#[test]
fn the_detach_before_the_first_read_is_no_use_of_the_volume() {
    let first_seen = NOW - GRACE;
    for (at, is_use) in [(first_seen, false), (first_seen + SECOND, true)] {
        let case = Case::announced_at(first_seen).with_history(&[("DetachVolume", at, json!({"volumeId": "vol-1"}))]);
        assert_eq!(case.evaluate().reset, is_use.then_some(ResetReason::Reattached(at)), "{at}");
    }
}

#[test]
fn an_attach_just_before_the_first_read_is_a_use_unless_its_instance_is_recorded_as_terminated() {
    let (first_seen, at) = (NOW - GRACE, NOW - GRACE - SECOND);
    for (instance, reset) in [("i-1", None), ("i-2", Some(ResetReason::Reattached(at)))] {
        let case = Case::announced_at(first_seen).terminated_at(first_seen, true);
        assert_eq!(case.with_history(&[attach(at, instance)]).evaluate().reset, reset, "{instance}");
    }
}

#[test]
fn the_instances_tags_are_named_as_the_cause_only_if_they_changed() {
    let tag = |key| json!({"resourcesSet": {"items": [{"resourceId": "i-1"}]}, "tagSet": {"items": [{"key": key}]}});
    for (key, reset) in [("team", None), ("remediator:keep", Some(ResetReason::Retagged("i-1".into())))] {
        let case = Case::new().terminated_at(NOW, false).audited_until(NOW - days(1));
        assert_eq!(case.with_history(&[("CreateTags", NOW - SECOND, tag(key))]).evaluate().reset, reset, "{key}");
    }
}
