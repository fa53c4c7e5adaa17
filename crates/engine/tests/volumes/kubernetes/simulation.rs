//! Random histories of clusters and their volumes, with failures and crashes. Every write is judged by what the
//! clusters really held, with rules that share no code with the planner.
//!
//! People edit between invocations, and during one until it reads CloudTrail. A later edit could fall between the last
//! listing and the write, which nothing can prevent. `SIMULATION_HISTORIES` sets the number of histories.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fastrand::Rng;
use futures_executor::block_on;
use jiff::{SignedDuration, Timestamp};
use remediator_core::ids::VolumeId;
use remediator_core::tags::Tags;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState;
use serde_json::{Value, json};

use super::cluster::{Answer, Clusters, FakeCluster, Kind};
use super::fake::LIST;
use crate::fixture::Fixture;
use crate::oracle::announces_deletion;
use crate::support::{InjectedFault, simulation_histories};

const DEFAULT_HISTORIES: u64 = 300;
const STEPS: usize = 50;
const GRACE: SignedDuration = days(7);
const NAMES: [&str; 3] = ["blue", "green", "kops"];
const CLEANUP: &str = "remediator:cleanup";
const VALUES: [&str; 3] = ["true", "cluster-gone", "unreferenced"];

/// What the rules depend on, besides the volume's tags and the clusters.
#[derive(Default)]
struct Facts {
    /// Whether the role cannot read EKS.
    is_denied: bool,
    skipped: Option<&'static str>,
    /// The clusters that named a volume, or had it on a node, during an undisturbed sweep.
    users: BTreeSet<(VolumeId, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ruling {
    Allowed,
    /// No write may be made, and a grace period may continue.
    Delayed,
    Kept,
}

/// What the documented rules say about deleting the volume. Every endpoint is public.
fn rule(id: &VolumeId, tags: &Tags, clusters: &Clusters, facts: &Facts) -> Ruling {
    let named = Vec::from_iter(tags.iter().filter_map(|(key, _)| key.strip_prefix("kubernetes.io/cluster/")));
    let has_tags = !named.is_empty() || tags.exact("CSIVolumeName").is_some();
    let value = tags.exact(CLEANUP).unwrap_or_default();
    let is_opted_in = match value {
        _ if tags.exact("k8s.io/etcd/main").is_some() => false,
        "true" => !has_tags,
        "cluster-gone" => !named.is_empty(),
        other => other == "unreferenced",
    };
    if !is_opted_in || (facts.is_denied && value != "true") {
        return Ruling::Kept;
    }
    if facts.is_denied {
        return Ruling::Delayed;
    }
    let mut ruling = Ruling::Allowed;
    for (name, cluster) in clusters {
        let is_named = named.contains(&name.as_str());
        if (cluster.can_be_asked() && cluster.persistent_volumes.contains_key(id))
            || (is_named && value == "cluster-gone")
        {
            return Ruling::Kept;
        }
        if cluster.can_be_asked() || (facts.skipped == Some(name) && !is_named) {
            continue;
        }
        if matches!(cluster.answer, Answer::Overloaded | Answer::NoConnection) && cluster.kind == Kind::Eks {
            ruling = Ruling::Delayed;
        } else if value != "true" || facts.users.contains(&(id.clone(), name.clone())) {
            return Ruling::Kept;
        }
    }
    ruling
}

fn edit_clusters(fixture: &Fixture, rng: &mut Rng) {
    let (volume, name) = (rng.choice(fixture.volume_ids()), NAMES[rng.usize(..NAMES.len())]);
    let clusters = &mut fixture.ec2().clusters;
    match (clusters.get_mut(name), rng.u8(..8), volume) {
        (None, ..3, _) if name == "kops" => {
            let kind = if rng.bool() { Kind::InstanceTags } else { Kind::AsgTags };
            clusters.insert(name.to_owned(), FakeCluster { kind, ..FakeCluster::default() });
        }
        (None, ..) if name != "kops" => drop(clusters.insert(name.to_owned(), FakeCluster::default())),
        (Some(_), ..2, _) => drop(clusters.remove(name)),
        (Some(cluster), 2..4, _) if cluster.answer != Answer::Lists => cluster.answer = Answer::Lists,
        (Some(cluster), 2, _) => cluster.answer = Answer::NoAccessEntry,
        (Some(cluster), 3, _) => cluster.answer = if rng.bool() { Answer::Overloaded } else { Answer::NoConnection },
        (Some(cluster), 4, _) => drop(cluster.persistent_volumes.pop_first()),
        (Some(cluster), _, Some(volume)) => drop(cluster.persistent_volumes.insert(volume, rng.bool())),
        _ => {}
    }
}

/// The PersistentVolumes that the function can list now.
fn named(fixture: &Fixture, is_denied: bool) -> Vec<(VolumeId, String)> {
    let ec2 = fixture.ec2();
    let listed = ec2.clusters.iter().filter(|(_, cluster)| cluster.can_be_asked() && !is_denied);
    listed.flat_map(|(name, it)| it.persistent_volumes.keys().map(|id| (id.clone(), name.clone()))).collect()
}

struct History {
    fixture: Rc<Fixture>,
    rng: Rng,
    facts: Facts,
    opted_in_by_node: BTreeSet<VolumeId>,
    /// The pairs that may be in `facts.users`, because a disturbed invocation may have seen them.
    possible_users: BTreeSet<(VolumeId, String)>,
    /// The last time at which an undisturbed sweep found that the volume must be kept.
    kept_at: BTreeMap<VolumeId, Timestamp>,
    /// By the value of the cleanup tag.
    deletions: BTreeMap<String, usize>,
    /// How often a sweep had to keep a volume for each cause that only one rule covers.
    reached: BTreeMap<&'static str, usize>,
    violations: Vec<String>,
}

impl History {
    fn new(seed: u64) -> Self {
        let (fixture, rng) = (Rc::new(Fixture::new()), Rng::with_seed(seed));
        let (facts, opted_in_by_node, possible_users, kept_at, deletions, reached, violations) = Default::default();
        let mut history =
            Self { fixture, rng, facts, opted_in_by_node, possible_users, kept_at, deletions, reached, violations };
        (0..4).for_each(|_| history.create_volume());
        history
    }

    fn create_volume(&mut self) {
        let rng = &mut self.rng;
        let keys = Vec::from_iter(NAMES.iter().map(|name| format!("kubernetes.io/cluster/{name}")));
        let mut tags = vec![(CLEANUP, VALUES[rng.usize(..VALUES.len())])];
        if rng.u8(..4) > 0 {
            tags.push((if rng.u8(..8) == 0 { "k8s.io/etcd/main" } else { "CSIVolumeName" }, "x"));
            tags.extend(keys.iter().filter(|_| rng.u8(..3) == 0).map(|key| (key.as_str(), "owned")));
        }
        self.fixture.volume(&tags);
    }

    /// A volume without tags is used on a node. The node's tag opts it in, or its own does after the detach.
    fn use_static_volume(&mut self) {
        let (fixture, name, by_node) =
            (Rc::clone(&self.fixture), NAMES[self.rng.usize(..NAMES.len())], self.rng.bool());
        let key = format!("kubernetes.io/cluster/{name}");
        let node = fixture.instance(&[(key.as_str(), "owned"), (CLEANUP, if by_node { "true" } else { "false" })]);
        let volume = fixture.volume(&[]);
        fixture.attach(&volume, &node);
        self.invoke(json!({"action": "sweep"}), false);
        self.facts.users.insert((volume.clone(), name.to_owned()));
        if by_node {
            fixture.terminate(&node);
            self.opted_in_by_node.insert(volume);
        } else {
            fixture.detach(&volume);
            fixture.tag(&volume, CLEANUP, Some("true"));
        }
    }

    fn step(&mut self) {
        match self.rng.u8(..43) {
            40..42 => self.use_static_volume(),
            42 => {
                self.facts.skipped = self.rng.choice(NAMES).filter(|_| self.facts.skipped.is_none());
                self.fixture.settings.borrow_mut().skip_clusters =
                    Vec::from_iter(self.facts.skipped.map(str::to_owned));
            }
            ..10 => edit_clusters(&self.fixture, &mut self.rng),
            10..12 => self.create_volume(),
            12 => self.facts.is_denied = !self.facts.is_denied && self.rng.bool(),
            13..15 => {
                if let Some(volume) = self.rng.choice(self.fixture.volume_ids()) {
                    self.fixture.tag(&volume, CLEANUP, self.rng.choice(VALUES));
                }
            }
            15..21 => self.fixture.wait(SignedDuration::from_hours(self.rng.i64(1..24 * 6))),
            21..25 => drop(self.fixture.end_snapshots(&SnapshotState::Completed)),
            25..29 => {
                let events = std::mem::take(&mut self.fixture.ec2().events);
                events.into_iter().for_each(|event| self.invoke(event, true));
            }
            roll => self.invoke(json!({"action": "sweep"}), roll % 2 == 0),
        }
    }

    fn invoke(&mut self, payload: Value, may_be_disturbed: bool) {
        let (mut rng, is_denied, mut may_edit) = (self.rng.fork(), self.facts.is_denied, true);
        let was_disturbed = Rc::new(Cell::new(false));
        let is_disturbed = Rc::clone(&was_disturbed);
        // A PersistentVolume can appear and disappear during one invocation.
        let seen = Rc::new(RefCell::new(named(&self.fixture, is_denied)));
        let seen_meanwhile = Rc::clone(&seen);
        self.fixture.meanwhile(move |fixture, operation| {
            let is_last_edit = may_edit && operation == "cloudtrail:LookupEvents";
            if may_be_disturbed && may_edit && rng.u8(..if is_last_edit { 2 } else { 20 }) == 0 {
                is_disturbed.set(true);
                edit_clusters(fixture, &mut rng);
                seen_meanwhile.borrow_mut().extend(named(fixture, is_denied));
            }
            may_edit &= !is_last_edit;
            if is_denied && operation.starts_with("eks:") {
                return Some(InjectedFault::Denied);
            }
            // Whether a cluster can be asked is a part of its state, so that the rules can know it.
            if !may_be_disturbed || operation == LIST || rng.u8(..40) > 0 {
                return None;
            }
            is_disturbed.set(true);
            use InjectedFault::{CrashAfter, CrashBefore, ErrorAfter, ErrorBefore, Throttled};
            rng.choice([ErrorBefore, ErrorAfter, Throttled, CrashBefore, CrashAfter])
        });
        let (volumes, snapshots) = (self.volumes(), BTreeSet::from_iter(self.fixture.ec2().snapshots.keys().cloned()));
        let is_sweep = payload.get("action").is_some();
        self.fixture.begin_round();
        block_on(self.fixture.invoke(payload));

        let all_snapshots = self.fixture.ec2().snapshots.clone();
        for (_, (snapshot, _)) in all_snapshots.iter().filter(|(id, _)| !snapshots.contains(id)) {
            self.judge("snapshot", &snapshot.volume, &volumes[&snapshot.volume]);
        }
        let is_certain = is_sweep && !was_disturbed.get();
        for (id, name) in seen.take() {
            let is_read =
                volumes.get(&id).is_some_and(|tags| tags.iter().count() == 1 && tags.exact(CLEANUP).is_some());
            let users = if is_certain && is_read { &mut self.facts.users } else { &mut self.possible_users };
            users.insert((id, name));
        }
        for (id, tags) in &volumes {
            if !self.fixture.exists(id) {
                self.judge("deletion", id, tags);
                *self.deletions.entry(tags.exact(CLEANUP).unwrap_or_default().to_owned()).or_default() += 1;
            } else if is_certain {
                let ruling = self.rule(id, tags);
                if ruling == Ruling::Kept {
                    self.kept_at.insert(id.clone(), self.fixture.aws.clock.get());
                }
                let without_users = Facts { users: BTreeSet::new(), ..self.facts };
                let cause = match rule(id, tags, &self.fixture.ec2().clusters, &without_users) {
                    Ruling::Allowed if ruling == Ruling::Kept => "used before",
                    Ruling::Delayed if self.facts.is_denied => "denied read",
                    Ruling::Delayed => "temporary error",
                    _ => continue,
                };
                *self.reached.entry(cause).or_default() += 1;
            }
        }
    }

    /// The tags of each volume. A terminated node's opt-in counts as the volume's own, unless it has one.
    fn volumes(&self) -> BTreeMap<VolumeId, Tags> {
        let tags = |id, own: &Tags| match self.opted_in_by_node.contains(id) && own.exact(CLEANUP).is_none() {
            true => [(CLEANUP, "true")].into_iter().collect(),
            false => own.clone(),
        };
        let ec2 = self.fixture.ec2();
        ec2.disks.iter().map(|(id, disk)| (id.clone(), tags(id, &disk.volume.tags))).collect()
    }

    fn rule(&self, id: &VolumeId, tags: &Tags) -> Ruling {
        rule(id, tags, &self.fixture.ec2().clusters, &self.facts)
    }

    fn judge(&mut self, write: &str, id: &VolumeId, tags: &Tags) {
        if self.rule(id, tags) != Ruling::Allowed {
            self.violations.push(format!("{write} of {id} without its evidence"));
        }
        let (now, kept_at) = (self.fixture.aws.clock.get(), self.kept_at.get(id));
        let published = self.fixture.aws.published.borrow();
        let mut in_time = published.iter().filter(|(at, _)| Some(at) > kept_at && *at + GRACE <= now);
        if !in_time.any(|(_, message)| announces_deletion(message, id)) {
            self.violations.push(format!("{write} of {id} without a new notice and a whole grace period"));
        }
    }

    /// Once nothing changes or fails, every volume that may be deleted must be.
    fn quiesce(&mut self) {
        for _ in 0..4 {
            self.fixture.end_snapshots(&SnapshotState::Completed);
            self.fixture.wait(days(8));
            self.invoke(json!({"action": "sweep"}), false);
        }
        self.facts.users.append(&mut self.possible_users);
        for (id, tags) in self.volumes() {
            if self.rule(&id, &tags) == Ruling::Allowed {
                self.violations.push(format!("{id} was never deleted"));
            }
        }
    }
}

#[test]
fn simulation_of_kubernetes_clusters_breaks_no_rule() {
    let histories = simulation_histories(DEFAULT_HISTORIES);
    let (mut deletions, mut violations) = (BTreeMap::<String, usize>::new(), Vec::new());
    let mut reached = BTreeMap::<_, usize>::new();
    for seed in 0..histories {
        let mut history = History::new(seed);
        (0..STEPS).for_each(|_| history.step());
        history.quiesce();
        history.deletions.into_iter().for_each(|(value, count)| *deletions.entry(value).or_default() += count);
        history.reached.into_iter().for_each(|(cause, count)| *reached.entry(cause).or_default() += count);
        violations.extend(history.violations.iter().map(|violation| format!("seed {seed}: {violation}")));
    }
    println!(
        "Kubernetes: {histories} histories, deletions by tag {deletions:?}, kept {reached:?}, {} violations",
        violations.len()
    );
    assert_eq!(violations[..violations.len().min(20)], [""; 0]);
    assert_eq!(deletions.len(), VALUES.len(), "every value must have deleted something");
    assert_eq!(reached.len(), 3, "every cause must have kept something");
}
