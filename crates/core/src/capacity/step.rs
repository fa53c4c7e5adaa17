//! The planners of one group. Each gets the same input and may return one resize.

use super::autoscaler::plan_repeated_sleep;
use super::event::ScaleRequest;
use super::findings::plan_findings;
use super::hold::{HoldEnd, plan_sleep_command, plan_wake_command};
use super::input::{Freshness, GroupPlan, Lookup, PlanInput};
use super::keep::plan_keep;
use super::manual::{plan_scale, plan_undo};
use super::nodes::{ReadyNodes, plan_nodes};
use super::plan::{plan_end_of_enforcement, plan_schedule};
use super::progress::plan_progress;
use super::repair::plan_last_desired;
use super::request::plan_request;
use super::scheduled_actions::ScheduledAction;
use super::sizes::PartialSizes;
use super::state::{GroupState, SavedSizes};
use super::zones::plan_zones;
use crate::change::Change;
use crate::event::CloudTrailEvent;
use crate::plan::Next;
use crate::reason::Status;

#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// Invalid tags and other problems in the group's configuration.
    Findings {
        actions: Option<&'a [ScheduledAction]>,
        rejection: Option<&'a ScaleRequest>,
    },
    /// The size to restore in a repair from zero. With the group's scheduled actions, if they could be read.
    LastDesired(Option<&'a [ScheduledAction]>),
    /// Whether a wake could leave the cluster's volumes without a node in their zone.
    Zones,
    /// Whether a `remediator:keep` that was removed is still in force.
    Keep,
    /// The result of the pending resize.
    Progress,
    /// Whether the nodes of the last wake are up, and those of the last sleep are gone.
    Nodes(Option<&'a ReadyNodes>),
    /// A rejected update or a `scale` action, from an event or from the state.
    Request(&'a ScaleRequest),
    /// A rejected update that a sweep found in CloudTrail.
    Rejection(&'a ScaleRequest),
    Schedule,
    /// With the recent Auto Scaling calls from CloudTrail.
    RepeatedSleep(&'a [CloudTrailEvent]),
    ScaleCommand {
        sizes: PartialSizes,
        may_shrink: bool,
        /// The sizes prepare an apply, so a sleeping group stays up only as long as after the function's repair.
        is_repair: bool,
        cause: &'a str,
    },
    UndoCommand {
        change: &'a Change,
        later: Option<&'a Change>,
    },
    WakeCommand {
        end: &'a HoldEnd,
        cause: &'a str,
    },
    SleepCommand {
        cause: &'a str,
    },
}

impl Step<'_> {
    pub fn plan(self, input: &PlanInput<'_>) -> Result<GroupPlan, Lookup> {
        let freshness = input.observed.freshness;
        let planned = match self {
            Self::Findings { actions, rejection } => return Ok(plan_findings(input, actions, rejection)),
            Self::LastDesired(actions) => return Ok(plan_last_desired(input, actions)),
            Self::Zones => return plan_zones(input),
            Self::Keep => return plan_keep(input),
            Self::Progress => return plan_progress(input),
            Self::Nodes(ready) => return Ok(plan_nodes(input, ready)),
            // This comes before any read, because a read can keep failing.
            Self::Request(_) | Self::Rejection(_) | Self::Schedule
                if let Some(plan) = plan_end_of_enforcement(input) =>
            {
                return Ok(plan);
            }
            _ if freshness == Freshness::Stale => return Err(Lookup::Group),
            Self::Request(request) => plan_request(input, request),
            // CloudTrail returns the same rejection for an hour, so do not log `skipped` each time.
            Self::Rejection(request) => plan_request(input, request).map(|mut plan| {
                plan.reports.retain(|report| report.outcome.status != Status::Skipped || report.notice.is_some());
                plan
            }),
            Self::Schedule => plan_schedule(input),
            Self::RepeatedSleep(calls) => plan_repeated_sleep(input, calls),
            Self::ScaleCommand { sizes, may_shrink, is_repair, cause } => {
                plan_scale(input, sizes, may_shrink, is_repair, cause)
            }
            Self::UndoCommand { change, later } => plan_undo(input, change, later),
            Self::WakeCommand { end, cause } => Ok(plan_wake_command(input, end, cause)),
            Self::SleepCommand { cause } => plan_sleep_command(input, cause),
        };
        let is_minor = planned.as_ref().is_ok_and(|plan| is_minor_plan(plan, input.state));
        if is_minor || freshness == Freshness::Fresh { planned } else { Err(Lookup::Group) }
    }
}

/// A listing can be minutes old. It is enough for a plan that changes no sizes, saved sizes, hold or request.
fn is_minor_plan(plan: &GroupPlan, state: &GroupState) -> bool {
    let essentials = |state: &GroupState| {
        let saved = state.saved.map(|saved| SavedSizes { wake_at: None, ..saved });
        (saved, state.hold_until, state.due, state.scale_request.clone(), state.last_decision.clone())
    };
    plan.next == Next::Stop && essentials(plan.state.as_ref().unwrap_or(&GroupState::default())) == essentials(state)
}
