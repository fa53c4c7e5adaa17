//! Checks that the function can use a cluster, by day too, so that a missing right is known before the first night.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::input::{Input, Lookup};
use super::messages::{kubeconfig, kubectl};
use super::model::NodePool;
use super::state::{Access, PoolsState, Problem};
use super::writes::Planned;
use crate::call::{AwsError, ErrorKind};
use crate::capacity::cluster::KarpenterMode;
use crate::capacity::reason;
use crate::command;
use crate::fix::Fix;
use crate::kubernetes::access::Principal;
use crate::kubernetes::reason::{CLUSTER_LISTED, CLUSTER_NOT_LISTED};
use crate::outcome::Outcome;
use crate::plan::{Plan, Report};
use crate::scope::{Job, Scope, short_name};
use crate::text::{join_and, shell_quote};
use crate::time::format_time;

/// A right of the ClusterRole in infra/kubernetes/capacity-rbac.yaml.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Right {
    pub verb: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
}

/// All but `list nodepools`, which every sweep uses.
pub const RIGHTS: [Right; 4] = [
    Right { verb: "patch", group: "karpenter.sh", resource: "nodepools" },
    Right { verb: "list", group: "karpenter.sh", resource: "nodeclaims" },
    Right { verb: "delete", group: "karpenter.sh", resource: "nodeclaims" },
    Right { verb: "list", group: "", resource: "nodes" },
];

const GROUP: &str = "remediator-capacity";
const SUBJECT: &str = "pools-access";
const CHECK_INTERVAL: SignedDuration = SignedDuration::from_hours(1);
/// Two sweeps, so that one transient error sends no notice.
const NOTICE_AFTER: SignedDuration = SignedDuration::from_mins(10);

pub(super) fn plan_access(input: &Input<'_>) -> Planned {
    let Input { observed, env, .. } = *input;
    let (mut state, listing) = (input.state.clone(), input.listing()?);
    match listing {
        Ok(pools) if input.calendar().is_some() => note_pools(&mut state, pools),
        // The pools were deleted with their definition.
        Err(error) if error.kind == ErrorKind::NotFound => {
            state.limited.clear();
            state.attempts.clear();
        }
        _ => {}
    }
    if input.calendar().is_none() {
        return Ok(state.store(env.now).resolve(SUBJECT));
    }
    let Some((function, member_role)) = observed.function.clone() else {
        let recorded = state.problem().and_then(|_| access_outcome(&observed.arn, &state, env.scope));
        let own = listing.as_ref().err().map(|error| {
            input.outcome(CLUSTER_NOT_LISTED, format!("Your credentials cannot list the NodePools: {}.", cause(error)))
        });
        let outcomes = own.into_iter().chain(recorded).filter(|_| env.is_dry_run);
        return Ok(outcomes.fold(state.store(env.now), Plan::report));
    };

    let (passed_at, problem) = match check(input, listing)? {
        Ok(at) => (Some(at), None),
        Err(problem) => {
            let since = state.problem().map_or(env.now, |earlier| earlier.since);
            (state.access.as_ref().and_then(|access| access.passed_at), Some(Problem { since, ..problem }))
        }
    };
    let is_required = input.mode() == KarpenterMode::Drain || !observed.has_groups;
    state.access = Some(Access { function, member_role, passed_at, problem: problem.clone(), is_required });
    let outcome = access_outcome(&observed.arn, &state, env.scope);
    let plan = state.store(env.now);
    Ok(match problem.zip(outcome).filter(|_| is_required) {
        None => plan.resolve(SUBJECT),
        Some((problem, _)) if problem.is_temporary && env.now < problem.since + NOTICE_AFTER => {
            let message = format!("The NodePools cannot be listed now: {}.", problem.cause);
            plan.report(input.outcome(reason::KARPENTER_WAITING, message))
        }
        Some((problem, outcome)) => plan.report(Report::notice(outcome, SUBJECT, problem.code)),
    })
}

