//! Reaching the member accounts of a hub from the CLI.

use std::collections::BTreeSet;

use anyhow::{Context as _, anyhow, ensure};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use remediator_aws::RoleSession;
use remediator_core::organization::account::{parse_account_id, parse_external_id, parse_role_name, session_name};
use remediator_core::organization::member::{MemberId, MemberState};
use remediator_core::scope::{Job, Scope};
use remediator_core::text;
use remediator_engine::{AwsError, CONCURRENCY};

use crate::account::Session;

const ROLE_VARIABLE: &str = "REMEDIATOR_ROLE";

/// For a command that uses only the hub's table.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Organization")]
pub struct AccountArg {
    /// One member account, if the table is a hub's. --region is then the hub's region
    #[arg(long, value_name = "ID", value_parser = parse_account_id)]
    pub account: Option<String>,
}

/// For a command that also reads or changes the member's resources.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Organization")]
pub struct MemberArgs {
    #[command(flatten)]
    pub filter: AccountArg,
    /// The role to assume in a member account
    #[arg(long, value_name = "NAME", env = ROLE_VARIABLE, value_parser = parse_role_name)]
    pub role: Option<String>,
    #[command(flatten)]
    external_id: ExternalIdArg,
}

/// For every command that has `--role`.
#[derive(clap::Args, Clone, Debug)]
pub struct ExternalIdArg {
    /// The external id that the trust policy of --role requires, if any
    #[arg(long, value_name = "ID", env = "REMEDIATOR_EXTERNAL_ID", hide_env_values = true, value_parser = parse_external_id)]
    external_id: Option<String>,
}

impl AccountArg {
    /// The accounts and regions that have records in the table: those of `--account`, or else all.
    pub async fn scopes(&self, session: &Session) -> anyhow::Result<Vec<Scope>> {
        if session.is_team() {
            session.check_own_account(self.account.as_deref())?;
            let swept = session.own_sweeps().await?.into_keys().map(|(region, _)| region);
            let regions: BTreeSet<_> = swept.chain([session.scope.region.clone()]).collect();
            return Ok(regions.into_iter().map(|region| Scope { region, ..session.scope.clone() }).collect());
        }
        let listings =
            try_join_all(Job::ALL.map(async |job| session.hub_store(job).list::<MemberState>().await)).await?;
        let mut ids: BTreeSet<_> = listings.iter().flatten().filter_map(|(id, _)| MemberId::parse(id)).collect();
        ids.insert(MemberId { account: session.scope.account.clone(), region: session.scope.region.clone() });
        if let Some(account) = &self.account {
            ids.retain(|id| id.account == *account);
            ensure!(!ids.is_empty(), "no hub has served account {account} with the table {}", session.table_arn());
        }
        Ok(ids.iter().map(|id| id.scope(&session.scope)).collect())
    }
}

/// Whether the resource can be in this account and region. Only an ARN can rule that out.
pub fn may_hold(scope: &Scope, resource: &str) -> bool {
    // A snapshot's ARN holds no account.
    Scope::from_arn(resource)
        .is_none_or(|arn| arn.region == scope.region && ["", &scope.account].contains(&arn.account.as_str()))
}

impl MemberArgs {
    /// Where to look for a resource: here, or in the members of a hub that `--account` or an ARN names.
    pub async fn connect_for(&self, session: &Session, resource: &str) -> anyhow::Result<Vec<Session>> {
        if self.filter.account.is_none() && may_hold(&session.scope, resource) {
            return Ok(vec![session.member(session.scope.clone(), None)]);
        }
        let mut scopes = self.filter.scopes(session).await?;
        scopes.retain(|scope| may_hold(scope, resource));
        if let Some(Scope { account: other_account, region: other_region, .. }) = Scope::from_arn(resource) {
            let Scope { account, region, .. } = &session.scope;
            ensure!(
                !scopes.is_empty(),
                "that ARN is in account {other_account} in {other_region}, and the credentials are for {account} in {region}"
            );
            ensure!(scopes.len() == 1, "that ARN names no account: pass --account");
        }
        self.connect_enabled(session, scopes).await
    }

    /// Leaves out the regions that the account has not enabled.
    pub async fn connect_enabled(&self, session: &Session, scopes: Vec<Scope>) -> anyhow::Result<Vec<Session>> {
        let mut members = Vec::new();
        for scope in scopes {
            let member = self.connect(session, scope).await?;
            if member.hub.is_none() || member.aws.is_region_enabled().await? {
                members.push(member);
            }
        }
        Ok(members)
    }

    /// A session for the member's resources and its records in the hub's table.
    pub async fn connect(&self, session: &Session, scope: Scope) -> anyhow::Result<Session> {
        if scope.account == session.scope.account {
            return Ok(session.member(scope, None));
        }
        let role = self.role.as_deref().with_context(|| {
            format!("account {} needs a role to assume: pass --role or set {ROLE_VARIABLE}", scope.account)
        })?;
        let assumed = session.assume_role(&scope, role, &self.external_id).await;
        let assumed = assumed.map_err(|error| anyhow!("account {} cannot be reached: {error}", scope.account))?;
        Ok(session.member(scope, Some(&assumed)))
    }
}

impl Session {
    /// The role session has the caller's name, so that the member's CloudTrail shows who made each call.
    pub async fn assume_role(&self, member: &Scope, role: &str, id: &ExternalIdArg) -> Result<RoleSession, AwsError> {
        self.aws.assume_role(member, role, &session_name(&self.caller), id.external_id.as_deref()).await
    }

    /// Reads the records of each scope, in order. `read` must use only the table: no role is assumed.
    pub async fn read_each<T>(&self, scopes: &[Scope], read: impl AsyncFn(&Session) -> T) -> Vec<T> {
        let read_one = async |scope: &Scope| read(&self.member(scope.clone(), None)).await;
        stream::iter(scopes).map(read_one).buffered(CONCURRENCY).collect().await
    }
}

/// `us-east-1 and eu-west-1`
pub fn regions(sessions: &[Session]) -> String {
    text::join_and(sessions.iter().map(|session| &session.scope.region))
}
