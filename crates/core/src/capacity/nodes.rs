//! Confirms the effect of a resize: that a wake has started the nodes, and that a sleep has stopped them.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::input::{Freshness, GroupPlan, PlanInput, store};
use super::model::{Group, GroupId, Instance};
use super::state::GroupState;
use super::{fix, reason};
use crate::command;
use crate::fix::Fix;
use crate::ids::InstanceId;
use crate::outcome::Outcome;
use crate::plan::{Env, Report};
use crate::scope::Job;
use crate::text::{join_and_truncated, pluralize, shell_quote};
use crate::time::format_time;

/// How long the nodes of a wake may take to be in service and Ready.
const START_TIMEOUT: SignedDuration = SignedDuration::from_mins(20);
/// Long enough for a managed node group's termination hook.
const STOP_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);
const NODES_SUBJECT: &str = "nodes";
const STILL_RUNNING_SUBJECT: &str = "still-running";

/// The instances whose Kubernetes nodes are Ready, or why the cluster cannot be asked, as a clause.
pub type ReadyNodes = Result<BTreeSet<InstanceId>, String>;

/// An Auto Scaling process that a resize needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(super) enum Process {
    Launch,
    Terminate,
}

impl Process {
    fn subject(self) -> String {
        format!("suspended {self}")
    }

    fn is_suspended(self, group: &Group) -> bool {
        group.asg.as_ref().is_some_and(|asg| asg.suspended_processes.contains(&self.to_string()))
    }
}

/// `context` is one or more sentences.
pub(super) fn suspended(group: &Group, process: Process, context: &str, env: Env<'_>) -> Option<Report> {
    let name = shell_quote(group.asg_name.as_ref().filter(|_| process.is_suspended(group))?.as_str());
    let verb = if process == Process::Launch { "starts" } else { "terminates" };
    let message = format!("Auto Scaling {verb} no instances, because the {process} process is suspended. {context}");
    let resume = format!("autoscaling resume-processes --auto-scaling-group-name={name} --scaling-processes {process}");
    let fix = Fix::from("If it is no longer meant to be suspended:\n") + command::aws(&env.scope.region, resume);
    let outcome = Outcome::new(Job::Capacity, &group.arn, reason::PROCESS_SUSPENDED, message).with_fix(fix);
    Some(Report::notice(outcome, process.subject(), ""))
}

fn activities(group: &Group, env: Env<'_>) -> Fix {
    let asg = group.asg_name.clone().map(GroupId::Asg);
    fix::inspect(&env.scope.region, asg.as_ref().unwrap_or(&group.id))
}

/// How much of the desired size the instances provide that are in service and pass the test.
fn capacity(group: &Group, test: impl Fn(&Instance) -> bool) -> u32 {
    group.instances().iter().filter(|each| each.in_service && test(each)).map(|each| each.weight).sum()
}

/// The group's cluster, once the instances are in service and only their nodes are left to confirm.
pub fn cluster_to_ask(group: &Group) -> Option<&str> {
    let are_in_service = (1..=capacity(group, |_| true)).contains(&group.sizes.desired());
    group.cluster().filter(|name| are_in_service && GroupId::is_eks_name(name))
}

/// `None` if the wake is complete, as far as that can be seen. Otherwise it says how many nodes are up.
pub fn nodes_report(group: &Group, ready: Option<&ReadyNodes>, is_late: bool, env: Env<'_>) -> Option<Report> {
    let (desired, in_service) = (group.sizes.desired(), capacity(group, |_| true));
    let (message, fix) = if in_service < desired {
        let message = format!("After the wake, {in_service} of {desired} nodes are in service.");
        if let Some(report) = suspended(group, Process::Launch, &message, env) {
            return Some(report);
        }
        (message, Fix::from("See why the launches fail:\n") + activities(group, env))
    } else {
        let ready = ready?.as_ref().ok()?;
        let count = Some(capacity(group, |each| ready.contains(&each.id))).filter(|count| *count < desired)?;
        let missing = group.instances().iter().filter(|each| each.in_service && !ready.contains(&each.id));
        let ids = join_and_truncated(&missing.map(|each| &each.id).collect::<Vec<_>>());
        let message = format!(
            "After the wake, {count} of {desired} nodes are Ready. These instances run, and have no Ready node: {ids}."
        );
        (
            message,
            "In the cluster, see whether they have joined and why they are not Ready:\nkubectl describe nodes".into(),
        )
    };
    let outcome = |reason| Outcome::new(Job::Capacity, &group.arn, reason, message);
    Some(if is_late { outcome(reason::NODES_NOT_READY).with_fix(fix) } else { outcome(reason::NODES_STARTING) }.into())
}

