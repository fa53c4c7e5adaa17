//! `remediator wake` and `remediator sleep`

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use futures_util::join;
use jiff::tz::TimeZone;
use remediator_core::capacity::schedule::parse_moment;
use remediator_core::capacity::{GroupId, HoldEnd, Step};
use remediator_core::kubernetes::access::cluster_arn;
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::{NOT_OPTED_IN, Status};
use remediator_core::scope::{Job, short_name};
use remediator_core::text::{join_and_truncated, pluralize};
use remediator_engine::capacity::pools::{self, PoolsCommand};
use remediator_engine::capacity::{self, TargetMatch};
use remediator_engine::{Caller, Platform};

use super::scale::{Poller, duration};
use super::undo::confirm;
use crate::account::{DeploymentArgs, Session};
use crate::members::{self, MemberArgs};
use crate::names;
use crate::output::{self, Exit, Format};

/// A drain ends by itself 30 minutes after it began, and the function may take a sweep to begin it.
const DRAIN_WAIT: Duration = Duration::from_mins(36);

/// Wake a sleeping cluster or group now, and keep it awake
///
/// It restores the saved sizes and Karpenter's NodePools with your own permissions, also during a pause. The hold is stored in the deployment's
/// table, so a Terraform apply does not end it. When the hold ends, the schedule applies again. It never shortens
/// a hold.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator wake prod --for 4h --wait --table remediator
  remediator wake prod/workers --until 2027-01-13T23:00 --table remediator")]
pub struct WakeArgs {
    /// How long to keep it awake. Without --for and --until, until its next closing or stop
    #[arg(long = "for", value_name = "DURATION", value_parser = duration, conflicts_with = "until")]
    length: Option<Duration>,
    /// When the hold ends, in the schedule's zone unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<String>,
    #[command(flatten)]
    common: CommonArgs,
}

/// Put a cluster or group to sleep now, and end its hold
///
/// It saves the sizes and sets the min and desired sizes to 0, with your own permissions. That terminates the nodes, and
/// ignores pod disruption budgets. Only groups that have a schedule are changed, and they wake at their next opening.
/// A cluster with remediator:karpenter is drained first, which can take 30 minutes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator sleep prod --table remediator
  remediator sleep prod/workers --yes --table remediator")]
pub struct SleepArgs {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct CommonArgs {
    /// A cluster, CLUSTER/GROUP or an Auto Scaling group, by name or ARN
    target: String,
    /// Wait for busy groups and for the updates. A wake also waits until the nodes are Ready, or in service if the cluster cannot be asked
    #[arg(long)]
    wait: bool,
    /// How long --wait waits
    #[arg(long, value_name = "DURATION", default_value = "20m", requires = "wait", value_parser = duration)]
    timeout: Duration,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    member: MemberArgs,
}

fn moment(text: &str) -> Result<String, String> {
    parse_moment(text, &TimeZone::UTC).map(|_| text.to_owned()).map_err(|error| error.problem)
}

pub async fn wake(WakeArgs { length, until, common }: WakeArgs) -> anyhow::Result<Exit> {
    let (session, targets) = common.connect().await?;
    let end = match (length, until) {
        (Some(length), _) => HoldEnd::At(session.aws.now().checked_add(length).context("--for is too long")?),
        (None, Some(time)) => HoldEnd::Local(time),
        (None, None) => HoldEnd::NextClosing,
    };
    let step = Step::WakeCommand { end: &end, cause: &format!("remediator wake, by {}", session.caller) };
    common.finish(&common.run(&session, Caller::Operator, &targets, step).await?)
}

pub async fn sleep(SleepArgs { yes, common }: SleepArgs) -> anyhow::Result<Exit> {
    let (session, targets) = common.connect().await?;
    let step = Step::SleepCommand { cause: &format!("remediator sleep, by {}", session.caller) };
    if !yes {
        let mut plan = common.run(&session, Caller::DryRun, &targets, step).await?;
        if plan.count(Status::Planned) == 0 {
            return common.finish(&plan);
        }
        if common.format == Format::Json || !std::io::stdin().is_terminal() {
            let planned = plan.outcomes.iter_mut().filter(|outcome| outcome.status == Status::Planned);
            planned.for_each(|outcome| outcome.fix = Some("Run it again with --yes.".into()));
            return common.finish(&plan);
        }
        let exit = common.finish(&plan)?;
        if !confirm()? {
            return Ok(exit);
        }
    }
    common.finish(&common.run(&session, Caller::Operator, &targets, step).await?)
}

/// What a target names.
struct Targets {
    groups: Vec<GroupId>,
    /// The cluster, if the target is its name or ARN.
    cluster: Option<String>,
}

impl CommonArgs {
    async fn connect(&self) -> anyhow::Result<(Session, Targets)> {
        let (session, target) = (self.deployment.connect().await?, self.target.trim());
        let members = self.member.connect_for(&session, target).await?;
        let account = members.first().unwrap_or(&session).scope.account.clone();
        let (searched, mut places, mut found) = (members::regions(&members), Vec::new(), None);
        for member in members {
            let name = names::complete(&member, target).await?;
            let matched = capacity::find_target(&member.run(Job::Capacity, Caller::DryRun).await?, &name).await?;
            match matched {
                TargetMatch::Groups(groups) => {
                    let cluster = match &groups[..] {
                        [group] if group.to_string() == target => None,
                        _ => {
                            pools::cluster_of_target(&member.run(Job::Capacity, Caller::DryRun).await?, target).await?
                        }
                    };
                    if cluster.is_some() || !groups.is_empty() {
                        places.push(member);
                        found = Some(Targets { groups, cluster });
                    }
                }
                TargetMatch::Ambiguous(cluster, asg) => {
                    bail!("{target:?} is a cluster and an Auto Scaling group; give one of the ARNs {cluster} and {asg}")
                }
            }
        }
        ensure!(places.len() <= 1, "{target:?} is in {} of account {account}; give its ARN", members::regions(&places));
        places.pop().zip(found).with_context(|| {
            format!(
                "{target:?} is not a cluster, a node group or an Auto Scaling group in account {account}, {searched}"
            )
        })
    }

