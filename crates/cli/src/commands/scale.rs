//! `remediator scale`

use std::time::{Duration, Instant};

use clap::value_parser;
use remediator_aws::Aws;
use remediator_core::capacity::{GroupId, PartialSizes};
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::settings::{self, Settings};
use remediator_core::time::parse_duration;
use remediator_engine::capacity::{self, Scale};
use remediator_engine::{Caller, Context};

use crate::account::{AwsArgs, Session};
use crate::names;
use crate::output::{self, Exit, Format, Progress};

/// The first polls are quick, because most updates of sizes end within seconds.
const FIRST_POLL: Duration = Duration::from_millis(250);
const LONGEST_POLL: Duration = Duration::from_secs(5);

/// Set a node group's sizes in an order that EKS accepts
///
/// The sizes that you give are set exactly, and the others move just enough to fit them, in one call. It acts
/// with your own permissions, and needs no tag and no deployment. Lowering the desired size terminates nodes,
/// and ignores pod disruption budgets.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("sizes").required(true).multiple(true), after_help = "\
Examples:
  remediator scale prod/workers --min 1 --desired 2 --max 3 --wait
  remediator scale prod/workers --min 2 --dry-run")]
pub struct Args {
    /// The node group, or its ARN
    #[arg(value_name = "CLUSTER/GROUP", value_parser = nodegroup)]
    group: GroupId,
    /// The fewest nodes
    #[arg(long, value_name = "N", group = "sizes", value_parser = size())]
    min: Option<u32>,
    /// The number of nodes now
    #[arg(long, value_name = "N", group = "sizes", value_parser = size())]
    desired: Option<u32>,
    /// The most nodes
    #[arg(long, value_name = "N", group = "sizes", value_parser = size())]
    max: Option<u32>,
    /// Wait until the group is free, and then until the update has ended
    #[arg(long)]
    wait: bool,
    /// How long --wait waits
    #[arg(long, value_name = "DURATION", default_value = "20m", requires = "wait", value_parser = duration)]
    timeout: Duration,
    /// Show the update, and do not make it
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    aws: AwsArgs,
    /// A deployment's DynamoDB table, to record the change for `history` and `undo`
    #[arg(long, value_name = "NAME", env = settings::TABLE)]
    table: Option<String>,
}

fn nodegroup(text: &str) -> Result<GroupId, &'static str> {
    GroupId::parse(text).filter(GroupId::is_nodegroup).ok_or("expected CLUSTER/GROUP, such as prod/workers")
}

fn size() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(0..=i64::from(i32::MAX))
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).map(|duration| duration.unsigned_abs()).ok_or("expected a duration such as 90s or 20m")
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let session = args.aws.connect(args.table).await?;
    let request = PartialSizes { min: args.min, desired: args.desired, max: args.max };
    let cause = format!("remediator scale, by {}", session.caller);
    let name = names::complete(&session, &args.group.to_string()).await?;
    let scale = Scale { group: GroupId::parse(&name).unwrap_or(args.group), request, may_shrink: true, cause };
    let caller = if args.dry_run { Caller::DryRun } else { Caller::Operator };
    let step = |waiting: &Outcome| format!("{}: {}", scale.group, waiting.message);
    let ctx = context(&session, session.table.clone(), caller);
    let mut poller = Poller::new(if args.wait { args.timeout } else { Duration::ZERO });
    capacity::scale(&ctx, &scale, async |waiting: &Outcome| poller.wait(&step(waiting)).await).await;
    output::finish(&ctx.take_reply(), args.format)
}

/// The engine for a command that needs no deployment.
pub(super) fn context(session: &Session, table: Option<String>, caller: Caller) -> Context<'_, Aws> {
    Context::new(&session.aws, Job::Capacity, session.scope.clone(), Settings { table, ..Settings::default() }, caller)
}

/// Waits between the polls of a command, and shows what it is waiting for.
pub(super) struct Poller {
    deadline: Instant,
    interval: Duration,
    progress: Option<Progress>,
}

impl Poller {
    pub fn new(timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout, interval: FIRST_POLL, progress: None }
    }

    /// False if the time is over.
    pub async fn wait(&mut self, step: &str) -> bool {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if !left.is_zero() {
            self.progress.get_or_insert_with(|| Progress::start(step)).step(step);
            tokio::time::sleep(self.interval.min(left)).await;
            self.interval = LONGEST_POLL.min(self.interval * 2);
        }
        !left.is_zero()
    }
}
