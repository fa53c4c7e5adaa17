//! The accounts of an AWS Organization, and their roles.

use std::collections::{BTreeMap, BTreeSet};

use aws_credential_types::Credentials;
use aws_sdk_organizations::types::{self as organizations, AccountState};
use remediator_core::organization::account::{Account, Selection};
use remediator_core::scope::Scope;
use remediator_engine::{AwsError, ErrorKind};

use crate::client::Aws;
use crate::convert::required;

/// Account names by id.
type Accounts = BTreeMap<String, Option<String>>;

impl Aws {
    /// The active accounts of a selection, by id. A selection of only account ids needs no call.
    pub async fn accounts(&self, selection: &Selection) -> Result<Vec<Account>, AwsError> {
        let (accounts, errors) = self.list_accounts(selection).await;
        errors.into_iter().next().map_or(Ok(accounts), Err)
    }

    /// As [`Aws::accounts`], but a unit that cannot be listed does not stop the others. Its id is its error's subject.
    ///
    /// If an excluded unit cannot be listed or does not exist, any account may be one to exclude, so none is returned.
    pub async fn list_accounts(&self, selection: &Selection) -> (Vec<Account>, Vec<AwsError>) {
        let (mut excluded, mut visited) = (Accounts::new(), BTreeSet::new());
        let mut errors = self.read_units(&selection.excluded_units, &mut visited, &mut excluded).await;
        // A child unit that was deleted during the listing was empty.
        errors.retain(|error| error.kind != ErrorKind::NotFound || selection.excluded_units.contains(&error.subject));
        if !errors.is_empty() {
            return (Vec::new(), errors);
        }
        let mut accounts: Accounts = selection.accounts.iter().map(|id| (id.clone(), None)).collect();
        if selection.is_whole_organization() {
            let send = |token| self.organizations().list_accounts().set_next_token(token).send();
            let listed = self.paginate("organizations:ListAccounts", "the organization", send, |page| {
                add_active(&mut accounts, page.accounts).map(|()| page.next_token)
            });
            errors.extend(listed.await.err());
        }
        errors.extend(self.read_units(&selection.units, &mut visited, &mut accounts).await);
        accounts.retain(|id, _| !excluded.contains_key(id) && !selection.excluded_accounts.contains(id));
        (accounts.into_iter().map(|(id, name)| Account { id, name }).collect(), errors)
    }

    /// Adds the accounts at any depth under these units, apart from the units that were already visited.
    async fn read_units(
        &self,
        units: &BTreeSet<String>,
        visited: &mut BTreeSet<String>,
        accounts: &mut Accounts,
    ) -> Vec<AwsError> {
        // The listings are not recursive. They run one at a time, because Organizations has low rate limits.
        let (mut pending, mut errors) = (Vec::from_iter(units.clone()), Vec::new());
        while let Some(unit) = pending.pop() {
            if visited.insert(unit.clone()) {
                match self.read_unit(&unit, accounts).await {
                    Ok(children) => pending.extend(children),
                    Err(error) => errors.push(error),
                }
            }
        }
        errors
    }

    /// Adds the accounts that are directly in a unit, and returns its child units.
    async fn read_unit(&self, unit: &str, accounts: &mut Accounts) -> Result<Vec<String>, AwsError> {
        const LIST_UNITS: &str = "organizations:ListOrganizationalUnitsForParent";
        let client = self.organizations();
        let send = |token| client.list_accounts_for_parent().parent_id(unit).set_next_token(token).send();
        self.paginate("organizations:ListAccountsForParent", unit, send, |page| {
            add_active(accounts, page.accounts).map(|()| page.next_token)
        })
        .await?;
        let mut children = Vec::new();
        let send = |token| client.list_organizational_units_for_parent().parent_id(unit).set_next_token(token).send();
        self.paginate(LIST_UNITS, unit, send, |page| {
            for child in page.organizational_units.into_iter().flatten() {
                children.push(required(child.id, LIST_UNITS, "Id")?);
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(children)
    }

    pub async fn account_name(&self, id: &str) -> Result<Option<String>, AwsError> {
        let send = || self.organizations().describe_account().account_id(id).send();
        Ok(self.call("organizations:DescribeAccount", id, send).await?.account.and_then(|account| account.name))
    }

    /// The credentials last an hour, and are valid in every region that the member has enabled.
    pub async fn assume_role(
        &self,
        member: &Scope,
        role: &str,
        session: &str,
        external_id: Option<&str>,
    ) -> Result<RoleSession, AwsError> {
        const OPERATION: &str = "sts:AssumeRole";
        let arn = format!("arn:{}:iam::{}:role/{role}", member.partition, member.account);
        let request = self.sts().assume_role().role_arn(&arn).role_session_name(session);
        let send = || request.clone().set_external_id(external_id.map(str::to_owned)).send();
        let keys = required(self.call(OPERATION, &arn, send).await?.credentials, OPERATION, "Credentials")?;
        let token = Some(keys.session_token);
        Ok(RoleSession(Credentials::new(keys.access_key_id, keys.secret_access_key, token, None, "AssumeRole")))
    }

    /// The member's clients. Without a role session they use the caller's own credentials.
    pub fn in_member(&self, member: &Scope, session: Option<&RoleSession>) -> Self {
        self.with_member_credentials(member, session.map(|session| session.0.clone()))
    }

    /// The tags of a role in this account. A role has 50 tags at most, which fit in one page.
    pub async fn role_tags(&self, role: &str) -> Result<Vec<(String, String)>, AwsError> {
        let name = role.rsplit_once('/').map_or(role, |(_path, name)| name);
        let reply = self.call("iam:ListRoleTags", role, || self.iam().list_role_tags().role_name(name).send()).await?;
        Ok(reply.tags.into_iter().map(|tag| (tag.key, tag.value)).collect())
    }

    /// For credentials that are known to be valid. A region that is not enabled rejects them as invalid.
    pub async fn is_region_enabled(&self) -> Result<bool, AwsError> {
        match self.identity().await {
            Err(error) if error.code == AwsError::NO_CREDENTIALS => Ok(false),
            other => other.map(|_| true),
        }
    }
}

/// The temporary credentials of a role in a member account.
pub struct RoleSession(Credentials);

fn add_active(accounts: &mut Accounts, page: Option<Vec<organizations::Account>>) -> Result<(), AwsError> {
    const OPERATION: &str = "organizations:ListAccounts";
    for account in page.into_iter().flatten() {
        if required(account.state, OPERATION, "State")? == AccountState::Active {
            accounts.insert(required(account.id, OPERATION, "Id")?, account.name);
        }
    }
    Ok(())
}
