//! What a hub's functions have recorded about its accounts and regions.

use futures_util::future::try_join_all;
use remediator_core::organization::member::{MemberId, MemberState};
use remediator_core::outcome::Outcome;
use remediator_core::scope::{Job, Scope};
use remediator_engine::{Error, RecordMap};

use crate::account::Session;

/// One function in one account and region.
pub struct MemberRecord {
    pub job: Job,
    pub id: String,
    pub scope: Scope,
    pub state: MemberState,
}

#[derive(Default)]
pub struct MemberRecords {
    /// By function, account and region.
    pub readable: Vec<MemberRecord>,
    pub unreadable: Vec<Outcome>,
}

impl MemberRecords {
    /// Those of one account, or of all.
    pub async fn read(session: &Session, only: Option<&str>) -> Result<Self, Error> {
        let list = async |job| match session.is_team() {
            // The records of all members share a partition, which a team may not read.
            true => Ok(RecordMap::new()),
            false => session.hub_store(job).list_prefix::<MemberState>(only.unwrap_or_default()).await,
        };
        let mut records = Self::default();
        for (job, listing) in Job::ALL.into_iter().zip(try_join_all(Job::ALL.map(list)).await?) {
            for (id, stored) in listing {
                let Some(scope) = MemberId::parse(&id).map(|id| id.scope(&session.scope)) else { continue };
                match stored {
                    Ok(stored) => records.readable.push(MemberRecord { job, id, scope, state: stored.value }),
                    Err(error) => records.unreadable.push(error.outcome(job, &scope.account_arn())),
                }
            }
        }
        Ok(records)
    }
}
