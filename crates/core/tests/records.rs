//! Every release must open, whole, what an earlier one stored. `fixtures/v<format>/<job>/<kind>[.<state>].json`
//! is a record's `data`. A fixture is never edited or removed.

use std::path::{Path, PathBuf};

use remediator_core::capacity::karpenter::KarpenterState;
use remediator_core::capacity::pools::PoolsState;
use remediator_core::capacity::{GroupState, Sizes};
use remediator_core::change::{Change, ChangeName, PauseChange};
use remediator_core::kubernetes::access::ClusterAccess;
use remediator_core::launches::{LaunchSource, LaunchState};
use remediator_core::notice::{LastPublished, NoticeRecord};
use remediator_core::organization::member::MemberState;
use remediator_core::quota::DailyQuota;
use remediator_core::record::{Cursor, Heartbeat, Pause, Record};
use remediator_core::scope::Job;
use remediator_core::tags::Tags;
use remediator_core::verify::run::Run;
use remediator_core::volumes::delete_on_termination::{
    AttachmentId, DeleteOnTerminationState, SET_ACTION, UNSET_ACTION,
};
use remediator_core::volumes::orphans::checkpoint::{CleanupLock, InstanceVolumeIndex, SweepCheckpoint};
use remediator_core::volumes::orphans::pending::PendingSnapshots;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::resize::{GROW_VOLUME, MODIFY_VOLUME, ResizeSpec, ResizeState};
use remediator_core::volumes::restore::RestoredByTeam;
use remediator_core::volumes::retention::state::{
    DELETE_VOLUME, DeletedVolume, RESTORE_VOLUME, RestoredVolume, SnapshotRecord,
};
use remediator_core::volumes::spec::{TOKEN_TAG, VolumeSpec};
use remediator_core::volumes::untagged::UntaggedVolumes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Reads a fixture, and gives back what this release would write for it.
type Open = fn(u32, &str) -> Value;

const KINDS: &[(&str, Open)] = &[
    kind::<SnapshotRecord>(),
    kind::<DailyQuota>(),
    kind::<ChangeName>(),
    kind::<ClusterAccess>(),
    kind::<Cursor>(),
    kind::<GroupState>(),
    kind::<KarpenterState>(),
    kind::<PoolsState>(),
    kind::<InstanceVolumeIndex>(),
    kind::<CleanupLock>(),
    kind::<DeleteOnTerminationState>(),
    kind::<NoticeRecord>(),
    kind::<LastPublished>(),
    kind::<MemberState>(),
    kind::<Pause>(),
    kind::<PauseChange>(),
    kind::<PendingSnapshots>(),
    kind::<LaunchState>(),
    kind::<ResizeState>(),
    kind::<RestoredByTeam>(),
    kind::<SweepCheckpoint>(),
    kind::<OrphanState>(),
    kind::<Run>(),
    kind::<UntaggedVolumes>(),
    (Change::KIND, change),
    (Heartbeat::KIND, heartbeat),
    ("snapshot-tags", snapshot_tags),
];

const fn kind<R: Record>() -> (&'static str, Open) {
    (R::KIND, |version, data| json!(R::decode(version, data).expect("it opens")))
}

/// An undo reads `before` and `after` as the action's own types.
fn change(version: u32, data: &str) -> Value {
    fn through<T: Serialize + DeserializeOwned>(value: &mut Value) {
        *value = json!(T::deserialize(&*value).expect("it opens"));
    }
    let mut change = Change::decode(version, data).expect("it opens");
    let both = [&mut change.before, &mut change.after];
    match (change.job, change.action.as_str()) {
        (Job::Capacity, _) => both.into_iter().for_each(through::<Sizes>),
        (Job::Launches, _) => both.into_iter().for_each(through::<LaunchSource>),
        (Job::Volumes, DELETE_VOLUME) => through::<DeletedVolume>(&mut change.before),
        (Job::Volumes, RESTORE_VOLUME) => through::<RestoredVolume>(&mut change.after),
        (Job::Volumes, GROW_VOLUME | MODIFY_VOLUME) => through::<ResizeSpec>(&mut change.after),
        (Job::Volumes, SET_ACTION | UNSET_ACTION) => through::<AttachmentId>(&mut change.before),
        (Job::Volumes, _) => {}
    }
    json!(change)
}

fn heartbeat(version: u32, data: &str) -> Value {
    let heartbeat = Heartbeat::decode(version, data).expect("it opens");
    json!(Heartbeat { variables: heartbeat.settings().expect("its settings open").variables(), ..heartbeat })
}

fn snapshot_tags(_version: u32, data: &str) -> Value {
    let tags: Tags = serde_json::from_str(data).expect("a map");
    let (volume, shape) = VolumeSpec::from_snapshot_tags(&tags).expect("they open");
    json!(shape.snapshot_tags(&volume, tags.exact(TOKEN_TAG).expect("a token")))
}

/// Whether everything in `old` is in `new`, which may have more fields.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| holds(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

fn children(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().expect("a folder").map(|entry| entry.expect("an entry").path()).collect()
}

#[test]
fn every_record_of_format_1_opens_whole_and_every_kind_has_one() {
    let jobs = children(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1"));
    let mut lacking: Vec<_> = KINDS.iter().map(|(kind, _)| *kind).collect();
    for path in jobs.iter().flat_map(|job| children(job)) {
        println!("{}", path.display());
        let name = path.file_prefix().and_then(|name| name.to_str()).expect("a name");
        let (_, open) = KINDS.iter().find(|(kind, _)| *kind == name).expect("a kind that this release knows");
        let data = std::fs::read_to_string(&path).expect("text");
        let written = open(1, &data);
        assert!(holds(&written, &serde_json::from_str(&data).expect("JSON")), "something was lost: {written}");
        lacking.retain(|kind| *kind != name);
    }
    assert_eq!(lacking, [""; 0]);
}

#[test]
fn a_record_of_a_later_format_is_refused() {
    assert_eq!(OrphanState::decode(2, "{}"), Err("its format version is 2, and this release reads 1".to_owned()));
}
