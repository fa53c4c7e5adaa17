//! Savings are computed from history entries, including those that earlier releases wrote.

use jiff::Timestamp;
use remediator_core::change::{Change, ChangeState, HISTORY_RETENTION};
use remediator_core::prices::PriceList;
use remediator_core::savings::{
    Forecast, HourlyPrices, Item, LiveGroup, LiveGroups, LiveVolumes, Month, Totals, VolumeHistory, sleeps,
};
use remediator_core::scope::short_name;
use remediator_core::time::days;
use remediator_core::volumes::retention::state::SnapshotRecord;
use serde_json::{Value, json};

/// 100 GiB, for $18 a month. Its snapshot costs at most $5 a month.
const DELETION: &str = include_str!("fixtures/v1/volumes/change.delete-volume.json");
const EXPIRY: &str = include_str!("fixtures/v1/volumes/change.delete-snapshot.json");
/// Of three nodes.
const SLEEP: &str = include_str!("fixtures/v1/capacity/change.sleep.json");
const WAKE: &str = include_str!("fixtures/v1/capacity/change.wake.json");
const NOW: &str = "02-15T00:00";

fn time(text: &str) -> Timestamp {
    format!("2027-{text}:00Z").parse().expect("a time")
}

fn entry(fixture: &str, at: &str) -> Change {
    Change { at: time(at), ..serde_json::from_str(fixture).expect("a change") }
}

fn prices() -> HourlyPrices {
    [("m5.large", 0.1), ("m5.4xlarge", 0.8)].map(|(name, price)| (("here".into(), name.into()), price)).into()
}

fn totals(items: &[Item], month: &str) -> Totals {
    Totals::until(month.parse().expect("a month"), &Vec::from_iter(items), &prices()).1
}

fn volumes(history: &[Change], records: Vec<SnapshotRecord>, live: &LiveVolumes) -> Vec<Item> {
    let history = VolumeHistory::new(history, records, days(7), time(NOW)).expect("readable entries");
    history.items(live, &PriceList::built_in(""))
}

/// The group of the fixtures.
fn live(weight: u32, asleep_until: Option<&str>) -> LiveGroups {
    let arn = entry(SLEEP, NOW).resource;
    let group = LiveGroup { desired: 3, instance_type: Some("m5.large".into()), weight, ..LiveGroup::default() };
    let asleep_until = asleep_until.map(|until| (arn.clone(), time(until))).into_iter().collect();
    LiveGroups { region: "here".into(), groups: [(arn, group)].into(), asleep_until }
}

/// February's node-hours and their price.
fn hours(history: &[Change], live: &LiveGroups) -> (f64, f64) {
    let nodes = totals(&sleeps(history, live, time(NOW)), "2027-02").nodes;
    (nodes.hours_asleep, nodes.on_demand_usd)
}

fn sleep_of(desired: u32, at: &str) -> Change {
    Change { before: json!({"min": 0, "desired": desired, "max": 20}), ..entry(SLEEP, at) }
}

fn karpenter(at: &str, before: Value, after: Value) -> Change {
    let group = entry(SLEEP, at);
    let cluster = short_name(&group.resource).split('/').next().expect("a cluster");
    let resource = format!("arn:aws:eks:us-east-1:123456789012:cluster/{cluster}");
    Change { resource, action: "terminate-karpenter-nodes".into(), before, after, ..group }
}

#[test]
fn only_confirmed_deletions_that_were_not_undone_are_savings() {
    let states = [ChangeState::Done, ChangeState::Undone, ChangeState::Failed, ChangeState::Started];
    let history = states.map(|state| Change { state, ..entry(DELETION, "01-31T23:00") });
    let items = volumes(&history, vec![], &LiveVolumes::default());
    let volumes = totals(&items, "2027-01").volumes;
    assert_eq!((volumes.deleted, volumes.gib, volumes.monthly_usd), (1, 100, 18.0));
    let Totals { volumes, snapshots, .. } = totals(&items, "2027-02");
    assert_eq!((volumes.deleted, snapshots.count, snapshots.max_monthly_usd, snapshots.max_usd), (0, 2, 10.0, 5.0));
}

#[test]
fn a_deleted_volume_saves_in_every_later_month() {
    let items = volumes(&[entry(DELETION, "01-01T00:00")], vec![], &LiveVolumes::default());
    let Totals { total, running_total, .. } = totals(&items, "2027-02");
    assert_eq!(json!(total), json!({"saved_usd": 9.0, "cost_usd": 2.5, "net_usd": 6.5}));
    assert_eq!(json!(running_total), json!({"saved_usd": 27.0, "cost_usd": 7.5, "net_usd": 19.5}));
    assert_eq!(totals(&items, "2026-12").running_total.net_usd, 0.0);
}

#[test]
fn a_volume_that_was_restored_without_the_table_saves_nothing() {
    let deletion = entry(DELETION, "01-01T00:00");
    let restored = [deletion.before["snapshot"].as_str().expect("a snapshot").into()].into();
    let items = volumes(&[deletion], vec![], &LiveVolumes { restored, ..LiveVolumes::default() });
    assert_eq!(json!(totals(&items, "2027-01").total), json!({"saved_usd": 0.0, "cost_usd": 5.0, "net_usd": -5.0}));
}

#[test]
fn a_snapshot_that_a_person_deleted_stops_costing_when_its_record_is_removed() {
    let deletion =
        Change { expires_at: Some(time("02-08T00:00") + HISTORY_RETENTION), ..entry(DELETION, "01-01T00:00") };
    assert_eq!(totals(&volumes(&[deletion], vec![], &LiveVolumes::default()), "2027-02").total.cost_usd, 1.25);
}

