//! What people are told about a cluster's NodePools, and the `kubectl` commands that they can run.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::input::Input;
use super::model::{Limit, NodeClaim};
use super::state::PoolsState;
use crate::capacity::wake::WAKE_OVERDUE_AFTER;
use crate::capacity::{fix, reason};
use crate::command;
use crate::deployment::reason::ASLEEP;
use crate::fix::Fix;
use crate::kubernetes::node::KubeNode;
use crate::organization::reason::ASLEEP_NOT_SERVED;
use crate::outcome::Outcome;
use crate::plan::{Env, Report};
use crate::scope::{Job, short_name};
use crate::settings::Mode;
use crate::text::{join_and_truncated, pluralize, shell_quote};
use crate::time::format_time;

pub(super) fn kubeconfig(arn: &str, region: &str) -> Fix {
    command::aws(region, format_args!("eks update-kubeconfig --name {}", shell_quote(short_name(arn))))
}

/// The command names its context, so that it cannot change another cluster.
pub(super) fn kubectl(arn: &str) -> String {
    format!("kubectl --context {}", shell_quote(arn))
}

/// Each command first tests that the limit is still 0, so that it cannot undo a later edit.
fn lift<'p>(arn: &str, region: &str, pools: impl Iterator<Item = (&'p str, &'p Limit)>) -> Fix {
    let commands = pools.map(|(name, Limit { key, before, .. })| {
        let path = format!("/spec/limits/{key}");
        let restore = match before {
            Value::Null => json!({"op": "remove", "path": path}),
            value => json!({"op": "replace", "path": path, "value": value}),
        };
        let patch = shell_quote(&json!([{"op": "test", "path": path, "value": 0}, restore]).to_string());
        format!("\n{} patch nodepools.karpenter.sh {} --type json -p {patch}", kubectl(arn), shell_quote(name))
    });
    Fix::from("To lift the limit yourself:\n") + kubeconfig(arn, region) + String::from_iter(commands)
}

fn lift_all(arn: &str, region: &str, state: &PoolsState) -> Fix {
    lift(arn, region, state.limited.iter().map(|(name, pool)| (name.as_str(), &pool.limit)))
}

/// `the NodePool a`, `the NodePools a and b`.
fn pools<'p>(names: impl Iterator<Item = &'p String>) -> String {
    let names: Vec<_> = names.collect();
    format!("the NodePool{} {}", if names.len() == 1 { "" } else { "s" }, join_and_truncated(&names))
}

/// Each wake has its own `due`, and so its own notice.
pub(super) fn wake_blocked(
    arn: &str,
    (pool, limit): (&str, &Limit),
    due: Option<Timestamp>,
    (cause, remedy): (&str, Fix),
    env: Env<'_>,
) -> Report {
    let message = format!("The NodePool {pool} cannot launch nodes. It is due to be restored, but {cause}.");
    let fix = lift(arn, &env.scope.region, [(pool, limit)].into_iter()) + "\n" + remedy;
    let outcome = Outcome::new(Job::Capacity, arn, reason::WAKE_BLOCKED, message).with_fix(fix);
    Report::notice(outcome, format!("wake {pool}"), due.unwrap_or_default().to_string())
}

fn overdue(arn: &str, region: &str, state: &PoolsState, due: Timestamp) -> Outcome {
    let refusal = state.attempts.values().find_map(|it| it.attempt.backoff.as_ref()).map(|backoff| &backoff.cause);
    let cause = state.problem().map(|problem| &problem.cause).or(refusal).map(|cause| format!(": {cause}"));
    let message = format!(
        "Karpenter cannot launch nodes in {}. The limit of 0 has been due to be lifted since {}{}.",
        pools(state.limited.keys()),
        format_time(due),
        cause.unwrap_or_default()
    );
    Outcome::new(Job::Capacity, arn, reason::WAKE_OVERDUE, message).with_fix(lift_all(arn, region, state))
}

/// The notice for pools that are still limited after their wake was due. It needs only the record.
pub fn wake_overdue(arn: &str, state: &PoolsState, env: Env<'_>) -> Option<Report> {
    let is_refused = state.problem().is_some_and(|problem| !problem.is_temporary)
        || state.attempts.values().any(|it| it.attempt.backoff.is_some());
    let due = state.wake_at().filter(|at| *at <= env.now && (is_refused || *at + WAKE_OVERDUE_AFTER <= env.now))?;
    Some(Report::notice(overdue(arn, &env.scope.region, state, due), "wake", due.to_string()))
}

