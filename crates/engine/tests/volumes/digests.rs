//! Notices about many volumes at once, and the reminder.

use jiff::SignedDuration;
use remediator_core::notice::Message;
use remediator_core::time::days;
use remediator_core::volumes::model::Gib;
use remediator_core::volumes::model::SnapshotState::Completed;

use crate::fixture::{CLEANUP, Fixture, KEEP, orphans, reasons, snapshotted, wrongly_deleted};
use crate::support::InjectedFault;

const HOUR: SignedDuration = SignedDuration::from_hours(1);

fn take_messages(fixture: &Fixture) -> Vec<Message> {
    fixture.aws.published.take().into_iter().map(|(_, message)| message).collect()
}

fn subjects(fixture: &Fixture) -> Vec<String> {
    fixture.aws.published.borrow().iter().map(|(_, message)| message.subject.clone()).collect()
}

/// Hourly sweeps, between which the snapshots complete and the events arrive.
fn run_for(fixture: &Fixture, hours: usize) {
    for _ in 0..hours {
        fixture.sweep();
        fixture.end_snapshots(&Completed);
        fixture.deliver();
        fixture.wait(HOUR);
    }
}

fn email(message: &Message) -> String {
    serde_json::from_str::<serde_json::Value>(&message.body).expect("JSON")["email"].as_str().expect("text").to_owned()
}

#[test]
fn two_hundred_tag_events_send_one_message_that_names_every_volume() {
    let fixture = Fixture::new();
    fixture.ec2().page_size = 100;
    let owners = ["Data", "data"].into_iter().cycle().take(200);
    let ids: Vec<_> = owners.map(|owner| fixture.volume(&[("Name", "old"), ("Owner", owner)])).collect();
    ids.iter().for_each(|id| fixture.tag(id, CLEANUP.0, Some(CLEANUP.1)));
    fixture.deliver();
    fixture.sweep();
    let [digest] = &take_messages(&fixture)[..] else { panic!("expected one message") };
    assert!(digest.subject.starts_with("200 volumes (1.6 TiB, $128 a month) will be deleted on 20 Jan"), "{digest:?}");
    assert!(ids.iter().all(|id| digest.body.contains(id.as_str())));
    assert!(digest.body.to_lowercase().contains("data: 200 volumes") && digest.body.contains("8 GiB  old"));
    assert!(digest.body.contains("built-in table"));
}

#[test]
fn a_grace_period_does_not_start_while_its_notice_waits_for_the_digest() {
    let fixture = Fixture::new();
    let ids = [fixture.volume(&[]), fixture.volume(&[])];
    ids.iter().for_each(|id| fixture.tag(id, CLEANUP.0, Some(CLEANUP.1)));
    fixture.deliver();
    fixture.wait(days(7));
    let mut found = reasons(&fixture.sweep());
    found.sort_unstable();
    assert_eq!(found, ["notice-pending", "notice-pending", "wait-overdue", "wait-overdue"]);
}

#[test]
fn notices_that_need_a_person_are_not_delayed() {
    let fixture = Fixture::new();
    for _ in 0..3 {
        fixture.tag(&fixture.volume(&[]), CLEANUP.0, Some("maybe"));
    }
    fixture.deliver();
    assert_eq!(fixture.count_notices("bad-tag"), 3);
}

#[test]
fn a_batch_sends_the_announcement_the_reminder_and_the_deletion() {
    let fixture = Fixture::new();
    fixture.settings.borrow_mut().max_pending_snapshots = 2;
    (0..9).for_each(|_| fixture.tag(&fixture.volume(&[]), CLEANUP.0, Some(CLEANUP.1)));
    fixture.deliver();
    run_for(&fixture, 24 * 8);
    fixture.wait(days(30));
    run_for(&fixture, 2);
    assert_eq!((fixture.volume_ids().len(), fixture.ec2().snapshots.len()), (0, 0));
    let volumes = "9 volumes (72 GiB, $5.76 a month)";
    let expected = [
        format!("{volumes} will be deleted on 20 Jan [123456789012 us-east-1]"),
        format!("Reminder: {volumes} will be deleted on 20 Jan [123456789012 us-east-1]"),
        format!("{volumes} were deleted; undo until 19 Feb [123456789012 us-east-1]"),
    ];
    assert_eq!(subjects(&fixture), expected);
}

