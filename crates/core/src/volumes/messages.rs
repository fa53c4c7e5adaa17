//! What the outcomes of every reconciler of volumes share.

use crate::call::Stale;
use crate::fix::Fix;
use crate::ids::VolumeId;
use crate::outcome::Outcome;
use crate::plan::Env;
use crate::reason::{CLAIMED, Reason};
use crate::scope::{Job, Scope};
use crate::settings::Settings;
use crate::volumes::reason::RECHECK_DIFFERED;
use crate::{command, text};

/// Creates the outcomes of one volume.
#[derive(Clone, Copy)]
pub struct Messages<'a> {
    pub scope: &'a Scope,
    pub settings: &'a Settings,
    pub id: &'a VolumeId,
}

pub(super) fn messages<'a>(id: &'a VolumeId, env: Env<'a>) -> Messages<'a> {
    Messages { scope: env.scope, settings: env.settings, id }
}

impl Messages<'_> {
    pub(super) fn attempt_in_progress(&self) -> Outcome {
        self.outcome(CLAIMED, "Another invocation is changing the volume.")
    }

    pub(super) fn attempt_cancelled(&self, Stale(what): Stale) -> Outcome {
        self.outcome(RECHECK_DIFFERED, format!("Not changed, because {what} just before the call."))
    }

    pub fn outcome(&self, reason: Reason, message: impl AsRef<str>) -> Outcome {
        Outcome::new(Job::Volumes, self.id.arn(self.scope), reason, message)
    }

    /// An `aws ec2` command for this region. The arguments must already be quoted.
    pub(super) fn ec2(&self, arguments: std::fmt::Arguments<'_>) -> Fix {
        command::aws(&self.scope.region, format_args!("ec2 {arguments}"))
    }

    pub(super) fn tag_command(&self, resource: &str, key: &str) -> Fix {
        self.ec2(format_args!("create-tags --resources {} --tags Key={key},Value=true", text::shell_quote(resource)))
    }
}
