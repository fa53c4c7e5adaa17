//! What the planner reads. The costly parts are `None` until the planner asks for them with a [`Lookup`].

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::model::activity::ScalingActivity;
use super::model::asg::LaunchGroup;
use super::model::catalog::{Catalog, Image, Offerings, TypeName};
use super::model::source::{LaunchTemplateData, Override};
use super::nodegroup::NodegroupSettings;
use super::state::LaunchState;
use crate::event::CloudTrailEvent;
use crate::plan::Env;
use crate::time::days;

/// An older failure is no reason to change a group that is at its desired size.
pub(super) const RECENT: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Offerings,
    Activities,
    Substitutes,
    TemplateType,
    Prices(Vec<TypeName>),
    /// CloudTrail's calls of this name since this time.
    Calls(&'static str, Timestamp),
}

/// What AWS said about one group.
#[derive(Clone, Debug)]
pub struct Observation {
    pub group: LaunchGroup,
    /// The failed launch that the event reported. The list of activities may not have it yet.
    pub event_activity: Option<ScalingActivity>,
    /// The types that the group names, and the region's offerings. A group with instance requirements names none.
    pub offerings: Option<(Vec<TypeName>, Rc<Offerings>)>,
    /// Newest first.
    pub activities: Option<Vec<ScalingActivity>>,
    pub substitution: Option<SubstitutionInput>,
    /// The type that the launch template itself names, whatever the overrides are.
    pub template_type: Option<Option<TypeName>>,
    /// The hourly price of each type that was asked for, if it is known.
    pub prices: BTreeMap<TypeName, Option<f64>>,
    /// The calls that removed tags, if the group has lost its `remediator:keep`.
    pub tag_removals: Option<Rc<[CloudTrailEvent]>>,
}

impl Observation {
    /// How far back to read activities: twice [`RECENT`], so that the start of a shortage is included.
    pub const ACTIVITY_WINDOW: SignedDuration = SignedDuration::from_hours(2);

    pub fn new(group: LaunchGroup, event_activity: Option<ScalingActivity>) -> Self {
        Self {
            group,
            event_activity,
            offerings: None,
            activities: None,
            substitution: None,
            template_type: None,
            prices: BTreeMap::new(),
            tag_removals: None,
        }
    }

    pub fn set_activities(&mut self, mut listed: Vec<ScalingActivity>) {
        if let Some(reported) = &self.event_activity
            && !listed.iter().any(|activity| activity.id == reported.id)
        {
            listed.insert(listed.partition_point(|activity| activity.at > reported.at), reported.clone());
        }
        self.activities = Some(listed);
    }
}

/// One type that the group launches, with its template and image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchSpec {
    /// The override that names the type. For a group without overrides, the override that would name it.
    pub entry: Override,
    pub template: LaunchTemplateData,
    pub image: Option<Image>,
}

/// What is read only for a group that needs a substitute.
#[derive(Clone, Debug)]
pub struct SubstitutionInput {
    pub specs: Vec<LaunchSpec>,
    pub catalog: Rc<Catalog>,
    pub nodegroup: Option<NodegroupSettings>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PlanInput<'a> {
    pub group: &'a LaunchGroup,
    pub types: &'a [TypeName],
    pub offerings: &'a Offerings,
    /// Newest first.
    pub activities: &'a [ScalingActivity],
    pub state: &'a LaunchState,
    pub env: Env<'a>,
}

impl PlanInput<'_> {
    pub fn is_recent(&self, activity: &ScalingActivity) -> bool {
        activity.at + RECENT > self.env.now
    }

    /// Whether the group's latest launch still describes it. A group that needs instances tries again within a day,
    /// unless AWS has suspended it.
    pub fn is_current(&self, latest: &ScalingActivity) -> bool {
        latest.at + days(1) > self.env.now || !self.group.resumable_processes().is_empty()
    }
}
