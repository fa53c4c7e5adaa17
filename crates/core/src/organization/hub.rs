//! What a job needs to know when a hub runs it for a member account.

use super::member::Membership;
use crate::scope::Scope;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hub {
    /// The hub's own account and region. A pause stored there stops every member.
    pub scope: Scope,
    pub max_deletes_per_day: Option<u32>,
    /// The role that the function has assumed in the member. `None` in the CLI.
    pub member_role: Option<String>,
    pub membership: Membership,
}

/// The key prefix of the records that are about the whole organization: the hub's heartbeat and notices, the
/// members, the pauses of single accounts, and the shared daily limit. The hub's own account can be a member, so
/// its scope cannot hold them.
pub fn records_scope() -> Scope {
    Scope { partition: String::new(), account: "organization".to_owned(), region: "all".to_owned() }
}

/// In [`account_scope`], the id of a copy of the operator's pause of the account. The pause itself shares a partition
/// with those of other accounts, so a team may not read it. No function reads the copy, which the team can change.
pub const ACCOUNT_PAUSE_COPY: &str = "hub";

/// The key prefix of the records that are about one member account in all its regions: the pause that the account
/// has set itself, and the history of its pauses.
pub fn account_scope(account: &str) -> Scope {
    Scope { account: account.to_owned(), ..records_scope() }
}
