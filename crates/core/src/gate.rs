//! Whether writes to AWS are allowed now. This is the one branch for observe mode, previews and the pause.

use crate::outcome::Outcome;
use crate::plan::{Env, NoticeKey, Report};
use crate::record::Pause;
use crate::time::format_time;
use crate::{command, reason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// Observe mode, or a preview.
    DryRun,
    Paused(Pause),
}

impl Gate {
    /// What to report for an action that this gate blocks. The message of `intent` starts with "Would".
    pub fn blocked_report(&self, intent: Outcome, notice: Option<NoticeKey>, env: Env<'_>) -> Report {
        let Self::Paused(pause) = self else { return Report { notice, ..intent.planned().into() } };
        let (since, job) = (format_time(pause.since), intent.job);
        let message = format!("Paused since {since} by {}. {}", pause.by, intent.message);
        let resume = format_args!("resume --job {job}");
        let outcome = Outcome::new(job, intent.resource, reason::PAUSED, message).with_fix(command::remediator(
            &env.scope.region,
            env.settings.table.as_deref(),
            resume,
        ));
        // A paused action always sends a notice, even if observe mode sends none for it.
        let notice = notice.unwrap_or_else(|| NoticeKey::new("paused", pause.since.to_string()));
        Report { notice: Some(notice), ..outcome.into() }
    }
}
