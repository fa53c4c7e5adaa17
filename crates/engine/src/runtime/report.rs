//! Collects an invocation's outcomes, and logs each one.

use std::collections::BTreeMap;

use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::Status;

/// For each of the six statuses, so that many outcomes of one status cannot displace the others, and so that a reply
/// stays under Lambda's 6 MB even if escaping doubles it.
const REPLY_BYTES_PER_STATUS: usize = 448 * 1024;
/// An outcome's field names, job, status, reason and change id.
const FIXED_BYTES: usize = 160;

pub(crate) struct OutcomeCollector {
    reply: Reply,
    /// Bytes so far, where the reply has a limit.
    used: Option<BTreeMap<Status, usize>>,
}

impl OutcomeCollector {
    pub(crate) fn new(limited: bool) -> Self {
        Self { reply: Reply::default(), used: limited.then(BTreeMap::new) }
    }

    pub(crate) fn add(&mut self, outcome: Outcome) {
        log(&outcome);
        if let Some(used) = &mut self.used {
            let used = used.entry(outcome.status).or_default();
            *used += FIXED_BYTES + outcome.resource.len() + outcome.message.len();
            *used += outcome.fix_text().map_or(0, |fix| fix.len());
            if *used > REPLY_BYTES_PER_STATUS {
                *self.reply.omitted.entry(outcome.status).or_default() += 1;
                return;
            }
        }
        self.reply.outcomes.push(outcome);
    }

    pub(crate) fn take(&mut self) -> Reply {
        std::mem::take(&mut self.reply)
    }
}

fn log(outcome: &Outcome) {
    macro_rules! at {
        ($level:ident) => {
            tracing::$level!(
                job = %outcome.job,
                resource = outcome.resource,
                status = %outcome.status,
                reason = outcome.reason.code,
                fix = outcome.fix_text(),
                change_id = outcome.change_id.as_ref().map(|id| id.as_str()),
                "{}",
                outcome.message,
            )
        };
    }
    match outcome.status {
        Status::Failed => at!(error),
        Status::NeedsPerson => at!(warn),
        _ => at!(info),
    }
}