/// For `doctor` and `pause`: the pools that are limited, from the record alone.
pub fn limited_outcome(
    arn: &str,
    region: &str,
    state: &PoolsState,
    is_paused: bool,
    now: Timestamp,
) -> Option<Outcome> {
    let until = match state.wake_at() {
        _ if !state.has_limited_pools() => return None,
        Some(due) if due + WAKE_OVERDUE_AFTER <= now => return Some(overdue(arn, region, state, due)),
        Some(due) => format_time(due),
        None => "the cluster is woken".to_owned(),
    };
    let pause = if is_paused { " The limit is not lifted while capacity is paused." } else { "" };
    let message = format!("A sleep has limited {} to 0 until {until}.{pause}", pools(state.limited.keys()));
    Some(Outcome::new(Job::Capacity, arn, ASLEEP, message).with_fix(lift_all(arn, region, state)))
}

/// The pools that are limited in an account or region that the hub no longer serves.
pub fn left_limited(arn: &str, region: &str, state: &PoolsState) -> Option<Outcome> {
    let names = Some(state.limited.keys()).filter(|_| state.has_limited_pools())?;
    let message =
        format!("Karpenter cannot launch nodes in {}. The hub no longer serves the account here.", pools(names));
    Some(Outcome::new(Job::Capacity, arn, ASLEEP_NOT_SERVED, message).with_fix(lift_all(arn, region, state)))
}

pub(super) fn found_limited(input: &Input<'_>, pool: &str, limit: &Limit) -> Outcome {
    let fix = lift(&input.observed.arn, &input.env.scope.region, [(pool, limit)].into_iter());
    input.outcome(ASLEEP, format!("A sleep has limited the NodePool {pool} to 0.")).with_fix(fix)
}

/// What is left to do after a pass of `wake` or `sleep`. The function does it if `can_continue`, even when the
/// command's own credentials cannot.
pub fn unfinished_command(input: &Input<'_>, is_wake: bool, can_continue: bool) -> Option<Outcome> {
    let Input { observed, state, env } = *input;
    let error = observed.pools.as_ref().and_then(|listing| listing.as_ref().err());
    let yours =
        error.map(|it| format!(" Your credentials cannot list the NodePools: {}.", it.message)).unwrap_or_default();
    let waiting = |message: String| input.outcome(reason::KARPENTER_WAITING, message + &yours);
    let can_continue = can_continue && state.has_access();
    if is_wake {
        let due = state.wake_at().filter(|_| !state.is_asleep())?;
        let (outcome, pools) = (overdue(&observed.arn, &env.scope.region, state, due), pools(state.limited.keys()));
        return Some(match can_continue {
            true => Outcome { fix: outcome.fix, ..waiting(format!("The next sweep restores {pools}.")) },
            false => Outcome { message: outcome.message + &yours, ..outcome },
        });
    }
    let sleep = state.sleep.as_ref().filter(|sleep| !sleep.is_drained())?;
    match state.drain_until(env.now).filter(|_| can_continue || error.is_none()) {
        _ if env.is_dry_run => (error.is_some() && can_continue).then(|| {
            input.outcome(reason::POOL_LIMITED, "Would limit the NodePools, and drain their nodes.").planned()
        }),
        Some(until) => {
            let left = sleep.remaining.map(|count| format!(", and has {} left", pluralize(count, "node")));
            Some(waiting(format!("The drain may take until {}{}.", format_time(until), left.unwrap_or_default())))
        }
        None if error.is_none() && state.has_access() => None,
        None if state.access.as_ref().is_some_and(|access| !access.is_required) => None,
        None => {
            let why = if state.has_access() { "" } else { ", because the function could not restore their NodePools" };
            let message = format!("Karpenter's nodes were not drained{why}.{yours}");
            let outcome = input.outcome(reason::POOLS_NOT_ACCESSIBLE, message);
            Some(outcome.with_fix(Fix::from("Check the function's access:\n") + fix::remediator(env, "doctor")))
        }
    }
}