/// What was seen of a complete wake. Each sentence has a space before it.
pub fn nodes_confirmation(group: &Group, ready: Option<&ReadyNodes>) -> String {
    match ready {
        _ if group.sizes.desired() == 0 => String::new(),
        None => " Its instances are in service.".to_owned(),
        Some(Ok(_)) => " Its nodes are Ready.".to_owned(),
        Some(Err(cause)) => format!(
            " Its instances are in service. Only the instances were seen, because the cluster cannot be asked whether \
             the nodes are Ready: {}.",
            cause.trim_end_matches('.')
        ),
    }
}

pub(super) fn plan_nodes(input: &PlanInput<'_>, ready: Option<&ReadyNodes>) -> GroupPlan {
    let PlanInput { group, state, now, env, .. } = *input;
    if group.asg.is_none() || input.observed.freshness == Freshness::Stale {
        return input.noop();
    }
    let plan = match (state.awaiting_nodes_since, asleep_since(input)) {
        (Some(since), _) => match nodes_report(group, ready, now >= since + START_TIMEOUT, env) {
            Some(Report { outcome, .. }) if outcome.reason == reason::NODES_NOT_READY => {
                input.noop().report(Report::notice(outcome, NODES_SUBJECT, since.to_string()))
            }
            Some(report) => input.noop().report(report),
            None => store(GroupState { awaiting_nodes_since: None, ..state.clone() }),
        },
        (None, Some(_)) if group.instances().is_empty() => input.noop().resolve(STILL_RUNNING_SUBJECT),
        (None, Some(since)) if now >= since + STOP_TIMEOUT => input.noop().report(still_running(input, since)),
        (None, _) => input.noop(),
    };
    // Each wake that launches nothing is a new outage.
    let is_over = |it: &Process| !it.is_suspended(group) || (*it == Process::Launch && group.sizes.desired() == 0);
    [Process::Launch, Process::Terminate]
        .into_iter()
        .filter(is_over)
        .map(Process::subject)
        .fold(plan, GroupPlan::resolve)
}

/// For a sleeping group whose desired size is 0, the latest time at which that size may have been set.
fn asleep_since(input: &PlanInput<'_>) -> Option<Timestamp> {
    let PlanInput { group, state, now, .. } = *input;
    let saved = state.asleep().filter(|_| group.sizes.desired() == 0 && state.wake_due_since(now).is_none())?;
    let seen = state.last_sizes.map(|last| if last.sizes.desired() == 0 { last.since } else { now });
    let (checkpoint, decision) = (state.checkpoint.map(|it| it.at), state.last_decision.as_ref().map(|it| it.at));
    [Some(saved.since), saved.slept_at, checkpoint, decision, seen].into_iter().flatten().max()
}

/// The notice is not repeated until a sleep has stopped every instance.
fn still_running(input: &PlanInput<'_>, since: Timestamp) -> Report {
    let ids: Vec<_> = input.group.instances().iter().map(|instance| &instance.id).collect();
    let message = format!(
        "The group still has {} an hour after its sleep. Its desired size has been 0 since {}, and these are still billed: {}.",
        pluralize(ids.len(), "instance"),
        format_time(since),
        join_and_truncated(&ids),
    );
    suspended(input.group, Process::Terminate, &message, input.env).unwrap_or_else(|| {
        let fix = Fix::from("A lifecycle hook, standby or scale-in protection can keep an instance. See the cause:\n")
            + activities(input.group, input.env);
        Report::notice(input.outcome(reason::INSTANCES_STILL_RUNNING, message).with_fix(fix), STILL_RUNNING_SUBJECT, "")
    })
}