#[test]
fn volumes_that_are_announced_an_hour_apart_share_their_reminder_and_their_deletion() {
    let fixture = Fixture::new();
    for _ in 0..2 {
        fixture.volume(&[CLEANUP]);
        run_for(&fixture, 1);
    }
    run_for(&fixture, 24 * 9);
    let sent = subjects(&fixture);
    assert!(sent.len() == 4 && sent[2..].iter().all(|subject| subject.contains("2 volumes")), "{sent:?}");
}

#[test]
fn deletions_send_at_most_one_message_a_day_and_all_are_named() {
    let fixture = Fixture::new();
    let mut ids = Vec::new();
    for _ in 0..12 {
        ids.push(fixture.volume(&[CLEANUP]));
        run_for(&fixture, 5);
    }
    run_for(&fixture, 24 * 9);
    let mut sent = fixture.aws.published.take();
    sent.retain(|(_, message)| {
        ["was deleted", "were deleted"].iter().any(|words| email(message).contains(words))
            || email(message).contains("(volume-deleted)")
    });
    assert!(sent.windows(2).all(|pair| pair[0].0 + days(1) <= pair[1].0), "{sent:?}");
    assert!(ids.iter().all(|id| sent.iter().any(|(_, message)| message.body.contains(id.as_str()))));
}

#[test]
fn the_volumes_that_wait_for_the_daily_limit_are_in_the_message_about_the_deletions() {
    let fixture = orphans(8);
    fixture.settings.borrow_mut().max_deletes_per_day = 4;
    take_messages(&fixture);
    run_for(&fixture, 5);
    let [message] = &take_messages(&fixture)[..] else { panic!("expected one message") };
    let email = email(message);
    assert!(email.contains("were deleted") && email.contains("when the daily limit allows"), "{email}");
    assert!(fixture.ec2().snapshots.keys().all(|id| email.contains(id.as_str())), "{email}");
}

#[test]
fn a_deletion_that_can_be_undone_only_briefly_does_not_wait() {
    let (fixture, _) = snapshotted();
    fixture.settings.borrow_mut().snapshot_retention = days(1);
    fixture.deliver();
    assert_eq!(fixture.count_notices("volume-deleted"), 1);
}

#[test]
fn only_the_newest_verdict_on_a_volume_is_sent() {
    let fixture = Fixture::new();
    let ids = Vec::from_iter((0..8).map(|_| fixture.volume(&[CLEANUP])));
    fixture.aws.set_faults(|operation| (operation == "sns:Publish").then_some(InjectedFault::ErrorBefore));
    fixture.sweep();
    ids.iter().for_each(|id| fixture.tag(id, KEEP.0, Some("")));
    fixture.deliver();
    ids[..4].iter().for_each(|id| fixture.tag(id, KEEP.0, None));
    fixture.wait(HOUR);
    fixture.sweep();
    fixture.aws.set_faults(|_| None);
    run_for(&fixture, 2);
    let [message] = &take_messages(&fixture)[..] else { panic!("expected one message") };
    let email = email(message);
    let [_, coming, cancelled, ..] = email.split("\n\n").collect::<Vec<_>>()[..] else { panic!("{email}") };
    for (index, id) in ids.iter().enumerate() {
        assert_eq!((coming.contains(id.as_str()), cancelled.contains(id.as_str())), (index < 4, index >= 4), "{email}");
    }
    assert!(cancelled.contains("Cause: the volume has remediator:keep"), "{email}");
}

#[test]
fn a_withdrawn_announcement_does_not_start_a_grace_period() {
    let fixture = Fixture::new();
    let volume = fixture.volume(&[]);
    fixture.tag(&volume, CLEANUP.0, Some(CLEANUP.1));
    fixture.deliver();
    // The cancellation is queued, but the volume's record keeps its grace period, as after a crash.
    let records = fixture.aws.table.borrow().clone().into_iter().filter(|(key, _)| key.pk.ends_with("#volume"));
    fixture.tag(&volume, CLEANUP.0, None);
    fixture.deliver();
    fixture.aws.table.borrow_mut().extend(records);
    fixture.ec2().disks.values_mut().for_each(|disk| disk.volume.tags = [CLEANUP].into_iter().collect());
    fixture.wait(days(8));
    assert_eq!(fixture.count_notices("grace-running"), 0);
    assert_eq!((reasons(&fixture.sweep()), fixture.count_notices("grace-running")), (vec!["grace-running"], 1));
}

#[test]
fn a_restore_is_sent_at_once() {
    let (fixture, _) = wrongly_deleted(Fixture::use_briefly);
    fixture.sweep();
    assert!(subjects(&fixture).last().is_some_and(|subject| subject.contains("was restored")));
}