pub(super) fn lifted_subject(pool: &str) -> String {
    format!("lifted {pool}")
}

/// A tool may do this every night, so the notice is sent again only after a night without it.
pub(super) fn lifted(input: &Input<'_>, pool: &str, Limit { key, .. }: &Limit) -> Report {
    let message = format!("Somebody lifted the limit of the NodePool {pool}. It stays up until the next closing.");
    let fix = format!(
        "If a tool did that, let it ignore `spec.limits.{key}`: with `ignoreDifferences` in Argo CD, \
         `driftDetection.ignore` in Flux, or \"spec.limits\" in Terraform's `computed_fields`."
    );
    Report::notice(input.outcome(reason::WOKEN_BY_OTHERS, message).with_fix(fix), lifted_subject(pool), "")
}

/// The outcome for the claims that outlast the drain, and its likely cause.
pub(super) fn drain_blocked(input: &Input<'_>, claims: &[&NodeClaim], nodes: &[KubeNode]) -> (Outcome, &'static str) {
    let (arn, deleted) = (&input.observed.arn, claims.iter().filter(|claim| claim.is_deleting));
    let deleted: BTreeSet<_> = deleted.map(|claim| claim.node.as_ref()).collect();
    let nodes: Vec<_> = nodes.iter().filter(|node| deleted.contains(&Some(&node.name))).collect();
    let (cause, command) = if deleted.is_empty() {
        ("their NodeClaims could not be deleted, or were created in spite of the limit", "get nodeclaims.karpenter.sh")
    } else if !nodes.is_empty() && nodes.iter().all(|node| !node.is_draining) {
        ("Karpenter's controller is not running", "get pods --all-namespaces -l app.kubernetes.io/name=karpenter")
    } else {
        (
            "a pod disruption budget or karpenter.sh/do-not-disrupt blocks an eviction",
            "get poddisruptionbudgets --all-namespaces",
        )
    };
    let name = |claim: &&NodeClaim| {
        let instance = claim.instance.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        format!("{}{instance}", claim.node.as_ref().unwrap_or(&claim.name))
    };
    let message = format!(
        "The drain left {} running after 30 minutes. The likely cause is that {cause}. The nodes are {}. \
         Karpenter still ends them when it can, also in working hours.",
        pluralize(claims.len(), "Karpenter node"),
        join_and_truncated(&claims.iter().map(name).collect::<Vec<_>>())
    );
    let fix = Fix::from("To find the cause:\n")
        + kubeconfig(arn, &input.env.scope.region)
        + format!("\n{} {command}", kubectl(arn));
    (input.outcome(reason::DRAIN_BLOCKED, message).with_fix(fix), cause)
}

/// For `scan` and `explain`: what happens to the pools next.
pub(super) fn on_schedule(input: &Input<'_>) -> Option<Outcome> {
    let Input { observed, state, env } = *input;
    let calendar = input.calendar().filter(|_| env.is_dry_run && !input.is_kept())?;
    let wakes = |after| match calendar.schedule.is_stop_only() {
        true => "when the cluster is woken".to_owned(),
        false => calendar.when(calendar.next_opening(after)),
    };
    let message = if state.is_asleep() {
        let limited = Some(state.limited.keys()).filter(|_| state.has_limited_pools())?;
        format!("A sleep has limited {} to 0. The limit is lifted {}.", pools(limited), wakes(env.now))
    } else {
        let listed = observed.pools.as_ref()?.as_ref().ok()?.iter().filter(|pool| pool.why_left_alone().is_none());
        let names = Some(listed.map(|pool| &pool.name)).filter(|names| names.clone().next().is_some())?;
        let sleeps_at = match state.hold_until {
            Some(until) if !calendar.desired_state(until).awake => until,
            hold => calendar.next_closing(hold.unwrap_or(env.now))?,
        };
        let mode = if env.settings.mode == Mode::Observe { " In observe mode this is only reported." } else { "" };
        let (sleeps, wakes) = (calendar.when(Some(sleeps_at)), wakes(sleeps_at));
        format!("The next sleep drains {} {sleeps}. The limit is lifted {wakes}.{mode}", pools(names))
    };
    Some(input.outcome(reason::ON_SCHEDULE, message))
}
