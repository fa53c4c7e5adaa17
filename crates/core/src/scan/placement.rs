//! Tags on a kind of resource where nothing reads them.

use std::collections::BTreeMap;

use super::launch_sources::{Group, Template};
use crate::kubernetes::tags::cluster_names;
use crate::outcome::Outcome;
use crate::reason::TAG_WITHOUT_EFFECT;
use crate::scope::{Job, short_name};
use crate::tags::{self, AWAKE_UNTIL, CAPACITY, CLEANUP, CLOSED, DESIRED, KARPENTER, LAUNCH, SCHEDULE, TYPES, Tags};
use crate::text::join_and;
use crate::volumes::owner::ManagedBy;

use Kind::{Asg, Cluster, Instance, ManagedAsg, Nodegroup, Volume};

const TEMPLATE_TAG: &str = "aws:ec2launchtemplate:id";
const NODEGROUP_TAG: &str = "eks:nodegroup-name";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Cluster,
    Nodegroup,
    /// The Auto Scaling group of a node group.
    ManagedAsg,
    Asg,
    Instance,
    Volume,
}

impl Kind {
    fn of(arn: &str, tags: &Tags) -> Option<Self> {
        match arn.splitn(6, ':').nth(5)?.split(['/', ':']).next()? {
            "cluster" => Some(Cluster),
            "nodegroup" => Some(Nodegroup),
            "autoScalingGroup" if tags.exact(NODEGROUP_TAG).is_some() => Some(ManagedAsg),
            "autoScalingGroup" => Some(Asg),
            "instance" => Some(Instance),
            "volume" => Some(Volume),
            _ => None,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Cluster => "a cluster",
            Nodegroup => "a node group",
            ManagedAsg => "the Auto Scaling group of a node group",
            Asg => "an Auto Scaling group",
            Instance => "an instance",
            Volume => "a volume",
        }
    }
}

/// Where a tag is read.
#[derive(Clone, Copy)]
struct Readers {
    job: Job,
    kinds: &'static [Kind],
    /// The place to recommend.
    place: &'static str,
}

/// `None` for a key that is not ours, or that is valid anywhere.
fn readers(key: &str) -> Option<Readers> {
    let is = |wanted: &[tags::Tag]| wanted.iter().any(|tag| tag.key == key);
    let (job, kinds, place): (_, &[_], _) = if is(&[SCHEDULE, CLOSED, AWAKE_UNTIL, DESIRED]) {
        (
            Job::Capacity,
            &[Cluster, Nodegroup, Asg],
            "an EKS cluster, or an Auto Scaling group that is not a node group's",
        )
    } else if is(&[CAPACITY]) {
        (Job::Capacity, &[Cluster, Nodegroup], "an EKS cluster")
    } else if is(&[KARPENTER]) {
        (Job::Capacity, &[Cluster], "an EKS cluster")
    } else if is(&[LAUNCH, TYPES, tags::PERMANENT_TYPES]) {
        (Job::Launches, &[Asg, ManagedAsg], "an Auto Scaling group")
    } else if is(&[CLEANUP]) {
        (Job::Volumes, &[Instance, Volume], "a volume")
    } else if is(&[tags::FILESYSTEM]) || tags::PER_DEVICE.iter().any(|tag| key.starts_with(tag.key)) {
        (Job::Volumes, &[Instance], "an instance")
    } else {
        return None;
    };
    Some(Readers { job, kinds, place })
}

/// The keys that are read on some kinds of resource only.
fn keys(tags: &Tags) -> impl Iterator<Item = (String, Readers)> {
    tags.iter().map(|(key, _)| tags::normal(key)).filter_map(|key| readers(&key).map(|readers| (key, readers)))
}

fn has(tags: &Tags, key: &str) -> bool {
    tags.iter().any(|(written, _)| tags::normal(written) == key)
}

/// Where a tag may have been copied from, or to.
#[derive(Default)]
pub struct Sources {
    pub groups: Vec<Group>,
    pub templates: Vec<Template>,
    /// By a volume's id, the tags of the instances that it is attached to.
    pub instances_of_volumes: BTreeMap<String, Vec<Tags>>,
}

