//! Finds the change that the argument of `undo` names, and connects to its account.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, anyhow, bail, ensure};
use remediator_core::change::{Change, PauseChange};
use remediator_core::ids::{ChangeId, VolumeId};
use remediator_core::scope::{Job, Scope, short_name};
use remediator_core::text::{escape_block, escape_line, join_and};
use remediator_core::volumes::event::ec2_id;
use remediator_core::volumes::retention::state::DELETE_VOLUME;
use remediator_engine::volumes::{self, VolumesApi};
use remediator_engine::{Caller, History};

use super::history;
use crate::account::Session;
use crate::members::{MemberArgs, may_hold};
use crate::names;

/// A change id, or any name that `history` takes.
pub async fn find(session: &Session, members: &MemberArgs, name: &str) -> anyhow::Result<(Session, Change)> {
    let (id, region) = (ChangeId::from(name), &session.scope.region);
    if let Some(job) = id.job() {
        if let Some(found) = by_id(session, members, &id).await? {
            return Ok(found);
        }
        let is_pause = session.store(job).get::<PauseChange>(name).await?.is_some();
        ensure!(!is_pause, "{id} is a pause or a resume; run `remediator resume` or `remediator pause` to reverse it");
    }
    let volume = ec2_id(name, "vol-").map(VolumeId::from);
    let jobs: &[_] = if volume.is_some() { &[Job::Volumes] } else { &Job::ALL };
    let entries = history::of_name(session, &members.filter.scopes(session).await?, jobs, name).await?.entries;
    let found = match newest(name, &entries)? {
        // The entry's own partition decides the account, and not what the entry says.
        Some(change) => by_id(session, members, &change.id).await?,
        None => None,
    };
    match (found, volume) {
        (Some((member, change)), _) if change.job != Job::Volumes => {
            let full = short_name(&change.resource);
            if full != name && names::cluster(name).is_some() {
                let existing = names::complete(&member, name).await?;
                ensure!(existing == full, "no change of {existing} is recorded; for {full}, give its full name");
            }
            Ok((member, change))
        }
        (Some((member, change)), _) if change.action == DELETE_VOLUME => Ok((member, change)),
        (Some((member, change)), _) => match short_name(&change.resource).into() {
            volume if member.aws.volume(&volume).await?.is_some_and(|it| it.exists()) => Ok((member, change)),
            volume => from_recycle_bin(member, &volume).await,
        },
        (None, Some(volume)) => from_recycle_bin(account_of(session, members, name).await?, &volume).await,
        (None, None) if id.job().is_some() => {
            bail!("no change {} is recorded in {region}; `remediator history` lists them", escape_line(name))
        }
        (None, None) => bail!(
            "{name:?} is not a change id, and no resource of that name has a change to undo in {region}; \
             `remediator history` lists them"
        ),
    }
}

/// The newest change of the one resource that the entries are about. A change that was undone still counts, so that
/// a second run does not go on to an earlier change. `entries` is newest first.
fn newest<'c>(name: &str, entries: &'c [Change]) -> anyhow::Result<Option<&'c Change>> {
    let mut by_resource = BTreeMap::new();
    for change in entries.iter().filter(|change| change.is_undo_target()) {
        let place = Scope::from_arn(&change.resource).map(|scope| (scope.account, scope.region));
        by_resource.entry((short_name(&change.resource), place)).or_insert(change);
    }
    if by_resource.len() > 1 {
        let line = |it: &&Change| format!("\n  {}  {}  {}", it.id, short_name(&it.resource), it.action);
        let lines: String = by_resource.values().map(line).collect();
        let lines = escape_block(&lines);
        bail!("{name:?} names {} resources; undo each by the id of its newest change:{lines}", by_resource.len());
    }
    Ok(by_resource.into_values().next())
}

/// Searches every account and region that the table has, and connects to the one with the change.
async fn by_id(session: &Session, members: &MemberArgs, id: &ChangeId) -> anyhow::Result<Option<(Session, Change)>> {
    let Some(job) = id.job() else { return Ok(None) };
    let scopes = members.filter.scopes(session).await?;
    let read = async |member: &Session| History(&member.store(job)).get(id).await;
    let mut found = Vec::new();
    for (stored, scope) in session.read_each(&scopes, read).await.into_iter().zip(scopes) {
        found.extend(stored?.map(|stored| (scope, stored.value)));
    }
    // A team can write an entry with the id of another account's.
    let accounts: BTreeSet<_> = found.iter().map(|(scope, _)| &scope.account).collect();
    ensure!(accounts.len() <= 1, "accounts {} each have such an entry: pass --account", join_and(&accounts));
    let Some((scope, change)) = found.into_iter().next() else { return Ok(None) };
    Ok(Some((members.connect(session, scope).await?, change)))
}

/// EC2 deletes a `with-instance` volume, so no entry records that.
async fn from_recycle_bin(member: Session, volume: &VolumeId) -> anyhow::Result<(Session, Change)> {
    let change = volumes::change_from_recycle_bin(&member.run(Job::Volumes, Caller::DryRun).await?, volume).await?;
    let region = &member.scope.region;
    let change = change.with_context(|| {
        format!("no deletion of {volume} is recorded in {region}, and Recycle Bin does not show it")
    })?;
    Ok((member, change))
}

/// The account that `--account` names, or the caller's own, in the caller's region. An ARN names its own.
async fn account_of(session: &Session, members: &MemberArgs, name: &str) -> anyhow::Result<Session> {
    let account = members.filter.account.as_ref().unwrap_or(&session.scope.account).clone();
    let scope = Scope { account, ..session.scope.clone() };
    match may_hold(&scope, name) {
        true => members.connect(session, scope).await,
        false => members.connect_for(session, name).await?.pop().context("the account has not enabled that region"),
    }
}

/// `session` has no table, so with `--account` its region is the snapshot's.
pub async fn from_snapshot(session: &Session, members: &MemberArgs, id: &str) -> anyhow::Result<(Session, Change)> {
    let member = account_of(session, members, id).await?;
    let change = volumes::change_from_snapshot(&member.run(Job::Volumes, Caller::DryRun).await?, &id.into()).await?;
    Ok((member, change.map_err(|why| anyhow!("{id} is not a remediator snapshot that can be restored: {why}"))?))
}