#[test]
fn a_table_says_which_volumes_have_a_warning() {
    let fixture = Fixture::new();
    let used = fixture.volume(&[CLEANUP]);
    fixture.sweep();
    fixture.use_briefly(&used);
    (0..3).for_each(|_| drop(fixture.volume(&[CLEANUP])));
    fixture.wait(days(7));
    fixture.sweep();
    let email = take_messages(&fixture).last().map(email).expect("a message");
    assert!(email.contains(&format!("{used}      8 GiB [1]\n")) && email.matches("[1]").count() == 2, "{email}");
    for warning in ["Its grace period starts again", "Terraform also removes tags", "none is deleted before 2027-01-27"]
    {
        assert!(email.contains(warning), "{email}");
    }
}

#[test]
fn one_message_a_week_lists_the_new_untagged_volumes() {
    let fixture = Fixture::new();
    let weekly_lists = || {
        (0..7).for_each(|_| {
            fixture.wait(days(1));
            fixture.sweep();
        });
        take_messages(&fixture)
    };
    let old = fixture.volume(&[("Name", "orphan")]);
    fixture.ec2().disks.values_mut().for_each(|disk| disk.volume.spec.size = Gib(800));
    fixture.attach(&fixture.volume(&[]), &fixture.instance(&[]));
    for tag in [KEEP, (CLEANUP.0, "false"), ("k8s.io/etcd/main", "a")] {
        fixture.volume(&[tag]);
    }
    fixture.sweep();
    let [first] = &weekly_lists()[..] else { panic!("expected one message") };
    assert!(first.subject.starts_with(&format!("1 volume (800 GiB) is unattached and untagged: {old}")), "{first:?}");
    assert_eq!(first.attributes[1].1, "skipped");
    assert_eq!(weekly_lists(), []);

    fixture.ec2().page_size = 500;
    (0..403).for_each(|_| drop(fixture.volume(&[])));
    let [second] = &weekly_lists()[..] else { panic!("expected one message") };
    assert!(second.subject.starts_with("400 volumes") && !second.body.contains(old.as_str()), "{}", second.subject);
    assert!(second.body.contains("Not listed: 3 smaller volumes"));
    assert_eq!(weekly_lists(), []);
}

#[test]
fn the_first_sweep_announces_two_thousand_volumes_and_the_second_is_idle() {
    let fixture = Fixture::new();
    fixture.ec2().page_size = 500;
    for n in 0..2_000 {
        fixture.volume(&[CLEANUP, ("Name", &format!("{n:0>200}")), ("Team", &format!("team-{}", n % 40))]);
    }
    fixture.sweep();
    let [message] = &take_messages(&fixture)[..] else { panic!("expected one message") };
    assert!(message.subject.starts_with("2000 volumes") && message.body.len() < 255 * 1024, "{}", message.subject);
    assert!(fixture.count_calls("dynamodb:PutItem") <= 3 * 2_000 + 2);
    fixture.aws.calls.take();
    fixture.wait(HOUR);
    fixture.sweep();
    assert_eq!((fixture.count_calls("dynamodb:PutItem"), subjects(&fixture).len()), (1, 0), "only the heartbeat");
}

#[test]
fn one_reminder_comes_a_day_before_and_does_not_move_the_date() {
    let fixture = Fixture::new();
    fixture.volume(&[CLEANUP, ("Name", "old")]);
    fixture.sweep();
    for (wait, messages) in [(days(6) - HOUR, 1), (HOUR, 2), (HOUR, 2), (days(1) - HOUR * 2, 2)] {
        fixture.wait(wait);
        assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
        assert_eq!(subjects(&fixture).len(), messages);
    }
    assert!(subjects(&fixture)[1].starts_with("Reminder: 1 volume (8 GiB) will be deleted on 20 Jan"));
    fixture.wait(HOUR);
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-started"]);
    assert!(fixture.ec2().snapshots.values().all(|(snapshot, _)| snapshot.tags.exact("Name") == Some("old")));
}

#[test]
fn a_short_grace_period_has_no_reminder() {
    let fixture = Fixture::new();
    fixture.settings.borrow_mut().grace = days(1);
    fixture.volume(&[CLEANUP]);
    fixture.sweep();
    fixture.wait(HOUR);
    fixture.sweep();
    assert_eq!(subjects(&fixture).len(), 1);
}