    async fn run(
        &self,
        session: &Session,
        caller: Caller,
        Targets { groups, cluster }: &Targets,
        step: Step<'_>,
    ) -> anyhow::Result<Reply> {
        let await_nodes = self.wait && matches!(step, Step::WakeCommand { .. });
        let timeout = if self.wait { self.timeout } else { Duration::ZERO };
        let ctx = session.run(Job::Capacity, caller.clone()).await?;
        let has_groups = !groups.is_empty();
        let named = cluster.as_deref().map(|name| (name, true));
        let resize = async || capacity::run_command(&ctx, groups, step, await_nodes, waiter(timeout)).await;
        match step {
            // Whoever wakes one group needs the cluster to run pods, so its pools are restored too.
            Step::WakeCommand { end, cause } => {
                let of_group = match (&groups[..], named) {
                    ([group, ..], None) => pools::cluster_of_group(&ctx, group).await,
                    _ => None,
                };
                let of_group = of_group.as_deref().map(|name| (name, false));
                let wait = waiter(timeout);
                let restore =
                    async { PoolsCommand::start(&ctx, named.or(of_group)?, has_groups, Some(end), cause).await };
                if let (Some(pools), ()) = join!(restore, resize()) {
                    pools.finish(&ctx, self.wait, wait).await;
                }
            }
            // Karpenter's controller may run on the groups, so they wait for the drain.
            Step::SleepCommand { cause } => {
                if let Some(cluster) = named
                    && let Some(pools) = PoolsCommand::start(&ctx, cluster, has_groups, None, cause).await
                {
                    let is_awaited = caller == Caller::Operator && (self.wait || has_groups);
                    pools.finish(&ctx, is_awaited, waiter(if is_awaited { DRAIN_WAIT } else { Duration::ZERO })).await;
                }
                resize().await;
            }
            _ => resize().await,
        }
        let mut reply = ctx.take_reply();
        if let Some(cluster) = cluster.as_ref().filter(|_| reply.outcomes.is_empty()) {
            let message =
                "Nothing was changed: the cluster has no node group, and no NodePool that this command changes.";
            reply.outcomes.push(Outcome::new(Job::Capacity, cluster_arn(&ctx.scope, cluster), NOT_OPTED_IN, message));
        }
        Ok(reply)
    }

    /// A script must not take a command that found no schedule at all for a success.
    fn finish(&self, reply: &Reply) -> anyhow::Result<Exit> {
        let exit = output::finish(
            &if self.format == Format::Text { gather_skips(reply) } else { reply.clone() },
            self.format,
        )?;
        Ok(if reply.outcomes.iter().all(|outcome| outcome.reason == NOT_OPTED_IN) { Exit::Attention } else { exit })
    }
}

/// Shows each `waiting` outcome and lets time pass, until the time from now is over.
fn waiter(timeout: Duration) -> impl AsyncFnMut(&Outcome) -> bool {
    let mut poller = Poller::new(timeout);
    async move |it: &Outcome| poller.wait(&format!("{}: {}", short_name(&it.resource), it.message)).await
}

/// One line in place of a line for each group that has no schedule.
fn gather_skips(reply: &Reply) -> Reply {
    let is_plain_skip = |outcome: &Outcome| outcome.reason == NOT_OPTED_IN && outcome.fix.is_none();
    let (skips, mut outcomes): (Vec<_>, Vec<_>) = reply.outcomes.iter().cloned().partition(is_plain_skip);
    if skips.len() < 2 {
        return reply.clone();
    }
    let names: Vec<_> = skips.iter().map(|skip| short_name(&skip.resource)).collect();
    let message = format!("These have no remediator:schedule, and were not changed: {}.", join_and_truncated(&names));
    outcomes.push(Outcome::new(Job::Capacity, pluralize(skips.len(), "group"), NOT_OPTED_IN, message));
    Reply { outcomes, omitted: reply.omitted.clone() }
}