/// By ARN: the resources that have a tag which is not read there, and the clusters and node groups that have any.
#[derive(Default)]
pub struct TaggedResources(BTreeMap<String, (Kind, Tags)>);

impl TaggedResources {
    pub fn add(&mut self, arn: &str, tags: &Tags) {
        let Some(kind) = Kind::of(arn, tags) else { return };
        if keys(tags).any(|(_, readers)| matches!(kind, Cluster | Nodegroup) || !readers.kinds.contains(&kind)) {
            self.0.insert(arn.to_owned(), (kind, tags.clone()));
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Whether [`Self::outcomes`] can report anything, so that the sources are worth reading.
    pub fn needs_sources(&self) -> bool {
        self.0.values().any(|(kind, tags)| keys(tags).any(|(_, readers)| !readers.kinds.contains(kind)))
    }

    pub fn volume_ids(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, (kind, _))| *kind == Volume).map(|(arn, _)| short_name(arn))
    }

    /// One outcome for each resource and each place where its tags belong.
    pub fn outcomes(&self, sources: &Sources) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for (arn, (kind, tags)) in &self.0 {
            let mut places = BTreeMap::<_, Vec<_>>::new();
            for (key, Readers { job, kinds, place }) in keys(tags) {
                if !kinds.contains(kind) && !self.is_copy(short_name(arn), *kind, tags, &key, sources) {
                    places.entry((job, place)).or_default().push(key);
                }
            }
            outcomes.extend(places.into_iter().map(|((job, place), keys)| {
                let (has, them) = if keys.len() == 1 { ("has", "it") } else { ("have", "them") };
                let message = format!("{} {has} no effect on {}.", join_and(&keys), kind.noun());
                let fix = format!("Remove {them} here. The place for {them} is {place}.");
                Outcome::new(job, arn, TAG_WITHOUT_EFFECT, message).with_fix(fix)
            }));
        }
        outcomes
    }

    /// Whether a tool put the key both here and on a related resource. If that cannot be told, it counts as a copy.
    fn is_copy(&self, name: &str, kind: Kind, tags: &Tags, key: &str, sources: &Sources) -> bool {
        let in_any_template = || sources.templates.iter().any(|template| template.tag_keys.contains(key));
        let group = |name: &str| sources.groups.iter().find(|group| group.name == name);
        let eks_has = |name: &str| {
            let mut parents = self.0.iter().filter(|(_, (kind, _))| matches!(kind, Cluster | Nodegroup));
            parents.any(|(arn, (_, tags))| short_name(arn) == name && has(tags, key))
        };
        match kind {
            Instance => {
                let template = |id: &str| sources.templates.iter().find(|template| template.id == id);
                let is_from_template = match tags.exact(TEMPLATE_TAG) {
                    Some(id) => template(id).is_none_or(|template| template.tag_keys.contains(key)),
                    None => tags.asg_name().is_some() && in_any_template(),
                };
                is_from_template
                    || tags.asg_name().is_some_and(|name| group(name).is_none_or(|it| has(&it.tags, key)))
                    // Karpenter copies the tags of its EC2NodeClass.
                    || tags.iter().any(|(key, _)| key.starts_with("karpenter."))
            }
            Volume => {
                sources.instances_of_volumes.get(name).into_iter().flatten().any(|instance| has(instance, key))
                    || ManagedBy::from_tags(tags).is_some()
                    || in_any_template()
            }
            // A group passes a tag on to its instances and their volumes.
            Asg | ManagedAsg if readers(key).is_some_and(|readers| readers.kinds.contains(&Instance)) => {
                group(name).is_none_or(|group| has(&group.propagated, key)) || in_any_template()
            }
            Asg | ManagedAsg => cluster_names(tags).into_iter().any(|cluster| {
                eks_has(cluster) || tags.exact(NODEGROUP_TAG).is_some_and(|name| eks_has(&format!("{cluster}/{name}")))
            }),
            // terraform-aws-modules/eks puts its `tags` on the cluster, the node groups, the templates and the groups.
            Cluster | Nodegroup => {
                name.split_once('/').is_some_and(|(cluster, _)| eks_has(cluster))
                    || sources.groups.iter().any(|group| has(&group.tags, key))
                    || in_any_template()
            }
        }
    }
}
