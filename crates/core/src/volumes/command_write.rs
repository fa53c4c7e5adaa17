//! The writes of `opt-in` and `keep`. These commands need no table, so they store no attempt and no history.

use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;
use crate::call::CallResult;
use crate::gate::Gate;
use crate::ids::VolumeId;
use crate::outcome::Outcome;
use crate::plan::{Env, Plan, Report};
use crate::record::Record;
use crate::retry::AT_ONCE;
use crate::scope::Job;
use crate::text::pluralize;
use crate::volumes::delete_on_termination::AttachmentId;
use crate::volumes::messages::messages;
use crate::volumes::reason::VOLUME_TAGGED;
use crate::volumes::tagging::NewTag;
use crate::write::{Write, WriteSpec};

pub const KEEP_CAUSE: &str = "a person ran `remediator keep`";

pub enum CommandWrite<'a> {
    /// The last read removes each volume for which the tag is no longer right.
    CreateTags(&'a NewTag, &'a mut Vec<VolumeId>),
    UnsetDeleteOnTermination(&'a VolumeId, &'a AttachmentId),
}

/// The executor's state for one call. It stays in memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TagBatch;

impl Record for TagBatch {
    const KIND: &'static str = "tag-batch";
}

impl Write for CommandWrite<'_> {
    type State = TagBatch;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        match self {
            Self::CreateTags(..) => WriteSpec::new("ec2:CreateTags", "tag the volumes", AT_ONCE),
            Self::UnsetDeleteOnTermination(..) => {
                WriteSpec::new("ec2:ModifyInstanceAttribute", "unset DeleteOnTermination", AT_ONCE)
            }
        }
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let outcome = match self {
            Self::CreateTags(_, ids) => {
                let message = format!("Would tag {}.", pluralize(ids.len(), "volume"));
                Outcome::new(Job::Volumes, env.scope.account_arn(), VOLUME_TAGGED, message)
            }
            Self::UnsetDeleteOnTermination(id, attachment) => messages(id, env).unset_intent(attachment, KEEP_CAUSE),
        };
        gate.blocked_report(outcome, None, env)
    }

    fn attempt(&self, _: &TagBatch) -> Option<Attempt> {
        None
    }

    fn store(&self, _: Option<TagBatch>, _: Attempt, _: Env<'_>) -> TagBatch {
        TagBatch
    }

    fn finish(&self, _: TagBatch, result: &CallResult<()>, env: Env<'_>) -> Plan<TagBatch> {
        match (result, self) {
            (CallResult::Ok(()), Self::CreateTags(tag, ids)) => {
                ids.iter().map(|id| tag.added(messages(id, env))).fold(Plan::new(None), Plan::report)
            }
            (CallResult::Ok(()), Self::UnsetDeleteOnTermination(id, attachment)) => {
                Plan::new(None).report(messages(id, env).unset_done(attachment, KEEP_CAUSE))
            }
            _ => Plan::new(None),
        }
    }
}