/// Records which pools this sleep limits, and which it leaves running.
fn note_pools(state: &mut PoolsState, pools: &[NodePool]) {
    if let Some(sleep) = &mut state.sleep {
        sleep.to_limit.get_or_insert_with(|| pools.iter().map(|pool| pool.name.clone()).collect());
    }
    let is_spared = |pool: &&NodePool| {
        let is_limited = state.limited.get(&pool.name).is_some_and(|it| pool.has(&it.limit));
        let will_be_limited = state.is_to_limit(&pool.name) && pool.why_left_alone().is_none();
        pool.is_kept || (state.is_asleep() && !is_limited && !will_be_limited)
    };
    let spared: BTreeSet<_> = pools.iter().filter(is_spared).map(|pool| pool.name.clone()).collect();
    state.spared = spared;
}

/// When every right was last seen.
fn check(input: &Input<'_>, listing: &Result<Vec<NodePool>, AwsError>) -> Result<Result<Timestamp, Problem>, Lookup> {
    let now = input.env.now;
    let failed = |error: &AwsError| Problem {
        since: now,
        code: error.code.clone(),
        cause: cause(error),
        is_temporary: error.is_retryable(),
    };
    if let Err(error) = listing {
        return Ok(Err(failed(error)));
    }
    let passed_at = input.state.access.as_ref().filter(|it| it.problem.is_none()).and_then(|access| access.passed_at);
    if let Some(at) = passed_at.filter(|at| now < *at + CHECK_INTERVAL) {
        return Ok(Ok(at));
    }
    Ok(match input.observed.missing_rights.as_ref().ok_or(Lookup::Rights)? {
        Err(error) => Err(failed(error)),
        Ok(missing) if missing.is_empty() => Ok(now),
        Ok(missing) => {
            let cause = format!("its RBAC rules do not allow {}", join_and(missing.iter().map(|it| format!("`{it}`"))));
            Err(Problem { since: now, code: "Forbidden".to_owned(), cause, is_temporary: false })
        }
    })
}

pub(super) fn cause(error: &AwsError) -> String {
    if error.operation.starts_with("kubernetes:") { error.message.clone() } else { error.to_string() }
}

/// What the function found when it last asked the cluster. It needs only the record.
pub fn access_outcome(arn: &str, state: &PoolsState, scope: &Scope) -> Option<Outcome> {
    let access = state.access.as_ref()?;
    let outcome = |reason, message: String| Outcome::new(Job::Capacity, arn, reason, message);
    let Some(Problem { since, code, cause, .. }) = &access.problem else {
        let at = format_time(access.passed_at?);
        return Some(outcome(
            CLUSTER_LISTED,
            format!("The capacity function had the rights to drain the cluster at {at}."),
        ));
    };
    let (reason, effect) = match access.is_required {
        true => (reason::POOLS_NOT_ACCESSIBLE, "Karpenter's nodes cannot be drained, and no NodePool can be restored"),
        false => (CLUSTER_NOT_LISTED, "Karpenter's nodes are terminated without a drain"),
    };
    let rbac =
        kubeconfig(arn, &scope.region) + format!("\n{} apply -f infra/kubernetes/capacity-rbac.yaml", kubectl(arn));
    let fix = match code.as_str() {
        "Unauthorized" => {
            let role = Principal::of_function(&access.function, access.member_role.as_deref()).iam_arn(&scope.region);
            let name = shell_quote(short_name(arn));
            let entry = format!("--cluster-name {name} --principal-arn {role} --kubernetes-groups {GROUP}");
            Fix::from("Run this in the release's directory:\n")
                + command::aws(&scope.region, format_args!("eks create-access-entry {entry}"))
                + "\n"
                + rbac
        }
        "Forbidden" => {
            Fix::from("Run this in the release's directory:\n")
                + rbac
                + format!("\nThe access entry must also have the Kubernetes group {GROUP}.")
        }
        "Unreachable" => "If the endpoint is private, set the deployment's inputs `capacity_subnet_ids` and \
            `capacity_security_group_ids` (`CapacitySubnetIds` and `CapacitySecurityGroupIds` in SAM)."
            .into(),
        "NotFound" => "Install Karpenter 1.0 or later, or remove remediator:karpenter from the cluster.".into(),
        _ => "Each sweep asks again. If the error remains, check the cluster's API server.".into(),
    };
    let message = format!("{effect}. The function could not use the cluster since {}: {cause}.", format_time(*since));
    Some(outcome(reason, message).with_fix(fix))
}
