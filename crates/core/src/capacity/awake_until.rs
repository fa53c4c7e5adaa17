//! What groups and NodePools remember of `remediator:awake-until`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::schedule::Calendar;

/// The tag's value at the last sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenAwakeUntil {
    pub until: Timestamp,
    /// The time had already passed when the value was first seen, so it has no effect.
    pub is_ignored: bool,
}

/// The tag was set, edited or removed.
pub(super) struct AwakeUntilEdit {
    /// A value that is removed or shortened before its time becomes a hold, because that is what an infrastructure
    /// tool does to a tag that was set by hand.
    pub hold_until: Option<Timestamp>,
    /// The new value is in the future. It is then a later decision than a stop by a person.
    pub ends_manual_stop: bool,
}

impl SeenAwakeUntil {
    /// For a `sleep` command, which is a later decision than the present value.
    pub(super) fn overruled(calendar: &Calendar) -> Option<Self> {
        calendar.awake_until.map(|until| Self { until, is_ignored: true })
    }

    /// Stores the calendar's value in `seen`, and removes it from the calendar if it has no effect.
    pub(super) fn track(seen: &mut Option<Self>, calendar: &mut Calendar, now: Timestamp) -> Option<AwakeUntilEdit> {
        let (earlier, value) = (*seen, calendar.awake_until);
        let edit = (earlier.map(|it| it.until) != value).then(|| {
            *seen = value.map(|until| Self { until, is_ignored: until <= now });
            let interrupted = earlier.filter(|it| !it.is_ignored && now < it.until && value < Some(it.until));
            AwakeUntilEdit { hold_until: interrupted.map(|it| it.until), ends_manual_stop: value > Some(now) }
        });
        calendar.awake_until.take_if(|_| seen.is_some_and(|it| it.is_ignored));
        edit
    }
}
