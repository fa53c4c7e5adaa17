//! `remediator forget`

use anyhow::ensure;
use jiff::Timestamp;
use remediator_core::change::Change;
use remediator_core::organization::account::parse_account_id;
use remediator_core::organization::member::{MISSED_SWEEPS, MemberState};
use remediator_core::organization::reason::{ACCOUNT_FORGOTTEN, ACCOUNT_STILL_SERVED, UNFINISHED_WORK};
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::scope::{Job, short_name};
use remediator_core::text;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::retention::state::SnapshotRecord;
use remediator_engine::{Error, History};

use crate::account::{DeploymentArgs, Session};
use crate::member_records::{MemberRecord, MemberRecords};
use crate::output::{self, Exit, Format};
use crate::pauses;

/// Keeps a history entry far below the size limit of an item.
const MAX_SUMMARY_BYTES: usize = 64 * 1024;

/// Stop reporting an account that has left a hub, or whose role was removed
///
/// It applies to each function and region in which the hub no longer serves the account or cannot reach it. No record
/// is deleted, so the history stays, and the account continues where it stopped if it returns.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator forget --account 444455556666

Exit status: 0 if the account was forgotten, 1 if it has unfinished work, 2 for an error.")]
pub struct Args {
    /// The member account
    #[arg(long, value_name = "ID", value_parser = parse_account_id)]
    account: String,
    /// Forget it even if it has sleeping groups, snapshots or unchecked deletions. They are listed in the history
    #[arg(long)]
    force: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let (session, account) = (args.deployment.connect().await?, &args.account);
    session.refuse_team()?;
    let MemberRecords { readable, unreadable: mut outcomes } = MemberRecords::read(&session, Some(account)).await?;
    let is_known = !readable.is_empty() || !outcomes.is_empty();
    ensure!(is_known, "no hub has served account {account} with the table {}", session.table_arn());
    let (mut ended, mut served) = (Vec::new(), Vec::new());
    for record in &readable {
        let list = if has_ended(&session, record).await? { &mut ended } else { &mut served };
        list.push(record);
    }
    ensure!(
        !ended.is_empty() || !outcomes.is_empty(),
        "the hub still serves account {account}; add it to exclude_accounts, and wait for each function's next sweep"
    );
    for record in &ended {
        outcomes.extend(unfinished_work(&session.member(record.scope.clone(), None), record.job).await?);
    }
    if !outcomes.is_empty() && !args.force {
        let exit = output::finish(&Reply { outcomes, ..Reply::default() }, args.format)?;
        anstream::eprintln!("\nNothing was forgotten. To leave these as they are, add --force.");
        return Ok(exit);
    }
    for job in Job::ALL {
        let records: Vec<_> = ended.iter().copied().filter(|record| record.job == job).collect();
        if let Some(first) = records.first() {
            let unfinished: Vec<_> = outcomes.iter().filter(|outcome| outcome.job == job).collect();
            let message = format!("The {job} function no longer reports account {account} in {}.", regions(&records));
            let outcome = Outcome::new(job, first.scope.account_arn(), ACCOUNT_FORGOTTEN, message);
            forget(&session, job, &records, &unfinished).await?;
            outcomes.push(outcome);
        }
        let records: Vec<_> = served.iter().copied().filter(|record| record.job == job).collect();
        if let Some(first) = records.first() {
            let message = format!("The {job} function still serves account {account} in {}.", regions(&records));
            outcomes.push(Outcome::new(job, first.scope.account_arn(), ACCOUNT_STILL_SERVED, message));
        }
    }
    let exit = output::finish(&Reply { outcomes, ..Reply::default() }, args.format)?;
    Ok(if exit == Exit::Error { exit } else { Exit::Clean })
}

/// A function that is off has no sweep in which it could record that the account has left.
async fn has_ended(session: &Session, MemberRecord { job, state, .. }: &MemberRecord) -> Result<bool, Error> {
    let oldest = Timestamp::now() - job.spec().sweep_interval * MISSED_SWEEPS;
    let is_off = session.last_sweep(*job).await?.is_none_or(|heartbeat| heartbeat.at < oldest);
    Ok(is_off || state.served_since.is_none() || state.unreachable.is_some())
}

/// What the function would still have done in the account and region. A record that cannot be read may be such work.
async fn unfinished_work(member: &Session, job: Job) -> Result<Vec<Outcome>, Error> {
    match job {
        Job::Capacity => Ok(pauses::left_asleep(member).await),
        Job::Volumes => unfinished_deletions(member).await,
        Job::Launches => Ok(Vec::new()),
    }
}

async fn unfinished_deletions(member: &Session) -> Result<Vec<Outcome>, Error> {
    let (store, scope, mut outcomes) = (member.store(Job::Volumes), &member.scope, Vec::new());
    let outcome = |resource: String, message: String, fix: &str| {
        Outcome::new(Job::Volumes, resource, UNFINISHED_WORK, message).with_fix(fix)
    };
    for stored in store.list::<SnapshotRecord>().await?.into_values() {
        outcomes.push(match stored.map(|stored| stored.value) {
            Ok(SnapshotRecord { volume, snapshot, .. }) => {
                let name = snapshot.map_or("A snapshot".to_owned(), |id| format!("The snapshot {id}"));
                let message =
                    format!("{name} of this volume in {} will not expire, so it keeps its cost.", scope.region);
                outcome(volume.arn(scope), message, "Delete the snapshot when the volume is no longer needed.")
            }
            Err(error) => error.outcome(Job::Volumes, &scope.account_arn()),
        });
    }
    for (id, stored) in store.list::<OrphanState>().await? {
        match stored {
            Ok(stored) => outcomes.extend(stored.value.deleted.map(|deleted| {
                let message = format!("The deletion in {} has not been checked against CloudTrail.", scope.region);
                let fix = "Ask the volume's owner whether the volume was still needed.";
                outcome(scope.arn("ec2", format!("volume/{id}")), message, fix).with_change(deleted.change)
            })),
            Err(error) => outcomes.push(error.outcome(Job::Volumes, &scope.account_arn())),
        }
    }
    Ok(outcomes)
}

/// The history entry comes first, so that nothing is forgotten without one.
async fn forget(session: &Session, job: Job, records: &[&MemberRecord], unfinished: &[&Outcome]) -> Result<(), Error> {
    let records: Vec<_> = records.iter().filter(|record| record.state != record.state.forgotten()).collect();
    let Some(first) = records.first() else { return Ok(()) };
    let mut summary = format!("Forgot the {job} function in account {}.", first.scope.account);
    summary.extend(unfinished.iter().map(|it| format!(" {}: {}", short_name(&it.resource), it.message)));
    let change = Change {
        summary: text::truncate(&summary, MAX_SUMMARY_BYTES).into_owned(),
        cause: format!("{} ran `remediator forget`", session.caller),
        ..Change::new(job, &session.table_arn(), "forget", Timestamp::now())
    };
    History(&session.account_store(job, &first.scope.account)).record_pause(change).await?;
    for record in records {
        // If the account has returned meanwhile, the function's next sweep clears the mark.
        session.hub_store(job).update(&record.id, |last| last.map(MemberState::forgotten)).await?;
    }
    Ok(())
}

fn regions(records: &[&MemberRecord]) -> String {
    text::join_and(records.iter().map(|record| &record.scope.region))
}