#[test]
fn the_snapshot_of_a_cancelled_deletion_has_a_cost_before_and_after_it_expires() {
    let source = json!({"at": time("02-01T00:00"), "gib": 400, "tags": {"Team": "data"}});
    let record = json!({"volume": "vol-9", "snapshot": "snap-9", "source": source});
    let expiry = Change { before: record.clone(), ..entry(EXPIRY, "02-08T00:00") };
    let existing = volumes(&[], vec![serde_json::from_value(record).expect("a record")], &LiveVolumes::default());
    let expired = volumes(&[expiry], vec![], &LiveVolumes::default());
    assert_eq!([&existing, &expired].map(|items| totals(items, "2027-02").total.net_usd), [-10.0, -5.0]);
    assert_eq!((existing[0].tag("team"), existing[0].tag("Owner")), (Some("data"), None));

    let without_size = Change { before: json!({"volume": "vol-9", "snapshot": "snap-9"}), ..entry(EXPIRY, NOW) };
    assert_eq!(totals(&volumes(&[without_size], vec![], &LiveVolumes::default()), "2027-02").snapshots.unpriced, 1);
}

#[test]
fn a_sleep_is_divided_between_its_months() {
    let items = sleeps(&[entry(WAKE, "02-01T09:00"), entry(SLEEP, "01-31T19:00")], &live(1, None), time(NOW));
    let nodes = ["2027-01", "2027-02"].map(|month| totals(&items, month).nodes);
    assert_eq!(nodes.map(|nodes| (nodes.hours_asleep, nodes.on_demand_usd)), [(15.0, 1.5), (27.0, 2.7)]);
}

#[test]
fn a_sleep_counts_only_while_it_is_known_to_last() {
    let history = [entry(SLEEP, "02-01T00:00"), entry(SLEEP, "02-14T00:00")];
    let nodes = [Some(NOW), Some("02-14T01:00"), None]
        .map(|until| totals(&sleeps(&history, &live(1, until), time(NOW)), "2027-02").nodes);
    assert_eq!(nodes.map(|nodes| (nodes.hours_asleep, nodes.sleeps_without_end)), [(72.0, 1), (3.0, 1), (0.0, 2)]);
}

#[test]
fn instances_are_counted_and_not_their_weights() {
    let (old, wake) = (sleep_of(16, "02-01T00:00"), entry(WAKE, "02-01T10:00"));
    let stopped = json!({"instances": {"m5.4xlarge": 2}, "tags": {}, "cluster_tags": {}});
    let new = Change { stopped: serde_json::from_value(stopped).expect("a group"), ..old.clone() };
    assert_eq!(hours(&[new, wake.clone()], &live(1, None)), (20.0, 16.0));
    assert_eq!(hours(&[old, wake], &live(8, None)), (20.0, 2.0));
}

#[test]
fn a_sleep_that_is_repeated_for_cluster_autoscaler_continues_the_first() {
    let history = [sleep_of(10, "02-01T00:00"), sleep_of(1, "02-01T00:10"), entry(WAKE, "02-01T10:00")];
    assert_eq!(hours(&history, &live(1, None)), (100.0, 10.0));
}

#[test]
fn karpenters_nodes_count_once_from_their_end_until_the_wake() {
    let node = |id, ended_at: Option<&str>| json!({"id": id, "type": "m5.4xlarge", "ended_at": ended_at.map(time)});
    let stopped =
        |at, nodes: Value| karpenter(at, json!({}), json!({"instances": nodes, "back_at": time("02-01T10:00")}));
    let history = [
        stopped("02-01T00:00", json!([node("i-1", Some("02-01T01:00")), node("i-2", None), node("i-3", None)])),
        stopped("02-01T02:00", json!([node("i-1", Some("02-01T02:00")), node("i-2", Some("02-01T02:00"))])),
    ];
    assert_eq!(hours(&history, &live(1, None)), (17.0, 13.6));

    let old = karpenter("02-01T01:00", json!({"instances": ["i-1", "i-2"]}), Value::Null);
    let items = sleeps(&[entry(SLEEP, "02-01T00:00"), old, entry(WAKE, "02-01T10:00")], &live(1, None), time(NOW));
    let nodes = totals(&items, "2027-02").nodes;
    assert_eq!((nodes.hours_asleep, nodes.unpriced_hours), (48.0, 18.0));
}

#[test]
fn drained_nodes_have_the_tags_of_a_cluster_that_has_no_group() {
    let nodes = json!([{"id": "i-1", "type": "m5.large", "ended_at": time("02-01T01:00")}]);
    let drain = karpenter("02-01T00:00", json!({"cluster_tags": {"Team": "search"}}), json!({"instances": nodes}));
    assert_eq!(sleeps(&[drain], &live(1, None), time(NOW))[0].tag("Team"), Some("search"));
}

#[test]
fn a_forecast_is_for_an_average_month_and_is_no_saving() {
    let items: Vec<_> = live(1, None).groups.values().map(|group| group.planned_sleeps("here", 84.0)).collect();
    let forecast = Forecast::new(&Vec::from_iter(&items), &prices());
    assert_eq!((forecast.node_hours, forecast.monthly_usd), (1095.0, 109.5));
    assert_eq!(totals(&items, "2027-02").running_total.net_usd, 0.0);
}

#[test]
fn a_month_needs_a_full_year_and_a_valid_number() {
    for text in ["", "2027", "27-01", "2027-13", "2027-01-05", "January"] {
        assert!(text.parse::<Month>().is_err(), "{text}");
    }
}
