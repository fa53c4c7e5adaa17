//! `remediator replay`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use jiff::Timestamp;
use remediator_core::event::Input;
use remediator_core::reason::Status;
use remediator_core::scope::Job;
use remediator_core::settings::{self, Mode};
use remediator_engine::jobs::{Command, dispatch};
use remediator_engine::{Caller, invoke};
use serde_json::Value;

use crate::account::{AwsArgs, DeploymentKind};
use crate::input;
use crate::output::{self, Exit, Format};

/// Lambda takes no event over 1 MiB. This leaves room for indentation, escapes and UTF-16.
const MAX_MIB: u64 = 8;
/// The timeout of a deployed function.
const TIMEOUT: Duration = Duration::from_mins(5);

/// Show what a function would do with one event, and with --yes do it
///
/// It runs the function's own code with your rights, and the settings of the function's last sweep.
/// Tags, limits, a pause and observe mode apply as they do to the function.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  remediator replay event.json
  remediator replay letter.json --table remediator --yes
  echo '{"action":"sweep"}' | remediator replay - --job volumes --table remediator"#)]
pub struct Args {
    /// An event, or what `aws sqs receive-message` gave for one dead letter; - for standard input
    file: PathBuf,
    /// The function to give it to, where the event does not say: capacity, volumes or launches
    #[arg(long)]
    job: Option<Job>,
    /// Make the changes
    #[arg(long, requires = "table")]
    yes: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    aws: AwsArgs,
    /// The deployment's DynamoDB table. Without it, the plan is made as if nothing were recorded
    #[arg(long, value_name = "NAME", env = settings::TABLE)]
    table: Option<String>,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(!(args.yes && args.table.as_deref() == Some("")), "--yes needs a --table, and its name is empty");
    let payload = read(&args.file).with_context(|| format!("{} cannot be replayed", input::name(&args.file)))?;
    let input = Input::parse(&payload)?;
    let job =
        args.job.or(Job::for_input(&input)).context("this input does not say which function it is for; pass --job")?;
    // A sweep would write a heartbeat, which hides that the function's own sweeps have stopped.
    let is_sweep = input == Input::Sweep || matches!(&input, Input::Event(event) if event.is_scheduled_event());
    ensure!(!(args.yes && is_sweep), "a sweep can only be planned here; the function's next one applies it");

    let session = args.aws.connect(args.table).await?;
    // Run as the function and not as an operator, so that the mode and the pause apply.
    let caller = match session.heartbeat(job).await? {
        Some(heartbeat) if args.yes => {
            session.aws.set_time_left(TIMEOUT);
            Caller::Lambda { name: heartbeat.function, deadline: Timestamp::now() + TIMEOUT }
        }
        _ => Caller::DryRun,
    };
    let mut ctx = session.run(job, caller).await?;
    ctx.operator = Some(session.caller.clone());
    // Only the hub's function applies the member's mode, the account's pause and the organization's limit.
    let is_hub = matches!(session.deployment_kind().await?, DeploymentKind::Hub { .. });
    ensure!(!(args.yes && is_hub), "this table is a hub's; to apply the event, invoke its function with it");
    let invocation =
        invoke(&ctx, &payload, async |ctx, input| dispatch(ctx, Command::Handle(input)).await.map(drop)).await;
    let exit = output::finish(&invocation.reply, args.format)?;
    if invocation.reply.outcomes.is_empty() {
        anstream::eprintln!("The {job} function has nothing to do.");
    } else if invocation.reply.count(Status::Planned) > 0 {
        match ctx.settings.mode {
            Mode::Enforce if is_sweep || is_hub => anstream::eprintln!("\nNothing was changed."),
            Mode::Enforce => anstream::eprintln!("\nNothing was changed. Add --yes to apply this."),
            Mode::Observe => anstream::eprintln!(
                "\nNothing was changed. --yes applies this only where the {job} function last swept in enforce mode."
            ),
        }
    }
    Ok(exit)
}

/// The event itself, out of its SQS message if it is in one.
fn read(file: &Path) -> anyhow::Result<Value> {
    let bytes = input::read(file, MAX_MIB)?;
    let document: Value = serde_json::from_str(&input::decode(&bytes)).context("it is not JSON")?;
    let Some(messages) = document.get("Messages").and_then(Value::as_array) else { return Ok(document) };
    let [message] = &messages[..] else { bail!("it holds {} messages, and replay takes one", messages.len()) };
    let body = message.get("Body").and_then(Value::as_str).context("its message has no Body")?;
    serde_json::from_str(body).context("its message's Body is not JSON")
}
